"""A run as flat rows, one for each target: what a spreadsheet and a data frame take."""

from typing import Any

import msgspec

from qverdict.analysis.evaluation import DECISIONS, Evaluation
from qverdict.analysis.report import Report
from qverdict.analysis.tables import reading_text
from qverdict.targets import target_label

Cell = str | int | float | bool | None
Row = dict[str, Cell]

_VERDICT_KEYS = ("agree", "reviewer", "category", "status", "note")


def rows_of(report: Report) -> list[Row]:
    """Every row has the same keys, in the same order."""
    parameters = list(dict.fromkeys(check.name for e in report.evaluations for check in e.parameter_checks))
    return [{key: _flat(value) for key, value in _row(report, e, parameters).items()} for e in report.evaluations]


def _row(report: Report, evaluation: Evaluation, parameters: list[str]) -> dict[str, Any]:
    benchmark = report.qcaleval.entries.get(evaluation.result_id, {}) if report.qcaleval else {}
    return {
        "run": report.id,
        "task": report.task,
        "chip": report.chip,
        # As Q01-Q02: a spreadsheet would take 1-2 for a date.
        "target": target_label(evaluation.target),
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
        **{f"qcaleval_{name.lower()}": score for name, score in benchmark.items()},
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


def _flat(value: Any) -> Cell:
    if value is None or isinstance(value, str | int | float):
        return None if value == "" else value
    return msgspec.json.encode(value).decode()
