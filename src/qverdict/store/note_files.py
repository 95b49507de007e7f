"""AI review notes: runs/notes/ has a folder for each reviewed task result, and in it a file for each note."""

import secrets
from collections.abc import Iterator, Mapping, Sequence

from qverdict.core.hashing import sha256_of_json
from qverdict.core.wording import listed
from qverdict.records.encoding import encode_record
from qverdict.records.note import Note
from qverdict.store.holds import Hold, PrivateFile
from qverdict.store.record_paths import NOTES, object_path
from qverdict.store.run_files import Store


def new_note_id() -> str:
    return secrets.token_hex(6)


def notes_of(store: Store, chip: str, task: str, result_id: str) -> list[Note]:
    """One result's notes, newest first."""
    return notes_in(store, _folder(chip, task, result_id))


def note_folders(store: Store) -> dict[str, str]:
    """Each reviewed result's folder, with a stamp that changes when its notes do."""
    names = store.files.names
    folders = (f"{NOTES}/{group}/{name}" for group in names(NOTES) for name in names(f"{NOTES}/{group}"))
    return {folder: store.files.folder_stamp(folder) for folder in folders}


def all_notes(store: Store) -> Iterator[Note]:
    """Every note, result by result."""
    return (note for folder in note_folders(store) for note in notes_in(store, folder))


def add_note(store: Store, note: Note, contents: Mapping[str, bytes], private: list[PrivateFile]) -> None:
    """Writes a note and its figures. The note comes last, so that one which can be seen has them."""
    store.holds.place(Hold(id=note.id, kind="note", files=private))
    for name in note.object_names():
        if not store.files.exists(object_path(name)):
            store.files.add(object_path(name), contents[name])
    path = f"{_folder(note.chip, note.task, note.result_id)}/{note.created_at:%Y%m%dT%H%M%S.%f}-{note.id}.json"
    store.files.add(path, encode_record(note), durably=True)


def commit_notes(store: Store, notes: Sequence[Note]) -> None:
    """Commits notes with their figures. Those that are committed already change nothing."""
    store.objects.add(sorted({name for note in notes for name in note.object_names()}), store.objects.read)
    tasks, chips = dict.fromkeys(note.task for note in notes), dict.fromkeys(note.chip for note in notes)
    store.commit_records(f"Record AI review notes on {listed(tasks)} of {listed(chips)}")


def _folder(chip: str, task: str, result_id: str) -> str:
    # A hash, since an id need not be a name that every file system takes.
    name = sha256_of_json([chip, task, result_id])[:20]
    return f"{NOTES}/{name[:2]}/{name}"


def notes_in(store: Store, folder: str) -> list[Note]:
    return [store.files.read_record(path, Note) for path in reversed(store.records_in(folder))]
