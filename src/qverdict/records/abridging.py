"""An attempt as it is filed: with nothing written twice. A reply's text is always there in full."""

from collections import Counter
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import force_setattr, replace

from qverdict.records.run import Answer, Attempt, Reply, UsualReply


def abridged(attempt: Attempt) -> Attempt:
    """Less what `fill_in` puts back. One that would not come back exactly stays as it is."""
    replies = [answer.reply for answer in attempt.answers if answer.reply]
    if not replies:
        return attempt
    usual = UsualReply(_commonest([r.ending for r in replies]), _commonest([r.served_model for r in replies]))
    short = replace(attempt, usual=usual, answers=[_abridged_answer(answer, usual) for answer in attempt.answers])
    read_back = fill_in(msgspec.json.decode(msgspec.json.encode(short), type=Attempt))
    return short if _are_alike(read_back, attempt) else attempt


def fill_in(attempt: Attempt) -> Attempt:
    """Completes an attempt that has just been read, in place. Stored files rest on these rules, so none may change."""
    if not (usual := attempt.usual):
        return attempt
    for answer in attempt.answers:
        if not (reply := answer.reply):
            continue
        if reply.ending is None:
            force_setattr(reply, "ending", usual.ending)
        if reply.served_model is None:
            force_setattr(reply, "served_model", usual.served_model)
        if answer.tail and isinstance(answer.value, dict):
            answer.value[answer.tail[0]] = reply.text[answer.tail[1] :].rstrip()
            force_setattr(answer, "tail", None)
        elif answer.value is None and not answer.problem:
            force_setattr(answer, "value", _plain_value(reply.text))
    force_setattr(attempt, "usual", None)
    return attempt


def _abridged_answer(answer: Answer, usual: UsualReply) -> Answer:
    if not answer.reply:
        return answer
    value, text, short = answer.value, answer.reply.text, replace(answer, reply=_abridged_reply(answer.reply, usual))
    if not answer.problem and _are_alike(value, _plain_value(text)):
        return replace(short, value=None)
    if isinstance(value, dict) and value:
        *others, (key, last) = value.items()
        if last and isinstance(last, str) and text.rstrip().endswith(last):
            return replace(short, value=dict(others), tail=(key, len(text.rstrip()) - len(last)))
    return short


def _abridged_reply(reply: Reply, usual: UsualReply) -> Reply:
    ending = None if reply.ending == usual.ending else reply.ending
    served_model = None if reply.served_model == usual.served_model else reply.served_model
    return replace(reply, ending=ending, served_model=served_model)


def _plain_value(text: str) -> Any:
    """The JSON object from the first brace to the last, or else the text itself."""
    if "{" in text:
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(text[text.find("{") : text.rfind("}") + 1])
    return text.strip()


def _commonest(values: list[str | None]) -> str | None:
    """None if any is, since a reply that leaves the key out would be taken to have the usual value."""
    return None if None in values else Counter(values).most_common(1)[0][0]


def _are_alike(one: object, other: object) -> bool:
    """Unlike `==`, this tells 1 from 1.0 and minds the order of keys."""
    return msgspec.json.encode(one) == msgspec.json.encode(other)
