"""The command that hands a run to other tools."""

from pathlib import Path

import click

from qverdict.cli import options
from qverdict.cli.output import save, say, show_json
from qverdict.wording import counted


@click.command(epilog="Example: qverdict export latest --format csv --out t1.csv")
@click.argument("run")
@click.option(
    "--format",
    "kind",
    type=click.Choice(["csv", "qcaleval"], case_sensitive=False),
    default="csv",
    show_default=True,
    help="The kind of file.",
)
@click.option("--decimal-comma", is_flag=True, help="Write 1,5 and separate by `;`, as Excel does in much of Europe.")
@options.out_file
@options.as_json
def export(run: str, kind: str, decimal_comma: bool, out: Path | None, as_json: bool) -> None:
    """Write a run as a table for a spreadsheet, or as the file that QCalEval's judge reads. Prints it without --out."""
    import json

    from qverdict import exports
    from qverdict.analysis.rows import rows_of

    history = options.history_here()
    stored = history.load(run)
    report = history.report(stored)
    document: object
    if kind == "csv":
        document = rows = rows_of(report)
        data = exports.as_csv(rows, decimal_comma=decimal_comma)
    else:
        document = exports.for_qcaleval_judge(stored)
        # ASCII, because the judge opens the file in the system's own encoding.
        data = f"{json.dumps(document, indent=2)}\n".encode("ascii")
    if report.totals.unfinished:
        say(f"Warning: the run lacks {counted(report.totals.unfinished, 'answer')}; `qverdict retry` asks for them.")
    if out:
        save(out, data, as_json=as_json)
    elif as_json:
        show_json(document)
    else:
        click.echo(data, nl=False)
