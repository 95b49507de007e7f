"""runs/verdicts/: one file for each verdict, filed by figure, so that one look-up finds its verdicts in every run."""

from collections.abc import Sequence
from functools import cached_property

from qverdict.core.hashing import sha256_of_json
from qverdict.records.encoding import DamagedRecord
from qverdict.records.run import Plan, Subject
from qverdict.records.verdict import Verdict
from qverdict.store.record_paths import VERDICTS
from qverdict.store.run_files import Store


class VerdictFiles:
    """The verdicts under runs/verdicts/. Each folder is read once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._read: dict[str, list[Verdict]] = {}
        self.damaged: list[str] = []

    def of_figure(self, plan: Plan, subject: Subject) -> list[Verdict]:
        """The verdicts from every run that judged this figure of this target."""
        return self.in_folder(figure_folder(plan, subject)) if self._fan_out else []

    def in_folder(self, folder: str) -> list[Verdict]:
        if folder not in self._read:
            self._read[folder] = self._read_folder(folder) if folder.split("/")[1] in self._fan_out else []
        return self._read[folder]

    def stamps(self) -> dict[str, str]:
        """A stamp for each folder, which changes when its verdicts do."""
        files = self._store.files
        groups = (f"{VERDICTS}/{group}" for group in files.names(VERDICTS))
        folders = (f"{group}/{name}" for group in groups for name in files.names(group))
        return {folder: files.folder_stamp(folder) for folder in folders}

    def add(self, events: Sequence[tuple[Plan, Subject, Verdict]]) -> None:
        self._read.clear()
        vars(self).pop("_fan_out", None)
        for plan in {plan.id: plan for plan, _, _ in events}.values():
            self._store.adopt(plan)
        for plan, subject, verdict in events:
            self._store.add_record(figure_folder(plan, subject), verdict)

    def _read_folder(self, folder: str) -> list[Verdict]:
        verdicts = []
        for path in self._store.records_in(folder):
            try:
                verdicts.append(self._store.files.read_record(path, Verdict))
            except DamagedRecord as damage:
                self.damaged.append(str(damage))
        return verdicts

    @cached_property
    def _fan_out(self) -> set[str]:
        return set(self._store.files.names(VERDICTS))


def figure_folder(plan: Plan, subject: Subject) -> str:
    key = sha256_of_json([plan.task, plan.chip, subject.target, subject.figure.pixels])[:16]
    return f"{VERDICTS}/{key[:2]}/{key}"
