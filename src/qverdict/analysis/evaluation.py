"""What the answers about one task result add up to."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import msgspec

from qverdict.analysis.parameters import ParameterCheck
from qverdict.analysis.verdicts import ShownVerdict
from qverdict.figures import Figure
from qverdict.knowledge.records import NextAction
from qverdict.protocol import questions
from qverdict.store.records import Answer, Ending, Planning, ToolUse
from qverdict.task_results.records import Label
from qverdict.vocabulary import Fit, Outcome

EvaluationState = Literal["pending", "complete", "incomplete", "failed", "cancelled", "interrupted"]

NEAR_LIMIT = 0.9
# field -> the question that answers it, and the key in that answer's value
DECISIONS = {
    "status": (questions.DIAGNOSIS, "status"),
    "outcome": (questions.OUTCOME, "classification"),
    "fit": (questions.FIT, "assessment"),
}


class Tokens(msgspec.Struct, frozen=True):
    largest_prompt: int | None
    context_fill: float | None
    near_limit: bool


class ShownPlanning(msgspec.Struct, frozen=True):
    model: str
    tool_calls: list[ToolUse]
    answer: str | None
    problem: str | None
    seconds: float
    tokens: int

    @classmethod
    def of(cls, model: str, planning: Planning) -> "ShownPlanning":
        tokens = planning.input_tokens + planning.output_tokens
        return cls(model, planning.tool_calls, planning.answer, planning.problem, planning.seconds, tokens)

    def __str__(self) -> str:
        calls = ", ".join(
            f"{call.name}({call.arguments if call.arguments != '{}' else ''})" for call in self.tool_calls
        )
        said = "\n".join(filter(None, [self.answer, self.problem and f"Problem: {self.problem}"]))
        return (
            f"{self.model}, {self.seconds:.1f} s, {self.tokens:,} tokens. Called: {calls or 'no tool'}\n{said}".strip()
        )


class Evaluation(msgspec.Struct, frozen=True, kw_only=True):
    target: str
    result_id: str
    state: EvaluationState
    figure: Figure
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
    missing: list[str]
    problems: dict[str, str]  # why each missing answer is missing
    unanswered: list[str]  # the missing answers that got no reply at all
    reused_from: dict[str, str]
    flipped: list[str]  # the decisions that differ between repeats
    reference_used: bool
    examples_used: int
    is_example: bool
    label: Label | None
    warnings: list[str]
    tokens: Tokens
    verdict: ShownVerdict | None  # the most recent current one
    verdicts: list[ShownVerdict]  # the whole history, newest first
    reviewed_status: str | None  # from the reviews of this figure in any run
    disputed: bool
    planner: ShownPlanning | None

    @property
    def needs_attention(self) -> bool:
        return self.state != "complete" or not self.success or bool(self.warnings)


def state_of(answers: Sequence[Answer | None], last_ending: Ending | None) -> EvaluationState:
    """From the six current answers, and how the last attempt that covered this target ended."""
    if all(answer and not answer.problem for answer in answers):
        return "complete"
    if last_ending is None or last_ending == "running":
        return "pending"
    if last_ending != "finished" and not all(answers):
        return last_ending
    return "incomplete" if any(answer and answer.reply for answer in answers) else "failed"


def field_of(values: Mapping[str, Any], question: str, key: str) -> Any:
    value = values.get(question)
    return value.get(key) if isinstance(value, dict) else None


def flipped_decisions(repeats: Sequence[Mapping[str, Any]]) -> list[str]:
    return [
        name
        for name, where in DECISIONS.items()
        if len({str(found) for values in repeats if (found := field_of(values, *where))}) > 1
    ]


def tokens_of(answers: Sequence[Answer | None], context_window: int | None) -> Tokens:
    counts = [
        (answer.reply.input_tokens, answer.reply.output_tokens or 0)
        for answer in answers
        if answer and answer.reply and answer.reply.input_tokens
    ]
    if not counts:
        return Tokens(None, None, False)
    fill = min(1.0, max(map(sum, counts)) / context_window) if context_window else None
    return Tokens(max(counts)[0], fill, fill is not None and fill >= NEAR_LIMIT)
