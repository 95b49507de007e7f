"""Names the folder of an imported result, and makes it appear whole or not at all."""

import io
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from PIL import Image

from qverdict import limits
from qverdict.figures import prepare
from qverdict.files import decode_text
from qverdict.hashing import sha256
from qverdict.task_results.records import RESULT_FILE, parse_result
from qverdict.workspace import TASK_RESULTS

# In lower case only, since macOS and Windows take `A` and `a` for one folder; and none of Windows' device names.
_PORTABLE = re.compile(r"(?!(?:con|prn|aux|nul|com[0-9]|lpt[0-9])$)[a-z0-9][a-z0-9_-]{0,79}")


def result_folder(chip: str, task: str, result_id: str) -> str:
    name = result_id
    if not _PORTABLE.fullmatch(name):
        name = f"{re.sub(r'[^a-z0-9]+', '_', name.lower())[:60]}-{sha256(name.encode())[:8]}"
    return f"{TASK_RESULTS}/{chip}/{task}/{name}"


def figure_name(number: int, data: bytes, shown_as: str) -> str:
    """Refuses what is not a whole image."""
    # Checksums show that a PNG is whole, in a small part of the time that decoding it takes.
    with (
        suppress(OSError, SyntaxError, ValueError, LookupError, Image.DecompressionBombError),
        Image.open(io.BytesIO(data), formats=("PNG",)) as image,
    ):
        image.verify()
        if image.width * image.height <= limits.FIGURE_PIXELS:
            return f"figure-{number}.png"
    return f"figure-{number}{PurePosixPath(prepare(data, shown_as).figure.source).suffix}"


def encode_result(record: Mapping[str, Any], shown_as: str) -> bytes:
    """Refuses a record that could not be read back: one such file would block its whole task."""
    data = msgspec.json.format(msgspec.json.encode(record)) + b"\n"
    parse_result(decode_text(data, shown_as), shown_as)
    return data


@contextmanager
def staged(root: Path, folder: str) -> Iterator[Path]:
    """A scratch folder whose files move into place if the block ends well. Other files in that place stay."""
    scratch, place = root / f".{secrets.token_hex(8)}.tmp", root / folder
    scratch.mkdir()
    try:
        yield scratch
        place.parent.mkdir(parents=True, exist_ok=True)
        if not place.exists():
            scratch.rename(place)
            return
        for file in sorted(scratch.iterdir(), key=lambda file: file.name == RESULT_FILE):
            file.replace(place / file.name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
