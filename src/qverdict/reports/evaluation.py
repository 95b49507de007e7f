"""An evaluation: what a run's answers, and today's labels and verdicts, say about one task result."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

import msgspec

from qverdict.core import units
from qverdict.core.targets import Target
from qverdict.core.vocabulary import SUCCESS, Fit, Outcome
from qverdict.core.wording import suggestion
from qverdict.questions.table import (
    ANSWER_FIELDS,
    DECISIONS,
    QUESTIONS,
    SCORED_FIELDS,
    answer_fields,
)
from qverdict.records.knowledge import NextAction, Reference, StatusNames
from qverdict.records.prompt import examples_shown
from qverdict.records.run import Answer, AnswerId, Attempt, Ending, Plan, PlannerTrace, StoredRun, Subject, ToolUse
from qverdict.records.subject_names import SubjectNames
from qverdict.records.task_result import Figure, Label, Quantity, is_held_out
from qverdict.reports.consensus import VerdictWithStanding, answers_seen, history_of, readable_values
from qverdict.reports.contradictions import contradictions
from qverdict.reports.labelling import LabelEvidence, SettledLabel, cure_for_lost_status, settle

ToleranceOf = Callable[[str], float]  # a fraction, by the parameter's name
EvaluationState = Literal["pending", "complete", "incomplete", "failed", "cancelled", "interrupted"]
NEAR_LIMIT = 0.9
_PATIENCE = timedelta(minutes=30)


class ParameterCheck(msgspec.Struct, frozen=True):
    """A parameter that the model read, beside the lab's fitted value."""

    name: str
    extracted: Quantity
    fitted: Quantity | None
    matches_fitted: bool | None  # None where there is nothing to compare


def units_of(reference: Reference) -> dict[str, str]:
    return {parameter.name: parameter.unit or "" for parameter in reference.parameters}


def check_parameters(
    values: Mapping[str, Any], asked_units: Mapping[str, str], fitted: Mapping[str, Quantity], tolerance: ToleranceOf
) -> list[ParameterCheck]:
    by_lower_case = {name.lower(): quantity for name, quantity in fitted.items()}
    checks = []
    for name, value in values.items():
        if name.endswith("_unit") and name.removesuffix("_unit") in values:
            continue
        extracted = Quantity(value, str(values.get(f"{name}_unit") or "") or asked_units.get(name, ""))
        theirs = fitted.get(name) or by_lower_case.get(name.lower())
        if theirs and not isinstance(value, list):
            theirs = theirs.without_error()
        matches = agrees(extracted, theirs, tolerance(name), asked_units.get(name, "")) if theirs else None
        checks.append(ParameterCheck(name, extracted, theirs, matches))
    return checks


def agrees(extracted: Quantity, right: Quantity, tolerance: float, usual_unit: str) -> bool | None:
    """Whether two values agree, or None if they cannot be compared.

    A right value with no unit is in `usual_unit`. Failing that, a value with no unit is taken to be in the other's.
    """
    if isinstance(extracted.value, list) and isinstance(right.value, list):
        pairs = zip(extracted.value, right.value, strict=False)
        each = [agrees(Quantity(a, extracted.unit), Quantity(b, right.unit), tolerance, usual_unit) for a, b in pairs]
        if len(extracted.value) != len(right.value) or False in each:
            return False
        return None if None in each else True
    extracted, right = extracted.without_error(), right.without_error()
    if extracted.value is None or right.value is None:
        return None
    if not (units.is_number(extracted.value) and units.is_number(right.value)):
        if extracted.value == right.value or str(extracted.value).lower() == str(right.value).lower():
            return True
        return None if units.is_number(extracted.value) and not isinstance(right.value, bool) else False
    unit = right.unit or usual_unit or extracted.unit
    value = units.convert(extracted.value, extracted.unit or unit, unit)
    return None if value is None else abs(value - right.value) <= tolerance * abs(right.value) * (1 + 1e-9)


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


def state_of(answers: Sequence[Answer | None], last_ending: Ending | None) -> EvaluationState:
    """An evaluation's state, from its current answers and how the last attempt that covered this target ended."""
    if all(answer and not answer.problem for answer in answers):
        return "complete"
    if last_ending is None or last_ending == "running":
        return "pending"
    if last_ending != "finished" and not all(answers):
        return last_ending
    return "incomplete" if any(answer and answer.reply for answer in answers) else "failed"


def _got_a_reply(answer: Answer | None) -> bool:
    return bool(answer and answer.reply and not (answer.reply.is_broken or answer.reply.is_prompt_cut))


def _flipped_decisions(repeats: Sequence[Mapping[str, Any]]) -> list[str]:
    """The decisions that differ between repeats, from each repeat's readable answers."""
    if len(repeats) < 2:
        return []
    fields = [answer_fields(values) for values in repeats]
    return [name for name in DECISIONS if len({str(found[name]) for found in fields if found[name]}) > 1]


def tokens_of(answers: Sequence[Answer | None], context_window: int | None) -> TokenUse:
    counts = [
        (answer.reply.input_tokens, answer.reply.output_tokens or 0)
        for answer in answers
        if answer and answer.reply and answer.reply.input_tokens
    ]
    if not counts:
        return TokenUse(None, None, False)
    fill = min(1.0, max(map(sum, counts)) / context_window) if context_window else None
    return TokenUse(max(counts)[0], fill, fill is not None and fill >= NEAR_LIMIT)


@dataclass(frozen=True)
class GroundTruth:
    """What a report takes from outside the run."""

    evidence: Mapping[str, LabelEvidence]  # by the subject's key
    figure_warnings: Mapping[str, list[str]]  # likewise
    tolerance: ToleranceOf
    now: datetime


def stalls_at(run: StoredRun) -> datetime:
    """The moment from which, with no further progress, what is pending counts as interrupted."""
    return max([run.plan.created_at, *(attempt.ended_at for attempt in run.attempts)]) + _PATIENCE


def example_pixels(plan: Plan) -> set[str]:
    """The pixel hashes of the figures that are among a run's examples."""
    shown = [figure for example in plan.knowledge.examples for figure in example.figures]
    sent = {figure.sent for figure in shown}
    # A transparent figure is hashed on white, but promoted on the paper that shows it.
    promoted = [subject.figure for subject in plan.subjects if subject.figure.sent in sent]
    return {figure.pixels for figure in (*shown, *promoted)}


class Evaluator:
    """Makes the evaluations of one run."""

    def __init__(self, run: StoredRun, answers: Mapping[AnswerId, Answer], truth: GroundTruth) -> None:
        self._run, self._answers, self._truth = run, answers, truth
        knowledge, is_built_in = run.plan.knowledge, run.plan.settings.model.is_built_in
        self._example_pixels = example_pixels(run.plan)
        self._questions = run.plan.questions
        self._traces = run.planner_traces()
        self._names, self._statuses = SubjectNames(run.plan.id, run.plan.subjects), StatusNames.of(knowledge)
        self._rechecks: dict[str, dict[str, dict[int, Answer]]] = {}  # by subject, question and number
        for (key, question, repeat), answer in answers.items():
            if (number := repeat - run.plan.settings.repeats) >= 0:
                self._rechecks.setdefault(key, {}).setdefault(question, {})[number] = answer
        self.has_stalled = truth.now >= stalls_at(run)
        self.units = units_of(knowledge.reference)
        self.reference_used = knowledge.folder is not None and not is_built_in
        self.examples_used = [
            len(knowledge.labelled_examples if is_built_in else examples_shown(prompts))
            for prompts in run.plan.prompt_sets
        ]

    def evaluate(self, position: int, subject: Subject) -> Evaluation:
        plan, key, evidence = self._run.plan, subject.key, self._truth.evidence[subject.key]
        answers = {question: self._answers.get(AnswerId(key, question, 0)) for question in self._questions}
        repeats = [readable_values(self._answers, key, repeat) for repeat in range(plan.settings.repeats)]
        values, fields = repeats[0], answer_fields(repeats[0])
        shown = {q: self._answers.get(AnswerId(key, q, 0)) for q in plan.all_questions if q in values or q in answers}
        attempts = [attempt for attempt in self._run.attempts if attempt.shard.holds(position)]
        own_verdicts = [verdict for verdict in evidence.verdicts if (verdict.run, verdict.target) == (plan.id, key)]
        seen = answers_seen(values)
        verdicts = history_of(own_verdicts, seen) if own_verdicts else []
        settled, status = settle(evidence, self._statuses), fields["status"]
        contradicting = contradictions(status, fields["outcome"], fields["fit"])
        checks = check_parameters(fields["parameters"] or {}, self.units, subject.fitted, self._truth.tolerance)
        tokens = tokens_of(list(shown.values()), context_window_of(attempts))
        flipped = _flipped_decisions(repeats)
        is_example = subject.figure.pixels in self._example_pixels
        return Evaluation(
            target=subject.target,
            key=key,
            name=self._names.name_of(subject),
            result_id=subject.result_id,
            chip=subject.chip,
            finished_at=subject.finished_at,
            held_out=is_held_out(subject.figure.pixels) and not is_example,
            state=self._state(list(answers.values()), attempts),
            figure=subject.figure,
            panel=subject.panel or None,
            **fields,
            parameter_checks=checks,
            success=status and status == SUCCESS,
            next_action=self._next_action(status, is_contradicted=bool(contradicting)),
            questions=list(shown),
            missing=[question for question in answers if question not in values],
            problems=self._problems(key, answers),
            unanswered=[question for question, answer in answers.items() if not _got_a_reply(answer)],
            reused_from={q: answer.reused_from for q, answer in shown.items() if answer and answer.reused_from},
            flipped=flipped,
            rechecks=_rechecked_fields(self._rechecks.get(key, {})),
            contradictions=contradicting,
            reference_used=self.reference_used,
            examples_used=self.examples_used[subject.prompt_set],
            is_example=is_example,
            label=settled.label,
            relabelled_from=settled.relabelled_from,
            unknown_label=settled.unknown_status,
            seen=seen.answers,
            verdict=next((verdict for verdict in verdicts if verdict.standing == "current"), None),
            verdicts=verdicts,
            reviewed_status=settled.reviewed_status,
            disputed=settled.is_disputed,
            planner=self._planner(key),
            warnings=[
                *contradicting,
                *self._figure_warnings(subject),
                *_answer_warnings(tokens, checks, flipped),
                *_label_warnings(settled),
                *self._unknown_label_warnings(settled, subject),
            ],
            tokens=tokens,
        )

    def _unknown_label_warnings(self, settled: SettledLabel, subject: Subject) -> Iterator[str]:
        plan = self._run.plan
        if lost := settled.status_not_among(plan.knowledge.reference.codes):
            yield f"The label {lost} is no status of {plan.task}, so any answer is wrong. {cure_for_lost_status(lost)}"
        if status := settled.unknown_status:
            yield (
                f"The label {status} is no status of {plan.task}, so it is not scored. "
                f"{suggestion(status, plan.knowledge.reference.codes)} Mend it in {subject.result_path}, or for a "
                'status that a draft will add, put "new_status": true beside it.'
            )

    def _next_action(self, status: str | None, *, is_contradicted: bool) -> NextAction | None:
        if status == SUCCESS and is_contradicted:
            return NextAction("request_human", note="The model's answers contradict each other.")
        return self._run.plan.knowledge.next_actions.get(status, NextAction("request_human")) if status else None

    def _state(self, answers: Sequence[Answer | None], attempts: Sequence[Attempt]) -> EvaluationState:
        state = state_of(answers, attempts[-1].ending if attempts else None)
        return "interrupted" if state == "pending" and self.has_stalled else state

    def _problems(self, key: str, answers: Mapping[str, Answer | None]) -> dict[str, str]:
        trace = self._traces.get(key)
        why_unasked = trace.problem if trace and trace.problem and not trace.context else "not asked yet"
        problems = {question: answer.problem if answer else why_unasked for question, answer in answers.items()}
        return {question: problem for question, problem in problems.items() if problem}

    def _planner(self, key: str) -> PlannerSummary | None:
        planner, trace = self._run.plan.settings.planner, self._traces.get(key)
        return PlannerSummary.of(planner.title, trace) if planner and trace else None

    def _figure_warnings(self, subject: Subject) -> Iterator[str]:
        yield from subject.warnings
        yield from self._truth.figure_warnings.get(subject.key, [])
        if subject.figure.pixels in self._example_pixels:
            yield "This figure is one of the task's examples, so it is not scored."


def context_window_of(attempts: list[Attempt]) -> int | None:
    return next((attempt.context_window for attempt in reversed(attempts) if attempt.context_window), None)


def _answer_warnings(tokens: TokenUse, checks: Sequence[ParameterCheck], flipped: Sequence[str]) -> Iterator[str]:
    if tokens.near_limit:
        yield (
            f"One call filled {tokens.context_fill:.0%} of the context window. "
            "Use zero-shot, fewer examples or a larger window."
        )
    for check in checks:
        if check.fitted and check.matches_fitted is False:
            yield f"{check.name} was read as {check.extracted}, but the lab's fit gives {check.fitted.rounded()}."
    for name in flipped:
        yield f"The {name} differs between repeats of the same question."


def _label_warnings(settled: SettledLabel) -> Iterator[str]:
    if settled.is_disputed:
        yield "Reviewers are in conflict about this figure, so their reviews give it no label."
    if settled.overruled and (label := settled.label):
        source = "an earlier review" if label.source == "reviews" else "result.json"
        if label.status == settled.reviewed_status and label.source != "reviews":
            source = f"the {label.source}"
        yield (
            f"Reviewers say {settled.overruled}, but {source} says {label.status}, which is what is scored. "
            "`qverdict label` changes that."
        )


def _rechecked_fields(answers: Mapping[str, Mapping[int, Answer]]) -> dict[str, list[Any]]:
    """From one subject's rechecks, by question and number."""
    found: dict[str, list[Any]] = {}
    for question, numbered in answers.items():
        values = (numbered[number].value if number in numbered else None for number in range(max(numbered) + 1))
        for fields in (answer_fields({question: value}) for value in values):
            for name in QUESTIONS[question].fields.keys() & {*SCORED_FIELDS}:
                found.setdefault(name, []).append(fields[name])
    return found
