"""A page for each task result: its figures, its notes, and its evaluations in every run, newest first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, partial
from itertools import accumulate
from pathlib import PurePosixPath

import msgspec
from markupsafe import Markup

from qverdict.core.targets import Target
from qverdict.history import History
from qverdict.records.encoding import DamagedRecord
from qverdict.records.note import Note
from qverdict.records.task_result import Figure, JudgedFigure, chip_of
from qverdict.site import addresses
from qverdict.site.catalogue import Catalogue, JudgedResult, RunCard, result_stamp
from qverdict.site.renderer import Renderer
from qverdict.site.run_pages import ResultEntry, RunPages
from qverdict.site.todays_results import TodaysResults
from qverdict.store.note_files import note_folders, notes_in
from qverdict.store.run_files import Store

_PER_PAGE = 20
_BYTES_PER_NOTE = 15_000


class NoteSummary(msgspec.Struct, frozen=True):
    """A task result that has AI review notes."""

    result_path: str
    title: str
    decision: str
    at: datetime
    weight: int
    folder: str
    stamp: str
    seen: JudgedResult  # by its newest note


def read_noted(store: Store, renderer: Renderer, budget: float) -> tuple[list[NoteSummary], int]:
    """The newest that fit, and how many do not."""

    def summary(folder: str, stamp: str) -> list[NoteSummary]:
        notes = notes_in(store, folder)
        if not notes:
            return []
        figures = {figure.sent: figure.size for note in notes for figure in note.figures}
        weight = _BYTES_PER_NOTE * len(notes) + sum(figures.values())
        note = notes[0]
        title = f"{note.task} of {Target(note.target)} on {note.chip}"
        pixels = note.figures[-1].pixels if note.figures else ""
        judged = JudgedFigure(task=note.task, target=note.target, pixels=pixels, result_path=note.result_path)
        seen = JudgedResult.of(judged, note.figures)
        return [NoteSummary(note.result_path, title, note.decision, note.created_at, weight, folder, stamp, seen)]

    found = []
    for folder, stamp in note_folders(store).items():
        try:
            found += renderer.site.unit(f"notes {folder}", stamp, list[NoteSummary], partial(summary, folder, stamp))
        except DamagedRecord as damage:
            renderer.note_damage(str(damage))
    newest_first = sorted(found, key=lambda noted: noted.at, reverse=True)
    fitting = sum(total <= budget for total in accumulate(noted.weight for noted in newest_first))
    return newest_first[:fitting], len(newest_first) - fitting


@dataclass(frozen=True)
class _Page:
    """One page of a result's evaluations. Older pages are numbered from 1, and the front page has no number."""

    number: int | None
    runs: Sequence[str]
    older: int  # 0 where there is none
    newer: int | None


def _pages(runs: Sequence[str]) -> Iterator[_Page]:
    last = max(0, len(runs) // _PER_PAGE - 1)
    for number in range(1, last + 1):
        on_page = runs[(number - 1) * _PER_PAGE : number * _PER_PAGE]
        yield _Page(number, on_page, older=number - 1, newer=number + 1 if number < last else None)
    yield _Page(None, runs[last * _PER_PAGE :], older=last, newer=None)


@dataclass(frozen=True)
class _Head:
    """The top of a result's page."""

    figures: list[tuple[Figure, str | None]]  # each with its address; the judged one last
    facts: Markup
    is_replaced: bool = False  # by a figure that the site may not show


def write_result_pages(
    history: History,
    renderer: Renderer,
    catalogue: Catalogue,
    cards: Sequence[RunCard],
    run_pages: RunPages,
    noted: Sequence[NoteSummary],
) -> None:
    """Writes each result's pages. Pages are counted from the oldest run, so that a new run changes only the first."""
    entries_of = lru_cache(maxsize=3 * _PER_PAGE)(run_pages.entries_of)
    noted_by_path = {item.result_path: item for item in noted}
    measured = (item for items in catalogue.measured_by_set(cards).values() for item in items)
    seen = [*(item.seen for item in noted), *measured]
    judged_at = {item.result_path: item.judged for item in seen}
    part = partial(renderer.part, of="result_parts.html")

    def write(paths: list[str], page: _Page) -> None:
        runs, number = page.runs, page.number
        for path in paths:
            entries = [entries_of(run)[path] for run in reversed(runs)]
            notes = notes_in(history.store, noted_by_path[path].folder) if path in noted_by_path and not number else []
            head = _head(path, entries, notes, run_pages.todays_results, renderer)
            shown = head.figures[-1][0] if head.figures else None
            renderer.page(
                addresses.result(path, number),
                f"{judged_at[path].task} of {Target(judged_at[path].target).label}",
                "result.html",
                chip=chip_of(path),
                head=part("head", head),
                shown=shown,
                lines=[part("about", entry.figures, shown, Markup(entry.line)) for entry in entries],
                notes=notes,
                older=addresses.result(path, page.older) if page.older else None,
                newer=addresses.result(path, page.newer) if number else None,
            )

    def notes_stamp(path: str) -> object:
        item = noted_by_path.get(path)
        return item and (item, result_stamp(history, catalogue, item.seen))

    groups = list(_results_by_history(catalogue, cards).items())
    judged = {path for _, paths in groups for path in paths}
    for runs, paths in groups + [((), [path]) for path in noted_by_path if path not in judged]:
        for page in _pages(runs):
            notes = [] if page.number else [notes_stamp(path) for path in paths]
            inputs = (paths, page, [run_pages.stamps[run] for run in page.runs], notes)
            renderer.site.unit(f"results {paths[0]} {page.number}", inputs, type(None), partial(write, paths, page))


def _head(
    path: str, entries: list[ResultEntry], notes: list[Note], results: TodaysResults, renderer: Renderer
) -> _Head:
    """The result as it is today. If it is gone, or Git ignores what no record has, it is as it was last seen."""
    last_seen = entries[0].figures if entries else notes[0].figures
    recorded = {figure.pixels: figure for figure in last_seen}
    today = results.at(path)
    has_more = bool(today and any(figure.pixels not in recorded for figure in today.figures))
    if has_more:
        # No stamp covers those files, nor whether Git ignores them.
        renderer.site.redo_next_time()
    if not today or (has_more and results.is_private(today)):
        is_replaced = bool(last_seen) and results.has_lost(path, last_seen[-1])
        figures = [(figure, renderer.figure_url(figure)) for figure in last_seen]
        return _Head(figures, Markup(entries[0].facts if entries else ""), is_replaced)

    def url_of(figure: Figure) -> str | None:
        if figure.pixels in recorded:
            return renderer.figure_url(recorded[figure.pixels])
        return renderer.file_url("figures", results.image_of(today, figure), PurePosixPath(figure.sent).suffix)

    figures = [(figure, url_of(figure)) for figure in today.figures]
    if entries and last_seen[-1].pixels == today.figures[-1].pixels:
        return _Head(figures, Markup(entries[0].facts))
    settled, result = results.label_of(today), today.result
    facts = renderer.part("facts", result, result.id, settled.label, settled.is_disputed, of="result_parts.html")
    return _Head(figures, facts)


def _results_by_history(catalogue: Catalogue, cards: Sequence[RunCard]) -> dict[tuple[str, ...], list[str]]:
    """Groups results by the runs that judged them, so that those runs are read once."""
    runs_of_set: dict[str, list[RunCard]] = {}
    for card in cards:
        runs_of_set.setdefault(card.result_set, []).append(card)
    sets_of_result: dict[str, list[str]] = {}
    for result_set, members in runs_of_set.items():
        for item in catalogue.measured(members[0]):
            sets_of_result.setdefault(item.result_path, []).append(result_set)
    results_of_sets: dict[tuple[str, ...], list[str]] = {}
    for path, result_sets in sorted(sets_of_result.items()):
        results_of_sets.setdefault(tuple(result_sets), []).append(path)

    def oldest_first(result_sets: tuple[str, ...]) -> tuple[str, ...]:
        judged = (card for result_set in result_sets for card in runs_of_set[result_set])
        return tuple(card.id for card in sorted(judged, key=lambda card: card.created_at))

    return {oldest_first(result_sets): paths for result_sets, paths in results_of_sets.items()}
