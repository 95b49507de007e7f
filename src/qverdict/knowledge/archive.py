"""One task as a zip. A zip is read in memory and never unpacked."""

import io
import re
import stat
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from urllib.parse import unquote

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.wording import listed
from qverdict.knowledge.file_names import is_plain_name
from qverdict.knowledge.start_marks import MARK_BYTES, MARK_FILE, mark_of, task_named_in
from qverdict.knowledge.task_folders import (
    ListedFile,
    Listing,
    TaskFolder,
    check_task_size,
    draft_file_problem,
    is_clutter,
    portable,
    task_file_in,
    under,
)
from qverdict.knowledge.task_loader import read_task_file

# Other methods unpack a whole block at once, whatever size is asked for.
_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def task_zip(task: str, files: Mapping[str, bytes], draft_commit: str | None = None) -> bytes:
    """A task's files as a zip, marked with their version. The same files always give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, data in [*sorted(files.items()), (MARK_FILE, mark_of(task, files, draft_commit))]:
            entry = zipfile.ZipInfo(f"{task}/{path}")
            entry.external_attr = (stat.S_IFREG | 0o644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED if path.endswith(".md") else zipfile.ZIP_STORED)
    return buffer.getvalue()


def read_zip(data: bytes, shown_as: str) -> TaskFolder:
    try:
        with _opened(data) as archive:
            listing, marks = _read_entries(archive, shown_as)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError) as error:
        raise Refusal(
            f"{shown_as}: cannot be read as a zip ({error}). Zip the folder again, with no password."
        ) from error

    # Explorer unpacks into a folder named after the zip, so a task can come back inside several.
    inside, name = "", None
    while not task_file_in(listing):
        tops = sorted({path.partition("/")[0] for path in listing})
        if len(tops) != 1 or not under(listing, tops[0]):
            raise Refusal(
                f"{shown_as}: holds {listed(inside + top for top in tops) or 'nothing'}, not one task. A draft has "
                "task.md at its top, or in one folder named after the task."
            )
        inside, name, listing = f"{inside}{tops[0]}/", tops[0], under(listing, tops[0])
    path = f"{shown_as}/{inside}".removesuffix("/")
    if others := [file for file in listing if re.search(r"/task\.md$", file, re.IGNORECASE)]:
        raise Refusal(f"{path}/{others[0]}: is another task. A zip holds one task; remove it.")
    unnamed = TaskFolder("", path, None, listing, start_mark=marks.get(inside + MARK_FILE, b""))
    return replace(unnamed, name=_task_in(unnamed, name))


def _task_in(copy: TaskFolder, folder: str | None) -> str:
    """Which task a zip holds. Its title alone cannot say, since a workspace allows one such as "T1 decay"."""
    document = read_task_file(copy)
    title, stated = document.title and document.title.text, document.front_matter.values.get("name")
    marked = task_named_in(copy.start_mark)
    if folder and folder in (marked, stated):
        return folder
    # A task that began as a copy of another still has that one's mark.
    is_renamed = title and is_plain_name(title) and stated != marked
    for name in (title, marked) if folder or is_renamed else (marked, title):
        # Finder and Explorer name a second copy "CheckT1 2" or "CheckT1 - Copy".
        if name and (not folder or re.match(rf"{re.escape(name)}(?![A-Za-z0-9_])", folder)):
            return name
    if not title:
        raise Refusal(f"{document.path}: has no title. Start it with `# {folder or 'TaskName'}`.")
    raise Refusal(f"{document.path}: is titled {title}, but its folder is {folder}. Name both after the task.")


def _opened(data: bytes) -> zipfile.ZipFile:
    """A zip, with its names decoded. Finder writes UTF-8 without saying so, and Explorer its own code page."""
    with suppress(UnicodeDecodeError):
        return zipfile.ZipFile(io.BytesIO(data), metadata_encoding="utf-8")
    western = zipfile.ZipFile(io.BytesIO(data))
    if not _links_to_its_names(western):
        with suppress(UnicodeDecodeError):
            return zipfile.ZipFile(io.BytesIO(data), metadata_encoding="cp932")
    return western


def _links_to_its_names(archive: zipfile.ZipFile) -> bool:
    """Whether a zip's Markdown spells an accented name as the zip does. Most such names are valid CP932 too."""
    entries = archive.infolist()[: 2 * limits.TASK_FILES]
    names = {name for entry in entries if not (name := entry.filename.rpartition("/")[2]).isascii()}
    for entry in entries:
        if entry.filename.lower().endswith(".md") and entry.compress_type in _COMPRESSIONS:
            with archive.open(entry) as file:
                text = portable(unquote(file.read(limits.MARKDOWN_CHARACTERS).decode(errors="replace")))
            if any(name in text for name in names):
                return True
    return False


def _read_entries(archive: zipfile.ZipFile, shown_as: str) -> tuple[Listing, dict[str, bytes]]:
    """A zip's files, and apart from them its start marks."""
    listing: Listing = {}
    marks: dict[str, bytes] = {}
    taken: set[str] = set()
    total = 0
    for entry in archive.infolist():
        name = portable(entry.filename).replace("\\", "/")
        if name.startswith("/") or re.match("[A-Za-z]:", name) or ".." in name.split("/"):
            raise Refusal(f"{shown_as}: {name} is a path outside the task's folder. Remove it.")
        path = "/".join(part for part in name.split("/") if part not in ("", "."))
        is_link = stat.S_ISLNK(entry.external_attr >> 16)
        if (
            path.rpartition("/")[2] == MARK_FILE
            and entry.compress_type in _COMPRESSIONS
            and len(marks) < limits.NESTING
        ):
            with archive.open(entry) as file:
                marks[path] = file.read(MARK_BYTES)
        if (name.endswith("/") and not is_link) or is_clutter(path):
            continue
        if problem := draft_file_problem(f"{shown_as}/{path}", is_link):
            raise Refusal(problem)
        if path.count("/") > limits.NESTING:
            raise Refusal(f"{shown_as}: its folders go past the limit of {limits.NESTING} levels. Flatten them.")
        if path.casefold() in taken:
            raise Refusal(f"{shown_as}: holds {path} twice. Zip the folder again.")
        if entry.compress_type not in _COMPRESSIONS:
            raise Refusal(f"{shown_as}: {path} has an unusual compression. Zip the folder again with Deflate.")
        taken.add(path.casefold())
        with archive.open(entry) as file:
            data = file.read(limits.TASK_BYTES - total + 1)
        total += len(data)
        check_task_size(shown_as, len(taken), total)
        listing[path] = ListedFile.of(data)
    return listing, marks
