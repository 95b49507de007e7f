"""What the chip's pages show of one task. It is worked out again only when the task has changed."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import msgspec

from qverdict.chip_state import TaskReport, TaskState
from qverdict.core.targets import Target
from qverdict.core.wording import time_text
from qverdict.history import History
from qverdict.records.task_result import Figure
from qverdict.reports.chip_report import Cell
from qverdict.site import addresses
from qverdict.site.renderer import Renderer
from qverdict.site.value_charts import ValueChart, value_charts

DAYS_SHOWN = 30


class DayMark(msgspec.Struct, frozen=True, array_like=True):
    """A target's last result of one task on one day."""

    status: str | None
    words: str
    page: str | None


@dataclass(frozen=True)
class TaskOfTarget:
    """All that a target's page shows of one task."""

    cell: Cell
    figure: Figure | None
    panel: str
    fitted: Mapping[str, str]
    page: str | None  # of the result
    days: dict[str, DayMark]  # by date, as ISO text
    charts: list[ValueChart]


class ShownOfTask(msgspec.Struct, frozen=True):
    """One task's part of a chip's pages. Both tables are by the path of each latest result."""

    report: TaskReport
    figures: dict[str, Figure | None]
    encoded: dict[str, msgspec.Raw]  # each a TaskOfTarget, which is read only for a page that has changed


class RememberedTask:
    """Stands for a task's `TaskState`, with what an earlier build made of it. `shown` is set by `report`."""

    shown: ShownOfTask

    def __init__(
        self,
        history: History,
        renderer: Renderer,
        place: tuple[str, str],
        stamp: str,
        result_pages: Collection[str],
        *,
        is_served: bool,
    ) -> None:
        """`place` is a chip and a task. `result_pages` are the paths of its results that have a page."""
        self._history, self._renderer, self._place, self._stamp = history, renderer, place, stamp
        self._result_pages, self._is_served = result_pages, is_served

    def times_from(self, moment: datetime) -> dict[str, datetime]:
        name, inputs = f"times {self._place}", (self._stamp, moment)
        return self._renderer.site.unit(name, inputs, dict[str, datetime], lambda: self._state.times_from(moment))

    def report(self, newest: datetime | None, stale_days: float) -> TaskReport:
        name, inputs = f"task {self._place}", (self._stamp, newest, stale_days, sorted(self._result_pages))
        self.shown = self._renderer.site.unit(name, inputs, ShownOfTask, lambda: self._show(newest, stale_days))
        return self.shown.report

    @cached_property
    def _state(self) -> TaskState:
        return TaskState(self._history, *self._place, with_ignored=self._is_served)

    def _show(self, newest: datetime | None, stale_days: float) -> ShownOfTask:
        shown = ShownOfTask(self._state.report(newest, stale_days), {}, {})
        if shown.report.notes:
            # Trouble with a second opinion may pass.
            self._renderer.site.redo_next_time()
        for cell in shown.report.cells:
            of_target = self._of_target(cell)
            shown.figures[cell.result_path] = of_target.figure
            shown.encoded[cell.result_path] = msgspec.Raw(msgspec.json.encode(of_target))
            if of_target.figure:
                self._renderer.result_figure_url(self._state.results.figures, of_target.figure)
        return shown

    def _of_target(self, cell: Cell) -> TaskOfTarget:
        measurements, known = self._state.measurements(Target(cell.target)), self._state.known[cell.result_path]
        last_of_day = {time.date(): each for each in measurements if (time := each.result.finished_at)}
        days = {}
        for day, each in sorted(last_of_day.items())[-DAYS_SHOWN:]:
            said = f"{each.status or 'not judged'}{', by label' if each.label else ''}"
            words = f"{time_text(each.result.finished_at)}: {said}"
            days[day.isoformat()] = DayMark(each.status, words, self._page_of(each.result.path))
        return TaskOfTarget(
            cell=cell,
            figure=known.figure,
            panel=known.result.panel,
            fitted=known.result.fitted_texts,
            page=self._page_of(cell.result_path),
            days=days,
            charts=value_charts(measurements),
        )

    def _page_of(self, result_path: str) -> str | None:
        return addresses.result(result_path) if result_path in self._result_pages else None
