"""The six prompts of a task, without calling a model."""

import msgspec

from qverdict import limits
from qverdict.knowledge.records import Origin
from qverdict.knowledge.sources import Edition
from qverdict.protocol.context import PLACEHOLDER, describe
from qverdict.protocol.prompts import PromptBuilder
from qverdict.protocol.slots import as_text, examples_shown
from qverdict.protocol.templates import Templates
from qverdict.task_results.records import TaskResult
from qverdict.vocabulary import ExampleMode


class Preview(msgspec.Struct, frozen=True, kw_only=True):
    task: str
    origin: Origin
    version: str
    statuses: list[str]
    parameters: list[str]
    example_count: int
    examples_used: int
    warnings: list[str]
    prompts: dict[str, str]


def preview(edition: Edition, mode: ExampleMode, result: TaskResult | None) -> Preview:
    knowledge = edition.knowledge
    context = describe(result) if result else PLACEHOLDER
    figure_count = min(len(result.figures), limits.FIGURES_PER_RESULT) if result else 1
    prompts = PromptBuilder(knowledge, Templates(edition.templates), mode).build(context, figure_count)
    return Preview(
        task=knowledge.task,
        origin=edition.origin,
        version=knowledge.version,
        statuses=knowledge.reference.codes,
        parameters=[parameter.name for parameter in knowledge.reference.parameters],
        example_count=len(knowledge.examples),
        examples_used=len(examples_shown(prompts)),
        warnings=knowledge.warnings,
        prompts={question: as_text(prompt, context.text) for question, prompt in prompts.items()},
    )
