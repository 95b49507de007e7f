"""The Git operations that qverdict needs. None of them touches the user's staged work."""

import os
import tempfile
import time
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from qverdict.errors import Refusal

try:
    import git as gitpython
except ImportError as error:
    raise Refusal("Git was not found. Install it, and put `git` on the PATH.") from error

REMOTE = "origin"
LINK_MODE = "120000"
# Images do not shrink, and Git compresses the rest when it packs or pushes. Settings that are passed already stay.
_PASSED_SETTINGS = os.environ.get("GIT_CONFIG_PARAMETERS", "")
_NO_COMPRESSION = {"GIT_CONFIG_PARAMETERS": f"'core.looseCompression=0' {_PASSED_SETTINGS}".strip()}
_LOCK_WAITS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
_FALLBACK_IDENTITY = {"NAME": "qverdict", "EMAIL": "qverdict@localhost"}
_OPERATIONS_IN_PROGRESS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class GitError(Refusal):
    pass


@dataclass(frozen=True)
class Entry:
    """One file of a tree."""

    mode: str
    blob: str
    path: str
    size: int = 0


class Git:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._git = gitpython.Git(folder)
        # Ends the `cat-file` process that reading blobs starts.
        weakref.finalize(self, self._git.clear_cache)

    def run_bytes(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        with tempfile.TemporaryFile() as source:
            source.write(stdin)
            source.seek(0)
            status, output, message = self._git.execute(
                ["git", "--literal-pathspecs", *arguments],
                istream=source,
                env=env,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            )
        if status:
            raise GitError(f"git {arguments[0]} failed in {self.folder}: {message.strip() or os.fsdecode(output)}")
        return bytes(output)

    def run(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.run_bytes(*arguments, stdin=stdin, env=env)).removesuffix("\n")

    def ask(self, *arguments: str) -> str | None:
        """The output of a query, or None where Git's answer is no."""
        try:
            return self.run(*arguments)
        except GitError:
            return None

    def paths(self, command: str, *arguments: str) -> list[str]:
        return self.run(command, "-z", *arguments).split("\0")[:-1]

    @cached_property
    def git_dir(self) -> Path:
        return Path(self.run("rev-parse", "--absolute-git-dir"))

    @property
    def version(self) -> tuple[int, ...]:
        return self._git.version_info

    def commit_of(self, ref: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def current_branch(self) -> str | None:
        ref = self.ask("symbolic-ref", "--quiet", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def branches(self) -> dict[str, str]:
        """Each local or fetched branch with its commit. A local one wins."""
        found = {}
        for prefix in (f"refs/remotes/{REMOTE}/", "refs/heads/"):
            for line in self.run("for-each-ref", "--format=%(refname) %(objectname)", prefix).splitlines():
                ref, commit = line.split(" ")
                found[ref.removeprefix(prefix)] = commit
        return {name: commit for name, commit in sorted(found.items()) if name != "HEAD"}

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", older, newer) is not None

    def is_shallow(self) -> bool:
        return self.run("rev-parse", "--is-shallow-repository") == "true"

    def operation_in_progress(self) -> str | None:
        return next((name for file, name in _OPERATIONS_IN_PROGRESS.items() if (self.git_dir / file).exists()), None)

    def changed_since(self, commit: str, *under: str) -> list[str]:
        """The tracked files that the working tree has otherwise than a commit."""
        names = ("diff", "--name-only", "--no-renames")
        # In a large repository these two are far quicker than the one that answers the question.
        if not (self.paths(*names, "--", *under) or self.paths(*names, "--cached", commit, "--", *under)):
            return []
        return self.paths(*names, commit, "--", *under)

    def entries(self, commit: str, *under: str) -> list[Entry]:
        rows = (line.split("\t", 1) for line in self.paths("ls-tree", "-r", "--long", commit, "--", *under))
        described = ((*facts.split(), path) for facts, path in rows)
        return [Entry(mode, blob, path, int(size.strip("-") or 0)) for mode, _, blob, size, path in described]

    def read(self, entry: Entry) -> bytes:
        data = self._git.get_object_data(entry.blob)[3]
        if data.startswith(b"version https://git-lfs"):
            return self.run_bytes("cat-file", "--filters", f"--path={entry.path}", entry.blob)
        return data

    def store_file(self, path: str, data: bytes) -> Entry:
        """The blob that `git add` would make of these bytes at this path."""
        return Entry("100644", self.run("hash-object", "-w", "--stdin", f"--path={path}", stdin=data), path)

    def tree_with(self, base: str | None, entries: Iterable[Entry]) -> str:
        """The tree of `base` plus these entries, built in an index of its own. Mode 0 removes a path."""
        with tempfile.TemporaryDirectory() as scratch:
            env = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
            self.run("read-tree", base or "--empty", env=env)
            listing = "".join(f"{entry.mode} {entry.blob}\t{entry.path}\0" for entry in entries)
            self.run("update-index", "-z", "--index-info", stdin=os.fsencode(listing), env=env)
            return self.run("write-tree", env=env)

    def commit_tree(self, tree: str, parents: Sequence[str], message: str) -> str:
        options = [option for parent in parents for option in ("-p", parent)]
        if self.ask("config", "--type=bool", "commit.gpgSign") == "true":
            options.append("-S")
        return self.run("commit-tree", *options, tree, stdin=message.encode(), env=self.identity)

    @cached_property
    def identity(self) -> dict[str, str]:
        """Environment that lets a fresh CI runner, which has no Git identity, commit."""
        if self.ask("var", "GIT_COMMITTER_IDENT") and self.ask("var", "GIT_AUTHOR_IDENT"):
            return {}
        return {f"GIT_{role}_{key}": v for role in ("AUTHOR", "COMMITTER") for key, v in _FALLBACK_IDENTITY.items()}

    def commit_files(self, paths: Sequence[str], message: str) -> None:
        """Commit these files and no others on HEAD. Hooks do not run: one that rewrote a record would damage it."""
        for wait in _LOCK_WAITS:
            try:
                return self._commit_files(paths, message)
            except GitError as error:
                if "lock" not in str(error):
                    raise
                time.sleep(wait)
        return self._commit_files(paths, message)

    def _commit_files(self, paths: Sequence[str], message: str) -> None:
        # The real index learns of the files too; otherwise Git would show them as staged deletions.
        self.run(
            "update-index", "--add", "-z", "--stdin", stdin=os.fsencode("\0".join(paths) + "\0"), env=_NO_COMPRESSION
        )
        wanted = set(paths)
        staged = (line.split(maxsplit=3) for line in self.paths("ls-files", "--stage"))
        entries = [Entry(mode, blob, path) for mode, blob, _, path in staged if path in wanted]
        head = self.commit_of("HEAD")
        tree = self.tree_with(head, entries)
        if not head or tree != self.run("rev-parse", f"{head}^{{tree}}"):
            commit = self.commit_tree(tree, [head] if head else [], message)
            self.run("update-ref", "-m", message.partition("\n")[0], "HEAD", commit, head or "", env=self.identity)
