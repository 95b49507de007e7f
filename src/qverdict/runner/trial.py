"""The one judge of drafts: both sides on the trusted side's results, their comparison, and the gate."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.layout import RUNS
from qverdict.core.wording import counted, listed
from qverdict.history import History
from qverdict.knowledge.draft_checks import check_is_apart_from_trusted_side
from qverdict.knowledge.drafts import Draft
from qverdict.questionnaires import questionnaire_of
from qverdict.records.encoding import DamagedRecord
from qverdict.records.run import Plan
from qverdict.records.task_result import TaskResult
from qverdict.reports.comparison import Comparison
from qverdict.reports.finding import Finding
from qverdict.reports.overall import DraftAnswer, TaskAnswer
from qverdict.results.trusted_side import TrustedSide
from qverdict.runner.asker import CallAllowance
from qverdict.runner.plan_builder import RunOptions
from qverdict.runner.reuse import asks_the_same
from qverdict.runner.runs import NotStarted, Runner, Supervisor, reporting_on
from qverdict.runner.task_names import check_task_exists
from qverdict.runner.trial_plans import Sides, TrialPlanner, UntestedTask
from qverdict.runner.trial_rounds import PlanPair, TrialRounds


@dataclass(frozen=True)
class Trial:
    """What trying a draft has shown."""

    answer: DraftAnswer
    # Worst first. A task has two where both its prose and its examples changed: zero-shot, and in-context.
    outcomes: list[Comparison | UntestedTask]
    notes: list[str]  # on the draft as a whole

    @property
    def comparisons(self) -> list[Comparison]:
        return [outcome for outcome in self.outcomes if isinstance(outcome, Comparison)]

    @property
    def by_task(self) -> dict[str, list[Comparison | UntestedTask]]:
        tasks = dict.fromkeys(outcome.task for outcome in self.outcomes)
        return {task: [outcome for outcome in self.outcomes if outcome.task == task] for task in tasks}

    @property
    def has_passed(self) -> bool:
        return self.answer.gate.passes

    @property
    def finding(self) -> Finding:
        return self.answer.finding

    @property
    def headline(self) -> str:
        return self.answer.headline


class TrialSupervisor(Supervisor):
    """Whoever tries a draft. This one refuses a draft that has no results to judge."""

    def unlabelled_to_try(self, task: str, every: Sequence[TaskResult], latest: list[TaskResult]) -> list[TaskResult]:
        """The results to try beside the labelled set."""
        return latest

    def see_plan(self, notes: Sequence[str], untested: Sequence[UntestedTask], tested: Sequence[str]) -> None:
        """Sees which tasks will be tried, before their costs. May raise Refusal."""
        if untested and not tested and all(task.has_no_results for task in untested):
            raise Refusal("\n".join(task.headline for task in untested))

    def allowance(self) -> CallAllowance:
        return CallAllowance()

    def earlier_pairs(self) -> list[PlanPair] | None:
        """Stored runs that are used in place of new ones, where they ask the same. None leaves that to the trial."""
        return None

    def check_may_ask(self) -> None:
        """Raises NotStarted if no model may be opened."""

    def stand_ins(self, refusal: NotStarted, wanted: Sequence[PlanPair]) -> list[PlanPair]:
        """Stored runs to judge the draft by when the model cannot be asked, one pair for each that is wanted."""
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
    plan_only: bool = False,
) -> Trial:
    """Evaluates both sides of every task that a draft reaches, compares them, and applies the gate."""
    supervisor = supervisor or TrialSupervisor()
    options.settings_in(history.workspace, for_draft=True)
    notes = [*draft.notes, *_distrust(history, draft)]
    tasks, passed_over = _tasks_to_try(history, draft, only_task)
    planned = [TrialPlanner(history, draft, task, options).plan(supervisor.unlabelled_to_try) for task in tasks]
    untested = [found for found in planned if isinstance(found, UntestedTask)]
    sides = [pair for found in planned if not isinstance(found, UntestedTask) for pair in found]
    sides = _knowing_the_whole(sides, untested, passed_over)
    if not planned:
        notes.append(f"{draft.name} changes no task and no template.")
    supervisor.see_plan(notes, untested, [b.plan.task for _, b in sides])

    runner = Runner(history, supervisor, push=push, allowance=supervisor.allowance())
    try:
        pairs = _evaluate_sides(history, runner, supervisor, sides, options, plan_only=plan_only)
    except NotStarted as refusal:
        pairs = supervisor.stand_ins(refusal, [PlanPair(a.plan, b.plan) for a, b in sides])

    with reporting_on([pair.draft for pair in pairs]):
        comparisons = [history.compare_by_name(pair.shared.id, pair.draft.id) for pair in pairs]
    outcomes: list[Comparison | UntestedTask] = [*comparisons, *untested]
    outcomes.sort(key=lambda outcome: _answer_of(outcome).severity)
    trial = Trial(DraftAnswer.over(list(map(_answer_of, outcomes)), passed_over), outcomes, notes)
    supervisor.see_trial(trial)
    if pairs:
        runner.push_if_asked()
    return trial


def _answer_of(outcome: Comparison | UntestedTask) -> TaskAnswer:
    return TaskAnswer.of(outcome) if isinstance(outcome, Comparison) else outcome


def _knowing_the_whole(sides: Sequence[Sides], untested: Sequence[UntestedTask], passed_over: list[str]) -> list[Sides]:
    """The same runs, with each of the draft's recording what else the trial is made of."""
    parts = [(b.plan.task, b.plan.settings.examples) for _, b in sides]
    whole = {"parts": parts, "untested": [task.part for task in untested], "passed_over": passed_over}

    def knowing(plan: Plan) -> Plan:
        return msgspec.structs.replace(plan, trial=plan.trial and msgspec.structs.replace(plan.trial, **whole))

    return [(a, replace(b, plan=knowing(b.plan))) for a, b in sides]


def _distrust(history: History, draft: Draft) -> list[str]:
    """Makes the history read nothing that the draft could have written, and says what that leaves out."""
    check_is_apart_from_trusted_side(history.workspace, draft)
    return trust_only_the_default_branch(history, checkout_is_draft=draft.is_the_checkout, draft=draft.commit)


def trust_only_the_default_branch(history: History, *, checkout_is_draft: bool, draft: str | None) -> list[str]:
    """Returns notes on what that leaves out."""
    workspace = history.workspace
    history.trusted = TrustedSide.for_trial(workspace, checkout_is_draft=checkout_is_draft, draft=draft)
    notes, tip = list(history.trusted.notes()), workspace.default_branch.commit
    is_on_a_branch = tip and workspace.branch_name() != workspace.default_branch.name
    if is_on_a_branch and (records := workspace.git.paths_changed_on_branch(str(tip), "HEAD", RUNS)):
        history.store.files.ignore_checkout()
        notes.append(
            f"This branch changes {counted(len(records), 'file')} under {RUNS}/. Only what the record has too is read; "
            "`qverdict sync` gathers the runs and verdicts that an older version committed on a draft."
        )
    return notes


def _tasks_to_try(history: History, draft: Draft, only_task: str | None) -> tuple[list[str], list[str]]:
    """The tasks to try, and the others that the draft reaches."""
    tasks = set(draft.changed_tasks)
    if draft.changes_templates:
        with_results = set(history.trusted.files.chips_by_task())
        ordinary = {task for task in with_results if questionnaire_of(task).uses_knowledge}
        # With no results at all, the tasks are still reached, and are not tested.
        tasks |= ordinary if with_results else set(draft.source.folders)
        # A benchmark ignores templates. Say so to a user who names it, or who has no other results.
        tasks |= with_results & {only_task} if ordinary else with_results
    if not only_task:
        return sorted(tasks), []
    if only_task not in tasks:
        check_task_exists(history.workspace, draft.source, only_task)
        raise Refusal(f"{draft.name} does not change {only_task}. It changes: {listed(sorted(tasks)) or 'nothing'}.")
    return [only_task], sorted(tasks - {only_task})


def _evaluate_sides(
    history: History,
    runner: Runner,
    supervisor: TrialSupervisor,
    sides: Sequence[Sides],
    options: RunOptions,
    *,
    plan_only: bool,
) -> list[PlanPair]:
    """Works the new runs, or finishes earlier ones that ask the same."""
    of_supervisor = supervisor.earlier_pairs() if sides else None
    pairs, new = [], []
    for a, b in sides:
        earlier = _own_earlier_pairs(history, b.plan) if of_supervisor is None else of_supervisor
        same = (pair for pair in earlier if asks_the_same(pair.shared, a.plan) and asks_the_same(pair.draft, b.plan))
        if not (pair := next(same, None)):
            new += [a, b]
        pairs.append(pair or PlanPair(a.plan, b.plan))
    rounds = filter(None, TrialRounds(history, pairs, allow_remote=options.allow_remote).from_the_start(new))
    if first := next(rounds, None):
        supervisor.check_may_ask()
        runner.work(chain([first], rounds), plan_only=plan_only)
    return pairs


def _own_earlier_pairs(history: History, draft: Plan) -> Iterator[PlanPair]:
    """The earlier trials of this very draft, if their answers still stand. Asking again would only roll new dice."""
    store = history.store
    if draft.settings.fresh or not (draft.settings.model.revision and draft.trial):
        return
    runs = store.runs_of(draft.task)
    own = (folder for folder, heading in runs if heading.compared_with and heading.origin == draft.origin)
    for earlier in history.plans(own):
        if earlier.trial and earlier.trial.labelled_left_out == draft.trial.labelled_left_out:
            with suppress(DamagedRecord):
                if shared := store.shared_side_of(earlier):
                    yield PlanPair(shared, earlier)
