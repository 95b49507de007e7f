"""A sweep and fitted values as a script holds them, written as result.json has them."""

from collections.abc import Mapping
from typing import Any

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.units import is_number

_EXAMPLES = {"sweep": '{"delay": (delays, "μs")}', "fitted": '{"t1": (61.4, "μs")}'}


def given_parameters(sweep: object, fitted: object) -> dict[str, Any]:
    """The keys of result.json that these give."""
    tables = {
        "run_parameters": {name: _swept(entry) for name, entry in _entries("sweep", sweep).items()},
        "output_parameters": _entries("fitted", fitted),
    }
    return {key: table for key, table in tables.items() if table}


def _entries(keyword: str, given: object) -> dict[str, dict[str, Any]]:
    if given is None:
        return {}
    try:
        if not isinstance(given, Mapping):
            raise TypeError(f"a {type(given).__name__} has no names")
        plain = msgspec.json.decode(msgspec.json.encode(dict(given), enc_hook=_plain))
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise Refusal(f"{keyword}: {error}. Write it like {keyword}={_EXAMPLES[keyword]}.") from error
    return {name: _with_unit(entry) for name, entry in plain.items()}


def _plain(value: Any) -> Any:
    if hasattr(value, "magnitude") and hasattr(value, "units"):  # Pint
        return [value.magnitude, f"{value.units:~}"]
    if hasattr(value, "nominal_value"):  # uncertainties
        return [value.nominal_value, value.std_dev]
    if hasattr(value, "tolist"):  # NumPy and pandas
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"a {type(value).__name__} is no number, text or array")


def _with_unit(entry: Any) -> dict[str, Any]:
    match entry:
        case dict():
            return entry
        case [value, str(unit)] if not isinstance(value, str):
            return {"value": value, "unit": unit}
        case [*values, str(unit)] if values and not any(isinstance(value, str) for value in values):
            return {"value": values, "unit": unit}
    return {"value": entry}


def _swept(entry: dict[str, Any]) -> dict[str, Any]:
    """Of many points only the ends and the count are kept, which is all that a model is told."""
    points = entry.get("value")
    if "value_type" in entry or not (isinstance(points, list) and len(points) > 3 and all(map(is_number, points))):
        return entry
    return entry | {"value": {"start": min(points), "stop": max(points), "points": len(points)}}
