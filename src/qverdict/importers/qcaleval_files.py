"""Finds and reads the files of a local copy of QCalEval: Parquet, as it is published, or JSON."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from qverdict import limits
from qverdict.errors import Refusal, listed
from qverdict.files import read_bytes, read_text
from qverdict.task_results.qcaleval import Tolerance

R = TypeVar("R", bound=msgspec.Struct)

CONFIG_FILE = "experiment_config.json"
_TABLE_SUFFIXES = (".parquet", ".jsonl", ".json")
_ROWS_AT_ONCE = 16


class Family(msgspec.Struct):
    q6_status_mapping: dict[str, Any] = {}
    q5_scoring: dict[str, Tolerance] = {}


@dataclass(frozen=True)
class Copy:
    test: list[Path]
    fewshot: list[Path]
    config: Path | None


def find_copy(path: Path) -> Copy:
    """`path` is the data set's folder, or the file of its test split."""
    if not path.exists():
        raise Refusal(f"{path}: does not exist. Name the folder that holds your copy of QCalEval.")
    top = path if path.is_dir() else path.parent
    # Hugging Face keeps splits in data/, and the other files above it.
    folders = [top, top / "data", *([top.resolve().parent] if top.resolve().name == "data" else [])]
    files = [file for folder in folders for file in sorted(folder.glob("*")) if file.is_file()]

    def split(name: str) -> list[Path]:
        """In one format only, so that a copy with a converted file beside the original is not read twice."""
        named = [file for file in files if file.name.lower().startswith(name)]
        found = ([file for file in named if file.suffix.lower() == suffix] for suffix in _TABLE_SUFFIXES)
        return next(filter(None, found), [])

    test = split("test") if path.is_dir() else [path]
    if not test:
        held = f", only {listed(file.name for file in files)}" if files else ""
        raise Refusal(f"{path}: holds no test*.parquet or test*.jsonl{held}. Name the file of the test split.")
    return Copy(test, split("fewshot"), next((file for file in files if file.name == CONFIG_FILE), None))


def tolerances_by_type(config: Path) -> dict[str, dict[str, Tolerance]]:
    try:
        families = msgspec.json.decode(read_text(config, str(config)), type=dict[str, Family])
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{config}: is not QCalEval's configuration ({error}). Download it again.") from error
    return {kind: family.q5_scoring for family in families.values() for kind in family.q6_status_mapping}


def read_rows(paths: Sequence[Path], kind: type[R]) -> Iterator[tuple[R, Path, str]]:
    """Each row, with its file and its place as messages show it."""
    count = 0
    for path in paths:
        for number, table in enumerate(_parquet(path) if path.suffix.lower() == ".parquet" else _json(path), 1):
            if (count := count + 1) > limits.QCALEVAL_ROWS:
                raise Refusal(f"{path}: has more than the limit of {limits.QCALEVAL_ROWS:,} rows. Import a part.")
            where = f"{path}, row {number}"
            try:
                yield msgspec.convert(table, kind), path, where
            except msgspec.ValidationError as error:
                raise Refusal(f"{where}: is not in QCalEval's schema ({error}). Mend that column.") from error


def image_bytes(cell: str | dict[str, Any], table: Path, where: str) -> bytes:
    """From `{bytes, path}` or a path. In JSON the bytes are base64."""
    data, name = (cell.get("bytes"), cell.get("path")) if isinstance(cell, dict) else (None, cell)
    try:
        if data:
            data = base64.b64decode(data, validate=True) if isinstance(data, str) else data
            if isinstance(data, bytes) and len(data) <= limits.FIGURE_BYTES:
                return data
        elif isinstance(name, str) and (table.parent / name).resolve().is_relative_to(table.parent.resolve()):
            return read_bytes(table.parent / name, f"{where}: the image {name}", limits.FIGURE_BYTES)
    except ValueError:
        pass
    raise Refusal(
        f"{where}: an image must be its bytes (base64 in JSON; at most {limits.megabytes(limits.FIGURE_BYTES)}), "
        f"or the path of a file in {table.parent}. Mend `images`."
    )


def _json(path: Path) -> list[Any]:
    data = read_bytes(path, str(path), limits.QCALEVAL_JSON_BYTES).removeprefix(b"\xef\xbb\xbf")
    try:
        values = msgspec.json.Decoder().decode_lines(data)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{path}: is not JSON Lines or a JSON list ({error}). Save it again as UTF-8.") from error
    return [row for value in values for row in (value if isinstance(value, list) else [value])]


def _parquet(path: Path) -> Iterator[Any]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError as error:
        raise Refusal(
            f'{path}: reading Parquet needs an extra. Run `pip install ".[parquet]"` in qverdict\'s clone.'
        ) from error
    try:
        with path.open("rb") as file:
            for batch in pyarrow.parquet.ParquetFile(file).iter_batches(_ROWS_AT_ONCE):
                yield from batch.to_pylist()
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise Refusal(
            f"{path}: is not a whole Parquet file ({error}). Download it again; in a Git clone, run `git lfs pull`."
        ) from error
