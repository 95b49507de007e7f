"""The gate: whether a draft may be merged, and the cure if not. It never rests on p, since one false accept matters."""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

from qverdict.core.vocabulary import SUCCESS, GateRule
from qverdict.core.wording import counted, listed
from qverdict.reports.comparison_rows import ComparisonRow, ReportedRun
from qverdict.reports.effects import RowEffect

_RELABEL = "Mend the draft. If the lab's rule has changed, relabel with `qverdict label` or /label."
# More would make a line too long to read, and the next trial names the rest.
_MOST_IN_A_COMMAND = 20


class GateFailure(msgspec.Struct, frozen=True):
    """One reason why a draft fails."""

    rule: GateRule | Literal["missing", "untested"]
    reason: str
    cure: str

    @property
    def sentence(self) -> str:
        return f"{self.reason[0].upper()}{self.reason[1:]}."

    def __str__(self) -> str:
        return f"{self.sentence} {self.cure}"


class GateResult(msgspec.Struct, frozen=True):
    """What the gate says of a draft."""

    passes: bool
    failures: list[GateFailure]
    scope: Literal["whole", "part", "off"] = "whole"  # `part` where the user's options narrowed the trial

    @property
    def sentence(self) -> str:
        if not self.passes:
            return "The gate fails."
        passing = {
            "whole": "The gate passes.",
            "part": "The gate passes, but the trial left some figures out.",
            "off": "The gate is off, since `gate` is empty.",
        }
        return passing[self.scope]

    def lines(self) -> list[str]:
        return [self.sentence, *map(str, self.failures)]


def apply_gate(a: ReportedRun, b: ReportedRun, rows: Sequence[ComparisonRow], rules: Sequence[GateRule]) -> GateResult:
    """The gate on a trial, whose draft is B."""
    failures = [*_accepts(rows, b.plan.id)] if "false-accepts" in rules else []
    failures += _breaks(
        [RowEffect(row.effects, row.new_false_accept) for row in rows], rules, _cure_of_breaks(a, b, rows)
    )
    failures += _untested(a, b, rows) if rules else []
    failures += _unfinished(a, b) or ([] if failures else _could_fail(rows, rules, _how_to_finish(a, b)))
    is_partial = b.plan.trial and b.plan.trial.labelled_left_out
    return GateResult(not failures, failures, "off" if not rules else "part" if is_partial else "whole")


def _untested(a: ReportedRun, b: ReportedRun, rows: Sequence[ComparisonRow]) -> list[GateFailure]:
    prose = [(side.plan.knowledge.reference, side.plan.templates) for side in (a, b)]
    if b.plan.settings.model.is_built_in and prose[0] != prose[1]:
        cure = "Try it with a model, or make the examples a draft of their own."
        reason = f"the draft changes prose, which {b.plan.settings.model.built_in_name} does not read"
        return [GateFailure("untested", reason, cure)]
    # What is newly accepted has a failure of its own.
    changed = [row.evaluation.name for row in rows if row.recheck and not (row.unstable or row.newly_accepted)]
    if changed and not any(row.label or row.excluded or row.disputed for row in rows):
        reason = f"no figure has a label, so nothing shows whether the draft is right about {listed(changed)}"
        return [GateFailure("untested", reason, "Give them their status with `qverdict label`, or with verdicts.")]
    return []


def _unfinished(a: ReportedRun, b: ReportedRun) -> list[GateFailure]:
    reports = (a.report, b.report)
    if any(report.totals.prompts_cut for report in reports):
        return [GateFailure("missing", "some prompts did not fit", "Make room, and try the draft again.")]
    if all(report.state == "completed" for report in reports):
        return []
    can_go_on = all(report.advice or not report.totals.unfinished for report in reports)
    cure = _how_to_finish(a, b) if can_go_on else "Mend that, and try the draft again."
    return [GateFailure("missing", "the trial stopped early", cure)]


def _could_fail(rows: Sequence[ComparisonRow], rules: Sequence[GateRule], cure: str) -> list[GateFailure]:
    worst = [row.at_worst for row in rows]
    if not (_breaks(worst, rules, cure) or ("false-accepts" in rules and any(e.is_newly_accepted for e in worst))):
        return []
    names = listed(row.evaluation.name for row in rows if row.lacks_answers)
    reason = f"answers are missing about {names}, and the worst in their place would fail the draft"
    return [GateFailure("missing", reason, cure)]


def _how_to_finish(a: ReportedRun, b: ReportedRun) -> str:
    runs = [b.plan.id] if b.plan.trial else [a.plan.id, b.plan.id]
    commands = [*(f"`qverdict retry {run}`" for run in runs), f"`qverdict compare {a.plan.id} {b.plan.id}`"]
    return f"Mend the cause, and run {', then '.join(commands)}."


def _cure_of_breaks(a: ReportedRun, b: ReportedRun, rows: Sequence[ComparisonRow]) -> str:
    dropped = {*a.plan.knowledge.reference.codes} - {*b.plan.knowledge.reference.codes}
    if any(row.effect == "broke" and row.label and row.label.status in dropped for row in rows):
        return "If a status was renamed, say so in task.md's front matter: `renamed_statuses: {OLD: NEW}`."
    return _RELABEL


def _accepts(rows: Sequence[ComparisonRow], run: str) -> Iterator[GateFailure]:
    if names := [row.evaluation.name for row in rows if row.new_false_accept]:
        reason = f"the draft adds {counted(len(names), 'false accept')}: {listed(names)}"
        disputed = [row.evaluation.name for row in rows if row.new_false_accept and row.disputed]
        note = f" Reviewers dispute {listed(disputed)}, which counts as bad." if disputed else ""
        yield GateFailure("false-accepts", reason, _RELABEL + note)
    if unknown := [row.evaluation for row in rows if row.newly_accepted]:
        reason = (
            f"the draft newly accepts {counted(len(unknown), 'unlabelled figure')}: {listed(e.name for e in unknown)}"
        )
        command = " ".join(["agree", run, *(evaluation.name for evaluation in unknown[:_MOST_IN_A_COMMAND])])
        cure = f"For those that are good, run `qverdict {command}`, or comment /agree, or label them {SUCCESS}."
        yield GateFailure("false-accepts", reason, cure)


def _breaks(effects: Sequence[RowEffect], rules: Sequence[GateRule], cure: str) -> list[GateFailure]:
    overall = [effect.overall for effect in effects]
    broke, fixed = overall.count("broke"), overall.count("fixed")
    if "any-broke" in rules and broke:
        return [GateFailure("any-broke", f"the draft breaks {broke} and fixes {fixed}", cure)]
    if "net-broke" not in rules:
        return []
    if broke > fixed:
        return [GateFailure("net-broke", f"the draft breaks {broke} and fixes {fixed}", cure)]
    # No gain in other answers makes up for worse statuses.
    statuses = [effect.by_field.get("status") for effect in effects]
    broke, fixed = statuses.count("broke"), statuses.count("fixed")
    reason = f"the draft breaks the status of {broke} and fixes that of {fixed}"
    return [GateFailure("net-broke", reason, cure)] if broke > fixed else []
