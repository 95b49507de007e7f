"""Chooses the figures that a task's Label page offers, and their order."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from qverdict.core.errors import Refusal
from qverdict.history import History
from qverdict.labelled_set import KnownResult, TaskResults
from qverdict.learned.feature_cache import announce_new_figures
from qverdict.learned.likeness import unit_vectors
from qverdict.questions.table import answer_fields
from qverdict.records.encoding import DamagedRecord
from qverdict.records.knowledge import StatusNames
from qverdict.records.run import Subject
from qverdict.records.task_result import Figure
from qverdict.reports.consensus import readable_values
from qverdict.second_opinions import second_opinions, uses_image_model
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
    figures, uses_weights = [*(c.figure for c in unlabelled), *known], uses_image_model(history, results.task)
    if uses_weights:
        announce_new_figures(results.task, figures, history.workspace.local_folder)
    every = unit_vectors(figures, read, history.workspace.local_folder, uses_weights=uses_weights)
    vectors, known_vectors = every[: len(unlabelled)], every[len(unlabelled) :]
    split = _split_judges(history, results, {candidate.key for candidate in unlabelled})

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


def _split_judges(history: History, results: TaskResults, keys: set[str]) -> set[str]:
    """Those of some figures to which the latest runs of two models, or one and a second opinion, give two statuses."""
    names = StatusNames.of(results.knowledge)
    said: dict[str, dict[str, str]] = {}
    by_a_model: dict[str, tuple[Subject, str]] = {}
    for folder, _ in islice(history.store.runs_of(results.task), _RECENT_RUNS):
        with suppress(DamagedRecord):
            run = history.store.load(folder)
            plan, answers = run.plan, run.current_answers()
            for subject in plan.subjects:
                key = plan.judged(subject).key
                if key in keys and (status := answer_fields(readable_values(answers, subject.key))["status"]):
                    said.setdefault(key, {}).setdefault(plan.settings.model.name, names.offered_as(status))
                    if not plan.settings.model.is_learned:
                        by_a_model.setdefault(key, (subject, status))
    split = {key for key, by_model in said.items() if len(set(by_model.values())) > 1}
    with suppress(Refusal):
        opinions = second_opinions(history, results.task, list(by_a_model.values()))
        split.update(key for key, opinion in zip(by_a_model, opinions, strict=True) if opinion)
    return split
