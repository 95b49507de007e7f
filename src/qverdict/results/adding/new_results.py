"""Writes figures as results of one task on one chip, and knows those that are there already."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path, PurePosixPath
from typing import Any

from qverdict.core.archive_lists import Archived
from qverdict.core.errors import Refusal
from qverdict.core.files import write_whole
from qverdict.core.hashing import sha256
from qverdict.core.layout import RESULT_FILE, TASK_RESULTS
from qverdict.core.targets import Target
from qverdict.core.wording import listed
from qverdict.figures import IMAGE_SUFFIXES
from qverdict.records.task_result import TaskResult
from qverdict.results.archived_results import ARCHIVED, archived_in, stand_in
from qverdict.results.portable_names import (
    LONGEST_FILE_NAME,
    chip_folder_name,
    folded,
    portable_file_name,
    portable_stem,
)
from qverdict.results.result_files import ResultFiles
from qverdict.results.result_folders import encode_result, read_result, staged
from qverdict.results.result_index import ResultIndex
from qverdict.results.selection import latest_results
from qverdict.workspace.checkout import Workspace

DEFAULT_CHIP = "default"
_HASH_DIGITS = 10
_TICK = timedelta(microseconds=1)


@dataclass(frozen=True, kw_only=True)
class NewFigure:
    """A checked image, and what is known of its measurement."""

    name: str  # of the file that it came from
    digest: str  # of that file and not of its drawing, which another machine's fonts would change
    suffix: str  # of the image
    read: Callable[[], bytes]
    target: Target
    measured: datetime
    facts: Mapping[str, Any] = field(default_factory=dict)  # more keys of result.json


def digest_of(data: bytes) -> str:
    return sha256(data)[:_HASH_DIGITS]


def choose_chip(workspace: Workspace, chip: str | None) -> str:
    if chip:
        return chip_folder_name(workspace.root, chip)
    known = ResultFiles(workspace).chips()
    if len(known) > 1:
        raise Refusal(f"This workspace has several chips. Name one, or a new one, with --chip: {listed(known)}.")
    return known[0] if known else DEFAULT_CHIP


def record_of(figure: NewFigure, chip: str, task: str) -> dict[str, Any]:
    """The figure's result.json."""
    file = Path(figure.name)
    name = portable_file_name(file.name if file.suffix.lower() in IMAGE_SUFFIXES else file.stem + figure.suffix)
    if len(name) > LONGEST_FILE_NAME:
        name = f"figure{figure.suffix}"
    return {
        "id": f"{portable_stem(figure.target.stem)}-{figure.digest}",
        "task": task,
        "chip": chip,
        "target": figure.target.key,
        "finished_at": figure.measured,
        "figures": [name],
        **({"original_name": file.name} if folded(name) != folded(file.name) else {}),
        **figure.facts,
    }


class TaskShelf:
    """The results of one task on one chip. Only those whose folders are named like a new figure's are opened."""

    def __init__(self, workspace: Workspace, chip: str, task: str) -> None:
        self._root, self._files, self._chip, self._task = workspace.root, ResultFiles(workspace), chip, task
        self._path = f"{TASK_RESULTS}/{chip}/{task}"
        self._by_stem: dict[str, list[str]] = {}
        self._by_digest: dict[str, list[str]] = {}
        self._read: dict[str, TaskResult | None] = {}
        self._known = ResultIndex(self._files)
        self._headings = {heading.folder: heading for heading in self._known.readable_headings(chip, task)}
        with suppress(FileNotFoundError):
            for name in sorted(os.listdir(self._root / self._path)):
                self._index(name)
        self._archived: dict[str, list[Archived]] = {}
        for name, entry in archived_in(self._root, chip, task).items():
            self._archived.setdefault(name.rpartition("-")[2], []).append(entry)

    def with_digest(self, digest: str) -> list[TaskResult]:
        """Archived ones too, so that adding a folder again does not bring them back."""
        archived = (stand_in(entry, self._chip, self._task) for entry in self._archived.get(digest, []))
        return [*self._results(self._by_digest.get(digest, [])), *archived]

    def add(self, figure: NewFigure) -> TaskResult:
        record = record_of(figure, self._chip, self._task)
        folder = f"{self._path}/{record['id']}"
        # A record that cannot be read is the lab's to mend.
        if not (self._root / folder / RESULT_FILE).exists():
            # Of two figures with one time, the later to be added is the later.
            taken = {result.finished_at for result in self._of_target(figure.target)}
            while record["finished_at"] in taken:
                record["finished_at"] += _TICK
            with staged(self._root, folder) as scratch:
                (scratch / record["figures"][0]).write_bytes(figure.read())
                (scratch / RESULT_FILE).write_bytes(encode_result(record, figure.name))
            self._index(record["id"])
        result = self._read[record["id"]] = read_result(self._files, f"{folder}/{RESULT_FILE}")
        return result

    def lacks_its_figure(self, result: TaskResult) -> bool:
        return result.status != ARCHIVED and len(result.figures) == 1 and not self._files.is_file(result.figures[0])

    def put_back(self, result: TaskResult, figure: NewFigure) -> None:
        write_whole(self._root / result.figures[0], figure.read())

    def latest_of(self, target: Target) -> TaskResult | None:
        return latest_results(self._of_target(target)).get(target)

    def _of_target(self, target: Target) -> list[TaskResult]:
        names = self._by_stem.get(_stem_key(portable_stem(target.stem)), [])
        return [result for result in self._results(names) if result.target == target]

    def _index(self, name: str) -> None:
        stem, _, digest = name.rpartition("-")
        self._by_stem.setdefault(_stem_key(stem), []).append(name)
        self._by_digest.setdefault(digest, []).append(name)

    def _results(self, names: Sequence[str]) -> Iterator[TaskResult]:
        for name in names:
            if name not in self._read:
                self._read[name] = self._result_in(f"{self._path}/{name}")
            if result := self._read[name]:
                yield result

    def _result_in(self, folder: str) -> TaskResult | None:
        if heading := self._headings.get(folder):
            return self._known.open([heading])[0]
        with suppress(Refusal):
            return read_result(self._files, f"{folder}/{RESULT_FILE}")
        return None


def is_other_reading(result: TaskResult, name: str, target: Target) -> bool:
    """Whether a result of the same bytes came from this very file, when its name was read as another target.

    `q8-2` may have been read as a coupling, and `q1A` as qubit 1. A copy that is filed under another qubit is not that.
    """
    stored = result.original_name or PurePosixPath(next(iter(result.figures), "")).name
    if folded(portable_file_name(stored)) != folded(portable_file_name(name)):
        return False
    if result.target.is_plot or target.is_plot or result.target.key == Path(name).stem.lstrip("0").rjust(1, "0"):
        return True
    old, new = (re.findall("[0-9]+", each.key)[:1] for each in (result.target, target))
    return old == new and (result.target.is_coupling, result.target.is_named) != (target.is_coupling, target.is_named)


def _stem_key(stem: str) -> str:
    """Alike for all spellings of one target."""
    return re.sub(r"(?:^|(?<=-))q", "", folded(portable_stem(stem)))
