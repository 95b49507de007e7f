"""One round of calls for some runs: what it will cost, the models that answer, and the asking."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from qverdict.core.errors import Refusal
from qverdict.core.progress import Progress
from qverdict.history import History
from qverdict.models.caller import Caller, until_stopped
from qverdict.models.exchange import CannotContinue
from qverdict.models.tokens.estimates import Budget, Estimate
from qverdict.questions.prompts import HOW_TO_SHORTEN
from qverdict.records.model_config import ModelConfig
from qverdict.records.run import Ending, Plan, Subject
from qverdict.runner.asker import Asker, CallAllowance
from qverdict.runner.baseline_examples import baseline_exemplars
from qverdict.runner.calls import WantedAnswer
from qverdict.runner.copilot import ask_via_planner
from qverdict.runner.in_progress import RunInProgress
from qverdict.runner.learned_runs import teaching_of
from qverdict.runner.reply_reader import ReplyReader
from qverdict.runner.reuse import gather_calls
from qverdict.store.journal import AnswerLog


@dataclass(frozen=True)
class RunCost:
    """What working on one run will take."""

    plan: Plan
    subjects: list[Subject]  # those that it wants an answer about
    asked: int
    reused: int
    why_asked: dict[str, int]
    budget: Budget | None  # None where nothing is paid for


class Workload:
    """The calls that some runs need, and the models that answer them. Nothing is written until `ask`."""

    def __init__(self, history: History, runs: Sequence[RunInProgress]) -> None:
        self._history, self._store, self._root, self._runs = history, history.store, history.workspace.root, runs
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
        answers = Counter(answer.run.plan.id for call in self._calls for answer in call.answers)
        return [self._cost(run, answers[run.plan.id], why_asked[run.plan.id]) for run in self._runs]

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

    def ask(self, progress: Progress, allowance: CallAllowance) -> bool:
        """Returns whether it came to its end, and was not stopped."""
        journals: dict[str, AnswerLog] = {}
        ending: Ending = "interrupted"
        cause = None
        try:
            with until_stopped() as stop:
                for run in self._runs:
                    if run.wanted:
                        window = run.model.context_window or self._callers[run.plan.id].server.context_window
                        journals[run.plan.id] = (
                            run.notepad.begin(window)
                            if run.notepad
                            else self._store.begin_attempt(run.plan, run.shard, window)
                        )
                self._drop_what_was_answered_meanwhile()
                self._answer(Asker(self._store, self._callers, journals, progress, allowance), journals)
            cause = stop.cause
            if not cause:
                ending = "cancelled" if stop.is_cancelled else "finished"
        finally:
            for journal in journals.values():
                journal.end(ending, cause)
            # A call that is still in flight must not be tried again while the commit is made.
            self.close()
        return ending == "finished"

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
        if not run.model.is_built_in:
            return self._open(run.model)
        # A built-in judge has its own run's examples.
        if run.model.is_learned:
            self._opened[run.plan.id] = Caller(run.model, self._root, teaching=teaching_of(self._history, run))
        else:
            self._opened[run.plan.id] = Caller(run.model, self._root, baseline_exemplars(run))
        return self._opened[run.plan.id]

    def _estimate_live_calls(self) -> None:
        estimated = []
        for wanted in (call.payer for call in self._calls if not call.stored):
            estimate = self._callers[wanted.run.plan.id].estimator.estimate(wanted.prompt_pieces())
            self._estimates[wanted.run.plan.id].append(estimate)
            estimated.append((estimate, wanted))
        largest: dict[tuple[Caller, str | None], tuple[Estimate, WantedAnswer]] = {}
        for estimate, wanted in sorted(estimated, key=lambda pair: -pair[0].least):
            plan = wanted.run.plan
            largest.setdefault(
                (self._callers[plan.id], plan.task if wanted.run.is_independent else None), (estimate, wanted)
            )
        # Independent tasks are refused only if not even the smallest fits. The others' calls then fail unsent.
        smallest = {caller: found for (caller, _), found in largest.items()}
        for caller, (estimate, wanted) in smallest.items():
            caller.expect(estimate, wanted.prompt_title, HOW_TO_SHORTEN)

    def _cost(self, run: RunInProgress, answers: int, why_asked: dict[str, int]) -> RunCost:
        caller, estimates = self._callers[run.plan.id], self._estimates[run.plan.id]
        is_paid, keys = estimates and not caller.config.is_built_in, {name.subject for name in run.wanted}
        return RunCost(
            plan=run.plan,
            subjects=[subject for subject in run.plan.subjects if subject.key in keys],
            asked=len(estimates),
            reused=answers - len(estimates),
            why_asked=why_asked,
            budget=Budget.of(caller.config, caller.estimator.method, estimates) if is_paid else None,
        )

    def _drop_what_was_answered_meanwhile(self) -> None:
        """Drops the answers that another process got while this one waited for a yes."""
        for run in self._runs:
            if run.is_new:
                continue
            owed = set(self._store.load(self._store.folder_of(run.plan)).lacking(run.wanted))
            run.wanted[:] = [answer_id for answer_id in run.wanted if answer_id in owed]
            for call in self._calls:
                call.answers = [wanted for wanted in call.answers if wanted.run is not run or wanted.id in owed]
        self._calls = [call for call in self._calls if call.answers]

    def _answer(self, asker: Asker, journals: Mapping[str, AnswerLog]) -> None:
        asker.answer([call for call in self._calls if call.is_read_again])
        if self._refusal:
            raise CannotContinue(str(self._refusal))
        rest = [call for call in self._calls if not call.is_read_again]
        asker.answer([call for call in rest if not call.payer.run.planner])
        for run in self._runs:
            if run.planner and (wanted := [call.payer.id for call in rest if call.payer.run is run]):
                planner, journal = self._planners[run.plan.id], journals[run.plan.id]
                ask_via_planner(self._store, replace(run, wanted=wanted), planner, journal, asker)
