"""Whether a target's latest status is news: about the qubit, about the judge, or not at all."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from qverdict.core.vocabulary import SUCCESS
from qverdict.records.task_result import TaskResult

Change = Literal["ok", "new_failure", "still_failing", "recovered", "judge_changed", "not_judged"]


@dataclass(frozen=True, slots=True)
class GivenStatus:
    """The status that one run gave a result."""

    run: str
    model: str  # see `model_of`
    judge: str  # see `judge_of`
    status: str


@dataclass(frozen=True, slots=True)
class RatedResult:
    """A result, with what people and the shared runs have said of its figure."""

    result: TaskResult
    label: str | None
    given: Sequence[GivenStatus]  # oldest first

    @property
    def status(self) -> str | None:
        return self.label or (self.given[-1].status if self.given else None)

    @property
    def is_good(self) -> bool:
        return self.status == SUCCESS


@dataclass(frozen=True)
class News:
    """How a target's latest measurement stands to what was known before."""

    change: Change
    was: str | None = None  # the status that it is held against
    is_same_figure: bool = False  # `was` is an earlier run's status for this very result
    failing_since: datetime | None = None
    previous: RatedResult | None = None  # the measurement before, where the change is from that
    overruled: str | None = None  # the same model's status for that, if a person turned it from good to bad or back


def news_of(measurements: Sequence[RatedResult]) -> News:
    """Of the last of one target's measurements of one task, which are given oldest first."""
    *earlier, latest = measurements
    earlier = [measurement for measurement in earlier if measurement.status]
    previous = earlier[-1] if earlier else None
    was = previous.status if previous else None
    if not latest.status:
        return News("not_judged", was)
    first = latest.label or latest.given[0].status
    # Judges that differ only on the name of a new fault agree that it is one.
    is_new_to_all = previous and previous.is_good and SUCCESS not in (first, latest.status)
    if first != latest.status and not is_new_to_all:
        return News("judge_changed", first, is_same_figure=True)
    was_good = previous is None or previous.is_good
    if latest.is_good == was_good:
        return News("ok", was) if was_good else News("still_failing", was, failing_since=_failing_since(earlier))
    if previous and not (latest.label or previous.label or _one_judge_sees_a_change(previous, latest)):
        return News("judge_changed", was)
    overruled = _overruled(previous, latest.given[-1].model) if previous and latest.given else None
    return News("recovered" if latest.is_good else "new_failure", was, previous=previous, overruled=overruled)


def basis_of_news(measurements: Sequence[RatedResult]) -> list[RatedResult]:
    """The earlier measurements that the news rests on: the previous, the last good one, and the failure after that."""
    *earlier, latest = measurements
    earlier = [measurement for measurement in earlier if measurement.status]
    if all(measurement.is_good for measurement in (*earlier, latest)):
        return []
    last_good = _place_of_last_good(earlier)
    return [each for at, each in enumerate(earlier) if at in (last_good, last_good + 1, len(earlier) - 1)]


def _overruled(measurement: RatedResult, model: str) -> str | None:
    said = [given.status for given in measurement.given if given.model == model]
    return said[-1] if said and measurement.label and (said[-1] == SUCCESS) != measurement.is_good else None


def _one_judge_sees_a_change(previous: RatedResult, latest: RatedResult) -> bool:
    before, after = ({given.judge: given.status == SUCCESS for given in each.given} for each in (previous, latest))
    return any((before[judge], after[judge]) == (previous.is_good, latest.is_good) for judge in before.keys() & after)


def _failing_since(earlier: Sequence[RatedResult]) -> datetime | None:
    return earlier[_place_of_last_good(earlier) + 1].result.finished_at


def _place_of_last_good(measurements: Sequence[RatedResult]) -> int:
    return max((at for at, measurement in enumerate(measurements) if measurement.is_good), default=-1)
