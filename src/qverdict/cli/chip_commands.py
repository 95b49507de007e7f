"""The morning's command: `chip`."""

import click

from qverdict.cli import options
from qverdict.cli.output import print_errors, print_json, print_notes, print_table, to_stdout


@click.command(epilog="Example: qverdict chip 64Q-a --markdown")
@click.argument("name", metavar="[CHIP]", required=False)
@options.as_json
@click.option("--markdown", "as_markdown", is_flag=True, help="Print Markdown, to post.")
def chip(name: str | None, as_json: bool, as_markdown: bool) -> None:
    """Show which qubits need attention: newly failing, still failing, recovered, stale or not judged.

    It calls no server. The first run in a clone is slower, while the learned judge studies the labelled figures.
    Without CHIP it shows every chip, and --json then prints a list if there are several.
    """
    from qverdict.chip_state import chip_reports
    from qverdict.views import chip_text

    if as_json and as_markdown:
        raise click.UsageError("Choose --json or --markdown.")
    # Markdown is made to be posted, so like a built site it leaves out what Git ignores.
    reports = chip_reports(options.history_here(), name, with_ignored=not as_markdown)
    if as_json:
        print_json(reports if len(reports) > 1 else reports[0])
    elif as_markdown:
        to_stdout("\n\n".join(map(chip_text.chip_markdown, reports)))
    else:
        for report in reports:
            to_stdout(f"{report.summary}\n")
            to_stdout("\n".join([*chip_text.grid_lines(report), "", chip_text.legend(report)]))
            for title, table in chip_text.listed_groups(report):
                to_stdout(f"\n{title}")
                print_table(table.headings, table.rows)
            to_stdout()
    print_notes(dict.fromkeys(note for report in reports for note in report.notes))
    problems = [problem for report in reports for problem in report.problems]
    print_errors(problems)
    raise SystemExit(1 if problems else 0)
