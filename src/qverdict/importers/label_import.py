"""`import labels`: writes a lab's sheet of right answers into its task results."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, get_args

import msgspec

from qverdict.core import units
from qverdict.core.errors import Refusal, refuse_if_any
from qverdict.core.files import read_text, write_whole
from qverdict.core.layout import TASK_RESULTS
from qverdict.core.targets import Target
from qverdict.core.vocabulary import Fit, Outcome, as_code
from qverdict.core.wording import closest, listed, suggestion
from qverdict.importers.sheet import NumberReader, Sheet, SheetRow, read_sheet
from qverdict.knowledge.sources import working_tree
from qverdict.questions.table import DECISIONS
from qverdict.records.task_result import Label, Quantity, TaskResult
from qverdict.results.selection import chips_by_task, latest_results, load_results
from qverdict.workspace.checkout import Workspace

_HEADINGS = {
    "target": ("target", "qubit", "qubit_id", "qid", "coupling", "coupling_id"),
    "result": ("result", "result_id", "id", "task_id"),
    "task": ("task", "task_name"),
    "chip": ("chip", "chip_id"),
    "status": ("status", "label", "status_code"),
    "outcome": ("outcome",),
    "fit": ("fit",),
    "source": ("source",),
}
_MEANINGS = {heading: meaning for meaning, headings in _HEADINGS.items() for heading in headings}
_CHOICES = {"outcome": get_args(Outcome), "fit": get_args(Fit)}
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*"
# What becomes of `1-2`: 2-Jan, Jan-02, 1/2/2026, 2026-01-02, 1月2日, or the day's serial number.
_DATE = re.compile(
    rf"[0-9]+\W+{_MONTH}.*|{_MONTH}\W+[0-9].*|[0-9]+([/.-])[0-9]+\1[0-9].*|[0-9]+[/月][0-9].*|[34][0-9]{{4}}", re.I
)


@dataclass(frozen=True)
class LabelOptions:
    """What a user chooses for `import labels`."""

    task: str | None = None
    chip: str | None = None
    latest: bool = False
    new_statuses: tuple[str, ...] = ()
    decimal_mark: str | None = None
    encoding: str = "utf-8"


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
    sheet = read_sheet(path, options.encoding, is_header)
    if not sheet:
        raise Refusal(f"{path}: has no header with a `target` or `result` column. Add one, such as `target,status`.")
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


class _Task:
    """The results of one task on one chip, and what their labels may say."""

    def __init__(self, workspace: Workspace, chip: str, task: str, options: LabelOptions) -> None:
        self._among, self._options = f"the {task} results of {chip}", options
        self._results = {result.id: result for result in load_results(workspace, chip, task)}
        self._by_target: dict[Target, list[TaskResult]] = {}
        for result in self._results.values():
            self._by_target.setdefault(result.target, []).append(result)
        reference = working_tree(workspace).load(task).knowledge.reference
        in_use = (result.label.status for result in self._results.values() if result.label and result.label.status)
        self.statuses = list(dict.fromkeys([*reference.codes, *in_use, *map(as_code, options.new_statuses)]))
        self.units = {name: value.unit for result in self._results.values() for name, value in result.fitted.items()}
        self.units |= {parameter.name: parameter.unit or "" for parameter in reference.parameters}
        self.booleans = {parameter.name for parameter in reference.parameters if parameter.type == "true | false"}

    def parameter(self, heading: str) -> str | None:
        alike = (name for name in self.units if name.lower() == heading.lower().replace(" ", "_"))
        return heading if heading in self.units else next(alike, None)

    def result(self, result_id: str, target: Target | None) -> TaskResult:
        if result_id:
            if not (result := self._results.get(result_id)):
                cure = suggestion(result_id, self._results)
                raise ValueError(f"there is no result `{result_id}` in {self._among}. {cure}")
            if target not in (None, result.target):
                raise ValueError(f"{result_id} is a result of {result.target}. Mend the target or the id.")
            return result
        if not target:
            raise ValueError("the row has a label, but no target and no result. Fill in one.")
        if target not in self._by_target:
            known = listed(sorted(self._by_target))
            typed = target.name if target.is_plot else target.label
            raise ValueError(f"there is no target `{typed}` in {self._among}. Choose from: {known}.")
        results = self._by_target[target]
        if len(results) > 1 and not self._options.latest:
            raise ValueError(
                f"{target} has {len(results)} results ({listed(result.id for result in results)}). "
                "Name one in a `result` column, or pass --latest."
            )
        return latest_results(results)[target]


class _Reader:
    def __init__(self, workspace: Workspace, sheet: Sheet, options: LabelOptions, path: Path) -> None:
        self._sheet, self._options, self._path = sheet, options, path
        self._columns = LabelColumns(sheet.header, f"{path}:{sheet.header.line}")
        self._chips = chips_by_task(workspace)
        self._open = cache(lambda chip, task: _Task(workspace, chip, task, options))
        self._read_columns: set[int] = set()
        self._left_out = 0

    def labels(self) -> list[tuple[TaskResult, Label]]:
        found: dict[str, tuple[TaskResult, Label, int]] = {}
        problems: dict[str, str] = {}
        for row in self._sheet.rows:
            try:
                if read := self._read(row):
                    _, first, line = found.setdefault(read[0].path, (*read, row.line))
                    if first != read[1]:
                        raise ValueError(f"line {line} gives {read[0].id} another label. Keep one.")
            except ValueError as problem:
                problems.setdefault(str(problem), f"{self._path}:{row.line}: {problem}")
        refuse_if_any(list(problems.values()))
        return [(result, label) for result, label, _ in found.values()]

    def warnings(self) -> list[str]:
        warnings = []
        if unread := [self._columns.hint(c.heading) for c in self._columns.others if c.index not in self._read_columns]:
            warnings.append(f"These columns name no parameter of the task, and were not read: {listed(unread)}.")
        if self._left_out:
            warnings.append(f"Rows of another task or chip were left out: {self._left_out}.")
        return warnings

    def _read(self, row: SheetRow) -> tuple[TaskResult, Label] | None:
        columns = self._columns
        if any(row.cells[len(self._sheet.header.cells) :]):
            raise ValueError("the row has more cells than the header. Put quotes round a cell that holds a separator.")
        decisions = {decision: cell for decision in DECISIONS if (cell := columns.text(row, decision))}
        if not decisions and not any(cell_at(row, column.index) for column in columns.others):
            return None
        if not (task := self._task(row)):
            self._left_out += 1
            return None
        parameters = {}
        for column in columns.others:
            if name := task.parameter(column.name):
                self._read_columns.add(column.index)
                if cell := cell_at(row, column.index):
                    if name in parameters:
                        raise ValueError(f"two columns give {name}. Keep one.")
                    unit, is_boolean = task.units[name], name in task.booleans
                    parameters[name] = read_parameter(cell, column, self._numbers, unit, is_boolean)
        if not decisions and not parameters:
            return None
        target = columns.text(row, "target")
        result = task.result(columns.text(row, "result"), read_target(target) if target else None)
        choices: dict[str, Any] = {name: read_choice(cell, name, task.statuses) for name, cell in decisions.items()}
        return result, Label(**choices, parameters=parameters, source=columns.text(row, "source") or None)

    def _task(self, row: SheetRow) -> _Task | None:
        """The task and chip of a row, or None for a row that --task or --chip leaves out."""
        task = self._choose(row, "task", self._options.task, list(self._chips))
        chip = task and self._choose(row, "chip", self._options.chip, self._chips[task])
        return self._open(chip, task) if chip else None

    def _choose(self, row: SheetRow, what: str, option: str | None, known: list[str]) -> str | None:
        cell = self._columns.text(row, what)
        if cell and option and cell.lower() != option.lower():
            return None
        if not (name := cell or option):
            if len(known) == 1:
                return known[0]
            raise ValueError(f"no {what} is named. Pass --{what}, or fill a `{what}` column. {suggestion('', known)}")
        alike = [name] if name in known else [other for other in known if other.lower() == name.lower()]
        if not alike:
            raise ValueError(f"{TASK_RESULTS}/ has no such results of the {what} `{name}`. {suggestion(name, known)}")
        return alike[0]

    @cached_property
    def _numbers(self) -> NumberReader:
        cells = (cell_at(row, column.index) for row in self._sheet.rows for column in self._columns.others)
        return NumberReader(cells, self._sheet.separator, self._options.decimal_mark)


def _merged(old: Label, given: Label, file_name: str) -> Label:
    changed = {
        name: v for name, v in given.parameters.items() if Quantity.of(v) != Quantity.of(old.parameters.get(name))
    }
    decisions = {decision: getattr(given, decision) or getattr(old, decision) for decision in DECISIONS}
    new = Label(**decisions, parameters=old.parameters | changed, source=given.source or old.source)
    return new if new == old or given.source else msgspec.structs.replace(new, source=file_name)


def _write(workspace: Workspace, result: TaskResult, label: Label) -> None:
    """Writes a label into its result.json.

    Keys that qverdict does not know stay, and so does a NaN, which only Python's own JSON keeps.
    """
    path = workspace.root / result.path
    table = json.loads(read_text(path, result.path))
    key = next((key for key in table if key.strip().lower() == "label"), "label")
    own = {
        name: value
        for name, value in (table.get(key) or {}).items()
        if name.strip().lower() not in Label.__struct_fields__
    }
    table[key] = {**msgspec.to_builtins(label), **own}
    write_whole(path, f"{json.dumps(table, ensure_ascii=False, indent=2)}\n".encode(errors="replace"))


def _key(heading: str) -> str:
    return as_code(heading).lower()


def is_header(cells: Sequence[str]) -> bool:
    meanings = {_MEANINGS.get(_key(cell)) for cell in cells}
    return bool(meanings & {"target", "result"}) and sum(map(bool, cells)) > 1


@dataclass(frozen=True)
class ParameterColumn:
    """A column that may hold a parameter's right values."""

    index: int
    heading: str
    name: str
    unit: str


class LabelColumns:
    """What each column of a labels sheet means, going by its header."""

    def __init__(self, header: SheetRow, where: str) -> None:
        self._places: dict[str, int] = {}
        self.others: list[ParameterColumn] = []
        keys = [_key(cell) for cell in header.cells]
        # In an exported run, `status` and the parameters are the model's answers, which must never become labels.
        is_export = any(f"label_{decision}" in keys for decision in DECISIONS)
        for index, (heading, key) in enumerate(zip(header.cells, keys, strict=True)):
            if is_export and not key.startswith("label_") and _MEANINGS.get(key, "status") in DECISIONS:
                continue
            if meaning := _MEANINGS.get(key.removeprefix("label_")):
                if self._places.setdefault(meaning, index) != index:
                    first = header.cells[self._places[meaning]]
                    raise Refusal(f"{where}: the columns `{first}` and `{heading}` both give the {meaning}. Keep one.")
            elif heading:
                name, *unit = re.split(r"\s*[(\[]", re.sub(r"(?i)^label[ _]", "", heading).rstrip(")]"), maxsplit=1)
                self.others.append(ParameterColumn(index, heading, name, "".join(unit).strip()))

    def text(self, row: SheetRow, meaning: str) -> str:
        return cell_at(row, self._places[meaning]) if meaning in self._places else ""

    def hint(self, heading: str) -> str:
        meant = closest(_key(heading), _HEADINGS.keys() - self._places.keys(), cutoff=0.75)
        return f"{heading} (did you mean {meant}?)" if meant else heading


def cell_at(row: SheetRow, index: int) -> str:
    return row.cells[index] if index < len(row.cells) else ""


def read_target(cell: str) -> Target:
    """The target in a cell. Raises ValueError, as do the other readers of a cell."""
    if _DATE.fullmatch(cell):
        raise ValueError(
            f"the target `{cell}` is a date: a spreadsheet makes one of a coupling such as 1-2, and its direction "
            "is lost. Type it as Q1-Q2."
        )
    # A data frame writes the numbers of a column with gaps as 4.0.
    return Target.parse(re.sub(r"(?i)^qubit\s*|(?<=[0-9])[.,]0+$", "", cell)) or Target.typed(cell)


def read_choice(cell: str, decision: str, statuses: Sequence[str]) -> str:
    if not re.fullmatch(r"[A-Za-z0-9 ._-]+", cell):
        raise ValueError(f"the {decision} `{cell}` is not plainly one of {listed(_CHOICES.get(decision, statuses))}.")
    if decision == "status":
        if as_code(cell) in statuses:
            return as_code(cell)
        raise ValueError(
            f"`{cell}` is not a status of this task. {suggestion(as_code(cell), statuses)} "
            "For one that a draft will add, pass --new-status."
        )
    word = re.sub(r"_(behaviou?r|parameters|issue)$", "", _key(cell))
    if word not in _CHOICES[decision]:
        raise ValueError(f"the {decision} `{cell}` is unknown. {suggestion(word, _CHOICES[decision])}")
    return word


def read_parameter(
    cell: str, column: ParameterColumn, numbers: NumberReader, wanted_unit: str, is_boolean: bool
) -> Any:
    if is_boolean or cell.lower() in ("true", "false"):
        if (truth := {**_BOOLEANS, "1": True, "0": False}.get(cell.lower())) is None:
            raise ValueError(f"{column.name} is `{cell}`. Write true or false.")
        return truth
    if not (number := numbers.read(cell)):
        raise ValueError(f"{column.name} is `{cell}`, which is not a number. Write one, or leave the cell empty.")
    value, unit = number[0], number[1] or column.unit
    if unit and wanted_unit and units.convert(value, unit, wanted_unit) is None:
        raise ValueError(f"{column.name} is in `{unit}`, which cannot be turned into {wanted_unit}. Mend the unit.")
    return {"value": value, "unit": unit} if unit else value
