"""Parts a task's labelled figures into those that a search may study, and those that only its proof sees."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from qverdict.core.errors import Refusal
from qverdict.core.wording import counted
from qverdict.labelled_set import KnownResult, TaskResults
from qverdict.learned.copy_finder import CopyFinder
from qverdict.records.search import DoubtedLabel
from qverdict.records.task_result import Figure
from qverdict.reports.score import FEWEST_DISCORDANT

FEWEST_STUDIED = 6


@dataclass(frozen=True)
class Split:
    """The two parts of a labelled set."""

    studied: list[KnownResult]  # in an order whose every start has the statuses as evenly as it can
    held_out: list[KnownResult]  # with the disputed ones, since the gate counts those
    near_copies: int
    disputed: list[DoubtedLabel]

    @property
    def labelled(self) -> int:
        return len(self.studied) + self.near_copies + sum(bool(known.status) for known in self.held_out)


def split_labelled(results: TaskResults) -> Split:
    """Refuses a set that is too small to show anything."""
    every = [known for known in results.labelled_or_doubted() if known.figure]
    held_out = [known for known in every if results.is_held_out(known.figure)]
    others = [known for known in every if not results.is_held_out(known.figure)]
    disputed = dict(_disputes(every))
    labelled = [known for known in others if known.status and known.result.path not in disputed]
    studied = _without_sight_of(held_out, labelled, results)
    split = Split(_evenly(studied), held_out, len(labelled) - len(studied), list(disputed.values()))
    _check_is_enough(results.task, split)
    return split


def _disputes(known: Sequence[KnownResult]) -> Iterator[tuple[str, DoubtedLabel]]:
    """By the result's path."""
    labels: dict[tuple[str, str], set[str]] = {}
    for one in known:
        statuses = labels.setdefault((one.figure.pixels if one.figure else "", one.result.panel), set())
        statuses.update(filter(None, [one.status]))
    for one in known:
        settled, statuses = one.settled, labels[one.figure.pixels if one.figure else "", one.result.panel]
        causes = {
            "reviewers dispute it": settled.is_disputed,
            f"a reviewer took it for {settled.overruled}": settled.overruled,
            f"the task has no status {settled.unknown_status}": settled.unknown_status and not one.status,
            f"the same figure is labelled {' and '.join(sorted(statuses))}": len(statuses) > 1,
        }
        if why := next((cause for cause, holds in causes.items() if holds), None):
            yield one.result.path, DoubtedLabel(one.result.id, one.status, why)


def _without_sight_of(
    held_out: Sequence[KnownResult], known: Sequence[KnownResult], results: TaskResults
) -> list[KnownResult]:
    """Those whose prompts show no held-out figure or near-copy of one, even as a reference."""
    opened = results.figures.open_all([one.result for one in known], lambda result: result.shown_figures)
    shown: list[list[Figure]] = []
    for found in opened:
        if isinstance(found, Refusal):
            raise found
        shown.append(found)
    if not (hidden := [one.figure for one in held_out if one.figure]):
        return list(known)
    folder = results.files.workspace.local_folder
    finder = CopyFinder(hidden, lambda figure: results.figures.content_of(figure.sent), folder, uses_weights=False)
    return [one for one, figures in zip(known, shown, strict=True) if not any(map(finder.copies_of, figures))]


def _evenly(known: Sequence[KnownResult]) -> list[KnownResult]:
    places, so_far = {}, Counter[str | None]()
    for one in sorted(known, key=lambda one: (one.figure.pixels if one.figure else "", one.result.path)):
        so_far[one.status] += 1
        places[one.result.path] = so_far[one.status], str(one.status)
    return sorted(known, key=lambda one: places[one.result.path])


def _check_is_enough(task: str, split: Split) -> None:
    studied, held_out = len(split.studied), sum(bool(known.status) for known in split.held_out)
    # A third of new labels fall among the held-out figures.
    more = max(3 * (FEWEST_DISCORDANT - held_out), math.ceil(1.5 * (FEWEST_STUDIED - studied)))
    if more > 0:
        raise Refusal(
            f"{task} has too few labels: {counted(studied, 'figure')} to study and {held_out} held out, where it takes "
            f"{FEWEST_STUDIED} to study and {FEWEST_DISCORDANT} held out. Label about {more} more, with "
            f"`qverdict label RESULT_ID --status CODE`; `qverdict results {task}` lists them."
        )
