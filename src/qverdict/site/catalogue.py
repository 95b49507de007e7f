"""The few facts about every run that decide which pages there are, and when they are out of date."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, partial

import msgspec

from qverdict.core.files import stamp
from qverdict.core.hashing import sha256_of_json
from qverdict.history import History, branch_of
from qverdict.records.encoding import DamagedRecord
from qverdict.records.run import Plan
from qverdict.records.task_result import Figure, JudgedFigure
from qverdict.records.verdict import PullLink
from qverdict.reports.evaluator import stalls_at
from qverdict.site.renderer import Renderer
from qverdict.site.site_folder import SiteFolder
from qverdict.store.pull_links import linked_pulls, links_of
from qverdict.store.record_paths import RunFolder
from qverdict.store.run_files import Store
from qverdict.store.verdict_files import figure_folder

# What one target adds to the site besides its answers and prompts, and how often its answers are shown.
_BYTES_PER_TARGET = 14_000
_COPIES_OF_AN_ANSWER = 4


class JudgedResult(msgspec.Struct, frozen=True, array_like=True):
    """The files that one result's pages depend on."""

    result_path: str
    judged: JudgedFigure
    figures: tuple[tuple[str, str, int], ...]  # path, content name, size

    @classmethod
    def of(cls, judged: JudgedFigure, figures: Sequence[Figure]) -> "JudgedResult":
        return cls(judged.result_path, judged, tuple((figure.path, figure.sent, figure.size) for figure in figures))


class RunCard(msgspec.Struct, frozen=True):
    """The few facts about a run that decide which pages it has."""

    id: str
    task: str
    chip: str
    created_at: datetime
    stalls_at: datetime | None  # None if nothing in it is waited for
    branch: str | None
    compared_with: str | None
    reused_from: list[str]
    weight: int  # a guess at the bytes of its pages
    result_set: str  # alike for runs of the same results

    def has_stalled(self, now: datetime | None) -> bool:
        return bool(self.stalls_at and now and now >= self.stalls_at)


@dataclass
class Catalogue:
    """The cards of all runs, and the stamps that show when their pages are out of date."""

    store: Store
    site: SiteFolder
    cards: dict[str, RunCard] = field(default_factory=dict)  # newest first
    folders: dict[str, RunFolder] = field(default_factory=dict)
    stamps: dict[str, str] = field(default_factory=dict)
    reviewed: set[str] = field(default_factory=set)
    pulls: dict[str, PullLink] = field(default_factory=dict)  # by run
    verdict_stamps: dict[str, str] = field(default_factory=dict)
    _measured: dict[str, list[JudgedResult]] = field(default_factory=dict)

    def measured(self, card: RunCard) -> list[JudgedResult]:
        if card.result_set not in self._measured:
            self._measured[card.result_set] = self.site.unit(
                f"measured {card.result_set}",
                (),
                list[JudgedResult],
                lambda: _measured_in(self.store.plan(self.folders[card.id])),
            )
        return self._measured[card.result_set]

    def measured_by_set(self, cards: Iterable[RunCard]) -> dict[str, list[JudgedResult]]:
        """The results of these runs, once for each `result_set`."""
        return {card.result_set: self.measured(card) for card in cards}


def read_catalogue(history: History, renderer: Renderer) -> Catalogue:
    store, site = history.store, renderer.site
    catalogue = Catalogue(store, site)
    for folder in store.folders():
        try:
            catalogue.stamps[folder.id] = store.stamp(folder)
            card = site.unit(f"card {folder.id}", catalogue.stamps[folder.id], RunCard, partial(_card, history, folder))
            catalogue.cards[folder.id], catalogue.folders[folder.id] = card, folder
        except DamagedRecord as damage:
            renderer.note_damage(str(damage))

    catalogue.verdict_stamps = history.verdicts.stamps()

    def reviewed_runs(group: list[str]) -> tuple[list[str], list[str]]:
        before = len(history.verdicts.damaged)
        runs = {verdict.run for folder in group for verdict in history.verdicts.in_folder(folder)}
        return sorted(runs), history.verdicts.damaged[before:]

    groups: dict[str, list[str]] = {}
    for name in catalogue.verdict_stamps:
        groups.setdefault(name.rpartition("/")[0], []).append(name)
    for name, group in groups.items():
        inputs = [(folder, catalogue.verdict_stamps[folder]) for folder in group]
        runs, damaged = site.unit(name, inputs, tuple[list[str], list[str]], partial(reviewed_runs, group))
        catalogue.reviewed.update(runs)
        renderer.damaged.update(dict.fromkeys(damaged))
    for task in {card.task for card in catalogue.cards.values()}:
        history.labels.of_task(task)
    for problem in history.labels.damaged:
        renderer.note_damage(problem)
    for pull in linked_pulls(store):
        try:
            for link in links_of(store, pull):
                if link.role != "reviewed" and link.url.startswith(("https://", "http://")):
                    catalogue.pulls[link.run] = link
        except DamagedRecord as damage:
            renderer.note_damage(str(damage))
    return catalogue


def choose_runs(catalogue: Catalogue, open_drafts: Collection[str], budget: float) -> list[RunCard]:
    """The runs that fit on the site, newest first.

    Room goes first to those of open drafts, then to the latest few, reviewed ones, and other recent ones.
    """
    cards = list(catalogue.cards.values())
    by_priority = [
        *(card for card in cards if card.branch in open_drafts),
        *cards[:20],
        *(card for card in cards if card.id in catalogue.reviewed),
        *cards,
    ]
    chosen: set[str] = set()
    result_sets: set[str] = set()
    figures: set[str] = set()
    for card in by_priority:
        # A draft's run is no use without the run that it was compared with.
        group = [
            c for run in (card.id, card.compared_with) if (c := catalogue.cards.get(run or "")) and c.id not in chosen
        ]
        unseen = (
            item for member in group if member.result_set not in result_sets for item in catalogue.measured(member)
        )
        sizes = {name: size for item in unseen for _, name, size in item.figures if name not in figures}
        budget -= sum(member.weight for member in group) + sum(sizes.values())
        if budget < 0 and chosen:
            break
        chosen.update(member.id for member in group)
        result_sets.update(member.result_set for member in group)
        figures.update(sizes)
    return [card for card in cards if card.id in chosen]


def input_stamps(history: History, catalogue: Catalogue, cards: Sequence[RunCard]) -> dict[str, str]:
    """A stamp for each run, which changes whenever its records, labels, figures or verdicts do."""
    of_measured = cache(partial(result_stamp, history, catalogue))
    by_set = catalogue.measured_by_set(cards)
    of_sets = {key: sha256_of_json([of_measured(item) for item in items]) for key, items in by_set.items()}
    return {c.id: f"{catalogue.stamps[c.id]} {of_sets[c.result_set]} {c.has_stalled(history.as_of)}" for c in cards}


def result_stamp(history: History, catalogue: Catalogue, item: JudgedResult) -> list[str | None]:
    """Changes whenever one result's files do, or what people have said of its figure."""
    root, objects = history.workspace.root, history.store.objects
    figures = [mark for path, name, _ in item.figures for mark in (stamp(f"{root}/{path}"), objects.stamp_of(name))]
    said = [catalogue.verdict_stamps.get(figure_folder(item.judged)), str(len(history.labels.of_figure(item.judged)))]
    return [stamp(f"{root}/{item.result_path}"), *said, *figures]


def _measured_in(plan: Plan) -> list[JudgedResult]:
    return [JudgedResult.of(plan.judged(subject), subject.figures) for subject in plan.subjects]


def _card(history: History, folder: RunFolder) -> RunCard:
    run = history.store.load(folder)
    plan, answers = run.plan, [answer for attempt in run.attempts for answer in attempt.answers]
    prompt_bytes = [len(msgspec.json.encode(prompts)) for prompts in plan.prompt_sets]
    said = sum(len(answer.reply.text) + len(answer.reply.reasoning or "") for answer in answers if answer.reply)
    return RunCard(
        id=plan.id,
        task=plan.task,
        chip=plan.chip,
        created_at=plan.created_at,
        stalls_at=stalls_at(run) if run.owed_answers() else None,
        branch=branch_of(plan),
        compared_with=plan.compared_with,
        reused_from=sorted({answer.reused_from for answer in answers if answer.reused_from}),
        weight=_COPIES_OF_AN_ANSWER * said + sum(_BYTES_PER_TARGET + prompt_bytes[s.prompt_set] for s in plan.subjects),
        result_set=sha256_of_json(_measured_in(plan))[:16],
    )


def results_judged_in(catalogue: Catalogue, cards: Sequence[RunCard]) -> set[str]:
    """The paths of the results that these runs hold."""
    return {item.result_path for items in catalogue.measured_by_set(cards).values() for item in items}


def images_sent_in(catalogue: Catalogue, cards: Sequence[RunCard]) -> set[str]:
    """The stored names of those results' figures, as models got them."""
    sets = catalogue.measured_by_set(cards).values()
    return {name for items in sets for item in items for _, name, _ in item.figures}
