"""Proposes every older index.md task as a task.md, on a draft branch."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from qverdict.errors import Refusal, listed
from qverdict.knowledge.branches import commit_on_branch
from qverdict.knowledge.folders import TASK_FILES, TaskFolder, task_file_in
from qverdict.knowledge.markdown import parse_document
from qverdict.knowledge.records import Origin
from qverdict.knowledge.reference import derive_reference
from qverdict.knowledge.rewriting import as_task_file
from qverdict.knowledge.sources import at_commit, edits_since, working_tree
from qverdict.knowledge.task import read_task_file
from qverdict.wording import counted
from qverdict.workspace import Workspace

_NEW_FILE, _OLD_FILE = TASK_FILES


@dataclass
class Conversion:
    branch: str | None = None  # None where nothing was converted
    commit: str | None = None
    tasks: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # one for each task that stays as it is


def convert_knowledge(workspace: Workspace, tasks: Sequence[str], branch: str, *, push: bool) -> Conversion:
    """The branch starts at the default branch, and the checkout stays as it is."""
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
    """The prompts are made from the reference and the examples, and no example is touched."""
    old = read_task_file(folder)
    text = as_task_file(folder.files[_file_of(folder)].decode(), old, folder.name, folder.category)
    before, after = (derive_reference(folder.name, document) for document in (old, parse_document(text, old.path)))
    if changed := [part for part in before.__struct_fields__ if getattr(before, part) != getattr(after, part)]:
        raise Refusal(f"{old.path}: converting it would change its {' and '.join(changed)}. Rewrite this one by hand.")
    return text
