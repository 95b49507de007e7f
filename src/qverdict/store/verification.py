"""`verify`: every file that is missing from runs/, or is not as it was written."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from qverdict.core.errors import Refusal
from qverdict.core.hashing import sha256
from qverdict.records.run import have_their_keys
from qverdict.store.note_files import all_notes
from qverdict.store.record_paths import HOLDS, OBJECTS, RELEASES, RunFolder, is_record, kind_of, shown
from qverdict.store.run_files import Store

_NAMED_BY_HASH = re.compile(r"([0-9a-f]{32})\.json")
_RESTORE = "Restore it from Git's history."


@dataclass
class Verification:
    """What `verify` checked and found."""

    runs: int = 0
    files: int = 0
    problems: list[str] = field(default_factory=list)


def verify(store: Store) -> Verification:
    return _Verifier(store).verify()


class _Verifier:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._objects: set[str] = set()
        self._sent: set[str] = set()  # the images that may be stored only as their sources
        self._problems: dict[str, str] = {}  # by path, so that a file is named once

    def verify(self) -> Verification:
        store = self._store
        store.files.fetch(is_record)
        folders = list(store.folders())
        for folder in folders:
            with self._noting(shown(folder.path)):
                self._check_run(folder)
        with self._noting("notes"):
            self._objects.update(name for note in all_notes(store) for name in note.object_names())
        needed = self._objects | self._sent
        files = [path for path in store.files.files_under("") if kind_of(path) not in (HOLDS, RELEASES)]
        for path in files:
            self._check_file(path)
        for name in sorted(self._objects):
            with self._noting(name):
                store.objects.read(name)
        self._check_history(needed)
        return Verification(len(folders), len(files), list(self._problems.values()))

    @contextmanager
    def _noting(self, subject: str) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self._problems.setdefault(refusal.path or subject, str(refusal))

    def _check_run(self, folder: RunFolder) -> None:
        run = self._store.load(folder)
        plan = run.plan
        remade = plan.sources_of_sent()
        self._objects.update(name for name in plan.object_names() if name not in remade)
        for figure in plan.stored_figures():
            if figure.sent in remade and figure.sent not in self._sent:
                self._sent.add(figure.sent)
                with self._noting(figure.sent):
                    self._store.objects.sent_image(figure)
        for figure in (figure for read in plan.figures_by_result().values() for figure in read if not figure.is_stored):
            with self._noting(figure.path):
                self._store.objects.unstored_source(figure)
        answers = [answer for part in run.attempts for answer in part.answers]
        keys, questions = {subject.key for subject in plan.subjects}, plan.all_questions
        are_its_own = all(answer.subject in keys and answer.question in questions for answer in answers)
        if not (are_its_own and have_their_keys(plan, answers)):
            raise Refusal(f"{shown(folder.path)}: its answers are not to the prompts in its run.json. {_RESTORE}")

    def _check_file(self, path: str) -> None:
        name = posixpath.basename(path)
        if kind_of(path) == OBJECTS:
            self._objects.add(name)
        elif (hashed := _NAMED_BY_HASH.fullmatch(name)) and not sha256(self._store.files.read(path)).startswith(
            hashed[1]
        ):
            self._problems[shown(path)] = f"{shown(path)}: does not match its hash. {_RESTORE}"

    def _check_history(self, needed_objects: set[str]) -> None:
        files, branch = self._store.files, self._store.branch
        deleted = {entry.path for entry in files.removals.still_needed()}
        for path in branch.changed_since_added():
            folder = RunFolder.holding(path)
            if path in files.removals:
                if not (folder and path == folder.plan_path and branch.has(folder.path)):
                    continue
                problem = "is missing, but not the rest of its run. Remove the whole folder, or restore this file."
            elif kind_of(path) == OBJECTS and posixpath.basename(path) not in needed_objects and not branch.has(path):
                # An object may go with the runs that needed it.
                continue
            elif path in deleted:
                problem = "is missing: a commit deleted it. `qverdict sync` puts it back."
            else:
                is_there = files.is_on_disk(path) if branch.is_here() else files.exists(path)
                problem = f"{'was changed after it was committed' if is_there else 'is missing'}. {_RESTORE}"
            self._problems.setdefault(shown(path), f"{shown(path)}: {problem}")
