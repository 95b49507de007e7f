"""Finds a task's results, and picks those that a run will judge."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from qverdict.core import limits
from qverdict.core.errors import Refusal, refuse_if_any
from qverdict.core.files import subfolders
from qverdict.core.layout import RESULT_FILE, TASK_RESULTS
from qverdict.core.targets import Target
from qverdict.core.wording import listed, suggestion
from qverdict.records.task_result import UNFINISHED, SkippedResult, TaskResult
from qverdict.results.portable_names import as_spelled_in, folded
from qverdict.results.result_folders import read_result
from qverdict.workspace.checkout import Workspace


@dataclass(frozen=True)
class Selection:
    """Which of a task's results a user wants judged."""

    chip: str | None = None
    targets: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    results: tuple[str, ...] = ()


class NothingSelected(Refusal):
    """A selection that leaves no result to judge."""


@dataclass(frozen=True)
class SelectedResults:
    """The results that a selection gives, and those that it skips."""

    chip: str
    results: list[TaskResult] = field(default_factory=list)
    skipped: list[SkippedResult] = field(default_factory=list)


def chips(workspace: Workspace) -> list[str]:
    return [folder.name for folder in subfolders(workspace.root / TASK_RESULTS)]


def chips_by_task(workspace: Workspace) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for chip in subfolders(workspace.root / TASK_RESULTS):
        for task in subfolders(chip):
            found.setdefault(task.name, []).append(chip.name)
    return found


def load_results(workspace: Workspace, chip: str, task: str) -> list[TaskResult]:
    """Every result of a task on a chip.

    Any broken file is refused, not passed over: it might be the latest result of its target.
    """
    results: dict[str, TaskResult] = {}
    problems = []
    for folder in subfolders(workspace.root / TASK_RESULTS / chip / task):
        path = f"{TASK_RESULTS}/{chip}/{task}/{folder.name}/{RESULT_FILE}"
        try:
            result = read_result(workspace.root, path)
        except Refusal as refusal:
            # Git leaves empty folders behind.
            if any(not entry.name.startswith(".") for entry in folder.iterdir()):
                problems.append(str(refusal))
            continue
        if (folded(result.chip), folded(result.task)) != (folded(chip), folded(task)):
            problems.append(f"{path}: says {result.task} on {result.chip}, unlike its folder. Mend it, or move it.")
        elif (first := results.setdefault(result.id, result)) is not result:
            problems.append(f"{path}: has the same `id` as {first.path}. Give each result its own.")
    refuse_if_any(problems)
    return list(results.values())


def select(workspace: Workspace, task: str, selection: Selection) -> SelectedResults:
    """The latest result of each target, unless results are named."""
    chip, results = _results_of_one_chip(workspace, task, selection)
    among = f"the {task} results of {chip}"
    known = {result.target for result in results}
    for typed in (*selection.targets, *selection.exclude):
        if Target.typed(typed) not in known:
            raise NothingSelected(f"There is no target {typed} in {among}. Choose from: {listed(sorted(known))}.")
    wanted = (set(map(Target.typed, selection.targets)) or known) - set(map(Target.typed, selection.exclude))
    by_target = _named(results, selection.results, among) if selection.results else latest_results(results)
    selected = SelectedResults(chip)
    for target in sorted(wanted & by_target.keys()):
        result = by_target[target]
        if reason := reason_to_skip(workspace, result):
            selected.skipped.append(SkippedResult(target.key, result.id, reason))
        else:
            selected.results.append(result)
    if len(selected.results) > limits.TARGETS_PER_RUN:
        raise Refusal(
            f"{len(selected.results):,} targets in {among} are over the limit of {limits.TARGETS_PER_RUN:,} for a run. "
            "Split them with --target or --exclude."
        )
    if not selected.results:
        reasons = listed(f"{Target(skipped.target)}: {skipped.reason}" for skipped in selected.skipped)
        raise NothingSelected(
            f"Nothing is left to evaluate in {among} ({reasons or 'the options exclude every target'})."
        )
    return selected


def _results_of_one_chip(workspace: Workspace, task: str, selection: Selection) -> tuple[str, list[TaskResult]]:
    candidates = chips_by_task(workspace).get(task, [])
    if not candidates:
        raise NothingSelected(
            f"{TASK_RESULTS}/ has no results of {task}. Add figures with `qverdict add FOLDER --task {task}`."
        )
    if selection.chip:
        if not (chip := as_spelled_in(selection.chip, candidates)):
            raise NothingSelected(
                f"There are no {task} results of the chip {selection.chip}. {suggestion(selection.chip, candidates)}"
            )
        candidates = [chip]
    if len(candidates) > 1 and selection.results:
        ids = set(selection.results)
        having = [chip for chip in candidates if ids & {result.id for result in load_results(workspace, chip, task)}]
        candidates = having or candidates
    if len(candidates) > 1:
        raise Refusal(f"Several chips have {task} results. Choose one with --chip: {listed(candidates)}.")
    return candidates[0], load_results(workspace, candidates[0], task)


def _named(results: list[TaskResult], ids: tuple[str, ...], among: str) -> dict[Target, TaskResult]:
    by_id = {result.id: result for result in results}
    by_target: dict[Target, TaskResult] = {}
    for name in ids:
        if name not in by_id:
            raise NothingSelected(f"There is no result {name} in {among}. {suggestion(name, by_id)}")
        other = by_target.setdefault(by_id[name].target, by_id[name])
        if other.id != name:
            raise Refusal(
                f"{other.id} and {name} are both results of {other.target}, "
                "and a run judges one result of each target. Evaluate them in two runs."
            )
    return by_target


def latest_results(results: list[TaskResult]) -> dict[Target, TaskResult]:
    def recency(result: TaskResult) -> tuple[datetime, int, str]:
        undated = datetime.max if result.status in UNFINISHED else datetime.min  # noqa: DTZ901
        return result.finished_at or undated.replace(tzinfo=UTC), len(result.id), result.id

    return {result.target: result for result in sorted(results, key=recency)}


def reason_to_skip(workspace: Workspace, result: TaskResult) -> str | None:
    if result.status in UNFINISHED:
        return f"the result is still {result.status}"
    if not result.figures:
        return "the result has no figure"
    missing = [path for path in result.figures if not (workspace.root / path).is_file()]
    return f"its figure {missing[0]} is missing" if missing else None
