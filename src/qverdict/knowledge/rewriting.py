"""Rewrites the text of an older index.md as a task.md. Lines are moved, so their Markdown stays as it was typed."""

import re
from collections.abc import Sequence

import yaml

from qverdict.knowledge.markdown import Block, Document, key_and_value
from qverdict.knowledge.sections import older_sections

_BULLET_MARK = re.compile(r"^\s*(?:[-*+]|[0-9]+[.)])\s+")
_SEVERITY = re.compile(r"\\?\[(critical|warning|info)\\?\]\s*", re.IGNORECASE)
_FACTS = ("cause", "visual", "next")
# Under their old names, these would read as a second copy of a section that has moved.
_REMAINDERS = {"expected ": "More on the plot", "common failure ": "More on failures", "output ": "More on parameters"}


def as_task_file(text: str, document: Document, name: str, category: str | None) -> str:
    identity = {"type": "qdash.calibration-task", "profile": "qdash-calibration/v1", "name": name, "category": category}
    own = re.match(r"\s*---+ *\n(.*?\n|)---+ *(?:\n|$)", text, re.DOTALL)
    added = {key: value for key, value in identity.items() if value and key not in document.front_matter.values}
    front_matter = (yaml.safe_dump(added, sort_keys=False, allow_unicode=True) if added else "") + (
        own[1] if own else ""
    )
    body = "\n" * own[0].count("\n") + text[own.end() :] if own else text
    if sections := older_sections(document):
        body = _Lines(body, document).rearranged(name, *sections)
    return f"---\n{front_matter}---\n\n{body.strip()}\n"


class _Lines:
    """The lines of a file. Those that are not taken for a new section stay, in their order."""

    def __init__(self, text: str, document: Document) -> None:
        self._document = document
        self._left = dict(enumerate(text.split("\n"), 1))
        self._starts = {block.line for block in document.blocks}

    def rearranged(self, name: str, *sections: list[Block]) -> str:
        intro, expected, failures, parameters = sections
        title = self._document.title
        parts = [
            f"# {self._take_heading(title) if title else name}",
            self._first_paragraph(intro),
            "## Expected plot",
            self._expected_plot(expected),
            *(self._take(block) for block in expected if self._is_lone_image(block)),
            "## Common failures",
            "\n".join(self._failures(failures)),
            "## Parameters to extract",
            self._whole(parameters),
            "## Recovery",
            self._rest(),
        ]
        return "\n\n".join(filter(None, parts))

    def _take(self, block: Block) -> str:
        lines = [self._left.pop(block.line, "")]
        while (number := block.line + len(lines)) not in self._starts:
            if not re.match(r"\s*(?!```|~~~)\S", self._left.get(number, "")):
                break
            lines.append(self._left.pop(number))
        text = " ".join(line.strip() for line in lines)
        return _BULLET_MARK.sub("", text) if block.kind == "bullet" else text

    def _take_heading(self, block: Block) -> str:
        line = self._left.pop(block.line)
        if not line.lstrip().startswith("#"):
            self._left.pop(block.line + 1, None)  # its underline
        return re.sub(r"^#+\s+|\s+#+$", "", line.strip())

    def _is_lone_image(self, block: Block) -> bool:
        return block.kind == "image" and self._left.get(block.line, "").startswith("![")

    def _first_paragraph(self, blocks: Sequence[Block]) -> str:
        return next((self._take(block) for block in blocks if block.kind == "paragraph"), "")

    def _expected_plot(self, blocks: Sequence[Block]) -> str:
        prose = self._first_paragraph(blocks)
        facts = {key_and_value(block.text)[0]: block for block in blocks if block.kind == "bullet"}
        if "good_visual" not in facts or not (good := key_and_value(self._take(facts["good_visual"]))[1].rstrip(".")):
            return prose
        ending = "" if not prose or prose.rstrip("*_`").endswith((".", "!", "?", "。")) else "."
        return f"{prose}{ending} A good result: {good}.".strip()

    def _failures(self, blocks: Sequence[Block]) -> list[str]:
        """`Title — visual; the other facts`: a criterion ends at the first `;`."""
        failures: list[tuple[str, list[str]]] = []
        for block in (block for block in blocks if block.kind == "bullet"):
            key, text = key_and_value(block.text)[0].lower(), self._take(block)
            if not failures or (block.level == 1 and key not in _FACTS):
                tag = _SEVERITY.match(text)
                failures.append((text[tag.end() :], ["", f"severity: {tag[1]}"]) if tag else (text, [""]))
            elif key == "visual" and not failures[-1][1][0]:
                failures[-1][1][0] = key_and_value(text)[1]
            else:
                failures[-1][1].append(text)
        return [f"- {title} — {'; '.join([facts[0] or title, *facts[1:]])}" for title, facts in failures]

    def _whole(self, blocks: Sequence[Block]) -> str:
        if not blocks:
            return ""
        later = (block.line for block in self._document.blocks if block.kind == "heading")
        end = next((line for line in later if line > blocks[-1].line), max(self._left) + 1)
        return "\n".join(self._left.pop(line) for line in range(blocks[0].line, end) if line in self._left).strip()

    def _rest(self) -> str:
        """Under Recovery, which is for people and reaches no prompt."""
        headings = {block.line: block for block in self._document.blocks if block.kind == "heading"}
        sections: list[tuple[str, list[str], bool]] = [("", [], True)]
        for number in list(self._left):
            if number in headings and number in self._left:
                block = headings[number]
                renamed = [new for old, new in _REMAINDERS.items() if block.text.lower().startswith(old)]
                title = [*renamed, self._take_heading(block)][0]
                sections.append((f"{'#' * min(max(block.level, 2) + 1, 6)} {title}", [], bool(renamed)))
            elif number in self._left:
                sections[-1][1].append(self._left[number])
        texts = ((heading, "\n".join(lines).strip("\n"), may_go) for heading, lines, may_go in sections)
        return "\n\n".join(f"{heading}\n\n{text}".strip("\n") for heading, text, may_go in texts if text or not may_go)
