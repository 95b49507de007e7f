"""One model on one task set. A report ranks nothing."""

from datetime import datetime
from typing import Self, get_args

import msgspec

from qverdict.programs.documents import Document
from qverdict.programs.energy.meter import Energy
from qverdict.programs.jobs import Form
from qverdict.programs.scores import Level, Score


class Attempt(Score, frozen=True, kw_only=True):
    prompt: str
    answer: str
    served_model: str | None
    input_tokens: int | None
    output_tokens: int | None
    model_seconds: float
    scoring_seconds: float


class TaskResult(msgspec.Struct, frozen=True, kw_only=True):
    """As the last attempt left it."""

    id: str
    reads: bool
    level: Level | None  # None where no answer came
    solved: bool
    error: str | None  # why a request got no answer
    attempts: list[Attempt]

    @classmethod
    def of(cls, task_id: str, attempts: list[Attempt], error: str | None) -> Self:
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
    reads: int
    solved: int


class Totals(msgspec.Struct, frozen=True, kw_only=True):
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


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    model: str
    endpoint: str
    max_output_tokens: int
    task_set: str
    task_set_sha256: str
    form: Form
    repair: int
    system_prompt: str


class Report(Document, kw_only=True, tag="qverdict.programs.report"):
    made_by = "qverdict programs run"

    started_at: datetime
    versions: dict[str, str]
    settings: Settings
    totals: Totals
    energy: Energy
    tasks: list[TaskResult]


def add_up(results: list[TaskResult], energy: Energy) -> Totals:
    attempts = [attempt for result in results for attempt in result.attempts]
    first = [result.attempts[0] for result in results if result.attempts]
    solved = sum(result.solved for result in results)
    return Totals(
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
    """None unless the server gave every count."""
    return None if None in counts else sum(filter(None, counts))
