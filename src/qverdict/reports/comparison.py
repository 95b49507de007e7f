"""Two runs of one task: what differs, whether B did better, and whether a draft passes the gate."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.vocabulary import GateRule
from qverdict.core.wording import counted
from qverdict.questions.table import SCORED_FIELDS
from qverdict.records.knowledge import OTHER
from qverdict.records.model_config import ModelConfig
from qverdict.records.run import Plan
from qverdict.records.task_result import Label
from qverdict.reports.comparison_notes import comparison_notes, row_evidence
from qverdict.reports.comparison_rows import ComparisonRow, IsNearCopy, ReportedRun, RowBuilder
from qverdict.reports.difference import DIFFERENCE_TITLES
from qverdict.reports.evaluation import Evaluation
from qverdict.reports.finding import (
    FINDING_TITLES,
    AccuracyChange,
    Effects,
    Finding,
    HeldOutEffects,
    Tally,
    labels_needed,
)
from qverdict.reports.gate import GateResult, apply_gate
from qverdict.reports.labelling import LABEL_SOURCES, label_source
from qverdict.reports.parameter_checks import ToleranceOf
from qverdict.reports.prompt_diff import PromptDiff, prompt_diffs
from qverdict.reports.run_report import Report, Totals
from qverdict.reports.score import Score, score_evaluations
from qverdict.reports.setting_rows import SettingRow, setting_rows

REACHES_NO_PROMPT = "Not tested: the edit reaches no prompt."
TRY_A_MODEL = "Try the edit with a model."


@dataclass(frozen=True)
class ScoringRules:
    """What a comparison takes from outside its two runs."""

    tolerance: ToleranceOf
    gate: Sequence[GateRule]
    is_near_copy: IsNearCopy


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    """How run B differs from run A, and whether it did better."""

    a: str
    b: str
    task: str
    finding: Finding
    headline: str  # the finding, then any missing answers, then the main numbers
    gate: GateResult | None  # only for the two sides of a trial
    evidence: list[str]
    notes: list[str]
    examples: str
    settings_differ: list[str]
    settings: list[SettingRow]
    totals: dict[str, Totals]
    labelled: int
    unlabelled: int
    excluded: int
    unpaired: int  # on one side only, or different results
    incomplete: dict[str, int]
    fixed: int
    broke: int
    unstable: int
    held_out: HeldOutEffects
    by_label_source: dict[str, Effects]  # "results" and "reviews"
    p_value: float | None
    accuracy: AccuracyChange | None
    tally: Tally
    labels_needed: dict[str, int]  # by status, where there is too little to tell
    false_accepts: dict[str, int]
    scores: dict[str, Score]
    # Each run's own score, if it is of a benchmark.
    benchmark: dict[str, list[tuple[str, str]]] = msgspec.field(name="qcaleval")
    labels_not_offered: list[str]
    prompt_diffs: list[PromptDiff]
    rows: list[ComparisonRow]

    @property
    def qcaleval(self) -> dict[str, list[tuple[str, str]]]:
        """`benchmark`, by its key in the JSON."""
        return self.benchmark

    @property
    def shares_no_figure(self) -> bool:
        return share_no_figure(self.rows)

    def only_differences(self) -> "Comparison":
        return msgspec.structs.replace(self, rows=[row for row in self.rows if row.is_different])

    def only_changed_decisions(self) -> "Comparison":
        return msgspec.structs.replace(self, rows=[row for row in self.rows if row.has_changed_decision])

    def rows_by_importance(self) -> list[ComparisonRow]:
        """What was newly accepted first, then what broke, what was fixed, and the rest by kind of difference."""
        kinds, effects = list(DIFFERENCE_TITLES), ["broke", "fixed", None]

        def rank(row: ComparisonRow) -> tuple[int, ...]:
            accepts = (not row.new_false_accept, not row.newly_accepted, not row.unstable_accept)
            return *accepts, effects.index(row.effect), kinds.index(row.difference)

        return sorted(self.rows, key=rank)


def compare(a: ReportedRun, b: ReportedRun, rules: ScoringRules) -> Comparison:
    if a.plan.task != b.plan.task:
        raise Refusal(
            f"Run {a.plan.id} is of {a.plan.task} and run {b.plan.id} is of {b.plan.task}. Choose two runs of one task."
        )
    builder = RowBuilder(a, b, rules.tolerance, rules.is_near_copy)
    rows, trial, settings, reports = builder.rows(), builder.trial, setting_rows(a, b), {"a": a.report, "b": b.report}
    paired = [row for row in rows if row.is_of_one_figure]
    marked = _marked_sides(paired, builder)
    scores = {side: score_evaluations(pairs, builder.label_units, rules.tolerance) for side, pairs in marked.items()}
    are_right = ([e.status == label.status for e, label in pairs if label.status] for pairs in marked.values())
    tally = Tally.of(rows, list(zip(*are_right, strict=True)), trial.labelled_left_out if trial else 0)
    diffs = prompt_diffs(a.plan, b.plan, builder.paired_subjects())
    untested = _why_untested(a, b, rows, diffs)
    needed = labels_needed(rows, _edited_statuses(a.plan, b.plan)) if tally.finding == "no_difference" else {}
    by_source = {
        source: Effects.of([row for row in rows if (label_source(row.label) or "results") == source])
        for source in LABEL_SOURCES
    }
    not_offered = [code for code in scores["b"].confusion if code not in b.plan.knowledge.reference.codes]
    effects, held_out, drafts_tried = tally.effects, tally.held_out, trial.drafts_tried if trial else None
    return Comparison(
        a=a.plan.id,
        b=b.plan.id,
        task=a.plan.task,
        finding="not_tested" if untested else tally.finding,
        headline=untested or _headline(tally, reports, len(rows)),
        gate=apply_gate(a, b, rows, rules.gate) if b.plan.compared_with == a.plan.id else None,
        evidence=[] if untested else [*tally.evidence(drafts_tried), *row_evidence(rows, trial, needed)],
        notes=list(comparison_notes(a, b, rows, by_source, not_offered)),
        examples=b.plan.settings.examples,
        settings_differ=[row.key for row in settings if row.differs],
        settings=settings,
        totals={side: report.totals for side, report in reports.items()},
        labelled=effects.labelled,
        unlabelled=sum(not (row.label or row.excluded) for row in paired),
        excluded=sum(row.excluded for row in paired),
        unpaired=len(rows) - len(paired),
        incomplete={side: report.totals.targets - report.totals.complete for side, report in reports.items()},
        fixed=effects.fixed,
        broke=effects.broke,
        unstable=sum(row.unstable for row in rows),
        held_out=HeldOutEffects(held_out.labelled, held_out.fixed, held_out.broke, held_out.p, drafts_tried),
        by_label_source=by_source,
        p_value=effects.p,
        accuracy=tally.accuracy,
        tally=tally,
        labels_needed=needed,
        false_accepts={"a": tally.accepted_by_a, "b": tally.accepted_by_b},
        scores=scores,
        benchmark={side: report.benchmark_facts() for side, report in reports.items()},
        labels_not_offered=not_offered,
        prompt_diffs=diffs,
        rows=rows,
    )


def _marked_sides(rows: Sequence[ComparisonRow], builder: RowBuilder) -> dict[str, list[tuple[Evaluation, Label]]]:
    """Each side's evaluations, with the part of each label that both sides have an answer to."""
    marked: dict[str, list[tuple[Evaluation, Label]]] = {"a": [], "b": []}
    for row in rows:
        if not (row.label and row.a and row.b):
            continue
        unanswered = [field for field in SCORED_FIELDS if None in (getattr(row.a, field), getattr(row.b, field))]
        label = msgspec.structs.replace(row.label, **{field: getattr(Label(), field) for field in unanswered})
        for side, evaluation in (("a", builder.in_words_of_b(row.a)), ("b", row.b)):
            said = evaluation.status
            is_right = said and label.status and builder.is_right_status(said, label.status)
            marked[side].append((evaluation, msgspec.structs.replace(label, status=said) if is_right else label))
    return marked


def _edited_statuses(a: Plan, b: Plan) -> list[str]:
    """B's statuses whose criteria are not A's, else all of them."""
    statuses = [status for status in b.knowledge.reference.statuses if status.code != OTHER]
    edited = [status for status in statuses if status not in a.knowledge.reference.statuses]
    return [status.code for status in edited or statuses]


def _why_untested(a: ReportedRun, b: ReportedRun, rows: Sequence[ComparisonRow], diffs: list[PromptDiff]) -> str | None:
    """Why nothing can be read from a comparison, if so. "0 fixed, 0 broke" would pass for a finding."""
    cuts = {name: side.report.totals.prompts_cut for name, side in (("A", a), ("B", b))}
    if any(cuts.values()):
        which = " and ".join(f"{counted(count, 'prompt')} of {name}" for name, count in cuts.items() if count)
        model = (b if cuts["B"] else a).plan.settings.model
        return (
            f"Not tested. The server cut, or had no room for, {which}, so the two cannot be compared. Use zero-shot, "
            f"fewer examples or shorter knowledge, or {model.how_to_widen}; then ask again."
        )
    if share_no_figure(rows):
        both = [row for row in rows if row.a and row.b]
        changed = sum(row.difference == "decision" for row in both)
        news = f" The decision differs on {changed} of {counted(len(both), 'target')}." if both else ""
        return f"Not tested: the runs judged different measurements.{news}"
    if any(row.is_different for row in rows):
        return None
    return why_edit_is_unseen(a.plan, b.plan, reaches_a_prompt=bool(diffs))


def share_no_figure(rows: Sequence[ComparisonRow]) -> bool:
    """As with the runs of two nights, which tell of the chip and not of the judge."""
    return bool(rows) and not any(row.is_of_one_figure for row in rows)


def why_edit_is_unseen(a: Plan, b: Plan, *, reaches_a_prompt: bool) -> str | None:
    """Why the edit between two runs cannot have changed any answer, if it cannot."""
    same_setup = a.settings.model.answering_settings() == b.settings.model.answering_settings()
    if not same_setup or (a.knowledge.files, a.templates) == (b.knowledge.files, b.templates):
        return None
    if a.settings.model.is_built_in:
        if example_labels(a) != example_labels(b):
            return None
        return f"{reads_no_prose(a.settings.model)} {TRY_A_MODEL}"
    if reaches_a_prompt:
        return None
    if b.settings.examples == "zero-shot" and a.knowledge.examples != b.knowledge.examples:
        return f"{REACHES_NO_PROMPT} Examples reach prompts only with --examples in-context."
    return REACHES_NO_PROMPT


def reads_no_prose(judge: ModelConfig) -> str:
    return f"Not tested: {judge.built_in_name} reads no prose, and no labelled example changed."


def example_labels(plan: Plan) -> list[tuple[str | None, ...]]:
    """All that a built-in judge reads of a run's knowledge."""
    return [(e.figures[-1].pixels, e.status, e.outcome, e.fit) for e in plan.knowledge.labelled_examples]


def _headline(tally: Tally, reports: dict[str, Report], row_count: int) -> str:
    sentences = [f"{FINDING_TITLES[tally.finding]}."]
    if stopped := [side.upper() for side, report in reports.items() if report.state in ("cancelled", "interrupted")]:
        sentences.append(f"Unfinished: {' and '.join(stopped)} stopped early.")
    if tally.figures < row_count:
        sentences.append(f"The runs have only {counted(tally.figures, 'figure')} in common.")
    if not tally.lacking and (unfinished := sum(report.totals.unfinished for report in reports.values())):
        sentences.append(f"That holds whatever the {counted(unfinished, 'missing answer')} would have said.")
    return " ".join([*sentences, *tally.headline_sentences()])
