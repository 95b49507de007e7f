"""Pushes runs, and only runs. A lost race is fetched and retried, never forced."""

import random
import re
import time

from qverdict.errors import Unfinished
from qverdict.git import REMOTE, Entry, Git, GitError

_TRIES = 20
_LOST_RACE = re.compile(
    r"fetch first|non-fast-forward|cannot lock ref|failed to update ref|incorrect old value|already exists"
)


def fetch(git: Git, branch: str) -> str | None:
    """The remote's tip, or None if it has no such branch."""
    tracking = f"refs/remotes/{REMOTE}/{branch}"
    try:
        git.run("fetch", "--quiet", "--no-tags", REMOTE, f"+refs/heads/{branch}:{tracking}")
    except GitError as error:
        if "couldn't find remote ref" not in str(error):
            raise
        return None
    return git.commit_of(tracking)


def push_runs(git: Git, only_under: str | None) -> None:
    """`only_under` is the folder of runs on a user's branch, and None on a branch that holds nothing else."""
    branch = str(git.current_branch())
    try:
        for tries in range(1, _TRIES + 1):
            commit = _commit_to_push(git, branch, fetch(git, branch), only_under)
            try:
                git.run("push", "--quiet", REMOTE, f"{commit}:refs/heads/{branch}")
                break
            except GitError as error:
                if tries == _TRIES or not _LOST_RACE.search(str(error)):
                    raise
            time.sleep(random.uniform(0, 0.1 * tries))
        # A user's own branch is theirs to pull.
        if only_under is None:
            git.run("merge", "--quiet", "--ff-only", commit, env=git.identity)
    except GitError as error:
        cure = "If the branch is protected, set `runs_branch` in qverdict.toml. " if only_under else ""
        raise Unfinished(
            f"The run is committed here, but not pushed: {error}\n{cure}`qverdict retry RUN --push` pushes it later."
        ) from error


def _commit_to_push(git: Git, branch: str, remote_tip: str | None, only_under: str | None) -> str:
    head = str(git.commit_of("HEAD"))
    added, has_other_work = _unpushed(git, head, remote_tip or f"--remotes={REMOTE}", only_under)
    if not remote_tip:
        if has_other_work:
            raise GitError(
                f"{REMOTE} has no branch {branch}, and making it would publish your other commits. "
                f"If you want that, run `git push -u {REMOTE} {branch}`."
            )
        return head
    if not has_other_work and git.is_ancestor(remote_tip, head):
        return head
    # Records are only ever added, under names of their own, so a merge is the union of both sides.
    tree = git.tree_with(remote_tip, added)
    if has_other_work or not added:
        is_new = tree != git.run("rev-parse", f"{remote_tip}^{{tree}}")
        return git.commit_tree(tree, [remote_tip], "Record runs\n") if is_new else remote_tip
    return git.commit_tree(tree, [remote_tip, head], "Merge runs\n")


def _unpushed(git: Git, head: str, pushed: str, only_under: str | None) -> tuple[list[Entry], bool]:
    """The records that local commits add, and whether those commits do anything else."""
    options = ("--raw", "--no-abbrev", "--no-renames", "--root", "--no-show-signature", "--format=")
    log = git.run("log", "-z", *options, head, "--not", pushed, "--")
    changes = re.findall(r":\d+ (\d+) \w+ (\w+) (\w+)\0([^\0]+)\0", log)
    present = set(git.paths("ls-tree", "-r", "--name-only", head))
    added = [
        Entry(mode, blob, path)
        for mode, blob, kind, path in changes
        if kind == "A" and path.startswith(only_under or "") and path in present
    ]
    has_own_merges = only_under is not None and git.run("rev-list", "--merges", head, "--not", pushed, "--") != ""
    return added, len(added) < len(changes) or has_own_merges
