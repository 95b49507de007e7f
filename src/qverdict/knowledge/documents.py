"""A Markdown file as front matter and plain-text blocks with line numbers, so that spelling never changes a prompt."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import lru_cache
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
from qverdict.knowledge.section_names import heading_key, section_keys

_PARSER = MarkdownIt("commonmark", {"maxNesting": 2 * limits.NESTING + 2}).disable("code")
_FORMATTING_TAGS = "a|b|i|u|p|em|strong|span|mark|font|code|div|center|details|ul|ol|li|h[1-6]"
_FOLD_LABEL = re.compile(r"<summary>[^<\n]*+</summary>")
_RESPELLINGS = [
    (re.compile(pattern, re.MULTILINE), plain)
    for pattern, plain in (
        (rf"[\u200b\ufeff]|{_FOLD_LABEL.pattern}", ""),
        (r"<br ?/?>", " "),
        (r"""<img\b[^<>\n]{0,200}?\bsrc=["']([^"'<>\n]++)["'][^<>\n]*+>""", r"![](<\1>)"),
        (r"\]\(([^()<>\"\n]{1,200}\.(?i:png|jpe?g|webp))\)", r"](<\1>)"),
        (r"^( *+)(?:[•・●] ?|<li>)", r"\1- "),
        # A wrapped line can start with a minus sign, so a dash needs an item's separator after it.
        (r"^( *+)(?:(?:\\-|[–－]) ?|-)(?=[^\W\d].*?(?: [—-] |: |：))", r"\1- "),
        (r"^( *+[-*+] )\[[ xX]\] ", r"\1"),
        # QDash takes a bullet at any indentation, where Markdown would see code or running text.
        (r"^(?: {4}| {0,3}\t)[ \t]*(?=[-*+] )", "  "),
        # Before a number this is a threshold, where Markdown would see a quotation and drop the sign.
        (r"^( *+(?:[-*+] )?)(?=>=? ?[+−-]?[0-9]++(?![.)] ))", r"\1\\"),
    )
]
_PARSER.enable("strikethrough").use(dollarmath_plugin)
_HEADING_LINE = re.compile(r"^ {0,3}#{1,6} (.+)|^(.+)\n(?:-{3,}|={3,})$", re.MULTILINE)
_BOLD_LINE = re.compile(
    r"^ ?(?:[0-9]{1,2}\. )?(?:\*\*|__|<b>|<strong>)(.+)(?:\*\*|__|</b>|</strong>)[:：]?$", re.MULTILINE
)
# A line of `=======` alone may underline a heading.
_CONFLICT_MARKER = re.compile(r"^(<{7}|>{7}|\|{7})(?: |\r?$)", re.MULTILINE)
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[ |:-]+")
_HTML_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
# Markdown leaves these stars in where Japanese, which has no spaces, puts punctuation beside them.
_UNPARSED_BOLD = re.compile(r"(?<![A-Za-z0-9)\]*])\*\*([^\s*][^*]*+)(?<!\s)\*\*")
# A comment or a struck word leaves one.
_GAP_BEFORE_A_STOP = re.compile(r"(?<! ) ++(?=[;,.](?!\S))")
_JAPANESE = "[\u3001-\u30ff\u4e00-\u9fff\uff01-\uff60]"
_WRAP_IN_JAPANESE = re.compile(f"(?<={_JAPANESE})\n(?={_JAPANESE})")


@dataclass(frozen=True)
class Block:
    """One piece of a Markdown file. A formula on lines of its own is a paragraph, and a table is its rows."""

    kind: Literal["heading", "paragraph", "bullet", "row", "code", "diagram", "image"]
    text: str  # of an image: its path
    line: int
    level: int = 0  # of a heading; else the number of lists that it stands in

    @property
    def is_text(self) -> bool:
        return self.kind not in ("diagram", "image")


@dataclass(frozen=True)
class Document:
    """A Markdown file as blocks of plain text, with what its readers have warned of and left out."""

    path: str
    front_matter: YamlTable
    blocks: list[Block]
    _warnings: list[tuple[int, str]] = field(default_factory=list)
    _left_out: set[tuple[int, str]] = field(default_factory=set)

    @property
    def title(self) -> Block | None:
        return next((block for block in self.blocks if block.kind == "heading" and block.level == 1), None)

    def warn(self, line: int, message: str) -> None:
        self._warnings.append((line, message))

    def warnings(self, *, by_line: bool = False) -> list[str]:
        found = sorted(self._warnings, key=lambda warning: warning[0]) if by_line else self._warnings
        shown, rest = found[: limits.WARNINGS_PER_FILE], found[limits.WARNINGS_PER_FILE :]
        if rest:
            shown.append((rest[0][0], f"there are {len(rest):,} more warnings. Mend those above to see them."))
        return [f"{self.path}:{line}: {message}" for line, message in shown]

    def leave_out(self, line: int, part: str) -> None:
        """Notes a part that is meant for people, so that leaving it out is no cause for a warning."""
        self._left_out.add((line, part))

    def not_sent(self) -> list[str]:
        parts = ", ".join(f"{part} (line {line})" for line, part in sorted(self._left_out))
        return [f"{self.path}: {parts}"] if parts else []


def parse_document(text: str, path: str) -> Document:
    if len(text) > limits.MARKDOWN_CHARACTERS:
        raise Refusal(
            f"{path}: is over the limit of {limits.MARKDOWN_CHARACTERS:,} characters. "
            "Shorten it, and keep images in files of their own."
        )
    check_is_merged(text, path)
    header, body = split_front_matter(without_trailing_space(with_plain_spaces(text)), path)
    front_matter, blocks = _parsed(header, body, path)
    document = Document(path, deepcopy(front_matter), list(blocks))
    for number, line in enumerate(body.split("\n"), 1):
        if _FOLD_LABEL.search(line):
            document.leave_out(number, "a <summary>")
    return document


@lru_cache(64)
def _parsed(header: str, body: str, path: str) -> tuple[YamlTable, tuple[Block, ...]]:
    """Kept, since a command reads the same files from the checkout, the default branch and the draft."""
    return parse_table(header, path), tuple(_blocks(_PARSER.parse(_respelled(body)), path))


def check_is_merged(text: str, path: str) -> None:
    if marker := _CONFLICT_MARKER.search(text):
        line = text.count("\n", 0, marker.start()) + 1
        raise Refusal(
            f"{path}:{line}: has a conflict marker, `{marker[1]}`, from a merge that is not finished. "
            "Keep the text that you want, and delete the markers."
        )


def with_plain_spaces(text: str) -> str:
    """Pasted and Japanese text has spaces that look plain, but after which Markdown sees no heading or bullet."""
    return re.sub("[\u00a0\u2002-\u200a\u202f\u3000]", " ", unicodedata.normalize("NFC", text))


def without_trailing_space(text: str) -> str:
    """A text without what editors add or trim unasked, which reaches no prompt."""
    return "\n".join(line.rstrip() for line in text.rstrip().split("\n")) + "\n"


def as_plain_text(blocks: Sequence[Block]) -> str:
    """Blocks as a model reads them. Paragraphs run on, and all else keeps its own line."""
    text, runs_on = "", False
    for block in (block for block in blocks if block.is_text):
        text += " " if runs_on and block.kind == "paragraph" else "\n"
        if block.kind == "bullet":
            text += f"{'  ' * (block.level - 1)}- "
        text += f"{block.text.rstrip(':：')}:" if block.kind == "heading" else block.text
        runs_on = block.kind == "paragraph"
    return text.strip()


def bullets(blocks: Sequence[Block]) -> list[Block]:
    """Every bullet at any depth, with the prose that follows it appended."""
    found: list[Block] = []
    for block in blocks:
        if block.kind == "bullet":
            found.append(block)
        elif block.kind in ("paragraph", "row", "code") and found:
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
            yield Block("bullet", text, line, depth) if is_item else Block("paragraph", text, line, depth)
        if token.type.startswith("math_block"):
            yield Block("paragraph", f"$${' '.join(token.content.split())}$$", line, depth)
        if token.type == "fence" and (text := token.content.strip("\n")):
            yield Block("diagram" if token.info.strip() == "mermaid" else "code", text, line, depth)
        if token.type != "inline":
            continue
        children = token.children or []
        lines = _plain_text(children).split("\n")
        # Markdown's own tables drop the cells that a ket such as |1⟩ pushes past the last column.
        table_at = next((at for at, below in enumerate(lines[1:]) if _TABLE_RULE.fullmatch(below)), len(lines))
        if text := " ".join(_WRAP_IN_JAPANESE.sub("", "\n".join(lines[:table_at])).split()):
            if tokens[index - 2].type == "list_item_open":
                yield Block("bullet", text, line, depth)
            elif tokens[index - 1].type == "heading_open":
                yield Block("heading", text, line, int(tokens[index - 1].tag[1]))
            else:
                yield Block("paragraph", text, line, depth)
        for number, row in enumerate(lines[table_at:], line + table_at):
            if not _TABLE_RULE.fullmatch(row):
                yield Block("row", " ".join(row.split()), number)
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
    return _GAP_BEFORE_A_STOP.sub("", _UNPARSED_BOLD.sub(r"\1", "".join(pieces)))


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
    text = _with_bold_headings(text)
    for pattern, plain in _RESPELLINGS:
        text = pattern.sub(plain, text)
    # Only a tag that is closed is HTML: `<p>` alone is an expectation value.
    for name in sorted(set(re.findall(f"</({_FORMATTING_TAGS})>", text))):
        text = re.sub(rf"</?{name}(?: [^<>\n]*+)?>", "", text)
    return text


def _with_bold_headings(text: str) -> str:
    """A bold line is a heading if it names a section that has none, or is the one word that opens an untitled file."""
    headings = ["".join(spellings) for spellings in _HEADING_LINE.findall(text)]
    wanted = section_keys(headings + _BOLD_LINE.findall(text)) - set(map(heading_key, headings))
    start = None if re.search("(?m)^# ", text) else len(text) - len(text.lstrip("\n"))

    def respelled(bold: re.Match[str]) -> str:
        if heading_key(bold[1]) in wanted:
            return f"## {bold[1]}"
        return f"# {bold[1]}" if bold.start() == start and re.fullmatch(r"[\w-]+", bold[1]) else bold[0]

    return _BOLD_LINE.sub(respelled, text)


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
