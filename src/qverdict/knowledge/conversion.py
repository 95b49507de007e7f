"""`knowledge convert`: proposes each older index.md as a task.md. Lines are moved, so they stay as they were typed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from qverdict.core.errors import Refusal
from qverdict.core.layout import TASK_FILE_NAMES
from qverdict.core.wording import counted, listed
from qverdict.knowledge.documents import (
    Block,
    Document,
    key_and_value,
    parse_document,
    split_front_matter,
    with_front_matter,
)
from qverdict.knowledge.draft_branches import commit_on_branch
from qverdict.knowledge.reference import derive_reference, older_sections
from qverdict.knowledge.sources import at_commit, edits_since, working_tree
from qverdict.knowledge.task_folders import TaskFolder, task_file_in
from qverdict.knowledge.task_loader import read_task_file
from qverdict.records.knowledge import Origin
from qverdict.workspace.checkout import Workspace

_NEW_FILE, _OLD_FILE = TASK_FILE_NAMES

_BULLET_MARK = re.compile(r"^\s*(?:[-*+]|[0-9]+[.)])\s+")
_SEVERITY = re.compile(r"\\?\[(critical|warning|info)\\?\]\s*", re.IGNORECASE)
_FACTS = ("cause", "visual", "next")
# Under their old names, these would read as a second copy of a section that has moved.
_REMAINDERS = {"expected ": "More on the plot", "common failure ": "More on failures", "output ": "More on parameters"}


@dataclass
class Conversion:
    """What `knowledge convert` did."""

    branch: str | None = None  # None where nothing was converted
    commit: str | None = None
    tasks: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # one for each task that stays as it is


def convert_knowledge(workspace: Workspace, tasks: Sequence[str], branch: str, *, push: bool) -> Conversion:
    """Commits each older task as a task.md.

    The branch starts at the default branch, and the checkout stays as it is.
    """
    default, conversion = workspace.default_branch, Conversion()
    here = working_tree(workspace)
    older = [f for f in map(here.folder, dict.fromkeys(tasks or here.folders)) if _file_of(f).lower() == _OLD_FILE]
    edited = set(edits_since(workspace, default.commit))
    if unshared := [path for folder in older if (path := f"{folder.path}/{_file_of(folder)}") in edited]:
        raise Refusal(
            f"A draft starts from {default.name}, which does not have these files as they are here: "
            f"{listed(unshared)}. Commit them on {default.name} first."
        )
    shared = at_commit(workspace, Origin(kind="shared", source="ref", name=default.name, commit=default.commit))
    files: dict[str, bytes | None] = {}
    for folder in (shared.folder(folder.name) for folder in older):
        try:
            text = _converted(folder)
        except Refusal as refusal:
            conversion.problems.append(str(refusal))
            continue
        files |= {f"{folder.path}/{_file_of(folder)}": None, f"{folder.path}/{_NEW_FILE}": text.encode()}
        conversion.tasks.append(folder.name)
    if not files:
        return conversion
    if branch in workspace.git.branches():
        raise Refusal(f"The branch {branch} already exists. Merge or delete it, or name another with --branch.")
    message = f"Convert {counted(len(conversion.tasks), 'task')} to {_NEW_FILE}\n\nThe prompts stay the same.\n"
    conversion.branch, conversion.commit = branch, commit_on_branch(workspace, branch, files, message, push=push)
    return conversion


def _file_of(folder: TaskFolder) -> str:
    return str(task_file_in(folder.listing))


def _converted(folder: TaskFolder) -> str:
    """A task's text as a task.md. Refuses one whose reference, and so whose prompts, would change."""
    old = read_task_file(folder)
    text = as_task_file(folder.files[_file_of(folder)].decode(), old, folder.name, folder.category)
    before, after = (derive_reference(folder.name, document) for document in (old, parse_document(text, old.path)))
    if changed := [part for part in before.__struct_fields__ if getattr(before, part) != getattr(after, part)]:
        raise Refusal(f"{old.path}: converting it would change its {' and '.join(changed)}. Rewrite this one by hand.")
    return text


def as_task_file(text: str, document: Document, name: str, category: str | None) -> str:
    identity = {"type": "qdash.calibration-task", "profile": "qdash-calibration/v1", "name": name, "category": category}
    added = {key: value for key, value in identity.items() if value and key not in document.front_matter.values}
    own_yaml, body = split_front_matter(text, document.path)
    if sections := older_sections(document):
        body = _Lines(body, document).rearranged(name, *sections)
    return with_front_matter(added, body, own_yaml)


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
        """The lines that no new section took. They go under Recovery, which reaches no prompt."""
        headings = {block.line: block for block in self._document.blocks if block.kind == "heading"}
        sections: list[tuple[str, list[str], bool]] = [("", [], True)]
        for number in list(self._left):
            if number in headings and number in self._left:
                block = headings[number]
                renamed = [new for old, new in _REMAINDERS.items() if block.text.lower().startswith(old)]
                own_title = self._take_heading(block)
                title = renamed[0] if renamed else own_title
                sections.append((f"{'#' * min(max(block.level, 2) + 1, 6)} {title}", [], bool(renamed)))
            elif number in self._left:
                sections[-1][1].append(self._left[number])
        texts = ((heading, "\n".join(lines).strip("\n"), may_go) for heading, lines, may_go in sections)
        return "\n\n".join(f"{heading}\n\n{text}".strip("\n") for heading, text, may_go in texts if text or not may_go)
