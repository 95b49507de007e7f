"""A knowledge zip as the site offers it, with no metadata in its figures."""

import io
import posixpath
import zipfile

from qverdict.core.errors import Refusal
from qverdict.core.image_metadata import without_metadata
from qverdict.figures import IMAGE_SUFFIXES, prepare
from qverdict.knowledge.task_folders import is_clutter

_LARGEST_NOTE = 4096


def zip_without_metadata(data: bytes) -> bytes:
    """The same bytes, unless a figure in the zip has metadata."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        files = {entry: archive.read(entry) for entry in archive.infolist() if _belongs(entry)}
    cleaned = {entry: _cleaned(content, entry.filename) for entry, content in files.items()}
    if cleaned == files:
        return data
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as copy:
        copy.comment = archive.comment
        for entry, content in cleaned.items():
            copy.writestr(entry, content)
    return buffer.getvalue()


def _belongs(entry: zipfile.ZipInfo) -> bool:
    """Finder's and Explorer's leavings hold metadata too, and no limit on a draft counts them. A small note stays."""
    is_note = entry.filename.endswith(".json") and entry.file_size <= _LARGEST_NOTE
    return is_note or not is_clutter(posixpath.normpath(entry.filename))


def _cleaned(content: bytes, name: str) -> bytes:
    if not name.lower().endswith(IMAGE_SUFFIXES) or (stripped := without_metadata(content)) == content:
        return content
    try:
        # It may need turning upright, now that its orientation tag goes.
        return prepare(content, name).sent_bytes
    except Refusal:
        return stripped
