"""`verify`: every file that is missing from runs/, or is not as it was written."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from qverdict.core.errors import Refusal
from qverdict.core.hashing import sha256
from qverdict.records.run import request_keys
from qverdict.store.note_files import all_notes
from qverdict.store.run_files import RunFolder, Store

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
        self._problems: dict[str, str] = {}  # by path, so that a file is named once

    def verify(self) -> Verification:
        store = self._store
        folders = list(store.folders())
        for folder in folders:
            with self._noting(store.shown(folder.path)):
                self._check_run(folder)
        with self._noting("notes"):
            self._objects.update(name for note in all_notes(store) for name in note.object_names())
        files = [path for path in store.root.rglob("*.*") if path.is_file() and not path.name.startswith(".")]
        for path in files:
            self._check_file(path)
        for name in sorted(self._objects):
            with self._noting(name):
                store.objects.read(name)
        self._check_history({folder.path for folder in folders})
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
        self._objects.update(plan.object_names())
        for figure in (figure for subject in plan.subjects for figure in subject.figures if not figure.is_stored):
            with self._noting(figure.path):
                self._store.objects.unstored_source(figure)
        answers = [answer for part in run.attempts for answer in part.answers]
        targets = {subject.target for subject in plan.subjects}
        ids = [answer.id for answer in answers if answer.target in targets and answer.question in plan.questions]
        if request_keys(plan, ids) != [answer.key for answer in answers]:
            shown = self._store.shown(folder.path)
            raise Refusal(f"{shown}: its answers are not to the prompts in its run.json. {_RESTORE}")

    def _check_file(self, path: Path) -> None:
        if path.parent.parent == self._store.root / "objects":
            self._objects.add(path.name)
        elif (name := _NAMED_BY_HASH.fullmatch(path.name)) and not sha256(path.read_bytes()).startswith(name[1]):
            shown = self._store.shown(path)
            self._problems[shown] = f"{shown}: does not match its hash. {_RESTORE}"

    def _check_history(self, living_runs: set[Path]) -> None:
        branch = self._store.branch
        for path in branch.changed_since_added():
            # A whole run that was removed in a commit was removed on purpose.
            if path.exists() or path.parents[1] in living_runs or branch.is_in_head(path) or "verdicts" in path.parts:
                change = "was changed after it was committed" if path.exists() else "is missing"
                shown = self._store.shown(path)
                self._problems.setdefault(shown, f"{shown}: {change}. {_RESTORE}")
