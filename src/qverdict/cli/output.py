"""Printing. Results go to stdout and everything else to stderr; text from users and models stays text."""

import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from qverdict.core.errors import Refusal
from qverdict.core.progress import Progress
from qverdict.core.wording import CONTROL_CHARACTERS

# GitHub Actions obeys a log line that starts with `::`, or holds `##[`.
_WORKFLOW_COMMAND = re.compile(r"(?<=##)(?=\[)|^(\s*:)(?=:)", re.MULTILINE)
_LOG_SECONDS = 15


def inert(text: str) -> str:
    return _WORKFLOW_COMMAND.sub(r"\1 ", CONTROL_CHARACTERS.sub("\ufffd", text))


def to_stdout(text: str = "") -> None:
    click.echo(inert(text))


def to_stderr(text: str = "") -> None:
    # Under a progress bar, rich stands in for stderr and prints above the bar. click alone would go round it.
    click.echo(inert(text), file=sys.stderr if hasattr(sys.stderr, "rich_proxied_file") else None, err=True)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        to_stderr(f"Note: {note}")


@contextmanager
def logged_as_notes() -> Iterator[None]:
    """Prints what the package logs, which is why some work is slow."""
    import logging

    class Notes(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            print_notes([record.getMessage()])

    logger, handler = logging.getLogger("qverdict"), Notes()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def print_errors(errors: Iterable[str]) -> None:
    for error in errors:
        to_stderr(f"Error: {error}")


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        to_stderr(f"Warning: {warning}")


def print_result(document: object, text: str, *, as_json: bool) -> None:
    """Prints a command's result: the document as JSON, or else the text."""
    if as_json:
        print_json(document)
    else:
        to_stdout(text)


def print_json(document: object) -> None:
    import msgspec

    click.echo(msgspec.json.format(msgspec.json.encode(document)))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.cells import cell_len

    cells = [[inert(" ".join(str("–" if cell is None else cell).split())) for cell in row] for row in rows]
    if sys.stdout.isatty():
        _show_fitted_table(headings, cells)
        return
    # One line a row, for grep; and quick at thousands of rows.
    lines = [list(headings), *cells] if any(headings) else cells
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    padded = ("  ".join(c + " " * (w - cell_len(c)) for c, w in zip(line, widths, strict=True)) for line in lines)
    to_stdout("\n".join(line.rstrip() for line in padded))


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
    """Writes a file that a user asked for. The file there may hold someone's edits, so it is never replaced."""
    from qverdict.core.files import write_whole

    if path.exists() and path.read_bytes() != data:
        raise Refusal(f"{path} already exists. Remove it, or name another file with --out.")
    write_whole(path, data)
    print_result({"path": str(path)}, str(path), as_json=as_json)


def check_can_ask(question: str = "") -> None:
    """`question` is for one that nothing else has shown."""
    if not sys.stdin.isatty():
        raise Refusal(f"{question} There is no terminal to confirm on. Pass --yes to go ahead.".lstrip())


def ask_to_go_ahead() -> None:
    try:
        click.confirm("Go ahead?", default=True, abort=True, err=True)
    except click.Abort as abort:
        raise Refusal("Not confirmed, so nothing was asked and nothing changed.") from abort


def confirm_download(question: str, *, yes: bool) -> None:
    """Raises Refusal unless the user allows it."""
    if yes:
        return to_stderr(f"{question} Yes, by --yes.")
    check_can_ask(question)
    if not click.confirm(question, default=True, err=True):
        raise Refusal("Not confirmed, so nothing was downloaded.")
    return None


@contextmanager
def progress_bar(doing: str, things: str) -> Iterator[Progress]:
    """Gives a function that shows progress: as a bar on a terminal, and in a log as a line now and then."""
    if not sys.stderr.isatty():
        logged_at = time.monotonic()

        def log(done: int, total: int) -> None:
            nonlocal logged_at
            if time.monotonic() - logged_at >= _LOG_SECONDS:
                logged_at = time.monotonic()
                to_stderr(f"{done:,} of {total:,} {things} done")

        yield log
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (doing, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn())
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
