"""Finds the commands that a person typed in a comment, and never those that they only quoted."""

import html
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from markdown_it import MarkdownIt

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.targets import Target
from qverdict.core.vocabulary import CATEGORIES, Category
from qverdict.core.wording import suggestion
from qverdict.verdicts.seen_marks import MarkedName

# Every comment of ours starts with the first, and shows the second.
OWN_MARK = "<!-- qverdict"
OWN_TITLE = "⚖️ qverdict"

_PARSER = MarkdownIt("commonmark").disable("inline")
_START_OF_QUOTED_MAIL = re.compile(
    rf"{OWN_MARK}|⚖\ufe0f? ?qverdict|^On [^\n]{{0,300}}(\n[^\n]{{0,300}})?wrote:|^-{{2,}} ?(Original|Forwarded) message"
    r"|^_{10,}\s*\nFrom:|^From: [^\n]*\n(Sent|Date):",
    re.MULTILINE | re.IGNORECASE,
)
_QUOTING_HTML = re.compile(r"<(pre|code|blockquote)\b.*?(</\1>|\Z)", re.DOTALL | re.IGNORECASE)
_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)", re.DOTALL)
_COMMAND = re.compile(r"[/／](agree|disagree|label|evaluate)(?:[:\s]+|$)(.*)", re.IGNORECASE)
_WORD = re.compile(r"[\s,;、，]*([^\s,;、，]+)")
_RUN = re.compile(r"[a-f][0-9a-f]{0,11}|latest", re.IGNORECASE)
_CATEGORY = re.compile(
    r"[\s,;:–—-]*`?(" + "|".join(name.replace("-", "[-_ ]") for name in CATEGORIES) + r")\b`?[,:;.]?", re.I | re.ASCII
)
_STATUS = re.compile(r"[\s,]*status\s*[=:]\s*[`\"']?([\w-]+)[`\"']?[,.;]?", re.IGNORECASE)


IsName = Callable[[str], bool]  # whether a word is a result's id, or a lab's name for a target


@dataclass(frozen=True)
class Judgment:
    """What a person says of some evaluations, before it is tied to a run."""

    agree: bool
    names: tuple[str, ...]  # of targets or results, each perhaps with a mark
    category: Category | None = None
    status: str | None = None
    note: str | None = None


@dataclass(frozen=True)
class Labelling:
    """The status that a person gives to some results."""

    names: tuple[str, ...]
    status: str
    note: str | None = None


@dataclass(frozen=True)
class CommentCommand:
    """One line of a comment that starts with a command."""

    line: str
    verb: str
    arguments: str


def commands_in(body: str) -> list[CommentCommand]:
    if len(body) > limits.COMMENT_CHARACTERS:
        return []
    found = (_COMMAND.fullmatch(line.strip()) for line in _own_lines(body)) if re.search("[/／]", body) else ()
    return [CommentCommand(match[0], match[1].lower(), match[2].strip()) for match in found if match]


def unread_command(body: str) -> str | None:
    """The first line that looks like a command, in a comment that is too long to be read."""
    lines = body.splitlines() if len(body) > limits.COMMENT_CHARACTERS else []
    return next((line[:200] for line in lines if _COMMAND.match(line)), None)


def split_run(command: CommentCommand, is_known: IsName) -> tuple[str | None, CommentCommand]:
    """The run as it was typed, if it was, and the command without it."""
    first = _WORD.match(command.arguments)
    if first and _RUN.fullmatch(word := _bare(first[1])) and not is_known(word):
        return word.lower(), replace(command, arguments=command.arguments[first.end() :])
    return None, command


def parse_judgment(command: CommentCommand, is_known: IsName) -> Judgment:
    """What a command says, once its run has been split off."""
    agree = command.verb == "agree"
    form = f"Write `/{command.verb} RUN Q4 Q0-Q1{'' if agree else ' CATEGORY'}`."

    def is_name(word: str) -> bool:
        return is_known(word) or bool(MarkedName.of(word).seen)

    typed, rest = _leading_names(command.arguments, is_name)
    next_word = word[1][:40] if (word := _WORD.match(rest)) else ""
    if not typed:
        raise Refusal(f"{f'{next_word} is neither a run nor a target' if next_word else 'It names no target'}. {form}")
    if re.match(r"q\d", next_word, re.IGNORECASE):
        raise Refusal(f"{next_word} is not a target. {form}")
    if agree and typed[-1][0].isdigit() and len(typed) > 1 and _note(rest) and Target.unmistakable(typed[-1]):
        raise Refusal(f"{typed[-1]} could be a target or the start of the note. Write each target with its Q.")
    # A mistyped id would pass for the start of the note.
    if agree and not Target.unmistakable(typed[-1]) and re.search(r"\d", next_word):
        raise Refusal(f"{next_word} is no target or result of this run. If it starts the note, put a dash before it.")
    names = tuple(dict.fromkeys(name if is_name(name) else str(Target.unmistakable(name)) for name in typed))
    judgment = _agreement(names, rest) if agree else _disagreement(names, rest, next_word)
    if judgment.note and MarkedName.of(names[0]).choice:
        # A page escapes a note, so that its new lines and its markup come through a comment whole.
        return replace(judgment, note=html.unescape(judgment.note.replace("<br>", "\n")))
    return judgment


def parse_labelling(command: CommentCommand) -> Labelling:
    """Reads `/label ID... CODE`. A note may follow a dash."""
    words, *note = re.split(r"\s[-–—]+\s", command.arguments, maxsplit=1)
    typed = [_bare(word) for word in _WORD.findall(words) if word.lower() not in ("and", "&", "as", "--status")]
    if len(typed) < 2:
        raise Refusal("It needs results and then a status. Write `/label RESULT_ID SUCCESS`.")
    status = re.sub(r"^(--)?status[=:]", "", typed[-1], flags=re.IGNORECASE)
    return Labelling(tuple(dict.fromkeys(typed[:-1])), status, _note("".join(note)))


def _leading_names(text: str, is_known: IsName) -> tuple[list[str], str]:
    """The targets and results that open a text, as they were typed, and the rest of it."""

    def is_name(word: re.Match[str] | None) -> bool:
        return bool(word and (Target.unmistakable(_bare(word[1])) or is_known(_bare(word[1]))))

    typed = []
    while word := _WORD.match(text):
        if is_name(word):
            typed.append(_bare(word[1]))
        elif not (word[1].lower() in ("and", "&") and is_name(_WORD.match(text, word.end()))):
            break
        text = text[word.end() :]
    return typed, text


def _agreement(names: tuple[str, ...], rest: str) -> Judgment:
    if _STATUS.match(rest):
        raise Refusal("`status=` corrects an answer, so it goes with `/disagree`.")
    return Judgment(True, names, note=_note(rest))


def _disagreement(names: tuple[str, ...], rest: str, next_word: str) -> Judgment:
    before = _STATUS.match(rest)
    if not (category := _CATEGORY.match(rest, before.end() if before else 0)):
        raise Refusal(f"A category must follow the targets. {suggestion(next_word, CATEGORIES)}")
    statuses = {before[1].upper()} if before else set()
    rest = rest[category.end() :]
    while after := _STATUS.match(rest):
        statuses.add(after[1].upper())
        rest = rest[after.end() :]
    # Inside a note, a status may be only mentioned. A dash says that all the rest is a note.
    if not statuses and not re.match(r"\s*[-–—]+\s", rest) and (last := re.search(r"\sstatus=([\w-]+)$", rest, re.I)):
        statuses, rest = {last[1].upper()}, rest[: last.start()]
    if len(statuses) > 1:
        raise Refusal("It gives several statuses. Keep one.")
    name = next(name for name in CATEGORIES if name == re.sub("[_ ]", "-", category[1].lower()))
    return Judgment(False, names, name, next(iter(statuses), None), _note(rest))


def commit_named_by(command: CommentCommand) -> str | None:
    match = re.fullmatch(r"`?(?:https://\S+/commits?/)?([0-9a-f]{7,64})`?\.?(\s.*)?", command.arguments, re.IGNORECASE)
    return match[1].lower() if match and command.verb == "evaluate" else None


def _own_lines(body: str) -> Iterator[str]:
    text = re.sub(r"\r\n?", "\n", body).removeprefix("\ufeff")
    if mail := _START_OF_QUOTED_MAIL.search(text):
        text = text[: mail.start()]
    quotes = 0
    for token in _PARSER.parse(_blanked(_QUOTING_HTML, text)):
        quotes += token.nesting if token.tag == "blockquote" else 0
        # A line of dashes under a command makes it a heading, but `# /agree` is no command.
        if token.type == "heading_open" and token.markup.startswith("#"):
            quotes += 1
        elif token.type == "heading_close" and token.markup.startswith("#"):
            quotes -= 1
        elif token.type == "inline" and not quotes:
            yield from _blanked(_CODE_SPAN, re.sub(r"<!--.*?(-->|\Z)", "", token.content, flags=re.DOTALL)).split("\n")


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """Blanks out markup that quotes. Within one line such markup is a part of a note. Across lines it quotes them."""
    return pattern.sub(lambda match: "…" if "\n" in match[0].rstrip("\n") else match[0], text)


def _bare(word: str) -> str:
    return unicodedata.normalize("NFKC", word).strip("`*.:!")


def _note(text: str) -> str | None:
    return re.sub(r"^[\s,;:]*(?:[-–—]+\s)?", "", text).strip() or None
