"""`improve`: from the judge's mistakes to a proven draft."""

from typing import Any

import click

from qverdict.cli import options


@click.command(epilog="Example: qverdict improve CheckT1 --editor large")
@click.argument("task")
@options.once("--model", metavar="NAME", help="The judge, a model of qverdict.toml. [default: the first]")
@options.once("--editor", metavar="MODEL", help="The model that writes the edits. [default: the judge]")
@click.option(
    "--max-calls", metavar="N", type=click.IntRange(0), help="The most calls for the editor, the search and the proof."
)
@click.option("--branch", metavar="NAME", help="The draft branch to make. [default: improve-TASK-…]")
@options.allow_remote
@options.push
@options.yes
@options.as_json
def improve(task: str, yes: bool, as_json: bool, **settings: Any) -> None:
    """Have a model edit task.md from the judge's mistakes, and prove the edit on held-out figures.

    An edit that fixes more than it breaks there, and passes the gate, becomes a draft branch. Nothing is merged.
    """
    from qverdict.cli.terminal_search import TerminalSearch
    from qverdict.improving import improvement

    history = options.history_here()
    supervisor = TerminalSearch(history, yes=yes, as_json=as_json)
    done = improvement.improve(history, task, improvement.ImproveOptions(**settings), supervisor)
    raise SystemExit(0 if done.finished else 1)
