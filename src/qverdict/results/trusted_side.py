"""The trusted side: the default branch's settings, results and labels. A branch can add results, and nothing else."""

from collections.abc import Iterator
from functools import cache, cached_property

from qverdict.core.errors import Refusal
from qverdict.core.files import decode_text
from qverdict.core.hashing import hash_in, sha256
from qverdict.core.layout import CONFIG_FILE, RESULT_FILE, TASK_RESULTS
from qverdict.core.wording import counted, listed
from qverdict.records.task_result import Figure, Label, TaskResult
from qverdict.results.result_files import ResultFiles, folder_holding
from qverdict.results.result_folders import read_result
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.config import Config, parse_config
from qverdict.workspace.git import REMOTE, GitError, TreeEntry


class TrustedSide:
    """What scores and the gate rest on.

    On the default branch that is the working tree. Elsewhere it is that branch's last commit, with the results that
    Git does not track, since those belong to no branch.
    """

    def __init__(self, workspace: Workspace, commit: str | None, draft: str | None = None) -> None:
        """`commit` is what is trusted, or None for the working tree. `draft` is a commit whose new results count."""
        self._workspace, self._git, self._name = workspace, workspace.git, workspace.default_branch.name
        self._commit, self._tip = commit, commit or workspace.default_branch.commit
        self._draft = draft if self._tip else None
        self._result_at = cache(self._read)
        self._hash_of = cache(self._hash)

    @classmethod
    def of(cls, workspace: Workspace) -> "TrustedSide":
        default = workspace.default_branch
        return cls(workspace, None if workspace.branch_name() == default.name else default.commit)

    @classmethod
    def for_trial(cls, workspace: Workspace, *, checkout_is_draft: bool, draft: str | None) -> "TrustedSide":
        """A trial also takes in what colleagues have pushed, as far as this clone has fetched it."""
        git, default = workspace.git, workspace.default_branch
        local, remote, trusted = default.commit, git.fetched_tip(default.name), (TASK_RESULTS, CONFIG_FILE)
        if local and remote and local != remote and git.paths_changed_on_branch(local, remote, *trusted):
            if git.paths_changed_on_branch(remote, local, *trusted):
                raise Refusal(
                    f"{default.name} and {REMOTE}/{default.name} each have results, labels or settings that the other "
                    f"lacks. Run `git pull` on {default.name}."
                )
            return cls(workspace, remote, draft)
        is_elsewhere = checkout_is_draft or workspace.branch_name() != default.name
        return cls(workspace, local if is_elsewhere else None, draft)

    @cached_property
    def config(self) -> Config:
        """The settings whose gate and tolerances count."""
        for entry in self._git.entries(self._commit, CONFIG_FILE) if self._commit else ():
            shown_as = f"{CONFIG_FILE} on {self._name}"
            try:
                return parse_config(decode_text(self._git.read(entry), shown_as))
            except Refusal as refusal:
                raise Refusal(f"On {self._name}, {refusal}") from refusal
        return self._workspace.config

    @cached_property
    def files(self) -> ResultFiles:
        return ResultFiles(self._workspace, [*self._restored, *self._added_by_the_draft])

    def is_added(self, result: TaskResult) -> bool:
        """Whether only a branch has this result."""
        return result.folder in self._added_folders

    def label_of(self, result: TaskResult) -> Label | None:
        if self.is_added(result):
            return None
        trusted = self._result_at(result.path) if result.folder in self._edited_folders else result
        return trusted.label if trusted else None

    def label_of_figure(self, result_path: str, figure: Figure, recorded: Label | None) -> Label | None:
        """A judged figure's label today. The recorded one stands if the result is gone or has lost the figure."""
        result, wanted = self._result_at(result_path), hash_in(figure.source)
        if not result or (today := self.label_of(result)) == recorded:
            return recorded
        # The result may have come to judge another of its figures since.
        has_the_figure = any(self._hash_of(path, result.folder) == wanted for path in reversed(result.figures))
        return today if has_the_figure else recorded

    def stamp(self) -> object:
        """Changes when anything does that is not read from the working tree."""
        return self._commit and (self._commit, sorted(self._edited_folders))

    def notes(self) -> Iterator[str]:
        """What the draft or the checkout changes to no effect."""
        name, ours, theirs = self._name, self._workspace.config, self.config
        if (ours.gate, ours.tolerance, ours.tolerances) != (theirs.gate, theirs.tolerance, theirs.tolerances):
            yield f"The gate and the tolerances are those that are committed on {name}, not this checkout's."
        if not self._commit and self._tip and (paths := self._git.changed_since(self._tip, TASK_RESULTS, CONFIG_FILE)):
            yield f"The trial rests on changes that are not committed on {name}, which others lack: {listed(paths)}."
        edited = dict(self._edits())
        relabelled = {folder: result for folder, result in edited.items() if result and result.label}
        if ids := [result.id for result in relabelled.values() if result.label != self._committed_label(result)]:
            yield (
                f"{counted(len(ids), 'label')} of the draft's own {'is' if len(ids) == 1 else 'are'} ignored "
                f"({listed(ids)}), since a draft cannot mark its own work. Commit labels on {name}, or give them with "
                "`qverdict label`."
            )
        if kept := [folder for folder in edited.keys() - relabelled.keys() if folder not in self._added_folders]:
            yield f"The draft removes or alters {counted(len(kept), 'result')}. They are tried as {name} has them."

    def _committed_label(self, result: TaskResult) -> Label | None:
        trusted = self._result_at(result.path)
        return self.label_of(trusted) if trusted else None

    def _edits(self) -> Iterator[tuple[str, TaskResult | None]]:
        """Each result's folder that the draft or the checkout has changed, with what it now holds there."""
        git, tip, sides = self._git, str(self._tip), []
        if self._commit and self._edited_folders and (fork := git.merge_base(tip, "HEAD")):
            sides.append((ResultFiles(self._workspace), _folders_of(git.changed_since(fork, TASK_RESULTS))))
        if self._changed_by_the_draft:
            sides.append((ResultFiles(self._workspace, self._of_the_draft), self._changed_by_the_draft))
        for files, folders in sides:
            for folder in sorted(folders):
                try:
                    yield folder, read_result(files, f"{folder}/{RESULT_FILE}")
                except Refusal:
                    yield folder, None

    def _read(self, path: str) -> TaskResult | None:
        try:
            return read_result(self.files, path)
        except Refusal:
            return None

    def _hash(self, path: str, folder: str) -> str | None:
        try:
            return sha256(self.files.figure(path, folder))
        except GitError:
            # A figure that Git could not check out is not one that the result has lost.
            raise
        except Refusal:
            return None

    @cached_property
    def _edited_folders(self) -> set[str]:
        """The results that the checkout has otherwise than the trusted commit."""
        return _folders_of(self._git.changed_since(self._commit, TASK_RESULTS)) if self._commit else set()

    @cached_property
    def _restored(self) -> list[TreeEntry]:
        """The trusted commit's files of those results."""
        return self._entries_in(self._commit, self._edited_folders)

    @cached_property
    def _changed_by_the_draft(self) -> set[str]:
        """The results that the draft's commit has touched since it left the trusted side."""
        tip = str(self._tip)
        return _folders_of(self._git.paths_changed_on_branch(tip, self._draft, TASK_RESULTS)) if self._draft else set()

    @cached_property
    def _of_the_draft(self) -> list[TreeEntry]:
        """The draft's files of those results."""
        return self._entries_in(self._draft, self._changed_by_the_draft)

    @cached_property
    def _added_by_the_draft(self) -> list[TreeEntry]:
        """Of those, the files of results that neither the trusted side nor the checkout has."""
        root, tip = self._workspace.root, str(self._tip)
        new = {
            folder
            for folder in self._changed_by_the_draft
            if not (self._git.has_file(tip, folder) or (root / folder / RESULT_FILE).exists())
        }
        return [entry for entry in self._of_the_draft if folder_holding(entry.path) in new]

    @cached_property
    def _added_folders(self) -> set[str]:
        """The results that only a branch has: the checkout's, or the draft's."""
        restored, added = (_folders_of([e.path for e in found]) for found in (self._restored, self._added_by_the_draft))
        return self._edited_folders - restored | added

    def _entries_in(self, commit: str | None, folders: set[str]) -> list[TreeEntry]:
        if not (commit and folders):
            return []
        tasks = {folder.rpartition("/")[0] for folder in folders}
        return self._git.entries_where(lambda path: folder_holding(path) in folders, commit, *sorted(tasks))


def _folders_of(paths: list[str]) -> set[str]:
    return set(filter(None, map(folder_holding, paths)))
