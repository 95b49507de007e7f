"""Brings archived nights back from Git's history: those that the user names, and those that have come to be needed."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from posixpath import basename

from qverdict.archiving.foundations import Foundations
from qverdict.archiving.night_commits import NightCommits, why_not_here
from qverdict.core.archive_lists import Archived
from qverdict.core.errors import NotFetched, Refusal
from qverdict.core.layout import RESULT_FILE, RUNS, TASK_RESULTS
from qverdict.core.wording import counted, listed
from qverdict.history import History
from qverdict.records.encoding import DamagedRecord, decode_record
from qverdict.records.note import Note
from qverdict.records.run import Plan
from qverdict.results.archived_results import archived_in
from qverdict.results.result_files import folder_holding
from qverdict.store.note_files import all_notes
from qverdict.store.record_paths import OBJECTS, PLAN_FILE, RunFolder, kind_of, object_path, shown
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.git import TreeEntry

EVERYTHING = "all"


@dataclass(frozen=True)
class Restoration:
    """What came back, or would."""

    results: list[str] = field(default_factory=list)  # their folders
    runs: list[str] = field(default_factory=list)
    objects: int = 0
    push: str | None = None  # the command that shares it

    def __str__(self) -> str:
        results, runs = counted(len(self.results), "result"), counted(len(self.runs), "run")
        return f"{results}, {runs} and {counted(self.objects, 'stored file')}"


def restore_nights(history: History, names: Sequence[str], *, is_dry_run: bool) -> Restoration:
    """A name is a day, a month or a year, the id of a run or a result, or `all`."""
    if why := why_not_here(history):
        raise Refusal(why)
    with history.store.files.lock:
        shelf, wanted = _Shelf(history), Foundations()
        for name in (name.strip() for name in names):
            results = {folder for folder, entry in shelf.results.items() if _is_named(entry, basename(folder), name)}
            runs = {run for run, entry in shelf.runs.items() if _is_named(entry, run, name)}
            if not (results or runs):
                days = sorted({entry.measured[:10] for entry in (*shelf.results.values(), *shelf.runs.values())})
                span = f"The archived nights are from {days[0]} to {days[-1]}." if days else "Nothing is archived."
                raise Refusal(f"{name} is no archived night, run or result. {span}")
            wanted.results |= results
            wanted.runs |= runs
        return shelf.restore(wanted, is_dry_run=is_dry_run)


def settle_archive(workspace: Workspace) -> list[str]:
    """Follows an archive that was made here or has come in, and says what that took.

    A colleague may have labelled, reviewed or judged an old figure meanwhile. What that rests on is restored.
    """
    history = History(workspace)
    store, shelf = history.store, _Shelf(history)
    if not (shelf.results or shelf.runs):
        return []
    with store.files.lock:
        try:
            needed = shelf.needed()
            if not (wanted := shelf.lacking_of(needed)):
                shelf.forget(needed)
                return []
            if why := why_not_here(history):
                return [f"A label, a verdict or a run rests on an archived night. {why} Then sync again."]
            restored = shelf.restore(wanted, is_dry_run=False)
        except (Refusal, NotFetched) as refusal:
            return [f"What rests on archived nights could not be restored: {refusal}"]
        return [f"Restored from the archive, since a label, a verdict or a run rests on them: {restored}."]


def _is_named(entry: Archived, own_id: str, name: str) -> bool:
    day = entry.measured[:10]
    return name in (own_id, day, day[:7], day[:4]) or name.lower() == EVERYTHING


class _Shelf:
    """What is archived, and where Git's history has it."""

    def __init__(self, history: History) -> None:
        self._history, self._git, self._store = history, history.workspace.git, history.store
        self._branch, self._root = history.store.branch, history.workspace.root
        self.runs = history.store.files.removals.archived
        self.results = {
            f"{TASK_RESULTS}/{chip}/{task}/{name}": entry
            for task, chips in history.trusted.files.chips_by_task().items()
            for chip in chips
            for name, entry in archived_in(self._root, chip, task).items()
        }

    def needed(self) -> Foundations:
        """All that the rest of the record rests on, archived or not."""
        store, needed = self._store, Foundations.of_reviews(self._history)
        needed.add_files_of(chain(map(store.plan, store.folders()), all_notes(store)))
        # A merge keeps a result.json that a colleague has edited, without its figures.
        needed.results.update(folder for folder in self.results if (self._root / folder / RESULT_FILE).exists())
        # Answers that a colleague paid for after the run was archived.
        needed.runs.update(run for path, run in self._kept_of_runs.items() if path not in self._gone_records)
        return needed

    def lacking_of(self, needed: Foundations) -> Foundations | None:
        """Those that are archived in this checkout. Until it has merged an archive, it has all their files."""
        branch = self._branch
        runs = {run for run in needed.runs & self.runs.keys() if not branch.has(f"{self.runs[run].name}/{PLAN_FILE}")}
        objects = {path for path in self._objects_of_the_incomplete(needed) if path in self._gone_records}
        results = needed.results & self.results.keys()
        return Foundations(runs, results, objects) if runs or results or objects else None

    def forget(self, needed: Foundations) -> None:
        """Takes archived files off this clone's own ref, which every command would else have to list."""
        if not self._kept_of_runs:
            return
        unneeded = (path for path in self._kept if kind_of(path) == OBJECTS and path not in needed.objects)
        self._store.files.forget([path for path in (*self._kept_of_runs, *unneeded) if path in self._gone_records])

    def restore(self, wanted: Foundations, *, is_dry_run: bool) -> Restoration:
        branch, commits, gone = self._branch, NightCommits(self._history), self._gone_records
        runs = {run: self.runs[run] for run in wanted.runs}
        _check_none_is_lost([shown(entry.name) for entry in runs.values() if f"{entry.name}/{PLAN_FILE}" not in gone])
        for entry in runs.values():
            path = f"{entry.name}/{PLAN_FILE}"
            with suppress(DamagedRecord):
                wanted.add_files_of([decode_record(branch.read(gone[path]), Plan, shown(path))])
        paths = [path for path in gone if path in wanted.objects or _run_of(path) in runs]
        paths = self._git.lacking(branch.local_records(), paths)
        commits.of_runs += [replace(gone[path], path=branch.prefix + path) for path in paths]

        results = {folder: self.results[folder] for folder in wanted.results & self.results.keys()}
        commits.of_results += self._files_of(results)
        restored = Restoration(sorted(results), sorted(runs), sum(kind_of(path) == OBJECTS for path in paths))
        if is_dry_run:
            return restored
        self._git.download([*commits.of_results, *(replace(gone[path], path=f"{RUNS}/{path}") for path in paths)])
        commits.list_results({}, results)
        if runs:
            commits.list_runs((), runs.values())
        return replace(restored, push=commits.commit(f"Restore {restored} from the archive\n"))

    def _objects_of_the_incomplete(self, needed: Foundations) -> Iterator[str]:
        """What the shared branch lacks of its runs and notes. Most images that were sent are rightly not there."""
        branch = self._branch
        absent = set(self._git.lacking(branch.local_records(), sorted(needed.objects)))
        plans = self._history.plans(folder for folder in self._store.folders() if branch.has(folder.plan_path))
        records: Iterator[Plan | Note] = chain(plans, all_notes(self._store))
        for record in records:
            remade = record.sources_of_sent() if isinstance(record, Plan) else {}
            lacking = [name for name in record.object_names() if object_path(name) in absent]
            if any(name not in remade for name in lacking):
                yield from map(object_path, lacking)

    def _files_of(self, folders: Collection[str]) -> list[TreeEntry]:
        name = self._history.workspace.default_branch.name
        gone = self._deleted_from(name, TASK_RESULTS) if folders else {}
        paths = [path for path in gone if folder_holding(path) in folders]
        found = {folder_holding(path) for path in paths}
        _check_none_is_lost([folder for folder in folders if folder not in found])
        return [gone[path] for path in self._git.lacking("HEAD", paths)]

    @cached_property
    def _kept(self) -> list[str]:
        """What only this clone's own ref has."""
        added = self._git.additions(self._branch.local_records(), self._store.files.kept_tree())
        return [entry.path for entry in added]

    @cached_property
    def _kept_of_runs(self) -> Mapping[str, str]:
        """The files of archived runs that this clone still holds, each with its run."""
        shared = [entry.path for entry in self._git.additions(None, self._branch.local_records())]
        whole = {_run_of(path) for path in shared if basename(path) == PLAN_FILE}
        runs = {path: _run_of(path) for path in (*self._kept, *shared)}
        return {path: run for path, run in runs.items() if run and run in self.runs and run not in whole}

    @cached_property
    def _gone_records(self) -> dict[str, TreeEntry]:
        """By their paths under runs/. Nights may have been archived before the move to `runs_branch`."""
        found = self._deleted_from(self._history.workspace.default_branch.name, RUNS)
        found = {path.removeprefix(f"{RUNS}/"): entry for path, entry in found.items()}
        if not self._branch.prefix:
            found |= self._deleted_from(self._branch.name, ".")
        return {path: replace(entry, path=path) for path, entry in found.items()}

    def _deleted_from(self, branch: str, under: str) -> dict[str, TreeEntry]:
        git = self._git
        if git.is_shallow():
            git.fetch_whole_history(branch)
        return git.deleted_files(list(filter(None, {git.local_tip(branch), git.fetched_tip(branch)})), under)


def _check_none_is_lost(lost: Sequence[str]) -> None:
    if lost:
        raise Refusal(f"Git's history does not hold {listed(sorted(lost))}. Use a clone from before it was rewritten.")


def _run_of(path: str) -> str | None:
    folder = RunFolder.holding(path)
    return folder.id if folder else None
