"""What people have removed from the shared record in a commit. A reset or a deleted branch removes nothing."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec

from qverdict.core.archive_lists import ARCHIVE_LIST, Archived, parse_archive_list
from qverdict.core.files import write_whole
from qverdict.core.layout import RUNS
from qverdict.store.branch_setting import default_tips, runs_branch_at
from qverdict.store.record_paths import (
    NOTES,
    OBJECTS,
    PLAN_FILE,
    PULLS,
    SEARCHES,
    VERDICTS,
    RunFolder,
    is_record,
    kind_of,
)
from qverdict.store.rollbacks import is_rollback
from qverdict.store.runs_branch import RunsBranch
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.git import FILE_MODE, Git, TreeEntry


class _Deletion(msgspec.Struct, frozen=True, array_like=True):
    blob: str
    commit: str
    is_meant: bool = True


class _Seen(msgspec.Struct):
    """The deletions in the history of these commits. The file that holds it is only a cache."""

    branch: str = ""
    tips: list[str] = []
    remote_tip: str | None = None
    deleted: dict[str, _Deletion] = {}  # by the path under runs/
    rolled_back: dict[str, str] = {}  # each run that a rollback ever deleted, with that commit
    # By id. Their files are not among the deleted ones, which every command reads: a year has a million.
    archived: dict[str, Archived] = {}
    archive_lists: list[str] = []  # the blobs that were last read


class _OfRun(msgspec.Struct):
    run: str


class Removals:
    """The files that the shared branch once had, and has lost.

    A run, with the verdicts that went in the same way, or a note, stays removed. Anything else that was deleted is
    still part of the record, since what remains may rest on it. So is all that went in a rollback of other work, or in
    the move to `runs_branch`. An archived run stays away too, and `sync` restores what else an archive took wrongly.
    """

    def __init__(self, workspace: Workspace, branch: RunsBranch) -> None:
        self._branch = branch
        seen = _deletions(workspace, branch.name, branch.prefix, branch.local_tip(), branch.remote_tip())
        earlier = _Seen() if branch.prefix else _before_the_move(workspace, branch)
        deleted, self.archived = earlier.deleted | seen.deleted, earlier.archived | seen.archived
        self._entries = {path: TreeEntry(FILE_MODE, deletion.blob, path) for path, deletion in deleted.items()}
        meant = {path: deletion.commit for path, deletion in deleted.items() if deletion.is_meant}
        # Both give each run's id, with the commit that deleted it.
        self.runs = {run: commit for path, commit in meant.items() if (run := _run_planned_in(path))}
        self.rolled_back = {run: commit for run, commit in seen.rolled_back.items() if run not in self.runs}
        self._with_their_runs = {path for path in deleted if self._goes_too(path, is_meant=path in meant)}

    def __contains__(self, path: str) -> bool:
        if not (self._entries or self.archived):
            return False
        folder = RunFolder.holding(path)
        return folder.id in self.runs or folder.id in self.archived if folder else path in self._with_their_runs

    def still_needed(self) -> list[TreeEntry]:
        """The deleted files that were not removed on purpose, or that something else may need."""
        return [entry for path, entry in self._entries.items() if path not in self]

    def _goes_too(self, path: str, *, is_meant: bool) -> bool:
        if not is_meant or kind_of(path) not in (VERDICTS, PULLS):
            return is_meant and kind_of(path) in (NOTES, SEARCHES)
        try:
            return msgspec.json.decode(self._branch.read(self._entries[path]), type=_OfRun).run in self.runs
        except ValueError:
            return True


def _run_planned_in(path: str) -> str | None:
    folder = RunFolder.holding(path)
    return folder.id if folder and path == folder.plan_path else None


def _before_the_move(workspace: Workspace, branch: RunsBranch) -> _Seen:
    """What was deleted from runs/ on the default branch, and is not on `runs_branch` either."""
    seen = _deletions(workspace, workspace.default_branch.name, f"{RUNS}/", *default_tips(workspace))
    for tip in {branch.local_tip(), branch.remote_tip()}:
        if tip and (seen.deleted or seen.archived):
            moved = set(workspace.git.file_names(tip))
            seen.deleted = {path: deletion for path, deletion in seen.deleted.items() if path not in moved}
            seen.archived = {run: each for run, each in seen.archived.items() if _plan_of(each) not in moved}
    return seen


def _deletions(workspace: Workspace, branch: str, prefix: str, local_tip: str | None, remote_tip: str | None) -> _Seen:
    git, tips = workspace.git, sorted(filter(None, {local_tip, remote_tip}))
    cache = workspace.local_folder / ("removals.json" if prefix else "removals-of-runs-branch.json")
    try:
        seen = msgspec.json.decode(cache.read_bytes(), type=_Seen)
    except (OSError, msgspec.DecodeError):
        seen = _Seen()
    if not tips or (seen.branch, seen.tips) == (branch, tips):
        return seen if tips else _Seen()
    if seen.branch != branch:
        seen = _Seen()
    elif not git.reaches(tips, seen.tips):
        if not git.is_shallow():
            seen = _Seen()
        elif remote_tip and seen.remote_tip:
            # The commit that deleted a file may be beyond the clone's depth.
            lost = git.additions(*(git.object_at(f"{tip}:{prefix}") for tip in (remote_tip, seen.remote_tip)))
            is_meant = not (prefix and runs_branch_at(git, remote_tip))
            if not _archived_by(git, remote_tip, prefix, [entry.path for entry in lost]):
                seen.deleted |= {e.path: _Deletion(e.blob, remote_tip, is_meant) for e in lost if is_record(e.path)}
    _read_on(git, seen, tips, prefix)
    _read_archive_lists(git, seen, tips, remote_tip, prefix)
    seen.branch, seen.tips, seen.remote_tip = branch, tips, remote_tip
    # A clone that cannot be written to can still be read.
    with suppress(OSError):
        write_whole(cache, msgspec.json.encode(seen))
    return seen


def _read_on(git: Git, seen: _Seen, tips: Sequence[str], prefix: str) -> None:
    """Adds what has happened between the commits that were seen and these."""
    changes = git.comings_and_goings(tips, seen.tips, prefix or ".")
    has_deletions = not all(is_added for is_added, _ in changes)
    deleters = git.last_commits_to("D", tips, seen.tips, [prefix or "."]) if has_deletions else {}
    by_commit: dict[str, list[str]] = {}
    for path, commit in deleters.items():
        by_commit.setdefault(commit, []).append(path)
    archives = {
        commit: runs
        for commit, paths in by_commit.items()
        if (runs := _archived_by(git, commit, prefix, [path.removeprefix(prefix) for path in paths]))
    }
    by_commit = {commit: paths for commit, paths in by_commit.items() if commit not in archives}
    # `runs_branch` holds no other work, and is never moved from.
    moves = {commit for commit in by_commit if prefix and runs_branch_at(git, commit)}
    rollbacks = {c for c, paths in by_commit.items() if prefix and c not in moves and is_rollback(git, c, paths)}
    for is_added, entry in changes:
        path = entry.path.removeprefix(prefix)
        if is_added:
            seen.deleted.pop(path, None)
            if seen.archived:
                seen.archived.pop(_run_planned_in(path) or "", None)
        elif (archive := archives.get(deleters.get(entry.path, ""))) and _may_be_archived(path):
            if run := _run_planned_in(path):
                seen.archived[run] = archive[run]
        elif is_record(path):
            commit = deleters[entry.path]
            seen.deleted[path] = _Deletion(entry.blob, commit, commit not in moves and commit not in rollbacks)
            if commit in rollbacks and (run := _run_planned_in(path)):
                seen.rolled_back[run] = commit


def _read_archive_lists(git: Git, seen: _Seen, tips: Sequence[str], remote_tip: str | None, prefix: str) -> None:
    """The commit that archived a run may be beyond the clone's depth, or gone with a rewritten history."""
    lists = sorted({blob for tip in tips if (blob := git.object_at(f"{tip}:{prefix}{ARCHIVE_LIST}"))})
    if lists and (lists != seen.archive_lists or git.is_shallow()):
        asked = [remote_tip] if remote_tip and git.is_shallow() else tips
        listed = {_plan_of(entry): entry for tip in asked for entry in _listed_at(git, tip, prefix).values()}
        absent = list(listed)
        for tip in asked:
            absent = git.lacking(git.object_at(f"{tip}:{prefix}"), absent)
        seen.archived |= {str(_run_planned_in(path)): listed[path] for path in absent}
    seen.archive_lists = lists


def _archived_by(git: Git, commit: str, prefix: str, deleted: Sequence[str]) -> dict[str, Archived]:
    """The runs that a commit deletes, if it lists every one of them as archived."""
    runs, listed = set(filter(None, map(_run_planned_in, deleted))), _listed_at(git, commit, prefix)
    return {run: listed[run] for run in runs} if runs <= listed.keys() else {}


def _listed_at(git: Git, commit: str, prefix: str) -> dict[str, Archived]:
    blob = git.object_at(f"{commit}:{prefix}{ARCHIVE_LIST}")
    entries = parse_archive_list(git.read(TreeEntry(FILE_MODE, blob, ARCHIVE_LIST))) if blob else []
    return {run: entry for entry in entries if (run := _run_planned_in(_plan_of(entry)))}


def _plan_of(run: Archived) -> str:
    return f"{run.name}/{PLAN_FILE}"


def _may_be_archived(path: str) -> bool:
    return kind_of(path) == OBJECTS or RunFolder.holding(path) is not None
