"""The branch that records are committed on and pushed to. Only records are pushed, and never by force."""

import random
import time
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from qverdict.core.errors import Refusal, Unfinished
from qverdict.core.files import write_whole
from qverdict.core.layout import CONFIG_FILE, RUNS
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.git import REMOTE, Git, GitError, TreeEntry

_TRIES = 20


class RunsBranch:
    """The branch that records are committed on: the checked-out one, or `runs_branch` with runs/ as its worktree."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._own_name = workspace.config.runs_branch
        self._runs = workspace.root / RUNS
        self._git = Git(self._runs) if self._own_name else workspace.git
        self._folder = None if self._own_name else f"{RUNS}/"

    def attach_if_it_exists(self) -> None:
        """Gives a fresh clone its runs."""
        if self._needs_attaching() and self._existing_tip():
            self.attach()

    def attach(self) -> None:
        if not self._needs_attaching():
            return
        git, name = self._workspace.git, str(self._own_name)
        with FileLock(self._workspace.local_folder / "attach.lock"):
            if not self._needs_attaching():
                return
            self._check_runs_folder_is_free()
            tip = self._existing_tip() or git.commit_tree(git.tree_with(None, []), [], "Start the branch of runs\n")
            if not git.local_tip(name):
                git.set_branch(name, tip)
            git.exclude(f"/{RUNS}/")
            # Git remembers a worktree whose folder was deleted.
            if self._runs in git.worktrees() and not self._runs.exists():
                git.remove_worktree(self._runs)
            git.add_worktree(self._runs, name)

    def check_can_commit(self, *, and_push: bool) -> None:
        """Says what would fail, before any call is paid for."""
        git = self._workspace.git
        if and_push and not git.has_remote():
            raise Refusal(f"Pushing needs a remote named {REMOTE}. Run `git remote add {REMOTE} URL`.")
        if self._own_name:
            if self._needs_attaching():
                self._check_runs_folder_is_free()
            return
        if (self._runs / ".git").exists():
            raise Refusal(
                f"{RUNS}/ is the worktree of a branch, but {CONFIG_FILE} has no `runs_branch`. Set it again, or run "
                f"`git worktree remove {RUNS}` to commit runs on the checked-out branch."
            )
        # Aborting the operation would take the run with it.
        if operation := git.operation_in_progress():
            raise Refusal(f"A Git {operation} is in progress, so a run cannot be committed. Finish or abort it first.")
        if and_push and not self._workspace.branch_name():
            raise Refusal("Pushing needs a branch, and HEAD is detached. Check one out, or set `runs_branch`.")

    def commit(self, paths: Sequence[Path], message: str) -> None:
        self._git.commit_files([path.relative_to(self._git.folder).as_posix() for path in paths], message)

    def push(self, *, and_take_all: bool = False) -> None:
        """A plain push moves the user's branch only over other people's runs; `sync` also over their other work."""
        if not self._needs_attaching() and (tip := push_runs(self._git, self._name(), self._folder)):
            take_runs(self._git, tip, self._folder, with_other_work=and_take_all or not self._folder)

    def pull(self) -> None:
        if tip := self._workspace.git.fetch(self._name()):
            self.attach()
            take_runs(self._git, tip, self._folder, with_other_work=True)

    def uncommitted(self) -> list[Path]:
        paths = [] if self._needs_attaching() else self._git.untracked(self._folder or ".")
        return [self._git.folder / path for path in paths]

    def changed_since_added(self) -> list[Path]:
        """The records that are not as they were first committed, as far back as this clone's history goes."""
        git, folder = self._git, self._folder or "."
        if self._needs_attaching() or not git.commit_of("HEAD"):
            return []
        current = {entry.path: entry.blob for entry in git.entries("HEAD", folder)}
        rewritten = [path for path, blob in git.first_blobs(folder).items() if blob != current.get(path)]
        return [git.folder / path for path in sorted({*git.edited_or_deleted(folder), *rewritten})]

    def is_in_head(self, path: Path) -> bool:
        return self._git.has_file("HEAD", path.relative_to(self._git.folder).as_posix())

    def _name(self) -> str:
        return self._own_name or str(self._workspace.branch_name())

    def _needs_attaching(self) -> bool:
        if not self._own_name:
            return False
        if not (self._runs / ".git").exists():
            return True
        self._mend_link()
        if (found := self._git.current_branch()) != self._own_name:
            raise Refusal(
                f"{RUNS}/ has {found or 'no branch'} checked out, but `runs_branch` is {self._own_name}. "
                f"Run `git worktree remove {RUNS}`, or mend {CONFIG_FILE}."
            )
        return False

    def _mend_link(self) -> None:
        """A workspace that was moved or copied still points at its old place.

        `git worktree repair` would mend a move, but on a copy it redirects the original.
        """
        link = self._runs / ".git"
        if not link.is_file():
            raise Refusal(f"{RUNS}/ is a repository of its own. Move it aside, or remove `runs_branch`.")
        pointed_at = (self._runs / link.read_text("utf-8").removeprefix("gitdir:").strip()).resolve()
        own = (self._workspace.git.common_dir() / "worktrees" / pointed_at.name).resolve()
        if pointed_at != own and own.is_dir():
            write_whole(own / "gitdir", f"{link.as_posix()}\n".encode())
            write_whole(link, f"gitdir: {own.as_posix()}\n".encode())

    def _existing_tip(self) -> str | None:
        git, name = self._workspace.git, str(self._own_name)
        if known := git.local_tip(name) or git.fetched_tip(name):
            return known
        return git.fetch(name) if git.may_lack_branches() else None

    def _check_runs_folder_is_free(self) -> None:
        if self._runs.is_dir() and any(self._runs.iterdir()):
            raise Refusal(
                f"`runs_branch` is set, but {RUNS}/ holds runs of the checked-out branch. Move them over with "
                f"`git subtree split --prefix {RUNS} --branch {self._own_name}`, then `git rm -r {RUNS}` and commit."
            )


def push_runs(git: Git, branch: str, only_under: str | None) -> str | None:
    """Returns the remote's new tip. `only_under` is the folder of runs on a user's branch, and None on their own."""
    tries = 0
    while True:
        tries += 1
        try:
            remote_tip = git.fetch(branch)
            commit = _commit_to_push(git, branch, remote_tip, only_under)
            if commit != remote_tip:
                git.push_commit(str(commit), branch)
            return commit
        except GitError as error:
            if tries == _TRIES or not error.is_lost_race:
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
    is_wanted = with_other_work or all(path.startswith(folder) for path in git.paths_between(head, tip))
    if is_wanted and git.fast_forward(tip):
        return
    added = git.paths_added_between(head, tip, folder or ".")
    if added and with_other_work:
        git.restore(tip, added)
        git.commit_files(added, "Take in runs\n")


def _commit_to_push(git: Git, branch: str, remote_tip: str | None, only_under: str | None) -> str | None:
    head = git.commit_of("HEAD")
    if not head or head == remote_tip:
        return remote_tip
    added, has_other_work = _unpushed(git, head, remote_tip, only_under)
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
        is_new = tree != git.tree_of(remote_tip)
        return git.commit_tree(tree, [remote_tip], "Record runs\n") if is_new else remote_tip
    return git.commit_tree(tree, [remote_tip, head], "Merge runs\n")


def _unpushed(git: Git, head: str, remote_tip: str | None, only_under: str | None) -> tuple[list[TreeEntry], bool]:
    """The records that local commits add, and whether those commits do anything else."""
    changes, present = git.unpushed_changes(head, remote_tip), set(git.file_names(head))
    added = [
        entry
        for is_added, entry in changes
        if is_added and entry.path.startswith(only_under or "") and entry.path in present
    ]
    has_own_merges = only_under is not None and git.has_unpushed_merges(head, remote_tip)
    return added, len(added) < len(changes) or has_own_merges
