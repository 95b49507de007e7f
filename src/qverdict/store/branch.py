"""The branch that runs are committed on: the checked-out one, or `runs_branch` with runs/ as its worktree."""

import re
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from qverdict.config import CONFIG_FILE
from qverdict.errors import Refusal
from qverdict.files import write_whole
from qverdict.git import REMOTE, Git
from qverdict.store.pushing import fetch, push_runs, take_runs
from qverdict.workspace import RUNS, Workspace


class RunsBranch:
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
            if not git.commit_of(f"refs/heads/{name}"):
                git.run("branch", "--no-track", name, tip, env=git.identity)
            excludes = self._workspace.root / git.run("rev-parse", "--git-path", "info/exclude")
            excludes.parent.mkdir(exist_ok=True)
            with excludes.open("a", encoding="utf-8") as file:
                file.write(f"\n/{RUNS}/\n")
            if self._is_registered():
                git.run("worktree", "remove", "--force", str(self._runs))
            git.run("worktree", "add", "--quiet", str(self._runs), name, env=git.identity)

    def check_can_commit(self, *, and_push: bool) -> None:
        """Says what would fail, before any call is paid for."""
        git = self._workspace.git
        if and_push and git.ask("remote", "get-url", REMOTE) is None:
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
        if tip := fetch(self._workspace.git, self._name()):
            self.attach()
            take_runs(self._git, tip, self._folder, with_other_work=True)

    def uncommitted(self) -> list[Path]:
        paths = [] if self._needs_attaching() else self._git.paths("ls-files", "--others", "--", self._folder or ".")
        return [self._git.folder / path for path in paths]

    def changed_since_added(self) -> list[Path]:
        """As far back as this clone's history goes."""
        git, folder = self._git, self._folder or "."
        if self._needs_attaching() or not git.commit_of("HEAD"):
            return []
        options = (
            "-z",
            "--raw",
            "--no-abbrev",
            "--no-renames",
            "--root",
            "--full-history",
            "--diff-filter=A",
            "--format=",
        )
        additions = git.run("log", *options, "--no-show-signature", "--", folder)
        first = {path: blob for blob, path in re.findall(r" (\w+) A\0([^\0]+)\0", additions)}
        current = {entry.path: entry.blob for entry in git.entries("HEAD", folder)}
        edited = git.paths("diff", "--name-only", "--no-renames", "--diff-filter=a", "HEAD", "--", folder)
        return [git.folder / path for path in sorted({*edited, *(p for p in first if first[p] != current.get(p))})]

    def is_in_head(self, path: Path) -> bool:
        return self._git.ask("cat-file", "-e", f"HEAD:{path.relative_to(self._git.folder).as_posix()}") is not None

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
        git = self._workspace.git
        own = (git.folder / git.run("rev-parse", "--git-common-dir") / "worktrees" / pointed_at.name).resolve()
        if pointed_at != own and own.is_dir():
            write_whole(own / "gitdir", f"{link.as_posix()}\n".encode())
            write_whole(link, f"gitdir: {own.as_posix()}\n".encode())

    def _is_registered(self) -> bool:
        """Git remembers a worktree whose folder was deleted."""
        listing = self._workspace.git.run("worktree", "list", "--porcelain").splitlines()
        return any(Path(line.removeprefix("worktree ")) == self._runs for line in listing) and not self._runs.exists()

    def _existing_tip(self) -> str | None:
        git, name = self._workspace.git, str(self._own_name)
        known = git.commit_of(f"refs/heads/{name}") or git.commit_of(f"refs/remotes/{REMOTE}/{name}")
        refspecs = None if known else git.ask("config", "--get-all", f"remote.{REMOTE}.fetch")
        # A shallow or single-branch clone has not fetched it.
        return fetch(git, name) if refspecs and ("*" not in refspecs or git.is_shallow()) else known

    def _check_runs_folder_is_free(self) -> None:
        if self._runs.is_dir() and any(self._runs.iterdir()):
            raise Refusal(
                f"`runs_branch` is set, but {RUNS}/ holds runs of the checked-out branch. Move them over with "
                f"`git subtree split --prefix {RUNS} --branch {self._own_name}`, then `git rm -r {RUNS}` and commit."
            )
