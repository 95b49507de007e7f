"""Finds the results of a task on a chip. A cache spares parsing each result.json that has not changed."""

import os
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path

import msgspec

from qverdict import __version__
from qverdict.core.errors import Refusal, refuse_if_any
from qverdict.core.files import write_whole
from qverdict.core.hashing import sha256
from qverdict.core.layout import RESULT_FILE
from qverdict.core.targets import Target
from qverdict.records.task_result import TaskResult
from qverdict.results.archived_results import archived_in
from qverdict.results.portable_names import folded
from qverdict.results.result_files import ResultFiles
from qverdict.results.result_folders import parse_result, with_figures_as_spelled

# Raise its number whenever `parse_result` comes to give another TaskResult for some file.
_CACHE_FOLDER = "results-3"
_ENCODER = msgspec.json.Encoder(enc_hook=lambda target: target.key)
_DECODER = msgspec.json.Decoder(TaskResult, dec_hook=lambda _, key: Target(key))


class ResultHeading(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The few facts by which a result is looked for. `ResultIndex.open` gives the rest."""

    folder: str
    id: str
    target: str  # its key
    status: str
    finished_at: datetime | None
    has_label: bool
    stamp: str  # of its result.json
    encoded: msgspec.Raw

    @property
    def path(self) -> str:
        return f"{self.folder}/{RESULT_FILE}"


class ResultIndex:
    """A workspace's results, as they were when each task was first asked for.

    Every result.json is checked for changes then, so the cache is never out of date. It can be deleted at any time.
    """

    def __init__(self, files: ResultFiles) -> None:
        self.files = files
        self._scanned = cache(self._scan)
        self._parsed: dict[str, TaskResult] = {}  # by folder

    def headings(self, chip: str, task: str) -> list[ResultHeading]:
        """Any broken file is refused, not passed over: it might be the latest result of its target."""
        headings, problems = self._scanned(chip, task)
        refuse_if_any(problems)
        return headings

    def readable_headings(self, chip: str, task: str) -> list[ResultHeading]:
        return self._scanned(chip, task)[0]

    def load(self, chip: str, task: str) -> list[TaskResult]:
        return self.open(self.headings(chip, task))

    def open(self, headings: Iterable[ResultHeading]) -> list[TaskResult]:
        results = (self._parsed.get(heading.folder) or _DECODER.decode(heading.encoded) for heading in headings)
        return [with_figures_as_spelled(self.files, result) for result in results]

    def _scan(self, chip: str, task: str) -> tuple[list[ResultHeading], list[str]]:
        files, cache_file = self.files, self._cache_file(chip, task)
        cached = _read_cache(cache_file)
        by_id: dict[str, ResultHeading] = {}
        problems = []
        for folder in files.folders(chip, task):
            heading, stamp = cached.get(folder), files.result_stamp(folder)
            try:
                if not heading or heading.stamp != stamp:
                    heading = self._parse(folder, stamp, chip, task)
            except Refusal as refusal:
                if not _is_left_behind(files, folder):
                    problems.append(str(refusal))
                continue
            if (first := by_id.setdefault(heading.id, heading)) is not heading:
                problems.append(f"{heading.path}: has the same `id` as {first.path}. Give each result its own.")
        to_keep = [heading for heading in by_id.values() if heading.stamp]
        if len(to_keep) != len(cached) or any(heading.folder in self._parsed for heading in to_keep):
            # A clone that cannot be written to can still be read.
            with suppress(OSError):
                write_whole(cache_file, msgspec.json.encode(to_keep))
        return list(by_id.values()), problems

    def _parse(self, folder: str, stamp: str, chip: str, task: str) -> ResultHeading:
        path = f"{folder}/{RESULT_FILE}"
        result = self._parsed[folder] = parse_result(self.files.text(path), path)
        if (folded(result.chip), folded(result.task)) != (folded(chip), folded(task)):
            raise Refusal(f"{path}: says {result.task} on {result.chip}, unlike its folder. Mend it, or move it.")
        encoded = _encoded_without_loss(result) if stamp else b""
        facts = (result.id, result.target.key, result.status, result.finished_at, bool(result.label))
        return ResultHeading(folder, *facts, stamp if encoded else "", msgspec.Raw(encoded))

    def _cache_file(self, chip: str, task: str) -> Path:
        workspace = self.files.workspace
        name = sha256(os.fsencode(f"{__version__} {workspace.root}/{chip}/{task}"))[:16]
        return workspace.local_folder / _CACHE_FOLDER / name


def load_results(files: ResultFiles, chip: str, task: str) -> list[TaskResult]:
    """Every result of a task on a chip."""
    return ResultIndex(files).load(chip, task)


def _is_left_behind(files: ResultFiles, folder: str) -> bool:
    """Git leaves empty folders behind, and in that of an archived result the files that it does not track."""
    _, chip, task, name = folder.split("/")
    if all(file.startswith(f"{folder}/.") for file in files.files_in(folder)):
        return True
    return not files.is_file(f"{folder}/{RESULT_FILE}") and name in archived_in(files.workspace.root, chip, task)


def _read_cache(file: Path) -> dict[str, ResultHeading]:
    try:
        return {heading.folder: heading for heading in msgspec.json.decode(file.read_bytes(), type=list[ResultHeading])}
    except (OSError, ValueError):
        return {}


def _encoded_without_loss(result: TaskResult) -> bytes:
    """Empty for the rare result that would not come back the same."""
    with suppress(ValueError, OverflowError, RecursionError):
        if _DECODER.decode(encoded := _ENCODER.encode(result)) == result:
            return encoded
    return b""
