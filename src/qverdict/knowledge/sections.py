"""Parts a task file into the sections that reach a model, and names the rest."""

from dataclasses import dataclass

from qverdict.core.wording import suggestion
from qverdict.knowledge.documents import Block, Document
from qverdict.knowledge.section_names import (
    EXPECTED,
    FAILURES,
    INTRO,
    OLDER_SECTIONS,
    PARAMETERS,
    RECOVERY,
    SECTIONS,
    are_older,
    heading_key,
)


@dataclass(frozen=True)
class Sections:
    """The blocks of the four parts of a task file that reach a model, sub-headings included."""

    intro: list[Block]
    expected_plot: list[Block]
    failures: list[Block]
    parameters: list[Block]
    is_older: bool  # a July 2026 index.md


def read_sections(document: Document) -> Sections:
    is_older = are_older(block.text for block in document.blocks if block.kind == "heading")
    parts = _split(document, is_older)
    for name in (EXPECTED, FAILURES, PARAMETERS):
        if name not in parts:
            document.warn(document.title.line if document.title else 1, f"there is no `## {name}` section. Add it.")
    intro, expected, failures, parameters = (parts.get(name, []) for name in (INTRO, EXPECTED, FAILURES, PARAMETERS))
    for block in intro + expected + failures + parameters:
        if not block.is_text:
            document.leave_out(block.line, "an image" if block.kind == "image" else "a diagram")
    return Sections(intro, expected, failures, parameters, is_older)


def is_none(text: str) -> bool:
    """Whether a text only says that its section is empty."""
    return text.lower().rstrip(".。") in ("none", "なし")


def _split(document: Document, is_older: bool) -> dict[str, list[Block]]:
    known, title = OLDER_SECTIONS if is_older else SECTIONS, document.title
    parts: dict[str, list[Block]] = {INTRO: []}
    current = parts[INTRO]
    # The introduction has no heading of its own, so it ranks with the first section.
    level = next((b.level for b in document.blocks if b.kind == "heading" and heading_key(b.text) in known), 2)
    for block in document.blocks:
        name = known.get(heading_key(block.text)) if block.kind == "heading" else None
        # A sub-heading may repeat its section's name, as in "Expected plot (chip B)".
        if block.kind != "heading" or (name and parts.get(name) is current and block.level > level):
            current.append(block)
        elif name is not None:
            if name in parts and name != INTRO:
                document.warn(block.line, f"`{block.text}` appears twice; the two are read as one. Merge them.")
            if name == RECOVERY:
                document.leave_out(block.line, block.text)
            current, level = parts.setdefault(name, []), block.level
            if name == INTRO:
                current.append(block)
        elif block is title:
            # Text above the title, such as a banner or a date, is not the introduction.
            if current is parts[INTRO] and current:
                document.leave_out(current[0].line, "the text above the title")
                current.clear()
        elif block.level > level:
            current.append(block)
        else:
            current, level = [], block.level
            if is_older:
                document.leave_out(block.line, block.text)
            else:
                cure = suggestion(block.text, SECTIONS.values())
                document.warn(block.line, f"the section `{block.text}` is unknown and is not read. {cure}")
    return parts
