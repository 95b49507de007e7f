"""Orders calls so that a server encodes each shared prefix once, and stays busy."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")

_TICK_SECONDS = 0.25
_GRACE_SECONDS = 2.0


@dataclass(eq=False)
class Chain(Generic[T]):
    """Calls that start alike. The first goes alone; idle workers may then help, if the chain is shareable."""

    calls: deque[T]
    is_shareable: bool
    is_warm: bool = False


def unchained(items: Iterable[T]) -> list[Chain[T]]:
    """Items that share no prefix, each in a chain of its own."""
    return [Chain(deque([item]), is_shareable=False) for item in items]


def work_through(
    chains: Iterable[Chain[T]], workers: int, do: Callable[[T], None], on_tick: Callable[[], None]
) -> None:
    """Does every call. Raises what a worker or `on_tick` raises, after a short wait for the calls in flight."""
    scheduler = _Scheduler(chains, workers, do)
    try:
        while not scheduler.wait(_TICK_SECONDS) and not scheduler.failure:
            on_tick()
    finally:
        scheduler.stop()
        deadline = time.monotonic() + _GRACE_SECONDS
        while not scheduler.wait(_TICK_SECONDS) and time.monotonic() < deadline:
            pass
    if scheduler.failure:
        raise scheduler.failure


class _Scheduler(Generic[T]):
    def __init__(self, chains: Iterable[Chain[T]], workers: int, do: Callable[[T], None]) -> None:
        self._waiting = deque(chains)
        self._active: list[Chain[T]] = []
        self._changed = threading.Condition()
        self._is_stopped = False
        self.failure: BaseException | None = None
        count = min(workers, sum(len(chain.calls) for chain in self._waiting))
        self._endings = [threading.Event() for _ in range(count)]
        for ended in self._endings:
            # Daemons, so that a stalled call never holds up a cancelled run.
            threading.Thread(target=self._work, args=(do, ended), daemon=True).start()

    def wait(self, seconds: float) -> bool:
        """Whether every worker has ended."""
        # Not `join`: Ctrl-C in that marks a thread as ended, and its answer would not be waited for.
        if working := [ended for ended in self._endings if not ended.is_set()]:
            working[0].wait(seconds)
        return all(ended.is_set() for ended in self._endings)

    def stop(self) -> None:
        """Lets no further call start."""
        with self._changed:
            self._is_stopped = True
            self._changed.notify_all()

    def _work(self, make_call: Callable[[T], None], ended: threading.Event) -> None:
        chain = None
        try:
            while taken := self._take(chain):
                chain, call = taken
                make_call(call)
        except BaseException as error:
            self.failure = self.failure or error
            self.stop()
        finally:
            ended.set()

    def _take(self, own: Chain[T] | None) -> tuple[Chain[T], T] | None:
        with self._changed:
            if own and not own.is_warm:
                own.is_warm = True
                self._changed.notify_all()
            while not self._is_stopped:
                if own and own.calls:
                    return own, own.calls.popleft()
                self._active = [chain for chain in self._active if chain.calls and chain.is_shareable]
                if self._waiting:
                    own = self._waiting.popleft()
                    self._active.append(own)
                elif warm := [chain for chain in self._active if chain.is_warm]:
                    own = max(warm, key=lambda chain: len(chain.calls))
                elif self._active:
                    self._changed.wait()
                else:
                    break
            return None
