"""Commands for draft branches."""

from pathlib import Path

import click

from qverdict.cli import options
from qverdict.cli.output import save, show, show_json, show_table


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
    from qverdict.knowledge.branches import new_branch

    branch = new_branch(options.workspace_here(), name, upload, push=push)
    if as_json:
        show_json(branch)
    elif upload:
        show(f"The branch {name} holds your draft of {branch.tasks[0]}. Next: qverdict try {name}")
    else:
        show(f"Made the branch {name}. Next: git switch {name}, edit knowledge/, commit, and qverdict try {name}")


@draft.command("list", epilog="Example: qverdict draft list")
@options.as_json
def list_drafts(as_json: bool) -> None:
    """List the draft branches, with their changed tasks and latest runs."""
    from dataclasses import asdict

    from qverdict.knowledge.branches import draft_branches

    history = options.history_here()
    branches = draft_branches(history.workspace)
    latest = history.latest_runs_of([branch.name for branch in branches])
    if as_json:
        show_json([{**asdict(b), "latest_runs": {plan.task: plan.id for plan in latest[b.name]}} for b in branches])
    elif branches:
        rows = [
            (
                branch.name,
                branch.commit[:8],
                ", ".join(branch.tasks + ["question templates"] * branch.changes_templates),
                ", ".join(
                    f"{plan.id} ({plan.task}{'' if plan.origin.commit == branch.commit else ', at an earlier commit'})"
                    for plan in latest[branch.name]
                )
                or None,
            )
            for branch in branches
        ]
        show_table(("Branch", "Commit", "Changes", "Latest runs"), rows)
    else:
        show("No branch changes the knowledge. Start one with `qverdict draft new NAME`.")


@draft.command("zip", epilog="Example: qverdict draft zip latest")
@click.argument("run")
@options.out_file
@options.as_json
def zip_run(run: str, out: Path | None, as_json: bool) -> None:
    """Write the knowledge that a run read as a zip. An uploaded one comes back byte for byte."""
    from qverdict.store.exports import knowledge_zip

    store = options.history_here().store
    plan = store.plan(store.find(run))
    save(out or Path(Path(f"{plan.task}-{plan.id}.zip").name), knowledge_zip(store, plan), as_json=as_json)
