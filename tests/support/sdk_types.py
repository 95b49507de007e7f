"""Holds JSON to the types of a service's official SDK, and allows no field that they lack."""

import types
import typing
from collections import abc
from functools import cache

import typing_extensions

_WRAPPERS = (typing.Annotated, typing_extensions.Required, typing_extensions.NotRequired)


@cache
def _fields(kind):
    hints = typing.get_type_hints(kind, include_extras=True)
    return hints, {name for name, hint in hints.items() if typing.get_origin(hint) is typing_extensions.Required}


def misfits(value, kind, place="request"):
    """What keeps a value from being of a type. Pydantic would check an Iterable only lazily, and drop unknown keys."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in _WRAPPERS:
        return misfits(value, arguments[0], place)
    if origin in (typing.Union, types.UnionType):
        return min((misfits(value, option, place) for option in arguments), key=len)
    if origin is typing.Literal:
        return [] if value in arguments else [f"{place} is {value!r}, and not one of {arguments}"]
    if typing_extensions.is_typeddict(kind) and isinstance(value, dict):
        hints, required = _fields(kind)
        found = [f"{place} lacks {name}" for name in required - value.keys()]
        for name, item in value.items():
            found += misfits(item, hints[name], f"{place}.{name}") if name in hints else [f"{place}.{name} is unknown"]
        return found
    if origin in (dict, abc.Mapping) and isinstance(value, dict):
        return [found for name, item in value.items() for found in misfits(item, arguments[1], f"{place}.{name}")]
    if origin in (list, abc.Iterable, abc.Sequence) and isinstance(value, list):
        return [found for at, item in enumerate(value) for found in misfits(item, arguments[0], f"{place}[{at}]")]
    fits = kind in (object, typing.Any, type(value)) or (kind is float and type(value) is int)
    return [] if fits else [f"{place} is no {kind}"]
