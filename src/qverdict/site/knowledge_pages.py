"""A page for each task's knowledge, and for each open draft branch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from qverdict.core.errors import Refusal
from qverdict.core.hashing import sha256
from qverdict.core.layout import PROMPTS
from qverdict.figures import prepare
from qverdict.knowledge.archive import task_zip
from qverdict.knowledge.documents import split_front_matter
from qverdict.knowledge.draft_branches import DraftBranch, draft_branches
from qverdict.knowledge.drafts import Draft, draft_at_ref
from qverdict.knowledge.sources import (
    KnowledgeInputs,
    KnowledgeSource,
    fork_of,
    ignored_knowledge,
    working_tree,
    working_tree_draft,
)
from qverdict.knowledge.task_folders import TaskFolder, task_file_in
from qverdict.reports.prompt_diff import Span, word_diff
from qverdict.runner.previews import CheckedTask, preview_knowledge
from qverdict.site import addresses
from qverdict.site.prose import render_prose
from qverdict.site.renderer import Renderer
from qverdict.site.run_pages import ListedRun
from qverdict.site.score_pages import PooledTask
from qverdict.site.tried_drafts import OpenDraft, TriedDraft
from qverdict.workspace.checkout import Workspace

_RECENT_RUNS = 20


@dataclass(frozen=True)
class FileChange:
    """How a draft changes one file."""

    path: str
    spans: list[Span]
    pictures: list[tuple[str, str]]  # "removed" or "added", and the address


class KnowledgePages:
    """Writes the pages of tasks and of open drafts."""

    def __init__(self, workspace: Workspace, renderer: Renderer) -> None:
        self._workspace, self._renderer = workspace, renderer
        try:
            self._source = working_tree(workspace, without=ignored_knowledge(workspace))
        except Refusal as refusal:
            renderer.note_damage(str(refusal))
            self._source = KnowledgeSource.of_listing({}, lambda _: working_tree_draft(workspace))
        self.tasks = self._source.folders
        inputs = (workspace.git.branches(), workspace.default_branch.commit, workspace.config.runs_branch)
        self.drafts = renderer.site.unit("drafts", inputs, list[DraftBranch], partial(draft_branches, workspace))

    def write(
        self, runs: Sequence[ListedRun], open_drafts: Sequence[OpenDraft], pooled: Mapping[str, PooledTask]
    ) -> list[CheckedTask]:
        unit, checked = self._renderer.site.unit, []
        source = self._source
        for name in self.tasks:
            own_runs = [run for run in runs if run.task == name][:_RECENT_RUNS]
            drafts = [draft.name for draft in self.drafts if name in draft.tasks]
            origin = source.origin_of(name)

            around = {"runs": own_runs, "drafts": drafts, "pooled": pooled.get(name)}
            inputs = (_contents_key(source, name), around, str(origin), fork_of(self._workspace, origin))
            checked.append(unit(f"task {name}", inputs, CheckedTask, partial(self._write_task, source, name, around)))
        for branch, trial in ((draft.branch, draft.trial) for draft in open_drafts):
            inputs_of_draft = (branch, trial, self._workspace.default_branch.commit)
            unit(f"draft {branch.name}", inputs_of_draft, type(None), partial(self._write_draft, branch, trial))
        variables = {"tasks": checked, "open_drafts": open_drafts}
        page = partial(self._renderer.page, "knowledge/index.html", "Knowledge", "knowledge.html", **variables)
        unit("knowledge", variables, type(None), page)
        return checked

    def _write_task(self, source: KnowledgeSource, name: str, around: dict[str, Any]) -> CheckedTask:
        folder = source.folders[name]
        try:
            loaded = source.load(name)
            shown = self._shown(loaded, folder)
            _, markdown = split_front_matter(folder.files[str(task_file_in(folder.listing))].decode(), folder.path)
            shown["prose"] = render_prose(markdown, partial(self._picture_url, folder))
        except Refusal as refusal:
            self._renderer.page(addresses.task(name), name, "task.html", error=str(refusal))
            return CheckedTask(task=name, category=folder.category, error=str(refusal))
        self._renderer.page(addresses.task(name), name, "task.html", error=None, **around, **shown)
        return CheckedTask.of(loaded)

    def _write_draft(self, branch: DraftBranch, trial: TriedDraft | None) -> None:
        changes: list[FileChange] = []
        tasks, error = [], None
        try:
            draft = draft_at_ref(self._workspace, branch.name, branch.commit).check()
            changes = self._changes(draft)
            # A changed template reaches every task, and one of them shows what it does.
            edited = [name for name in draft.changed_tasks if name in draft.source.folders]
            names = edited or list(draft.source.folders)[:1]
            tasks = [self._shown(draft.load(name), draft.source.folders[name]) for name in names]
        except Refusal as refusal:
            error = str(refusal)
        tried = [*((trial.run, pair) for pair in trial.pairs), *trial.earlier][:_RECENT_RUNS] if trial else []
        variables = {
            "branch": branch,
            "trial": trial,
            "tried": tried,
            "changes": changes,
            "tasks": tasks,
            "error": error,
        }
        self._renderer.page(addresses.draft(branch.name), f"Draft: {branch.name}", "draft.html", **variables)

    def _shown(self, loaded: KnowledgeInputs, folder: TaskFolder) -> dict[str, Any]:
        knowledge, url = loaded.knowledge, self._renderer.file_url
        figures = [figure for example in knowledge.examples for figure in example.figures]
        return {
            "knowledge": knowledge,
            "origin": loaded.origin,
            "previews": {mode: preview_knowledge(loaded, mode) for mode in ("zero-shot", "in-context")},
            "example_urls": {
                f.sent: url("figures", loaded.contents[f.sent], PurePosixPath(f.sent).suffix) for f in figures
            },
            "zip_url": url(
                "downloads", task_zip(folder.name, folder.files, fork_of(self._workspace, loaded.origin)), ".zip"
            ),
        }

    def _changes(self, draft: Draft) -> list[FileChange]:
        def files(source: KnowledgeSource) -> dict[str, bytes]:
            folders = (source.folders[task] for task in draft.changed_tasks if task in source.folders)
            of_tasks = {f"{folder.path}/{path}": data for folder in folders for path, data in folder.files.items()}
            return of_tasks | {f"{PROMPTS}/{name}": text.encode() for name, text in source.templates.items()}

        old, new = files(draft.base), files(draft.source)
        changes = []
        for path in sorted(path for path in old | new if old.get(path) != new.get(path)):
            if path.lower().endswith(".md") or path.startswith(f"{PROMPTS}/"):
                changes.append(
                    FileChange(path, word_diff(old.get(path, b"").decode(), new.get(path, b"").decode()), [])
                )
            else:
                urls = (
                    (kind, self._image_url(side.get(path), path)) for kind, side in (("removed", old), ("added", new))
                )
                changes.append(FileChange(path, [], [(kind, url) for kind, url in urls if url]))
        return changes

    def _picture_url(self, folder: TaskFolder, path: str) -> str | None:
        return self._image_url(folder.files.get(path), path)

    def _image_url(self, data: bytes | None, path: str) -> str | None:
        try:
            picture = prepare(data or b"", path)
        except Refusal:
            return None
        return self._renderer.file_url("figures", picture.sent_bytes, PurePosixPath(picture.figure.sent).suffix)


def _contents_key(source: KnowledgeSource, task: str) -> object:
    folder = source.folders[task]
    try:
        return folder.path, sorted(folder.listing), [sha256(data) for data in folder.files.values()], source.templates
    except Refusal as refusal:
        return str(refusal)
