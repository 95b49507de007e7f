"""The commands that read runs: `runs`, `show`, `compare`, `export` and `site`."""

from functools import partial
from itertools import islice
from pathlib import Path

import click

from qverdict.cli import options
from qverdict.cli.output import (
    print_errors,
    print_json,
    print_notes,
    print_result,
    progress_bar,
    save,
    to_stderr,
    to_stdout,
)
from qverdict.core.wording import counted

_RECENT = 50
_out = partial(click.option, "--out", metavar="DIR", type=click.Path(path_type=Path))


@click.command(epilog="Example: qverdict runs --json")
@click.option("--all", "every", is_flag=True, help=f"Not only the latest {_RECENT}.")
@options.as_json
def runs(every: bool, as_json: bool) -> None:
    """List the runs, newest first."""
    import msgspec

    from qverdict.cli.terminal_reports import print_runs

    history = options.history_here()
    stored = history.runs()
    report_of = partial(history.report, check_figures=False) if as_json else history.report_without_labels
    reports = [
        msgspec.structs.replace(report_of(run), evaluations=[]) for run in islice(stored, None if every else _RECENT)
    ]
    if as_json:
        print_json([{k: v for k, v in msgspec.to_builtins(report).items() if k != "evaluations"} for report in reports])
    else:
        print_runs(reports)
    if next(stored, None):
        to_stderr(f"These are the latest {_RECENT}. --all lists the rest.")
    print_errors(history.damaged)
    raise SystemExit(1 if history.damaged else 0)


@click.command("show", epilog="Example: qverdict show latest Q04")
@click.argument("run", metavar="RUN|TASK")
@click.argument("target", required=False)
@options.once("--model", metavar="NAME", help="With a TASK: whose mistakes. [default: the first]")
@options.as_json
def show_one(run: str, target: str | None, model: str | None, as_json: bool) -> None:
    """Show a run, one of its evaluations in full, or a task's mistakes over its labelled set.

    RUN is an id, a unique prefix or `latest`. TARGET is a target or a result's id.
    """
    import msgspec

    from qverdict.cli.terminal_reports import print_evaluation, print_mistakes, print_run
    from qverdict.records.subject_names import SubjectNames
    from qverdict.scoreboard import Scoreboard
    from qverdict.second_opinions import with_second_opinions

    history = options.history_here()
    if not target and run in history.trusted.files.chips_by_task():
        board = Scoreboard(history, run)
        mistakes = board.mistakes(model)
        print_notes((*board.notes, *board.gaps([mistakes.model_name])))
        return print_json(mistakes) if as_json else print_mistakes(mistakes)
    if model:
        raise click.UsageError("--model goes with a TASK. A run has its own model.")
    stored = history.load(run)
    report = history.report(stored)
    if target:
        subject = SubjectNames(report.id, stored.plan.subjects).find(target)
        report = msgspec.structs.replace(report, evaluations=[report.evaluation_of(subject)])
    report = with_second_opinions(history, stored.plan, report)
    if as_json:
        return print_json(report)
    return print_evaluation(report, report.evaluations[0]) if target else print_run(report)


@click.command(epilog="Example: qverdict compare c41f latest --only-differences")
@click.argument("a", metavar="RUN_A")
@click.argument("b", metavar="RUN_B")
@click.option("--only-differences", is_flag=True, help="Also list the figures whose answers differ only in wording.")
@click.option("--all", "every", is_flag=True, help="List every figure.")
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@options.as_json
def compare(a: str, b: str, only_differences: bool, every: bool, markdown: bool, as_json: bool) -> None:
    """Compare two runs of one task. It lists the figures whose decision changed; --json has every one."""
    from qverdict.cli.terminal_reports import print_comparison
    from qverdict.reports.run_report import CAVEAT
    from qverdict.views.markdown import comparison_markdown

    if markdown and as_json:
        raise click.UsageError("Choose one of --json and --markdown.")
    comparison = options.history_here().compare_by_name(a, b)
    if only_differences:
        comparison = comparison.only_differences()
    elif not (every or as_json):
        comparison = comparison.only_changed_decisions()
    if as_json:
        print_json(comparison)
    elif markdown:
        to_stdout(comparison_markdown(comparison))
    else:
        print_comparison(comparison)
        to_stdout(f"\n{CAVEAT}")


@click.command(epilog="Example: qverdict export latest --format csv --out t1.csv")
@click.argument("run")
@click.option(
    "--format",
    "kind",
    type=click.Choice(["csv", "qcaleval"], case_sensitive=False),
    default="csv",
    show_default=True,
    help="The kind of file.",
)
@click.option("--decimal-comma", is_flag=True, help="Write 1,5 and separate by `;`, as Excel does in much of Europe.")
@options.out_file
@options.as_json
def export(run: str, kind: str, decimal_comma: bool, out: Path | None, as_json: bool) -> None:
    """Write a run as a table for a spreadsheet, or as the file that QCalEval's judge reads. Prints it without --out."""
    import json

    from qverdict.qcaleval.scoring_rules import for_qcaleval_judge
    from qverdict.views.spreadsheet import as_csv, rows_of

    history = options.history_here()
    stored = history.load(run)
    report = history.report(stored)
    document: object
    if kind == "csv":
        document = rows = rows_of(report)
        data = as_csv(rows, decimal_comma=decimal_comma)
    else:
        document = for_qcaleval_judge(stored)
        # ASCII, because the judge opens the file in the system's own encoding.
        data = f"{json.dumps(document, indent=2)}\n".encode("ascii")
    if report.totals.unfinished:
        to_stderr(
            f"Warning: the run lacks {counted(report.totals.unfinished, 'answer')}; `qverdict retry` asks for them."
        )
    if out:
        save(out, data, as_json=as_json)
    elif as_json:
        print_json(document)
    else:
        click.echo(data, nl=False)


@click.group(epilog="Example: qverdict site build")
def site() -> None:
    """Build and serve the static site."""


@site.command(epilog="Example: qverdict site build")
@_out(help="The folder. [default: _site in the workspace]")
@options.as_json
def build(out: Path | None, as_json: bool) -> None:
    """Build the site. It opens from disk. Exits 1 if a record is damaged."""
    from qverdict.site.build import build_site

    with progress_bar("Building", "runs") as progress:
        built = build_site(options.history_here(), out, progress)
    for line in built.messages():
        to_stderr(line)
    what = counted(built.runs, "run") if built.runs else "the site, with no run yet"
    print_result(built, f"Built {what}. Open {Path(built.index).as_uri()}", as_json=as_json)
    raise SystemExit(1 if built.damaged else 0)


@site.command(epilog="Example: qverdict site serve --port 8123")
@_out(help="Also keep this folder as `site build` would leave it.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes any free one.")
def serve(out: Path | None, port: int) -> None:
    """Serve the site to this machine and rebuild it on every change, until Ctrl-C."""
    from qverdict.models.caller import signals_cancel
    from qverdict.site.server import serve_site

    # So that a service manager's stop, too, commits the verdicts that are waiting.
    with signals_cancel():
        serve_site(options.workspace_here(), out, port, lambda address: to_stdout(f"Serving {address}"), to_stderr)
