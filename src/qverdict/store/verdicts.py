"""Verdict events: one file each, filed by figure, so that one look-up finds a figure's reviews in every run."""

import os
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import Literal

import msgspec

from qverdict.files import stamps_under, subfolders
from qverdict.hashing import sha256_of_json
from qverdict.store.records import FORMAT, DamagedRecord, Plan, Subject, read_record
from qverdict.store.runs import Store
from qverdict.vocabulary import Category

_FOLDER = "verdicts"


class CommentSource(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    pull: int
    kind: Literal["comment", "review", "review-comment"]
    id: int
    url: str | None = None
    scripted: bool = False  # written by the demo, not by a person


class Seen(msgspec.Struct, frozen=True):
    """The evaluation as the reviewer saw it."""

    answers: str  # a hash of every readable answer
    status: str | None


class Verdict(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    run: str
    target: str
    reviewer: str
    at: datetime
    agree: bool
    category: Category | None = None
    status: str | None = None  # the right one, from a reviewer who disagrees
    note: str | None = None
    saw: Seen
    comment: CommentSource | None = None
    # An edit or a deletion of a comment adds its next version.
    version: int = 1
    edited_at: datetime | None = None
    retracted: bool = False


class VerdictShelf:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._read: dict[str, list[Verdict]] = {}
        self.damaged: list[str] = []

    def of_figure(self, plan: Plan, subject: Subject) -> list[Verdict]:
        """From every run that judged this figure of this target."""
        return self.in_folder(figure_folder(plan, subject)) if self._fan_out else []

    def in_folder(self, folder: str) -> list[Verdict]:
        if folder not in self._read:
            self._read[folder] = self._read_folder(folder) if folder.split("/")[1] in self._fan_out else []
        return self._read[folder]

    def stamps(self) -> dict[str, str]:
        """By folder: changes when its verdicts do."""
        root = str(self._store.root)
        groups = (f"{_FOLDER}/{group.name}" for group in subfolders(self._store.root / _FOLDER))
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
                verdicts.append(read_record(path, Verdict, self._store.shown(path)))
            except DamagedRecord as damage:
                self.damaged.append(str(damage))
        return verdicts

    @cached_property
    def _fan_out(self) -> set[str]:
        folder = self._store.root / _FOLDER
        return set(os.listdir(folder)) if folder.is_dir() else set()


def figure_folder(plan: Plan, subject: Subject) -> str:
    key = sha256_of_json([plan.task, plan.chip, subject.target, subject.figure.pixels])[:16]
    return f"{_FOLDER}/{key[:2]}/{key}"
