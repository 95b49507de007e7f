"""Tells a commit that rolls other work back, and only takes records along, from one that means to remove them."""

import re
from collections.abc import Sequence

from qverdict.core.layout import RUNS
from qverdict.workspace.git import FILE_MODE, FileEdit, Git, TreeEntry

# The line that `git revert` writes.
_REVERTED = re.compile(r"^This reverts commit ([0-9a-f]{7,64})", re.MULTILINE)
_MOST_PATHS_IN_A_COMMAND = 200


def is_rollback(git: Git, commit: str, deleted: Sequence[str]) -> bool:
    """Whether a commit that deletes these records also puts a file outside runs/ back as it was.

    To delete another file is no sign of that, since a private figure goes together with its run.
    """
    before, own = f"{commit}^", {edit.path: edit for edit in _other_work(git, commit)}
    for reverted in _REVERTED.findall(git.message_of(commit)):
        # A shallow clone may lack it.
        if _other_work(git, reverted) if git.commit_of(f"{reverted}^") else own:
            return True
    if not own:
        return False
    written = [edit for edit in own.values() if edit.new][:_MOST_PATHS_IN_A_COMMAND]
    earlier = git.versions_before(commit, [edit.path for edit in written]) if written else set()
    if any((edit.path, edit.new) in earlier for edit in written) or git.tree_of(commit) in git.trees_of(before):
        return True
    # A squash merge brings records and an edit in one commit, and the file may have been edited again since.
    arrivals = set(git.last_commits_to("A", [before], [], deleted[:_MOST_PATHS_IN_A_COMMAND]).values())
    brought = (_other_work(git, arrival) for arrival in arrivals if git.commit_of(f"{arrival}^"))
    return any(edits and all(_undoes(git, own.get(edit.path), edit) for edit in edits) for edits in brought)


def _other_work(git: Git, commit: str) -> list[FileEdit]:
    return [edit for edit in git.edits_of(commit) if edit.old != edit.new and not edit.path.startswith(f"{RUNS}/")]


def _undoes(git: Git, later: FileEdit | None, earlier: FileEdit) -> bool:
    if not later or later.new == earlier.old:
        return bool(later)
    blobs = [blob for blob in (later.old, earlier.new, earlier.old, later.new) if blob and git.object_at(blob)]
    if len(blobs) < 4:
        return False
    ours, base, theirs, result = (git.read(TreeEntry(FILE_MODE, blob, later.path)) for blob in blobs)
    return git.merged_text(ours, base, theirs) == result
