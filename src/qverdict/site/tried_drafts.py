"""Each open draft's latest trial as one answer, put together again from the pairs of runs that it made."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.vocabulary import GateRule
from qverdict.knowledge.draft_branches import DraftBranch
from qverdict.knowledge.drafts import draft_at_ref
from qverdict.knowledge.sources import KnowledgeSource
from qverdict.records.run import version_of
from qverdict.reports.finding import Tally
from qverdict.reports.overall import DraftAnswer, TaskAnswer
from qverdict.site.listed_runs import ListedRun
from qverdict.site.run_pages import ListedPair
from qverdict.workspace.checkout import Workspace


class BranchState(msgspec.Struct, frozen=True):
    """What a draft branch holds today, to set against what was tried."""

    started_at: datetime
    edited_at: datetime
    versions: dict[str, str]  # of each task that it edits or was tried on, and that can be read
    reworded: list[str]  # the tasks whose edit can reach a model

    @classmethod
    def of(cls, workspace: Workspace, branch: DraftBranch, tried_tasks: Sequence[str]) -> "BranchState":
        times = workspace.git.times_written(str(workspace.default_branch.commit), branch.commit)
        now: dict[str, str] = {}
        before: dict[str, str] = {}
        if tried_tasks and not branch.error:
            draft = draft_at_ref(workspace, branch.name, branch.commit)
            now, before = _versions(draft.source, [*branch.tasks, *tried_tasks]), _versions(draft.base, branch.tasks)
        return cls(min(times), max(times), now, [task for task in branch.tasks if now.get(task) != before.get(task)])


@dataclass(frozen=True)
class TriedTask:
    """One pair of runs that a trial made, with the draft's own run."""

    run: ListedRun
    pair: ListedPair

    def names(self, branch: DraftBranch) -> bool:
        """By its name, or by its commit, as `try HEAD` and a fork's pull request do."""
        origin = self.run.origin
        return self.run.branch == branch.name or (origin.source == "ref" and origin.commit == branch.commit)

    def is_current(self, state: BranchState) -> bool:
        return self.run.knowledge_version == state.versions.get(self.run.task)


@dataclass(frozen=True)
class TriedDraft:
    """One draft's latest trial."""

    at: datetime
    answer: DraftAnswer
    tasks: list[TriedTask]  # worst first
    untested: list[TaskAnswer]
    is_outdated: bool  # the draft has been edited since
    earlier: list[TriedTask]  # of its other trials, newest first
    failed_earlier: list[TriedTask]  # of those: the same edit failed, and was not tried again in that way

    @property
    def tally(self) -> Tally:
        """A task that was tried in two modes counts once, by the worse."""
        return sum({tried.run.task: tried.pair.answer.tally for tried in reversed(self.tasks)}.values(), Tally())

    def is_still_as_at(self, commit: str) -> bool:
        """Whether a model is told today what it was in the trial of that commit, which may have been rebased."""
        then = {t.run.knowledge_version for t in (*self.tasks, *self.earlier) if t.run.origin.commit == commit}
        return not self.is_outdated and then == {tried.run.knowledge_version for tried in self.tasks}

    @property
    def chips(self) -> list[str]:
        return sorted({chip for tried in self.tasks for chip in tried.run.chips})

    @property
    def judges(self) -> list[str]:
        return sorted({tried.run.model for tried in self.tasks})


@dataclass(frozen=True)
class OpenDraft:
    """A draft branch that is not merged, and its latest trial."""

    branch: DraftBranch
    edited_at: datetime
    trial: TriedDraft | None

    @property
    def severity(self) -> tuple[int, int, int]:
        """Sorts the worst first: what does harm, what fails the gate, what nothing is known of, and then the rest."""
        if not (trial := self.trial) or trial.is_outdated:
            return 2, not self.branch.error, not trial or trial.answer.gate.passes
        tally = sum((tried.pair.answer.tally for tried in trial.failed_earlier), trial.tally)
        if trial.answer.finding == "worse" or tally.new_false_accepts:
            rank = 0
        elif trial.failed_earlier or not trial.answer.gate.passes:
            rank = 1
        else:
            rank = 4 if trial.answer.finding == "better" else 3
        return rank, -tally.new_false_accepts, tally.effects.fixed - tally.effects.broke


def tried_tasks(runs: Sequence[ListedRun], pairs: Sequence[ListedPair]) -> list[TriedTask]:
    """The newest first, as the pairs are."""
    by_id = {run.id: run for run in runs}
    return [TriedTask(by_id[pair.b], pair) for pair in pairs if pair.is_draft]


def latest_trial(
    branch: DraftBranch, state: BranchState, named_alike: Sequence[TriedTask], rules: Sequence[GateRule]
) -> TriedDraft | None:
    # What was tried before the branch's first commit was another draft of the same name.
    own = [tried for tried in named_alike if tried.is_current(state) or tried.run.created_at >= state.started_at]
    if not own:
        return None
    # An edit that was taken back leaves the draft as an earlier trial had it.
    last = next(
        (tried for tried in own if tried.run.origin.commit == branch.commit and tried.is_current(state)), own[0]
    )
    facts, up_to_last = last.pair.trial, own[own.index(last) :]
    newest = {(tried.run.task, tried.pair.examples): tried for tried in reversed(up_to_last)}
    latest = [newest[part] for part in facts.parts if part in newest] if facts and facts.parts else [last]
    untested, passed_over = (facts.untested, facts.passed_over) if facts else ([], [])
    not_run = [TaskAnswer.untested(part, rules) for part in untested]

    known_of = {*(tried.run.task for tried in latest), *(part.task for part in untested if part.cure), *passed_over}
    reaches_more = last.run.origin.commit != branch.commit and not known_of.issuperset(state.reworded)
    in_each_way = {(tried.run.task, tried.run.chip, tried.run.judge): tried for tried in reversed(own)}.values()
    return TriedDraft(
        at=last.run.created_at,
        answer=DraftAnswer.over([*(tried.pair.answer for tried in latest), *not_run], passed_over),
        tasks=sorted(latest, key=lambda tried: tried.pair.answer.severity),
        untested=not_run,
        is_outdated=reaches_more or not all(tried.is_current(state) for tried in latest),
        earlier=[tried for tried in own if tried not in latest],
        failed_earlier=[t for t in in_each_way if t not in latest and t.is_current(state) and _did_harm(t.pair.answer)],
    )


def _did_harm(answer: TaskAnswer) -> bool:
    return any(failure.rule not in ("missing", "untested") for failure in answer.gate.failures)


def _versions(source: KnowledgeSource, tasks: Sequence[str]) -> dict[str, str]:
    versions = {}
    for task in set(tasks):
        with suppress(Refusal):
            versions[task] = version_of(source.load(task).knowledge, source.templates)
    return dict(sorted(versions.items()))
