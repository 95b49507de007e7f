"""What the verdicts on one evaluation add up to: who thinks what now."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal, TypeVar

import msgspec

from qverdict.core.hashing import sha256_of_json
from qverdict.core.vocabulary import Category
from qverdict.questions.table import QUESTIONS, answer_fields
from qverdict.records.run import Answer, AnswerId, StoredRun
from qverdict.records.verdict import AnswersSeen, CommentSource, GivenLabel, Verdict

# GitHub's times are cut to the second.
COMMENT_CLOCK_STEP = timedelta(seconds=1)
Event = TypeVar("Event", Verdict, GivenLabel)


class VerdictWithStanding(msgspec.Struct, frozen=True, kw_only=True):
    """A verdict, and whether it still counts."""

    agree: bool
    reviewer: str
    category: Category | None
    status: str | None
    note: str | None
    at: datetime
    # Outdated: the evaluation has gained an answer since the reviewer saw it.
    standing: Literal["current", "superseded", "retracted", "outdated"]
    comment: CommentSource | None
    choice: str | None  # of one that was given on a page

    def __str__(self) -> str:
        who = f"{self.reviewer} (scripted)" if self.comment and self.comment.scripted else self.reviewer
        correction = f", should be {self.status}" if self.status else ""
        what = "agrees" if self.agree else f"disagrees: {self.category}{correction}"
        return f"{who} {what}." + (f" “{self.note}”" if self.note else "")


def answers_seen(values: Mapping[str, Any]) -> AnswersSeen:
    """What a reviewer sees of an evaluation that has these readable answers, by question."""
    return AnswersSeen(sha256_of_json(values)[:16], answer_fields(values)["status"])


def readable_values(answers: Mapping[AnswerId, Answer], subject: str, repeat: int = 0) -> dict[str, Any]:
    found = (answers.get(AnswerId(subject, question, repeat)) for question in QUESTIONS)
    return {answer.question: answer.value for answer in found if answer and not answer.problem}


def all_ever_seen(run: StoredRun, subject: str) -> list[AnswersSeen]:
    """All that a page can have shown of one evaluation, as its answers came in. The last is what it shows now."""
    own = (answer for attempt in run.attempts for answer in attempt.answers if answer.subject == subject)
    answers: dict[AnswerId, Answer] = {}
    states = []
    for answer in own:
        if not (answer.problem or answer.repeat or answer.id in answers):
            answers[answer.id] = answer
            states.append(answers_seen(readable_values(answers, subject)))
    return states


def values_as_of(run: StoredRun, moment: datetime) -> dict[str, dict[str, Any]]:
    """Each subject's answers as a comment written at that moment saw them, however late it is read."""
    ids = list(dict.fromkeys(attempt.id for attempt in run.attempts))
    known = {attempt.id for attempt in run.attempts if attempt.ended_at <= moment + COMMENT_CLOCK_STEP}
    found: dict[str, dict[str, Any]] = {}
    # Clocks differ, so a comment that seems older than a target's first answers is about those.
    for later in [None, *(name for name in ids if name not in known)]:
        answers = StoredRun(run.plan, [a for a in run.attempts if a.id in known or a.id == later]).current_answers()
        for subject in run.plan.subjects:
            if subject.key not in found and (values := readable_values(answers, subject.key)):
                found[subject.key] = values
        if len(found) == len(run.plan.subjects):
            break
    return found


def latest_versions(events: Sequence[Event]) -> list[Event]:
    """The verdicts or labels of one figure, oldest first, with only the last version of each comment and choice."""
    latest: dict[object, Event] = {}
    for event in sorted(events, key=_order):
        comment, subject = event.comment, (event.run, event.target) if isinstance(event, Verdict) else None
        latest[(subject, comment.kind, comment.id) if comment else event.choice or id(event)] = event
    return sorted(latest.values(), key=_order)


def history_of(events: Sequence[Verdict], now_seen: AnswersSeen) -> list[VerdictWithStanding]:
    """Every event on one evaluation, newest first. Each reviewer has at most one that is current."""
    last_word = {event.reviewer.casefold(): event for event in latest_versions(events) if not event.retracted}

    def standing(event: Verdict) -> Literal["current", "superseded", "retracted", "outdated"]:
        if last_word.get(event.reviewer.casefold()) is not event:
            return "retracted" if event.retracted else "superseded"
        return "current" if event.saw == now_seen else "outdated"

    return [
        VerdictWithStanding(
            agree=event.agree,
            reviewer=event.reviewer,
            category=event.category,
            status=event.status,
            note=event.note,
            at=event.at,
            standing=standing(event),
            comment=event.comment,
            choice=event.choice,
        )
        for event in sorted(events, key=_order, reverse=True)
    ]


def _order(event: Verdict | GivenLabel) -> tuple[datetime, int, int, datetime, bool, str]:
    """The order in which verdicts count.

    Comments count in the order in which they were first written, so that mending a typo changes no outcome.
    """
    comment_id = event.comment.id if event.comment else 0
    return event.at, comment_id, event.version, event.edited_at or event.at, event.retracted, event.note or ""
