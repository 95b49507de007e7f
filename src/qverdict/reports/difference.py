"""Which evaluations of two runs belong together, and how they differ. The site's join.js has the same rules."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Literal

import msgspec

from qverdict.core.hashing import sha256_of_json
from qverdict.core.targets import Target
from qverdict.core.units import is_number
from qverdict.questions.table import ANSWER_FIELDS, DECISIONS, QUESTION_OF_FIELD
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


class DifferenceKeys(msgspec.Struct, frozen=True, kw_only=True):
    """What two evaluations are paired by, and what must be equal in them for them to count as the same."""

    target: str
    result: str
    figure: str
    decisions: list[str | None]  # None where the answer is missing or was not asked for
    content: list[str | None]  # likewise
    is_complete: bool


def keys_of(evaluation: Evaluation) -> DifferenceKeys:
    content: dict[str, Any] = {name: getattr(evaluation, name) for name in CONTENT}
    # 50 and 50.0 are one value.
    content["parameters"] = {name: float(v) if is_number(v) else v for name, v in (evaluation.parameters or {}).items()}
    answered = {*evaluation.questions} - {*evaluation.missing}
    return DifferenceKeys(
        target=Target(evaluation.target).identity,
        result=f"{evaluation.chip}/{evaluation.result_id}",
        figure=f"{evaluation.figure.pixels}{evaluation.panel or ''}",
        decisions=[getattr(evaluation, name) for name in DECISIONS],
        content=[
            sha256_of_json(value)[:8] if QUESTION_OF_FIELD[name] in answered else None
            for name, value in content.items()
        ],
        is_complete=not evaluation.missing,
    )


def paired(a: Sequence[DifferenceKeys], b: Sequence[DifferenceKeys]) -> list[tuple[int | None, int | None]]:
    """The positions that belong together: those of one figure, else those of a target that each run has once."""
    counts = [Counter(keys.target for keys in side) for side in (a, b)]
    ways: list[Callable[[DifferenceKeys], object]] = [
        lambda keys: (keys.figure, keys.result),
        lambda keys: (keys.figure, keys.target),
        lambda keys: keys.target if counts[0][keys.target] == counts[1][keys.target] == 1 else None,
        lambda keys: keys.figure,
    ]
    partners: dict[int, int] = {}
    for way in ways:
        taken = set(partners.values())
        free: dict[object, list[int]] = {}
        for at in (at for at in reversed(range(len(b))) if at not in taken):
            free.setdefault(way(b[at]), []).append(at)
        for at in (at for at in range(len(a)) if at not in partners):
            if (key := way(a[at])) and free.get(key):
                partners[at] = free[key].pop()
    alone = sorted(set(range(len(b))) - set(partners.values()))
    return [*((at, partners.get(at)) for at in range(len(a))), *((None, at) for at in alone)]


def difference(a: DifferenceKeys | None, b: DifferenceKeys | None) -> tuple[Difference, bool]:
    """The kind of difference between two evaluations, and whether they judged different figures."""
    if not a or not b:
        return "only_a" if a else "only_b", False
    kind: Difference = "content" if _differ(a.content, b.content) else "same"
    if _differ(a.decisions, b.decisions):
        kind = "decision"
    elif not (a.is_complete and b.is_complete):
        kind = "not_comparable"
    return kind, a.figure != b.figure


def _differ(a: Sequence[str | None], b: Sequence[str | None]) -> bool:
    return any(one and other and one != other for one, other in zip(a, b, strict=True))
