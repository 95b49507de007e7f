"""The small text files that stand in Git for files that are kept in Git LFS."""

import re

from qverdict.core.errors import NotFetched

PUSH_CURE = "run `git lfs push --all origin` in a clone that has it."
POINTER_BYTES = 1024  # each is smaller, by LFS's specification
_POINTER = re.compile(rb"version https://git-lfs\S+\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\s")


def hash_behind(data: bytes) -> str | None:
    """The SHA-256 of the file that these bytes point to. None if they are no pointer."""
    return found[1].decode() if (found := _POINTER.match(data)) else None


def unless_a_pointer(data: bytes, path: str) -> bytes:
    if hash_behind(data):
        # runs/ may be a worktree of its own.
        cure = f"Run `git lfs pull` in {path.partition('/')[0]}/. If the server lacks it too, {PUSH_CURE}"
        raise NotFetched(f"{path}: is a Git LFS pointer, as this clone lacks the file itself. {cure}")
    return data
