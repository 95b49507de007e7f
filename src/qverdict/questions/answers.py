"""The form of each question's answer: its reader, which raises Unreadable rather than guess, and its JSON schema."""

import re
from functools import cache
from typing import Any

from qverdict.core import limits
from qverdict.core.errors import Unreadable
from qverdict.core.vocabulary import SUCCESS, is_no_range
from qverdict.questions.choices import AnswerField, OptionSet, field_text, is_template_echo, read_fields
from qverdict.questions.json_objects import json_objects
from qverdict.questions.refusals import declines, did_not_look, only_apologises
from qverdict.records.knowledge import Reference

_OUTCOME_NOUNS = {
    "expected": ("behavior", "behaviour"),
    "suboptimal": ("parameters", "parameter"),
    "anomalous": ("behavior", "behaviour"),
    "apparatus": ("issue", "issues"),
}
_NOT_DENIED = r"(?<!not )(?<!not a )(?<!not an )(?<!no )(?<!than )"
_OUTCOMES = OptionSet(
    "classification",
    {f"{word} {noun}".strip(): word for word, nouns in _OUTCOME_NOUNS.items() for noun in ("", *nouns)},
    {
        rf"(?i){_NOT_DENIED}\b{word}[ _]{nouns[0][:6]}|(\bor |/ ?){word}\b": word
        for word, nouns in _OUTCOME_NOUNS.items()
    },
    other_names=("outcome",),
)
_FITS = OptionSet(
    "assessment",
    {"reliable": "reliable", "unreliable": "unreliable", "not reliable": "unreliable", "no fit": "no_fit"},
    {
        rf"(?i){_NOT_DENIED}\breliable\b(?! [a-z])": "reliable",
        rf"(?i){_NOT_DENIED}\bunreliable\b|\bnot reliable\b": "unreliable",
        r"(?i)\bno[ _]fit\b": "no_fit",
    },
    other_names=("fit",),
)
_RESULT_STATUS = re.compile(r"[ *_`]*+completed[ *_`.]*+$", re.IGNORECASE | re.MULTILINE)
_GOOD_NEWS = (SUCCESS, "expected", "reliable")
_DECLINED = "the model declined, or says that it cannot see the figure"
# A code that is also an everyday word.
_OTHER = "OTHER"
_LABEL = r"[*_` ]{0,4}(classification|assessment|status|suggested range|reason|notes)[*_`: ]{0,6}"
_REWRITES = [
    (re.compile(pattern, re.IGNORECASE | re.MULTILINE), plain)
    for pattern, plain in (
        (r"[\u00a0\u2002-\u200a\u202f\u3000]", " "),
        # A cross is left in, since it denies what stands beside it.
        (r"[✅✔☑⚠🟢🟡🟠🔴📊📝\u200b\ufe0f]|<\|(?:begin|end)_of_box\|>|</?(?:b|strong|em|answer)>", ""),
        (r"<br ?/?>", "\n"),
        (r"^ {0,8}[-*] \[ \].*", ""),
        (r"^ {0,8}[-*] \[x\]", "-"),
        # A table's row, unless it is the header.
        (rf"^\|{_LABEL} *+\|([^|\n]*+)\| *+$(?!\n\|[ :]*-)", r"\1:\2"),
        (rf"^{_LABEL}[-–—] ", r"\1: "),
        (r"^([-*#_ ]{0,8}status) code\b", r"\1"),
    )
]
JsonSchema = dict[str, Any]
_TEXT = {"type": "string"}
_JSON_TYPES = {"float": "number", "int": "integer", "true | false": "boolean"}


def checked_text(text: str) -> str:
    """An answer with plain line ends, unless it is too long, empty, an echo or a refusal."""
    if len(text) > limits.ANSWER_CHARACTERS:
        raise Unreadable(f"it is over the limit of {limits.ANSWER_CHARACTERS:,} characters")
    text = "\n".join(text.splitlines()).strip()
    if not text:
        raise Unreadable("the reply is empty")
    if is_template_echo(text) and re.search("sentence|option|code from", text):
        raise Unreadable("the reply only repeats the question's form")
    if did_not_look(text):
        raise Unreadable(_DECLINED)
    return text


def read_reading(text: str, reference: Reference) -> dict[str, Any] | str:
    return next(filter(None, json_objects(text)), None) or read_prose(text, reference)


def read_prose(text: str, _: Reference) -> str:
    if is_template_echo(text) or not re.search(r"[^\W\d_]", text):
        raise Unreadable("the reply says nothing about the figure")
    if only_apologises(text):
        raise Unreadable(_DECLINED)
    return text


def read_outcome(text: str, _: Reference) -> dict[str, str | None]:
    return _choice_and_reason(text, _OUTCOMES)


def read_fit(text: str, _: Reference) -> dict[str, str | None]:
    return _choice_and_reason(text, _FITS)


def read_diagnosis(text: str, reference: Reference) -> dict[str, str | None]:
    fields = _own_fields(text)
    suggested = (field_text(fields, "suggested_range") or "").partition("\n")[0].removeprefix("- ").strip("*` ")
    suggested = re.sub(r",? or N/A\b.*", "", suggested)
    return {
        "status": _choice(text, fields, _statuses(tuple(reference.codes))),
        "suggested_range": None if is_no_range(suggested) or "<min" in suggested else suggested,
        "notes": field_text(fields, "notes"),
    }


def _choice_and_reason(text: str, options: OptionSet) -> dict[str, str | None]:
    fields = _own_fields(text)
    return {options.label: _choice(text, fields, options), "reason": field_text(fields, "reason")}


def _choice(text: str, fields: list[AnswerField], options: OptionSet) -> str:
    choice = options.chosen(fields)
    if choice in _GOOD_NEWS and declines(text):
        raise Unreadable(_DECLINED)
    return choice


def _own_fields(text: str) -> list[AnswerField]:
    return [field for field in read_fields(_undecorated(text)) if not _repeats_the_context(field)]


def _repeats_the_context(field: AnswerField) -> bool:
    """Whether a field is the result's status.

    The prompt gives the task result's own status, and some models list it before theirs.
    """
    return field.label == "status" and bool(_RESULT_STATUS.match(field.text))


@cache
def _statuses(codes: tuple[str, ...]) -> OptionSet:
    spellings = {code.lower().replace("_", " "): code for code in codes}
    # In a sentence only capitals make a code: "no signal" may be plain words, unless it follows "or".
    mentions = {
        rf"{_NOT_DENIED}(?<![A-Z0-9_]){code}(?![A-Z0-9_]| (?:threshold|criteri))"
        rf"|(?i:(\bor |/ ?){words.replace(' ', '[ _-]')}\b)": code
        for words, code in spellings.items()
        if code != _OTHER
    }
    if _OTHER in codes:
        mentions[rf"{_NOT_DENIED}\b{_OTHER}\b(?! than| [A-Z]{{2}})|(?i:(\bor |/ ?)other(?![ -]\w))"] = _OTHER
    return OptionSet("status", spellings, mentions, everyday_words=(_OTHER,))


def _undecorated(text: str) -> str:
    """Rewrites the layouts that models dress an answer in as plain `Label: text` lines."""
    for pattern, plain in _REWRITES:
        text = pattern.sub(plain, text)
    return text


def reading_schema(_: Reference) -> JsonSchema:
    axis = _object(label=_TEXT, scale=_one_of("linear", "log"), range={"type": "array", "items": {"type": "number"}})
    plot_type = _one_of("scatter", "line", "heatmap", "histogram")
    return _object(plot_type=plot_type, x_axis=axis, y_axis=axis, main_features=_TEXT)


def outcome_schema(_: Reference) -> JsonSchema:
    outcome = _one_of("Expected behavior", "Suboptimal parameters", "Anomalous behavior", "Apparatus issue")
    return _object(classification=outcome, reason=_TEXT)


def fit_schema(_: Reference) -> JsonSchema:
    return _object(assessment=_one_of("Reliable", "Unreliable", "No fit"), reason=_TEXT)


def parameters_schema(reference: Reference) -> JsonSchema | None:
    """The schema of the parameters, or None where the knowledge names none."""
    if not reference.parameters:
        return None
    return _object(**{p.name: {"type": [_JSON_TYPES[p.type], "null"]} for p in reference.parameters})


def diagnosis_schema(reference: Reference) -> JsonSchema:
    return _object(status=_one_of(*reference.codes), suggested_range=_TEXT, notes=_TEXT)


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _one_of(*options: str) -> dict[str, Any]:
    return {"type": "string", "enum": list(options)}
