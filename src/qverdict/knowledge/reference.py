"""Derives the background, the statuses and the parameters from a task file, in each generation of the format."""

import re
import unicodedata
from dataclasses import dataclass, replace

from qverdict.core.vocabulary import SUCCESS, as_code
from qverdict.core.wording import suggestion
from qverdict.knowledge.documents import Block, Document, bullets, key_and_value
from qverdict.records.knowledge import Parameter, ParameterType, Reference, Status

_SEPARATORS = (" — ", " – ", ": ", "：", " --- ", " -- ", "——", "—", "――", "―")  # by priority, not by position
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+(?=[A-Z\[(]|a good result)|(?<=[。！？])\s*")
_GOOD_RESULT = re.compile(r"a good result\s*[:：]?\s*", re.IGNORECASE)
_INTRO = ""
_EXPECTED, _FAILURES, _PARAMETERS = "Expected plot", "Common failures", "Parameters to extract"
_HEADINGS = {name.lower(): name for name in (_EXPECTED, _FAILURES, _PARAMETERS, "Recovery")}
# The July 2026 index.md. Its other sections are for people.
_OLDER_HEADINGS = {
    "what it measures": _INTRO,
    **dict.fromkeys(("expected result", "expected curve", "expected graph"), _EXPECTED),
    **dict.fromkeys(("common failure patterns", "common failure modes"), _FAILURES),
    "output parameters": _PARAMETERS,
}
_SEVERITY_TAGS = ("[critical]", "[warning]", "[info]")


def generic_reference(task: str) -> Reference:
    """The reference of a task that has no knowledge yet."""
    statuses = [
        Status(SUCCESS, "the data is clean enough to use for calibration"),
        Status("SUBOPTIMAL", "there is a signal, but this experiment's settings need to change"),
        Status("NO_SIGNAL", "the plot shows noise and nothing else"),
        Status("ANOMALOUS", "there is a signal, but it behaves in a way that the experiment does not explain"),
    ]
    return Reference(_background(task), statuses, [])


def derive_reference(task: str, document: Document) -> Reference:
    sections = read_sections(document)
    success = Status(SUCCESS, _success_criterion(sections.expected_plot))
    return Reference(
        _background(task, sections.intro, sections.expected_plot),
        [success, *_failures(sections.failures, document)],
        _parameters(sections.parameters, document),
    )


def _background(task: str, *paragraphs: str) -> str:
    return re.sub(r":$", ".", " ".join([f"This is a {task} experiment:", *filter(None, paragraphs)]))


def _success_criterion(expected_plot: str) -> str:
    sentences = _SENTENCE_BREAK.split(expected_plot)
    good = (sentence[match.end() :] for sentence in sentences if (match := _GOOD_RESULT.match(sentence)))
    return next(good, sentences[0]).rstrip(".。") or "The result matches the expected plot"


def _failures(bullets: list[Block], document: Document) -> list[Status]:
    statuses: dict[str, Status] = {}
    for bullet in bullets:
        if separator := next((mark for mark in _SEPARATORS if mark in bullet.text), None):
            title, _, remainder = bullet.text.partition(separator)
        else:
            title, remainder = " ".join(bullet.text.split()[:4]), bullet.text
            document.warn(bullet.line, "the first four words stand in for a title. Write `Title — what it looks like`.")
        # A Japanese title often has its English name in brackets.
        code = as_code(re.sub(r"[(（][^()（）]*[)）]", "", title)) or _code_in_brackets(title)
        if not code:
            code = "FAILURE"
            document.warn(bullet.line, f"the title `{title}` yields no code, so it is {code}. Add Latin words to it.")
        if code == SUCCESS or code in statuses:
            document.warn(bullet.line, f"`{title}` repeats the code {code} and is dropped. Reword its title.")
            continue
        criterion = re.split(r"[;；]", remainder)[0].strip().rstrip(".。")
        statuses[code] = Status(code, criterion or title.strip())
    return list(statuses.values())


def _code_in_brackets(title: str) -> str:
    name = re.search(r"[(（]([A-Za-z][A-Za-z0-9 _-]*)[)）]", title)
    return as_code(name[1]) if name else ""


def _parameters(bullets: list[Block], document: Document) -> list[Parameter]:
    parameters: dict[str, Parameter] = {}
    for bullet in bullets:
        name, description = key_and_value(bullet.text)
        name = re.sub("[０-ｚ]+", lambda wide: unicodedata.normalize("NFKC", wide[0]), name)
        if name.lower().rstrip(".。") in ("none", "なし"):
            continue
        if not name.isidentifier():
            document.warn(
                bullet.line, f"`{name}` is not a parameter name and is dropped. Write `one_word: description`."
            )
        elif name in parameters:
            document.warn(bullet.line, f"the parameter `{name}` is repeated and is dropped. Rename or remove it.")
        else:
            parameters[name] = Parameter(name, _type_of(description.lower()), description)
    return list(parameters.values())


def _type_of(description: str) -> ParameterType:
    if re.search("bool|真偽", description):
        return "true | false"
    return "int" if re.search(r"\b(int|integer|count|number of)\b|整数(?!倍)|個数", description) else "float"


@dataclass(frozen=True)
class Sections:
    """The four parts of a task file that reach a model."""

    intro: str
    expected_plot: str
    failures: list[Block]
    parameters: list[Block]


def read_sections(document: Document) -> Sections:
    is_older = _is_older(document)
    parts = _split(document, is_older)
    for name in (_EXPECTED, _FAILURES, _PARAMETERS):
        if name not in parts:
            document.warn(document.title.line if document.title else 1, f"there is no `## {name}` section. Add it.")
    intro, expected, failures, parameters = (parts.get(n, []) for n in (_INTRO, _EXPECTED, _FAILURES, _PARAMETERS))

    for blocks in (failures, parameters):
        prose = [block for block in blocks if block.kind == "paragraph" and block.text.lower().strip(".") != "none"]
        if prose and not bullets(blocks):
            document.warn(
                prose[0].line, "this section has no bullets, so nothing is read from it. Start each with `- `."
            )
    if is_older:
        return Sections(_first_paragraph(intro), _with_good_visual(expected), _flattened(failures), bullets(parameters))
    for blocks in (intro, expected):
        sent = next((block for block in blocks if block.kind == "paragraph"), None)
        if dropped := [block for block in blocks if block is not sent and block.kind in ("paragraph", "bullet")]:
            document.warn(dropped[0].line, "only a section's first paragraph reaches the model. Join this text to it.")
    return Sections(_first_paragraph(intro), _first_paragraph(expected), bullets(failures), bullets(parameters))


def older_sections(document: Document) -> list[list[Block]]:
    """The blocks of the four parts of a July 2026 index.md, in order. Empty for any other file."""
    parts = _split(document, is_older=True) if _is_older(document) else {}
    return [parts.get(name, []) for name in (_INTRO, _EXPECTED, _FAILURES, _PARAMETERS) if parts]


def _is_older(document: Document) -> bool:
    headings = [_heading_key(block) for block in document.blocks if block.kind == "heading"]
    return sum(key in _OLDER_HEADINGS for key in headings) > sum(key in _HEADINGS for key in headings)


def _heading_key(block: Block) -> str:
    """A heading's words, without a number, an emoji, an anchor or a translation in brackets."""
    words = re.split(r"[({]", unicodedata.normalize("NFKC", block.text).lower())[0]
    return re.sub(r"^[\W\d]+", "", words).rstrip(": ")


def _split(document: Document, is_older: bool) -> dict[str, list[Block]]:
    known = {**_HEADINGS, **_OLDER_HEADINGS} if is_older else _HEADINGS
    parts: dict[str, list[Block]] = {_INTRO: []}
    current, current_level, title = parts[_INTRO], 6, document.title
    for block in document.blocks:
        if block.kind != "heading":
            current.append(block)
        elif (name := known.get(_heading_key(block))) is not None:
            if name in parts and name != _INTRO:
                document.warn(block.line, f"`{block.text}` appears twice; the two are read as one. Merge them.")
            current, current_level = parts.setdefault(name, []), block.level
        elif block is title:
            # Text above the title, such as a banner or a date, is not the introduction.
            parts[_INTRO].clear()
        elif block.level <= current_level:
            current, current_level = [], block.level
            if not is_older:
                cure = suggestion(block.text, _HEADINGS.values())
                document.warn(block.line, f"the section `{block.text}` is unknown and is not read. {cure}")
    return parts


def _first_paragraph(blocks: list[Block]) -> str:
    return next((block.text for block in blocks if block.kind == "paragraph"), "")


def _with_good_visual(blocks: list[Block]) -> str:
    facts = dict(key_and_value(block.text) for block in blocks if block.kind == "bullet")
    prose, good = _first_paragraph(blocks), facts.get("good_visual", "").rstrip(".")
    if not good:
        return prose
    ending = "" if not prose or prose.endswith((".", "!", "?", "。")) else "."
    return f"{prose}{ending} A good result: {good}.".strip()


def _flattened(blocks: list[Block]) -> list[Block]:
    """`[critical] Title` with its nested facts, as one `Title — visual` bullet."""
    failures: list[tuple[Block, dict[str, str]]] = []
    for block in blocks:
        if block.kind != "bullet":
            continue
        key, value = key_and_value(block.text)
        if failures and (block.level > 1 or key.lower() in ("cause", "visual", "next")):
            failures[-1][1][key.lower()] = value
        else:
            tag = next((tag for tag in _SEVERITY_TAGS if block.text.lower().startswith(tag)), "")
            failures.append((replace(block, text=block.text[len(tag) :].strip()), {}))
    return [replace(title, text=f"{title.text} — {facts.get('visual', '')}") for title, facts in failures]
