"""Turns a run's stored answers, and today's labels and verdicts, into evaluations."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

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
from qverdict.analysis.verdicts import history_of, readable_values, reviewed_status, seen_in, with_reviewed_status
from qverdict.knowledge.records import NextAction
from qverdict.protocol import questions
from qverdict.protocol.slots import examples_shown
from qverdict.store.records import Answer, Attempt, Plan, Slot, StoredRun, Subject
from qverdict.store.verdicts import Verdict
from qverdict.task_results.records import Label
from qverdict.vocabulary import SUCCESS

_PATIENCE = timedelta(minutes=30)


@dataclass(frozen=True)
class Today:
    """What a report takes from outside the run."""

    labels: Mapping[str, Label | None]  # by target
    figure_warnings: Mapping[str, list[str]]  # by target
    verdicts: Mapping[str, list[Verdict]]  # by target: on the same figure, in any run
    tolerance: Tolerance
    now: datetime


def stalls_at(run: StoredRun) -> datetime:
    """From then on, with no further progress, what is pending counts as interrupted."""
    return max([run.plan.created_at, *(attempt.ended_at for attempt in run.attempts)]) + _PATIENCE


def example_pixels(plan: Plan) -> set[str]:
    return {figure.pixels for example in plan.knowledge.examples for figure in example.figures}


class Evaluator:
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
        tokens = tokens_of(list(answers.values()), context_window_of(attempts))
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


def context_window_of(attempts: list[Attempt]) -> int | None:
    return next((attempt.context_window for attempt in reversed(attempts) if attempt.context_window), None)
