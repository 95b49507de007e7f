"""The errors that users are meant to read. Anything else is a bug and keeps its traceback."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

_MOST_LISTED = 12


class Refusal(Exception):
    """A request that cannot be carried out. The message names the file or setting, the cause and the cure."""


class Unfinished(Exception):
    """Work was done and kept, but a later step failed."""


def refuse_if_any(problems: Sequence[str]) -> None:
    """Report every problem in one pass, so that they can be mended in one pass."""
    if problems:
        hidden = len(problems) - _MOST_LISTED
        raise Refusal("\n".join([*problems[:_MOST_LISTED], *([f"… and {hidden} more."] if hidden > 0 else [])]))


def listed(names: Iterable[str]) -> str:
    every = list(names)
    hidden = len(every) - _MOST_LISTED
    return ", ".join(every[:_MOST_LISTED]) + (f" and {hidden} more" if hidden > 0 else "")


def closest(name: str, known: Iterable[str], cutoff: float = 0.65) -> str | None:
    by_lower_case = {option.lower(): option for option in known}
    matches = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """The cure for an unknown name: the near miss, else the choices."""
    options = list(known)
    if match := closest(name, options):
        return f"Did you mean {match}?"
    return f"Choose from: {listed(options)}." if options else "There are none yet."
