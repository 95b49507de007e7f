"""Makes the calls of some runs, and journals each answer the moment that it arrives."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from qverdict.core.errors import Refusal
from qverdict.core.progress import Progress
from qverdict.core.wording import counted
from qverdict.figures import fit_to_send
from qverdict.models.caller import Caller, Cancelled
from qverdict.models.chat_templates import without_template
from qverdict.models.exchange import (
    BadSetting,
    CallFailed,
    CannotContinue,
    Image,
    Request,
    ServerFacts,
    SpoiltReply,
    Turn,
)
from qverdict.models.scheduler import Chain
from qverdict.questionnaires import questionnaire_of
from qverdict.records.run import Answer, Obstacle, Reply
from qverdict.records.task_result import Figure
from qverdict.runner.calls import Call, WantedAnswer
from qverdict.runner.in_progress import RunInProgress
from qverdict.runner.reply_reader import Reading, ReplyReader
from qverdict.store.journal import AnswerLog
from qverdict.store.run_files import Store

# Fewer than make a Caller give up on its server.
_FAILURES_OF_ONE_TASK = 32

T = TypeVar("T")


@dataclass
class CallAllowance:
    """How many more calls some work may pay for."""

    left: int | None = None  # None for no limit
    cure: str = ""

    def take(self, wanted: int) -> int:
        """How many of these may be made."""
        if self.left is None:
            return wanted
        granted = max(0, min(wanted, self.left))
        self.left -= granted
        return granted

    def take_recount(self) -> None:
        """Pays for the call that checks a server's low count of tokens."""
        if not self.take(1):
            raise CannotContinue(f"one more call, to check the server's count, would pass the limit. {self.cure}")

    @contextmanager
    def spending(self, granted: int, make: Callable[[T], None]) -> Iterator[Callable[[T], None]]:
        """Gives `make` to be called for each granted call. Those that are never begun, as after Ctrl-C, come back."""
        begun: list[T] = []

        def counting(call: T) -> None:
            begun.append(call)
            make(call)

        try:
            yield counting
        finally:
            if self.left is not None:
                self.left += granted - len(begun)


class Asker:
    """Gets calls answered, from a model or from stored replies, and reads each reply for the runs that want it."""

    def __init__(
        self,
        store: Store,
        callers: Mapping[str, Caller],
        journals: Mapping[str, AnswerLog],
        progress: Progress,
        allowance: CallAllowance,
    ) -> None:
        """`callers` and `journals` are by run id."""
        self._store, self._callers, self._journals, self._progress = store, callers, journals, progress
        self._allowance = allowance
        self.reader = ReplyReader(callers)
        self._served_models: dict[Caller, set[str | None]] = {caller: set() for caller in callers.values()}
        self._done: list[str] = []  # a list, since threads can append to one safely
        self._total = 0
        self._failures_in_a_row: dict[str, list[str]] = {}  # by run id
        self._worker = threading.local()

    def answer(self, calls: Sequence[Call]) -> None:
        """Answers every call.

        Live calls go first: their replies show whether the server still serves the model of the stored ones.
        """
        self._ask([call for call in calls if not call.stored])
        stale = []
        for call in calls:
            if not call.stored:
                continue
            served = self._served_models[self._caller_of(call.payer)]
            if served and call.stored.reply.served_model not in served:
                stale.append(call)
            else:
                self._record(call, without_template(call.stored.reply), reused_from=call.stored.run)
        self._ask([call for call in stale if not call.is_optional])

    def tick(self) -> None:
        """Reports progress and saves the journals. Raises Cancelled if `qverdict cancel` has asked for that."""
        self._progress(len(self._done), self._total)
        for journal in self._journals.values():
            journal.sync()
            if journal.is_asked_to_stop:
                raise Cancelled

    def _ask(self, calls: list[Call]) -> None:
        self._total += len(calls)
        by_caller: dict[Caller, list[Call]] = {}
        for call in calls:
            by_caller.setdefault(self._caller_of(call.payer), []).append(call)
        for caller, its_calls in by_caller.items():
            # Cut beforehand, since stopping the workers would lose the answers that are on their way.
            allowance = CallAllowance() if caller.config.is_built_in else self._allowance
            allowed = its_calls[: allowance.take(len(its_calls))]
            sizes = (sum(figure.size for figure in call.payer.subject.figures) for call in allowed)
            with allowance.spending(len(allowed), self._make_call) as make:
                caller.work_through(_chains(allowed, caller.server), make, self.tick, sizes)
            self._progress(len(self._done), self._total)
            if over := len(its_calls) - len(allowed):
                raise CannotContinue(f"{counted(over, 'more call')} would pass the limit. {self._allowance.cure}")

    def _caller_of(self, wanted: WantedAnswer) -> Caller:
        return self._callers[wanted.run.plan.id]

    def _make_call(self, call: Call) -> None:
        caller, started = self._caller_of(call.payer), time.monotonic()
        reply, problem, obstacle = None, None, None
        failures = self._failures_in_a_row.setdefault(call.payer.run.plan.id, [])
        try:
            if call.payer.run.is_independent and len(failures) >= _FAILURES_OF_ONE_TASK:
                raise Refusal(f"not asked, after many calls about this task failed in a row with: {failures[-1]}")
            request, estimate = self.request_for(call.payer), caller.estimator.estimate(call.payer.prompt_pieces())
            reply = caller.ask(request, estimate, self._allowance.take_recount)
            self._served_models[caller].add(reply.served_model)
            failures.clear()
        except BadSetting as fault:
            # A limit that a retry raised too far is not fixed for the run.
            if not (fault.setting == "max_output_tokens" and call.raised_limit):
                self._record(call, None, problem=str(fault), obstacle=fault.obstacle)
            raise
        except CannotContinue:
            raise
        except SpoiltReply as failure:
            reply, obstacle = failure.reply, failure.obstacle
            failures.append(str(failure))
        except CallFailed as failure:
            problem, obstacle = str(failure), failure.obstacle
            failures.append(problem)
        except Refusal as refusal:
            problem = str(refusal)
        self._record(call, reply, problem=problem, obstacle=obstacle, seconds=time.monotonic() - started)
        self._done.append(call.key)

    def request_for(self, wanted: WantedAnswer) -> Request:
        plan, parts = wanted.run.plan, wanted.prompt()
        images = self._images(wanted.run, [part for part in parts if isinstance(part, Figure)])
        schema = None
        if plan.settings.model.structured:
            schema = questionnaire_of(plan.task).schema(wanted.question, plan.knowledge.reference)
        turn = Turn("user", [part if isinstance(part, str) else images[part.sent] for part in parts])
        judged = images[wanted.subject.figure.sent]
        return Request([turn], schema=schema, question=wanted.question, subject=judged, subject_key=wanted.subject.key)

    def _images(self, run: RunInProgress, figures: list[Figure]) -> dict[str, Image]:
        """Loads a prompt's images. Each worker keeps its last ones, since its next call mostly shows the same."""
        held: dict[str, Image] = getattr(self._worker, "images", {})
        images = {
            figure.sent: held.get(figure.sent)
            or Image(figure.sent, fit_to_send(figure, run.sent_image(self._store, figure)))
            for figure in figures
        }
        self._worker.images = images
        return images

    def _record(
        self,
        call: Call,
        reply: Reply | None,
        *,
        problem: str | None = None,
        obstacle: Obstacle | None = None,
        seconds: float = 0,
        reused_from: str | None = None,
    ) -> None:
        for wanted in call.answers:
            run_id = wanted.run.plan.id
            limit = call.raised_limit if call.is_read_again else wanted.run.raised_limit
            reading = self.reader.read(wanted, reply, limit) if reply else Reading(problem=problem)
            answer = Answer(
                subject=wanted.subject.key,
                question=wanted.question,
                repeat=wanted.repeat,
                key=call.key,
                max_output_tokens=limit,
                seconds=round(seconds, 3),
                reused_from=reused_from,
                reply=reply,
                value=reading.value,
                problem=reading.problem,
                obstacle=obstacle,
            )
            self._journals[run_id].append(answer)
            # The first run pays. The others reuse its reply.
            reused_from = reused_from or run_id
            seconds = 0


def _chains(calls: list[Call], server: ServerFacts) -> list[Chain[Call]]:
    """Groups calls by the image that opens their prompt: first each judged figure, then each block of examples."""
    of_figures: dict[str, Chain[Call]] = {}
    of_examples: dict[tuple[str, str], Chain[Call]] = {}
    for call in calls:
        wanted = call.payer
        first = next(part for part in wanted.prompt() if isinstance(part, Figure))
        if first in wanted.subject.figures:
            # Each slot has its own cache, so a helper there would encode the figure again.
            chain = of_figures.setdefault(first.sent, Chain(deque(), is_shareable=not server.slots))
        else:
            chain = of_examples.setdefault((wanted.run.plan.id, wanted.question), Chain(deque(), is_shareable=True))
        chain.calls.append(call)
    return [*of_figures.values(), *of_examples.values()]
