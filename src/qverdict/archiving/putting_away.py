"""`archive --before`: deletes old nights in a commit, and lists them so that nothing brings them back unasked."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta

from qverdict.archiving.night_commits import NightCommits, why_not_here
from qverdict.archiving.old_nights import OldNights, old_nights
from qverdict.archiving.way_back import settle_archive
from qverdict.core.errors import Refusal
from qverdict.core.files import size_of
from qverdict.core.layout import RUNS, TASK_RESULTS
from qverdict.core.wording import counted
from qverdict.history import History
from qverdict.results.result_files import folder_holding
from qverdict.store.record_paths import RunFolder
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.git import REMOTE, TreeEntry


@dataclass(frozen=True, kw_only=True)
class ArchiveReport:
    """What `archive` did, or would do."""

    before: date
    results: list[str]  # their folders
    runs: list[str]
    size: int  # in bytes, of the files that leave the checkout
    results_kept: dict[str, int]  # of the old ones, by the reason
    runs_kept: dict[str, int]
    is_done: bool = False
    push: str | None = None  # the command that shares it
    notes: list[str] = field(default_factory=list)

    @property
    def amount(self) -> str:
        return f"{counted(len(self.results), 'result')} and {counted(len(self.runs), 'run')}"


def archive_nights(
    workspace: Workspace, before: date, confirm: Callable[[ArchiveReport], bool], *, takes_in: bool
) -> ArchiveReport:
    """`takes_in` first gets the labels and verdicts that colleagues have pushed."""
    # Two days, since tomorrow is a fair choice, and it may have begun in the lab's time zone.
    if before > datetime.now(UTC).date() + timedelta(days=2):
        raise Refusal(f"--before {before}: that day is still to come. Name the first day to keep.")
    history = History(workspace)
    if why := why_not_here(history):
        raise Refusal(why)
    if takes_in and workspace.git.has_remote():
        history.store.pull()
        _check_is_not_behind(history)
        # Settings and branches were read before that.
        history = History(Workspace(workspace.root))
    chosen = old_nights(history, before)
    commits, size = _commits_for(history, chosen)
    report = ArchiveReport(
        before=before,
        results=sorted(chosen.results),
        runs=[folder.id for folder in chosen.runs],
        size=size,
        results_kept=dict(chosen.results_kept),
        runs_kept=dict(chosen.runs_kept),
    )
    if not (chosen.results or chosen.runs) or not confirm(report):
        return report
    with history.store.files.lock:
        commits.list_results(chosen.results, {})
        if chosen.runs:
            commits.list_runs(chosen.runs.values(), ())
        body = "They stay in Git's history, and `qverdict archive --restore DAY` brings a night back."
        push = commits.commit(f"Archive {report.amount} from before {before}\n\n{body}\n")
    return replace(report, is_done=True, push=push, notes=settle_archive(Workspace(workspace.root)))


def _check_is_not_behind(history: History) -> None:
    git = history.workspace.git
    for name in dict.fromkeys([history.workspace.default_branch.name, history.store.branch.name]):
        local, remote = git.local_tip(name), git.fetch(name)
        if local and remote and not git.is_ancestor(remote, local):
            raise Refusal(
                f"{REMOTE}'s {name} has commits that yours lacks, and they may hold labels. "
                f"Run `git pull --no-rebase {REMOTE} {name}` on {name} first."
            )


def _commits_for(history: History, chosen: OldNights) -> tuple[NightCommits, int]:
    """With the bytes that they free."""
    git, root, branch = history.workspace.git, history.workspace.root, history.store.branch
    commits, tip = NightCommits(history), branch.local_tip()
    of_results = [path for path in git.tracked(TASK_RESULTS) if folder_holding(path) in chosen.results]
    records = [entry.path for entry in git.additions(None, branch.records_at(tip))]
    of_runs = [path for path in records if path in chosen.objects or RunFolder.holding(path) in chosen.runs]
    head = str(history.workspace.default_branch.commit)
    commits.of_results += [TreeEntry.removing(path, head) for path in of_results]
    commits.of_runs += [TreeEntry.removing(branch.prefix + path, head) for path in of_runs]
    return commits, sum(size_of(root / path) for path in (*of_results, *(f"{RUNS}/{path}" for path in of_runs)))
