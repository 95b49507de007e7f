"""Reads the files of an experiment's folder, which may be damaged or still being written."""

import io
import json
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from PIL import Image

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import read_bytes
from qverdict.core.json_size import check_value_count
from qverdict.drawing import NotAFigure, draw_file
from qverdict.figures import IMAGE_SUFFIXES, BlankFigure, prepare
from qverdict.importers.labs.measurements import ImageLoader
from qverdict.results.result_folders import figure_name

# An image of one colour packs smaller than this, so any other is spared the slow decoding.
_BLANK_BYTES_PER_PIXEL, _BLANK_HEADER_BYTES = 0.01, 4000


def damaged(path: Path, cause: str) -> Refusal:
    return Refusal(f"{path}: {cause}. If it is still being written, import again later; otherwise restore it.")


def inside(folder: Path, name: str) -> Path:
    """The file that an experiment names. A `..` or a link could put any image on this machine into a commit."""
    path = folder / name.replace("\\", "/")
    try:
        is_inside = path.resolve(strict=True).is_relative_to(folder.resolve())
    except (OSError, ValueError, RuntimeError) as error:
        raise damaged(path, "is missing") from error
    if not is_inside or not path.is_file():
        raise Refusal(f"{path}: is not a file inside the experiment's folder. Put the file itself there.")
    return path


def read_saved(folder: Path, name: str, limit: int = limits.LAB_FILE_BYTES) -> bytes:
    path = inside(folder, name)
    return read_bytes(path, str(path), limit)


def read_json(folder: Path, name: str) -> Any:
    return parse_saved_json(read_saved(folder, name), folder / name)


def read_table(folder: Path, name: str) -> dict[str, Any]:
    if not isinstance(document := read_json(folder, name), dict):
        raise damaged(folder / name, "is not a JSON object")
    return document


def parse_saved_json(data: bytes, path: Path) -> Any:
    """Python's own JSON, since a failed fit is saved as a bare NaN or Infinity."""
    if len(data) > limits.LAB_FILE_VALUES:
        check_value_count(data, limits.LAB_FILE_VALUES, str(path), "Save arrays in files of their own.")
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise damaged(path, "is cut short, or is not JSON") from error


def table_at(document: Any, *keys: str) -> dict[str, Any]:
    """The object under these keys, or an empty one."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def moment_in(text: object, path: Path) -> datetime:
    """A time with no zone is this machine's."""
    try:
        moment = datetime.fromisoformat(str(text))
        if 1970 < moment.year < 9999:
            return moment if moment.tzinfo else moment.astimezone()
    except ValueError:
        pass
    raise damaged(path, "gives no time that can be read")


def is_whole_page(html: bytes) -> bool:
    return b"</html>" in html[-200:].lower()


def figure_loader(folder: Path, name: str) -> ImageLoader:
    """Reads a figure once, however many targets it shows."""

    @cache
    def load() -> bytes | None:
        data, shown_as = read_saved(folder, name, limits.FIGURE_BYTES), str(folder / name)
        if name.lower().endswith(IMAGE_SUFFIXES):
            return unless_blank(data, shown_as)
        try:
            return unless_blank(draw_file(data, shown_as)[0], shown_as)
        except NotAFigure:
            # A page that is cut short before its figure must come in later, with it.
            if name.lower().endswith(".json"):
                parse_saved_json(data, folder / name)
            elif not is_whole_page(data):
                raise damaged(folder / name, "is cut short") from None
            return None

    return load


def unless_blank(data: bytes, shown_as: str) -> bytes | None:
    """Refuses what is not a whole image."""
    try:
        figure_name(1, data, shown_as)
        with Image.open(io.BytesIO(data)) as image:
            if len(data) < _BLANK_HEADER_BYTES + _BLANK_BYTES_PER_PIXEL * image.width * image.height:
                prepare(data, shown_as)
    except BlankFigure:
        return None
    return data
