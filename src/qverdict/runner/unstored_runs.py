"""Judges one figure as any run would, but in memory: nothing is written, and no earlier answer is looked for."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace

from qverdict.core.errors import Refusal
from qverdict.core.files import stamps_under
from qverdict.core.layout import PROMPTS
from qverdict.core.progress import ignore_progress
from qverdict.figures import Picture
from qverdict.history import History
from qverdict.knowledge.sources import KnowledgeInputs, KnowledgeSource, list_workspace
from qverdict.questionnaires import questionnaire_of
from qverdict.records.knowledge import Origin
from qverdict.records.run import StoredRun
from qverdict.records.task_result import Figure, TaskResult
from qverdict.reports.run_report import Report
from qverdict.results.selection import SelectedResults
from qverdict.runner.asker import CallAllowance
from qverdict.runner.plan_builder import PlanBuilder, RunOptions
from qverdict.runner.task_names import check_task_exists
from qverdict.runner.workload import Workload
from qverdict.store.journal import Notepad
from qverdict.workspace.checkout import Workspace

# No record holds it, so Git is not asked whether the knowledge is the shared one.
_ORIGIN = Origin(kind="draft", source="working-tree", name="HEAD")


class UnstoredRunner:
    """Looks at the settings and the knowledge at every call, and loads them again only if they have changed."""

    def __init__(self) -> None:
        self._history: History | None = None
        self._loaded: dict[str, tuple[object, KnowledgeInputs]] = {}  # by task, after its files' stamps

    def run(self, workspace: Workspace, result: TaskResult, picture: Picture, options: RunOptions) -> Report:
        inputs, history = self._knowledge(workspace, result.task), self._history_for(workspace, options)
        builder = PlanBuilder(history, result.task, SelectedResults([result]), _HeldFigure(picture))
        run = replace(builder.build(inputs, replace(options, fresh=True)), notepad=(notepad := Notepad()))
        with closing(Workload(history, [run])) as workload:
            workload.connect()
            workload.ask(ignore_progress, CallAllowance())
        # There is nothing to keep, so the script stops as it was told to.
        if notepad.attempt.ending == "cancelled":
            raise KeyboardInterrupt
        return history.report_without_labels(StoredRun.of(run.plan, [notepad.attempt]))

    def _history_for(self, workspace: Workspace, options: RunOptions) -> History:
        """Opening one takes several Git commands. Only a judge with no server reads labels, which may have changed."""
        history = self._history
        if (
            not history
            or history.workspace.config != workspace.config
            or not options.model_in(workspace).endpoint.startswith("http")
        ):
            history = self._history = History(workspace)
        return history

    def _knowledge(self, workspace: Workspace, task: str) -> KnowledgeInputs:
        root = workspace.root

        def stamps(folder: str) -> object:
            return stamps_under(root / folder), stamps_under(root / PROMPTS)

        seen, inputs = self._loaded.get(task, (None, None))
        if inputs and seen == stamps(str(inputs.knowledge.folder)):
            return inputs
        source = KnowledgeSource.of_listing(workspace, list_workspace(workspace), lambda _: _ORIGIN)
        check_task_exists(workspace, source, task)
        if not questionnaire_of(task).uses_knowledge:
            raise Refusal(f"{task} is a benchmark, which has prompts only for its own figures. Name another task.")
        if task not in source.folders:
            return source.load(task)
        self._loaded[task] = (stamps(source.folders[task].path), source.load(task))
        return self._loaded[task][1]


class _HeldFigure:
    """The one figure of a result that has no folder."""

    def __init__(self, picture: Picture) -> None:
        self._picture = picture

    def open(self, path: str, folder: str) -> Figure:
        return self._picture.figure

    def open_all(
        self, results: Sequence[TaskResult], paths_of: Callable[[TaskResult], list[str]]
    ) -> list[list[Figure] | Refusal]:
        return [[self._picture.figure]]

    def content_of(self, name: str) -> bytes:
        return self._picture.sent_bytes
