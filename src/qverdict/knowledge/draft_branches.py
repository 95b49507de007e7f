"""Draft branches: making one without a checkout, and listing those that exist."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from pathlib import Path

from qverdict import __version__
from qverdict.core.errors import Refusal, Unfinished
from qverdict.core.files import legible
from qverdict.core.hashing import sha256_of_json
from qverdict.core.layout import PROMPTS
from qverdict.core.line_cache import LineCache
from qverdict.core.wording import listed
from qverdict.knowledge.drafts import Draft, draft_at_ref, draft_in_zip
from qverdict.knowledge.file_names import PLAIN_NAMES, UNCATEGORIZED, is_plain_name, place_of_new_task
from qverdict.knowledge.merged_branches import has_unmerged_edits
from qverdict.knowledge.task_folders import TaskFolder, essence, portable
from qverdict.knowledge.task_loader import read_task_file
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.git import REMOTE, GitError, TreeEntry

_CACHE_FILE = "draft-branches.jsonl"


@dataclass(frozen=True)
class DraftBranch:
    """A branch that changes knowledge or a template."""

    name: str
    commit: str
    tasks: list[str]
    changes_templates: bool
    warnings: list[str] = field(default_factory=list)  # of a new one
    error: str | None = None  # why it cannot be read

    @property
    def changes(self) -> list[str]:
        return [*self.tasks, "question templates"] if self.changes_templates else self.tasks


def new_branch(workspace: Workspace, name: str, zip_path: Path | None, *, push: bool) -> DraftBranch:
    """Starts at the default branch. An uploaded task's edits are committed on it."""
    if name in workspace.git.branches():
        raise Refusal(f"The branch {name} already exists. Choose another name.")
    if not zip_path:
        return DraftBranch(name, commit_on_branch(workspace, name, {}, "", push=push), [], changes_templates=False)
    upload = draft_in_zip(workspace, zip_path)
    task = "".join(upload.only_tasks or ())
    warnings = list(upload.source.folders[task].warnings)
    files = _edited_files(upload, task)
    shared = {f"{folder.path}/{path}" for folder in upload.base.folders.values() for path in folder.listing}
    if ignored := sorted(workspace.git.ignored(files.keys() - shared)):
        raise Refusal(
            f"{upload.name}: would commit {listed(ignored)}, which Git ignores here. Take that out of the zip, or out "
            "of what Git ignores: `git check-ignore --verbose PATH` shows the rule."
        )
    if not files:
        cure = " ".join(warnings) or "Edit it, and zip it again."
        raise Refusal(
            f"{upload.name}: is the same as the shared knowledge{', once it is merged' * bool(warnings)}. {cure}"
        )
    commit = commit_on_branch(workspace, name, files, f"Propose a draft of {task}\n", push=push)
    return DraftBranch(name, commit, [task], changes_templates=False, warnings=warnings)


def _edited_files(upload: Draft, task: str) -> dict[str, bytes | None]:
    """What an upload changes, by path in the workspace. None is a file that it removes."""
    folder, shared = upload.source.folders[task], upload.base.folders.get(task)
    place = shared.path if shared else _place_of_new_task(folder, upload)
    before = shared.files if shared else {}
    removed = {path: None for path in before if path not in folder.files}
    written = {
        path: data
        for path, data in folder.files.items()
        if path not in before or essence(path, data) != essence(path, before[path])
    }
    return {f"{place}/{path}": data for path, data in (removed | written).items()}


def commit_on_branch(
    workspace: Workspace, name: str, files: Mapping[str, bytes | None], message: str, *, push: bool
) -> str:
    """Commits files with no checkout. A new branch starts at the default branch, and None removes a file."""
    git, default = workspace.git, workspace.default_branch
    check_may_be_a_draft(workspace, name)
    commit = git.branches().get(name) or default.commit
    if not commit:
        raise Refusal("A draft starts from a commit, and there is none yet. Commit the workspace first.")
    if files:
        commit = commit_apart(workspace, commit, files, message)
    git.set_branch(name, commit)
    if push:
        push_branch(workspace, name)
    return commit


def check_may_be_a_draft(workspace: Workspace, name: str) -> None:
    git, default = workspace.git, workspace.default_branch
    if not git.is_branch_name(name):
        raise Refusal(f"{name} cannot be a branch's name. Use letters, digits and `-`, as in t1-short-window.")
    if name in (default.name, workspace.config.runs_branch, git.current_branch()):
        raise Refusal(f"{name} is checked out, or is not a draft branch. Name another branch.")


def commit_apart(
    workspace: Workspace,
    commit: str,
    files: Mapping[str, bytes | None],
    message: str,
    written_at: datetime | None = None,
) -> str:
    """A child of a commit with these files, on no branch."""
    git = workspace.git
    # A name that was committed with decomposed accents keeps that spelling, or a twin would appear beside it.
    folders = workspace.knowledge_folder.folders_at(commit)
    spelled = {portable(path): path for path in git.file_names(commit, *folders)}
    entries = [
        TreeEntry.removing(path, commit) if data is None else git.store_file(path, data)
        for path, data in ((spelled.get(path, path), data) for path, data in files.items())
    ]
    return git.commit_tree(git.tree_with(commit, entries), [commit], message, written_at)


def draft_branches(workspace: Workspace) -> list[DraftBranch]:
    """The local and fetched branches that change knowledge or a template, and are not merged."""
    git, default = workspace.git, workspace.default_branch
    if not default.commit:
        return []
    trunk, not_drafts = default.commit, (default.name, workspace.config.runs_branch)
    tips = {name: commit for name, commit in git.branches().items() if name not in not_drafts}
    forks, known = git.merge_bases(trunk, tips.values()), LineCache(workspace.local_folder / _CACHE_FILE, DraftBranch)
    edits_on_the_trunk = cache(lambda *folders: sha256_of_json(git.commits_of(trunk, *folders)))
    setup, found = (__version__, workspace.knowledge_folder.name), []
    for name, commit in tips.items():
        if not (fork := forks[commit]):
            continue
        folders = [*workspace.knowledge_folder.folders_at(trunk, commit), PROMPTS]
        # Not the trunk's tip, which moves with every run.
        key = sha256_of_json([setup, legible(name), commit, fork, edits_on_the_trunk(*folders)])
        branch = known.find(key) or _read_branch(workspace, name, commit, fork, folders)
        # The fault may be a passing one.
        if not branch.error:
            known.add(key, branch)
        if branch.changes or branch.error:
            found.append(branch)
    return found


def _read_branch(workspace: Workspace, name: str, commit: str, fork: str, folders: list[str]) -> DraftBranch:
    branch = DraftBranch(legible(name), commit, [], changes_templates=False)
    try:
        if has_unmerged_edits(workspace.git, str(workspace.default_branch.commit), commit, fork, folders):
            draft = draft_at_ref(workspace, name, commit)
            branch = replace(branch, tasks=list(map(legible, draft.changed_tasks)))
            branch = replace(branch, changes_templates=draft.changes_templates)
            _check_is_readable(draft)
    # Anyone can push a branch, so what is wrong with one must stop nothing else.
    except Refusal as refusal:
        branch = replace(branch, error=legible(str(refusal)))
    return branch


def _check_is_readable(draft: Draft) -> None:
    for task in draft.check().changed_tasks:
        if task in draft.source.folders:
            read_task_file(draft.source.folders[task])


def push_branch(workspace: Workspace, name: str) -> None:
    git, default = workspace.git, workspace.default_branch
    try:
        if not git.is_pushed(str(default.commit)):
            raise GitError(f"it starts from commits of {default.name} that {REMOTE} does not have.")
        git.publish_branch(name)
    except GitError as error:
        raise Unfinished(
            f"The branch is made, but not pushed: {error}\nTo push it, run `git push -u {REMOTE} {name}`."
        ) from error


def _place_of_new_task(folder: TaskFolder, upload: Draft) -> str:
    document = read_task_file(folder)
    category = document.front_matter.values.get("category") or UNCATEGORIZED
    if not (is_plain_name(category) and is_plain_name(folder.name)):
        raise Refusal(f"{document.path}: a new task's title and `category` must have {PLAIN_NAMES}.")
    return place_of_new_task(
        upload.base.prefix, folder.name, category, (shared.path for shared in upload.base.folders.values())
    )
