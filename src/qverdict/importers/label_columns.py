"""What each column of a labels sheet means, whether a person or a labelling tool made the sheet."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from qverdict.core import units
from qverdict.core.errors import Refusal
from qverdict.core.vocabulary import as_code
from qverdict.core.wording import closest
from qverdict.importers.label_cells import only_choice
from qverdict.importers.sheet import Sheet, SheetRow
from qverdict.questions.table import DECISIONS

_HEADINGS = {
    "target": ("target", "qubit", "qubit_id", "qid", "coupling", "coupling_id"),
    "result": ("result", "result_id"),
    "task": ("task", "task_name"),
    "chip": ("chip", "chip_id"),
    "status": ("status", "label", "status_code"),
    "outcome": ("outcome",),
    "fit": ("fit",),
    "source": ("source",),
}
# Tools use these for other things too, so their cells decide. A sheet may have several of a kind.
_LOOSE_HEADINGS = {
    "result": ("task_id", "id"),
    "file": (
        *("file", "filename", "file_name", "figure", "image", "image_name", "image_file", "image_path", "image_url"),
        *("img", "plot", "png", "path", "filepath", "file_path", "file_upload", "external_id", "url", "name"),
    ),
    "status": ("choice", "choices", "labels", "class", "classification", "category", "annotation", "tag", "tags"),
}
_MEANINGS = {heading: meaning for meaning, headings in _HEADINGS.items() for heading in headings}
_LOOSE_MEANINGS = {heading: meaning for meaning, headings in _LOOSE_HEADINGS.items() for heading in headings}


def header_score(cells: Sequence[str]) -> int:
    """How much a line looks like the header: more with each kind of known heading, and 0 unless one names a result."""
    keys = [_key(cell) for cell in cells if cell]
    meanings = {_MEANINGS.get(key) or _LOOSE_MEANINGS.get(key) for key in keys} - {None}
    if len(keys) < 2 or not meanings & {"target", "result", "file"}:
        return 0
    # A title such as `Name,T1 labels` has a heading of a file too.
    return 2 * len(meanings) - (meanings == {"file"})


@dataclass(frozen=True)
class ParameterColumn:
    """A column that holds a parameter's right values."""

    index: int
    name: str
    unit: str  # from the heading
    unit_index: int | None  # of a column that gives each row's unit


@dataclass(frozen=True)
class TaskColumns:
    """The columns that are read for one task."""

    places: dict[str, int]  # by meaning
    parameters: list[ParameterColumn]

    def text(self, row: SheetRow, meaning: str) -> str:
        return row.cell(self.places.get(meaning))

    @property
    def indexes(self) -> set[int | None]:
        return {*self.places.values(), *(at for column in self.parameters for at in (column.index, column.unit_index))}


class LabelColumns:
    """The columns of a sheet: those that its header settles, and those that each task has to."""

    def __init__(self, sheet: Sheet, where: str) -> None:
        self._sheet, self._where = sheet, where
        self._places: dict[str, int] = {}
        self._statuses: list[int] = []
        self._others: dict[int, str] = {}  # their headings, less any `label_`
        keys = [_key(cell) for cell in sheet.header.cells]
        # In an exported run, `status` and the parameters are the model's answers, which must never become labels.
        is_export = any(f"label_{decision}" in keys for decision in DECISIONS)
        for index, (heading, key) in enumerate(zip(sheet.header.cells, keys, strict=True)):
            kind = _MEANINGS.get(key) or _LOOSE_MEANINGS.get(key, "status")
            if is_export and not key.startswith("label_") and kind in DECISIONS:
                continue
            meaning = _MEANINGS.get(key.removeprefix("label_"))
            if meaning == "status":
                self._statuses.append(index)
            elif meaning and not (meaning == "task" and self._is_numbering(index)):
                if self._places.setdefault(meaning, index) != index:
                    raise self._given_twice(meaning, self._places[meaning], index)
            elif heading:
                self._others[index] = re.sub(r"(?i)^label[ _]", "", heading)

    def text(self, row: SheetRow, meaning: str) -> str:
        return row.cell(self._places.get(meaning))

    def may_hold_a_label(self, row: SheetRow) -> bool:
        return any(
            map(row.cell, (*self._statuses, self._places.get("outcome"), self._places.get("fit"), *self._others))
        )

    def for_task(self, statuses: Collection[str], parameters: Collection[str], results: Collection[str]) -> TaskColumns:
        places = dict(self._places)
        if (status := self._status_column(statuses)) is not None:
            places["status"] = status
        if files := sorted(self._loose("file"), key=lambda index: not self._holds_images(index)):
            places["file"] = files[0]
        if "result" not in places:
            has_other_key = "target" in places or "file" in places
            for index in self._loose("result"):
                if not has_other_key or self._names_results(index, results):
                    places.setdefault("result", index)
        return TaskColumns(places, list(self._parameter_columns(parameters)))

    def unread(self, read: Collection[int | None]) -> list[str]:
        """The headings of the other columns, each with what it may have been meant as."""
        unused = _HEADINGS.keys() - self._places.keys() - ({"status"} if self._statuses else set())
        hints = []
        for index in sorted({*self._others, *self._statuses} - set(read)):
            heading = self._sheet.header.cells[index]
            meant = closest(_key(heading), unused, cutoff=0.75)
            hints.append(f"{heading} (did you mean {meant}?)" if meant else heading)
        return hints

    def _status_column(self, statuses: Collection[str]) -> int | None:
        """A tool's own `status` says how far its work is, so of several columns, the one with statuses counts."""

        def holds_statuses(index: int) -> bool:
            return any(as_code(only_choice(cell)) in statuses for cell in self._cells(index))

        named = [index for index in self._statuses if holds_statuses(index)]
        found = named or [index for index in self._loose("status") if holds_statuses(index)] or self._statuses
        if len(found) > 1:
            raise self._given_twice("status", *found[:2])
        return next(iter(found), None)

    def _names_results(self, index: int, results: Collection[str]) -> bool:
        """Whether a column of ids is ours. A tool numbers its rows, or gives them ids of its own."""
        if self._is_numbering(index):
            return self._cells(index) <= set(results) and not self._loose("file")
        is_qdash_id = _key(self._others[index]) == "task_id" and not self._loose("file")
        return is_qdash_id or not self._cells(index).isdisjoint(results)

    def _parameter_columns(self, parameters: Collection[str]) -> Iterator[ParameterColumn]:
        by_spelling = {_spelling(name): name for name in parameters} | {name: name for name in parameters}
        places = {_spelling(heading): index for index, heading in self._others.items()}
        found = {
            at: read for at, heading in self._others.items() if (read := _parameter_and_unit(heading, by_spelling))
        }
        for index, (name, unit) in found.items():
            beside = [f"{_spelling(name)}_unit", f"{_spelling(name)}_units"]
            if len(found) == 1:
                beside += ["unit", "units"]
            yield ParameterColumn(index, name, unit, next((places[key] for key in beside if key in places), None))

    def _loose(self, meaning: str) -> list[int]:
        return [index for index, heading in self._others.items() if _LOOSE_MEANINGS.get(_key(heading)) == meaning]

    def _cells(self, index: int) -> set[str]:
        return {row.cell(index) for row in self._sheet.rows} - {""}

    def _is_numbering(self, index: int) -> bool:
        return all(cell.isdecimal() for cell in self._cells(index))

    def _holds_images(self, index: int) -> bool:
        return any(re.search(r"(?i)\.(png|jpe?g|webp)\b", cell) for cell in self._cells(index))

    def _given_twice(self, meaning: str, one: int, other: int) -> Refusal:
        first, second = self._sheet.header.cells[one], self._sheet.header.cells[other]
        return Refusal(f"{self._where}: the columns `{first}` and `{second}` both give the {meaning}. Keep one.")


def _key(heading: str) -> str:
    return as_code(heading).lower()


def _spelling(name: str) -> str:
    return re.sub(r"[ _-]+", "_", name.lower().replace("^", ""))


def _parameter_and_unit(heading: str, by_spelling: Mapping[str, str]) -> tuple[str, str] | None:
    """Reads `t1`, `T1 (μs)`, `T1 [us]`, `T1 / μs`, `T1 in μs` or `t1_us`."""
    readings = [(heading, "")]
    if bracketed := re.fullmatch(r"([^(\[]*)[(\[](?:in )?(.*?)[)\]]?", heading):
        readings.append((bracketed[1].strip(), bracketed[2].strip()))
    gaps = re.finditer(r"[ _]in[ _]|[ _,/]+", heading[:100])
    readings += [(heading[: gap.start()], unit) for gap in gaps if units.is_known(unit := heading[gap.end() :])]
    for typed, unit in readings:
        if name := by_spelling.get(typed) or by_spelling.get(_spelling(typed)):
            return name, unit
    return None
