"""The files under task_results/: those of the working tree, with some results' folders read from Git instead."""

import os
import posixpath
from collections.abc import Iterable

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import check_size, decode_text, read_bytes, size_of, stamp, subfolder_names
from qverdict.core.layout import RESULT_FILE, TASK_RESULTS
from qverdict.core.lfs_pointers import unless_a_pointer
from qverdict.core.wording import suggestion
from qverdict.results.left_out_figures import LeftOutFigures
from qverdict.results.portable_names import as_spelled_in
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.git import TreeEntry

_FOLDER_DEPTH = 4  # task_results/<chip>/<task>/<result>


def folder_holding(path: str) -> str | None:
    """The result's folder that a file is in, if it is in one."""
    parts = path.split("/")
    is_in_one = len(parts) > _FOLDER_DEPTH and not any(part.startswith(".") for part in parts[:_FOLDER_DEPTH])
    return "/".join(parts[:_FOLDER_DEPTH]) if is_in_one else None


class ResultFiles:
    """Lists and reads results' files, by their paths in the workspace."""

    def __init__(self, workspace: Workspace, from_git: Iterable[TreeEntry] = ()) -> None:
        """A result's folder that any of these entries is in has only those."""
        self.workspace, self._root = workspace, workspace.root
        self._top = str(workspace.root)  # joining Paths would cost more than the look-ups
        self._from_git: dict[str | None, dict[str, TreeEntry]] = {}
        self._left_out = LeftOutFigures(workspace.git)
        self._children: dict[str, set[str]] = {}
        for entry in from_git:
            if folder := folder_holding(entry.path):
                self._from_git.setdefault(folder, {})[entry.path] = entry
        for place in filter(None, self._from_git):
            while place != TASK_RESULTS:
                place, name = posixpath.split(place)
                self._children.setdefault(place, set()).add(name)

    def chips(self) -> list[str]:
        return self._names(TASK_RESULTS)

    def chip_named(self, typed: str) -> str:
        """The chip that a user names, as its folder spells it."""
        if not (chip := as_spelled_in(typed, chips := self.chips())):
            raise Refusal(f"{TASK_RESULTS}/ has no chip {typed}. {suggestion(typed, chips)}")
        return chip

    def chips_by_task(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for chip in self.chips():
            for task in self._names(f"{TASK_RESULTS}/{chip}"):
                found.setdefault(task, []).append(chip)
        return found

    def folders(self, chip: str, task: str) -> list[str]:
        place = f"{TASK_RESULTS}/{chip}/{task}"
        return [f"{place}/{name}" for name in self._names(place)]

    def files_in(self, folder: str) -> list[str]:
        if folder in self._from_git:
            return list(self._from_git[folder])
        on_disk = [self.workspace.relative(path) for path in (self._root / folder).rglob("*")]
        return [*on_disk, *(entry.path for entry in self._left_out.in_folder(folder))]

    def is_file(self, path: str) -> bool:
        if entries := self._entries_beside(path):
            return path in entries
        return os.path.isfile(f"{self._top}/{path}") or self._is_left_out(path)  # noqa: PTH113

    def fetch(self, folders: Iterable[str]) -> None:
        """Gets at once what a sparse checkout leaves out of these results, which `figure` would get one at a time."""
        self._left_out.fetch(folder for folder in folders if folder not in self._from_git)

    def result_stamp(self, folder: str) -> str:
        """Changes whenever a folder's result.json does. Empty where that cannot be promised."""
        return "" if folder in self._from_git else stamp(f"{self._top}/{folder}/{RESULT_FILE}", only_if_settled=True)

    def size(self, path: str) -> int:
        entry = self._entries_beside(path).get(path)
        return entry.size if entry else size_of(self._root / path)

    def text(self, path: str) -> str:
        return decode_text(self._read(path, limits.TEXT_FILE_BYTES), path)

    def figure(self, path: str, folder: str) -> bytes:
        if self._is_left_out(path):
            self.fetch([folder])
        # A link could put any image on this machine into a commit. One that is read from Git is never followed.
        if not (self._entries_beside(path) or self._lies_in(path, folder)):
            raise Refusal(f"{path}: is a link to a file outside the result's folder. Put the image itself there.")
        return unless_a_pointer(self._read(path, limits.FIGURE_BYTES), path)

    def _is_left_out(self, path: str) -> bool:
        folder = folder_holding(path)
        return bool(folder and any(entry.path == path for entry in self._left_out.in_folder(folder)))

    def _lies_in(self, path: str, folder: str) -> bool:
        on_disk = self._root / path
        is_plainly_there = posixpath.dirname(path) == folder and not on_disk.is_symlink()
        return is_plainly_there or on_disk.resolve().is_relative_to((self._root / folder).resolve())

    def _read(self, path: str, limit: int) -> bytes:
        if not (entries := self._entries_beside(path)):
            return read_bytes(self._root / path, path, limit)
        if path not in entries:
            raise Refusal.of_file(path, "is not committed with the rest of its folder. Commit it.")
        check_size(entries[path].size, path, limit)
        return self.workspace.git.read(entries[path])

    def _entries_beside(self, path: str) -> dict[str, TreeEntry]:
        return self._from_git.get(folder_holding(path), {}) if self._from_git else {}

    def _names(self, folder: str) -> list[str]:
        return sorted({*subfolder_names(self._root / folder), *self._children.get(folder, ())})
