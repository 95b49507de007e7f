"""What the engine finds out about an answer: its diagnostics and its score."""

from enum import StrEnum
from typing import Literal, get_args

import msgspec

_LONGEST_MESSAGE = 300

Level = Literal["refused", "parsed", "executed", "evidence", "proof"]


class Code(StrEnum):
    """The kind of a diagnostic. A code never changes its meaning, and is never used again."""

    NO_PROGRAM = "A001"
    SEVERAL_PROGRAMS = "A002"
    CUT_OFF = "A003"

    BAD_CALL = "L001"
    MISSING_CALL = "L002"
    FALSE_CLAIM = "L003"
    OWN_VERDICT_FAILS = "L004"

    SYNTAX = "Q001"
    UNKNOWN_NAME = "Q002"
    MISUSE = "Q003"
    UNSUPPORTED = "Q004"
    INCLUDE = "Q005"

    TOO_LONG = "R001"
    TOO_WIDE = "R002"
    TOO_MANY_STEPS = "R003"
    TOO_DEEP = "R004"
    OUT_OF_TIME = "R005"
    OUT_OF_MEMORY = "R006"
    TOO_LARGE_TO_RUN = "R007"
    ENGINE_STOPPED = "R008"

    WRONG_SHAPE = "V001"
    INTENT_FAILS = "V002"


class Diagnostic(msgspec.Struct, frozen=True):
    """One thing that is wrong with an answer, and its line."""

    code: Code
    line: int  # of the answer, from 1
    message: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.message} [{self.code}]"


class Fault(Exception):
    """A problem that stops the work on one answer. Whoever knows the line fills it in on the way up."""

    def __init__(self, code: Code, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.code, self.line = code, line

    def diagnostic(self, lines_before: int = 0) -> Diagnostic:
        return Diagnostic(self.code, lines_before + (self.line or 1), str(self)[:_LONGEST_MESSAGE])


class IntentCheck(msgspec.Struct, frozen=True):
    """Whether a program meets one intent."""

    intent: str
    level: Level  # how far checking went, not whether it passed
    holds: bool
    statement: str
    fidelity: float | None = None
    fidelity_under_noise: float | None = None


class ProgramScore(msgspec.Struct, frozen=True, kw_only=True):
    """All that the engine found out about one answer."""

    reads: bool
    level: Level
    solved: bool = False
    diagnostics: list[Diagnostic] = []
    circuit: str | None = None
    sample: dict[str, int] | None = None
    verdicts: list[IntentCheck] = []
    seal: str | None = None


def refused(diagnostic: Diagnostic) -> ProgramScore:
    return ProgramScore(reads=False, level="refused", diagnostics=[diagnostic])


def weakest(verdicts: list[IntentCheck]) -> Level:
    return min((verdict.level for verdict in verdicts), key=get_args(Level).index)
