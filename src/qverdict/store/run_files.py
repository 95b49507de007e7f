"""The store: the runs of a workspace, and the one way to add any record, commit it and push it."""

import posixpath
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec
from filelock import Timeout

from qverdict.core.errors import NotFetched, Refusal, Unfinished
from qverdict.core.files import subfolders
from qverdict.core.hashing import sha256
from qverdict.core.wording import listed, suggestion
from qverdict.knowledge.archive import task_zip
from qverdict.questions.table import QUESTIONS
from qverdict.records.abridging import abridged, fill_in
from qverdict.records.encoding import DamagedRecord, decode_record, encode_record
from qverdict.records.note import Note
from qverdict.records.run import Attempt, Plan, Shard, StoredRun
from qverdict.store.holds import Hold, Holds
from qverdict.store.journal import Journal, ask_to_stop, discard_journal, journal_paths, read_journal
from qverdict.store.object_files import ObjectFiles
from qverdict.store.record_files import RecordFiles
from qverdict.store.record_paths import HOLDS, NOTES, PLAN_FILE, RunFolder, is_record, kind_of, object_path, shown
from qverdict.store.run_index import RunHeading, RunIndex
from qverdict.store.runs_branch import RunsBranch
from qverdict.store.shared_files import SharedFiles
from qverdict.store.sharing import Sharing, commit_message
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.git import GitError, TreeEntry

_JOURNALS = "journals"


def new_run_id() -> str:
    """Starts with a letter, so that no prefix of it reads as a qubit or a number."""
    return secrets.choice("abcdef") + secrets.token_hex(6)[1:]


class Store:
    """The record of one workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self.local_folder = workspace, workspace.local_folder
        self.branch = RunsBranch(workspace)
        self.branch.attach(create=False)
        self.files = RecordFiles(workspace, self.branch)
        self.objects = ObjectFiles(workspace, self.files)
        self._index = RunIndex(self.files, workspace.local_folder / "run-index.jsonl")
        self.holds = Holds(workspace, self.files)
        self.files.held_among = self.holds.held_among
        self._sharing = Sharing(workspace, self.branch, self.files, self.holds)

    def leave_out_held(self) -> list[Hold]:
        """From now on, lists nothing that read an ignored file. Returns every hold."""
        self.files = SharedFiles(self._workspace, self.branch)
        return list(self.holds.standing().values())

    # Reading

    def folders(self) -> Iterator[RunFolder]:
        """Every run's folder, newest first. It lists no more days than the caller reads."""
        return filter(self._has_files, self._listed_folders())

    def _listed_folders(self) -> Iterator[RunFolder]:
        names = self.files.names
        days = (f"{year}/{day}" for year in reversed(names("")) if year.isdigit() for day in reversed(names(year)))
        return filter(None, (RunFolder.holding(f"{day}/{name}") for day in days for name in reversed(names(day))))

    def _has_files(self, folder: RunFolder) -> bool:
        """Git leaves empty folders behind."""
        return bool(self.files.names(folder.path))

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
        archived = (run for run in self.files.removals.archived if wanted and run.startswith(wanted))
        if not matches and (run := next(archived, None)):
            raise Refusal(f"The run {run} is archived. Bring it back with `qverdict archive --restore {run}`.")
        if not matches:
            cure = suggestion(name, ["latest", *(run.id for run in others)]) if others else "Run `qverdict evaluate`."
            raise Refusal(f"There is no run {name}. {cure}")
        return matches[0]

    def folder_by_id(self, run_id: str) -> RunFolder | None:
        return next((f for f in self._listed_folders() if f.id == run_id and self._has_files(f)), None)

    def shared_side_of(self, draft: Plan) -> Plan | None:
        """The run that a draft's was tried against, if it was and the record still has that."""
        folder = self.folder_by_id(draft.compared_with) if draft.compared_with else None
        return self.plan(folder) if folder else None

    def folder_of(self, plan: Plan) -> RunFolder:
        return RunFolder.of(plan)

    def plan(self, folder: RunFolder) -> Plan:
        plan = self.files.read_record(folder.plan_path, Plan)
        if RunFolder.of(plan) != folder or not plan.is_consistent() or not QUESTIONS.keys() >= {*plan.all_questions}:
            raise DamagedRecord.of_file(shown(folder.plan_path), "was altered or moved. Restore it from Git's history.")
        return plan

    def runs_of(self, task: str) -> Iterator[tuple[RunFolder, RunHeading]]:
        """One task's runs, newest first."""
        return self.headings(lambda heading: heading.task == task)

    def headings(self, is_wanted: Callable[[RunHeading], bool]) -> Iterator[tuple[RunFolder, RunHeading]]:
        """Newest first. Only the folders of the wanted runs are looked into."""
        for folder in self._listed_folders():
            if (heading := self._index.heading_of(folder)) and is_wanted(heading) and self._has_files(folder):
                yield folder, heading

    def attempts(self, folder: RunFolder) -> list[Attempt]:
        # Journals first: one that is filed meanwhile is then seen twice under one name, rather than not at all.
        parts = {name: part for path in self._journals(folder) for name, part in read_journal(path).items()}
        for path in self.records_in(folder.attempts_path):
            parts[posixpath.basename(path)] = fill_in(self.files.read_record(path, Attempt))
        return [parts[name] for name in sorted(parts, key=lambda name: (parts[name].started_at, name))]

    def load(self, folder: RunFolder) -> StoredRun:
        return StoredRun.of(self.plan(folder), self.attempts(folder))

    def unshared_runs(self) -> set[str]:
        """The runs that have a journal, or a file that the shared branch lacks, here or on the remote."""
        branch, paths = self.branch, [path for folder in self.folders() for path in self.files.files_under(folder.path)]
        tips = {branch.local_tip(), branch.remote_tip() or branch.local_tip()}
        lacking = (path for tip in tips for path in self._workspace.git.lacking(branch.records_at(tip), paths))
        return self._journalled_runs | {folder.id for folder in map(RunFolder.holding, lacking) if folder}

    def records_in(self, folder: str) -> list[str]:
        return [f"{folder}/{name}" for name in self.files.names(folder) if name.endswith(".json")]

    def stamp(self, folder: RunFolder) -> str:
        """Changes when the run does. One that is in a journal can change with no file changing: its process can die."""
        if folder.id in self._journalled_runs:
            return secrets.token_hex()
        return self.files.stamp(folder.plan_path) + self.files.folder_stamp(folder.attempts_path)

    # Adding

    def create(self, plan: Plan, content_of: Callable[[str], bytes]) -> None:
        """Writes a new run. run.json comes last, so that a run which can be seen has all that it read."""
        self.holds.place(Hold(id=plan.id, kind="run", files=self.holds.private_files_of(plan, content_of)))
        self.objects.add(plan.object_names(), content_of, plan.sources_of_sent())
        self.files.add(RunFolder.of(plan).plan_path, encode_record(plan))

    def adopt(self, plan: Plan) -> None:
        """Makes sure that a run is kept. An earlier version may have left it only in this checkout's runs/."""
        folder = RunFolder.of(plan)
        with self.files.lock:
            if not self.files.not_kept([folder.plan_path]):
                return
            paths = [*map(object_path, plan.object_names()), *self.files.files_under(folder.path)]
            self._gather(dict.fromkeys(self.files.not_kept(paths)))

    def add_record(self, folder: str, record: msgspec.Struct) -> None:
        """Writes a record. It is named by its content, so two clones cannot conflict."""
        data = encode_record(record)
        self.files.add(f"{folder}/{sha256(data)[:32]}.json", data)

    def check_is_free(self, plan: Plan, shard: Shard) -> None:
        parts = (part for path in self._journals(RunFolder.of(plan)) for part in read_journal(path).values())
        live = [part for part in parts if part.ending == "running"]
        if any(shard.holds(at) and part.shard.holds(at) for part in live for at in range(len(plan.subjects))):
            raise Refusal(f"Another process here is working on run {plan.id}. Wait for it, or stop it.")

    def ask_to_stop(self, folder: RunFolder) -> bool:
        """Asks each process that works on a run to stop. Returns whether there is any."""
        are_live = [ask_to_stop(path) for path in self._journals(folder)]
        return any(are_live)

    def begin_attempt(self, plan: Plan, shard: Shard, context_window: int | None) -> Journal:
        with self.files.lock:
            self.check_is_free(plan, shard)
            return Journal(self._workspace.local_folder / _JOURNALS / plan.id, shard, context_window)

    # Committing and pushing

    def keep(self) -> None:
        """Puts what was added on the ref. If Git cannot do that now, it waits safely for the next commit."""
        with suppress(GitError, NotFetched, OSError):
            self.files.keep()

    def commit(self, plans: Sequence[Plan]) -> None:
        """Files every journal of these runs that has ended, and commits the runs."""
        try:
            with self.files.lock:
                for plan in plans:
                    self.adopt(plan)
                    self._file_journals(RunFolder.of(plan))
                self._commit(commit_message(plans))
        except (GitError, NotFetched, OSError) as error:
            cure = " and ".join(f"`qverdict retry {plan.id}`" for plan in plans)
            raise Unfinished(
                f"The answers are kept, but not committed: {error}\nMend that, then run {cure}."
            ) from error

    def commit_records(self, subject: str) -> None:
        try:
            self._commit(f"{subject}\n")
        except (GitError, NotFetched, OSError) as error:
            raise Unfinished(
                f"It is kept, but not committed: {error}\nMend that; `qverdict sync` commits it."
            ) from error

    def catch_up(self) -> None:
        """Commits what was recorded elsewhere in this clone, if the shared branch is checked out here."""
        is_behind = self.files.kept_tree() not in (None, self.branch.records_on_disk())
        if is_behind or self.files.removals.still_needed() or self.files.names(HOLDS):
            with suppress(Timeout), self.files.lock.acquire(timeout=0):
                self._sharing.commit_here()

    def share(self, names: Sequence[str], *, push: bool) -> list[Hold]:
        """Ends the holds on runs or notes that the user names, and returns those."""
        self.branch.check_can_record(and_push=push)
        standing = self.holds.standing()
        ids = [name if name in standing else self.find(name).id for name in names]
        released = [standing[hold_id] for hold_id in dict.fromkeys(ids) if hold_id in standing]
        for hold in released:
            self.holds.release(hold.id)
        self.commit_records(f"Share {listed(ids)}")
        if push:
            self.push()
        return released

    def push(self) -> None:
        self._sharing.push()

    def pull(self) -> None:
        self._sharing.pull()

    def left_on_branches(self) -> dict[str, list[TreeEntry]]:
        return self._sharing.left_on_branches()

    def sync(self) -> list[str]:
        """Gathers what was left anywhere, commits it, and exchanges records with the remote, if there is one.

        Returns the branches that records were gathered from.
        """
        self.branch.check_can_record(and_push=self._workspace.git.has_remote())
        with self.files.lock:
            for folder in filter(None, map(self.folder_by_id, self._journalled_runs)):
                self._file_journals(folder)
            left = self.left_on_branches()
            entries = {entry.path: entry for entries in left.values() for entry in entries}
            untracked = self.files.not_kept([path for path in self.branch.untracked_records() if is_record(path)])
            self._gather(dict.fromkeys(untracked) | entries)
            try:
                self.branch.attach(create=self.files.kept_tree() is not None)
                self._sharing.sync()
            except GitError as error:
                raise Unfinished(
                    f"Everything is kept, but not committed: {error}\nMend that, and sync again."
                ) from error
        return list(left)

    def _gather(self, found: Mapping[str, TreeEntry | None]) -> None:
        """Keeps files from other branches, or from runs/ where there is no entry, with the holds that they need."""

        def content(path: str) -> bytes:
            entry = found.get(path)
            return self.branch.read(entry) if entry else self.files.read(path)

        for path in found:
            with suppress(DamagedRecord):
                if path.endswith(f"/{PLAN_FILE}"):
                    plan = decode_record(content(path), Plan, shown(path))
                    private = self.holds.private_files_of(plan, lambda name: content(object_path(name)))
                    self.holds.place(Hold(id=plan.id, kind="run", files=private))
                elif kind_of(path) == NOTES:
                    note = decode_record(content(path), Note, shown(path))
                    private = self.holds.ignored_results({note.result_path: note.figures})
                    self.holds.place(Hold(id=note.id, kind="note", files=private))
                if not found[path]:
                    self.files.add(path, content(path))
        self.files.keep(filter(None, found.values()))

    def _commit(self, message: str) -> None:
        self.files.keep()
        self.branch.attach(create=True)
        self._sharing.commit_here(message)

    def _file_journals(self, folder: RunFolder) -> None:
        for path in self._journals(folder):
            parts = read_journal(path)
            if any(part.ending == "running" for part in parts.values()):
                continue
            for name, part in parts.items():
                if not self.files.exists(filed := f"{folder.attempts_path}/{name}"):
                    self.files.add(filed, encode_record(abridged(part)), durably=True)
            discard_journal(path)

    def _journals(self, folder: RunFolder) -> list[Path]:
        return [path for top in self._journal_folders for path in journal_paths(top / folder.id)]

    @cached_property
    def _journalled_runs(self) -> set[str]:
        return {folder.name for top in self._journal_folders for folder in subfolders(top) if journal_paths(folder)}

    @cached_property
    def _journal_folders(self) -> list[Path]:
        """Where journals are written, and where format 1 wrote those of a second worktree."""
        common = self._workspace.git.common_dir
        earlier = sorted(common.glob(f"worktrees/*/qverdict/{_JOURNALS}"))
        return [self._workspace.local_folder / _JOURNALS, *earlier]


def knowledge_zip(store: Store, plan: Plan) -> bytes:
    """The knowledge that a run read, as a zip. An uploaded zip comes back byte for byte."""
    if plan.origin.zip:
        return store.objects.read(plan.origin.zip)
    if not plan.knowledge.files:
        raise Refusal(f"Run {plan.id} read no knowledge: {plan.task} had none. Choose another run.")
    ignored, folder = store.holds.ignored_files(plan.id), plan.knowledge.folder
    files = {p: store.objects.read(name) for p, name in plan.knowledge.files.items() if f"{folder}/{p}" not in ignored}
    return task_zip(plan.task, files, plan.origin.commit if plan.origin.kind == "draft" else None)
