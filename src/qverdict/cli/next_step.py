"""The command to run after new results have come in."""

import shlex
from collections.abc import Sequence

from qverdict.results.result_files import ResultFiles
from qverdict.results.uncommitted_figures import SPARSE_ADD
from qverdict.workspace.checkout import Workspace


def next_step(workspace: Workspace, tasks: Sequence[str] = (), chip: str = "") -> str:
    step = f"Next: qverdict evaluate {_what_to_evaluate(workspace, tasks, chip)}"
    if workspace.git.is_sparse:
        return f"{step}\nThis checkout is sparse, so commit the figures with `{SPARSE_ADD}`."
    return step


def _what_to_evaluate(workspace: Workspace, tasks: Sequence[str], chip: str) -> str:
    if len(tasks) != 1:
        return "--all"
    is_on_several_chips = len(ResultFiles(workspace).chips_by_task().get(tasks[0], ())) > 1
    return f"{tasks[0]} --chip {shlex.quote(chip)}" if is_on_several_chips else tasks[0]
