"""The figures of one task's results, each decoded once: in later commands its file's hash finds what was learned."""

import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from weakref import finalize

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.hashing import is_content_of, sha256, short_hash
from qverdict.core.image_metadata import without_metadata
from qverdict.core.line_cache import LineCache
from qverdict.figures import how_many_at_once, prepare
from qverdict.records.task_result import Figure, TaskResult
from qverdict.results.result_files import ResultFiles

# Raise its number whenever `prepare` comes to give another Figure for some file.
_CACHE_FOLDER = "figures-1"


class CheckedFigures:
    """Opens figures, and gives their bytes to the run that stores them."""

    def __init__(self, files: ResultFiles, task: str) -> None:
        self.files = files
        self._known = LineCache(files.workspace.local_folder / _CACHE_FOLDER / short_hash(task), Figure)
        self._opened: dict[str, Figure] = {}
        self._places: dict[str, tuple[str, str]] = {}  # by content name: a file that gives it, and its result's folder
        self._spooled: dict[str, Path] = {}

    def open(self, path: str, folder: str) -> Figure:
        if path not in self._opened:
            data = self.files.figure(path, folder)
            figure = self._known.get(sha256(data), lambda: self._decode(data, path))
            assert figure
            self._places[figure.source] = self._places[figure.sent] = (path, folder)
            self._opened[path] = msgspec.structs.replace(figure, path=path)
        return self._opened[path]

    def open_all(
        self, results: Sequence[TaskResult], paths_of: Callable[[TaskResult], list[str]]
    ) -> list[list[Figure] | Refusal]:
        """Each result's figures, or why they cannot be opened."""

        def of_one(result: TaskResult) -> list[Figure] | Refusal:
            try:
                return [self.open(path, result.folder) for path in paths_of(result)]
            except Refusal as refusal:
                return refusal

        self.files.fetch(result.folder for result in results if not self._opened.keys() >= {*paths_of(result)})
        sizes = (sum(map(self.files.size, paths_of(result))) for result in results)
        with ThreadPoolExecutor(how_many_at_once(sizes, min(8, os.cpu_count() or 1))) as pool:
            return list(pool.map(of_one, results))

    def content_of(self, name: str) -> bytes:
        if name in self._spooled:
            return self._spooled[name].read_bytes()
        path, folder = self._places[name]
        data = self.files.figure(path, folder)
        # Most images are sent as their file less its metadata, which is quicker to make again than to keep.
        for make in (bytes, without_metadata, lambda data: prepare(data, path).sent_bytes):
            if is_content_of(name, content := make(data)):
                return content
        raise Refusal(f"{path}: changed while the run was being prepared. Run the command again.")

    def _decode(self, data: bytes, path: str) -> Figure:
        picture = prepare(data, path)
        if picture.is_converted:
            spooled = self._spool / picture.figure.sent
            spooled.write_bytes(picture.sent_bytes)
            self._spooled[picture.figure.sent] = spooled
        return picture.figure

    @cached_property
    def _spool(self) -> Path:
        """Converted images wait on disk, so that memory does not grow with the chip."""
        folder = Path(tempfile.mkdtemp(prefix="qverdict-"))
        finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return folder
