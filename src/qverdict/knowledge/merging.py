"""Brings a copy of a task up to date, so that it undoes nothing that was changed on the default branch meanwhile."""

import shlex
from dataclasses import replace

from qverdict.core.errors import Refusal
from qverdict.core.wording import listed
from qverdict.knowledge.task_folders import ListedFile, Listing, TaskFolder
from qverdict.knowledge.versions import Version, VersionHistory
from qverdict.workspace.checkout import Workspace


class CopyMerger:
    """Merges copies of tasks, from zips and folders, with the default branch."""

    def __init__(self, workspace: Workspace, checked_out_from: str | None = None) -> None:
        """`checked_out_from` is the commit that the copies started at, where they lie in a checkout."""
        self._git, self._default, self._place = workspace.git, workspace.default_branch, workspace.knowledge_folder
        self._history, self._checked_out_from = VersionHistory(workspace), checked_out_from

    def merged(self, copy: TaskFolder, shared: TaskFolder | None) -> TaskFolder:
        """The copy with both its own edits and the shared task's. Refuses where they conflict."""
        if not self._default.commit:
            return copy
        shared_files = shared.listing if shared else {}
        ours, theirs = self._history.essences(shared_files), self._history.essences(copy.listing)
        start = None if ours == theirs else self._history.start_of_task(copy, ours, self._checked_out_from)
        if not start or start.files == ours:
            return copy
        if not shared:
            raise Refusal(
                f"{copy.path}: conflicts with {self._default.name}, where {copy.name} was removed or renamed. Make "
                f"your edit in the task that took its place; or copy the folder into {self._place} to bring it back."
            )
        listing: Listing = {}
        conflicts = []
        for path in sorted(ours.keys() | theirs.keys()):
            base, our, their = (files.get(path) for files in (start.files, ours, theirs))
            if their in (base, our):
                file = shared_files.get(path)
            elif our == base:
                file = copy.listing.get(path)
            elif not (file := self._merged_file(path, our, base, their)):
                conflicts.append(path)
            if file:
                listing[path] = file
        if conflicts:
            raise Refusal(self._conflict(copy, shared, start, conflicts))
        return replace(copy, listing=listing, warnings=(self._note(copy, start),))

    def _merged_file(self, path: str, ours: str | None, base: str | None, theirs: str | None) -> ListedFile | None:
        if not (path.lower().endswith(".md") and ours and base and theirs):
            return None
        text = self._git.merged_text(ours.encode(), base.encode(), theirs.encode())
        return None if text is None else ListedFile.of(text)

    def _note(self, copy: TaskFolder, start: Version) -> str:
        return (
            f"{copy.path}: {_made_from(start)}, so the draft keeps what {self._default.name} has changed since. "
            f"To undo any of that, start from a new `qverdict knowledge zip {copy.name}`."
        )

    def _conflict(self, copy: TaskFolder, shared: TaskFolder, start: Version, paths: list[str]) -> str:
        diff = shlex.join(["git", "diff", start.commit[:12], str(self._default.commit)[:12], "--", shared.path])
        return (
            f"{copy.path}: {_made_from(start)}, and its edit of {listed(paths)} conflicts with what "
            f"{self._default.name} has changed since, which `{diff}` shows. On {self._default.name}, run "
            f"`qverdict knowledge zip {copy.name} --out {copy.name}-new.zip`, and make your edit again in that."
        )


def _made_from(start: Version) -> str:
    if start.is_guess:
        return f"does not say which version it was made from. It is most like that of commit {start.commit[:8]}"
    return f"was made from the version of commit {start.commit[:8]}"
