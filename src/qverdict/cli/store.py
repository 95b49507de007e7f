"""Commands that look after runs/."""

import click

from qverdict.cli import options
from qverdict.cli.output import show, show_json
from qverdict.wording import counted


@click.command(epilog="Example: qverdict sync")
@options.as_json
def sync(as_json: bool) -> None:
    """Exchange runs and verdicts with origin. Your own commits are never pushed."""
    store = options.history_here().store
    before = {folder.id for folder in store.folders()}
    store.sync()
    received = [folder.id for folder in store.folders() if folder.id not in before]
    show_json({"received": received}) if as_json else show(f"In step with origin; {counted(len(received), 'new run')}.")


@click.command(epilog="Example: qverdict verify")
@options.as_json
def verify(as_json: bool) -> None:
    """Recompute the hashes under runs/, and name each missing or altered file."""
    from qverdict.store import verification

    done = verification.verify(options.history_here().store)
    if as_json:
        show_json(done)
    else:
        totals = (
            f"{counted(done.runs, 'run')}, {counted(done.files, 'file')}, {counted(len(done.problems), 'problem')}."
        )
        show("\n".join([*done.problems, totals]))
    raise SystemExit(1 if done.problems else 0)
