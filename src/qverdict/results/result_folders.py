"""A task result's folder: reading result.json and the figures beside it, and writing one whole or not at all."""

import io
import json
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

import msgspec
from PIL import Image

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import decode_text, json_file_bytes, read_text, write_whole
from qverdict.core.layout import RESULT_FILE, TASK_RESULTS
from qverdict.core.targets import HOW_TO_WRITE, Target
from qverdict.core.units import is_number
from qverdict.core.validation import build, expects, parse_json
from qverdict.core.vocabulary import as_code
from qverdict.core.wording import suggestion
from qverdict.figures import Picture, prepare
from qverdict.records.task_result import Label, ParameterTable, Quantity, TaskResult
from qverdict.results.portable_names import as_spelled_in, folder_name_of_id
from qverdict.results.result_files import ResultFiles

_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=200)]


class _ResultFile(msgspec.Struct, kw_only=True):
    id: Annotated[_Name, expects("text that names this result")]
    task: Annotated[_Name, expects('the task\'s name, such as "CheckT1"')]
    chip: Annotated[_Name, expects("the chip's name")]
    target: Annotated[_Name, expects(HOW_TO_WRITE)]
    figures: Annotated[list[_Name], expects('a list of the image files beside it, such as ["t1.png"]')]
    judged_figure: Annotated[str, expects('one of the `figures`, such as "t1.png"')] = ""
    panel: Annotated[str, expects('the title of one panel of the figure, such as "qA1"', max_length=200)] = ""
    original_name: Annotated[str, expects("a file's name")] = ""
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


def read_result(files: ResultFiles, path: str) -> TaskResult:
    return with_figures_as_spelled(files, parse_result(files.text(path), path))


def with_figures_as_spelled(files: ResultFiles, result: TaskResult) -> TaskResult:
    """The result, with each figure under the name that its file has."""
    if all(map(files.is_file, result.figures)):
        return result
    # A record that was typed on macOS or Windows may spell a name in another case, or with other accents.
    beside = files.files_in(result.folder)
    found = {figure: as_spelled_in(figure, beside) or figure for figure in result.figures}
    return replace(
        result,
        figures=[found[figure] for figure in result.figures],
        listed_figures=tuple(found[figure] for figure in result.listed_figures),
    )


def parse_result(text: str, path: str) -> TaskResult:
    table = parse_json(text, path)
    if isinstance(table, dict):
        table = {key: _forgiving(key.lower(), value) for key, value in table.items()}
    file = build(_ResultFile, table, path, allow_extra_keys=True)
    target = Target.parse(file.target)
    if not target:
        raise Refusal(f"{path}: `target` must be {HOW_TO_WRITE}.")
    folder = str(PurePosixPath(path).parent)
    names = [_as_path(name) for name in file.figures]
    if outside := [str(name) for name in names if name.is_absolute() or ".." in name.parts or "\0" in str(name)]:
        raise Refusal(f"{path}: the figure {outside[0]} is outside the result's folder. Copy it beside {RESULT_FILE}.")
    figures = [f"{folder}/{name}" for name in names]
    judged = file.judged_figure and f"{folder}/{_as_path(file.judged_figure)}"
    if judged and judged not in figures:
        raise Refusal(
            f"{path}: `judged_figure` must be one of the `figures`. {suggestion(file.judged_figure, file.figures)}"
        )
    return TaskResult(
        id=file.id,
        task=file.task,
        chip=file.chip,
        target=target,
        status=file.status,
        finished_at=_parse_time(file.finished_at, path),
        folder=folder,
        figures=sorted(figures, key=lambda figure: figure == judged),
        message=file.message,
        run_parameters=file.run_parameters,
        fitted={name: Quantity.of(entry) for name, entry in file.output_parameters.items()},
        label=_parse_label(file.label, path),
        listed_figures=tuple(figures) if judged else (),
        original_name=file.original_name,
        panel=file.panel,
        fit_errors={name: error for name, entry in file.output_parameters.items() if (error := _error_in(entry))},
    )


def _error_in(entry: object) -> float | None:
    error = entry.get("error") if isinstance(entry, dict) else None
    return float(error) if is_number(error) and error > 0 else None


def _as_path(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))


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


def open_pictures(files: ResultFiles, result: TaskResult) -> list[Picture]:
    """The figures that a prompt shows, in the order of result.json."""
    paths = [path for path in result.listed_figures if path in result.shown_figures] or result.shown_figures
    return [prepare(files.figure(path, result.folder), path) for path in paths]


def result_folder(chip: str, task: str, result_id: str) -> str:
    return f"{TASK_RESULTS}/{chip}/{task}/{folder_name_of_id(result_id)}"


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


def is_in_qdash_order(result: TaskResult) -> bool:
    """Whether a result looks like one that was imported from QDash before `judged_figure` named its first figure."""
    stems = [PurePosixPath(figure).stem for figure in result.figures]
    return len(stems) > 1 and not result.listed_figures and stems == [f"figure-{n + 1}" for n in range(len(stems))]


@contextmanager
def editing(root: Path, result: TaskResult) -> Iterator[dict[str, Any]]:
    """A result.json as a table, which is written back if the block ends well.

    Keys that qverdict does not know stay, and so does a NaN, which only Python's own JSON keeps.
    """
    table = json.loads(read_text(root / result.path, result.path))
    yield table
    write_whole(root / result.path, f"{json.dumps(table, ensure_ascii=False, indent=2)}\n".encode(errors="replace"))


def encode_result(record: Mapping[str, Any], shown_as: str) -> bytes:
    """Refuses a record that could not be read back: one such file would block its whole task."""
    # Checked unindented first, since indenting deep lists multiplies their size.
    parse_result(decode_text(msgspec.json.encode(record), shown_as), shown_as)
    data = json_file_bytes(record)
    return decode_text(data, shown_as).encode()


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
