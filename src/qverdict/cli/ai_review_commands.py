"""Commands for the AI review note and its replay."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qverdict.cli import options
from qverdict.cli.output import print_json, print_result, print_table, print_warnings, to_stderr, to_stdout
from qverdict.core.errors import NotFetched, Refusal, Unfinished
from qverdict.core.wording import counted, listed

if TYPE_CHECKING:
    from qverdict.ai_review.notes import NoteBatch
    from qverdict.results.adding.loose_figures import AddedResults

_PATH = click.Path(path_type=Path)
_model = options.once("--model", "entry", metavar="NAME", help="The model of qverdict.toml that reviews.")
_overrides = options.together(
    _model,
    click.option("--model-provider", "provider", metavar="P", help="Override its provider."),
    click.option("--model-name", "model", metavar="NAME", help="Override the server's name for the model."),
    click.option("--base-url", metavar="URL", help="Override its server."),
    click.option("--api-key-env", metavar="VAR", help="Override the variable that holds its key."),
    click.option("--api-style", metavar="chat|responses", help="Override its API style."),
    click.option("--reasoning-effort", metavar="LEVEL", help="Override its reasoning effort."),
    click.option("--temperature", type=float, help="Override its temperature."),
    click.option("--max-output-tokens", metavar="N", type=int, help="Override its limit on an answer."),
)


@click.group("ai-review", epilog="Example: qverdict ai-review note --chip 64Q-a")
def ai_review() -> None:
    """Attach review notes to task results, and replay them to tune the review."""


@ai_review.command(epilog="Example: qverdict ai-review note --chip 64Q-a --task CheckT1")
@click.argument("results", metavar="[RESULT]...", nargs=-1)
@click.option("--chip", metavar="C", help="With no RESULT: the latest results of this whole chip.")
@click.option("--task", metavar="T", help="Only this task.")
@click.option("--fresh", is_flag=True, help="Ask again where a note from the same request exists.")
@_overrides
@options.allow_remote
@options.push
@options.as_json
def note(
    results: tuple[str, ...], chip: str | None, task: str | None, fresh: bool, push: bool, as_json: bool, **model: Any
) -> None:
    """Review results, and commit a note on each. RESULT is an id, a result's folder or a chip."""
    noted = _review(results, model, chip=chip, task=task, fresh=fresh, push=push)
    if as_json:
        print_json(_noted_json(noted))
    else:
        _show_noted(noted)
    _end(noted)


@ai_review.command(
    epilog="Example: qverdict ai-review capture --task-name CheckT1 --chip-id 64Q-a --qid 4 --task-id t1-q4 "
    "--output snapshots/short-t1.json"
)
@click.option("--task-name", metavar="T", required=True, help="The task, such as CheckT1.")
@click.option("--chip-id", metavar="C", required=True, help="The chip.")
@click.option("--qid", metavar="Q", required=True, help="The qubit or coupling.")
@click.option("--task-id", metavar="ID", required=True, help="The result's id.")
@click.option("--output", metavar="FILE", type=_PATH, required=True, help="The snapshot to write.")
@_overrides
@options.as_json
def capture(task_name: str, chip_id: str, qid: str, task_id: str, output: Path, as_json: bool, **model: Any) -> None:
    """Store all that a review reads in one file. Asks no model."""
    from qverdict.ai_review import snapshot
    from qverdict.ai_review.case import ResultIdentifiers
    from qverdict.ai_review.review_settings import ModelChoice

    source = ResultIdentifiers(task_name, chip_id, qid, task_id)
    warnings = snapshot.capture(options.workspace_here(), source, output, ModelChoice(**model))
    print_warnings(warnings)
    print_result({"path": str(output), "warnings": warnings}, str(output), as_json=as_json)


@ai_review.command(epilog="Example: qverdict ai-review run --snapshot snapshots/ --output-dir replays/before")
@click.option("--snapshot", metavar="F", type=_PATH, required=True, help="A snapshot, or a folder of them.")
@click.option("--output-dir", metavar="D", type=_PATH, required=True, help="Where the replay is written.")
@click.option(
    "--mode",
    type=click.Choice(["frozen", "rebuild"], case_sensitive=False),
    default="frozen",
    show_default=True,
    help="Reuse the stored context, or make it again from the workspace.",
)
@options.draft
@click.option("--use-snapshot-message", is_flag=True, help="Send the stored message, not today's.")
@click.option("--print-markdown", is_flag=True, help="Print the review, not where it is.")
@_overrides
@options.allow_remote
@options.as_json
def run(snapshot: Path, output_dir: Path, print_markdown: bool, as_json: bool, **settings: Any) -> None:
    """Review snapshots again. Writes result.md, context.json and report.json for each."""
    from qverdict.ai_review.replays import ReplayOptions, replay
    from qverdict.ai_review.review_settings import ModelChoice
    from qverdict.cli.output import progress_bar
    from qverdict.models.caller import signals_cancel

    how = {key: settings.pop(key) for key in ("mode", "draft", "use_snapshot_message")}
    with signals_cancel(), progress_bar("Reviewing", "reviews") as progress:
        asked = ReplayOptions(**how, model=ModelChoice(**settings))
        done = replay(options.workspace_here(), snapshot, output_dir, asked, progress)
    answered = [entry for entry in done.snapshots if entry.markdown]
    print_warnings(done.warnings + [f"{e.snapshot}: is REVIEW because {e.problem}." for e in answered if e.problem])
    if as_json:
        print_json(done)
    elif print_markdown:
        to_stdout(
            "\n".join(f"{'' if e.name == '.' else f'## {e.name}'}\n\n{e.markdown}".lstrip() for e in answered).strip()
        )
    elif answered:
        for entry in answered:
            to_stderr(f"{entry.decision:<15} {entry.snapshot}")
        to_stdout(done.output_dir)
    _fail_with([(entry.snapshot, str(entry.problem)) for entry in done.snapshots if not entry.markdown])


@ai_review.command(epilog="Example: qverdict ai-review diff replays/before replays/after")
@click.argument("a", metavar="DIR", type=_PATH)
@click.argument("b", metavar="DIR", type=_PATH)
@options.as_json
def diff(a: Path, b: Path, as_json: bool) -> None:
    """Compare two replays. Shows what changed in decisions, text and context."""
    from qverdict.ai_review.replay_diff import compare_replays

    found = compare_replays(a, b)
    if as_json:
        return print_json(found)
    print_table(
        ("Snapshot", "A", "B", "Difference"), ((r.name, r.decision_a, r.decision_b, r.difference) for r in found.rows)
    )
    # One edit to the knowledge or the message shows in every snapshot, and is printed once.
    shared: dict[tuple[str, str], list[str]] = {}
    for row in found.rows:
        for change in row.changes:
            shared.setdefault((change.part, "\n".join(change.lines)), []).append(row.name)
    for (part, lines), names in shared.items():
        to_stdout(f"\n{part} of {listed(names)}\n{lines}")
    changed = sum(row.difference == "decision" for row in found.rows)
    paired = sum(not row.difference.startswith("only") for row in found.rows)
    return to_stdout(f"\nThe decision changed in {changed} of {counted(paired, 'snapshot')} that both replays have.")


# For `add`.
review_options = options.together(
    click.option("--review", is_flag=True, help="Also attach an AI review note to each, and commit the notes."),
    _model,
    options.allow_remote,
    options.push,
)


def review_added(added: "AddedResults", *, as_json: bool, push: bool, **model: Any) -> None:
    from dataclasses import asdict

    print_warnings(added.warnings)
    new = f"Added {counted(sum(result.is_new for result in added.results), 'result')} to the chip {added.chip}"
    try:
        noted = _review(tuple(result.folder for result in added.results if not result.is_archived), model, push=push)
    except (Refusal, NotFetched) as refusal:
        if as_json:
            print_json({**asdict(added), "review": None})
        raise Unfinished(f"{new}, but reviewed none. {refusal}") from refusal
    if as_json:
        print_json({**asdict(added), "review": _noted_json(noted)})
    else:
        to_stdout(f"{new}.\n")
        _show_noted(noted)
    _end(noted)


def _review(results: tuple[str, ...], model: dict[str, Any], **how: Any) -> "NoteBatch":
    from qverdict.ai_review.notes import review_results
    from qverdict.ai_review.review_settings import ModelChoice
    from qverdict.cli.output import progress_bar
    from qverdict.models.caller import signals_cancel

    with signals_cancel(), progress_bar("Reviewing", "reviews") as progress:
        return review_results(options.workspace_here(), results, model=ModelChoice(**model), progress=progress, **how)


def _noted_json(noted: "NoteBatch") -> dict[str, Any]:
    keys = ("id", "created_at", "chip", "task", "target", "result_id", "decision", "fields", "guard", "problem")
    notes = [
        {key: getattr(each, key) for key in keys}
        | {"model": each.model_title, "markdown": each.markdown, "is_new": each.id not in noted.kept}
        for each in noted.notes
    ]
    return {"notes": notes, "skipped": noted.skipped, "failed": noted.failed, "warnings": noted.warnings}


def _show_noted(noted: "NoteBatch") -> None:
    from qverdict.core.targets import Target
    from qverdict.reports.run_report import CAVEAT

    rows: list[tuple[object, ...]] = [
        (n.task, Target(n.target).label, n.result_id, n.decision, n.fields.primary_reason) for n in noted.notes
    ]
    rows += [(s.task, Target(s.target).label, s.result_id, "skipped", s.reason) for s in noted.skipped]
    if len(rows) == len(noted.notes) == 1:
        to_stdout(noted.notes[0].markdown.strip())
    elif rows:
        print_table(("Task", "Target", "Result", "Decision", "Reason"), rows)
    kept = f"; {len(noted.kept):,} already there (--fresh asks again)" if noted.kept else ""
    if noted.notes:
        to_stdout(f"\n{counted(len(noted.notes) - len(noted.kept), 'new note')} committed{kept}. {CAVEAT}")


def _end(noted: "NoteBatch") -> None:
    print_warnings(noted.warnings)
    _fail_with([(failure.result_id, failure.reason) for failure in noted.failed])


def _fail_with(failures: list[tuple[str, str]]) -> None:
    by_cause: dict[str, list[str]] = {}
    for name, cause in failures:
        by_cause.setdefault(cause, []).append(name)
    if by_cause:
        raise Unfinished("\n".join(f"No review of {listed(names)}: {cause}" for cause, names in by_cause.items()))
