"""What a loose figure's path says of it: its task, its target and its time, and which of those are guesses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from qverdict.core.errors import Refusal, refuse_if_any
from qverdict.core.files import check_name_is_text
from qverdict.core.targets import HOW_TO_WRITE, Target
from qverdict.results.adding.figure_files import FigureFile
from qverdict.results.adding.measurement_time import TimeSource, measured_at
from qverdict.results.adding.name_patterns import NamePattern, PathFacts
from qverdict.results.adding.target_names import NamedTarget, TargetFinder, settled, targets_on
from qverdict.results.portable_names import as_spelled_in, task_folder_name
from qverdict.results.result_files import ResultFiles
from qverdict.results.topology import load_topology
from qverdict.workspace.checkout import Workspace

_LONGEST_PLOT_NAME = 190


@dataclass(frozen=True)
class FileReading:
    """One file's task, target and time."""

    file: FigureFile
    task: str
    target: Target
    is_target_given: bool  # by the user, outright or with a pattern
    is_target_guessed: bool
    measured: datetime
    time_source: TimeSource


def given_target(typed: str | int | None) -> Target | None:
    if typed is None or typed == "":
        return None
    if not (target := Target.parse(str(typed))):
        raise Refusal(f"--target {typed}: write {HOW_TO_WRITE}.")
    return target


def read_paths(
    workspace: Workspace,
    files: Sequence[FigureFile],
    chip: str,
    given: PathFacts,
    pattern: NamePattern | None = None,
    known_tasks: Sequence[str] = (),
) -> list[FileReading]:
    """What is given wins over the pattern, and that over the usual rules. A file that it does not match is left out."""
    facts, problems = {}, []
    for file in files:
        try:
            check_name_is_text(str(file.path))
            if read := pattern.read(Path.cwd() / file.path) if pattern else PathFacts():
                task = given.task or as_spelled_in(str(read.task), known_tasks) or str(read.task)
                facts[file] = PathFacts(task, given.target or read.target, given.measured or read.measured)
        except Refusal as refusal:
            problems.append(str(refusal))
    refuse_if_any(problems)
    tasks: dict[str | None, str] = {}
    for task in dict.fromkeys(str(read.task) for read in facts.values()):
        tasks[task] = as_spelled_in(task, tasks.values()) or task_folder_name(workspace.root, chip, task)
    found = _targets(workspace, chip, {file: tasks[read.task] for file, read in facts.items() if not read.target})
    readings = []
    for file, read in facts.items():
        named = NamedTarget(read.target) if read.target else found[file]
        when = measured_at(file.path, file.own_path, read.measured)
        when = (given.measured, "path") if given.measured else when
        readings.append(FileReading(file, tasks[read.task], named.target, bool(read.target), named.is_guess, *when))
    return readings


def _targets(workspace: Workspace, chip: str, task_of: dict[FigureFile, str]) -> dict[FigureFile, NamedTarget]:
    if not task_of:
        return {}
    by_task = targets_on(ResultFiles(workspace), chip)
    try:
        topology = load_topology(workspace, chip)
    # A fault in the map is no reason to turn figures away.
    except Refusal:
        topology = None
    known = [*(topology.positions if topology else ()), *(target for each in by_task.values() for target in each)]
    finder = TargetFinder(dict.fromkeys(known), chip)
    found = {file: _in_path(finder, file) for file in task_of}
    # What these files name for certain counts as it would have, had they been added first.
    certain = [named.target for named in found.values() if not named.is_guess]
    finder = TargetFinder(dict.fromkeys([*known, *certain]), chip)
    for file in [file for file, named in found.items() if named.is_guess]:
        if (again := _in_path(finder, file)).target == found[file].target:
            found[file] = again
    for file, named in found.items():
        if not named.or_coupling:
            by_task.setdefault(task_of[file], []).append(named.target)
    return {
        file: settled(named, f"{task_of[file]} {file.path.stem}", by_task.get(task_of[file], []), topology)
        for file, named in found.items()
    }


def _in_path(finder: TargetFinder, file: FigureFile) -> NamedTarget:
    folders = file.own_path.parent.parts
    typed = folders[max(0, len(folders) - sum(part != ".." for part in file.path.parent.parts)) :]
    if named := finder.in_path(file.path.stem, typed):
        return named
    # The user did not name the folders further up, and may not have them in mind.
    if named := finder.in_path(file.path.stem, folders):
        return replace(named, is_guess=True)
    return NamedTarget(Target.of_plot(str(file.relative.with_suffix(""))[-_LONGEST_PLOT_NAME:]))
