"""Reads the failures that a task file lists, each with all that is written of it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from qverdict.core.vocabulary import as_code
from qverdict.knowledge.documents import Block, Document, as_plain_text, key_and_value
from qverdict.knowledge.section_names import heading_key
from qverdict.knowledge.sections import Sections, is_none

DASH = " — "
_SEPARATORS = (DASH, " – ", ": ", "：", " --- ", " -- ", "——", "—", "――", "―")  # by priority, not by position
# Not one in brackets, nor one between two numbers.
_HYPHEN = re.compile(r"[(（][^()（）]*+[)）]|\b[0-9.]{1,20} - [0-9]|(?P<hyphen> [-‐−] | ?－ ?)")
_SHORT_TITLE, _LONGEST_TITLE = 4, 6  # words
_SEVERITY = re.compile(r"\\?\[(critical|warning|info)\\?\]\s*", re.IGNORECASE)
_NUMBERING = re.compile(r"^[0-9]{1,2}[.)] ")
_OLDER_FACTS = ("cause", "visual", "next")
_NESTED_FACT = re.compile(
    r"(likely |possible |root )?(cause|reason|why|visual|symptom|sign|looks? like|appearance|criterion|criteria"
    r"|threshold|limit|severity|next( step)?|action|fix|cure|remedy|solution|advice|check|note|example|e\.g\."
    r"|description|shape|what (it looks like|you see|to do)|how to (fix|spot|tell)( it)?|recovery|recommendation)s?"
)
_THRESHOLD = re.compile(r"[<>≤≥＜＞]|\b(under|over|below|above) [0-9]", re.IGNORECASE)
_GROUP = re.compile(r"\b(failures|faults|problems|issues|cases|others)\b|^(common|rare|critical|minor|major)$")
_GENERAL = re.compile(
    r"(general |other |final )?(notes?|tips?|advice|guidance|remarks?|rules?)\b.*|(in )?general|overview|summary"
    r"|priority|precedence|see also|references|(for )?all (failures|faults)|(when|if) (in doubt|unsure|several).*"
    r"|(how to|telling|choosing) .*|注意.*|備考|補足"
)
_ABOUT_THEM_ALL = re.compile(
    r"\b(all|any|each|none|several|more than one|two|both) (of )?"
    r"(these|them|the above|(the )?(failures|faults|statuses))\b"
    r"|\b(failures|faults) above\b|\bin (all|every|any) cases?\b|\bin general\b|\b(in doubt|unsure|several apply)\b"
    r"|いずれ|上記",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Failure:
    """One way in which an experiment fails."""

    name: str  # the words that its code is made of
    title: str
    clauses: list[str]
    line: int

    @property
    def text(self) -> str:
        return DASH.join(filter(None, [self.title, "; ".join(self.clauses)]))


@dataclass
class FailureEntry:
    """The blocks that one failure is written in."""

    blocks: list[Block]
    heading: Block | None = None  # the sub-heading that it is listed under

    @property
    def prose(self) -> list[Block]:
        """Its title, with the bullets and paragraphs that follow, as far as a table or code."""
        return list(takewhile(lambda block: block.kind not in ("row", "code"), self.blocks))


@dataclass
class FailureList:
    """A section of failures: each one's entry, and the text that is about them all."""

    entries: list[FailureEntry] = field(default_factory=list)
    guidance: list[Block] = field(default_factory=list)


def read_failures(sections: Sections, document: Document) -> tuple[list[Failure], str]:
    """The failures, and the guidance that is about them all."""
    listed = list_failures(sections, document)
    if listed.guidance and not listed.entries:
        document.warn(
            listed.guidance[0].line, "this section has no bullets, so it gives no status. Start each with `- `."
        )
    failures = []
    for entry in listed.entries:
        prose = entry.prose
        failure = failure_of(prose, document, is_older=sections.is_older)
        rest = [block.text for block in entry.blocks[len(prose) :]]
        if entry.heading:
            rest.append(f"listed under: {entry.heading.text}")
        failures.append(replace(failure, clauses=failure.clauses + rest))
    return failures, as_plain_text(listed.guidance)


def list_failures(sections: Sections, document: Document) -> FailureList:
    blocks = [block for block in sections.failures if block.is_text and not is_none(block.text)]
    for block in (block for block in blocks if block.kind == "code" and not block.level):
        document.warn(block.line, "this code block is part of no failure and is not sent. Indent it under one.")
    blocks = [block for block in blocks if block.kind != "code" or block.level]
    listed, group = FailureList(), None
    parts = _under_headings(blocks)
    for (heading, body), (following, _) in zip(parts, [*parts[1:], (None, [])], strict=True):
        is_over_headings = heading and following and following.level > heading.level
        if heading and not is_over_headings and _is_a_failure(heading, body, sections.is_older):
            listed.entries.append(
                FailureEntry([heading, *body], group if group and group.level < heading.level else None)
            )
            continue
        group = heading
        has_failures = any(block.kind == "bullet" for block in body) and not (heading and _is_general(heading))
        if has_failures:
            listed.guidance += [heading] if heading and body[0].kind != "bullet" else []
            _add_bullets(listed, body, heading, sections.is_older)
        else:
            listed.guidance += filter(None, [heading, *body])
    _set_closing_text_apart(listed)
    for block in listed.guidance if listed.entries else ():
        title, dash, _ = block.text.partition(DASH)
        if block.kind == "paragraph" and (dash or title[-1].isalnum()) and len(title.split()) <= _SHORT_TITLE:
            document.warn(block.line, f"`{title}` gives no status. If it is a failure, start its line with `- `.")
    return listed


def _under_headings(blocks: Sequence[Block]) -> list[tuple[Block | None, list[Block]]]:
    """Each sub-heading with its text. One such as `#### Cause` is part of the text above it."""
    parts: list[tuple[Block | None, list[Block]]] = [(None, [])]
    for block in blocks:
        above = parts[-1][0]
        is_of_a_fact = above and above.level < block.level and _NESTED_FACT.fullmatch(heading_key(block.text))
        if block.kind == "heading" and not is_of_a_fact:
            parts.append((block, []))
        else:
            parts[-1][1].append(block)
    return parts


def _is_a_failure(heading: Block, body: Sequence[Block], is_older: bool) -> bool:
    """Whether a sub-heading is one failure's title, rather than a group's or that of advice on them all."""
    listed = [block for block in body if block.kind == "bullet" and block.level == 1]
    if body and (body[0].kind == "heading" or (listed and _is_fact(listed[0]))):
        return True
    if _is_general(heading) or (is_older and listed):
        return False
    if _THRESHOLD.search(heading.text):
        return True
    are_only_titles = all(len(unbracketed(bullet.text).split()) <= _SHORT_TITLE for bullet in listed)
    if _GROUP.search(heading_key(heading.text)) and (listed or not body) and are_only_titles:
        return False
    return not any(map(_opens_with_a_title, listed))


def _is_general(heading: Block) -> bool:
    return bool(_GENERAL.fullmatch(heading_key(heading.text)))


def _opens_with_a_title(bullet: Block) -> bool:
    parts = _title_and_description(bullet.text)
    if not parts or _NESTED_FACT.fullmatch(heading_key(parts[0])):
        return False
    return not re.match("[a-z]|(The|It|An?) ", parts[0]) and len(unbracketed(parts[0]).split()) <= _LONGEST_TITLE


def _add_bullets(listed: FailureList, body: Sequence[Block], heading: Block | None, is_older: bool) -> None:
    entry = None
    for block in body:
        if block.kind == "bullet" and not (entry and _is_detail(block, entry.blocks[0], is_older)):
            listed.entries.append(entry := FailureEntry([block], heading))
        else:
            (entry.blocks if entry else listed.guidance).append(block)


def _set_closing_text_apart(listed: FailureList) -> None:
    """Makes guidance of the unindented paragraphs after the last failure, unless its neighbours have such too."""

    def unindented(entry: FailureEntry) -> list[int]:
        return [at for at, block in enumerate(entry.blocks) if block.kind == "paragraph" and not block.level]

    if not listed.entries:
        return
    *others, last = listed.entries
    is_own = last.blocks[0].kind == "heading" or any(unindented(e) for e in others if e.blocks[0].kind == "bullet")
    # The first paragraph under a heading is always about that failure.
    starts = [at for at in unindented(last) if last.blocks[at - 1].kind != "heading"]
    if closing := [at for at in starts if not is_own or _ABOUT_THEM_ALL.search(last.blocks[at].text)]:
        listed.guidance = sorted(listed.guidance + last.blocks[closing[0] :], key=lambda block: block.line)
        del last.blocks[closing[0] :]


def failure_of(prose: Sequence[Block], document: Document, *, is_older: bool) -> Failure:
    head, *details = _with_paragraphs_joined(prose)
    looks = [key_and_value(detail.text)[1] for detail in details if _key(detail) == "visual"]
    facts = [detail.text for detail in details if _key(detail) != "visual"]
    if is_older or head.kind == "heading":
        tag = _SEVERITY.match(head.text)
        title, _, description = head.text[tag.end() if tag else 0 :].partition(DASH)
        name = title if is_older else _NUMBERING.sub("", title)
        if tag:
            facts.insert(0, f"severity: {tag[1].lower()}")
    else:
        name, title, description = _parted(head, document, has_details=bool(details))
    clauses = [clause.strip() for clause in (description, *looks, *facts)]
    return Failure(name.strip(), title.strip(), [c for c in clauses if c and c != title.strip()], head.line)


def _with_paragraphs_joined(prose: Sequence[Block]) -> list[Block]:
    joined = [prose[0]]
    for block in prose[1:]:
        if block.kind == "heading":
            joined.append(replace(block, kind="paragraph", text=f"{block.text.rstrip(':：')}:"))
        elif block.kind == "paragraph" and joined[-1].kind != "heading":
            joined[-1] = replace(joined[-1], text=f"{joined[-1].text} {block.text}")
        else:
            joined.append(block)
    return joined


def _parted(bullet: Block, document: Document, *, has_details: bool) -> tuple[str, str, str]:
    """A bullet's name, title and description."""
    text = bullet.text
    if not (parts := _title_and_description(text)):
        words = text.split()
        if len(words) > 4 or not has_details:
            document.warn(bullet.line, "the first four words stand in for a title. Write `Title — what it looks like`.")
        return " ".join(words[:4]), text.rstrip(":"), ""
    title, description = parts
    if DASH not in text and any(_hyphens(title)):
        document.warn(bullet.line, f"all of `{title}` is read as the title. Write ` — ` where the title ends.")
    # A separator inside brackets ends the name, as it does in QDash, but not the title.
    return (title, text, "") if _is_in_brackets(title) else (title, title, description)


def _title_and_description(text: str) -> tuple[str, str] | None:
    separator = next((mark for mark in _SEPARATORS if mark in text), None)
    title, _, description = text.partition(separator) if separator else (text, "", "")
    # A hyphen may be a minus sign inside a title, so it counts only where nothing else leaves a likely title.
    is_likely = len(re.findall(r"\w+", unbracketed(title))) <= _LONGEST_TITLE and not re.search("[;；。]", title)
    if separator == DASH or (separator and is_likely and not _is_in_brackets(title)):
        return title, description
    hyphen = next(_hyphens(text), None)
    if hyphen and not any(mark in unbracketed(text[: hyphen.start()]) for mark in _SEPARATORS):
        return text[: hyphen.start()], text[hyphen.end() :]
    return (title, description) if separator else None


def _hyphens(text: str) -> Iterator[re.Match[str]]:
    return (match for match in _HYPHEN.finditer(text) if match["hyphen"])


def _is_in_brackets(start: str) -> bool:
    return bool(re.search("[(（]", unbracketed(start)))


def unbracketed(text: str) -> str:
    return re.sub(r"[(（][^()（）]*+[)）]", "", text)


def _key(bullet: Block) -> str:
    return key_and_value(bullet.text)[0].lower().strip("*_`") if re.search("[:：]", bullet.text) else ""


def _is_fact(bullet: Block) -> bool:
    return _key(bullet) in _OLDER_FACTS


def _is_detail(bullet: Block, head: Block, is_older: bool) -> bool:
    """Whether a bullet says more of the failure above it. In a task.md, one with a title of its own does not."""
    if _is_fact(bullet):
        return True
    if bullet.level <= head.level:
        return False
    if is_older or _NESTED_FACT.fullmatch(_key(bullet)):
        return True
    parts = _title_and_description(bullet.text)
    return not parts or not (DASH in bullet.text or as_code(parts[0]))
