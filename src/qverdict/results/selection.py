"""Picks the results that a run will judge."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.layout import TASK_RESULTS
from qverdict.core.targets import Target
from qverdict.core.wording import listed, suggestion
from qverdict.records.task_result import UNFINISHED, SkippedResult, TaskResult, chip_of
from qverdict.results.portable_names import as_spelled_in
from qverdict.results.result_files import ResultFiles
from qverdict.results.result_index import ResultHeading, ResultIndex


@dataclass(frozen=True)
class Selection:
    """Which of a task's results a user wants judged. A result's id does for a target."""

    chip: str | None = None
    targets: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    results: tuple[str, ...] = ()
    labelled: bool = False  # all that have a label, in place of the latest


class NothingSelected(Refusal):
    """A selection that leaves no result to judge."""


@dataclass(frozen=True)
class SelectedResults:
    """The results that a selection gives, and those that it skips."""

    results: list[TaskResult] = field(default_factory=list)
    skipped: list[SkippedResult] = field(default_factory=list)

    @property
    def chips(self) -> str:
        return ", ".join(dict.fromkeys(chip_of(result.path) for result in self.results))


def select_latest(files: ResultFiles, task: str, selection: Selection) -> SelectedResults:
    """The latest result of each target of one chip, unless results are named."""
    chips = chips_with(files, task, selection.chip)
    if len(chips) > 1 and not selection.results:
        raise Refusal(f"Several chips have {task} results. Choose one with --chip: {listed(chips)}.")
    index, names = ResultIndex(files), (*selection.targets, *selection.exclude)
    headings = [heading for chip in chips for heading in index.headings(chip, task)]
    latest = {(chip_of(each.folder), each.target): each.folder for each in sorted(headings, key=recency)}.values()
    # No other can be chosen, or left out by name.
    folders = {*latest, *(each.folder for name in names for each in headings if name.endswith(each.id))}
    results = index.open(each for each in headings if selection.results or each.folder in folders)
    return narrowed(files, task, results, latest_on_each_chip(results), selection)


def narrowed(
    files: ResultFiles, task: str, results: Sequence[TaskResult], usual: Iterable[TaskResult], selection: Selection
) -> SelectedResults:
    """The usual ones among a task's results, as the user's options narrow or replace them."""
    chips = chips_with(files, task, selection.chip)
    among = f"the {task} results of {listed(chips)}"
    results = [result for result in results if chip_of(result.path) in chips]
    chosen = [named_result(results, name, among) for name in selection.results]
    chosen = chosen or [result for result in usual if chip_of(result.path) in chips]
    if selection.targets:
        targets, named = _targets_and_results(results, selection.targets, among)
        chosen = [result for result in chosen if result.target in targets] + named
    targets, named = _targets_and_results(results, selection.exclude, among)
    kept = {result.path: result for result in chosen if result.target not in targets and result not in named}

    selected = SelectedResults()
    for result in sorted(kept.values(), key=in_reading_order):
        if reason := reason_to_skip(files, result):
            selected.skipped.append(SkippedResult(result.target.key, result.id, reason))
        else:
            selected.results.append(result)
    if len(selected.results) > limits.TARGETS_PER_RUN:
        raise Refusal(
            f"{len(selected.results):,} targets in {among} are over the limit of {limits.TARGETS_PER_RUN:,} for a run. "
            "Split them with --target or --exclude."
        )
    if not selected.results:
        reasons = listed(f"{Target(skipped.target)}: {skipped.reason}" for skipped in selected.skipped)
        lacks_a_file = not all(files.is_file(figure) for result in kept.values() for figure in result.figures)
        cure = " Push the figures from the clone that has them, or add them again." if lacks_a_file else ""
        raise NothingSelected(
            f"Nothing is left to evaluate in {among} ({reasons or 'the options exclude every target'}).{cure}"
        )
    return selected


def chips_with(files: ResultFiles, task: str, typed_chip: str | None = None) -> list[str]:
    """The chips that have results of a task, or the one that the user names."""
    chips = files.chips_by_task().get(task, [])
    if not chips:
        raise NothingSelected(
            f"{TASK_RESULTS}/ has no results of {task}. Add figures with `qverdict add FOLDER --task {task}`."
        )
    if not typed_chip:
        return chips
    if not (chip := as_spelled_in(typed_chip, chips)):
        raise NothingSelected(f"There are no {task} results of the chip {typed_chip}. {suggestion(typed_chip, chips)}")
    return [chip]


def has_name(result: TaskResult, name: str) -> bool:
    """Whether this is the result's id, alone or after its chip, its task, or both."""
    if not name.endswith(result.id):
        return False
    chip = chip_of(result.path)
    return name.removesuffix(result.id) in ("", f"{chip}/", f"{result.task}/", f"{chip}/{result.task}/")


def named_result(results: Sequence[TaskResult], name: str, among: str) -> TaskResult:
    found = [result for result in results if has_name(result, name)]
    if not found:
        raise NothingSelected(f"There is no result {name} in {among}. {suggestion(name, (r.id for r in results))}")
    if len(found) > 1:
        choices = listed(f"{chip_of(result.path)}/{result.task}/{result.id}" for result in found)
        raise Refusal(f"Several results have the id {name}. Choose one: {choices}.")
    return found[0]


def _targets_and_results(
    results: Sequence[TaskResult], names: Sequence[str], among: str
) -> tuple[set[Target], list[TaskResult]]:
    known = {result.target for result in results}
    targets, named = set(), []
    for name in names:
        if target := Target.among(name, known):
            targets.add(target)
        elif any(has_name(result, name) for result in results):
            named.append(named_result(results, name, among))
        else:
            raise NothingSelected(f"There is no target {name} in {among}. Choose from: {listed(sorted(known))}.")
    return targets, named


def recency(result: TaskResult | ResultHeading) -> tuple[datetime, int, str]:
    undated = datetime.max if result.status in UNFINISHED else datetime.min  # noqa: DTZ901
    return result.finished_at or undated.replace(tzinfo=UTC), len(result.id), result.id


def in_reading_order(result: TaskResult) -> tuple[str, str, tuple[datetime, int, str]]:
    return chip_of(result.path), result.target.sort_key, recency(result)


def latest_results(results: Iterable[TaskResult]) -> dict[Target, TaskResult]:
    """The latest of each target, among results of one chip."""
    return {result.target: result for result in sorted(results, key=recency)}


def latest_on_each_chip(results: Iterable[TaskResult]) -> list[TaskResult]:
    return list({(chip_of(result.path), result.target): result for result in sorted(results, key=recency)}.values())


def reason_to_skip(files: ResultFiles, result: TaskResult) -> str | None:
    if result.status in UNFINISHED:
        return f"the result is still {result.status}"
    if not result.figures:
        return "the result has no figure"
    missing = [path for path in result.figures if not files.is_file(path)]
    return f"its figure {missing[0]} is missing" if missing else None
