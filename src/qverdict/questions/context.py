"""Tells the model how a figure was measured. Only run parameters go in: fitted values would give the answer away."""

from dataclasses import dataclass
from typing import Any

from qverdict.core.targets import Target
from qverdict.core.units import is_number
from qverdict.questions.sweeps import as_written, describe_sweep, number_text
from qverdict.questions.withheld_values import without_fitted_values
from qverdict.records.task_result import Quantity, TaskResult

_LONGEST_SETTING = 40
_DEFAULT_RANGE_FORMAT = "(<min>, <max>) [<unit>] of the swept parameter"
_ABOUT_A_VALUE = ("unit", "units", "description", "value_type")
_SWEEP_OPTIONS = ("endpoint", "base")


@dataclass(frozen=True)
class MeasurementContext:
    """What a prompt says of how a figure was measured."""

    text: str
    range_format: str = _DEFAULT_RANGE_FORMAT


SAMPLE_CONTEXT = MeasurementContext("[the result's target, sweep and settings]")


def describe_measurement(result: TaskResult) -> MeasurementContext:
    sweeps, settings, range_format = [], [], None
    for name, entry in result.run_parameters.items():
        quantity, table = _quantity(entry), entry if isinstance(entry, dict) else {}
        unit = quantity.unit and f" {quantity.unit}"
        options = {key: table[key] for key in _SWEEP_OPTIONS if key in table}
        if sweep := describe_sweep(quantity.value, table.get("value_type"), unit, options):
            sweeps.append(f"{name} {sweep}")
            range_format = range_format or f"(<min {name}>, <max {name}>)" + (unit and f" [{quantity.unit}]")
        elif setting := _setting(quantity.value):
            settings.append(f"{name} {setting}{unit}")

    lines = [f"Task {result.task} on {_subject(result.target)} (chip {result.chip}), status {result.status}."]
    if result.panel:
        title = " ".join(result.panel.split())
        lines.append(f'The figure has panels of other targets too. Judge only the panel titled "{title}".')
    lines += [f"{title}: {'; '.join(items)}." for title, items in (("Sweep", sweeps), ("Settings", settings)) if items]
    if result.message:
        lines.append(f"Task message: {without_fitted_values(result)}")
    return MeasurementContext(
        "\n".join(lines).replace("\0", ""), (range_format or _DEFAULT_RANGE_FORMAT).replace("\0", "")
    )


def _subject(target: Target) -> str:
    # A file's name stays out: one such as bad_fit.png would give the answer away.
    if target.is_plot:
        return "an unnamed target"
    return f"{'coupling' if target.is_coupling else 'qubit'} {target.key}"


def _quantity(entry: Any) -> Quantity:
    """An entry's value and unit. A table with no `value`, such as {"start": 0, "stop": 5}, is itself the value."""
    quantity = Quantity.of(entry)
    table = entry if quantity.value is None else quantity.value
    if not isinstance(table, dict):
        return quantity
    parts = {
        key: Quantity.of([item]).value[0] for key, item in table.items() if key.strip().lower() not in _ABOUT_A_VALUE
    }
    parts = {key: item for key, item in parts.items() if item is not None}
    return Quantity(parts, quantity.unit or Quantity.of(table).unit)


def _setting(value: Any) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    if is_number(value):
        return number_text(value)
    if isinstance(value, str):
        return " ".join(value.split()) if len(value) <= _LONGEST_SETTING else None
    return as_written(value) if value and isinstance(value, list | dict) else None
