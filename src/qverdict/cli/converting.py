"""The command that brings older knowledge into today's format."""

import click

from qverdict.cli import options
from qverdict.cli.output import say, show, show_json
from qverdict.wording import counted


@click.command(epilog="Example: qverdict knowledge convert --branch task-md")
@click.argument("tasks", metavar="[TASK]...", nargs=-1)
@click.option("--branch", metavar="NAME", default="convert-knowledge", show_default=True, help="The branch to make.")
@options.push
@options.as_json
def convert(tasks: tuple[str, ...], branch: str, push: bool, as_json: bool) -> None:
    """Rewrite index.md tasks as task.md on a draft branch. The prompts stay the same, and so does your checkout."""
    from qverdict.knowledge.converting import convert_knowledge
    from qverdict.task_names import misplaced_warning

    workspace = options.workspace_here()
    conversion = convert_knowledge(workspace, tasks, branch, push=push)
    for problem in conversion.problems:
        say(f"Error: {problem}")
    if as_json:
        show_json(conversion)
    elif conversion.branch:
        converted = counted(len(conversion.tasks), "task")
        show(f"The branch {branch} has {converted} as task.md, with the same prompts. Next: git merge {branch}")
    elif not conversion.problems:
        show(misplaced_warning(workspace.root) or "There is no index.md task to convert.")
    raise SystemExit(1 if conversion.problems else 0)
