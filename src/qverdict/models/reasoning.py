"""Separates a model's thinking from its answer, where the server has left them in one text."""

import re

_OPENING = re.compile(r"<(?:think|thinking|thought|reasoning)>|\[THINK\]", re.IGNORECASE)
_CLOSING = re.compile(r"</(?:think|thinking|thought|reasoning)>|\[/THINK\]", re.IGNORECASE)


def split_reasoning(content: str) -> tuple[str, str]:
    """The answer and the thinking. Some templates open the tag themselves, and a cut-off reply never closes it."""
    *closed, last = _CLOSING.split(content)
    answer, thoughts = [], []
    for piece in closed:
        before, *inside = _OPENING.split(piece)
        answer += [before] if inside else []
        thoughts += inside or [before]
    before, *unclosed = _OPENING.split(last)
    return "".join([*answer, before]), "\n".join(thoughts + unclosed).strip()
