"""How `improve` shares out its calls."""

from dataclasses import dataclass

from qverdict.core.errors import Refusal
from qverdict.improving.rounds import TRIES
from qverdict.improving.split import FEWEST_STUDIED, Split
from qverdict.runner.trial_rounds import RECHECKS

CALLS_FOR_EACH_LABEL = 5
# To score the start and one candidate.
_LEAST_SEARCH = 2 * FEWEST_STUDIED + TRIES


@dataclass(frozen=True)
class CallBudget:
    """The most calls that each part may make, and how many figures that lets the search study."""

    studied: int
    search: int
    proof: int
    total: int  # what is over is for the proof's repeats

    @classmethod
    def of(cls, split: Split, max_calls: int | None) -> "CallBudget":
        """A low limit buys fewer candidates, and then fewer studied figures."""
        proof = 2 * len(split.held_out)
        search, repeats = CALLS_FOR_EACH_LABEL * split.labelled - proof, RECHECKS * proof
        total = search + proof + repeats if max_calls is None else max_calls
        # Enough for half of the held-out decisions to change.
        reserved = proof + repeats // 2
        if total < (least := _LEAST_SEARCH + reserved):
            raise Refusal(
                f"--max-calls {total} is too few: {reserved:,} are kept for the proof on {len(split.held_out):,} "
                f"held-out figures. Pass at least {least:,}, or leave it out for a full search."
            )
        search = max(_LEAST_SEARCH, min(search, total - reserved))
        studied = min(len(split.studied), max(FEWEST_STUDIED, (search - 2 * TRIES) // 3))
        return cls(studied, search, proof, total)
