"""How a set of evaluations does against labels, and the statistics that say how sure that is."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import NormalDist

import msgspec

from qverdict.core.numerals import percent
from qverdict.core.vocabulary import SUCCESS
from qverdict.records.task_result import Label, Quantity
from qverdict.reports.consensus import ReviewedLabel
from qverdict.reports.evaluation import Evaluation, ToleranceOf, agrees

LABEL_SOURCES = ("results", "reviews")
NO_ANSWER = "no answer"
_Z = NormalDist().inv_cdf(0.975)
# With fewer changed judgments, even a clean sweep cannot reach p < 0.05.
FEWEST_DISCORDANT = 6


class Accuracy(msgspec.Struct, frozen=True):
    """A share of right answers, with its 95% interval."""

    right: int
    total: int
    rate: float | None
    interval: tuple[float, float] | None

    @classmethod
    def of(cls, outcomes: Sequence[bool]) -> "Accuracy":
        right, total = sum(outcomes), len(outcomes)
        return cls(right, total, right / total, wilson_interval(right, total)) if total else cls(0, 0, None, None)

    def __str__(self) -> str:
        if not self.interval:
            return "no labels"
        low, high = map(percent, self.interval)
        return f"{self.right}/{self.total} = {percent(self.right / self.total)} (95% CI {low.rstrip('%')}–{high})"


class Score(msgspec.Struct, frozen=True, kw_only=True):
    """How some evaluations do against their labels. A missing answer counts as wrong."""

    status: Accuracy
    status_by_source: dict[str, Accuracy]  # "results" and "reviews"
    outcome: Accuracy
    fit: Accuracy
    parameters: Accuracy
    false_accepts: list[str]
    confusion: dict[str, dict[str, int]]  # label -> answer -> count

    @property
    def answers_given(self) -> list[str]:
        given = {answer for row in self.confusion.values() for answer in row}
        return sorted(given, key=lambda code: (code != SUCCESS, code == NO_ANSWER, code))


def label_source(label: Label | None) -> str | None:
    if not (label and label.status):
        return None
    return "reviews" if isinstance(label, ReviewedLabel) else "results"


def is_false_accept(evaluation: Evaluation, label: Label) -> bool:
    """A bad calibration called good."""
    return evaluation.status == SUCCESS and label.status not in (None, SUCCESS)


def score_evaluations(
    pairs: Sequence[tuple[Evaluation, Label]], label_units: Mapping[str, str], tolerance: ToleranceOf
) -> Score:
    """Scores evaluations against their labels. `label_units` are the units of labels that give none."""
    confusion: dict[str, Counter[str]] = {}
    for evaluation, label in pairs:
        if label.status:
            confusion.setdefault(label.status, Counter())[evaluation.status or NO_ANSWER] += 1
    return Score(
        status=Accuracy.of([evaluation.status == label.status for evaluation, label in pairs if label.status]),
        status_by_source={
            source: Accuracy.of([e.status == label.status for e, label in pairs if label_source(label) == source])
            for source in LABEL_SOURCES
        },
        outcome=Accuracy.of([evaluation.outcome == label.outcome for evaluation, label in pairs if label.outcome]),
        fit=Accuracy.of([evaluation.fit == label.fit for evaluation, label in pairs if label.fit]),
        parameters=Accuracy.of(
            [
                _is_parameter_right(evaluation, name, Quantity.of(entry), label_units.get(name, ""), tolerance(name))
                for evaluation, label in pairs
                for name, entry in label.parameters.items()
                if Quantity.of(entry).value is not None
            ]
        ),
        false_accepts=[evaluation.target for evaluation, label in pairs if is_false_accept(evaluation, label)],
        confusion={code: dict(confusion[code]) for code in sorted(confusion, key=lambda code: (code != SUCCESS, code))},
    )


def _is_parameter_right(evaluation: Evaluation, name: str, right: Quantity, unit: str, tolerance: float) -> bool:
    check = next((check for check in evaluation.parameter_checks if check.name.lower() == name.lower()), None)
    if not check:
        return False
    unit = unit or (check.fitted.unit if check.fitted else "")
    return bool(agrees(check.extracted, right, tolerance, unit))


def wilson_interval(right: int, total: int) -> tuple[float, float]:
    """The 95% Wilson score interval."""
    centre = (right + _Z**2 / 2) / (total + _Z**2)
    half = _Z / (total + _Z**2) * math.sqrt(right * (total - right) / total + _Z**2 / 4)
    return 0.0 if right == 0 else centre - half, 1.0 if right == total else centre + half


def mcnemar_p(fixed: int, broke: int) -> float:
    """The exact two-sided p value."""
    changed = fixed + broke
    tail, ways = 0, 1
    for taken in range(min(fixed, broke) + 1):
        tail += ways
        ways = ways * (changed - taken) // (taken + 1)
    return min(1.0, 2 * tail / (1 << changed))
