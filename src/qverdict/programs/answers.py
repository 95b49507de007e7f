"""Finds the program in what a model wrote."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

from qverdict.programs import limits
from qverdict.programs.diagnostics import Code, Fault
from qverdict.programs.jobs import tidy_program

_MARKDOWN = MarkdownIt("commonmark").disable(["html_block", "inline"])
_HEADER = re.compile(r"(?:\s|//[^\n]*)*+OPENQASM\b")


@dataclass(frozen=True)
class Block:
    text: str
    lines: range  # of the answer, from 0, with the fences
    lines_before: int  # those above the first line of `text`
    language: str = ""
    name: str = ""

    @property
    def is_qasm(self) -> bool:
        return "qasm" in self.language or bool(_HEADER.match(self.text))


def answer_lines(answer: str) -> list[str]:
    """Split as Markdown and OpenQASM do, which `str.splitlines` does not."""
    return re.split(r"\r\n?|\n", answer.removeprefix("\ufeff"))


def fenced_blocks(answer: str) -> list[Block]:
    if len(answer) > limits.ANSWER_CHARACTERS:
        raise Fault(Code.TOO_LONG, f"The answer is over the limit of {limits.ANSWER_CHARACTERS:,} characters.")
    blocks = []
    for token in _MARKDOWN.parse("\n".join(answer_lines(answer))):
        if token.type == "fence" and token.map:
            language, name, *_ = [*token.info.lower().split(), "", ""]
            lines_before = token.map[0] + 1 + len(token.content) - len(token.content.lstrip("\n"))
            blocks.append(Block(tidy_program(token.content), range(*token.map), lines_before, language, name))
    return blocks


def only_program(blocks: list[Block]) -> Block:
    """A block with no language counts only where none is plainly OpenQASM."""
    found = [block for block in blocks if block.is_qasm] or [block for block in blocks if not block.language]
    if not found:
        raise Fault(Code.NO_PROGRAM, "The answer holds no OpenQASM program. Put one in a ```qasm block.")
    for other in found[1:]:
        if other.text != found[0].text:
            raise Fault(Code.SEVERAL_PROGRAMS, "The answer holds a second program. Give only one.", other.lines[0] + 1)
    return found[0]


def find_program(answer: str) -> Block:
    blocks = fenced_blocks(answer)
    lines = answer_lines(answer)
    if not blocks and _HEADER.match(bare := "\n".join(lines)):
        return Block(bare, range(len(lines)), 0)
    return only_program(blocks)


def fenced_program(program: str, name: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", program))])
    return f"{fence}qasm{name and ' '}{name}\n{program}\n{fence}"
