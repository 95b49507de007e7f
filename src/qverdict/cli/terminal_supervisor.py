"""The terminal's part in a run: the request summary, the question, the progress bar and the result."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from qverdict.cli.output import print_json, print_warnings, progress_bar, to_stderr, to_stdout
from qverdict.cli.terminal_reports import print_comparison, print_run
from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.targets import Target
from qverdict.core.wording import counted, listed
from qverdict.history import History
from qverdict.knowledge.drafts import Draft
from qverdict.models.caller import Progress, signals_cancel
from qverdict.records.run import StoredRun
from qverdict.runner.runs import RunCost
from qverdict.runner.trial import Trial, TrialSupervisor, UntestedTask


class TerminalSupervisor(TrialSupervisor):
    """Shows a person what the work will cost, asks for a yes, and prints what came of it."""

    def __init__(self, history: History, *, yes: bool, as_json: bool) -> None:
        self._history, self._yes, self._as_json = history, yes, as_json

    def see_plan(self, draft: Draft, untested: Sequence[UntestedTask], tested: Sequence[str]) -> None:
        super().see_plan(draft, untested, tested)
        notes = draft.notes + [warning for task in untested for warning in task.warnings]
        is_empty = not (untested or tested)
        if is_empty:
            notes.append(f"{draft.name} changes no task and no template.")
        for note in notes:
            if is_empty and not self._as_json:
                to_stdout(note)
            else:
                to_stderr(f"Note: {note}")

    def check(self, costs: Sequence[RunCost]) -> None:
        for cost in costs:
            to_stderr("\n".join(_described(cost)))
        if len(costs) > 1:
            asked, reused = sum(cost.asked for cost in costs), sum(cost.reused for cost in costs)
            to_stderr(f"In all: {counted(asked, 'call')} to ask, {counted(reused, 'answer')} to reuse.")
        if self._needs_a_yes(costs) and not sys.stdin.isatty():
            raise Refusal("There is no terminal to confirm on. Pass --yes to go ahead.")

    def confirm(self, costs: Sequence[RunCost]) -> None:
        try:
            if self._needs_a_yes(costs):
                click.confirm("Go ahead?", default=True, abort=True, err=True)
        except click.Abort as abort:
            raise Refusal("Not confirmed, so nothing was asked and nothing changed.") from abort

    @contextmanager
    def watching(self) -> Iterator[Progress]:
        with signals_cancel(), progress_bar("Asking", "calls") as progress:
            yield progress

    def see_runs(self, runs: Sequence[StoredRun]) -> None:
        for report in map(self._history.report, runs):
            if self._as_json:
                print_json(report)
                for note in report.notes:
                    to_stderr(f"Note: {note}")
            else:
                to_stdout()
                print_run(report)
        self._name_holds([run.plan.id for run in runs])

    def see_trial(self, trial: Trial) -> None:
        if self._as_json:
            print_json(trial.outcomes)
        for outcome in trial.outcomes:
            if isinstance(outcome, UntestedTask):
                write = to_stderr if self._as_json else to_stdout
                write(f"\n{outcome.task}. {outcome.headline}")
            elif not self._as_json:
                to_stdout()
                print_comparison(outcome.only_differences())
            for failure in trial.gate_failures.get(outcome.task, []):
                to_stderr(f"Gate failed for {outcome.task}: {failure}.")
        self._name_holds([run for comparison in trial.comparisons for run in (comparison.a, comparison.b)])

    def _name_holds(self, runs: Sequence[str]) -> None:
        standing = self._history.store.holds.standing()
        print_warnings(str(standing[run]) for run in runs if run in standing)

    def _needs_a_yes(self, costs: Sequence[RunCost]) -> bool:
        return not self._yes and any(cost.asked or cost.reused for cost in costs)


def _described(cost: RunCost) -> Iterator[str]:
    plan = cost.plan
    knowledge, model = plan.knowledge, plan.settings.model
    repeats = f", {plan.settings.repeats} repeats" if plan.settings.repeats > 1 else ""
    yield f"{plan.task} on {plan.chip} ({plan.settings.examples}{repeats})"
    yield f"  Model      {model.title}" + (f" at {model.endpoint}" if model.endpoint else "")
    yield f"  Knowledge  {plan.origin if knowledge.folder else 'none yet, so generic statuses are offered'}"
    if plan.origin.kind == "draft":
        yield f"  Statuses   {', '.join(knowledge.reference.codes)}"
        yield f"  Parameters {', '.join(parameter.name for parameter in knowledge.reference.parameters) or 'any'}"
        yield f"  Examples   {len(knowledge.examples)}"
    names = f": {listed(map(Target, cost.targets))}" if cost.targets else ""
    yield f"  Targets    {len(cost.targets)}{names}"
    why = "; ".join(f"{count:,}: {reason}" for reason, count in cost.why_asked.items())
    yield f"  Calls      {cost.asked:,} to ask{f' ({why})' if why else ''}, {cost.reused:,} reused"
    if plan.settings.planner:
        yield f"  Planner    {plan.settings.planner.title}, about three more calls for each target"
    if cost.budget:
        yield f"  Tokens     {cost.budget}"
    if large := [figure.path for subject in plan.subjects for figure in subject.figures if not figure.is_stored]:
        size = limits.megabytes(limits.STORED_FIGURE_BYTES)
        yield f"  Not kept   {listed(large)}: over {size}, so the run stores only a hash, and needs the file to stay"
    yield from (f"  Skipped    {Target(skipped.target)}: {skipped.reason}" for skipped in plan.skipped)
    yield from (f"  Warning    {warning}" for warning in knowledge.warnings)
