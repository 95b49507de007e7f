"""How two evaluations of one target differ. The site's join.js applies the same rule to the same keys."""

from typing import Any, Literal

import msgspec

from qverdict.core.hashing import sha256_of_json
from qverdict.core.units import is_number
from qverdict.questions.table import ANSWER_FIELDS, DECISIONS
from qverdict.reports.evaluation import Evaluation

Difference = Literal["same", "content", "decision", "not_comparable", "only_a", "only_b"]

DIFFERENCE_TITLES: dict[Difference, str] = {
    "decision": "Decision differs",
    "not_comparable": "Not comparable",
    "only_a": "Missing in B",
    "only_b": "Missing in A",
    "content": "Content differs",
    "same": "Same",
}
CONTENT = tuple(name for name in ANSWER_FIELDS if name not in DECISIONS)


class DifferenceKeys(msgspec.Struct, frozen=True):
    """What must be equal in two evaluations for them to count as the same."""

    result: str
    decisions: list[str | None]  # None where the answer is missing
    content: str | None  # None where any answer is missing


def keys_of(evaluation: Evaluation, chip: str) -> DifferenceKeys:
    content: dict[str, Any] = {name: getattr(evaluation, name) for name in CONTENT}
    # 50 and 50.0 are one value.
    content["parameters"] = {name: float(v) if is_number(v) else v for name, v in (evaluation.parameters or {}).items()}
    return DifferenceKeys(
        sha256_of_json([chip, evaluation.result_id, evaluation.figure.pixels])[:12],
        [getattr(evaluation, name) for name in DECISIONS],
        None if evaluation.missing else sha256_of_json(content)[:12],
    )


def difference(a: DifferenceKeys | None, b: DifferenceKeys | None) -> tuple[Difference, bool]:
    """The kind of difference between two evaluations, and whether they judged different task results."""
    if not a or not b:
        return "only_a" if a else "only_b", False
    kind: Difference = "same" if a.content == b.content else "content"
    if any(one and other and one != other for one, other in zip(a.decisions, b.decisions, strict=True)):
        kind = "decision"
    elif not (a.content and b.content):
        kind = "not_comparable"
    return kind, a.result != b.result
