"""A run's missing calls as a batch job's requests, and that job's results as the run's answers."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.layout import CONFIG_FILE
from qverdict.core.progress import ignore_progress
from qverdict.core.wording import counted, listed
from qverdict.history import History
from qverdict.models.batch_files import BATCH_PROVIDERS, BatchResult, read_results, write_requests
from qverdict.models.caller import Caller
from qverdict.models.exchange import CallFailed, SpoiltReply
from qverdict.questions.prompts import HOW_TO_SHORTEN
from qverdict.records.run import WHOLE_RUN, AnswerId, Plan, Reply, request_keys
from qverdict.runner.asker import Asker, CallAllowance
from qverdict.runner.calls import Call, WantedAnswer
from qverdict.runner.in_progress import RunInProgress, reached_today
from qverdict.runner.reply_reader import ReplyReader
from qverdict.runner.reuse import gather_calls
from qverdict.runner.trial_rounds import PlanPair, TrialRounds
from qverdict.store.journal import Journal
from qverdict.store.run_files import Store

# A request's name: its run, the position of its subject, its question, its repeat, and the start of its key.
_NAME = re.compile(r"([0-9a-f]{12})-([0-9]{1,6})-(\w+)-([0-9]{1,3})-([0-9a-f]{12})", re.ASCII)
_KEY_DIGITS = 12


class ExportedBatch(msgspec.Struct, frozen=True):
    """What `batch export` wrote."""

    runs: list[str]
    requests: int
    files: list[str]


@dataclass
class ImportedBatch:
    """What `batch import` made of some files."""

    runs: list[str]
    recorded: int = 0  # replies, and failures
    already_had: int = 0
    owed: int = 0  # the requests that an export would hold now
    refused: list[str] = field(default_factory=list)  # each line that was not taken, and why


class Batch:
    """The runs that go through one batch job. Either side of a trial brings the other. No server is contacted."""

    def __init__(self, history: History, names: Sequence[str]) -> None:
        self._history, self._store = history, history.store
        plans = [history.store.plan(history.store.find(name)) for name in names]
        self.pairs = list({pair.draft.id: pair for pair in filter(None, map(self._pair_of, plans))}.values())
        self.plans = {plan.id: plan for plan in [*plans, *(side for pair in self.pairs for side in pair)]}
        for plan in self.plans.values():
            _check_takes_batches(plan)
        self._positions = {
            plan.id: {subject.key: at for at, subject in enumerate(plan.subjects)} for plan in self.plans.values()
        }

    def export(self, out: Path, most_bytes: int) -> ExportedBatch:
        """Writes each missing request once. Answers that can be reused are left out, and come in with the import."""
        if len(models := {plan.settings.model.model for plan in self.plans.values()}) > 1:
            raise Refusal(f"A batch file is for one model, and these runs have {listed(sorted(models))}. Export each.")
        if not self._count_owed():
            self.take_in([])
        with ExitStack() as stack:
            work = [(callers, calls) for _, callers, calls in self._rounds(stack)]
            live = [(callers, call) for callers, calls in work for call in calls if not call.stored]
            for callers, call in live:
                wanted, caller = call.payer, callers[call.payer.run.plan.id]
                caller.expect(caller.estimator.estimate(wanted.prompt_pieces()), wanted.prompt_title, HOW_TO_SHORTEN)
            asker = Asker(self._store, {}, {}, ignore_progress, CallAllowance())
            lines = (
                callers[call.payer.run.plan.id].batch_line(self._name(call.payer, call), asker.request_for(call.payer))
                for callers, call in live
            )
            return ExportedBatch(list(self.plans), len(live), list(map(str, write_requests(lines, out, most_bytes))))

    def take_in(self, files: Sequence[Path]) -> ImportedBatch:
        """Records the replies in these files, and commits them. Refuses files that have none for these runs."""
        done = ImportedBatch(list(self.plans))
        results: dict[str, list[BatchResult]] = {}
        for result in (result for file in files for result in read_results(file, done.refused)):
            if why := self._why_foreign(result.name):
                done.refused.append(f"{result.place}: {result.name[:80]} {why}")
            else:
                results.setdefault(result.name, []).append(result)
        if files and not results:
            cause = f"no line of {listed(map(str, files))} answers a request of {listed(self.plans)}"
            raise Refusal("\n".join([*done.refused[:10], f"Nothing was imported: {cause}."]))
        self._store.branch.check_can_record(and_push=False)
        taken: set[str] = set()
        try:
            with ExitStack() as stack:
                for runs, callers, calls in self._rounds(stack):
                    of_calls = {id(call): self._results_for(call, results) for call in calls}
                    taken |= self._record(runs, callers, calls, of_calls)
        finally:
            self._store.commit(list(self.plans.values()))
        done.recorded, done.already_had, done.owed = len(taken), len(results.keys() - taken), self._count_owed()
        return done

    def _record(
        self,
        runs: Sequence[RunInProgress],
        callers: Mapping[str, Caller],
        calls: Sequence[Call],
        results: Mapping[int, list[BatchResult]],
    ) -> set[str]:
        """Returns the names of the results that were new."""
        journals = _Journals(self._store, runs)
        asker = _ResultReader(self._store, callers, journals, results)
        try:
            asker.answer(calls)
        finally:
            for run_id, journal in journals.items():
                lacking = sum(wanted.run.plan.id == run_id for call in asker.unanswered for wanted in call.answers)
                cause = f"the imported files have no line for {counted(lacking, 'answer')}." if lacking else None
                journal.end("interrupted" if lacking else "finished", cause)
        return asker.taken

    def _rounds(self, stack: ExitStack) -> Iterator[tuple[list[RunInProgress], dict[str, Caller], list[Call]]]:
        """The missing answers, and then the trials' rechecks as far as they are known by then."""
        sides = {side.id for pair in self.pairs for side in pair}
        alone = (self._history.load(run_id) for run_id in self.plans if run_id not in sides)
        first = [RunInProgress.resume(self._history, run, WHOLE_RUN, allow_remote=True) for run in alone]
        for runs in TrialRounds(self._history, self.pairs, allow_remote=True).once_more():
            runs, first = [replace(run, model=run.model.without_key()) for run in [*first, *runs] if run.wanted], []
            root = self._history.workspace.root
            opened = {model: stack.enter_context(closing(Caller(model, root))) for model in {run.model for run in runs}}
            callers = {run.plan.id: opened[run.model] for run in runs}
            yield runs, callers, gather_calls(self._store, runs, ReplyReader(callers).can_read)

    def _count_owed(self) -> int:
        with ExitStack() as stack:
            return sum(not call.stored for _, _, calls in self._rounds(stack) for call in calls)

    def _pair_of(self, plan: Plan) -> PlanPair | None:
        store = self._store
        for folder, heading in store.runs_of(plan.task):
            if plan.id in (folder.id, heading.compared_with):
                draft = store.plan(folder)
                if shared := store.shared_side_of(draft):
                    return PlanPair(shared, draft)
        return None

    def _name(self, wanted: WantedAnswer, call: Call) -> str:
        run_id = wanted.run.plan.id
        position = self._positions[run_id][wanted.subject.key]
        return f"{run_id}-{position}-{wanted.question}-{wanted.repeat}-{call.key[:_KEY_DIGITS]}"

    def _results_for(self, call: Call, results: Mapping[str, list[BatchResult]]) -> list[BatchResult]:
        return [result for wanted in call.answers for result in results.get(self._name(wanted, call), [])]

    def _why_foreign(self, name: str) -> str | None:
        if not (found := _NAME.fullmatch(name)):
            return "is no request of qverdict's."
        run_id, position, question, repeat, key = found.groups()
        if not (plan := self.plans.get(run_id)):
            return f"is a request of run {run_id}. Import it with `qverdict batch import {run_id}`."
        if int(position) < len(plan.subjects) and question in plan.all_questions:
            subject = plan.subjects[int(position)]
            alone = msgspec.structs.replace(plan, subjects=[subject])
            limit = reached_today(self._history, plan.settings.model).output_limit_over(plan.settings.model)
            if request_keys(alone, [AnswerId(subject.key, question, int(repeat))], limit)[0].startswith(key):
                return None
        return (
            f"is not a request that run {run_id} makes. If `max_output_tokens` has changed in {CONFIG_FILE} since the "
            "export, put it back and import again."
        )


class _Journals(dict[str, Journal]):
    """Each run's journal, begun with its first answer, so that files which hold nothing new add no attempt."""

    def __init__(self, store: Store, runs: Sequence[RunInProgress]) -> None:
        self._store, self._runs = store, {run.plan.id: run for run in runs}

    def __missing__(self, run_id: str) -> Journal:
        run = self._runs[run_id]
        return self.setdefault(run_id, self._store.begin_attempt(run.plan, WHOLE_RUN, run.model.context_window))


class _ResultReader(Asker):
    """An Asker whose calls are answered by a batch's results."""

    def __init__(
        self, store: Store, callers: Mapping[str, Caller], journals: _Journals, results: Mapping[int, list[BatchResult]]
    ) -> None:
        """`results` are by the id of each call."""
        super().__init__(store, callers, journals, ignore_progress, CallAllowance())
        self._results = results
        self._outcomes: dict[str, dict[AnswerId, list[Reply | str | None]]] = {}
        self.taken: set[str] = set()
        self.unanswered: list[Call] = []

    def _ask(self, calls: list[Call]) -> None:
        for call in calls:
            if not self._results[id(call)]:
                self.unanswered.append(call)
            # Where a request has several results, the first that can be read stands.
            for result in self._results[id(call)]:
                if self._take(call, result):
                    break

    def _take(self, call: Call, result: BatchResult) -> bool:
        """Returns whether it gave an answer."""
        wanted, reply, problem, obstacle = call.payer, None, None, None
        caller = self._caller_of(wanted)
        try:
            reply = caller.reply_in(result, caller.estimator.estimate(wanted.prompt_pieces()))
            self._served_models[caller].add(reply.served_model)
        except SpoiltReply as failure:
            reply, obstacle = failure.reply, failure.obstacle
        except CallFailed as failure:
            problem = str(failure)
        earlier = self._outcomes_of(wanted.run.plan).setdefault(wanted.id, [])
        if (reply or problem) in earlier:
            return False
        earlier.append(reply or problem)
        self._record(call, reply, problem=problem, obstacle=obstacle)
        self.taken.add(result.name)
        return bool(reply and not self.reader.read(wanted, reply, call.raised_limit).problem)

    def _outcomes_of(self, plan: Plan) -> dict[AnswerId, list[Reply | str | None]]:
        """The replies and failures that a run has recorded."""
        if plan.id not in self._outcomes:
            self._outcomes[plan.id] = {}
            for attempt in self._store.attempts(self._store.folder_of(plan)):
                for answer in attempt.answers:
                    self._outcomes[plan.id].setdefault(answer.id, []).append(answer.reply or answer.problem)
        return self._outcomes[plan.id]


def _check_takes_batches(plan: Plan) -> None:
    if plan.settings.planner:
        raise Refusal(f"Run {plan.id} has a planner write each prompt, which a batch cannot. Use --prompt fixed.")
    if (model := plan.settings.model).provider not in BATCH_PROVIDERS:
        raise Refusal(
            f"Run {plan.id} asks {model.name}, whose provider is {model.provider}. Batch files are for "
            f"{' and '.join(BATCH_PROVIDERS)}. Finish this run with `qverdict retry {plan.id}`."
        )
