"""Turns a user's options into a new run: reads all that it needs, and fixes that in a plan before any call."""

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Literal, Protocol

from qverdict import __version__
from qverdict.core import limits
from qverdict.core.errors import Refusal, refuse_if_any
from qverdict.core.layout import CONFIG_FILE
from qverdict.core.vocabulary import ExampleMode
from qverdict.history import History
from qverdict.knowledge.sources import KnowledgeInputs
from qverdict.questionnaires import questionnaire_of
from qverdict.questions.questionnaire import ResultPrompts
from qverdict.questions.table import QUESTIONS
from qverdict.records.model_config import ModelConfig
from qverdict.records.prompt import PromptSet
from qverdict.records.run import Plan, RunSettings, Subject
from qverdict.records.subject_names import own_keys
from qverdict.records.task_result import Figure, SkippedResult, TaskResult
from qverdict.results.result_folders import is_in_qdash_order
from qverdict.results.selection import NothingSelected, SelectedResults, Selection
from qverdict.runner.in_progress import RunInProgress
from qverdict.runner.learned_runs import taught
from qverdict.store.run_files import new_run_id
from qverdict.workspace.checkout import Workspace


@dataclass(frozen=True)
class RunOptions:
    """What a user chooses for a new run."""

    selection: Selection = field(default_factory=Selection)
    models: tuple[str, ...] = ()  # by name; none is the first
    questions: tuple[str, ...] = ()  # by id; none is the command's usual ones
    is_status_alone: bool = False  # in a trial, even where the edit changes other prompts
    prompt: Literal["fixed", "copilot"] = "fixed"
    examples: ExampleMode = "zero-shot"
    repeats: int = 1
    fresh: bool = False
    allow_remote: bool = False

    def model_in(self, workspace: Workspace) -> ModelConfig:
        if len(self.models) > 1:
            raise Refusal(
                "This takes one model. To rank several, run `qverdict evaluate --labelled` with each --model."
            )
        return workspace.config.model(next(iter(self.models), None)).allowing_remote(self.allow_remote)

    def for_each_model(self) -> "list[RunOptions]":
        return [replace(self, models=(name,)) for name in dict.fromkeys(self.models)] or [self]

    def planner_in(self, workspace: Workspace) -> ModelConfig | None:
        if self.prompt != "copilot":
            return None
        name = workspace.config.planner
        if not name or workspace.config.model(name).is_built_in:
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


class ResultFigures(Protocol):
    """Where a plan's figures come from: `CheckedFigures`, or a script."""

    def open(self, path: str, folder: str) -> Figure: ...

    def open_all(
        self, results: Sequence[TaskResult], paths_of: Callable[[TaskResult], list[str]]
    ) -> list[list[Figure] | Refusal]: ...

    def content_of(self, name: str) -> bytes: ...


class PlanBuilder:
    """Makes new runs of one task. Both sides of a draft come from one builder, and so judge the same figures."""

    def __init__(self, history: History, task: str, selected: SelectedResults, figures: ResultFigures) -> None:
        self._history, self._selected, self._figures = history, selected, figures
        self._questionnaire = questionnaire_of(task)

    def build(self, inputs: KnowledgeInputs, options: RunOptions) -> RunInProgress:
        workspace, task = self._history.workspace, inputs.knowledge.task
        settings = options.settings_in(workspace, for_draft=inputs.origin.kind == "draft")
        if settings.planner and not self._questionnaire.uses_knowledge:
            raise Refusal(f"{task} is asked with its own prompts, unchanged. Use --prompt fixed.")
        questionnaire = self._questionnaire(inputs.knowledge, inputs.templates, settings.examples, workspace.root)
        prompt_sets: list[PromptSet] = []
        subjects, skipped = [], list(self._selected.skipped)
        results = self._selected.results
        for result, key, figures in zip(results, own_keys(results), self._figures_by_result, strict=True):
            open_figure = partial(self._figures.open, folder=posixpath.dirname(result.folder))
            asked = questionnaire.prompts_for(result, open_figure)
            if isinstance(asked, str):
                skipped.append(SkippedResult(result.target.key, result.id, asked))
                continue
            if asked.prompts not in prompt_sets:
                prompt_sets.append(asked.prompts)
            subjects.append(self._subject(result, key, figures, asked, prompt_sets.index(asked.prompts)))
        if not subjects:
            raise NothingSelected(questionnaire.why_all_skipped())
        knowledge, templates = questionnaire.as_recorded(self._selected.results)
        plan = Plan(
            id=new_run_id(),
            created_at=datetime.now(UTC),
            qverdict=__version__,
            task=task,
            chip=self._selected.chips,
            settings=settings,
            required=[question for question in prompt_sets[0] if question in (options.questions or QUESTIONS)],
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

        run = RunInProgress(
            plan=plan,
            model=options.model_in(workspace),
            planner=options.planner_in(workspace),
            wanted=plan.answer_ids(),
            content_of=content_of,
            is_new=True,
        )
        return taught(self._history, run) if settings.model.is_learned else run

    def _subject(
        self, result: TaskResult, own_key: str, figures: list[Figure], asked: ResultPrompts, prompt_set: int
    ) -> Subject:
        return Subject(
            target=result.target.key,
            own_key=own_key,
            result_id=result.id,
            result_path=result.path,
            finished_at=result.finished_at,
            figures=figures,
            panel=result.panel,
            context=asked.context,
            prompt_set=prompt_set,
            fitted=result.fitted,
            label=self._history.trusted.label_of(result),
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
    def _figures_by_result(self) -> list[list[Figure]]:
        results = self._selected.results
        opened = self._figures.open_all(results, self._questionnaire.figures_of)
        refuse_if_any(
            [
                f"{found} Or leave it out with --exclude {result.id if key else result.target}."
                for result, key, found in zip(results, own_keys(results), opened, strict=True)
                if isinstance(found, Refusal)
            ]
        )
        return [figures for figures in opened if isinstance(figures, list)]
