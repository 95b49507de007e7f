"""Turns loose figures into task results."""

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path

from qverdict.core import limits
from qverdict.core.errors import Refusal, refuse_if_any
from qverdict.core.files import check_name_is_text, read_bytes, size_of
from qverdict.core.layout import RESULT_FILE, TASK_RESULTS
from qverdict.core.targets import HOW_TO_WRITE, Target
from qverdict.core.wording import listed
from qverdict.figures import IMAGE_SUFFIXES, how_many_at_once, prepare
from qverdict.records.task_result import Figure, TaskResult
from qverdict.results.measurement_time import UnclearDate, file_time, measured_at
from qverdict.results.portable_names import (
    LONGEST_FILE_NAME,
    chip_folder_name,
    folded,
    portable_file_name,
    portable_stem,
    respelling_warnings,
    task_folder_name,
)
from qverdict.results.result_files import ResultFiles
from qverdict.results.result_folders import encode_result, read_result, staged
from qverdict.results.selection import latest_results
from qverdict.workspace.checkout import Workspace

_DEFAULT_CHIP = "default"
_HASH_DIGITS = 10
_LONGEST_PLOT_NAME = 195
_TICK = timedelta(microseconds=1)


@dataclass(frozen=True)
class AddedResult:
    """The result that one figure became."""

    id: str
    target: str
    figure: str
    folder: str
    is_new: bool
    finished_at: datetime | None = None
    is_time_guessed: bool = False  # a new result has the file's time, since its path gives none


@dataclass(frozen=True)
class AddedResults:
    """What `add` did."""

    task: str
    chip: str
    results: list[AddedResult] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def add_figures(
    workspace: Workspace, paths: Sequence[Path], task: str, chip: str | None, target: str | None
) -> AddedResults:
    """Checks every figure before it writes any. Adding a figure again changes nothing."""
    given = Target.parse(target) if target else None
    if target and not given:
        raise Refusal(f"--target {target}: write {HOW_TO_WRITE}.")
    chip_name = _choose_chip(workspace, chip)
    added = AddedResults(task_folder_name(workspace.root, chip_name, task), chip_name)
    added.warnings.extend(respelling_warnings((chip, added.chip), (task, added.task)))
    files = _image_files(paths, added.warnings)
    with ThreadPoolExecutor(how_many_at_once(map(size_of, files), 4)) as pool:
        checked = list(pool.map(_check, files))
    refuse_if_any([problem for problem in checked if isinstance(problem, str)])

    figures = {file: figure for file, figure in zip(files, checked, strict=True) if isinstance(figure, Figure)}
    named = _times_in_paths(list(files), added.warnings)
    times = {file: named.get(file) or file_time(file) for file in files}
    folder = _TaskFolder(workspace, added.chip, added.task)
    for file in sorted(files, key=lambda file: (times[file], file_time(file), file)):
        result = folder.add(given or files[file], file, figures[file], times[file])
        added.results.append(replace(result, is_time_guessed=result.is_new and not named.get(file)))

    latest_ids = folder.latest_ids()
    if older := [result.figure for result in added.results if result.id not in latest_ids]:
        added.warnings.append(
            f"A newer figure has the same target as {listed(older)}. "
            "`evaluate` judges the newest; --result picks another."
        )
    if unnamed := [result.figure for result in added.results if Target(result.target).is_plot]:
        added.warnings.append(
            f"No qubit is named by {listed(unnamed)}, so the file name is the target. To name one, call the file "
            "Q04.png or Q0-Q1.png, or pass --target."
        )
    return added


def _choose_chip(workspace: Workspace, chip: str | None) -> str:
    if chip:
        return chip_folder_name(workspace.root, chip)
    known = ResultFiles(workspace).chips()
    if len(known) > 1:
        raise Refusal(f"This workspace has several chips. Name one, or a new one, with --chip: {listed(known)}.")
    return known[0] if known else _DEFAULT_CHIP


def _image_files(paths: Sequence[Path], warnings: list[str]) -> dict[Path, Target]:
    """Each file with the target that its name, or else its folder's name, gives."""
    files: dict[Path, Target] = {}
    for path in paths:
        top = path if path.is_dir() else path.parent
        inside = [path]
        if path.is_dir():
            visible = [
                file
                for file in sorted(path.rglob("*"))
                if file.is_file()
                and not any(part.startswith((".", "__MACOSX")) for part in file.relative_to(path).parts)
            ]
            inside = [file for file in visible if file.suffix.lower() in IMAGE_SUFFIXES]
            others = listed(str(file) for file in visible if file.suffix.lower() not in IMAGE_SUFFIXES)
            if not inside:
                held = f", only {others}" if others else ""
                raise Refusal(f"{path}: holds no PNG, JPEG or WebP figure{held}. Export the plots as PNG.")
            if others:
                warnings.append(f"Not PNG, JPEG or WebP, so not added: {others}.")
        for file in inside:
            relative = file.relative_to(top)
            # A folder called 2026 or 0912 is a date, so a folder must say Q.
            by_folder = Target.in_name(f"_{relative.parent.name}")
            by_path = Target.of_plot(str(relative.with_suffix(""))[-_LONGEST_PLOT_NAME:])
            files[file] = Target.in_name(file.stem) or by_folder or by_path
    return files


def _check(file: Path) -> Figure | str:
    try:
        check_name_is_text(str(file))
        return prepare(read_bytes(file, str(file), limits.FIGURE_BYTES), str(file)).figure
    except Refusal as refusal:
        return str(refusal)


def _times_in_paths(files: Sequence[Path], warnings: list[str]) -> dict[Path, datetime | None]:
    times, unclear = {}, []
    for file in files:
        try:
            times[file] = measured_at(file)
        except UnclearDate:
            unclear.append(file)
    if unclear:
        warnings.append(
            f"The date in {listed(unclear)} could have the day or the month first, or a short year, so the file's time "
            f"was taken. If that is wrong, mend `finished_at` in its {RESULT_FILE}."
        )
    return times


class _TaskFolder:
    """The results of one task on one chip. Only those that are named like a new figure are read."""

    def __init__(self, workspace: Workspace, chip: str, task: str) -> None:
        self._root, self._files, self._chip, self._task = workspace.root, ResultFiles(workspace), chip, task
        self._path = f"{TASK_RESULTS}/{chip}/{task}"
        self._names: dict[str, list[str]] = {}  # by their folded stem
        with suppress(FileNotFoundError):
            for name in os.listdir(self._root / self._path):
                self._names.setdefault(folded(portable_stem(name.rpartition("-")[0])), []).append(name)
        self._read: dict[str, list[TaskResult]] = {}

    def add(self, target: Target, file: Path, figure: Figure, at: datetime) -> AddedResult:
        stem, digits = (
            portable_stem(target.name if target.is_plot or target.is_named else f"q{target.name}"),
            figure.source[:_HASH_DIGITS],
        )
        alike = self._results(folded(stem))
        if same := next((result for result in alike if result.folder.endswith(digits)), None):
            return AddedResult(same.id, same.target.key, str(file), same.folder, False, same.finished_at)
        result_id = f"{stem}-{digits}"
        folder = f"{self._path}/{result_id}"
        # A record that cannot be read is the lab's to mend, and `evaluate` names it.
        is_new = not (self._root / folder / RESULT_FILE).exists()
        if is_new:
            # Of two figures with one time, the later to be added is the later.
            taken = {result.finished_at for result in alike if result.target == target}
            while at in taken:
                at += _TICK
            self._write(folder, {"id": result_id, "target": target.key, "finished_at": at}, file, figure)
            alike.append(read_result(self._files, f"{folder}/{RESULT_FILE}"))
        return AddedResult(result_id, target.key, str(file), folder, is_new, at if is_new else None)

    def latest_ids(self) -> set[str]:
        results = [result for alike in self._read.values() for result in alike]
        return {result.id for result in latest_results(results).values()}

    def _results(self, stem: str) -> list[TaskResult]:
        if stem not in self._read:
            self._read[stem] = []
            for name in self._names.get(stem, []):
                with suppress(Refusal):
                    self._read[stem].append(read_result(self._files, f"{self._path}/{name}/{RESULT_FILE}"))
        return self._read[stem]

    def _write(self, folder: str, facts: dict[str, object], file: Path, figure: Figure) -> None:
        name = portable_file_name(file.name)
        if file.suffix.lower() not in IMAGE_SUFFIXES or len(name) > LONGEST_FILE_NAME:
            name = f"figure{Path(figure.source).suffix}"
        record = {"id": facts["id"], "task": self._task, "chip": self._chip, **facts, "figures": [name]}
        if folded(name) != folded(file.name):
            record["original_name"] = file.name
        with staged(self._root, folder) as scratch:
            shutil.copyfile(file, scratch / name)
            (scratch / RESULT_FILE).write_bytes(encode_result(record, str(file)))
