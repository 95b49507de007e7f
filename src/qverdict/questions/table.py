"""The table of questions: what each is called, what it depends on, and how its answer is read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from qverdict.core.errors import Refusal
from qverdict.core.wording import suggestion
from qverdict.questions import answers
from qverdict.questions.answers import JsonSchema
from qverdict.questions.parameter_values import read_parameters
from qverdict.records.knowledge import Example, Reference

READING = "technical_description"
OUTCOME = "experimental_conclusion"
SIGNIFICANCE = "experimental_significance"
FIT = "fit_reliability"
PARAMETERS = "parameter_extraction"
DIAGNOSIS = "calibration_diagnosis"


@dataclass(frozen=True, kw_only=True)
class Question:
    """One thing that is asked about a figure. Its prompt is default_prompts/<id>.j2."""

    title: str
    # The parts of the reference that its default prompt holds.
    depends_on: tuple[Literal["background", "statuses", "guidance", "parameters"], ...]
    # In-context, it shows the examples that have this attribute, up to this many.
    examples_with: Literal["diagnosis", "parameters", "status"] | None = None
    most_examples: int | None = None
    read: Callable[[str, Reference], Any]
    # Each field of an evaluation that the answer gives, with its key in the answer's value. None is all of it.
    fields: Mapping[str, str | None]
    # For a model with `structured = true`.
    schema: Callable[[Reference], JsonSchema | None] | None = None

    def examples_among(self, examples: Sequence[Example]) -> list[Example]:
        if not self.examples_with:
            return []
        return [example for example in examples if getattr(example, self.examples_with)][: self.most_examples]


# By id, in the order of asking.
QUESTIONS = {
    READING: Question(
        title="reading",
        depends_on=(),
        read=answers.read_reading,
        fields={"reading": None},
        schema=answers.reading_schema,
    ),
    OUTCOME: Question(
        title="outcome",
        depends_on=("background",),
        read=answers.read_outcome,
        fields={"outcome": "classification", "outcome_reason": "reason"},
        schema=answers.outcome_schema,
    ),
    SIGNIFICANCE: Question(
        title="significance",
        depends_on=("background",),
        examples_with="diagnosis",
        read=answers.read_prose,
        fields={"significance": None},
    ),
    FIT: Question(
        title="fit",
        depends_on=("background",),
        read=answers.read_fit,
        fields={"fit": "assessment", "fit_reason": "reason"},
        schema=answers.fit_schema,
    ),
    PARAMETERS: Question(
        title="parameters",
        depends_on=("background", "parameters"),
        examples_with="parameters",
        most_examples=1,
        read=read_parameters,
        fields={"parameters": None},
        schema=answers.parameters_schema,
    ),
    DIAGNOSIS: Question(
        title="status",
        depends_on=("background", "statuses", "guidance"),
        examples_with="status",
        read=answers.read_diagnosis,
        fields={"status": "status", "suggested_range": "suggested_range", "notes": "notes"},
        schema=answers.diagnosis_schema,
    ),
}
# The fields that are a choice among options, and can be labelled. The others are content.
DECISIONS = ("status", "outcome", "fit")
SCORED_FIELDS = (*DECISIONS, "parameters")
QUESTION_OF_FIELD = {name: question_id for question_id, question in QUESTIONS.items() for name in question.fields}
ANSWER_FIELDS = tuple(QUESTION_OF_FIELD)


def questions_named(typed: Sequence[str]) -> list[str]:
    """The ids of the questions that a user names by id or title, in the order of asking. `all` names every one."""
    known = {name: question_id for question_id, question in QUESTIONS.items() for name in (question.title, question_id)}
    names = {name.strip().lower().replace("-", "_") for name in typed}
    for name in sorted(names - known.keys() - {"all"}):
        raise Refusal(f"There is no question {name}. {suggestion(name, ['all', *known])}")
    return [question for question in QUESTIONS if "all" in names or question in map(known.get, names)]


def read_answer(question: str, text: str, reference: Reference) -> Any:
    """The value of an answer's text. Raises Unreadable."""
    return QUESTIONS[question].read(answers.checked_text(text), reference)


def answer_fields(values: Mapping[str, Any]) -> dict[str, Any]:
    """Every field of an evaluation that answers give, from their values by question. A missing one is None."""
    found = {}
    for question_id, question in QUESTIONS.items():
        value = values.get(question_id)
        for name, key in question.fields.items():
            if key is None:
                found[name] = value
            else:
                found[name] = value.get(key) if isinstance(value, dict) else None
    return found
