"""Reads everything that a run needs, and fixes it in a plan before any call is paid for."""

import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from weakref import finalize

from qverdict import __version__, limits
from qverdict.errors import Refusal, refuse_if_any, suggestion
from qverdict.evaluation.qcaleval import with_own_prompts
from qverdict.figures import Figure
from qverdict.files import read_bytes
from qverdict.hashing import is_content_of
from qverdict.history import History
from qverdict.knowledge.sources import Edition, Source
from qverdict.protocol.context import describe
from qverdict.protocol.prompts import PromptBuilder
from qverdict.protocol.slots import PromptSet
from qverdict.protocol.templates import Templates
from qverdict.store.records import Plan, Settings, Subject
from qverdict.store.runs import new_run_id
from qverdict.targets import target_label
from qverdict.task_results.pictures import open_pictures
from qverdict.task_results.records import TaskResult
from qverdict.task_results.selection import Selection, chips_by_task, select
from qverdict.workspace import KNOWLEDGE, TASK_RESULTS, Workspace


@dataclass(frozen=True)
class NewRun:
    plan: Plan
    edition: Edition
    batch: "Batch"

    def content_of(self, name: str) -> bytes:
        contents = self.edition.contents
        return contents[name] if name in contents else self.batch.content_of(name)


def check_task_exists(workspace: Workspace, source: Source, task: str) -> None:
    if task not in source.folders and task not in (with_results := chips_by_task(workspace)):
        cure = suggestion(task, sorted({*source.folders, *with_results}))
        raise Refusal(
            f"The task {task} has neither knowledge in {KNOWLEDGE}/ nor results in {TASK_RESULTS}/. {cure} "
            f"To start it, run `qverdict add FOLDER --task {task}`."
        )


class Batch:
    """The results of one task that a command judges, each figure checked. Both sides of a draft share one."""

    def __init__(self, history: History, task: str, selection: Selection) -> None:
        self._workspace, self._labels = history.workspace, history.labels
        self._selected = select(history.workspace, task, selection)
        self._checked_before = _last_figures(history, task)
        # Converted images wait on disk, so that memory does not grow with the chip.
        self._spool = Path(tempfile.mkdtemp(prefix="qverdict-"))
        finalize(self, shutil.rmtree, self._spool, ignore_errors=True)
        self._paths: dict[str, Path] = {}

    @cached_property
    def _figures(self) -> list[list[Figure]]:
        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            opened = list(pool.map(self._open, self._selected.results))
        refuse_if_any([problem for problem in opened if isinstance(problem, str)])
        return [figures for figures in opened if isinstance(figures, list)]

    def plan(self, edition: Edition, settings: Settings, compared_with: str | None = None) -> NewRun:
        builder = PromptBuilder(edition.knowledge, Templates(edition.templates), settings.examples)
        prompt_sets: list[PromptSet] = []
        set_of_shape: dict[object, int] = {}
        subjects = []
        for result, figures in zip(self._selected.results, self._figures, strict=True):
            context = describe(result)
            # Our own templates only print the context. A workspace's may do anything with it.
            shape = (context.range_format, len(figures), context.text if edition.templates else None)
            if shape not in set_of_shape:
                prompts = builder.build(context, len(figures))
                prompt_sets += [] if prompts in prompt_sets else [prompts]
                set_of_shape[shape] = prompt_sets.index(prompts)
            left_out = f"Only the last {len(figures)} of the result's {len(result.figures)} figures were sent."
            subject = Subject(
                target=result.target,
                result_id=result.id,
                result_path=result.path,
                figures=figures,
                context=context.text,
                prompt_set=set_of_shape[shape],
                fitted=result.fitted,
                label=self._labels.of_result(result),
                warnings=[left_out] if len(figures) < len(result.figures) else [],
            )
            subjects.append(subject)
        plan = Plan(
            id=new_run_id(),
            created_at=datetime.now(UTC),
            qverdict=__version__,
            task=edition.knowledge.task,
            chip=self._selected.chip,
            settings=settings,
            compared_with=compared_with,
            origin=edition.origin,
            knowledge=edition.knowledge,
            templates=edition.templates,
            prompt_sets=prompt_sets,
            subjects=subjects,
            skipped=self._selected.skipped,
        )
        return NewRun(with_own_prompts(plan, self._workspace.root, self._selected.results, self._open), edition, self)

    def content_of(self, name: str) -> bytes:
        path = self._paths[name]
        data = read_bytes(path, str(path), 4 * limits.FIGURE_PIXELS)
        if not is_content_of(name, data):
            raise Refusal(f"{path}: changed while the run was being prepared. Run the command again.")
        return data

    def _open(self, result: TaskResult) -> list[Figure] | str:
        try:
            if known := self._unchanged_figures(result):
                self._paths.update({figure.source: self._workspace.root / figure.path for figure in known})
                return known
            pictures = open_pictures(self._workspace.root, result)
        except Refusal as refusal:
            return f"{refusal} Or leave it out with --exclude {target_label(result.target)}."
        for picture in pictures:
            figure = picture.figure
            self._paths[figure.source] = self._workspace.root / figure.path
            if figure.sent != figure.source:
                self._paths[figure.sent] = self._spool / figure.sent
                self._paths[figure.sent].write_bytes(picture.sent_bytes)
        return [picture.figure for picture in pictures]

    def _unchanged_figures(self, result: TaskResult) -> list[Figure] | None:
        """Hashing a file is fifty times quicker than decoding it again."""
        figures = self._checked_before.get(tuple(result.figures), [])
        for figure in figures:
            data = read_bytes(self._workspace.root / figure.path, figure.path, limits.FIGURE_BYTES)
            if figure.sent != figure.source or not is_content_of(figure.source, data):
                return None
        return figures


def _last_figures(history: History, task: str) -> dict[tuple[str, ...], list[Figure]]:
    """By their paths: those that the task's last two runs checked."""
    folders = (folder for folder in history.store.folders() if history.store.may_be_of(folder, task))
    plans = (plan for plan in history.plans(islice(folders, 2)) if plan.qverdict == __version__)
    return {tuple(figure.path for figure in s.figures): s.figures for plan in plans for s in plan.subjects}
