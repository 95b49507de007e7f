"""Which runs belong to which pull request."""

from typing import Literal

import msgspec

from qverdict.files import subfolders
from qverdict.store.records import FORMAT, read_record
from qverdict.store.runs import Store

_FOLDER = "pulls"


class PullLink(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    pull: int
    url: str
    run: str
    role: Literal["draft", "shared", "reviewed"]
    paid: bool = False  # the pull request's own job made the calls, so they count against its cap
    commit: str | None = None
    approval: int | None = None  # the `/evaluate` comment that allowed this commit


def links_of(store: Store, pull: int) -> list[PullLink]:
    return [read_record(path, PullLink, store.shown(path)) for path in store.records_in(_folder_of(pull))]


def linked_pulls(store: Store) -> list[int]:
    folders = (folder for group in subfolders(store.root / _FOLDER) for folder in subfolders(group))
    return sorted(int(folder.name) for folder in folders if folder.name.isdecimal())


def add_link(store: Store, link: PullLink) -> str:
    return store.add_record(_folder_of(link.pull), link)


def _folder_of(pull: int) -> str:
    return f"{_FOLDER}/{pull // 1000}/{pull}"
