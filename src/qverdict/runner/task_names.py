"""The tasks that a workspace has, by knowledge or by results, and what to say of a name that is none of them."""

from collections.abc import Callable
from functools import cache

from qverdict.core.errors import Refusal
from qverdict.core.layout import TASK_RESULTS
from qverdict.core.wording import closest, suggestion
from qverdict.knowledge.drafts import Draft, open_draft
from qverdict.knowledge.sources import KnowledgeInputs, KnowledgeSource, working_tree
from qverdict.results.result_files import ResultFiles
from qverdict.workspace.checkout import Workspace


def known_tasks(workspace: Workspace) -> list[str]:
    return sorted({*working_tree(workspace).folders, *ResultFiles(workspace).chips_by_task()})


def tasks_if_readable(workspace: Workspace) -> list[str]:
    """No tasks if the knowledge is at fault, which is no reason to turn figures away."""
    try:
        return known_tasks(workspace)
    except Refusal:
        return []


def near_miss_warning(task: str, known: list[str]) -> str | None:
    """A warning if a new task's name is near a known one. It is no refusal, since CheckT2 is near CheckT1."""
    if task in known or not (meant := closest(task, known, cutoff=0.8) or closest(f"Check{task}", known, cutoff=1)):
        return None
    return f"{task} is a new task. Did you mean {meant}? If so, delete the new folders and use that name."


def knowledge_loader(workspace: Workspace, draft: str | None) -> Callable[[str], KnowledgeInputs]:
    """Loads any task of a draft, or else of the checkout. Git is asked once, however many tasks are loaded."""
    open_once = cache(lambda: open_draft(workspace, draft) if draft else working_tree(workspace))

    def load(task: str) -> KnowledgeInputs:
        opened = open_once()
        check_task_exists(workspace, opened.source if isinstance(opened, Draft) else opened, task)
        return opened.load(task)

    return load


def load_knowledge(workspace: Workspace, task: str, draft: str | None) -> KnowledgeInputs:
    return knowledge_loader(workspace, draft)(task)


def check_task_exists(workspace: Workspace, source: KnowledgeSource, task: str) -> None:
    if task in source.folders or task in source.misnamed:
        return
    if task not in (with_results := ResultFiles(workspace).chips_by_task()):
        cure = suggestion(task, sorted({*source.folders, *with_results}))
        raise Refusal(
            f"The task {task} has neither knowledge in {workspace.knowledge_folder} nor results in {TASK_RESULTS}/. "
            f"{cure} To start it, run `qverdict add FOLDER --task {task}`."
        )
