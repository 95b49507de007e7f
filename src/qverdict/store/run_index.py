"""A cache of each run's heading, so that finding some runs does not read every plan."""

from collections.abc import Iterable, Set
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
    figures: str  # the start of each judged figure's name, with spaces between

    def may_have_judged(self, figures: Set[str]) -> bool:
        """`figures` are from `short_figure_names`."""
        return not figures.isdisjoint(self.figures.split())


def sides_of_trials(runs: Iterable[tuple[RunFolder, RunHeading]]) -> set[str]:
    """The ids of both runs of each trial among these."""
    return {run for folder, heading in runs if heading.compared_with for run in (folder.id, heading.compared_with)}


def short_figure_names(plan: Plan) -> set[str]:
    """Of the figures that a run judges."""
    return {subject.figure.sent[:8] for subject in plan.subjects}


class RunIndex:
    """The heading of each run. A plan never changes, so the cache is never out of date."""

    def __init__(self, files: RecordFiles, cache: Path) -> None:
        self._files, self._path = files, cache

    def heading_of(self, folder: RunFolder) -> RunHeading | None:
        """None for a run whose plan cannot be read."""
        return self._cache.get(folder.id, lambda: self._read(folder) if self._files.exists(folder.plan_path) else None)

    def _read(self, folder: RunFolder) -> RunHeading | None:
        try:
            plan = self._files.read_record(folder.plan_path, Plan)
        except DamagedRecord:
            return None
        figures = " ".join(sorted(short_figure_names(plan)))
        return RunHeading(plan.task, plan.origin, plan.knowledge_version, plan.compared_with, figures)

    @cached_property
    def _cache(self) -> LineCache[RunHeading]:
        return LineCache(self._path, RunHeading)
