"""The search page: one list of everything on the site, which the browser narrows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

from qverdict.core.targets import Target
from qverdict.core.wording import counted, listed, time_text
from qverdict.records.task_result import chip_of
from qverdict.reports.chip_report import ChipReport
from qverdict.runner.previews import CheckedTask
from qverdict.site import addresses
from qverdict.site.catalogue import Catalogue, RunCard
from qverdict.site.listed_runs import ListedRun
from qverdict.site.renderer import Renderer
from qverdict.site.result_pages import NoteSummary
from qverdict.site.tried_drafts import OpenDraft


@dataclass(frozen=True)
class HeldTargets:
    """Which targets each run holds, and which have a page. Most runs hold the same ones, so each set is kept once."""

    sets: list[tuple[tuple[str, str], ...]]  # of chips and targets' keys
    set_of_run: dict[str, int]
    with_pages: list[tuple[str, str]]

    @classmethod
    def of(cls, catalogue: Catalogue, cards: Sequence[RunCard], chips: Sequence[ChipReport]) -> "HeldTargets":
        numbers: dict[tuple[tuple[str, str], ...], int] = {}
        number_of = {}
        for result_set, items in catalogue.measured_by_set(cards).items():
            held = {(chip_of(item.result_path), item.judged.target) for item in items}
            number_of[result_set] = numbers.setdefault(tuple(sorted(held)), len(numbers))
        with_pages = sorted({(report.chip, cell.target) for report in chips for cell in report.cells})
        return cls(list(numbers), {card.id: number_of[card.result_set] for card in cards}, with_pages)


@dataclass(frozen=True)
class SearchEntry:
    """One line of the list."""

    kind: str
    title: str
    detail: str
    address: str
    data: dict[str, str | int] = field(default_factory=dict)  # what search.js matches beside the text


def write_search(
    renderer: Renderer,
    runs: Sequence[ListedRun],
    tasks: Sequence[CheckedTask],
    drafts: Sequence[OpenDraft],
    noted: Sequence[NoteSummary],
    held: HeldTargets,
) -> None:
    branches = [draft.branch for draft in drafts]
    entries = [
        *_tasks_and_statuses(tasks, runs),
        *(
            SearchEntry("Draft", branch.name, listed(branch.changes), addresses.draft(branch.name))
            for branch in branches
        ),
        *_targets(runs, held),
        *(SearchEntry("Note", n.title, f"AI review: {n.decision}", addresses.result(n.result_path)) for n in noted),
        *(_run(run, held) for run in runs),
    ]
    sets = [{_spelling(Target(key)): key for _, key in targets} for targets in held.sets]
    renderer.page("search/index.html", "Search", "search.html", entries=entries, target_sets=sets)


def _tasks_and_statuses(tasks: Sequence[CheckedTask], runs: Sequence[ListedRun]) -> Iterator[SearchEntry]:
    for task in tasks:
        yield SearchEntry("Task", task.task, task.category or "", addresses.task(task.task))
    for name in sorted({run.task for run in runs} - {task.task for task in tasks}):
        yield SearchEntry("Task", name, "no knowledge yet", f"{addresses.RUNS}?task={quote(name)}")
    for task in tasks:
        for code in task.statuses:
            yield SearchEntry("Status", code, task.task, f"{addresses.task(task.task)}#statuses")


def _targets(runs: Sequence[ListedRun], held: HeldTargets) -> Iterator[SearchEntry]:
    by_set: dict[int, list[ListedRun]] = {}
    for run in runs:
        by_set.setdefault(held.set_of_run[run.id], []).append(run)
    with_pages = [(Target(key), chip) for chip, key in held.with_pages]
    holders: dict[tuple[Target, str], list[ListedRun]] = {place: [] for place in with_pages}
    has_page = set(with_pages)
    for number, its_runs in by_set.items():
        for chip, key in held.sets[number]:
            holders.setdefault((Target(key), chip), []).extend(its_runs)
    for (target, chip), its_runs in sorted(holders.items()):
        # One whose results are gone is left only in its runs.
        address = addresses.qubit(chip, target) if (target, chip) in has_page else addresses.run(its_runs[0].id)
        detail = f"on {chip}, in {counted(len(its_runs), 'run')}" if its_runs else f"on {chip}, not judged yet"
        yield SearchEntry(target.kind.capitalize(), target.label, detail, address, {"target": _spelling(target)})


def _run(run: ListedRun, held: HeldTargets) -> SearchEntry:
    found = ", ".join(f"{count} {status}" for status, count in run.statuses.items())
    detail = " · ".join(filter(None, (run.chip, run.judge, run.knowledge, found)))
    data: dict[str, str | int] = {"run": run.id, "set": held.set_of_run[run.id]}
    return SearchEntry("Run", f"{run.task}, {time_text(run.created_at)}", detail, addresses.run(run.id), data)


def _spelling(target: Target) -> str:
    """What search.js makes of every way to type the target."""
    return target.name.casefold() if target.is_plot else target.identity
