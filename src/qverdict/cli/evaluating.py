"""Commands that call a model."""

import re
from typing import TYPE_CHECKING, Any

import click

from qverdict.cli import options
from qverdict.cli.output import say, show, show_json

if TYPE_CHECKING:
    from qverdict.evaluation.work import Work
    from qverdict.history import History
    from qverdict.store.records import Shard


@click.command(epilog="Example: qverdict evaluate CheckT1 --examples in-context --exclude Q07")
@click.argument("task")
@options.evaluation_settings
@options.draft
@click.option("--plan-only", is_flag=True, help="Commit the plan and ask nothing; `retry` then does the work.")
@options.yes
@options.as_json
def evaluate(task: str, draft: str | None, plan_only: bool, yes: bool, as_json: bool, **settings: Any) -> None:
    """Ask the six questions about the latest result of each target, and commit the run."""
    from qverdict.cli.working import carry_out, confirm
    from qverdict.evaluation.requests import prepare_evaluation

    history = options.history_here()
    work = prepare_evaluation(history, task, draft, options.options_from(settings))
    confirm(work, yes=yes, connect=not plan_only)
    work.commit_plans() if plan_only else carry_out(work)
    _report(history, work, None if plan_only else _shard(None), as_json)


@click.command(epilog="Example: qverdict retry latest --yes")
@click.argument("run")
@click.option("--shard", metavar="I/N", help="Only every Nth target, starting from the Ith.")
@options.allow_remote
@options.push
@options.yes
@options.as_json
def retry(run: str, shard: str | None, allow_remote: bool, push: bool, yes: bool, as_json: bool) -> None:
    """Finish a run with its own model: ask what is missing, failed, cut off or unreadable."""
    from qverdict.cli.working import carry_out, confirm
    from qverdict.evaluation.requests import prepare_retry

    history = options.history_here()
    work = prepare_retry(history, run, _shard(shard), allow_remote=allow_remote, push=push)
    confirm(work, yes=yes)
    carry_out(work)
    _report(history, work, _shard(shard), as_json)


@click.command(epilog="Example: qverdict cancel latest")
@click.argument("run")
@options.push
@options.as_json
def cancel(run: str, push: bool, as_json: bool) -> None:
    """Stop a run's unfinished evaluations, and commit what has arrived. `retry` takes it up again."""
    from qverdict.evaluation.cancelling import cancel_run

    history = options.history_here()
    report = history.report(cancel_run(history, run, push=push))
    totals = report.totals
    show_json(report) if as_json else show(
        f"Run {report.id} is {report.state}, with {totals.complete} of {totals.targets} complete."
    )


@click.command("try", epilog="Example: qverdict try my-branch")
@click.argument("source", metavar="SRC")
@click.option("--task", metavar="T", help="Only this one of the changed tasks.")
@options.evaluation_settings
@options.yes
@options.as_json
def try_draft(source: str, task: str | None, yes: bool, as_json: bool, **settings: Any) -> None:
    """Evaluate both sides of a draft, and say whether it helped. SRC is a Git ref, a folder or a zip.

    Exits 1 if the draft adds a false accept or breaks more than it fixes; `gate` in qverdict.toml changes that.
    """
    from qverdict.cli.comparison_view import show_comparison
    from qverdict.cli.working import carry_out, confirm
    from qverdict.evaluation.trial import Untested, prepare_trial

    history = options.history_here()
    trial = prepare_trial(history, source, task, options.options_from(settings))
    for note in trial.notes:
        say(f"Note: {note}") if trial.tasks or as_json else show(note)
    if trial.work:
        confirm(trial.work, yes=yes)
        carry_out(trial.work)
    outcomes = trial.outcomes(history)
    if as_json:
        show_json(outcomes)
    failed = False
    for outcome in outcomes:
        if isinstance(outcome, Untested):
            (say if as_json else show)(f"\n{outcome.task}. {outcome.headline}")
            continue
        if not as_json:
            show()
            show_comparison(outcome.only_differences())
        failures = outcome.gate_failures(history.workspace.config.gate)
        for failure in failures:
            say(f"Gate failed for {outcome.task}: {failure}.")
        failed = failed or bool(failures) or any(totals.unfinished for totals in outcome.totals.values())
    if trial.work:
        trial.work.push_if_asked()
    raise SystemExit(1 if failed else 0)


def _shard(typed: str | None) -> "Shard":
    from qverdict.store.records import Shard

    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", typed or "1/1")
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("write I/N with I from 1 to N, as in 2/4.", param_hint="--shard")
    return Shard(int(match[1]), int(match[2]))


def _report(history: "History", work: "Work", owed: "Shard | None", as_json: bool) -> None:
    from qverdict.cli.run_view import show_run

    run = history.load(work.plans[0].id)
    report = history.report(run)
    if as_json:
        show_json(report)
        for note in report.notes:
            say(f"Note: {note}")
    else:
        show()
        show_run(report)
    work.push_if_asked()
    raise SystemExit(1 if owed and run.unfinished_slots(owed) else 0)
