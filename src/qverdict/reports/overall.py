"""One answer over all of the tasks that a draft reaches."""

from collections.abc import Sequence
from typing import Protocol

from qverdict.core.wording import counted, listed
from qverdict.reports.comparison import Comparison
from qverdict.reports.comparison_rows import ComparisonRow
from qverdict.reports.finding import FINDING_TITLES, Effects, Finding, finding_of
from qverdict.reports.gate import GateResult


class TriedTask(Protocol):
    """What a trial shows of one task, whether or not it made runs."""

    @property
    def task(self) -> str: ...
    @property
    def finding(self) -> Finding: ...
    @property
    def gate(self) -> GateResult | None: ...
    @property
    def fixed(self) -> int: ...
    @property
    def broke(self) -> int: ...


def severity(outcome: TriedTask) -> tuple[bool, bool, int, str]:
    """Sorts the worst first."""
    passes = not outcome.gate or outcome.gate.passes
    return passes, outcome.finding != "worse", outcome.fixed - outcome.broke, outcome.task


def overall_finding(comparisons: Sequence[Comparison]) -> Finding:
    """No gain on one task makes up for another that is worse."""
    if any(comparison.finding == "worse" for comparison in comparisons):
        return "worse"
    return finding_of(_pooled_rows(comparisons))


def overall_headline(comparisons: Sequence[Comparison], untested: Sequence[str]) -> str:
    sentences = [f"{FINDING_TITLES[overall_finding(comparisons)]}."]
    if worse := dict.fromkeys(comparison.task for comparison in comparisons if comparison.finding == "worse"):
        sentences.append(f"It is worse on {listed(worse)}.")
    if lacking := sum(row.lacks_answers for comparison in comparisons for row in comparison.rows):
        sentences.append(f"Answers are missing about {counted(lacking, 'figure')}, and count for neither side.")
    if (effects := Effects.of(_pooled_rows(comparisons))).labelled:
        tasks = {comparison.task for comparison in comparisons}
        sentences.append(f"Over {counted(len(tasks), 'task')}: {effects.sentence()}")
    if unknown := dict.fromkeys([*untested, *(c.task for c in comparisons if c.finding == "not_tested")]):
        sentences.append(f"Nothing is shown for {listed(unknown)}.")
    return " ".join(sentences)


def _pooled_rows(comparisons: Sequence[Comparison]) -> list[ComparisonRow]:
    """Each task's rows once: those of its worst comparison."""
    worst = {comparison.task: comparison for comparison in sorted(comparisons, key=severity, reverse=True)}
    return [row for comparison in worst.values() if comparison.finding != "not_tested" for row in comparison.rows]
