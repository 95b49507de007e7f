"""Takes the choices that a reviewer made on the site's pages into the record. Taking one in again changes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import msgspec

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import read_bytes
from qverdict.core.validation import decode_versioned
from qverdict.core.vocabulary import Category
from qverdict.core.wording import counted, listed
from qverdict.history import History
from qverdict.records.run import StoredRun
from qverdict.records.subject_names import SubjectNames
from qverdict.records.task_result import JudgedFigure
from qverdict.records.verdict import GivenLabel, Verdict
from qverdict.reports.consensus import Event, all_ever_seen
from qverdict.verdicts.comment_syntax import Judgment
from qverdict.verdicts.given_labels import Labeller
from qverdict.verdicts.judgments import VerdictEvent, check_is_consistent, marked_among, verdict_on

REVIEW_FORMAT = 1


class PageChoice(msgspec.Struct, frozen=True, kw_only=True, tag_field="kind"):
    """One press of a button or a key."""

    id: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{8}$")]
    at: Annotated[datetime, msgspec.Meta(tz=True)]
    retracted: bool = False


class VerdictChoice(PageChoice, frozen=True, kw_only=True, tag="verdict"):
    """An Agree or a Disagree on a run's page."""

    run: str
    name: str
    seen: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{8,16}$")]
    agree: bool
    category: Category | None = None
    status: str | None = None
    note: str | None = None


class LabelChoice(PageChoice, frozen=True, kw_only=True, tag="label"):
    """A status that was given to a figure on a Label page."""

    name: str  # of its result, for a comment and for whoever reads the file
    figure: JudgedFigure
    status: str


class SavedReview(msgspec.Struct, frozen=True, kw_only=True):
    """One reviewer's choices, as a page saves them in a file or sends them to `site serve`."""

    format: int
    reviewer: Annotated[str, msgspec.Meta(pattern=r"\A[^\x00-\x1f]*[^\x00-\x1f\s][^\x00-\x1f]*\Z", max_length=200)]
    choices: Annotated[list[VerdictChoice | LabelChoice], msgspec.Meta(max_length=limits.REVIEW_CHOICES)]


@dataclass
class TakenIn:
    """What became of one reviewer's choices."""

    reviewer: str
    verdicts: int = 0
    labels: int = 0
    retracted: int = 0
    already_there: int = 0
    outdated: list[str] = field(default_factory=list)  # the evaluations that have changed since the reviewer saw them
    problems: dict[str, str] = field(default_factory=dict)  # by the choice's id

    @property
    def is_new(self) -> bool:
        return bool(self.verdicts or self.labels or self.retracted)

    def __str__(self) -> str:
        parts = [f"Recorded {counted(self.verdicts, 'verdict')} and {counted(self.labels, 'label')} by {self.reviewer}"]
        parts += [f"{self.retracted:,} taken back"] if self.retracted else []
        parts += [f"{self.already_there:,} already there"] if self.already_there else []
        return "; ".join(parts) + "."


def decode_review(data: bytes, shown_as: str) -> SavedReview:
    try:
        return decode_versioned(data.decode("utf-8-sig"), SavedReview, REVIEW_FORMAT, shown_as)
    except (ValueError, RecursionError) as error:
        cure = "Save it again from the site's basket, and do not edit it."
        raise Refusal.of_file(shown_as, f"is not a review that the site saved ({error}). {cure}") from error


def import_reviews(history: History, paths: Sequence[Path], *, push: bool) -> list[TakenIn]:
    """A file that cannot be read refuses them all. A choice that cannot be recorded holds up no other."""
    reviews = [decode_review(read_bytes(path, str(path), limits.REVIEW_BYTES), str(path)) for path in paths]
    history.store.branch.check_can_record(and_push=push)
    taken = [take_in(history, review) for review in reviews]
    if reviewers := dict.fromkeys(one.reviewer for one in taken if one.is_new):
        history.store.commit_records(commit_subject(list(reviewers)))
    if push:
        history.store.push()
    return taken


def commit_subject(reviewers: Sequence[str]) -> str:
    return f"Record the verdicts and labels that {listed(reviewers)} gave on the site"


def take_in(history: History, review: SavedReview) -> TakenIn:
    """Adds what the record lacks of a review, and commits nothing."""
    intake = _Intake(history, review)
    for choice in {choice.id: choice for choice in review.choices}.values():
        try:
            intake.take(choice)
        except Refusal as refusal:
            intake.taken.problems[choice.id] = str(refusal)
    history.verdicts.add(intake.verdicts)
    history.labels.add(intake.labels)
    return intake.taken


class _Intake:
    def __init__(self, history: History, review: SavedReview) -> None:
        self._history, self._labeller = history, Labeller(history)
        self._run = cache(self._load)
        self.taken = TakenIn(review.reviewer.strip())
        self.verdicts: list[VerdictEvent] = []
        self.labels: list[GivenLabel] = []
        # A choice counts from when it was made. By a clock that is ahead, it would override later corrections.
        now = datetime.now(UTC)
        self._clock_lead = max([timedelta(), *(choice.at - now for choice in review.choices)])

    def take(self, choice: VerdictChoice | LabelChoice) -> None:
        try:
            at = (choice.at - self._clock_lead).astimezone(UTC)
        except OverflowError as error:
            raise Refusal("The time of a choice is out of range. Save the review again from the site.") from error
        facts = {"reviewer": self.taken.reviewer, "at": at, "choice": choice.id}
        if isinstance(choice, VerdictChoice):
            self._take_verdict(choice, facts)
        elif self._is_news(choice, stored := self._history.labels.of_figure(choice.figure)):
            label = _stored_as(choice, stored) or self._labeller.label_for(choice.figure, choice.status, **facts)
            self.labels.append(self._counted(choice, label))

    def _take_verdict(self, choice: VerdictChoice, facts: dict[str, Any]) -> None:
        run, names = self._run(choice.run)
        subject = names.find(choice.name)
        if not self._is_news(choice, stored := self._history.verdicts.of_figure(run.plan.judged(subject))):
            return
        if not (verdict := _stored_as(choice, stored)):
            if choice.agree == bool(choice.category) or (choice.agree and choice.status):
                raise Refusal(f"The choice on {choice.name} is neither an Agree nor a Disagree. Make it again.")
            judgment = Judgment(choice.agree, (choice.name,), choice.category, choice.status, choice.note or None)
            ever_seen = all_ever_seen(run, subject.key)
            saw = marked_among(ever_seen, choice.seen, choice.name, run.plan)
            verdict = verdict_on(self._history, run.plan, subject, saw, judgment, **facts)
            check_is_consistent(verdict, choice.name)
            if not choice.retracted and verdict.saw != ever_seen[-1]:
                self.taken.outdated.append(f"{choice.name} of run {run.plan.id}")
        self.verdicts.append((run.plan, subject, self._counted(choice, verdict)))

    def _is_news(self, choice: PageChoice, stored: Sequence[Verdict | GivenLabel]) -> bool:
        own = [event for event in stored if event.choice == choice.id]
        if own and (not choice.retracted or any(event.retracted for event in own)):
            self.taken.already_there += 1
            return False
        if comment := next((event.comment for event in own if event.comment), None):
            raise Refusal(
                f"A choice that was undone is recorded by a comment on pull request {comment.pull}. "
                "Take it out of that comment."
            )
        return True

    def _counted(self, choice: PageChoice, event: Event) -> Event:
        """A retraction is stored even if it comes first, so that the order of two files does not matter."""
        if choice.retracted:
            self.taken.retracted += 1
            return msgspec.structs.replace(event, version=2, retracted=True)
        self.taken.verdicts += isinstance(event, Verdict)
        self.taken.labels += isinstance(event, GivenLabel)
        return event

    def _load(self, run_id: str) -> tuple[StoredRun, SubjectNames]:
        if not (folder := self._history.store.folder_by_id(run_id)):
            raise Refusal(
                f"This workspace has no run {run_id[:40]}. Use the workspace that the site was built from, or fetch "
                "the run with `qverdict sync`."
            )
        run = self._history.store.load(folder)
        return run, SubjectNames(run_id, run.plan.subjects)


def _stored_as(choice: PageChoice, stored: Sequence[Event]) -> Event | None:
    return next((event for event in stored if event.choice == choice.id), None)
