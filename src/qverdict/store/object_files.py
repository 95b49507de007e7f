"""runs/objects/: figures, knowledge files and zips, each stored once under its hash."""

import re
from pathlib import Path

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import read_bytes, stamp
from qverdict.core.hashing import is_content_of
from qverdict.core.layout import RUNS, TASK_RESULTS
from qverdict.figures import Picture, prepare
from qverdict.records.encoding import DamagedRecord
from qverdict.records.task_result import Figure
from qverdict.workspace.checkout import Workspace

_OBJECT_NAME = re.compile(r"[0-9a-f]{64}\.[a-z]+")


class ObjectFiles:
    """The files under runs/objects/, checked against their hashes when they are read."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._root = workspace.root / RUNS / "objects"

    def read(self, name: str) -> bytes:
        path = self.path(name)
        data = read_bytes(path, self._workspace.relative(path), limits.FIGURE_BYTES)
        if not is_content_of(name, data):
            raise DamagedRecord.of_file(
                self._workspace.relative(path),
                "does not match its hash. Restore it from Git's history; with Git LFS, run `git lfs pull`.",
            )
        return data

    def sent_image(self, figure: Figure) -> bytes:
        """The image that models got. One that was too large to store is made again from its source, if unchanged."""
        if figure.is_stored or self.path(figure.sent).exists():
            return self.read(figure.sent)
        return prepare(self.unstored_source(figure), figure.path).sent_bytes

    def unstored_source(self, figure: Figure) -> bytes:
        data = self._source_bytes(figure)
        if not is_content_of(figure.source, data):
            raise DamagedRecord(
                f"{figure.path} has changed or gone since the run, and was too large to be stored with it. "
                "Restore it, or evaluate again."
            )
        return data

    def source_as_it_is_now(self, figure: Figure) -> Picture | None:
        try:
            return prepare(self._source_bytes(figure), figure.path)
        except Refusal:
            return None

    def _source_bytes(self, figure: Figure) -> bytes:
        path = (self._workspace.root / figure.path).resolve()
        is_there = path.is_file() and path.is_relative_to((self._workspace.root / TASK_RESULTS).resolve())
        return read_bytes(path, figure.path, limits.FIGURE_BYTES) if is_there else b""

    def path(self, name: str) -> Path:
        if not _OBJECT_NAME.fullmatch(name):
            raise DamagedRecord(f"A record names the file {name!r}, which is no hash. Restore it from Git's history.")
        return self._root / name[:2] / name

    def stamp_of(self, name: str) -> str:
        return stamp(f"{self._root}/{name[:2]}/{name}")
