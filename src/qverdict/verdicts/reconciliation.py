"""Brings the verdict files into line with a pull request's comments. Reading them again changes nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache

import msgspec

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.wording import listed
from qverdict.history import History
from qverdict.records.encoding import DamagedRecord
from qverdict.records.run import StoredRun
from qverdict.records.verdict import CommentSource, PullLink, Verdict
from qverdict.reports.consensus import latest_versions, values_as_of
from qverdict.verdicts.comment_syntax import (
    CommentCommand,
    commands_in,
    commit_named_by,
    parse_judgment,
    unread_command,
)
from qverdict.verdicts.judgments import VerdictEvent, events_for

_Key = tuple[str, int, str, str]  # the comment's kind and id, the run and the target


@dataclass(frozen=True)
class Comment:
    """A person's comment on a pull request."""

    source: CommentSource
    author: str
    body: str
    created_at: datetime
    edited_at: datetime


@dataclass(frozen=True)
class CommentMistake:
    """A command in a comment that cannot be acted on, and why."""

    comment: Comment
    line: str
    reason: str


@dataclass(frozen=True)
class Reconciliation:
    """What must be added to the verdict files for them to match a pull request's comments."""

    events: list[VerdictEvent] = field(default_factory=list)  # only those that are not stored yet
    mistakes: list[CommentMistake] = field(default_factory=list)


def reconcile(
    history: History,
    pull: int,
    links: Sequence[PullLink],
    comments: Sequence[Comment],
    may_review: Callable[[str], bool],
) -> Reconciliation:
    reader = _Reader(history, pull, links)
    result = Reconciliation()
    wanted: dict[_Key, VerdictEvent] = {}
    for comment in comments:
        if line := unread_command(comment.body):
            reason = f"The comment is over the limit of {limits.COMMENT_CHARACTERS:,} characters. Split it."
            result.mistakes.append(CommentMistake(comment, line, reason))
        for command in commands_in(comment.body):
            try:
                wanted |= reader.read(comment, command, is_allowed=may_review(comment.author))
            except DamagedRecord:
                # Going on would retract the verdicts on that run.
                raise
            except Refusal as refusal:
                result.mistakes.append(CommentMistake(comment, command.line, str(refusal)))

    stored = reader.stored()
    for key, (plan, subject, verdict) in wanted.items():
        before = stored[key][2] if key in stored else None
        if not before or _substance(before) != _substance(verdict):
            result.events.append(
                (plan, subject, msgspec.structs.replace(verdict, version=before.version + 1 if before else 1))
            )
    for key, (plan, subject, before) in stored.items():
        if key not in wanted and not before.retracted:
            result.events.append(
                (plan, subject, msgspec.structs.replace(before, version=before.version + 1, retracted=True))
            )
    return result


def _key(verdict: Verdict) -> _Key:
    assert verdict.comment
    return verdict.comment.kind, verdict.comment.id, verdict.run, verdict.target


def _substance(verdict: Verdict) -> object:
    return verdict.agree, verdict.category, verdict.status, verdict.note, verdict.saw, verdict.retracted


class _Reader:
    def __init__(self, history: History, pull: int, links: Sequence[PullLink]) -> None:
        self._history, self._pull = history, pull
        folders = {link.run: history.store.folder_by_id(link.run) for link in links}
        self._runs = {run: history.store.load(folder) for run, folder in folders.items() if folder}
        drafts = {link.run for link in links if link.role == "draft"}
        self._drafts = sorted((r.plan for r in self._runs.values() if r.plan.id in drafts), key=lambda p: p.created_at)
        self._values = cache(lambda run, moment: values_as_of(self._runs[run], moment))
        self._stored_of = cache(self._read_stored)

    def stored(self) -> dict[_Key, VerdictEvent]:
        """The last version of every verdict that this pull request's comments have given."""
        return {key: event for run in self._runs for key, event in self._stored_of(run).items()}

    def read(self, comment: Comment, command: CommentCommand, *, is_allowed: bool) -> dict[_Key, VerdictEvent]:
        denial = Refusal(f"It needs write permission on this repository, which {comment.author} does not have.")
        if not is_allowed and not self._runs_judged_by(comment):
            raise denial
        if command.verb == "evaluate":
            if not commit_named_by(command):
                raise Refusal("It must name the commit that you have read, as in `/evaluate 1a2b3c4`.")
            return {}
        typed, judgment = parse_judgment(command)
        plan = self._find_run(typed, comment).plan
        facts = {"reviewer": comment.author, "at": comment.created_at, "edited_at": comment.edited_at}
        values = self._values(plan.id, comment.edited_at)
        events = {
            _key(event[2]): event
            for event in events_for(self._history, plan, values, judgment, comment=comment.source, **facts)
        }
        # Someone who has left the lab keeps the verdicts that they gave, but cannot change them.
        stored = self._stored_of(plan.id)
        if not is_allowed and any(
            k not in stored or _substance(stored[k][2]) != _substance(e[2]) for k, e in events.items()
        ):
            raise denial
        return events

    def _find_run(self, typed: str | None, comment: Comment) -> StoredRun:
        """The run that a comment means, as things stood when it was written."""
        written = comment.edited_at + timedelta(seconds=1)
        earlier = [plan.id for plan in self._drafts if plan.created_at <= written] or [plan.id for plan in self._drafts]
        if typed in (None, "latest"):
            choices = earlier[-1:] if typed else earlier
            judged = [run for run in self._runs_judged_by(comment) if run in earlier]
            if len(choices) != 1 and len(judged) == 1:
                choices = judged
            if not choices:
                raise Refusal("This pull request has no run yet. Name a run after the command.")
            if len(choices) > 1:
                raise Refusal(f"This pull request has had several runs. Name one after the command: {listed(choices)}.")
            return self._runs[choices[0]]
        for candidates in (self._runs_judged_by(comment), earlier, self._runs):
            if len(matches := [run for run in candidates if run.startswith(str(typed))]) == 1:
                return self._runs[matches[0]]
        run = self._history.load(str(typed))
        return self._runs.setdefault(run.plan.id, run)

    def _runs_judged_by(self, comment: Comment) -> list[str]:
        source = (comment.source.kind, comment.source.id)
        return [run for run in self._runs if any(key[:2] == source for key in self._stored_of(run))]

    def _read_stored(self, run: str) -> dict[_Key, VerdictEvent]:
        plan = self._runs[run].plan
        return {
            _key(verdict): (plan, subject, verdict)
            for subject in plan.subjects
            for verdict in latest_versions(self._history.verdicts.of_figure(plan, subject))
            if verdict.run == run and verdict.comment and verdict.comment.pull == self._pull
        }
