"""Commands for GitHub Actions."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from qverdict.cli import options
from qverdict.cli.output import print_errors, print_result, to_stderr

if TYPE_CHECKING:
    from qverdict.github.pull_request import PullRequest
    from qverdict.history import History

_pull = click.option("--pr", "number", metavar="N", type=click.IntRange(1), required=True, help="The pull request.")


@click.group(epilog="Example: qverdict github evaluate --pr 12")
def github() -> None:
    """Evaluate and review pull requests. Reads GITHUB_REPOSITORY, GITHUB_TOKEN and GITHUB_API_URL."""


@github.command(epilog="Example: qverdict github evaluate --pr 12")
@_pull
@click.option("--check-only", is_flag=True, help="Only check and preview: call no model, and write only the summary.")
@click.option(
    "--gate-as-status",
    is_flag=True,
    envvar="QVERDICT_GATE_AS_STATUS",
    show_envvar=True,
    help="Exit 0 on a failed gate, once the commit's status shows it.",
)
@options.allow_remote
@options.as_json
def evaluate(number: int, check_only: bool, gate_as_status: bool, allow_remote: bool, as_json: bool) -> None:
    """Try a pull request's knowledge, push the runs, keep one comment about them, and post the gate as a status."""
    from qverdict.github.evaluate_job import evaluate_pull
    from qverdict.workspace.workflow_files import UPDATE_CURE

    with _opened(number) as (history, pull):
        # Its edit is shared by now, so a new report would only wipe out the one that it was merged on.
        if pull.is_merged:
            _tell_the_workflow(has_changed=False)
            return print_result([], f"Pull request {number} is merged, so its report stays.", as_json=as_json)
        done = evaluate_pull(history, pull, check_only=check_only, allow_remote=allow_remote)
    print_result(done.findings.comparisons, done.body, as_json=as_json)
    print_errors(done.findings.errors + done.findings.gate_failures)
    if not done.is_posted and not check_only:
        to_stderr("The comment was left alone: the pull request has a newer commit, or this job may not write.")
    if done.is_posted and not done.has_status:
        to_stderr(f"Warning: the gate is not shown as a status, since the job lacks `statuses: write`. {UPDATE_CURE}")
    _tell_the_workflow(has_changed=done.has_added_records)
    fails_by_gate = done.findings.gate_failures and not (gate_as_status and done.has_status)
    raise SystemExit(1 if done.findings.errors or fails_by_gate else 0)


@github.command(epilog="Example: qverdict github reviews --pr 12")
@_pull
@options.as_json
def reviews(number: int, as_json: bool) -> None:
    """Bring the verdict files into line with a pull request's comments, and push them."""
    from qverdict.github.reviews_job import review_pull

    with _opened(number) as (history, pull):
        done = review_pull(history, pull)
    for mistake in done.mistakes:
        to_stderr(f"Not acted on: {mistake}")
    text = f"Comments read: {done.comments}. Verdicts recorded: {done.recorded}, retracted: {done.retracted}."
    _tell_the_workflow(has_changed=bool(done.recorded or done.retracted))
    print_result(done, text, as_json=as_json)


@github.command(epilog="Example: qverdict github gates")
@options.as_json
def gates(as_json: bool) -> None:
    """Bring the comment and the status of each open pull request up to date with today's verdicts and labels."""
    from qverdict.github.github_client import GitHubClient
    from qverdict.github.report_refresh import refresh_open_pulls

    with GitHubClient() as api:
        numbers = refresh_open_pulls(Path.cwd(), api)
    print_result(numbers, f"Open pull requests with runs: {len(numbers)}.", as_json=as_json)


@github.command(epilog="Example: qverdict github prune")
@options.as_json
def prune(as_json: bool) -> None:
    """Delete the copies of the site that are older than the one which this workflow run has uploaded."""
    from qverdict.github.github_client import GitHubClient
    from qverdict.github.site_artifacts import delete_older_sites

    with GitHubClient() as api:
        deleted = delete_older_sites(api)
    print_result(deleted, f"Older copies deleted: {len(deleted)}.", as_json=as_json)


@github.command(epilog="Example: qverdict github model")
@options.as_json
def model(as_json: bool) -> None:
    """Print the name of the model that the workflows ask: `model` under [github], else the first."""
    from qverdict.workspace.checkout import Workspace

    name = Workspace.around(Path.cwd()).config.model_for_workflows().name
    print_result(name, name, as_json=as_json)


def _tell_the_workflow(*, has_changed: bool) -> None:
    """Sets the step's output `changed`, so that the site is built again only if the record has grown."""
    if outputs := os.environ.get("GITHUB_OUTPUT"):
        with Path(outputs).open("a", encoding="utf-8") as file:
            file.write(f"changed={str(has_changed).lower()}\n")


@contextmanager
def _opened(number: int) -> Iterator[tuple["History", "PullRequest"]]:
    from qverdict.github.github_client import GitHubClient
    from qverdict.github.pull_request import PullRequest
    from qverdict.github.trusted_checkout import trusted_history

    with GitHubClient() as api:
        pull = PullRequest(api, number)
        with trusted_history(Path.cwd(), pull) as history:
            yield history, pull
