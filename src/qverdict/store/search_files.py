"""runs/searches/: one file for each search that `improve` made, filed by task."""

from collections.abc import Iterator
from contextlib import suppress

from qverdict.core.hashing import short_hash
from qverdict.records.encoding import DamagedRecord
from qverdict.records.search import Search
from qverdict.store.holds import Hold, PrivateFile
from qverdict.store.record_paths import SEARCHES
from qverdict.store.run_files import Store


def searches_of(store: Store, task: str) -> list[Search]:
    """One task's searches, newest first. `verify` names one that cannot be read."""
    return sorted(_readable(store, _folder_of(task)), key=lambda search: search.created_at, reverse=True)


def add_search(store: Store, search: Search, private: list[PrivateFile]) -> None:
    """Writes a search, held if it read these files."""
    store.holds.place(Hold(id=search.id, kind="search", files=private))
    store.add_record(_folder_of(search.task), search)
    store.commit_records(f"Record {search.task} search {search.id}")


def _readable(store: Store, folder: str) -> Iterator[Search]:
    for path in store.records_in(folder):
        with suppress(DamagedRecord):
            yield store.files.read_record(path, Search)


def _folder_of(task: str) -> str:
    return f"{SEARCHES}/{short_hash(task)}"
