"""The new runs that `evaluate` asks for: of which tasks, on which results, and with which models."""

from dataclasses import dataclass, field, replace

from qverdict.core.errors import Refusal
from qverdict.core.layout import TASK_RESULTS
from qverdict.history import History
from qverdict.labelled_set import TaskResults
from qverdict.questionnaires import questionnaire_of
from qverdict.results.checked_figures import CheckedFigures
from qverdict.results.portable_names import as_spelled_in
from qverdict.results.result_files import ResultFiles
from qverdict.results.selection import NothingSelected, narrowed, select_latest
from qverdict.runner.in_progress import RunInProgress
from qverdict.runner.plan_builder import PlanBuilder, RunOptions
from qverdict.runner.task_names import load_knowledge


@dataclass
class AllPlanned:
    """The runs of every task, and what kept any task from having one."""

    runs: list[RunInProgress] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)  # where the options leave nothing to judge
    problems: list[str] = field(default_factory=list)


def plan_runs(history: History, task: str, options: RunOptions, draft: str | None) -> list[RunInProgress]:
    """One run of a task for each model."""
    inputs, selection = load_knowledge(history.workspace, task, draft), options.selection
    if selection.labelled:
        results = TaskResults(history, inputs.knowledge)
        labelled = [known.result for known in results.labelled()]
        if results.every and not labelled:
            raise NothingSelected(f"No result of {task} has a label. Give some with `qverdict label`.")
        selected, figures = narrowed(results.files, task, results.every, labelled, selection), results.figures
    else:
        files = ResultFiles(history.workspace)
        selected, figures = select_latest(files, task, selection), CheckedFigures(files, task)
    builder = PlanBuilder(history, task, selected, figures)
    return [builder.build(inputs, with_one_model) for with_one_model in options.for_each_model()]


def plan_every_task(history: History, options: RunOptions, draft: str | None) -> AllPlanned:
    """One task's trouble does not stop the others. A benchmark is left out, since it is no part of a lab's results."""
    selection, planned = options.selection, AllPlanned()
    for with_one_model in options.for_each_model():
        with_one_model.settings_in(history.workspace, for_draft=bool(draft))
    files = history.trusted.files if selection.labelled else ResultFiles(history.workspace)
    for task, chips in sorted(files.chips_by_task().items()):
        if not questionnaire_of(task).uses_knowledge or (selection.chip and not as_spelled_in(selection.chip, chips)):
            continue
        for chip in [selection.chip] if selection.chip or selection.labelled else list(chips):
            try:
                planned.runs += plan_runs(
                    history, task, replace(options, selection=replace(selection, chip=chip)), draft
                )
            except NothingSelected as nothing:
                planned.passed_over.append(str(nothing))
            except Refusal as refusal:
                planned.problems.append(f"{task} is left out: {refusal}")
    if not planned.runs:
        chip = f" of the chip {selection.chip}" if selection.chip else ""
        nothing_there = f"{TASK_RESULTS}/ has no results{chip}. Add figures with `qverdict add`."
        raise Refusal("\n".join(planned.problems + planned.passed_over) or nothing_there)
    return planned
