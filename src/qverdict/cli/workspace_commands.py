"""The commands that make, fill and look after a workspace."""

from pathlib import Path
from typing import Any

import click

from qverdict.cli import options
from qverdict.cli.ai_review_commands import review_added, review_options
from qverdict.cli.output import (
    confirm_download,
    print_json,
    print_result,
    print_table,
    print_warnings,
    to_stderr,
    to_stdout,
)
from qverdict.core.wording import counted, listed, time_text


@click.command(epilog="Example: qverdict init my-lab")
@click.argument("folder", metavar="[DIR]", type=click.Path(path_type=Path), default=".")
@click.option("--update", is_flag=True, help="Replace the GitHub workflows, and the qverdict that they install.")
@options.as_json
def init(folder: Path, update: bool, as_json: bool) -> None:
    """Make a workspace, in a new folder or an existing repository. Overwrites nothing without --update."""
    from qverdict.workspace import scaffold

    result = scaffold.update(folder) if update else scaffold.init(folder)
    if as_json:
        return print_json(result)
    done = {"created": result.created, "updated": result.updated, "removed": result.removed, "kept": result.kept}
    to_stdout(f"The workspace is {result.root}")
    to_stdout("\n".join(f"  {verb:7} {name}" for verb, names in done.items() for name in names))
    print_warnings(result.warnings)
    for note in result.notes:
        to_stdout(f"\n{note}")
    if update:
        has_changed = result.created or result.updated or result.removed
        return to_stdout(
            "\nRead `git diff`, commit .github/, and push it to the default branch."
            if has_changed
            else "\nThe workflows are up to date."
        )
    return to_stdout(
        "\nNext, in the workspace:\n"
        "  qverdict add FOLDER_OF_PLOTS --task CheckT1\n"
        "  qverdict weights\n"
        "  qverdict site serve    # label some figures under Label\n"
        "  qverdict evaluate CheckT1 --model learned\n\n"
        "For a vision model, name it in qverdict.toml, check it with `qverdict doctor`, and leave out --model.\n"
        "Runs and verdicts commit themselves. These files, your results and your knowledge are yours to commit.\n"
        "On GitHub, add your model's key as a repository secret, under the name that `api_key_env` gives."
    )


@click.command(epilog="Example: qverdict demo /tmp/qverdict-demo")
@click.argument("folder", metavar="[DIR]", type=click.Path(path_type=Path), default="qverdict-demo")
@options.yes
@options.as_json
def demo(folder: Path, yes: bool, as_json: bool) -> None:
    """Make a workspace of a simulated chip, with a real model's stored answers and a draft, and build its site.

    It needs no model server. It asks before it downloads the learned judge's weights, and else uses the baseline.
    """
    from qverdict.demo import run_demo

    result = run_demo(folder, to_stderr, lambda question: confirm_download(question, yes=yes))
    if as_json:
        return print_json(result)
    return to_stdout(f"\nThe draft {result.draft}: {result.headline}\n\nOpen {Path(result.index).as_uri()}")


@click.command(epilog="Example: qverdict doctor --model lab")
@options.once("--model", metavar="NAME", help="Only this model.")
@options.allow_remote
@options.as_json
def doctor(model: str | None, allow_remote: bool, as_json: bool) -> None:
    """Check Git, the config, the workflows and each model, which gets up to three tiny calls. Exits 1 on a problem."""
    from qverdict.doctor.examination import examine

    findings = []
    for finding in examine(Path.cwd(), model, allow_remote=allow_remote):
        findings.append(finding)
        if not as_json:
            to_stdout(f"{finding.level:8} {finding.subject}: {finding.text}")
    if as_json:
        print_json(findings)
    raise SystemExit(1 if any(finding.level == "problem" for finding in findings) else 0)


@click.command(epilog="Example: qverdict weights --yes")
@options.yes
@options.as_json
def weights(yes: bool, as_json: bool) -> None:
    """Get the learned judge's image model, and check it. Every run then has a second opinion.

    It is kept in the folder that QVERDICT_WEIGHTS names, else in your cache folder.
    """
    from qverdict.learned.weights import check_weights, download_weights, weights_path

    download_weights(lambda question: confirm_download(question, yes=yes))
    check_weights()
    print_result({"path": str(weights_path())}, f"The weights are at {weights_path()}", as_json=as_json)


@click.command(epilog="Example: qverdict add plots/ --task CheckT1 --chip 64Q-a")
@click.argument("paths", metavar="FIGURE_OR_FOLDER...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--task", metavar="T", help="The kind of experiment, such as CheckT1. Needed unless --pattern has {task}."
)
@options.chip
@click.option("--target", metavar="Q", help="The qubit or coupling. [default: from the path, as in T1_qA1.png]")
@options.once("--pattern", metavar="P", help="The lab's scheme for paths, such as {date}/{task}_{target}_*.")
@review_options
@options.as_json
def add(
    paths: tuple[Path, ...],
    task: str | None,
    chip: str | None,
    target: str | None,
    pattern: str | None,
    as_json: bool,
    **review: Any,
) -> None:
    """Turn PNG, JPEG, WebP, SVG, PDF and Plotly figures into task results. Commits nothing without --review."""
    from qverdict.cli.next_step import next_step
    from qverdict.core.targets import Target
    from qverdict.results.adding.loose_figures import add_figures
    from qverdict.runner.task_names import near_miss_warning, tasks_if_readable

    if not review.pop("review"):
        if any(review.values()):
            raise click.UsageError("--model, --allow-remote and --push go with --review.")
        review = {}
    workspace = options.workspace_here()
    known = tasks_if_readable(workspace)
    added = add_figures(workspace, paths, task, chip, target, pattern, known)
    tasks = sorted({result.task for result in added.results})
    added.warnings.extend(filter(None, (near_miss_warning(name, known) for name in tasks)))
    if review and not all(result.is_archived for result in added.results):
        return review_added(added, as_json=as_json, **review)
    if as_json:
        return print_json(added)
    rows = [
        (
            Target(r.target).label + " (a guess)" * r.is_target_guessed,
            " + ".join([r.source, *(Path(other).suffix for other in r.also_saved_as)]),
            r.folder if r.is_new else "archived" if r.is_archived else "already added",
            r.finished_at
            and time_text(r.finished_at.astimezone())
            + (" (the file's time)" if r.is_time_the_files else " (a guess)" * r.is_time_guessed),
        )
        for r in added.results
    ]
    print_table(("Target", "Figure", "Result", "Measured"), rows)
    print_warnings(added.warnings)
    new = counted(sum(result.is_new for result in added.results), "result")
    return to_stdout(f"\nAdded {new} to the chip {added.chip}. {next_step(workspace, tasks, added.chip)}")


@click.command(epilog="Example: qverdict sync")
@options.as_json
def sync(as_json: bool) -> None:
    """Exchange runs and verdicts with origin. Your own commits are never pushed."""
    from qverdict.archiving.way_back import settle_archive
    from qverdict.results.uncommitted_figures import uncommitted_figure_warnings
    from qverdict.store.sync_report import pulls_and_pushes_left, sync_and_report

    history = options.history_here()
    report = sync_and_report(history.workspace, history.store)
    report.lines.extend(settle_archive(options.workspace_here()))
    # Last, since a restoration is one more commit to push.
    report.lines.extend(pulls_and_pushes_left(history.workspace, history.store))
    report.warnings.extend(uncommitted_figure_warnings(history.workspace))
    print_warnings(report.warnings)
    print_result(report, "\n".join(report.lines), as_json=as_json)


@click.command(epilog="Example: qverdict share latest --push")
@click.argument("names", metavar="RUN...", nargs=-1, required=True)
@options.push
@options.as_json
def share(names: tuple[str, ...], push: bool, as_json: bool) -> None:
    """Share a run or a note that read an ignored file or an uncommitted edit, with a copy of that file."""
    released = options.history_here().store.share(names, push=push)
    lines = [f"The {hold.kind} {hold.id} is shared, with {listed(hold.files)}." for hold in released]
    print_result(released, "\n".join(lines) or "Nothing of that was being held back.", as_json=as_json)


@click.command(epilog="Example: qverdict verify")
@options.as_json
def verify(as_json: bool) -> None:
    """Recompute the hashes under runs/, and name each missing or altered file."""
    from qverdict.store import verification

    done = verification.verify(options.history_here(catches_up=False).store)
    if as_json:
        print_json(done)
    else:
        totals = (
            f"{counted(done.runs, 'run')}, {counted(done.files, 'file')}, {counted(len(done.problems), 'problem')}."
        )
        to_stdout("\n".join([*done.problems, totals]))
    raise SystemExit(1 if done.problems else 0)
