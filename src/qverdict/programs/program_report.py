"""One model on one task set. A report ranks nothing."""

from datetime import datetime
from typing import Self, get_args

import msgspec

from qverdict.programs.energy import Energy
from qverdict.programs.findings import Level, ProgramScore
from qverdict.programs.harness_files import HarnessFile
from qverdict.programs.jobs import Form


class ProgramAttempt(ProgramScore, frozen=True, kw_only=True):
    """One answer to a task, with its score."""

    prompt: str
    answer: str
    served_model: str | None
    input_tokens: int | None
    output_tokens: int | None
    model_seconds: float
    scoring_seconds: float


class TaskOutcome(msgspec.Struct, frozen=True, kw_only=True):
    """How a model did on one task, as its last attempt left it."""

    id: str
    reads: bool
    level: Level | None  # None where no answer came
    solved: bool
    error: str | None  # why a request got no answer
    attempts: list[ProgramAttempt]

    @classmethod
    def of(cls, task_id: str, attempts: list[ProgramAttempt], error: str | None) -> Self:
        last = attempts[-1] if attempts else None
        return cls(
            id=task_id,
            reads=bool(last and last.reads),
            level=last.level if last else None,
            solved=bool(last and last.solved),
            error=error,
            attempts=attempts,
        )


class FirstTry(msgspec.Struct, frozen=True):
    """How many tasks were read and solved before any repair."""

    reads: int
    solved: int


class ProgramTotals(msgspec.Struct, frozen=True, kw_only=True):
    """The sums over all tasks of a report."""

    tasks: int
    reads: int
    solved: int
    joules_per_solved: float | None
    first_try: FirstTry
    unfinished: int
    levels: dict[Level, int]
    input_tokens: int | None
    output_tokens: int | None
    model_seconds: float
    scoring_seconds: float


class ProgramSettings(msgspec.Struct, frozen=True, kw_only=True):
    """The model and the options of a report."""

    model: str
    endpoint: str
    max_output_tokens: int
    task_set: str
    task_set_sha256: str
    form: Form
    repair: int
    system_prompt: str


class ProgramReport(HarnessFile, kw_only=True, tag="qverdict.programs.report"):
    """The file that `programs run` writes."""

    made_by = "qverdict programs run"

    started_at: datetime
    versions: dict[str, str]
    settings: ProgramSettings
    totals: ProgramTotals
    energy: Energy
    tasks: list[TaskOutcome]


def add_up(results: list[TaskOutcome], energy: Energy) -> ProgramTotals:
    attempts = [attempt for result in results for attempt in result.attempts]
    first = [result.attempts[0] for result in results if result.attempts]
    solved = sum(result.solved for result in results)
    return ProgramTotals(
        tasks=len(results),
        reads=sum(result.reads for result in results),
        solved=solved,
        joules_per_solved=energy.joules / solved if energy.joules is not None and solved else None,
        first_try=FirstTry(sum(attempt.reads for attempt in first), sum(attempt.solved for attempt in first)),
        unfinished=sum(result.error is not None for result in results),
        levels={level: sum(result.level == level for result in results) for level in get_args(Level)},
        input_tokens=known_total([attempt.input_tokens for attempt in attempts]),
        output_tokens=known_total([attempt.output_tokens for attempt in attempts]),
        model_seconds=round(sum(attempt.model_seconds for attempt in attempts), 3),
        scoring_seconds=round(sum(attempt.scoring_seconds for attempt in attempts), 3),
    )


def known_total(counts: list[int | None]) -> int | None:
    """The sum of some counts, or None unless the server gave every one."""
    return None if None in counts else sum(filter(None, counts))
