"""Says in words what a run parameter sweeps. A form that is not known for certain is passed on as it is written."""

import math
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec

from qverdict.core.units import is_number

_DERIVED_DIGITS = 4
_LONGEST_AS_WRITTEN = 200
# Up to this many numbers may be a function's arguments, rather than the points.
_MOST_ARGUMENTS = 5
_LISTS_OF_POINTS = ("list", "array", "asarray", "ndarray", "tuple", "points", "values")
_CALL = re.compile(r"(?:space|range|array)\(")
_STARTS, _STOPS = ("start", "min", "from", "begin"), ("stop", "max", "to", "end")
_COUNTS = ("num", "n", "count", "points", "npoints", "n_points", "num_points")


def describe_sweep(value: Any, kind: object, unit: str, options: dict[str, Any]) -> str | None:
    """None for a value that is no sweep. `kind` is its `value_type`, and `unit` opens with a space if there is one."""
    if isinstance(value, str):
        return f"{as_written(value)}{unit}" if _CALL.search(value) else None
    if isinstance(value, dict):
        return _from_ends(value | ({"value_type": kind} if kind else {}), unit)
    if not (isinstance(value, list) and value and all(map(is_number, value))):
        return None
    kind = kind.strip() if isinstance(kind, str) else ""
    function = kind.rpartition(".")[2].lower()
    if function in _LISTS_OF_POINTS or len(value) > _MOST_ARGUMENTS:
        return f"{_ends(min(value), max(value))}{unit}, {len(value)} points"
    with suppress(ArithmeticError, ValueError):
        if not options and (known := _from_arguments(function, value, unit)):
            return known
    arguments = ", ".join([*map(number_text, value), *(f"{key}={as_written(item)}" for key, item in options.items())])
    return f"{as_written(kind)}({arguments}){unit}" if kind else f"[{arguments}]{unit}"


def as_written(value: Any) -> str:
    text = " ".join((value if isinstance(value, str) else msgspec.json.encode(value).decode()).split())
    return text if len(text) <= _LONGEST_AS_WRITTEN else f"{text[:_LONGEST_AS_WRITTEN]}…"


def _from_arguments(function: str, arguments: list[float], unit: str) -> str | None:
    match function, arguments:
        case "logspace", [start, stop, count]:
            ends = 10.0**start, 10.0**stop
            shown = " to ".join(_derived(end, abs(ends[1] - ends[0])) for end in ends)
            return f"{shown}{unit}, {number_text(count)} points log-spaced"
        case "geomspace", [start, stop, count]:
            return f"{_ends(start, stop)}{unit}, {number_text(count)} points log-spaced"
        case "linspace", [start, stop, count] if count > 1:
            step = float((_typed(stop) - _typed(start)) / (int(count) - 1))
            return _linear(start, stop, _derived(step, abs(step)), int(count), unit)
        case "linspace", [start, _, 1]:
            return f"{number_text(start)}{unit}, 1 point"
        case "range" | "arange", [start, stop, *rest] if len(rest) < 2:
            step = rest[0] if rest else 1
            count = math.ceil((stop - start) / step)
            end = float(_typed(start) + _typed(step) * (count - 1))
            return _linear(start, end, number_text(step), count, unit) if count > 0 else None
    return None


def _from_ends(table: dict[str, Any], unit: str) -> str | None:
    rest = dict(table)

    def taken(names: tuple[str, ...]) -> float | None:
        key = next((key for key, item in rest.items() if key.strip().lower() in names and is_number(item)), None)
        return None if key is None else rest.pop(key)

    start, stop, step, count = map(taken, (_STARTS, _STOPS, ("step",), _COUNTS))
    if start is None or stop is None:
        return None
    text = f"{_ends(start, stop)}{unit}"
    text += "" if step is None else f" in steps of {number_text(step)}{unit}"
    text += "" if count is None else f", {number_text(count)} points"
    return f"{text} {as_written(rest)}" if rest else text


def number_text(value: float) -> str:
    """A number with all its digits, less the last two of a float, which are binary noise."""
    return str(value) if isinstance(value, int) else f"{value + 0.0:.15g}"


def _derived(value: float, span: float) -> str:
    """A number that was worked out here, to four digits of the span that it belongs to."""
    spare = math.ceil(math.log10(abs(value) / span)) if 0 < 2 * span < abs(value) else 0
    return number_text(float(f"{value:.{_DERIVED_DIGITS + spare}g}"))


def _ends(start: float, stop: float) -> str:
    is_blurred = start != stop and number_text(start) == number_text(stop)
    return f"{start!r} to {stop!r}" if is_blurred else f"{number_text(start)} to {number_text(stop)}"


def _linear(start: float, end: float, step: str, count: int, unit: str) -> str:
    return f"{_ends(start, end)}{unit} in steps of {step}{unit} ({count} points)"


def _typed(value: float) -> Decimal:
    """A number in decimal, where -0.3 and three steps of 0.1 make 0 and not 5e-17."""
    return Decimal(repr(value))
