"""Rules such as "t1 under 20 μs", found from the lab's fitted values. No image model can read an axis."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from qverdict.core import units
from qverdict.core.vocabulary import SUCCESS
from qverdict.records.task_result import Quantity

Values = Mapping[str, float]  # by the parameter's name, each in its usual unit

# That labels which have nothing to do with any value would line up as well.
_MOST_CHANCE = 0.02
# A good figure beyond a threshold counts against it as this many bad ones count for it.
_COST_OF_A_GOOD_ONE = 2


class FittedValues:
    """Reads fitted values as numbers, each in the unit in which the lessons first give it."""

    def __init__(self, of_lessons: Sequence[Mapping[str, Quantity]]) -> None:
        self.units: dict[str, str] = {}
        for fitted in of_lessons:
            for name, _, unit in _numbers(fitted):
                self.units[name] = self.units.get(name) or unit

    def of(self, fitted: Mapping[str, Quantity]) -> Values:
        """A value with no unit is taken to be in the usual one."""
        converted = {
            name: units.convert(value, unit or self.units[name], self.units[name] or unit)
            for name, value, unit in _numbers(fitted)
            if name in self.units
        }
        return {name: value for name, value in converted.items() if value is not None}


def _numbers(fitted: Mapping[str, Quantity]) -> Iterator[tuple[str, float, str]]:
    for name, given in fitted.items():
        if units.is_number((quantity := given.without_error()).value):
            yield name.lower(), quantity.value, quantity.unit


@dataclass(frozen=True)
class FittedRule:
    """A failure that the labels give to what lies beyond a threshold."""

    status: str
    name: str
    side: int  # -1 for under the threshold, and 1 for over it
    threshold: float
    chance: float

    def holds_for(self, values: Values) -> bool:
        return self.name in values and self.side * values[self.name] > self.side * self.threshold


def find_rules(statuses: Sequence[str], values: Sequence[Values]) -> list[FittedRule]:
    """The rules that chance cannot explain, the surest first. Each explains figures that no surer one does."""
    names, rules = sorted({name for each in values for name in each}), []
    for status in sorted({*statuses} - {SUCCESS}):
        left = [(each, own == status) for own, each in zip(statuses, values, strict=True) if own in (status, SUCCESS)]
        while found := [rule for name in names for side in (-1, 1) if (rule := _best(status, name, side, left))]:
            best = min(found, key=lambda rule: rule.chance)
            if best.chance * 2 * len(names) > _MOST_CHANCE:
                break
            rules.append(best)
            left = [(each, is_bad) for each, is_bad in left if not best.holds_for(each)]
    return sorted(rules, key=lambda rule: rule.chance)


def _best(status: str, name: str, side: int, lessons: Sequence[tuple[Values, bool]]) -> FittedRule | None:
    from_the_end = sorted(((each[name], is_bad) for each, is_bad in lessons if name in each), reverse=side > 0)
    gain, best_gain, beyond = 0, 0, 0
    for count, ((value, is_bad), (following, _)) in enumerate(pairwise(from_the_end), 1):
        gain += 1 if is_bad else -_COST_OF_A_GOOD_ONE
        if gain > best_gain and value != following:
            best_gain, beyond = gain, count
    if not beyond:
        return None
    bad, caught = (sum(is_bad for _, is_bad in part) for part in (from_the_end, from_the_end[:beyond]))
    good = len(from_the_end) - bad
    ways = sum(math.comb(bad, k) * math.comb(good, beyond - k) for k in range(caught, beyond + 1))
    threshold = (from_the_end[beyond - 1][0] + from_the_end[beyond][0]) / 2
    return FittedRule(status, name, side, threshold, ways / math.comb(bad + good, beyond))
