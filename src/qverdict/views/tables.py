"""Results as rows of plain text, so that the terminal, Markdown and the site say the same things."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import msgspec

from qverdict.core.numerals import percent
from qverdict.core.targets import Target
from qverdict.core.wording import counted, listed
from qverdict.questions.table import DECISIONS, QUESTION_OF_FIELD, QUESTIONS
from qverdict.records.run import RunSettings
from qverdict.records.task_result import Label
from qverdict.reports.comparison import Comparison
from qverdict.reports.comparison_rows import ComparisonRow
from qverdict.reports.difference import DIFFERENCE_TITLES
from qverdict.reports.evaluation import Evaluation
from qverdict.reports.labelling import label_source
from qverdict.reports.overall import DraftAnswer, TaskAnswer
from qverdict.reports.parameter_checks import ParameterCheck
from qverdict.reports.pooled import ModelScore, TaskMistakes
from qverdict.reports.prompt_diff import PromptDiff
from qverdict.reports.run_report import Report, Totals
from qverdict.reports.score import Score, answers_in

Facts = list[tuple[str, str]]

_CONTEXT_CHARACTERS = 60


@dataclass(frozen=True)
class TextTable:
    """Headings and rows of plain text."""

    headings: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]
    marked: Sequence[int] = ()  # the positions of the rows to highlight


def agreement(totals: Totals) -> str:
    if totals.agreement_rate is None:
        return "not reviewed yet"
    disputed = f", {totals.disputed} disputed" if totals.disputed else ""
    return f"{percent(totals.agreement_rate)} agreement ({totals.reviewed} reviewed, {totals.agreed} agreed{disputed})"


def label_text(label: Label | None) -> str:
    if not (label and label.status):
        return "–"
    return f"{label.status} (from reviews)" if label_source(label) == "reviews" else label.status


def money(amount: float | None) -> str:
    """In whatever currency the model's prices are."""
    if amount is None:
        return "–"
    return f"{amount:,.2f}" if amount >= 1 or not amount else f"{Decimal(f'{amount:.2g}'):f}"


def totals_rows(totals: Totals) -> Facts:
    whole = counted(totals.targets, "target" if totals.targets == totals.distinct_targets else "result")
    rows = [
        ("Complete", f"{totals.complete} of {whole}"),
        ("Success", f"{totals.success} of {whole}"),
        ("Agreement", agreement(totals)),
        ("Answers", f"{totals.asked:,} asked, {totals.reused:,} reused"),
    ]
    if totals.input_tokens or totals.output_tokens:
        rows.append(("Tokens", f"{totals.input_tokens:,} in, {totals.output_tokens:,} out"))
    if totals.seconds:
        rows.append(("Time", f"{totals.seconds:,.1f} s"))
    if totals.cost:
        rows.append(("Cost", money(totals.cost)))
    if totals.flipped:
        flips = (f"{field} on {counted(count, 'target')}" for field, count in totals.flipped.items())
        rows.append(("Flips between repeats", ", ".join(flips)))
    return rows


def score_rows(score: Score) -> Facts:
    """The lines of a score, only for what has labels."""
    accuracies = {
        "Status right": score.status_by_source["results"],
        "Status right, by reviews": score.status_by_source["reviews"],
        "Outcome right": score.outcome,
        "Fit right": score.fit,
        "Parameters right": score.parameters,
    }
    rows = [(name, str(accuracy)) for name, accuracy in accuracies.items() if accuracy.total]
    if score.status.total:
        accepted = listed(Target.unmistakable(name) or name for name in score.false_accepts)
        rows.insert(0, ("False accepts", f"{len(score.false_accepts)}{f' ({accepted})' if accepted else ''}"))
    return rows


def run_rows(report: Report) -> Facts:
    scores = [] if report.is_only_planned else score_rows(report.score) + report.benchmark_facts()
    return totals_rows(report.totals) + scores


def confusion_table(score: Score | TaskMistakes, name: str = "") -> TextTable:
    answers = answers_in(score.confusion)
    rows = [(label, *(str(row.get(answer, "·")) for answer in answers)) for label, row in score.confusion.items()]
    return TextTable((f"Label ↓, {f'{name} said' if name else 'answer'} →", *answers), rows)


def scores_table(scores: Sequence[ModelScore]) -> TextTable:
    rows = [
        (
            *(score.task, score.model, score.examples or "–", str(score.labelled), accuracy_text(score)),
            *(str(score.false_accepts), money(score.cost_per_figure), seconds_text(score.seconds_per_figure)),
        )
        for score in scores
    ]
    return TextTable(
        ("Task", "Model", "Examples", "Figures", "Right (95% CI)", "False accepts", "Cost a figure", "Seconds"), rows
    )


def accuracy_text(score: ModelScore) -> str:
    if score.accuracy is None or not score.interval:
        return "–"
    return f"{percent(score.accuracy)} ({percent(score.interval[0]).rstrip('%')}–{percent(score.interval[1])})"


def seconds_text(seconds: float | None) -> str:
    return "–" if seconds is None else f"{seconds:,.2f}"


def verdict_lines(answer: Comparison | TaskAnswer | DraftAnswer) -> list[str]:
    """What follows the headline, in every view: the gate with its cures, then the evidence."""
    return [*(answer.gate.lines() if answer.gate else []), *answer.evidence]


def reading_text(reading: Any) -> str:
    """The description of a plot, which may be a JSON object, as a sentence or two."""
    if not isinstance(reading, dict):
        return _plain(reading)
    rest = dict(reading)
    features = _plain(rest.pop("main_features", None))
    facts = "; ".join(f"{key.replace('_', ' ')}: {_plain(value)}" for key, value in rest.items())
    return f"{features} ({facts})" if features and facts else features or facts


def parameter_text(check: ParameterCheck) -> str:
    mismatch = ", mismatch" if check.matches_fitted is False else ""
    fitted = f" (fitted: {check.fitted.rounded()}{mismatch})" if check.fitted else ""
    return f"{check.name} = {check.extracted}{fitted}"


def evaluation_rows(evaluation: Evaluation) -> Facts:
    def with_reason(choice: str | None, reason: str | None) -> str | None:
        return f"{choice}: {reason}" if choice and reason else choice

    rows = {
        "Status": with_reason(evaluation.status, evaluation.notes),
        "Second opinion": evaluation.second_opinion and str(evaluation.second_opinion),
        "Suggested range": evaluation.suggested_range,
        "Next action": evaluation.next_action and str(evaluation.next_action),
        "Outcome": with_reason(evaluation.outcome, evaluation.outcome_reason),
        "Fit": with_reason(evaluation.fit, evaluation.fit_reason),
        "Parameters": "; ".join(map(parameter_text, evaluation.parameter_checks)),
        "Reading": reading_text(evaluation.reading),
        "Significance": evaluation.significance,
        "Panel": evaluation.panel,
        "Planner": evaluation.planner and str(evaluation.planner),
        "Asked again": "; ".join(
            ", ".join(value or "no answer" for value in evaluation.rechecks[field])
            for field in DECISIONS
            if field in evaluation.rechecks
        ),
        "Label": label_source(evaluation.label) and label_text(evaluation.label),
    }
    return [(name, text) for name, text in rows.items() if text]


def problems_by_cause(evaluation: Evaluation) -> dict[str, str]:
    """Why answers are missing, and which."""
    causes: dict[str, list[str]] = {}
    for question, why in evaluation.problems.items():
        causes.setdefault(why, []).append(QUESTIONS[question].title)
    return {why: ", ".join(titles) for why, titles in causes.items()}


def sampling_text(settings: RunSettings) -> str:
    repeats = f", {settings.repeats} repeats" if settings.repeats > 1 else ""
    return f"{settings.model.sampling}{repeats}"


def settings_table(comparison: Comparison) -> TextTable:
    rows = [(f"{row.key.capitalize()}{' ≠' if row.differs else ''}", row.a, row.b) for row in comparison.settings]
    return TextTable(("Setting", "A", "B"), rows, [at for at, row in enumerate(comparison.settings) if row.differs])


def totals_table(comparison: Comparison) -> TextTable:
    a, b = (
        dict(score_rows(comparison.scores[side]) + totals_rows(comparison.totals[side]) + comparison.benchmark[side])
        for side in "ab"
    )
    return TextTable(("Total", "A", "B"), [(name, a.get(name, "–"), b.get(name, "–")) for name in a | b])


def coverage(comparison: Comparison) -> str:
    return (
        f"Figures: {comparison.labelled} labelled, {comparison.unlabelled} unlabelled, "
        f"{comparison.excluded} excluded as examples, "
        f"{comparison.unpaired} unpaired; incomplete: {comparison.incomplete['a']} in A, "
        f"{comparison.incomplete['b']} in B."
    )


def row_badges(row: ComparisonRow) -> list[str]:
    badges = {
        DIFFERENCE_TITLES[row.difference]: True,
        "different results": row.different_results,
        "new false accept": row.new_false_accept,
        "newly accepted, no label": row.newly_accepted,
        str(row.effect): row.effect is not None,
        "unstable": row.unstable,
        "example, counts only if it broke": row.excluded,
        "held out": row.held_out and bool(row.label),
    }
    return [badge for badge, applies in badges.items() if applies]


def row_label_text(row: ComparisonRow) -> str:
    """A row's label, with each other part of it that was fixed or broke."""
    others = [f"{field} {effect}" for field, effect in row.effects.items() if field != "status"]
    return "; ".join(["disputed" if row.disputed else label_text(row.label), *others])


def decision_text(evaluation: Evaluation | None) -> str:
    if not evaluation:
        return "–"
    asked = (field for field in DECISIONS if QUESTION_OF_FIELD[field] in evaluation.questions)
    decision = ", ".join(getattr(evaluation, field) or f"no {field}" for field in asked) or "no decision was asked"
    mismatches = [parameter_text(check) for check in evaluation.parameter_checks if check.matches_fitted is False]
    if evaluation.contradictions:
        mismatches.insert(0, "the answers contradict each other")
    return "; ".join([decision if evaluation.state == "complete" else f"{decision} ({evaluation.state})", *mismatches])


def change_text(row: ComparisonRow) -> str:
    """Each decision that differs, as A's → B's."""
    sides = ((field, getattr(row.a, field, None), getattr(row.b, field, None)) for field in DECISIONS)
    return ", ".join(f"{'' if f == 'status' else f'{f} '}{a} → {b}" for f, a, b in sides if a and b and a != b)


def comparison_tables(comparison: Comparison) -> list[TextTable]:
    """The changed figures lead."""
    targets = [
        (
            *(row.evaluation.title, ", ".join(row_badges(row)), decision_text(row.a), decision_text(row.b)),
            row_label_text(row),
        )
        for row in comparison.rows_by_importance()
    ]
    tables = [TextTable(("Target", "Difference", "A", "B", "Label"), targets)]
    tables += [settings_table(comparison), totals_table(comparison)]
    tables += [confusion_table(comparison.scores[side], side.upper()) for side in "ab"]
    return [table for table in tables if table.rows]


def diff_title(diff: PromptDiff) -> str:
    return f"Prompt A vs B: {diff.question} ({QUESTIONS[diff.question].title}), {counted(len(diff.targets), 'target')}"


def diff_excerpt(diff: PromptDiff) -> str:
    """A prompt's difference as `git diff --word-diff` writes it, with the long unchanged stretches cut."""
    pieces = []
    for index, span in enumerate(diff.spans):
        text = span.text
        if span.kind != "same":
            text = f"[-{text}-]" if span.kind == "removed" else f"{{+{text}+}}"
        elif len(text) > 2 * _CONTEXT_CHARACTERS:
            head = text[:_CONTEXT_CHARACTERS].rpartition(" ")[0] if index else ""
            tail = text[-_CONTEXT_CHARACTERS:].partition(" ")[2] if index < len(diff.spans) - 1 else ""
            text = f"{head} … {tail}"
        pieces.append(text)
    figures = [("A", diff.figures_only_a), ("B", diff.figures_only_b)]
    return "\n".join(
        ["".join(pieces).strip(), *(f"Figure only in {side}: {f.path}" for side, only in figures for f in only)]
    )


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(_plain(item) for item in value.values())
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "; ".join(value)
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.encode(value).decode()
