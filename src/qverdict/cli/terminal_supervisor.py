"""The terminal's part in a run: the request summary, the question, the progress bar and the result."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec

from qverdict.cli.output import (
    ask_to_go_ahead,
    check_can_ask,
    confirm_download,
    print_json,
    print_result,
    print_warnings,
    progress_bar,
    to_stderr,
    to_stdout,
)
from qverdict.cli.terminal_reports import print_run, print_runs, print_trial, troubles_of
from qverdict.core import limits
from qverdict.core.progress import Progress
from qverdict.core.targets import Target
from qverdict.core.wording import counted, listed
from qverdict.history import History
from qverdict.models.caller import signals_cancel
from qverdict.questions.table import QUESTIONS
from qverdict.records.lesson import with_examples
from qverdict.records.run import StoredRun
from qverdict.reports.comparison import Comparison
from qverdict.runner.asker import CallAllowance
from qverdict.runner.trial import Trial, TrialSupervisor
from qverdict.runner.trial_plans import UntestedTask
from qverdict.runner.trial_rounds import RECHECKS, most_calls
from qverdict.runner.workload import RunCost
from qverdict.second_opinions import with_second_opinions
from qverdict.views import tables


class TerminalSupervisor(TrialSupervisor):
    """Shows a person what the work will cost, asks for a yes, and prints what came of it."""

    def __init__(
        self,
        history: History,
        *,
        yes: bool,
        as_json: bool,
        as_list: bool = False,
        max_calls: int | None = None,
        plan_only: bool = False,
    ) -> None:
        self._history, self._yes, self._as_json, self._as_list = history, yes, as_json, as_list
        self._max_calls, self._plan_only = max_calls, plan_only

    def allowance(self) -> CallAllowance:
        return CallAllowance(self._max_calls, "Raise --max-calls.")

    def see_plan(self, notes: Sequence[str], untested: Sequence[UntestedTask], tested: Sequence[str]) -> None:
        super().see_plan(notes, untested, tested)
        for note in [*notes, *(warning for task in untested for warning in task.warnings)]:
            if untested or tested or self._as_json:
                to_stderr(f"Note: {note}")
            else:
                to_stdout(note)

    def check(self, costs: Sequence[RunCost]) -> None:
        for cost in costs:
            to_stderr("\n".join(_described(cost)))
        if len(costs) > 1:
            asked, reused = sum(cost.asked for cost in costs), sum(cost.reused for cost in costs)
            to_stderr(f"In all: {counted(asked, 'call')} to ask, {counted(reused, 'answer')} to reuse.")
        if most := sum(most_calls(cost.plan) for cost in costs):
            to_stderr(_the_most(costs, most if self._max_calls is None else min(most, self._max_calls)))
        if self._needs_a_yes(costs):
            check_can_ask()

    def allow_download(self, question: str) -> None:
        confirm_download(question, yes=self._yes)

    def confirm(self, costs: Sequence[RunCost]) -> None:
        if self._needs_a_yes(costs):
            ask_to_go_ahead()

    @contextmanager
    def watching(self) -> Iterator[Progress]:
        with signals_cancel(), progress_bar("Asking", "calls") as progress:
            yield progress

    def see_runs(self, runs: Sequence[StoredRun]) -> None:
        reports = [with_second_opinions(self._history, run.plan, self._history.report(run)) for run in runs]
        if self._as_json:
            print_json(reports if self._as_list or len(reports) > 1 else reports[0])
        elif self._as_list and reports:
            to_stdout()
            print_runs(reports)
        tasks_of_note: dict[str, set[str]] = {}
        for report in reports:
            if self._as_json or self._as_list:
                for note in [*report.notes, *(troubles_of(report) if self._as_list else ())]:
                    tasks_of_note.setdefault(note, set()).add(report.task)
            else:
                to_stdout()
                print_run(report)
        for note, tasks in tasks_of_note.items():
            to_stderr(f"Note{f' on {listed(sorted(tasks))}' if self._as_list else ''}: {note}")
        self._name_holds([run.plan.id for run in runs])

    def see_trial(self, trial: Trial) -> None:
        if self._plan_only and trial.comparisons:
            planned = (f"{each.task}: A is run {each.a}, B is run {each.b}" for each in trial.comparisons)
            print_result(trial.outcomes, "\n".join(planned), as_json=self._as_json)
            to_stderr(f"Nothing is tested yet. {how_to_finish([each.b for each in trial.comparisons])}")
            return
        if self._as_json:
            print_json([_with_other_mode(*outcomes) for outcomes in trial.by_task.values()])
            if trial.outcomes:
                to_stderr(trial.headline)
        else:
            print_trial(trial)
        failures = ((o.task, failure) for o in trial.outcomes if o.gate for failure in o.gate.failures)
        for (task, reason), cure in {(task, failure.reason): failure.cure for task, failure in failures}.items():
            to_stderr(f"Gate failed for {task}: {reason}.{f' {cure}' if self._as_json else ''}")
        self._name_holds([run for comparison in trial.comparisons for run in (comparison.a, comparison.b)])

    def _name_holds(self, runs: Sequence[str]) -> None:
        standing = self._history.store.holds.standing()
        print_warnings(str(standing[run]) for run in runs if run in standing)

    def _needs_a_yes(self, costs: Sequence[RunCost]) -> bool:
        return not self._yes and any(cost.asked or cost.reused for cost in costs)


def how_to_finish(runs: Sequence[str]) -> str:
    retry = f"`qverdict retry {runs[0]}`" if len(runs) == 1 else "`qverdict retry` for each run"
    return f"Next: {retry}, or `qverdict batch export {','.join(runs)} --out requests.jsonl`."


def _with_other_mode(worst: Comparison | UntestedTask, other: Comparison | UntestedTask | None = None) -> object:
    """A task's entry in the JSON."""
    return {**msgspec.to_builtins(worst), "other_mode": other} if other else worst


def _the_most(costs: Sequence[RunCost], calls: int) -> str:
    prices = [
        cost.plan.settings.model.cost_of(cost.budget.largest_prompt, cost.plan.settings.model.max_output_tokens)
        for cost in costs
        if cost.budget
    ]
    price = max(filter(None, prices), default=None)
    return (
        f"A changed decision takes {2 * RECHECKS} more calls, and a missing answer one. The whole trial takes at most "
        f"{counted(calls, 'call')}{f', which cost at most about {tables.money(price * calls)}' if price else ''}."
    )


def _described(cost: RunCost) -> Iterator[str]:
    plan = cost.plan
    knowledge, model = plan.knowledge, plan.settings.model
    repeats = f", {plan.settings.repeats} repeats" if plan.settings.repeats > 1 else ""
    yield f"{plan.task} on {plan.chip} ({plan.settings.examples}{repeats})"
    yield f"  Model      {model.title}" + (f" at {model.endpoint}" if model.endpoint else "")
    yield f"  Knowledge  {plan.origin if knowledge.folder else 'none yet, so generic statuses are offered'}"
    if model.is_learned:
        counts = Counter(lesson.status for lesson in with_examples(plan.lessons, knowledge))
        yield f"  Labels     {', '.join(f'{count} {status}' for status, count in counts.most_common())}"
    if plan.origin.kind == "draft":
        yield f"  Statuses   {', '.join(knowledge.reference.codes)}"
        yield f"  Parameters {', '.join(parameter.name for parameter in knowledge.reference.parameters) or 'any'}"
        yield f"  Examples   {len(knowledge.examples)}"
    targets = list(dict.fromkeys(Target(subject.target) for subject in cost.subjects))
    results = f" ({len(cost.subjects):,} results)" if len(cost.subjects) > len(targets) else ""
    yield f"  Targets    {len(targets)}{results}{f': {listed(targets)}' if targets else ''}"
    if plan.questions != plan.all_questions:
        yield f"  Questions  {', '.join(QUESTIONS[question].title for question in plan.questions)}"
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
