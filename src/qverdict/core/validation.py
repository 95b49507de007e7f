"""Checks data from outside: JSON as people write it, a typed table against a struct, and a file's format number."""

import json
import math
import unicodedata
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Annotated, Any, TypeVar, get_args

import msgspec

from qverdict.core import limits
from qverdict.core.errors import Refusal, refuse_if_any
from qverdict.core.wording import closest, suggestion

S = TypeVar("S", bound=msgspec.Struct)
RETYPE_CURE = "Delete it, and type a plain space or sign in its place if one is needed."
NonEmptyText = Annotated[str, msgspec.Meta(min_length=1)]


def expects(description: str, **constraints: Any) -> msgspec.Meta:
    """Annotates a field with the words that complete "`key` must be …"."""
    return msgspec.Meta(description=description, **constraints)


@cache
def _fields(kind: type[msgspec.Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.name: field for field in msgspec.structs.fields(kind)}


def _expectation(field: msgspec.structs.FieldInfo) -> str:
    notes = (note for note in get_args(field.type) if isinstance(note, msgspec.Meta))
    return next(note.description for note in notes if note.description)


def stray_character(character: str) -> str | None:
    """The name of a character that an editor or a web page slips in, and that cannot be told from a plain one."""
    is_unseen = unicodedata.category(character) in ("Zs", "Zl", "Zp", "Cf") and character != " "
    if is_unseen or character in "“”„‘’＝：，＂［］":
        return f"{unicodedata.name(character).lower()} (U+{ord(character):04X})"
    return None


def build(kind: type[S], table: object, where: str, *, allow_extra_keys: bool = False) -> S:
    """Makes a struct of a typed table, or refuses with every wrong key.

    Values are never quoted back: a wrong one may be a secret. Even with extra keys allowed, a typo is refused.
    """
    if not isinstance(table, Mapping):
        raise Refusal(f"{where}: must hold keys and values, such as `{next(iter(_fields(kind)))}`.")
    if len(table) > limits.TABLE_KEYS:
        raise Refusal(f"{where}: has more than the limit of {limits.TABLE_KEYS:,} keys. Remove some.")
    fields = _fields(kind)
    given = {_plain_key(key): value for key, value in table.items()}
    problems = [f"{where}: a key is given twice, in two spellings. Keep one."] if len(given) < len(table) else []
    values = {}
    for key, value in given.items():
        if key not in fields:
            if not allow_extra_keys or _is_a_typo(key, frozenset(fields.keys() - given.keys())):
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


@lru_cache(256)
def _is_a_typo(key: str, missing: frozenset[str]) -> bool:
    """Cached, since every result that an importer wrote has the same extra keys."""
    return closest(key, missing, cutoff=0.8) is not None


def _plain_key(key: object) -> str:
    text = str(key)
    if not text.isascii():
        text = "".join(character for character in text if unicodedata.category(character) != "Cf")
    return text.strip().lower()


def check_format(found: int, newest: int, shown_as: str) -> None:
    """Refuses a file from a later version. Call it before reading the rest, which would only look damaged."""
    if found > newest:
        raise Refusal.of_file(
            shown_as, f"was written by a newer qverdict (format {found}; this one reads {newest}). Upgrade qverdict."
        )


class _Versioned(msgspec.Struct):
    format: int


def decode_versioned(data: bytes | str, kind: type[S], newest: int, shown_as: str) -> S:
    """Reads JSON that starts with a `format`. Raises ValueError or RecursionError where it is damaged."""
    check_format(msgspec.json.decode(data, type=_Versioned).format, newest, shown_as)
    return msgspec.json.decode(data, type=kind)


def parse_json(text: str, path: str) -> Any:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for key, value in pairs:
            if table.setdefault(key, value) is not value:
                raise Refusal(f"{path}: `{key}` is given twice. Keep one.")
        return table

    # Python writes NaN for a failed fit, which only Python's own parser accepts.
    try:
        return _checked(json.loads(text, object_pairs_hook=once_each), 0)
    except json.JSONDecodeError as error:
        if error.pos < len(text) and (stray := stray_character(text[error.pos])):
            raise Refusal(
                f"{path}:{error.lineno}: is not valid JSON: column {error.colno} holds the {stray}. {RETYPE_CURE}"
            ) from error
        raise Refusal(
            f"{path}:{error.lineno}: is not valid JSON ({error.msg}). "
            "Use double quotes, and no comments or final commas."
        ) from error
    except RecursionError as error:
        raise Refusal(f"{path}: is nested past the limit of {limits.NESTING} levels. Flatten it.") from error
    except ValueError as error:
        raise Refusal(f"{path}: holds a number or a character that cannot be read ({error}). Remove it.") from error


def _checked(value: Any, depth: int) -> Any:
    """The value with NaN and infinities as None, and with no text that could not be written out again."""
    if depth > limits.NESTING:
        raise RecursionError
    match value:
        case dict():
            return {_checked(key, depth): _checked(item, depth + 1) for key, item in value.items()}
        case list():
            return [_checked(item, depth + 1) for item in value]
        case str():
            value.encode()
        case float() if not math.isfinite(value):
            return None
        case int() if abs(value) >= 2**63:
            raise ValueError("an integer is too large")
    return value
