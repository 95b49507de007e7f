"""The store of one workspace: where each run lives, and how records are added and committed."""

import os
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
from filelock import BaseFileLock, FileLock

from qverdict.core.errors import Refusal, Unfinished
from qverdict.core.files import stamps_under, subfolders, write_whole
from qverdict.core.hashing import sha256, sha256_of_json
from qverdict.core.layout import RUNS
from qverdict.core.wording import listed, suggestion
from qverdict.knowledge.archive import task_zip
from qverdict.questions.table import QUESTIONS
from qverdict.records.encoding import DamagedRecord, Record, decode_record, encode_record
from qverdict.records.run import Attempt, Plan, Shard, StoredRun
from qverdict.store.journal import Journal, ask_to_stop, discard_journal, journal_paths, read_journal
from qverdict.store.object_files import ObjectFiles
from qverdict.store.runs_branch import RunsBranch
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.git import GitError

_PLAN_FILE = "run.json"
_RUN_FOLDER = re.compile(r"[0-9]{6}\.[0-9]{6}-([0-9a-f]{12})")
_OWN_FILE = re.compile(r"objects/../[0-9a-f]{64}\.\w+|([0-9]{4}|verdicts|pulls|notes)/.*/[^./][^/]*\.json")
_ATTRIBUTES_FILE = ".gitattributes"
# Stored text is named by its hash, so no checkout may change its line ends.
_ATTRIBUTES = b"* -text linguist-generated\n"


def new_run_id() -> str:
    """Starts with a letter, so that no prefix of it reads as a qubit or a number."""
    return secrets.choice("abcdef") + secrets.token_hex(6)[1:]


@dataclass(frozen=True)
class RunFolder:
    """Where one run's files are."""

    id: str
    path: Path


class _PlanHeading(msgspec.Struct):
    task: str


class Store:
    """The records under runs/ of one workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.branch = RunsBranch(workspace)
        self.branch.attach_if_it_exists()
        self.root = workspace.root / RUNS
        self.objects = ObjectFiles(workspace)

    def folders(self) -> Iterator[RunFolder]:
        """Every run's folder, newest first. It lists no more days than the caller reads."""
        years = [folder for folder in subfolders(self.root) if folder.name.isdigit()]
        for day in (day for year in reversed(years) for day in reversed(subfolders(year))):
            for folder in reversed(subfolders(day)):
                # Git leaves empty folders behind, and a crash can come before run.json.
                if (match := _RUN_FOLDER.fullmatch(folder.name)) and any(name[0] != "." for name in os.listdir(folder)):
                    yield RunFolder(match[1], folder)

    def find(self, name: str) -> RunFolder:
        """The run that an id, a unique prefix or `latest` names."""
        wanted = name.strip().lower()
        matches: list[RunFolder] = []
        others: list[RunFolder] = []
        for folder in self.folders():
            if wanted in ("latest", folder.id):
                return folder
            if wanted and folder.id.startswith(wanted):
                matches.append(folder)
            else:
                others.append(folder)
        if len(matches) > 1:
            raise Refusal(f"Several runs start with {name}: {listed(run.id for run in matches)}. Type more of the id.")
        if not matches:
            cure = suggestion(name, ["latest", *(run.id for run in others)]) if others else "Run `qverdict evaluate`."
            raise Refusal(f"There is no run {name}. {cure}")
        return matches[0]

    def folder_by_id(self, run_id: str) -> RunFolder | None:
        return next((folder for folder in self.folders() if folder.id == run_id), None)

    def folder_of(self, plan: Plan) -> RunFolder:
        return RunFolder(plan.id, self.root / f"{plan.created_at:%Y/%m-%d/%H%M%S.%f}-{plan.id}")

    def plan(self, folder: RunFolder) -> Plan:
        path = folder.path / _PLAN_FILE
        plan = self.read_record(path, Plan)
        if self.folder_of(plan) != folder or not plan.is_consistent() or not QUESTIONS.keys() >= {*plan.questions}:
            raise DamagedRecord.of_file(self.shown(path), "was altered or moved. Restore it from Git's history.")
        return plan

    def is_of_task(self, folder: RunFolder, task: str) -> bool:
        """Whether a run is of this task. Much quicker than reading its plan whole."""
        try:
            return msgspec.json.decode((folder.path / _PLAN_FILE).read_bytes(), type=_PlanHeading).task == task
        except (OSError, ValueError, RecursionError):
            return False

    def attempts(self, folder: RunFolder) -> list[Attempt]:
        # Journals first: one that is filed meanwhile is then seen twice under one name, rather than not at all.
        parts = {name: part for path in self._journals(folder) for name, part in read_journal(path).items()}
        for path in (folder.path / "attempts").glob("*.json"):
            parts[path.name] = self.read_record(path, Attempt)
        return [parts[name] for name in sorted(parts, key=lambda name: (parts[name].started_at, name))]

    def load(self, folder: RunFolder) -> StoredRun:
        return StoredRun.of(self.plan(folder), self.attempts(folder))

    def stamp(self, folder: RunFolder) -> str:
        """Changes when the run does. One that is in a journal can change with no file changing: its process can die."""
        return secrets.token_hex() if folder.id in self._journalled_runs else sha256_of_json(stamps_under(folder.path))

    @cached_property
    def _journalled_runs(self) -> set[str]:
        return {folder.name for folder in subfolders(self._journal_folder("")) if journal_paths(folder)}

    def create(self, plan: Plan, content_of: Callable[[str], bytes]) -> None:
        """Writes a new run. run.json comes last, so that a run which can be seen has all that it read."""
        self.add_objects(plan.object_names(), content_of)
        write_whole(self.folder_of(plan).path / _PLAN_FILE, encode_record(plan))

    def add_objects(self, names: Sequence[str], content_of: Callable[[str], bytes]) -> None:
        self._open_for_writing()
        for name in names:
            if not (path := self.objects.path(name)).exists():
                write_whole(path, content_of(name))

    def read_record(self, path: Path, kind: type[Record]) -> Record:
        try:
            return decode_record(path.read_bytes(), kind, self.shown(path))
        except OSError as error:
            raise DamagedRecord.of_file(
                self.shown(path), f"cannot be read ({error.strerror}). Restore it from Git's history."
            ) from error

    def add_record(self, folder: str, record: msgspec.Struct) -> str:
        """Writes a record, and returns its path. It is named by its content, so two clones cannot conflict."""
        data = encode_record(record)
        path = f"{folder}/{sha256(data)[:32]}.json"
        if not (self.root / _ATTRIBUTES_FILE).exists():
            self._open_for_writing()
        write_whole(self.root / path, data)
        return path

    def records_in(self, folder: str) -> list[Path]:
        return sorted((self.root / folder).glob("[!.]*.json"))

    def commit_records(self, paths: Sequence[str], subject: str) -> None:
        try:
            with self._lock:
                if paths:
                    self.branch.commit([self.root / path for path in (_ATTRIBUTES_FILE, *paths)], f"{subject}\n")
        except GitError as error:
            raise Unfinished(
                f"It is kept on disk, but not committed: {error}\nMend that; `qverdict sync` commits it."
            ) from error

    def shown(self, path: Path) -> str:
        return self._workspace.relative(path)

    def _open_for_writing(self) -> None:
        self.branch.attach()
        if not (self.root / _ATTRIBUTES_FILE).exists():
            write_whole(self.root / _ATTRIBUTES_FILE, _ATTRIBUTES)

    def check_is_free(self, plan: Plan, shard: Shard) -> None:
        live = [part for part in self._journalled(self.folder_of(plan)) if part.ending == "running"]
        if any(shard.holds(at) and part.shard.holds(at) for part in live for at in range(len(plan.subjects))):
            raise Refusal(f"Another process here is working on run {plan.id}. Wait for it, or stop it.")

    def ask_to_stop(self, folder: RunFolder) -> bool:
        """Whether any process here is still working on the run."""
        are_live = [ask_to_stop(path) for path in self._journals(folder)]
        return any(are_live)

    def begin_attempt(self, plan: Plan, shard: Shard, context_window: int | None) -> Journal:
        with self._lock:
            self.check_is_free(plan, shard)
            return Journal(self._journal_folder(plan.id), shard, context_window)

    def commit(self, plans: Sequence[Plan]) -> None:
        """File every journal of these runs that has ended, and commit the runs."""
        ids = [plan.id for plan in plans]
        try:
            with self._lock:
                paths = [self.root / _ATTRIBUTES_FILE]
                for plan in plans:
                    folder = self.folder_of(plan)
                    self._file_journals(folder)
                    paths += [*folder.path.rglob("*.json"), *map(self.objects.path, plan.object_names())]
                lines = [f"{p.id}: {p.task} on {p.chip}, {p.settings.model.title}, {p.origin}" for p in plans]
                subject = f"Record {listed(dict.fromkeys(plan.task for plan in plans))} run {listed(ids)}"
                self.branch.commit([path for path in paths if path.exists()], "\n".join([subject, "", *lines, ""]))
        except (GitError, OSError) as error:
            cure = " and ".join(f"`qverdict retry {run}`" for run in ids)
            raise Unfinished(
                f"The answers are kept on disk, but not committed: {error}\nMend that, then run {cure}."
            ) from error

    def push(self) -> None:
        with self._lock:
            self.branch.push()

    def pull(self) -> None:
        with self._lock:
            self.branch.pull()

    def sync(self) -> None:
        """Exchanges records with the remote. Also commits what a killed process or a failed commit left behind."""
        self.branch.check_can_commit(and_push=True)
        with self._lock:
            for folder in filter(None, (self.folder_by_id(f.name) for f in subfolders(self._journal_folder("")))):
                self._file_journals(folder)
            left = [path.relative_to(self.root).as_posix() for path in self.branch.uncommitted()]
            self.commit_records(
                [path for path in left if _OWN_FILE.fullmatch(path)], "Record what was left uncommitted"
            )
            self.branch.push(and_take_all=True)
            if not self.root.exists():
                self.branch.pull()

    def _file_journals(self, folder: RunFolder) -> None:
        for path in self._journals(folder):
            parts = read_journal(path)
            if any(part.ending == "running" for part in parts.values()):
                continue
            for name, part in parts.items():
                if not (filed := folder.path / "attempts" / name).exists():
                    write_whole(filed, encode_record(part), durably=True)
            discard_journal(path)

    def _journalled(self, folder: RunFolder) -> Iterator[Attempt]:
        return (part for path in self._journals(folder) for part in read_journal(path).values())

    def _journals(self, folder: RunFolder) -> list[Path]:
        return journal_paths(self._journal_folder(folder.id))

    def _journal_folder(self, run_id: str) -> Path:
        return self._workspace.local_folder / "journals" / run_id

    @cached_property
    def _lock(self) -> BaseFileLock:
        """Lets the processes of one workspace commit in turn."""
        return FileLock(self._workspace.local_folder / "store.lock")


def knowledge_zip(store: Store, plan: Plan) -> bytes:
    """The knowledge that a run read, as a zip. An uploaded zip comes back byte for byte."""
    if plan.origin.zip:
        return store.objects.read(plan.origin.zip)
    if not plan.knowledge.files:
        raise Refusal(f"Run {plan.id} read no knowledge: {plan.task} had none. Choose another run.")
    return task_zip(plan.task, {path: store.objects.read(name) for path, name in plan.knowledge.files.items()})
