"""One answer over all of the tasks that a draft reaches. The terminal, the comment and the site all give this one."""

from collections.abc import Sequence

import msgspec

from qverdict.core.vocabulary import GateRule
from qverdict.core.wording import counted, listed
from qverdict.records.run import UntestedPart
from qverdict.reports.comparison import Comparison
from qverdict.reports.finding import FINDING_TITLES, Finding, Tally
from qverdict.reports.gate import GateFailure, GateResult


class TaskAnswer(msgspec.Struct, frozen=True, kw_only=True):
    """What a trial shows of one task in one mode, without its rows."""

    task: str
    finding: Finding = "not_tested"
    headline: str
    gate: GateResult
    evidence: list[str] = []
    tally: Tally = Tally()

    @classmethod
    def of(cls, comparison: Comparison) -> "TaskAnswer":
        names = (name for name in cls.__struct_fields__ if name != "gate")
        return cls(gate=comparison.gate or GateResult(True, []), **{name: getattr(comparison, name) for name in names})

    @classmethod
    def untested(cls, part: UntestedPart, rules: Sequence[GateRule]) -> "TaskAnswer":
        failures = [GateFailure("untested", "the edit is not tested", part.cure)] if part.cure and rules else []
        return cls(
            task=part.task, headline=part.why, gate=GateResult(not failures, failures, "whole" if rules else "off")
        )

    @property
    def severity(self) -> tuple[bool, bool, int, str]:
        """Sorts the worst first."""
        effects = self.tally.effects
        return self.gate.passes, self.finding != "worse", effects.fixed - effects.broke, self.task


class DraftAnswer(msgspec.Struct, frozen=True, kw_only=True):
    """The plain answer on a draft: its finding, then the gate with its cures, then the evidence."""

    finding: Finding
    headline: str
    gate: GateResult
    evidence: list[str]

    @classmethod
    def over(cls, answers: Sequence[TaskAnswer], passed_over: Sequence[str] = ()) -> "DraftAnswer":
        """`passed_over` are the tasks that the draft reaches, and that the user chose not to try."""
        ranked = sorted(answers, key=lambda answer: answer.severity)
        # A task that was tried in two modes counts once, by the worse.
        worst = list({answer.task: answer for answer in reversed(ranked)}.values())[::-1]
        gate = _gate_over(ranked, is_of_several=len(worst) > 1, is_partial=bool(passed_over))
        rest = [f"The draft also reaches {listed(passed_over)}, which --task left out."] if passed_over else []
        if len(worst) == 1:
            only = worst[0]
            return cls(
                finding=only.finding, headline=" ".join([only.headline, *rest]), gate=gate, evidence=only.evidence
            )
        tally = sum((answer.tally for answer in worst), Tally())
        # No gain on one task makes up for another that is worse.
        worse = [answer.task for answer in worst if answer.finding == "worse"]
        finding = "worse" if worse else tally.finding
        sentences = [f"{FINDING_TITLES[finding]}.", *([f"It is worse on {listed(worse)}."] if worse else [])]
        if unknown := [answer.task for answer in worst if answer.finding == "not_tested"]:
            sentences.append(f"It is not tested on {listed(unknown)}.")
        if tally.figures:
            sentences += [
                f"Over {counted(sum(bool(a.tally.figures) for a in worst), 'task')}:",
                *tally.headline_sentences(),
            ]
        return cls(finding=finding, headline=" ".join([*sentences, *rest]), gate=gate, evidence=list(tally.evidence()))


def _gate_over(answers: Sequence[TaskAnswer], *, is_of_several: bool, is_partial: bool) -> GateResult:
    failures: dict[str, GateFailure] = {}
    for answer in answers:
        for failure in answer.gate.failures:
            reason = f"on {answer.task}, {failure.reason}" if is_of_several else failure.reason
            failures.setdefault(reason, msgspec.structs.replace(failure, reason=reason))
    scopes = [answer.gate.scope for answer in answers if answer.gate.scope != "whole"]
    return GateResult(not failures, list(failures.values()), next(iter(scopes), "part" if is_partial else "whole"))
