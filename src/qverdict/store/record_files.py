"""The record as one folder of files, whichever branch is checked out.

A file is written into a folder inside .git, and then kept on a ref of qverdict's own, where no reset, clean or deleted
branch reaches it. It is read from runs/ if this checkout has it there, and otherwise from wherever it is.
"""

import errno
import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import BaseFileLock, FileLock

from qverdict.core.files import stamp, write_whole
from qverdict.core.hashing import sha256_of_json
from qverdict.core.layout import RUNS
from qverdict.records.encoding import DamagedRecord, Record, decode_record
from qverdict.store.record_paths import ATTRIBUTES, ATTRIBUTES_FILE, OBJECTS, is_record, kind_of, shown
from qverdict.store.removals import Removals
from qverdict.store.runs_branch import RunsBranch
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.git import FILE_MODE, TreeEntry

RECORD_REF = "refs/qverdict/record"


class RecordFiles:
    """Reads and adds the record's files, by their paths under runs/."""

    def __init__(self, workspace: Workspace, branch: RunsBranch) -> None:
        self._workspace, self._git, self._branch = workspace, workspace.git, branch
        self._on_disk = str(workspace.root / RUNS)
        self._incoming = str(workspace.local_folder / "incoming")
        # Rewritten whenever files move from `incoming` to the ref, so that other processes look again.
        self._signal = str(workspace.local_folder / "kept")
        self._trusts_disk = True
        self._snapshot: _Snapshot | None = None
        self._looking = threading.Lock()
        # These stay off the ref, which `git push --mirror` would publish.
        self.held_among: Callable[[Collection[str]], Collection[str]] = lambda _: ()

    @cached_property
    def lock(self) -> BaseFileLock:
        """Lets the processes of one clone change the record in turn."""
        return FileLock(self._workspace.local_folder / "store.lock")

    @property
    def removals(self) -> Removals:
        return self._current().removals

    def ignore_checkout(self) -> None:
        """From now on, reads only what is kept or shared. A draft branch could put anything under its own runs/."""
        self._trusts_disk, self._on_disk = False, self._incoming
        self.look_again()

    def names(self, folder: str) -> list[str]:
        """What a folder holds, in order. Hidden files and removed records are left out."""
        # In this order, a file that moves to the ref meanwhile is seen twice rather than not at all.
        found = {*_names_in(f"{self._incoming}/{folder}"), *_names_in(f"{self._on_disk}/{folder}")}
        snapshot = self._current()
        found.update(snapshot.children.get(folder, ()))
        prefix = f"{folder}/" if folder else ""
        return sorted(name for name in found if name[0] != "." and prefix + name not in snapshot.removals)

    def files_under(self, folder: str) -> Iterator[str]:
        for name in self.names(folder):
            path = f"{folder}/{name}" if folder else name
            if self.exists(path):
                yield path
            else:
                yield from self.files_under(path)

    def exists(self, path: str) -> bool:
        is_plain_file = any(os.path.isfile(f"{top}/{path}") for top in (self._on_disk, self._incoming))  # noqa: PTH113
        return is_plain_file or self._entry_of(path) is not None

    def is_on_disk(self, path: str) -> bool:
        return Path(self._on_disk, path).is_file()

    def read(self, path: str) -> bytes:
        """Raises DamagedRecord if the file cannot be read."""
        try:
            try:
                return self._read(path)
            except FileNotFoundError:
                # The user may have switched branches while this command ran.
                self.look_again()
                return self._read(path)
        except OSError as error:
            cause = f"cannot be read ({error.strerror}). Restore it from Git's history."
            raise DamagedRecord.of_file(shown(path), cause) from error

    def fetch(self, is_wanted: Callable[[str], bool]) -> None:
        """Gets at once what a partial clone lacks of some files, which `read` would get one at a time."""
        if self._git.is_partial:
            snapshot = self._current()
            entries = (*snapshot.entries.values(), *self._git.additions(None, snapshot.on_disk))
            self._git.fetch_blobs([entry for entry in entries if is_wanted(entry.path)])

    def read_record(self, path: str, kind: type[Record]) -> Record:
        return decode_record(self.read(path), kind, shown(path))

    def stamp(self, path: str) -> str:
        """Changes when the file does. For disposable caches only."""
        if found := stamp(f"{self._on_disk}/{path}") or stamp(f"{self._incoming}/{path}"):
            return found
        entry = self._entry_of(path)
        return entry.blob if entry else ""

    def folder_stamp(self, folder: str) -> str:
        """Changes when any file directly in a folder does."""
        return sha256_of_json([(name, self.stamp(f"{folder}/{name}")) for name in self.names(folder)])

    def add(self, path: str, data: bytes, *, durably: bool = False) -> None:
        """Adds a file. It is safe from Git at once, and `keep` puts it on the ref."""
        # Under the lock, since `keep` removes the folders that it has emptied.
        with self.lock:
            write_whole(Path(self._incoming, path), data, durably=durably)

    def not_kept(self, paths: Sequence[str]) -> list[str]:
        """Those of these files that are safe nowhere, even if this checkout happens to have them."""
        waiting = [path for path in paths if not Path(self._incoming, path).exists()]
        return self._git.lacking(self._branch.local_records(), self._git.lacking(self.kept_tree(), waiting))

    def keep(self, also: Iterable[TreeEntry] = ()) -> None:
        """Puts on the ref the added files, these entries, and what the local shared branch has."""
        with self.lock:
            kept, files = self.kept_tree(), self._to_keep()
            shared = self._git.additions(kept, self._branch.local_records())
            entries = {entry.path: entry for entry in (*also, *shared) if is_record(entry.path)}
            if files and ATTRIBUTES_FILE not in entries and not (kept and self._git.has_file(kept, ATTRIBUTES_FILE)):
                self.add(ATTRIBUTES_FILE, ATTRIBUTES)
                files = self._to_keep()
            if not (files or entries):
                return
            self._git.add_to_ref(RECORD_REF, files, list(entries.values()))
            write_whole(Path(self._signal), b"")
            self.look_again()
            for file in files.values():
                file.unlink()
                with suppress(OSError):
                    os.removedirs(file.parent)

    def forget(self, paths: Sequence[str]) -> None:
        """Takes files off the ref. Call it only for those that the shared branch's history holds."""
        with self.lock:
            self._git.add_to_ref(RECORD_REF, {}, [], without=paths)
            write_whole(Path(self._signal), b"")
            self.look_again()

    def _to_keep(self) -> dict[str, Path]:
        files = _files_in(Path(self._incoming))
        held = self.held_among(files)
        return {path: file for path, file in files.items() if path not in held}

    def kept_tree(self) -> str | None:
        return self._git.object_at(f"{RECORD_REF}^{{tree}}")

    def look_again(self) -> None:
        """Forgets what Git held, after a fetch or a commit."""
        self._snapshot = None

    def _read(self, path: str) -> bytes:
        for top in (self._on_disk, self._incoming):
            with suppress(FileNotFoundError):
                return Path(top, path).read_bytes()
        if entry := self._entry_of(path):
            return self._branch.read(entry)
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))

    def _entry_of(self, path: str) -> TreeEntry | None:
        """Where Git has a file that is not on disk. A sparse checkout may leave out runs/objects/."""
        snapshot = self._current()
        if path in snapshot.entries or not (snapshot.on_disk and kind_of(path) == OBJECTS and is_record(path)):
            return snapshot.entries.get(path)
        blob = self._git.object_at(f"{snapshot.on_disk}:{path}")
        return TreeEntry(FILE_MODE, blob, path) if blob else None

    def _current(self) -> "_Snapshot":
        with self._looking:
            signal = stamp(self._signal)
            if not self._snapshot or self._snapshot.signal != signal:
                self._snapshot = self._take_snapshot(signal)
            return self._snapshot

    def _take_snapshot(self, signal: str) -> "_Snapshot":
        branch = self._branch
        removals = Removals(self._workspace, branch)
        on_disk = branch.records_on_disk() if self._trusts_disk else None
        entries = {entry.path: entry for entry in removals.still_needed()}
        trees = (branch.records_at(branch.remote_tip()), branch.local_records(), self.kept_tree())
        for tree in dict.fromkeys(trees):
            entries |= {entry.path: entry for entry in self._git.additions(on_disk, tree)}
        children: dict[str, set[str]] = {}
        for path in entries:
            while path:
                path, _, name = path.rpartition("/")
                children.setdefault(path, set()).add(name)
        return _Snapshot(signal, on_disk, entries, children, removals)


@dataclass(frozen=True)
class _Snapshot:
    """The part of the record that Git holds and this checkout's runs/ does not."""

    signal: str
    on_disk: str | None  # the tree that runs/ was made from
    entries: dict[str, TreeEntry]
    children: dict[str, set[str]]
    removals: Removals


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def _files_in(folder: Path) -> dict[str, Path]:
    """Every whole file, by its path in the folder."""
    files = (Path(place, name) for place, _, names in os.walk(folder) for name in names if not name.endswith(".tmp"))
    return {file.relative_to(folder).as_posix(): file for file in files}
