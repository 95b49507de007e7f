"""A page for each task result: its evaluations in every run, newest first."""

from collections.abc import Sequence
from functools import lru_cache, partial

from markupsafe import Markup

from qverdict.site import addresses
from qverdict.site.catalogue import Card, Catalogue
from qverdict.site.rendering import Renderer
from qverdict.site.run_pages import RunPages

_PER_PAGE = 20


def write_result_pages(renderer: Renderer, catalogue: Catalogue, cards: Sequence[Card], run_pages: RunPages) -> None:
    """Pages are counted from the oldest run, so that a new run changes only the first."""
    entries_of = lru_cache(maxsize=3 * _PER_PAGE)(run_pages.entries_of)

    def write(paths: list[str], runs: list[str], number: int | None, older: int, newest_older: int) -> None:
        for path in paths:
            entries = [entries_of(run)[path] for run in reversed(runs)]
            renderer.page(
                addresses.result(path, number),
                " / ".join(path.split("/")[1:-1]),
                "result.html",
                head=Markup(entries[0][0]),
                lines=[Markup(line) for _, line in entries],
                older=addresses.result(path, older) if older else None,
                newer=number and addresses.result(path, number + 1 if number < newest_older else None),
            )

    for history, paths in _results_by_history(catalogue, cards).items():
        full_pages = max(0, len(history) // _PER_PAGE - 1)
        for number in (*range(1, full_pages + 1), None):
            runs = list(
                history[(number - 1) * _PER_PAGE : number * _PER_PAGE] if number else history[full_pages * _PER_PAGE :]
            )
            place = (number, number - 1 if number else full_pages, min(full_pages, (number or 0) + 1))
            inputs = (paths, [run_pages.stamps[run] for run in runs], runs, place)
            renderer.site.unit(f"results {paths[0]} {number}", inputs, type(None), partial(write, paths, runs, *place))


def _results_by_history(catalogue: Catalogue, cards: Sequence[Card]) -> dict[tuple[str, ...], list[str]]:
    """Results that the same runs judged are made together, so that those runs are read once."""
    runs_of_batch: dict[str, list[Card]] = {}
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
