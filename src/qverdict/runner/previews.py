"""`preview` and `knowledge check`: what knowledge turns into, and what is wrong with it. No model is called."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.layout import PROMPTS
from qverdict.core.vocabulary import ExampleMode
from qverdict.core.wording import counted, listed
from qverdict.history import History
from qverdict.knowledge.drafts import Draft, open_draft
from qverdict.knowledge.sources import KnowledgeInputs, KnowledgeSource, working_tree
from qverdict.labelled_set import TaskResults
from qverdict.models.tokens.estimates import Budget, Estimator, check_fits
from qverdict.questionnaires import questionnaire_of
from qverdict.questions.prompts import HOW_TO_SHORTEN, question_of
from qverdict.questions.questionnaire import KnowledgeQuestionnaire, PromptSample
from qverdict.questions.table import DIAGNOSIS
from qverdict.records.knowledge import Origin
from qverdict.records.prompt import captioned_text
from qverdict.records.task_result import Figure
from qverdict.reports.labelling import cure_for_lost_status
from qverdict.results.checked_figures import CheckedFigures
from qverdict.results.result_files import ResultFiles
from qverdict.results.selection import Selection, select_latest
from qverdict.runner.task_names import load_knowledge
from qverdict.workspace.checkout import Workspace

_USUAL_FIGURE = Figure("", 0, "", "", 800, 600, "")


class Preview(msgspec.Struct, frozen=True, kw_only=True):
    """A task's prompts as text, with what they were made from."""

    task: str
    origin: Origin
    version: str
    statuses: list[str]
    parameters: list[str]
    example_count: int
    examples_used: int
    warnings: list[str]
    not_sent: list[str]
    prompts: dict[str, str]
    tokens: Budget | None = None  # for one target


def preview_knowledge(inputs: KnowledgeInputs, mode: ExampleMode) -> Preview:
    """The prompts that this knowledge gives for any result."""
    return _previewed(inputs, KnowledgeQuestionnaire(inputs.knowledge, inputs.templates, mode, Path()).sample(None))


def preview_task(
    workspace: Workspace, task: str, draft: str | None, mode: ExampleMode, selection: Selection, model: str | None
) -> Preview:
    """The prompts that `evaluate` would send, with their tokens. They are of a result if a target is selected."""
    inputs = load_knowledge(workspace, task, draft)
    files = ResultFiles(workspace)
    result = select_latest(files, task, selection).results[0] if selection.targets else None
    sample = questionnaire_of(task)(inputs.knowledge, inputs.templates, mode, workspace.root).sample(result)
    previewed, entry = _previewed(inputs, sample), workspace.config.model(model)
    if entry.is_built_in:
        return previewed
    judged = CheckedFigures(files, task).open(result.figures[-1], result.folder) if result else _USUAL_FIGURE
    estimator = Estimator(entry, workspace.root)
    estimates = [
        estimator.estimate(piece if isinstance(piece, str) else piece.figure or judged for piece in pieces)
        for pieces in sample.prompts.values()
    ]
    warnings = list(previewed.warnings)
    try:
        largest = max(estimate.least for estimate in estimates)
        check_fits(entry, entry.context_window, largest, "The largest prompt", HOW_TO_SHORTEN)
    except Refusal as refusal:
        warnings.append(str(refusal))
    return msgspec.structs.replace(previewed, tokens=Budget.of(entry, estimator.method, estimates), warnings=warnings)


def _previewed(inputs: KnowledgeInputs, sample: PromptSample) -> Preview:
    knowledge = inputs.knowledge
    prompts = {question: captioned_text(pieces) for question, pieces in sample.prompts.items()}
    return Preview(
        task=knowledge.task,
        origin=inputs.origin,
        version=knowledge.version,
        statuses=sample.statuses,
        parameters=[parameter.name for parameter in knowledge.reference.parameters],
        example_count=sample.example_count,
        examples_used=sample.examples_used,
        warnings=knowledge.warnings,
        not_sent=inputs.not_sent + _left_out_by_templates(inputs, prompts),
        prompts=prompts,
    )


def _left_out_by_templates(inputs: KnowledgeInputs, prompts: dict[str, str]) -> list[str]:
    """What the workspace's own template of the status question does not print."""
    reference = inputs.knowledge.reference
    texts = {
        "the background": reference.background,
        "the guidance above the failures": reference.guidance,
        **{f"the criterion of {status.code}": status.criterion for status in reference.statuses},
    }
    own = [name for name in inputs.templates if question_of(name) == DIAGNOSIS and DIAGNOSIS in prompts]
    missing = [part for part, text in texts.items() if own and text not in prompts[DIAGNOSIS]]
    return [f"{PROMPTS}/{own[0]}: leaves out {listed(missing)} of {inputs.knowledge.task}"] if missing else []


class CheckedTask(msgspec.Struct, frozen=True, kw_only=True):
    """What one task's knowledge turns into, or why it cannot be read."""

    task: str
    category: str | None
    statuses: list[str] = []
    parameters: list[str] = []
    example_count: int = 0
    warnings: list[str] = []
    not_sent: list[str] = []
    error: str | None = None

    @classmethod
    def of(cls, inputs: KnowledgeInputs) -> "CheckedTask":
        knowledge, not_sent = inputs.knowledge, inputs.not_sent
        # A template can fail on one task's knowledge and not on another's.
        if inputs.templates:
            preview_knowledge(inputs, "in-context")
            not_sent = preview_knowledge(inputs, "zero-shot").not_sent
        return cls(
            task=knowledge.task,
            category=knowledge.category,
            statuses=knowledge.reference.codes,
            parameters=[parameter.name for parameter in knowledge.reference.parameters],
            example_count=len(knowledge.examples),
            warnings=knowledge.warnings,
            not_sent=not_sent,
        )


def check_knowledge(workspace: Workspace, tasks: Sequence[str], draft: str | None) -> list[CheckedTask]:
    """The named tasks; else those that the draft reaches; else all. Their statuses are held against the labels."""
    opened = open_draft(workspace, draft) if draft else None
    source = opened.source if opened else working_tree(workspace)
    checked = (
        check_draft(opened, tasks) if opened else check_tasks(source, tasks or [*source.folders, *source.misnamed])
    )
    history, with_results = History(workspace), ResultFiles(workspace).chips_by_task()

    def with_lost_labels(task: CheckedTask) -> CheckedTask:
        if task.error or task.task not in with_results:
            return task
        return msgspec.structs.replace(task, warnings=[*task.warnings, *_lost_labels(history, source, task.task)])

    return list(map(with_lost_labels, checked))


def _lost_labels(history: History, source: KnowledgeSource, task: str) -> Iterator[str]:
    # A broken result is no fault of the knowledge, and `evaluate` names it.
    with suppress(Refusal):
        knowledge = source.load(task).knowledge
        labelled = TaskResults(history, knowledge).labelled()
        lost = Counter(filter(None, (known.settled.status_not_among(knowledge.reference.codes) for known in labelled)))
        for status, count in sorted(lost.items()):
            yield (
                f"{source.folder(task).path}: has no status {status}, which is the label of "
                f"{counted(count, 'figure')}. {cure_for_lost_status(status)}"
            )


def check_draft(opened: Draft, tasks: Sequence[str]) -> list[CheckedTask]:
    for task in tasks:
        opened.check_holds(task)
    reached = opened.source.folders if opened.changes_templates else opened.only_tasks or opened.changed_tasks
    return check_tasks(opened.source, tasks or [task for task in reached if task in opened.source.folders])


def check_tasks(source: KnowledgeSource, tasks: Sequence[str]) -> list[CheckedTask]:
    checked = [CheckedTask(task=t, category=None, error=source.misnamed[t]) for t in tasks if t in source.misnamed]
    for folder in [source.folder(task) for task in tasks if task not in source.misnamed]:
        try:
            checked.append(CheckedTask.of(source.load(folder.name)))
        except Refusal as refusal:
            checked.append(CheckedTask(task=folder.name, category=folder.category, error=str(refusal)))
    return checked
