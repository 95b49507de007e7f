"""The commands for a model behind a job queue: `batch export` and `batch import`."""

import math
from pathlib import Path

import click

from qverdict.cli import options
from qverdict.cli.output import print_json, print_result, to_stderr, to_stdout

_MOST_REFUSALS = 20


@click.group(epilog="Example: qverdict batch export latest --out requests.jsonl")
def batch() -> None:
    """Finish a planned run through files, with `vllm run-batch` or OpenAI's Batch API."""


@batch.command("export", epilog="Example: qverdict batch export latest --out requests.jsonl")
@click.argument("run")
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The file to write.")
@click.option(
    "--megabytes", type=click.FloatRange(0.001, 1e6), default=200, show_default=True, help="The most for one file."
)
@options.as_json
def export_requests(run: str, out: Path, megabytes: float, as_json: bool) -> None:
    """Write a run's missing requests in OpenAI's batch format. For a trial, those of both sides.

    RUN may be several, with commas. Where one file would be too large, the files are numbered.
    """
    from qverdict.core.wording import counted
    from qverdict.runner.batches import Batch

    if math.isnan(megabytes):
        raise click.BadParameter("nan is no size.", param_hint="--megabytes")
    done = Batch(options.history_here(), run.split(",")).export(out, int(megabytes * 1e6))
    print_result(done, "\n".join(done.files) or "No request is missing, so no file was written.", as_json=as_json)
    if done.files:
        runs = ",".join(done.runs)
        to_stderr(
            f"Wrote {counted(done.requests, 'request')}. Next, with the results: qverdict batch import {runs} FILE"
        )


@batch.command("import", epilog="Example: qverdict batch import latest results.jsonl")
@click.argument("run")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@options.push
@options.as_json
def import_results(run: str, files: tuple[Path, ...], push: bool, as_json: bool) -> None:
    """Record a batch job's results as the run's answers, and commit them.

    Exits 1 if a line is refused, if the run needs another batch, or if its trial fails the gate.
    """
    from qverdict.cli.terminal_reports import print_comparison, print_runs, troubles_of
    from qverdict.core.wording import counted
    from qverdict.runner.batches import Batch

    history = options.history_here()
    history.store.branch.check_can_record(and_push=push)
    job = Batch(history, run.split(","))
    done = job.take_in(files)
    reports = [history.report(history.load(run_id)) for run_id in done.runs]
    comparisons = [history.compare_by_name(shared.id, draft.id) for shared, draft in job.pairs]
    if as_json:
        print_json({**vars(done), "comparisons": comparisons})
    else:
        to_stdout(f"Recorded {counted(done.recorded, 'result')}; {done.already_had:,} were not new.\n")
        print_runs(reports)
        for comparison in () if done.owed else comparisons:
            to_stdout()
            print_comparison(comparison)
    for trouble in dict.fromkeys(trouble for report in reports for trouble in troubles_of(report)):
        to_stderr(f"Note: {trouble}")
    for refusal in done.refused[:_MOST_REFUSALS]:
        to_stderr(f"Error: {refusal}")
    if (more := len(done.refused) - _MOST_REFUSALS) > 0:
        to_stderr(f"Error: {counted(more, 'more line')} refused. --json lists all.")
    if done.owed:
        why = ", with the repeats of each changed decision" if comparisons else ""
        command = f"qverdict batch export {','.join(done.runs)} --out NEW_FILE"
        to_stderr(f"Still to ask: {counted(done.owed, 'request')}{why}. Next: {command}")
    if push:
        history.store.push()
    has_failed = any(comparison.gate and not comparison.gate.passes for comparison in comparisons)
    raise SystemExit(1 if done.refused or done.owed or has_failed else 0)
