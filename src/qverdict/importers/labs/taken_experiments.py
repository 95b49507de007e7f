"""Knows which experiments were imported by the names of their results' folders alone, so there is no index to lose."""

import os
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from qverdict.core.files import subfolders
from qverdict.core.hashing import sha256
from qverdict.core.layout import RESULT_FILE, TASK_RESULTS
from qverdict.core.targets import Target
from qverdict.results.archived_results import archived_in

_ID = re.compile(r"[a-z0-9_-]+-(?P<digest>[0-9a-f]{12})(?:_(?P<number>[0-9]+)of(?P<count>[0-9]+))?")
_LONGEST_STEM = 24


class TakenResult(NamedTuple):
    """A result that an earlier import wrote."""

    chip: str
    task: str
    id: str
    number: int
    out_of: int
    archived_time: str | None  # its `finished_at`, if it is archived

    @property
    def path(self) -> str:
        return f"{TASK_RESULTS}/{self.chip}/{self.task}/{self.id}/{RESULT_FILE}"


def digest_of_experiment(framework: str, key: str) -> str:
    return sha256(f"{framework}/{key}".encode(errors="replace"))[:12]


def result_id(target: Target, digest: str, number: int, count: int) -> str:
    """Such as `qa1-3f2a1b9c0d12_2of5`. The count shows an import that was stopped between two results."""
    stem = re.sub(r"[^a-z0-9-]+", "_", target.stem.lower())
    return f"{stem[:_LONGEST_STEM].strip('_-') or 'plot'}-{digest}" + (f"_{number}of{count}" if count > 1 else "")


def taken_results(root: Path) -> dict[str, list[TakenResult]]:
    """By the experiment's digest."""
    taken = defaultdict(list)
    for chip in subfolders(root / TASK_RESULTS):
        for task in subfolders(chip):
            archived = {name: entry.measured for name, entry in archived_in(root, chip.name, task.name).items()}
            for name in dict.fromkeys([*os.listdir(task), *archived]):
                match, time = _ID.fullmatch(name), archived.get(name)
                # Git leaves empty folders behind.
                if match and (time or os.access(f"{task}/{name}/{RESULT_FILE}", os.F_OK)):
                    number, count = int(match["number"] or 1), int(match["count"] or 1)
                    taken[match["digest"]].append(TakenResult(chip.name, task.name, name, number, count, time))
    return taken


def is_whole(results: list[TakenResult]) -> bool:
    return bool(results) and len({result.number for result in results}) >= min(result.out_of for result in results)
