"""Commands that read task knowledge."""

from pathlib import Path

import click

from qverdict.cli import options
from qverdict.cli.output import save, say, show, show_json, show_table
from qverdict.vocabulary import ExampleMode
from qverdict.wording import counted


@click.group(epilog="Example: qverdict knowledge check")
def knowledge() -> None:
    """Read and check task knowledge."""


@knowledge.command("list", epilog="Example: qverdict knowledge list")
@options.as_json
def list_tasks(as_json: bool) -> None:
    """List the tasks that have knowledge."""
    from qverdict.evaluation.checking import check_tasks
    from qverdict.knowledge.sources import working_tree
    from qverdict.task_names import misplaced_warning

    workspace = options.workspace_here()
    source = working_tree(workspace)
    tasks = check_tasks(source, list(source.folders))
    if as_json:
        show_json(tasks)
    elif tasks:
        rows = [
            (t.task, t.category, len(t.statuses), len(t.parameters), t.example_count, len(t.warnings)) for t in tasks
        ]
        show_table(("Task", "Category", "Statuses", "Parameters", "Examples", "Warnings"), rows)
    else:
        show(
            misplaced_warning(workspace.root)
            or "There is no knowledge yet. knowledge/README.md shows how to write some."
        )
    errors = dict.fromkeys(task.error for task in tasks if task.error)
    for error in errors:
        say(f"Error: {error}")
    raise SystemExit(1 if errors else 0)


@knowledge.command("show", epilog="Example: qverdict knowledge show CheckT1")
@click.argument("task")
@options.draft
@options.as_json
def show_task(task: str, draft: str | None, as_json: bool) -> None:
    """Show what a task's knowledge turns into."""
    from qverdict.evaluation.requests import load_edition

    edition = load_edition(options.workspace_here(), task, draft)
    known = edition.knowledge
    if as_json:
        import msgspec

        facts = msgspec.structs.asdict(known)
        return show_json({**msgspec.structs.asdict(facts.pop("reference")), **facts, "version": known.version})
    show(f"{task} ({known.folder or 'no knowledge yet'}; {edition.origin}; version {known.version})")
    show(f"\n{known.reference.background}\n")
    statuses = [(s.code, s.criterion, known.next_actions.get(s.code)) for s in known.reference.statuses]
    show_table(("Status", "Criterion", "Next action"), statuses)
    for headings, rows in (
        (("Parameter", "Type", "Description"), [(p.name, p.type, p.description) for p in known.reference.parameters]),
        (("Example", "Status", "Title"), [(e.id, e.status, e.title) for e in known.examples]),
    ):
        if rows:
            show()
            show_table(headings, rows)
    for warning in known.warnings:
        say(f"Warning: {warning}")
    return None


@knowledge.command(epilog="Example: qverdict knowledge check --draft my-branch")
@click.argument("tasks", metavar="[TASK]...", nargs=-1)
@options.draft
@click.option("--strict", is_flag=True, help="Exit 1 on warnings too.")
@options.as_json
def check(tasks: tuple[str, ...], draft: str | None, strict: bool, as_json: bool) -> None:
    """Name whatever is dropped, merged or unreadable. Exits 1 if a task cannot be read."""
    from qverdict.evaluation.checking import check_knowledge

    checked = check_knowledge(options.workspace_here(), tasks, draft)
    warnings = [warning for task in checked for warning in task.warnings]
    errors = list(dict.fromkeys(task.error for task in checked if task.error))
    if as_json:
        show_json(checked)
    else:
        for line in [f"Warning: {warning}" for warning in warnings] + [f"Error: {error}" for error in errors]:
            show(line)
        show(f"{counted(len(checked), 'task')}, {counted(len(warnings), 'warning')}, {counted(len(errors), 'error')}.")
    raise SystemExit(1 if errors or (strict and warnings) else 0)


@knowledge.command("zip", epilog="Example: qverdict knowledge zip CheckT1")
@click.argument("task")
@options.out_file
@options.as_json
def zip_task(task: str, out: Path | None, as_json: bool) -> None:
    """Write a task as TASK.zip, to edit and hand back as a draft."""
    from qverdict.knowledge.archive import task_zip
    from qverdict.knowledge.sources import working_tree

    folder = working_tree(options.workspace_here()).folder(task)
    save(out or Path(f"{task}.zip"), task_zip(task, folder.files), as_json=as_json)


@knowledge.command(epilog="Example: qverdict knowledge promote latest Q07")
@click.argument("run")
@click.argument("target")
@click.option("--branch", metavar="NAME", help="A new or existing draft branch. [default: a new one]")
@options.push
@options.as_json
def promote(run: str, target: str, branch: str | None, push: bool, as_json: bool) -> None:
    """Make a reviewed evaluation an example, on a draft branch."""
    from qverdict.reviews import promoting

    done = promoting.promote(options.history_here(), run, target, branch, push=push)
    text = f"Added the {done.status} example {done.example}.\nNext: qverdict try {done.branch} --examples in-context"
    show_json(done) if as_json else show(text)


@click.command(epilog="Example: qverdict preview CheckT1 --examples in-context --target Q04")
@click.argument("task")
@options.examples
@options.draft
@options.chip
@click.option("--target", metavar="Q", help="Fill in the context of this target's latest result.")
@click.option("--model", metavar="NAME", help="Estimate the tokens for this model. [default: the first]")
@options.as_json
def preview(
    task: str,
    examples: ExampleMode,
    draft: str | None,
    chip: str | None,
    target: str | None,
    model: str | None,
    as_json: bool,
) -> None:
    """Print the six prompts. Calls no model."""
    from qverdict.evaluation import preview as previewing
    from qverdict.evaluation.qcaleval import with_own_preview
    from qverdict.evaluation.requests import load_edition
    from qverdict.task_results.selection import Selection, select

    workspace = options.workspace_here()
    edition = load_edition(workspace, task, draft)
    result = select(workspace, task, Selection(chip, (target,))).results[0] if target else None
    previewed = with_own_preview(previewing.preview(edition, examples, result), workspace.root, result, examples)
    if not (entry := workspace.config.model(model)).is_baseline:
        previewed = previewing.with_budget(previewed, edition, result, entry, workspace.root)
    if as_json:
        return show_json(previewed)
    show(f"# {task} ({previewed.origin}, {examples})\n")
    show(f"Statuses: {', '.join(previewed.statuses)}\nParameters: {', '.join(previewed.parameters) or 'any'}")
    show(f"Examples: {previewed.example_count}, of which these prompts show {previewed.examples_used}")
    if previewed.tokens:
        show(f"Tokens for one target: {previewed.tokens}")
    for question, text in previewed.prompts.items():
        show(f"\n## {question}\n\n{text}")
    for warning in previewed.warnings:
        say(f"Warning: {warning}")
    return None
