"""Turns a user's options into a new run: reads all that it needs, and fixes that in a plan before any call."""

import os
import posixpath
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Literal
from weakref import finalize

from qverdict import __version__
from qverdict.core import limits
from qverdict.core.errors import Refusal, refuse_if_any
from qverdict.core.files import read_bytes, size_of
from qverdict.core.hashing import is_content_of
from qverdict.core.image_metadata import without_metadata
from qverdict.core.layout import CONFIG_FILE
from qverdict.core.vocabulary import ExampleMode
from qverdict.figures import how_many_at_once
from qverdict.history import History
from qverdict.knowledge.sources import KnowledgeInputs
from qverdict.questionnaires import questionnaire_of
from qverdict.questions.questionnaire import ResultPrompts
from qverdict.records.model_config import ModelConfig
from qverdict.records.prompt import PromptSet
from qverdict.records.run import Plan, RunSettings, Subject
from qverdict.records.task_result import Figure, SkippedResult, TaskResult
from qverdict.results.result_folders import is_in_qdash_order, open_picture
from qverdict.results.selection import NothingSelected, Selection, select
from qverdict.runner.calls import RunInProgress
from qverdict.store.run_files import new_run_id
from qverdict.workspace.checkout import Workspace


@dataclass(frozen=True)
class RunOptions:
    """What a user chooses for a new run."""

    selection: Selection = field(default_factory=Selection)
    model: str | None = None
    prompt: Literal["fixed", "copilot"] = "fixed"
    examples: ExampleMode = "zero-shot"
    repeats: int = 1
    fresh: bool = False
    allow_remote: bool = False

    def model_in(self, workspace: Workspace) -> ModelConfig:
        return workspace.config.model(self.model).allowing_remote(self.allow_remote)

    def planner_in(self, workspace: Workspace) -> ModelConfig | None:
        if self.prompt != "copilot":
            return None
        name = workspace.config.planner
        if not name or workspace.config.model(name).is_baseline:
            raise Refusal(
                f'--prompt copilot needs a chat model that can use tools. Set `planner = "NAME"` in {CONFIG_FILE}.'
            )
        return workspace.config.model(name).allowing_remote(self.allow_remote)

    def settings_in(self, workspace: Workspace, *, for_draft: bool) -> RunSettings:
        if self.prompt == "copilot" and for_draft:
            raise Refusal(
                "A draft cannot be evaluated with --prompt copilot: the planner writes its own prompt, so a changed "
                "answer could not be put down to the draft. Use --prompt fixed, or commit the knowledge on the "
                "default branch."
            )
        planner = self.planner_in(workspace)
        return RunSettings(
            model=self.model_in(workspace).as_recorded(),
            prompt=self.prompt,
            planner=planner.as_recorded() if planner else None,
            examples=self.examples,
            repeats=self.repeats,
            fresh=self.fresh,
        )


class PlanBuilder:
    """Makes new runs of one task. Both sides of a draft come from one builder, and so judge the same figures."""

    def __init__(self, history: History, task: str, options: RunOptions) -> None:
        self._history, self._options = history, options
        self._questionnaire = questionnaire_of(task)
        self._selected = select(history.workspace, task, options.selection)
        self._figures = _CheckedFigures(history, task)

    def build(self, inputs: KnowledgeInputs, settings: RunSettings, compared_with: str | None = None) -> RunInProgress:
        workspace, task = self._history.workspace, inputs.knowledge.task
        if settings.planner and not self._questionnaire.uses_knowledge:
            raise Refusal(f"{task} is asked with its own prompts, unchanged. Use --prompt fixed.")
        questionnaire = self._questionnaire(inputs.knowledge, inputs.templates, settings.examples, workspace.root)
        prompt_sets: list[PromptSet] = []
        subjects, skipped = [], list(self._selected.skipped)
        for result, figures in zip(self._selected.results, self._figures_by_result, strict=True):
            open_figure = partial(self._figures.open, folder=posixpath.dirname(result.folder))
            asked = questionnaire.prompts_for(result, open_figure)
            if isinstance(asked, str):
                skipped.append(SkippedResult(result.target.key, result.id, asked))
                continue
            if asked.prompts not in prompt_sets:
                prompt_sets.append(asked.prompts)
            subjects.append(self._subject(result, figures, asked, prompt_sets.index(asked.prompts)))
        if not subjects:
            raise NothingSelected(questionnaire.why_all_skipped())
        knowledge, templates = questionnaire.as_recorded(self._selected.results)
        plan = Plan(
            id=new_run_id(),
            created_at=datetime.now(UTC),
            qverdict=__version__,
            task=task,
            chip=self._selected.chip,
            settings=settings,
            compared_with=compared_with,
            origin=inputs.origin,
            knowledge=knowledge,
            templates=templates,
            prompt_sets=prompt_sets,
            subjects=subjects,
            skipped=skipped,
        )

        if (answers := len(subjects) * len(plan.questions) * settings.repeats) > limits.ANSWERS_PER_RUN:
            raise Refusal(
                f"{answers:,} answers about {task} are over the limit of {limits.ANSWERS_PER_RUN:,} for a run. "
                "Lower --repeats, or choose fewer targets."
            )

        def content_of(name: str) -> bytes:
            return inputs.contents[name] if name in inputs.contents else self._figures.content_of(name)

        return RunInProgress(
            plan=plan,
            model=self._options.model_in(workspace),
            planner=self._options.planner_in(workspace),
            wanted=plan.answer_ids(),
            content_of=content_of,
            is_new=True,
        )

    def _subject(self, result: TaskResult, figures: list[Figure], asked: ResultPrompts, prompt_set: int) -> Subject:
        return Subject(
            target=result.target.key,
            result_id=result.id,
            result_path=result.path,
            figures=figures,
            context=asked.context,
            prompt_set=prompt_set,
            fitted=result.fitted,
            label=self._history.labels.of_result(result),
            answer_key=asked.answer_key,
            warnings=[*asked.warnings, *self._order_warnings(result)],
        )

    def _order_warnings(self, result: TaskResult) -> list[str]:
        if not (self._questionnaire.uses_knowledge and is_in_qdash_order(result)):
            return []
        return [
            "The last figure was judged, where QDash judges the first. If this result is from QDash, run `qverdict "
            f"import qdash` again for its chip and task. If not, name the figure as `judged_figure` in {result.path}."
        ]

    @cached_property
    def _sizes(self) -> list[int]:
        """The bytes of each result's figures."""
        root, figures_of = self._history.workspace.root, self._questionnaire.figures_of
        return [sum(size_of(root / path) for path in figures_of(result)) for result in self._selected.results]

    @cached_property
    def _figures_by_result(self) -> list[list[Figure]]:
        with ThreadPoolExecutor(how_many_at_once(self._sizes, min(8, os.cpu_count() or 1))) as pool:
            opened = list(pool.map(self._figures_or_problem, self._selected.results))
        refuse_if_any([problem for problem in opened if isinstance(problem, str)])
        return [figures for figures in opened if isinstance(figures, list)]

    def _figures_or_problem(self, result: TaskResult) -> list[Figure] | str:
        try:
            return [self._figures.open(path, result.folder) for path in self._questionnaire.figures_of(result)]
        except Refusal as refusal:
            return f"{refusal} Or leave it out with --exclude {result.target}."


class _CheckedFigures:
    """The figures that a builder has opened, and where their bytes wait until a run stores them."""

    def __init__(self, history: History, task: str) -> None:
        self._root = history.workspace.root
        self._opened: dict[str, Figure] = {}
        self._checked_before = _last_figures(history, task)
        self._files: dict[str, Path] = {}  # by content name
        # Converted images wait on disk, so that memory does not grow with the chip.
        self._spool = Path(tempfile.mkdtemp(prefix="qverdict-"))
        finalize(self, shutil.rmtree, self._spool, ignore_errors=True)

    def open(self, path: str, folder: str) -> Figure:
        if path not in self._opened:
            figure = self._if_unchanged(path) or self._decode(path, folder)
            self._files[figure.source] = self._root / path
            self._files.setdefault(figure.sent, self._root / path)
            self._opened[path] = figure
        return self._opened[path]

    def content_of(self, name: str) -> bytes:
        path = self._files[name]
        data = read_bytes(path, str(path), 4 * limits.FIGURE_PIXELS)
        if is_content_of(name, data):
            return data
        # Most images are sent as their file less its metadata, which is quicker to make again than to keep.
        data = without_metadata(data)
        if not is_content_of(name, data):
            raise Refusal(f"{path}: changed while the run was being prepared. Run the command again.")
        return data

    def _if_unchanged(self, path: str) -> Figure | None:
        """The figure as an earlier run checked it. Hashing a file is fifty times quicker than decoding it."""
        figure = self._checked_before.get(path)
        if not figure or not figure.is_clean:
            return None
        data = read_bytes(self._root / path, path, limits.FIGURE_BYTES)
        if not is_content_of(figure.source, data):
            return None
        return figure if figure.sent == figure.source or is_content_of(figure.sent, without_metadata(data)) else None

    def _decode(self, path: str, folder: str) -> Figure:
        picture = open_picture(self._root, path, folder)
        figure = picture.figure
        if picture.is_converted:
            self._files[figure.sent] = self._spool / figure.sent
            self._files[figure.sent].write_bytes(picture.sent_bytes)
        return figure


def _last_figures(history: History, task: str) -> dict[str, Figure]:
    """The figures that the task's last two runs checked, by path."""
    folders = (folder for folder in history.store.folders() if history.store.is_of_task(folder, task))
    plans = (plan for plan in history.plans(islice(folders, 2)) if plan.qverdict == __version__)
    return {figure.path: figure for plan in plans for subject in plan.subjects for figure in subject.figures}
