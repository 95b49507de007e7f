"""The front page of each chip, and a page for each of its qubits and couplings."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache, partial
from itertools import groupby

import msgspec

from qverdict.chip_state import reports_of_chips
from qverdict.core.errors import Refusal
from qverdict.core.targets import Target
from qverdict.core.vocabulary import SUCCESS
from qverdict.history import History
from qverdict.reports.chip_report import GROUP_TITLES, Cell, ChipReport
from qverdict.results.topology import Topology, load_topology
from qverdict.site import addresses
from qverdict.site.chip_map import lay_out
from qverdict.site.chip_tasks import DAYS_SHOWN, RememberedTask, TaskOfTarget
from qverdict.site.renderer import Renderer
from qverdict.site.task_stamps import TaskStamps
from qverdict.views.chip_text import SIGNS, by_target, remarks, rows_by_task


class ChipPages:
    """Writes the pages of the chips. The one that was measured last is the site's front page."""

    def __init__(
        self,
        history: History,
        renderer: Renderer,
        stamps: TaskStamps,
        result_pages: Collection[str],
        *,
        is_served: bool,
    ) -> None:
        """`result_pages` are the paths of the results that have a page."""
        self._workspace, self._renderer = history.workspace, renderer
        with_pages = defaultdict(set)
        for path in result_pages:
            with_pages[tuple(path.split("/")[1:3])].add(path)

        @cache
        def task_on(chip: str, task: str) -> RememberedTask:
            place = chip, task
            return RememberedTask(history, renderer, place, stamps.of(task), with_pages[place], is_served=is_served)

        self._task_on = task_on
        self.reports = reports_of_chips(history, history.trusted.files.chips(), task_on)
        self._address_of = {r.chip: addresses.chip(r.chip) if at else "index.html" for at, r in enumerate(self.reports)}
        self._topologies = {report.chip: self._read_topology(report.chip) for report in self.reports}

    def write_targets(self) -> None:
        for report in self.reports:
            rows = by_target(report.cells)
            targets = list(rows)
            for at, (target, cells) in enumerate(rows.items()):
                in_order = sorted(cells.values(), key=_rank)
                tasks = [self._task_on(report.chip, cell.task).shown.encoded[cell.result_path] for cell in in_order]
                related = [t for t in targets if t.is_coupling and target in t.qubits] or target.qubits
                variables = {
                    "chip": report.chip,
                    "chip_page": self._address_of[report.chip],
                    "freshness": _freshness(report),
                    "related": [other.key for other in related if other != target and other in rows],
                    "before": targets[at - 1].key if at else None,
                    "after": targets[at + 1].key if at + 1 < len(targets) else None,
                }
                page = addresses.qubit(report.chip, target)
                write = partial(self._write_target, report.chip, target, tasks, variables)
                self._renderer.site.unit(page, (tasks, variables), type(None), write)

    def _write_target(
        self, chip: str, target: Target, encoded: Sequence[msgspec.Raw], variables: Mapping[str, object]
    ) -> None:
        tasks = [msgspec.json.decode(each, type=TaskOfTarget) for each in encoded]
        days = sorted({day for task in tasks for day in task.days})[-DAYS_SHOWN:]
        page, title = addresses.qubit(chip, target), f"{target.label} of {chip}"
        self._renderer.page(page, title, "qubit.html", tasks=tasks, days=days, **variables, **_globals_for(chip))

    def write_chips(self, **on_the_front: object) -> None:
        """The last pages of a build, since the front page names all the damage that it met."""
        for report in self.reports:
            page = self._address_of[report.chip]
            variables = self._variables_of(report) | {"top": "../" * page.count("/"), **on_the_front}
            write = partial(
                self._renderer.page, page, report.chip, "chip.html", **variables, **_globals_for(report.chip)
            )
            self._renderer.site.unit(page, variables, type(None), write)
        if not self.reports:
            variables = {"report": None, "top": "", **on_the_front}
            write = partial(self._renderer.page, "index.html", "Chip", "chip.html", **variables)
            self._renderer.site.unit("index.html", variables, type(None), write)

    def _read_topology(self, chip: str) -> Topology | None:
        try:
            return load_topology(self._workspace, chip)
        except Refusal as refusal:
            self._renderer.note_damage(str(refusal))
            return None

    def _variables_of(self, report: ChipReport) -> dict[str, object]:
        rows = by_target(report.cells)
        topology = self._topologies[report.chip]
        on_the_map = [t.key for t in rows if t.is_qubit or (t.is_coupling and topology)]
        return {
            # Its age is left out, so that a build which changes nothing else changes no page.
            "report": msgspec.structs.replace(report, age_days=None),
            "freshness": _freshness(report),
            "chips": [(other.chip, self._address_of[other.chip], other.headline) for other in self.reports],
            "map": lay_out(on_the_map, topology),
            "worst": {target.key: _worst_of(list(cells.values())) for target, cells in rows.items()},
            "grids": _grids(rows),
            "figure_of": {
                cell.result_path: self._task_on(report.chip, cell.task).shown.figures[cell.result_path]
                for cell in report.cells
            },
        }


def _globals_for(chip: str) -> dict[str, object]:
    return {
        # The figure was copied when its task was worked out.
        "image_of": lambda figure: figure and f"../{addresses.by_content('figures', figure.sent)}",
        "page_of": lambda key: addresses.qubit(chip, Target(key)),
        "remarks": remarks,
        "rows_by_task": rows_by_task,
        "signs": SIGNS,
        "success": SUCCESS,
        "titles": GROUP_TITLES,
    }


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
    kinds = groupby(rows, key=lambda target: target.kind)
    grids = [[rows[target] for target in targets] for _, targets in kinds]
    return [(sorted({task for cells in grid for task in cells}), grid) for grid in grids]
