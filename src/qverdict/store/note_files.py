"""AI review notes: runs/notes/ has a folder for each reviewed task result, and in it a file for each note."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from qverdict.core.files import stamps_under, subfolders, write_whole
from qverdict.core.hashing import sha256_of_json
from qverdict.core.wording import listed
from qverdict.records.encoding import encode_record
from qverdict.records.note import Note
from qverdict.store.run_files import Store


def new_note_id() -> str:
    return secrets.token_hex(6)


def notes_of(store: Store, chip: str, task: str, result_id: str) -> list[Note]:
    """One result's notes, newest first."""
    return notes_in(store, _folder(store, chip, task, result_id))


def note_folders(store: Store) -> dict[Path, str]:
    """Each reviewed result's folder, with a stamp that changes when its notes do."""
    folders = (folder for group in subfolders(store.root / "notes") for folder in subfolders(group))
    return {folder: sha256_of_json(stamps_under(folder)) for folder in folders}


def all_notes(store: Store) -> Iterator[Note]:
    """Every note, result by result."""
    return (note for folder in note_folders(store) for note in notes_in(store, folder))


def add_note(store: Store, note: Note, contents: Mapping[str, bytes]) -> None:
    """Writes a note and its figures. The note comes last, so that one which can be seen has its figures."""
    store.add_objects(note.object_names(), contents.__getitem__)
    write_whole(_path(store, note), encode_record(note), durably=True)


def commit_notes(store: Store, notes: Sequence[Note]) -> None:
    """Commits notes with their figures. Those that are committed already change nothing."""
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
    return [store.read_record(path, Note) for path in paths]
