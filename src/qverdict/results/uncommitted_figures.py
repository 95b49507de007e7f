"""Figures that were left out of the commit of their result, as `git add` does in a sparse checkout."""

from collections.abc import Iterator
from contextlib import suppress

from qverdict.core.errors import Refusal
from qverdict.core.layout import RESULT_FILE, TASK_RESULTS
from qverdict.core.wording import listed
from qverdict.results.result_files import ResultFiles, folder_holding
from qverdict.results.result_folders import read_result
from qverdict.workspace.checkout import Workspace

# With `:/`, it works in any folder.
SPARSE_ADD = f"git add --sparse :/{TASK_RESULTS}"


def uncommitted_figure_warnings(workspace: Workspace) -> Iterator[str]:
    git, files = workspace.git, ResultFiles(workspace)
    untracked = set(git.untracked(TASK_RESULTS))
    records = {f"{folder}/{RESULT_FILE}" for folder in map(folder_holding, untracked) if folder} - untracked
    left: list[str] = []
    for record in records:
        with suppress(Refusal):
            left += untracked.intersection(read_result(files, record).figures)
    # What Git ignores is meant to stay here.
    if left := sorted(set(left) - git.ignored(left)):
        add = SPARSE_ADD if git.is_sparse else f"git add :/{TASK_RESULTS}"
        state = "is not in Git, though its result is" if len(left) == 1 else "are not in Git, though their results are"
        yield f"{listed(left)} {state}. Run `{add}`, then commit and push."
