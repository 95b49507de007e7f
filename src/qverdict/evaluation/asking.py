"""Makes the calls, and journals each answer the moment that it arrives."""

import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from qverdict.errors import Refusal
from qverdict.evaluation.calls import Call, Use
from qverdict.evaluation.scheduling import Chain, work_through
from qverdict.figures import Figure
from qverdict.models.exchange import CallFailed, CannotContinue, Image, Reply, Request, Server, Turn
from qverdict.protocol.answers import read_reply
from qverdict.protocol.questions import Unreadable
from qverdict.protocol.schemas import answer_schema
from qverdict.store.journal import Journal
from qverdict.store.records import Answer
from qverdict.store.runs import Store

Progress = Callable[[int, int], None]  # calls done, calls in all

# More than the questions of a few bad figures, so that it takes a bad server.
_FAILURES_IN_A_ROW = 48


class Asker:
    def __init__(self, store: Store, journals: Mapping[str, Journal], server: Server, progress: Progress) -> None:
        self._store, self._journals, self._server, self._progress = store, journals, server, progress
        self._served_models: set[str | None] = set()
        self._answered: list[Call] = []
        self._total = 0
        self._failures_in_a_row = 0

    def answer(self, calls: Sequence[Call]) -> None:
        """Live calls go first: their replies show whether the server still serves the model of the stored ones."""
        self._ask([call for call in calls if not call.stored])
        served, stale = set(self._served_models), []
        for call in calls:
            if call.stored and served and call.stored.reply.served_model not in served:
                stale.append(call)
            elif call.stored:
                self._record(call, call.stored.reply, reused_from=call.stored.run)
        self._ask(stale)

    def _ask(self, calls: list[Call]) -> None:
        if not calls:
            return
        self._total += len(calls)
        concurrency = calls[0].uses[0].job.model.config.concurrency
        workers = min(concurrency, self._server.slots or concurrency)
        work_through(self._chains(calls), workers, self._new_worker, self.tick)
        self._progress(len(self._answered), self._total)

    def tick(self) -> None:
        self._progress(len(self._answered), self._total)
        for journal in self._journals.values():
            journal.sync()
            if journal.is_asked_to_stop:
                raise KeyboardInterrupt

    def _chains(self, calls: list[Call]) -> list[Chain[Call]]:
        """One for each figure, then one for each block of examples."""
        chains: dict[tuple[str, ...], Chain[Call]] = {}
        for call in calls:
            use = call.uses[0]
            parts = use.job.plan.prompt(use.subject, use.question)
            first = next(part for part in parts if isinstance(part, Figure))
            is_example = first not in use.subject.figures
            prefix = (use.job.plan.id, use.question) if is_example else (first.sent,)
            # Each slot has its own cache, so a helper there would encode the figure again.
            chains.setdefault(prefix, Chain(deque(), is_example or not self._server.slots)).calls.append(call)
        return [chains[prefix] for prefix in sorted(chains, key=len)]

    def _new_worker(self) -> Callable[[Call], None]:
        held: dict[str, Image] = {}

        def image_of(figure: Figure) -> Image:
            return held.get(figure.sent) or Image(figure.sent, self._store.objects.sent_image(figure))

        def make_call(call: Call) -> None:
            nonlocal held
            use = call.uses[0]
            parts = use.job.plan.prompt(use.subject, use.question)
            try:
                held = {part.sent: image_of(part) for part in parts if isinstance(part, Figure)}
            except Refusal as refusal:
                self._record(call, None, problem=str(refusal))
            else:
                sent = [part if isinstance(part, str) else held[part.sent] for part in parts]
                subject = held[use.subject.figure.sent]
                self._send(
                    call, Request([Turn("user", sent)], schema=_schema(use), question=use.question, subject=subject)
                )
            self._answered.append(call)

        return make_call

    def _send(self, call: Call, request: Request) -> None:
        started = time.monotonic()
        try:
            reply = call.uses[0].job.model.ask(request)
        except CannotContinue:
            raise
        except CallFailed as failure:
            self._record(call, None, problem=str(failure), seconds=time.monotonic() - started)
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= _FAILURES_IN_A_ROW:
                raise CannotContinue(
                    f"{_FAILURES_IN_A_ROW} calls failed in a row, the last with: {failure}"
                ) from failure
        else:
            self._failures_in_a_row = 0
            self._served_models.add(reply.served_model)
            self._record(call, reply, seconds=time.monotonic() - started)

    def _record(
        self,
        call: Call,
        reply: Reply | None,
        *,
        problem: str | None = None,
        seconds: float = 0,
        reused_from: str | None = None,
    ) -> None:
        for use in call.uses:
            plan, value = use.job.plan, None
            if reply:
                characters = sum(len(part) for part in plan.prompt(use.subject, use.question) if isinstance(part, str))
                try:
                    _check_nothing_was_dropped(use, reply)
                    reference = None if use.subject.qcaleval else plan.knowledge.reference
                    value, problem = read_reply(use.question, reply, reference, characters), None
                except Unreadable as doubt:
                    problem = str(doubt)
            answer = Answer(
                target=use.subject.target,
                question=use.question,
                repeat=use.repeat,
                key=call.key,
                seconds=round(seconds, 3),
                reused_from=reused_from,
                reply=reply,
                value=value,
                problem=problem,
            )
            self._journals[plan.id].append(answer)
            reused_from, seconds = reused_from or plan.id, 0


def _schema(use: Use) -> dict[str, Any] | None:
    plan = use.job.plan
    is_held = plan.settings.model.structured and not use.subject.qcaleval
    return answer_schema(use.question, plan.knowledge.reference) if is_held else None


def _check_nothing_was_dropped(use: Use, reply: Reply) -> None:
    if use.job.model.config.tokenizer and reply.input_tokens:
        least = use.estimate().least_with_images
        if reply.input_tokens < least:
            raise Unreadable(
                f"the server read only {reply.input_tokens:,} tokens of at least {least:,}, so it cut the prompt or "
                "dropped an image. Run `qverdict doctor`"
            )
