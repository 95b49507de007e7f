"""`try`: both sides of a draft on the same results."""

from dataclasses import dataclass

import msgspec

from qverdict.analysis.comparison import Comparison, why_untested
from qverdict.errors import Refusal, listed
from qverdict.evaluation.planning import Batch, NewRun, check_task_exists
from qverdict.evaluation.requests import Options
from qverdict.evaluation.work import Work, jobs_for
from qverdict.history import History
from qverdict.knowledge.drafts import open_draft
from qverdict.task_results.selection import NothingSelected, chips_by_task


class Untested(msgspec.Struct, frozen=True, kw_only=True):
    """A changed task for which no run was made. It has a comparison's keys, so that scripts need no second shape."""

    a: None = None
    b: None = None
    task: str
    headline: str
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
        def compared(a: NewRun, b: NewRun) -> Comparison:
            return history.compare(*(history.side(history.load(run.plan.id)) for run in (a, b)))

        return [task if isinstance(task, Untested) else compared(*task) for task in self.tasks]


def prepare_trial(history: History, typed: str, only_task: str | None, options: Options) -> Trial:
    workspace = history.workspace
    settings = options.settings_in(workspace, for_draft=True)
    draft = open_draft(workspace, typed)
    names = sorted({*draft.changed_tasks, *(chips_by_task(workspace) if draft.changes_templates else ())})
    notes = list(draft.notes) if names else [*draft.notes, f"{draft.name} changes no task and no template."]
    if only_task:
        check_task_exists(workspace, draft.source, only_task)
        if only_task not in names:
            raise Refusal(f"{draft.name} does not change {only_task}. It changes: {listed(names) or 'nothing'}.")
        names = [only_task]

    tasks: list[tuple[NewRun, NewRun] | Untested] = []
    unselected: list[str] = []
    for task in names:
        shared, drafted = draft.base.load(task), draft.load(task)
        try:
            batch = Batch(workspace, task, options.selection)
        except NothingSelected as nothing:
            unselected.append(str(nothing))
            tasks.append(Untested(task=task, headline=f"Not tested. {nothing}"))
            continue
        a = batch.plan(shared, settings)
        b = batch.plan(drafted, settings, compared_with=a.plan.id)
        reason = why_untested(a.plan, b.plan)
        tasks.append(Untested(task=task, headline=reason) if reason else (a, b))
        notes += drafted.knowledge.warnings if reason else []
    if unselected and len(unselected) == len(names):
        raise Refusal("\n".join(unselected))

    runs = [run for task in tasks if isinstance(task, tuple) for run in task]
    work = Work(history.store, jobs_for(runs, options.model_in(workspace)), push=options.push) if runs else None
    return Trial(work, tasks, notes)
