"""Masks the fitted values that a result's message quotes, in whatever unit and to whatever precision."""

import re
from collections.abc import Iterator
from decimal import Decimal

from qverdict.core import units
from qverdict.core.numerals import plain_text, with_exponent
from qverdict.records.task_result import Quantity, TaskResult

_NUMBER = re.compile(
    r"""(?<![A-Za-z0-9_.])
        (?P<digits> [0-9]{1,3}(?:,[0-9]{3})+(?:\.[0-9]+)?(?![0-9]) | [0-9]+(?:\.[0-9]+|,[0-9]+(?![0-9]*[.,][0-9]))? )
        (?P<power> [eE][+-]?[0-9]{1,3} | \ ?[×x*]\ ?10(?:\^[+-]?[0-9]{1,2}|⁻?[⁰¹²³⁴-⁹]{1,2}) )?""",
    re.VERBOSE,
)
# An error may stand between a number and its unit.
_UNIT = re.compile(r"(?:\([0-9.]+\)| ?(?:±|\+/?-) ?[0-9.]+\)?)? ?([A-Za-zµμΩ%°][A-Za-z/]{0,12})")
_MOST_DIGITS = 19
_THOUSANDS = range(-4, 5)


def without_fitted_values(result: TaskResult) -> str:
    fitted = list(_numbers_of(result))

    def masked(number: re.Match[str]) -> str:
        following = _UNIT.match(result.message, number.end())
        unit = following[1] if following and (following[1] == "s" or units.is_known(following[1])) else ""
        power = with_exponent(plain_text(f"1{number['power'] or ''}"))[1:]
        # A comma may group digits, be the decimal mark, or part two numbers.
        digits = number["digits"]
        readings = {digits.replace(",", ""), *digits.split(",")}
        if digits.count(",") == 1 and "." not in digits:
            readings.add(digits.replace(",", "."))
        quoted = [Decimal(reading + power) for reading in readings if len(reading) <= 2 * _MOST_DIGITS]
        return "[withheld]" if any(_quotes(one, unit, value) for one in quoted for value in fitted) else number[0]

    return _NUMBER.sub(masked, result.message) if fitted else result.message


def _numbers_of(result: TaskResult) -> Iterator[Quantity]:
    quantities = (quantity.without_error() for quantity in result.fitted.values())
    return (quantity for quantity in quantities if units.is_number(quantity.value))


def _quotes(number: Decimal, unit: str, fitted: Quantity) -> bool:
    """Whether a number is a fitted value, rounded or cut short."""
    _, digits, exponent = number.as_tuple()
    if not number or len(digits) > _MOST_DIGITS:
        return False
    converted = units.convert(fitted.value, fitted.unit or "a.u.", unit) if unit else None
    # One bare digit is more often a count or a qubit.
    values = [fitted.value] * (len(digits) > 1) + ([] if converted is None else [converted])
    if converted is None and len(digits) > 1 and (not fitted.unit if unit else int(exponent) < 0):
        # One of the two has no unit, so any prefix may lie between them.
        values += [fitted.value * 1000.0**steps for steps in _THOUSANDS]
    last_place = Decimal(1).scaleb(int(exponent))
    return any(-last_place / 2 <= abs(Decimal(repr(value))) - number < last_place for value in values)
