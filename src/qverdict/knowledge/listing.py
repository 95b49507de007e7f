"""The files of a folder or a Git commit in one shape, read only when they are needed."""

import os
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from qverdict import limits
from qverdict.figures import IMAGE_SUFFIXES
from qverdict.files import read_bytes
from qverdict.git import LINK_MODE, Git

KNOWLEDGE_SUFFIXES = (".md", *IMAGE_SUFFIXES)
_SYSTEM_FILES = ("__macosx", "thumbs.db", "desktop.ini")
_SUBMODULE_MODE = "160000"


@dataclass(frozen=True)
class File:
    size: int
    read: Callable[[], bytes]
    is_link: bool = False
    blob: str | None = None  # in a commit, equal blobs need no reading to compare


Listing = dict[str, File]


def is_clutter(path: str) -> bool:
    """What Finder, Explorer and editors leave behind."""
    return any(part.startswith(".") or part.lower() in _SYSTEM_FILES for part in path.split("/"))


def portable(path: str) -> str:
    """macOS decomposes accents in names; a link that someone typed does not."""
    return unicodedata.normalize("NFC", path)


def list_folder(folder: Path, prefix: str) -> Listing:
    """Paths come back as `prefix/…`. Links are listed and never followed."""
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
                    listing[path] = File(size, read, is_link=not entry.is_file(follow_symlinks=False))
    return listing


def list_commit(git: Git, commit: str, *folders: str) -> Listing:
    return {
        portable(entry.path): File(
            entry.size, partial(git.read, entry), entry.mode in (LINK_MODE, _SUBMODULE_MODE), entry.blob
        )
        for entry in git.entries(commit, *folders)
        if not is_clutter(entry.path)
    }


def under(listing: Listing, folder: str) -> Listing:
    return {path.removeprefix(f"{folder}/"): file for path, file in listing.items() if path.startswith(f"{folder}/")}
