"""Commands for the program harness."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qverdict.cli import options
from qverdict.cli.output import say, show, show_json, show_table
from qverdict.programs import limits
from qverdict.programs.installation import require_engine
from qverdict.wording import counted

if TYPE_CHECKING:
    from qverdict.programs.report import Report, TaskResult

_FILE = click.Path(dir_okay=False, path_type=Path)
_tasks = click.option("--tasks", metavar="F", type=_FILE, help="A task set in YAML. [default: the shipped tasks]")
_out = click.option("--out", "-o", metavar="F", type=_FILE, required=True, help="The JSON file to write.")


@click.group(epilog="Example: qverdict programs run --model lab --out report.json")
def programs() -> None:
    """Score a model's quantum programs, and count answers in tokens."""


@programs.command(epilog="Example: qverdict programs run --model http://127.0.0.1:8080/v1 --repair 2 --out report.json")
@_tasks
@click.option("--model", metavar="URL_OR_NAME", required=True, help="A server's address, or a model of qverdict.toml.")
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
    require_engine()
    from qverdict.programs.harness import Options, run_tasks

    report = run_tasks(Options(**settings), lambda result: say(f"{result.id}: {_outcome(result)}"))
    show_json(report) if as_json else _show_report(report, settings["out"])
    for error in dict.fromkeys(result.error for result in report.tasks if result.error):
        say(f"Error: {counted(sum(result.error == error for result in report.tasks), 'task')} unfinished: {error}")
    raise SystemExit(1 if report.totals.unfinished else 0)


@programs.command(epilog="Example: qverdict programs corpus --out corpus.json")
@_tasks
@_out
@options.as_json
def corpus(tasks: Path | None, out: Path, as_json: bool) -> None:
    """Write each task's reference answer in four forms."""
    require_engine()
    from qverdict.programs.corpus_writing import write_corpus

    written = write_corpus(tasks, out)
    show_json(written) if as_json else show(f"Wrote {counted(len(written.answers), 'answer')} in four forms to {out}")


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
    from qverdict.programs.token_costs import count_corpus

    report = count_corpus(corpus_file, [*tokenizers, *more], out)
    if as_json:
        show_json(report)
        return
    rows = [
        (name, form, f"{cost.total:,}", f"{cost.mean:.1f}", cost.against_program and f"{cost.against_program:.2f}×")
        for name, costs in report.vocabularies.items()
        for form, cost in costs.forms.items()
    ]
    show_table(("Vocabulary", "Form", "Total", "Mean", "Against the program"), rows)
    show(f"\nWrote {out}")


def _outcome(result: "TaskResult") -> str:
    if result.solved:
        return "solved" + (f" after {counted(len(result.attempts) - 1, 'repair')}" if result.attempts[1:] else "")
    return result.error or str(result.attempts[-1].diagnostics[0])


def _show_report(report: "Report", out: Path) -> None:
    from qverdict.programs.report import known_total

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
    show_table(("Task", "Reads", "Level", "Solved", "Tries", "Tokens out", "Seconds", "Codes"), rows)
    totals, energy = report.totals, report.energy
    counts = f"{totals.reads} read and {totals.solved} solved"
    show(f"\n{report.settings.model}: of {counted(totals.tasks, 'task')}, {counts}.")
    if report.settings.repair:
        show(f"At the first try, {totals.first_try.reads} read and {totals.first_try.solved} solved.")
    if totals.joules_per_solved is None:
        show(f"No joules per solved task: {energy.reason}.")
    else:
        show(f"{totals.joules_per_solved:,.2f} J per solved task, by {energy.method}.")
        if energy.reason:
            show(f"Not counted: {energy.reason}.")
    show(f"Wrote {out}")
