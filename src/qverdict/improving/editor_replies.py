"""Reads the editor's reply: the task.md in its last fenced block, its reason, and the labels that it doubts."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qverdict.core.errors import Unreadable

MOST_DOUBTS = 3
_LONGEST_REASON = 600
_FENCE = re.compile(r"(?P<indent> *)(?P<marks>`{3,}+|~{3,}+)(?P<language>[^`]*)")
_TITLE = re.compile(r"^#{1,6} .*\S", re.M)
_WHY = re.compile(r"^[\W\d_]{0,6}Why[*_]{0,2}(?:[:：]|$)[*_\s]*(.*?)(?=\n\s*\n|\Z)", re.I | re.M | re.S)
_DOUBTFUL = re.compile(r"^[\W\d_]{0,6}Doubtful(?: labels?| figures?(?![ #]+[0-9]))?[\W_]*", re.I | re.M)
_NO_DOUBT = re.compile(r"(?:none|no|n/a)\b|なし", re.I)
_DOUBT = re.compile(
    r"^[\W\d_]{0,6}Figures? #?([0-9]{1,3}\b(?:(?:, |,? and )[0-9]{1,3}(?=[,:]| and))*)[*_:：,.—– -]*(.*)", re.I | re.M
)
# The reason goes into a pull request, where `fixes #3` would close an issue and `@name` call someone.
_GITHUB_REFERENCE = re.compile(r"#(?=[0-9])|(?<!\w)@(?=[A-Za-z])")


class EditorReply(NamedTuple):
    """What the editor proposes."""

    text: str
    why: str
    doubts: dict[int, str]  # by the figure's number in the prompt


class _Fenced(NamedTuple):
    lines: range  # with its fences
    text: str


def read_editor_reply(reply: str, shared: str) -> EditorReply:
    """`shared` is the task.md that is edited. Its title tells the file from an excerpt that follows it."""
    lines = re.split(r"\r\n?|\n", reply)
    # The whole reply may be fenced too.
    if len(outer := list(_fenced_blocks(lines, shared))) == 1 and _WHY.match(outer[0].text):
        lines = outer[0].text.split("\n")
    blocks = [block for block in _fenced_blocks(lines, shared) if block.text.strip()]
    if not blocks:
        raise Unreadable("It has no task.md in a last fenced block.")
    title = found[0] if (found := _TITLE.search(shared)) else None
    text = ([block for block in blocks if title in _TITLE.findall(block.text)] or blocks)[-1].text
    fenced = {number for block in blocks for number in block.lines}
    prose = "\n".join("" if number in fenced else line for number, line in enumerate(lines))
    parts = _DOUBTFUL.split(prose)
    why = next((found[1] for found in map(_WHY.search, parts) if found), parts[0])
    return EditorReply(text, _plain(why), dict(list(_doubts(parts[1:]))[:MOST_DOUBTS]))


def _fenced_blocks(lines: Sequence[str], shared: str) -> Iterator[_Fenced]:
    """Unlike Markdown, it lets a block hold another with the same fence, as models write a file that has a diagram."""
    opened: list[tuple[int, re.Match[str]]] = []

    def block(end: int) -> _Fenced:
        start, fence = opened[0]
        inside = (line.removeprefix(fence["indent"]) for line in lines[start + 1 : end])
        return _Fenced(range(start, end + 1), "".join(f"{line}\n" for line in inside))

    def is_the_files_own(at: int) -> bool:
        following = "".join(lines[at + 1 : at + 2])
        return bool(following.strip()) and f"\n{lines[at]}\n{following}\n" in shared

    for at, line in enumerate(lines):
        if not (fence := _FENCE.fullmatch(line)) or (opened and not fence["marks"].startswith(opened[-1][1]["marks"])):
            continue
        if not opened or fence["language"].strip() or (is_the_files_own(at) and not is_the_files_own(opened[-1][0])):
            opened.append((at, fence))
            continue
        if len(opened) == 1:
            yield block(at)
        opened.pop()
    if opened:
        unclosed = block(len(lines))
        yield unclosed._replace(text=unclosed.text.rstrip().removesuffix(opened[0][1]["marks"]) + "\n")


def _doubts(parts: Sequence[str]) -> Iterator[tuple[int, str]]:
    """From the paragraph that follows each `Doubtful`. A figure that is discussed further on is not doubted."""
    for part in (part for part in parts if not _NO_DOUBT.match(part)):
        for numbers, cause in _DOUBT.findall(re.split(r"\n\s*\n(?!\s*[-*•] )", part)[0]):
            yield from ((int(number), _plain(cause)) for number in re.findall("[0-9]+", numbers))


def _plain(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(_GITHUB_REFERENCE.sub("", printable).split()).strip("*_# ")[:_LONGEST_REASON]
