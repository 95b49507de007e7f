"""Turns a reply into the value of its question, or says why it has none."""

import re
from functools import cache
from typing import Any

import msgspec

from qverdict import limits
from qverdict.knowledge.records import Example, Reference
from qverdict.models.exchange import Reply
from qverdict.protocol import qcaleval, questions
from qverdict.protocol.choices import Field, Options, field_text, is_template_echo, read_fields
from qverdict.protocol.decoration import undecorated
from qverdict.protocol.json_objects import json_objects
from qverdict.protocol.parameters import read_parameters
from qverdict.protocol.questions import Unreadable
from qverdict.vocabulary import SUCCESS, is_no_range

_OUTCOME_NOUNS = {
    "expected": ("behavior", "behaviour"),
    "suboptimal": ("parameters", "parameter"),
    "anomalous": ("behavior", "behaviour"),
    "apparatus": ("issue", "issues"),
}
_NOT_DENIED = r"(?<!not )(?<!not a )(?<!not an )(?<!no )(?<!than )"
_OUTCOMES = Options(
    "classification",
    {f"{word} {noun}".strip(): word for word, nouns in _OUTCOME_NOUNS.items() for noun in ("", *nouns)},
    {
        rf"(?i){_NOT_DENIED}\b{word}[ _]{nouns[0][:6]}|(\bor |/ ?){word}\b": word
        for word, nouns in _OUTCOME_NOUNS.items()
    },
)
_FITS = Options(
    "assessment",
    {"reliable": "reliable", "unreliable": "unreliable", "not reliable": "unreliable", "no fit": "no_fit"},
    {
        rf"(?i){_NOT_DENIED}\breliable\b(?! [a-z])": "reliable",
        rf"(?i){_NOT_DENIED}\bunreliable\b|\bnot reliable\b": "unreliable",
        r"(?i)\bno[ _]fit\b": "no_fit",
    },
)

_PICTURE = r"(?:images?|figures?|plots?|pictures?|attachments?|graphs?)"
_CANNOT = r"(?:can ?not|can['’]t|could ?n[o'’]t|unable to|not able to|do ?n[o'’]t|won['’]t)"
DID_NOT_LOOK = re.compile(
    rf"{_CANNOT} (?:\w+ly )?(?:see|view|access|open|load|process|analy[sz]e|interpret)(?: or \w+)? "
    rf"(?:(?:the|an?|any|your|this|that|attached|provided|uploaded) ){{0,2}}{_PICTURE}\b"
    r"(?!['’]s| (?:title|legend|label|art[ie]fact|flatten|level|reach))"
    rf"|\bno {_PICTURE} (?:(?:was|is|were|has been) )?(?:provided|attached|included|uploaded|shared)"
    rf"|\bI(?:['’]m| am)? {_CANNOT} (?:help|assist|comply)"
    r"|\A\W*(?:I['’]m sorry|I am sorry|sorry|I apologi[sz]e)\b"
    r"|画像(?:を|が)(?:見ることが|確認)できません",
    re.IGNORECASE,
)
_RESULT_STATUS = re.compile(r"[ *_`]*+completed[ *_`.]*+$", re.IGNORECASE | re.MULTILINE)

# No tokenizer packs this many characters of prose into a token. Short prompts fit any window.
_MOST_CHARACTERS_PER_TOKEN = 8
_SHORTEST_CUT_PROMPT = 6000


def read_reply(question: str, reply: Reply, reference: Reference | None, prompt_characters: int) -> Any:
    """Raises Unreadable. An entry of QCalEval has no reference, and is read by that benchmark's rules."""
    check_is_whole(reply, prompt_characters)
    return read_answer(question, reply.text, reference) if reference else qcaleval.read_answer(question, reply.text)


def check_is_whole(reply: Reply, prompt_characters: int) -> None:
    """Raises Unreadable."""
    tokens = reply.input_tokens
    if tokens and prompt_characters > max(_SHORTEST_CUT_PROMPT, tokens * _MOST_CHARACTERS_PER_TOKEN):
        raise Unreadable(
            f"the server cut the prompt: it read {tokens:,} tokens of {prompt_characters:,} characters. "
            "Give it a larger context window"
        )
    if not reply.text.strip() and reply.reasoning:
        raise Unreadable("the model only thought, and gave no answer. Raise `max_output_tokens`, or turn thinking off")
    if reply.cut_off:
        raise Unreadable("the reply was cut off. Raise `max_output_tokens`, or the server's context window")


def read_answer(question: str, text: str, reference: Reference) -> Any:
    if len(text) > limits.ANSWER_CHARACTERS:
        raise Unreadable(f"it is over the limit of {limits.ANSWER_CHARACTERS:,} characters")
    text = "\n".join(text.splitlines()).strip()
    if not text:
        raise Unreadable("the reply is empty")
    if is_template_echo(text) and re.search("sentence|option|code from", text):
        raise Unreadable("the reply only repeats the question's form")
    if DID_NOT_LOOK.search(text):
        raise Unreadable("the model declined, or says that it cannot see the figure")
    match question:
        case questions.READING:
            return next(filter(None, json_objects(text)), None) or _prose(text)
        case questions.SIGNIFICANCE:
            return _prose(text)
        case questions.PARAMETERS:
            return read_parameters(text, reference.parameters)
    fields = [field for field in read_fields(undecorated(text)) if not _repeats_the_context(field)]
    if question == questions.DIAGNOSIS:
        suggested = (field_text(fields, "suggested_range") or "").partition("\n")[0].removeprefix("- ").strip("*` ")
        suggested = re.sub(r",? or N/A\b.*", "", suggested)
        return {
            "status": _statuses(tuple(reference.codes)).chosen(fields),
            "suggested_range": None if is_no_range(suggested) or "<min" in suggested else suggested,
            "notes": field_text(fields, "notes"),
        }
    options = _OUTCOMES if question == questions.OUTCOME else _FITS
    return {options.label: options.chosen(fields), "reason": field_text(fields, "reason")}


def answers_like(example: Example, reference: Reference) -> dict[str, str]:
    """What the baseline says of a figure that looks like this example."""
    is_success = example.status == SUCCESS
    match = f'Baseline: the most similar labelled example is "{example.id}" ({example.status}).'
    return {
        questions.READING: f"{match} The baseline compares pixels, and reads neither the plot nor the prose.",
        questions.OUTCOME: f"Classification: {example.outcome or ('expected' if is_success else 'anomalous')}",
        questions.SIGNIFICANCE: f"{match} Its labels are copied here.",
        questions.FIT: f"Assessment: {example.fit or ('reliable' if is_success else 'unreliable')}",
        questions.PARAMETERS: msgspec.json.encode(
            {parameter.name: None for parameter in reference.parameters}
        ).decode(),
        # The example's range is a value of another measurement.
        questions.DIAGNOSIS: f"Status: {example.status}\nSuggested range: N/A",
    }


def _repeats_the_context(field: Field) -> bool:
    """The prompt gives the task result's own status, and some models list it before theirs."""
    return field.label == "status" and bool(_RESULT_STATUS.match(field.text))


def _prose(text: str) -> str:
    if is_template_echo(text) or not re.search(r"[^\W\d_]", text):
        raise Unreadable("the reply says nothing about the figure")
    return text


@cache
def _statuses(codes: tuple[str, ...]) -> Options:
    spellings = {code.lower().replace("_", " "): code for code in codes}
    # In a sentence only capitals make a code: "no signal" may be plain words, unless it follows "or".
    mentions = {
        rf"{_NOT_DENIED}(?<![A-Z0-9_]){code}(?![A-Z0-9_]| (?:threshold|criteri))"
        rf"|(?i:(\bor |/ ?){words.replace(' ', '[ _-]')}\b)": code
        for words, code in spellings.items()
    }
    return Options("status", spellings, mentions)
