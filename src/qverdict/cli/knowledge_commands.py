"""The commands for task knowledge and its drafts: `knowledge`, `preview` and `draft`."""

from pathlib import Path

import click

from qverdict.cli import options
from qverdict.cli.output import (
    print_errors,
    print_json,
    print_result,
    print_table,
    print_warnings,
    save,
    to_stdout,
)
from qverdict.core.vocabulary import ExampleMode
from qverdict.core.wording import counted


@click.group(epilog="Example: qverdict knowledge check")
def knowledge() -> None:
    """Start, read and check task knowledge."""


@knowledge.command("new", epilog="Example: qverdict knowledge new CheckT1 --category one_qubit_coarse")
@click.argument("task")
@click.option("--category", metavar="NAME", help="The folder of the knowledge to put it in. [default: uncategorized]")
@options.as_json
def start_task(task: str, category: str | None, as_json: bool) -> None:
    """Write a starting task.md that explains its parts. Overwrites nothing."""
    from qverdict.knowledge.new_tasks import new_task
    from qverdict.runner.task_names import near_miss_warning, tasks_if_readable

    workspace = options.workspace_here()
    near_miss = near_miss_warning(task, tasks_if_readable(workspace))
    made = new_task(workspace, task, category)
    print_warnings(filter(None, [near_miss]))
    print_result(made, f"Wrote {made.path}. Next: edit it, and run qverdict preview {task}", as_json=as_json)


@knowledge.command("list", epilog="Example: qverdict knowledge list")
@options.as_json
def list_tasks(as_json: bool) -> None:
    """List the tasks that have knowledge."""
    from qverdict.knowledge.sources import working_tree
    from qverdict.runner.previews import check_tasks
    from qverdict.workspace.knowledge_folder import misplaced_warning

    workspace = options.workspace_here()
    source = working_tree(workspace)
    tasks = check_tasks(source, list(source.folders))
    if as_json:
        print_json(tasks)
    elif tasks:
        rows = [
            (t.task, t.category, len(t.statuses), len(t.parameters), t.example_count, len(t.warnings)) for t in tasks
        ]
        print_table(("Task", "Category", "Statuses", "Parameters", "Examples", "Warnings"), rows)
    else:
        to_stdout(
            misplaced_warning(workspace.root, workspace.config.knowledge_folder)
            or "There is no knowledge yet. `qverdict knowledge new TASK` starts some."
        )
    errors = dict.fromkeys(task.error for task in tasks if task.error)
    print_errors(errors)
    raise SystemExit(1 if errors else 0)


@knowledge.command("show", epilog="Example: qverdict knowledge show CheckT1")
@click.argument("task")
@options.draft
@options.as_json
def show_task(task: str, draft: str | None, as_json: bool) -> None:
    """Show what a task's knowledge turns into."""
    from qverdict.runner.task_names import load_knowledge

    inputs = load_knowledge(options.workspace_here(), task, draft)
    known = inputs.knowledge
    if as_json:
        import msgspec

        facts = msgspec.structs.asdict(known)
        return print_json({**msgspec.structs.asdict(facts.pop("reference")), **facts, "version": known.version})
    to_stdout(f"{task} ({known.folder or 'no knowledge yet'}; {inputs.origin}; version {known.version})")
    to_stdout(f"\n{known.reference.background}\n")
    if known.reference.guidance:
        to_stdout(f"{known.reference.guidance}\n")
    statuses = [(s.code, s.criterion, known.next_actions.get(s.code)) for s in known.reference.statuses]
    print_table(("Status", "Criterion", "Next action"), statuses)
    for headings, rows in (
        (("Parameter", "Type", "Description"), [(p.name, p.type, p.description) for p in known.reference.parameters]),
        (("Example", "Status", "Title"), [(e.id, e.status, e.title) for e in known.examples]),
    ):
        if rows:
            to_stdout()
            print_table(headings, rows)
    print_warnings(known.warnings)
    return None


@knowledge.command(epilog="Example: qverdict knowledge check --draft my-branch")
@click.argument("tasks", metavar="[TASK]...", nargs=-1)
@options.draft
@click.option("--strict", is_flag=True, help="Exit 1 on warnings too.")
@options.as_json
def check(tasks: tuple[str, ...], draft: str | None, strict: bool, as_json: bool) -> None:
    """Name whatever is not sent, merged or unreadable. Exits 1 if a task cannot be read."""
    from qverdict.runner.previews import check_knowledge

    checked = check_knowledge(options.workspace_here(), tasks, draft)
    warnings = [warning for task in checked for warning in task.warnings]
    errors = list(dict.fromkeys(task.error for task in checked if task.error))
    if as_json:
        print_json(checked)
    else:
        for line in (line for task in checked for line in task.not_sent):
            to_stdout(f"Not sent: {line}")
        for line in [f"Warning: {warning}" for warning in warnings] + [f"Error: {error}" for error in errors]:
            to_stdout(line)
        to_stdout(
            f"{counted(len(checked), 'task')}, {counted(len(warnings), 'warning')}, {counted(len(errors), 'error')}."
        )
    raise SystemExit(1 if errors or (strict and warnings) else 0)


@knowledge.command("zip", epilog="Example: qverdict knowledge zip CheckT1")
@click.argument("task")
@options.out_file
@options.as_json
def zip_task(task: str, out: Path | None, as_json: bool) -> None:
    """Write a task as TASK.zip, to edit and hand back as a draft."""
    from qverdict.knowledge.handouts import zip_to_hand_out

    data, warnings = zip_to_hand_out(options.workspace_here(), task)
    print_warnings(warnings)
    save(out or Path(f"{task}.zip"), data, as_json=as_json)


@knowledge.command(epilog="Example: qverdict knowledge promote latest Q07")
@click.argument("run")
@click.argument("target")
@click.option("--branch", metavar="NAME", help="A new or existing draft branch. [default: a new one]")
@options.push
@options.as_json
def promote(run: str, target: str, branch: str | None, push: bool, as_json: bool) -> None:
    """Make a reviewed evaluation an example, on a draft branch."""
    from qverdict.verdicts import promotion

    done = promotion.promote(options.history_here(), run, target, branch, push=push)
    text = f"Added the {done.status} example {done.example}.\nNext: qverdict try {done.branch} --examples in-context"
    print_result(done, text, as_json=as_json)


@click.command(epilog="Example: qverdict preview CheckT1 --examples in-context --target Q04")
@click.argument("task")
@options.examples
@options.draft
@options.chip
@click.option("--target", metavar="Q", help="Fill in the context of this target's latest result.")
@options.once("--model", metavar="NAME", help="Estimate the tokens for this model. [default: the first]")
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
    from qverdict.results.selection import Selection
    from qverdict.runner.previews import preview_task

    selection = Selection(chip, (target,) if target else ())
    previewed = preview_task(options.workspace_here(), task, draft, examples, selection, model)
    if as_json:
        return print_json(previewed)
    to_stdout(f"# {task} ({previewed.origin}, {examples})\n")
    to_stdout(f"Statuses: {', '.join(previewed.statuses)}\nParameters: {', '.join(previewed.parameters) or 'any'}")
    to_stdout(f"Examples: {previewed.example_count}, of which these prompts show {previewed.examples_used}")
    for line in previewed.not_sent:
        to_stdout(f"Not sent: {line}")
    if previewed.tokens:
        to_stdout(f"Tokens for one target: {previewed.tokens}")
    for question, text in previewed.prompts.items():
        to_stdout(f"\n## {question}\n\n{text}")
    print_warnings(previewed.warnings)
    return None


@knowledge.command(epilog="Example: qverdict knowledge convert --branch task-md")
@click.argument("tasks", metavar="[TASK]...", nargs=-1)
@click.option("--branch", metavar="NAME", default="convert-knowledge", show_default=True, help="The branch to make.")
@options.push
@options.as_json
def convert(tasks: tuple[str, ...], branch: str, push: bool, as_json: bool) -> None:
    """Rewrite index.md tasks as task.md on a draft branch. The prompts stay the same, and so does your checkout."""
    from qverdict.knowledge.conversion import convert_knowledge
    from qverdict.workspace.knowledge_folder import misplaced_warning

    workspace = options.workspace_here()
    conversion = convert_knowledge(workspace, tasks, branch, push=push)
    print_errors(conversion.problems)
    if as_json:
        print_json(conversion)
    elif conversion.branch:
        converted = counted(len(conversion.tasks), "task")
        to_stdout(f"The branch {branch} has {converted} as task.md, with the same prompts. Next: git merge {branch}")
    elif not conversion.problems:
        to_stdout(
            misplaced_warning(workspace.root, workspace.config.knowledge_folder)
            or "There is no index.md task to convert."
        )
    raise SystemExit(1 if conversion.problems else 0)


@click.group(epilog="Example: qverdict draft list")
def draft() -> None:
    """Make, list and retrieve drafts."""


@draft.command(epilog="Example: qverdict draft new t1-window --from CheckT1.zip")
@click.argument("name")
@click.option("--from", "upload", metavar="ZIP", type=click.Path(path_type=Path), help="Commit this edited task on it.")
@options.push
@options.as_json
def new(name: str, upload: Path | None, push: bool, as_json: bool) -> None:
    """Make the branch to propose, from the default branch. Your checkout stays as it is."""
    from qverdict.knowledge.draft_branches import new_branch

    branch = new_branch(options.workspace_here(), name, upload, push=push)
    print_warnings(branch.warnings)
    if as_json:
        print_json(branch)
    elif upload:
        to_stdout(f"The branch {name} holds your draft of {branch.tasks[0]}. Next: qverdict try {name}")
    else:
        to_stdout(f"Made the branch {name}. Next: git switch {name}, edit a task, commit, and qverdict try {name}")


@draft.command("list", epilog="Example: qverdict draft list")
@options.as_json
def list_drafts(as_json: bool) -> None:
    """List the draft branches, with their changed tasks and latest runs."""
    from dataclasses import asdict

    from qverdict.knowledge.draft_branches import draft_branches

    history = options.history_here()
    branches = draft_branches(history.workspace)
    print_warnings(f"the branch {b.name} cannot be read: {b.error}" for b in branches if b.error)
    latest = history.latest_runs_of([branch.name for branch in branches])
    if as_json:
        print_json([{**asdict(b), "latest_runs": {plan.task: plan.id for plan in latest[b.name]}} for b in branches])
    elif branches:
        rows = [
            (
                branch.name,
                branch.commit[:8],
                ", ".join(branch.changes) or None,
                ", ".join(
                    f"{plan.id} ({plan.task}{'' if plan.origin.commit == branch.commit else ', at an earlier commit'})"
                    for plan in latest[branch.name]
                )
                or None,
            )
            for branch in branches
        ]
        print_table(("Branch", "Commit", "Changes", "Latest runs"), rows)
    else:
        to_stdout("No branch changes the knowledge. Start one with `qverdict draft new NAME`.")


@draft.command("zip", epilog="Example: qverdict draft zip latest")
@click.argument("run")
@options.out_file
@options.as_json
def zip_run(run: str, out: Path | None, as_json: bool) -> None:
    """Write the knowledge that a run read as a zip. An uploaded one comes back byte for byte."""
    from qverdict.store.run_files import knowledge_zip

    store = options.history_here().store
    plan = store.plan(store.find(run))
    save(out or Path(Path(f"{plan.task}-{plan.id}.zip").name), knowledge_zip(store, plan), as_json=as_json)
