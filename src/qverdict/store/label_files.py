"""runs/labels/: one file for each label that a person gave, filed by task."""

from collections.abc import Iterator, Sequence

import msgspec

from qverdict.core.hashing import short_hash
from qverdict.records.encoding import DamagedRecord
from qverdict.records.task_result import JudgedFigure
from qverdict.records.verdict import GivenLabel
from qverdict.store.holds import Hold, PrivateFile
from qverdict.store.record_paths import LABELS
from qverdict.store.run_files import Store, new_run_id


class LabelFiles:
    """The labels under runs/labels/. Each task's are read once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._read: dict[str, dict[str, list[GivenLabel]]] = {}
        self.damaged: list[str] = []

    def of_task(self, task: str) -> dict[str, list[GivenLabel]]:
        """By the figure's key."""
        if task not in self._read:
            self._read[task] = {}
            for label in self._in_folder(_folder_of(task)):
                self._read[task].setdefault(label.figure.key, []).append(label)
        return self._read[task]

    def of_figure(self, figure: JudgedFigure) -> list[GivenLabel]:
        given = self.of_task(figure.task)
        return given.get(figure.key, []) if given else []

    def every(self) -> Iterator[GivenLabel]:
        for name in self._store.files.names(LABELS):
            yield from self._in_folder(f"{LABELS}/{name}")

    def add(self, labels: Sequence[GivenLabel]) -> None:
        """A label names its result, so those of results that Git ignores stay in this clone, under one hold."""
        self._read.clear()
        holds, hold_id = self._store.holds, new_run_id()
        ignored = (
            holds.ignored_among(label.figure.result_path for label in labels if not label.hold) if labels else set()
        )
        private = [PrivateFile(path, "ignored", None) for path in sorted(ignored)]
        holds.place(Hold(id=hold_id, kind="labelling", files=private))
        for label in labels:
            held = {"hold": hold_id} if label.figure.result_path in ignored and not label.hold else {}
            self._store.add_record(_folder_of(label.figure.task), msgspec.structs.replace(label, **held))

    def _in_folder(self, folder: str) -> Iterator[GivenLabel]:
        for path in self._store.records_in(folder):
            try:
                yield self._store.files.read_record(path, GivenLabel)
            except DamagedRecord as damage:
                self.damaged.append(str(damage))


def _folder_of(task: str) -> str:
    return f"{LABELS}/{short_hash(task)}"
