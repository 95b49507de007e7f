"""The commands that work on runs: `evaluate`, `retry`, `cancel` and `try`."""

import re
from typing import TYPE_CHECKING, Any

import click

from qverdict.cli import options
from qverdict.cli.output import print_errors, print_notes, print_result, to_stderr
from qverdict.core.wording import counted

if TYPE_CHECKING:
    from qverdict.records.run import Shard


_plan_only = click.option(
    "--plan-only", is_flag=True, help="Commit the plan and ask nothing; `retry` or `batch` then does the work."
)


@click.command(epilog="Example: qverdict evaluate CheckT1 --examples in-context --exclude Q07")
@click.argument("task", required=False)
@click.option(
    "--all", "every_task", is_flag=True, help="In place of TASK: every task's results that are not judged yet."
)
@click.option("--labelled", is_flag=True, help="Every result that has a label, on all chips and days.")
@options.what_and_who
@options.prompt
@options.how_to_ask
@options.push
@options.draft
@_plan_only
@options.yes
@options.as_json
def evaluate(
    task: str | None,
    every_task: bool,
    draft: str | None,
    plan_only: bool,
    push: bool,
    yes: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Ask the questions about the latest result of each target, and commit the run.

    Give --model several times for a run with each. `scores` then ranks them.
    """
    from qverdict.cli.terminal_supervisor import TerminalSupervisor, how_to_finish
    from qverdict.runner.planning import AllPlanned, plan_every_task, plan_runs
    from qverdict.runner.runs import Runner

    if bool(task) == every_task:
        raise click.UsageError("Name a TASK, or pass --all.")
    history, chosen = options.history_here(), options.options_from(settings)
    planned = AllPlanned(plan_runs(history, task, chosen, draft)) if task else plan_every_task(history, chosen, draft)
    print_notes(planned.passed_over)
    runner = Runner(history, TerminalSupervisor(history, yes=yes, as_json=as_json, as_list=every_task), push=push)
    runs = runner.evaluate_planned(planned.runs, plan_only=plan_only)
    if planned.already_judged:
        to_stderr(
            f"Already judged with these settings and this knowledge: {counted(planned.already_judged, 'result')}."
        )
    if plan_only and runs:
        to_stderr(how_to_finish([run.plan.id for run in runs]))
    if every_task and not (plan_only or draft or as_json):
        to_stderr(f"Next: qverdict {'scores' if chosen.selection.labelled else 'chip'}")
    print_errors(planned.problems)
    raise SystemExit(1 if planned.problems or (not plan_only and any(run.owed_answers() for run in runs)) else 0)


@click.command(epilog="Example: qverdict retry latest --yes")
@click.argument("run")
@click.option("--shard", metavar="I/N", help="Only every Nth target, starting from the Ith.")
@options.allow_remote
@options.push
@options.yes
@options.as_json
def retry(run: str, shard: str | None, allow_remote: bool, push: bool, yes: bool, as_json: bool) -> None:
    """Finish a run with its own model: ask what is missing, failed, cut off or unreadable.

    For the draft's run of a trial, it finishes both sides and their rechecks.
    """
    from qverdict.cli.terminal_supervisor import TerminalSupervisor
    from qverdict.runner.runs import Runner

    history = options.history_here()
    runner = Runner(history, TerminalSupervisor(history, yes=yes, as_json=as_json), push=push)
    part = _shard(shard)
    raise SystemExit(1 if runner.retry(run, part, allow_remote=allow_remote).owed_answers(part) else 0)


@click.command(epilog="Example: qverdict cancel latest")
@click.argument("run")
@options.push
@options.as_json
def cancel(run: str, push: bool, as_json: bool) -> None:
    """Stop a run's unfinished evaluations, and commit what has arrived. `retry` takes it up again."""
    from qverdict.runner.runs import Runner

    history = options.history_here()
    report = history.report(Runner(history, push=push).cancel(run))
    totals = report.totals
    print_result(
        report,
        f"Run {report.id} is {report.state}, with {totals.complete} of {totals.targets} complete.",
        as_json=as_json,
    )


@click.command("try", epilog="Example: qverdict try my-branch")
@click.argument("source", metavar="SRC")
@click.option("--task", metavar="T", help="Only this one of the changed tasks.")
@options.what_and_who
@options.how_to_ask
@click.option("--max-calls", metavar="N", type=click.IntRange(0), help="Make no more calls than this.")
@_plan_only
@options.push
@options.yes
@options.as_json
def try_source(
    source: str,
    task: str | None,
    max_calls: int | None,
    plan_only: bool,
    push: bool,
    yes: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Try a draft on the labelled set and the latest results, and say whether it helped.

    SRC is a Git ref, a folder or a zip. The status and the questions that the edit changes are asked, and --questions
    adds to them. Exits 1 if the gate fails: by default, if the draft adds a false accept or breaks more than it fixes.
    """
    from qverdict.cli.terminal_supervisor import TerminalSupervisor
    from qverdict.knowledge.drafts import open_draft
    from qverdict.runner.trial import try_draft

    history = options.history_here()
    draft = open_draft(history.workspace, source)
    supervisor = TerminalSupervisor(history, yes=yes, as_json=as_json, max_calls=max_calls, plan_only=plan_only)
    chosen = options.options_from(settings)
    trial = try_draft(history, draft, chosen, supervisor, only_task=task, push=push, plan_only=plan_only)
    raise SystemExit(0 if trial.has_passed or (plan_only and trial.comparisons) else 1)


def _shard(typed: str | None) -> "Shard":
    from qverdict.records.run import Shard

    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", typed or "1/1")
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("write I/N with I from 1 to N, as in 2/4.", param_hint="--shard")
    return Shard(int(match[1]), int(match[2]))
