"""The commands that look across runs: `results` and `scores`."""

import click

from qverdict.cli import options
from qverdict.cli.output import print_json, print_notes, to_stdout


@click.command(epilog="Example: qverdict results CheckT1 --chip 64Q-a")
@click.argument("task", required=False)
@click.option("--chip", metavar="C", help="Only this chip.")
@options.as_json
def results(task: str | None, chip: str | None, as_json: bool) -> None:
    """List the task results, with their ids and labels."""
    from qverdict.cli.terminal_reports import print_results
    from qverdict.labelled_set import list_results

    found = list_results(options.history_here(), task, chip)
    if as_json:
        print_json(found)
    else:
        print_results(found)


@click.command(epilog="Example: qverdict scores CheckT1")
@click.argument("task", required=False)
@click.option("--model", "models", metavar="NAME", multiple=True, help="Only these models.")
@options.as_json
def scores(task: str | None, models: tuple[str, ...], as_json: bool) -> None:
    """Rank the models on each task, over the labelled figures that all of them have judged. Calls no model."""
    from qverdict.cli.terminal_reports import print_text_table
    from qverdict.core.wording import judged_by
    from qverdict.scoreboard import scoreboards
    from qverdict.views import tables

    boards = scoreboards(options.history_here(), task)
    rows = [score for board in boards for score in board.scores(models)]
    if as_json:
        print_json(rows)
    elif scored := [row for row in rows if row.labelled]:
        print_text_table(tables.scores_table(scored))
        to_stdout(judged_by(row.title for row in scored))
    elif not rows:
        to_stdout("No run has judged a labelled figure yet. Label some, and run `qverdict evaluate --all --labelled`.")
    print_notes(dict.fromkeys(note for board in boards for note in (*board.notes, *board.gaps(models))))
