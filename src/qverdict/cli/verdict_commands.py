"""Commands that record verdicts and labels."""

from typing import Any

import click

from qverdict.cli import options
from qverdict.cli.output import print_result
from qverdict.core.vocabulary import CATEGORIES, Category

_who_and_why = options.together(
    click.option("--note", metavar="N", help="Why."),
    click.option("--reviewer", metavar="NAME", help="Who says so. [default: Git's user.name]"),
    options.push,
    options.as_json,
)
_shared = options.together(
    click.argument("run"),
    click.argument("targets", metavar="TARGET...", nargs=-1, required=True),
    _who_and_why,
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


@click.command(epilog="Example: qverdict label t1-q04 t1-q07 --status SHORT_T1")
@click.argument("results", metavar="RESULT_ID...", nargs=-1, required=True)
@click.option("--status", metavar="CODE", required=True, help="The right status.")
@_who_and_why
def label(
    results: tuple[str, ...], status: str, note: str | None, reviewer: str | None, push: bool, as_json: bool
) -> None:
    """Give results their right status. This needs no run, and overrides any earlier label."""
    from qverdict.verdicts.comment_syntax import Labelling
    from qverdict.verdicts.given_labels import record_labels

    labelling = Labelling(options.split_at_commas(results), status, note)
    labels = record_labels(options.history_here(), labelling, reviewer, push=push)
    lines = [f"{given.reviewer} labels {given.figure.result_path} as {given.status}." for given in labels]
    print_result(labels, "\n".join(lines), as_json=as_json)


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
    from qverdict.records.subject_names import SubjectNames
    from qverdict.verdicts.comment_syntax import Judgment
    from qverdict.verdicts.judgments import record_judgment

    judgment = Judgment(category is None, options.split_at_commas(targets), category, status, note)
    events = record_judgment(options.history_here(), run, judgment, reviewer, push=push)
    plan, verb = events[0][0], "agrees" if judgment.agree else "disagrees"
    names = SubjectNames(plan.id, plan.subjects)
    lines = [f"{v.reviewer} {verb} with {names.name_of(subject)} of run {v.run}." for _, subject, v in events]
    print_result([verdict for _, _, verdict in events], "\n".join(lines), as_json=as_json)
