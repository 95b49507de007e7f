"""The proof of a search's best candidate: an ordinary trial of its commit, on the held-out figures alone."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from qverdict.core.errors import Refusal
from qverdict.core.progress import Progress
from qverdict.history import History
from qverdict.knowledge.drafts import draft_at_ref
from qverdict.labelled_set import KnownResult
from qverdict.records.search import Search
from qverdict.records.task_result import chip_of
from qverdict.reports.comparison import Comparison
from qverdict.results.selection import Selection
from qverdict.runner.asker import CallAllowance
from qverdict.runner.plan_builder import RunOptions
from qverdict.runner.trial import TrialSupervisor, try_draft
from qverdict.runner.trial_rounds import PlanPair

Watching = Callable[[], AbstractContextManager[Progress]]


def prove(
    history: History,
    search: Search,
    held_out: Sequence[KnownResult],
    options: RunOptions,
    allowance: CallAllowance,
    watching: Watching,
) -> Comparison:
    """Asks the status alone. A proof that has begun is finished, and never made afresh."""
    draft = draft_at_ref(history.workspace, str(search.branch), str(search.commit))
    names = tuple(f"{chip_of(known.result.path)}/{known.result.id}" for known in held_out)
    options = replace(options, selection=Selection(results=names), is_status_alone=True)
    trial = try_draft(history, draft, options, _ProofSupervisor(_pairs_of(history, search), allowance, watching))
    if not trial.comparisons:
        raise Refusal(trial.headline)
    _release(history, search, trial.comparisons[0].b)
    return trial.comparisons[0]


def is_unfinished(history: History, proof: Comparison) -> bool:
    """Whether it was stopped, or lacks answers that could decide it either way."""
    rules = [failure.rule for failure in proof.gate.failures] if proof.gate else []
    if "missing" in rules or not proof.tally.lacking:
        return "missing" in rules
    store = history.store
    last_attempts = (attempt for run in (proof.a, proof.b) for attempt in store.attempts(store.find(run))[-1:])
    could_be_borne_out = not rules and proof.fixed <= proof.broke < proof.fixed + proof.tally.lacking
    return could_be_borne_out or any(attempt.ending != "finished" for attempt in last_attempts)


class _ProofSupervisor(TrialSupervisor):
    def __init__(self, pairs: list[PlanPair], allowance: CallAllowance, watching: Watching) -> None:
        self._pairs, self._allowance, self._watching = pairs, allowance, watching

    def allowance(self) -> CallAllowance:
        return self._allowance

    def earlier_pairs(self) -> list[PlanPair]:
        return self._pairs

    def watching(self) -> AbstractContextManager[Progress]:  # type: ignore[override]
        return self._watching()


def _pairs_of(history: History, search: Search) -> list[PlanPair]:
    store = history.store
    folders = (folder for folder, heading in store.runs_of(search.task) if heading.origin.commit == search.commit)
    return [PlanPair(shared, plan) for plan in history.plans(folders) if (shared := store.shared_side_of(plan))]


def _release(history: History, search: Search, run: str) -> None:
    """The candidate is on no branch, but it is nobody's private edit, and every clone should count its trial."""
    store = history.store
    standing = store.holds.standing()
    if run in standing and not standing[run].has_ignored_files and search.id not in standing:
        store.share([run], push=False)
