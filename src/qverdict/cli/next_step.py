"""The command to run after new results have come in."""

import shlex
from collections.abc import Sequence

from qverdict.results.result_files import ResultFiles
from qverdict.workspace.checkout import Workspace


def how_to_evaluate(workspace: Workspace, tasks: Sequence[str], chip: str) -> str:
    if len(tasks) != 1:
        return "Next: qverdict evaluate --all"
    is_on_several_chips = len(ResultFiles(workspace).chips_by_task().get(tasks[0], ())) > 1
    option = f" --chip {shlex.quote(chip)}" if is_on_several_chips else ""
    return f"Next: qverdict evaluate {tasks[0]}{option}"
