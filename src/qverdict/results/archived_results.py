"""The results that `archive` has taken out of task_results/. Importers count them as being there."""

from pathlib import Path

from qverdict.core.archive_lists import ARCHIVE_LIST, Archived, parse_archive_list
from qverdict.core.errors import Refusal
from qverdict.core.layout import TASK_RESULTS
from qverdict.core.targets import Target
from qverdict.records.task_result import TaskResult
from qverdict.results.portable_names import folder_name_of_id

ARCHIVED = "archived"


def archived_in(root: Path, chip: str, task: str) -> dict[str, Archived]:
    """By the name of the result's folder."""
    try:
        data = (root / TASK_RESULTS / chip / task / ARCHIVE_LIST).read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return {}
    return {entry.name: entry for entry in parse_archive_list(data)}


def stand_in(entry: Archived, chip: str, task: str) -> TaskResult:
    """All that is still known of an archived result. It has no figures."""
    return TaskResult(
        id=entry.name,
        task=task,
        chip=chip,
        target=Target(entry.target),
        status=ARCHIVED,
        finished_at=entry.time,
        folder=f"{TASK_RESULTS}/{chip}/{task}/{entry.name}",
        figures=[],
        message="",
        run_parameters={},
        fitted={},
        label=None,
    )


def check_is_not_archived(root: Path, typed_id: str) -> None:
    """Call it before saying that there is no such result."""
    own = typed_id.rpartition("/")[2]
    for path in (root / TASK_RESULTS).glob(f"*/*/{ARCHIVE_LIST}"):
        for name in {own, folder_name_of_id(own)} & archived_in(root, path.parent.parent.name, path.parent.name).keys():
            raise Refusal(f"The result {typed_id} is archived. Bring it back with `qverdict archive --restore {name}`.")
