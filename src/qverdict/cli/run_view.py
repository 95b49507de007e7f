"""Runs and evaluations in the terminal."""

from collections import Counter
from collections.abc import Sequence

from qverdict.analysis import tables
from qverdict.analysis.evaluation import Evaluation
from qverdict.analysis.report import CAVEAT, Report
from qverdict.cli.output import show, show_table
from qverdict.protocol.questions import TITLES
from qverdict.targets import target_label
from qverdict.wording import counted

_MOST_PROBLEMS = 8


def show_runs(reports: Sequence[Report]) -> None:
    if not reports:
        show("There are no runs yet. Start one with `qverdict evaluate TASK`.")
        return
    show_table(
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


def show_run(report: Report) -> None:
    totals = report.totals
    show(f"Run {report.id}: {report.task} on {report.chip}, {report.state}")
    show(f"Model {report.model_title}; {report.settings.examples}; knowledge {report.origin}\n")
    show_table(
        ("Target", "State", "Status", "Outcome", "Fit", "Parameters", "Missing"),
        [
            (
                *(target_label(e.target), e.state, e.status, e.outcome, e.fit),
                ", ".join(f"{c.name} {c.extracted}" for c in e.parameter_checks if c.extracted.value is not None)
                or None,
                ("all" if len(e.missing) == len(TITLES) else ", ".join(TITLES[q] for q in e.missing)) or None,
            )
            for e in report.evaluations
        ],
    )
    show()
    show_table(("", ""), tables.run_rows(report))
    notes = [f"Skipped {target_label(skipped.target)}: {skipped.reason}" for skipped in report.skipped]
    notes += [f"Warning, {target_label(e.target)}: {warning}" for e in report.evaluations for warning in e.warnings]
    problems = Counter(problem for evaluation in report.evaluations for problem in evaluation.problems.values())
    notes += [f"{counted(count, 'answer')} missing: {why}" for why, count in problems.most_common(_MOST_PROBLEMS)]
    notes += report.notes
    if totals.unfinished:
        notes.append(f"`qverdict retry {report.id}` asks for the missing answers.")
    show("\n".join(["", *notes, CAVEAT]))


def show_evaluation(report: Report, evaluation: Evaluation) -> None:
    show(
        f"{target_label(evaluation.target)} in run {report.id}: {report.task}, {report.model_title}, "
        f"{evaluation.state}\n"
    )
    rows = [("Result", evaluation.result_id), ("Figure", evaluation.figure.path), *tables.evaluation_rows(evaluation)]
    rows += [("Missing", f"{which}: {why}") for why, which in tables.problems_by_cause(evaluation).items()]
    rows += [(f"Reused {TITLES[question]}", f"from run {run}") for question, run in evaluation.reused_from.items()]
    rows += [(f"Verdict, {v.standing}", f"{v.at:%Y-%m-%d %H:%M} {v}") for v in evaluation.verdicts]
    show_table(("", ""), rows + [("Warning", warning) for warning in evaluation.warnings])
    show("\n".join(["", *report.notes, CAVEAT]))
