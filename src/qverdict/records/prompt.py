"""A prompt as it is stored: text and example figures, with placeholders for what differs between targets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import msgspec

from qverdict.records.task_result import Figure


class ContextPlaceholder(msgspec.Struct, frozen=True, tag="context"):
    """The place in a prompt where a subject's context goes."""


class FigurePlaceholder(msgspec.Struct, frozen=True, tag="figure"):
    """The place in a prompt where one of a subject's figures goes."""

    index: int


class ExampleFigure(msgspec.Struct, frozen=True, tag="example"):
    """An example's figure in a prompt."""

    example: str
    figure: Figure


Prompt = list[str | ContextPlaceholder | FigurePlaceholder | ExampleFigure]
PromptSet = dict[str, Prompt]  # by question


def fill(prompt: Prompt, context: str, figures: Sequence[Figure]) -> list[str | Figure]:
    """Exactly what the model is sent, in order."""
    parts: list[str | Figure] = []
    for part in prompt:
        if isinstance(part, FigurePlaceholder):
            parts.append(figures[part.index])
        elif isinstance(part, ExampleFigure):
            parts.append(part.figure)
        else:
            text = context if isinstance(part, ContextPlaceholder) else part
            if parts and isinstance(parts[-1], str):
                parts[-1] += text
            else:
                parts.append(text)
    return parts


@dataclass(frozen=True)
class CaptionedImage:
    """An image in a prompt that is laid out for people to read."""

    caption: str
    figure: Figure | None = None  # None for one of the result's own


def laid_out(prompt: Prompt, context: str) -> list[str | CaptionedImage]:
    """A prompt for people to read, with each image in a paragraph of its own."""
    pieces: list[str | CaptionedImage] = []
    text = ""
    for part in prompt:
        if isinstance(part, str | ContextPlaceholder):
            text += part if isinstance(part, str) else context
            continue
        before = f"{text}\n\n"
        pieces.append(before if pieces else before.lstrip())
        if isinstance(part, ExampleFigure):
            pieces.append(CaptionedImage(f"[example figure {part.figure.path}]", part.figure))
        else:
            pieces.append(CaptionedImage("[figure]"))
        text = "\n\n"
    return [*pieces, text.rstrip() if pieces else text.strip()]


def captioned_text(pieces: Iterable[str | CaptionedImage]) -> str:
    return "".join(piece if isinstance(piece, str) else piece.caption for piece in pieces)


def as_text(prompt: Prompt, context: str) -> str:
    return captioned_text(laid_out(prompt, context))


def example_figures(prompts: PromptSet) -> list[ExampleFigure]:
    parts = (part for prompt in prompts.values() for part in prompt if isinstance(part, ExampleFigure))
    return list(dict.fromkeys(parts))


def examples_shown(prompts: PromptSet) -> list[str]:
    return list(dict.fromkeys(part.example for part in example_figures(prompts)))
