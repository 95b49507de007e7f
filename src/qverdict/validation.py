"""Turns a table that a person typed into a struct, or into messages that name each wrong key and its cure."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar, get_args

import msgspec

from qverdict.errors import Refusal, closest, refuse_if_any, suggestion

S = TypeVar("S", bound=msgspec.Struct)


def expects(description: str, **constraints: Any) -> msgspec.Meta:
    """Annotates a field with the words that complete "`key` must be …"."""
    return msgspec.Meta(description=description, **constraints)


@cache
def _fields(kind: type[msgspec.Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.name: field for field in msgspec.structs.fields(kind)}


def _expectation(field: msgspec.structs.FieldInfo) -> str:
    return next(str(note.description) for note in get_args(field.type) if isinstance(note, msgspec.Meta))


def build(kind: type[S], table: object, where: str, *, allow_extra_keys: bool = False) -> S:
    """Values are never quoted back: a wrong one may be a secret. Even with extra keys allowed, a typo is refused."""
    if not isinstance(table, Mapping):
        raise Refusal(f"{where}: must hold keys and values, such as `{next(iter(_fields(kind)))}`.")
    fields = _fields(kind)
    given = {str(key).strip().lower(): value for key, value in table.items()}
    problems = [f"{where}: a key is given twice, in two spellings. Keep one."] if len(given) < len(table) else []
    values = {}
    for key, value in given.items():
        if key not in fields:
            if not allow_extra_keys or closest(key, fields.keys() - given.keys(), cutoff=0.8):
                problems.append(f"{where}: unknown key `{key}`. {suggestion(key, fields)}")
        elif value is not None or fields[key].required:
            try:
                values[key] = msgspec.convert(value, fields[key].type, strict=False)
            except msgspec.ValidationError:
                problems.append(f"{where}: `{key}` must be {_expectation(fields[key])}.")
    problems += [
        f"{where}: `{name}` is missing. Add it: {_expectation(field)}."
        for name, field in fields.items()
        if field.required and name not in given
    ]
    refuse_if_any(problems)
    return kind(**values)
