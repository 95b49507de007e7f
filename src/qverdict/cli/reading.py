"""Commands that read runs."""

from itertools import islice

import click

from qverdict.cli import options
from qverdict.cli.output import say, show, show_json

_RECENT = 50


@click.command(epilog="Example: qverdict runs --json")
@click.option("--all", "every", is_flag=True, help=f"Not only the latest {_RECENT}.")
@options.as_json
def runs(every: bool, as_json: bool) -> None:
    """List the runs, newest first."""
    import msgspec

    from qverdict.cli.run_view import show_runs

    history = options.history_here()
    stored = history.runs()
    reports = [
        msgspec.structs.replace(history.report(run, check_figures=False), evaluations=[])
        for run in islice(stored, None if every else _RECENT)
    ]
    if as_json:
        show_json(
            [{k: v for k, v in msgspec.structs.asdict(report).items() if k != "evaluations"} for report in reports]
        )
    else:
        show_runs(reports)
    if next(stored, None):
        say(f"These are the latest {_RECENT}. --all lists the rest.")
    for damage in history.damaged + history.verdicts.damaged:
        say(f"Error: {damage}")
    raise SystemExit(1 if history.damaged + history.verdicts.damaged else 0)


@click.command("show", epilog="Example: qverdict show latest Q04")
@click.argument("run")
@click.argument("target", required=False)
@options.as_json
def show_one(run: str, target: str | None, as_json: bool) -> None:
    """Show a run, or one of its evaluations in full. RUN is an id, a unique prefix or `latest`."""
    import msgspec

    from qverdict.cli.run_view import show_evaluation, show_run

    history = options.history_here()
    report = history.report(history.load(run))
    if target:
        report = msgspec.structs.replace(report, evaluations=[report.evaluation_of(target)])
    if as_json:
        show_json(report)
    elif target:
        show_evaluation(report, report.evaluations[0])
    else:
        show_run(report)


@click.command(epilog="Example: qverdict compare c41f latest --only-differences")
@click.argument("a", metavar="RUN_A")
@click.argument("b", metavar="RUN_B")
@click.option("--only-differences", is_flag=True, help="Leave out the targets that are the same.")
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@options.as_json
def compare(a: str, b: str, only_differences: bool, markdown: bool, as_json: bool) -> None:
    """Compare two runs of one task."""
    from qverdict.cli.comparison_view import show_comparison
    from qverdict.markdown import comparison_markdown

    if markdown and as_json:
        raise click.UsageError("Choose one of --json and --markdown.")
    comparison = options.history_here().compare_by_name(a, b)
    if only_differences:
        comparison = comparison.only_differences()
    if as_json:
        show_json(comparison)
    elif markdown:
        show(comparison_markdown(comparison))
    else:
        show_comparison(comparison)
