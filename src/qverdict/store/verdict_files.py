"""runs/verdicts/ and runs/pulls/: what reviewers said, and the pull requests on which they could say it.

Verdicts are filed by figure, so that one look-up finds a figure's verdicts in every run.
"""

import os
from collections.abc import Sequence
from functools import cached_property

from qverdict.core.files import stamps_under, subfolders
from qverdict.core.hashing import sha256_of_json
from qverdict.records.encoding import DamagedRecord
from qverdict.records.run import Plan, Subject
from qverdict.records.verdict import PullLink, Verdict
from qverdict.store.run_files import Store

_VERDICTS = "verdicts"

_PULLS = "pulls"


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
        root = str(self._store.root)
        groups = (f"{_VERDICTS}/{group.name}" for group in subfolders(self._store.root / _VERDICTS))
        folders = (f"{group}/{name}" for group in groups for name in sorted(os.listdir(f"{root}/{group}")))
        return {folder: sha256_of_json(stamps_under(f"{root}/{folder}")) for folder in folders}

    def add(self, events: Sequence[tuple[Plan, Subject, Verdict]]) -> list[str]:
        """Writes the files, and returns their paths for a commit."""
        self._read.clear()
        vars(self).pop("_fan_out", None)
        return [self._store.add_record(figure_folder(plan, subject), verdict) for plan, subject, verdict in events]

    def _read_folder(self, folder: str) -> list[Verdict]:
        verdicts = []
        for path in self._store.records_in(folder):
            try:
                verdicts.append(self._store.read_record(path, Verdict))
            except DamagedRecord as damage:
                self.damaged.append(str(damage))
        return verdicts

    @cached_property
    def _fan_out(self) -> set[str]:
        folder = self._store.root / _VERDICTS
        return set(os.listdir(folder)) if folder.is_dir() else set()


def figure_folder(plan: Plan, subject: Subject) -> str:
    key = sha256_of_json([plan.task, plan.chip, subject.target, subject.figure.pixels])[:16]
    return f"{_VERDICTS}/{key[:2]}/{key}"


def links_of(store: Store, pull: int) -> list[PullLink]:
    return [store.read_record(path, PullLink) for path in store.records_in(_folder_of(pull))]


def linked_pulls(store: Store) -> list[int]:
    folders = (folder for group in subfolders(store.root / _PULLS) for folder in subfolders(group))
    return sorted(int(folder.name) for folder in folders if folder.name.isdecimal())


def add_link(store: Store, link: PullLink) -> str:
    return store.add_record(_folder_of(link.pull), link)


def _folder_of(pull: int) -> str:
    return f"{_PULLS}/{pull // 1000}/{pull}"
