"""The runner: the one sequence from plan to push. Every way into qverdict takes it."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace

import msgspec

from qverdict.core.errors import Refusal, Unfinished
from qverdict.core.layout import CONFIG_FILE
from qverdict.core.targets import Target
from qverdict.core.vocabulary import SUCCESS
from qverdict.history import History
from qverdict.models.caller import Caller, Progress, ignore_progress, until_stopped
from qverdict.models.exchange import CannotContinue, Exemplar, Image
from qverdict.models.tokens.estimates import Budget, Estimate
from qverdict.questions.prompts import HOW_TO_SHORTEN
from qverdict.questions.table import DIAGNOSIS, FIT, OUTCOME, PARAMETERS, QUESTIONS, READING, SIGNIFICANCE
from qverdict.records.knowledge import Example, Reference
from qverdict.records.model_config import ModelConfig
from qverdict.records.run import WHOLE_RUN, Ending, Plan, Shard, StoredRun
from qverdict.runner.asker import Asker
from qverdict.runner.calls import RunInProgress, WantedAnswer, gather_calls
from qverdict.runner.copilot import ask_via_planner
from qverdict.runner.plan_builder import PlanBuilder, RunOptions
from qverdict.runner.reply_reader import ReplyReader
from qverdict.runner.task_names import load_knowledge
from qverdict.store.journal import Journal

_CANCEL_PATIENCE_SECONDS = 20


class NotStarted(Refusal):
    """A refusal of planned runs that came before anything was written or asked."""


@dataclass(frozen=True)
class RunCost:
    """What working on one run will take."""

    plan: Plan
    targets: list[str]
    asked: int
    reused: int
    why_asked: dict[str, int]
    budget: Budget | None  # None where nothing is paid for


class Supervisor:
    """Whoever started the work. This one allows everything and shows nothing; each front door overrides its part."""

    def check(self, costs: Sequence[RunCost]) -> None:
        """Sees the costs before any server is contacted. May raise Refusal."""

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

    def __init__(self, history: History, supervisor: Supervisor | None = None, *, push: bool = False) -> None:
        self._history, self._store, self._push = history, history.store, push
        self._supervisor = supervisor or Supervisor()

    def evaluate(
        self, tasks: Sequence[str], options: RunOptions, draft: str | None = None, *, plan_only: bool = False
    ) -> list[StoredRun]:
        """Makes one new run for each task."""
        workspace, runs = self._history.workspace, []
        for task in tasks:
            inputs = load_knowledge(workspace, task, draft)
            settings = options.settings_in(workspace, for_draft=inputs.origin.kind == "draft")
            runs.append(PlanBuilder(self._history, task, options).build(inputs, settings))
        self.work(runs, plan_only=plan_only)
        return self._conclude([run.plan for run in runs])

    def retry(self, name: str, shard: Shard = WHOLE_RUN, *, allow_remote: bool = False) -> StoredRun:
        """Asks for the answers that a stored run is owed."""
        run = RunInProgress.resume(self._history, self._history.load(name), shard, allow_remote=allow_remote)
        self.work([run])
        return self._conclude([run.plan])[0]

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

    def work(self, runs: Sequence[RunInProgress], *, plan_only: bool = False) -> None:
        """Stores the runs and asks their questions. Whatever stops it, the answers that arrived are committed."""
        with ExitStack() as stack:
            try:
                self._store.branch.check_can_record(and_push=self._push)
                workload = stack.enter_context(closing(_Workload(self._history, runs)))
                costs = workload.costs()
                self._supervisor.check(costs)
                if not plan_only:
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
            if not plan_only:
                workload.ask(progress)
            self._store.commit([run.plan for run in runs])

    def push_if_asked(self) -> None:
        if self._push:
            self._store.push()

    def _conclude(self, plans: Sequence[Plan]) -> list[StoredRun]:
        runs = [self._store.load(self._store.folder_of(plan)) for plan in plans]
        self._supervisor.see_runs(runs)
        self.push_if_asked()
        return runs


class _Workload:
    """The calls that some runs need, and the models that answer them. Nothing is written until `ask`."""

    def __init__(self, history: History, runs: Sequence[RunInProgress]) -> None:
        self._store, self._root, self._runs = history.store, history.workspace.root, runs
        self._opened: dict[object, Caller] = {}
        self._callers = {run.plan.id: self._open_judge(run) for run in runs}
        self._planners = {run.plan.id: self._open(run.planner) for run in runs if run.planner}
        self._calls = gather_calls(self._store, runs, ReplyReader(self._callers).can_read)
        self._estimates: dict[str, list[Estimate]] = {run.plan.id: [] for run in runs}
        self._refusal: Refusal | None = None  # of a server, where it stops only a part of the work
        with self._advising_a_new_run():
            self._estimate_live_calls()

    def costs(self) -> list[RunCost]:
        why_asked: dict[str, Counter[str]] = {run.plan.id: Counter() for run in self._runs}
        for call in self._calls:
            if not call.stored:
                why_asked[call.payer.run.plan.id][call.why_asked] += 1
        return [self._cost(run, why_asked[run.plan.id]) for run in self._runs]

    def connect(self) -> None:
        """Refuses a server that is down and is needed, unless some stored replies can be read without it."""
        paying = [run_id for run_id, estimates in self._estimates.items() if estimates]
        try:
            with self._advising_a_new_run():
                for caller in dict.fromkeys(self._callers[run_id] for run_id in paying):
                    caller.connect()
                for planner in dict.fromkeys(self._planners[run_id] for run_id in paying if run_id in self._planners):
                    planner.connect(needs_vision=False)
        except Refusal as refusal:
            if any(run.is_new for run in self._runs) or not any(call.is_read_again for call in self._calls):
                raise
            self._refusal = refusal

    def ask(self, progress: Progress) -> None:
        journals: dict[str, Journal] = {}
        ending: Ending = "interrupted"
        cause = None
        try:
            with until_stopped() as stop:
                for run in self._runs:
                    if run.wanted:
                        window = run.model.context_window or self._callers[run.plan.id].server.context_window
                        journals[run.plan.id] = self._store.begin_attempt(run.plan, run.shard, window)
                self._drop_what_was_answered_meanwhile()
                self._answer(Asker(self._store, self._callers, journals, progress), journals)
            cause = stop.cause
            if not cause:
                ending = "cancelled" if stop.is_cancelled else "finished"
        finally:
            for journal in journals.values():
                journal.end(ending, cause)
            # A call that is still in flight must not be tried again while the commit is made.
            self.close()

    def close(self) -> None:
        for caller in self._opened.values():
            caller.close()

    @contextmanager
    def _advising_a_new_run(self) -> Iterator[None]:
        """Adds to a refusal that some of its cures do not reach a stored run."""
        try:
            yield
        except Refusal as refusal:
            if all(run.is_new for run in self._runs):
                raise
            raise Refusal(
                f"{refusal} A run keeps its own address, provider and prompts: if you change those, start a new one."
            ) from refusal

    def _open(self, model: ModelConfig) -> Caller:
        if model not in self._opened:
            self._opened[model] = Caller(model, self._root)
        return self._opened[model]

    def _open_judge(self, run: RunInProgress) -> Caller:
        if not run.model.is_baseline:
            return self._open(run.model)
        # Each run's baseline has that run's examples.
        self._opened[run.plan.id] = Caller(run.model, self._root, baseline_exemplars(run))
        return self._opened[run.plan.id]

    def _estimate_live_calls(self) -> None:
        estimated = []
        for wanted in (call.payer for call in self._calls if not call.stored):
            estimate = self._callers[wanted.run.plan.id].estimator.estimate(wanted.prompt_pieces())
            self._estimates[wanted.run.plan.id].append(estimate)
            estimated.append((estimate, wanted))
        largest: dict[Caller, tuple[Estimate, WantedAnswer]] = {}
        for estimate, wanted in sorted(estimated, key=lambda pair: -pair[0].least):
            largest.setdefault(self._callers[wanted.run.plan.id], (estimate, wanted))
        for caller, (estimate, wanted) in largest.items():
            name = f"The {QUESTIONS[wanted.question].title} prompt of {Target(wanted.subject.target)}"
            caller.expect(estimate, name, HOW_TO_SHORTEN)

    def _cost(self, run: RunInProgress, why_asked: dict[str, int]) -> RunCost:
        caller, estimates = self._callers[run.plan.id], self._estimates[run.plan.id]
        is_paid = estimates and not caller.config.is_baseline
        return RunCost(
            plan=run.plan,
            targets=list(dict.fromkeys(answer_id.target for answer_id in run.wanted)),
            asked=len(estimates),
            reused=len(run.wanted) - len(estimates),
            why_asked=why_asked,
            budget=Budget.of(caller.config, caller.estimator.method, estimates) if is_paid else None,
        )

    def _drop_what_was_answered_meanwhile(self) -> None:
        """Drops the answers that another process got while this one waited for a yes."""
        for run in self._runs:
            if run.is_new:
                continue
            owed = set(self._store.load(self._store.folder_of(run.plan)).owed_answers(run.shard))
            run.wanted[:] = [answer_id for answer_id in run.wanted if answer_id in owed]
            for call in self._calls:
                call.answers = [wanted for wanted in call.answers if wanted.run is not run or wanted.id in owed]
        self._calls = [call for call in self._calls if call.answers]

    def _answer(self, asker: Asker, journals: Mapping[str, Journal]) -> None:
        asker.answer([call for call in self._calls if call.is_read_again])
        if self._refusal:
            raise CannotContinue(str(self._refusal))
        rest = [call for call in self._calls if not call.is_read_again]
        asker.answer([call for call in rest if not call.payer.run.planner])
        for run in self._runs:
            if run.planner and (wanted := [call.payer.id for call in rest if call.payer.run is run]):
                planner, journal = self._planners[run.plan.id], journals[run.plan.id]
                ask_via_planner(self._store, replace(run, wanted=wanted), planner, journal, asker)


def baseline_exemplars(run: RunInProgress) -> list[Exemplar]:
    plan, knowledge = run.plan, run.plan.knowledge
    if not knowledge.labelled_examples:
        raise Refusal(
            f"The baseline copies labels from examples, and {plan.task} ({plan.origin}) has no labelled example. "
            f"Add a model to {CONFIG_FILE}, or an example with a `status` and a figure to the task's examples/."
        )
    exemplars = []
    for example in knowledge.labelled_examples:
        name = example.figures[-1].sent
        exemplars.append(Exemplar(Image(name, run.content_of(name)), _answers_like(example, knowledge.reference)))
    return exemplars


def _answers_like(example: Example, reference: Reference) -> dict[str, str]:
    """What the baseline says of a figure that looks like this example."""
    is_success = example.status == SUCCESS
    match = f'Baseline: the most similar labelled example is "{example.id}" ({example.status}).'
    return {
        READING: f"{match} The baseline compares pixels, and reads neither the plot nor the prose.",
        OUTCOME: f"Classification: {example.outcome or ('expected' if is_success else 'anomalous')}",
        SIGNIFICANCE: f"{match} Its labels are copied here.",
        FIT: f"Assessment: {example.fit or ('reliable' if is_success else 'unreliable')}",
        PARAMETERS: msgspec.json.encode({parameter.name: None for parameter in reference.parameters}).decode(),
        # The example's range is a value of another measurement.
        DIAGNOSIS: f"Status: {example.status}\nSuggested range: N/A",
    }
