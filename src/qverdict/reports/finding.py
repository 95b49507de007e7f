"""The plain answer of a comparison, and the evidence for it in sentences."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

from qverdict.core.targets import Target
from qverdict.core.wording import counted, listed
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

    labelled: int
    fixed: int
    broke: int

    @classmethod
    def of(cls, rows: Sequence[ComparisonRow]) -> "Effects":
        effects = [row.effect for row in rows if row.label]
        return cls(len(effects), effects.count("fixed"), effects.count("broke"))

    @property
    def p(self) -> float | None:
        return mcnemar_p(self.fixed, self.broke) if self.labelled else None

    def __str__(self) -> str:
        return f"{self.labelled} labelled, {self.fixed} fixed, {self.broke} broke"

    def sentence(self) -> str:
        p = f"exact McNemar p = {self.p:.2g}"
        certainty = f"too few to tell ({p})" if self.fixed + self.broke < FEWEST_DISCORDANT else p
        return f"Of {self.labelled} labelled, {self.fixed} fixed and {self.broke} broke: {certainty}."


class HeldOutEffects(Effects, frozen=True):
    """The same for the figures that no editor sees."""

    p_value: float | None
    drafts_tried: int | None  # on this task so far, where the comparison is of a trial


class AccuracyChange(msgspec.Struct, frozen=True):
    """B's share of right statuses less A's, by first answers, with its 95% interval."""

    change: float
    interval: tuple[float, float]

    @classmethod
    def of(cls, are_right: Sequence[tuple[bool, bool]]) -> "AccuracyChange | None":
        gained, lost, total = are_right.count((False, True)), are_right.count((True, False)), len(are_right)
        return cls((gained - lost) / total, paired_interval(gained, lost, total)) if total else None

    def __str__(self) -> str:
        change, low, high = (f"{round(100 * share):+}" for share in (self.change, *self.interval))
        return f"Status accuracy changes by {change} points (95% CI {low} to {high})."


def finding_of(rows: Sequence[ComparisonRow]) -> Finding:
    """B is better only if it still would be with the worst answer in place of each missing one."""
    held = Effects.of(rows)
    is_clearly_worse = held.broke > held.fixed and mcnemar_p(held.fixed, held.broke) < _SIGNIFICANT
    # A false accept that has repeated needs no test.
    if is_clearly_worse or (any(row.new_false_accept for row in rows) and held.broke >= held.fixed):
        return "worse"
    if not any(row.label and (row.effect or not row.lacks_answers) for row in rows):
        return "not_tested"
    worst = [row.at_worst.overall for row in rows]
    fixed, broke = worst.count("fixed"), worst.count("broke")
    return "better" if fixed > broke and mcnemar_p(fixed, broke) < _SIGNIFICANT else "no_difference"


def evidence_of(rows: Sequence[ComparisonRow], held_out: HeldOutEffects) -> Iterator[str]:
    if changed := [row for row in rows if row.effect]:
        targets = {(row.evaluation.chip, Target(row.target)) for row in changed}
        yield f"What was fixed or broke lies on {counted(len(targets), 'distinct target')}."
    fields = Counter((field, effect) for row in rows for field, effect in row.effects.items())
    if any(field != "status" for field, _ in fields):
        yield f"By answer: {', '.join(f'{field} {effect} on {n}' for (field, effect), n in sorted(fields.items()))}."
    if held_out.labelled:
        tried = f" {counted(held_out.drafts_tried, 'draft')} scored on them so far." if held_out.drafts_tried else ""
        yield f"Held out: {held_out} (p = {held_out.p_value:.2g}).{tried}"
    if unstable := [row.evaluation.name for row in rows if row.unstable]:
        yield f"Unstable, so neither fixed nor broke: {listed(unstable)}. The change did not repeat."
    if doubtful := [row.evaluation.name for row in rows if row.unstable_accept]:
        yield f"Please look at {listed(doubtful)}: B accepted what is not known to be good, though not every time."


def labels_needed(rows: Sequence[ComparisonRow], edited_statuses: Sequence[str]) -> dict[str, int]:
    """About how many more labels of which statuses would tell, if changes kept coming at the same rate."""
    have = Counter(row.label.status for row in rows if row.label and row.label.status)
    effects = Effects.of(rows)
    moved = {row.label.status for row in rows if row.effect and row.label and row.label.status}
    for tenths in range(11, 10 * _MOST_GROWTH) if moved else ():
        if mcnemar_p(effects.fixed * tenths // 10, effects.broke * tenths // 10) < _SIGNIFICANT:
            return {status: math.ceil(have[status] * (tenths - 10) / 10) for status in sorted(moved)}
    return {status: FEWEST_DISCORDANT - have[status] for status in edited_statuses if have[status] < FEWEST_DISCORDANT}
