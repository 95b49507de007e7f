"""The branch that the record is shared on. Only records are committed and pushed there, and never by force."""

import os
import posixpath
import random
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from filelock import FileLock

from qverdict.core.errors import NotFetched, Refusal, Unfinished
from qverdict.core.files import stamp, write_whole
from qverdict.core.hashing import hash_in
from qverdict.core.layout import CONFIG_FILE, RUNS
from qverdict.store.branch_setting import default_tips, runs_branch_at, runs_branch_in_force
from qverdict.store.record_paths import OBJECTS, is_record, kind_of
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.git import REMOTE, Git, GitError, TreeEntry

_PUSH_TRIES = 20
_INDEX_STAMP_FILE = "index-seen"


@dataclass(frozen=True)
class Delivery:
    """Records that are ready to be committed."""

    entries: list[TreeEntry]  # by their paths under runs/
    message: str


class RunsBranch:
    """The default branch with its runs/ folder, or `runs_branch` with runs/ as its worktree."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._git = workspace, workspace.git
        self._runs = workspace.root / RUNS
        self._is_link_checked = False
        self._follow_setting()

    def _follow_setting(self) -> None:
        self._own_name = runs_branch_in_force(self._workspace)
        # Where the branch's files are, if it is checked out here.
        self._checkout = Git(self._runs) if self._own_name else self._git
        self.prefix = "" if self._own_name else f"{RUNS}/"

    @property
    def name(self) -> str:
        return self._own_name or self._workspace.default_branch.name

    def is_here(self) -> bool:
        """Whether runs/ is this branch's, in this checkout."""
        return self._is_attached() if self._own_name else self._workspace.branch_name() == self.name

    def local_tip(self) -> str | None:
        is_head = not self._own_name and self.is_here()
        return self._git.object_at("HEAD" if is_head else f"refs/heads/{self.name}")

    def remote_tip(self) -> str | None:
        return self._git.object_at(f"refs/remotes/{REMOTE}/{self.name}")

    def records_at(self, commit: str | None) -> str | None:
        """The tree of records in one of this branch's commits."""
        return commit and self._git.object_at(f"{commit}:{self.prefix}")

    def local_records(self) -> str | None:
        return self.records_at(self.local_tip())

    def has(self, path: str) -> bool:
        """Whether the local branch has this file or folder of the record."""
        tip = self.local_tip()
        return bool(tip and self._git.has_file(tip, self.prefix + path))

    def records_on_disk(self) -> str | None:
        """The tree that runs/ in this checkout was made from."""
        if not self._runs.is_dir():
            return None
        return self.local_records() if self._is_attached() else self._git.object_at(f"HEAD:{RUNS}")

    def check_can_record(self, *, and_push: bool) -> None:
        """Refuses what would fail later, before any call is paid for."""
        if and_push and not self._git.has_remote():
            raise Refusal(f"Pushing needs a remote named {REMOTE}. Run `git remote add {REMOTE} URL`.")
        if self._own_name:
            # It refuses a runs/ that has something else checked out.
            self._is_attached()
        elif (self._runs / ".git").exists():
            raise Refusal(
                f"{RUNS}/ is the worktree of a branch, but {CONFIG_FILE} has no `runs_branch`. Set it again, or run "
                f"`git worktree remove {RUNS}` to commit runs on the default branch."
            )
        elif and_push and self.name == "HEAD":
            raise Refusal("Pushing needs the default branch, and this clone has none. Fetch it, or set `runs_branch`.")

    def can_commit_here(self) -> bool:
        # Aborting a merge or a rebase would take the commit with it.
        return self.is_here() and not self._checkout.operation_in_progress()

    def commit_here(self, delivery: Delivery) -> None:
        """Writes records into runs/ and commits them. If that fails, the checkout is left as it was."""
        paths = [self.prefix + entry.path for entry in delivery.entries]
        new = [self._runs / entry.path for entry in delivery.entries if not (self._runs / entry.path).exists()]
        try:
            for entry in delivery.entries:
                write_whole(self._runs / entry.path, self.read(entry))
            self._checkout.commit_files(paths, delivery.message)
        except (GitError, NotFetched, OSError):
            self._checkout.unstage(paths)
            for file in new:
                file.unlink(missing_ok=True)
                with suppress(OSError):
                    os.removedirs(file.parent)
            raise
        self._checkout.keep_sparse()

    def commit_apart(self, base: str | None, delivery: Delivery) -> str:
        """Makes a commit of records on top of another, with no checkout, and moves no branch."""
        entries = [replace(entry, path=self.prefix + entry.path) for entry in delivery.entries]
        filtered = self._git.filtered([entry.path for entry in entries]) if self.prefix else set()
        entries = [self._git.store_file(e.path, self._git.read(e)) if e.path in filtered else e for e in entries]
        return self._git.commit_tree(self._git.tree_with(base, entries), [base] if base else [], delivery.message)

    def read(self, entry: TreeEntry) -> bytes:
        return self._git.read(replace(entry, path=f"{RUNS}/{entry.path}"))

    def advance(self, commit: str, *, over_other_work: bool) -> None:
        """Moves the local branch forward, where that is possible, and only over records unless told otherwise."""
        tip = self.local_tip()
        if not tip or tip == commit or not self._git.is_ancestor(tip, commit):
            return
        if not (over_other_work or all(path.startswith(self.prefix) for path in self._git.paths_between(tip, commit))):
            return
        if self.can_commit_here():
            self._checkout.fast_forward(commit)
        elif not self.is_here():
            # Git refuses to move a branch that another worktree has checked out, or is rebasing.
            with suppress(GitError):
                self._git.set_branch(self.name, commit)

    def fetch(self) -> str | None:
        tip = self._git.fetch(self.name)
        if self._own_name or not runs_branch_in_force(self._workspace):
            return tip
        # A colleague has moved the runs to a branch of their own.
        self._follow_setting()
        tip = self._git.fetch(self.name)
        self.attach(create=True)
        return tip

    def push(self, head_to_push: Callable[[], str | None], is_removed: Callable[[str], bool]) -> str | None:
        """Pushes the records in a commit's history, and returns the remote's new tip.

        `head_to_push` is asked again after each fetch, since a lost race is retried.
        """
        for tries in range(1, _PUSH_TRIES + 1):
            try:
                remote_tip = self.fetch()
                commit = self._commit_to_push(head_to_push(), remote_tip, is_removed)
                if commit and commit != remote_tip:
                    self._git.push_commit(commit, self.name)
                    # A single-branch clone does not note a push to another branch.
                    return commit if self.remote_tip() == commit else self.fetch()
            except GitError as error:
                if tries == _PUSH_TRIES or not error.is_lost_race:
                    is_refused = self.prefix and "remote rejected" in error.output
                    cure = "If the branch is protected, set `runs_branch` in qverdict.toml. " if is_refused else ""
                    raise Unfinished(
                        f"Everything is kept here, but not pushed: {error}\n{cure}`qverdict sync` pushes it later."
                    ) from error
                time.sleep(random.uniform(0, 0.1 * tries))
            else:
                break
        return remote_tip

    def _commit_to_push(
        self, head: str | None, remote_tip: str | None, is_removed: Callable[[str], bool]
    ) -> str | None:
        git = self._git
        if not head or head == remote_tip:
            return remote_tip
        changes, present = git.unpushed_changes(head, remote_tip), set(git.file_names(head))
        added = [
            entry
            for is_added, entry in changes
            if is_added and entry.path.startswith(self.prefix) and entry.path in present
            if not is_removed(entry.path.removeprefix(self.prefix))
        ]
        if not added:
            return remote_tip
        has_other_work = len(added) < len(changes) or bool(self.prefix and git.has_unpushed_merges(head, remote_tip))
        if not remote_tip:
            if has_other_work:
                raise GitError(
                    f"{REMOTE} has no branch {self.name}, and making it would publish your other commits. "
                    f"If you want that, run `git push -u {REMOTE} {self.name}`."
                )
            return head
        if not has_other_work and git.is_ancestor(remote_tip, head):
            return head
        # Records are only ever added, under names of their own, so a merge is the union of both sides.
        tree = git.tree_with(remote_tip, added)
        if not has_other_work:
            return git.commit_tree(tree, [remote_tip, head], "Merge runs\n")
        return remote_tip if tree == git.tree_of(remote_tip) else git.commit_tree(tree, [remote_tip], "Record runs\n")

    def untracked_records(self) -> list[str]:
        """The files in runs/ that no commit holds, by their paths there."""
        if self._own_name and not self._is_attached():
            return []
        return [path.removeprefix(self.prefix) for path in self._checkout.untracked(self.prefix or ".")]

    def changed_since_added(self) -> list[str]:
        """The records that are not as they were first committed, as far back as this clone's history goes."""
        tip, folder = self.local_tip(), self.prefix or "."
        if not tip:
            return []
        current = {self.prefix + entry.path: entry for entry in self._git.additions(None, self.records_at(tip))}
        first = self._git.first_blobs(tip, folder)
        changed = [path for path, blob in first.items() if not self._is_as_added(current.get(path), blob)]
        if self.is_here():
            changed += self._checkout.edited_or_deleted(folder)
        return sorted(filter(is_record, {path.removeprefix(self.prefix) for path in changed}))

    def _is_as_added(self, entry: TreeEntry | None, first_blob: str) -> bool:
        """A figure that has moved to Git LFS is another blob, and the same file."""
        if not entry or entry.blob == first_blob:
            return bool(entry)
        return kind_of(entry.path) == OBJECTS and hash_in(posixpath.basename(entry.path)) == self._git.sha256_of(entry)

    def rest_of_the_move(self) -> Iterator[str]:
        """What the user has yet to do, once `runs_branch` is set."""
        if not self._own_name:
            return
        git, default = self._git, self._workspace.default_branch.name
        tips = default_tips(self._workspace)
        if self._own_name not in (runs_branch_at(git, tip) for tip in tips):
            yield (
                f"`runs_branch` is not committed on {default}, so other clones do not find the runs on "
                f"{self._own_name}. Commit {CONFIG_FILE} there, and push it."
            )
        elif self._workspace.config.runs_branch and git.current_branch() == default and git.tracked(RUNS):
            yield (
                f"Runs are shared on {self._own_name}, and {default} has some too. After `qverdict sync`, run "
                f"`git rm -r {RUNS}` and commit. That removes no run."
            )

    def attach(self, *, create: bool) -> None:
        """Makes runs/ the worktree of `runs_branch`, unless that folder or that branch is taken."""
        if not self._own_name or self._is_attached():
            return
        git, name = self._git, self._own_name
        tip = git.local_tip(name) or git.fetched_tip(name) or (git.fetch(name) if git.may_lack_branches() else None)
        if not (tip or create):
            return
        with FileLock(self._workspace.local_folder / "attach.lock"):
            if self._is_attached():
                return
            holder = git.worktrees().get(name)
            if holder and holder.exists():
                return
            # Git remembers a worktree whose folder was deleted.
            if holder:
                git.remove_worktree(holder)
            if not git.local_tip(name):
                git.set_branch(name, tip or git.commit_tree(git.tree_with(None, []), [], "Start the branch of runs\n"))
            # Until the default branch gives the folder up, runs are committed with no checkout.
            if not (self._runs.is_dir() and any(self._runs.iterdir())):
                git.exclude(f"/{RUNS}/")
                git.add_worktree(self._runs, name)

    def _is_attached(self) -> bool:
        if not self._own_name or not (self._runs / ".git").exists():
            return False
        if not self._is_link_checked:
            self._mend_link()
            if (found := self._checkout.current_branch()) != self._own_name:
                raise Refusal(
                    f"{RUNS}/ has {found or 'no branch'} checked out, but `runs_branch` is {self._own_name}. "
                    f"Run `git worktree remove {RUNS}`, or mend {CONFIG_FILE}."
                )
            self._restore_files()
            self._is_link_checked = True
        return True

    def _restore_files(self) -> None:
        """Git deletes files from runs/ on leaving a commit from before the move, which has the same paths."""
        seen, now = self._workspace.local_folder / _INDEX_STAMP_FILE, stamp(self._git.git_dir / "index").encode()
        # A clone that cannot be written to can still be read.
        with suppress(OSError, GitError):
            if not seen.exists() or seen.read_bytes() != now:
                self._checkout.restore_deleted()
                write_whole(seen, now)

    def _mend_link(self) -> None:
        """Points runs/ at this clone again after the workspace was moved or copied.

        `git worktree repair` would mend a move, but on a copy it redirects the original.
        """
        link = self._runs / ".git"
        if not link.is_file():
            raise Refusal(f"{RUNS}/ is a repository of its own. Move it aside, or remove `runs_branch`.")
        pointed_at = (self._runs / link.read_text("utf-8").removeprefix("gitdir:").strip()).resolve()
        own = (self._git.common_dir / "worktrees" / pointed_at.name).resolve()
        if pointed_at != own and own.is_dir():
            write_whole(own / "gitdir", f"{link.as_posix()}\n".encode())
            write_whole(link, f"gitdir: {own.as_posix()}\n".encode())
