"""The rows of a comparison: each figure's evaluations in two runs, and what changed between them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import msgspec

from qverdict.core.hashing import sha256_of_json
from qverdict.core.targets import Target
from qverdict.core.vocabulary import SUCCESS
from qverdict.questions.table import DECISIONS, PARAMETERS, QUESTION_OF_FIELD, SCORED_FIELDS
from qverdict.records.knowledge import OTHER, StatusNames
from qverdict.records.prompt import example_figures
from qverdict.records.run import Plan, Subject
from qverdict.records.task_result import Figure, Label
from qverdict.reports.difference import CONTENT, Difference, difference, keys_of, paired
from qverdict.reports.effects import Effect, FigureMarks, Marks, RowEffect
from qverdict.reports.evaluation import Evaluation
from qverdict.reports.labelling import label_source
from qverdict.reports.parameter_checks import ToleranceOf, check_parameters, units_of
from qverdict.reports.prompt_diff import changed_questions
from qverdict.reports.run_report import Report
from qverdict.reports.score import is_parameter_right, labelled_parameters

# Whether a figure is the same plot as an example, re-encoded or resized.
IsNearCopy = Callable[[Figure, Figure], bool]
_NO_EFFECT = RowEffect({}, is_newly_accepted=False)


@dataclass(frozen=True)
class ReportedRun:
    """A run's plan with its report: one side of a comparison."""

    plan: Plan
    report: Report


class ComparisonRow(msgspec.Struct, frozen=True, kw_only=True):
    """One figure's evaluations in both runs, and what changed."""

    target: str
    result_id: str
    held_out: bool
    difference: Difference
    different_results: bool = False
    changed_fields: list[str] = []
    label: Label | None = None  # only where the row is scored
    label_was: str | None = None  # before a change that bears on the draft; empty for none
    disputed: bool = False  # and with no label
    excluded: bool = False  # an example that a side was shown, or a near-copy of one: it can only cost the draft
    effect: Effect | None = None
    effects: dict[str, Effect] = {}  # by field or parameter
    new_false_accept: bool = False
    newly_accepted: bool = False  # with no label that says whether it is good
    unstable: bool = False  # it changed, but not every time that it was asked
    unstable_accept: bool = False  # and B's first answer accepted a figure that is not known to be good
    recheck: list[str] = []  # the questions whose first answers differ in a way that counts
    lacks_answers: bool = False
    at_worst: RowEffect = _NO_EFFECT  # with the worst answer in place of each missing one
    a: Evaluation | None
    b: Evaluation | None

    @property
    def evaluation(self) -> Evaluation:
        """B's, else A's."""
        found = self.b or self.a
        assert found
        return found

    @property
    def is_of_one_figure(self) -> bool:
        """Whether both runs judged it. Two measurements of a target tell of the chip, and not of the judge."""
        return bool(self.a and self.b) and not self.different_results

    @property
    def is_different(self) -> bool:
        return self.difference != "same" or self.different_results

    @property
    def has_changed_decision(self) -> bool:
        """Whether more changed than the wording, or may have."""
        return bool(self.recheck) or self.difference not in ("same", "content") or self.different_results


class OwnMarks(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """One evaluation's marks by its own run alone. Two with one `rules` key can be joined and counted."""

    rules: str  # all that the marks rest on, besides the answers
    answered: dict[str, bool]  # by each scored field that was asked
    right: dict[str, bool | None]  # by each labelled field or parameter; None where the answer is missing
    accepts: bool | None  # None where the status is missing, or the figure is known to be good
    label: str | None  # its status
    source: str | None  # of the label; None without one
    is_disputed: bool
    is_example: bool
    is_near_copy: bool


class _Judged(NamedTuple):
    subject: Subject
    evaluation: Evaluation


class _RowLabel(NamedTuple):
    """What one pair is scored by."""

    label: Label | None
    status: str | None  # today's
    was: str | None  # an earlier status that reviewers should know of; empty for none
    is_disputed: bool


_BothSides = tuple[list[Any], list[Any]]  # a field's first value and its rechecks, in A and in B


class RowBuilder:
    """Pairs the evaluations of two runs, and scores each pair on one label."""

    def __init__(self, a: ReportedRun, b: ReportedRun, tolerance: ToleranceOf, is_near_copy: IsNearCopy) -> None:
        self._a, self._b, self._tolerance, self._is_near_copy = a.plan, b.plan, tolerance, is_near_copy
        # A draft cannot mark its own work, so the labels are those of the shared side.
        self._trusts_b = (a.plan.origin.kind, b.plan.origin.kind) == ("draft", "shared")
        self.label_units = units_of((b if self._trusts_b else a).plan.knowledge.reference)
        self._units = units_of(a.plan.knowledge.reference), units_of(b.plan.knowledge.reference)
        draft, shared = (a.plan, b.plan) if self._trusts_b else (b.plan, a.plan)
        self.trial = draft.trial if draft.compared_with == shared.id else None
        # Both sides are read in B's words, so that a renamed status is no change.
        self._names = StatusNames.of(b.plan.knowledge).knowing(a.plan.knowledge.renamed)
        self._offered_by_a = set(map(self._names.offered_as, a.plan.knowledge.reference.codes))
        self._examples = list({f.sent: f for side in (a, b) for f in _examples_shown(side.plan)}.values())
        of_a, of_b = (list(map(_Judged, side.plan.subjects, side.report.evaluations)) for side in (a, b))
        self._keys = [keys_of(self.in_words_of_b(e)) for _, e in of_a], [keys_of(e) for _, e in of_b]
        self._judged, self._pairs = (of_a, of_b), paired(*self._keys)

    def paired_subjects(self) -> list[tuple[Subject, Subject]]:
        a, b = self._judged
        return [(a[one].subject, b[other].subject) for one, other in self._pairs if None not in (one, other)]  # type: ignore[index]

    def rows(self) -> list[ComparisonRow]:
        rows = [self._row(*positions) for positions in self._pairs]
        return sorted(rows, key=lambda row: Target(row.target).sort_key)

    def own_marks(self, judged_elsewhere: Collection[str]) -> list[OwnMarks]:
        """For a run that is both sides. Near-copies are sought only among the figures with these pixel hashes."""
        return [self._own_marks(one, one.subject.figure.pixels in judged_elsewhere) for one in self._judged[1]]

    def _own_marks(self, one: _Judged, is_judged_elsewhere: bool) -> OwnMarks:
        answers, known = self._answers(one.evaluation, one.evaluation), self._label(one, one)
        marks, label, figure = self._marks(answers, known, one.subject), known.label, one.subject.figure
        offered = sorted(self._offered_by_a) if known.status == OTHER else None
        units = self.label_units if label and label.parameters else None
        return OwnMarks(
            rules=sha256_of_json([label, known.is_disputed, offered, units])[:12],
            answered={field: sides[0][0] is not None for field, sides in answers.items()},
            right={field: both.a[0] for field, both in marks.are_right.items()},
            accepts=marks.are_accepted.a[0] if marks.are_accepted else None,
            label=known.status,
            source=(label_source(label) or "results") if label else None,
            is_disputed=known.is_disputed,
            is_example=self._is_example(figure, or_near_copy=False),
            is_near_copy=bool(label) and is_judged_elsewhere and self._is_example(figure, or_near_copy=True),
        )

    def in_words_of_b(self, evaluation: Evaluation) -> Evaluation:
        status = evaluation.status and self._names.offered_as(evaluation.status)
        return evaluation if status == evaluation.status else msgspec.structs.replace(evaluation, status=status)

    def is_right_status(self, status: str, label: str) -> bool:
        """A failure that only B offers is right for a figure that no older status described."""
        return status == label or (label == OTHER and status not in self._offered_by_a)

    def _row(self, at_a: int | None, at_b: int | None) -> ComparisonRow:
        (a, keys_a), (b, keys_b) = (
            (None, None) if at is None else (self._judged[side][at], self._keys[side][at])
            for side, at in enumerate((at_a, at_b))
        )
        kind, different_results = difference(keys_a, keys_b)
        present = [side.evaluation for side in (b, a) if side]
        row = ComparisonRow(
            target=present[0].target,
            result_id=present[0].result_id,
            held_out=all(evaluation.held_out for evaluation in present),
            difference=kind,
            different_results=different_results,
            changed_fields=_changed_fields(self.in_words_of_b(a.evaluation), b.evaluation) if a and b else [],
            a=a.evaluation if a else None,
            b=b.evaluation if b else None,
        )
        return self._scored(row, a, b) if a and b and not different_results else row

    def _scored(self, row: ComparisonRow, a: _Judged, b: _Judged) -> ComparisonRow:
        answers, known = self._answers(a.evaluation, b.evaluation), self._label(a, b)
        marks = self._marks(answers, known, a.subject)
        # Decoding is slow, and matters only for a figure that could count as fixed.
        excluded = self._is_example(b.subject.figure, or_near_copy=marks.could_be_fixed)
        can_only_cost = excluded or known.is_disputed
        effect = marks.effect(may_be_fixed=not can_only_cost)

        changes = _changes(answers, marks)
        recheck = list(dict.fromkeys(map(_question_of, changes)))
        lacking = self._lacking(answers, recheck, a.subject, b.subject)
        worst = marks.at_worst(lambda field: _question_of(field) in lacking).effect(may_be_fixed=not can_only_cost)
        is_known_bad = bool(known.status) or known.is_disputed
        return msgspec.structs.replace(
            row,
            label=known.label if effect.is_any or not can_only_cost else None,
            label_was=known.was,
            disputed=known.is_disputed,
            excluded=excluded,
            held_out=row.held_out and not excluded,
            effect=effect.overall,
            effects=effect.by_field,
            new_false_accept=effect.is_newly_accepted and is_known_bad,
            newly_accepted=effect.is_newly_accepted and not is_known_bad,
            unstable=not effect.is_any and any(map(_wavers, changes.values())),
            unstable_accept=marks.is_accepted_at_first and not effect.is_newly_accepted and _wavers(answers["status"]),
            recheck=recheck,
            lacks_answers=bool(lacking),
            at_worst=worst,
        )

    def _label(self, a: _Judged, b: _Judged) -> _RowLabel:
        trusted, in_words_of_b = (b if self._trusts_b else a).evaluation, self._names.offered_as
        label = trusted.label
        # A status that only the other side offers is no typo.
        offered = {*self._a.knowledge.reference.codes, *self._b.knowledge.reference.codes}
        status = trusted.unknown_label if trusted.unknown_label in offered else (label or Label()).status
        status = status and in_words_of_b(status)
        is_disputed = trusted.disputed and not status

        at_first = self.trial.first_labels.get(self._b.judged(b.subject).key) if self.trial else None
        was = at_first and in_words_of_b(at_first)
        if was in (None, status or ""):
            # A label that was changed before the first trial matters where the draft follows it.
            is_followed = self.trial and self.in_words_of_b(a.evaluation).status != b.evaluation.status
            was = in_words_of_b(trusted.relabelled_from) if is_followed and trusted.relabelled_from else None
        # A dispute that has arisen since the first trial, like an example, can only cost the draft.
        scored_by = was if is_disputed else status
        label = msgspec.structs.replace(label or Label(), status=scored_by) if scored_by else label
        return _RowLabel(label, status, was, is_disputed)

    def _answers(self, a: Evaluation, b: Evaluation) -> dict[str, _BothSides]:
        """By each scored field that both sides asked. A recheck that the trial has not made is None."""
        count = self.trial.rechecks if self.trial else 0

        def values(evaluation: Evaluation, field: str) -> list[Any]:
            found = [getattr(evaluation, field), *evaluation.rechecks.get(field, []), *[None] * count][: 1 + count]
            return [value and self._names.offered_as(value) for value in found] if field == "status" else found

        asked = {*a.questions} & {*b.questions}
        return {f: (values(a, f), values(b, f)) for f in SCORED_FIELDS if QUESTION_OF_FIELD[f] in asked}

    def _marks(self, answers: dict[str, _BothSides], known: _RowLabel, subject: Subject) -> FigureMarks:
        label, are_right = known.label or Label(), {}
        if "status" in answers and (status := label.status):
            are_right["status"] = _marks_of(answers["status"], lambda said: self.is_right_status(said, status))
        for field in ("outcome", "fit"):
            if field in answers and (right := getattr(label, field)):
                are_right[field] = _marks_of(answers[field], right.__eq__)
        if "parameters" in answers and label.parameters:
            are_right |= self._parameter_marks(answers["parameters"], label, subject)
        may_be_bad = "status" in answers and known.status != SUCCESS
        return FigureMarks(are_right, _marks_of(answers["status"], SUCCESS.__eq__) if may_be_bad else None)

    def _parameter_marks(self, answers: _BothSides, label: Label, subject: Subject) -> dict[str, Marks]:
        checks = [
            [None if read is None else check_parameters(read, units, subject.fitted, self._tolerance) for read in side]
            for side, units in zip(answers, self._units, strict=True)
        ]
        marks = {}
        for name, value in labelled_parameters(label).items():
            unit, tolerance = self.label_units.get(name, ""), self._tolerance(name)
            is_right = partial(is_parameter_right, name=name, right=value, unit=unit, tolerance=tolerance)
            marks[f"parameter {name}"] = _marks_of(checks, is_right)
        return marks

    def _is_example(self, figure: Figure, *, or_near_copy: bool) -> bool:
        if any(map(figure.shows_the_same_as, self._examples)):
            return True
        return or_near_copy and any(self._is_near_copy(figure, example) for example in self._examples)

    def _lacking(self, answers: dict[str, _BothSides], recheck: list[str], a: Subject, b: Subject) -> set[str]:
        """The questions that lack an answer which could have shown a difference."""
        lacking = set()
        for field, sides in answers.items():
            needed = None if QUESTION_OF_FIELD[field] in recheck else 1
            if any(None in side[:needed] for side in sides):
                lacking.add(QUESTION_OF_FIELD[field])
        return lacking & {*changed_questions(self._a, a, self._b, b)} if lacking and self.trial else lacking


def _examples_shown(plan: Plan) -> list[Figure]:
    if plan.settings.model.is_built_in:
        return [example.figures[-1] for example in plan.knowledge.labelled_examples]
    return [part.figure for prompts in plan.prompt_sets for part in example_figures(prompts)]


def _changed_fields(a: Evaluation, b: Evaluation) -> list[str]:
    asked = {*a.questions} & {*b.questions}
    names = (name for name in (*DECISIONS, *CONTENT) if QUESTION_OF_FIELD[name] in asked)
    return [name for name in names if getattr(a, name) != getattr(b, name)]


def _question_of(field: str) -> str:
    return QUESTION_OF_FIELD.get(field, PARAMETERS)


def _marks_of(sides: Sequence[Sequence[Any]], holds: Callable[[Any], bool]) -> Marks:
    return Marks(*([None if value is None else holds(value) for value in side] for side in sides))


def _changes(answers: dict[str, _BothSides], marks: FigureMarks) -> dict[str, Sequence[Sequence[Any]]]:
    """What differs in the first answers: each decision, with its values, and each parameter, with its marks."""
    decisions = {field: sides for field, sides in answers.items() if field in DECISIONS}
    parameters = {field: (m.a, m.b) for field, m in marks.are_right.items() if field not in DECISIONS}
    both: dict[str, Sequence[Sequence[Any]]] = {**decisions, **parameters}
    return {field: (a, b) for field, (a, b) in both.items() if None not in (a[0], b[0]) and a[0] != b[0]}


def _wavers(sides: Sequence[Sequence[Any]]) -> bool:
    return any(len(set(side) - {None}) > 1 for side in sides)
