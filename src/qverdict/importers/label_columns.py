"""What the columns of a labels sheet mean, and what their cells may hold."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

from qverdict import units
from qverdict.errors import Refusal, closest, listed, suggestion
from qverdict.importers.sheet import Numbers, Row
from qverdict.targets import parse_target, typed_target
from qverdict.vocabulary import Fit, Outcome, as_code

DECISIONS = ("status", "outcome", "fit")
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


def _key(heading: str) -> str:
    return as_code(heading).lower()


def is_header(cells: Sequence[str]) -> bool:
    meanings = {_MEANINGS.get(_key(cell)) for cell in cells}
    return bool(meanings & {"target", "result"}) and sum(map(bool, cells)) > 1


@dataclass(frozen=True)
class ParameterColumn:
    index: int
    heading: str
    name: str
    unit: str


class Columns:
    def __init__(self, header: Row, where: str) -> None:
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

    def text(self, row: Row, meaning: str) -> str:
        return cell_at(row, self._places[meaning]) if meaning in self._places else ""

    def hint(self, heading: str) -> str:
        meant = closest(_key(heading), _HEADINGS.keys() - self._places.keys(), cutoff=0.75)
        return f"{heading} (did you mean {meant}?)" if meant else heading


def cell_at(row: Row, index: int) -> str:
    return row.cells[index] if index < len(row.cells) else ""


def read_target(cell: str) -> str:
    """Raises ValueError, as do the other readers of a cell."""
    if _DATE.fullmatch(cell):
        raise ValueError(
            f"the target `{cell}` is a date: a spreadsheet makes one of a coupling such as 1-2, and its direction "
            "is lost. Type it as Q1-Q2."
        )
    # A data frame writes the numbers of a column with gaps as 4.0.
    return parse_target(re.sub(r"(?i)^qubit\s*|(?<=[0-9])[.,]0+$", "", cell)) or typed_target(cell)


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


def read_parameter(cell: str, column: ParameterColumn, numbers: Numbers, wanted_unit: str, is_boolean: bool) -> Any:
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
