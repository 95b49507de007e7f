"""An AI review note on one task result."""

from datetime import datetime
from typing import Literal

import msgspec

from qverdict.records.encoding import FORMAT
from qverdict.records.model_config import ModelConfig
from qverdict.records.run import Reply
from qverdict.records.task_result import Figure

Decision = Literal["PASS", "PASS_WITH_NOTE", "REVIEW", "FAIL"]
LabelSuggestion = Literal["CORRECT", "SUSPICIOUS", "MISASSIGNMENT", "NO_SIGNAL", "ANOMALY"]


class ReviewFields(msgspec.Struct, frozen=True, kw_only=True):
    """The review block as plain text, with None for an empty field."""

    decision: Decision
    label_suggestion: LabelSuggestion | None = None  # a model's or a guard's, never a person's
    accepted_parameters: str | None = None
    needs_review: str | None = None
    primary_reason: str | None = None
    closest_case: str | None = None
    suggested_labels: str | None = None
    recommended_action: str | None = None
    optional_note: str | None = None


class Note(msgspec.Struct, frozen=True, kw_only=True):
    """One AI review of one task result, with all that the model was sent."""

    format: int = FORMAT
    id: str
    created_at: datetime
    qverdict: str
    chip: str
    task: str
    target: str
    result_id: str
    result_path: str
    figures: list[Figure]
    key: str  # of the exact request
    model: ModelConfig | None  # None where a guard decided
    guard: str | None
    fields: ReviewFields
    problem: str | None  # why the answer could not be read, which made the decision REVIEW
    markdown: str
    reply: Reply | None
    system: str | None
    prompt: list[str | Figure]

    @property
    def decision(self) -> Decision:
        return self.fields.decision

    @property
    def model_title(self) -> str:
        return self.model.title if self.model else f"no model (the {self.guard} guard)"

    @property
    def answer(self) -> str | None:
        return self.reply.text if self.reply else None

    def object_names(self) -> list[str]:
        shown = [part for part in self.prompt if isinstance(part, Figure)]
        sources = {figure.source for figure in self.figures if figure.is_stored}
        return sorted(sources | {figure.sent for figure in (*self.figures, *shown) if figure.is_stored})
