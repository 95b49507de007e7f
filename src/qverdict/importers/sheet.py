"""Reads a table as spreadsheets save it: under a title, with any separator, and with either decimal mark."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import read_bytes

_SEPARATORS = ",;\t|"
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_HEADER_LINES = 50
_NO_VALUE = re.compile(r"[-–—?]*|#?n/?a|nan|null|none", re.IGNORECASE)
_NUMBER = re.compile(r"([+-]?)([0-9][0-9.,' ’]*(?<=[0-9.])|[.,][0-9]+)([eE][+-]?[0-9]{1,2})?\s*([^\s0-9.,+-]\S*)?")
_EITHER_WAY = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_MARK_NAMES = {".": "point", ",": "comma"}


@dataclass(frozen=True)
class SheetRow:
    """One row of a sheet, with its line in the file."""

    line: int
    cells: list[str]  # empty where a spreadsheet says "no value"


@dataclass(frozen=True)
class Sheet:
    """A table from a spreadsheet: its header, and the rows below that."""

    separator: str
    header: SheetRow
    rows: list[SheetRow]


def read_sheet(path: Path, encoding: str, is_header: Callable[[Sequence[str]], bool]) -> Sheet | None:
    """Reads a CSV file. None if no line near the top is a header."""
    if path.suffix.lower() in _WORKBOOKS:
        raise Refusal(f"{path}: is a workbook. Save the sheet as CSV UTF-8.")
    try:
        text = read_bytes(path, str(path), limits.LABELS_BYTES).decode(encoding)
    except LookupError as error:
        raise Refusal(f"--encoding {encoding}: is unknown. Name one such as cp1252, cp932 or utf-16.") from error
    except UnicodeError as error:
        raise Refusal(
            f"{path}: is not {encoding} text. Save it as CSV UTF-8, or name its encoding with --encoding, "
            "such as cp1252, cp932 or utf-16."
        ) from error
    lines = io.StringIO(text.removeprefix("\ufeff"), newline=None).readlines()
    for skipped, line in enumerate(lines[:_HEADER_LINES]):
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                if is_header([_cleaned(cell) for cell in cells]):
                    header, *rows = _rows(lines, skipped, separator, path)
                    # Sheets that were pasted together repeat it.
                    rows = [row for row in rows if "".join(row.cells) != "".join(header.cells)]
                    return Sheet(separator, header, rows)
    return None


def _rows(lines: Sequence[str], skipped: int, separator: str, path: Path) -> list[SheetRow]:
    # An open quote would swallow the rest of the file. Then this last line is swallowed too, which shows it.
    reader = csv.reader([*lines[skipped:], "\n", "\n"], delimiter=separator, skipinitialspace=True)
    rows, line, cells = list[SheetRow](), skipped + 1, [""]
    with suppress(csv.Error):
        for cells in reader:
            row = SheetRow(line, [_cleaned(cell) for cell in cells])
            if any(row.cells) and not (rows and row.cells[0].startswith("#") and not any(row.cells[1:])):
                rows.append(row)
            start, line = line, skipped + reader.line_num + 1
        if not cells:
            return rows
        line = start
    raise Refusal(f'{path}:{line}: a cell never ends, or is too long. Close its quote with `"`.')


def _cleaned(cell: str) -> str:
    visible = re.sub("[\0\x1a\u200b\ufeff]", "", unicodedata.normalize("NFKC", cell)).strip()
    # Both are ways to tell a spreadsheet that a cell is text.
    text = re.sub(r"""^="(.*)"$|^'(.*?)'?$""", r"\1\2", visible)
    return "" if _NO_VALUE.fullmatch(text) else text


class NumberReader:
    """Reads numbers by the decimal mark that the user names, else by the one that the sheet's other numbers show."""

    def __init__(self, cells: Iterable[str], separator: str, named_mark: str | None) -> None:
        shown = {mark for cell in cells if (parts := _parts(cell)) and (mark := _evident_mark(parts[2]))}
        # Semicolons are what a spreadsheet with decimal commas writes.
        usual = None if separator == ";" or shown else "."
        self._named = named_mark
        self._mark = named_mark or (shown.pop() if len(shown) == 1 else usual)
        self._is_assumed = not named_mark and usual is not None

    def read(self, cell: str) -> tuple[float, str] | None:
        """The value and its unit, or None for a cell that is no number. Raises ValueError for an ambiguous one."""
        if not (parts := _parts(cell)):
            return None
        sign, digits, exponent, unit = parts.groups("")
        if _EITHER_WAY.fullmatch(digits) and not exponent:
            if not self._mark or (self._is_assumed and "," in digits):
                raise ValueError(
                    f"`{cell}` could be {digits.replace(',', '.')} or {re.sub('[.,]', '', digits)}. "
                    "Pass --decimal point or --decimal comma."
                )
            mark = self._mark
        else:
            mark = self._named or _evident_mark(digits) or ("," if exponent and "," in digits else ".")
        whole, _, fraction = digits.partition(mark)
        if not re.fullmatch(r"([0-9]{0,15}|[0-9]{1,3}(\D[0-9]{3}){1,4})/[0-9]*", f"{whole}/{fraction}"):
            raise ValueError(f"`{cell}` is not a number with a decimal {_MARK_NAMES[mark]}. Type it again.")
        whole = re.sub(r"\D", "", whole)
        return (float(f"{sign}{whole}.{fraction}{exponent}") if fraction or exponent else int(sign + whole)), unit


def _parts(cell: str) -> re.Match[str] | None:
    return _NUMBER.fullmatch(cell.replace("−", "-"))


def _evident_mark(digits: str) -> str | None:
    marks = re.findall("[.,]", digits)
    if not marks or _EITHER_WAY.fullmatch(digits):
        return None
    # A mark that repeats can only group thousands.
    return str(marks[-1]) if marks.count(marks[-1]) == 1 else {".": ",", ",": "."}[marks[-1]]
