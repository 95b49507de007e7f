"""The questions' templates: ours, or a workspace's own, run in Jinja's sandbox."""

from collections.abc import Mapping
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from qverdict import limits
from qverdict.errors import Refusal, suggestion
from qverdict.protocol.questions import QUESTIONS
from qverdict.protocol.watchdog import Runaway, watched
from qverdict.workspace import PROMPTS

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
    def __init__(self, overrides: Mapping[str, str]) -> None:
        self._texts = {question: (_DEFAULTS / f"{question}.j2").read_text("utf-8") for question in QUESTIONS}
        self._paths: dict[str, str] = {}
        for name, text in overrides.items():
            question = question_of(name)
            if question in self._paths:
                raise Refusal(f"{PROMPTS}/{name}: overrides the same question as {self._paths[question]}. Keep one.")
            self._paths[question], self._texts[question] = f"{PROMPTS}/{name}", text

    def render(self, question: str, variables: Mapping[str, Any]) -> str:
        try:
            pieces, length = [], 0
            with watched() if question in self._paths else nullcontext():
                for piece in _compiled(self._texts[question]).generate(variables):
                    pieces.append(piece)
                    length += len(piece)
                    if length > limits.PROMPT_CHARACTERS:
                        raise OverflowError(f"the prompt is over the limit of {limits.PROMPT_CHARACTERS:,} characters")
            return "".join(pieces).encode().decode()
        # A template is a small program, so it can fail in any way.
        except (Exception, Runaway) as error:
            line = f":{error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
            cause = "it needs too much memory" if isinstance(error, MemoryError) else error
            raise Refusal(
                f"{self._paths.get(question, question)}{line}: the template fails ({cause}). "
                f"Mend or remove it. It can use: {', '.join(variables)}."
            ) from error
