"""Sets an extracted parameter beside the lab's fitted value, or beside its label."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from qverdict import units
from qverdict.knowledge.records import Reference
from qverdict.task_results.records import Quantity

Tolerance = Callable[[str], float]  # a fraction, by the parameter's name


class ParameterCheck(msgspec.Struct, frozen=True):
    name: str
    extracted: Quantity
    fitted: Quantity | None
    matches_fitted: bool | None  # None where there is nothing to compare


def units_of(reference: Reference) -> dict[str, str]:
    return {parameter.name: parameter.unit or "" for parameter in reference.parameters}


def check_parameters(
    values: Mapping[str, Any], asked_units: Mapping[str, str], fitted: Mapping[str, Quantity], tolerance: Tolerance
) -> list[ParameterCheck]:
    by_lower_case = {name.lower(): quantity for name, quantity in fitted.items()}
    checks = []
    for name, value in values.items():
        if name.endswith("_unit") and name.removesuffix("_unit") in values:
            continue
        extracted = Quantity(value, asked_units.get(name) or str(values.get(f"{name}_unit") or ""))
        theirs = fitted.get(name) or by_lower_case.get(name.lower())
        matches = agrees(extracted, theirs, tolerance(name)) if theirs else None
        checks.append(ParameterCheck(name, extracted, theirs, matches))
    return checks


def agrees(extracted: Quantity, right: Quantity, tolerance: float) -> bool | None:
    """A value with no unit is taken to be in the other's."""
    if extracted.value is None or right.value is None:
        return None
    if not (units.is_number(extracted.value) and units.is_number(right.value)):
        return str(extracted.value).lower() == str(right.value).lower()
    value = units.convert(extracted.value, extracted.unit or right.unit, right.unit or extracted.unit)
    return None if value is None else abs(value - right.value) <= tolerance * abs(right.value) * (1 + 1e-9)
