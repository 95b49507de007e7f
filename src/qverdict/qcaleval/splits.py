"""The rows of one split of QCalEval, from Parquet or JSON, read within bounds on memory."""

import base64
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import read_bytes
from qverdict.core.json_size import check_value_count
from qverdict.core.limits import megabytes

R = TypeVar("R", bound=msgspec.Struct)
_IMPORT_A_PART = "Import a part."


class SplitSize:
    """A running total over a split, which is refused once it passes its limit."""

    def __init__(self, limit: int, shown: str) -> None:
        self._left, self._shown = limit, shown

    @classmethod
    def of_bytes(cls, limit: int, what: str) -> "SplitSize":
        return cls(limit, f"{megabytes(limit)} {what}")

    def add(self, amount: int, where: object) -> None:
        self._left -= amount
        if self._left < 0:
            raise Refusal(f"{where}: the split has more than the limit of {self._shown}. {_IMPORT_A_PART}")


def read_rows(paths: Sequence[Path], kind: type[R]) -> Iterator[tuple[R, Path, str]]:
    """Each row, with its file and its place as messages show it."""
    rows = SplitSize(limits.QCALEVAL_ROWS, f"{limits.QCALEVAL_ROWS:,} rows")
    unpacked = SplitSize.of_bytes(limits.QCALEVAL_SPLIT_BYTES, "once unpacked")
    for path in paths:
        is_parquet = path.suffix.lower() == ".parquet"
        tables = _parquet(path, kind.__struct_fields__, rows, unpacked) if is_parquet else _json(path, rows)
        for number, table in enumerate(tables, 1):
            where = f"{path}, row {number}"
            try:
                yield msgspec.convert(table, kind), path, where
            except msgspec.ValidationError as error:
                raise Refusal(f"{where}: is not in QCalEval's schema ({error}). Mend that column.") from error


def image_bytes(cell: str | dict[str, Any], table: Path, where: str) -> bytes:
    """The image in a cell, which is `{bytes, path}` or a path. In JSON the bytes are base64."""
    data, name = (cell.get("bytes"), cell.get("path")) if isinstance(cell, dict) else (None, cell)
    try:
        if data:
            data = base64.b64decode(data, validate=True) if isinstance(data, str) else data
            if isinstance(data, bytes) and len(data) <= limits.FIGURE_BYTES:
                return data
        elif _is_path_under(name, table.parent):
            return read_bytes(table.parent / str(name), f"{where}: the image {name}", limits.FIGURE_BYTES)
    except ValueError:
        pass
    raise Refusal(
        f"{where}: an image must be its bytes (base64 in JSON; the limit is {megabytes(limits.FIGURE_BYTES)}), "
        f"or the path of a file in {table.parent}. Mend `images`."
    )


def _is_path_under(name: object, folder: Path) -> bool:
    """Bare base64 in the place of a path is too long to be one, or to be shown in a message."""
    return isinstance(name, str) and len(name) < 1000 and (folder / name).resolve().is_relative_to(folder.resolve())


def _json(path: Path, rows: SplitSize) -> Iterator[Any]:
    data = read_bytes(path, str(path), limits.QCALEVAL_JSON_BYTES).removeprefix(b"\xef\xbb\xbf")
    check_value_count(data, limits.QCALEVAL_VALUES, str(path), _IMPORT_A_PART)
    try:
        # A raw value is only a view of the file's bytes, so one row at a time is in memory beside them.
        lines = msgspec.json.Decoder(msgspec.Raw).decode_lines(data)
        texts = [text for line in lines for text in _items(line)]
        rows.add(len(texts), path)
        yield from map(msgspec.json.decode, texts)
    except (ValueError, RecursionError) as error:
        raise Refusal(
            f"{path}: is not JSON Lines or a JSON list ({error}). Save it as UTF-8, with no comments or final commas."
        ) from error


def _items(value: msgspec.Raw) -> list[msgspec.Raw]:
    return msgspec.json.decode(value, type=list[msgspec.Raw]) if memoryview(value)[0] == ord("[") else [value]


def _parquet(path: Path, wanted: Sequence[str], rows: SplitSize, unpacked: SplitSize) -> Iterator[Any]:
    try:
        import pyarrow

        from qverdict.qcaleval.parquet_rows import measured_rows
    except ImportError as error:
        raise Refusal(
            f'{path}: reading Parquet needs an extra. Run `pip install ".[parquet]"` in qverdict\'s clone.'
        ) from error
    too_large = Refusal(
        f"{path}: a row is over the limit of {megabytes(limits.QCALEVAL_GROUP_BYTES)} once unpacked. Leave it out."
    )
    try:
        for row, size in measured_rows(path, wanted, lambda count: rows.add(count, path)):
            if size > limits.QCALEVAL_GROUP_BYTES:
                raise too_large
            unpacked.add(size, path)
            yield from row.to_pylist()
    except MemoryError as error:
        raise too_large from error
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise Refusal(
            f"{path}: is not a whole Parquet file ({error}). Download it again; in a Git clone, run `git lfs pull`."
        ) from error
