"""Keeps out of the shared record whatever read a file that the lab has not shared, until the lab does."""

import codecs
import posixpath
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Literal

import msgspec

from qverdict.core.errors import NotFetched, Refusal
from qverdict.core.hashing import hash_in, sha256
from qverdict.core.layout import PROMPTS, TASK_RESULTS
from qverdict.core.wording import listed
from qverdict.figures import IMAGE_SUFFIXES
from qverdict.records.encoding import FORMAT, DamagedRecord, encode_record
from qverdict.records.note import Note
from qverdict.records.run import Plan
from qverdict.records.search import Search
from qverdict.records.task_result import Figure
from qverdict.records.verdict import GivenLabel, Verdict
from qverdict.store.record_files import RecordFiles
from qverdict.store.record_paths import (
    HOLDS,
    LABELS,
    NOTES,
    OBJECTS,
    PLAN_FILE,
    RELEASES,
    SEARCHES,
    VERDICTS,
    RunFolder,
    kind_of,
    object_path,
)
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.git import GitError, TreeEntry


class PrivateFile(msgspec.Struct, frozen=True):
    """A file that a run or a note read, and that no commit holds."""

    path: str
    why: Literal["ignored", "uncommitted"]
    fingerprint: str | None  # None where any committed version will do

    def __str__(self) -> str:
        return f"{self.path} ({'ignored by Git' if self.why == 'ignored' else 'not committed'})"

    @property
    def is_of_a_result(self) -> bool:
        return self.path.startswith(f"{TASK_RESULTS}/")


class Hold(msgspec.Struct, frozen=True, kw_only=True):
    """Why a run, a note or some labels stay in this clone."""

    format: int = FORMAT
    id: str
    kind: Literal["run", "note", "labelling", "search"]
    files: list[PrivateFile]

    @property
    def has_ignored_files(self) -> bool:
        """If not, it holds only an edit that is not committed yet, which its author may show on a site."""
        return any(file.why == "ignored" for file in self.files)

    def __str__(self) -> str:
        return (
            f"The {self.kind} {self.id} stays in this clone, since it holds {listed(self.files)}. "
            f"Commit that on a branch, or run `qverdict share {self.id}`."
        )


class Holds:
    """The holds of one clone. A hold ends when its files are committed, or when the user names it."""

    def __init__(self, workspace: Workspace, files: RecordFiles) -> None:
        self._workspace, self._git, self._files = workspace, workspace.git, files
        self._fingerprints: dict[str, str] = {}  # by blob

    def private_files_of(self, plan: Plan, content_of: Callable[[str], bytes]) -> list[PrivateFile]:
        private = self.ignored_results(plan.figures_by_result())
        origin = plan.origin
        if origin.kind == "shared" or (origin.source == "ref" and self._git.is_on_a_branch(str(origin.commit))):
            return private
        knowledge = plan.knowledge
        read = {f"{knowledge.folder}/{path}": content_of(name) for path, name in knowledge.files.items()}
        read |= {f"{PROMPTS}/{name}": text.encode() for name, text in plan.templates.items()}
        return private + self.uncommitted(read)

    def ignored_results(self, figures_by_result: Mapping[str, Sequence[Figure]]) -> list[PrivateFile]:
        """The ignored ones among some result.json files and their figures, unless qverdict.toml shares them."""
        fingerprints: dict[str, str | None] = {}
        for path, figures in figures_by_result.items():
            fingerprints |= {figure.path: hash_in(figure.source) for figure in figures}
            fingerprints[path] = None
        ignored = self.ignored_among(fingerprints)
        return [PrivateFile(path, "ignored", found) for path, found in fingerprints.items() if path in ignored]

    def ignored_among(self, paths: Iterable[str]) -> set[str]:
        """Those of these results' files that Git ignores, unless qverdict.toml shares them."""
        allowed = tuple(f"{folder.strip('/')}/" for folder in self._workspace.config.share_ignored)
        return set(self._git.ignored(path for path in paths if not f"{path}/".startswith(allowed)))

    def uncommitted(self, contents: Mapping[str, bytes]) -> list[PrivateFile]:
        """Those of these knowledge files and templates that no branch or tag has ever held."""
        files = [PrivateFile(path, "uncommitted", _fingerprint(path, data)) for path, data in contents.items()]
        files = self._not_committed(files)
        folders = (*self._workspace.knowledge_folder.folders_here(), PROMPTS)
        ignored = self._git.ignored(file.path for file in files if file.path.startswith(folders))
        return [msgspec.structs.replace(file, why="ignored") if file.path in ignored else file for file in files]

    def place(self, hold: Hold) -> None:
        """Call this before the run or note is written, so that no process ever sees it without its hold."""
        if hold.files:
            self._files.add(f"{HOLDS}/{hold.id}.json", encode_record(hold), durably=True)

    def release(self, hold_id: str) -> None:
        self._files.add(f"{RELEASES}/{hold_id}.json", b"{}\n")

    def standing(self) -> dict[str, Hold]:
        """The holds that have not ended, by id, each with the files that are still private."""
        names = sorted(set(self._files.names(HOLDS)) - set(self._files.names(RELEASES)))
        holds = [self._files.read_record(f"{HOLDS}/{name}", Hold) for name in names]
        private = set(self._not_committed([file for hold in holds for file in hold.files]))
        left = (msgspec.structs.replace(hold, files=[file for file in hold.files if file in private]) for hold in holds)
        return {hold.id: hold for hold in left if hold.files}

    def check_is_shared(self, run_id: str) -> None:
        """Refuses to copy anything of a run that read an ignored file to where others get it."""
        if (hold := self.standing().get(run_id)) and hold.has_ignored_files:
            raise Refusal(f"{hold} Then run this command again.")

    def ignored_files(self, run_id: str) -> set[str]:
        """The paths of the ignored files that a run is held for."""
        hold = self.standing().get(run_id) if self._files.exists(f"{HOLDS}/{run_id}.json") else None
        return {file.path for file in hold.files if file.why == "ignored"} if hold else set()

    def held_among(self, paths: Collection[str]) -> set[str]:
        """Those of these new files that stay in this clone. An object does, until a record that is shared needs it."""
        holds = self.standing() if paths else {}
        if not holds:
            return set()
        held = {path for path in paths if kind_of(path) == OBJECTS} | {f"{HOLDS}/{name}.json" for name in holds}
        for path in paths:
            with suppress(DamagedRecord):
                record = deciding_record(self._files, path)
                if is_held(path, record, holds):
                    held.add(path)
                elif isinstance(record, Plan | Note):
                    held.difference_update(map(object_path, record.object_names()))
        return held

    def release_the_committed(self) -> dict[str, Hold]:
        """Ends for good each hold whose files are committed, since that commit may be squashed away. Gives the rest."""
        standing = self.standing()
        for name in set(self._files.names(HOLDS)) - set(self._files.names(RELEASES)):
            if (hold_id := name.removesuffix(".json")) not in standing:
                self.release(hold_id)
        return standing

    def _not_committed(self, files: Sequence[PrivateFile]) -> list[PrivateFile]:
        if not files:
            return []
        # A result must be committed where it is. Knowledge from a zip or another folder has no path of its own here.
        tasks = {posixpath.join(*file.path.split("/")[:3]) for file in files if file.is_of_a_result}
        versions: dict[str, list[TreeEntry]] = {}
        folders = self._workspace.knowledge_folder.folders_anywhere()
        for entry in self._git.committed_versions(*folders, PROMPTS, *sorted(tasks)):
            is_of_a_result = entry.path.startswith(f"{TASK_RESULTS}/")
            versions.setdefault(entry.path if is_of_a_result else _file_name(entry.path), []).append(entry)

        def is_committed(file: PrivateFile) -> bool:
            found = versions.get(file.path if file.is_of_a_result else _file_name(file.path), [])
            return any(file.fingerprint in (None, self._fingerprint_of(entry)) for entry in found)

        return [file for file in files if not is_committed(file)]

    def _fingerprint_of(self, entry: TreeEntry) -> str:
        if entry.blob not in self._fingerprints:
            try:
                self._fingerprints[entry.blob] = _fingerprint(entry.path, self._git.read(entry))
            except (GitError, NotFetched, ValueError):
                # An old version in Git LFS that cannot be fetched, or a submodule.
                self._fingerprints[entry.blob] = ""
        return self._fingerprints[entry.blob]


def deciding_record(files: RecordFiles, path: str) -> Plan | Note | Search | Verdict | GivenLabel | None:
    """The content of a file, for the kinds whose content decides what is shared."""
    if kind_of(path) == NOTES:
        return files.read_record(path, Note)
    if kind_of(path) == LABELS:
        return files.read_record(path, GivenLabel)
    if kind_of(path) == SEARCHES:
        return files.read_record(path, Search)
    if kind_of(path) == VERDICTS:
        return files.read_record(path, Verdict)
    return files.read_record(path, Plan) if path.endswith(f"/{PLAN_FILE}") else None


def is_held(path: str, record: Plan | Note | Search | Verdict | GivenLabel | None, holds: Mapping[str, Hold]) -> bool:
    """Whether one of the record's files stays in this clone. A run's files need no content given."""
    if isinstance(record, GivenLabel):
        return record.hold in holds
    if isinstance(record, Verdict):
        # It labels a figure, whatever knowledge its run read, so it waits only for a private figure.
        return record.run in holds and any(file.is_of_a_result for file in holds[record.run].files)
    owner = record or RunFolder.holding(path)
    return bool(owner and owner.id in holds)


def _file_name(path: str) -> str:
    return unicodedata.normalize("NFC", posixpath.basename(path))


def _fingerprint(path: str, data: bytes) -> str:
    """A hash of a file that is the same for any line ends and trailing spaces of a text."""
    if not path.lower().endswith(IMAGE_SUFFIXES):
        data = b"\n".join(line.rstrip() for line in data.removeprefix(codecs.BOM_UTF8).rstrip().splitlines())
    return sha256(data)
