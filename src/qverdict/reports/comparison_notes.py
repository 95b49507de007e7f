"""What a comparison says under its headline about single figures, labels and its two runs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from qverdict.core.wording import counted, listed
from qverdict.questions.table import DIAGNOSIS
from qverdict.records.knowledge import OTHER
from qverdict.records.run import Plan, TrialFacts
from qverdict.reports.comparison_rows import ComparisonRow, ReportedRun
from qverdict.reports.evaluation import Evaluation
from qverdict.reports.finding import Effects
from qverdict.reports.labelling import cure_for_lost_status
from qverdict.reports.run_report import BASELINE_NOTE, LEARNED_NOTE, Report

JUDGE_NOTES = (BASELINE_NOTE, LEARNED_NOTE)


def row_evidence(rows: Sequence[ComparisonRow], trial: TrialFacts | None, needed: Mapping[str, int]) -> Iterator[str]:
    fields = Counter((field, effect) for row in rows for field, effect in row.effects.items())
    if any(field != "status" for field, _ in fields):
        yield f"By answer: {', '.join(f'{field} {effect} on {n}' for (field, effect), n in sorted(fields.items()))}."
    if unstable := [row.evaluation.name for row in rows if row.unstable]:
        yield f"Unstable, so neither fixed nor broke: {listed(unstable)}. The change did not repeat."
    if doubtful := [row.evaluation.name for row in rows if row.unstable_accept]:
        yield f"Please look at {listed(doubtful)}: B accepted what is not known to be good, though not every time."
    if trial and trial.times_tried_before:
        yield f"The same edit was tried {counted(trial.times_tried_before, 'time')} before. Look at those trials too."
    relabelled = [
        f"{row.evaluation.name} from {row.label_was or 'none'} to {_label_now(row)}"
        for row in rows
        if row.label_was or (row.label_was is not None and row.has_changed_decision)
    ]
    if relabelled:
        yield f"Labels that were changed for this draft, or since its first trial: {', '.join(relabelled)}."
    if needed:
        wanted = ", ".join(f"{count} more of {status}" for status, count in needed.items())
        yield f"More labels would help to tell: about {wanted}."


def comparison_notes(
    a: ReportedRun,
    b: ReportedRun,
    rows: Sequence[ComparisonRow],
    by_source: Mapping[str, Effects],
    not_offered: list[str],
) -> Iterator[str]:
    if by_source["reviews"].labelled:
        yield (
            f"From blind labels: {by_source['results']}. From reviews, whose authors saw the model's answer "
            f"first: {by_source['reviews']}."
        )
    if not_offered:
        cure = cure_for_lost_status(not_offered[0])
        yield f"B does not offer the labelled status {listed(not_offered)}, so those count as wrong. {cure}"
    yield from _new_statuses(a.plan, b.plan, rows)
    yield from drift_notes([row.evaluation.name for row in rows if has_drifted(row.a) or has_drifted(row.b)])
    for name, side in (("A", a), ("B", b)):
        yield from notes_on_one_run(name, side.report)
    for note in JUDGE_NOTES:
        if sides := [name for name, side in (("A", a), ("B", b)) if note in side.report.notes]:
            yield f"{' and '.join(sides)}: {note}"


def _label_now(row: ComparisonRow) -> str:
    label = row.label or row.evaluation.label
    return "disputed" if row.disputed else (label and label.status) or "none"


def _new_statuses(a: Plan, b: Plan, rows: Sequence[ComparisonRow]) -> Iterator[str]:
    codes = a.knowledge.reference.codes
    if renamed := [f"{old} to {new}" for old, new in b.knowledge.renamed.items() if old in codes]:
        yield f"B renames {listed(renamed)}, and the labels follow."
    new = {*b.knowledge.reference.codes} - {*codes, *b.knowledge.renamed.values()}
    others = (row.evaluation for row in rows if row.label and row.label.status == OTHER)
    if named := [evaluation.name for evaluation in others if evaluation.status in new]:
        yield (
            f"B gives a new status to {listed(named)}, labelled {OTHER}, which counts as right here. Give them that "
            "label with `qverdict label`, so that it still does once B is merged."
        )


def drift_notes(names: Sequence[str]) -> Iterator[str]:
    if names:
        yield (
            f"Asked afresh, the model no longer gives its stored status for {listed(names)}. If its weights have "
            "changed, change its `revision`."
        )


def has_drifted(evaluation: Evaluation | None) -> bool:
    if not (evaluation and DIAGNOSIS in evaluation.reused_from):
        return False
    fresh = set(evaluation.rechecks.get("status", []))
    return len(fresh) == 1 and not fresh & {None, evaluation.status}


def notes_on_one_run(name: str, report: Report) -> Iterator[str]:
    totals = report.totals
    if totals.unfinished:
        why = "".join(f" For {count:,}, {problem.rstrip('.')}." for problem, count in list(report.problems.items())[:1])
        # The headline has the cure for cut prompts.
        advice = f" {report.advice}" if report.advice and not totals.prompts_cut else ""
        yield f"{name} lacks {counted(totals.unfinished, 'answer')}.{why}{advice}"
    if totals.flipped:
        flips = ", ".join(f"the {field} on {count}" for field, count in totals.flipped.items())
        yield (
            f"Noise in {name}: over {report.settings.repeats} repeats with nothing changed, answers flipped for "
            f"{flips} of {counted(totals.targets, 'figure')}."
        )
    yield from (f"{name}: {note}" for note in report.notes if note not in JUDGE_NOTES)
