"""Commands that bring in other tools' data."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qverdict.cli import options
from qverdict.cli.output import (
    print_errors,
    print_json,
    print_result,
    print_table,
    print_warnings,
    to_stderr,
    to_stdout,
)
from qverdict.core.wording import counted, listed, time_text

if TYPE_CHECKING:
    from qverdict.importers.labs.folder_import import FolderImport, ImportedResult
    from qverdict.records.task_result import Label


@click.group("import", epilog="Example: qverdict import qdash --chip 64Q-a --task CheckT1")
def import_data() -> None:
    """Bring in a lab's results, labels from a sheet, saved reviews or QCalEval. Only reviews are committed."""


# One command for each importer.
@import_data.command(epilog="Example: qverdict import qdash --chip 64Q-a --task CheckT1 --date 2026-09-12")
@click.option("--chip", metavar="C", required=True, help="The chip's id in QDash.")
@click.option("--task", metavar="T", required=True, help="The kind of experiment, such as CheckT1.")
@click.option("--date", "day", metavar="DAY", help="Each target's last result of this day, rather than its latest.")
@click.option("--result", "results", metavar="ID", multiple=True, help="The result with this QDash task id.")
@click.option("--target", "targets", metavar="Q", multiple=True, help="Only this target, such as Q04 or Q0-Q1.")
@options.as_json
def qdash(as_json: bool, **wanted: Any) -> None:
    """Copy a task's results, figures and topology from QDash. Exits 1 if a result could not be fetched.

    Reads QDASH_BASE_URL and QDASH_API_TOKEN; and, where they are set, QDASH_PROJECT_ID, QDASH_CF_ACCESS_CLIENT_ID and
    QDASH_CF_ACCESS_CLIENT_SECRET.
    """
    from qverdict.cli.next_step import next_step
    from qverdict.cli.output import progress_bar
    from qverdict.core.targets import Target
    from qverdict.importers.qdash_import import QDashQuery, import_qdash

    wanted["targets"] = options.split_at_commas(wanted["targets"])
    with progress_bar("Importing", "results") as progress:
        imported = import_qdash(options.workspace_here(), QDashQuery(**wanted), progress)
    for result in imported.results:
        if result.problem:
            name = f"{Target(result.target)} ({result.id})" if result.target else result.id
            to_stderr(f"{'Error' if result.state == 'failed' else 'Skipped'}: {name}: {result.problem}")
    print_warnings(imported.warnings)
    if imported.stopped:
        to_stderr(f"Error: {imported.stopped}")
    failed = imported.count("failed")
    if as_json:
        print_json(imported)
    else:
        new, topology = counted(imported.count("new"), "result"), " and the topology" if imported.topology else ""
        to_stdout(f"Imported {new}{topology} to the chip {imported.chip}; {imported.count('present'):,} already there.")
        if imported.upgraded:
            earlier = counted(len(imported.upgraded), "earlier result")
            to_stdout(f"Upgraded {earlier}: the first figure is now the judged one, as in QDash.")
        again = f"{failed:,} not imported. The same command fetches only those."
        to_stdout(again if failed else next_step(options.workspace_here(), [imported.task], imported.chip))
    raise SystemExit(1 if failed else 0)


def _folder_command(name: str, summary: str, example: str) -> None:
    """Adds the command for one framework's data folders."""
    description = (
        f"{summary}\n\nRunning it again takes only what is new. Exits 1 if an experiment is damaged; the rest come in."
    )

    @import_data.command(name, help=description, epilog=f"Example: qverdict import {name} {example}")
    @click.argument("folders", metavar="FOLDER...", nargs=-1, required=True, type=click.Path(path_type=Path))
    @options.chip
    @options.as_json
    def command(folders: tuple[Path, ...], chip: str | None, as_json: bool) -> None:
        from qverdict.cli.output import progress_bar
        from qverdict.importers.labs.folder_import import import_folders

        with progress_bar("Importing", "experiments") as progress:
            imported = import_folders(options.workspace_here(), name, folders, chip, progress)
        _print_left_out(imported)
        print_warnings(imported.warnings)
        if as_json:
            print_json(imported)
        else:
            _print_imported(imported)
        raise SystemExit(1 if imported.failed else 0)


_folder_command("qualibrate", "Bring in QUAlibrate's nodes, one result for each qubit.", "~/data/qualibrate")
_folder_command("quantify", "Bring in the analyses in Quantify's data folder.", "~/data/quantify --chip 5Q-a")
_folder_command("laboneq", "Bring in the workflows in a LabOne Q folder store.", "~/data/laboneq")
_folder_command(
    "qibocal", "Bring in Qibocal's reports. The chip is their platform, unless you name one.", "~/data/qibocal"
)


def _print_left_out(imported: "FolderImport") -> None:
    sources: dict[str, list[str]] = {}
    for skipped in imported.skipped:
        sources.setdefault(skipped.problem, []).append(skipped.source)
    for problem, names in sources.items():
        # A year's folder has thousands with no figure, and the newest matter most.
        to_stderr(f"Skipped: {listed(reversed(names))}: {problem}.")
    print_errors(dict.fromkeys(failed.problem for failed in imported.failed))


def _print_imported(imported: "FolderImport") -> None:
    from qverdict.cli.next_step import next_step

    groups: dict[tuple[str, str], list[ImportedResult]] = {}
    for result in imported.results:
        groups.setdefault((result.chip, result.task), []).append(result)
    rows = [
        (
            *place,
            len(results),
            len({result.target for result in results}),
            sum(result.status == "failed" for result in results),
            time_text(max(result.finished_at for result in results)),
        )
        for place, results in sorted(groups.items())
    ]
    if rows:
        print_table(("Chip", "Task", "Results", "Targets", "Failed fits", "Newest"), rows)
        to_stdout()
    to_stdout(f"Imported {counted(len(imported.results), 'result')}; {imported.present:,} already there.")
    if imported.failed:
        to_stdout(f"{counted(len(imported.failed), 'experiment')} could not be read, and will be tried next time.")
    if rows:
        to_stdout(next_step(options.workspace_here()))


@import_data.command(epilog="Example: qverdict import labels t1.csv --task CheckT1")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--task", metavar="T", help="The task; needed where the file has no `task` column.")
@options.chip
@click.option("--latest", is_flag=True, help="Where a target has several results, label the latest.")
@click.option("--new-status", "new_statuses", metavar="CODE", multiple=True, help="Allow a status that the task lacks.")
@click.option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark, for numbers such as 1,234.")
@click.option("--sheet", metavar="NAME", help="The sheet of a workbook; needed where several hold labels.")
@click.option("--encoding", metavar="NAME", default="utf-8", show_default=True, help="Such as cp1252, cp932 or utf-16.")
@options.as_json
def labels(file: Path, decimal: str | None, as_json: bool, **settings: Any) -> None:
    """Label task results from a CSV or .xlsx file of right answers.

    Its columns are `target`, `result` or `file`, and any of `task`, `chip`, `status`, `outcome`, `fit`, `source` and
    the task's parameters, such as `t1 (μs)`.
    """
    from qverdict.core.targets import Target
    from qverdict.importers.label_import import LabelOptions, import_labels

    mark = {"point": ".", "comma": ","}.get(decimal or "")
    workspace = options.workspace_here()
    imported = import_labels(workspace, file, LabelOptions(decimal_mark=mark, **settings))
    if workspace.default_branch.commit and workspace.branch_name() != (default := workspace.default_branch.name):
        imported.warnings.append(
            f"The labels of committed results count only once they are on {default}. Import them there."
        )
    print_warnings(imported.warnings)
    if as_json:
        return print_json(imported)
    changed = [result for result in imported.results if result.is_changed]
    if changed:
        rows = [(Target(r.target).label, r.task, r.id, _described(r.label), _described(r.was)) for r in changed]
        print_table(("Target", "Task", "Result", "Label", "Was"), rows)
        to_stdout()
    return to_stdout(f"Labelled {counted(len(changed), 'result')}; {len(imported.results) - len(changed):,} unchanged.")


@import_data.command(epilog="Example: qverdict import qcaleval ~/data/QCalEval")
@click.argument("path", type=click.Path(path_type=Path))
@options.as_json
def qcaleval(path: Path, as_json: bool) -> None:
    """Make the task QCalEval from a copy of that benchmark, or of its test split."""
    from qverdict.qcaleval.dataset import import_qcaleval

    imported = import_qcaleval(options.workspace_here(), path)
    print_warnings(imported.warnings)
    print_result(imported, str(imported), as_json=as_json)


@import_data.command(epilog="Example: qverdict import verdicts qverdict-review-ada.json")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@options.push
@options.as_json
def verdicts(files: tuple[Path, ...], push: bool, as_json: bool) -> None:
    """Record the verdicts and labels that reviewers saved from the site, under their names, and commit them.

    Twice is the same as once. Exits 1 if a choice could not be recorded.
    """
    from qverdict.core.wording import listed
    from qverdict.verdicts.page_choices import import_reviews

    reviews = import_reviews(options.history_here(), files, push=push)
    for path, taken in zip(files, reviews, strict=True):
        for problem in dict.fromkeys(taken.problems.values()):
            to_stderr(f"Error: {path}: {problem}")
        if taken.outdated:
            print_warnings([f"Answers have come since {taken.reviewer} saw these: {listed(taken.outdated)}."])
    print_result(reviews, "\n".join(map(str, reviews)), as_json=as_json)
    raise SystemExit(1 if any(taken.problems for taken in reviews) else 0)


def _described(label: "Label | None") -> str | None:
    from qverdict.records.task_result import Quantity

    if not label:
        return None
    parameters = (f"{name} {Quantity.of(entry)}" for name, entry in label.parameters.items())
    return ", ".join(filter(None, [label.status, label.outcome, label.fit, *parameters]))
