"""One task as a zip. A zip is read in memory and never unpacked."""

import io
import re
import stat
import zipfile
import zlib
from collections.abc import Mapping
from functools import partial

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.wording import listed
from qverdict.knowledge.task_folders import (
    ListedFile,
    Listing,
    TaskFolder,
    check_size,
    draft_file_problem,
    is_clutter,
    portable,
    task_file_in,
    under,
)
from qverdict.knowledge.task_loader import read_task_file


def task_zip(task: str, files: Mapping[str, bytes]) -> bytes:
    """A task's files as a zip. The same files always give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, data in sorted(files.items()):
            entry = zipfile.ZipInfo(f"{task}/{path}")
            entry.external_attr = (stat.S_IFREG | 0o644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED if path.endswith(".md") else zipfile.ZIP_STORED)
    return buffer.getvalue()


def read_zip(data: bytes, shown_as: str) -> TaskFolder:
    try:
        with _opened(data) as archive:
            listing = _read_entries(archive, shown_as)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError) as error:
        raise Refusal(
            f"{shown_as}: cannot be read as a zip ({error}). Zip the folder again, with no password."
        ) from error

    path, name = shown_as, None
    if not task_file_in(listing):
        tops = sorted({path.partition("/")[0] for path in listing})
        if len(tops) != 1 or not task_file_in(under(listing, tops[0])):
            raise Refusal(
                f"{shown_as}: holds {listed(tops) or 'nothing'}, not one task. A draft has task.md at its top, "
                "or in one folder named after the task."
            )
        path, name, listing = f"{shown_as}/{tops[0]}", tops[0], under(listing, tops[0])
    if others := [file for file in listing if re.search(r"/task\.md$", file, re.IGNORECASE)]:
        raise Refusal(f"{path}/{others[0]}: is another task. A zip holds one task; remove it.")
    document = read_task_file(TaskFolder("", path, None, listing))
    if not document.title:
        raise Refusal(f"{document.path}: has no title. Start it with `# {name or 'TaskName'}`.")
    if name and name != document.title.text:
        raise Refusal(
            f"{document.path}: is titled {document.title.text}, but its folder is {name}. Name both after the task."
        )
    return TaskFolder(document.title.text, path, None, listing)


def _opened(data: bytes) -> zipfile.ZipFile:
    # Finder writes UTF-8 names without saying so. Explorer writes its own code page.
    try:
        return zipfile.ZipFile(io.BytesIO(data), metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(io.BytesIO(data))


def _read_entries(archive: zipfile.ZipFile, shown_as: str) -> Listing:
    listing: Listing = {}
    taken: set[str] = set()
    total = 0
    for entry in archive.infolist():
        name = portable(entry.filename).replace("\\", "/")
        if name.startswith("/") or ":" in name or ".." in name.split("/"):
            raise Refusal(f"{shown_as}: {name} is a path outside the task's folder. Remove it.")
        path = "/".join(part for part in name.split("/") if part not in ("", "."))
        is_link = stat.S_ISLNK(entry.external_attr >> 16)
        if (name.endswith("/") and not is_link) or is_clutter(path):
            continue
        if problem := draft_file_problem(f"{shown_as}/{path}", is_link):
            raise Refusal(problem)
        if path.casefold() in taken:
            raise Refusal(f"{shown_as}: holds {path} twice. Zip the folder again.")
        # Other methods unpack a whole block at once, whatever size is asked for.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Refusal(f"{shown_as}: {path} has an unusual compression. Zip the folder again with Deflate.")
        taken.add(path.casefold())
        with archive.open(entry) as file:
            data = file.read(limits.TASK_BYTES - total + 1)
        total += len(data)
        check_size(shown_as, len(taken), total)
        listing[path] = ListedFile(len(data), partial(bytes, data))
    return listing
