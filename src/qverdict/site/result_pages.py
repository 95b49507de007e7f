"""A page for each task result: its evaluations in every run, newest first."""

from collections.abc import Sequence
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


class NotedResult(msgspec.Struct, frozen=True):
    """A task result that has AI review notes."""

    result_path: str
    title: str
    decision: str
    at: datetime
    weight: int
    folder: str
    stamp: str


def read_noted(store: Store, renderer: Renderer, budget: float) -> tuple[list[NotedResult], int]:
    """The newest that fit, and how many do not."""

    def summary(folder: str, stamp: str) -> list[NotedResult]:
        notes = notes_in(store, folder)[:_PER_PAGE]
        if not notes:
            return []
        weight = sum(_BYTES_PER_NOTE + sum(figure.size for figure in note.figures) for note in notes)
        note = notes[0]
        title = f"{note.task} of {Target(note.target)} on {note.chip}"
        return [NotedResult(note.result_path, title, note.decision, note.created_at, weight, folder, stamp)]

    found = []
    for folder, stamp in note_folders(store).items():
        try:
            found += renderer.site.unit(f"notes {folder}", stamp, list[NotedResult], partial(summary, folder, stamp))
        except DamagedRecord as damage:
            renderer.note_damage(str(damage))
    newest_first = sorted(found, key=lambda noted: noted.at, reverse=True)
    fitting = sum(total <= budget for total in accumulate(noted.weight for noted in newest_first))
    return newest_first[:fitting], len(newest_first) - fitting


def write_result_pages(
    store: Store,
    renderer: Renderer,
    catalogue: Catalogue,
    cards: Sequence[RunCard],
    run_pages: RunPages,
    noted: Sequence[NotedResult],
) -> None:
    """Writes each result's pages. Pages are counted from the oldest run, so that a new run changes only the first."""
    entries_of = lru_cache(maxsize=3 * _PER_PAGE)(run_pages.entries_of)
    noted_by_path = {item.result_path: item for item in noted}

    def write(paths: list[str], runs: list[str], number: int | None, older: int, next_newer: int) -> None:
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
                older=addresses.result(path, older) if older else None,
                newer=number and addresses.result(path, next_newer if number < next_newer else None),
            )

    groups = list(_results_by_history(catalogue, cards).items())
    judged = {path for _, paths in groups for path in paths}
    for history, paths in groups + [((), [path]) for path in noted_by_path if path not in judged]:
        full_pages = max(0, len(history) // _PER_PAGE - 1)
        for number in (*range(1, full_pages + 1), None):
            runs = list(
                history[(number - 1) * _PER_PAGE : number * _PER_PAGE] if number else history[full_pages * _PER_PAGE :]
            )
            place = (number, number - 1 if number else full_pages, min(full_pages, (number or 0) + 1))
            notes = [] if number else [noted_by_path.get(path) for path in paths]
            inputs = (paths, [run_pages.stamps[run] for run in runs], runs, place, notes)
            renderer.site.unit(f"results {paths[0]} {number}", inputs, type(None), partial(write, paths, runs, *place))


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
