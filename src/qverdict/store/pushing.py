"""Pushes runs, and only runs. A lost race is fetched and retried, never forced."""

import os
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


def push_runs(git: Git, branch: str, only_under: str | None) -> str | None:
    """Returns the remote's new tip. `only_under` is the folder of runs on a user's branch, and None on their own."""
    tries = 0
    while True:
        tries += 1
        try:
            remote_tip = fetch(git, branch)
            commit = _commit_to_push(git, branch, remote_tip, only_under)
            if commit != remote_tip:
                git.run("push", "--quiet", REMOTE, f"{commit}:refs/heads/{branch}")
            return commit
        except GitError as error:
            if tries == _TRIES or not _LOST_RACE.search(str(error)):
                cure = "If the branch is protected, set `runs_branch` in qverdict.toml. " if only_under else ""
                raise Unfinished(
                    f"Everything is committed here, but not pushed: {error}\n{cure}`qverdict sync` pushes it later."
                ) from error
        time.sleep(random.uniform(0, 0.1 * tries))


def take_runs(git: Git, tip: str, only_under: str | None, *, with_other_work: bool) -> None:
    """Bring the runs of `tip` here: by fast-forward where possible and wanted, else as a commit of their own."""
    head, folder = git.commit_of("HEAD"), only_under or ""
    if not head or git.is_ancestor(tip, head):
        return
    is_wanted = with_other_work or all(path.startswith(folder) for path in git.paths("diff", "--name-only", head, tip))
    if is_wanted and git.ask("merge", "--quiet", "--ff-only", tip) is not None:
        return
    added = git.paths("diff", "--name-only", "--no-renames", "--diff-filter=A", head, tip, "--", folder or ".")
    if added and with_other_work:
        paths = os.fsencode("\0".join(added))
        git.run(
            "restore", f"--source={tip}", "--worktree", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=paths
        )
        git.commit_files(added, "Take in runs\n")


def _commit_to_push(git: Git, branch: str, remote_tip: str | None, only_under: str | None) -> str | None:
    head = git.commit_of("HEAD")
    if not head or head == remote_tip:
        return remote_tip
    added, has_other_work = _unpushed(git, head, remote_tip or f"--remotes={REMOTE}", only_under)
    if not added:
        return remote_tip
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
    if has_other_work:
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
