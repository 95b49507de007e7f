"""The record as a built site has it: without the runs, verdicts, labels and notes that are held for an ignored file."""

from contextlib import suppress

from qverdict.records.encoding import DamagedRecord
from qverdict.store.holds import Hold, Holds, deciding_record, is_held
from qverdict.store.record_files import RecordFiles
from qverdict.store.record_paths import HOLDS, LABELS, NOTES, SEARCHES, VERDICTS, kind_of
from qverdict.store.runs_branch import RunsBranch
from qverdict.workspace.checkout import Workspace


class SharedFiles(RecordFiles):
    """The record's files, where no listing has one that is held for an ignored file."""

    def __init__(self, workspace: Workspace, branch: RunsBranch) -> None:
        super().__init__(workspace, branch)
        self._holds = Holds(workspace, self)
        self._placed: list[str] = []
        self._standing: dict[str, Hold] = {}
        self._has_private_results = False

    def names(self, folder: str) -> list[str]:
        found = super().names(folder)
        if "/" not in folder:
            return found
        # After the listing: a hold is placed before its run is written, and a run can start at any time.
        if (placed := super().names(HOLDS)) != self._placed:
            self._placed = placed
            self._standing = {name: hold for name, hold in self._holds.standing().items() if hold.has_ignored_files}
            self._has_private_results = any(f.is_of_a_result for hold in self._standing.values() for f in hold.files)
        return [name for name in found if not self._is_held(f"{folder}/{name}")] if self._standing else found

    def _is_held(self, path: str) -> bool:
        if kind_of(path) == NOTES:
            return path.removesuffix(".json").rpartition("-")[2] in self._standing
        if kind_of(path) in (VERDICTS, LABELS, SEARCHES) and path.endswith(".json") and self._has_private_results:
            # Whoever reads a damaged one names it.
            with suppress(DamagedRecord):
                return is_held(path, deciding_record(self, path), self._standing)
        return is_held(path, None, self._standing)
