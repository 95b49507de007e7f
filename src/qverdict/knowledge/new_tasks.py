"""`knowledge new`: writes a task's first task.md, which explains its own parts in comments."""

from dataclasses import dataclass
from pathlib import Path

import jinja2

from qverdict.core.errors import Refusal
from qverdict.core.layout import TASK_FILE_NAMES
from qverdict.knowledge.documents import with_front_matter
from qverdict.knowledge.file_names import PLAIN_NAMES, UNCATEGORIZED, is_plain_name, place_of_new_task
from qverdict.knowledge.reference import generic_reference
from qverdict.knowledge.sources import working_tree
from qverdict.knowledge.task_folders import FOLDERS_IN_A_TASK, task_file_in
from qverdict.knowledge.task_loader import task_identity
from qverdict.workspace.checkout import Workspace

_TEMPLATE = Path(__file__).with_name("new_task.md.j2")


@dataclass(frozen=True)
class NewTask:
    """The file that `knowledge new` wrote."""

    task: str
    category: str
    path: str


def new_task(workspace: Workspace, task: str, category: str | None) -> NewTask:
    """Overwrites nothing and commits nothing."""
    category = category or UNCATEGORIZED
    for name in (task, category):
        if not is_plain_name(name):
            raise Refusal(f"`{name}` cannot name a task or a category. It must have {PLAIN_NAMES}.")
    if task.lower() in FOLDERS_IN_A_TASK:
        raise Refusal(f"`{task}` is the name of a folder inside a task. Choose another.")
    folders = working_tree(workspace).folders.values()
    if twin := next((folder for folder in folders if folder.name.lower() == task.lower()), None):
        raise Refusal(f"{twin.path}/{task_file_in(twin.listing)} already exists. Edit that file.")

    prefix = workspace.knowledge_folder.prefix
    folder = workspace.root / place_of_new_task(prefix, task, category, (folder.path for folder in folders))
    path = folder / TASK_FILE_NAMES[0]
    shown_as = workspace.relative(path)
    if folder.is_symlink() or folder.parent.is_symlink():
        raise Refusal(f"{shown_as}: would lie behind a link, which is not followed. Name another with --category.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(_starting_text(task, folder.parent.name).encode())
    except OSError as error:
        raise Refusal(f"{shown_as}: cannot be written ({error.strerror}). Check its path and permissions.") from error
    return NewTask(task, folder.parent.name, shown_as)


def _starting_text(task: str, category: str) -> str:
    """It starts with the generic statuses, so that labels given before there was knowledge still count."""
    success, *failures, _ = generic_reference(task).statuses
    template = jinja2.Template(_TEMPLATE.read_text("utf-8"), trim_blocks=True)
    body = template.render(task=task, success=success, failures=failures)
    return with_front_matter(task_identity(task, category), body)
