"""A run as its readers see it: a function of its files."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

import msgspec

from qverdict.analysis.evaluation import (
    DECISIONS,
    Evaluation,
    ShownPlanning,
    field_of,
    flipped_decisions,
    state_of,
    tokens_of,
)
from qverdict.analysis.parameters import Tolerance, check_parameters, units_of
from qverdict.analysis.qcaleval import BenchmarkScore, benchmark_score
from qverdict.analysis.score import Score, score
from qverdict.analysis.verdicts import history_of, readable_values, reviewed_status, seen_in, with_reviewed_status
from qverdict.errors import Refusal, listed
from qverdict.knowledge.records import NextAction, Origin
from qverdict.protocol import questions
from qverdict.protocol.slots import examples_shown
from qverdict.store.records import Answer, Attempt, Plan, Shard, Slot, StoredRun, Subject
from qverdict.store.verdicts import Verdict
from qverdict.targets import target_label, typed_target
from qverdict.task_results.records import Label
from qverdict.task_results.selection import Skipped
from qverdict.vocabulary import SUCCESS, ExampleMode

RunState = Literal["pending", "running", "completed", "cancelled", "interrupted"]

_PATIENCE = timedelta(minutes=30)

CAVEAT = (
    "AI output is supporting evidence. Confirm it against the figure, the raw data, the knowledge and the "
    "calibration context before changing parameters or excluding data."
)
BASELINE_NOTE = (
    "This is the baseline, not a model: each figure gets the labels of the most similar labelled example. "
    "It reads no prose."
)


@dataclass(frozen=True)
class Today:
    """What a report takes from outside the run."""

    labels: Mapping[str, Label | None]  # by target
    figure_warnings: Mapping[str, list[str]]  # by target
    verdicts: Mapping[str, list[Verdict]]  # by target: on the same figure, in any run
    tolerance: Tolerance
    now: datetime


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
    evaluator = _Evaluator(run, answers, today)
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
            context_window=_context_window(run.attempts),
        ),
        score=score(scored, evaluator.units, today.tolerance),
        qcaleval=benchmark_score(plan, answers),
        notes=_notes(run, state, answers, evaluator.examples_used),
        skipped=plan.skipped,
        evaluations=evaluations,
    )


def stalls_at(run: StoredRun) -> datetime:
    """From then on, with no further progress, what is pending counts as interrupted."""
    return max([run.plan.created_at, *(attempt.ended_at for attempt in run.attempts)]) + _PATIENCE


def example_pixels(plan: Plan) -> set[str]:
    return {figure.pixels for example in plan.knowledge.examples for figure in example.figures}


class _Evaluator:
    def __init__(self, run: StoredRun, answers: Mapping[Slot, Answer], today: Today) -> None:
        self._run, self._answers, self._today = run, answers, today
        knowledge, is_baseline = run.plan.knowledge, run.plan.settings.model.is_baseline
        self._example_pixels = example_pixels(run.plan)
        self._plannings = run.plannings()
        self.has_stalled = today.now >= stalls_at(run)
        self.units = units_of(knowledge.reference)
        self.reference_used = knowledge.folder is not None and not is_baseline
        self.examples_used = [
            len(knowledge.labelled_examples if is_baseline else examples_shown(prompts))
            for prompts in run.plan.prompt_sets
        ]

    def evaluate(self, position: int, subject: Subject) -> Evaluation:
        plan = self._run.plan
        answers = {question: self._answers.get((subject.target, question, 0)) for question in questions.QUESTIONS}
        all_values = [readable_values(self._answers, subject.target, repeat) for repeat in range(plan.settings.repeats)]
        values = all_values[0]
        events = self._today.verdicts.get(subject.target, [])
        own_events = [event for event in events if event.run == plan.id]
        verdicts = history_of(own_events, seen_in(values)) if own_events else []
        by_reviews, disputed = reviewed_status(events) if events else (None, False)
        label = self._today.labels.get(subject.target)
        attempts = [attempt for attempt in self._run.attempts if attempt.shard.holds(position)]
        status = field_of(values, *DECISIONS["status"])
        parameters = values.get(questions.PARAMETERS)
        checks = check_parameters(parameters or {}, self.units, subject.fitted, self._today.tolerance)
        tokens = tokens_of(list(answers.values()), _context_window(attempts))
        is_example = subject.figure.pixels in self._example_pixels
        flipped = flipped_decisions(all_values)

        warnings = [*subject.warnings, *self._today.figure_warnings.get(subject.target, [])]
        if is_example:
            warnings.append("This figure is one of the task's examples, so it is not scored.")
        if tokens.near_limit:
            warnings.append(
                f"One call filled {tokens.context_fill:.0%} of the context window. "
                "Use zero-shot, fewer examples or a larger window."
            )
        warnings += [
            f"{check.name} was read as {check.extracted}, but the lab's fit gives {check.fitted}."
            for check in checks
            if check.matches_fitted is False
        ]
        warnings += [f"The {name} differs between repeats of the same question." for name in flipped]
        state = state_of(list(answers.values()), attempts[-1].ending if attempts else None)
        planning = self._plannings.get(subject.target)
        unasked = planning.problem if planning and planning.problem and not planning.context else "not asked yet"
        if disputed:
            warnings.append("Reviewers are in conflict about this figure, so their reviews give it no label.")
        if by_reviews and label and label.status not in (None, by_reviews):
            warnings.append(
                f"Reviewers say {by_reviews}, but result.json says {label.status}, which is what is scored."
            )
        return Evaluation(
            target=subject.target,
            result_id=subject.result_id,
            state="interrupted" if state == "pending" and self.has_stalled else state,
            figure=subject.figure,
            reading=values.get(questions.READING),
            outcome=field_of(values, *DECISIONS["outcome"]),
            outcome_reason=field_of(values, questions.OUTCOME, "reason"),
            significance=values.get(questions.SIGNIFICANCE),
            fit=field_of(values, *DECISIONS["fit"]),
            fit_reason=field_of(values, questions.FIT, "reason"),
            parameters=parameters,
            parameter_checks=checks,
            status=status,
            suggested_range=field_of(values, questions.DIAGNOSIS, "suggested_range"),
            notes=field_of(values, questions.DIAGNOSIS, "notes"),
            success=status and status == SUCCESS,
            next_action=status and plan.knowledge.next_actions.get(status, NextAction("request_human")),
            missing=[question for question in answers if question not in values],
            problems={q: str(a.problem) if a else unasked for q, a in answers.items() if q not in values},
            unanswered=[question for question, answer in answers.items() if not (answer and answer.reply)],
            reused_from={q: answer.reused_from for q, answer in answers.items() if answer and answer.reused_from},
            flipped=flipped,
            reference_used=self.reference_used,
            examples_used=self.examples_used[subject.prompt_set],
            is_example=is_example,
            label=with_reviewed_status(label, by_reviews),
            verdict=next((verdict for verdict in verdicts if verdict.standing == "current"), None),
            verdicts=verdicts,
            reviewed_status=by_reviews,
            disputed=disputed,
            planner=ShownPlanning.of(plan.settings.planner.title, planning)
            if planning and plan.settings.planner
            else None,
            warnings=warnings,
            tokens=tokens,
        )


def _context_window(attempts: list[Attempt]) -> int | None:
    return next((attempt.context_window for attempt in reversed(attempts) if attempt.context_window), None)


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
