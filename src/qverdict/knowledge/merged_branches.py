"""Whether the default branch has taken in a branch's edit. A squash or a rebase leaves no ancestry to show it."""

from collections.abc import Sequence

from qverdict.figures import IMAGE_SUFFIXES
from qverdict.workspace.git import FILE_MODE, FileEdit, Git, TreeEntry


def has_unmerged_edits(git: Git, trunk: str, branch: str, fork: str, folders: Sequence[str]) -> bool:
    """Whether a branch has an edit in these folders that the trunk has at no time held since their fork."""
    if not (edits := git.edits_between(fork, branch, *folders)):
        return False
    versions: dict[str, set[str | None]] = {}
    for later in git.edits_on_the_way(fork, trunk, *folders):
        versions.setdefault(later.path, set()).add(later.new)
    return not all(_is_among(git, edit, versions.get(edit.path, set())) for edit in edits)


def _is_among(git: Git, edit: FileEdit, versions: set[str | None]) -> bool:
    if edit.new in versions:
        return True
    if not (versions and edit.old and edit.new) or edit.path.lower().endswith(IMAGE_SUFFIXES):
        return False

    def read(blob: str) -> bytes:
        return git.read(TreeEntry(FILE_MODE, blob, edit.path))

    # Where the trunk had changed the file too, it took in a text that the branch never had.
    before, after = read(edit.old), read(edit.new)
    added = set(after.splitlines()) - set(before.splitlines())
    likely = (text for text in map(read, filter(None, versions)) if added <= set(text.splitlines()))
    return any(git.merged_text(text, before, after) == text for text in likely)
