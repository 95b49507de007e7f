"""What every energy counter gives."""

from typing import Protocol


class Unreadable(Exception):
    """Says why a counter gives no figure."""


class Counter(Protocol):
    method: str

    def take(self) -> tuple[float, float]:
        """The joules since the last call: all of them, and the process's share."""

    def close(self) -> None: ...
