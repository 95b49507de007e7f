"""The command that moves old nights out of the checkout, and back."""

from datetime import datetime
from typing import TYPE_CHECKING

import click

from qverdict.cli import options
from qverdict.cli.output import check_can_ask, print_result, to_stderr
from qverdict.core.errors import Refusal
from qverdict.core.wording import counted

if TYPE_CHECKING:
    from qverdict.archiving.putting_away import ArchiveReport


@click.command(epilog="Example: qverdict archive --before 2026-09-01 --dry-run")
@click.option("--before", metavar="DAY", type=click.DateTime(["%Y-%m-%d"]), help="Archive what was measured earlier.")
@click.option(
    "--restore", metavar="WHAT", multiple=True, help="Bring back a day, a month, a year, a run, a result, or all."
)
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@options.yes
@options.as_json
def archive(before: datetime | None, restore: tuple[str, ...], dry_run: bool, yes: bool, as_json: bool) -> None:
    """Move old unlabelled nights out of the checkout. Git's history keeps them.

    Labels, verdicts, each target's latest result and all that they rest on stay. It commits, and pushes nothing.
    """
    from qverdict.archiving.putting_away import archive_nights
    from qverdict.archiving.way_back import restore_nights

    if bool(before) == bool(restore):
        raise click.UsageError("Give either --before or --restore.")
    if not before:
        restored = restore_nights(options.history_here(catches_up=not dry_run), restore, is_dry_run=dry_run)
        text = f"{'Would restore' if dry_run else 'Restored'} {restored}.{_how_to_share(restored.push)}"
        return print_result(restored, text, as_json=as_json)

    def confirm(report: "ArchiveReport") -> bool:
        if dry_run or yes:
            return not dry_run
        to_stderr(_account(report))
        check_can_ask()
        if not click.confirm("Archive them?", err=True):
            raise Refusal("Not confirmed, so nothing was archived.")
        return True

    report = archive_nights(options.workspace_here(), before.date(), confirm, takes_in=not dry_run)
    return print_result(report, _account(report), as_json=as_json)


def _account(report: "ArchiveReport") -> str:
    verb = "Archived" if report.is_done else "Would archive"
    lines = [f"{verb} {report.amount} from before {report.before}: {report.size / 1e6:,.1f} MB of the checkout."]
    if not (report.results or report.runs):
        lines = [f"Nothing from before {report.before} can be archived."]
    for noun, kept in (("result", report.results_kept), ("run", report.runs_kept)):
        lines += [f"  Kept, {counted(count, f'old {noun}')}: {why}" for why, count in kept.items()]
    return "\n".join([*lines, *report.notes]) + _how_to_share(report.push)


def _how_to_share(push: str | None) -> str:
    return f"\nTo share that, run `{push}`." if push else ""
