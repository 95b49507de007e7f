"""Commands that record verdicts."""

from typing import Any

import click

from qverdict.cli import options
from qverdict.cli.output import show, show_json
from qverdict.vocabulary import CATEGORIES, Category


def _shared(command: options.Command) -> options.Command:
    for option in (
        options.as_json,
        options.push,
        click.option("--reviewer", metavar="NAME", help="Who says so. [default: Git's user.name]"),
        click.option("--note", metavar="N", help="Why."),
        click.argument("targets", metavar="TARGET...", nargs=-1, required=True),
        click.argument("run"),
    ):
        command = option(command)
    return command


@click.command(epilog="Example: qverdict agree latest Q04 Q05")
@_shared
def agree(**given: Any) -> None:
    """Record that evaluations are right. This confirms their status as a label."""
    _record(None, None, **given)


@click.command(epilog="Example: qverdict disagree latest Q07 --category diagnosis --status SHORT_T1")
@_shared
@click.option("--category", type=click.Choice(CATEGORIES, case_sensitive=False), required=True, help="What is wrong.")
@click.option("--status", metavar="CODE", help="The right status, which becomes a label.")
def disagree(**given: Any) -> None:
    """Record that evaluations are wrong."""
    _record(**given)


def _record(
    category: Category | None,
    status: str | None,
    *,
    run: str,
    targets: tuple[str, ...],
    note: str | None,
    reviewer: str | None,
    push: bool,
    as_json: bool,
) -> None:
    from qverdict.reviews.commands import Judgment
    from qverdict.reviews.recording import record_judgment
    from qverdict.targets import target_label, typed_target

    chosen = tuple(dict.fromkeys(map(typed_target, options.split_at_commas(targets))))
    judgment = Judgment(category is None, chosen, category, status, note)
    verdicts = record_judgment(options.history_here(), run, judgment, reviewer, push=push)
    if as_json:
        return show_json(verdicts)
    verb = "agrees" if judgment.agree else "disagrees"
    return show("\n".join(f"{v.reviewer} {verb} with {target_label(v.target)} of run {v.run}." for v in verdicts))
