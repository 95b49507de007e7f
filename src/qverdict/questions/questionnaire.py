"""How a task's results are put to a model: from its knowledge, or by a benchmark's own prompts and rules."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from qverdict.core.vocabulary import ExampleMode
from qverdict.questions.answers import JsonSchema
from qverdict.questions.context import SAMPLE_CONTEXT, describe_measurement
from qverdict.questions.prompts import PromptBuilder, Templates
from qverdict.questions.table import QUESTIONS, read_answer
from qverdict.records.knowledge import Knowledge, Reference
from qverdict.records.prompt import CaptionedImage, PromptSet, examples_shown, laid_out
from qverdict.records.run import Answer, AnswerId, AnswerKey, Plan
from qverdict.records.task_result import Figure, TaskResult

OpenFigure = Callable[[str], Figure]  # by its path in the workspace; raises Refusal


@dataclass(frozen=True, kw_only=True)
class ResultPrompts:
    """What is asked about one task result."""

    prompts: PromptSet
    context: str = ""
    answer_key: AnswerKey | None = None
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class PromptSample:
    """The prompts about one result, or about any, laid out for people to read."""

    prompts: dict[str, list[str | CaptionedImage]]
    statuses: list[str]
    example_count: int
    examples_used: int


class BenchmarkScore(msgspec.Struct, frozen=True, kw_only=True):
    """A run's score by a benchmark's own rules. Each benchmark adds its fields."""

    def facts(self) -> list[tuple[str, str]]:
        """Its lines among a run's totals."""
        raise NotImplementedError

    def cells(self, result_id: str) -> dict[str, float]:
        """Its columns in one result's row of an export."""
        raise NotImplementedError


class Questionnaire(ABC):
    """The prompts of one task, and the rules for reading its answers.

    An instance plans a run. The static methods serve a stored run, which holds its prompts already.
    """

    # If not, no draft can change its answers, and no planner can write its context.
    uses_knowledge: ClassVar[bool]

    def __init__(self, knowledge: Knowledge, templates: dict[str, str], mode: ExampleMode, root: Path) -> None:
        self._knowledge, self._templates, self._mode, self._root = knowledge, templates, mode, root

    @abstractmethod
    def as_recorded(self, results: Sequence[TaskResult]) -> tuple[Knowledge, dict[str, str]]:
        """The knowledge and the templates that a run of these results records."""

    @abstractmethod
    def prompts_for(self, result: TaskResult, open_figure: OpenFigure) -> ResultPrompts | str:
        """The prompts about a result, or the reason to skip it."""

    @abstractmethod
    def sample(self, result: TaskResult | None) -> PromptSample: ...

    @staticmethod
    @abstractmethod
    def figures_of(result: TaskResult) -> list[str]:
        """The paths of the figures that the prompts show. The last is judged."""

    @staticmethod
    @abstractmethod
    def read(question: str, text: str, reference: Reference) -> Any:
        """The value of an answer. Raises Unreadable."""

    @staticmethod
    def schema(question: str, reference: Reference) -> JsonSchema | None:
        """What holds a model with `structured = true` to the answer's form."""
        return None

    @staticmethod
    def score(plan: Plan, answers: Mapping[AnswerId, Answer]) -> BenchmarkScore | None:
        return None

    def why_all_skipped(self) -> str:
        """The refusal where `prompts_for` has skipped every result."""
        return f"Every chosen result of {self._knowledge.task} was skipped."


class KnowledgeQuestionnaire(Questionnaire):
    """The questionnaire of an ordinary task: the table of questions, filled from the task's knowledge."""

    uses_knowledge = True

    def __init__(self, knowledge: Knowledge, templates: dict[str, str], mode: ExampleMode, root: Path) -> None:
        super().__init__(knowledge, templates, mode, root)
        self._builder = PromptBuilder(knowledge, Templates(templates), mode)
        self._built: dict[object, PromptSet] = {}

    def as_recorded(self, results: Sequence[TaskResult]) -> tuple[Knowledge, dict[str, str]]:
        return self._knowledge, self._templates

    def prompts_for(self, result: TaskResult, open_figure: OpenFigure) -> ResultPrompts:
        context, count = describe_measurement(result), len(result.shown_figures)
        # Our own templates only print the context. A workspace's may do anything with it.
        shape = (context.range_format, count, context.text if self._templates else None)
        if shape not in self._built:
            self._built[shape] = self._builder.build(context, count)
        warnings = []
        if count < len(result.figures):
            warnings.append(f"Only {count} of the result's {len(result.figures)} figures were sent.")
        return ResultPrompts(prompts=self._built[shape], context=context.text, warnings=warnings)

    def sample(self, result: TaskResult | None) -> PromptSample:
        context = describe_measurement(result) if result else SAMPLE_CONTEXT
        prompts = self._builder.build(context, len(result.shown_figures) if result else 1)
        return PromptSample(
            prompts={question: laid_out(prompt, context.text) for question, prompt in prompts.items()},
            statuses=self._knowledge.reference.codes,
            example_count=len(self._knowledge.examples),
            examples_used=len(examples_shown(prompts)),
        )

    @staticmethod
    def figures_of(result: TaskResult) -> list[str]:
        return result.shown_figures

    @staticmethod
    def read(question: str, text: str, reference: Reference) -> Any:
        return read_answer(question, text, reference)

    @staticmethod
    def schema(question: str, reference: Reference) -> JsonSchema | None:
        make = QUESTIONS[question].schema
        return make(reference) if make else None
