"""Judges a pull request's stored runs again on today's verdicts and labels, for its comment and its status."""

from pathlib import Path

from qverdict.core.errors import Refusal
from qverdict.github.gate_status import GateStatus, post_status
from qverdict.github.github_client import GitHubClient
from qverdict.github.pull_request import PostedComment, PullRequest, open_pull_numbers
from qverdict.github.report_comment import STICKY_MARK, gate_follows_verdicts, plans_in_reviews, with_gate, with_reviews
from qverdict.github.trusted_checkout import trusted_history
from qverdict.history import History
from qverdict.reports.overall import DraftAnswer, TaskAnswer
from qverdict.store.pull_links import linked_pulls, links_of


def refresh_open_pulls(folder: Path, api: GitHubClient) -> list[int]:
    """Returns the open pull requests that have runs."""
    if not (numbers := open_pull_numbers(api)):
        return []
    with trusted_history(folder, PullRequest(api, numbers[0])) as history:
        numbers = sorted(set(numbers) & set(linked_pulls(history.store)))
        for number in numbers:
            pull = PullRequest(api, number)
            refresh_report(history, pull, pull.own_comments())
    return numbers


def refresh_report(history: History, pull: PullRequest, ours: list[PostedComment]) -> None:
    runs = {link.run for link in links_of(history.store, pull.number) if link.role == "draft"}
    drafts = list(history.plans(filter(None, map(history.store.folder_by_id, runs))))
    for posted in (posted for posted in ours if str(posted.body).startswith(STICKY_MARK)):
        # An evaluation may have rewritten it since the comments were listed.
        body = str(pull.read_again(posted).body)
        # None are found if its runs were never pushed, or are newer than this checkout, whose own job wrote the rate.
        plans = plans_in_reviews(body, drafts)
        try:
            comparisons = [history.compare_by_name(str(plan.compared_with), plan.id) for plan in plans]
        except Refusal:
            continue
        if not comparisons or str(pull.read_again(posted).body) != body:
            continue
        new = with_reviews(body, comparisons)
        if gate_follows_verdicts(body, pull.commit):
            answer = DraftAnswer.over(list(map(TaskAnswer.of, comparisons)))
            new = with_gate(new, answer.gate)
            post_status(pull, GateStatus.of(answer), only_over_a_result=True)
        pull.update(PostedComment(posted.id, body), new)
