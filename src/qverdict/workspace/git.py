"""Every Git command that qverdict runs. None of them touches the user's staged work."""

import os
import re
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path

from qverdict.core.errors import NotFetched, Refusal
from qverdict.core.files import stamp
from qverdict.core.hashing import sha256
from qverdict.core.lfs_pointers import PUSH_CURE, hash_behind

try:
    import git as gitpython
except ImportError as error:
    raise Refusal("Git was not found. Install it, and put `git` on the PATH.") from error

REMOTE = "origin"
LINK_MODE = "120000"
FILE_MODE = "100644"
_FOLDER_MODE = "040000"
# Images do not shrink, and Git compresses the rest when it packs or pushes. Settings that are passed already stay.
_PASSED_SETTINGS = os.environ.get("GIT_CONFIG_PARAMETERS", "")
_NO_COMPRESSION = {"GIT_CONFIG_PARAMETERS": f"'core.looseCompression=0' {_PASSED_SETTINGS}".strip()}
# What goes onto a ref of our own is deleted elsewhere next, so it must have reached the disk.
_DURABLY = {
    "GIT_CONFIG_PARAMETERS": "'core.compression=0' 'core.fsync=committed,reference' 'core.fsyncMethod=batch' "
    f"{_PASSED_SETTINGS}".strip()
}
# Told which commits are here, a server would take their files to be here too.
_NO_NEGOTIATION = {"GIT_CONFIG_PARAMETERS": f"{_PASSED_SETTINGS} 'fetch.negotiationAlgorithm=noop'".strip()}
# `diff-tree` reads the index, which is slow in a large repository, and has no use for it here.
_NO_INDEX = {"GIT_INDEX_FILE": "qverdict-has-no-index"}
# A file that is asked for by name is wanted, even where a clone was made without its LFS files.
_WITH_LFS_FILES = {"GIT_LFS_SKIP_SMUDGE": "0"}
_LOCK_WAITS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
_NO_FILTER = ("unspecified", "unset")
_LOST_RACE = re.compile(
    r"fetch first|non-fast-forward|cannot lock ref|failed to update ref|incorrect old value|already exists"
)
_FAILED_DOWNLOAD = re.compile(r"from promisor remote|smudge filter lfs failed")
# GitPython's words, new and old, for a `cat-file` that ended without answering, as it does when a download fails.
_NO_ANSWER = ("SHA is empty", "SHA could not be resolved")
_NOT_FETCHED = (
    f"This clone downloads some files only when they are read, and {REMOTE} did not give one. "
    f"Check that `git fetch {REMOTE}` works."
)
# In the words of a remote that is a folder, and of a server.
_NO_LFS_OBJECT = re.compile(r"remote missing object|\[404\]")
_NOT_ON_THE_SERVER = f"{REMOTE}'s Git LFS lacks a file, so {PUSH_CURE}"
_RAW_LOG = ("-z", "--raw", "--no-abbrev", "--no-renames", "--root", "--no-show-signature", "--format=")
# The new mode, the old and the new blob, the kind of change, and the path.
_RAW_CHANGE = re.compile(r":\d+ (\d+) (\w+) (\w+) (\w+)\0([^\0]+)\0")
_RAW_DELETION = re.compile(r":(\d+) \d+ (\w+) \w+ D\0([^\0]+)\0")
# With reftable, the file HEAD always names `.invalid`.
_HEAD_ON_A_BRANCH = re.compile(r"ref: refs/heads/(?!\.)(\S+)\n")
_PULL_REFS = "refs/qverdict/pulls"
_SCRATCH_REF = "refs/qverdict/scratch"
_C_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
_FILES_IN_MEMORY = 200
_FEW_PATHS = 50  # fit on any command line
# Not a stash, a reflog or a detached HEAD, which hold what people may yet discard.
_LASTING_REFS = ("--branches", "--tags", "--remotes", f"--glob={_PULL_REFS}")
_FALLBACK_IDENTITY = {"NAME": "qverdict", "EMAIL": "qverdict@localhost"}
_OWN_COMMITTER = "{NAME} <{EMAIL}>".format_map(_FALLBACK_IDENTITY)
_OPERATIONS_IN_PROGRESS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class GitError(Refusal):
    """A Git command that failed."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output  # Git's own words

    @property
    def is_lost_race(self) -> bool:
        """Whether someone else moved the ref first, so that trying again can work."""
        return bool(_LOST_RACE.search(self.output))


@dataclass(frozen=True)
class TreeEntry:
    """One file of a tree."""

    mode: str
    blob: str
    path: str
    size: int = 0

    @classmethod
    def removing(cls, path: str, commit: str) -> "TreeEntry":
        """The entry that takes a path out of a commit's tree."""
        return cls("0", "0" * len(commit), path)


@dataclass(frozen=True)
class FileEdit:
    """What a commit did to one file: its blob before and after, or None where there was no file."""

    path: str
    old: str | None
    new: str | None


@dataclass(frozen=True)
class BranchTips:
    """The commit of each branch, here and as last fetched from the remote."""

    local: dict[str, str]
    remote: dict[str, str]
    remote_default: str | None  # the branch that origin/HEAD names


class Git:
    """The Git repository that holds a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._git = gitpython.Git(folder)
        self._turn = threading.Lock()
        # Ends the `cat-file` processes.
        weakref.finalize(self, self._git.clear_cache)

    def _run_bytes(
        self, *arguments: str, stdin: bytes | Iterable[bytes] = b"", env: Mapping[str, str] | None = None
    ) -> bytes:
        # check-ignore takes plain paths, and refuses to be told so.
        literally = [] if arguments[0] == "check-ignore" else ["--literal-pathspecs"]
        with tempfile.TemporaryFile() as source:
            source.writelines([stdin] if isinstance(stdin, bytes) else stdin)
            source.seek(0)
            status, output, message = self._git.execute(
                ["git", *literally, *arguments],
                istream=source,
                env=env,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            )
        if status:
            said = message.strip() or os.fsdecode(output)
            if _FAILED_DOWNLOAD.search(said):
                raise NotFetched(f"{_NOT_ON_THE_SERVER if _NO_LFS_OBJECT.search(said) else _NOT_FETCHED}\n{said}")
            raise GitError(f"git {arguments[0]} failed in {self.folder}: {said}", said)
        return bytes(output)

    def _run(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self._run_bytes(*arguments, stdin=stdin, env=env)).removesuffix("\n")

    def _ask(self, *arguments: str) -> str | None:
        """The output of a query, or None where Git's answer is no."""
        try:
            return self._run(*arguments)
        except GitError:
            return None

    def _paths(self, command: str, *arguments: str) -> list[str]:
        return self._run(command, "-z", *arguments).split("\0")[:-1]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """A turn at the `cat-file` processes, which take one question at a time."""
        with self._turn:
            try:
                yield
            except ValueError as error:
                if not str(error).startswith(_NO_ANSWER):
                    raise
                self._git.clear_cache()
                if self.is_partial:
                    raise NotFetched(_NOT_FETCHED) from error
                raise GitError(f"Git cannot read an object in {self.folder}. `git fsck` shows why.") from error

    # The repository

    def create(self) -> None:
        self._run("init", "--quiet", "--initial-branch=main")

    def top_folder(self) -> Path | None:
        """The top of the repository that holds this folder, if one does."""
        top = self._ask("rev-parse", "--show-toplevel")
        return Path(top) if top else None

    def setting(self, name: str) -> str | None:
        return self._ask("config", "--get", name)

    def set_setting(self, name: str, value: str) -> None:
        self._run("config", "--local", name, value)

    def user_name(self) -> str | None:
        return self._ask("config", "user.name")

    @cached_property
    def common_dir(self) -> Path:
        """The Git directory that all worktrees share."""
        if not (self.git_dir / "commondir").exists() and "GIT_COMMON_DIR" not in os.environ:
            return self.git_dir
        return (self.folder / self._run("rev-parse", "--git-common-dir")).resolve()

    def exclude(self, pattern: str) -> None:
        """Has this clone ignore a pattern, with no change to a tracked file."""
        excludes = self.folder / self._run("rev-parse", "--git-path", "info/exclude")
        excludes.parent.mkdir(exist_ok=True)
        with excludes.open("a", encoding="utf-8") as file:
            file.write(f"\n{pattern}\n")

    @cached_property
    def git_dir(self) -> Path:
        return Path(self._run("rev-parse", "--absolute-git-dir"))

    @property
    def version(self) -> tuple[int, ...]:
        return self._git.version_info

    # Branches and history
    def commit_of(self, ref: str) -> str | None:
        return self._ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def current_branch(self) -> str | None:
        # A command asks many times, so Git is asked only where HEAD does not plainly name a branch.
        with suppress(GitError, OSError):
            if named := _HEAD_ON_A_BRANCH.fullmatch(os.fsdecode((self.git_dir / "HEAD").read_bytes())):
                branch = self.common_dir / "refs/heads" / named[1]
                if not (branch.exists() and branch.read_bytes().startswith(b"ref:")):
                    return named[1]
        ref = self._ask("symbolic-ref", "--quiet", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def branch_tips(self) -> BranchTips:
        here, there = "refs/heads/", f"refs/remotes/{REMOTE}/"
        local, remote, remote_default = {}, {}, None
        for line in self._run("for-each-ref", "--format=%(refname) %(objectname) %(symref)", here, there).splitlines():
            ref, commit, target = line.split(" ")
            if ref == f"{there}HEAD":
                remote_default = target.removeprefix(there)
            elif ref.startswith(here):
                local[ref.removeprefix(here)] = commit
            else:
                remote[ref.removeprefix(there)] = commit
        return BranchTips(local, remote, remote_default)

    def branches(self) -> dict[str, str]:
        """Each local or fetched branch with its commit. A local one wins."""
        tips = self.branch_tips()
        return dict(sorted((tips.remote | tips.local).items()))

    def local_tip(self, branch: str) -> str | None:
        return self.commit_of(f"refs/heads/{branch}")

    def fetched_tip(self, branch: str) -> str | None:
        return self.commit_of(f"refs/remotes/{REMOTE}/{branch}")

    def is_branch_name(self, name: str) -> bool:
        return not name.startswith("-") and self._ask("check-ref-format", "--branch", name) == name

    def set_branch(self, name: str, commit: str) -> None:
        """Makes or moves a branch. Git refuses to move one that is checked out."""
        self._run("branch", "--no-track", "--force", name, commit, env=self.identity)

    def delete_branch(self, name: str) -> None:
        self._run("branch", "--delete", "--force", name)

    def merge_base(self, one: str, other: str) -> str | None:
        return self._ask("merge-base", one, other)

    def merge_bases(self, trunk: str, commits: Collection[str]) -> dict[str, str | None]:
        """Where each commit left the trunk. Git is asked once for all that left it at a single place."""
        listing = _lines([*commits, f"^{trunk}"])
        lines = map(str.split, self._run("rev-list", "--parents", "--stdin", stdin=listing).splitlines())
        parents_of = {commit: parents for commit, *parents in lines}

        def fork_of(commit: str) -> str | None:
            reached, waiting = set(), [commit]
            while waiting:
                if (each := waiting.pop()) not in reached:
                    reached.add(each)
                    waiting += parents_of.get(each, ())
            on_the_trunk = [each for each in reached if each not in parents_of]
            return on_the_trunk[0] if len(on_the_trunk) == 1 else self.merge_base(trunk, commit)

        return {commit: fork_of(commit) for commit in commits}

    def paths_between(self, older: str, newer: str, *under: str) -> list[str]:
        """The files that differ between two commits."""
        return self._paths("diff", "--name-only", "--no-renames", older, newer, "--", *under)

    def paths_changed_on_branch(self, trunk: str, branch: str, *under: str) -> list[str]:
        """The files that a branch has changed since it left the trunk. Empty where the two share no history."""
        names = self._ask("diff", "-z", "--name-only", "--no-renames", f"{trunk}...{branch}", "--", *under)
        return (names or "").split("\0")[:-1]

    def reaches(self, newer: Sequence[str], older: Sequence[str]) -> bool:
        """Whether each of the older commits is in the history of a newer one."""
        return self._ask("rev-list", "-1", *older, "--not", *newer, "--") == ""

    def comings_and_goings(self, tips: Sequence[str], known: Sequence[str], under: str) -> list[tuple[bool, TreeEntry]]:
        """Each file that these branches gained (True) or lost since the known commits, oldest first."""
        options = ("--first-parent", "-m", "--date-order", "--reverse", "--diff-filter=AD", "--ignore-missing")
        log = self._run("log", *_RAW_LOG, *options, *tips, "--not", *known, "--", under)
        return [
            (kind == "A", TreeEntry(FILE_MODE, new if kind == "A" else old, path))
            for _, old, new, kind, path in _RAW_CHANGE.findall(log)
        ]

    def last_commits_to(
        self, kind: str, tips: Sequence[str], known: Sequence[str], under: Sequence[str]
    ) -> dict[str, str]:
        """For each file, the last commit that added ("A") or deleted ("D") it. A merge counts only if no other did."""
        found: dict[str, str] = {}
        for walk in (("--first-parent", "-m"), ("--full-history", "--no-merges")):
            options = (
                *walk,
                "--date-order",
                "--reverse",
                f"--diff-filter={kind}",
                "--ignore-missing",
                "--format=%x00%x00%H",
            )
            log = self._run("log", *_RAW_LOG, *options, *tips, "--not", *known, "--", *under)
            _, *parts = re.split(r"\0\0([0-9a-f]{40,64})\0", log)
            for commit, changes in zip(parts[::2], parts[1::2], strict=True):
                found |= {path: commit for *_, path in _RAW_CHANGE.findall(changes)}
        return found

    def deleted_files(self, tips: Sequence[str], under: str) -> dict[str, TreeEntry]:
        """Each file that was ever deleted under a folder, as it was the last time."""
        options = ("-m", "--full-history", "--date-order", "--reverse", "--diff-filter=D")
        log = self._run("log", *_RAW_LOG, *options, *tips, "--", under) if tips else ""
        return {path: TreeEntry(mode, blob, path) for mode, blob, path in _RAW_DELETION.findall(log)}

    def edits_of(self, commit: str) -> list[FileEdit]:
        """What a commit changed from its first parent."""
        return self.edits_between(f"{commit}^", commit)

    def edits_between(self, older: str, newer: str, *under: str) -> list[FileEdit]:
        return _edits_in(self._run("diff-tree", "-r", "-z", "--no-renames", older, newer, "--", *under, env=_NO_INDEX))

    def edits_on_the_way(self, older: str, newer: str, *under: str) -> list[FileEdit]:
        """What each commit changed that the newer one has in its history, and the older one has not."""
        return _edits_in(self._run("log", *_RAW_LOG, "-m", "--full-history", f"{older}..{newer}", "--", *under))

    def times_written(self, older: str, newer: str) -> list[datetime]:
        """When each of those commits was first made. A rebase keeps that."""
        log = self._run("log", "--no-show-signature", "--format=%at", f"{older}..{newer}", "--")
        return [datetime.fromtimestamp(int(seconds), UTC) for seconds in log.split()]

    def message_of(self, commit: str) -> str:
        return self._run("log", "-1", "--no-show-signature", "--format=%B", commit, "--")

    def versions_before(self, commit: str, paths: Sequence[str]) -> set[tuple[str, str]]:
        """Each of these paths with each blob that it had on the way to a commit's first parent."""
        log = self._run("log", *_RAW_LOG, "-m", "--full-history", "--diff-filter=AM", f"{commit}^", "--", *paths)
        return {(path, blob) for _, _, blob, _, path in _RAW_CHANGE.findall(log)}

    def trees_of(self, commit: str) -> list[str]:
        """The trees of a commit and of its ancestors."""
        return self._run("log", "--no-show-signature", "--format=%T", commit, "--").split()

    def ahead_and_behind(self, one: str, other: str) -> tuple[int, int]:
        ahead, behind = self._run("rev-list", "--left-right", "--count", f"{one}...{other}", "--").split()
        return int(ahead), int(behind)

    def is_on_a_branch(self, commit: str) -> bool:
        """Whether a branch, a tag or a fetched pull request has this commit in its history."""
        return self.reaches(_LASTING_REFS, [commit])

    def committed_versions(self, *under: str) -> set[TreeEntry]:
        """Every version of every file that any branch or tag has ever had under these paths."""
        log = self._run("log", *_RAW_LOG, "-m", "--full-history", "--diff-filter=AM", *_LASTING_REFS, "--", *under)
        return {TreeEntry(mode, blob, path) for mode, _, blob, _, path in _RAW_CHANGE.findall(log)}

    def first_blobs(self, commit: str, under: str) -> dict[str, str]:
        """Each file that was ever added under a folder, with the blob that it first had."""
        log = self._run("log", *_RAW_LOG, "--full-history", "--diff-filter=A", commit, "--", under)
        return {path: blob for _, _, blob, _, path in _RAW_CHANGE.findall(log)}

    def commits_of(self, commit: str, *under: str) -> list[str]:
        """A commit and its ancestors, children first. With paths, only those that change them."""
        return self._run("rev-list", "--topo-order", "--full-history", commit, "--", *under).split()

    def paths_in_history(self, commit: str, *under: str) -> set[str]:
        """Each file that a commit or an ancestor has had under some folders."""
        log = self._run("log", *_RAW_LOG, "--full-history", commit, "--", *under)
        return {path for *_, path in _RAW_CHANGE.findall(log)}

    def merged_text(self, ours: bytes, base: bytes, theirs: bytes) -> bytes | None:
        """A text with the edits of both sides, or None where they conflict."""
        with tempfile.TemporaryDirectory() as scratch:
            files = [Path(scratch, name) for name in ("ours", "base", "theirs")]
            for file, text in zip(files, (ours, base, theirs), strict=True):
                file.write_bytes(text)
            return None if self._ask("merge-file", "--quiet", *map(str, files)) is None else files[0].read_bytes()

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self._ask("merge-base", "--is-ancestor", older, newer) is not None

    def is_shallow(self) -> bool:
        return self._run("rev-parse", "--is-shallow-repository") == "true"

    @cached_property
    def is_partial(self) -> bool:
        """Whether this clone fetches files only when they are read."""
        return self.setting(f"remote.{REMOTE}.promisor") == "true"

    def operation_in_progress(self) -> str | None:
        return next((name for file, name in _OPERATIONS_IN_PROGRESS.items() if (self.git_dir / file).exists()), None)

    # The working tree

    def tracked(self, *under: str) -> list[str]:
        return self._paths("ls-files", "--", *under)

    def tracks_any_file(self) -> bool:
        """Whether this folder holds a file that some repository tracks."""
        return bool(self._ask("ls-files"))

    def untracked(self, *under: str) -> list[str]:
        """The files that Git does not track, ignored ones included."""
        return self._paths("ls-files", "--others", "--", *under)

    def ignored(self, paths: Iterable[str]) -> set[str]:
        """Those of these files that Git ignores. A tracked file is never one."""

        @cache
        def cut_off(folder: str) -> str:
            """The first link or submodule on the way to a folder, if there is one. Git does not look into those."""
            if not folder:
                return ""
            if above := cut_off(folder.rpartition("/")[0]):
                return above
            place = f"{self.folder}/{folder}"
            return folder if os.path.islink(place) or os.access(f"{place}/.git", os.F_OK) else ""  # noqa: PTH114

        asked = {path: cut_off(path.rpartition("/")[0]) or path for path in paths}
        # Git is slow to look each file up in a large index, so it does that only for those that a rule matches.
        names = self._check_ignore(self._check_ignore(set(asked.values()), "--no-index"))
        return {path for path, seen in asked.items() if seen in names}

    def _check_ignore(self, paths: set[str], *options: str) -> set[str]:
        try:
            found = self._run("check-ignore", *options, "-z", "--stdin", stdin=_listing(paths)) if paths else ""
        except GitError as error:
            # It fails in silence where none is ignored.
            if error.output:
                raise
            return set()
        return set(found.split("\0")[:-1])

    def unstage(self, paths: Sequence[str]) -> None:
        """Takes new files out of the index again, if it can be written."""
        with suppress(GitError):
            self._run("update-index", "--force-remove", "-z", "--stdin", stdin=_listing(paths))

    def is_clean(self, *under: str) -> bool:
        return not self._run("status", "--porcelain", "--", *under)

    def is_committed(self, path: str) -> bool:
        """Whether HEAD has a file as the working tree has it."""
        return self.has_file("HEAD", path) and self.is_clean(path)

    def edited_or_deleted(self, under: str) -> list[str]:
        """The files of HEAD that the working tree has otherwise, or lacks."""
        return self._paths("diff", "--name-only", "--no-renames", "--diff-filter=a", "HEAD", "--", under)

    def restore_deleted(self) -> None:
        """Writes again each tracked file that is gone from the disk, unless its deletion is staged."""
        if gone := self._paths("ls-files", "--deleted"):
            self._run("checkout-index", "-z", "--stdin", stdin=_listing(gone))

    @cached_property
    def is_sparse(self) -> bool:
        # The patterns stay after `sparse-checkout disable`.
        has_patterns = (self.git_dir / "info/sparse-checkout").exists()
        return has_patterns and self._ask("config", "--type=bool", "core.sparseCheckout") == "true"

    def keep_sparse(self) -> None:
        """Takes committed files off the disk again, where a sparse checkout leaves them out."""
        if self.is_sparse:
            self._ask("sparse-checkout", "reapply")

    def index_stamp(self) -> str:
        return stamp(f"{self.git_dir}/index")

    def left_out(self, under: str) -> list[TreeEntry]:
        """The files that a sparse checkout keeps off the disk."""
        rows = (line.split(maxsplit=4) for line in self._paths("ls-files", "-t", "--stage", "--", under))
        return [TreeEntry(mode, blob, path) for tag, mode, blob, _, path in rows if tag == "S"]

    def check_out(self, left_out: Sequence[TreeEntry]) -> None:
        """Puts these files on the disk, though a sparse checkout leaves them out."""
        if left_out:
            self.fetch_blobs(left_out)
            options = ("--ignore-skip-worktree-bits", "--pathspec-from-file=-", "--pathspec-file-nul")
            self._run("restore", *options, stdin=_listing(entry.path for entry in left_out), env=_WITH_LFS_FILES)

    def fast_forward(self, commit: str) -> bool:
        return self._ask("merge", "--quiet", "--ff-only", commit) is not None

    def worktrees(self) -> dict[str, Path]:
        """The folder of each branch that is checked out."""
        listing = self._run("worktree", "list", "--porcelain")
        found = re.findall(r"^worktree (.*)\n(?:HEAD .*\n)?branch refs/heads/(.*)", listing, re.MULTILINE)
        return {branch: Path(folder) for folder, branch in found}

    def add_worktree(self, folder: Path, branch: str) -> None:
        self._run("worktree", "add", "--quiet", str(folder), branch, env=self.identity)

    def remove_worktree(self, folder: Path) -> None:
        """Removes the worktree at this folder, if there is one."""
        self._ask("worktree", "remove", "--force", str(folder))

    def changed_since(self, commit: str, *under: str) -> list[str]:
        """The tracked files that the working tree has otherwise than a commit."""
        names = ("diff", "--name-only", "--no-renames")
        # In a large repository these two are far quicker than the one that answers the question.
        if not (self._paths(*names, "--", *under) or self._paths(*names, "--cached", commit, "--", *under)):
            return []
        return self._paths(*names, commit, "--", *under)

    # Trees and commits

    def tree_of(self, commit: str) -> str:
        return self._run("rev-parse", f"{commit}^{{tree}}")

    def object_at(self, revision: str) -> str | None:
        """The id of what a name such as `main:runs` stands for, if it exists."""
        try:
            with self._reading():
                return os.fsdecode(self._git.get_object_header(revision)[0])
        except ValueError:
            return None
        except NotFetched:
            # `cat-file` downloads a file to tell its size. This is slower, and needs only the tree.
            return self._ask("rev-parse", "--verify", "--quiet", "--end-of-options", revision)

    def has_file(self, commit: str, path: str) -> bool:
        return self.object_at(f"{commit}:{path}") is not None

    def lacking(self, tree: str | None, paths: Sequence[str]) -> list[str]:
        """Those of these paths that a tree does not have."""
        if not tree or not paths:
            return list(paths)
        if len(paths) <= _FEW_PATHS:
            return [path for path in paths if not self.has_file(tree, path)]
        if self.is_partial:
            # `cat-file` would download each file that it found.
            present = set(self.file_names(tree))
            return [path for path in paths if path not in present]
        questions = "".join(f"{tree}:{path}\n" for path in paths)
        answers = self._run("cat-file", "--batch-check=found", stdin=os.fsencode(questions)).splitlines()
        return [path for path, answer in zip(paths, answers, strict=True) if answer != "found"]

    def additions(self, old_tree: str | None, new_tree: str | None) -> list[TreeEntry]:
        """The files that the new tree has and the old one lacks. None is a tree with no files."""
        if not new_tree or new_tree == old_tree:
            return []
        if not old_tree:
            return self._entries_without_sizes("--full-tree", new_tree)
        changes = self._run(
            "diff-tree", "-r", "-z", "--no-renames", "--diff-filter=A", old_tree, new_tree, env=_NO_INDEX
        )
        return [TreeEntry(mode, blob, path) for mode, _, blob, _, path in _RAW_CHANGE.findall(changes)]

    def add_to_ref(
        self, ref: str, files: Mapping[str, Path], entries: Sequence[TreeEntry], without: Sequence[str] = ()
    ) -> None:
        """Commits files on a ref of our own, byte for byte. It needs no index, identity, signature or filter."""

        def commands() -> Iterator[bytes]:
            yield f"commit {ref}\ncommitter {_OWN_COMMITTER} now\ndata 0\n".encode()
            if parent := self.object_at(ref):
                yield f"from {parent}\n".encode()
            if entries and self.is_partial:
                # Git would fetch each blob that it is given by name, one at a time.
                tree = self.tree_with(parent, [replace(entry, mode=FILE_MODE) for entry in entries])
                yield f'M {_FOLDER_MODE} {tree} ""\n'.encode()
            else:
                yield from (f"M {FILE_MODE} {entry.blob} {entry.path}\n".encode() for entry in entries)
            yield from (f"D {path}\n".encode() for path in without)
            for path, file in files.items():
                data = file.read_bytes()
                yield f"M {FILE_MODE} inline {path}\ndata {len(data)}\n".encode()
                yield data
            yield b"\ndone\n"

        options = ("--quiet", "--done", "--depth=0", "--date-format=now")
        self._run_bytes("fast-import", *options, stdin=commands(), env=_DURABLY)

    def filtered(self, paths: Sequence[str]) -> set[str]:
        """Those of these paths that a filter, such as Git LFS, applies to."""
        fields = self._run("check-attr", "-z", "--stdin", "filter", stdin=_listing(paths)).split("\0")
        return {path for path, value in zip(fields[::3], fields[2::3], strict=False) if value not in _NO_FILTER}

    def top_folders(self, commit: str) -> list[str]:
        return self._paths("ls-tree", "-d", "--name-only", commit)

    def file_names(self, commit: str, *under: str) -> list[str]:
        return self._paths("ls-tree", "-r", "--name-only", commit, "--", *under)

    def entries(self, commit: str, *under: str) -> list[TreeEntry]:
        """With their sizes. To give those, a partial clone must fetch the files."""
        if self.is_partial:
            self.fetch_blobs(self._entries_without_sizes(commit, "--", *under))
        rows = (line.split("\t", 1) for line in self._paths("ls-tree", "-r", "--long", commit, "--", *under))
        described = ((*facts.split(), path) for facts, path in rows)
        return [TreeEntry(mode, blob, path, int(size.strip("-") or 0)) for mode, _, blob, size, path in described]

    def entries_where(self, is_wanted: Callable[[str], bool], commit: str, *under: str) -> list[TreeEntry]:
        """Those with a wanted path. A partial clone fetches no others."""
        wanted = [entry for entry in self._entries_without_sizes(commit, "--", *under) if is_wanted(entry.path)]
        self.fetch_blobs(wanted)
        with self._reading():
            return [replace(entry, size=self._git.get_object_header(entry.blob)[2]) for entry in wanted]

    def _entries_without_sizes(self, *arguments: str) -> list[TreeEntry]:
        rows = (line.split(maxsplit=3) for line in self._paths("ls-tree", "-r", *arguments))
        return [TreeEntry(mode, blob, path) for mode, kind, blob, path in rows if kind == "blob"]

    def read(self, entry: TreeEntry) -> bytes:
        """A file's content, from Git LFS if it is kept there."""
        if not (name := hash_behind(data := self._blob(entry))):
            return data
        # Starting git-lfs takes a hundred times as long as reading what it has downloaded.
        if (downloaded := self.common_dir / "lfs/objects" / name[:2] / name[2:4] / name).is_file():
            return downloaded.read_bytes()
        return self._run_bytes("cat-file", "--filters", f"--path={entry.path}", entry.blob, env=_WITH_LFS_FILES)

    def sha256_of(self, entry: TreeEntry) -> str:
        """Of a file's content. Nothing is downloaded from Git LFS."""
        return hash_behind(data := self._blob(entry)) or sha256(data)

    def _blob(self, entry: TreeEntry) -> bytes:
        with self._reading():
            return self._git.get_object_data(entry.blob)[3]

    def store_file(self, path: str, data: bytes) -> TreeEntry:
        """The blob that `git add` would make of these bytes at this path."""
        return TreeEntry(FILE_MODE, self._run("hash-object", "-w", "--stdin", f"--path={path}", stdin=data), path)

    def tree_with(self, base: str | None, entries: Iterable[TreeEntry]) -> str:
        """The tree of `base` plus these entries, built in an index of its own."""
        with tempfile.TemporaryDirectory() as scratch:
            env = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
            self._run("read-tree", base or "--empty", env=env)
            listing = "".join(f"{entry.mode} {entry.blob}\t{entry.path}\0" for entry in entries)
            self._run("update-index", "-z", "--index-info", stdin=os.fsencode(listing), env=env)
            # A partial clone would otherwise fetch every blob of the tree.
            return self._run("write-tree", "--missing-ok", env=env)

    def commit_tree(self, tree: str, parents: Sequence[str], message: str, written_at: datetime | None = None) -> str:
        options = [option for parent in parents for option in ("-p", parent)]
        if self._ask("config", "--type=bool", "commit.gpgSign") == "true":
            options.append("-S")
        date = {"GIT_AUTHOR_DATE": written_at.isoformat(timespec="seconds")} if written_at else {}
        return self._run("commit-tree", *options, tree, stdin=message.encode(), env=self.identity | date)

    @cached_property
    def identity(self) -> dict[str, str]:
        """Environment that lets a fresh CI runner, which has no Git identity, commit."""
        if self._ask("var", "GIT_COMMITTER_IDENT") and self._ask("var", "GIT_AUTHOR_IDENT"):
            return {}
        return {f"GIT_{role}_{key}": v for role in ("AUTHOR", "COMMITTER") for key, v in _FALLBACK_IDENTITY.items()}

    def commit_entries(self, entries: Sequence[TreeEntry], message: str) -> None:
        """Commits these entries on HEAD and checks them out. Git refuses if that would overwrite the user's work."""
        head = str(self.commit_of("HEAD"))
        commit = self.commit_tree(self.tree_with(head, entries), [head], message)
        self._run("merge", "--quiet", "--ff-only", "--no-autostash", commit, env=self.identity)

    def commit_files(self, paths: Sequence[str], message: str) -> None:
        """Commits these files and no others on HEAD. Hooks do not run: one that rewrote a record would damage it."""
        for wait in _LOCK_WAITS:
            try:
                return self._commit_files(paths, message)
            except GitError as error:
                if "lock" not in error.output:
                    raise
                time.sleep(wait)
        return self._commit_files(paths, message)

    def _commit_files(self, paths: Sequence[str], message: str) -> None:
        # The real index learns of the files too; otherwise Git would show them as staged deletions.
        self._run("update-index", "--add", "-z", "--stdin", stdin=_listing(paths), env=_NO_COMPRESSION)
        wanted, under = set(paths), paths if len(paths) <= _FEW_PATHS else ()
        staged = (line.split(maxsplit=3) for line in self._paths("ls-files", "--stage", "--", *under))
        entries = [TreeEntry(mode, blob, path) for mode, blob, _, path in staged if path in wanted]
        last = self._ask("log", "-1", "--no-show-signature", "--format=%H %T", "HEAD", "--")
        head, _, last_tree = (last or "").partition(" ")
        if (tree := self._tree_with_staged(head, entries)) != last_tree:
            commit = self.commit_tree(tree, [head] if head else [], message)
            self._run("update-ref", "-m", message.partition("\n")[0], "HEAD", commit, head, env=self.identity)

    def _tree_with_staged(self, base: str | None, entries: Iterable[TreeEntry]) -> str:
        """As `tree_with`, but it reads only the folders that change. It checks no path, which the index has done."""
        commands = [
            f"commit {_SCRATCH_REF}\ncommitter {_OWN_COMMITTER} 0 +0000\ndata 0",
            *([f"from {base}"] if base else []),
            *(f'M {entry.mode} {entry.blob} "{entry.path.translate(_C_ESCAPES)}"' for entry in entries),
            # Prints the tree. The reset keeps the ref from being written.
            f'ls ""\n\nreset {_SCRATCH_REF}\n\ndone\n',
        ]
        stdin = os.fsencode("\n".join(commands))
        return self._run("fast-import", "--quiet", "--done", "--depth=0", stdin=stdin, env=_NO_COMPRESSION).split()[2]

    # The remote

    def has_remote(self) -> bool:
        return self._ask("remote", "get-url", REMOTE) is not None

    def may_lack_branches(self) -> bool:
        """Whether this is a shallow or single-branch clone, which has not fetched every branch."""
        refspecs = self._ask("config", "--get-all", f"remote.{REMOTE}.fetch")
        return bool(refspecs) and ("*" not in str(refspecs) or self.is_shallow())

    def fetch(self, branch: str) -> str | None:
        """Fetches a branch, and returns its tip. None if the remote has no such branch."""
        try:
            self._run("fetch", "--quiet", "--no-tags", REMOTE, f"+refs/heads/{branch}:refs/remotes/{REMOTE}/{branch}")
        except GitError as error:
            if "couldn't find remote ref" not in error.output:
                raise
            return None
        return self.fetched_tip(branch)

    def fetch_pull_request(self, number: int, commit: str) -> bool:
        """Fetches the objects of a pull request's commit, and moves no branch. Returns whether it is here now."""
        # The pull request's ref can lag behind, or be ahead of, the commit that the API named.
        for wanted in (f"refs/pull/{number}/head", commit):
            if not self.commit_of(commit):
                self._ask("fetch", "--quiet", "--no-tags", REMOTE, wanted)
        if self.commit_of(commit):
            self._run("update-ref", f"{_PULL_REFS}/{number}", commit)
        return bool(self.commit_of(commit))

    def download(self, entries: Sequence[TreeEntry]) -> None:
        """Gets what this clone lacks of some files. A checkout that fails to get one is left half done."""
        self.fetch_blobs(entries)
        filtered = self.filtered([entry.path for entry in entries])
        lines = [f"{entry.blob} {entry.path}" for entry in entries if entry.path in filtered]
        for start in range(0, len(lines), _FILES_IN_MEMORY):
            some = _lines(lines[start : start + _FILES_IN_MEMORY])
            self._run_bytes("cat-file", "--batch", "--filters", stdin=some, env=_WITH_LFS_FILES)

    def fetch_blobs(self, entries: Sequence[TreeEntry]) -> None:
        """Gets at once what a partial clone lacks of these files. Git would make a request for each."""
        if not (entries and self.is_partial):
            return
        wanted = {entry.blob for entry in entries}
        listing = ("--objects", "--no-object-names", "--missing=allow-any", "--ignore-missing", "--stdin")
        if lacking := wanted.difference(self._run("rev-list", *listing, stdin=_lines(wanted)).split()):
            options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--filter=blob:none", "--stdin")
            try:
                self._run("fetch", *options, REMOTE, stdin=_lines(lacking), env=_NO_NEGOTIATION)
            except GitError as error:
                raise NotFetched(f"{_NOT_FETCHED}\n{error.output}") from error

    def fetch_whole_history(self, branch: str) -> None:
        self._run("fetch", "--quiet", "--no-tags", "--unshallow", REMOTE, f"refs/heads/{branch}")

    def push_commit(self, commit: str, branch: str) -> None:
        self._run("push", "--quiet", REMOTE, f"{commit}:refs/heads/{branch}")

    def publish_branch(self, branch: str) -> None:
        self._run("push", "--quiet", "--set-upstream", REMOTE, f"refs/heads/{branch}")

    def is_pushed(self, commit: str) -> bool:
        return not self._run("rev-list", "-1", *_unpushed(commit, None))

    def unpushed_changes(self, commit: str, remote_tip: str | None) -> list[tuple[bool, TreeEntry]]:
        """Each change to a file in the commits that the remote lacks, and whether it adds the file."""
        changes = _RAW_CHANGE.findall(self._run("log", *_RAW_LOG, *_unpushed(commit, remote_tip)))
        return [(kind == "A", TreeEntry(mode, blob, path)) for mode, _, blob, kind, path in changes]

    def has_unpushed_merges(self, commit: str, remote_tip: str | None) -> bool:
        return bool(self._run("rev-list", "--merges", *_unpushed(commit, remote_tip)))


def branch_named_by(ref: str) -> str:
    """A branch's plain name, however it was typed: `origin/t1` and `refs/heads/t1` are both t1."""
    return re.sub(rf"^(refs/)?(heads/|(remotes/)?{REMOTE}/)", "", ref)


def _edits_in(raw: str) -> list[FileEdit]:
    return [
        FileEdit(path, None if kind == "A" else old, None if kind == "D" else new)
        for _, old, new, kind, path in _RAW_CHANGE.findall(raw)
    ]


def _unpushed(commit: str, remote_tip: str | None) -> tuple[str, ...]:
    """The range of commits that a remote branch lacks, or that every one lacks."""
    return commit, "--not", remote_tip or f"--remotes={REMOTE}", "--"


def _lines(names: Iterable[str]) -> bytes:
    return "".join(f"{name}\n" for name in names).encode()


def _listing(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))
