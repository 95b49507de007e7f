"""Reads a Markdown file as plain-text blocks with line numbers, so that its spelling never changes a prompt."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal
from urllib.parse import unquote

from frontmatter.default_handlers import YAMLHandler
from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin

from qverdict import limits
from qverdict.errors import Refusal
from qverdict.knowledge.respelling import respelled
from qverdict.typed_yaml import Table, parse_table

_PARSER = MarkdownIt("commonmark", {"maxNesting": 2 * limits.NESTING + 2}).disable("code")
_PARSER.enable("strikethrough").use(dollarmath_plugin)
_HTML_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
# Markdown leaves these stars in where Japanese, which has no spaces, puts punctuation beside them.
_UNPARSED_BOLD = re.compile(r"(?<![A-Za-z0-9)\]*])\*\*([^\s*][^*]*+)(?<!\s)\*\*")
_JAPANESE = "[\u3001-\u30ff\u4e00-\u9fff\uff01-\uff60]"
_WRAP_IN_JAPANESE = re.compile(f"(?<={_JAPANESE})\n(?={_JAPANESE})")


@dataclass(frozen=True)
class Block:
    kind: Literal["heading", "paragraph", "bullet", "image"]
    text: str  # of an image: its path
    line: int
    level: int = 0  # of a heading, or the depth of a bullet from 1


@dataclass(frozen=True)
class Document:
    path: str
    front_matter: Table
    blocks: list[Block]
    warnings: list[str] = field(default_factory=list)

    @property
    def title(self) -> Block | None:
        return next((block for block in self.blocks if block.kind == "heading" and block.level == 1), None)

    def warn(self, line: int, message: str) -> None:
        self.warnings.append(f"{self.path}:{line}: {message}")


def parse_document(text: str, path: str) -> Document:
    if len(text) > limits.MARKDOWN_CHARACTERS:
        raise Refusal(
            f"{path}: is over the limit of {limits.MARKDOWN_CHARACTERS:,} characters. "
            "Shorten it, and keep images in files of their own."
        )
    # Pasted and Japanese text has spaces that look plain, but after which Markdown sees no heading or bullet.
    text = re.sub("[\u00a0\u2002-\u200a\u202f\u3000]", " ", unicodedata.normalize("NFC", text))
    front_matter, body = Table(), text
    handler = YAMLHandler()
    if handler.detect(text.lstrip()):
        try:
            header, rest = handler.split(text.lstrip())
        except ValueError as error:
            raise Refusal(f"{path}:1: the front matter never ends. Close it with a line of `---`.") from error
        # Blank lines stand in for what is cut away, so that line numbers stay those of the file.
        front_matter = parse_table("\n" * text.count("\n", 0, text.index(header)) + header, path)
        body = "\n" * (text.count("\n") - rest.count("\n")) + rest
    return Document(path, front_matter, list(_blocks(_PARSER.parse(respelled(body)), path)))


def bullets(blocks: Sequence[Block]) -> list[Block]:
    """Every bullet at any depth, with the prose that follows it appended."""
    found: list[Block] = []
    for block in blocks:
        if block.kind == "bullet":
            found.append(block)
        elif block.kind == "paragraph" and found:
            found[-1] = replace(found[-1], text=f"{found[-1].text} {block.text}")
    return found


def key_and_value(text: str) -> tuple[str, str]:
    key, *value = re.split(r"[:：]", text, maxsplit=1)
    return key.strip(), "".join(value).strip()


def _blocks(tokens: Sequence[Token], path: str) -> Iterator[Block]:
    depth = 0
    for index, token in enumerate(tokens):
        line = token.map[0] + 1 if token.map else 0
        if token.type in ("list_item_open", "list_item_close"):
            depth += token.nesting
        if token.level >= 2 * limits.NESTING:
            raise Refusal(f"{path}:{line}: lists or quotes go past the limit of {limits.NESTING} levels. Flatten them.")
        if token.type == "html_block" and (text := " ".join(_HTML_COMMENT.sub("", token.content).split())):
            is_item = tokens[index - 1].type == "list_item_open"
            yield Block("bullet", text, line, depth) if is_item else Block("paragraph", text, line)
        if token.type != "inline":
            continue
        children = token.children or []
        if text := " ".join(_plain_text(children).split()):
            if tokens[index - 2].type == "list_item_open":
                yield Block("bullet", text, line, depth)
            elif tokens[index - 1].type == "heading_open":
                yield Block("heading", text, line, int(tokens[index - 1].tag[1]))
            else:
                yield Block("paragraph", text, line)
        yield from (Block("image", unquote(str(c.attrs["src"])), line) for c in children if c.type == "image")


def _plain_text(tokens: Sequence[Token]) -> str:
    pieces = [_text_of(token) for token in tokens]
    opened = []
    for index, token in enumerate(tokens):
        if token.type in ("em_open", "strong_open", "s_open"):
            opened.append(index)
        elif token.type == "s_close":
            start = opened.pop()
            pieces[start:index] = [""] * (index - start)
        elif token.type in ("em_close", "strong_close"):
            start = opened.pop()
            outside = (pieces[start - 1][-1:] if start else "") + "".join(pieces[index + 1 : index + 2])[:1]
            # In `A*exp(-t/T1)*cos(wt)` the stars are arithmetic, whatever Markdown makes of them.
            if re.search(r"[A-Za-z0-9]", outside):
                pieces[start] = pieces[index] = token.markup
    return _WRAP_IN_JAPANESE.sub("", _UNPARSED_BOLD.sub(r"\1", "".join(pieces)))


def _text_of(token: Token) -> str:
    match token.type:
        case "softbreak" | "hardbreak":
            return "\n"
        case "math_inline":
            return f"${token.content}$"
        case "html_inline":
            return _HTML_COMMENT.sub("", token.content)
        case "image":
            return ""
    return token.content
