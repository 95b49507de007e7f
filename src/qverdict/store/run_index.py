"""A cache of each run's task, so that finding one task's runs does not read every plan. It can be deleted."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from qverdict.records.encoding import DamagedRecord
from qverdict.store.record_files import RecordFiles
from qverdict.store.record_paths import RunFolder


class _Heading(msgspec.Struct):
    id: str
    task: str


class RunIndex:
    """The task of each run. A plan never changes, so a line of the cache is never out of date."""

    def __init__(self, files: RecordFiles, cache: Path) -> None:
        self._files, self._cache = files, cache

    def task_of(self, folder: RunFolder) -> str | None:
        """None for a run whose plan cannot be read."""
        if folder.id not in self._tasks:
            try:
                heading = msgspec.json.decode(self._files.read(folder.plan_path), type=_Heading)
            except (DamagedRecord, ValueError, RecursionError):
                return None
            self._tasks[folder.id] = heading.task
            with suppress(OSError), self._cache.open("ab") as file:
                file.write(msgspec.json.encode(heading) + b"\n")
        return self._tasks[folder.id]

    @cached_property
    def _tasks(self) -> dict[str, str]:
        try:
            headings = msgspec.json.Decoder(_Heading).decode_lines(self._cache.read_bytes())
        except (OSError, ValueError):
            with suppress(OSError):
                self._cache.unlink()
            return {}
        return {heading.id: heading.task for heading in headings}
