"""Makes the calls of some runs, and journals each answer the moment that it arrives."""

import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from qverdict.core.errors import Refusal, Unreadable
from qverdict.models.caller import Caller, Cancelled, Progress
from qverdict.models.exchange import CallFailed, CannotContinue, Image, Request, ServerFacts, Turn
from qverdict.models.scheduler import Chain
from qverdict.questionnaires import questionnaire_of
from qverdict.questions.answers import check_is_whole
from qverdict.records.run import Answer, Reply
from qverdict.records.task_result import Figure
from qverdict.runner.calls import Call, WantedAnswer
from qverdict.store.journal import Journal
from qverdict.store.run_files import Store


class Asker:
    """Gets calls answered, from a model or from stored replies, and reads each reply for the runs that want it."""

    def __init__(
        self, store: Store, callers: Mapping[str, Caller], journals: Mapping[str, Journal], progress: Progress
    ) -> None:
        """`callers` and `journals` are by run id."""
        self._store, self._callers, self._journals, self._progress = store, callers, journals, progress
        self._served_models: dict[Caller, set[str | None]] = {caller: set() for caller in callers.values()}
        self._done: list[str] = []  # a list, since threads can append to one safely
        self._total = 0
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
                self._record(call, call.stored.reply, reused_from=call.stored.run)
        self._ask(stale)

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
            caller.work_through(_chains(its_calls, caller.server), self._make_call, self.tick)
            self._progress(len(self._done), self._total)

    def _caller_of(self, wanted: WantedAnswer) -> Caller:
        return self._callers[wanted.run.plan.id]

    def _make_call(self, call: Call) -> None:
        caller, started = self._caller_of(call.payer), time.monotonic()
        try:
            reply = caller.ask(self._request(call.payer))
        except CannotContinue:
            raise
        except (CallFailed, Refusal) as failure:
            self._record(call, None, problem=str(failure), seconds=time.monotonic() - started)
        else:
            self._served_models[caller].add(reply.served_model)
            self._record(call, reply, seconds=time.monotonic() - started)
        self._done.append(call.key)

    def _request(self, wanted: WantedAnswer) -> Request:
        plan, parts = wanted.run.plan, wanted.prompt()
        images = self._images([part for part in parts if isinstance(part, Figure)])
        schema = None
        if plan.settings.model.structured:
            schema = questionnaire_of(plan.task).schema(wanted.question, plan.knowledge.reference)
        turn = Turn("user", [part if isinstance(part, str) else images[part.sent] for part in parts])
        return Request([turn], schema=schema, question=wanted.question, subject=images[wanted.subject.figure.sent])

    def _images(self, figures: list[Figure]) -> dict[str, Image]:
        """Loads a prompt's images. Each worker keeps its last ones, since its next call mostly shows the same."""
        held: dict[str, Image] = getattr(self._worker, "images", {})
        images = {
            figure.sent: held.get(figure.sent) or Image(figure.sent, self._store.objects.sent_image(figure))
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
        seconds: float = 0,
        reused_from: str | None = None,
    ) -> None:
        for wanted in call.answers:
            run_id, value = wanted.run.plan.id, None
            if reply:
                value, problem = self._read(wanted, reply)
            answer = Answer(
                target=wanted.subject.target,
                question=wanted.question,
                repeat=wanted.repeat,
                key=call.key,
                seconds=round(seconds, 3),
                reused_from=reused_from,
                reply=reply,
                value=value,
                problem=problem,
            )
            self._journals[run_id].append(answer)
            reused_from, seconds = reused_from or run_id, 0

    def _read(self, wanted: WantedAnswer, reply: Reply) -> tuple[Any, str | None]:
        """The reply's value, or else why it has none."""
        plan = wanted.run.plan
        try:
            self._check_nothing_was_dropped(wanted, reply)
            check_is_whole(reply, sum(len(part) for part in wanted.prompt() if isinstance(part, str)))
            return questionnaire_of(plan.task).read(wanted.question, reply.text, plan.knowledge.reference), None
        except Unreadable as doubt:
            return None, str(doubt)

    def _check_nothing_was_dropped(self, wanted: WantedAnswer, reply: Reply) -> None:
        caller = self._caller_of(wanted)
        if caller.config.tokenizer and reply.input_tokens:
            least = caller.estimator.estimate(wanted.prompt_pieces()).least_with_images
            if reply.input_tokens < least:
                raise Unreadable(
                    f"the server read only {reply.input_tokens:,} tokens of at least {least:,}, so it cut the prompt "
                    "or dropped an image. Run `qverdict doctor`"
                )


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
