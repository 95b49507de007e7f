"""`github reviews`: reads every comment, records the verdicts and labels, and answers."""

from dataclasses import dataclass

from qverdict.core.errors import Unfinished
from qverdict.core.hashing import sha256_of_json
from qverdict.core.wording import counted
from qverdict.github.github_client import GitHubError
from qverdict.github.pull_request import PostedComment, PullRequest
from qverdict.github.report_refresh import refresh_report
from qverdict.history import History
from qverdict.records.verdict import GivenLabel, PullLink, Verdict
from qverdict.store.pull_links import add_link, links_of
from qverdict.verdicts.comment_syntax import OWN_MARK, OWN_TITLE
from qverdict.verdicts.reconciliation import CommentMistake, reconcile
from qverdict.views.markdown import escaped, fenced

_MOST_EXPLAINED = 30
# GitHub allows 80 new comments and reactions a minute.
_MOST_REACTIONS = 70


@dataclass(frozen=True)
class ReviewedPull:
    """What `github reviews` read and recorded."""

    comments: int
    recorded: int
    retracted: int
    mistakes: list[str]


def review_pull(history: History, pull: PullRequest) -> ReviewedPull:
    store = history.store
    links = links_of(store, pull.number)
    comments, ours = pull.comments()
    result = reconcile(history, pull.number, links, comments, pull.may_write)
    verdicts = [verdict for _, _, verdict in result.events]

    # A deleted comment no longer names its run, so the run is noted here.
    unlinked = sorted({verdict.run for verdict in verdicts} - {link.run for link in links})
    for run in unlinked:
        add_link(store, PullLink(pull=pull.number, url=pull.url, run=run, role="reviewed"))
    history.verdicts.add(result.events)
    history.labels.add(result.labels)
    labels = f" and {counted(len(result.labels), 'label')}" if result.labels else ""
    store.commit_records(f"Record {counted(len(verdicts), 'verdict')}{labels} from pull request {pull.number}")
    events: list[Verdict | GivenLabel] = [*verdicts, *result.labels]
    store.push()

    try:
        _explain(pull, result.mistakes, ours)
        refresh_report(history, pull, ours)
        sources = dict.fromkeys(event.comment for event in events if event.comment and not event.retracted)
        for source in list(sources)[-_MOST_REACTIONS:]:
            pull.acknowledge(source)
    except GitHubError as error:
        raise Unfinished(f"The verdicts are recorded, but the pull request could not be answered: {error}") from error
    retracted = sum(event.retracted for event in events)
    mistakes = [f"{mistake.line[:200]}: {mistake.reason}" for mistake in result.mistakes]
    return ReviewedPull(len(comments), len(events) - retracted, retracted, mistakes)


def _explain(pull: PullRequest, mistakes: list[CommentMistake], ours: list[PostedComment]) -> None:
    """Each once: the reply carries a key for each mistake that it explains."""
    explained = " ".join(str(posted.body).partition("-->")[0] for posted in ours)
    by_key = {sha256_of_json([m.comment.source.kind, m.comment.source.id, m.line])[:12]: m for m in mistakes}
    new = {key: mistake for key, mistake in by_key.items() if key not in explained}
    if not new:
        return
    keys = list(new)[:1500]
    blocks = [f"{OWN_MARK}:explains {' '.join(keys)} -->\n**{OWN_TITLE}** could not act on:"]
    for mistake in list(new.values())[:_MOST_EXPLAINED]:
        author = f"From {escaped(mistake.comment.author)}"
        blocks.append(f"{fenced(mistake.line[:200])}\n{author}: {escaped(mistake.reason[:400].replace('`', ''))}")
    if len(keys) > _MOST_EXPLAINED:
        blocks.append(f"… and {len(keys) - _MOST_EXPLAINED} more, which the job's log lists.")
    pull.post("\n\n".join([*blocks, "Edit the comment, or write a new one."]))
