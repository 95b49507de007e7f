"""The commits that take nights out of the checkout, and put them back. They are the user's own, and are not pushed."""

from collections.abc import Iterable, Mapping, Sequence
from posixpath import dirname

from qverdict.core.archive_lists import ARCHIVE_LIST, Archived, archive_list
from qverdict.core.errors import Refusal
from qverdict.history import History
from qverdict.results.archived_results import archived_in
from qverdict.workspace.git import REMOTE, TreeEntry


def why_not_here(history: History) -> str | None:
    """What keeps this checkout from committing both results and runs."""
    workspace, default = history.workspace, history.workspace.default_branch
    if workspace.branch_name() != default.name or not default.commit:
        return f"Nights are archived and restored on the default branch. Switch to {default.name}, with a commit on it."
    if operation := workspace.git.operation_in_progress():
        return f"A {operation} is in progress. Finish it first."
    return None


class NightCommits:
    """One commit on the default branch, and a second where `runs_branch` is set."""

    def __init__(self, history: History) -> None:
        self._workspace, self._git, self._store = history.workspace, history.workspace.git, history.store
        self._branch = history.store.branch
        self.of_results: list[TreeEntry] = []
        self.of_runs: list[TreeEntry] = []  # by their paths in the branch

    def list_results(self, added: Mapping[str, Archived], dropped: Mapping[str, Archived]) -> None:
        """Both are by folder."""
        for place in sorted({dirname(folder) for folder in (*added, *dropped)}):
            _, chip, task = place.split("/")
            listed = archived_in(self._workspace.root, chip, task)
            entries = [entry for name, entry in listed.items() if f"{place}/{name}" not in dropped]
            entries += [entry for folder, entry in added.items() if dirname(folder) == place]
            self.of_results.append(self._list(f"{place}/{ARCHIVE_LIST}", entries))

    def list_runs(self, added: Iterable[Archived], dropped: Iterable[Archived]) -> None:
        entries = {*self._store.files.removals.archived.values(), *added} - {*dropped}
        self.of_runs.append(self._list(self._branch.prefix + ARCHIVE_LIST, sorted(entries)))

    def commit(self, message: str) -> str | None:
        """Returns the command that pushes the commits, if there is a remote."""
        branch, git, names = self._branch, self._git, []
        if of_default := self.of_results + (self.of_runs if branch.prefix else []):
            git.commit_entries(of_default, message)
            names.append(self._workspace.default_branch.name)
        if self.of_runs and not branch.prefix:
            tip = str(branch.local_tip())
            commit = git.commit_tree(git.tree_with(tip, self.of_runs), [tip], message)
            branch.advance(commit, over_other_work=True)
            if branch.local_tip() != commit:
                raise Refusal(f"{branch.name} could not be moved. Undo any edit in its worktree, and run this again.")
            names.append(branch.name)
        self._store.files.look_again()
        return f"git push {REMOTE} {' '.join(names)}" if names and git.has_remote() else None

    def _list(self, path: str, entries: Sequence[Archived]) -> TreeEntry:
        if entries:
            return self._git.store_file(path, archive_list(entries))
        return TreeEntry.removing(path, str(self._workspace.default_branch.commit))
