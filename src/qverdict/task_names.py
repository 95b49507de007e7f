"""The tasks that a workspace has, and those that its user seems to mean."""

import re
import shlex
from pathlib import Path

from qverdict.errors import Refusal, closest
from qverdict.knowledge.folders import TASK_FILES
from qverdict.knowledge.sources import working_tree
from qverdict.task_results.selection import chips_by_task
from qverdict.workspace import KNOWLEDGE, Workspace

_TASK_HEADING = re.compile(rb"^#+ *Expected (plot|result)", re.IGNORECASE | re.MULTILINE)


def known_tasks(workspace: Workspace) -> list[str]:
    return sorted({*working_tree(workspace).folders, *chips_by_task(workspace)})


def near_miss_warning(workspace: Workspace, task: str) -> str | None:
    """For a command that may start a task. No refusal, since CheckT2 is as near to CheckT1 as a slip is."""
    try:
        known = known_tasks(workspace)
    # A fault in the knowledge is no reason to turn figures away.
    except Refusal:
        return None
    if task in known or not (meant := closest(task, known, cutoff=0.8)):
        return None
    return f"{task} is a new task. Did you mean {meant}? If so, delete the new folders and use that name."


def misplaced_warning(root: Path) -> str | None:
    """QDash keeps its categories at the top of a folder, where a workspace does not look for them."""
    files = (file for name in TASK_FILES for file in root.glob(f"[!.]*/*/{name}") if file.is_file())
    tops = {file.parents[1].name for file in files if _TASK_HEADING.search(file.read_bytes())} - {KNOWLEDGE}
    if not tops:
        return None
    command = shlex.join(["git", "mv", *sorted(tops), f"{KNOWLEDGE}/"])
    return f"Tasks are read only from {KNOWLEDGE}/. Move these there, and commit: {command}"
