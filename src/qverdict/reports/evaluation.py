"""An evaluation: what a run's answers, and today's labels and verdicts, say about one task result."""

from datetime import datetime
from typing import Any, Literal

import msgspec

from qverdict.core.targets import Target
from qverdict.core.vocabulary import Fit, Outcome
from qverdict.questions.table import (
    ANSWER_FIELDS,
)
from qverdict.records.knowledge import NextAction
from qverdict.records.run import PlannerTrace, ToolUse
from qverdict.records.task_result import Figure, Label
from qverdict.reports.consensus import VerdictWithStanding
from qverdict.reports.parameter_checks import ParameterCheck

EvaluationState = Literal["pending", "complete", "incomplete", "failed", "cancelled", "interrupted"]


class TokenUse(msgspec.Struct, frozen=True):
    """How much of the context window one evaluation's calls took."""

    largest_prompt: int | None
    context_fill: float | None
    near_limit: bool


class PlannerSummary(msgspec.Struct, frozen=True):
    """What Copilot's planner did for one evaluation."""

    model: str
    tool_calls: list[ToolUse]
    answer: str | None
    problem: str | None
    seconds: float
    tokens: int

    @classmethod
    def of(cls, model: str, trace: PlannerTrace) -> "PlannerSummary":
        tokens = trace.input_tokens + trace.output_tokens
        return cls(model, trace.tool_calls, trace.answer, trace.problem, trace.seconds, tokens)

    def __str__(self) -> str:
        calls = ", ".join(
            f"{call.name}({call.arguments if call.arguments != '{}' else ''})" for call in self.tool_calls
        )
        said = "\n".join(filter(None, [self.answer, self.problem and f"Problem: {self.problem}"]))
        return (
            f"{self.model}, {self.seconds:.1f} s, {self.tokens:,} tokens. Called: {calls or 'no tool'}\n{said}".strip()
        )


class SecondOpinion(msgspec.Struct, frozen=True):
    """The learned judge's status for a figure to which a run gave another."""

    status: str
    reason: str

    def __str__(self) -> str:
        return f"The learned judge says {self.status}. {self.reason}"


class Evaluation(msgspec.Struct, frozen=True, kw_only=True):
    """What a run's answers say about one task result, with its label and verdicts."""

    target: str
    key: str  # the same, unless the run has several results of the target
    name: str  # what commands and comments take for it
    result_id: str
    chip: str
    finished_at: datetime | None
    held_out: bool
    state: EvaluationState
    figure: Figure
    panel: str | None  # the only part of it that was judged
    reading: Any
    outcome: Outcome | None
    outcome_reason: str | None
    significance: str | None
    fit: Fit | None
    fit_reason: str | None
    parameters: dict[str, Any] | None
    parameter_checks: list[ParameterCheck]
    status: str | None
    suggested_range: str | None
    notes: str | None
    success: bool | None
    next_action: NextAction | None
    questions: list[str]  # those that the run requires, and any others that it shows a stored answer to
    missing: list[str]
    problems: dict[str, str]  # why each missing answer is missing
    unanswered: list[str]  # the missing answers that got no reply, or one that the server spoilt
    reused_from: dict[str, str]
    flipped: list[str]  # the decisions that differ between repeats
    rechecks: dict[str, list[Any]]  # by field: what a trial got when it asked afresh, with null for a missing answer
    contradictions: list[str]  # among its own answers; each is a warning too
    reference_used: bool
    examples_used: int
    is_example: bool
    label: Label | None
    relabelled_from: str | None  # the status that `label` has overridden
    unknown_label: str | None  # a status in result.json that this run's task lacks; `label` leaves it out
    warnings: list[str]
    tokens: TokenUse
    seen: str  # a hash of its answers; a verdict on `NAME@SEEN` is on these, whatever has been added since
    verdict: VerdictWithStanding | None  # the most recent current one
    verdicts: list[VerdictWithStanding]  # the whole history, newest first
    reviewed_status: str | None  # from people's labels of this figure, and their verdicts in any run
    disputed: bool
    planner: PlannerSummary | None
    second_opinion: SecondOpinion | None = None  # see `with_second_opinions`

    @property
    def title(self) -> str:
        label = Target(self.target).label
        return label if self.name == label else f"{label} ({self.name})"

    @property
    def has_answers(self) -> bool:
        return any(getattr(self, name) is not None for name in ANSWER_FIELDS)

    @property
    def needs_attention(self) -> bool:
        return self.state != "complete" or not self.success or bool(self.warnings or self.second_opinion)
