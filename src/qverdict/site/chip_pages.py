"""The front page of each chip, and a page for each of its qubits and couplings."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import groupby

import msgspec

from qverdict.chip_state import ChipState, TaskState
from qverdict.core.errors import Refusal
from qverdict.core.targets import Target
from qverdict.core.vocabulary import SUCCESS
from qverdict.records.task_result import Figure, Quantity
from qverdict.reports.chip_report import GROUP_TITLES, Cell, ChipReport
from qverdict.results.topology import load_topology
from qverdict.site import addresses
from qverdict.site.chip_map import lay_out
from qverdict.site.renderer import Renderer
from qverdict.site.value_charts import ValueChart, value_charts
from qverdict.views.chip_text import SIGNS, by_target, remarks, rows_by_task
from qverdict.workspace.checkout import Workspace

_DAYS_SHOWN = 30


@dataclass(frozen=True)
class DayMark:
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
    fitted: Mapping[str, Quantity]
    page: str | None  # of the result
    days: dict[str, DayMark]  # by date, as ISO text
    charts: list[ValueChart]


class ChipPages:
    """Writes the pages of the chips. The one that was measured last is the site's front page."""

    def __init__(
        self, workspace: Workspace, renderer: Renderer, states: Sequence[ChipState], result_pages: Collection[str]
    ) -> None:
        """`result_pages` are the paths of the results that have a page."""
        self._workspace, self._renderer, self._states, self._result_pages = workspace, renderer, states, result_pages
        self._address_of = {s.chip: addresses.chip(s.chip) if at else "index.html" for at, s in enumerate(states)}

    def write_targets(self) -> None:
        for state in self._states:
            rows = by_target(state.report.cells)
            targets = list(rows)
            for at, (target, cells) in enumerate(rows.items()):
                tasks = [self._task_of(state.tasks[cell.task], cell) for cell in sorted(cells.values(), key=_rank)]
                related = [t for t in targets if t.is_coupling and target in t.qubits] or target.qubits
                variables = {
                    "chip": state.chip,
                    "chip_page": self._address_of[state.chip],
                    "freshness": _freshness(state.report),
                    "tasks": tasks,
                    "days": sorted({day for task in tasks for day in task.days})[-_DAYS_SHOWN:],
                    "related": [other.key for other in related if other != target and other in rows],
                    "before": targets[at - 1].key if at else None,
                    "after": targets[at + 1].key if at + 1 < len(targets) else None,
                }
                page = addresses.qubit(state.chip, target)
                self._write(state, page, f"{target.label} of {state.chip}", "qubit.html", variables)

    def write_chips(self, **on_the_front: object) -> None:
        """The last pages of a build, since the front page names all the damage that it met."""
        for state in self._states:
            page = self._address_of[state.chip]
            variables = self._variables_of(state) | {"top": "../" * page.count("/"), **on_the_front}
            self._write(state, page, state.chip, "chip.html", variables)
        if not self._states:
            variables = {"report": None, "top": "", **on_the_front}
            write = partial(self._renderer.page, "index.html", "Chip", "chip.html", **variables)
            self._renderer.site.unit("index.html", variables, type(None), write)

    def _variables_of(self, state: ChipState) -> dict[str, object]:
        report, rows = state.report, by_target(state.report.cells)
        topology = None
        # A run's page names the fault in it.
        with suppress(Refusal):
            topology = load_topology(self._workspace, state.chip)
        on_the_map = [t.key for t in rows if t.is_qubit or (t.is_coupling and topology)]
        return {
            # Its age is left out, so that a build which changes nothing else changes no page.
            "report": msgspec.structs.replace(report, age_days=None),
            "freshness": _freshness(report),
            "chips": [(other.chip, self._address_of[other.chip], other.report.headline) for other in self._states],
            "map": lay_out(on_the_map, topology),
            "worst": {target.key: _worst_of(list(cells.values())) for target, cells in rows.items()},
            "grids": _grids(rows),
            "figure_of": {
                cell.result_path: state.tasks[cell.task].known[cell.result_path].figure for cell in report.cells
            },
        }

    def _task_of(self, state: TaskState, cell: Cell) -> TaskOfTarget:
        measurements, known = state.measurements[Target(cell.target)], state.known[cell.result_path]
        days: dict[date, DayMark] = {}
        for each in measurements:
            if time := each.result.finished_at:
                words = f"{time:%Y-%m-%d %H:%M}: {each.status or 'not judged'}{', by label' if each.label else ''}"
                days[time.date()] = DayMark(each.status, words, self._page_of(each.result.path))
        return TaskOfTarget(
            cell=cell,
            figure=known.figure,
            panel=known.result.panel,
            fitted={name: value.rounded() for name, value in known.result.fitted.items()},
            page=self._page_of(cell.result_path),
            days={day.isoformat(): days[day] for day in sorted(days)[-_DAYS_SHOWN:]},
            charts=value_charts(measurements),
        )

    def _page_of(self, result_path: str) -> str | None:
        return addresses.result(result_path) if result_path in self._result_pages else None

    def _write(self, state: ChipState, page: str, title: str, template: str, variables: Mapping[str, object]) -> None:
        def image_of(task: str, figure: Figure | None) -> str | None:
            return self._renderer.result_figure_url(state.tasks[task].results.figures, figure) if figure else None

        helpers = {
            "image_of": image_of,
            "page_of": lambda key: addresses.qubit(state.chip, Target(key)),
            "remarks": remarks,
            "rows_by_task": rows_by_task,
            "signs": SIGNS,
            "success": SUCCESS,
            "titles": GROUP_TITLES,
        }
        write = partial(self._renderer.page, page, title, template, **variables, **helpers)
        self._renderer.site.unit(page, variables, type(None), write)


def _rank(cell: Cell) -> tuple[object, str]:
    return cell.rank, cell.task


def _freshness(report: ChipReport) -> dict[str, object]:
    return {"newest": report.newest, "is_stale": report.stale, "stale_days": report.stale_days}


def _worst_of(cells: Sequence[Cell]) -> tuple[Cell, str]:
    """The cell that a target's mark on the map stands for, and words for all that is not well with the target."""
    # A task that the lab has stopped measuring must not grey out the whole map.
    worst = min(cells, key=lambda cell: (cell.stale and not cell.is_failing, cell.rank))
    troubles = [f"{cell.task} {GROUP_TITLES[cell.group].lower()}" for cell in cells if cell.group != "ok"]
    return worst, "; ".join(troubles) or "good in every task"


def _grids(rows: Mapping[Target, dict[str, Cell]]) -> list[tuple[list[str], list[dict[str, Cell]]]]:
    """The tasks and the rows of each grid. Qubits, couplings and plots each have one, since their tasks differ."""
    kinds = groupby(rows, key=lambda target: (target.is_plot, target.is_coupling))
    grids = [[rows[target] for target in targets] for _, targets in kinds]
    return [(sorted({task for cells in grid for task in cells}), grid) for grid in grids]
