"""What people say of a figure: a verdict on its evaluation, or a label; and the tie of a run to a pull request."""

from datetime import datetime
from typing import Literal

import msgspec

from qverdict.core.vocabulary import Category
from qverdict.records.encoding import FORMAT
from qverdict.records.task_result import JudgedFigure


class CommentSource(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The pull request's comment that a verdict came from."""

    pull: int
    kind: Literal["comment", "review", "review-comment"]
    id: int
    url: str | None = None
    scripted: bool = False  # written by a script, such as an earlier demo, and not by a person


class AnswersSeen(msgspec.Struct, frozen=True):
    """The evaluation as the reviewer saw it."""

    answers: str  # a hash of every readable answer
    status: str | None


class Verdict(msgspec.Struct, frozen=True, kw_only=True):
    """A person's Agree or Disagree on one evaluation."""

    format: int = FORMAT
    run: str
    target: str  # the key of the run's subject
    figure: JudgedFigure | None = None  # in format 1, only the run knows it
    renamed: dict[str, str] = {}  # the run's renamed statuses, so that a run with the old names understands it
    reviewer: str
    at: datetime
    agree: bool
    category: Category | None = None
    status: str | None = None  # the right one, from a reviewer who disagrees
    note: str | None = None
    saw: AnswersSeen
    comment: CommentSource | None = None
    choice: str | None = None  # the id that a page gave it, by which it is recorded only once
    # An edit or a deletion of a comment adds its next version, and so does an undo on a page.
    version: int = 1
    edited_at: datetime | None = None
    retracted: bool = False


class GivenLabel(msgspec.Struct, frozen=True, kw_only=True):
    """A person's word on a figure's right status. It needs no run, and overrides every earlier label."""

    format: int = FORMAT
    figure: JudgedFigure
    status: str
    renamed: dict[str, str] = {}
    replaces: str | None = None  # the status in result.json at the time; one that is written there later wins
    reviewer: str
    at: datetime
    note: str | None = None
    comment: CommentSource | None = None
    line: str | None = None  # a hash of the comment's line that gave it
    choice: str | None = None
    saw_answer: bool = False  # the reviewer had a model's answer about this figure in view
    hold: str | None = None  # the id by which it stays in one clone, while Git ignores its result
    version: int = 1
    edited_at: datetime | None = None
    retracted: bool = False


class PullLink(msgspec.Struct, frozen=True, kw_only=True):
    """The tie between a run and a pull request."""

    format: int = FORMAT
    pull: int
    url: str
    run: str
    role: Literal["draft", "shared", "reviewed"]
    paid: bool = False  # the pull request's own job made the calls, so they count against its cap
    commit: str | None = None
    approval: int | None = None  # the `/evaluate` comment that allowed this commit
