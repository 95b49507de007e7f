"""Reads a table as spreadsheets save it: .xlsx or CSV, under a title, with any separator and either decimal mark."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import read_bytes
from qverdict.core.numerals import plain_text, read_measured, with_exponent
from qverdict.core.units import is_unit_like
from qverdict.core.wording import listed, suggestion
from qverdict.importers.workbook import NumberCell, worksheets

HeaderScore = Callable[[Sequence[str]], int]  # 0 for a line that is no header

_SEPARATORS = ",;\t|"
_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
_UNSEEN = dict.fromkeys(map(ord, "\0\x1a\u200b\u200e\u200f\u2060\ufeff"))
_HEADER_LINES = 50
_NO_VALUE = re.compile(r"[-–—?]*|#?n/?a|nan|null|none", re.IGNORECASE)
_NUMBER = re.compile(r"([+-]?)([0-9][0-9.,' ’]*(?<=[0-9.])|[.,][0-9]+)([eE][+-]?[0-9]{1,2})?\s*(.*)")
_ERROR = r"(?:±|\+/?-) ?[0-9][0-9.,]*+(?:[eE][+-]?[0-9]+)?+"
_WITH_ERROR = re.compile(
    rf"\((.*?[0-9]) ?{_ERROR} ?\)(.*)|(.*?[0-9])(?: ?{_ERROR}|\([0-9]+\))(.*)|(.*?) ?{_ERROR} ?\S*"
)
_LONGEST_NUMBER = 100
_EITHER_WAY = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_MARK_NAMES = {".": "point", ",": "comma"}


@dataclass(frozen=True)
class SheetRow:
    """One row of a sheet, with its line in the file."""

    line: int
    cells: list[str]  # empty where a spreadsheet says "no value"

    def cell(self, index: int | None) -> str:
        return self.cells[index] if index is not None and index < len(self.cells) else ""


@dataclass(frozen=True)
class Sheet:
    """A table from a spreadsheet: its header, and the rows below that."""

    separator: str  # empty for a workbook
    header: SheetRow
    rows: list[SheetRow]


def read_sheet(path: Path, encoding: str, header_score: HeaderScore, sheet_name: str | None = None) -> Sheet | None:
    """Reads a CSV or .xlsx file. None if no line near the top is a header."""
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise Refusal(f"{path}: is a workbook of a kind that is not read. Save it as .xlsx, or as CSV UTF-8.")
    data = read_bytes(path, str(path), limits.LABELS_BYTES)
    if path.suffix.lower() in _WORKBOOKS:
        return _read_workbook(data, path, header_score, sheet_name)
    if sheet_name:
        raise Refusal(f"{path}: is no workbook, and so has no sheets. Leave out --sheet.")
    try:
        text = data.decode(encoding)
    except LookupError as error:
        raise Refusal(f"--encoding {encoding}: is unknown. Name one such as cp1252, cp932 or utf-16.") from error
    except UnicodeError as error:
        raise Refusal(
            f"{path}: is not {encoding} text. Save it as CSV UTF-8, or name its encoding with --encoding, "
            "such as cp1252, cp932 or utf-16."
        ) from error
    return _read_csv(io.StringIO(text.removeprefix("\ufeff"), newline=None), path, header_score)


def _read_csv(lines: Iterator[str], path: Path, header_score: HeaderScore) -> Sheet | None:
    top = list(islice(lines, _HEADER_LINES))
    scores = {}
    for skipped, line in enumerate(top):
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                scores[skipped, separator] = _score(cells, header_score)
    if not any(scores.values()):
        return None
    skipped, separator = max(scores, key=scores.__getitem__)
    return _sheet(_csv_rows(chain(top[skipped:], lines), skipped, separator, path), separator, path)


def _csv_rows(lines: Iterable[str], skipped: int, separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    # An open quote would swallow the rest of the file. Then this last line is swallowed too, which shows it.
    reader = csv.reader(chain(lines, ["\n", "\n"]), delimiter=separator, skipinitialspace=True)
    line, cells = skipped + 1, [""]
    with suppress(csv.Error):
        for cells in reader:
            yield line, cells
            start, line = line, skipped + reader.line_num + 1
        if not cells:
            return
        line = start
    raise Refusal(f'{path}:{line}: a cell never ends, or is too long. Close its quote with `"`.')


def _read_workbook(data: bytes, path: Path, header_score: HeaderScore, wanted: str | None) -> Sheet | None:
    with worksheets(data, path) as sheets:
        if wanted and wanted not in sheets:
            raise Refusal(f"{path}: has no sheet called {wanted}. {suggestion(wanted, sheets)}")
        tables = {}
        for name in [wanted] if wanted else sheets:
            top = list(islice(sheets[name], _HEADER_LINES))
            scores = [_score(cells, header_score) for cells in top]
            if any(scores):
                skipped = scores.index(max(scores))
                tables[name] = enumerate(chain(top[skipped:], sheets[name]), skipped + 1)
            if len(tables) > 1:
                raise Refusal(f"{path}: several sheets may hold labels. Choose one with --sheet: {listed(sheets)}.")
        return _sheet(tables.popitem()[1], "", path) if tables else None


def _score(cells: Sequence[str], header_score: HeaderScore) -> int:
    return header_score([_cleaned(cell) for cell in cells[: limits.LABELS_COLUMNS]])


def _sheet(numbered: Iterator[tuple[int, list[str]]], separator: str, path: Path) -> Sheet:
    """The table whose header is the first of these rows."""
    line, headings = next(numbered)
    if any(headings[limits.LABELS_COLUMNS :]):
        raise Refusal(f"{path}:{line}: is over the limit of {limits.LABELS_COLUMNS:,} columns. Remove those of no use.")
    header = SheetRow(line, [_cleaned(cell) for cell in headings[: limits.LABELS_COLUMNS]])
    rows, cell_count, heading_text = list[SheetRow](), 0, "".join(header.cells)
    for line, cells in numbered:
        is_filled = any(cells)
        cell_count += max(len(cells), len(header.cells) if is_filled else 1)
        if cell_count > limits.LABELS_CELLS:
            raise Refusal(
                f"{path}:{line}: is over the limit of {limits.LABELS_CELLS:,} cells. Delete the empty rows and the "
                "columns of no use, or split the file."
            )
        if not is_filled:
            continue
        row = SheetRow(line, [cell and _cleaned(cell) for cell in cells])
        is_comment = row.cells[0].startswith("#") and not any(row.cells[1:])
        # Sheets that were pasted together repeat the header.
        if any(row.cells) and not is_comment and "".join(row.cells) != heading_text:
            rows.append(row)
        if len(rows) > limits.LABELS_ROWS:
            raise Refusal(f"{path}:{line}: is over the limit of {limits.LABELS_ROWS:,} rows. Split the file.")
    return Sheet(separator, header, rows)


def _cleaned(cell: str) -> str:
    if isinstance(cell, NumberCell):
        return cell
    text = plain_text(cell).translate(_UNSEEN).strip()
    # Both are ways to tell a spreadsheet that a cell is text.
    if text.startswith(("=", "'")):
        text = re.sub(r"""^="(.*)"$|^'(.*?)'?$""", r"\1\2", text)
    return "" if _NO_VALUE.fullmatch(text) else text


class NumberReader:
    """Reads numbers by the decimal mark that the user names, else by the one that the sheet's other numbers show."""

    def __init__(self, cells: Iterable[str], separator: str, named_mark: str | None) -> None:
        typed = {cell for cell in cells if not isinstance(cell, NumberCell)}
        shown = {mark for cell in typed if (parts := _parts(cell)) and (mark := _evident_mark(parts[2]))}
        # Semicolons are what a spreadsheet with decimal commas writes.
        usual = None if separator == ";" or shown else "."
        self._named = named_mark
        self._mark = named_mark or (shown.pop() if len(shown) == 1 else usual)
        self._is_assumed = not named_mark and usual is not None

    def read(self, cell: str) -> tuple[float, str] | None:
        """The value and its unit, or None for a cell that is no number. Raises ValueError for an ambiguous one."""
        if isinstance(cell, NumberCell):
            number = read_measured(cell)
            return number and (int(number[0]) if re.match(r"-?[0-9]{1,15}(?![0-9.e])", cell) else number[0], number[1])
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
    """A cell's sign, digits, exponent and unit. An error, as in `61.4 ± 0.9 μs`, is left out."""
    if len(cell) > _LONGEST_NUMBER:
        return None
    text = with_exponent(cell)
    # In `6.1 ± 0.2 × 10^4`, the power may be of both.
    if re.match(r"[^eE]*(±|\+/?-) ?[0-9.,]+[eE]\+?[0-9]", text):
        return None
    if measured := _WITH_ERROR.fullmatch(text):
        text = "".join(measured.groups(""))
    parts = _NUMBER.fullmatch(text)
    return parts if parts and (not parts[4] or is_unit_like(parts[4])) else None


def _evident_mark(digits: str) -> str | None:
    marks = re.findall("[.,]", digits)
    if not marks or _EITHER_WAY.fullmatch(digits):
        return None
    # A mark that repeats can only group thousands.
    return str(marks[-1]) if marks.count(marks[-1]) == 1 else {".": ",", ",": "."}[marks[-1]]
