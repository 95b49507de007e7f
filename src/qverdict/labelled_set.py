"""A task's results on all chips and days, with the label that each has today."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.layout import TASK_RESULTS
from qverdict.core.targets import Target
from qverdict.core.wording import suggestion
from qverdict.history import History
from qverdict.knowledge.sources import shared_knowledge, working_tree
from qverdict.records.knowledge import Knowledge, StatusNames
from qverdict.records.task_result import Figure, Label, Quantity, TaskResult, chip_of, is_held_out
from qverdict.reports.labelling import LabelEvidence, SettledLabel, settle
from qverdict.results.checked_figures import CheckedFigures
from qverdict.results.result_index import ResultHeading, ResultIndex
from qverdict.results.selection import in_reading_order, reason_to_skip, recency


@dataclass(frozen=True)
class KnownResult:
    """A result, with its judged figure and what has been said of that."""

    result: TaskResult
    figure: Figure | None  # None if it has none that can be opened
    settled: SettledLabel
    has_verdicts: bool

    @property
    def status(self) -> str | None:
        return self.settled.label.status if self.settled.label else None


class ListedResult(msgspec.Struct, frozen=True, kw_only=True):
    """A result as `results` prints it."""

    id: str
    task: str
    chip: str
    target: str
    finished_at: datetime | None
    figures: list[str]  # the judged one last
    fitted: dict[str, dict[str, object]]
    label: Label | None
    disputed: bool
    held_out: bool  # whether or not it has a label yet


class TaskResults:
    """One task's results, as the trusted side has them, with those that a branch adds."""

    def __init__(self, history: History, knowledge: Knowledge, only_chip: str | None = None) -> None:
        """Labels are given in the words of this knowledge."""
        self._only_chip = only_chip
        self._history, self.knowledge, self.task = history, knowledge, knowledge.task
        self.files = history.trusted.files
        self.index = ResultIndex(self.files)
        self.figures = CheckedFigures(self.files, self.task)

    @classmethod
    def as_shared(cls, history: History, task: str, only_chip: str | None = None) -> "TaskResults":
        """With labels in the words of the shared knowledge, or of the working tree's for a task that is new there."""
        source = shared_knowledge(history.workspace)
        source = source if task in source.folders else working_tree(history.workspace)
        return cls(history, source.load(task).knowledge, only_chip)

    @cached_property
    def headings(self) -> list[ResultHeading]:
        chips = [self._only_chip] if self._only_chip else self.files.chips_by_task().get(self.task, [])
        return [heading for chip in chips for heading in self.index.headings(chip, self.task)]

    @cached_property
    def every(self) -> list[TaskResult]:
        return self.index.open(self.headings)

    def not_ignored(self, results: Sequence[TaskResult]) -> list[TaskResult]:
        """Those of these results of which Git ignores no file."""
        files = {result.path: (result.path, *result.figures) for result in results}
        ignored = self._history.store.holds.ignored_among(path for paths in files.values() for path in paths)
        return [result for result in results if ignored.isdisjoint(files[result.path])]

    def labelled(self) -> list[KnownResult]:
        """The labelled set. A figure that several results show with one label is in it once."""
        return _once_each(known for known in self.with_any_evidence if known.settled.label)

    def labelled_or_doubted(self) -> list[KnownResult]:
        """The labelled set, with the figures whose label is disputed, in doubt or a status that the task lacks."""
        return _once_each(
            k for k in self.with_any_evidence if k.settled.label or k.settled.unknown_status or k.has_verdicts
        )

    def known(self, results: Sequence[TaskResult]) -> list[KnownResult]:
        usable = [result for result in results if not reason_to_skip(self.files, result)]
        opened = zip(usable, self.figures.open_all(usable, lambda result: result.figures[-1:]), strict=True)
        figures = {result.path: found[0] for result, found in opened if not isinstance(found, Refusal)}
        return [self._known(result, figures.get(result.path)) for result in results]

    def listed(self, chip: str | None = None) -> list[ListedResult]:
        chosen = sorted((r for r in self.every if chip in (None, chip_of(r.path))), key=in_reading_order)
        return [
            ListedResult(
                id=known.result.id,
                task=self.task,
                chip=chip_of(known.result.path),
                target=known.result.target.key,
                finished_at=known.result.finished_at,
                figures=known.result.figures,
                fitted={name: _with_unit(quantity) for name, quantity in known.result.fitted.items()},
                label=known.settled.label,
                disputed=known.settled.is_disputed and not known.status,
                held_out=self.is_held_out(known.figure),
            )
            for known in self.known(chosen)
        ]

    def is_held_out(self, figure: Figure | None) -> bool:
        return figure is not None and is_held_out(figure.pixels) and not self.is_example(figure)

    def is_example(self, figure: Figure) -> bool:
        examples = (shown for example in self.knowledge.examples for shown in example.figures)
        return any(map(figure.shows_the_same_as, examples))

    def _known(self, result: TaskResult, figure: Figure | None) -> KnownResult:
        in_file = self._history.trusted.label_of(result)
        evidence = (
            self._history.evidence_on(result.judged(figure), in_file) if figure else LabelEvidence(in_file, [], [])
        )
        settled = settle(evidence, StatusNames.of(self.knowledge))
        return KnownResult(result, figure, settled, has_verdicts=bool(evidence.events))

    @cached_property
    def with_any_evidence(self) -> list[KnownResult]:
        """The results that have a label or a verdict. They are found by path, since opening every figure is slow."""
        given = (labels[0].figure for labels in self._history.labels.of_task(self.task).values())
        judged = [*self._history.verdicts.figures_of(self.task), *given]
        paths = {figure.result_path for figure in judged}
        found = self.known(self.index.open(each for each in self.headings if each.has_label or each.path in paths))

        # A label belongs to the figure, which may since have moved to another result of its target.
        in_place = {known.result.judged(known.figure).key for known in found if known.figure}
        moved = {
            (chip_of(figure.result_path), Target(figure.target)) for figure in judged if figure.key not in in_place
        }
        others = (each for each in self.headings if moved and not (each.has_label or each.path in paths))
        return found + self.known(self.index.open(h for h in others if (chip_of(h.path), Target(h.target)) in moved))


def tasks_named(history: History, task: str | None) -> list[str]:
    """Every task that has results, or the one that a user names."""
    tasks = sorted(history.trusted.files.chips_by_task())
    if task and task not in tasks and task not in working_tree(history.workspace).folders:
        raise Refusal(f"{TASK_RESULTS}/ has no results of {task}. {suggestion(task, tasks)}")
    return [task] if task else tasks


def list_results(history: History, task: str | None, typed_chip: str | None) -> list[ListedResult]:
    chip = history.trusted.files.chip_named(typed_chip) if typed_chip else None
    return [
        result for name in tasks_named(history, task) for result in TaskResults.as_shared(history, name).listed(chip)
    ]


def _once_each(results: Iterable[KnownResult]) -> list[KnownResult]:
    def what_is_judged(known: KnownResult) -> object:
        return known.figure.pixels if known.figure else known.result.path, known.result.panel, known.status

    return list({what_is_judged(known): known for known in sorted(results, key=lambda k: recency(k.result))}.values())


def _with_unit(quantity: Quantity) -> dict[str, object]:
    return msgspec.structs.asdict(quantity)
