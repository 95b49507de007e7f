"""Finds the task folders in a listing, and reads one within its limits."""

import posixpath
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from qverdict import limits
from qverdict.errors import Refusal, refuse_if_any
from qverdict.files import check_name_is_text, decode_text
from qverdict.knowledge.listing import KNOWLEDGE_SUFFIXES, File, Listing

TASK_FILES = ("task.md", "index.md")  # by priority


def task_file_in(listing: Listing) -> str | None:
    by_lower_case = {path.lower(): path for path in listing}
    return next((by_lower_case[name] for name in TASK_FILES if name in by_lower_case), None)


@dataclass(frozen=True)
class TaskFolder:
    name: str
    path: str  # as messages show it
    category: str | None
    listing: Listing

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The Markdown and the images. Text is normalised, so that every checkout gives the same bytes."""
        wanted = {path: file for path, file in sorted(self.listing.items()) if _is_knowledge(path, file)}
        check_size(self.path, len(wanted), sum(file.size for file in wanted.values()))
        contents, total = {}, 0
        for path, file in wanted.items():
            check_name_is_text(f"{self.path}/{path}")
            data = file.read()
            # Git LFS lists the size of a pointer, so sizes are counted again while reading.
            total += len(data)
            check_size(self.path, len(wanted), total)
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
        check_size(self.path, len(self.listing), sum(file.size for file in self.listing.values()))

    def has_same_files(self, other: "TaskFolder") -> bool:
        if self.listing.keys() != other.listing.keys():
            return False
        return all(_is_same(path, file, other.listing[path]) for path, file in self.listing.items())


def find_task_folders(listing: Listing, root: str) -> dict[str, TaskFolder]:
    """By task name. An index.md above other tasks is a table of contents, not a task."""
    candidates: dict[PurePosixPath, bool] = {}
    for path in map(PurePosixPath, listing):
        if path.name.lower() in TASK_FILES and str(path).startswith(f"{root}/") and str(path.parent) != root:
            candidates[path.parent] = candidates.get(path.parent, False) or path.name.lower() == TASK_FILES[0]
    tasks = {folder for folder in candidates if folder.name.lower() not in ("examples", "cases", "figures")}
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


def draft_file_problem(path: str, is_link: bool) -> str | None:
    if is_link:
        return f"{path}: is a link, which a draft may not hold. Put the file itself there."
    if not path.lower().endswith(KNOWLEDGE_SUFFIXES):
        return f"{path}: a draft may hold only {', '.join(KNOWLEDGE_SUFFIXES)} files. Remove this one."
    return None


def check_size(shown_as: str, count: int, total: int) -> None:
    if count > limits.TASK_FILES:
        raise Refusal(f"{shown_as}: holds more than the limit of {limits.TASK_FILES} files for a task. Remove some.")
    if total > limits.TASK_BYTES:
        raise Refusal(
            f"{shown_as}: holds more than the limit of {limits.megabytes(limits.TASK_BYTES)} for a task. "
            "Remove or shrink some images."
        )


def _is_knowledge(path: str, file: File) -> bool:
    return not file.is_link and path.lower().endswith(KNOWLEDGE_SUFFIXES)


def _is_same(path: str, one: File, other: File) -> bool:
    if one.blob and one.blob == other.blob:
        return one.is_link == other.is_link
    if one.is_link or other.is_link or max(one.size, other.size) > limits.TASK_BYTES:
        return False
    first, second = one.read(), other.read()
    if path.lower().endswith(".md"):
        return first == second or decode_text(first, path) == decode_text(second, path)
    return first == second
