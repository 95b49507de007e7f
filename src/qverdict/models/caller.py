"""The one way to call a model in bulk. Evaluations, Copilot, AI review and programs all get its policy:

- No request is sent before the provider's checks pass: a remote server, a missing key, no vision.
- A prompt that cannot fit the context window is never sent. One that is known beforehand refuses all of the work.
- A large image is scaled down.
- A reply that the server broke off, or whose prompt it cut, is a failed call.
- Many failed calls in a row stop the work.
- Cancelling stops the work, and keeps what has arrived.
"""

import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from qverdict.core.errors import NotFetched, Refusal
from qverdict.figures import how_many_at_once
from qverdict.models import scheduler
from qverdict.models.batch_files import BatchResult, request_line
from qverdict.models.exchange import (
    CallFailed,
    CannotContinue,
    Exemplar,
    PromptTooLong,
    Request,
    ServerFacts,
    SpoiltReply,
    Teaching,
)
from qverdict.models.providers import open_model
from qverdict.models.providers.learned import Learned
from qverdict.models.scaling import ImageScaler
from qverdict.models.scheduler import Chain
from qverdict.models.served import ServedModel
from qverdict.models.tokens.estimates import Estimate, Estimator, check_fits
from qverdict.models.tokens.prompt_counts import PromptCounts, past_the_cache
from qverdict.models.wholeness import as_if_new, why_spoilt
from qverdict.records.model_config import ModelConfig
from qverdict.records.run import Reply

T = TypeVar("T")

# More than the questions of a few bad figures, so that it takes a bad server.
_FAILURES_IN_A_ROW = 48


class Caller:
    """One model, opened for many calls. Creating it opens no connection."""

    def __init__(
        self, config: ModelConfig, root: Path, exemplars: Sequence[Exemplar] = (), teaching: Teaching | None = None
    ) -> None:
        """`root` is the folder that the entry's `tokenizer` is named from. The rest is for the built-in judges."""
        self.config = config
        self.estimator = Estimator(config, root)
        self.server = ServerFacts()
        self._model = open_model(config, exemplars, teaching)
        self._counts = PromptCounts()
        self._scaler = ImageScaler(config)
        self._is_connected = False
        self._largest_prompt = (0, "", "")
        self._failures_in_a_row = 0
        self._last_failure = ""

    def expect(self, estimate: Estimate, name: str, cure: str) -> None:
        """Announces a prompt, so that it is refused now or by `connect` if it cannot fit. `cure` shortens it."""
        if estimate.least > self._largest_prompt[0] and not self.config.is_built_in:
            self._largest_prompt = (estimate.least, name, cure)
            self._check_fits()

    def connect(self, *, needs_vision: bool = True) -> None:
        """Makes the provider's checks, which cost nothing. Raises Refusal if the model cannot be used."""
        self.server = self._model.connect(needs_vision=needs_vision)
        self._check_fits()
        self._is_connected = True

    def ask(
        self, request: Request, estimate: Estimate | None = None, before_recount: Callable[[], None] = lambda: None
    ) -> Reply:
        """One call, from any thread. Raises CallFailed if it fails, and CannotContinue if all would.

        The server's count is held against the estimate, which is by default that of the request's text. That may
        take a second call, which `before_recount` can forbid by raising CannotContinue.
        """
        if not self._is_connected:
            raise RuntimeError("connect() must come before ask()")
        if self._failures_in_a_row >= _FAILURES_IN_A_ROW:
            raise CannotContinue(f"{_FAILURES_IN_A_ROW} calls failed in a row, the last with: {self._last_failure}")
        try:
            reply = self._whole_reply(request, estimate or self.estimator.estimate(request.texts), before_recount)
        except CallFailed as failure:
            self._failures_in_a_row += 1
            self._last_failure = str(failure)
            raise
        self._failures_in_a_row = 0
        return reply

    def batch_line(self, name: str, request: Request) -> bytes:
        """A request as a line of a batch file. It needs no `connect`."""
        assert isinstance(self._model, ServedModel)
        return request_line(name, self._model.path, self._model.body_of(self._scaler.fitted(request)))

    def reply_in(self, result: BatchResult, estimate: Estimate) -> Reply:
        """The reply in a batch's result, held to all of `ask`'s checks that need no server. Raises CallFailed."""
        assert isinstance(self._model, ServedModel)
        reply = as_if_new(self._model.reply_in(result.completion()), estimate)
        if fault := why_spoilt(reply, self.config):
            raise SpoiltReply(fault, reply)
        return reply

    def work_through(
        self,
        chains: Iterable[Chain[T]],
        do: Callable[[T], None],
        on_tick: Callable[[], None],
        sizes: Iterable[int] = (),
    ) -> None:
        """Does each item, as many at once as the entry, the server and the `sizes` of their figures allow.

        `on_tick` may raise Cancelled.
        """
        if isinstance(self._model, Learned):
            self._model.study(on_tick)
        workers = how_many_at_once(sizes, min(self.config.concurrency, self.server.slots or self.config.concurrency))
        scheduler.work_through(chains, workers, do, on_tick)

    def close(self) -> None:
        self._model.close()

    def _whole_reply(self, request: Request, estimate: Estimate, before_recount: Callable[[], None]) -> Reply:
        window = self.server.context_window or self.config.context_window
        try:
            check_fits(self.config, window, estimate.least, "The prompt", "Shorten it")
        except Refusal as refusal:
            raise PromptTooLong(str(refusal)) from refusal
        request = self._scaler.fitted(request)

        def ask_again() -> Reply:
            before_recount()
            return self._model.ask(past_the_cache(request))

        reply = self._counts.checked(self._model.ask(request), estimate, window, ask_again)
        if fault := why_spoilt(reply, self.config):
            raise SpoiltReply(fault, reply)
        return reply

    def _check_fits(self) -> None:
        for window in (self.config.context_window, self.server.context_window):
            check_fits(self.config, window, *self._largest_prompt)


class Cancelled(Exception):
    """A request from another process to stop the work."""


@dataclass
class Stop:
    """Why work ended early. Both fields are unset if it did not."""

    is_cancelled: bool = False
    cause: str | None = None


@contextmanager
def until_stopped() -> Iterator[Stop]:
    """Ends the block quietly if it is cancelled or cannot go on, so that its caller can keep what has arrived."""
    stop = Stop()
    try:
        yield stop
    except (Cancelled, KeyboardInterrupt):
        stop.is_cancelled = True
    except (CannotContinue, NotFetched, OSError) as error:
        stop.cause = str(error)


@contextmanager
def signals_cancel() -> Iterator[None]:
    """Makes SIGTERM, with which GitHub Actions cancels, act as Ctrl-C. A second signal cannot cut the commit short."""
    stops = (signal.SIGINT, signal.SIGTERM)

    def cancel(*_: object) -> None:
        for number in stops:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    previous = {number: signal.signal(number, cancel) for number in stops}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
