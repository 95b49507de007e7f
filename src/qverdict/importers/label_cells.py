"""Reads one cell of a labels sheet: a target, a choice or a parameter. A cell in doubt is a ValueError."""

import re
from collections.abc import Collection, Sequence
from typing import Any, get_args

from qverdict.core import units
from qverdict.core.targets import Target
from qverdict.core.vocabulary import Fit, Outcome, as_code
from qverdict.core.wording import listed, suggestion
from qverdict.importers.sheet import NumberReader

_CHOICES = {"outcome": get_args(Outcome), "fit": get_args(Fit)}
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*"
# What becomes of `1-2`: 2-Jan, Jan-02, 1/2/2026, 2026-01-02, 1月2日, or the day's serial number.
_DATE = re.compile(
    rf"[0-9]+\W+{_MONTH}.*|{_MONTH}\W+[0-9].*|[0-9]+([/.-])[0-9]+\1[0-9].*|[0-9]+[/月][0-9].*|[34][0-9]{{4}}", re.I
)
_LIST_OF_ONE = re.compile(r"""(?:\{\s*["']\w+["']:\s*)?\[\s*["']?([\w .-]+)["']?\s*\]\s*\}?""")


def read_target(cell: str, known: Collection[Target]) -> Target:
    if _DATE.fullmatch(cell):
        raise ValueError(
            f"the target `{cell}` is a date: a spreadsheet makes one of a coupling such as 1-2, and its direction "
            "is lost. Type it as Q1-Q2."
        )
    # A data frame writes the numbers of a column with gaps as 4.0.
    plain = re.sub(r"(?i)^qubit\s+|(?<=[0-9])[.,]0+$", "", cell)
    return Target.among(cell, known) or Target.parse(plain) or Target.of_plot(cell)


def read_choice(cell: str, decision: str, statuses: Sequence[str]) -> str:
    cell = only_choice(cell)
    if not re.fullmatch(r"[A-Za-z0-9 ._-]+", cell):
        raise ValueError(f"the {decision} `{cell}` is not plainly one of {listed(_CHOICES.get(decision, statuses))}.")
    if decision == "status":
        if as_code(cell) in statuses:
            return as_code(cell)
        raise ValueError(
            f"`{cell}` is not a status of this task. {suggestion(as_code(cell), statuses)} "
            "For one that a draft will add, pass --new-status."
        )
    word = re.sub(r"_(behaviou?r|parameters|issue)$", "", as_code(cell).lower())
    if word not in _CHOICES[decision]:
        raise ValueError(f"the {decision} `{cell}` is unknown. {suggestion(word, _CHOICES[decision])}")
    return word


def only_choice(cell: str) -> str:
    """The choice in a list of one, as tools write it: `["SUCCESS"]` or `{"choices": ["SUCCESS"]}`."""
    found = _LIST_OF_ONE.fullmatch(cell)
    return found[1] if found else cell


def read_truth(cell: str, name: str) -> bool:
    if (truth := {**_BOOLEANS, "1": True, "0": False}.get(cell.lower())) is None:
        raise ValueError(f"{name} is `{cell}`. Write true or false.")
    return truth


def read_quantity(cell: str, name: str, numbers: NumberReader, column_unit: str, wanted_unit: str) -> Any:
    if not (number := numbers.read(cell)):
        raise ValueError(f"{name} is `{cell}`, which is not a number. Write one, or leave the cell empty.")
    value, unit = number[0], number[1] or column_unit
    if unit and wanted_unit and units.convert(value, unit, wanted_unit) is None:
        raise ValueError(f"{name} is in `{unit}`, which cannot be turned into {wanted_unit}. Mend the unit.")
    return {"value": value, "unit": unit} if unit else value
