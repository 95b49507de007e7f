"""How an evaluation looks at a glance: its tone, what is flagged beside its status, and its place in the order."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from qverdict.core.vocabulary import SUCCESS
from qverdict.reports.evaluation import Evaluation

Tone = Literal["good", "bad", "unknown", "plain"]

_STATES = {"pending": "on its way", "failed": "no answer"}


class Flag(NamedTuple):
    """A few words on why a status cannot simply be taken as it stands."""

    words: str
    tone: Tone = "unknown"


@dataclass(frozen=True)
class Appearance:
    """One evaluation at a glance. Only a success with no flag has the tone `good`."""

    tone: Tone
    flags: list[Flag]
    is_false_accept: bool
    urgency: tuple[bool, ...]  # the least comes first


def appearance_of(evaluation: Evaluation) -> Appearance:
    said_by_people = (evaluation.label and evaluation.label.status, evaluation.reviewed_status)
    other = next((said for said in said_by_people if said and said != evaluation.status), None)
    is_false_accept = bool(other and evaluation.status == SUCCESS)
    flags = _flags(evaluation, other if evaluation.status else None)
    is_bad = is_false_accept or evaluation.success is False
    tone: Tone = "bad" if is_bad else "good" if evaluation.success and not flags else "unknown"
    may_be_bad = is_bad or bool(evaluation.contradictions)
    is_undisputed = not evaluation.second_opinion
    urgency = (not is_false_accept, evaluation.state == "complete", is_undisputed, not may_be_bad, tone == "good")
    return Appearance(tone, flags, is_false_accept, urgency)


def _flags(evaluation: Evaluation, other_status: str | None) -> list[Flag]:
    by_people = f"labelled {other_status}"
    is_objected_to = evaluation.verdict and not evaluation.verdict.agree
    possible = {
        Flag(f"false accept: {by_people}", "bad") if evaluation.success else Flag(by_people): other_status,
        Flag("reviewers differ" if evaluation.disputed else "a reviewer disagrees"): (
            evaluation.disputed or (is_objected_to and not other_status)
        ),
        Flag(_STATES.get(evaluation.state, evaluation.state)): evaluation.state != "complete",
        Flag("answers contradict"): evaluation.contradictions,
        Flag("the learned judge differs"): evaluation.second_opinion,
        Flag("near the token limit"): evaluation.tokens.near_limit,
        Flag("value differs from the fit"): any(check.matches_fitted is False for check in evaluation.parameter_checks),
        Flag("varies between repeats"): evaluation.flipped,
    }
    flags = [flag for flag, applies in possible.items() if applies]
    return flags or ([Flag("has a warning")] if evaluation.warnings else [])
