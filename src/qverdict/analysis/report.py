"""A run as its readers see it: a function of its files."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal

import msgspec

from qverdict.analysis.evaluation import (
    DECISIONS,
    Evaluation,
)
from qverdict.analysis.evaluator import Evaluator, Today, context_window_of
from qverdict.analysis.qcaleval import BenchmarkScore, benchmark_score
from qverdict.analysis.score import Score, score
from qverdict.errors import Refusal, listed
from qverdict.knowledge.records import Origin
from qverdict.store.records import Answer, Shard, Slot, StoredRun
from qverdict.targets import target_label, typed_target
from qverdict.task_results.selection import Skipped
from qverdict.vocabulary import ExampleMode

RunState = Literal["pending", "running", "completed", "cancelled", "interrupted"]

CAVEAT = (
    "AI output is supporting evidence. Confirm it against the figure, the raw data, the knowledge and the "
    "calibration context before changing parameters or excluding data."
)
BASELINE_NOTE = (
    "This is the baseline, not a model: each figure gets the labels of the most similar labelled example. "
    "It reads no prose."
)


class ShownSettings(msgspec.Struct, frozen=True, kw_only=True):
    model: str
    prompt: str
    examples: ExampleMode
    knowledge: Literal["shared", "draft"]
    repeats: int


class Totals(msgspec.Struct, frozen=True, kw_only=True):
    targets: int
    complete: int
    success: int
    reviewed: int
    agreed: int
    agreement_rate: float | None
    disputed: int
    asked: int
    reused: int
    unfinished: int  # answers that `retry` would ask for
    labelled: int
    excluded: int  # labelled, but not scored: the figure is one of the examples
    input_tokens: int
    output_tokens: int
    seconds: float
    flipped: dict[str, int] | None  # targets whose decision differs between repeats; None without repeats


class PromptFacts(msgspec.Struct, frozen=True, kw_only=True):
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
    id: str
    task: str
    chip: str
    created_at: datetime
    state: RunState
    settings: ShownSettings
    model_title: str
    origin: Origin
    compared_with: str | None
    totals: Totals
    prompt: PromptFacts
    score: Score
    qcaleval: BenchmarkScore | None = None
    notes: list[str]
    skipped: list[Skipped]
    evaluations: list[Evaluation]

    def evaluation_of(self, typed: str) -> Evaluation:
        target = typed_target(typed)
        if found := next((evaluation for evaluation in self.evaluations if evaluation.target == target), None):
            return found
        known = listed(target_label(evaluation.target) for evaluation in self.evaluations)
        raise Refusal(f"Run {self.id} has no evaluation of {typed}. Choose from: {known}.")


def report(run: StoredRun, today: Today) -> Report:
    plan, answers = run.plan, run.current_answers()
    evaluator = Evaluator(run, answers, today)
    evaluations = [evaluator.evaluate(position, subject) for position, subject in enumerate(plan.subjects)]
    labelled = [(evaluation, evaluation.label) for evaluation in evaluations if evaluation.label]
    scored = [(evaluation, label) for evaluation, label in labelled if not evaluation.is_example]
    settings, state = plan.settings, _run_state(run, evaluations, has_stalled=evaluator.has_stalled)
    live = [answer for attempt in run.attempts for answer in attempt.answers if not answer.reused_from]
    durations = {attempt.id: (attempt.ended_at - attempt.started_at).total_seconds() for attempt in run.attempts}
    flipped = {name: sum(name in evaluation.flipped for evaluation in evaluations) for name in DECISIONS}
    agreements = [evaluation.verdict.agree for evaluation in evaluations if evaluation.verdict]
    return Report(
        id=plan.id,
        task=plan.task,
        chip=plan.chip,
        created_at=plan.created_at,
        state=state,
        settings=ShownSettings(
            model=settings.model.name,
            prompt=settings.prompt,
            examples=settings.examples,
            knowledge=plan.origin.kind,
            repeats=settings.repeats,
        ),
        model_title=settings.model.title,
        origin=plan.origin,
        compared_with=plan.compared_with,
        totals=Totals(
            targets=len(evaluations),
            complete=sum(evaluation.state == "complete" for evaluation in evaluations),
            success=sum(bool(evaluation.success) for evaluation in evaluations),
            reviewed=len(agreements),
            agreed=sum(agreements),
            agreement_rate=sum(agreements) / len(agreements) if agreements else None,
            disputed=sum(evaluation.disputed for evaluation in evaluations),
            asked=len(live),
            reused=sum(bool(answer.reused_from) for answer in answers.values()),
            unfinished=len(run.unfinished_slots(Shard())),
            labelled=len(scored),
            excluded=len(labelled) - len(scored),
            input_tokens=sum(answer.reply.input_tokens or 0 for answer in live if answer.reply),
            output_tokens=sum(answer.reply.output_tokens or 0 for answer in live if answer.reply),
            seconds=round(sum(durations.values()), 2),
            flipped=flipped if settings.repeats > 1 else None,
        ),
        prompt=PromptFacts(
            reference_version=plan.knowledge.version,
            reference_used=evaluator.reference_used,
            examples_requested=settings.examples == "in-context",
            examples_available=len(plan.knowledge.examples),
            examples_used=max(evaluator.examples_used, default=0),
            same_for_all_targets=len(plan.prompt_sets) == 1,
            overridden_templates=list(plan.templates),
            largest_prompt=max((e.tokens.largest_prompt or 0 for e in evaluations), default=0) or None,
            context_window=context_window_of(run.attempts),
        ),
        score=score(scored, evaluator.units, today.tolerance),
        qcaleval=benchmark_score(plan, answers),
        notes=_notes(run, state, answers, evaluator.examples_used),
        skipped=plan.skipped,
        evaluations=evaluations,
    )


def _run_state(run: StoredRun, evaluations: list[Evaluation], *, has_stalled: bool) -> RunState:
    if not has_stalled and any(attempt.ending == "running" for attempt in run.attempts):
        return "running"
    states = {evaluation.state for evaluation in evaluations}
    unfinished: tuple[RunState, ...] = ("cancelled", "interrupted", "pending")
    return next((state for state in unfinished if state in states), "completed")


def _notes(run: StoredRun, state: RunState, answers: Mapping[Slot, Answer], examples_used: list[int]) -> list[str]:
    plan, notes = run.plan, []
    if state != "completed" and run.attempts and (cause := run.attempts[-1].cause):
        notes.append(f"Stopped early: {cause}")
    if plan.settings.model.is_baseline:
        return [*notes, BASELINE_NOTE]
    if not plan.knowledge.folder:
        notes.append(f"{plan.task} has no knowledge, so the four generic statuses were offered.")
    if plan.settings.examples == "in-context" and not any(examples_used):
        notes.append("In-context was requested, but there was no usable example, so every prompt was zero-shot.")
    if any(answer.reply and answer.reply.at_default_temperature for answer in answers.values()):
        notes.append("This model takes no temperature, so it answered at its own default. --repeats shows the noise.")
    served = sorted({answer.reply.served_model or "" for answer in answers.values() if answer.reply} - {""})
    if len(served) > 1:
        notes.append(f"The server named several models in this run: {', '.join(served)}.")
    return notes
