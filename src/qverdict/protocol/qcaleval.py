"""Reads answers by QCalEval's rules. They are looser than ours, and only they give comparable scores."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from qverdict.protocol import questions
from qverdict.protocol.choices import field_text, read_fields
from qverdict.protocol.json_objects import json_objects
from qverdict.protocol.questions import Unreadable
from qverdict.vocabulary import Fit, Outcome, is_no_range

IN_CONTEXT = (questions.SIGNIFICANCE, questions.PARAMETERS, questions.DIAGNOSIS)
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
    candidates += sorted(set(re.findall(r"\w+", text.upper())), key=lambda word: (-len(word), word))
    return next((word.upper() for word in candidates if word.upper() in STATUSES), None)


def json_in(text: str) -> Any:
    for candidate in _json_candidates(text.strip()):
        # The judge uses Python's parser, which takes NaN.
        with suppress(ValueError, RecursionError):
            return json.loads(candidate)
    return None


def read_answer(question: str, text: str) -> Any:
    """Any answer stands, even one that chooses nothing: the benchmark gives no second try."""
    text = text.strip()
    if not text:
        raise Unreadable("the reply is empty")
    fields = read_fields(text)
    match question:
        case questions.READING:
            return next(json_objects(text), None) or text
        case questions.OUTCOME:
            outcome = OUTCOMES.get(classification_in(text) or "")
            return {"classification": outcome, "reason": field_text(fields, "reason")}
        case questions.FIT:
            return {"assessment": FITS.get(assessment_in(text) or ""), "reason": field_text(fields, "reason")}
        case questions.PARAMETERS:
            return next(json_objects(text), {})
        case questions.DIAGNOSIS:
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
