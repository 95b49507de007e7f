"""Finds the version of the shared knowledge that a copy was made from, in the default branch's history."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.layout import PROMPTS, TASK_FILE_NAMES
from qverdict.knowledge.sources import list_workspace_at
from qverdict.knowledge.start_marks import read_mark, version_hash
from qverdict.knowledge.task_folders import (
    ListedFile,
    Listing,
    TaskFolder,
    essence,
    find_task_folders,
    is_knowledge,
    list_commit,
    portable,
)
from qverdict.workspace.checkout import Workspace

Essences = dict[str, str]  # by path


@dataclass(frozen=True)
class Version:
    """Some knowledge as one commit has it."""

    commit: str
    files: Essences
    is_guess: bool = False


class VersionHistory:
    """The versions that the default branch has had. It must have a commit."""

    def __init__(self, workspace: Workspace) -> None:
        self._git, self._tip = workspace.git, str(workspace.default_branch.commit)
        self._workspace = workspace
        self._by_blob: dict[str, str] = {}

    def essences(self, listing: Listing) -> Essences:
        files = ((p, file) for p, file in listing.items() if is_knowledge(p, file) or p.startswith(f"{PROMPTS}/"))
        return {path: self._essence(path, file) for path, file in files}

    def start_of_task(self, copy: TaskFolder, today: Essences, checked_out_from: str | None) -> Version | None:
        """The version that a copy of a task was made from. None for a task that the history has never had."""
        mark = read_mark(copy.start_mark, copy.name)
        if mark and mark.version == version_hash(today):
            return Version(self._tip, today)
        fork = self._git.merge_base(self._tip, mark.commit) if mark and mark.commit else checked_out_from
        if mark:
            # A draft that was merged since is a later start than its fork. One that undid an edit is no earlier one.
            earlier = set(self._git.commits_of(fork)) if fork and mark.commit else set()
            later = (version for version in self._versions(copy.name) if version.commit not in earlier)
            if exact := next((version for version in later if version_hash(version.files) == mark.version), None):
                return exact
        if fork:
            return Version(fork, self._task_at(fork, copy.name))
        if copy.name not in self._places:
            return None
        return self._guess(self.essences(copy.listing), self._versions(copy.name), copy.path)

    def start_of_workspace(self, listing: Listing, shown_as: str) -> Version | None:
        """The likeliest start of a copy of the knowledge and prompts/ that has no Git history of its own."""
        versions = (
            Version(commit, self.essences(list_workspace_at(self._workspace, commit)))
            for commit in self._git.commits_of(self._tip, *self._folders, PROMPTS)
        )
        return self._guess(self.essences(listing), versions, shown_as)

    def _guess(self, copy: Essences, newest_first: Iterable[Version], shown_as: str) -> Version | None:
        """The version nearest to a copy. A doubt goes to the older: that can cause a conflict, and never a loss."""
        if self._git.is_shallow():
            raise Refusal(
                f"{shown_as}: this shallow clone lacks the history that shows which version it was made from. "
                "Run `git fetch --unshallow`."
            )
        best, least = None, (0, 0)
        for version in reversed(list(newest_first)):
            lines, words = _distance(copy, version.files)
            if not best or (lines <= least[0] and words <= least[1] and (lines, words) != least):
                best, least = version, (lines, words)
        return best and Version(best.commit, best.files, is_guess=True)

    def _versions(self, task: str) -> Iterator[Version]:
        for commit in self._git.commits_of(self._tip, *self._places[task]) if task in self._places else ():
            if files := self._task_at(commit, task):
                yield Version(commit, files)

    def _task_at(self, commit: str, task: str) -> Essences:
        for place in self._places.get(task, ()):
            if folder := find_task_folders(list_commit(self._git, commit, place), place.rpartition("/")[0]).get(task):
                return self.essences(folder.listing)
        return {}

    @cached_property
    def _folders(self) -> list[str]:
        return self._workspace.knowledge_folder.folders_at(self._tip)

    @cached_property
    def _places(self) -> dict[str, list[str]]:
        """Each folder that a task has been in, since it may have moved to another category."""
        places: dict[str, set[str]] = {}
        for folder, name in map(posixpath.split, self._git.paths_in_history(self._tip, *self._folders)):
            if name.lower() in TASK_FILE_NAMES:
                places.setdefault(portable(posixpath.basename(folder)), set()).add(folder)
        return {task: sorted(folders) for task, folders in places.items()}

    def _essence(self, path: str, file: ListedFile) -> str:
        if file.is_link or file.size > limits.TASK_BYTES:
            return file.blob or ""
        if not file.blob:
            return essence(path, file.read())
        if file.blob not in self._by_blob:
            self._by_blob[file.blob] = essence(path, file.read())
        return self._by_blob[file.blob]


def _distance(copy: Essences, version: Essences) -> tuple[int, int]:
    """How many lines only one side has, and how many of the copy's words the version does not account for."""
    lines = words = 0
    for path in copy.keys() | version.keys():
        if (own := copy.get(path, "")) != (other := version.get(path, "")):
            own_lines, other_lines = Counter(own.splitlines()), Counter(other.splitlines())
            lines += ((own_lines - other_lines) + (other_lines - own_lines)).total()
            words += (Counter(own.split()) - Counter(other.split())).total()
    return lines, words
