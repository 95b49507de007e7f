"""The rules of QCalEval's judge, for reading answers and scoring them, and the file of answers that it takes."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from statistics import fmean
from typing import Any

from qverdict.core.errors import Refusal, Unreadable
from qverdict.core.vocabulary import Fit, Outcome, is_no_range
from qverdict.qcaleval import QCALEVAL_TASK
from qverdict.questions.choices import field_text, read_fields
from qverdict.questions.json_objects import json_objects
from qverdict.questions.questionnaire import BenchmarkScore
from qverdict.questions.table import DIAGNOSIS, FIT, OUTCOME, PARAMETERS, QUESTIONS, READING, SIGNIFICANCE
from qverdict.records.run import Answer, AnswerId, AnswerKey, FieldTolerance, Plan, StoredRun

IN_CONTEXT = (SIGNIFICANCE, PARAMETERS, DIAGNOSIS)
# Where a line names several, the earlier one here wins.
OUTCOMES: dict[str, Outcome] = {
    "expected behavior": "expected",
    "anomalous behavior": "anomalous",
    "suboptimal parameters": "suboptimal",
    "apparatus issue": "apparatus",
}
FITS: dict[str, Fit] = {"unreliable": "unreliable", "no fit": "no_fit", "reliable": "reliable"}
# The only codes that the benchmark's judge knows.
STATUSES = """
    ABERRATED AMP_TOO_HIGH ASYMMETRIC BEATING CORRECTED DAMPED DETUNED EVENT FIT_FAILED FIT_POOR HIGH_POWER INCOMPLETE
    INVERTED LARGE_ERROR LOW_CONTRAST MISCALIBRATED MODERATE_ERROR MULTIPLE_PEAKS NEGATIVE_OFFSET NOT_TUNABLE
    NO_COHERENCE NO_DETUNING NO_EVENT NO_EXCITATION NO_GATE NO_RES_RESPONSE NO_SIGNAL NO_TRANSITION OFF_RESONANCE
    OPTIMAL_NOT_CENTERED POSITIVE_OFFSET RANDOM_WALK RANGE_TOO_NARROW SAMPLING_TOO_COARSE STABLE SUCCESS TELEGRAPHIC
    TOO_FEW_OSC TOO_MANY_OSC UNDERSAMPLED WINDOW_TOO_SHORT
""".split()  # noqa: SIM905
_SCORED = {"Q2": OUTCOME, "Q4": FIT, "Q5": PARAMETERS, "Q6": DIAGNOSIS}
_ALIKE = {"TOO_MANY_OSC", "SAMPLING_TOO_COARSE"}
_NEAR_ZERO = 0.01


def classification_in(text: str) -> str | None:
    return _choice(text, "classification", OUTCOMES)


def assessment_in(text: str) -> str | None:
    return _choice(text, "assessment", FITS)


def status_in(text: str) -> str | None:
    """A labelled code, else a first line that is one, else the longest anywhere."""
    labelled = (
        re.search(rf"\b{label}:\s*+\*{{0,2}}\s*([A-Z][A-Za-z_]+)", text) for label in ("Status", "Classification")
    )
    candidates = [match[1] for match in labelled if match] + [text.strip().partition("\n")[0].strip()]
    candidates += sorted(
        set(STATUSES).intersection(re.findall(r"\w+", text.upper())), key=lambda word: (-len(word), word)
    )
    return next((word.upper() for word in candidates if word.upper() in STATUSES), None)


def json_in(text: str) -> Any:
    for candidate in _json_candidates(text.strip()):
        # The judge uses Python's parser, which takes NaN.
        with suppress(ValueError, RecursionError):
            return json.loads(candidate)
    return None


def read_entry_answer(question: str, text: str) -> Any:
    """The value of an answer. Even one that chooses nothing stands, since the benchmark gives no second try."""
    text = text.strip()
    if not text:
        raise Unreadable("the reply is empty")
    fields = read_fields(text)
    if question == READING:
        return next(json_objects(text), None) or text
    if question == OUTCOME:
        return {"classification": OUTCOMES.get(classification_in(text) or ""), "reason": field_text(fields, "reason")}
    if question == FIT:
        return {"assessment": FITS.get(assessment_in(text) or ""), "reason": field_text(fields, "reason")}
    if question == PARAMETERS:
        return next(json_objects(text), {})
    if question == DIAGNOSIS:
        suggested = (field_text(fields, "suggested_range") or "").partition("\n")[0]
        return {
            "status": status_in(text),
            "suggested_range": None if is_no_range(suggested) else suggested,
            "notes": field_text(fields, "notes"),
        }
    return text


def _choice(text: str, label: str, options: dict[str, Any]) -> str | None:
    if not (line := re.search(rf"{label}:\s*(.+)", text, re.IGNORECASE)):
        return None
    said = line[1].lower().replace("**", "").strip().rstrip(".")
    return next((option for option in options if option in said), said or None)


def _json_candidates(text: str) -> Iterator[str]:
    yield text
    if len(fenced := text.split("```")) > 2:
        yield fenced[1].removeprefix("json")
    for opening, closing in ("{}", "[]"):
        if opening in text:
            yield text[text.index(opening) : text.rfind(closing) + 1]


class QCalEvalScore(BenchmarkScore, frozen=True, kw_only=True):
    """A run's scores, from 0 to 100. A question with no reply scores 0."""

    mode: str
    mean: float  # of `questions`; not the leaderboard's mean, which also has Q1 and Q3
    questions: dict[str, float]
    entries: dict[str, dict[str, float]]  # by the benchmark's id

    def facts(self) -> list[tuple[str, str]]:
        rows = [
            (f"QCalEval {name}, {QUESTIONS[_SCORED[name]].title}", f"{value:.1f}")
            for name, value in self.questions.items()
        ]
        return [*rows, ("QCalEval mean", f"{self.mean:.1f} of 100, over {', '.join(self.questions)} only")]

    def cells(self, result_id: str) -> dict[str, float]:
        return {f"qcaleval_{name.lower()}": score for name, score in self.entries.get(result_id, {}).items()}


def mode_of(plan: Plan) -> str:
    return "icl" if plan.settings.examples == "in-context" else "zeroshot"


def asked_in(plan: Plan) -> tuple[str, ...]:
    """The questions that the benchmark has in the run's mode."""
    return IN_CONTEXT if mode_of(plan) == "icl" else tuple(plan.questions)


def score_run(plan: Plan, answers: Mapping[AnswerId, Answer]) -> QCalEvalScore | None:
    def text(target: str, question: str) -> str:
        answer = answers.get(AnswerId(target, question, 0))
        reply = answer and answer.reply
        return reply.text if reply and not (reply.is_broken or reply.is_prompt_cut) else ""

    scored = {name: question for name, question in _SCORED.items() if question in asked_in(plan)}
    entries = {
        subject.result_id: {name: score_entry_answer(q, text(subject.key, q), key) for name, q in scored.items()}
        for subject in plan.subjects
        if (key := subject.answer_key)
    }
    if not entries:
        return None
    means = {name: fmean(entry[name] for entry in entries.values()) for name in scored}
    return QCalEvalScore(
        mode=mode_of(plan),
        mean=round(fmean(means.values()), 1),
        questions={name: round(mean, 1) for name, mean in means.items()},
        entries=entries,
    )


def score_entry_answer(question: str, text: str, key: AnswerKey) -> float:
    if question == PARAMETERS:
        found = json_in(text)
        given = found if isinstance(found, dict) else {}
        fields = [
            score_field(given.get(name), key.parameters[name], tolerance)
            for name, tolerance in key.tolerances.items()
            if name in key.parameters
        ]
        return round(100 * fmean(fields or [0]), 1)
    if question == DIAGNOSIS:
        said, right = status_in(text), key.status
    elif question == OUTCOME:
        said, right = classification_in(text), key.classification
    else:
        said, right = assessment_in(text), key.assessment
    return 100.0 if right and (said == right or {said, right} == _ALIKE) else 0.0


def score_field(said: Any, right: Any, tolerance: FieldTolerance) -> float:
    """One parameter's score, from 0 to 1."""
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
    """A value as the text of a truth value. 0 and 1 are truth values only as integers."""
    return "" if value in ("0", "1") else str(value).lower()


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _number(value: Any) -> float:
    """A value as a number. What is none becomes NaN, which is within no tolerance."""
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


def for_qcaleval_judge(run: StoredRun) -> dict[str, Any]:
    """The raw answers of the first repeat."""
    plan, answers = run.plan, run.current_answers()
    results = [
        {
            "id": subject.result_id,
            "experiment_type": subject.answer_key.experiment_type,
            "error": None,
            "responses": {q: _response(answers.get(AnswerId(subject.key, q, 0))) for q in asked_in(plan)},
        }
        for subject in plan.subjects
        if subject.answer_key
    ]
    if not results:
        raise Refusal(
            f"Run {plan.id} is of {plan.task}, and the judge knows only its own entries. "
            f"Export a run of {QCALEVAL_TASK}, or use --format csv."
        )
    model = plan.settings.model
    return {"mode": mode_of(plan), "model": model.name, "model_id": model.model, "results": results}


def _response(answer: Answer | None) -> dict[str, str | None]:
    if not answer:
        return {"answer": None, "error": "not asked yet"}
    return {"answer": answer.reply.text if answer.reply else None, "error": answer.problem}
