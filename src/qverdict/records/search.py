"""How one search for a better task.md went. Its proof is an ordinary trial, whose draft has the search's commit."""

from datetime import datetime

import msgspec

from qverdict.records.encoding import FORMAT
from qverdict.records.model_config import ModelConfig


class Standing(msgspec.Struct, frozen=True, kw_only=True):
    """How one version of task.md did on the studied figures, by first answers."""

    right: int
    false_accepts: int
    fixed: int  # against the version that the search started from
    broke: int
    penalty: int  # the weighted mistakes, by which versions are ranked


class CandidateEdit(msgspec.Struct, frozen=True, kw_only=True):
    """One version of task.md that the search held. Number 0 is the one that it started from."""

    number: int
    round: int = 0
    parent: int | None = None
    why: str = ""  # in the editor's words
    removed: str = ""  # the lines of number 0 that it lacks
    added: str = ""  # and its own new ones
    standing: Standing | None = None
    rejected: str | None = None  # why it was not scored
    same_as: int | None = None  # the earlier candidate that has the very same text

    @property
    def diff(self) -> str:
        return as_diff(self.removed, self.added)


def as_diff(removed: str, added: str) -> str:
    sides = (("-", removed), ("+", added))
    return "\n".join(f"{sign} {line}" for sign, lines in sides for line in lines.splitlines())


class DoubtedLabel(msgspec.Struct, frozen=True):
    """A label for a person to check."""

    result_id: str
    label: str | None
    why: str


class Search(msgspec.Struct, frozen=True, kw_only=True):
    """One search: its models, every candidate, and the one that was put to the proof."""

    format: int = FORMAT
    id: str
    created_at: datetime
    qverdict: str
    task: str
    knowledge_version: str  # that it started from
    judge: ModelConfig
    editor: ModelConfig
    studied: int  # labelled figures that candidates were scored on
    held_out: int
    near_copies: int  # of held-out figures, and so kept from the search too
    calls: int  # of the search, with those that a stored reply answered
    candidates: list[CandidateEdit]
    seen: list[str]  # the results whose figure or notes the editor was shown
    doubts: list[DoubtedLabel]
    newly_accepted: list[str] = []  # the studied results that the best candidate makes false accepts of
    # These three are None where no candidate beat the start. The branch is made only if the proof passes.
    best: int | None = None
    branch: str | None = None
    commit: str | None = None
