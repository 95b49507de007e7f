"""Runs, evaluations and comparisons in the terminal."""

from collections.abc import Sequence

from qverdict.cli.output import print_table, to_stdout
from qverdict.core.targets import Target
from qverdict.core.wording import counted
from qverdict.questions.table import QUESTIONS
from qverdict.reports.comparison import Comparison
from qverdict.reports.evaluation import Evaluation
from qverdict.reports.run_report import CAVEAT, Report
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
                *(report.id, f"{report.created_at:%Y-%m-%d %H:%M}", report.task, report.chip, report.settings.model),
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
        ("Target", "State", "Status", "Outcome", "Fit", "Parameters", "Missing"),
        [
            (
                *(Target(e.target).label, e.state, e.status, e.outcome, e.fit),
                ", ".join(f"{c.name} {c.extracted}" for c in e.parameter_checks if c.extracted.value is not None)
                or None,
                (", ".join(QUESTIONS[q].title for q in e.missing) if e.has_answers else "all") or None,
            )
            for e in report.evaluations
        ],
    )
    to_stdout()
    print_table(("", ""), tables.run_rows(report))
    notes = [f"Skipped {Target(skipped.target)}: {skipped.reason}" for skipped in report.skipped]
    notes += [f"Warning, {Target(e.target)}: {warning}" for e in report.evaluations for warning in e.warnings]
    problems = list(report.problems.items())[:_MOST_PROBLEMS]
    notes += [f"{counted(count, 'answer')} missing: {why}" for why, count in problems]
    notes += [*report.notes, *filter(None, [report.advice])]
    to_stdout("\n".join(["", *notes, CAVEAT]))


def print_evaluation(report: Report, evaluation: Evaluation) -> None:
    to_stdout(
        f"{Target(evaluation.target)} in run {report.id}: {report.task}, {report.model_title}, {evaluation.state}\n"
    )
    rows = [("Result", evaluation.result_id), ("Figure", evaluation.figure.path), *tables.evaluation_rows(evaluation)]
    rows += [("Missing", f"{which}: {why}") for why, which in tables.problems_by_cause(evaluation).items()]
    rows += [
        (f"Reused {QUESTIONS[question].title}", f"from run {run}") for question, run in evaluation.reused_from.items()
    ]
    rows += [(f"Verdict, {v.standing}", f"{v.at:%Y-%m-%d %H:%M} {v}") for v in evaluation.verdicts]
    print_table(("", ""), rows + [("Warning", warning) for warning in evaluation.warnings])
    to_stdout("\n".join(["", *report.notes, CAVEAT]))


def print_comparison(comparison: Comparison) -> None:
    to_stdout(f"{comparison.task}: A is run {comparison.a}, B is run {comparison.b}\n{comparison.headline}")
    to_stdout(tables.coverage(comparison))
    for note in comparison.notes:
        to_stdout(f"Note: {note}")
    for table in tables.comparison_tables(comparison):
        to_stdout()
        print_table(table.headings, table.rows)
    for diff in comparison.prompt_diffs:
        to_stdout(f"\n{tables.diff_title(diff)}\n{tables.diff_excerpt(diff)}")
    to_stdout(f"\n{CAVEAT}")
