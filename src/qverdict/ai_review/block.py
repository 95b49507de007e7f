"""The review block: read from an answer, and rendered as Markdown. Doubt about a decision is never a PASS."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, get_args

import msgspec

from qverdict.core import limits
from qverdict.core.errors import Unreadable
from qverdict.questions.choices import AnswerField, OptionSet, is_template_echo
from qverdict.questions.json_objects import json_objects
from qverdict.questions.refusals import declines, did_not_look
from qverdict.records.note import Decision, LabelSuggestion, ReviewFields
from qverdict.views.markdown import escaped

# field -> (its title, what else a model may call it)
_TITLES = {
    "decision": ("Decision", "(?:(?:final|overall|my|revised|corrected) )?decision"),
    "label_suggestion": ("Model label suggestion", "(?:(?:human|model) )?label suggestion"),
    "accepted_parameters": ("Accepted parameter(s)", r"accepted parameter(?:s|\(s\))?"),
    "needs_review": ("Needs review", "needs review"),
    "primary_reason": ("Primary reason", "primary reason"),
    "closest_case": ("Closest knowledge case", "closest (?:knowledge )?case"),
    "suggested_labels": ("Suggested labels", "suggested labels?"),
    "recommended_action": ("Recommended action", "recommended actions?"),
    "optional_note": ("Optional note", "optional notes?"),
}
_CODED = ("decision", "label_suggestion")
_ANY_TITLE = "|".join(f"(?P<{name}>{spelled.replace(' ', '[ _]')})" for name, (_, spelled) in _TITLES.items())
_FIELD = re.compile(rf"^[ \t>#*_`•+-]{{0,12}}(?:[0-9][.)][ *_]{{1,4}})?(?:{_ANY_TITLE})[*_` ]{{0,6}}[:：]", re.I | re.M)
_DECISION_IN_PROSE = re.compile(
    r"(?:decision|verdict)(?: is| to)?\W{1,8}(?P<code>pass[ _]with[ _]note|pass|review|fail)\b", re.IGNORECASE
)
_PASSES = ("PASS", "PASS_WITH_NOTE")


def _options(name: str, codes: tuple[str, ...]) -> OptionSet:
    return OptionSet(name, {code.lower().replace("_", " "): code for code in codes}, {rf"\b{c}\b": c for c in codes})


_DECISIONS = _options("decision", get_args(Decision))
_SUGGESTIONS = _options("label_suggestion", get_args(LabelSuggestion))


def read_block(answer: str) -> ReviewFields:
    """Reads the review block of an answer. Raises Unreadable unless the answer makes exactly one decision."""
    if len(answer) > limits.ANSWER_CHARACTERS:
        raise Unreadable(f"it is over the limit of {limits.ANSWER_CHARACTERS:,} characters")
    objects = list(json_objects(answer))
    texts = [re.sub(r"\r\n?", "\n", text) for text in (answer, *_texts_in(objects))]
    fields = [field for text in texts for field in _fields(text)]
    if not any(field.label == "decision" for field in fields) and not _DECISION_IN_PROSE.search(answer):
        raise Unreadable("it has no `Decision` line")
    values = {name: _text_of(fields, name) for name in _TITLES}
    values |= {"decision": _DECISIONS.chosen(fields), "label_suggestion": None}
    with suppress(Unreadable):
        values["label_suggestion"] = _SUGGESTIONS.chosen([f for f in fields if f.label in _CODED] or fields)
    block = msgspec.convert(values, ReviewFields)
    if block.decision in _PASSES:
        _check_nothing_contradicts(block, fields, texts, objects)
    return block


def unreadable_block(problem: str) -> ReviewFields:
    return ReviewFields(
        decision="REVIEW",
        label_suggestion="SUSPICIOUS",
        needs_review="all output parameters",
        primary_reason=f"No decision could be read from the model's answer: {problem.replace('`', '')}.",
        suggested_labels="model_format_error",
        recommended_action="Look at the figure yourself, or ask for the review again.",
        optional_note="qverdict filled in this block; none of it is the model's judgment.",
    )


def render_block(fields: ReviewFields) -> str:
    lines = ["**AI review**"]
    for name, (title, _) in _TITLES.items():
        value = getattr(fields, name)
        if not value:
            lines.append(f"- {title}: none")
        else:
            lines.append(f"- {title}: {f'`{value}`' if name in _CODED else escaped(value)}")
    return "\n".join(lines) + "\n"


def _texts_in(value: Any, key: str = "") -> Iterator[str]:
    """QDash's message asks for JSON with the block in one of its strings, and some models make each field a key."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _texts_in(item, name)
    elif isinstance(value, list):
        if value and all(isinstance(item, str) for item in value) and _FIELD.match(f"{key}:"):
            value = [", ".join(value)]
        for item in value:
            yield from _texts_in(item, key)
    elif isinstance(value, str):
        yield f"{key}: {value}" if _FIELD.match(f"{key}:") else value


def _fields(text: str) -> Iterator[AnswerField]:
    marks = list(_FIELD.finditer(text))
    # Prose has a label too, so that a bare `PASS` is never taken for a decision.
    yield AnswerField("prose", text[: marks[0].start()] if marks else text, False)
    for mark, end in zip(marks, [*(mark.start() for mark in marks[1:]), len(text)], strict=False):
        value, *prose = re.split(r"\n[ \t]*(?:\n|```)", text[mark.end() : end].lstrip("*_ \t\n"), maxsplit=1)
        yield AnswerField(str(mark.lastgroup), value, True)
        yield from (AnswerField("prose", rest, False) for rest in prose)


def _text_of(fields: list[AnswerField], name: str) -> str | None:
    given = (field.text for field in fields if field.label == name and not is_template_echo(field.text))
    text = " ".join(re.sub(r"[`\x00-\x08\x0e-\x1f\x7f]", "", next(given, "")).split())
    return None if text.strip(" .*_-–—").lower() in ("", "none", "n/a", "null") else text


def _check_nothing_contradicts(
    block: ReviewFields, fields: list[AnswerField], texts: list[str], objects: list[dict[str, Any]]
) -> None:
    said = {re.sub(" ", "_", found["code"].upper()) for text in texts for found in _DECISION_IN_PROSE.finditer(text)}
    for field in fields:
        if field.label == "decision" and not is_template_echo(field.text):
            said |= {word.upper() for word in re.findall(r"\b(review|fail)", field.text, re.IGNORECASE)}
            if re.search(r"with[\W_]+(a )?note", field.text, re.IGNORECASE):
                said.add("PASS_WITH_NOTE")
    if any(str(found.get("assessment")).lower() == "bad" for found in objects):
        said.add("the assessment bad")
    if any(did_not_look(text) or declines(text) for text in texts):
        said.add("that it has not seen the figure")
    if block.label_suggestion in ("NO_SIGNAL", "MISASSIGNMENT"):
        said.add(f"the label {block.label_suggestion}")
    # `PASS\_WITH\_NOTE` also reads as a mention of PASS, which is no rival to it.
    if rivals := said - {block.decision, "PASS"}:
        raise Unreadable(f"it says {block.decision}, but also {', '.join(sorted(rivals))}")
