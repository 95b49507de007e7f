"""A run's own pages, and the pairs of runs that Python compares."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from typing import Any

import msgspec
from markupsafe import Markup

from qverdict.core.errors import Refusal
from qverdict.core.files import stamp, write_whole
from qverdict.core.layout import TASK_RESULTS, TOPOLOGY_FILE
from qverdict.core.progress import Progress
from qverdict.core.targets import Target
from qverdict.core.vocabulary import SUCCESS
from qverdict.history import History
from qverdict.records.run import StoredRun, TrialFacts
from qverdict.records.task_result import Figure
from qverdict.reports.comparison_rows import ReportedRun
from qverdict.reports.overall import TaskAnswer
from qverdict.results.topology import Topology, load_topology
from qverdict.runner.trial_rounds import RECHECKS
from qverdict.second_opinions import opinion_stamp, with_second_opinions
from qverdict.site import addresses
from qverdict.site.appearance import appearance_of
from qverdict.site.catalogue import Catalogue, RunCard, input_stamps
from qverdict.site.chip_map import ChipMap, lay_out
from qverdict.site.digests import run_digest
from qverdict.site.listed_runs import ListedRun
from qverdict.site.renderer import Renderer
from qverdict.site.todays_results import TodaysResults
from qverdict.store.run_files import knowledge_zip

_RUNS_WITH_OPINIONS = 3  # the newest, of each task and chip


class ListedPair(msgspec.Struct, frozen=True):
    """A comparison as other pages list it."""

    a: str
    b: str
    is_draft: bool
    headline: str
    examples: str
    answer: TaskAnswer
    trial: TrialFacts | None
    thumbnails: str  # of the figures whose decision a draft changed


class ResultEntry(msgspec.Struct, frozen=True):
    """What one run gives to a result's page."""

    figures: list[Figure]  # the judged one last
    facts: str
    line: str


@dataclass(frozen=True)
class _Opened:
    run: StoredRun
    side: ReportedRun
    diagnoses: dict[str, Markup]  # by the subject's key; rendered once, and shown on three kinds of page


class RunPages:
    """Writes the pages of runs and of their comparisons."""

    def __init__(
        self, history: History, renderer: Renderer, catalogue: Catalogue, cards: Sequence[RunCard], *, is_served: bool
    ) -> None:
        self._history, self._renderer, self._catalogue = history, renderer, catalogue
        self._cards, self._is_served = {card.id: card for card in cards}, is_served
        self.stamps = input_stamps(history, catalogue, cards)
        self.todays_results = TodaysResults(history)
        self._open = lru_cache(maxsize=4)(self._opened)
        self._topology = cache(self._read_topology)

    def write(
        self, tasks_with_pages: Mapping[str, Any], progress: Progress
    ) -> tuple[list[ListedRun], list[ListedPair]]:
        """Writes the pages and lists them, newest first. They are made task by task, so that each run is read once."""
        unit, root = self._renderer.site.unit, self._history.workspace.root
        topologies = {
            card.chip: stamp(root / TASK_RESULTS / card.chip / TOPOLOGY_FILE) for card in self._cards.values()
        }
        self._write_shared_maps(topologies)
        judged_again = self._judged_again()
        listed, paired = {}, {}
        previous: dict[tuple[str, str], str] = {}
        for card in sorted(self._cards.values(), key=lambda card: (card.task, card.chip, card.created_at)):
            others = dict.fromkeys((card.compared_with, previous.get((card.task, card.chip))))
            previous[card.task, card.chip] = card.id
            paired[card.id] = [
                unit(
                    f"pair {other} {card.id}",
                    (self.stamps[other], self.stamps[card.id], topologies[card.chip]),
                    ListedPair,
                    partial(self._write_pair, other, card),
                )
                for other in others
                if other and other in self._cards and self._cards[other].task == card.task
            ]
            links = {
                "pairs": paired[card.id],
                "pull": self._catalogue.pulls.get(card.id),
                "has_task_page": card.task in tasks_with_pages,
                "runs_on_site": [run for run in card.reused_from if run in self._cards],
            }
            again = judged_again[card.result_set]
            inputs = (self.stamps[card.id], topologies[card.chip], links, again, self._opinion_stamps.get(card.id))
            listed[card.id] = unit(f"run {card.id}", inputs, ListedRun, partial(self._write_run, card, links, again))
            progress(len(listed), len(self._cards))
        return [listed[run] for run in self._cards], [pair for run in self._cards for pair in paired[run]]

    def entries_of(self, run_id: str) -> dict[str, ResultEntry]:
        """By each result's path. They are cached on disk."""
        try:
            return msgspec.json.decode(
                (self._renderer.site.cache / f"{run_id}.json").read_bytes(), type=dict[str, ResultEntry]
            )
        except (OSError, msgspec.DecodeError):
            return self._save_entries(self._open(run_id))

    @cached_property
    def _opinion_stamps(self) -> dict[str, str]:
        """By the runs that get second opinions. For all of a long history they would take hours."""
        newer, stamps = Counter[tuple[str, str, bool]](), {}
        of_task = cache(partial(opinion_stamp, self._history, with_ignored=self._is_served))
        of_trials = {run for c in self._cards.values() if c.compared_with for run in (c.id, c.compared_with)}
        for card in self._cards.values():
            # A day of trials must not take them from last night's run.
            newer[kind := (card.task, card.chip, card.id in of_trials)] += 1
            if newer[kind] <= _RUNS_WITH_OPINIONS:
                stamps[card.id] = of_task(card.task)
        return stamps

    def _judged_again(self) -> dict[str, list[str]]:
        """For each `result_set`, the pixel hashes of its figures that more than one run on the site has judged."""
        runs = Counter(card.result_set for card in self._cards.values())
        by_set = self._catalogue.measured_by_set(self._cards.values())
        pixels = {key: {item.judged.pixels for item in items} for key, items in by_set.items()}
        sets = Counter(hashed for own in pixels.values() for hashed in own)
        return {key: sorted(h for h in own if runs[key] > 1 or sets[h] > 1) for key, own in pixels.items()}

    def _write_shared_maps(self, topologies: Mapping[str, str]) -> None:
        """For the browser's comparisons: a map of each task on each chip, with the targets of all its runs."""
        targets: dict[tuple[str, str], set[str]] = {}
        for card in {(card.result_set, card.chip): card for card in self._cards.values()}.values():
            own = (item.judged.target for item in self._catalogue.measured(card))
            targets.setdefault((card.task, card.chip), set()).update(own)

        def write(address: str, chip: str, keys: list[str]) -> None:
            drawn = self._renderer.part("chip", self._map(chip, keys), {}, of="chip_map.html")
            self._renderer.data(address, address, str(drawn))

        for (task, chip), found in targets.items():
            address, keys = addresses.shared_map(task, chip), sorted(found, key=lambda key: Target(key).sort_key)
            self._renderer.site.unit(address, (keys, topologies[chip]), type(None), partial(write, address, chip, keys))

    def _opened(self, run_id: str) -> _Opened:
        run = self._history.store.load(self._catalogue.folders[run_id])
        side = self._history.reported(run)
        return _Opened(run, side, {e.key: self._renderer.part("diagnosis", e) for e in side.report.evaluations})

    def _write_pair(self, other: str, card: RunCard) -> ListedPair:
        a, b = self._open(other), self._open(card.id)
        comparison = self._history.compare(a.side, b.side)
        is_draft, trial = other == card.compared_with, b.run.plan.trial
        self._renderer.page(
            addresses.comparison(other, card.id),
            f"{card.task}: draft {b.run.plan.origin.name}" if is_draft else f"{card.task}: against the run before",
            "comparison.html",
            comparison=comparison,
            reports={"a": a.side.report, "b": b.side.report},
            example_lists={"A": a.run.plan.knowledge.examples, "B": b.run.plan.knowledge.examples},
            diagnoses={"a": a.diagnoses, "b": b.diagnoses},
            chip_map=self._map(card.chip, [row.evaluation.key for row in comparison.rows]),
        )
        headline = f"{comparison.headline} {comparison.gate.sentence}" if comparison.gate else comparison.headline
        facts = msgspec.structs.replace(trial, first_labels={}) if trial and is_draft else None
        thumbnails = str(self._renderer.part("changed_figures", comparison, of="draft_parts.html")) if is_draft else ""
        answer = TaskAnswer.of(comparison)
        return ListedPair(other, card.id, is_draft, headline, comparison.examples, answer, facts, thumbnails)

    def _write_run(self, card: RunCard, links: dict[str, Any], judged_again: list[str]) -> ListedRun:
        opened, renderer = self._open(card.id), self._renderer
        plan, report = opened.run.plan, opened.side.report
        if card.id in self._opinion_stamps:
            report = with_second_opinions(self._history, plan, report, with_ignored=self._is_served)
        disputed = {e.key: renderer.part("diagnosis", e) for e in report.evaluations if e.second_opinion}
        chip_map = self._map(card.chip, [subject.key for subject in plan.subjects])
        listed = ListedRun.of(plan, report)
        failures = [code for code in plan.knowledge.reference.codes if code != SUCCESS]
        title = f"{plan.task} on {plan.chip}"
        renderer.page(
            addresses.run(plan.id),
            title,
            "run.html",
            plan=plan,
            report=report,
            ordered=sorted(enumerate(report.evaluations), key=lambda numbered: appearance_of(numbered[1]).urgency),
            diagnoses=opened.diagnoses | disputed,
            chip_map=chip_map,
            statuses=Counter(listed.statuses),
            failure_numbers={code: number for number, code in enumerate(failures)},
            replaced={s.key for s in plan.subjects if self.todays_results.has_lost(s.result_path, s.figure)},
            zip_url=self._zip_url(opened.run),
            **links,
        )
        answers, size = opened.run.current_answers(), addresses.TARGETS_PER_PROMPT_PAGE
        pages = {at: plan.subjects[at : at + size] for at in range(0, len(plan.subjects), size)}
        for at, subjects in pages.items():
            variables = {
                "plan": plan,
                "subjects": subjects,
                "pages": pages,
                "start": at,
                "answers": answers,
                "rechecks": RECHECKS,
            }
            renderer.page(addresses.prompts(plan.id, at), f"Prompts: {title}", "prompts.html", **variables, **links)
        marks = self._history.own_marks(opened.side, set(judged_again))
        renderer.data(addresses.digest(plan.id), plan.id, run_digest(opened.side, marks, opened.diagnoses, renderer))
        self._save_entries(opened)
        return listed

    def _save_entries(self, opened: _Opened) -> dict[str, ResultEntry]:
        plan, report, part = opened.run.plan, opened.side.report, partial(self._renderer.part, of="result_parts.html")
        entries = {
            subject.result_path: ResultEntry(
                subject.figures,
                str(part("facts", subject, subject.result_id, evaluation.label, evaluation.disputed, subject.context)),
                str(part("evaluation_line", report, evaluation, at)),
            )
            for at, (subject, evaluation) in enumerate(zip(plan.subjects, report.evaluations, strict=True))
        }
        write_whole(self._renderer.site.cache / f"{plan.id}.json", msgspec.json.encode(entries))
        return entries

    def _zip_url(self, run: StoredRun) -> str | None:
        try:
            data = knowledge_zip(self._history.store, run.plan) if run.plan.knowledge.files else None
        except Refusal as refusal:
            self._renderer.note_damage(str(refusal))
            return None
        return self._renderer.file_url("downloads", data, ".zip") if data else None

    def _map(self, chip: str, keys: list[str]) -> ChipMap:
        topology, problem = self._topology(chip)
        if problem:
            self._renderer.note_damage(problem)
        return lay_out(keys, topology)

    def _read_topology(self, chip: str) -> tuple[Topology | None, str | None]:
        try:
            return load_topology(self._history.workspace, chip), None
        except Refusal as refusal:
            return None, str(refusal)
