"""Draft branches: making one without a checkout, and listing those that exist."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from qverdict.core.errors import Refusal, Unfinished
from qverdict.core.layout import KNOWLEDGE, PROMPTS
from qverdict.knowledge.drafts import draft_at_ref, draft_in_zip
from qverdict.knowledge.task_folders import TaskFolder
from qverdict.knowledge.task_loader import read_task_file
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.git import REMOTE, GitError, TreeEntry

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]*")
_MOST_PATHS_IN_A_COMMAND = 500


@dataclass(frozen=True)
class DraftBranch:
    """A branch that changes knowledge or a template."""

    name: str
    commit: str
    tasks: list[str]
    changes_templates: bool


def new_branch(workspace: Workspace, name: str, zip_path: Path | None, *, push: bool) -> DraftBranch:
    """Starts at the default branch. An uploaded task replaces that task's Markdown and images."""
    if name in workspace.git.branches():
        raise Refusal(f"The branch {name} already exists. Choose another name.")
    files: dict[str, bytes | None] = {}
    tasks = []
    if zip_path:
        upload = draft_in_zip(workspace, zip_path)
        if not (tasks := upload.changed_tasks):
            raise Refusal(f"{upload.name}: is the same as the shared knowledge. Edit it, and zip it again.")
        folder, shared = upload.source.folders[tasks[0]], upload.base.folders.get(tasks[0])
        place = shared.path if shared else _place_of_new_task(folder)
        contents = {**dict.fromkeys(shared.files if shared else ()), **folder.files}
        files = {f"{place}/{path}": data for path, data in contents.items()}
    commit = commit_on_branch(workspace, name, files, f"Propose a draft of {''.join(tasks)}\n", push=push)
    return DraftBranch(name, commit, tasks, changes_templates=False)


def commit_on_branch(
    workspace: Workspace, name: str, files: Mapping[str, bytes | None], message: str, *, push: bool
) -> str:
    """Commits files with no checkout. A new branch starts at the default branch, and None removes a file."""
    git, default = workspace.git, workspace.default_branch
    if not git.is_branch_name(name):
        raise Refusal(f"{name} cannot be a branch's name. Use letters, digits and `-`, as in t1-short-window.")
    if name in (default.name, workspace.config.runs_branch, git.current_branch()):
        raise Refusal(f"{name} is checked out, or is not a draft branch. Name another branch.")
    commit = git.branches().get(name) or default.commit
    if not commit:
        raise Refusal("A draft starts from a commit, and there is none yet. Commit the workspace first.")
    if files:
        entries = [
            TreeEntry("0", "0" * len(commit), path) if data is None else git.store_file(path, data)
            for path, data in files.items()
        ]
        commit = git.commit_tree(git.tree_with(commit, entries), [commit], message)
    git.set_branch(name, commit)
    if push:
        _push(workspace, name)
    return commit


def draft_branches(workspace: Workspace) -> list[DraftBranch]:
    """The local and fetched branches that change knowledge or a template, and are not merged."""
    git, default = workspace.git, workspace.default_branch
    if not default.commit:
        return []
    found = []
    for name, commit in git.branches().items():
        if name in (default.name, workspace.config.runs_branch):
            continue
        edited = git.paths_changed_on_branch(default.commit, commit, KNOWLEDGE, PROMPTS)
        # A squash merge leaves no ancestry, but the default branch then holds the same files.
        if edited and git.paths_between(default.commit, commit, *edited[:_MOST_PATHS_IN_A_COMMAND]):
            draft = draft_at_ref(workspace, name, commit)
            if draft.changed_tasks or draft.changes_templates:
                found.append(DraftBranch(name, commit, draft.changed_tasks, draft.changes_templates))
    return found


def _push(workspace: Workspace, name: str) -> None:
    git, default = workspace.git, workspace.default_branch
    try:
        if not git.is_pushed(str(default.commit)):
            raise GitError(f"it starts from commits of {default.name} that {REMOTE} does not have.")
        git.publish_branch(name)
    except GitError as error:
        raise Unfinished(
            f"The branch is made, but not pushed: {error}\nTo push it, run `git push -u {REMOTE} {name}`."
        ) from error


def _place_of_new_task(folder: TaskFolder) -> str:
    document = read_task_file(folder)
    category = document.front_matter.values.get("category") or "uncategorized"
    if not all(isinstance(part, str) and _NAME.fullmatch(part) for part in (category, folder.name)):
        raise Refusal(f"{document.path}: a new task's title and `category` hold only letters, digits, `_` and `-`.")
    return f"{KNOWLEDGE}/{category}/{folder.name}"
