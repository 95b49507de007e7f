"""Tells the model how a figure was measured. Only run parameters go in: fitted values would give the answer away."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from qverdict.core.targets import Target
from qverdict.core.units import is_number
from qverdict.records.task_result import Quantity, TaskResult

_LONGEST_SETTING = 40
_DEFAULT_RANGE_FORMAT = "(<min>, <max>) [<unit>] of the swept parameter"
_DERIVED_DIGITS = 4
_NUMBER = re.compile(r"(?<![\w.])[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,3})?")


@dataclass(frozen=True)
class MeasurementContext:
    """What a prompt says of how a figure was measured."""

    text: str
    range_format: str = _DEFAULT_RANGE_FORMAT


SAMPLE_CONTEXT = MeasurementContext("[the result's target, sweep and settings]")


def describe_measurement(result: TaskResult) -> MeasurementContext:
    sweeps, settings, range_format = [], [], None
    for name, entry in result.run_parameters.items():
        quantity = Quantity.of(entry)
        unit = quantity.unit and f" {quantity.unit}"
        value_type = entry.get("value_type") if isinstance(entry, dict) else None
        if sweep := _sweep(quantity.value, value_type, unit):
            sweeps.append(f"{name} {sweep}")
            range_format = range_format or f"(<min {name}>, <max {name}>)" + (unit and f" [{quantity.unit}]")
        elif setting := _setting(quantity.value):
            settings.append(f"{name} {setting}{unit}")

    lines = [f"Task {result.task} on {_subject(result.target)} (chip {result.chip}), status {result.status}."]
    lines += [f"{title}: {'; '.join(items)}." for title, items in (("Sweep", sweeps), ("Settings", settings)) if items]
    if result.message:
        lines.append(f"Task message: {_without_fitted_values(result)}")
    return MeasurementContext(
        "\n".join(lines).replace("\0", ""), (range_format or _DEFAULT_RANGE_FORMAT).replace("\0", "")
    )


def _subject(target: Target) -> str:
    # A file's name stays out: one such as bad_fit.png would give the answer away.
    if target.is_plot:
        return "an unnamed target"
    return f"{'coupling' if target.is_coupling else 'qubit'} {target.key}"


def _number(value: float) -> str:
    """A number with all its digits, less the last two of a float, which are binary noise."""
    return str(value) if isinstance(value, int) else f"{value + 0.0:.15g}"


def _derived(value: float, span: float) -> str:
    """A number that was worked out here, to four digits of the span that it belongs to."""
    spare = math.ceil(math.log10(abs(value) / span)) if 0 < 2 * span < abs(value) else 0
    return _number(float(f"{value:.{_DERIVED_DIGITS + spare}g}"))


def _ends(start: float, stop: float) -> str:
    is_blurred = start != stop and _number(start) == _number(stop)
    return f"{start!r} to {stop!r}" if is_blurred else f"{_number(start)} to {_number(stop)}"


def _setting(value: Any) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    if is_number(value):
        return _number(value)
    return " ".join(value.split()) if isinstance(value, str) and len(value) <= _LONGEST_SETTING else None


def _sweep(value: Any, value_type: object, unit: str) -> str | None:
    if not (isinstance(value, list) and value and all(map(is_number, value))):
        return None
    try:
        match value_type, value:
            case "np.logspace", [start, stop, count]:
                ends = 10.0**start, 10.0**stop
                shown = " to ".join(_derived(end, abs(ends[1] - ends[0])) for end in ends)
                return f"{shown}{unit}, {_number(count)} points log-spaced"
            case "np.linspace", [start, stop, count] if count > 1:
                step = float((_typed(stop) - _typed(start)) / (int(count) - 1))
                return _linear(start, stop, _derived(step, abs(step)), int(count), unit)
            case "np.linspace", [start, _, 1]:
                value = [start]
            case "range" | "np.arange", [start, stop, *rest] if len(rest) < 2:
                step = rest[0] if rest else 1
                count = math.ceil((stop - start) / step)
                end = float(_typed(start) + _typed(step) * (count - 1))
                return _linear(start, end, _number(step), count, unit) if count > 0 else None
    except (ArithmeticError, ValueError):
        return None
    return f"{_ends(min(value), max(value))}{unit}, {len(value)} points"


def _linear(start: float, end: float, step: str, count: int, unit: str) -> str:
    return f"{_ends(start, end)}{unit} in steps of {step}{unit} ({count} points)"


def _typed(value: float) -> Decimal:
    """A number in decimal, where -0.3 and three steps of 0.1 make 0 and not 5e-17."""
    return Decimal(repr(value))


def _without_fitted_values(result: TaskResult) -> str:
    values = (quantity.without_error().value for quantity in result.fitted.values())
    fitted = [abs(value) for value in values if is_number(value)]

    def masked(number: re.Match[str]) -> str:
        digits = len(re.split("[eE]", number[0])[0].replace(".", "").lstrip("0"))
        is_fitted = 1 < digits < 20 and any(float(f"{value:.{digits}g}") == float(number[0]) for value in fitted)
        return "[withheld]" if is_fitted else number[0]

    return _NUMBER.sub(masked, result.message)
