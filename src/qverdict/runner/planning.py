"""The new runs that `evaluate` asks for: of which tasks, on which results, and with which models."""

from dataclasses import dataclass, field, replace

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.layout import TASK_RESULTS
from qverdict.history import History
from qverdict.judge_identity import setup_of
from qverdict.judged_results import EarlierJudgment, judged_results
from qverdict.knowledge.sources import KnowledgeInputs
from qverdict.labelled_set import TaskResults
from qverdict.questionnaires import questionnaire_of
from qverdict.records.run import Subject
from qverdict.results.checked_figures import CheckedFigures
from qverdict.results.portable_names import as_spelled_in
from qverdict.results.result_files import ResultFiles
from qverdict.results.selection import NothingSelected, SelectedResults, narrowed, select_latest
from qverdict.runner.in_progress import RunInProgress
from qverdict.runner.plan_builder import PlanBuilder, RunOptions
from qverdict.runner.task_names import knowledge_loader, load_knowledge


@dataclass
class AllPlanned:
    """The runs of every task, and what kept any task or result from having one."""

    runs: list[RunInProgress] = field(default_factory=list)
    already_judged: int = 0  # results
    passed_over: list[str] = field(default_factory=list)  # where the options leave nothing to judge
    problems: list[str] = field(default_factory=list)


def plan_runs(history: History, task: str, options: RunOptions, draft: str | None) -> list[RunInProgress]:
    """One run of a task for each model."""
    return _runs_under(history, task, load_knowledge(history.workspace, task, draft), options)


def _runs_under(
    history: History, task: str, inputs: KnowledgeInputs, options: RunOptions, problems: list[str] | None = None
) -> list[RunInProgress]:
    """Given `problems`, a figure that cannot be opened is put there and left out."""
    selection = options.selection
    if selection.labelled:
        results = TaskResults(history, inputs.knowledge)
        labelled = [known.result for known in results.labelled()]
        if results.every and not labelled:
            raise NothingSelected(f"No result of {task} has a label. Give some with `qverdict label`.")
        selected, figures = narrowed(results.files, task, results.every, labelled, selection), results.figures
    else:
        files = ResultFiles(history.workspace)
        selected, figures = select_latest(files, task, selection), CheckedFigures(files, task)
    if problems is not None:
        selected = _those_that_open(selected, figures, problems)
    builder = PlanBuilder(history, task, selected, figures)
    return [builder.build(inputs, with_one_model) for with_one_model in options.for_each_model()]


def plan_every_task(history: History, options: RunOptions, draft: str | None) -> AllPlanned:
    """The runs of `evaluate --all`. A benchmark is left out, since it is no part of a lab's results.

    One task's trouble does not stop the others.
    """
    selection, planned, load = options.selection, AllPlanned(), knowledge_loader(history.workspace, draft)
    for with_one_model in options.for_each_model():
        with_one_model.settings_in(history.workspace, for_draft=bool(draft))
    files = history.trusted.files if selection.labelled else ResultFiles(history.workspace)
    for task, chips in sorted(files.chips_by_task().items()):
        if not questionnaire_of(task).uses_knowledge or (selection.chip and not as_spelled_in(selection.chip, chips)):
            continue
        judged = judged_results(history.store, task)
        for chip in [selection.chip] if selection.chip or selection.labelled else list(chips):
            of_chip = replace(options, selection=replace(selection, chip=chip))
            try:
                runs = _runs_under(history, task, load(task), of_chip, planned.problems)
                setups = {setup_of(run.plan) for run in runs}
                for run in runs:
                    # A run of the labelled set is scored as a whole, so it holds every result.
                    needed = _for_new_results(run, judged, setups, keep_all=selection.labelled or options.fresh)
                    planned.already_judged += len(run.plan.subjects) - len(needed.plan.subjects)
                    planned.runs += [needed] if needed.plan.subjects else []
            except NothingSelected as nothing:
                planned.passed_over.append(str(nothing))
            except Refusal as refusal:
                planned.problems.append(f"{task} is left out: {refusal}")
    if not (planned.runs or planned.already_judged):
        chip = f" of the chip {selection.chip}" if selection.chip else ""
        nothing_there = f"{TASK_RESULTS}/ has no results{chip}. Add figures with `qverdict add`."
        raise Refusal("\n".join(planned.problems + planned.passed_over) or nothing_there)
    return planned


def _those_that_open(selected: SelectedResults, figures: CheckedFigures, problems: list[str]) -> SelectedResults:
    opened = figures.open_all(selected.results, lambda result: result.shown_figures)
    refusals = [str(found) for found in opened if isinstance(found, Refusal)]
    if len(refusals) == len(opened):
        raise Refusal("\n".join(refusals))
    problems += refusals
    return replace(
        selected, results=[r for r, found in zip(selected.results, opened, strict=True) if isinstance(found, list)]
    )


def _for_new_results(
    run: RunInProgress, judged: dict[str, list[EarlierJudgment]], setups: set[str], *, keep_all: bool
) -> RunInProgress:
    """The run without the results that have their answers, and with the earlier runs that may have some of the rest.

    The chip shows the newest shared status. So a shared run takes over, at no cost, the answers of a draft, and those
    that a run of another setup than these `setups` has since overruled.
    """
    plan, setup = run.plan, setup_of(run.plan)

    def is_settled(subject: Subject) -> bool:
        earlier = judged.get(subject.result_path, [])
        alike = [each for each in earlier if each.answers(subject, setup, plan.questions)]
        if plan.origin.kind == "draft":
            return bool(alike)
        shown = next((each for each in reversed(earlier) if each.is_shared and each.status), None)
        is_overruled = shown is not None and shown.setup not in setups
        return any(each.is_shared and not (each.status and is_overruled) for each in alike)

    subjects = [subject for subject in plan.subjects if keep_all or not is_settled(subject)]
    folders = {earlier.run for subject in subjects for earlier in judged.get(subject.result_path, ())}
    plan = msgspec.structs.replace(plan, subjects=subjects)
    newest_first = sorted(folders, key=lambda folder: folder.path, reverse=True)
    return replace(run, plan=plan, wanted=plan.answer_ids(), earlier_runs=newest_first, is_independent=True)
