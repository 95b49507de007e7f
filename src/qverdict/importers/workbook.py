"""Reads the cells of an .xlsx file, row by row, as the text that a spreadsheet shows."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any
from warnings import catch_warnings

from qverdict.core import limits, units
from qverdict.core.errors import Refusal
from qverdict.core.numerals import all_digits

# What openpyxl lets through from a file that is not as it expects.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    SyntaxError,
    LookupError,
    TypeError,
    ValueError,
    RuntimeError,
)


class NumberCell(str):
    """A cell that the workbook holds as a number, so that its point is a decimal point whatever other cells have."""

    __slots__ = ()


@contextmanager
def worksheets(data: bytes, path: Path) -> Iterator[dict[str, Iterator[list[str]]]]:
    """The rows of each visible sheet, by its name, for the length of the block. Formulas give their saved values."""
    # It takes longer to import than a CSV file takes to read.
    import openpyxl

    # It warns of each feature that it would lose in saving, and nothing is saved.
    with catch_warnings(action="ignore", category=UserWarning):
        with _naming_damage(path):
            workbook = openpyxl.load_workbook(_unpacked(data, path), read_only=True, data_only=True, keep_links=False)
        with closing(workbook):
            yield {sheet.title: _rows(sheet, path) for sheet in workbook.worksheets if sheet.sheet_state == "visible"}


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise Refusal(
            f"{path}: is damaged, has a password, or is no .xlsx workbook. Save it again as .xlsx with no password, "
            "or as CSV UTF-8."
        ) from error


def _unpacked(data: bytes, path: Path) -> io.BytesIO:
    """The workbook as a zip with no compression and no pasted pictures, if it is within the limits."""
    cure, copy = "Save the sheet of labels alone, as CSV UTF-8.", io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as archive, zipfile.ZipFile(copy, "w") as plain:
        entries = {entry.filename: entry for entry in archive.infolist() if not entry.filename.startswith("xl/media/")}
        if (size := sum(entry.file_size for entry in entries.values())) > limits.LABELS_BYTES:
            most = limits.megabytes(limits.LABELS_BYTES)
            raise Refusal(f"{path}: unpacks to {limits.megabytes(size)}, over the limit of {most}. {cure}")
        elements = 0
        for name, entry in entries.items():
            with archive.open(entry) as file:
                content = file.read(entry.file_size)
            # A row is parsed whole, before its cells can be counted.
            elements += content.count(b"<") - content.count(b"</")
            if elements > limits.LABELS_CELLS:
                raise Refusal(f"{path}: is over the limit of {limits.LABELS_CELLS:,} cells. {cure}")
            plain.writestr(name, content)
    return copy


def _rows(sheet: Any, path: Path) -> Iterator[list[str]]:
    # The stated extent is often wrong: too small from some exporters, and a million rows after a column was coloured.
    sheet.reset_dimensions()
    with _naming_damage(path):
        for row in sheet.iter_rows():
            yield ["" if cell.value is None else _text(cell.value, cell.number_format) for cell in row]


def _text(value: object, number_format: str | None) -> str:
    if not units.is_number(value):
        return str(value)
    # A format can hold a unit: 0.995 is shown as 99.5%, or 61.4 as 61.4 μs.
    written = "".join(map("".join, re.findall(r'"([^"]*)"|\\(.)', (number_format or "").partition(";")[0]))).strip()
    if units.is_known(written):
        return NumberCell(f"{all_digits(value)} {written}")
    if "%" in (number_format or ""):
        return NumberCell(f"{all_digits(float(Decimal(repr(value)) * 100))}%")
    return NumberCell(all_digits(value))
