"""The task folders of a working tree, a commit or a zip, in one shape. A file is read only when it is needed."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

from qverdict.core import limits
from qverdict.core.errors import Refusal, refuse_if_any
from qverdict.core.files import check_name_is_text, decode_text, read_bytes
from qverdict.core.hashing import sha256
from qverdict.core.layout import TASK_FILE_NAMES
from qverdict.figures import IMAGE_SUFFIXES
from qverdict.knowledge.documents import without_trailing_space
from qverdict.workspace.git import LINK_MODE, Git

KNOWLEDGE_SUFFIXES = (".md", *IMAGE_SUFFIXES)
FOLDERS_IN_A_TASK = ("examples", "cases", "figures")
_SYSTEM_FILES = ("__macosx", "thumbs.db", "desktop.ini")
_SUBMODULE_MODE = "160000"
_MISNAMED = re.compile(r"/task(\.md\.md|(\.md)?\.(txt|rtf|markdown))$", re.IGNORECASE)


@dataclass(frozen=True)
class ListedFile:
    """A file whose size is known, and whose bytes are read on demand."""

    size: int
    read: Callable[[], bytes]
    is_link: bool = False
    blob: str | None = None  # in a commit, equal blobs need no reading to compare

    @classmethod
    def of(cls, data: bytes) -> "ListedFile":
        return cls(len(data), partial(bytes, data))


Listing = dict[str, ListedFile]


def is_clutter(path: str) -> bool:
    """What Finder, Explorer and editors leave behind."""
    return any(part.startswith(".") or part.lower() in _SYSTEM_FILES for part in path.split("/"))


def portable(path: str) -> str:
    """A path with its accents composed. macOS decomposes accents in names; a link that someone typed does not."""
    return unicodedata.normalize("NFC", path)


def list_folder(folder: Path, prefix: str) -> Listing:
    """Lists a folder's files. Paths come back as `prefix/…`. Links are listed and never followed."""
    listing: Listing = {}
    pending = [(str(folder), prefix)] if folder.is_dir() else []
    while pending:
        place, shown = pending.pop()
        with os.scandir(place) as entries:
            for entry in entries:
                path = f"{shown}/{portable(entry.name)}"
                if is_clutter(entry.name):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    pending.append((entry.path, path))
                else:
                    read = partial(read_bytes, Path(entry.path), path, limits.TASK_BYTES)
                    size = entry.stat(follow_symlinks=False).st_size
                    listing[path] = ListedFile(size, read, is_link=not entry.is_file(follow_symlinks=False))
    return listing


def list_commit(git: Git, commit: str, *folders: str) -> Listing:
    return {
        portable(entry.path): ListedFile(
            entry.size, partial(git.read, entry), entry.mode in (LINK_MODE, _SUBMODULE_MODE), entry.blob
        )
        for entry in git.entries(commit, *folders)
        if not is_clutter(entry.path)
    }


def under(listing: Listing, folder: str) -> Listing:
    return {path.removeprefix(f"{folder}/"): file for path, file in listing.items() if path.startswith(f"{folder}/")}


def task_file_in(listing: Listing) -> str | None:
    by_lower_case = {path.lower(): path for path in listing}
    return next((by_lower_case[name] for name in TASK_FILE_NAMES if name in by_lower_case), None)


@dataclass(frozen=True)
class TaskFolder:
    """The files of one task."""

    name: str
    path: str  # as messages show it
    category: str | None
    listing: Listing
    start_mark: bytes = b""  # of a zip, or of the folder that one was unpacked into
    warnings: tuple[str, ...] = ()

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The Markdown and the images. Text is normalised, so that every checkout gives the same bytes."""
        wanted = {path: file for path, file in sorted(self.listing.items()) if is_knowledge(path, file)}
        check_task_size(self.path, len(wanted), sum(file.size for file in wanted.values()))
        contents, total = {}, 0
        for path, file in wanted.items():
            check_name_is_text(f"{self.path}/{path}")
            data = file.read()
            # Git LFS lists the size of a pointer, so sizes are counted again while reading.
            total += len(data)
            check_task_size(self.path, len(wanted), total)
            contents[path] = decode_text(data, f"{self.path}/{path}").encode() if path.lower().endswith(".md") else data
        return contents

    def check_as_draft(self) -> None:
        refuse_if_any(
            [
                problem
                for path, file in sorted(self.listing.items())
                if (problem := draft_file_problem(f"{self.path}/{path}", file.is_link))
            ]
        )
        check_task_size(self.path, len(self.listing), sum(file.size for file in self.listing.values()))

    def has_same_files(self, other: "TaskFolder") -> bool:
        if self.listing.keys() != other.listing.keys():
            return False
        return all(is_same_file(path, file, other.listing[path]) for path, file in self.listing.items())


def find_task_folders(listing: Listing, root: str) -> dict[str, TaskFolder]:
    """The task folders in a listing, by name. An index.md above other tasks is a table of contents, not a task.

    An empty root is the top of the listing.
    """
    prefix = f"{root}/" if root else ""
    candidates: dict[PurePosixPath, bool] = {}
    for path in map(PurePosixPath, listing):
        if path.name.lower() in TASK_FILE_NAMES and str(path).startswith(prefix) and str(path.parent) != (root or "."):
            candidates[path.parent] = candidates.get(path.parent, False) or path.name.lower() == TASK_FILE_NAMES[0]
    tasks = {folder for folder in candidates if folder.name.lower() not in FOLDERS_IN_A_TASK}
    above_tasks = {parent for folder in tasks for parent in folder.parents}
    files: dict[str, Listing] = {str(f): {} for f in sorted(tasks) if candidates[f] or f not in above_tasks}
    for name, file in listing.items():
        folder = posixpath.dirname(name)
        while folder.strip("/") and folder not in files:
            folder = posixpath.dirname(folder)
        if folder in files:
            files[folder][name[len(folder) + 1 :]] = file

    found: dict[str, TaskFolder] = {}
    for folder, contents in files.items():
        above, name = posixpath.split(folder)
        if name in found:
            raise Refusal(f"The task {name} is in both {found[name].path} and {folder}. Remove or rename one.")
        found[name] = TaskFolder(name, folder, None if above == root else posixpath.basename(above), contents)
    return found


def misnamed_task_files(listing: Listing, tasks: Mapping[str, TaskFolder]) -> dict[str, str]:
    """What to do about each would-be task whose file Notepad or TextEdit gave its own ending, by the task's name."""
    paths = (PurePosixPath(path) for path in listing if _MISNAMED.search(path))
    return {
        path.parent.name: f"{path}: is not read under that name. Save it as plain text, named {TASK_FILE_NAMES[0]}."
        for path in paths
        if path.parent.name not in tasks
    }


def draft_file_problem(path: str, is_link: bool) -> str | None:
    if is_link:
        return f"{path}: is a link, which a draft may not hold. Put the file itself there."
    if not path.lower().endswith(KNOWLEDGE_SUFFIXES):
        return f"{path}: a draft may hold only {', '.join(KNOWLEDGE_SUFFIXES)} files. Remove this one."
    return None


def check_task_size(shown_as: str, count: int, total: int) -> None:
    if count > limits.TASK_FILES:
        raise Refusal(f"{shown_as}: holds more than the limit of {limits.TASK_FILES} files for a task. Remove some.")
    if total > limits.TASK_BYTES:
        raise Refusal(
            f"{shown_as}: holds more than the limit of {limits.megabytes(limits.TASK_BYTES)} for a task. "
            "Remove or shrink some images."
        )


def is_knowledge(path: str, file: ListedFile) -> bool:
    return not file.is_link and path.lower().endswith(KNOWLEDGE_SUFFIXES)


def is_same_file(path: str, one: ListedFile, other: ListedFile) -> bool:
    if one.blob and one.blob == other.blob:
        return one.is_link == other.is_link
    if one.is_link or other.is_link or max(one.size, other.size) > limits.TASK_BYTES:
        return False
    first, second = one.read(), other.read()
    return first == second or essence(path, first) == essence(path, second)


def essence(path: str, data: bytes) -> str:
    """What counts of a file: a text without the differences that editors make unasked, or else a hash."""
    if not path.lower().endswith(IMAGE_SUFFIXES):
        # Whoever loads a file that is not text says so. Here it only differs.
        with suppress(Refusal):
            text = decode_text(data, path)
            return without_trailing_space(text) if path.lower().endswith(".md") else text
    return sha256(data)
