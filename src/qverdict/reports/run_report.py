"""A report: one run as its readers see it, computed from its records."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, Literal

import msgspec

from qverdict.core.targets import Target
from qverdict.core.vocabulary import ExampleMode
from qverdict.core.wording import counted
from qverdict.questions.questionnaire import BenchmarkScore, Questionnaire
from qverdict.questions.table import DECISIONS
from qverdict.records.knowledge import OTHER, Origin
from qverdict.records.lesson import CrossValidation, labels_wanted, with_examples
from qverdict.records.run import Answer, AnswerId, Plan, Reply, StoredRun, Subject
from qverdict.records.task_result import SkippedResult
from qverdict.reports.evaluation import Evaluation
from qverdict.reports.evaluator import Evaluator, GroundTruth, context_window_of
from qverdict.reports.gaps import Gaps
from qverdict.reports.image_counts import image_warning
from qverdict.reports.score import Score, score_evaluations

RunState = Literal["pending", "running", "completed", "cancelled", "interrupted"]

CAVEAT = (
    "AI output is supporting evidence. Confirm it against the figure, the raw data, the knowledge and the "
    "calibration context before changing parameters or excluding data."
)
BASELINE_NOTE = (
    "This is the baseline, not a model: each figure gets the labels of the most similar labelled example. "
    "It reads no prose."
)
LEARNED_NOTE = (
    "This is the learned judge: it gives a status from the task's labelled figures and fitted values, and reads no "
    "prose. A labelled figure is judged without itself and its near-copies."
)


class SettingsSummary(msgspec.Struct, frozen=True, kw_only=True):
    """A run's settings, by the names that a user chose them with."""

    model: str
    prompt: str
    examples: ExampleMode
    knowledge: Literal["shared", "draft"]
    repeats: int


class Totals(msgspec.Struct, frozen=True, kw_only=True):
    """The counts over all evaluations of a run."""

    targets: int  # one for each result
    distinct_targets: int
    complete: int
    success: int
    reviewed: int
    agreed: int
    agreement_rate: float | None
    disputed: int
    asked: int
    reused: int
    unfinished: int  # answers that `retry` would ask for
    prompts_cut: int  # of those, the ones whose prompt the server cut or had no room for
    labelled: int
    excluded: int  # labelled, but not scored: the figure is one of the examples
    input_tokens: int
    output_tokens: int
    seconds: float
    cost: float | None  # of the answers that it asked for, at the model's recorded prices; None without those
    flipped: dict[str, int] | None  # targets whose decision differs between repeats; None without repeats


class PromptFacts(msgspec.Struct, frozen=True, kw_only=True):
    """What went into a run's prompts."""

    reference_version: str
    reference_used: bool
    examples_requested: bool
    examples_available: int
    examples_used: int
    same_for_all_targets: bool  # but for the context and the figure
    overridden_templates: list[str]
    largest_prompt: int | None
    context_window: int | None


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """One run, with its evaluations, totals and score."""

    id: str
    task: str
    chip: str
    created_at: datetime
    state: RunState
    questions: list[str]
    settings: SettingsSummary
    model_title: str
    origin: Origin
    compared_with: str | None
    totals: Totals
    prompt: PromptFacts
    score: Score
    benchmark: BenchmarkScore | None = msgspec.field(default=None, name="qcaleval")
    cross_validation: CrossValidation | None = None  # of the learned judge
    notes: list[str]
    problems: dict[str, int]  # why answers are missing, in any repeat, and how many; the commonest first
    advice: str | None  # how to get them
    skipped: list[SkippedResult]
    evaluations: list[Evaluation]

    @property
    def qcaleval(self) -> Any:
        """`benchmark`, by its key in the JSON."""
        return self.benchmark

    @property
    def is_only_planned(self) -> bool:
        """Whether no answer has been tried for, so that a score would say nothing of the model."""
        return self.state == "pending" and not any(evaluation.has_answers for evaluation in self.evaluations)

    def benchmark_facts(self) -> list[tuple[str, str]]:
        return self.benchmark.facts() if self.benchmark else []

    def evaluation_of(self, subject: Subject) -> Evaluation:
        return next(evaluation for evaluation in self.evaluations if evaluation.key == subject.key)


def build_report(run: StoredRun, truth: GroundTruth, questionnaire: type[Questionnaire]) -> Report:
    plan, settings, answers = run.plan, run.plan.settings, run.current_answers()
    evaluator = Evaluator(run, answers, truth)
    evaluations = [
        _with_warning(evaluator.evaluate(position, subject), image_warning(plan, subject, answers))
        for position, subject in enumerate(plan.subjects)
    ]
    gaps = Gaps(run, answers)
    scored = [(e, e.label) for e in evaluations if e.label and not e.is_example]
    state = _run_state(run, gaps, has_stalled=evaluator.has_stalled)
    return Report(
        id=plan.id,
        task=plan.task,
        chip=plan.chip,
        created_at=plan.created_at,
        state=state,
        questions=plan.questions,
        settings=SettingsSummary(
            model=settings.model.name,
            prompt=settings.prompt,
            examples=settings.examples,
            knowledge=plan.origin.kind,
            repeats=settings.repeats,
        ),
        model_title=settings.model.title,
        origin=plan.origin,
        compared_with=plan.compared_with,
        totals=_totals(run, answers, evaluations, gaps),
        prompt=_prompt_facts(run, evaluator, evaluations),
        score=score_evaluations(scored, evaluator.units, truth.tolerance),
        benchmark=questionnaire.score(plan, answers),
        cross_validation=_cross_validation(answers),
        notes=[*gaps.stops(), *_notes(run, answers, evaluator.examples_used)],
        problems=gaps.problems(),
        advice=gaps.advice(),
        skipped=plan.skipped,
        evaluations=evaluations,
    )


def _with_warning(evaluation: Evaluation, warning: str | None) -> Evaluation:
    return msgspec.structs.replace(evaluation, warnings=[warning, *evaluation.warnings]) if warning else evaluation


def _totals(run: StoredRun, answers: Mapping[AnswerId, Answer], evaluations: list[Evaluation], gaps: Gaps) -> Totals:
    asked = [answer for attempt in run.attempts for answer in attempt.answers if not answer.reused_from]
    replies = [answer.reply for answer in asked if answer.reply]
    # By id, since a long attempt is filed in several parts.
    durations = {attempt.id: (attempt.ended_at - attempt.started_at).total_seconds() for attempt in run.attempts}
    if asked and not any(answer.seconds for answer in asked):
        durations = {}  # as for a batch, whose import says nothing of the model's time
    agreements = [evaluation.verdict.agree for evaluation in evaluations if evaluation.verdict]
    labelled = [evaluation for evaluation in evaluations if evaluation.label]
    flipped = {name: sum(name in evaluation.flipped for evaluation in evaluations) for name in DECISIONS}
    return Totals(
        targets=len(evaluations),
        distinct_targets=len({(evaluation.chip, Target(evaluation.target)) for evaluation in evaluations}),
        complete=sum(evaluation.state == "complete" for evaluation in evaluations),
        success=sum(bool(evaluation.success) for evaluation in evaluations),
        reviewed=len(agreements),
        agreed=sum(agreements),
        agreement_rate=sum(agreements) / len(agreements) if agreements else None,
        disputed=sum(evaluation.disputed for evaluation in evaluations),
        asked=len(asked),
        reused=sum(answer.reused_from not in (None, run.plan.id) for answer in answers.values()),
        unfinished=len(gaps.owed),
        prompts_cut=gaps.obstacles["window"],
        labelled=sum(not evaluation.is_example for evaluation in labelled),
        excluded=sum(evaluation.is_example for evaluation in labelled),
        input_tokens=sum(reply.paid_input_tokens for reply in replies),
        output_tokens=sum(reply.output_tokens or 0 for reply in replies),
        seconds=round(sum(durations.values()), 2),
        cost=_cost(run, replies),
        flipped=flipped if run.plan.settings.repeats > 1 else None,
    )


def _cost(run: StoredRun, replies: list[Reply]) -> float | None:
    settings = run.plan.settings
    costs = [settings.model.cost_of(0, 0), *(reply.cost_at(settings.model) for reply in replies)]
    if planner := settings.planner:
        costs += [planner.cost_of(trace.input_tokens, trace.output_tokens) for trace in run.planner_traces().values()]
    return None if None in costs else sum(filter(None, costs), 0.0)


def _prompt_facts(run: StoredRun, evaluator: Evaluator, evaluations: list[Evaluation]) -> PromptFacts:
    plan = run.plan
    return PromptFacts(
        reference_version=plan.knowledge.version,
        reference_used=evaluator.reference_used,
        examples_requested=plan.settings.examples == "in-context",
        examples_available=len(plan.knowledge.examples),
        examples_used=max(evaluator.examples_used, default=0),
        same_for_all_targets=len(plan.prompt_sets) == 1,
        overridden_templates=list(plan.templates),
        largest_prompt=max((e.tokens.largest_prompt or 0 for e in evaluations), default=0) or None,
        context_window=context_window_of(run.attempts),
    )


def _run_state(run: StoredRun, gaps: Gaps, *, has_stalled: bool) -> RunState:
    if not has_stalled and any(attempt.ending == "running" for attempt in run.attempts):
        return "running"
    endings = {attempt.ending if attempt else "running" for attempt in gaps.last_attempts}
    if "cancelled" in endings:
        return "cancelled"
    if "interrupted" in endings or ("running" in endings and has_stalled):
        return "interrupted"
    return "pending" if "running" in endings else "completed"


def _notes(run: StoredRun, answers: Mapping[AnswerId, Answer], examples_used: list[int]) -> list[str]:
    plan, notes = run.plan, []
    if plan.settings.model.is_baseline:
        return [BASELINE_NOTE]
    if plan.settings.model.is_learned:
        return list(_learned_notes(plan, _cross_validation(answers)))
    if not plan.knowledge.folder:
        notes.append(f"{plan.task} has no knowledge, so the generic statuses were offered.")
    if plan.settings.examples == "in-context" and not any(examples_used):
        notes.append("In-context was requested, but there was no usable example, so every prompt was zero-shot.")
    if any(answer.reply and answer.reply.at_default_temperature for answer in answers.values()):
        notes.append("This model takes no temperature, so it answered at its own default. --repeats shows the noise.")
    raised = Counter(answer.max_output_tokens for answer in answers.values() if answer.max_output_tokens)
    notes += [
        f"A retry asked for {counted(count, 'answer')} with `max_output_tokens` at {limit}, "
        f"where the run's own is {plan.settings.model.max_output_tokens}."
        for limit, count in sorted(raised.items())
    ]
    served = sorted({answer.reply.served_model or "" for answer in answers.values() if answer.reply} - {""})
    if len(served) > 1:
        notes.append(f"The server named several models in this run: {', '.join(served)}.")
    return notes


def _cross_validation(answers: Mapping[AnswerId, Answer]) -> CrossValidation | None:
    return next((answer.reply.cross_validation for answer in answers.values() if answer.reply), None)


def _learned_notes(plan: Plan, validation: CrossValidation | None) -> Iterator[str]:
    yield LEARNED_NOTE
    if validation:
        yield str(validation)
    codes = [code for code in plan.knowledge.reference.codes if code != OTHER]
    if wanted := labels_wanted(with_examples(plan.lessons, plan.knowledge), codes):
        more = ", ".join(f"{count} more of {code}" for code, count in wanted.items())
        yield f"It has too few labels to be at its best. Where you have such figures, label {more}."
