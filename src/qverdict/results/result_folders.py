"""A task result's folder: reading result.json and the figures beside it, and writing one whole or not at all."""

import io
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

import msgspec
from PIL import Image

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import decode_text, json_file_bytes, read_bytes
from qverdict.core.hashing import sha256
from qverdict.core.layout import RESULT_FILE, TASK_RESULTS
from qverdict.core.targets import Target
from qverdict.core.validation import build, expects, parse_json
from qverdict.core.vocabulary import as_code
from qverdict.figures import Picture, prepare
from qverdict.records.task_result import Label, ParameterTable, Quantity, TaskResult

_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
# In lower case only, since macOS and Windows take `A` and `a` for one folder; and none of Windows' device names.
_PORTABLE = re.compile(r"(?!(?:con|prn|aux|nul|com[0-9]|lpt[0-9])$)[a-z0-9][a-z0-9_-]{0,79}")


class _ResultFile(msgspec.Struct, kw_only=True):
    id: Annotated[_Name, expects("text that names this result")]
    task: Annotated[_Name, expects('the task\'s name, such as "CheckT1"')]
    chip: Annotated[_Name, expects("the chip's name")]
    target: Annotated[_Name, expects('a qubit such as "4", or a coupling such as "0-1"')]
    figures: Annotated[list[_Name], expects('a list of the image files beside it, such as ["t1.png"]')]
    status: Annotated[
        Literal["scheduled", "pending", "running", "completed", "failed", "skipped", "cancelled"],
        expects("one of completed, failed, running, pending, scheduled, skipped and cancelled"),
    ] = "completed"
    finished_at: Annotated[str, expects('a time such as "2026-09-12T10:00:00+09:00"')] = ""
    message: Annotated[str, expects("text")] = ""
    run_parameters: ParameterTable = {}
    input_parameters: ParameterTable = {}
    output_parameters: ParameterTable = {}
    label: Annotated[dict[str, Any], expects('an object, such as {"status": "SUCCESS"}')] = {}


def parse_result(text: str, path: str) -> TaskResult:
    table = parse_json(text, path)
    if isinstance(table, dict):
        table = {key: _forgiving(key.lower(), value) for key, value in table.items()}
    file = build(_ResultFile, table, path, allow_extra_keys=True)
    target = Target.parse(file.target)
    if not target:
        raise Refusal(f'{path}: `target` must be a qubit such as "4", or a coupling such as "0-1".')
    folder = str(PurePosixPath(path).parent)
    names = [PurePosixPath(name.replace("\\", "/")) for name in file.figures]
    if outside := [str(name) for name in names if name.is_absolute() or ".." in name.parts or "\0" in str(name)]:
        raise Refusal(f"{path}: the figure {outside[0]} is outside the result's folder. Copy it beside {RESULT_FILE}.")
    return TaskResult(
        id=file.id,
        task=file.task,
        chip=file.chip,
        target=target,
        status=file.status,
        finished_at=_parse_time(file.finished_at, path),
        folder=folder,
        figures=[f"{folder}/{name}" for name in names],
        message=file.message,
        run_parameters=file.run_parameters,
        fitted={name: Quantity.of(entry) for name, entry in file.output_parameters.items()},
        label=_parse_label(file.label, path),
    )


def _forgiving(key: str, value: Any) -> Any:
    if key in ("id", "chip", "target") and type(value) is int:
        return str(value)
    if not isinstance(value, str):
        return value
    if key == "figures":
        return [value]
    return value.strip().lower() if key == "status" else value.strip()


def _parse_time(text: str, path: str) -> datetime | None:
    if not text:
        return None
    # Year first is the only order that cannot be misread.
    iso = re.sub(r"^(\d{4})[/.-](\d\d?)[/.-](\d\d?)(?!\d)", lambda m: f"{m[1]}-{m[2]:0>2}-{m[3]:0>2}", text.upper())
    try:
        moment = datetime.fromisoformat(iso)
    except ValueError as error:
        raise Refusal(
            f'{path}: `finished_at` is "{text}". Write the year first, as in "2026-09-12T10:00:00+09:00".'
        ) from error
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _parse_label(table: dict[str, Any], path: str) -> Label | None:
    spelled = {}
    for key, value in table.items():
        if isinstance(value, str) and key.lower() in ("status", "outcome", "fit"):
            code = as_code(value) or value.strip()
            value = (code if key.lower() == "status" else code.lower()) or None
        spelled[key] = value
    return build(Label, spelled, f"{path}: label", allow_extra_keys=True) if table else None


def open_pictures(root: Path, result: TaskResult) -> list[Picture]:
    return [open_picture(root, path, result.folder) for path in result.shown_figures]


def open_picture(root: Path, path: str, folder: str) -> Picture:
    # A link could put any image on this machine into a commit.
    if not (root / path).resolve().is_relative_to((root / folder).resolve()):
        raise Refusal(f"{path}: is a link to a file outside the result's folder. Put the image itself there.")
    return prepare(read_bytes(root / path, path, limits.FIGURE_BYTES), path)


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
    data = json_file_bytes(record)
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
