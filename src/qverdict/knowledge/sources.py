"""Knowledge and question templates as one place holds them: the working tree, or a commit."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import decode_text
from qverdict.core.layout import KNOWLEDGE, PROMPTS
from qverdict.core.wording import suggestion
from qverdict.knowledge.documents import check_is_merged
from qverdict.knowledge.task_folders import (
    KNOWLEDGE_SUFFIXES,
    Listing,
    TaskFolder,
    find_task_folders,
    is_clutter,
    is_same_file,
    list_commit,
    list_folder,
    misnamed_task_files,
    portable,
    under,
)
from qverdict.knowledge.task_loader import load_task, task_without_knowledge
from qverdict.records.knowledge import Knowledge, Origin
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.knowledge_folder import is_a_task_file


@dataclass(frozen=True)
class KnowledgeInputs:
    """All that a run of one task reads from a source."""

    knowledge: Knowledge
    templates: dict[str, str]  # the files of prompts/, by name
    origin: Origin
    contents: dict[str, bytes]  # by content name
    not_sent: list[str]


@dataclass(frozen=True)
class KnowledgeSource:
    """The task folders and question templates of one place: the working tree, a commit, a folder or a zip."""

    folders: dict[str, TaskFolder]
    template_files: Listing
    origin_of: Callable[[str], Origin]
    zip_bytes: bytes | None = None
    prefix: str = ""  # what the path of a category starts with
    misnamed: dict[str, str] = field(default_factory=dict)  # why some tasks are not among the folders

    @classmethod
    def of_listing(
        cls, workspace: Workspace, listing: Listing, origin_of: Callable[[str], Origin]
    ) -> "KnowledgeSource":
        prefix = workspace.knowledge_folder.prefix
        tasks = {path: file for path, file in listing.items() if not path.startswith(f"{PROMPTS}/")}
        folders = find_task_folders(tasks, prefix.rstrip("/"))
        misnamed = misnamed_task_files(tasks, folders)
        return cls(folders, under(listing, PROMPTS), origin_of, prefix=prefix, misnamed=misnamed)

    @cached_property
    def templates(self) -> dict[str, str]:
        texts: dict[str, str] = {}
        for name, file in sorted(self.template_files.items()):
            if not _is_template(name):
                continue
            if file.is_link or file.size > limits.TEXT_FILE_BYTES or len(texts) >= limits.TASK_FILES:
                size = limits.megabytes(limits.TEXT_FILE_BYTES)
                raise Refusal(f"{PROMPTS}/{name}: each question may have one template: a plain file of at most {size}.")
            texts[name] = decode_text(file.read(), f"{PROMPTS}/{name}")
            check_is_merged(texts[name], f"{PROMPTS}/{name}")
        return texts

    def folder(self, task: str) -> TaskFolder:
        if task not in self.folders:
            raise Refusal(f"There is no {self.prefix}<category>/{task}/task.md. {suggestion(task, self.folders)}")
        return self.folders[task]

    def load(self, task: str) -> KnowledgeInputs:
        if task in self.misnamed:
            raise Refusal(self.misnamed[task])
        loaded = load_task(self.folders[task]) if task in self.folders else task_without_knowledge(task)
        origin = self.origin_of(task)
        uploaded = {origin.zip: self.zip_bytes} if origin.zip and self.zip_bytes else {}
        return KnowledgeInputs(loaded.knowledge, self.templates, origin, loaded.contents | uploaded, loaded.not_sent)


def list_workspace(workspace: Workspace, root: Path | None = None) -> Listing:
    """The knowledge and the templates of the checkout, or of another that is laid out alike."""
    root = root or workspace.root
    listing: Listing = {}
    for folder in (*workspace.knowledge_folder.folders_here(root), PROMPTS):
        listing |= list_folder(root / folder, portable(folder))
    return _without_other_things(workspace, listing)


def list_workspace_at(workspace: Workspace, commit: str) -> Listing:
    folders = workspace.knowledge_folder.folders_at(commit)
    return _without_other_things(workspace, list_commit(workspace.git, commit, *folders, PROMPTS))


def _without_other_things(workspace: Workspace, listing: Listing) -> Listing:
    """Where the tasks lie at the top, leaves out the folders beside them that are no task."""
    if not workspace.knowledge_folder.is_top:
        return listing
    parts = {path: tuple(path.split("/")) for path in listing}
    tasks = {
        place[:2]
        for path, place in parts.items()
        if len(place) == 3
        and not listing[path].is_link
        and is_a_task_file(place[2], listing[path].size, listing[path].read)
    }
    return {
        path: listing[path] for path, place in parts.items() if place[0] in (KNOWLEDGE, PROMPTS) or place[:2] in tasks
    }


def working_tree(workspace: Workspace, *, without: Collection[str] = ()) -> KnowledgeSource:
    """The knowledge in the checkout, less some files.

    A task counts as shared only while it and the templates are as the default branch has them.
    """

    @cache
    def edited() -> list[str]:
        paths = edits_since(workspace, workspace.default_branch.commit)
        return [path for path in paths if portable(path) not in without]

    def origin_of(task: str) -> Origin:
        if any(path.startswith(f"{PROMPTS}/") or f"/{task}/" in path for path in edited()):
            return working_tree_draft(workspace)
        default = workspace.default_branch
        return Origin(kind="shared", source="working-tree", name=default.name, commit=default.commit)

    listing = {path: file for path, file in list_workspace(workspace).items() if path not in without}
    return KnowledgeSource.of_listing(workspace, listing, origin_of)


def ignored_knowledge(workspace: Workspace) -> set[str]:
    """The knowledge files and templates in the checkout that Git ignores. They go into nothing that is handed on."""
    git = workspace.git
    return set(map(portable, git.ignored(git.untracked(*workspace.knowledge_folder.folders_here(), PROMPTS))))


def working_tree_draft(workspace: Workspace) -> Origin:
    git = workspace.git
    return Origin(
        kind="draft", source="working-tree", name=git.current_branch() or "HEAD", commit=git.commit_of("HEAD")
    )


def edits_since(workspace: Workspace, commit: str | None) -> list[str]:
    """The knowledge files and templates that the working tree has otherwise than a commit.

    Line ends and a Markdown file's trailing spaces reach no prompt, and are no edit.
    """
    git, place = workspace.git, workspace.knowledge_folder
    folders = (*place.folders_here(), PROMPTS)
    paths = git.untracked(*folders)
    paths += git.changed_since(commit, *folders, *place.folders_at(commit)) if commit else git.tracked(*folders)

    def is_read(path: str) -> bool:
        if path.startswith(f"{PROMPTS}/"):
            return _is_template(path.removeprefix(f"{PROMPTS}/"))
        return path.lower().endswith(KNOWLEDGE_SUFFIXES)

    paths = [path for path in paths if is_read(path) and not is_clutter(path)]
    if not paths or not commit:
        return paths
    here, there = list_workspace(workspace), list_workspace_at(workspace, commit)

    def is_same(path: str) -> bool:
        if path in here and path in there:
            return is_same_file(path, here[path], there[path])
        return path not in here and path not in there

    return [path for path in paths if not is_same(portable(path))]


def fork_of(workspace: Workspace, origin: Origin) -> str | None:
    """The commit at which drafted knowledge left the default branch. None for the shared knowledge."""
    tip = workspace.default_branch.commit
    return workspace.git.merge_base(tip, origin.commit) if origin.kind == "draft" and origin.commit and tip else None


def at_commit(workspace: Workspace, origin: Origin) -> KnowledgeSource:
    listing = list_workspace_at(workspace, origin.commit) if origin.commit else {}
    return KnowledgeSource.of_listing(workspace, listing, lambda _: origin)


def shared_knowledge(workspace: Workspace, commit: str | None = None) -> KnowledgeSource:
    """The knowledge as the default branch has it, at its tip or at an earlier commit."""
    default = workspace.default_branch
    return at_commit(workspace, Origin(kind="shared", source="ref", name=default.name, commit=commit or default.commit))


def _is_template(name: str) -> bool:
    return not name.lower().startswith("readme") and not name.endswith("~")
