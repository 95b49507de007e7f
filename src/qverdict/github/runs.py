"""Gets a pull request its runs: those that exist already, else new ones, within its cap on calls."""

from dataclasses import dataclass
from itertools import islice
from typing import Literal

import msgspec

from qverdict.errors import Refusal
from qverdict.evaluation.calls import Job
from qverdict.evaluation.planning import NewRun
from qverdict.evaluation.requests import Options, retry_job
from qverdict.evaluation.reuse import asks_the_same
from qverdict.evaluation.trial import Untested, plan_trial
from qverdict.evaluation.work import Work, stoppable
from qverdict.github.pull_request import PullRequest
from qverdict.github.sticky import Findings
from qverdict.history import History
from qverdict.knowledge.drafts import Draft
from qverdict.store.pulls import PullLink, add_link, links_of
from qverdict.store.records import Plan, Shard
from qverdict.task_results.selection import Selection

# A lab pushes its runs shortly before the job that reports on them.
_RECENT_RUNS = 200

Pair = tuple[Plan, Plan]


@dataclass(frozen=True)
class Spending:
    allow_remote: bool
    approval: int | None  # the comment that allowed it, for a pull request that needs one


def runs_for(history: History, pull: PullRequest, draft: Draft, spending: Spending, findings: Findings) -> None:
    settings, store = history.workspace.config.github, history.store
    selection = Selection(settings.chip)
    options = Options(selection, model=settings.model, examples=settings.examples, allow_remote=spending.allow_remote)
    planned = plan_trial(history, draft, None, options)
    findings.untested += [f"{task.task}. {task.headline}" for task in planned if isinstance(task, Untested)]
    wanted = [task for task in planned if isinstance(task, tuple)]
    links = links_of(store, pull.number)
    earlier = _earlier_pairs(history, pull, links) if wanted else []

    pairs: list[Pair] = []
    new: list[NewRun] = []
    for a, b in wanted:
        same = (pair for pair in earlier if asks_the_same(pair[0], a.plan) and asks_the_same(pair[1], b.plan))
        found = next(same, None)
        pairs.append(found or (a.plan, b.plan))
        new += [] if found else [a, b]
    try:
        work = _work(history, pairs, new, options, links)
    except Refusal as refusal:
        # The lab may have used another model, or only some targets. The comment's settings show which.
        of_lab = {b.task: (a, b) for a, b in reversed(earlier) if b.origin.commit == pull.commit}
        if not all(b.task in of_lab for _, b in pairs):
            raise Refusal(
                f"{refusal}\nTo evaluate inside the lab instead, run `qverdict try {pull.branch} --push` there, on "
                f"{history.workspace.default_branch.name}, and then comment `/evaluate {pull.commit}`."
            ) from refusal
        findings.messages.append("No model was called from here. These runs were pushed for this commit.")
        pairs, work = [of_lab[b.task] for _, b in pairs], None

    paid = {plan.id for plan in work.plans} if work else set()
    roles: tuple[Literal["shared", "draft"], ...] = ("shared", "draft")
    records = [
        add_link(store, link)
        for pair in pairs
        for plan, role in zip(pair, roles, strict=True)
        if (link := _link(pull, plan, role, plan.id in paid, spending, links))
    ]
    if work:
        with stoppable():
            work.carry_out()
    store.commit_records(records, f"Link runs to pull request {pull.number}")
    for shared, drafted in pairs:
        comparison = history.compare_by_name(shared.id, drafted.id)
        findings.comparisons.append(comparison)
        failures = comparison.gate_failures(history.workspace.config.gate)
        findings.gate_failures += [f"{drafted.task}: {failure}." for failure in failures]
    store.push()


def _earlier_pairs(history: History, pull: PullRequest, links: list[PullLink]) -> list[Pair]:
    """Newest first: this pull request's own, and those that `try` made of its commit."""
    store, own = history.store, {link.run for link in links if link.role == "draft"}
    recent = list(islice(store.folders(), _RECENT_RUNS))
    older = filter(None, map(store.folder_by_id, sorted(own - {folder.id for folder in recent})))
    pairs = []
    for plan in history.plans([*recent, *older]):
        is_ours = plan.id in own or (plan.origin.commit, plan.origin.source) == (pull.commit, "ref")
        if is_ours and plan.compared_with and (other := store.folder_by_id(plan.compared_with)):
            pairs.append((store.plan(other), plan))
    return pairs


def _work(
    history: History, pairs: list[Pair], new: list[NewRun], options: Options, links: list[PullLink]
) -> Work | None:
    settings, store = history.workspace.config.github, history.store
    new_ids = {run.plan.id for run in new}
    stored = [history.load(plan.id) for pair in pairs for plan in pair if plan.id not in new_ids]
    unfinished = [run for run in stored if run.unfinished_slots(Shard())]
    if not (new or unfinished):
        return None
    if not settings.ask_model:
        raise Refusal("`ask_model` is false in qverdict.toml, and the lab has pushed no finished runs for this commit.")
    jobs: list[Job] = options.jobs_for(history.workspace, new)
    jobs += [retry_job(history, run, Shard(), allow_remote=options.allow_remote) for run in unfinished]
    work = Work(store, jobs, push=True)
    paid = filter(None, map(store.folder_by_id, {link.run for link in links if link.paid}))
    spent = sum(not answer.reused_from for folder in paid for part in store.attempts(folder) for answer in part.answers)
    needed = sum(summary.asked for summary in work.summary())
    if needed and spent + needed > settings.max_calls and not jobs[0].plan.settings.model.is_baseline:
        raise Refusal(
            f"This would take {needed:,} calls, after {spent:,} so far, and a pull request may make "
            f"{settings.max_calls:,}. Raise `max_calls` under [github] in the default branch's qverdict.toml."
        )
    work.connect()
    return work


def _link(
    pull: PullRequest,
    plan: Plan,
    role: Literal["shared", "draft"],
    paid: bool,
    spending: Spending,
    links: list[PullLink],
) -> PullLink | None:
    """None where the links say it all already, so that a push which changes nothing commits nothing."""
    link = PullLink(pull=pull.number, url=pull.url, run=plan.id, role=role, paid=paid)
    if spending.approval:
        link = msgspec.structs.replace(link, commit=pull.commit, approval=spending.approval)
    return None if link in links or msgspec.structs.replace(link, paid=True) in links else link
