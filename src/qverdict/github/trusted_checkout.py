"""A checkout of the default branch as the remote has it now, whatever the job checked out."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qverdict.core.errors import Refusal
from qverdict.core.layout import CONFIG_FILE, PROMPTS, RUNS, TASK_RESULTS
from qverdict.github.pull_request import PullRequest
from qverdict.history import History
from qverdict.workspace.checkout import DefaultBranch, Workspace, find_default_branch
from qverdict.workspace.git import REMOTE, Git, GitError

_SCRATCH_BRANCH = "qverdict-trusted"


@contextmanager
def trusted_history(folder: Path, pull: PullRequest) -> Iterator[History]:
    top = Git(folder).top_folder()
    if not top:
        raise Refusal(f"{folder} is not in a Git repository. Check the repository out first.")
    git = Git(top)
    name = pull.default_branch or find_default_branch(git).name
    tip = git.fetch(name)
    if not tip or not git.has_file(tip, CONFIG_FILE):
        raise Refusal(
            f"The branch {name} of {REMOTE} has no {CONFIG_FILE}. Merge the workspace's set-up into it first."
        )
    default = DefaultBranch(name, tip)
    if _can_work_in_place(git, default):
        yield _up_to_date(Workspace(git.folder, default))
        return
    with tempfile.TemporaryDirectory() as scratch:
        root, branch = Path(scratch, "trusted").resolve(), f"{_SCRATCH_BRANCH}/{Path(scratch).name}"
        git.set_branch(branch, tip)
        git.add_worktree(root, branch)
        try:
            yield _up_to_date(Workspace(root, default))
        finally:
            for worktree in (root / RUNS, root):
                git.remove_worktree(worktree)
            # What could not be pushed is still in the record.
            git.delete_branch(branch)


def fetch_head(workspace: Workspace, pull: PullRequest) -> None:
    """Fetches the objects of a pull request's head. It is never checked out."""
    git, default = workspace.git, workspace.default_branch
    if not re.fullmatch(r"[0-9a-f]{40,64}", pull.commit):
        raise Refusal(f"GitHub gives no head commit for pull request {pull.number}. Check GITHUB_API_URL.")
    if not git.fetch_pull_request(pull.number, pull.commit):
        raise GitError(f"The commit {pull.commit} cannot be fetched from {REMOTE}. Run the job again.")
    if git.is_shallow() and not git.merge_base(str(default.commit), pull.commit):
        git.fetch_whole_history(default.name)


def _can_work_in_place(git: Git, default: DefaultBranch) -> bool:
    if git.current_branch() != default.name or not git.is_clean(CONFIG_FILE):
        return False
    git.fast_forward(str(default.commit))
    if git.paths_between(str(default.commit), "HEAD", CONFIG_FILE):
        return False
    trusted = (*Workspace(git.folder).knowledge_folder.folders_anywhere(), PROMPTS, TASK_RESULTS)
    return git.is_clean(*trusted) and not git.paths_between(str(default.commit), "HEAD", *trusted)


def _up_to_date(workspace: Workspace) -> History:
    history = History(workspace)
    history.store.pull()
    return history
