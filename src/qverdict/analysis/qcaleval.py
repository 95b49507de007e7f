"""A run's score by QCalEval's rules, from its raw answers. Q1 and Q3 need the benchmark's judge model."""

import math
from collections.abc import Callable, Mapping
from statistics import fmean
from typing import Any

import msgspec

from qverdict.protocol import qcaleval, questions
from qverdict.store.records import Answer, Plan, Slot
from qverdict.task_results.qcaleval import AnswerKey, Tolerance

_SCORED = {"Q2": questions.OUTCOME, "Q4": questions.FIT, "Q5": questions.PARAMETERS, "Q6": questions.DIAGNOSIS}
_ALIKE = {"TOO_MANY_OSC", "SAMPLING_TOO_COARSE"}
_NEAR_ZERO = 0.01


class BenchmarkScore(msgspec.Struct, frozen=True, kw_only=True):
    """From 0 to 100. A question with no reply scores 0."""

    mode: str
    mean: float  # of `questions`; not the leaderboard's mean, which also has Q1 and Q3
    questions: dict[str, float]
    entries: dict[str, dict[str, float]]  # by the benchmark's id


def mode_of(plan: Plan) -> str:
    return "icl" if plan.settings.examples == "in-context" else "zeroshot"


def asked_in(plan: Plan) -> tuple[str, ...]:
    """The questions that the benchmark has in the run's mode."""
    return qcaleval.IN_CONTEXT if mode_of(plan) == "icl" else questions.QUESTIONS


def benchmark_score(plan: Plan, answers: Mapping[Slot, Answer]) -> BenchmarkScore | None:
    def text(target: str, question: str) -> str:
        answer = answers.get((target, question, 0))
        return answer.reply.text if answer and answer.reply else ""

    scored = {name: question for name, question in _SCORED.items() if question in asked_in(plan)}
    entries = {
        subject.result_id: {name: score_answer(q, text(subject.target, q), key) for name, q in scored.items()}
        for subject in plan.subjects
        if (key := subject.qcaleval)
    }
    if not entries:
        return None
    means = {name: fmean(entry[name] for entry in entries.values()) for name in scored}
    return BenchmarkScore(
        mode=mode_of(plan),
        mean=round(fmean(means.values()), 1),
        questions={name: round(mean, 1) for name, mean in means.items()},
        entries=entries,
    )


def benchmark_rows(score: BenchmarkScore | None) -> list[tuple[str, str]]:
    if not score:
        return []
    titled = {f"{name}, {questions.TITLES[_SCORED[name]]}": value for name, value in score.questions.items()}
    rows = [(f"QCalEval {title}", f"{value:.1f}") for title, value in titled.items()]
    return [*rows, ("QCalEval mean", f"{score.mean:.1f} of 100, over {', '.join(score.questions)} only")]


def score_answer(question: str, text: str, key: AnswerKey) -> float:
    if question == questions.PARAMETERS:
        found = qcaleval.json_in(text)
        given = found if isinstance(found, dict) else {}
        fields = [
            score_field(given.get(name), key.parameters[name], tolerance)
            for name, tolerance in key.tolerances.items()
            if name in key.parameters
        ]
        return round(100 * fmean(fields or [0]), 1)
    if question == questions.DIAGNOSIS:
        said, right = qcaleval.status_in(text), key.status
    elif question == questions.OUTCOME:
        said, right = qcaleval.classification_in(text), key.classification
    else:
        said, right = qcaleval.assessment_in(text), key.assessment
    return 100.0 if right and (said == right or {said, right} == _ALIKE) else 0.0


def score_field(said: Any, right: Any, tolerance: Tolerance) -> float:
    """From 0 to 1."""
    if right is None or right == "Unreliable":
        return float(str(said).lower() in ("unreliable", "null", "none"))
    full, half = tolerance.tol_full or 0, tolerance.tol_half or 0

    def graded(error: float) -> float:
        return 1.0 if error <= full else 0.5 if error <= half else 0.0

    def absolute(one: Any, other: Any) -> float:
        return graded(abs(_number(one) - _number(other)))

    def relative(one: Any, other: Any) -> float:
        value, truth = _number(one), _number(other)
        return graded(abs(value - truth) / abs(truth)) if truth else float(abs(value) < _NEAR_ZERO)

    match tolerance.type, said, right:
        case "bool", _, _:
            return float({"true": True, "1": True, "false": False, "0": False}.get(_spelled(said)) == right)
        case "enum", str(), str():
            return float(said.strip().lower() == right.strip().lower())
        case "abs", _, _:
            return absolute(said, right)
        case "pct", _, _:
            return relative(said, right)
        case "int_count" | "count_float", _, _:
            return _by_position(_as_list(said), _as_list(right), absolute)
        case "coord_list", list(), list() if right and len(said) == len(right):
            return _by_position(said, right, absolute)
        case "array_int_match", list(), list():
            return _f1(said, right, full)
        case "array_float_match", list(), list():
            return _by_position(said, right, lambda one, other: relative(one, other) == 1) if right else 1.0
    return 0.0


def _spelled(value: Any) -> str:
    """0 and 1 are truth values only as integers."""
    return "" if value in ("0", "1") else str(value).lower()


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _number(value: Any) -> float:
    """NaN, which is within no tolerance, for what is not a number."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _by_position(said: list[Any], right: list[Any], score: Callable[[Any, Any], float]) -> float:
    """An item with no partner scores 0."""
    longest = max(len(said), len(right))
    return sum(map(score, said, right)) / longest if longest else 1.0


def _f1(said: list[Any], right: list[Any], within: float) -> float:
    unmatched = list(map(_number, right))
    for value in map(_number, said):
        if near := [other for other in unmatched if abs(value - other) <= within]:
            unmatched.remove(near[0])
    return 2 * (len(right) - len(unmatched)) / (len(said) + len(right)) if said or right else 1.0
