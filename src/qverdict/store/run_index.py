"""A cache of each run's heading, so that finding some runs does not read every plan."""

from functools import cached_property
from pathlib import Path

import msgspec

from qverdict.core.line_cache import LineCache
from qverdict.records.encoding import DamagedRecord
from qverdict.records.knowledge import Origin
from qverdict.records.run import Plan
from qverdict.store.record_files import RecordFiles
from qverdict.store.record_paths import RunFolder


class RunHeading(msgspec.Struct, frozen=True, array_like=True):
    """The few facts of a plan by which runs are looked for."""

    task: str
    origin: Origin
    knowledge_version: str
    compared_with: str | None


class RunIndex:
    """The heading of each run. A plan never changes, so the cache is never out of date."""

    def __init__(self, files: RecordFiles, cache: Path) -> None:
        self._files, self._path = files, cache

    def heading_of(self, folder: RunFolder) -> RunHeading | None:
        """None for a run whose plan cannot be read."""
        return self._cache.get(folder.id, lambda: self._read(folder))

    def _read(self, folder: RunFolder) -> RunHeading | None:
        try:
            plan = self._files.read_record(folder.plan_path, Plan)
        except DamagedRecord:
            return None
        return RunHeading(plan.task, plan.origin, plan.knowledge_version, plan.compared_with)

    @cached_property
    def _cache(self) -> LineCache[RunHeading]:
        return LineCache(self._path, RunHeading)
