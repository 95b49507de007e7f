"""Commands for GitHub Actions."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from qverdict.cli import options
from qverdict.cli.output import print_result, to_stderr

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
@options.allow_remote
@options.as_json
def evaluate(number: int, check_only: bool, allow_remote: bool, as_json: bool) -> None:
    """Try a pull request's knowledge, push the runs, and keep one comment about them."""
    from qverdict.github.evaluate_job import evaluate_pull

    with _opened(number) as (history, pull):
        done = evaluate_pull(history, pull, check_only=check_only, allow_remote=allow_remote)
    print_result(done.findings.comparisons, done.body, as_json=as_json)
    for error in done.findings.errors + done.findings.gate_failures:
        to_stderr(f"Error: {error}")
    if not done.is_posted and not check_only:
        to_stderr("The comment was left alone: the pull request has a newer commit, or this job may not write.")
    raise SystemExit(1 if done.has_failed else 0)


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
    print_result(done, text, as_json=as_json)


@contextmanager
def _opened(number: int) -> Iterator[tuple["History", "PullRequest"]]:
    from qverdict.github.github_client import GitHubClient
    from qverdict.github.pull_request import PullRequest
    from qverdict.github.trusted_checkout import trusted_history

    with GitHubClient() as api:
        pull = PullRequest(api, number)
        with trusted_history(Path.cwd(), pull) as history:
            yield history, pull
