"""Task results as they are today, which may no longer be what a run or a note saw."""

from functools import cache, partial
from typing import NamedTuple

from qverdict.core.errors import Refusal
from qverdict.history import History
from qverdict.records.knowledge import StatusNames
from qverdict.records.task_result import Figure, TaskResult
from qverdict.reports.labelling import SettledLabel, settle
from qverdict.results.checked_figures import CheckedFigures
from qverdict.results.result_folders import read_result


class TodaysResult(NamedTuple):
    """A result with every figure that it lists, the judged one last."""

    result: TaskResult
    figures: list[Figure]


class TodaysResults:
    """Reads results for the site's pages. One that is gone or cannot be read is None."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._figures_of = cache(partial(CheckedFigures, history.trusted.files))
        self.at = cache(self._read)

    def has_lost(self, result_path: str, figure: Figure) -> bool:
        """Whether the result now has other pictures in place of this one."""
        today = self.at(result_path)
        return bool(today and all(figure.pixels != own.pixels for own in today.figures))

    def is_private(self, today: TodaysResult) -> bool:
        return bool(self._history.store.holds.ignored_among([today.result.path, *today.result.figures]))

    def image_of(self, today: TodaysResult, figure: Figure) -> bytes:
        return self._figures_of(today.result.task).content_of(figure.sent)

    def label_of(self, today: TodaysResult) -> SettledLabel:
        """With no run to say which statuses there are, the label stands as it is written."""
        in_file = self._history.trusted.label_of(today.result)
        evidence = self._history.evidence_on(today.result.judged(today.figures[-1]), in_file)
        return settle(evidence, StatusNames([in_file.status] if in_file and in_file.status else [], {}))

    def _read(self, result_path: str) -> TodaysResult | None:
        try:
            result = read_result(self._history.trusted.files, result_path)
            figures = [self._figures_of(result.task).open(path, result.folder) for path in result.figures]
        except Refusal:
            return None
        return TodaysResult(result, figures) if figures else None
