"""The one judge of drafts: both sides on the same results, their comparison, and the gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.targets import Target
from qverdict.core.wording import counted, listed
from qverdict.history import History
from qverdict.knowledge.drafts import Draft
from qverdict.questionnaires import questionnaire_of
from qverdict.records.run import WHOLE_RUN, Plan, RunSettings
from qverdict.reports.comparison import Comparison, why_untested
from qverdict.results.selection import NothingSelected, chips_by_task
from qverdict.runner.calls import RunInProgress, asks_the_same
from qverdict.runner.plan_builder import PlanBuilder, RunOptions
from qverdict.runner.runs import NotStarted, Runner, Supervisor
from qverdict.runner.task_names import check_task_exists
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.config import GateRule


class UntestedTask(msgspec.Struct, frozen=True, kw_only=True):
    """A changed task for which no run was made. It has a comparison's keys, so that scripts need no second shape."""

    a: None = None
    b: None = None
    task: str
    headline: str
    warnings: list[str]
    has_no_results: bool = False
    settings_differ: list[str] = []
    rows: list[None] = []
    labelled: int = 0
    fixed: int = 0
    broke: int = 0
    p_value: None = None
    false_accepts: dict[str, int] = msgspec.field(default_factory=lambda: {"a": 0, "b": 0})


class PlanPair(NamedTuple):
    """The two runs that try a draft on one task."""

    shared: Plan
    draft: Plan


@dataclass(frozen=True)
class Trial:
    """What trying a draft has shown."""

    outcomes: list[Comparison | UntestedTask]  # one for each task that the draft reaches
    gate_failures: dict[str, list[str]]  # by task, for those that fail

    @property
    def comparisons(self) -> list[Comparison]:
        return [outcome for outcome in self.outcomes if isinstance(outcome, Comparison)]

    @property
    def has_passed(self) -> bool:
        """Whether the gate passes, and no answer is missing."""
        totals = (totals for comparison in self.comparisons for totals in comparison.totals.values())
        return not self.gate_failures and not any(total.unfinished for total in totals)


class TrialSupervisor(Supervisor):
    """Whoever tries a draft. This one knows of no earlier trial, and refuses a draft that has no results to judge."""

    def see_plan(self, draft: Draft, untested: Sequence[UntestedTask], tested: Sequence[str]) -> None:
        """Sees which tasks will be tried, before their costs. May raise Refusal."""
        if untested and not tested and all(task.has_no_results for task in untested):
            raise Refusal("\n".join(task.headline for task in untested))

    def earlier_pairs(self) -> list[PlanPair]:
        """Stored runs that are used in place of new ones, where they ask the same."""
        return []

    def check_may_ask(self) -> None:
        """Raises NotStarted if no model may be opened."""

    def stand_ins(self, refusal: NotStarted, tasks: Sequence[str]) -> list[PlanPair]:
        """Stored runs to judge the draft by when the model cannot be asked, one pair for each task."""
        raise refusal

    def see_trial(self, trial: Trial) -> None:
        """Sees the result before its runs are pushed."""


def try_draft(
    history: History,
    draft: Draft,
    options: RunOptions,
    supervisor: TrialSupervisor | None = None,
    *,
    only_task: str | None = None,
    push: bool = False,
) -> Trial:
    """Evaluates both sides of every task that a draft reaches, compares them, and applies the gate."""
    supervisor = supervisor or TrialSupervisor()
    runner = Runner(history, supervisor, push=push)
    settings = options.settings_in(history.workspace, for_draft=True)
    planned = {
        task: _plan_task(history, draft, task, options, settings)
        for task in _tasks_reached(history.workspace, draft, only_task)
    }
    untested = {task: found for task, found in planned.items() if isinstance(found, UntestedTask)}
    sides = {task: found for task, found in planned.items() if not isinstance(found, UntestedTask)}
    supervisor.see_plan(draft, list(untested.values()), list(sides))

    try:
        pairs = _evaluate_sides(history, runner, supervisor, list(sides.values()), options)
    except NotStarted as refusal:
        pairs = supervisor.stand_ins(refusal, list(sides))

    compared = {pair.draft.task: history.compare_by_name(pair.shared.id, pair.draft.id) for pair in pairs}
    failures = {task: gate_failures(found, history.workspace.config.gate) for task, found in compared.items()}
    trial = Trial(
        outcomes=[compared.get(task) or untested[task] for task in planned],
        gate_failures={task: reasons for task, reasons in failures.items() if reasons},
    )
    supervisor.see_trial(trial)
    if pairs:
        runner.push_if_asked()
    return trial


def gate_failures(comparison: Comparison, rules: Sequence[GateRule]) -> list[str]:
    """Why a draft fails the gate. Never by p: a small chip cannot reach significance, and its false accepts matter."""
    accepted = [Target(row.target) for row in comparison.rows if row.new_false_accept]
    fixed, broke = comparison.fixed, comparison.broke
    failures = []
    if "false-accepts" in rules and accepted:
        failures.append(f"the draft adds {counted(len(accepted), 'false accept')}: {listed(accepted)}")
    if ("net-broke" in rules and broke > fixed) or ("any-broke" in rules and broke):
        failures.append(f"the draft breaks {broke} and fixes {fixed}")
    return failures


def _tasks_reached(workspace: Workspace, draft: Draft, only_task: str | None) -> list[str]:
    tasks = set(draft.changed_tasks)
    if draft.changes_templates:
        with_results = set(chips_by_task(workspace))
        ordinary = {task for task in with_results if questionnaire_of(task).uses_knowledge}
        tasks |= ordinary
        # A benchmark ignores templates. Say so to a user who names it, or who has no other results.
        if only_task or not ordinary:
            tasks |= with_results
    if not only_task:
        return sorted(tasks)
    check_task_exists(workspace, draft.source, only_task)
    if only_task not in tasks:
        raise Refusal(f"{draft.name} does not change {only_task}. It changes: {listed(sorted(tasks)) or 'nothing'}.")
    return [only_task]


def _plan_task(
    history: History, draft: Draft, task: str, options: RunOptions, settings: RunSettings
) -> tuple[RunInProgress, RunInProgress] | UntestedTask:
    """The shared side's run and the draft's, or why there are none."""
    if not questionnaire_of(task).uses_knowledge:
        headline = f"Not tested: {task} is asked with its own prompts, which no draft changes."
        return UntestedTask(task=task, headline=headline, warnings=[])
    shared, drafted = draft.base.load(task), draft.load(task)
    warnings = drafted.knowledge.warnings
    try:
        builder = PlanBuilder(history, task, options)
    except NothingSelected as nothing:
        return UntestedTask(task=task, headline=f"Not tested. {nothing}", warnings=warnings, has_no_results=True)
    a = builder.build(shared, settings)
    b = builder.build(drafted, settings, compared_with=a.plan.id)
    if reason := why_untested(a.plan, b.plan):
        return UntestedTask(task=task, headline=reason, warnings=warnings)
    return a, b


def _evaluate_sides(
    history: History,
    runner: Runner,
    supervisor: TrialSupervisor,
    sides: Sequence[tuple[RunInProgress, RunInProgress]],
    options: RunOptions,
) -> list[PlanPair]:
    """Works the new runs, or finishes earlier ones that ask the same."""
    earlier = supervisor.earlier_pairs() if sides else []
    pairs, new, unfinished = [], [], []
    for a, b in sides:
        same = (pair for pair in earlier if asks_the_same(pair.shared, a.plan) and asks_the_same(pair.draft, b.plan))
        if pair := next(same, None):
            unfinished += [run for plan in pair if (run := history.load(plan.id)).owed_answers()]
        else:
            new += [a, b]
        pairs.append(pair or PlanPair(a.plan, b.plan))
    if new or unfinished:
        supervisor.check_may_ask()
        resumed = [
            RunInProgress.resume(history, run, WHOLE_RUN, allow_remote=options.allow_remote) for run in unfinished
        ]
        runner.work(new + resumed)
    return pairs
