"""How a set of evaluations does against labels, and the statistics that say how sure that is."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import NormalDist

import msgspec

from qverdict.core.numerals import percent
from qverdict.core.vocabulary import SUCCESS
from qverdict.questions.table import QUESTION_OF_FIELD
from qverdict.records.task_result import Label, Quantity
from qverdict.reports.evaluation import Evaluation
from qverdict.reports.labelling import LABEL_SOURCES, label_source
from qverdict.reports.parameter_checks import ParameterCheck, ToleranceOf, agrees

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
    false_accepts: list[str]  # each one's target, or its result's id where the run has several of the target
    confusion: dict[str, dict[str, int]]  # label -> answer -> count

    @property
    def answers_given(self) -> list[str]:
        return answers_in(self.confusion)


def is_false_accept(evaluation: Evaluation, label: Label) -> bool:
    """A bad calibration called good."""
    return evaluation.status == SUCCESS and label.status not in (None, SUCCESS)


def score_evaluations(
    pairs: Sequence[tuple[Evaluation, Label]], label_units: Mapping[str, str], tolerance: ToleranceOf
) -> Score:
    """Scores evaluations against their labels, in what was asked. `label_units` are for labels that give no unit."""

    def labelled(field: str) -> list[tuple[Evaluation, Label]]:
        return [(e, label) for e, label in pairs if getattr(label, field) and QUESTION_OF_FIELD[field] in e.questions]

    with_status = labelled("status")

    return Score(
        status=Accuracy.of([evaluation.status == label.status for evaluation, label in with_status]),
        status_by_source={
            source: Accuracy.of([e.status == label.status for e, label in with_status if label_source(label) == source])
            for source in LABEL_SOURCES
        },
        outcome=Accuracy.of([evaluation.outcome == label.outcome for evaluation, label in labelled("outcome")]),
        fit=Accuracy.of([evaluation.fit == label.fit for evaluation, label in labelled("fit")]),
        parameters=Accuracy.of(
            [
                is_parameter_right(evaluation.parameter_checks, name, right, label_units.get(name, ""), tolerance(name))
                for evaluation, label in labelled("parameters")
                for name, right in labelled_parameters(label).items()
            ]
        ),
        false_accepts=[e.target if e.key == e.target else e.name for e, label in pairs if is_false_accept(e, label)],
        confusion=confusion_of((str(label.status), evaluation.status) for evaluation, label in with_status),
    )


def confusion_of(labels_and_answers: Iterable[tuple[str, str | None]]) -> dict[str, dict[str, int]]:
    counts: dict[str, Counter[str]] = {}
    for label, answer in labels_and_answers:
        counts.setdefault(label, Counter())[answer or NO_ANSWER] += 1
    return {code: dict(counts[code]) for code in sorted(counts, key=lambda code: (code != SUCCESS, code))}


def answers_in(confusion: Mapping[str, Mapping[str, int]]) -> list[str]:
    given = {answer for row in confusion.values() for answer in row}
    return sorted(given, key=lambda code: (code != SUCCESS, code == NO_ANSWER, code))


def labelled_parameters(label: Label) -> dict[str, Quantity]:
    quantities = {name: Quantity.of(entry) for name, entry in label.parameters.items()}
    return {name: quantity for name, quantity in quantities.items() if quantity.value is not None}


def is_parameter_right(
    checks: Sequence[ParameterCheck], name: str, right: Quantity, unit: str, tolerance: float
) -> bool:
    check = next((check for check in checks if check.name.lower() == name.lower()), None)
    if not check:
        return False
    unit = unit or (check.fitted.unit if check.fitted else "")
    return bool(agrees(check.extracted, right, tolerance, unit))


def wilson_interval(right: int, total: int) -> tuple[float, float]:
    """The 95% Wilson score interval."""
    centre = (right + _Z**2 / 2) / (total + _Z**2)
    half = _Z / (total + _Z**2) * math.sqrt(right * (total - right) / total + _Z**2 / 4)
    return 0.0 if right == 0 else centre - half, 1.0 if right == total else centre + half


def paired_interval(gained: int, lost: int, total: int) -> tuple[float, float]:
    """The 95% interval of Agresti and Min, for the change in a share that is measured twice on the same items."""
    size = total + 2
    centre = (gained - lost) / size
    half = _Z * math.sqrt(gained + lost + 1 - (gained - lost) ** 2 / size) / size
    return max(-1.0, centre - half), min(1.0, centre + half)


def mcnemar_p(fixed: int, broke: int) -> float:
    """The exact two-sided p value."""
    changed = fixed + broke
    tail, ways = 0, 1
    for taken in range(min(fixed, broke) + 1):
        tail += ways
        ways = ways * (changed - taken) // (taken + 1)
    return min(1.0, 2 * tail / (1 << changed))
