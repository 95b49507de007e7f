"""Keeps the processes that draw. A file that takes too much time or memory, or crashes a library, ends only those."""

import atexit
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from typing import IO, cast

import msgspec

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.drawing.extra import MissingExtra
from qverdict.drawing.orders import DrawingOrder, DrawnKind, DrawnPages

_IDLE_SECONDS = 30
_CLOSING_SECONDS = 5


def paint(kind: DrawnKind, data: bytes, name: str) -> list[bytes]:
    order = DrawingOrder(kind, data, limits.DRAWING_SECONDS, limits.FIGURES_PER_FILE)
    drawn = _painter(os.getpid(), has_browser=kind == "plotly").paint(order)
    if drawn.is_browser_missing:
        raise MissingExtra(drawn.problem)
    if drawn.problem:
        raise Refusal.of_file(name, drawn.problem)
    return drawn.pages


class _Painter:
    """A process that starts when it is needed, and ends when it has been idle for a while."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._child: subprocess.Popen[bytes] | None = None
        self._idle = threading.Timer(0, self.stop)
        atexit.register(self.stop)

    def paint(self, order: DrawingOrder) -> DrawnPages:
        with self._lock:
            self._idle.cancel()
            started = time.monotonic()
            try:
                drawn = self._exchange(order)
            except (OSError, msgspec.DecodeError):
                self.stop()
                if time.monotonic() - started >= order.seconds:
                    cause = f"takes over the limit of {order.seconds:g} s to draw"
                else:
                    cause = f"is damaged, or takes over the limit of {limits.megabytes(limits.DRAWING_BYTES)} to draw"
                return DrawnPages(problem=f"{cause}. Export the plot as PNG.")
            except BaseException:
                # The reply to an interrupted order must not be taken for the next one's.
                self.stop(patience=0)
                raise
            self._idle = threading.Timer(_IDLE_SECONDS, self.stop)
            self._idle.daemon = True
            self._idle.start()
            if drawn.is_browser_missing:
                self.stop()
            return drawn

    def stop(self, patience: float = _CLOSING_SECONDS) -> None:
        with self._lock:
            self._idle.cancel()
            child, self._child = self._child, None
            if child:
                with suppress(OSError):
                    cast(IO[bytes], child.stdin).close()
                with suppress(subprocess.TimeoutExpired):
                    child.wait(patience)
                child.kill()
                child.wait()
                cast(IO[bytes], child.stdout).close()

    def _exchange(self, order: DrawingOrder) -> DrawnPages:
        if self._child and self._child.poll() is not None:
            self.stop()
        # -P keeps the user's folder off the import path. In a session of its own, a notebook's interrupt misses it.
        self._child = self._child or subprocess.Popen(
            [sys.executable, "-P", "-m", "qverdict.drawing.painter_process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        orders, replies = cast(IO[bytes], self._child.stdin), cast(IO[bytes], self._child.stdout)
        orders.write(msgspec.json.encode(order) + b"\n")
        orders.flush()
        return msgspec.json.decode(replies.readline(), type=DrawnPages)


@cache
def _painter(process_id: int, *, has_browser: bool) -> _Painter:
    """A browser cannot start under the others' memory cap, and a forked process must not share its parent's pipes."""
    return _Painter()
