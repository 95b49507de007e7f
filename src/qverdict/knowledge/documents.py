"""A Markdown file as front matter and plain-text blocks with line numbers, so that spelling never changes a prompt."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from urllib.parse import unquote

import frontmatter
import yaml
from frontmatter.default_handlers import YAMLHandler
from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.typed_yaml import YamlTable, parse_table

_PARSER = MarkdownIt("commonmark", {"maxNesting": 2 * limits.NESTING + 2}).disable("code")
_FORMATTING_TAGS = "a|b|i|u|p|em|strong|span|mark|font|code|div|center|details|ul|ol|li|h[1-6]"
_RESPELLINGS = [
    (re.compile(pattern, re.MULTILINE), plain)
    for pattern, plain in (
        (r"[\u200b\ufeff]|<summary>[^<\n]*+</summary>", ""),
        (r"<br ?/?>", " "),
        (r"""<img\b[^<>\n]{0,200}?\bsrc=["']([^"'<>\n]++)["'][^<>\n]*+>""", r"![](<\1>)"),
        (r"\]\(([^()<>\"\n]{1,200}\.(?i:png|jpe?g|webp))\)", r"](<\1>)"),
        (r"^( *+)(?:[•・●] ?|<li>)", r"\1- "),
        # A wrapped line can start with a minus sign, so a dash needs an item's separator after it.
        (r"^( *+)(?:(?:\\-|[–－]) ?|-)(?=[^\W\d].*?(?: — |: |：))", r"\1- "),
        (r"^( *+[-*+] )\[[ xX]\] ", r"\1"),
        # QDash takes a bullet at any indentation, where Markdown would see code or running text.
        (r"^(?: {4}| {0,3}\t)[ \t]*(?=[-*+] )", "  "),
    )
]
_PARSER.enable("strikethrough").use(dollarmath_plugin)
_HTML_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
# Markdown leaves these stars in where Japanese, which has no spaces, puts punctuation beside them.
_UNPARSED_BOLD = re.compile(r"(?<![A-Za-z0-9)\]*])\*\*([^\s*][^*]*+)(?<!\s)\*\*")
_JAPANESE = "[\u3001-\u30ff\u4e00-\u9fff\uff01-\uff60]"
_WRAP_IN_JAPANESE = re.compile(f"(?<={_JAPANESE})\n(?={_JAPANESE})")


@dataclass(frozen=True)
class Block:
    """One heading, paragraph, bullet or image of a Markdown file."""

    kind: Literal["heading", "paragraph", "bullet", "image"]
    text: str  # of an image: its path
    line: int
    level: int = 0  # of a heading, or the depth of a bullet from 1


@dataclass(frozen=True)
class Document:
    """A Markdown file as blocks of plain text, with the warnings that its readers have given."""

    path: str
    front_matter: YamlTable
    blocks: list[Block]
    _warnings: list[tuple[int, str]] = field(default_factory=list)

    @property
    def title(self) -> Block | None:
        return next((block for block in self.blocks if block.kind == "heading" and block.level == 1), None)

    def warn(self, line: int, message: str) -> None:
        self._warnings.append((line, message))

    def warnings(self, *, by_line: bool = False) -> list[str]:
        found = sorted(self._warnings, key=lambda warning: warning[0]) if by_line else self._warnings
        return [f"{self.path}:{line}: {message}" for line, message in found]


def parse_document(text: str, path: str) -> Document:
    if len(text) > limits.MARKDOWN_CHARACTERS:
        raise Refusal(
            f"{path}: is over the limit of {limits.MARKDOWN_CHARACTERS:,} characters. "
            "Shorten it, and keep images in files of their own."
        )
    # Pasted and Japanese text has spaces that look plain, but after which Markdown sees no heading or bullet.
    text = re.sub("[\u00a0\u2002-\u200a\u202f\u3000]", " ", unicodedata.normalize("NFC", text))
    header, body = split_front_matter(text, path)
    return Document(path, parse_table(header, path), list(_blocks(_PARSER.parse(_respelled(body)), path)))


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


def _respelled(text: str) -> str:
    """Respells as plain Markdown what people mean as a heading, a bullet or an image. Every line keeps its number."""
    text = re.sub(r"(?m)^<h([1-6])\b[^<>\n]*>", lambda tag: "#" * int(tag[1]) + " ", text)
    for pattern, plain in _RESPELLINGS:
        text = pattern.sub(plain, text)
    # Only a tag that is closed is HTML: `<p>` alone is an expectation value.
    for name in sorted(set(re.findall(f"</({_FORMATTING_TAGS})>", text))):
        text = re.sub(rf"</?{name}(?: [^<>\n]*+)?>", "", text)
    return text


def split_front_matter(text: str, path: str) -> tuple[str, str]:
    """The YAML and the Markdown. Blank lines stand in for what is cut away, so that each keeps its line numbers."""
    handler = YAMLHandler()
    if not handler.detect(text.lstrip()):
        return "", text
    try:
        header, body = handler.split(text.lstrip())
    except ValueError as error:
        raise Refusal(f"{path}:1: the front matter never ends. Close it with a line of `---`.") from error
    lines_above_header = text.count("\n", 0, text.index(header))
    lines_above_body = text.count("\n") - body.count("\n")
    return "\n" * lines_above_header + header, "\n" * lines_above_body + body


def with_front_matter(values: dict[str, Any], body: str, kept_yaml: str = "") -> str:
    """A Markdown file. `kept_yaml` follows the values as it was typed, comments and all."""
    post = frontmatter.Post(body.strip())
    post.metadata.update(values)
    return frontmatter.dumps(post, handler=_KeepingHandler(kept_yaml)) + "\n"


class _KeepingHandler(YAMLHandler):
    def __init__(self, kept_yaml: str) -> None:
        super().__init__()
        self._kept_yaml = kept_yaml

    def export(self, metadata: dict[str, object], **options: object) -> str:
        written = super().export(metadata, sort_keys=False, Dumper=yaml.SafeDumper) if metadata else ""
        return "\n".join(filter(None, [written, self._kept_yaml.strip("\n")]))
