"""Two runs of one task: what differs, and whether B did better."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from qverdict.analysis.difference import CONTENT, DIFFERENCE_TITLES, Difference, difference, keys_of
from qverdict.analysis.evaluation import DECISIONS, Evaluation
from qverdict.analysis.evaluator import example_pixels
from qverdict.analysis.parameters import Tolerance, units_of
from qverdict.analysis.prompt_diff import PromptDiff, prompt_diffs
from qverdict.analysis.qcaleval import benchmark_rows
from qverdict.analysis.report import BASELINE_NOTE, Report, Totals
from qverdict.analysis.score import LABEL_SOURCES, Score, is_false_accept, label_source, score
from qverdict.analysis.statistics import FEWEST_DISCORDANT, mcnemar_p
from qverdict.config import Gate
from qverdict.errors import Refusal, listed
from qverdict.protocol import questions
from qverdict.store.records import Plan
from qverdict.targets import target_label, target_order
from qverdict.task_results.records import Label
from qverdict.wording import counted


@dataclass(frozen=True)
class Side:
    plan: Plan
    report: Report


class SettingRow(msgspec.Struct, frozen=True):
    key: str
    a: str
    b: str
    differs: bool


class Row(msgspec.Struct, frozen=True, kw_only=True):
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
    labelled: int
    fixed: int
    broke: int

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Effects":
        return cls(len(rows), sum(row.effect == "fixed" for row in rows), sum(row.effect == "broke" for row in rows))

    def __str__(self) -> str:
        return f"{self.labelled} labelled, {self.fixed} fixed, {self.broke} broke"


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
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
    qcaleval: dict[str, list[tuple[str, str]]]  # each run's own score on that benchmark, if it is of it
    labels_not_offered: list[str]
    prompt_diffs: list[PromptDiff]
    rows: list[Row]

    def gate_failures(self, gates: Sequence[Gate]) -> list[str]:
        """Never on p: a small chip cannot reach significance, and its false accepts still matter."""
        accepted = [target_label(row.target) for row in self.rows if row.new_false_accept]
        failures = []
        if "false-accepts" in gates and accepted:
            failures.append(f"the draft adds {counted(len(accepted), 'false accept')}: {listed(accepted)}")
        if ("net-broke" in gates and self.broke > self.fixed) or ("any-broke" in gates and self.broke):
            failures.append(f"the draft breaks {self.broke} and fixes {self.fixed}")
        return failures

    def only_differences(self) -> "Comparison":
        return msgspec.structs.replace(self, rows=[row for row in self.rows if row.is_different])

    def rows_by_importance(self) -> list[Row]:
        order = list(DIFFERENCE_TITLES)
        return sorted(
            self.rows,
            key=lambda row: (
                not row.new_false_accept,
                row.effect != "broke",
                not row.effect,
                order.index(row.difference),
            ),
        )


def compare(a: Side, b: Side, tolerance: Tolerance) -> Comparison:
    if a.plan.task != b.plan.task:
        raise Refusal(
            f"Run {a.plan.id} is of {a.plan.task} and run {b.plan.id} is of {b.plan.task}. Choose two runs of one task."
        )
    trusts_b = (a.plan.origin.kind, b.plan.origin.kind) == ("draft", "shared")
    examples = example_pixels(a.plan) | example_pixels(b.plan)
    of_a, of_b = ({evaluation.target: evaluation for evaluation in side.report.evaluations} for side in (a, b))
    rows = [
        _row(target, of_a.get(target), of_b.get(target), examples, (a.plan.chip, b.plan.chip), trusts_b)
        for target in sorted(of_a | of_b, key=target_order)
    ]
    label_units = units_of((b if trusts_b else a).plan.knowledge.reference)
    scores = {
        "a": score([(row.a, row.label) for row in rows if row.a and row.label], label_units, tolerance),
        "b": score([(row.b, row.label) for row in rows if row.b and row.label], label_units, tolerance),
    }
    paired = [row for row in rows if row.a and row.b and not row.different_results]
    labelled, excluded = scores["a"].status.total, sum(row.excluded for row in paired)
    fixed, broke = (sum(row.effect == effect for row in rows) for effect in ("fixed", "broke"))
    settings = _settings(a, b)
    comparison = Comparison(
        a=a.plan.id,
        b=b.plan.id,
        task=a.plan.task,
        headline="",
        notes=[],
        settings_differ=[row.key for row in settings if row.differs],
        settings=settings,
        totals={"a": a.report.totals, "b": b.report.totals},
        labelled=labelled,
        unlabelled=len(paired) - labelled - excluded,
        excluded=excluded,
        unpaired=len(rows) - len(paired),
        incomplete={
            key: side.report.totals.targets - side.report.totals.complete for key, side in (("a", a), ("b", b))
        },
        fixed=fixed,
        broke=broke,
        by_label_source={
            source: Effects.of([row for row in rows if label_source(row.label) == source]) for source in LABEL_SOURCES
        },
        p_value=mcnemar_p(fixed, broke) if labelled else None,
        false_accepts={key: len(side.false_accepts) for key, side in scores.items()},
        scores=scores,
        qcaleval={"a": benchmark_rows(a.report.qcaleval), "b": benchmark_rows(b.report.qcaleval)},
        labels_not_offered=[code for code in scores["b"].confusion if code not in b.plan.knowledge.reference.codes],
        prompt_diffs=prompt_diffs(a.plan, b.plan),
        rows=rows,
    )
    headline = why_untested(a.plan, b.plan) if not any(row.is_different for row in rows) else None
    return msgspec.structs.replace(
        comparison, headline=headline or _headline(comparison), notes=_notes(comparison, a, b)
    )


def why_untested(a: Plan, b: Plan) -> str | None:
    """Why an edit cannot have changed any answer, if it cannot. "0 fixed, 0 broke" would pass for a finding."""
    same_setup = a.settings.model.answering_settings() == b.settings.model.answering_settings()
    if not same_setup or (a.knowledge.files, a.templates) == (b.knowledge.files, b.templates):
        return None
    if a.settings.model.is_baseline:
        labels_a, labels_b = (
            [(e.figures[-1].pixels, e.status, e.outcome, e.fit) for e in plan.knowledge.labelled_examples]
            for plan in (a, b)
        )
        if labels_a != labels_b:
            return None
        return "Not tested: the baseline reads no prose, and no labelled example changed. Try the edit with a model."
    if prompt_diffs(a, b):
        return None
    hint = " Examples reach prompts only with --examples in-context." if b.settings.examples == "zero-shot" else ""
    return "Not tested: the edit reaches no prompt." + (hint if a.knowledge.examples != b.knowledge.examples else "")


def _row(
    target: str, a: Evaluation | None, b: Evaluation | None, examples: set[str], chips: tuple[str, str], trusts_b: bool
) -> Row:
    kind, different_results = difference(keys_of(a, chips[0]) if a else None, keys_of(b, chips[1]) if b else None)
    if not a or not b:
        return Row(target=target, difference=kind, a=a, b=b)
    excluded = not different_results and a.figure.pixels in examples
    label = None if different_results or excluded else (b if trusts_b else a).label
    return Row(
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
    return "fixed" if b.status == right and questions.DIAGNOSIS not in a.unanswered else None


def described_settings(side: Side) -> dict[str, tuple[str, object]]:
    """key -> (what is shown, what must be equal)"""
    plan, settings = side.plan, side.plan.settings
    model, version = settings.model, side.report.prompt.reference_version
    sampling = "" if model.is_baseline else f" at {model.endpoint}, {model.sampling}"
    overrides = f", with {listed(plan.templates)}" if plan.templates else ""
    return {
        "model": (model.title + sampling, (model.name, model.answering_settings())),
        "prompt": (f"via Copilot, by {planner.title}", planner.answering_settings())
        if (planner := settings.planner)
        else ("fixed", None),
        "examples": (settings.examples, settings.examples),
        "knowledge": (f"{plan.origin}, version {version}{overrides}", (plan.origin.kind, version, plan.templates)),
        "repeats": (str(settings.repeats), settings.repeats),
    }


def _settings(a: Side, b: Side) -> list[SettingRow]:
    of_a, of_b = described_settings(a), described_settings(b)
    return [SettingRow(key, of_a[key][0], of_b[key][0], of_a[key][1] != of_b[key][1]) for key in of_a]


def _headline(comparison: Comparison) -> str:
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


def _notes(comparison: Comparison, a: Side, b: Side) -> list[str]:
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
            notes.append(
                f"{name} lacks {counted(totals.unfinished, 'answer')}. `qverdict retry {side.plan.id}` asks again."
            )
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
