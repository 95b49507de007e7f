"""Answers about one figure that cannot all be true. Each question is asked alone, so a model can give them."""

from qverdict.core.vocabulary import SUCCESS, Fit, Outcome

# A task's own failure, such as a clean decay that is too short, can rightly have the expected outcome and a reliable
# fit. These say in their names that the outcome is another.
_NEVER_EXPECTED = ("NO_SIGNAL", "SUBOPTIMAL", "ANOMALOUS")


def contradictions(status: str | None, outcome: Outcome | None, fit: Fit | None) -> list[str]:
    """A sentence for each. SUCCESS with no fit is none, since many good plots have no fit."""
    pairs = {
        f"the status is {status}, but the outcome is {outcome}": (
            (status == SUCCESS and outcome not in (None, "expected"))
            or (status in _NEVER_EXPECTED and outcome == "expected")
        ),
        f"the status is {status}, but the fit is {fit}": (
            (status, fit) in ((SUCCESS, "unreliable"), ("NO_SIGNAL", "reliable"))
        ),
        "the outcome is apparatus, which means no signal, but the fit is reliable": (
            (outcome, fit) == ("apparatus", "reliable")
        ),
    }
    return [f"The answers contradict each other: {pair}." for pair, holds in pairs.items() if holds]
