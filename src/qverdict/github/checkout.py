"""The trusted side: the default branch as the remote has it now, whatever the job checked out."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qverdict.config import CONFIG_FILE
from qverdict.errors import Refusal
from qverdict.git import REMOTE, Git, GitError
from qverdict.github.pull_request import PullRequest
from qverdict.history import History
from qverdict.store.pushing import fetch
from qverdict.workspace import KNOWLEDGE, PROMPTS, RUNS, TASK_RESULTS, DefaultBranch, Workspace, find_default_branch

_SCRATCH_BRANCH = "qverdict-unpushed"


@contextmanager
def trusted_history(folder: Path, pull: PullRequest) -> Iterator[History]:
    top = Git(folder).ask("rev-parse", "--show-toplevel")
    if not top:
        raise Refusal(f"{folder} is not in a Git repository. Check the repository out first.")
    git = Git(Path(top))
    name = pull.default_branch or find_default_branch(git).name
    tip = fetch(git, name)
    if not tip or git.ask("cat-file", "-e", f"{tip}:{CONFIG_FILE}") is None:
        raise Refusal(
            f"The branch {name} of {REMOTE} has no {CONFIG_FILE}. Merge the workspace's set-up into it first."
        )
    default = DefaultBranch(name, tip)
    if _can_work_in_place(git, default):
        yield _up_to_date(Workspace(git.folder, default))
        return
    with tempfile.TemporaryDirectory() as scratch:
        root, branch = Path(scratch, "trusted").resolve(), f"{_SCRATCH_BRANCH}/{Path(scratch).name}"
        git.run("worktree", "add", "--quiet", "-b", branch, str(root), tip, env=git.identity)
        try:
            yield _up_to_date(Workspace(root, default))
        finally:
            for worktree in (root / RUNS, root):
                git.ask("worktree", "remove", "--force", str(worktree))
            # The branch stays only if it holds a commit that could not be pushed.
            if git.is_ancestor(branch, f"refs/remotes/{REMOTE}/{name}"):
                git.run("branch", "--delete", "--force", branch)


def fetch_head(workspace: Workspace, pull: PullRequest) -> None:
    """Objects only: the pull request is never checked out."""
    git, default = workspace.git, workspace.default_branch
    if not re.fullmatch(r"[0-9a-f]{40,64}", pull.commit):
        raise Refusal(f"GitHub gives no head commit for pull request {pull.number}. Check GITHUB_API_URL.")
    # The pull request's ref can lag behind, or be ahead of, the commit that the API named.
    for wanted in (f"refs/pull/{pull.number}/head", pull.commit):
        if not git.commit_of(pull.commit):
            git.ask("fetch", "--quiet", "--no-tags", REMOTE, wanted)
    if not git.commit_of(pull.commit):
        raise GitError(f"The commit {pull.commit} cannot be fetched from {REMOTE}. Run the job again.")
    if git.is_shallow() and git.ask("merge-base", str(default.commit), pull.commit) is None:
        git.run("fetch", "--quiet", "--no-tags", "--unshallow", REMOTE, f"refs/heads/{default.name}")


def _can_work_in_place(git: Git, default: DefaultBranch) -> bool:
    trusted = (CONFIG_FILE, KNOWLEDGE, PROMPTS, TASK_RESULTS)
    if git.current_branch() != default.name or git.run("status", "--porcelain", "--", *trusted):
        return False
    git.ask("merge", "--quiet", "--ff-only", str(default.commit))
    return not git.paths("diff", "--name-only", str(default.commit), "HEAD", "--", *trusted)


def _up_to_date(workspace: Workspace) -> History:
    history = History(workspace)
    history.store.pull()
    return history
