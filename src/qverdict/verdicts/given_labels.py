"""Turns a person's word on some results into label events."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property
from itertools import islice
from typing import Any

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.layout import RESULT_FILE, TASK_RESULTS
from qverdict.core.vocabulary import as_code
from qverdict.core.wording import counted, suggestion
from qverdict.history import History
from qverdict.knowledge.draft_branches import draft_branches
from qverdict.knowledge.sources import at_commit, shared_knowledge, working_tree
from qverdict.records.knowledge import Knowledge, Origin
from qverdict.records.run import Plan
from qverdict.records.subject_names import SubjectNames
from qverdict.records.task_result import JudgedFigure, TaskResult
from qverdict.records.verdict import GivenLabel
from qverdict.results.archived_results import check_is_not_archived
from qverdict.results.checked_figures import CheckedFigures
from qverdict.results.result_files import folder_holding
from qverdict.results.result_folders import read_result
from qverdict.results.result_index import ResultHeading, ResultIndex
from qverdict.results.selection import named_result, reason_to_skip
from qverdict.verdicts.comment_syntax import Labelling
from qverdict.verdicts.judgments import check_note, reviewer_of
from qverdict.verdicts.seen_marks import MarkedName

_RECENT_DRAFT_RUNS = 5


@dataclass(frozen=True)
class NamedFigure:
    """The figure that a name stands for, with the status that its result.json gives it."""

    figure: JudgedFigure
    status_in_file: str | None


def record_labels(history: History, labelling: Labelling, reviewer: str | None, *, push: bool) -> list[GivenLabel]:
    facts = {"reviewer": reviewer_of(history.workspace, reviewer), "at": datetime.now(UTC)}
    labels = Labeller(history).labels_for(labelling, **facts)
    history.store.branch.check_can_record(and_push=push)
    history.labels.add(labels)
    history.store.commit_records(f"Label {counted(len(labels), 'figure')} as {labels[0].status}")
    if push:
        history.store.push()
    return labels


class Labeller:
    """Finds the figures and the status that a labelling names."""

    def __init__(self, history: History, runs: Sequence[Plan] = ()) -> None:
        """Names and statuses are first looked for in these runs, newest first: those that the person has in view."""
        self._history, self._files, self._runs = history, history.trusted.files, runs
        self._index = ResultIndex(self._files)
        self._figures_of = cache(lambda task: CheckedFigures(self._files, task))
        self._offering = cache(self._knowledge_that_offers)

    def labels_for(self, labelling: Labelling, **facts: Any) -> list[GivenLabel]:
        """One wrong name refuses them all."""
        check_note(labelling.note)
        labels = {}
        for marked in map(MarkedName.of, labelling.names):
            named = self._named(marked.name)
            if marked.seen and not named.figure.pixels.startswith(marked.seen):
                raise _changed(marked.name)
            label = self._label(named, labelling.status, note=labelling.note, choice=marked.choice, **facts)
            labels[named.figure.key] = label
        return list(labels.values())

    def label_for(self, figure: JudgedFigure, status: str, **facts: Any) -> GivenLabel:
        """The label of a figure that a page showed, if its result still has it."""
        path = figure.result_path
        is_there = path.startswith(f"{TASK_RESULTS}/") and path == f"{folder_holding(path)}/{RESULT_FILE}"
        if not (is_there and self._files.is_file(path)):
            check_is_not_archived(self._history.workspace.root, path.removesuffix(f"/{RESULT_FILE}"))
            raise Refusal(f"This workspace has no {path[:200]}. Use the workspace that the site was built from.")
        named = self._figure_of(read_result(self._files, path), path)
        if named.figure.key != figure.key:
            raise _changed(path)
        return self._label(named, status, **facts)

    def _label(self, named: NamedFigure, typed: str, **facts: Any) -> GivenLabel:
        status, figure = as_code(typed), named.figure
        renamed = self._offering(figure.task, status).renamed
        label = GivenLabel(figure=figure, status=status, renamed=renamed, replaces=named.status_in_file, **facts)
        return msgspec.structs.replace(label, saw_answer=self._saw_answer(label))

    def _saw_answer(self, label: GivenLabel) -> bool:
        earlier = [verdict for verdict in self._history.verdicts.of_figure(label.figure) if verdict.at <= label.at]
        if label.choice:
            # A Label page shows no answer, but it does show the label that someone's Agree made of one.
            return bool(earlier)
        reviewers = {verdict.reviewer.casefold() for verdict in earlier}
        return label.reviewer.casefold() in reviewers or label.figure.key in self._figures_in_view

    @cached_property
    def _figures_in_view(self) -> set[str]:
        return {plan.judged(subject).key for plan in self._runs for subject in plan.subjects}

    @cached_property
    def _names_in_view(self) -> list[tuple[Plan, SubjectNames]]:
        """Of each task's newest run, since a target may be one result there and several in an older one."""
        newest = {plan.task: plan for plan in reversed(self._runs)}.values()
        return [(plan, SubjectNames(plan.id, plan.subjects)) for plan in newest]

    def _named(self, name: str) -> NamedFigure:
        having = [(plan, names) for plan, names in self._names_in_view if names.has(name)]
        if len(having) == 1:
            plan, subject = having[0][0], having[0][1].find(name)
            label = self._history.trusted.label_of_figure(subject.result_path, subject.figure, subject.label)
            return NamedFigure(plan.judged(subject), label.status if label else None)
        # A name may have its chip and task before the id. Where none has that id, all are searched for one like it.
        likely = [heading for heading in self._headings if name.endswith(heading.id)]
        if not likely:
            check_is_not_archived(self._history.workspace.root, name)
        return self._figure_of(named_result(self._index.open(likely or self._headings), name, "this workspace"), name)

    def _figure_of(self, result: TaskResult, name: str) -> NamedFigure:
        if reason := reason_to_skip(self._files, result):
            raise Refusal(f"{name} cannot be labelled: {reason}.")
        figure = self._figures_of(result.task).open(result.figures[-1], result.folder)
        label = self._history.trusted.label_of(result)
        return NamedFigure(result.judged(figure), label.status if label else None)

    @cached_property
    def _headings(self) -> list[ResultHeading]:
        places = ((chip, task) for task, chips in self._files.chips_by_task().items() for chip in chips)
        return [heading for chip, task in places for heading in self._index.headings(chip, task)]

    def _knowledge_that_offers(self, task: str, status: str) -> Knowledge:
        codes: dict[str, None] = {}
        for knowledge in self._versions_of(task):
            if status in knowledge.reference.codes:
                return knowledge
            codes |= dict.fromkeys(knowledge.reference.codes)
        raise Refusal(
            f"{status[:40]} is not a status of {task}, or of a draft of it. {suggestion(status, codes)} "
            "For a fault that no status describes, give OTHER."
        )

    def _versions_of(self, task: str) -> Iterator[Knowledge]:
        workspace = self._history.workspace
        yield from (plan.knowledge for plan in self._runs if plan.task == task)
        for source in (shared_knowledge(workspace), working_tree(workspace)):
            if task in source.folders or source.origin_of(task).source == "working-tree":
                yield source.load(task).knowledge
        tried = (folder for folder, heading in self._history.store.runs_of(task) if heading.origin.kind == "draft")
        yield from (plan.knowledge for plan in self._history.plans(islice(tried, _RECENT_DRAFT_RUNS)))
        for branch in (branch for branch in draft_branches(workspace) if task in branch.tasks):
            # A broken draft of someone else's is no reason to refuse a label.
            with suppress(Refusal):
                origin = Origin(kind="draft", source="ref", name=branch.name, commit=branch.commit)
                yield at_commit(workspace, origin).load(task).knowledge


def _changed(name: str) -> Refusal:
    return Refusal(f"{name} has another figure than the one that was labelled. Label it on a new build of the site.")
