"""Charts of one target's fitted values over time, as the places of their marks in a small SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import median_low

import msgspec

from qverdict.core import units
from qverdict.core.vocabulary import SUCCESS
from qverdict.core.wording import time_text
from qverdict.reports.chip_news import RatedResult

_MOST_CHARTS = 8
# Of older values only the failures get a mark, so that a year of them makes a small page. The line shows them all.
_NEWEST_MARKED = 30
# A failed fit can give any number, and one such would flatten all the others.
_WILD = 30


class ChartPoint(msgspec.Struct, frozen=True, array_like=True):
    """One fitted value. `x` and `y` run from 0 to 1, and a wild value is pinned to the edge."""

    x: float
    y: float
    is_wild: bool
    status: str | None
    words: str


@dataclass(frozen=True)
class ValueChart:
    """One fitted value over time, in the unit that it last had."""

    name: str
    unit: str
    latest: str
    low: str
    high: str
    first: datetime
    last: datetime
    line: str  # "x,y" for each value that is not wild
    points: list[ChartPoint]


def value_charts(measurements: Sequence[RatedResult]) -> list[ValueChart]:
    """A chart for each value that was fitted at two times or more. The measurements are given oldest first."""
    names = dict.fromkeys(name for measurement in reversed(measurements) for name in measurement.result.fitted)
    return list(filter(None, (_chart(name, measurements) for name in names)))[:_MOST_CHARTS]


def _chart(name: str, measurements: Sequence[RatedResult]) -> ValueChart | None:
    fitted = [
        (time, quantity, measurement.status)
        for measurement in measurements
        if (time := measurement.result.finished_at) and name in measurement.result.fitted
        if units.is_number((quantity := measurement.result.fitted[name].without_error()).value)
    ]
    unit = fitted[-1][1].unit if fitted else ""
    in_unit = ((time, q.value if q.unit == unit else units.convert(q.value, q.unit, unit), s) for time, q, s in fitted)
    values = [(time, float(value), status) for time, value, status in in_unit if value is not None]
    if len({time for time, _, _ in values}) < 2:
        return None
    trusted = [value for _, value, status in values if status == SUCCESS] or [value for _, value, _ in values]
    usual = median_low(map(abs, trusted))
    tame = [value for _, value, _ in values if not usual or abs(value) <= _WILD * usual]
    low, high, first, last = min(tame), max(tame), values[0][0], values[-1][0]
    digits = _digits_to_tell(low, high)
    line, points = [], []
    for at, (time, value, status) in enumerate(values):
        x, is_wild = round((time - first) / (last - first), 4), not low <= value <= high
        y = (value - low) / (high - low) if high > low else 0.5 + (value > high) - (value < low)
        y = round(min(1.0, max(0.0, y)), 3)
        if not is_wild:
            line.append(f"{x},{y}")
        if is_wild or status not in (SUCCESS, None) or at >= len(values) - _NEWEST_MARKED:
            words = f"{time_text(time)}: {value:.{digits}g} {unit}".strip() + f", {status or 'not judged'}"
            points.append(ChartPoint(x, y, is_wild, status, words))
    latest, lowest, highest = (f"{value:.{digits}g}" for value in (values[-1][1], low, high))
    return ValueChart(name, unit, latest, lowest, highest, first, last, " ".join(line), points)


def _digits_to_tell(low: float, high: float) -> int:
    """Enough to show a drift of kilohertz in a frequency of gigahertz."""
    spread = (high - low) / max(abs(low), abs(high)) if high > low else 1.0
    return min(12, max(3, 2 + math.ceil(-math.log10(min(spread, 1.0)))))
