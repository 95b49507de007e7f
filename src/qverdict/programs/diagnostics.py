"""What is wrong with an answer. A code never changes its meaning, and is never used again."""

from enum import StrEnum

import msgspec

_LONGEST_MESSAGE = 300


class Code(StrEnum):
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
    code: Code
    line: int  # of the answer, from 1
    message: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.message} [{self.code}]"


class Fault(Exception):
    """Stops the work on one answer. Whoever knows the line fills it in on the way up."""

    def __init__(self, code: Code, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.code, self.line = code, line

    def diagnostic(self, lines_before: int = 0) -> Diagnostic:
        return Diagnostic(self.code, lines_before + (self.line or 1), str(self)[:_LONGEST_MESSAGE])
