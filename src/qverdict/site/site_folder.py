"""The output folder, and what an earlier build left in it that is still right."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.files import stamp, write_whole
from qverdict.core.hashing import sha256, sha256_of_json

T = TypeVar("T")

_MARK = ".qverdict-site"


class _Unit(msgspec.Struct, array_like=True):
    inputs: str
    pages: list[str]
    shared: str  # the key of its files that are named by content; runs of one chip have the same ones
    value: msgspec.Raw


class _Manifest(msgspec.Struct):
    folders: dict[str, str] = {}  # their stamps, which show whether a file was added or removed since the build
    setup: str = ""
    units: dict[str, _Unit] = {}
    shared: dict[str, list[str]] = {}
    sizes: dict[str, int] = {}


class SiteFolder:
    """The folder that a site is built in.

    Only a folder that a build made is ever emptied. The manifest is a disposable cache, kept outside it.
    """

    def __init__(self, path: Path, cache_root: Path, setup: object) -> None:
        if path.exists() and not (path / _MARK).exists() and (not path.is_dir() or any(path.iterdir())):
            raise Refusal(f"{path} holds files that `site build` did not make. Name a new or empty folder with --out.")
        self.path = path
        self.cache = cache_root / sha256(os.fsencode(path))[:16]
        self._old, self._new = _Manifest(), _Manifest(setup=sha256_of_json(setup))
        with suppress(OSError, msgspec.DecodeError):
            found = msgspec.json.decode((self.cache / "manifest.json").read_bytes(), type=_Manifest)
            if (found.setup, found.folders) == (self._new.setup, self._stamps(found.folders)):
                self._old = found
        # After a crash halfway, the next build starts afresh.
        (self.cache / "manifest.json").unlink(missing_ok=True)
        self._files: dict[str, bool] = {}  # of the unit that is being made, and whether each is shared
        self._is_repeatable = True
        self._made_folders: set[str] = set()
        self.write(_MARK, b"`qverdict site build` replaces everything in this folder.\n")
        self.write(".gitignore", b"*\n")

    def unit(self, name: str, inputs: object, kind: type[T], make: Callable[[], T]) -> T:
        """Calls `make`, unless an earlier build did with the same inputs. Either way, its files stay."""
        key, old = sha256_of_json(inputs)[:24], self._old.units.get(name)
        if old and old.inputs == key:
            self._new.units[name] = old
            is_first_use = old.shared not in self._new.shared
            self._new.shared[old.shared] = self._old.shared[old.shared]
            for file in (*old.pages, *(self._old.shared[old.shared] if is_first_use else ())):
                self._new.sizes.setdefault(file, self._old.sizes[file])
            return msgspec.json.decode(old.value, type=kind)
        outer = self._files, self._is_repeatable
        self._files, self._is_repeatable = {}, True
        try:
            value = make()
            pages = [file for file, is_shared in self._files.items() if not is_shared]
            shared = sorted(file for file, is_shared in self._files.items() if is_shared)
            shared_key = sha256_of_json(shared)[:16]
            self._new.shared[shared_key] = shared
            encoded = msgspec.Raw(msgspec.json.encode(value))
            self._new.units[name] = _Unit(key if self._is_repeatable else "", pages, shared_key, encoded)
        finally:
            self._files, self._is_repeatable = outer
        return value

    def redo_next_time(self) -> None:
        """Has the next build make this unit again. Damage can be mended without any of its inputs changing."""
        self._is_repeatable = False

    def keep(self, name: str) -> bool:
        """Keeps a file that is named by its content. False if it has yet to be written."""
        size = self._new.sizes.get(name) or self._old.sizes.get(name)
        if size:
            self._new.sizes[name] = size
            self._files[name] = True
        return bool(size)

    def write(self, name: str, data: bytes) -> None:
        folder = name.rpartition("/")[0]
        if folder not in self._made_folders:
            (self.path / folder).mkdir(parents=True, exist_ok=True)
            self._made_folders.add(folder)
        (self.path / name).write_bytes(data)
        self._new.sizes[name] = len(data)
        self._files.setdefault(name, False)

    def finish(self) -> int:
        """Removes what an earlier build left, and returns the site's size."""
        if self._old.folders:
            stale = [self.path / name for name in self._old.sizes.keys() - self._new.sizes.keys()]
        else:
            # A checkout of a Pages branch keeps its .git.
            names = (
                Path(top, file).relative_to(self.path).as_posix()
                for top, _, files in os.walk(self.path)
                for file in files
            )
            stale = [self.path / n for n in names if n not in self._new.sizes and n.partition("/")[0] != ".git"]
        for path in stale:
            path.unlink(missing_ok=True)
            with suppress(OSError):
                os.removedirs(path.parent)
        folders = {name.rpartition("/")[0] for name in self._new.sizes}
        self._new.folders = self._stamps(folders | {folder.rpartition("/")[0] for folder in folders})
        write_whole(self.cache / "manifest.json", msgspec.json.encode(self._new))
        return sum(self._new.sizes.values())

    def _stamps(self, folders: Iterable[str]) -> dict[str, str]:
        return {folder: stamp(f"{self.path}/{folder}") for folder in folders}
