"""Reads the editor's reply: the task.md in its last fenced block, its reason, and the labels that it doubts."""

import re
from typing import NamedTuple

from markdown_it import MarkdownIt

from qverdict.core.errors import Unreadable

MOST_DOUBTS = 3
_LONGEST_REASON = 600
_WHY = re.compile(r"^[\W_]{0,6}Why[*_]{0,2}[:：](.*?)(?=\n\s*\n|\n[\W_]{0,6}Doubtful|\Z)", re.I | re.M | re.S)
_DOUBTS = re.compile(r"^[\W_]{0,6}Doubtful", re.I | re.M)
_DOUBT = re.compile(r"^[\W_]{0,6}(?:Doubtful[\W_]{0,8})?Figure ([0-9]{1,3})\b[*_:：,.—– -]*(.*)", re.I | re.M)


class EditorReply(NamedTuple):
    """What the editor proposes."""

    text: str
    why: str
    doubts: dict[int, str]  # by the figure's number in the prompt


def read_editor_reply(reply: str) -> EditorReply:
    lines = re.split(r"\r\n?|\n", reply)
    blocks = [token for token in MarkdownIt("commonmark").parse(reply) if token.type == "fence"]
    if not blocks or not blocks[-1].content.strip():
        raise Unreadable("It has no task.md in a last fenced block.")
    fenced = {number for block in blocks for number in range(*block.map or (0, 0))}
    prose = "\n".join("" if number in fenced else line for number, line in enumerate(lines))
    before_doubts, *after = _DOUBTS.split(prose)
    why = found[1] if (found := _WHY.search(prose)) else before_doubts
    doubts = _DOUBT.findall("\n".join(f"Doubtful{part}" for part in after))[:MOST_DOUBTS]
    return EditorReply(blocks[-1].content, _plain(why), {int(number): _plain(cause) for number, cause in doubts})


def _plain(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(printable.split()).strip("*_ ")[:_LONGEST_REASON]
