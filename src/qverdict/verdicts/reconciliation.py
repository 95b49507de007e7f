"""Brings the verdicts and labels into line with a pull request's comments. Reading them again changes nothing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, cached_property
from typing import Any

import msgspec

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.hashing import sha256
from qverdict.core.wording import listed
from qverdict.history import History
from qverdict.records.encoding import DamagedRecord
from qverdict.records.run import StoredRun
from qverdict.records.subject_names import SubjectNames
from qverdict.records.verdict import CommentSource, GivenLabel, PullLink, Verdict
from qverdict.reports.consensus import COMMENT_CLOCK_STEP, Event, latest_versions, values_as_of
from qverdict.verdicts.comment_syntax import (
    CommentCommand,
    commands_in,
    commit_named_by,
    parse_judgment,
    parse_labelling,
    split_run,
    unread_command,
)
from qverdict.verdicts.given_labels import Labeller
from qverdict.verdicts.judgments import VerdictEvent, check_is_consistent, events_for

_Key = tuple[str, int, str, str]  # the comment's kind and id, then the run and the subject, or a labelled result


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
    """What must be added to the record for it to match a pull request's comments."""

    events: list[VerdictEvent] = field(default_factory=list)  # only those that are not stored yet
    labels: list[GivenLabel] = field(default_factory=list)  # likewise
    mistakes: list[CommentMistake] = field(default_factory=list)


def reconcile(
    history: History,
    pull: int,
    links: Sequence[PullLink],
    comments: Sequence[Comment],
    may_review: Callable[[str], bool],
) -> Reconciliation:
    reader, repeats = _Reader(history, pull, links), _Repeats(history, comments)
    mistakes: list[CommentMistake] = []
    verdicts: dict[_Key, VerdictEvent] = {}
    labels: dict[_Key, GivenLabel] = {}
    for comment in comments:
        if line := unread_command(comment.body):
            reason = f"The comment is over the limit of {limits.COMMENT_CHARACTERS:,} characters. Split it."
            mistakes.append(CommentMistake(comment, line, reason))
        for command in commands_in(comment.body):
            try:
                if command.verb == "label":
                    given = reader.read_labels(comment, command, is_allowed=may_review(comment.author))
                    labels |= {key: label for key, label in given.items() if repeats.is_first(label)}
                else:
                    said = reader.read(comment, command, is_allowed=may_review(comment.author))
                    verdicts |= {key: event for key, event in said.items() if repeats.is_first(event[2])}
            except DamagedRecord:
                # Going on would retract the verdicts on that run.
                raise
            except Refusal as refusal:
                mistakes.append(CommentMistake(comment, command.line, str(refusal)))

    stored = reader.stored()
    changed = _next_versions(*({key: event[2] for key, event in found.items()} for found in (verdicts, stored)))
    events = [(*(stored | verdicts)[key][:2], verdict) for key, verdict in changed.items()]
    return Reconciliation(events, list(_next_versions(labels, reader.stored_labels).values()), mistakes)


def _next_versions(wanted: Mapping[_Key, Event], stored: Mapping[_Key, Event]) -> dict[_Key, Event]:
    """What the comments now say otherwise than the record, and a retraction of what they no longer say."""
    changed = {}
    for key, event in wanted.items():
        if key not in stored or _substance(stored[key]) != _substance(event):
            changed[key] = msgspec.structs.replace(event, version=stored[key].version + 1 if key in stored else 1)
    for key, before in stored.items():
        if key not in wanted and not before.retracted:
            changed[key] = msgspec.structs.replace(before, version=before.version + 1, retracted=True)
    return changed


def _facts_of(comment: Comment) -> dict[str, Any]:
    return {
        "reviewer": comment.author,
        "at": comment.created_at,
        "edited_at": comment.edited_at,
        "comment": comment.source,
    }


def _key(event: Verdict | GivenLabel) -> _Key:
    assert event.comment
    about = (event.run, event.target) if isinstance(event, Verdict) else (event.figure.result_path, "")
    return event.comment.kind, event.comment.id, *about


def _substance(event: Verdict | GivenLabel) -> object:
    own = (event.agree, event.category, event.saw) if isinstance(event, Verdict) else event.line
    return own, event.status, event.note, event.retracted


def _denial(comment: Comment) -> Refusal:
    return Refusal(f"It needs write permission on this repository, which {comment.author} does not have.")


class _Repeats:
    """Tells a page's choice that is pasted again, which would undo whatever has corrected it since."""

    def __init__(self, history: History, comments: Sequence[Comment]) -> None:
        self._history = history
        self._standing = {(comment.source.kind, comment.source.id) for comment in comments}
        self._first: dict[tuple[str, str, str], CommentSource] = {}

    def is_first(self, event: Verdict | GivenLabel) -> bool:
        if not (event.choice and event.figure and event.comment):
            return True
        files = self._history.verdicts if isinstance(event, Verdict) else self._history.labels
        stored = [other for other in files.of_figure(event.figure) if other.choice == event.choice]
        if any(not other.comment for other in stored):
            return False
        # Someone who pastes a colleague's lines speaks for themselves, and a deleted comment may be written again.
        sources = [other.comment for other in stored if other.comment and other.reviewer == event.reviewer]
        standing = [s for s in sources if s.pull != event.comment.pull or (s.kind, s.id) in self._standing]
        if standing:
            return any((source.kind, source.id) == (event.comment.kind, event.comment.id) for source in standing)
        return self._first.setdefault((event.choice, event.figure.key, event.reviewer), event.comment) == event.comment


class _Reader:
    def __init__(self, history: History, pull: int, links: Sequence[PullLink]) -> None:
        self._history, self._pull = history, pull
        folders = {link.run: history.store.folder_by_id(link.run) for link in links}
        self._runs = {run: history.store.load(folder) for run, folder in folders.items() if folder}
        drafts = {link.run for link in links if link.role == "draft"}
        self._drafts = sorted((r.plan for r in self._runs.values() if r.plan.id in drafts), key=lambda p: p.created_at)
        self._values = cache(lambda run, moment: values_as_of(self._runs[run], moment))
        self._stored_of = cache(self._read_stored)
        self._names_in = cache(lambda run: SubjectNames(run, self._runs[run].plan.subjects))

    def stored(self) -> dict[_Key, VerdictEvent]:
        """The last version of every verdict that this pull request's comments have given."""
        return {key: event for run in self._runs for key, event in self._stored_of(run).items()}

    @cached_property
    def stored_labels(self) -> dict[_Key, GivenLabel]:
        own = [label for label in self._history.labels.every() if label.comment and label.comment.pull == self._pull]
        return {_key(label): label for label in sorted(own, key=lambda label: label.version)}

    def read(self, comment: Comment, command: CommentCommand, *, is_allowed: bool) -> dict[_Key, VerdictEvent]:
        if not is_allowed and not self._runs_judged_by(comment):
            raise _denial(comment)
        if command.verb == "evaluate":
            if not commit_named_by(command):
                raise Refusal("It must name the commit that you have read, as in `/evaluate 1a2b3c4`.")
            return {}
        typed, rest = split_run(command, lambda word: any(self._names_in(run).is_name(word) for run in self._runs))
        run = self._find_run(typed, comment)
        plan = run.plan
        judgment = parse_judgment(rest, self._names_in(plan.id).is_name)
        values = self._values(plan.id, comment.edited_at)
        events = {_key(e[2]): e for e in events_for(self._history, run, values, judgment, **_facts_of(comment))}
        # Someone who has left the lab keeps the verdicts that they gave, but cannot change them.
        stored = {key: event[2] for key, event in self._stored_of(plan.id).items() if key in events}
        changed = _next_versions({key: event[2] for key, event in events.items()}, stored)
        if not is_allowed and changed:
            raise _denial(comment)
        for key, verdict in changed.items():
            check_is_consistent(verdict, self._names_in(plan.id).name_of(events[key][1]))
        return events

    def read_labels(self, comment: Comment, command: CommentCommand, *, is_allowed: bool) -> dict[_Key, GivenLabel]:
        source = (comment.source.kind, comment.source.id)
        stored = {key: label for key, label in self.stored_labels.items() if key[:2] == source and not label.retracted}
        # What a comment named stays as it was read, whatever has become of those results since.
        line = sha256(command.line.encode(errors="replace"))[:16]
        if read_before := {key: label for key, label in stored.items() if label.line == line}:
            return read_before
        if not is_allowed:
            raise _denial(comment)
        in_view = [plan for plan in reversed(self._drafts) if plan.id in self._earlier_drafts(comment)]
        labels = Labeller(self._history, in_view).labels_for(parse_labelling(command), line=line, **_facts_of(comment))
        return {_key(label): label for label in labels}

    def _earlier_drafts(self, comment: Comment) -> list[str]:
        written = comment.edited_at + COMMENT_CLOCK_STEP
        return [plan.id for plan in self._drafts if plan.created_at <= written] or [plan.id for plan in self._drafts]

    def _find_run(self, typed: str | None, comment: Comment) -> StoredRun:
        """The run that a comment means, as things stood when it was written."""
        earlier = self._earlier_drafts(comment)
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
            for verdict in latest_versions(self._history.verdicts.of_figure(plan.judged(subject)))
            if verdict.run == run and verdict.comment and verdict.comment.pull == self._pull
        }
