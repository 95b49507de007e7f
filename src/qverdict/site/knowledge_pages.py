"""A page for each task's knowledge, and the index of them and of the open drafts."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from qverdict.core.errors import Refusal
from qverdict.core.hashing import sha256
from qverdict.knowledge.sources import KnowledgeSource, fork_of, ignored_knowledge, working_tree, working_tree_draft
from qverdict.runner.previews import CheckedTask
from qverdict.site import addresses
from qverdict.site.listed_runs import ListedRun
from qverdict.site.renderer import Renderer
from qverdict.site.score_pages import PooledTask
from qverdict.site.shown_tasks import shown_task
from qverdict.site.task_documents import TaskDocuments
from qverdict.site.tried_drafts import OpenDraft
from qverdict.workspace.checkout import Workspace

_RECENT_RUNS = 10


class KnowledgePages:
    """Writes the pages of tasks."""

    def __init__(self, workspace: Workspace, renderer: Renderer) -> None:
        self._workspace, self._renderer = workspace, renderer
        try:
            self.source = working_tree(workspace, without=ignored_knowledge(workspace))
        except Refusal as refusal:
            renderer.note_damage(str(refusal))
            self.source = KnowledgeSource.of_listing(workspace, {}, lambda _: working_tree_draft(workspace))
        self.tasks = self.source.folders

    def write(
        self, runs: Sequence[ListedRun], drafts: Sequence[OpenDraft], pooled: Mapping[str, PooledTask]
    ) -> list[CheckedTask]:
        unit, checked, covers = self._renderer.site.unit, [], {}
        for name in self.tasks:
            origin = self.source.origin_of(name)
            around = {
                "runs": [run for run in runs if run.task == name][:_RECENT_RUNS],
                "drafts": [draft.branch.name for draft in drafts if name in draft.branch.tasks],
                "pooled": pooled.get(name),
                "tasks_with_pages": list(self.tasks),
            }
            inputs = (_contents_key(self.source, name), around, origin.kind, fork_of(self._workspace, origin))
            write = partial(self._write_task, name, around)
            task, covers[name] = unit(f"task {name}", inputs, tuple[CheckedTask, str | None], write)
            checked.append(task)
        accuracies = {task: found.mistakes.status for task, found in pooled.items() if found.mistakes}
        branches = {draft.branch.name for draft in drafts}
        variables = {
            "tasks": checked,
            "covers": covers,
            "accuracies": accuracies,
            "open_drafts": drafts,
            "has_other_trials": any(run.origin.kind == "draft" and run.branch not in branches for run in runs),
        }
        page = partial(self._renderer.page, "knowledge/index.html", "Knowledge", "knowledge.html", **variables)
        unit("knowledge", variables, type(None), page)
        return checked

    def _write_task(self, name: str, around: dict[str, Any]) -> tuple[CheckedTask, str | None]:
        """Gives the task as the index lists it, and the address of its first example's figure."""
        folder, page = self.tasks[name], partial(self._renderer.page, addresses.task(name), name, "task.html")
        try:
            loaded = self.source.load(name)
            shown = shown_task(self._workspace, self._renderer, loaded, folder)
        except Refusal as refusal:
            page(error=str(refusal))
            return CheckedTask(task=name, category=folder.category, error=str(refusal)), None
        page(error=None, shown=shown, documents=TaskDocuments(self._renderer, folder, self.tasks).shown(), **around)
        return CheckedTask.of(loaded), next(iter(shown.example_urls.values()), None)


def _contents_key(source: KnowledgeSource, task: str) -> object:
    folder = source.folders[task]
    try:
        return folder.path, sorted(folder.listing), [sha256(data) for data in folder.files.values()], source.templates
    except Refusal as refusal:
        return str(refusal)
