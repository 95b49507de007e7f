"""Makes a run's evaluations, each with its state and warnings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from qverdict.core.vocabulary import SUCCESS
from qverdict.core.wording import suggestion
from qverdict.questions.table import (
    DECISIONS,
    QUESTIONS,
    SCORED_FIELDS,
    answer_fields,
)
from qverdict.records.knowledge import NextAction, StatusNames
from qverdict.records.prompt import examples_shown
from qverdict.records.run import Answer, AnswerId, Attempt, Ending, Plan, StoredRun, Subject
from qverdict.records.subject_names import SubjectNames
from qverdict.records.task_result import is_held_out
from qverdict.reports.consensus import answers_seen, history_of, readable_values
from qverdict.reports.contradictions import contradictions
from qverdict.reports.evaluation import Evaluation, EvaluationState, PlannerSummary, TokenUse
from qverdict.reports.labelling import LabelEvidence, SettledLabel, cure_for_lost_status, settle
from qverdict.reports.parameter_checks import ParameterCheck, ToleranceOf, check_parameters, units_of

NEAR_LIMIT = 0.9
_PATIENCE = timedelta(minutes=30)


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
