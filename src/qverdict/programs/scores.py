"""What the engine finds out about one answer."""

from typing import Literal, get_args

import msgspec

from qverdict.programs.diagnostics import Diagnostic

Level = Literal["refused", "parsed", "executed", "evidence", "proof"]


class Verdict(msgspec.Struct, frozen=True):
    intent: str
    level: Level  # how far checking went, not whether it passed
    holds: bool
    statement: str
    fidelity: float | None = None
    fidelity_under_noise: float | None = None


class Score(msgspec.Struct, frozen=True, kw_only=True):
    reads: bool
    level: Level
    solved: bool = False
    diagnostics: list[Diagnostic] = []
    circuit: str | None = None
    sample: dict[str, int] | None = None
    verdicts: list[Verdict] = []
    seal: str | None = None


def refused(diagnostic: Diagnostic) -> Score:
    return Score(reads=False, level="refused", diagnostics=[diagnostic])


def weakest(verdicts: list[Verdict]) -> Level:
    return min((verdict.level for verdict in verdicts), key=get_args(Level).index)
