"""Runs, evaluations and comparisons in the terminal."""

from collections.abc import Sequence

from qverdict.cli.output import print_table, to_stdout
from qverdict.core.targets import Target
from qverdict.core.wording import counted, time_text
from qverdict.labelled_set import ListedResult
from qverdict.questions.table import QUESTIONS
from qverdict.reports.comparison import Comparison
from qverdict.reports.evaluation import Evaluation
from qverdict.reports.overall import DraftAnswer, TaskAnswer
from qverdict.reports.pooled import TaskMistakes
from qverdict.reports.run_report import CAVEAT, Report
from qverdict.runner.trial import Trial
from qverdict.views import tables

_MOST_PROBLEMS = 8


def print_runs(reports: Sequence[Report]) -> None:
    if not reports:
        to_stdout("There are no runs yet. Start one with `qverdict evaluate TASK`.")
        return
    print_table(
        ("Run", "Started (UTC)", "Task", "Chip", "Model", "Examples", "Knowledge", "State", "Complete", "Success"),
        [
            (
                *(report.id, time_text(report.created_at), report.task, report.chip, report.settings.model),
                *(report.settings.examples, report.settings.knowledge, report.state),
                *(f"{report.totals.complete}/{report.totals.targets}", report.totals.success),
            )
            for report in reports
        ],
    )


def print_run(report: Report) -> None:
    to_stdout(f"Run {report.id}: {report.task} on {report.chip}, {report.state}")
    to_stdout(f"Model {report.model_title}; {report.settings.examples}; knowledge {report.origin}\n")
    print_table(
        ("Target", "Measured", "State", "Status", "Outcome", "Fit", "Parameters", "Missing"),
        [
            (
                *(e.title, time_text(e.finished_at) or None, e.state, e.status, e.outcome, e.fit),
                ", ".join(f"{c.name} {c.extracted}" for c in e.parameter_checks if c.extracted.value is not None)
                or None,
                (", ".join(QUESTIONS[q].title for q in e.missing) if e.has_answers else "all") or None,
            )
            for e in report.evaluations
        ],
    )
    to_stdout()
    print_table(("", ""), tables.run_rows(report))
    if report.score.confusion and not report.is_only_planned:
        print_text_table(tables.confusion_table(report.score))
    notes = [f"Skipped {Target(skipped.target)}: {skipped.reason}" for skipped in report.skipped]
    notes += [f"Warning, {e.title}: {warning}" for e in report.evaluations for warning in e.warnings]
    notes += [f"Second opinion, {e.title}: {e.second_opinion}" for e in report.evaluations if e.second_opinion]
    to_stdout("\n".join(["", *notes, *report.notes, *troubles_of(report), CAVEAT]))


def troubles_of(report: Report) -> list[str]:
    """Why answers are missing, and what to do about it."""
    problems = list(report.problems.items())[:_MOST_PROBLEMS]
    return [*(f"{counted(count, 'answer')} missing: {why}" for why, count in problems), *filter(None, [report.advice])]


def print_evaluation(report: Report, evaluation: Evaluation) -> None:
    to_stdout(f"{evaluation.title} in run {report.id}: {report.task}, {report.model_title}, {evaluation.state}\n")
    rows = [("Result", evaluation.result_id), ("Figure", evaluation.figure.path)]
    rows += [("Measured", evaluation.finished_at.isoformat(" "))] if evaluation.finished_at else []
    rows += tables.evaluation_rows(evaluation)
    rows += [("Missing", f"{which}: {why}") for why, which in tables.problems_by_cause(evaluation).items()]
    rows += [
        (f"Reused {QUESTIONS[question].title}", f"from run {run}") for question, run in evaluation.reused_from.items()
    ]
    rows += [(f"Verdict, {v.standing}", f"{time_text(v.at)} {v}") for v in evaluation.verdicts]
    print_table(("", ""), rows + [("Warning", warning) for warning in evaluation.warnings])
    to_stdout("\n".join(["", *report.notes, CAVEAT]))


def print_comparison(comparison: Comparison) -> None:
    _print_answer(comparison)
    _print_details(comparison)


def _print_answer(answer: Comparison | TaskAnswer | DraftAnswer) -> None:
    to_stdout("\n".join([answer.headline, *tables.verdict_lines(answer)]))


def _print_details(comparison: Comparison) -> None:
    to_stdout(f"\n{comparison.task}, {comparison.examples}: A is run {comparison.a}, B is run {comparison.b}")
    to_stdout(tables.coverage(comparison))
    for note in comparison.notes:
        to_stdout(f"Note: {note}")
    for table in tables.comparison_tables(comparison):
        print_text_table(table)
    for diff in comparison.prompt_diffs:
        to_stdout(f"\n{tables.diff_title(diff)}\n{tables.diff_excerpt(diff)}")


def print_trial(trial: Trial) -> None:
    if trial.outcomes:
        to_stdout()
        _print_answer(trial.answer)
    for outcome in trial.outcomes:
        if len(trial.outcomes) > 1:
            to_stdout(f"\n== {outcome.task} ==")
            _print_answer(outcome)
        if isinstance(outcome, Comparison):
            _print_details(outcome.only_changed_decisions())
    if trial.comparisons:
        to_stdout(f"\n{CAVEAT}")


def print_mistakes(mistakes: TaskMistakes) -> None:
    to_stdout(f"{mistakes.task}, pooled over its labelled figures. {mistakes.model}: {mistakes.status}")
    print_text_table(tables.confusion_table(mistakes))
    for cell in (cell for cell in mistakes.cells if cell.label != cell.answer):
        held_out = f", of which {cell.held_out} held out and not shown" if cell.held_out else ""
        to_stdout(f"\nLabelled {cell.label}, judged {cell.answer}: {cell.count}{held_out}")
        for figure in cell.figures:
            to_stdout(f"  {Target(figure.target)} ({figure.result_id}): {figure.figure.path}")
            for note in filter(None, [figure.notes and f"Model: {figure.notes}", *figure.reviewers_notes]):
                to_stdout(f"    {' '.join(note.split())}")


def print_results(results: Sequence[ListedResult]) -> None:
    if not results:
        to_stdout("There are no results yet. Add figures with `qverdict add FOLDER --task TASK`.")
        return
    print_table(
        ("Task", "Chip", "Target", "Result", "Measured", "Label", "Held out"),
        [
            (
                *(r.task, r.chip, Target(r.target).label, r.id, time_text(r.finished_at) or None),
                *("disputed" if r.disputed else tables.label_text(r.label), "yes" if r.held_out and r.label else None),
            )
            for r in results
        ],
    )
    to_stdout(f"\n{counted(len(results), 'result')}, {sum(bool(result.label) for result in results):,} with a label.")


def print_text_table(table: tables.TextTable) -> None:
    to_stdout()
    print_table(table.headings, table.rows)
