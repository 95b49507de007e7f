"""Builds each question's prompt from a task's knowledge and the templates, which run in Jinja's sandbox."""

import gc
import re
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

import jinja2
import msgspec
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.layout import PROMPTS
from qverdict.core.vocabulary import ExampleMode
from qverdict.core.wording import suggestion
from qverdict.questions.context import MeasurementContext
from qverdict.questions.table import QUESTIONS
from qverdict.records.knowledge import Example, Knowledge
from qverdict.records.prompt import ContextPlaceholder, ExampleFigure, FigurePlaceholder, Prompt, PromptSet

HOW_TO_SHORTEN = "Use zero-shot, fewer examples or shorter knowledge"
_DEFAULTS = Path(__file__).with_name("default_prompts")


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("*", "**"))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        # One such operation can fill the memory before any output is counted.
        sizes = [abs(side) if isinstance(side, int | float) else len(side) for side in (left, right)]
        if sizes[0] * sizes[1] > limits.PROMPT_CHARACTERS or (operator == "**" and sizes[1] > 64):
            raise OverflowError(f"`{operator}` makes too large a value")
        return super().call_binop(context, operator, left, right)


@cache
def _compiled(text: str) -> jinja2.Template:
    return _Sandbox(undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True).from_string(text)


def question_of(file_name: str) -> str:
    question = file_name.partition(".")[0].lower()
    if question not in QUESTIONS:
        raise Refusal(f"{PROMPTS}/{file_name}: is not named after a question. {suggestion(question, QUESTIONS)}")
    return question


class Templates:
    """The template of each question: the default, or the workspace's own."""

    def __init__(self, overrides: Mapping[str, str]) -> None:
        self._texts = {question: (_DEFAULTS / f"{question}.j2").read_text("utf-8") for question in QUESTIONS}
        self._paths: dict[str, str] = {}
        for name, text in overrides.items():
            question = question_of(name)
            if question in self._paths:
                raise Refusal(f"{PROMPTS}/{name}: overrides the same question as {self._paths[question]}. Keep one.")
            self._paths[question], self._texts[question] = f"{PROMPTS}/{name}", text

    def text_of(self, question: str) -> str:
        return self._texts[question]

    def render(self, question: str, variables: Mapping[str, Any]) -> str:
        try:
            pieces, length = [], 0
            with _watched() if question in self._paths else nullcontext():
                for piece in _compiled(self._texts[question]).generate(variables):
                    pieces.append(piece)
                    length += len(piece)
                    if length > limits.PROMPT_CHARACTERS:
                        raise OverflowError(f"the prompt is over the limit of {limits.PROMPT_CHARACTERS:,} characters")
            return "".join(pieces).encode().decode()
        # A template is a small program, so it can fail in any way.
        except (Exception, _Runaway) as error:
            line = f":{error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
            cause = "it needs too much memory" if isinstance(error, MemoryError) else error
            raise Refusal(
                f"{self._paths.get(question, question)}{line}: the template fails ({cause}). "
                f"Mend or remove it. It can use: {', '.join(variables)}."
            ) from error


class _Runaway(BaseException):
    """Not an Exception, since Jinja swallows those while it folds constants."""


@contextmanager
def _watched() -> Iterator[None]:
    """Jinja's sandbox bounds neither time nor memory, and a trace function works in any thread on any system."""
    deadline = time.thread_time() + limits.TEMPLATE_SECONDS

    def check(frame: FrameType, event: str, argument: Any) -> Any:
        if time.thread_time() > deadline:
            raise _Runaway(f"it runs past the limit of {limits.TEMPLATE_SECONDS:g} s")
        for value in frame.f_locals.values():
            if type(value) in (str, bytes, list, tuple) and len(value) > limits.PROMPT_CHARACTERS:
                raise _Runaway(f"it makes a value over the limit of {limits.PROMPT_CHARACTERS:,} characters")
        # Only the template's own code is followed line by line.
        return check if frame.f_code.co_filename == "<template>" else None

    # Python swallows what is raised in a collection's finalizer or callback, and would then trace no more.
    debugger, was_collecting = sys.gettrace(), gc.isenabled()
    gc.disable()
    sys.settrace(check)
    try:
        yield
    finally:
        sys.settrace(debugger)
        if was_collecting:
            gc.enable()


class PromptBuilder:
    """Renders a task's prompts, with placeholders for what differs between targets."""

    def __init__(self, knowledge: Knowledge, templates: Templates, mode: ExampleMode) -> None:
        self._templates = templates
        # A template places an image by printing its mark. Text from users never holds a NUL, so it cannot forge one.
        self._images: dict[str, FigurePlaceholder | ExampleFigure] = {}
        reference = knowledge.reference
        schema = ", ".join(f'"{parameter.name}": {parameter.type}' for parameter in reference.parameters)
        self._variables = {
            "task": knowledge.task,
            "background": reference.background,
            "statuses": [msgspec.structs.asdict(status) for status in reference.statuses],
            "guidance": reference.guidance,
            "parameters": [msgspec.structs.asdict(parameter) for parameter in reference.parameters],
            "schema": f"{{{schema}}}",
        }
        shown = _chosen(knowledge.examples) if mode == "in-context" else []
        self._examples = {
            question_id: [self._example_variables(example) for example in question.examples_among(shown)]
            for question_id, question in QUESTIONS.items()
        }

    def build(self, context: MeasurementContext, figure_count: int) -> PromptSet:
        *references, judged = (self._mark(FigurePlaceholder(index)) for index in range(figure_count))
        figure = "".join(f"For reference:{mark}" for mark in references)
        if references:
            figure += "The figure to judge:"
        variables = {"figure": figure + judged, "context": context.text, "range_format": context.range_format}
        prompts = {}
        for question, examples in self._examples.items():
            text = self._templates.render(question, {**self._variables, **variables, "examples": examples})
            # Without the figure, a model would judge nothing and say something.
            prompts[question] = self._split(text if judged in text else figure + judged + text, context.text)
        return prompts

    def _mark(self, image: FigurePlaceholder | ExampleFigure) -> str:
        mark = f"\0{image.index}\0" if isinstance(image, FigurePlaceholder) else f"\0-{len(self._images)}\0"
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
                if index:
                    prompt.append(ContextPlaceholder())
                if between:
                    prompt.append(between)
        return prompt


def _chosen(examples: Sequence[Example]) -> list[Example]:
    """The examples to show: the first of each status, and those that have none, up to the limit on figures."""
    chosen: list[Example] = []
    room = limits.PROMPT_EXAMPLE_FIGURES
    for example in examples:
        is_repeat = example.status and any(other.status == example.status for other in chosen)
        if room > 0 and not is_repeat and (example.diagnosis or example.status or example.parameters):
            chosen.append(msgspec.structs.replace(example, figures=example.figures[:room]))
            room -= len(example.figures)
    return chosen
