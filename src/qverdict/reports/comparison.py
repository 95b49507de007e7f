"""Two runs of one task: what differs, and whether B did better."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.targets import Target
from qverdict.core.wording import counted, listed
from qverdict.questions.table import DECISIONS, DIAGNOSIS
from qverdict.records.knowledge import Reference
from qverdict.records.run import Plan
from qverdict.records.task_result import Label
from qverdict.reports.difference import CONTENT, DIFFERENCE_TITLES, Difference, difference, keys_of
from qverdict.reports.evaluation import Evaluation, ToleranceOf, example_pixels, units_of
from qverdict.reports.prompt_diff import PromptDiff, prompt_diffs
from qverdict.reports.run_report import BASELINE_NOTE, Report, Totals
from qverdict.reports.score import (
    FEWEST_DISCORDANT,
    LABEL_SOURCES,
    Score,
    is_false_accept,
    label_source,
    mcnemar_p,
    score_evaluations,
)


@dataclass(frozen=True)
class ReportedRun:
    """A run's plan with its report: one side of a comparison."""

    plan: Plan
    report: Report


class SettingRow(msgspec.Struct, frozen=True):
    """One setting of both runs."""

    key: str
    a: str
    b: str
    differs: bool


class ComparisonRow(msgspec.Struct, frozen=True, kw_only=True):
    """One target's evaluations in both runs, and what changed."""

    target: str
    difference: Difference
    different_results: bool = False
    changed_fields: list[str] = []
    label: Label | None = None  # only where the row is scored
    excluded: bool = False  # the figure is an example on one side
    effect: Literal["fixed", "broke"] | None = None
    new_false_accept: bool = False
    a: Evaluation | None
    b: Evaluation | None

    @property
    def is_different(self) -> bool:
        return self.difference != "same" or self.different_results


class Effects(msgspec.Struct, frozen=True):
    """How many labelled figures a change fixed and broke."""

    labelled: int
    fixed: int
    broke: int

    @classmethod
    def of(cls, rows: Sequence[ComparisonRow]) -> "Effects":
        return cls(len(rows), sum(row.effect == "fixed" for row in rows), sum(row.effect == "broke" for row in rows))

    def __str__(self) -> str:
        return f"{self.labelled} labelled, {self.fixed} fixed, {self.broke} broke"


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    """How run B differs from run A, and whether it did better."""

    a: str
    b: str
    task: str
    headline: str
    notes: list[str]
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
    by_label_source: dict[str, Effects]  # "results" and "reviews"
    p_value: float | None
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

    def only_differences(self) -> "Comparison":
        return msgspec.structs.replace(self, rows=[row for row in self.rows if row.is_different])

    def rows_by_importance(self) -> list[ComparisonRow]:
        """New false accepts first, then what broke, what was fixed, and the rest by kind of difference."""
        kinds, effects = list(DIFFERENCE_TITLES), ["broke", "fixed", None]
        return sorted(
            self.rows,
            key=lambda row: (not row.new_false_accept, effects.index(row.effect), kinds.index(row.difference)),
        )


def compare(a: ReportedRun, b: ReportedRun, tolerance: ToleranceOf) -> Comparison:
    if a.plan.task != b.plan.task:
        raise Refusal(
            f"Run {a.plan.id} is of {a.plan.task} and run {b.plan.id} is of {b.plan.task}. Choose two runs of one task."
        )
    # A draft cannot mark its own work, so the labels are those of the shared side.
    trusts_b = (a.plan.origin.kind, b.plan.origin.kind) == ("draft", "shared")
    rows = _rows(a, b, trusts_b)
    scores = _scores(rows, (b if trusts_b else a).plan.knowledge.reference, tolerance)
    paired = [row for row in rows if row.a and row.b and not row.different_results]
    labelled, excluded = scores["a"].status.total, sum(row.excluded for row in paired)
    effects, settings, reports = Effects.of(rows), _settings(a, b), {"a": a.report, "b": b.report}
    comparison = Comparison(
        a=a.plan.id,
        b=b.plan.id,
        task=a.plan.task,
        headline="",
        notes=[],
        settings_differ=[row.key for row in settings if row.differs],
        settings=settings,
        totals={side: report.totals for side, report in reports.items()},
        labelled=labelled,
        unlabelled=len(paired) - labelled - excluded,
        excluded=excluded,
        unpaired=len(rows) - len(paired),
        incomplete={side: report.totals.targets - report.totals.complete for side, report in reports.items()},
        fixed=effects.fixed,
        broke=effects.broke,
        by_label_source=_effects_by_label_source(rows),
        p_value=mcnemar_p(effects.fixed, effects.broke) if labelled else None,
        false_accepts={side: len(score.false_accepts) for side, score in scores.items()},
        scores=scores,
        benchmark={side: report.benchmark_facts() for side, report in reports.items()},
        labels_not_offered=[code for code in scores["b"].confusion if code not in b.plan.knowledge.reference.codes],
        prompt_diffs=prompt_diffs(a.plan, b.plan),
        rows=rows,
    )
    return msgspec.structs.replace(comparison, headline=_headline(comparison, a, b), notes=_notes(comparison, a, b))


def _rows(a: ReportedRun, b: ReportedRun, trusts_b: bool) -> list[ComparisonRow]:
    examples, chips = example_pixels(a.plan) | example_pixels(b.plan), (a.plan.chip, b.plan.chip)
    of_a = {evaluation.target: evaluation for evaluation in a.report.evaluations}
    of_b = {evaluation.target: evaluation for evaluation in b.report.evaluations}
    targets = sorted(of_a | of_b, key=Target)
    trusted, other = (of_b, a) if trusts_b else (of_a, b)
    for target, evaluation in trusted.items():
        # A status that only the other side offers is no typo.
        if evaluation.unknown_label in other.plan.knowledge.reference.codes:
            label = msgspec.structs.replace(evaluation.label or Label(), status=evaluation.unknown_label)
            trusted[target] = msgspec.structs.replace(evaluation, label=label)
    return [_row(target, of_a.get(target), of_b.get(target), examples, chips, trusts_b) for target in targets]


def _scores(rows: list[ComparisonRow], trusted: Reference, tolerance: ToleranceOf) -> dict[str, Score]:
    label_units = units_of(trusted)
    return {
        "a": score_evaluations([(row.a, row.label) for row in rows if row.a and row.label], label_units, tolerance),
        "b": score_evaluations([(row.b, row.label) for row in rows if row.b and row.label], label_units, tolerance),
    }


def _effects_by_label_source(rows: list[ComparisonRow]) -> dict[str, Effects]:
    return {source: Effects.of([row for row in rows if label_source(row.label) == source]) for source in LABEL_SOURCES}


def why_untested(a: Plan, b: Plan) -> str | None:
    """Why an edit cannot have changed any answer, if it cannot. "0 fixed, 0 broke" would pass for a finding."""
    same_setup = a.settings.model.answering_settings() == b.settings.model.answering_settings()
    if not same_setup or (a.knowledge.files, a.templates) == (b.knowledge.files, b.templates):
        return None
    if a.settings.model.is_baseline:
        if _example_labels(a) != _example_labels(b):
            return None
        return "Not tested: the baseline reads no prose, and no labelled example changed. Try the edit with a model."
    if prompt_diffs(a, b):
        return None
    if b.settings.examples == "zero-shot" and a.knowledge.examples != b.knowledge.examples:
        return "Not tested: the edit reaches no prompt. Examples reach prompts only with --examples in-context."
    return "Not tested: the edit reaches no prompt."


def _example_labels(plan: Plan) -> list[tuple[str | None, ...]]:
    return [(e.figures[-1].pixels, e.status, e.outcome, e.fit) for e in plan.knowledge.labelled_examples]


def _row(
    target: str, a: Evaluation | None, b: Evaluation | None, examples: set[str], chips: tuple[str, str], trusts_b: bool
) -> ComparisonRow:
    kind, different_results = difference(keys_of(a, chips[0]) if a else None, keys_of(b, chips[1]) if b else None)
    if not a or not b:
        return ComparisonRow(target=target, difference=kind, a=a, b=b)
    excluded = not different_results and a.figure.pixels in examples
    label = None if different_results or excluded else (b if trusts_b else a).label
    return ComparisonRow(
        target=target,
        difference=kind,
        different_results=different_results,
        changed_fields=[name for name in (*DECISIONS, *CONTENT) if getattr(a, name) != getattr(b, name)],
        label=label,
        excluded=excluded,
        effect=_effect(a, b, label.status) if label and label.status else None,
        new_false_accept=bool(label and is_false_accept(b, label) and not is_false_accept(a, label)),
        a=a,
        b=b,
    )


def _effect(a: Evaluation, b: Evaluation, right: str) -> Literal["fixed", "broke"] | None:
    if a.status == right:
        return None if b.status == right else "broke"
    # An outage on A's side is no merit of B's.
    return "fixed" if b.status == right and DIAGNOSIS not in a.unanswered else None


class DescribedSetting(NamedTuple):
    """One setting of a run, as a comparison shows it."""

    text: str
    identity: object  # equal in two runs whose setting does not differ


def described_settings(side: ReportedRun) -> dict[str, DescribedSetting]:
    plan, settings = side.plan, side.plan.settings
    model, planner, version = settings.model, settings.planner, side.report.prompt.reference_version
    sampling = "" if model.is_baseline else f" at {model.endpoint}, {model.sampling}"
    overrides = f", with {listed(plan.templates)}" if plan.templates else ""
    prompt = DescribedSetting("fixed", None)
    if planner:
        prompt = DescribedSetting(f"via Copilot, by {planner.title}", planner.answering_settings())
    return {
        "model": DescribedSetting(model.title + sampling, (model.name, model.answering_settings())),
        "prompt": prompt,
        "examples": DescribedSetting(settings.examples, settings.examples),
        "knowledge": DescribedSetting(
            f"{plan.origin}, version {version}{overrides}", (plan.origin.kind, version, plan.templates)
        ),
        "repeats": DescribedSetting(str(settings.repeats), settings.repeats),
    }


def _settings(a: ReportedRun, b: ReportedRun) -> list[SettingRow]:
    of_a, of_b = described_settings(a), described_settings(b)
    return [SettingRow(key, of_a[key].text, of_b[key].text, of_a[key].identity != of_b[key].identity) for key in of_a]


def _headline(comparison: Comparison, a: ReportedRun, b: ReportedRun) -> str:
    """What spoils a comparison comes first, since missing answers would pass for "nothing changed"."""
    sides = {"A": a, "B": b}
    cuts = {name: side.report.totals.prompts_cut for name, side in sides.items()}
    if any(cuts.values()):
        which = " and ".join(f"{counted(count, 'prompt')} of {name}" for name, count in cuts.items() if count)
        model = (b if cuts["B"] else a).plan.settings.model
        return (
            f"The server cut, or had no room for, {which}, so the two cannot be compared. Use zero-shot, fewer "
            f"examples or shorter knowledge, or {model.how_to_widen}; then ask again."
        )
    stopped = [name for name, side in sides.items() if side.report.state in ("cancelled", "interrupted")]
    opening = f"Unfinished: {' and '.join(stopped)} stopped early. " if stopped else ""
    return opening + _finding(comparison, a, b)


def _finding(comparison: Comparison, a: ReportedRun, b: ReportedRun) -> str:
    if not any(row.is_different for row in comparison.rows) and (untested := why_untested(a.plan, b.plan)):
        return untested
    changed = sum(row.difference == "decision" for row in comparison.rows)
    opening = f"The decision changed on {changed} of {counted(len(comparison.rows), 'figure')}."
    if comparison.p_value is None:
        return f"{opening} No scored figure has a label, so nothing shows whether that is better."
    accepts, p = comparison.false_accepts, f"exact McNemar p = {comparison.p_value:.2g}"
    certainty = f"too few to tell ({p})" if comparison.fixed + comparison.broke < FEWEST_DISCORDANT else p
    return (
        f"{opening} False accepts: {accepts['a']} → {accepts['b']}. "
        f"Of {comparison.labelled} labelled, {comparison.fixed} fixed and {comparison.broke} broke: {certainty}."
    )


def _lack(name: str, report: Report) -> str:
    why = "".join(f" For {count:,}, {problem.rstrip('.')}." for problem, count in list(report.problems.items())[:1])
    # The headline has the cure for cut prompts.
    advice = f" {report.advice}" if report.advice and not report.totals.prompts_cut else ""
    return f"{name} lacks {counted(report.totals.unfinished, 'answer')}.{why}{advice}"


def _notes(comparison: Comparison, a: ReportedRun, b: ReportedRun) -> list[str]:
    notes = []
    if (by_source := comparison.by_label_source)["reviews"].labelled:
        notes.append(
            f"From result.json: {by_source['results']}. From reviews, whose authors saw the model's answer first: "
            f"{by_source['reviews']}."
        )
    if comparison.labels_not_offered:
        notes.append(
            f"B does not offer the labelled status {listed(comparison.labels_not_offered)}, so those count as wrong."
        )
    for name, side in (("A", a), ("B", b)):
        totals = side.report.totals
        if totals.unfinished:
            notes.append(_lack(name, side.report))
        if totals.flipped:
            flips = ", ".join(f"the {field} on {count}" for field, count in totals.flipped.items())
            notes.append(
                f"Noise in {name}: over {side.plan.settings.repeats} repeats with nothing changed, answers flipped for "
                f"{flips} of {counted(totals.targets, 'figure')}."
            )
        notes += [f"{name}: {note}" for note in side.report.notes if note != BASELINE_NOTE]
    if baselines := [name for name, side in (("A", a), ("B", b)) if side.plan.settings.model.is_baseline]:
        notes.append(f"{' and '.join(baselines)}: {BASELINE_NOTE}")
    return notes
