"""Turns loose figures into task results."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from qverdict.core import limits
from qverdict.core.errors import Refusal, refuse_if_any
from qverdict.core.files import read_bytes, size_of
from qverdict.core.targets import Target
from qverdict.core.wording import listed
from qverdict.drawing.extra import MissingExtra
from qverdict.drawing.plotly_files import NotAFigure
from qverdict.drawing.saved_figures import draw_file, needs_drawing
from qverdict.figures import BlankFigure, how_many_at_once, prepare
from qverdict.records.task_result import TaskResult
from qverdict.results.adding.figure_files import FORMATS, find_figure_files, no_figure_in
from qverdict.results.adding.file_readings import FileReading, given_target, read_paths
from qverdict.results.adding.measurement_time import file_time
from qverdict.results.adding.name_patterns import NamePattern, PathFacts
from qverdict.results.adding.new_results import NewFigure, TaskShelf, choose_chip, digest_of, is_other_reading
from qverdict.results.archived_results import ARCHIVED
from qverdict.results.portable_names import respelling_warnings
from qverdict.workspace.checkout import Workspace

_REDO = "delete the result's folder and add the figure again with"


@dataclass(frozen=True, kw_only=True)
class AddedResult:
    """The result that one figure became."""

    id: str
    task: str
    target: str
    figure: str
    folder: str
    is_new: bool
    is_archived: bool = False  # it was added before, and its folder is now only in Git's history
    finished_at: datetime | None = None
    is_time_guessed: bool = False  # the path of a new result gives none for certain
    is_time_the_files: bool = False
    is_target_guessed: bool = False
    page: int | None = None  # in a file of several figures
    also_saved_as: tuple[str, ...] = ()  # the files of the same plot in other formats

    @property
    def source(self) -> str:
        return f"{self.figure} (figure {self.page})" if self.page else self.figure


@dataclass(frozen=True)
class AddedResults:
    """What `add` did."""

    task: str  # with commas between them, where a pattern gave several
    chip: str
    results: list[AddedResult] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _OpenedFile:
    """A file's figures, each new or there already."""

    reading: FileReading
    figures: Sequence[NewFigure | TaskResult] = ()
    warnings: Sequence[str] = ()
    refusal: Refusal | None = None


def add_figures(
    workspace: Workspace,
    paths: Sequence[Path],
    task: str | None,
    chip: str | None,
    target: str | None,
    pattern: str | None = None,
    known_tasks: Sequence[str] = (),
) -> AddedResults:
    """Checks every figure before it writes any. Adding a figure again changes nothing, unless it was lost."""
    given, scheme = PathFacts(task, given_target(target)), NamePattern(pattern) if pattern else None
    if not task and not (scheme and "task" in scheme.fields):
        raise Refusal("Name the kind of experiment with --task, such as --task CheckT1, or with {task} in --pattern.")
    chip_name = choose_chip(workspace, chip)
    files, others = find_figure_files(paths, workspace.root)
    readings = read_paths(workspace, files, chip_name, given, scheme, known_tasks)
    matched = {reading.file for reading in readings}
    unmatched = listed(file.path for file in files if file not in matched)
    if not readings:
        raise Refusal(f"--pattern {pattern}: matches the end of none of {unmatched}. Write * for any other text.")
    shelves = {name: TaskShelf(workspace, chip_name, name) for name in {reading.task for reading in readings}}

    with TemporaryDirectory(prefix="qverdict-") as spool:
        with ThreadPoolExecutor(how_many_at_once((size_of(file.path) for file in matched), 4)) as pool:
            opened = list(pool.map(lambda reading: _open(reading, shelves[reading.task], Path(spool)), readings))
        warnings = _passed_over(opened, paths, others)
        opened = sorted((each for each in opened if each.figures), key=lambda each: _order(each.reading))
        results = [result for each in opened for result in _shelved(each, shelves[each.reading.task], warnings)]

    tasks = sorted({result.task for result in results})
    warnings = [*respelling_warnings((chip, chip_name), (task, tasks[0])), *warnings]
    if unmatched:
        warnings.append(f"Not matched by the pattern, so not added: {unmatched}.")
    warnings += _doubts(results, [each.reading for each in opened], shelves)
    return AddedResults(", ".join(tasks), chip_name, results, warnings)


def _open(reading: FileReading, shelf: TaskShelf, spool: Path) -> _OpenedFile:
    """Checks a file, and draws it unless it was added before."""
    path = reading.file.path
    try:
        if path.suffix.lower() == ".json" and size_of(path) > limits.FIGURE_BYTES and not reading.file.is_named:
            raise NotAFigure
        data = read_bytes(path, str(path), limits.FIGURE_BYTES)
        digest = digest_of(data)
        known = _added_before(reading, shelf, digest)
        if known and not any(map(shelf.lacks_its_figure, known)):
            return _OpenedFile(reading, known)
        new = partial(NewFigure, name=path.name, target=reading.target, measured=reading.measured)
        if reading.file.is_image or not needs_drawing(data, path.name):
            suffix = Path(prepare(data, str(path)).figure.source).suffix
            return _OpenedFile(reading, [new(digest=digest, suffix=suffix, read=path.read_bytes)])
        pages, blanks = _drawn(data, str(path), spool)
    except Refusal as refusal:
        return _OpenedFile(reading, refusal=refusal)
    figures = []
    for number, page in enumerate(pages, 1):
        # The last has the file's own digest, which so shows that all were written.
        own = digest if number == len(pages) else _page_digest(digest, number)
        is_a_plot_of_its_own = reading.target.is_plot and len(pages) > 1
        target = Target(f"{reading.target.key}-{number}") if is_a_plot_of_its_own else reading.target
        figures.append(new(digest=own, suffix=".png", read=page.read_bytes, target=target))
    return _OpenedFile(reading, figures, [f"{path}: blank pages were left out ({listed(blanks)})."] * bool(blanks))


def _drawn(data: bytes, name: str, spool: Path) -> tuple[list[Path], list[int]]:
    """A file's figures, which wait on disk so that memory does not grow with the folder, and its blank pages."""
    images, pages, blanks = draw_file(data, name), [], []
    for number, image in enumerate(images, 1):
        try:
            picture = prepare(image, name)
        except BlankFigure:
            blanks.append(number)
            if len(blanks) == len(images):
                raise
        else:
            pages.append(spool / picture.figure.sent)
            pages[-1].write_bytes(picture.sent_bytes)
    return pages, blanks


def _page_digest(digest: str, number: int) -> str:
    return digest_of(f"{digest}/{number}".encode())


def _added_before(reading: FileReading, shelf: TaskShelf, digest: str) -> list[TaskResult]:
    """The results that this file, or the same plot in another format, became."""
    twins = (twin for twin in reading.file.twins if size_of(twin) <= limits.FIGURE_BYTES)
    for each in (digest, *(digest_of(read_bytes(twin, str(twin), limits.FIGURE_BYTES)) for twin in twins)):
        if last := _same_result(reading, shelf.with_digest(each)):
            earlier: list[TaskResult] = []
            for number in count(1):
                if not (page := _same_result(reading, shelf.with_digest(_page_digest(each, number)))):
                    return [*earlier, last]
                earlier.append(page)
    return []


def _same_result(reading: FileReading, alike: Sequence[TaskResult]) -> TaskResult | None:
    """Of the results with a file's bytes, the one that is its own."""
    target, name = reading.target, reading.file.path.name
    own = [result for result in alike if result.target == target or (result.target.is_plot and target.is_plot)]
    reread = [result for result in alike if not reading.is_target_given and is_other_reading(result, name, target)]
    return next(iter(own or reread), None)


def _passed_over(opened: Sequence[_OpenedFile], paths: Sequence[Path], others: Sequence[Path]) -> list[str]:
    """Refuses if any figure is at fault. What a folder merely holds beside its figures is a warning."""
    problems, no_figures, undrawn = [], list(others), {}
    has_figures = any(each.figures for each in opened)
    for each in opened:
        file = each.reading.file
        if isinstance(each.refusal, NotAFigure) and not file.is_named:
            no_figures.append(file.path)
        elif isinstance(each.refusal, MissingExtra):
            if file.is_named or not has_figures:
                raise each.refusal
            undrawn[file.path] = each.refusal
        elif each.refusal:
            problems.append(str(each.refusal))
    refuse_if_any(problems)
    if not has_figures:
        raise no_figure_in(paths, no_figures)
    warnings = [f"No {FORMATS} figure, so not added: {listed(sorted(no_figures))}."] if no_figures else []
    if undrawn:
        warnings.append(f"Not added: {listed(undrawn)}. {next(iter(undrawn.values()))}")
    return warnings + [warning for each in opened for warning in each.warnings]


def _order(reading: FileReading) -> tuple[object, ...]:
    """Of figures with one time, the last to be written is judged: a fit after its raw data, a copy after its first."""
    path = reading.file.path
    is_raw = bool(re.search(r"(?<![a-z])raw(?![a-z]|.*fit)", path.stem, re.IGNORECASE))
    return reading.measured, not is_raw, file_time(path), path.parent, len(path.stem), path.name


def _shelved(opened: _OpenedFile, shelf: TaskShelf, warnings: list[str]) -> Iterator[AddedResult]:
    reading, path = opened.reading, opened.reading.file.path
    for number, figure in enumerate(opened.figures, 1):
        if isinstance(figure, TaskResult):
            result, is_new = figure, False
            if result.target != reading.target and not reading.target.is_plot:
                warnings.append(
                    f"{path} was added before as {result.target}, and is left so. To make it {reading.target}, as its "
                    f"path reads now, delete {result.folder} and add it again."
                )
        else:
            alike = shelf.with_digest(figure.digest)
            result = shelf.add(figure) if not (own := _same_result(reading, alike)) else own
            is_new = not own
            if own and shelf.lacks_its_figure(own):
                shelf.put_back(own, figure)
                warnings.append(f"{own.figures[0]} was missing, and is there again. Commit it if Git lacks it.")
            if alike and is_new:
                warnings.append(
                    f"{path} is added as {result.target}, and the same figure is there as {alike[0].target}. "
                    f"If that is wrong, delete {alike[0].folder}."
                )
        yield AddedResult(
            id=result.id,
            task=reading.task,
            target=result.target.key,
            figure=str(path),
            folder=result.folder,
            is_new=is_new,
            is_archived=result.status == ARCHIVED,
            finished_at=result.finished_at,
            is_time_guessed=is_new and reading.time_source != "path",
            is_time_the_files=is_new and reading.time_source != "path" and reading.measured == file_time(path),
            is_target_guessed=is_new and reading.is_target_guessed,
            page=number if len(opened.figures) > 1 else None,
            also_saved_as=tuple(map(str, reading.file.twins)),
        )


def _doubts(results: list[AddedResult], readings: list[FileReading], shelves: dict[str, TaskShelf]) -> Iterator[str]:
    new = {result.figure for result in results if result.is_new}
    if unclear := [r for r in readings if r.time_source == "unclear" and str(r.file.path) in new]:
        taken = listed(f"{reading.file.path} ({reading.measured.astimezone():%Y-%m-%d})" for reading in unclear)
        yield (
            f"The date in {taken} could have the day or the month first, or a short year. The latest time that it can "
            f'be was taken. If that is wrong, {_REDO} a --pattern such as "*{{date:%d-%m-%Y}}*".'
        )
    targets = {(result.task, result.target) for result in results}
    latest = {(task, key): shelves[task].latest_of(Target(key)) for task, key in targets}
    if older := [r.source for r in results if (newest := latest[r.task, r.target]) and newest.id != r.id]:
        yield (
            f"A newer figure has the same target as {listed(older)}. "
            "`evaluate` judges the newest; --result picks another."
        )
    if guessed := [f"{result.source} ({Target(result.target)})" for result in results if result.is_target_guessed]:
        yield f"The target of {listed(guessed)} is a guess. If it is wrong, {_REDO} --target or --pattern."
    if unnamed := [result.source for result in results if Target(result.target).is_plot]:
        yield (
            f"No qubit is named by {listed(unnamed)}, so the file name is the target. To name one, {_REDO} "
            "--target or --pattern."
        )
