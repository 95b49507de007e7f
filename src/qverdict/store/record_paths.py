"""What each path under runs/ is."""

import re
from dataclasses import dataclass

from qverdict.core.layout import RUNS
from qverdict.records.encoding import DamagedRecord
from qverdict.records.run import Plan

ATTRIBUTES_FILE = ".gitattributes"
# Stored text is named by its hash, so no checkout may change its line ends.
ATTRIBUTES = b"* -text linguist-generated\n"
PLAN_FILE = "run.json"
OBJECTS, VERDICTS, LABELS, PULLS, NOTES = "objects", "verdicts", "labels", "pulls", "notes"
SEARCHES = "searches"
# These two are only ever on this clone's own ref.
HOLDS, RELEASES = "holds", "releases"

_RUN_FOLDER = re.compile(r"[0-9]{4}/[0-9-]{5}/[0-9]{6}\.[0-9]{6}-([0-9a-f]{12})(?=/|$)")
_RECORD = re.compile(
    rf"\.gitattributes|{OBJECTS}/../[0-9a-f]{{64}}\.\w+"
    rf"|([0-9]{{4}}|{VERDICTS}|{LABELS}|{PULLS}|{NOTES}|{SEARCHES})(/\w[\w.-]*)+\.json",
    re.ASCII,
)


@dataclass(frozen=True)
class RunFolder:
    """Where one run's files are."""

    id: str
    path: str  # under runs/

    @classmethod
    def of(cls, plan: Plan) -> "RunFolder":
        return cls(plan.id, f"{plan.created_at:%Y/%m-%d/%H%M%S.%f}-{plan.id}")

    @classmethod
    def holding(cls, path: str) -> "RunFolder | None":
        match = _RUN_FOLDER.match(path)
        return cls(match[1], match[0]) if match else None

    @property
    def plan_path(self) -> str:
        return f"{self.path}/{PLAN_FILE}"

    @property
    def attempts_path(self) -> str:
        return f"{self.path}/attempts"


def is_record(path: str) -> bool:
    """Whether qverdict writes such a file. A lab may keep others of its own under runs/."""
    return bool(_RECORD.fullmatch(path))


def kind_of(path: str) -> str:
    """The top folder of a path, such as VERDICTS."""
    return path.partition("/")[0]


def object_path(name: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{64}\.[a-z]+", name):
        raise DamagedRecord(f"A record names the file {name!r}, which is no hash. Restore it from Git's history.")
    return f"{OBJECTS}/{name[:2]}/{name}"


def shown(path: str) -> str:
    """A record's path as messages give it."""
    return f"{RUNS}/{path}"
