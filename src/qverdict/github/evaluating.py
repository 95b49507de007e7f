"""`github evaluate`: tries a pull request's knowledge, as data, with everything else from the default branch."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from qverdict.errors import Refusal, Unfinished
from qverdict.evaluation.checking import check_draft
from qverdict.evaluation.preview import preview
from qverdict.github import sticky
from qverdict.github.api import ApiError
from qverdict.github.checkout import fetch_head
from qverdict.github.pull_request import PullRequest
from qverdict.github.runs import Spending, runs_for
from qverdict.github.sticky import Findings, Places
from qverdict.history import History
from qverdict.knowledge.drafts import Draft, draft_at_ref
from qverdict.reviews.commands import commands_in, commit_named_by
from qverdict.store.pulls import links_of
from qverdict.workspace import RUNS


@dataclass(frozen=True)
class Evaluated:
    findings: Findings
    body: str
    is_posted: bool
    has_failed: bool


def evaluate_pull(history: History, pull: PullRequest, *, check_only: bool, allow_remote: bool) -> Evaluated:
    fetch_head(history.workspace, pull)
    findings = Findings(pull.commit)
    spending = None if check_only else _permission_to_spend(history, pull, allow_remote)
    try:
        name = f"pull/{pull.number}" if pull.is_fork else pull.branch or f"pull/{pull.number}"
        draft = draft_at_ref(history.workspace, name, pull.commit).check()
        checked = check_draft(draft, ())
        findings.warnings += draft.notes + [warning for task in checked for warning in task.warnings]
        findings.errors += dict.fromkeys(task.error for task in checked if task.error)
        if not (draft.changed_tasks or draft.changes_templates):
            findings.messages.append("This pull request changes no task and no question template.")
        elif not spending:
            _preview(history, draft, [task.task for task in checked if not task.error], findings)
        elif not findings.errors:
            runs_for(history, pull, draft, spending, findings)
    except (Refusal, Unfinished) as error:
        findings.errors += str(error).replace(f"{history.workspace.root}", ".").splitlines()

    places = _places(history, pull)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(summary).open("a", encoding="utf-8") as file:
            file.write(sticky.render(findings, places, sticky.SUMMARY_BYTES))
    body = sticky.render(findings, places, sticky.COMMENT_BYTES)
    unfinished = any(totals.unfinished for comparison in findings.comparisons for totals in comparison.totals.values())
    is_posted = not check_only and _post(pull, body, may_be_refused=not spending)
    return Evaluated(findings, body, is_posted, bool(findings.errors or findings.gate_failures or unfinished))


def _permission_to_spend(history: History, pull: PullRequest, allow_remote: bool) -> Spending | None:
    # Anyone can open a pull request between two of the repository's own branches.
    if not pull.is_fork and pull.may_write(pull.author):
        return Spending(allow_remote, approval=None)
    # A short hash can be forged, so an approval that has been used is tied to its full commit.
    used_up = {link.approval for link in links_of(history.store, pull.number) if link.commit != pull.commit}
    for comment in pull.comments()[0]:
        for command in commands_in(comment.body):
            named = commit_named_by(command)
            is_short = named and pull.commit.startswith(named) and comment.source.id not in used_up
            if (named == pull.commit or is_short) and pull.may_write(comment.author):
                return Spending(allow_remote, approval=comment.source.id)
    return None


def _preview(history: History, draft: Draft, tasks: list[str], findings: Findings) -> None:
    findings.messages.append(
        "The knowledge was checked, and no model was called. After reading the change, someone with write permission "
        f"can have this one commit evaluated by commenting:\n\n```text\n/evaluate {findings.commit}\n```"
    )
    mode = history.workspace.config.github.examples
    findings.previews += [preview(draft.load(task), mode, None) for task in tasks]


def _post(pull: PullRequest, body: str, *, may_be_refused: bool) -> bool:
    existing = next((posted for posted in pull.own_comments() if str(posted.body).startswith(sticky.STICKY_MARK)), None)
    # Checked last, so that a job for an older commit has the least time to overwrite a newer one's comment.
    if pull.has_moved_on():
        return False
    try:
        pull.update(existing, body) if existing else pull.post(body)
    except ApiError as error:
        if not (may_be_refused and error.status == 403):
            raise Unfinished(f"The comment could not be written: {error}") from error
        return False
    return True


def _places(history: History, pull: PullRequest) -> Places:
    config, repository = history.workspace.config, pull.url.rpartition("/pull/")[0]
    place = config.runs_branch or f"{history.workspace.default_branch.name}/{RUNS}"
    job = os.environ.get("GITHUB_RUN_ID")
    return Places(
        objects=f"{repository}/blob/{quote(place)}/objects",
        site=config.github.site_url and config.github.site_url.rstrip("/"),
        job=job and f"{repository}/actions/runs/{job}",
    )
