"""Builds the six prompts. They hold slots for what differs between targets, so that a run stores them once."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from qverdict import limits
from qverdict.knowledge.records import Example, Knowledge
from qverdict.protocol.context import Context
from qverdict.protocol.questions import DIAGNOSIS, PARAMETERS, QUESTIONS, SIGNIFICANCE
from qverdict.protocol.slots import ContextSlot, ExampleFigure, FigureSlot, Prompt, PromptSet
from qverdict.protocol.templates import Templates
from qverdict.vocabulary import ExampleMode


class PromptBuilder:
    def __init__(self, knowledge: Knowledge, templates: Templates, mode: ExampleMode) -> None:
        self._templates = templates
        # A template places an image by printing its mark. Text from users never holds a NUL, so it cannot forge one.
        self._images: dict[str, FigureSlot | ExampleFigure] = {}
        reference = knowledge.reference
        schema = ", ".join(f'"{parameter.name}": {parameter.type}' for parameter in reference.parameters)
        self._variables = {
            "task": knowledge.task,
            "background": reference.background,
            "statuses": [msgspec.structs.asdict(status) for status in reference.statuses],
            "parameters": [msgspec.structs.asdict(parameter) for parameter in reference.parameters],
            "schema": f"{{{schema}}}",
        }
        shown = [self._example_variables(e) for e in _chosen(knowledge.examples)] if mode == "in-context" else []
        self._examples = {
            SIGNIFICANCE: [example for example in shown if example["diagnosis"]],
            PARAMETERS: [example for example in shown if example["parameters"]][:1],
            DIAGNOSIS: [example for example in shown if example["status"]],
        }

    def build(self, context: Context, figure_count: int) -> PromptSet:
        *references, judged = (self._mark(FigureSlot(index)) for index in range(figure_count))
        figure = "".join(f"For reference:{mark}" for mark in references) + (
            "The figure to judge:" if references else ""
        )
        variables = {"figure": figure + judged, "context": context.text, "range_format": context.range_format}
        prompts = {}
        for question in QUESTIONS:
            examples = self._examples.get(question, [])
            text = self._templates.render(question, {**self._variables, **variables, "examples": examples})
            # Without the figure, a model would judge nothing and say something.
            prompts[question] = self._split(text if judged in text else figure + judged + text, context.text)
        return prompts

    def _mark(self, image: FigureSlot | ExampleFigure) -> str:
        mark = f"\0{image.index}\0" if isinstance(image, FigureSlot) else f"\0-{len(self._images)}\0"
        self._images[mark] = image
        return mark

    def _example_variables(self, example: Example) -> dict[str, Any]:
        return {
            "title": example.title,
            "diagnosis": example.diagnosis,
            "status": example.status,
            "outcome": example.outcome,
            "suggested_range": example.suggested_range or "N/A",
            "parameters": msgspec.json.encode(example.parameters).decode() if example.parameters else "",
            # Some servers merge two images of one size unless text parts them.
            "figure": "And:".join(self._mark(ExampleFigure(example.id, figure)) for figure in example.figures),
        }

    def _split(self, text: str, context: str) -> Prompt:
        prompt: Prompt = []
        for piece in re.split("(\0-?[0-9]+\0)", text):
            if piece in self._images:
                prompt.append(self._images[piece])
                continue
            for index, between in enumerate(piece.strip().split(context)):
                prompt += [part for part in (ContextSlot() if index else "", between) if part]
        return prompt


def _chosen(examples: Sequence[Example]) -> list[Example]:
    """In order: the first example of each status, and those that have none, until the figures reach the limit."""
    chosen: list[Example] = []
    room = limits.PROMPT_EXAMPLE_FIGURES
    for example in examples:
        is_repeat = example.status and any(other.status == example.status for other in chosen)
        if room > 0 and not is_repeat and (example.diagnosis or example.status or example.parameters):
            chosen.append(msgspec.structs.replace(example, figures=example.figures[:room]))
            room -= len(example.figures)
    return chosen
