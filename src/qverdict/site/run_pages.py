"""A run's own pages, its digest for the browser, and the pairs of runs that Python compares."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any

import msgspec
from markupsafe import Markup

from qverdict.core.errors import Refusal
from qverdict.core.files import stamp, write_whole
from qverdict.core.hashing import sha256_of_json
from qverdict.core.layout import TASK_RESULTS, TOPOLOGY_FILE
from qverdict.core.targets import Target
from qverdict.core.vocabulary import SUCCESS
from qverdict.history import History
from qverdict.questions.context import SAMPLE_CONTEXT
from qverdict.records.prompt import as_text, example_figures
from qverdict.records.run import StoredRun, TrialFacts
from qverdict.reports.comparison_rows import ReportedRun
from qverdict.reports.difference import keys_of
from qverdict.reports.evaluation import Evaluation
from qverdict.reports.overall import TaskAnswer
from qverdict.reports.score import is_false_accept
from qverdict.reports.setting_rows import described_settings
from qverdict.results.topology import Topology, load_topology
from qverdict.runner.trial_rounds import RECHECKS
from qverdict.site import addresses
from qverdict.site.catalogue import Catalogue, RunCard, input_stamps
from qverdict.site.chip_map import ChipMap, lay_out
from qverdict.site.listed_runs import ListedRun
from qverdict.site.renderer import Renderer
from qverdict.store.run_files import knowledge_zip
from qverdict.views import tables


class ListedPair(msgspec.Struct, frozen=True):
    """A comparison as other pages list it."""

    a: str
    b: str
    is_draft: bool
    headline: str
    examples: str
    answer: TaskAnswer
    trial: TrialFacts | None


@dataclass(frozen=True)
class _Opened:
    run: StoredRun
    side: ReportedRun
    diagnoses: dict[str, Markup]  # by the subject's key; rendered once, and shown on three kinds of page


class RunPages:
    """Writes the pages of runs and of their comparisons."""

    def __init__(self, history: History, renderer: Renderer, catalogue: Catalogue, cards: Sequence[RunCard]) -> None:
        self._history, self._renderer, self._catalogue = history, renderer, catalogue
        self._cards = {card.id: card for card in cards}
        self.stamps = input_stamps(history, catalogue, cards)
        self._open = lru_cache(maxsize=4)(self._opened)
        self._topology = cache(self._read_topology)

    def write(self, tasks_with_pages: Mapping[str, Any]) -> tuple[list[ListedRun], list[ListedPair]]:
        """Writes the pages and lists them, newest first. They are made task by task, so that each run is read once."""
        unit, root = self._renderer.site.unit, self._history.workspace.root
        topologies = {
            card.chip: stamp(root / TASK_RESULTS / card.chip / TOPOLOGY_FILE) for card in self._cards.values()
        }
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
            inputs = (self.stamps[card.id], topologies[card.chip], links)
            listed[card.id] = unit(f"run {card.id}", inputs, ListedRun, partial(self._write_run, card, links))
        return [listed[run] for run in self._cards], [pair for run in self._cards for pair in paired[run]]

    def entries_of(self, run_id: str) -> dict[str, tuple[str, str]]:
        """For each result of a run, the head of its page and this run's line there. They are cached on disk."""
        try:
            return msgspec.json.decode(
                (self._renderer.site.cache / f"{run_id}.json").read_bytes(), type=dict[str, tuple[str, str]]
            )
        except (OSError, msgspec.DecodeError):
            return self._save_entries(self._open(run_id))

    def _opened(self, run_id: str) -> _Opened:
        run = self._history.store.load(self._catalogue.folders[run_id])
        side = self._history.reported(run)
        return _Opened(run, side, {e.key: self._renderer.part("diagnosis", e) for e in side.report.evaluations})

    def _write_pair(self, other: str, card: RunCard) -> ListedPair:
        a, b = self._open(other), self._open(card.id)
        comparison = self._history.compare(a.side, b.side)
        self._renderer.page(
            addresses.comparison(other, card.id),
            f"{card.task}, {b.run.plan.origin if other == card.compared_with else 'against the run before'}",
            "comparison.html",
            comparison=comparison,
            diagnoses={"a": a.diagnoses, "b": b.diagnoses},
            chip_map=self._map(card.chip, [row.evaluation.key for row in comparison.rows]),
        )
        is_draft, trial = other == card.compared_with, b.run.plan.trial
        headline = f"{comparison.headline} {comparison.gate.sentence}" if comparison.gate else comparison.headline
        facts = msgspec.structs.replace(trial, first_labels={}) if trial and is_draft else None
        return ListedPair(other, card.id, is_draft, headline, comparison.examples, TaskAnswer.of(comparison), facts)

    def _write_run(self, card: RunCard, links: dict[str, Any]) -> ListedRun:
        opened, renderer = self._open(card.id), self._renderer
        plan, report = opened.run.plan, opened.side.report
        chip_map = self._map(card.chip, [subject.key for subject in plan.subjects])
        statuses = Counter(evaluation.status for evaluation in report.evaluations if evaluation.status)
        failures = [code for code in plan.knowledge.reference.codes if code != SUCCESS]
        title = f"{plan.task} on {plan.chip}"
        renderer.page(
            addresses.run(plan.id),
            title,
            "run.html",
            plan=plan,
            report=report,
            ordered=sorted(enumerate(report.evaluations), key=lambda numbered: _urgency(numbered[1])),
            diagnoses=opened.diagnoses,
            chip_map=chip_map,
            statuses=statuses,
            failure_numbers={code: number for number, code in enumerate(failures)},
            zip_url=self._zip_url(opened.run),
            **links,
        )
        answers, size = opened.run.current_answers(), addresses.TARGETS_PER_PROMPT_PAGE
        for at in range(0, len(plan.subjects), size):
            variables = {
                "plan": plan,
                "subjects": plan.subjects[at : at + size],
                "answers": answers,
                "rechecks": RECHECKS,
            }
            renderer.page(addresses.prompts(plan.id, at), f"Prompts: {title}", "prompts.html", **variables, **links)
        renderer.data(addresses.digest(plan.id), plan.id, digest_of(opened.side, opened.diagnoses, chip_map, renderer))
        self._save_entries(opened)
        return ListedRun.of(plan, report)

    def _save_entries(self, opened: _Opened) -> dict[str, tuple[str, str]]:
        plan, report, part = opened.run.plan, opened.side.report, self._renderer.part
        entries = {
            subject.result_path: (
                str(part("result_head", plan, subject, evaluation)),
                str(part("result_line", report, evaluation, at)),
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


def _urgency(evaluation: Evaluation) -> tuple[bool, bool, bool]:
    is_accepted = bool(evaluation.label and is_false_accept(evaluation, evaluation.label))
    return not is_accepted, evaluation.state == "complete", not evaluation.needs_attention


def digest_of(
    side: ReportedRun, diagnoses: Mapping[str, Markup], chip_map: ChipMap, renderer: Renderer
) -> dict[str, Any]:
    plan, report, part = side.plan, side.report, renderer.part
    return {
        "id": plan.id,
        "task": plan.task,
        "settings": [
            (key, text, sha256_of_json(value)[:12]) for key, (text, value) in described_settings(side).items()
        ],
        "totals": tables.run_rows(report),
        "map": str(part("blank_map", chip_map)),
        "placeholder": SAMPLE_CONTEXT.text,
        "prompts": [
            {
                question: {
                    "text": as_text(prompt, SAMPLE_CONTEXT.text),
                    "figures": {
                        e.figure.sent: str(part("picture", e.figure, e.figure.path))
                        for e in example_figures({question: prompt})
                    },
                }
                for question, prompt in prompts.items()
            }
            for prompts in plan.prompt_sets
        ],
        "targets": {
            evaluation.key: {
                "label": evaluation.title,
                "order": Target(evaluation.target).sort_key,
                "keys": keys_of(evaluation),
                "decision": tables.decision_text(evaluation),
                "figure": str(part("picture", evaluation.figure, evaluation.result_id)),
                "diagnosis": str(diagnoses[evaluation.key]),
                "prompts": subject.prompt_set,
                "context": subject.context,
            }
            for subject, evaluation in zip(plan.subjects, report.evaluations, strict=True)
        },
    }
