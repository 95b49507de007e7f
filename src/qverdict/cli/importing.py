"""Commands that bring in other tools' data."""

from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import click

from qverdict.cli import options
from qverdict.cli.output import say, show, show_json, show_table
from qverdict.wording import counted

if TYPE_CHECKING:
    from qverdict.task_results.records import Label


@click.group("import", epilog="Example: qverdict import qdash --chip 64Q-a --task CheckT1")
def import_data() -> None:
    """Bring in results from QDash, labels from a spreadsheet, or the QCalEval benchmark. Commits nothing."""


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
    from qverdict.cli.working import progress_bar
    from qverdict.importers.qdash import Wanted, import_qdash
    from qverdict.targets import target_label

    wanted["targets"] = tuple(part for typed in wanted["targets"] for part in typed.split(",") if part)
    with progress_bar("Importing", "results") as progress:
        imported = import_qdash(options.workspace_here(), Wanted(**wanted), progress)
    for result in imported.results:
        if result.problem:
            name = f"{target_label(result.target)} ({result.id})" if result.target else result.id
            say(f"{'Error' if result.state == 'failed' else 'Skipped'}: {name}: {result.problem}")
    _warn(imported.warnings)
    if imported.stopped:
        say(f"Error: {imported.stopped}")
    failed = imported.count("failed")
    if as_json:
        show_json(imported)
    else:
        new, topology = counted(imported.count("new"), "result"), " and the topology" if imported.topology else ""
        show(f"Imported {new}{topology} to the chip {imported.chip}; {imported.count('present'):,} already there.")
        again = f"{failed:,} not imported. The same command fetches only those."
        show(again if failed else f"Next: qverdict evaluate {imported.task}")
    raise SystemExit(1 if failed else 0)


@import_data.command(epilog="Example: qverdict import labels t1.csv --task CheckT1")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--task", metavar="T", help="The task; needed where the file has no `task` column.")
@options.chip
@click.option("--latest", is_flag=True, help="Where a target has several results, label the latest.")
@click.option("--new-status", "new_statuses", metavar="CODE", multiple=True, help="Allow a status that the task lacks.")
@click.option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark, for numbers such as 1,234.")
@click.option("--encoding", metavar="NAME", default="utf-8", show_default=True, help="Such as cp1252, cp932 or utf-16.")
@options.as_json
def labels(file: Path, decimal: str | None, as_json: bool, **settings: Any) -> None:
    """Label task results from a CSV file of right answers.

    Its columns are `target` or `result`, and any of `task`, `chip`, `status`, `outcome`, `fit`, `source` and the task's
    parameters, such as `t1 (μs)`.
    """
    from qverdict.importers.labels import LabelOptions, import_labels
    from qverdict.targets import target_label

    mark = {"point": ".", "comma": ","}.get(decimal or "")
    imported = import_labels(options.workspace_here(), file, LabelOptions(decimal_mark=mark, **settings))
    _warn(imported.warnings)
    if as_json:
        return show_json(imported)
    changed = [result for result in imported.results if result.is_changed]
    if changed:
        rows = [(target_label(r.target), r.task, r.id, _described(r.label), _described(r.was)) for r in changed]
        show_table(("Target", "Task", "Result", "Label", "Was"), rows)
        show()
    return show(f"Labelled {counted(len(changed), 'result')}; {len(imported.results) - len(changed):,} unchanged.")


def _from_path(name: str, example: str, description: str) -> None:
    """Adds the command that calls `import_<name>(workspace, path)` of importers/<name>.py, and prints its result."""

    @import_data.command(name, help=description, epilog=f"Example: qverdict import {name} {example}")
    @click.argument("path", type=click.Path(path_type=Path))
    @options.as_json
    def command(path: Path, as_json: bool) -> None:
        imported = resolve_name(f"qverdict.importers.{name}:import_{name}")(options.workspace_here(), path)
        _warn(imported.warnings)
        show_json(imported) if as_json else show(str(imported))


# Importers that take one path.
_from_path("qcaleval", "~/data/QCalEval", "Make the task QCalEval from a copy of that benchmark, or of its test split.")


def _warn(warnings: list[str]) -> None:
    for warning in warnings:
        say(f"Warning: {warning}")


def _described(label: "Label | None") -> str | None:
    from qverdict.task_results.records import Quantity

    if not label:
        return None
    parameters = (f"{name} {Quantity.of(entry)}" for name, entry in label.parameters.items())
    return ", ".join(filter(None, [label.status, label.outcome, label.fit, *parameters]))
