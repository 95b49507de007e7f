"""The mark after a name, as in `Q4@3fa2c1d0.91bc7e20`: what the reviewer saw, and which choice on a page it was."""

import re
from typing import NamedTuple
from urllib.parse import unquote

_MARKED = re.compile(r"(.+)@([0-9a-f]{8,16})(?:\.([0-9a-f]{8}))?")


class MarkedName(NamedTuple):
    """A target's or a result's name, with its mark if it has one."""

    name: str
    seen: str | None = None  # how the hash of the answers starts; for a label, that of the figure's pixels
    choice: str | None = None

    @classmethod
    def of(cls, word: str) -> "MarkedName":
        """A page percent-encodes the name, since a result's id may hold a space."""
        marked = _MARKED.fullmatch(word)
        return cls(unquote(marked[1]), marked[2], marked[3]) if marked else cls(word)
