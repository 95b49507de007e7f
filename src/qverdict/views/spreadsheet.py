"""A run as flat rows, one for each target, and those rows as CSV in which text stays text."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any

import msgspec

from qverdict.core.targets import Target
from qverdict.core.wording import CONTROL_CHARACTERS
from qverdict.questions.table import DECISIONS
from qverdict.reports.evaluation import Evaluation
from qverdict.reports.run_report import Report
from qverdict.views.tables import reading_text

FlatValue = str | int | float | bool | None
FlatRow = dict[str, FlatValue]

_VERDICT_KEYS = ("agree", "reviewer", "category", "status", "note")

_LONGEST_CELL = 32_000  # Excel's limit is 32,767 UTF-16 units
_FORMULA = r"""(?=[ "]{0,99}[=+\-@＝＋－＠])"""
# Such as 007, 1-2, 1e5 and (5), which a spreadsheet would turn into numbers and dates.
_LOOKS_NUMERIC = re.compile(r"[\d\s.,:/()%-]+(?:[eE][+-]?\d+)?")


def rows_of(report: Report) -> list[FlatRow]:
    """One flat row for each evaluation. Every row has the same keys, in the same order."""
    parameters = list(dict.fromkeys(check.name for e in report.evaluations for check in e.parameter_checks))
    return [{key: _flat(value) for key, value in _row(report, e, parameters).items()} for e in report.evaluations]


def _row(report: Report, evaluation: Evaluation, parameters: list[str]) -> dict[str, Any]:
    return {
        "run": report.id,
        "task": report.task,
        "chip": evaluation.chip,
        # As Q01-Q02: a spreadsheet would take 1-2 for a date.
        "target": Target(evaluation.target).label,
        "result_id": evaluation.result_id,
        "model": report.settings.model,
        "examples": report.settings.examples,
        "knowledge": report.settings.knowledge,
        "state": evaluation.state,
        "success": evaluation.success,
        **{decision: getattr(evaluation, decision) for decision in DECISIONS},
        **{f"label_{decision}": getattr(evaluation.label, decision, None) for decision in DECISIONS},
        "is_example": evaluation.is_example,
        **{f"verdict_{key}": getattr(evaluation.verdict, key, None) for key in _VERDICT_KEYS},
        **(report.benchmark.cells(evaluation.result_id) if report.benchmark else {}),
        **_parameter_cells(evaluation, parameters),
        "suggested_range": evaluation.suggested_range,
        "next_action": evaluation.next_action and str(evaluation.next_action),
        "notes": evaluation.notes,
        "outcome_reason": evaluation.outcome_reason,
        "fit_reason": evaluation.fit_reason,
        "significance": evaluation.significance,
        "reading": reading_text(evaluation.reading),
        "missing": " ".join(evaluation.missing),
        "warnings": " ".join(evaluation.warnings),
        "largest_prompt": evaluation.tokens.largest_prompt,
        "figure": evaluation.figure.path,
        "finished_at": evaluation.finished_at and evaluation.finished_at.isoformat(),
        "held_out": evaluation.held_out,
    }


def _parameter_cells(evaluation: Evaluation, names: list[str]) -> dict[str, Any]:
    checks = {check.name: check for check in evaluation.parameter_checks}
    cells = {}
    for name in names:
        check = checks.get(name)
        for prefix, quantity in (("parameter", check and check.extracted), ("fitted", check and check.fitted)):
            cells[f"{prefix}_{name}"] = quantity.value if quantity else None
            cells[f"{prefix}_{name}_unit"] = quantity.unit if quantity else None
    return cells


def _flat(value: Any) -> FlatValue:
    if value is None or isinstance(value, str | int | float):
        return None if value == "" else value
    return msgspec.json.encode(value).decode()


def as_csv(rows: Sequence[FlatRow], *, decimal_comma: bool = False) -> bytes:
    separator = ";" if decimal_comma else ","
    text = io.StringIO(newline="")
    writer = csv.writer(text, delimiter=separator)
    writer.writerows([_cell(cell, separator) for cell in line] for line in [list(rows[0]), *(r.values() for r in rows)])
    # Without the byte-order mark, Excel reads the local code page.
    return text.getvalue().encode("utf-8-sig")


def _cell(value: FlatValue, separator: str) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, str):
        return str(value).replace(".", "," if separator == ";" else ".")
    text = CONTROL_CHARACTERS.sub("", value[: 2 * _LONGEST_CELL]).strip()
    # A spreadsheet that expects the other separator ignores our quotes, and starts cells at it and at each line.
    other = "," if separator == ";" else ";"
    text = re.sub(rf"(^|[\n\t{other}]){_FORMULA}", r"\1'", re.sub(r"(\n *)- ", r"\1• ", text))
    text = f"'{text}" if _LOOKS_NUMERIC.fullmatch(text) else text
    cut = text.encode("utf-16-le")[: 2 * _LONGEST_CELL].decode("utf-16-le", errors="ignore")
    return text if cut == text else f"{cut}…"
