"""archived.txt: the runs or results that have left a folder for Git's history, one a line."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

ARCHIVE_LIST = "archived.txt"
_HEADING = "# In Git's history only. `qverdict archive --restore DAY` brings a night back.\n"


class Archived(NamedTuple):
    """One run or result that was archived."""

    measured: str  # an ISO time; for a run, of its newest result
    name: str  # its folder, from the list's own
    target: str = ""

    @property
    def time(self) -> datetime:
        return datetime.fromisoformat(self.measured)


def parse_archive_list(data: bytes) -> list[Archived]:
    """Other lines, such as the marks of a merge's conflict, are passed over. Both sides' entries then count."""
    rows = (line.rstrip("\r").split("\t") for line in data.decode("utf-8-sig", "replace").split("\n"))
    return [Archived(*row) for row in rows if len(row) in (2, 3) and _is_time(row[0])]


def archive_list(entries: Iterable[Archived]) -> bytes:
    return (_HEADING + "".join("\t".join(entry).rstrip("\t") + "\n" for entry in sorted(set(entries)))).encode()


def _is_time(text: str) -> bool:
    try:
        return datetime.fromisoformat(text).tzinfo is not None
    except ValueError:
        return False
