"""`knowledge convert`: proposes each older index.md as a task.md. Lines are moved, so they stay as they were typed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from qverdict.core.errors import Refusal
from qverdict.core.layout import TASK_FILE_NAMES
from qverdict.core.wording import counted, listed
from qverdict.knowledge.documents import (
    Block,
    Document,
    parse_document,
    split_front_matter,
    with_front_matter,
)
from qverdict.knowledge.draft_branches import commit_on_branch
from qverdict.knowledge.failures import DASH, failure_of, list_failures
from qverdict.knowledge.reference import derive_reference, opening_of_older_plot, with_good_result
from qverdict.knowledge.section_names import OLDER_SECTIONS, heading_key
from qverdict.knowledge.sections import Sections, read_sections
from qverdict.knowledge.sources import at_commit, edits_since, working_tree
from qverdict.knowledge.task_folders import TaskFolder, task_file_in
from qverdict.knowledge.task_loader import read_task_file, task_identity
from qverdict.records.knowledge import Origin
from qverdict.workspace.checkout import Workspace

_NEW_FILE, _OLD_FILE = TASK_FILE_NAMES

_BULLET_MARK = re.compile(r"^\s*(?:[-*+]|[0-9]+[.)])\s+")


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
    identity = task_identity(name, category)
    added = {key: value for key, value in identity.items() if value and key not in document.front_matter.values}
    own_yaml, body = split_front_matter(text, document.path)
    if (sections := read_sections(document)).is_older:
        body = _Lines(body, document).rearranged(name, sections)
    return with_front_matter(added, body, own_yaml)


class _Lines:
    """The lines of a file. Those that are not taken for a new section stay, in their order."""

    def __init__(self, text: str, document: Document) -> None:
        self._document = document
        self._left = dict(enumerate(text.split("\n"), 1))
        self._starts = {block.line for block in document.blocks}

    def rearranged(self, name: str, sections: Sections) -> str:
        self._join_good_visual(sections.expected_plot)
        self._flatten_failures(sections)
        for heading in (block for block in sections.intro if block.kind == "heading"):
            self._left[heading.line] = f"### {self._take_heading(heading)}"
        title = self._document.title
        parts = [
            f"# {self._take_heading(title) if title else name}",
            self._whole(sections.intro),
            "## Expected plot",
            self._whole(sections.expected_plot),
            "## Common failures",
            self._whole(sections.failures),
            "## Parameters to extract",
            self._whole(sections.parameters),
            "## Recovery",
            self._rest(),
        ]
        return "\n\n".join(filter(None, parts))

    def _take(self, block: Block) -> str:
        if block.kind == "heading":
            return self._take_heading(block)
        lines = [self._left.pop(block.line, "")]
        while (number := block.line + len(lines)) not in self._starts:
            if not re.match(r"\s*(?!```|~~~)\S", self._left.get(number, "")):
                break
            lines.append(self._left.pop(number))
        text = " ".join(line.strip() for line in lines)
        return _BULLET_MARK.sub("", text) if block.kind == "bullet" else text

    def _take_heading(self, block: Block) -> str:
        line = self._left.pop(block.line)
        if re.fullmatch(r"\s*[-=]+\s*", self._left.get(block.line + 1, "")):
            del self._left[block.line + 1]  # its underline
        return re.sub(r"^#+\s+|\s+#+$", "", line.strip())

    def _join_good_visual(self, blocks: Sequence[Block]) -> None:
        prose, good = opening_of_older_plot(blocks)
        if good:
            opening = with_good_result(self._take(prose) if prose else "", self._take(good))
            self._left[(prose or good).line] = opening if prose else f"\n{opening}\n"

    def _flatten_failures(self, sections: Sections) -> None:
        """Each failure becomes one bullet, since QDash takes a nested one for a failure of its own."""
        for entry in list_failures(sections, self._document).entries:
            typed = [replace(block, text=self._take(block)) for block in entry.prose]
            failure = failure_of(typed, self._document, is_older=True)
            self._left[failure.line] = f"- {failure.text if failure.clauses else failure.title + DASH + failure.title}"

    def _whole(self, blocks: Sequence[Block]) -> str:
        """The lines of a section's blocks. A stretch of them ends at the next section's heading."""
        own = {block.line for block in blocks}
        ends = {block.line for block in self._document.blocks if block.kind == "heading"} - own
        lines, is_inside = [], False
        for number in sorted({*self._left, *own, *ends}):
            is_inside = number in own or (is_inside and number not in ends)
            if is_inside and number in self._left:
                lines.append(self._left.pop(number))
        return "\n".join(lines).strip("\n")

    def _rest(self) -> str:
        """The lines that no new section took. They go under Recovery, which reaches no prompt."""
        headings = {block.line: block for block in self._document.blocks if block.kind == "heading"}
        lines = []
        for number in sorted(self._left):
            if number in headings and number in self._left:
                block = headings[number]
                title = self._take_heading(block)
                # Under its old name, a section that has moved would read as a second copy.
                if heading_key(block.text) not in OLDER_SECTIONS:
                    lines.append(f"{'#' * min(max(block.level, 2) + 1, 6)} {title}")
            elif number in self._left:
                lines.append(self._left[number])
        return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")
