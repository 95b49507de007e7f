"""Commands that record verdicts."""

from typing import Any

import click

from qverdict.cli import options
from qverdict.cli.output import print_json, to_stdout
from qverdict.core.vocabulary import CATEGORIES, Category

_shared = options.together(
    click.argument("run"),
    click.argument("targets", metavar="TARGET...", nargs=-1, required=True),
    click.option("--note", metavar="N", help="Why."),
    click.option("--reviewer", metavar="NAME", help="Who says so. [default: Git's user.name]"),
    options.push,
    options.as_json,
)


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
    from qverdict.core.targets import Target
    from qverdict.verdicts.comment_syntax import Judgment
    from qverdict.verdicts.judgments import record_judgment

    chosen = tuple(dict.fromkeys(map(Target.typed, options.split_at_commas(targets))))
    judgment = Judgment(category is None, chosen, category, status, note)
    verdicts = record_judgment(options.history_here(), run, judgment, reviewer, push=push)
    if as_json:
        return print_json(verdicts)
    verb = "agrees" if judgment.agree else "disagrees"
    return to_stdout("\n".join(f"{v.reviewer} {verb} with {Target(v.target)} of run {v.run}." for v in verdicts))
