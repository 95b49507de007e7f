"""The gate: whether a draft may be merged, and the cure if not. It never rests on p, since one false accept matters."""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

from qverdict.core.vocabulary import SUCCESS, GateRule
from qverdict.core.wording import counted, listed
from qverdict.reports.comparison_rows import ComparisonRow
from qverdict.reports.effects import RowEffect

_RELABEL = "Mend the draft. If the lab's rule has changed, relabel with `qverdict label` or /label."
# More would make a line too long to read, and the next trial names the rest.
_MOST_IN_A_COMMAND = 20


class GateFailure(msgspec.Struct, frozen=True):
    """One reason why a draft fails."""

    rule: GateRule | Literal["missing", "untested"]
    reason: str
    cure: str

    def __str__(self) -> str:
        return f"{self.reason[0].upper()}{self.reason[1:]}. {self.cure}"


class GateResult(msgspec.Struct, frozen=True):
    """What the gate says of a draft on one task."""

    passes: bool
    failures: list[GateFailure]

    @classmethod
    def of(cls, failures: Sequence[GateFailure]) -> "GateResult":
        return cls(not failures, list(failures))

    def lines(self) -> list[str]:
        return ["The gate passes." if self.passes else "The gate fails.", *map(str, self.failures)]


def apply_gate(
    rows: Sequence[ComparisonRow], rules: Sequence[GateRule], run: str, unfinished: GateFailure | None, finish: str
) -> GateResult:
    """`run` is the draft's. `finish` says how to get the answers that are missing."""
    failures = [*_accepts(rows, run)] if "false-accepts" in rules else []
    failures += _breaks([RowEffect(row.effects, row.new_false_accept) for row in rows], rules)
    worst = [row.at_worst for row in rows]
    could_fail = _breaks(worst, rules) or ("false-accepts" in rules and any(e.is_newly_accepted for e in worst))
    if unfinished:
        failures.append(unfinished)
    elif could_fail and not failures:
        names = listed(row.evaluation.name for row in rows if row.lacks_answers)
        reason = f"answers are missing about {names}, and the worst in their place would fail the draft"
        failures.append(GateFailure("missing", reason, finish))
    return GateResult.of(failures)


def _accepts(rows: Sequence[ComparisonRow], run: str) -> Iterator[GateFailure]:
    if names := [row.evaluation.name for row in rows if row.new_false_accept]:
        reason = f"the draft adds {counted(len(names), 'false accept')}: {listed(names)}"
        disputed = [row.evaluation.name for row in rows if row.new_false_accept and row.evaluation.disputed]
        note = f" Reviewers dispute {listed(disputed)}, which counts as bad." if disputed else ""
        yield GateFailure("false-accepts", reason, _RELABEL + note)
    if unknown := [row.evaluation for row in rows if row.newly_accepted]:
        reason = (
            f"the draft newly accepts {counted(len(unknown), 'unlabelled figure')}: {listed(e.name for e in unknown)}"
        )
        command = " ".join(["agree", run, *(evaluation.name for evaluation in unknown[:_MOST_IN_A_COMMAND])])
        cure = f"For those that are good, run `qverdict {command}`, or comment /agree, or label them {SUCCESS}."
        yield GateFailure("false-accepts", reason, cure)


def _breaks(effects: Sequence[RowEffect], rules: Sequence[GateRule]) -> list[GateFailure]:
    overall = [effect.overall for effect in effects]
    broke, fixed = overall.count("broke"), overall.count("fixed")
    if "any-broke" in rules and broke:
        return [GateFailure("any-broke", f"the draft breaks {broke} and fixes {fixed}", _RELABEL)]
    if "net-broke" not in rules:
        return []
    if broke > fixed:
        return [GateFailure("net-broke", f"the draft breaks {broke} and fixes {fixed}", _RELABEL)]
    # No gain in other answers makes up for worse statuses.
    statuses = [effect.by_field.get("status") for effect in effects]
    broke, fixed = statuses.count("broke"), statuses.count("fixed")
    reason = f"the draft breaks the status of {broke} and fixes that of {fixed}"
    return [GateFailure("net-broke", reason, _RELABEL)] if broke > fixed else []
