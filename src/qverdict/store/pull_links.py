"""runs/pulls/: which runs belong to which pull request."""

from qverdict.records.verdict import PullLink
from qverdict.store.record_paths import PULLS
from qverdict.store.run_files import Store


def links_of(store: Store, pull: int) -> list[PullLink]:
    return [store.files.read_record(path, PullLink) for path in store.records_in(_folder_of(pull))]


def linked_pulls(store: Store) -> list[int]:
    names = (name for group in store.files.names(PULLS) for name in store.files.names(f"{PULLS}/{group}"))
    return sorted(int(name) for name in names if name.isdecimal())


def add_link(store: Store, link: PullLink) -> None:
    store.add_record(_folder_of(link.pull), link)


def _folder_of(pull: int) -> str:
    return f"{PULLS}/{pull // 1000}/{pull}"
