"""How long work tells its caller how far it has come."""

from collections.abc import Callable

Progress = Callable[[int, int], None]  # how many are done, and how many there are


def ignore_progress(done: int, total: int) -> None:
    """The Progress of work that nobody watches."""
