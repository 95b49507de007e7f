"""The search. Each round asks for a few edits of the best version so far, side by side, and scores them all at once."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import NamedTuple, Protocol

from qverdict.core.hashing import sha256
from qverdict.core.vocabulary import SUCCESS
from qverdict.records.search import Standing

ROUNDS = 3
TRIES = 2  # of one call whose reply is missing or cannot be used
MOST_SHOWN = 20
_MOST_IN_A_ROUND = 4
MOST_EDITOR_CALLS = ROUNDS * _MOST_IN_A_ROUND * TRIES
# Any other mistake costs 1. The gate refuses a false accept that an edit adds, so that costs most.
_FALSE_ACCEPT, _NEW_FALSE_ACCEPT = 3, 5


class Ruling(NamedTuple):
    """What the judge said of one figure."""

    status: str | None  # None where it gave no readable answer
    is_right: bool
    reason: str = ""


Rulings = Mapping[str, Ruling]  # by the figure's key


@dataclass(frozen=True)
class Proposal:
    """What came of one call of the editor."""

    text: str = ""
    why: str = ""
    rejected: str | None = None
    shown: Sequence[str] = ()  # the keys of the figures that it saw
    doubted: Mapping[str, str] = field(default_factory=dict)  # those whose label it takes for a slip, and why


@dataclass(frozen=True)
class Wording:
    """A task.md that the search holds."""

    number: int
    round: int
    parent: int | None
    proposal: Proposal
    rulings: Rulings  # none if it was rejected


@dataclass(frozen=True)
class Brief:
    """What one call of the editor is about."""

    turn: int  # within its round
    parent: Wording
    shown: list[str]  # the figures' keys, the most telling first


class SearchModels(Protocol):
    """The judge and the editor, with the calls that are left for them."""

    @property
    def calls_left(self) -> int: ...

    def judge(self, texts: Sequence[str]) -> list[Rulings]:
        """Asks the status of every figure under each of these versions."""

    def edit(self, briefs: Sequence[Brief], climb: "Climb") -> list[Proposal]: ...


class Climb:
    """The versions so far, from the one that the search started with, and how they rank."""

    def __init__(self, labels: Mapping[str, str], text: str, rulings: Rulings) -> None:
        self.labels = labels
        self.versions = [Wording(0, 0, None, Proposal(text), rulings)]

    @property
    def best(self) -> Wording:
        """Of equals, the start, and else the shortest."""
        scored = (version for version in self.versions if version.rulings)
        return min(scored, key=lambda v: (self.standing(v).penalty, bool(v.number), len(v.proposal.text)))

    @property
    def doubted(self) -> dict[str, str]:
        """The labels that the editor took for slips every time that it saw them."""
        proposals = [version.proposal for version in self.versions]
        shown = Counter(key for proposal in proposals for key in proposal.shown)
        doubts = Counter(key for proposal in proposals for key in proposal.doubted)
        return {key: why for p in proposals for key, why in p.doubted.items() if doubts[key] == shown[key]}

    def standing(self, version: Wording) -> Standing:
        before, now, doubted = self.versions[0].rulings, version.rulings, self.doubted
        changes = Counter((before[key].is_right, now[key].is_right) for key in self.labels)
        # Following a doubted label earns nothing, so that no edit wins by bending to one.
        costs = (max(self._cost(key, now), self._cost(key, before) * (key in doubted)) for key in self.labels)
        return Standing(
            right=sum(ruling.is_right for ruling in now.values()),
            false_accepts=sum(ruling.status == SUCCESS and not ruling.is_right for ruling in now.values()),
            fixed=changes[False, True],
            broke=changes[True, False],
            penalty=sum(costs),
        )

    def mistakes(self, version: Wording) -> dict[tuple[str, str], list[str]]:
        """By the label and the answer, the costliest group first. Doubted labels are left out."""
        groups: dict[tuple[str, str], list[str]] = {}
        doubted = self.doubted
        for key, ruling in version.rulings.items():
            if ruling.status and not ruling.is_right and key not in doubted:
                groups.setdefault((self.labels[key], ruling.status), []).append(key)
        return dict(sorted(groups.items(), key=lambda g: -sum(self._cost(key, version.rulings) for key in g[1])))

    def brief(self, turn: int) -> Brief:
        """Mistakes from each group in turn, and after every second one a figure that is judged rightly."""
        parent, start = self.best, self.versions[0].rulings
        groups = self.mistakes(parent)

        def draw(key: str) -> str:
            return sha256(f"{len(self.versions)} {turn} {key}".encode())

        # What an earlier edit broke comes first.
        wrong = _in_turn([sorted(keys, key=lambda k: (not start[k].is_right, draw(k))) for keys in groups.values()])
        right = sorted((key for key, ruling in parent.rulings.items() if ruling.is_right), key=draw)
        confused = dict.fromkeys(status for group in groups for status in reversed(group))
        beside = _in_turn([[key for key in right if self.labels[key] == status] for status in confused])
        return Brief(turn, parent, _in_turn([wrong[::2], beside, wrong[1::2]])[:MOST_SHOWN])

    def newly_accepted(self, version: Wording) -> list[str]:
        """The false accepts that a version adds."""
        return [key for key in self.labels if self._cost(key, version.rulings) == _NEW_FALSE_ACCEPT]

    def _cost(self, key: str, rulings: Rulings) -> int:
        """A missing answer costs what the worst would have."""
        if rulings[key].is_right:
            return 0
        if self.labels[key] == SUCCESS or rulings[key].status not in (SUCCESS, None):
            return 1
        is_new = rulings[key].status == SUCCESS and self.versions[0].rulings[key].status not in (SUCCESS, None)
        return _NEW_FALSE_ACCEPT if is_new else _FALSE_ACCEPT


def search_edits(
    labels: Mapping[str, str],
    text: str,
    models: SearchModels,
    see_round: Callable[[Climb], None] = lambda _: None,
) -> Climb:
    """Spreads the calls over the rounds. Stops early if no mistake is left."""
    climb = Climb(labels, text, models.judge([text])[0])
    see_round(climb)
    for number in range(1, ROUNDS + 1):
        affordable = models.calls_left // (len(labels) + TRIES)
        count = min(_MOST_IN_A_ROUND, math.ceil(affordable / (ROUNDS + 1 - number)))
        parent = climb.best
        if not count or not climb.mistakes(parent):
            break
        proposals = models.edit([climb.brief(turn) for turn in range(count)], climb)
        known = {version.proposal.text: version.rulings for version in climb.versions if version.rulings}
        new = list(dict.fromkeys(p.text for p in proposals if not p.rejected and p.text not in known))
        known |= zip(new, models.judge(new), strict=True)
        for proposal in proposals:
            rulings = {} if proposal.rejected else known[proposal.text]
            climb.versions.append(Wording(len(climb.versions), number, parent.number, proposal, rulings))
        see_round(climb)
    return climb


def _in_turn(lists: Sequence[Sequence[str]]) -> list[str]:
    return [key for key in chain.from_iterable(zip_longest(*lists)) if key is not None]
