"""What people have removed from the shared record in a commit. A reset or a deleted branch removes nothing."""

from contextlib import suppress

import msgspec

from qverdict.core.files import write_whole
from qverdict.store.record_paths import NOTES, PULLS, VERDICTS, RunFolder, is_record, kind_of
from qverdict.store.runs_branch import RunsBranch
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.git import FILE_MODE, TreeEntry

_CACHE_FILE = "removals.json"


class _Seen(msgspec.Struct):
    """The deletions in the history of these commits. The file that holds it is only a cache."""

    branch: str = ""
    tips: list[str] = []
    remote_tip: str | None = None
    deleted: dict[str, str] = {}  # each path under runs/, with the blob that it had


class _OfRun(msgspec.Struct):
    run: str


class Removals:
    """The files that the shared branch once had, and has lost.

    A run, with the verdicts that went in the same way, or a note, stays removed. Anything else that was deleted is
    still part of the record, since what remains may rest on it.
    """

    def __init__(self, workspace: Workspace, branch: RunsBranch) -> None:
        self._branch = branch
        deleted = _deleted_records(workspace, branch)
        self._entries = {path: TreeEntry(FILE_MODE, blob, path) for path, blob in deleted.items()}
        folders = filter(None, map(RunFolder.holding, deleted))
        self._runs = {folder.id for folder in folders if folder.plan_path in deleted}
        self._with_their_runs = {path for path in deleted if self._goes_too(path)}

    def __contains__(self, path: str) -> bool:
        if not self._entries:
            return False
        folder = RunFolder.holding(path)
        return folder.id in self._runs if folder else path in self._with_their_runs

    def still_needed(self) -> list[TreeEntry]:
        """The deleted files that were not removed on purpose, or that something else may need."""
        return [entry for path, entry in self._entries.items() if path not in self]

    def _goes_too(self, path: str) -> bool:
        if kind_of(path) not in (VERDICTS, PULLS):
            return kind_of(path) == NOTES
        try:
            return msgspec.json.decode(self._branch.read(self._entries[path]), type=_OfRun).run in self._runs
        except ValueError:
            return True


def _deleted_records(workspace: Workspace, branch: RunsBranch) -> dict[str, str]:
    git, cache = workspace.git, workspace.local_folder / _CACHE_FILE
    remote_tip = branch.remote_tip()
    tips = sorted(filter(None, {branch.local_tip(), remote_tip}))
    try:
        seen = msgspec.json.decode(cache.read_bytes(), type=_Seen)
    except (OSError, msgspec.DecodeError):
        seen = _Seen()
    if not tips or (seen.branch, seen.tips) == (branch.name, tips):
        return seen.deleted if tips else {}
    if seen.branch != branch.name:
        seen = _Seen()
    elif not git.reaches(tips, seen.tips):
        if not git.is_shallow():
            seen = _Seen()
        elif remote_tip:
            # The commit that deleted a file may be beyond the clone's depth.
            lost = git.additions(branch.records_at(remote_tip), branch.records_at(seen.remote_tip))
            seen.deleted |= {entry.path: entry.blob for entry in lost if is_record(entry.path)}
    for is_added, entry in git.comings_and_goings(tips, seen.tips, branch.prefix or "."):
        path = entry.path.removeprefix(branch.prefix)
        if is_added:
            seen.deleted.pop(path, None)
        elif is_record(path):
            seen.deleted[path] = entry.blob
    # A clone that cannot be written to can still be read.
    with suppress(OSError):
        write_whole(cache, msgspec.json.encode(_Seen(branch.name, tips, remote_tip, seen.deleted)))
    return seen.deleted
