"""Makes a search's calls, many at a time, and keeps each reply on disk so that starting again pays for none twice."""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from qverdict.core.progress import Progress, ignore_progress
from qverdict.models.caller import Caller
from qverdict.models.exchange import CallFailed, CannotContinue, Image, Request, Turn
from qverdict.models.scheduler import Chain, unchained
from qverdict.records.run import Reply
from qverdict.records.task_result import Figure
from qverdict.runner.asker import CallAllowance


class CallOutcome(msgspec.Struct, frozen=True):
    """The reply to one call, or why it has none."""

    key: str
    reply: Reply | None = None
    problem: str = ""


@dataclass(frozen=True)
class SearchCall:
    """One request of a search."""

    key: str
    prompt: Sequence[str | Figure]
    schema: dict[str, object] | None = None
    stored: Reply | None = None  # from an earlier run

    @property
    def figures(self) -> list[Figure]:
        return [part for part in self.prompt if isinstance(part, Figure)]


class ReplyLog:
    """A file with a line of JSON for each call that a task's searches have paid for."""

    def __init__(self, path: Path) -> None:
        self._path, self._writing = path, threading.Lock()
        self.outcomes: dict[str, CallOutcome] = {}
        for line in path.read_bytes().split(b"\n") if path.exists() else ():
            # A crash can cut a line short.
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                outcome = msgspec.json.decode(line, type=CallOutcome)
                self.outcomes[outcome.key] = outcome

    def add(self, outcome: CallOutcome) -> None:
        with self._writing, self._path.open("ab") as file:
            file.write(b"\n" + msgspec.json.encode(outcome))
            file.flush()
            os.fsync(file.fileno())
            self.outcomes[outcome.key] = outcome

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)


class Waves:
    """Answers calls from the log, and pays for the rest."""

    def __init__(
        self, log: ReplyLog, budget: int, allowance: CallAllowance, content_of: Callable[[str], bytes]
    ) -> None:
        """A logged reply counts against `budget` too, so that a search which starts again takes the same course."""
        self._log, self._budget, self._allowance, self._content_of = log, budget, allowance, content_of
        self.progress: Progress = ignore_progress
        self._done: list[str] = []  # a list, since threads can append to one safely

    @property
    def spent(self) -> int:
        return len(self._done)

    @property
    def left(self) -> int:
        return self._budget - self.spent

    def ask(self, caller: Caller, calls: Sequence[SearchCall]) -> list[CallOutcome]:
        """Failures are not logged, so they are asked again unless `accept` is told of them."""
        outcomes = {call.key: CallOutcome(call.key, call.stored) for call in calls if call.stored}
        outcomes |= {call.key: self._log.outcomes[call.key] for call in calls if call.key in self._log.outcomes}
        owed = list({call.key: call for call in calls if call.key not in outcomes}.values())
        self._done += outcomes
        if self._allowance.take(len(owed)) < len(owed):
            raise CannotContinue("more calls would pass --max-calls")

        def make(call: SearchCall) -> None:
            outcomes[call.key] = self._make(caller, call)
            self._done.append(call.key)

        sizes = (sum(figure.size for figure in call.figures) for call in owed)
        # A server with slots keeps a figure's encoding for the next call about it.
        chains = _by_figure(owed) if caller.server.slots else unchained(owed)
        with self._allowance.spending(len(owed), make) as paying:
            caller.work_through(chains, paying, lambda: self.progress(self.spent, self._budget), sizes)
        return [outcomes[call.key] for call in calls]

    def accept(self, outcomes: Sequence[CallOutcome]) -> None:
        """Logs the failures that the search goes on without."""
        for outcome in outcomes:
            if not outcome.reply and outcome.key not in self._log.outcomes:
                self._log.add(outcome)

    def _make(self, caller: Caller, call: SearchCall) -> CallOutcome:
        parts = [p if isinstance(p, str) else Image(p.sent, self._content_of(p.sent)) for p in call.prompt]
        request = Request([Turn("user", parts)], schema=call.schema)
        try:
            reply = caller.ask(request, caller.estimator.estimate(call.prompt), self._allowance.take_recount)
            outcome = CallOutcome(call.key, reply)
        except CannotContinue:
            raise
        except CallFailed as failure:
            return CallOutcome(call.key, problem=str(failure))
        self._log.add(outcome)
        return outcome


def _by_figure(calls: Sequence[SearchCall]) -> list[Chain[SearchCall]]:
    chains: dict[tuple[str, ...], Chain[SearchCall]] = {}
    for call in calls:
        shown = tuple(figure.sent for figure in call.figures)
        chains.setdefault(shown, Chain(deque(), is_shareable=False)).calls.append(call)
    return list(chains.values())
