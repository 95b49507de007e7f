"""runs/objects/: figures, knowledge files and zips, each stored once under its hash."""

import posixpath
from collections.abc import Callable, Collection, Mapping, Sequence

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import read_bytes
from qverdict.core.hashing import is_content_of
from qverdict.core.image_metadata import without_metadata
from qverdict.core.layout import TASK_RESULTS
from qverdict.core.lfs_pointers import unless_a_pointer
from qverdict.figures import Picture, prepare
from qverdict.records.encoding import DamagedRecord
from qverdict.records.task_result import Figure
from qverdict.store.record_files import RecordFiles
from qverdict.store.record_paths import OBJECTS, object_path, shown
from qverdict.workspace.checkout import Workspace


class ObjectFiles:
    """The files under runs/objects/, checked against their hashes when they are read."""

    def __init__(self, workspace: Workspace, files: RecordFiles) -> None:
        self._workspace, self._files = workspace, files

    def add(
        self, names: Sequence[str], content_of: Callable[[str], bytes], sources: Mapping[str, str] | None = None
    ) -> None:
        """An image in `sources` is left out if it is just that file less its metadata."""
        by_path = {object_path(name): name for name in names}
        with self._files.lock:
            for path in self._files.not_kept(list(by_path)):
                name = by_path[path]
                if not (sources and name in sources and _stripped(content_of(sources[name]), name)):
                    self._files.add(path, content_of(name))

    def fetch(self, names: Collection[str]) -> None:
        """Gets these at once in a partial clone. A damaged name is left for `read` to refuse."""
        self._files.fetch(lambda path: posixpath.basename(path) in names)

    def read(self, name: str) -> bytes:
        path = object_path(name)
        data = unless_a_pointer(self._files.read(path), shown(path))
        if not is_content_of(name, data):
            raise DamagedRecord.of_file(shown(path), "does not match its hash. Restore it from Git's history.")
        return data

    def sent_image(self, figure: Figure) -> bytes:
        """The image that models got. One that was too large to store is made again from its source, if unchanged."""
        if self._files.exists(object_path(figure.sent)):
            return self.read(figure.sent)
        if figure.is_stored:
            return _stripped(self.read(figure.source), figure.sent) or self.read(figure.sent)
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
        return unless_a_pointer(read_bytes(path, figure.path, limits.FIGURE_BYTES), figure.path) if is_there else b""

    def stamp_of(self, name: str) -> str:
        return self._files.stamp(f"{OBJECTS}/{name[:2]}/{name}")


def _stripped(source: bytes, sent: str) -> bytes | None:
    """A file less its metadata, if that is the image of this name."""
    image = without_metadata(source)
    return image if is_content_of(sent, image) else None
