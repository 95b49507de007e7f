"""`try`: both sides of a draft on the same results."""

from dataclasses import dataclass

import msgspec

from qverdict.analysis.comparison import Comparison, why_untested
from qverdict.errors import Refusal, listed
from qverdict.evaluation.planning import Batch, NewRun, check_task_exists
from qverdict.evaluation.requests import Options
from qverdict.evaluation.work import Work
from qverdict.history import History
from qverdict.knowledge.drafts import Draft, open_draft
from qverdict.task_results.selection import NothingSelected, chips_by_task


class Untested(msgspec.Struct, frozen=True, kw_only=True):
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


@dataclass(frozen=True)
class Trial:
    work: Work | None
    tasks: list[tuple[NewRun, NewRun] | Untested]
    notes: list[str]

    def outcomes(self, history: History) -> list[Comparison | Untested]:
        return [
            task if isinstance(task, Untested) else history.compare_by_name(task[0].plan.id, task[1].plan.id)
            for task in self.tasks
        ]


def prepare_trial(history: History, typed: str, only_task: str | None, options: Options) -> Trial:
    draft = open_draft(history.workspace, typed)
    tasks = plan_trial(history, draft, only_task, options)
    untested = [task for task in tasks if isinstance(task, Untested)]
    if tasks and sum(task.has_no_results for task in untested) == len(tasks):
        raise Refusal("\n".join(task.headline for task in untested))
    notes = draft.notes + ([] if tasks else [f"{draft.name} changes no task and no template."])
    notes += [warning for task in untested for warning in task.warnings]
    runs = [run for task in tasks if isinstance(task, tuple) for run in task]
    work = Work(history.store, options.jobs_for(history.workspace, runs), push=options.push) if runs else None
    return Trial(work, tasks, notes)


def plan_trial(
    history: History, draft: Draft, only_task: str | None, options: Options
) -> list[tuple[NewRun, NewRun] | Untested]:
    """For each task that the draft reaches: the shared run and the draft's, or why there are none."""
    workspace = history.workspace
    settings = options.settings_in(workspace, for_draft=True)
    names = sorted({*draft.changed_tasks, *(chips_by_task(workspace) if draft.changes_templates else ())})
    if only_task:
        check_task_exists(workspace, draft.source, only_task)
        if only_task not in names:
            raise Refusal(f"{draft.name} does not change {only_task}. It changes: {listed(names) or 'nothing'}.")
        names = [only_task]

    tasks: list[tuple[NewRun, NewRun] | Untested] = []
    for task in names:
        shared, drafted = draft.base.load(task), draft.load(task)
        warnings = drafted.knowledge.warnings
        try:
            batch = Batch(history, task, options.selection)
        except NothingSelected as nothing:
            tasks.append(Untested(task=task, headline=f"Not tested. {nothing}", warnings=warnings, has_no_results=True))
            continue
        a = batch.plan(shared, settings)
        b = batch.plan(drafted, settings, compared_with=a.plan.id)
        reason = why_untested(a.plan, b.plan)
        tasks.append(Untested(task=task, headline=reason, warnings=warnings) if reason else (a, b))
    return tasks
