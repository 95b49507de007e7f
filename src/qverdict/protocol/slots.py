"""A prompt as it is stored, and how a target's context and figures fill it."""

from collections.abc import Sequence

import msgspec

from qverdict.figures import Figure


class ContextSlot(msgspec.Struct, frozen=True, tag="context"):
    pass


class FigureSlot(msgspec.Struct, frozen=True, tag="figure"):
    index: int


class ExampleFigure(msgspec.Struct, frozen=True, tag="example"):
    example: str
    figure: Figure


Prompt = list[str | ContextSlot | FigureSlot | ExampleFigure]
PromptSet = dict[str, Prompt]  # by question


def fill(prompt: Prompt, context: str, figures: Sequence[Figure]) -> list[str | Figure]:
    """Exactly what the model is sent, in order."""
    parts: list[str | Figure] = []
    for part in prompt:
        if isinstance(part, FigureSlot):
            parts.append(figures[part.index])
        elif isinstance(part, ExampleFigure):
            parts.append(part.figure)
        else:
            text = context if isinstance(part, ContextSlot) else part
            if parts and isinstance(parts[-1], str):
                parts[-1] += text
            else:
                parts.append(text)
    return parts


def as_text(prompt: Prompt, context: str) -> str:
    """For reading, with a placeholder where each image goes."""

    def shown(part: str | ContextSlot | FigureSlot | ExampleFigure) -> str:
        if isinstance(part, FigureSlot):
            return "\n\n[figure]\n\n"
        if isinstance(part, ExampleFigure):
            return f"\n\n[example figure {part.figure.path}]\n\n"
        return context if isinstance(part, ContextSlot) else part

    return "".join(map(shown, prompt)).strip()


def example_figures(prompts: PromptSet) -> list[ExampleFigure]:
    parts = (part for prompt in prompts.values() for part in prompt if isinstance(part, ExampleFigure))
    return list(dict.fromkeys(parts))


def examples_shown(prompts: PromptSet) -> list[str]:
    return list(dict.fromkeys(part.example for part in example_figures(prompts)))
