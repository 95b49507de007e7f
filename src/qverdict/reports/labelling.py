"""A figure's label today, from result.json, from the labels that people gave, and from their verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import asdict, replace

from qverdict.core.vocabulary import Category
from qverdict.records.knowledge import StatusNames
from qverdict.records.task_result import Label
from qverdict.records.verdict import GivenLabel, Verdict
from qverdict.reports.consensus import latest_versions

LABEL_SOURCES = ("results", "reviews")
# A Disagree of any other category says nothing of the status, unless it gives one.
AGAINST_THE_STATUS: tuple[Category, ...] = ("diagnosis", "insufficient-evidence")


class ReviewedLabel(Label, frozen=True):
    """A label whose author saw the model's answer first. Any other is blind."""


@dataclass(frozen=True)
class LabelEvidence:
    """All that has been said of one figure."""

    in_file: Label | None
    verdicts: Sequence[Verdict]  # in any run
    given: Sequence[GivenLabel]

    @property
    def events(self) -> list[Verdict | GivenLabel]:
        """The last version of each verdict and label, unless it was taken back."""
        latest: list[Verdict | GivenLabel] = [*latest_versions(self.verdicts), *latest_versions(self.given)]
        return [event for event in latest if not event.retracted]


@dataclass(frozen=True)
class SettledLabel:
    """What the evidence on one figure comes to."""

    label: Label | None
    unknown_status: str | None = None  # one in result.json that the task lacks; as a typo, it makes any answer wrong
    reviewed_status: str | None = None  # by people's labels and verdicts alone
    is_disputed: bool = False
    overruled: str | None = None  # a status that a reviewer agreed with, and that is not the label
    relabelled_from: str | None = None  # the status that a given label overrides

    def status_not_among(self, codes: Sequence[str]) -> str | None:
        """The label's status if it is none of these, unless it is marked as one that a draft will add."""
        label = self.label
        return label.status if label and not label.new_status and label.status not in codes else None


def label_source(label: Label | None) -> str | None:
    if not (label and label.status):
        return None
    return "reviews" if isinstance(label, ReviewedLabel) else "results"


def cure_for_lost_status(status: str) -> str:
    """For labels of a status that the knowledge does not offer."""
    return (
        f"If the status has a new name, put `renamed_statuses: {{{status}: NEW_CODE}}` in the front matter of task.md. "
        "Otherwise relabel with `qverdict label`."
    )


def settle(evidence: LabelEvidence, names: StatusNames) -> SettledLabel:
    """A given label comes first, then result.json's status, then the verdicts'. Each is put as `names` has it."""
    in_file, said = evidence.in_file, evidence.events
    if not (in_file or said):
        return SettledLabel(None)
    names = names.knowing({old: new for event in said for old, new in event.renamed.items()})
    rest = in_file or Label()
    filed = names.offered_as(in_file.status) if in_file and in_file.status else None
    by_reviews, is_disputed, last_word = _by_verdicts(evidence.verdicts, names)

    given = next((event for event in reversed(said) if isinstance(event, GivenLabel)), None)
    if given and filed in (None, given.replaces and names.offered_as(given.replaces)):
        status = names.offered_as(given.status)
        is_reviewed_since = any(verdict.at > given.at for verdict in evidence.verdicts)
        earlier = [names.offered_as(event.status) for event in said if isinstance(event, GivenLabel)]
        before = next((other for other in (filed, by_reviews, *earlier) if other not in (None, status)), None)
        # The outcome and the fit in result.json went with its status.
        parts = replace(rest, outcome=None, fit=None) if filed not in (None, status) else rest
        label = replace(parts, status=status, source=f"label by {given.reviewer}")
        label = ReviewedLabel(**asdict(label)) if given.saw_answer else label
        overruled = last_word if is_reviewed_since and last_word != status else None
        return SettledLabel(label, reviewed_status=status, overruled=overruled, relabelled_from=before)
    if in_file and filed and (in_file.new_status or filed in names.codes):
        overruled = by_reviews if by_reviews != filed else None
        return SettledLabel(replace(rest, status=filed), None, by_reviews, is_disputed, overruled)
    if by_reviews:
        label = ReviewedLabel(**asdict(replace(rest, status=by_reviews, source="reviews")))
        return SettledLabel(label, filed, by_reviews, overruled=last_word if last_word != by_reviews else None)
    has_other_parts = rest.outcome or rest.fit or rest.parameters
    return SettledLabel(replace(rest, status=None) if has_other_parts else None, filed, is_disputed=is_disputed)


def _by_verdicts(verdicts: Sequence[Verdict], names: StatusNames) -> tuple[str | None, bool, str | None]:
    """The status that verdicts give, whether reviewers are in conflict, and the status that was last claimed."""
    claims: dict[str, tuple[str, str]] = {}  # by reviewer: the status, and the run that it was claimed on
    denials: set[tuple[str, str | None]] = set()
    last_word = None
    for event in (event for event in latest_versions(verdicts) if not event.retracted):
        reviewer, seen = event.reviewer.casefold(), event.saw.status and names.offered_as(event.saw.status)
        if claimed := seen if event.agree else event.status and names.offered_as(event.status):
            last_word = claimed
            status, run = claims.get(reviewer, (claimed, event.run))
            # To agree with another run's answer is too easy a way to change one's label. Format 1 allowed it.
            may_change_it = not event.agree or run == event.run or event.format == 1
            if may_change_it or (reviewer, status) in denials or status == claimed:
                claims[reviewer] = (claimed, event.run)
                denials.discard((reviewer, claimed))
        elif event.category in AGAINST_THE_STATUS:
            denials.add((reviewer, seen))
    statuses = {status for reviewer, (status, _) in claims.items() if (reviewer, status) not in denials}
    if len(statuses) > 1 or statuses & {status for _, status in denials}:
        return None, True, last_word
    return next(iter(statuses), None), False, last_word
