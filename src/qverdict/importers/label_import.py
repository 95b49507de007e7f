"""`import labels`: writes a lab's sheet of right answers into its task results."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from qverdict.core.errors import Refusal, refuse_if_any
from qverdict.core.layout import TASK_RESULTS
from qverdict.core.wording import listed, suggestion
from qverdict.importers.label_cells import read_choice, read_quantity, read_truth
from qverdict.importers.label_columns import LabelColumns, TaskColumns, header_score
from qverdict.importers.labelled_task import LabelledTask
from qverdict.importers.sheet import NumberReader, Sheet, SheetRow, read_sheet
from qverdict.questions.table import DECISIONS
from qverdict.records.task_result import Label, Quantity, TaskResult
from qverdict.results.portable_names import as_spelled_in, folded
from qverdict.results.result_files import ResultFiles
from qverdict.results.result_folders import editing
from qverdict.workspace.checkout import Workspace

# Each takes a search for what was meant, and only a dozen are shown.
_MOST_PROBLEMS = 100


@dataclass(frozen=True)
class LabelOptions:
    """What a user chooses for `import labels`."""

    task: str | None = None
    chip: str | None = None
    latest: bool = False
    new_statuses: tuple[str, ...] = ()
    decimal_mark: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None


@dataclass(frozen=True)
class LabelledResult:
    """One result's label, before and after an import."""

    id: str
    task: str
    chip: str
    target: str
    label: Label
    was: Label | None
    is_changed: bool


@dataclass(frozen=True)
class ImportedLabels:
    """What `import labels` did."""

    results: list[LabelledResult] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def import_labels(workspace: Workspace, path: Path, options: LabelOptions) -> ImportedLabels:
    """Checks every row before it writes any. An empty cell leaves that part of a label as it is."""
    sheet = read_sheet(path, options.encoding, header_score, options.sheet)
    if not sheet:
        raise Refusal(
            f"{path}: has no header with a `target`, `result` or `file` column. Add one, such as `target,status`."
        )
    reader = _Reader(workspace, sheet, options, path)
    wanted = reader.labels()
    imported = ImportedLabels(warnings=reader.warnings())
    if not wanted:
        cure = "Fill a `status`, `outcome` or `fit` column, or one that is named after a parameter."
        raise Refusal(" ".join([f"{path}: holds no label. {cure}", *imported.warnings]))
    for result, given in wanted:
        label = _merged(result.label or Label(), given, path.name)
        if label != result.label:
            _write(workspace, result, label)
        imported.results.append(
            LabelledResult(
                result.id, result.task, result.chip, result.target.key, label, result.label, label != result.label
            )
        )
    if workspace.branch_name() != (default := workspace.default_branch.name):
        imported.warnings.append(f"Scores use the labels of {default}, so these count once they are merged there.")
    return imported


@dataclass(frozen=True)
class _TaskInSheet:
    task: LabelledTask
    columns: TaskColumns
    numbers: NumberReader


class _Reader:
    def __init__(self, workspace: Workspace, sheet: Sheet, options: LabelOptions, path: Path) -> None:
        self._workspace, self._sheet, self._options, self._path = workspace, sheet, options, path
        self._columns = LabelColumns(sheet, f"{path}:{sheet.header.line}")
        self._chips = ResultFiles(workspace).chips_by_task()
        self._open = cache(self._opened)
        self._chosen = cache(self._choose)
        self._read_columns: set[int | None] = set()
        self._left_out = 0

    def labels(self) -> list[tuple[TaskResult, Label]]:
        found: dict[str, tuple[TaskResult, Label, int]] = {}
        problems: dict[str, str] = {}
        bad_rows = 0
        for row in self._sheet.rows:
            try:
                if read := self._read(row):
                    _, first, line = found.setdefault(read[0].path, (*read, row.line))
                    if first != read[1]:
                        raise ValueError(f"line {line} gives {read[0].id} another label. Keep one.")
            except ValueError as problem:
                problems.setdefault(str(problem), f"{self._path}:{row.line}: {problem}")
                bad_rows += 1
                if bad_rows == _MOST_PROBLEMS:
                    break
        refuse_if_any(list(problems.values()))
        return [(result, label) for result, label, _ in found.values()]

    def warnings(self) -> list[str]:
        warnings = []
        if unread := self._columns.unread(self._read_columns):
            warnings.append(f"These columns name no parameter of the task, and were not read: {listed(unread)}.")
        if self._left_out:
            warnings.append(f"Rows of another task or chip were left out: {self._left_out}.")
        return warnings

    def _read(self, row: SheetRow) -> tuple[TaskResult, Label] | None:
        if self._sheet.separator and any(row.cells[len(self._sheet.header.cells) :]):
            raise ValueError("the row has more cells than the header. Put quotes round a cell that holds a separator.")
        if not self._columns.may_hold_a_label(row):
            return None
        if not (place := self._chosen(self._columns.text(row, "task"), self._columns.text(row, "chip"))):
            self._left_out += 1
            return None
        opened = self._open(*place)
        task, columns = opened.task, opened.columns
        decisions = {decision: cell for decision in DECISIONS if (cell := columns.text(row, decision))}
        parameters = _parameters(row, opened)
        if not decisions and not parameters:
            return None
        result = task.result(*(columns.text(row, meaning) for meaning in ("result", "file", "target")))
        choices: dict[str, Any] = {name: read_choice(cell, name, task.statuses) for name, cell in decisions.items()}
        is_new = "status" in choices and choices["status"] not in task.known_statuses
        source = columns.text(row, "source") or None
        return result, Label(**choices, new_status=is_new, parameters=parameters, source=source and str(source))

    def _opened(self, chip: str, name: str) -> _TaskInSheet:
        options, sheet = self._options, self._sheet
        task = LabelledTask(self._workspace, chip, name, options.new_statuses, options.latest)
        columns = self._columns.for_task(task.statuses, task.units, task.results)
        self._read_columns |= columns.indexes
        cells = (row.cell(column.index) for column in columns.parameters for row in sheet.rows)
        return _TaskInSheet(task, columns, NumberReader(cells, sheet.separator, options.decimal_mark))

    def _choose(self, task_cell: str, chip_cell: str) -> tuple[str, str] | None:
        """The chip and task of a row, or None for a row that --task or --chip leaves out."""
        task = _one_name("task", task_cell, self._options.task, list(self._chips))
        chip = task and _one_name("chip", chip_cell, self._options.chip, self._chips[task])
        return (chip, task) if chip and task else None


def _one_name(what: str, cell: str, option: str | None, known: list[str]) -> str | None:
    if cell and option and folded(cell) != folded(option):
        return None
    if not (name := cell or option):
        if len(known) == 1:
            return known[0]
        raise ValueError(f"no {what} is named. Pass --{what}, or fill a `{what}` column. {suggestion('', known)}")
    if not (found := as_spelled_in(name, known)):
        raise ValueError(f"{TASK_RESULTS}/ has no such results of the {what} `{name}`. {suggestion(name, known)}")
    return str(found)


def _parameters(row: SheetRow, opened: _TaskInSheet) -> dict[str, Any]:
    parameters: dict[str, Any] = {}
    for column in opened.columns.parameters:
        name, cell = column.name, row.cell(column.index)
        if not cell:
            continue
        if name in parameters:
            raise ValueError(f"two columns give {name}. Keep one.")
        if name in opened.task.booleans or cell.lower() in ("true", "false"):
            parameters[name] = read_truth(cell, name)
        else:
            unit = column.unit or row.cell(column.unit_index)
            parameters[name] = read_quantity(cell, name, opened.numbers, unit, opened.task.units[name])
    return parameters


def _merged(old: Label, given: Label, file_name: str) -> Label:
    changed = {
        name: v for name, v in given.parameters.items() if Quantity.of(v) != Quantity.of(old.parameters.get(name))
    }
    decisions = {decision: getattr(given, decision) or getattr(old, decision) for decision in DECISIONS}
    is_new = given.new_status if given.status else old.new_status
    new = Label(**decisions, new_status=is_new, parameters=old.parameters | changed, source=given.source or old.source)
    return new if new == old or given.source else msgspec.structs.replace(new, source=file_name)


def _write(workspace: Workspace, result: TaskResult, label: Label) -> None:
    with editing(workspace.root, result) as table:
        key = next((key for key in table if key.strip().lower() == "label"), "label")
        own = {
            name: value
            for name, value in (table.get(key) or {}).items()
            if name.strip().lower() not in Label.__struct_fields__
        }
        table[key] = {**msgspec.to_builtins(label), **own}
