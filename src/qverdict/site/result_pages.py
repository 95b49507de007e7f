"""A page for each task result: its evaluations in every run, newest first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, partial
from itertools import accumulate

import msgspec
from markupsafe import Markup

from qverdict.core.targets import Target
from qverdict.records.encoding import DamagedRecord
from qverdict.site import addresses
from qverdict.site.catalogue import Catalogue, RunCard
from qverdict.site.renderer import Renderer
from qverdict.site.run_pages import RunPages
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


def read_noted(store: Store, renderer: Renderer, budget: float) -> tuple[list[NoteSummary], int]:
    """The newest that fit, and how many do not."""

    def summary(folder: str, stamp: str) -> list[NoteSummary]:
        notes = notes_in(store, folder)[:_PER_PAGE]
        if not notes:
            return []
        weight = sum(_BYTES_PER_NOTE + sum(figure.size for figure in note.figures) for note in notes)
        note = notes[0]
        title = f"{note.task} of {Target(note.target)} on {note.chip}"
        return [NoteSummary(note.result_path, title, note.decision, note.created_at, weight, folder, stamp)]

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


def write_result_pages(
    store: Store,
    renderer: Renderer,
    catalogue: Catalogue,
    cards: Sequence[RunCard],
    run_pages: RunPages,
    noted: Sequence[NoteSummary],
) -> None:
    """Writes each result's pages. Pages are counted from the oldest run, so that a new run changes only the first."""
    entries_of = lru_cache(maxsize=3 * _PER_PAGE)(run_pages.entries_of)
    noted_by_path = {item.result_path: item for item in noted}

    def write(paths: list[str], page: _Page) -> None:
        runs, number = page.runs, page.number
        for path in paths:
            entries = [entries_of(run)[path] for run in reversed(runs)]
            has_notes = path in noted_by_path and not number
            renderer.page(
                addresses.result(path, number),
                " / ".join(path.split("/")[1:-1]),
                "result.html",
                head=Markup(entries[0][0]) if entries else None,
                lines=[Markup(line) for _, line in entries],
                notes=notes_in(store, noted_by_path[path].folder)[:_PER_PAGE] if has_notes else [],
                older=addresses.result(path, page.older) if page.older else None,
                newer=addresses.result(path, page.newer) if number else None,
            )

    groups = list(_results_by_history(catalogue, cards).items())
    judged = {path for _, paths in groups for path in paths}
    for history, paths in groups + [((), [path]) for path in noted_by_path if path not in judged]:
        for page in _pages(history):
            notes = [] if page.number else [noted_by_path.get(path) for path in paths]
            inputs = (paths, page, [run_pages.stamps[run] for run in page.runs], notes)
            renderer.site.unit(f"results {paths[0]} {page.number}", inputs, type(None), partial(write, paths, page))


def _results_by_history(catalogue: Catalogue, cards: Sequence[RunCard]) -> dict[tuple[str, ...], list[str]]:
    """Groups results by the runs that judged them, so that those runs are read once."""
    runs_of_batch: dict[str, list[RunCard]] = {}
    for card in cards:
        runs_of_batch.setdefault(card.batch, []).append(card)
    batches_of_result: dict[str, list[str]] = {}
    for batch, members in runs_of_batch.items():
        for item in catalogue.measured(members[0]):
            batches_of_result.setdefault(item.result_path, []).append(batch)
    results_of_batches: dict[tuple[str, ...], list[str]] = {}
    for path, batches in sorted(batches_of_result.items()):
        results_of_batches.setdefault(tuple(batches), []).append(path)

    def oldest_first(batches: tuple[str, ...]) -> tuple[str, ...]:
        judged = (card for batch in batches for card in runs_of_batch[batch])
        return tuple(card.id for card in sorted(judged, key=lambda card: card.created_at))

    return {oldest_first(batches): paths for batches, paths in results_of_batches.items()}
