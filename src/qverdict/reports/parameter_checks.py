"""Whether the parameters that a model read agree with fitted or labelled values."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from qverdict.core import units
from qverdict.records.knowledge import Reference
from qverdict.records.task_result import Quantity

ToleranceOf = Callable[[str], float]  # a fraction, by the parameter's name


class ParameterCheck(msgspec.Struct, frozen=True):
    """A parameter that the model read, beside the lab's fitted value."""

    name: str
    extracted: Quantity
    fitted: Quantity | None
    matches_fitted: bool | None  # None where there is nothing to compare


def units_of(reference: Reference) -> dict[str, str]:
    return {parameter.name: parameter.unit or "" for parameter in reference.parameters}


def check_parameters(
    values: Mapping[str, Any], asked_units: Mapping[str, str], fitted: Mapping[str, Quantity], tolerance: ToleranceOf
) -> list[ParameterCheck]:
    by_lower_case = {name.lower(): quantity for name, quantity in fitted.items()}
    checks = []
    for name, value in values.items():
        if name.endswith("_unit") and name.removesuffix("_unit") in values:
            continue
        extracted = Quantity(value, str(values.get(f"{name}_unit") or "") or asked_units.get(name, ""))
        theirs = fitted.get(name) or by_lower_case.get(name.lower())
        if theirs and not isinstance(value, list):
            theirs = theirs.without_error()
        matches = agrees(extracted, theirs, tolerance(name), asked_units.get(name, "")) if theirs else None
        checks.append(ParameterCheck(name, extracted, theirs, matches))
    return checks


def agrees(extracted: Quantity, right: Quantity, tolerance: float, usual_unit: str) -> bool | None:
    """Whether two values agree, or None if they cannot be compared.

    A right value with no unit is in `usual_unit`. Failing that, a value with no unit is taken to be in the other's.
    """
    if isinstance(extracted.value, list) and isinstance(right.value, list):
        pairs = zip(extracted.value, right.value, strict=False)
        each = [agrees(Quantity(a, extracted.unit), Quantity(b, right.unit), tolerance, usual_unit) for a, b in pairs]
        if len(extracted.value) != len(right.value) or False in each:
            return False
        return None if None in each else True
    extracted, right = extracted.without_error(), right.without_error()
    if extracted.value is None or right.value is None:
        return None
    if not (units.is_number(extracted.value) and units.is_number(right.value)):
        if extracted.value == right.value or str(extracted.value).lower() == str(right.value).lower():
            return True
        return None if units.is_number(extracted.value) and not isinstance(right.value, bool) else False
    unit = right.unit or usual_unit or extracted.unit
    value = units.convert(extracted.value, extracted.unit or unit, unit)
    return None if value is None else abs(value - right.value) <= tolerance * abs(right.value) * (1 + 1e-9)
