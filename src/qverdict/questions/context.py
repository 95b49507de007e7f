"""Tells the model how a figure was measured. Only run parameters go in: fitted values would give the answer away."""

import math
import re
from dataclasses import dataclass
from typing import Any

from qverdict.core.targets import Target
from qverdict.core.units import is_number
from qverdict.records.task_result import Quantity, TaskResult

_LONGEST_SETTING = 40
_DEFAULT_RANGE_FORMAT = "(<min>, <max>) of the swept parameter"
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
        unit = "" if quantity.unit in ("", "a.u.") else f" {quantity.unit}"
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
    rounded = value if value == int(value) else float(f"{value:.4g}")
    return str(int(rounded)) if rounded == int(rounded) and abs(rounded) < 1e15 else f"{rounded:g}"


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
                return f"{_number(10.0**start)} to {_number(10.0**stop)}{unit}, {_number(count)} points log-spaced"
            case "np.linspace", [start, stop, count] if count > 1:
                return _linear(start, (stop - start) / (count - 1), int(count), unit)
            case "np.linspace", [start, _, 1]:
                value = [start]
            case "range" | "np.arange", [start, stop, *rest] if len(rest) < 2:
                step = rest[0] if rest else 1
                count = math.ceil((stop - start) / step)
                return _linear(start, step, count, unit) if count > 0 else None
    except (ArithmeticError, ValueError):
        return None
    return f"{_number(min(value))} to {_number(max(value))}{unit}, {len(value)} points"


def _linear(start: float, step: float, count: int, unit: str) -> str:
    # Rounding at the step's own scale keeps an end at zero from printing as 1e-17.
    end = round(start + step * (count - 1), 9 - math.floor(math.log10(abs(step))))
    return f"{_number(start)} to {_number(end)}{unit} in steps of {_number(step)}{unit} ({count} points)"


def _without_fitted_values(result: TaskResult) -> str:
    fitted = [abs(quantity.value) for quantity in result.fitted.values() if is_number(quantity.value)]

    def masked(number: re.Match[str]) -> str:
        digits = len(re.split("[eE]", number[0])[0].replace(".", "").lstrip("0"))
        is_fitted = 1 < digits < 20 and any(float(f"{value:.{digits}g}") == float(number[0]) for value in fitted)
        return "[withheld]" if is_fitted else number[0]

    return _NUMBER.sub(masked, result.message)
