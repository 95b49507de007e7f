"""The runner: the one sequence from plan to push. Every way into qverdict takes it."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from itertools import chain

from qverdict.core.errors import NotFetched, Refusal, Unfinished
from qverdict.core.progress import Progress, ignore_progress
from qverdict.core.wording import listed
from qverdict.history import History
from qverdict.learned.weights import NOT_HERE, download_weights
from qverdict.models.caller import until_stopped
from qverdict.records.run import WHOLE_RUN, Plan, Shard, StoredRun
from qverdict.runner.asker import CallAllowance
from qverdict.runner.in_progress import RunInProgress
from qverdict.runner.plan_builder import RunOptions
from qverdict.runner.planning import plan_runs
from qverdict.runner.trial_rounds import PlanPair, TrialRounds
from qverdict.runner.workload import RunCost, Workload

_CANCEL_PATIENCE_SECONDS = 20


class NotStarted(Refusal):
    """A refusal of planned runs that came before anything was written or asked."""


class Supervisor:
    """Whoever started the work. This one allows all but a download, and shows nothing. Each front door overrides it."""

    def check(self, costs: Sequence[RunCost]) -> None:
        """Sees the costs before any server is contacted. May raise Refusal."""

    def allow_download(self, question: str) -> None:
        """Is asked before the learned judge's weights are downloaded. Only a front door can say yes, by returning."""
        raise Refusal(NOT_HERE)

    def confirm(self, costs: Sequence[RunCost]) -> None:
        """Has the last word, once the servers have passed their checks. May raise Refusal."""

    @contextmanager
    def watching(self) -> Iterator[Progress]:
        """Surrounds the asking and the commit, and gives the function that is told of progress."""
        yield ignore_progress

    def see_runs(self, runs: Sequence[StoredRun]) -> None:
        """Sees the committed runs before they are pushed, since a push can be slow, or fail."""


class Runner:
    """Asks the models every unanswered question of some runs, commits the answers, and pushes them if asked to."""

    def __init__(
        self,
        history: History,
        supervisor: Supervisor | None = None,
        *,
        push: bool = False,
        allowance: CallAllowance | None = None,
    ) -> None:
        self._history, self._store, self._push = history, history.store, push
        self._supervisor, self._allowance = supervisor or Supervisor(), allowance or CallAllowance()

    def evaluate(
        self, tasks: Sequence[str], options: RunOptions, draft: str | None = None, *, plan_only: bool = False
    ) -> list[StoredRun]:
        """Makes one new run for each task and model."""
        runs = [run for task in tasks for run in plan_runs(self._history, task, options, draft)]
        return self.evaluate_planned(runs, plan_only=plan_only)

    def evaluate_planned(self, runs: Sequence[RunInProgress], *, plan_only: bool = False) -> list[StoredRun]:
        if runs:
            self.work([runs], plan_only=plan_only)
        return self._conclude([run.plan for run in runs])

    def retry(self, name: str, shard: Shard = WHOLE_RUN, *, allow_remote: bool = False) -> StoredRun:
        """Asks for the answers that a stored run is owed. For the draft's run of a trial, that finishes the trial."""
        stored = self._history.load(name)
        plan, run = stored.plan, RunInProgress.resume(self._history, stored, shard, allow_remote=allow_remote)
        shared = self._store.shared_side_of(plan) if plan.trial and shard == WHOLE_RUN else None
        pairs = [PlanPair(shared, plan)] if shared else []
        rounds = filter(None, TrialRounds(self._history, pairs, allow_remote=allow_remote).once_more())
        self.work(chain([next(rounds, [run])], rounds))
        return self._conclude([plan])[0]

    def cancel(self, name: str) -> StoredRun:
        """Stops a run, in whichever process it is worked on, and commits what has arrived."""
        store, folder = self._store, self._store.find(name)
        store.branch.check_can_record(and_push=self._push)
        deadline = time.monotonic() + _CANCEL_PATIENCE_SECONDS
        while store.ask_to_stop(folder):
            if time.monotonic() > deadline:
                raise Unfinished(
                    f"The process that works on run {folder.id} was asked to stop, but has not. Stop it yourself."
                )
            time.sleep(0.1)
        run = store.load(folder)
        # A plan that nobody is working on here, or whose process died.
        if self._history.report(run, check_figures=False).state in ("pending", "interrupted"):
            store.begin_attempt(run.plan, WHOLE_RUN, None).end("cancelled", None)
        store.commit([run.plan])
        return self._conclude([run.plan])[0]

    def work(self, rounds: Iterable[Sequence[RunInProgress]], *, plan_only: bool = False) -> None:
        """Stores the runs of the first round, asks each round's questions, and commits whatever arrived."""
        rounds = iter(rounds)
        runs = [replace(run, model=run.model.without_key()) if plan_only else run for run in next(rounds)]
        with ExitStack() as stack:
            try:
                self._store.branch.check_can_record(and_push=self._push)
                workload = stack.enter_context(closing(Workload(self._history, runs)))
                costs = workload.costs()
                self._supervisor.check(costs)
                self._check_allowance(costs)
                if not plan_only:
                    if any(cost.asked and cost.plan.settings.model.is_learned for cost in costs):
                        download_weights(self._supervisor.allow_download)
                    workload.connect()
                self._supervisor.confirm(costs)
            except Refusal as refusal:
                raise NotStarted(str(refusal)) from refusal
            progress = stack.enter_context(self._supervisor.watching())
            for run in runs:
                if run.is_new:
                    self._store.create(run.plan, run.content_of)
                else:
                    self._store.adopt(run.plan)
            self._store.keep()
            plans = {run.plan.id: run.plan for run in runs}
            try:
                if not plan_only and workload.ask(progress, self._allowance):
                    self._follow_up(rounds, plans, progress)
            finally:
                self._store.commit(list(plans.values()))

    def push_if_asked(self) -> None:
        if self._push:
            self._store.push()

    def _check_allowance(self, costs: Sequence[RunCost]) -> None:
        needed, left = sum(cost.asked for cost in costs if cost.budget), self._allowance.left
        if left is not None and needed > max(0, left):
            raise Refusal(f"This would take {needed:,} calls, and {max(0, left):,} are allowed. {self._allowance.cure}")

    def _follow_up(self, rounds: Iterator[Sequence[RunInProgress]], plans: dict[str, Plan], progress: Progress) -> None:
        """Asks the later rounds, and adds their runs to `plans`. What a stop leaves unasked shows as missing."""
        with until_stopped(), suppress(Refusal):
            for runs in filter(None, rounds):
                plans |= {run.plan.id: run.plan for run in runs}
                with closing(Workload(self._history, runs)) as workload:
                    workload.connect()
                    if not workload.ask(progress, self._allowance):
                        return

    def _conclude(self, plans: Sequence[Plan]) -> list[StoredRun]:
        runs = [self._store.load(self._store.folder_of(plan)) for plan in plans]
        with reporting_on(plans):
            self._supervisor.see_runs(runs)
        self.push_if_asked()
        return runs


@contextmanager
def reporting_on(plans: Sequence[Plan]) -> Iterator[None]:
    """Surrounds what follows the commit of some runs, so that a file which is lacking does not pass for a refusal."""
    try:
        yield
    except NotFetched as error:
        runs = listed(plan.id for plan in plans)
        raise Unfinished(f"The answers are kept, as {runs}, but cannot be shown now. {error}") from error
