"""How two evaluations of one target differ. The site's join.js applies the same rule to the same keys."""

from typing import Any, Literal

import msgspec

from qverdict.analysis.evaluation import DECISIONS, Evaluation
from qverdict.hashing import sha256_of_json
from qverdict.units import is_number

Difference = Literal["same", "content", "decision", "not_comparable", "only_a", "only_b"]

DIFFERENCE_TITLES: dict[Difference, str] = {
    "decision": "Decision differs",
    "not_comparable": "Not comparable",
    "only_a": "Missing in B",
    "only_b": "Missing in A",
    "content": "Content differs",
    "same": "Same",
}
CONTENT = ("reading", "outcome_reason", "significance", "fit_reason", "parameters", "suggested_range", "notes")


class Keys(msgspec.Struct, frozen=True):
    result: str
    decisions: list[str | None]  # None where the answer is missing
    content: str | None  # None where any answer is missing


def keys_of(evaluation: Evaluation, chip: str) -> Keys:
    content: dict[str, Any] = {name: getattr(evaluation, name) for name in CONTENT}
    # 50 and 50.0 are one value.
    content["parameters"] = {name: float(v) if is_number(v) else v for name, v in (evaluation.parameters or {}).items()}
    return Keys(
        sha256_of_json([chip, evaluation.result_id, evaluation.figure.pixels])[:12],
        [getattr(evaluation, name) for name in DECISIONS],
        None if evaluation.missing else sha256_of_json(content)[:12],
    )


def difference(a: Keys | None, b: Keys | None) -> tuple[Difference, bool]:
    """And whether the two judged different task results."""
    if not a or not b:
        return "only_a" if a else "only_b", False
    kind: Difference = "same" if a.content == b.content else "content"
    if any(one and other and one != other for one, other in zip(a.decisions, b.decisions, strict=True)):
        kind = "decision"
    elif not (a.content and b.content):
        kind = "not_comparable"
    return kind, a.result != b.result
