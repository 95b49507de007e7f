"""`sync`, with an account of what it has changed in this clone and of what is left to do."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from qverdict.core.files import write_whole
from qverdict.core.layout import RUNS
from qverdict.core.wording import counted, listed
from qverdict.store.branch_setting import default_tips
from qverdict.store.run_files import Store
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.git import REMOTE, Git, GitError

_TOLD_FILE = "removals-told.json"


@dataclass(frozen=True)
class SyncReport:
    """What `sync` did. A removal or a restoration is in one report of each clone, whichever command met it first."""

    received: list[str]
    gathered_from: list[str]
    held: list[str]
    removed: list[str]
    restored: list[str]
    lines: list[str]
    warnings: list[str]


def sync_and_report(workspace: Workspace, store: Store) -> SyncReport:
    before = {folder.id for folder in store.folders()}
    branches = store.sync()
    git, default, shared = workspace.git, workspace.default_branch.name, store.branch
    if shared.name != default and git.has_remote():
        # To tell truly how far behind it is. The records are exchanged, so a failure here is no error.
        with suppress(GitError):
            git.fetch(default)
    received = [folder.id for folder in store.folders() if folder.id not in before]
    held = store.holds.standing()
    removed, restored = _not_told_yet(workspace, store.files.removals.runs, store.files.removals.rolled_back)

    state = f"The record is in step with {REMOTE}" if git.has_remote() else "There is no origin to exchange with"
    gathered = f" Gathered the records on {listed(branches)}." if branches else ""
    lines = [f"{state}; {counted(len(received), 'new run')}.{gathered}"]
    lines += [f"Removed by commit {commit}: {runs}." for commit, runs in _by_commit(removed)]
    lines += [
        f"Restored, since commit {commit} rolled back other work too: {runs}. "
        "To remove a run, delete its folder in a commit of its own."
        for commit, runs in _by_commit(restored)
    ]
    warnings = [*map(str, held.values()), *store.branch.rest_of_the_move()]
    return SyncReport(received, branches, list(held), list(removed), list(restored), lines, warnings)


def pulls_and_pushes_left(workspace: Workspace, store: Store) -> Iterator[str]:
    """What the user must run to bring their own commits and origin's together."""
    git, default, shared = workspace.git, workspace.default_branch.name, store.branch
    yield from _how_to_level(git, default, *default_tips(workspace), where=f"on {default}")
    if shared.name != default:
        # An archive is a commit there that only its maker may push.
        yield from _how_to_level(git, shared.name, shared.local_tip(), shared.remote_tip(), where=f"in {RUNS}/")


def _not_told_yet(workspace: Workspace, *kinds: Mapping[str, str]) -> list[dict[str, str]]:
    file, told = workspace.local_folder / _TOLD_FILE, dict[str, str]()
    with suppress(OSError, msgspec.DecodeError):
        told = msgspec.json.decode(file.read_bytes(), type=dict[str, str])
    write_whole(file, msgspec.json.encode({run: commit for kind in kinds for run, commit in kind.items()}))
    return [{run: commit for run, commit in kind.items() if told.get(run) != commit} for kind in kinds]


def _by_commit(commits: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for commit in dict.fromkeys(commits.values()):
        runs = [run for run, its_commit in commits.items() if its_commit == commit]
        yield commit[:8], f"the {'run' if len(runs) == 1 else 'runs'} {listed(runs)}"


def _how_to_level(git: Git, name: str, local: str | None, remote: str | None, *, where: str) -> Iterator[str]:
    if not (local and remote) or local == remote:
        return
    ahead, behind = git.ahead_and_behind(local, remote)
    steps = [f"`git pull --no-rebase {REMOTE} {name}`"] * bool(behind) + [f"`git push {REMOTE} {name}`"] * bool(ahead)
    yield (
        f"Your {name} is {counted(ahead, 'commit')} ahead of {REMOTE}'s and {behind:,} behind. "
        f"To bring the two together, run {' and then '.join(steps)} {where}."
    )
