"""Printing. Results go to stdout and everything else to stderr; text from users and models stays text."""

import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from qverdict.errors import Refusal

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# GitHub Actions obeys a log line that starts with `::`, or holds `##[`.
_WORKFLOW_COMMAND = re.compile(r"(?<=##)(?=\[)|^(\s*:)(?=:)", re.MULTILINE)


def inert(text: str) -> str:
    return _WORKFLOW_COMMAND.sub(r"\1 ", _CONTROL_CHARACTERS.sub("\ufffd", text))


def show(text: str = "") -> None:
    click.echo(inert(text))


def say(text: str = "") -> None:
    click.echo(inert(text), err=True)


def show_json(document: object) -> None:
    import msgspec

    click.echo(msgspec.json.format(msgspec.json.encode(document)))


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.cells import cell_len

    cells = [[inert(" ".join(str("–" if cell is None else cell).split())) for cell in row] for row in rows]
    if sys.stdout.isatty():
        _show_fitted_table(headings, cells)
        return
    # One line a row, for grep; and quick at thousands of rows.
    lines = [list(headings), *cells] if any(headings) else cells
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    padded = ("  ".join(c + " " * (w - cell_len(c)) for c, w in zip(line, widths, strict=True)) for line in lines)
    show("\n".join(line.rstrip() for line in padded))


def _show_fitted_table(headings: Sequence[str], cells: list[list[str]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(Text(heading), overflow="fold", no_wrap=at == 0) for at, heading in enumerate(headings)]
    table = Table(*columns, box=None, pad_edge=False, show_header=any(headings))
    for row in cells:
        table.add_row(*map(Text, row))
    Console().print(table)


def save(path: Path, data: bytes, *, as_json: bool) -> None:
    """The file there may hold someone's edits, so it is never replaced."""
    from qverdict.files import write_whole

    if path.exists() and path.read_bytes() != data:
        raise Refusal(f"{path} already exists. Remove it, or name another file with --out.")
    write_whole(path, data)
    show_json({"path": str(path)}) if as_json else show(str(path))
