"""The plain answer of a comparison, the counts that it rests on, and the evidence in sentences."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

from qverdict.core.targets import Target
from qverdict.core.vocabulary import SUCCESS
from qverdict.core.wording import counted
from qverdict.reports.comparison_rows import ComparisonRow
from qverdict.reports.score import FEWEST_DISCORDANT, mcnemar_p, paired_interval

Finding = Literal["worse", "not_tested", "no_difference", "better"]
FINDING_TITLES: dict[Finding, str] = {
    "worse": "Worse",
    "not_tested": "Not tested",
    "no_difference": "No difference shown",
    "better": "Better",
}
_SIGNIFICANT = 0.05
_MOST_GROWTH = 20


class Effects(msgspec.Struct, frozen=True):
    """How many labelled figures a change fixed and broke."""

    labelled: int = 0
    fixed: int = 0
    broke: int = 0

    @classmethod
    def of(cls, rows: Sequence[ComparisonRow]) -> "Effects":
        effects = [row.effect for row in rows if row.label]
        return cls(len(effects), effects.count("fixed"), effects.count("broke"))

    @property
    def p(self) -> float | None:
        return mcnemar_p(self.fixed, self.broke) if self.labelled else None

    @property
    def is_clear(self) -> bool:
        return mcnemar_p(self.fixed, self.broke) < _SIGNIFICANT

    def __add__(self, other: "Effects") -> "Effects":
        return Effects(self.labelled + other.labelled, self.fixed + other.fixed, self.broke + other.broke)

    def __str__(self) -> str:
        return f"{self.labelled} labelled, {self.fixed} fixed, {self.broke} broke"


class HeldOutEffects(Effects, frozen=True):
    """The same for the figures that no editor sees."""

    p_value: float | None = None
    drafts_tried: int | None = None  # on this task so far, where the comparison is of a trial


class AccuracyChange(msgspec.Struct, frozen=True):
    """B's share of right statuses less A's, with its 95% interval."""

    change: float
    interval: tuple[float, float]

    def __str__(self) -> str:
        change, low, high = (f"{round(100 * share):+}" for share in (self.change, *self.interval))
        return f"Status accuracy changes by {change} points (95% CI {low} to {high})."


class Tally(msgspec.Struct, frozen=True, kw_only=True):
    """The counts of a comparison. Those of several tasks add up to one answer."""

    figures: int = 0  # that both runs judged
    changed: int = 0  # whose decision differs in the first answers
    lacking: int = 0  # that lack an answer which could matter
    left_out: int = 0  # labelled, but not tried
    answered: int = 0  # labelled, and with the answers to score
    effects: Effects = Effects()
    at_worst: Effects = Effects()  # with the worst answer in place of each missing one
    first_statuses: Effects = Effects()  # by first answers alone
    held_out: Effects = Effects()
    accepted_by_a: int = 0
    accepted_by_b: int = 0
    new_false_accepts: int = 0
    targets: list[str] = []  # of what was fixed or broke

    @classmethod
    def of(cls, rows: Sequence[ComparisonRow], are_right: Sequence[tuple[bool, bool]], left_out: int) -> "Tally":
        """`are_right` is for each side's first status, on the figures where both have one."""
        worst = [row.at_worst.overall for row in rows]
        bad = [
            (row.a, row.b) for row in rows if row.disputed or (row.label and row.label.status not in (None, SUCCESS))
        ]
        statuses = [(a.status, b.status) for a, b in bad if a and b and a.status and b.status]
        return cls(
            figures=sum(row.is_of_one_figure for row in rows),
            changed=sum(row.is_of_one_figure and row.difference == "decision" for row in rows),
            lacking=sum(row.lacks_answers for row in rows),
            left_out=left_out,
            answered=sum(bool(row.label and (row.effect or not row.lacks_answers)) for row in rows),
            effects=Effects.of(rows),
            at_worst=Effects(len(rows), worst.count("fixed"), worst.count("broke")),
            first_statuses=Effects(len(are_right), are_right.count((False, True)), are_right.count((True, False))),
            held_out=Effects.of([row for row in rows if row.held_out]),
            accepted_by_a=sum(a == SUCCESS for a, _ in statuses),
            accepted_by_b=sum(b == SUCCESS for _, b in statuses),
            new_false_accepts=sum(row.new_false_accept for row in rows),
            targets=sorted({f"{row.evaluation.chip}/{Target(row.target).identity}" for row in rows if row.effect}),
        )

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: getattr(self, name) + getattr(other, name) for name in self.__struct_fields__})

    @property
    def finding(self) -> Finding:
        effects, worst = self.effects, self.at_worst
        # A false accept that has repeated needs no test.
        if effects.broke >= effects.fixed and (effects.is_clear or self.new_false_accepts):
            return "worse"
        # With no label, only "nothing changed" can be shown.
        is_unknown = not self.answered and (self.changed or self.lacking or not self.figures)
        if is_unknown or (worst.is_clear and worst.broke > worst.fixed):
            return "not_tested"
        return "better" if worst.is_clear else "no_difference"

    @property
    def accuracy(self) -> AccuracyChange | None:
        total, gained, lost = msgspec.structs.astuple(self.first_statuses)
        return AccuracyChange((gained - lost) / total, paired_interval(gained, lost, total)) if total else None

    def headline_sentences(self) -> Iterator[str]:
        """What is missing comes before any number, since it would pass for "nothing changed"."""
        effects = self.effects
        if self.lacking:
            yield f"Answers are missing about {counted(self.lacking, 'figure')}, and count for neither side."
        if self.left_out and 0 < effects.labelled == self.held_out.labelled:
            yield f"This rests on held-out figures alone, and leaves out {counted(self.left_out, 'labelled figure')}."
        elif self.left_out:
            yield f"The options left out {counted(self.left_out, 'labelled figure')}."
        yield f"The decision changed on {self.changed} of {counted(self.figures, 'figure')}."
        if not effects.labelled and not self.new_false_accepts:
            yield "No scored figure has a label, so nothing shows whether that is better."
        elif self.answered or self.new_false_accepts:
            yield f"False accepts: {self.accepted_by_a} → {self.accepted_by_b}."
        if self.answered:
            p = f"exact McNemar p = {effects.p:.2g}"
            certainty = f"too few to tell ({p})" if effects.fixed + effects.broke < FEWEST_DISCORDANT else p
            yield f"Of {effects.labelled} labelled, {effects.fixed} fixed and {effects.broke} broke: {certainty}."

    def evidence(self, drafts_tried: int | None = None) -> Iterator[str]:
        if accuracy := self.accuracy:
            yield str(accuracy)
        if self.targets:
            yield f"What was fixed or broke lies on {counted(len({*self.targets}), 'distinct target')}."
        if self.held_out.labelled:
            tried = f" {counted(drafts_tried, 'draft')} scored on them so far." if drafts_tried else ""
            yield f"Held out: {self.held_out} (p = {self.held_out.p:.2g}).{tried}"


def labels_needed(rows: Sequence[ComparisonRow], edited_statuses: Sequence[str]) -> dict[str, int]:
    """About how many more labels of which statuses would tell, if changes kept coming at the same rate."""
    have = Counter(row.label.status for row in rows if row.label and row.label.status)
    effects = Effects.of(rows)
    moved = {row.label.status for row in rows if row.effect and row.label and row.label.status}
    for tenths in range(11, 10 * _MOST_GROWTH) if moved else ():
        if Effects(0, effects.fixed * tenths // 10, effects.broke * tenths // 10).is_clear:
            return {status: math.ceil(have[status] * (tenths - 10) / 10) for status in sorted(moved)}
    return {status: FEWEST_DISCORDANT - have[status] for status in edited_statuses if have[status] < FEWEST_DISCORDANT}
