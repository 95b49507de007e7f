"""AI review notes: runs/notes/ has a folder for each reviewed task result, and in it a file for each note."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec

from qverdict.config import ModelConfig
from qverdict.errors import listed
from qverdict.figures import Figure
from qverdict.files import stamps_under, subfolders, write_whole
from qverdict.hashing import sha256_of_json
from qverdict.models.exchange import Reply
from qverdict.store.records import FORMAT, encode_record, read_record
from qverdict.store.runs import Store

Decision = Literal["PASS", "PASS_WITH_NOTE", "REVIEW", "FAIL"]
LabelSuggestion = Literal["CORRECT", "SUSPICIOUS", "MISASSIGNMENT", "NO_SIGNAL", "ANOMALY"]


class ReviewFields(msgspec.Struct, frozen=True, kw_only=True):
    """The review block as plain text, with None for an empty field."""

    decision: Decision
    label_suggestion: LabelSuggestion | None = None  # a model's or a guard's, never a person's
    accepted_parameters: str | None = None
    needs_review: str | None = None
    primary_reason: str | None = None
    closest_case: str | None = None
    suggested_labels: str | None = None
    recommended_action: str | None = None
    optional_note: str | None = None


class Note(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    id: str
    created_at: datetime
    qverdict: str
    chip: str
    task: str
    target: str
    result_id: str
    result_path: str
    figures: list[Figure]
    key: str  # of the exact request
    model: ModelConfig | None  # None where a guard decided
    guard: str | None
    fields: ReviewFields
    problem: str | None  # why the answer could not be read, which made the decision REVIEW
    markdown: str
    reply: Reply | None
    system: str | None
    prompt: list[str | Figure]

    @property
    def decision(self) -> Decision:
        return self.fields.decision

    @property
    def model_title(self) -> str:
        return self.model.title if self.model else f"no model (the {self.guard} guard)"

    @property
    def answer(self) -> str | None:
        return self.reply.text if self.reply else None

    def object_names(self) -> list[str]:
        shown = [part for part in self.prompt if isinstance(part, Figure)]
        sources = {figure.source for figure in self.figures if figure.is_stored}
        return sorted(sources | {figure.sent for figure in (*self.figures, *shown) if figure.is_stored})


def new_note_id() -> str:
    return secrets.token_hex(6)


def notes_of(store: Store, chip: str, task: str, result_id: str) -> list[Note]:
    """Newest first."""
    return notes_in(store, _folder(store, chip, task, result_id))


def note_folders(store: Store) -> dict[Path, str]:
    """Each reviewed result's folder, with a stamp that changes when its notes do."""
    folders = (folder for group in subfolders(store.root / "notes") for folder in subfolders(group))
    return {folder: sha256_of_json(stamps_under(folder)) for folder in folders}


def all_notes(store: Store) -> Iterator[Note]:
    """Result by result, each result's newest first."""
    return (note for folder in note_folders(store) for note in notes_in(store, folder))


def add_note(store: Store, note: Note, contents: Mapping[str, bytes]) -> None:
    """The note comes last, so that one which can be seen has its figures."""
    store.add_objects(note.object_names(), contents.__getitem__)
    write_whole(_path(store, note), encode_record(note), durably=True)


def commit_notes(store: Store, notes: Sequence[Note]) -> None:
    """Those that are committed already change nothing."""
    objects = {store.objects.path(name) for note in notes for name in note.object_names()}
    paths = [path for path in (*(_path(store, note) for note in notes), *sorted(objects)) if path.exists()]
    tasks, chips = dict.fromkeys(note.task for note in notes), dict.fromkeys(note.chip for note in notes)
    subject = f"Record AI review notes on {listed(tasks)} of {listed(chips)}"
    store.commit_records([path.relative_to(store.root).as_posix() for path in paths], subject)


def _folder(store: Store, chip: str, task: str, result_id: str) -> Path:
    # A hash, since an id need not be a name that every file system takes.
    name = sha256_of_json([chip, task, result_id])[:20]
    return store.root / "notes" / name[:2] / name


def _path(store: Store, note: Note) -> Path:
    return _folder(store, note.chip, note.task, note.result_id) / f"{note.created_at:%Y%m%dT%H%M%S.%f}-{note.id}.json"


def notes_in(store: Store, folder: Path) -> list[Note]:
    paths = sorted(folder.glob("[!.]*.json"), reverse=True)
    return [read_record(path, Note, store.shown(path)) for path in paths]
