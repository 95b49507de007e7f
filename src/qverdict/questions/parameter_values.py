"""Reads extracted parameters as bare values, in the units that the knowledge asks for.

A unit that is not converted away is kept beside its value, as `<name>_unit`.
"""

import re
from collections.abc import Sequence
from typing import Any

from qverdict.core import units
from qverdict.core.errors import Unreadable
from qverdict.core.numerals import read_measured
from qverdict.questions.choices import is_template_echo
from qverdict.questions.json_objects import json_objects
from qverdict.questions.unit_remarks import remarked_unit
from qverdict.records.knowledge import Parameter, Reference

_COULD_NOT_TELL = re.compile(
    r"(unreliable|unknown|undetermined|indeterminate|(can)?not (be )?(determin|availab)\w+|null|none|n/?a|nan)\b.*|",
    re.IGNORECASE | re.DOTALL,
)
_WORD = re.compile(r"[^\W\d_]+")
_TYPE_NAMES = ("float", "int", "bool", "true | false")
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}


def read_parameters(text: str, reference: Reference) -> dict[str, Any]:
    asked = reference.parameters
    if re.fullmatch(r"(?:```(?:json)?|\W)*+(null|unreliable)\W*", text, re.IGNORECASE):
        return {parameter.name: None for parameter in asked}
    objects = list(json_objects(text))
    if not objects:
        raise Unreadable("it holds no JSON object")
    readings = [reading for found in objects if (reading := _reading(found, asked, text)) is not None]
    if not readings:
        names = ", ".join(parameter.name for parameter in asked)
        raise Unreadable(f"it gives no value for {names or 'any parameter'}")
    if any(reading != readings[0] for reading in readings):
        raise Unreadable("it gives several sets of values")
    return readings[0]


def _reading(found: dict[str, Any], asked: Sequence[Parameter], text: str) -> dict[str, Any] | None:
    by_name = {key.strip().lower(): value for key, value in found.items()}
    names = {parameter.name.lower() for parameter in asked}
    if not names & by_name.keys() and len(found) == 1:
        (key, inner), *_ = by_name.items()
        if isinstance(inner, dict) and "parameter" in key:
            return _reading(inner, asked, text)
    answers = (value for name, value in by_name.items() if name in names or not asked)
    if any(isinstance(value, str) and (value in _TYPE_NAMES or is_template_echo(value)) for value in answers):
        return None
    if not asked:
        return _unlisted(found)
    if not names & by_name.keys():
        return None
    values = {}
    for parameter in asked:
        # Two parameters may differ only in case, as `a` and `A` do.
        entry = found.get(parameter.name, by_name.get(parameter.name.lower()))
        value, unit = _value_and_unit(entry, _unit_beside(parameter, asked, by_name))
        if units.is_number(value) and not unit:
            inner = entry if isinstance(entry, dict) else {}
            unit = remarked_unit(parameter, value, found | inner, text, asked)
        values[parameter.name], unit = _listed(parameter, value, unit)
        if unit:
            values[f"{parameter.name}_unit"] = unit
    return values


def _unit_beside(parameter: Parameter, asked: Sequence[Parameter], by_name: dict[str, Any]) -> Any:
    name = parameter.name.lower()
    if own := by_name.get(f"{name}_unit") or by_name.get(f"{name}_units"):
        return own
    shared = by_name.get("unit") or by_name.get("units")
    if isinstance(shared, dict):
        return {str(key).lower(): unit for key, unit in shared.items()}.get(name)
    if not isinstance(shared, str):
        return None
    # One unit for the whole object speaks of the parameters that it can measure, or else of the only number.
    if parameter.unit and units.convert(1, shared, parameter.unit) is not None:
        return shared
    return shared if [other for other in asked if other.type != "true | false"] == [parameter] else None


def _value_and_unit(entry: Any, unit: Any) -> tuple[Any, str]:
    if isinstance(entry, dict) and "value" in entry:
        entry, unit = entry["value"], entry.get("unit") or entry.get("units") or unit
    match entry:
        case [value, *errors, str(last)] if units.is_unit_like(last) and not isinstance(value, str):
            entry, unit = [value, *errors] if errors else value, last
        case [only]:
            entry = only
    unit = unit if isinstance(unit, str) and not _COULD_NOT_TELL.fullmatch(unit) else ""
    if not isinstance(entry, str):
        return entry, unit
    if _COULD_NOT_TELL.fullmatch(entry.strip()):
        return None, unit
    if measured := read_measured(entry):
        return measured[0], measured[1] or unit
    return entry, unit


def _listed(parameter: Parameter, value: Any, unit: str) -> tuple[Any, str]:
    """A value in the parameter's type and unit, and the unit that it is in if that is another."""
    if parameter.type == "true | false":
        return bool(value) if value in (0, 1) else _BOOLEANS.get(str(value).lower(), value), ""
    if not units.is_number(value):
        # It would be shown, and compared, as if it were in the unit that was asked for.
        if parameter.unit and not unit and any(units.is_known(word) for word in _WORD.findall(str(value))):
            raise Unreadable(f"it gives {parameter.name} as {str(value)[:40]}, which is not one number")
        return value, "" if value is None else unit
    if unit and parameter.unit:
        if (converted := units.convert(value, unit, parameter.unit)) is not None:
            value, unit = converted, ""
        # Arbitrary units go by many names, such as `counts`.
        elif units.is_known(unit) or units.convert(1, parameter.unit, "a.u.") != 1:
            raise Unreadable(f"it gives {parameter.name} in {unit[:20]}, which cannot be turned into {parameter.unit}")
    return int(value) if parameter.type == "int" and value == int(value) else value, unit


def _unlisted(found: dict[str, Any]) -> dict[str, Any]:
    values = {}
    for name, entry in found.items():
        values[name], unit = _value_and_unit(entry, None)
        if unit:
            values[f"{name}_unit"] = unit
    return values
