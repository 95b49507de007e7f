"""The six prompts of a task, without calling a model."""

import re
from pathlib import Path

import msgspec

from qverdict import limits
from qverdict.config import ModelConfig
from qverdict.errors import Refusal
from qverdict.evaluation.budget import Budget, check_fits
from qverdict.figures import Figure
from qverdict.knowledge.records import Origin
from qverdict.knowledge.sources import Edition
from qverdict.models.tokens.estimating import Estimator
from qverdict.protocol.context import PLACEHOLDER, describe
from qverdict.protocol.prompts import PromptBuilder
from qverdict.protocol.slots import as_text, examples_shown
from qverdict.protocol.templates import Templates
from qverdict.task_results.pictures import open_pictures
from qverdict.task_results.records import TaskResult
from qverdict.vocabulary import ExampleMode

_USUAL_FIGURE = Figure("", 0, "", "", 800, 600, "")
_IMAGE = re.compile(r"^(\[(?:figure|example figure .+)\])$", re.MULTILINE)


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
    tokens: Budget | None = None  # for one target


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


def with_budget(
    previewed: Preview, edition: Edition, result: TaskResult | None, model: ModelConfig, root: Path
) -> Preview:
    judged = open_pictures(root, result)[-1].figure if result else _USUAL_FIGURE
    shown = {f"[example figure {f.path}]": f for example in edition.knowledge.examples for f in example.figures}
    estimator = Estimator(model, root)
    estimates = [
        estimator.estimate(shown.get(piece, judged) if at % 2 else piece for at, piece in enumerate(_IMAGE.split(text)))
        for text in previewed.prompts.values()
    ]
    warnings = list(previewed.warnings)
    try:
        check_fits(model, model.context_window, max(estimate.least for estimate in estimates), "The largest prompt")
    except Refusal as refusal:
        warnings.append(str(refusal))
    return msgspec.structs.replace(previewed, tokens=Budget.of(model, estimator.method, estimates), warnings=warnings)
