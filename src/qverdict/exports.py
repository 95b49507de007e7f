"""A run for other tools: a spreadsheet, and QCalEval's judge."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any

from qverdict.analysis.qcaleval import asked_in, mode_of
from qverdict.analysis.rows import Cell, Row
from qverdict.errors import Refusal
from qverdict.store.records import Answer, StoredRun
from qverdict.task_results.qcaleval import TASK

_LONGEST_CELL = 32_000  # Excel's limit is 32,767 UTF-16 units
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA = r"""(?=[ "]{0,99}[=+\-@＝＋－＠])"""
# Such as 007, 1-2, 1e5 and (5), which a spreadsheet would turn into numbers and dates.
_LOOKS_NUMERIC = re.compile(r"[\d\s.,:/()%-]+(?:[eE][+-]?\d+)?")


def as_csv(rows: Sequence[Row], *, decimal_comma: bool = False) -> bytes:
    separator = ";" if decimal_comma else ","
    text = io.StringIO(newline="")
    writer = csv.writer(text, delimiter=separator)
    writer.writerows([_cell(cell, separator) for cell in line] for line in [list(rows[0]), *(r.values() for r in rows)])
    # Without the byte-order mark, Excel reads the local code page.
    return text.getvalue().encode("utf-8-sig")


def _cell(value: Cell, separator: str) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, str):
        return str(value).replace(".", "," if separator == ";" else ".")
    text = _CONTROL_CHARACTERS.sub("", value[: 2 * _LONGEST_CELL]).strip()
    # A spreadsheet that expects the other separator ignores our quotes, and starts cells at it and at each line.
    other = "," if separator == ";" else ";"
    text = re.sub(rf"(^|[\n\t{other}]){_FORMULA}", r"\1'", re.sub(r"(\n *)- ", r"\1• ", text))
    text = f"'{text}" if _LOOKS_NUMERIC.fullmatch(text) else text
    cut = text.encode("utf-16-le")[: 2 * _LONGEST_CELL].decode("utf-16-le", errors="ignore")
    return text if cut == text else f"{cut}…"


def for_qcaleval_judge(run: StoredRun) -> dict[str, Any]:
    """The raw answers of the first repeat."""
    plan, answers = run.plan, run.current_answers()
    results = [
        {
            "id": subject.result_id,
            "experiment_type": subject.qcaleval.experiment_type,
            "error": None,
            "responses": {q: _response(answers.get((subject.target, q, 0))) for q in asked_in(plan)},
        }
        for subject in plan.subjects
        if subject.qcaleval
    ]
    if not results:
        raise Refusal(
            f"Run {plan.id} is of {plan.task}, and the judge knows only its own entries. "
            f"Export a run of {TASK}, or use --format csv."
        )
    model = plan.settings.model
    return {"mode": mode_of(plan), "model": model.name, "model_id": model.model, "results": results}


def _response(answer: Answer | None) -> dict[str, str | None]:
    if not answer:
        return {"answer": None, "error": "not asked yet"}
    return {"answer": answer.reply.text if answer.reply else None, "error": answer.problem}
