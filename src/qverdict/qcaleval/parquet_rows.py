"""The rows of a Parquet file, each measured before it is unpacked. A few bytes of such a file can hold gigabytes."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.compute
import pyarrow.parquet

from qverdict.core import limits
from qverdict.core.errors import Refusal

# About what an item of a list takes in Python, beyond its content.
_ITEM_BYTES = 200


def measured_rows(path: Path, wanted: Sequence[str], announce: Callable[[int], None]) -> Iterator[tuple[Any, int]]:
    """Each row of the wanted columns, in Arrow's form, with its unpacked size. Their number is announced first."""
    with path.open("rb") as file:
        metadata = pyarrow.parquet.read_metadata(file)
        announce(metadata.num_rows)
        columns = [at for at, column in enumerate(metadata.schema) if column.path.partition(".")[0] in wanted]
        groups = [[metadata.row_group(n).column(at) for at in columns] for n in range(metadata.num_row_groups)]
        _check_groups(path, groups)
        for number, chunks in enumerate(groups):
            # A repeated value is stored once, and stays so in a dictionary. Arrow makes none of a delta encoding, so a
            # group with one is read by rows. Any other is read whole, since each batch would copy its dictionaries.
            as_dictionaries = [at for at, chunk in zip(columns, chunks, strict=True) if not _is_delta(chunk)]
            at_once = limits.QCALEVAL_ROWS if as_dictionaries == columns else 1
            table = pyarrow.parquet.ParquetFile(file, metadata=metadata, read_dictionary=as_dictionaries)
            for batch in table.iter_batches(at_once, [number], list(wanted), use_threads=False):
                for row in (batch.slice(at, 1) for at in range(batch.num_rows)):
                    yield row, sum(map(_unpacked_size, row.columns))


def _is_delta(chunk: Any) -> bool:
    return any(encoding.startswith("DELTA") for encoding in chunk.encodings)


def _check_groups(path: Path, groups: list[list[Any]]) -> None:
    if sum(chunk.num_values for chunks in groups for chunk in chunks) > limits.QCALEVAL_VALUES:
        raise Refusal(f"{path}: holds more than the limit of {limits.QCALEVAL_VALUES:,} values. Import a part.")
    if any(sum(chunk.total_uncompressed_size for chunk in chunks) > limits.QCALEVAL_GROUP_BYTES for chunks in groups):
        raise Refusal(
            f"{path}: a row group is over the limit of {limits.megabytes(limits.QCALEVAL_GROUP_BYTES)} once unpacked. "
            "Write the file again with a smaller `row_group_size`."
        )


def _unpacked_size(array: Any) -> int:
    if isinstance(array, pyarrow.DictionaryArray):
        lengths = pyarrow.compute.binary_length(array.dictionary).take(array.indices)
        return sum(filter(None, lengths.to_pylist()))
    if isinstance(array, pyarrow.StructArray):
        return sum(map(_unpacked_size, array.flatten()))
    if isinstance(array, pyarrow.ListArray | pyarrow.LargeListArray | pyarrow.FixedSizeListArray):
        items = array.flatten()
        return _ITEM_BYTES * len(items) + _unpacked_size(items)
    return int(array.nbytes)
