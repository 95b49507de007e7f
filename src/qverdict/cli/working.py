"""The request summary, the question, and the progress bar."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

from qverdict.cli.output import say
from qverdict.errors import Refusal, listed
from qverdict.evaluation.asking import Progress
from qverdict.evaluation.work import RunSummary, Work, stoppable
from qverdict.targets import target_label
from qverdict.wording import counted

_LOG_SECONDS = 15


def confirm(work: Work, *, yes: bool, connect: bool = True) -> None:
    summaries = work.summary()
    for summary in summaries:
        say("\n".join(_described(summary)))
    asked, reused = sum(summary.asked for summary in summaries), sum(summary.reused for summary in summaries)
    if len(summaries) > 1:
        say(f"In all: {counted(asked, 'call')} to ask, {counted(reused, 'answer')} to reuse.")
    if (asked or reused) and not yes and not sys.stdin.isatty():
        raise Refusal("There is no terminal to confirm on. Pass --yes to go ahead.")
    if connect:
        work.connect()
    try:
        if (asked or reused) and not yes:
            click.confirm("Go ahead?", default=True, abort=True, err=True)
    except click.Abort as abort:
        raise Refusal("Not confirmed, so nothing was asked and nothing changed.") from abort


def carry_out(work: Work) -> None:
    with stoppable(), progress_bar("Asking", "calls") as progress:
        work.carry_out(progress)


def _described(summary: RunSummary) -> Iterator[str]:
    plan = summary.plan
    knowledge, model = plan.knowledge, plan.settings.model
    repeats = f", {plan.settings.repeats} repeats" if plan.settings.repeats > 1 else ""
    yield f"{plan.task} on {plan.chip} ({plan.settings.examples}{repeats})"
    yield f"  Model      {model.title}" + (f" at {model.endpoint}" if model.endpoint else "")
    yield f"  Knowledge  {plan.origin if knowledge.folder else 'none yet, so four generic statuses are offered'}"
    if plan.origin.kind == "draft":
        yield f"  Statuses   {', '.join(knowledge.reference.codes)}"
        yield f"  Parameters {', '.join(parameter.name for parameter in knowledge.reference.parameters) or 'any'}"
        yield f"  Examples   {len(knowledge.examples)}"
    yield f"  Targets    {len(summary.targets)}" + (
        f": {listed(map(target_label, summary.targets))}" if summary.targets else ""
    )
    why = "; ".join(f"{count:,}: {reason}" for reason, count in summary.why_asked.items())
    yield f"  Calls      {summary.asked:,} to ask{f' ({why})' if why else ''}, {summary.reused:,} reused"
    if plan.settings.planner:
        yield f"  Planner    {plan.settings.planner.title}, about three more calls for each target"
    if summary.budget:
        yield f"  Tokens     {summary.budget}"
    yield from (f"  Skipped    {target_label(skipped.target)}: {skipped.reason}" for skipped in plan.skipped)
    yield from (f"  Warning    {warning}" for warning in knowledge.warnings)


@contextmanager
def progress_bar(doing: str, things: str) -> Iterator[Progress]:
    if not sys.stderr.isatty():
        logged_at = time.monotonic()

        def log(done: int, total: int) -> None:
            nonlocal logged_at
            if time.monotonic() - logged_at >= _LOG_SECONDS:
                logged_at = time.monotonic()
                say(f"{done:,} of {total:,} {things} done")

        yield log
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (doing, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn())
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
