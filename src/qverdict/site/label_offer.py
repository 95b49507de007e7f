"""Chooses the figures that a task's Label page offers, and their order."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from qverdict.history import History
from qverdict.labelled_set import KnownResult, TaskResults
from qverdict.learned.likeness import unit_vectors
from qverdict.questions.table import answer_fields
from qverdict.records.encoding import DamagedRecord
from qverdict.records.knowledge import StatusNames
from qverdict.records.task_result import Figure
from qverdict.reports.consensus import readable_values
from qverdict.site.look_alikes import distances, grouped, most_novel

OFFERED = 120
# Features take time, so only this many of the newest are looked at, of figures with a label and of those without.
CONSIDERED = 240
_RECENT_RUNS = 12
_DOUBT_TITLES = ("Reviewers disagree", "Judges disagree")


@dataclass(frozen=True)
class Candidate:
    """A result whose figure can be labelled."""

    known: KnownResult
    figure: Figure

    @property
    def key(self) -> str:
        return self.known.result.judged(self.figure).key


@dataclass(frozen=True)
class FigureGroup:
    """Look-alikes, with why they are offered where they are."""

    title: str
    members: list[Candidate]


def offer(
    history: History,
    results: TaskResults,
    unlabelled: Sequence[Candidate],
    labelled: Sequence[Candidate],
    read: Callable[[Figure], bytes],
) -> list[FigureGroup]:
    """First those on which people or judges disagree, then those least like any that has a label."""
    if not unlabelled:
        return []
    known = [candidate.figure for candidate in labelled[:CONSIDERED]]
    every = unit_vectors([*(c.figure for c in unlabelled), *known], read, history.workspace.local_folder)
    vectors, known_vectors = every[: len(unlabelled)], every[len(unlabelled) :]
    split = _split_judges(history, results)

    def kind_of(row: int) -> int:
        candidate = unlabelled[row]
        return [candidate.known.settled.is_disputed, candidate.key in split, True].index(True)

    rows = sorted(most_novel(vectors, known_vectors, len(vectors)), key=kind_of)[:OFFERED]
    novelty = distances(vectors, known_vectors if known else vectors)
    novelty = novelty.min(axis=1) if known else novelty.mean(axis=1)
    # New is half as far again from every labelled figure as those usually are from their own nearest.
    among_known = distances(known_vectors, known_vectors)
    among_known.sort(axis=1)
    usual = float(np.median(among_known[:, 1])) if len(known) > 1 else None

    groups = []
    for kind in range(len(_DOUBT_TITLES) + 1):
        found = grouped(vectors, [row for row in rows if kind_of(row) == kind])
        for group in sorted(found, key=lambda group: -novelty[group].mean()):
            is_new = usual is not None and novelty[group].mean() > 1.5 * usual
            title = (*_DOUBT_TITLES, "Unlike any labelled" if is_new else "")[kind]
            groups.append(FigureGroup(title, [unlabelled[row] for row in group]))
    return groups


def _split_judges(history: History, results: TaskResults) -> set[str]:
    """The keys of the figures to which the latest runs of two models gave different statuses."""
    names = StatusNames.of(results.knowledge)
    said: dict[str, dict[str, str]] = {}
    for folder, _ in islice(history.store.runs_of(results.task), _RECENT_RUNS):
        with suppress(DamagedRecord):
            run = history.store.load(folder)
            plan, answers = run.plan, run.current_answers()
            for subject in plan.subjects:
                if status := answer_fields(readable_values(answers, subject.key))["status"]:
                    by_model = said.setdefault(plan.judged(subject).key, {})
                    by_model.setdefault(plan.settings.model.name, names.offered_as(status))
    return {key for key, by_model in said.items() if len(set(by_model.values())) > 1}
