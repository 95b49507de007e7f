"""`github evaluate`: tries a pull request's knowledge, as data, with everything else from the default branch."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import msgspec

from qverdict.core.errors import NotFetched, Refusal, Unfinished
from qverdict.core.layout import RUNS
from qverdict.core.progress import Progress, ignore_progress
from qverdict.github.gate_status import GateStatus, post_status
from qverdict.github.github_client import GitHubError
from qverdict.github.pull_request import PullRequest
from qverdict.github.report_comment import (
    COMMENT_BYTES,
    STICKY_MARK,
    SUMMARY_BYTES,
    CommentLinks,
    PullFindings,
    render_comment,
)
from qverdict.github.trusted_checkout import fetch_head
from qverdict.history import History
from qverdict.knowledge.drafts import Draft, draft_at_ref
from qverdict.models.caller import signals_cancel
from qverdict.records.run import Plan
from qverdict.records.task_result import TaskResult, chip_of
from qverdict.records.verdict import PullLink
from qverdict.results.portable_names import as_spelled_in
from qverdict.runner.asker import CallAllowance
from qverdict.runner.plan_builder import RunOptions
from qverdict.runner.previews import check_draft, preview_knowledge
from qverdict.runner.runs import NotStarted
from qverdict.runner.trial import Trial, TrialSupervisor, try_draft
from qverdict.runner.trial_plans import UntestedTask, examples_differ
from qverdict.runner.trial_rounds import PlanPair
from qverdict.runner.workload import RunCost
from qverdict.store.pull_links import add_link, links_of
from qverdict.verdicts.comment_syntax import commands_in, commit_named_by
from qverdict.workspace.git import REMOTE
from qverdict.workspace.workflow_files import SITE_ARTIFACT

# A lab pushes its runs shortly before the job that reports on them.
_RECENT_RUNS = 200


@dataclass(frozen=True)
class EvaluatedPull:
    """What `github evaluate` found, and whether its comment was posted."""

    findings: PullFindings
    body: str
    is_posted: bool
    has_status: bool  # the commit shows what was found
    has_added_records: bool


@dataclass(frozen=True)
class _LeaveToSpend:
    """Leave to call a model for this pull request."""

    approval: int | None  # the comment that gave it, for a pull request that needs one


def evaluate_pull(history: History, pull: PullRequest, *, check_only: bool, allow_remote: bool) -> EvaluatedPull:
    fetch_head(history.workspace, pull)
    findings, supervisor = PullFindings(pull.commit), None
    awaits_approval = False
    permission = None if check_only else _permission_to_spend(history, pull)
    try:
        name = f"pull/{pull.number}" if pull.is_fork else pull.branch or f"pull/{pull.number}"
        draft = draft_at_ref(history.workspace, name, pull.commit).check()
        checked = check_draft(draft, ())
        findings.warnings += draft.notes + [warning for task in checked for warning in task.warnings]
        findings.errors += dict.fromkeys(task.error for task in checked if task.error)
        if not (draft.changed_tasks or draft.changes_templates):
            findings.messages.append("This pull request changes no task and no question template.")
        elif not permission:
            awaits_approval = True
            _preview(history, draft, [task.task for task in checked if not task.error], findings)
        elif not findings.errors:
            settings = history.workspace.config.github
            models = (settings.model,) if settings.model else ()
            options = RunOptions(models=models, examples=settings.examples, allow_remote=allow_remote)
            supervisor = PullSupervisor(history, pull, permission.approval, findings)
            try_draft(history, draft, options, supervisor, push=True)
    except (Refusal, NotFetched, Unfinished) as error:
        findings.errors += str(error).replace(f"{history.workspace.root}", ".").splitlines()

    links = _comment_links(history, pull)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(summary).open("a", encoding="utf-8") as file:
            file.write(render_comment(findings, links, SUMMARY_BYTES))
    body = render_comment(findings, links, COMMENT_BYTES)
    is_posted = not check_only and _post(pull, body, may_be_refused=not permission)
    try:
        has_status = not check_only and post_status(pull, _status_of(findings, awaits_approval=awaits_approval))
    except GitHubError as error:
        raise Unfinished(f"The status could not be written: {error}") from error
    has_added_records = bool(supervisor and supervisor.has_added_records)
    return EvaluatedPull(findings, body, is_posted, has_status, has_added_records)


def _status_of(findings: PullFindings, *, awaits_approval: bool) -> GateStatus:
    if findings.errors:
        return GateStatus("error", f"Not evaluated: {findings.errors[0]}")
    if awaits_approval:
        return GateStatus("pending", f"Waiting for a writer to comment /evaluate {findings.commit}")
    if findings.trial:
        return GateStatus.of(findings.trial.answer)
    return GateStatus("success", "No task and no question template is changed.")


def _permission_to_spend(history: History, pull: PullRequest) -> _LeaveToSpend | None:
    # Anyone can open a pull request between two of the repository's own branches.
    if not pull.is_fork and pull.may_write(pull.author):
        return _LeaveToSpend(approval=None)
    # A short hash can be forged, so an approval that has been used is tied to its full commit.
    used_up = {link.approval for link in links_of(history.store, pull.number) if link.commit != pull.commit}
    for comment in pull.comments()[0]:
        for command in commands_in(comment.body):
            named = commit_named_by(command)
            is_short = named and pull.commit.startswith(named) and comment.source.id not in used_up
            if (named == pull.commit or is_short) and pull.may_write(comment.author):
                return _LeaveToSpend(approval=comment.source.id)
    return None


def _preview(history: History, draft: Draft, tasks: list[str], findings: PullFindings) -> None:
    findings.messages.append(
        "The knowledge was checked, and no model was called. After reading the change, someone with write permission "
        f"can have this one commit evaluated by commenting:\n\n```text\n/evaluate {findings.commit}\n```"
    )
    mode = history.workspace.config.github.examples
    findings.previews += [preview_knowledge(draft.load(task), mode) for task in tasks]


def _post(pull: PullRequest, body: str, *, may_be_refused: bool) -> bool:
    existing = next((posted for posted in pull.own_comments() if str(posted.body).startswith(STICKY_MARK)), None)
    # Checked last, so that a job for an older commit has the least time to overwrite a newer one's comment.
    if pull.has_moved_on():
        return False
    try:
        if existing:
            pull.update(existing, body)
        else:
            pull.post(body)
    except GitHubError as error:
        if not (may_be_refused and error.status == 403):
            raise Unfinished(f"The comment could not be written: {error}") from error
        return False
    return True


def _comment_links(history: History, pull: PullRequest) -> CommentLinks:
    config, repository = history.workspace.config, pull.url.rpartition("/pull/")[0]
    default = history.workspace.default_branch.name
    place = config.runs_branch or f"{default}/{RUNS}"
    job = os.environ.get("GITHUB_RUN_ID")
    return CommentLinks(
        objects=f"{repository}/blob/{quote(place)}/objects",
        files=f"{repository}/blob/{quote(default)}",
        site_download=f"{repository}/actions/workflows/{SITE_ARTIFACT}.yml?query=is%3Asuccess",
        site=config.github.site_url and config.github.site_url.rstrip("/"),
        job=job and f"{repository}/actions/runs/{job}",
    )


def _tested(plan: Plan) -> tuple[str, str, dict[str, str]]:
    return plan.task, plan.knowledge_version, plan.knowledge.renamed


class PullSupervisor(TrialSupervisor):
    """Supervises the trial of a pull request, and writes what it finds into the pull request's findings."""

    def __init__(self, history: History, pull: PullRequest, approval: int | None, findings: PullFindings) -> None:
        self._history, self._pull, self._approval, self._findings = history, pull, approval, findings
        self._settings = history.workspace.config.github
        self._links = links_of(history.store, pull.number)
        self.has_added_records = False

    def allow_download(self, question: str) -> None:
        """To name the learned judge in the default branch's settings is the yes, since a runner starts bare."""

    def unlabelled_to_try(self, task: str, every: Sequence[TaskResult], latest: list[TaskResult]) -> list[TaskResult]:
        """Those of the first trial, so that each night's import does not reopen the review."""
        own = {link.run for link in self._links if link.role == "draft"}
        folders = [folder for folder, _ in self._history.store.runs_of(task) if folder.id in own] if own else []
        if first := next(self._history.plans(reversed(folders)), None):
            paths = {subject.result_path for subject in first.subjects}
            if kept := [result for result in every if result.path in paths]:
                return kept
        chips = {chip_of(result.path) for result in latest}
        chip = self._settings.chip and as_spelled_in(self._settings.chip, chips)
        return [result for result in latest if not chip or chip_of(result.path) == chip]

    def see_plan(self, notes: Sequence[str], untested: Sequence[UntestedTask], tested: Sequence[str]) -> None:
        self._findings.warnings += [note for note in notes if note not in self._findings.warnings]

    def allowance(self) -> CallAllowance:
        store, most = self._history.store, self._settings.max_calls
        paid = filter(None, map(store.folder_by_id, {link.run for link in self._links if link.paid}))
        attempts = (attempt for folder in paid for attempt in store.attempts(folder))
        spent = sum(not answer.reused_from for attempt in attempts for answer in attempt.answers)
        return CallAllowance(
            most - spent,
            f"A pull request may make {most:,} calls, and this one had made {spent:,} before this job. "
            "Raise `max_calls` under [github] in the default branch's qverdict.toml.",
        )

    def earlier_pairs(self) -> list[PlanPair]:
        """This pull request's own runs, and those that `try` made of its commit. Newest first."""
        store, own = self._history.store, {link.run for link in self._links if link.role == "draft"}
        recent = list(islice(store.folders(), _RECENT_RUNS))
        older = filter(None, map(store.folder_by_id, sorted(own - {folder.id for folder in recent})))
        pairs = []
        for plan in self._history.plans([*recent, *older]):
            is_ours = plan.id in own or (plan.origin.commit, plan.origin.source) == (self._pull.commit, "ref")
            if is_ours and (shared := store.shared_side_of(plan)):
                pairs.append(PlanPair(shared, plan))
        return pairs

    def check_may_ask(self) -> None:
        if not self._settings.ask_model:
            raise NotStarted(
                "`ask_model` is false in qverdict.toml, and the lab has pushed no finished runs for this commit."
            )

    def confirm(self, costs: Sequence[RunCost]) -> None:
        if not self.has_added_records:
            with suppress(GitHubError):
                post_status(self._pull, GateStatus("pending", "The model is being asked."))
        self.has_added_records = True
        # Before the calls, so that they count against the cap however the job ends.
        for cost in costs:
            self._link(cost.plan.id, "draft" if cost.plan.compared_with else "shared", paid=True)

    @contextmanager
    def watching(self) -> Iterator[Progress]:
        with signals_cancel():
            yield ignore_progress

    def stand_ins(self, refusal: NotStarted, wanted: Sequence[PlanPair]) -> list[PlanPair]:
        # The lab may have used another model. The comment's settings show which.
        pull, default = self._pull, self._history.workspace.default_branch.name
        of_lab = [pair for pair in self.earlier_pairs() if pair.draft.origin.commit == pull.commit]
        found = [next((pair for pair in of_lab if self._can_stand_in(pair, needed)), None) for needed in wanted]
        if None in found:
            partial = " The runs that were pushed for this commit do not cover today's trial." if of_lab else ""
            # No clone of the lab's has a fork's branch.
            source = f"pull-{pull.number}-{pull.commit[:8]}" if pull.is_fork else shlex.quote(pull.branch)
            fetch = f"git fetch {REMOTE} pull/{pull.number}/head:{source} && " if pull.is_fork else ""
            raise Refusal(
                f"{refusal}{partial}\nTo evaluate inside the lab instead, run `{fetch}qverdict try {source} --push` "
                f"there, on an up-to-date {default}, and then comment `/evaluate {pull.commit}`."
            ) from refusal
        self._findings.messages.append("No model was called from here. These runs were pushed for this commit.")
        return list(filter(None, found))

    def _can_stand_in(self, pair: PlanPair, needed: PlanPair) -> bool:
        """Whether a pair tried the same edit on every labelled figure, in the mode that its examples need."""
        have, need = pair.draft, needed.draft
        if not (have.trial and need.trial) or [_tested(plan) for plan in pair] != [_tested(plan) for plan in needed]:
            return False
        changes_examples = examples_differ(needed.shared.knowledge, need.knowledge)
        if changes_examples and have.settings.examples != need.settings.examples:
            return False
        evidence = self._history.truth_of(need, check_figures=False).evidence
        labelled = {need.judged(s).key for s in need.subjects if evidence[s.key].in_file or evidence[s.key].events}
        judged = {have.judged(subject).key for subject in have.subjects}
        is_as_able = need.settings.model.is_built_in or not have.settings.model.is_built_in
        return is_as_able and labelled <= judged and {*need.questions} <= {*have.questions}

    def see_trial(self, trial: Trial) -> None:
        for comparison in trial.comparisons:
            self._link(comparison.a, "shared", paid=False)
            self._link(comparison.b, "draft", paid=False)
        self._history.store.commit_records(f"Link runs to pull request {self._pull.number}")
        self._findings.trial = trial

    def _link(self, run: str, role: Literal["shared", "draft"], *, paid: bool) -> None:
        """Adds a link, unless the links say it all already: a push that changes nothing must commit nothing."""
        link = PullLink(pull=self._pull.number, url=self._pull.url, run=run, role=role, paid=paid)
        if self._approval:
            link = msgspec.structs.replace(link, commit=self._pull.commit, approval=self._approval)
        if link not in self._links and msgspec.structs.replace(link, paid=True) not in self._links:
            self._links.append(link)
            self.has_added_records = True
            add_link(self._history.store, link)
