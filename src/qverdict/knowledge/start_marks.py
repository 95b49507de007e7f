"""The hidden file in a task's zip that says which version of the task it was made from."""

from collections.abc import Mapping
from typing import Annotated

import msgspec

from qverdict.core.hashing import sha256_of_json
from qverdict.knowledge.task_folders import essence

# A file outlives unpacking and zipping again, and QDash passes over a name that starts with a dot.
MARK_FILE = ".qverdict-start.json"
MARK_BYTES = 4096


class StartMark(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a copy of a task was made from."""

    task: str
    version: str  # a hash of the files, which outlives a rebase or a squash
    # Only where the files were a draft already: a commit of that draft, or the one that it left the default branch at.
    commit: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{40,64}\Z")] | None = None


def mark_of(task: str, files: Mapping[str, bytes], commit: str | None) -> bytes:
    version = version_hash({path: essence(path, data) for path, data in files.items()})
    return msgspec.json.encode(StartMark(task, version, commit)) + b"\n"


def read_mark(data: bytes, task: str) -> StartMark | None:
    """None for a mark that is missing, damaged, or left from the task that this one was copied from."""
    mark = _decoded(data)
    return mark if mark and mark.task == task else None


def task_named_in(data: bytes) -> str | None:
    mark = _decoded(data)
    return mark.task if mark else None


def _decoded(data: bytes) -> StartMark | None:
    try:
        return msgspec.json.decode(data, type=StartMark)
    except (ValueError, RecursionError):
        return None


def version_hash(essences: Mapping[str, str]) -> str:
    return sha256_of_json(essences)
