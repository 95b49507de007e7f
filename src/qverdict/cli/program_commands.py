"""Commands for the program harness."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qverdict.cli import options
from qverdict.cli.output import print_json, print_result, print_table, to_stderr, to_stdout
from qverdict.core import limits
from qverdict.core.wording import counted
from qverdict.programs import require_engine

if TYPE_CHECKING:
    from qverdict.programs.program_report import ProgramReport, TaskOutcome

_FILE = click.Path(dir_okay=False, path_type=Path)
_tasks = click.option("--tasks", metavar="F", type=_FILE, help="A task set in YAML. [default: the shipped tasks]")
_out = click.option("--out", "-o", metavar="F", type=_FILE, required=True, help="The JSON file to write.")


@click.group(epilog="Example: qverdict programs run --model lab --out report.json")
def programs() -> None:
    """Score a model's quantum programs, and count answers in tokens."""


@programs.command(epilog="Example: qverdict programs run --model http://127.0.0.1:8080/v1 --repair 2 --out report.json")
@_tasks
@options.once("--model", metavar="URL_OR_NAME", required=True, help="A server's address, or a model of qverdict.toml.")
@click.option(
    "--form",
    type=click.Choice(["program", "layer"], case_sensitive=False),
    default="program",
    show_default=True,
    help="Ask for the program alone, or for an answer in the view layer.",
)
@click.option(
    "--repair",
    metavar="N",
    type=click.IntRange(0, limits.REPAIR_ROUNDS),
    default=0,
    help="Send the diagnostics back for a corrected answer, up to N times a task.",
)
@click.option("--energy-pid", metavar="PID", type=click.IntRange(1), help="The server's process, to measure joules.")
@options.allow_remote
@_out
@options.as_json
def run(as_json: bool, **settings: Any) -> None:
    """Ask a model each task, and score its programs. Exits 1 if a request got no answer."""
    from qverdict.models.caller import signals_cancel

    require_engine()
    from qverdict.programs.harness import HarnessOptions, run_tasks

    with signals_cancel():
        report = run_tasks(HarnessOptions(**settings), lambda result: to_stderr(f"{result.id}: {_outcome(result)}"))
    if as_json:
        print_json(report)
    else:
        _show_report(report, settings["out"])
    for error in dict.fromkeys(result.error for result in report.tasks if result.error):
        to_stderr(
            f"Error: {counted(sum(result.error == error for result in report.tasks), 'task')} unfinished: {error}"
        )
    raise SystemExit(1 if report.totals.unfinished else 0)


@programs.command(epilog="Example: qverdict programs corpus --out corpus.json")
@_tasks
@_out
@options.as_json
def corpus(tasks: Path | None, out: Path, as_json: bool) -> None:
    """Write each task's reference answer in four forms."""
    require_engine()
    from qverdict.programs.corpus import write_corpus

    written = write_corpus(tasks, out)
    print_result(written, f"Wrote {counted(len(written.answers), 'answer')} in four forms to {out}", as_json=as_json)


@programs.command(epilog="Example: qverdict programs tokens corpus.json --tokenizer qwen=qwen.gguf --out tokens.json")
@click.argument("corpus_file", metavar="CORPUS", type=_FILE)
@click.option(
    "--tokenizer",
    "tokenizers",
    metavar="NAME=FILE",
    multiple=True,
    required=True,
    help="A model's GGUF file or tokenizer.json. Give it once for each vocabulary.",
)
@click.argument("more", metavar="[NAME=FILE]...", nargs=-1)  # so that one --tokenizer can take several
@_out
@options.as_json
def tokens(corpus_file: Path, tokenizers: tuple[str, ...], more: tuple[str, ...], out: Path, as_json: bool) -> None:
    """Count each form of a corpus with models' own vocabularies."""
    from qverdict.programs.corpus import count_corpus

    report = count_corpus(corpus_file, [*tokenizers, *more], out)
    if as_json:
        print_json(report)
        return
    rows = [
        (name, form, f"{cost.total:,}", f"{cost.mean:.1f}", cost.against_program and f"{cost.against_program:.2f}×")
        for name, costs in report.vocabularies.items()
        for form, cost in costs.forms.items()
    ]
    print_table(("Vocabulary", "Form", "Total", "Mean", "Against the program"), rows)
    to_stdout(f"\nWrote {out}")


def _outcome(result: "TaskOutcome") -> str:
    if result.solved:
        return "solved" + (f" after {counted(len(result.attempts) - 1, 'repair')}" if result.attempts[1:] else "")
    return result.error or str(result.attempts[-1].diagnostics[0])


def _show_report(report: "ProgramReport", out: Path) -> None:
    from qverdict.programs.program_report import known_total

    rows = [
        (
            result.id,
            "yes" if result.reads else "no",
            result.level,
            "yes" if result.solved else "no",
            len(result.attempts),
            known_total([attempt.output_tokens for attempt in result.attempts]),
            f"{sum(attempt.model_seconds for attempt in result.attempts):.1f}",
            " ".join(found.code for attempt in result.attempts[-1:] for found in attempt.diagnostics),
        )
        for result in report.tasks
    ]
    print_table(("Task", "Reads", "Level", "Solved", "Tries", "Tokens out", "Seconds", "Codes"), rows)
    totals, energy = report.totals, report.energy
    counts = f"{totals.reads} read and {totals.solved} solved"
    to_stdout(f"\n{report.settings.model}: of {counted(totals.tasks, 'task')}, {counts}.")
    if report.settings.repair:
        to_stdout(f"At the first try, {totals.first_try.reads} read and {totals.first_try.solved} solved.")
    if totals.joules_per_solved is None:
        to_stdout(f"No joules per solved task: {energy.reason}.")
    else:
        to_stdout(f"{totals.joules_per_solved:,.2f} J per solved task, by {energy.method}.")
        if energy.reason:
            to_stdout(f"Not counted: {energy.reason}.")
    to_stdout(f"Wrote {out}")
