"""The commands that work on runs: `evaluate`, `retry`, `cancel` and `try`."""

import re
from typing import TYPE_CHECKING, Any

import click

from qverdict.cli import options
from qverdict.cli.output import print_result

if TYPE_CHECKING:
    from qverdict.records.run import Shard


@click.command(epilog="Example: qverdict evaluate CheckT1 --examples in-context --exclude Q07")
@click.argument("task")
@options.what_and_who
@options.prompt
@options.how_to_ask
@options.push
@options.draft
@click.option("--plan-only", is_flag=True, help="Commit the plan and ask nothing; `retry` then does the work.")
@options.yes
@options.as_json
def evaluate(
    task: str, draft: str | None, plan_only: bool, push: bool, yes: bool, as_json: bool, **settings: Any
) -> None:
    """Ask the six questions about the latest result of each target, and commit the run."""
    from qverdict.cli.terminal_supervisor import TerminalSupervisor
    from qverdict.runner.runs import Runner

    history = options.history_here()
    runner = Runner(history, TerminalSupervisor(history, yes=yes, as_json=as_json), push=push)
    (run,) = runner.evaluate([task], options.options_from(settings), draft, plan_only=plan_only)
    raise SystemExit(1 if run.owed_answers() and not plan_only else 0)


@click.command(epilog="Example: qverdict retry latest --yes")
@click.argument("run")
@click.option("--shard", metavar="I/N", help="Only every Nth target, starting from the Ith.")
@options.allow_remote
@options.push
@options.yes
@options.as_json
def retry(run: str, shard: str | None, allow_remote: bool, push: bool, yes: bool, as_json: bool) -> None:
    """Finish a run with its own model: ask what is missing, failed, cut off or unreadable."""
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
@options.push
@options.yes
@options.as_json
def try_source(source: str, task: str | None, push: bool, yes: bool, as_json: bool, **settings: Any) -> None:
    """Evaluate both sides of a draft, and say whether it helped. SRC is a Git ref, a folder or a zip.

    Exits 1 if the draft adds a false accept or breaks more than it fixes; `gate` in qverdict.toml changes that.
    """
    from qverdict.cli.terminal_supervisor import TerminalSupervisor
    from qverdict.knowledge.drafts import open_draft
    from qverdict.runner.trial import try_draft

    history = options.history_here()
    draft, supervisor = open_draft(history.workspace, source), TerminalSupervisor(history, yes=yes, as_json=as_json)
    trial = try_draft(history, draft, options.options_from(settings), supervisor, only_task=task, push=push)
    raise SystemExit(0 if trial.has_passed else 1)


def _shard(typed: str | None) -> "Shard":
    from qverdict.records.run import Shard

    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", typed or "1/1")
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("write I/N with I from 1 to N, as in 2/4.", param_hint="--shard")
    return Shard(int(match[1]), int(match[2]))
