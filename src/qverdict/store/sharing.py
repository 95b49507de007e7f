"""Moves the record between this clone's own ref, the shared branch and the remote."""

from collections.abc import Sequence
from contextlib import suppress

from qverdict.core.archive_lists import ARCHIVE_LIST
from qverdict.core.files import write_whole
from qverdict.core.hashing import sha256_of_json
from qverdict.core.layout import RUNS
from qverdict.core.wording import listed
from qverdict.records.encoding import DamagedRecord
from qverdict.records.note import Note
from qverdict.records.run import Plan
from qverdict.store.holds import Holds, deciding_record, is_held
from qverdict.store.record_files import RecordFiles
from qverdict.store.record_paths import (
    ATTRIBUTES_FILE,
    OBJECTS,
    VERDICTS,
    RunFolder,
    is_record,
    kind_of,
    object_path,
)
from qverdict.store.runs_branch import Delivery, RunsBranch
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.git import REMOTE, TreeEntry

_CHECKED_FILE = "objects-checked"


class Sharing:
    """Commits and pushes every record that is neither held nor removed."""

    def __init__(self, workspace: Workspace, branch: RunsBranch, files: RecordFiles, holds: Holds) -> None:
        self._workspace, self._git = workspace, workspace.git
        self._branch, self._files, self._holds = branch, files, holds

    def commit_here(self, message: str | None = None) -> None:
        """Keeps what was added, and commits all that the shared branch lacks if it is this checkout's."""
        branch = self._branch
        with self._files.lock:
            self._files.keep()
            if not branch.can_commit_here():
                return
            delivery = self._delivery(branch.local_tip(), message)
            # What was pushed from another worktree has its commit already.
            if delivery and (remote_tip := branch.remote_tip()) and self._is_partly_in(remote_tip, delivery):
                branch.advance(remote_tip, over_other_work=False)
                self._files.look_again()
                delivery = self._delivery(branch.local_tip(), message)
            if delivery:
                branch.commit_here(delivery)
                self._files.look_again()

    def push(self, *, over_other_work: bool = False) -> None:
        """Pushes from any checkout. The local branch then follows, but over other people's work only if told to."""
        with self._files.lock:
            if tip := self._branch.push(self._head_with_all_records, self._stays_here):
                self._branch.advance(tip, over_other_work=over_other_work)
            self._files.look_again()
            # Noted now, so that a shallow clone can tell when one of these goes.
            self._files.removals.still_needed()

    def pull(self) -> None:
        """Takes in the remote's records."""
        with self._files.lock:
            if tip := self._branch.fetch():
                self._branch.attach(create=False)
                self._take_in(tip)

    def sync(self) -> None:
        """Commits on the shared branch wherever that is possible, and exchanges records with the remote."""
        with self._files.lock:
            if self._files.removals.still_needed():
                self._branch.attach(create=True)
            if not self._git.has_remote():
                self._head_with_all_records()
                return
            self.push(over_other_work=True)
            self._branch.attach(create=False)
            if tip := self._branch.remote_tip():
                self._take_in(tip)

    def left_on_branches(self) -> dict[str, list[TreeEntry]]:
        """The records that only other branches have, by branch. Format 1 was committed wherever it was made."""
        branch, tips = self._branch, self._git.branch_tips()
        known = [self._files.kept_tree(), branch.local_records(), branch.records_at(branch.remote_tip())]
        others = {**{f"{REMOTE}/{name}": tip for name, tip in tips.remote.items()}, **tips.local}
        if not self._git.current_branch() and (head := self._git.commit_of("HEAD")):
            others["HEAD"] = head
        by_tree = {self._git.object_at(f"{tip}:{RUNS}"): name for name, tip in others.items()}
        found = {}
        for tree, name in by_tree.items():
            entries = {entry.path: entry for entry in self._git.additions(known[0] or known[1], tree)}
            paths = [path for path in entries if is_record(path) and path not in self._files.removals]
            for other in known:
                paths = self._git.lacking(other, paths)
            if any(kind_of(path) not in (OBJECTS, ATTRIBUTES_FILE) for path in paths):
                found[name] = [entries[path] for path in paths]
        return found

    def _stays_here(self, path: str) -> bool:
        """The list of archived runs goes only with the commit that deletes them, which is the user's to push."""
        return path == ARCHIVE_LIST or path in self._files.removals

    def _take_in(self, remote_tip: str) -> None:
        branch = self._branch
        branch.advance(remote_tip, over_other_work=True)
        self._files.look_again()
        self._files.keep(self._git.additions(self._files.kept_tree(), branch.records_at(remote_tip)))
        self.commit_here("Take in runs\n")

    def _head_with_all_records(self) -> str | None:
        """A commit of the shared branch that has every record. The local branch moves to it if it may."""
        branch = self._branch
        self._files.look_again()
        self.commit_here()
        local, remote = branch.local_tip(), branch.remote_tip()
        if branch.can_commit_here():
            return local
        base = remote if remote and (not local or self._git.is_ancestor(local, remote)) else local
        if not base or not (delivery := self._delivery(base, None)):
            return base
        head = branch.commit_apart(base, delivery)
        branch.advance(head, over_other_work=False)
        return head

    def _is_partly_in(self, commit: str, delivery: Delivery) -> bool:
        paths = [
            entry.path for entry in delivery.entries if RunFolder.holding(entry.path) or kind_of(entry.path) == VERDICTS
        ]
        return len(self._git.lacking(self._branch.records_at(commit), paths)) < len(paths)

    def _delivery(self, commit: str | None, message: str | None) -> Delivery | None:
        """What a commit of the shared branch lacks, and may have."""
        files, tree = self._files, self._branch.records_at(commit)
        lacking = {entry.path: entry for entry in self._git.additions(tree, files.kept_tree())}
        deleted = {entry.path: entry for entry in files.removals.still_needed()}
        lacking = {path: deleted[path] for path in self._git.lacking(tree, list(deleted))} | lacking
        records = [path for path in lacking if is_record(path) and kind_of(path) not in (OBJECTS, ATTRIBUTES_FILE)]
        records = [path for path in records if path not in files.removals]
        holds = self._holds.release_the_committed() if records else {}
        chosen: list[str] = []
        plans: list[Plan] = []
        objects = self._objects_lost_by_others({path for path in deleted if kind_of(path) == OBJECTS})
        for path in records:
            # A file that cannot be read stays here, where `verify` names it.
            with suppress(DamagedRecord):
                record = deciding_record(self._files, path)
                if is_held(path, record, holds):
                    continue
                if isinstance(record, Plan | Note):
                    objects.update(map(object_path, record.object_names()))
                if isinstance(record, Plan):
                    plans.append(record)
                chosen.append(path)
        chosen += sorted(objects & lacking.keys())
        if not chosen:
            return None
        if ATTRIBUTES_FILE in lacking:
            chosen.append(ATTRIBUTES_FILE)
        return Delivery([lacking[path] for path in chosen], message or commit_message(plans))

    def _objects_lost_by_others(self, deleted: set[str]) -> set[str]:
        """The deleted objects that a remaining run or note needs. Every plan is read, once after each deletion."""
        checked, key = self._workspace.local_folder / _CHECKED_FILE, sha256_of_json(sorted(deleted)).encode()
        if not deleted or (checked.exists() and checked.read_bytes() == key):
            return set()
        holds, needed = self._holds.standing(), set[str]()
        for path in self._files.files_under(""):
            with suppress(DamagedRecord):
                record = None if kind_of(path) == VERDICTS else deciding_record(self._files, path)
                if isinstance(record, Plan | Note) and record.id not in holds:
                    needed.update(map(object_path, record.object_names()))
        if not needed & deleted:
            write_whole(checked, key)
        return needed & deleted


def commit_message(plans: Sequence[Plan]) -> str:
    if not plans:
        return "Record what was kept in this clone\n"
    subject = f"Record {listed(dict.fromkeys(plan.task for plan in plans))} run {listed(plan.id for plan in plans)}"
    lines = [f"{p.id}: {p.task} on {p.chip}, {p.settings.model.title}, {p.origin}" for p in plans]
    return "\n".join([subject, "", *lines, ""])
