"""Eases the calls in flight when a server says that there are too many, and lets them grow back."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Throttle:
    def __init__(self, most: int) -> None:
        self._most, self._limit = most, float(most)
        self._in_flight = 0
        self._resume_at = 0.0
        self._changed = threading.Condition()

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._changed:
            while (pause := self._resume_at - time.monotonic()) > 0 or self._in_flight >= int(self._limit):
                self._changed.wait(pause if pause > 0 else None)
            self._in_flight += 1
        try:
            yield
            self._limit = min(self._most, self._limit + 0.25 / self._limit)
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def ease(self, seconds: float) -> None:
        """Every thread waits. The refusals of one burst halve the limit once."""
        with self._changed:
            now = time.monotonic()
            if now >= self._resume_at:
                self._limit = max(1.0, min(self._limit, self._in_flight + 1) / 2)
            self._resume_at = max(self._resume_at, now + seconds)
