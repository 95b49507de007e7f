"""Opens a draft, whatever form it has, beside the shared knowledge that it changes. A draft is only ever data."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from qverdict.core import limits
from qverdict.core.errors import Refusal, refuse_if_any
from qverdict.core.files import read_bytes
from qverdict.core.hashing import content_name
from qverdict.core.layout import CONFIG_FILE
from qverdict.core.wording import listed, suggestion
from qverdict.knowledge.archive import read_zip
from qverdict.knowledge.file_names import LONGEST_PATH_IN_TASK, name_problems
from qverdict.knowledge.merging import CopyMerger
from qverdict.knowledge.sources import (
    KnowledgeInputs,
    KnowledgeSource,
    at_commit,
    edits_since,
    list_workspace,
    shared_knowledge,
    working_tree_draft,
)
from qverdict.knowledge.start_marks import MARK_BYTES, MARK_FILE, task_named_in
from qverdict.knowledge.task_folders import TaskFolder, find_task_folders, list_folder, task_file_in, under
from qverdict.knowledge.task_loader import read_task_file
from qverdict.knowledge.versions import VersionHistory
from qverdict.records.knowledge import Origin
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.git import Git

_IDENTITY_FIELDS = ("type", "profile", "name", "category")


@dataclass(frozen=True)
class Draft:
    """A changed copy of the knowledge, beside the shared knowledge that it started from."""

    name: str
    source: KnowledgeSource
    base: KnowledgeSource  # the shared knowledge that the draft started from
    only_tasks: list[str] | None = None  # of a zip or a folder that is not a whole workspace
    notes: list[str] = field(default_factory=list)
    commit: str | None = None  # of a draft that is a Git ref
    is_the_checkout: bool = False

    @cached_property
    def changed_tasks(self) -> list[str]:
        """The tasks that the draft adds, edits or removes."""
        ours, theirs = self.source.folders, self.base.folders
        return [
            task
            for task in sorted(ours.keys() | theirs.keys())
            if task not in ours or task not in theirs or not ours[task].has_same_files(theirs[task])
        ]

    @property
    def changes_templates(self) -> bool:
        return self.source.templates != self.base.templates

    def check(self) -> "Draft":
        for task in self.only_tasks or self.changed_tasks:
            if task in self.source.folders:
                self.source.folders[task].check_as_draft()
        refuse_if_any([f"{path}: {cause}. Rename it, and mend any link to it." for path, cause in self._bad_names()])
        return self

    def _bad_names(self) -> Iterator[tuple[str, str]]:
        """The new files that would break a colleague's clone, with the cause."""
        # The tasks of a zip or a loose folder have no place in the workspace yet.
        ours, theirs = (
            {
                f"{task if self.only_tasks else folder.path}/{path}": (f"{folder.path}/{path}", path)
                for task, folder in source.folders.items()
                for path in folder.listing
            }
            for source in (self.source, self.base)
        )
        for place, cause in name_problems(ours, theirs):
            yield ours[place][0], cause
        for place, (shown_as, path) in ours.items():
            if place not in theirs and len(path) > LONGEST_PATH_IN_TASK:
                yield shown_as, f"Windows needs a path of at most {LONGEST_PATH_IN_TASK} characters inside the task"

    def check_holds(self, task: str) -> None:
        if self.only_tasks and task not in self.only_tasks:
            raise Refusal(
                f"{self.name}: is a draft of {listed(self.only_tasks)}, not of {task}. Name that task instead."
            )

    def load(self, task: str) -> KnowledgeInputs:
        self.check_holds(task)
        return self.source.load(task)


def open_draft(workspace: Workspace, typed: str, paths_from: Path = Path()) -> Draft:
    """Opens the Git ref, folder or zip that a user names."""
    path, git = paths_from / typed, workspace.git
    commit = git.commit_of(typed) or git.fetched_tip(typed)
    if commit and path.exists():
        raise Refusal(
            f"{typed} is both a Git ref and a path. Write ./{typed} for the path, or heads/{typed} for the branch."
        )
    if commit:
        return draft_at_ref(workspace, typed, commit).check()
    if path.is_dir():
        return _draft_in_folder(workspace, path.resolve()).check()
    if path.is_file():
        return draft_in_zip(workspace, path)
    cure = suggestion(typed, git.branches())
    raise Refusal(f"The draft {typed} is no Git ref, folder or zip. If it is on a remote, fetch it. {cure}")


def draft_at_ref(workspace: Workspace, name: str, commit: str) -> Draft:
    git, default = workspace.git, workspace.default_branch
    source = at_commit(workspace, Origin(kind="draft", source="ref", name=name, commit=commit))
    draft = replace(_against_merge_base(workspace, name, source, commit), commit=commit)
    if git.current_branch() == name != default.name and edits_since(workspace, commit):
        draft.notes.append(
            f"{name} has uncommitted edits, which this draft leaves out. To try them, name the folder: `.`"
        )
    return draft


def draft_in_zip(workspace: Workspace, path: Path) -> Draft:
    data = read_bytes(path, path.name, limits.ZIP_BYTES)
    folder = read_zip(data, path.name)
    origin = Origin(kind="draft", source="zip", name=path.name, zip=content_name(data, ".zip"))
    draft = _laid_over_shared(workspace, {folder.name: folder}, origin)
    _check_identity(draft.source.folders[folder.name], draft.base.folders.get(folder.name))
    return replace(draft, source=replace(draft.source, zip_bytes=data)).check()


def _draft_in_folder(workspace: Workspace, folder: Path) -> Draft:
    if folder == workspace.root:
        origin = working_tree_draft(workspace)
        source = KnowledgeSource.of_listing(workspace, list_workspace(workspace), lambda _: origin)
        return replace(_against_merge_base(workspace, "the working tree", source, origin.commit), is_the_checkout=True)
    origin = Origin(kind="draft", source="folder", name=folder.name)
    place = workspace.knowledge_folder
    if (folder / CONFIG_FILE).is_file() if place.is_top else (folder / place.name).is_dir():
        return _draft_of_other_workspace(workspace, folder, origin)
    listing = list_folder(folder, folder.name)
    tasks = find_task_folders(listing, folder.name)
    if not tasks and task_file_in(own := under(listing, folder.name)):
        title = read_task_file(TaskFolder("", folder.name, None, own)).title
        # A copy is often renamed, as in "CheckT1 edited".
        marked_as = task_named_in(_mark_in(folder))
        is_renamed = title and re.fullmatch(r"\w+", title.text) and folder.name != marked_as
        name = title.text if title and is_renamed else marked_as or folder.name
        tasks = {name: TaskFolder(name, folder.name, None, own)}
    if not tasks:
        raise Refusal(f"{folder.name}: holds no task.md. Name a task's folder, or a folder of tasks.")
    marked = {name: replace(task, start_mark=_mark_in(folder.parent / task.path)) for name, task in tasks.items()}
    return _laid_over_shared(workspace, marked, origin, _checked_out_from(workspace, folder))


def _draft_of_other_workspace(workspace: Workspace, folder: Path, origin: Origin) -> Draft:
    listing = list_workspace(workspace, folder)
    source = KnowledgeSource.of_listing(workspace, listing, lambda _: origin)
    commit = _checked_out_from(workspace, folder)
    if not commit and workspace.default_branch.commit:
        start = VersionHistory(workspace).start_of_workspace(listing, folder.name)
        commit = start.commit if start else None
    return _against_merge_base(workspace, folder.name, source, commit)


def _mark_in(folder: Path) -> bytes:
    path = folder / MARK_FILE
    return read_bytes(path, str(path), MARK_BYTES) if path.is_file() and path.stat().st_size <= MARK_BYTES else b""


def _checked_out_from(workspace: Workspace, folder: Path) -> str | None:
    """For a checkout of this repository or a part of its knowledge: its last commit that the default branch has."""
    top, tip = Git(folder).top_folder(), workspace.default_branch.commit
    places = (top / name for name in workspace.knowledge_folder.folders_here(top)) if top else ()
    if not (top and tip and (folder == top or any(map(folder.is_relative_to, places)))):
        return None
    other, shared = Git(top), set(workspace.git.commits_of(tip))
    head = other.commit_of("HEAD")
    return next((commit for commit in other.commits_of(head) if commit in shared), None) if head else None


def _laid_over_shared(
    workspace: Workspace, copies: dict[str, TaskFolder], origin: Origin, checked_out_from: str | None = None
) -> Draft:
    base, merger = shared_knowledge(workspace), CopyMerger(workspace, checked_out_from)
    for copy in copies.values():
        copy.check_as_draft()
    tasks = {name: merger.merged(copy, base.folders.get(name)) for name, copy in copies.items()}
    source = KnowledgeSource(base.folders | tasks, base.template_files, lambda _: origin, prefix=base.prefix)
    draft = Draft(origin.name, source, base, only_tasks=sorted(tasks))
    # No run is made of a task that the merge leaves as it is shared, so nothing else would say why.
    draft.notes.extend(
        note for name, task in tasks.items() if name not in draft.changed_tasks for note in task.warnings
    )
    return draft


def _against_merge_base(workspace: Workspace, name: str, source: KnowledgeSource, commit: str | None) -> Draft:
    git, default = workspace.git, workspace.default_branch
    if not commit or not default.commit:
        return Draft(name, source, shared_knowledge(workspace))
    merge_base = git.merge_base(default.commit, commit)
    if not merge_base:
        raise Refusal(f"{name} shares no history with {default.name}. In a shallow clone, run `git fetch --unshallow`.")
    draft = Draft(name, source, shared_knowledge(workspace, merge_base))
    if merge_base != default.commit:
        since = Draft(default.name, shared_knowledge(workspace), draft.base)
        if overtaken := [t for t in draft.changed_tasks if since.changes_templates or t in since.changed_tasks]:
            draft.notes.append(
                f"{default.name} has changed what {listed(overtaken)} is asked since {name} branched off. The shared "
                f"side is read from that point, so that only the draft's own edit is tested."
            )
    return draft


def _check_identity(folder: TaskFolder, shared: TaskFolder | None) -> None:
    document = read_task_file(folder)
    given = document.front_matter.values
    before = read_task_file(shared).front_matter.values if shared else {}
    implied = {"name": folder.name, "category": shared.category if shared else None}
    for key in _IDENTITY_FIELDS:
        expected = before.get(key) or (implied.get(key) if key in given else None)
        if expected and given.get(key) != expected:
            raise Refusal(
                f"{document.path}:{document.front_matter.line_of(key)}: changes `{key}`, which identifies the task. "
                f"Put back `{key}: {expected}`."
            )
