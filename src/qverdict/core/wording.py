"""Small pieces of English that messages and views share: counts, times, lists and suggestions."""

import re
from collections.abc import Iterable
from datetime import datetime
from difflib import get_close_matches

# With those that turn text round. Tabs and line ends are not among them.
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MOST_LISTED = 12


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def time_text(moment: datetime | None) -> str:
    """To the minute, on the clock that it was recorded by. Empty for a time that is not known."""
    return f"{moment:%Y-%m-%d %H:%M}" if moment else ""


def redacted(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[redacted]")
    return text


def listed(names: Iterable[object]) -> str:
    every = [str(name) for name in names]
    hidden = len(every) - _MOST_LISTED
    return ", ".join(every[:_MOST_LISTED]) + (f" and {hidden} more" if hidden > 0 else "")


def judged_by(models: Iterable[str]) -> str:
    """The sentence that credits some models. Empty if there are none."""
    return f"Judged by {names}." if (names := listed(sorted({*models}))) else ""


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
