"""Holds new knowledge files to names that a clone on macOS or Windows can check out."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import PurePosixPath

from qverdict.core.errors import Refusal
from qverdict.core.layout import NOT_KNOWLEDGE, WINDOWS_DEVICE

# With the task's folder and a usual place for the clone, this stays under the 260 characters of Windows.
LONGEST_PATH_IN_TASK = 100
_LONGEST_NAME_BYTES = 255
_FORBIDDEN = re.compile(r'[<>:"|?*\\\x00-\x1f]')
_PLAIN_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,59}")
UNCATEGORIZED = "uncategorized"
PLAIN_NAMES = "only letters, digits, `_` and `-`, at most 60, and be no name that Windows reserves, such as CON"


def is_plain_name(name: object) -> bool:
    """Whether a new task or category may have this name."""
    return isinstance(name, str) and bool(_PLAIN_NAME.fullmatch(name)) and not WINDOWS_DEVICE.fullmatch(name)


def place_of_new_task(prefix: str, task: str, category: str, task_paths: Iterable[str]) -> str:
    """A new task's folder. A category that exists keeps its own capitals."""
    if not prefix and category.lower() in NOT_KNOWLEDGE:
        raise Refusal(f"`{category}` cannot name a category, since {category}/ has another use. Choose another.")
    wanted = f"{prefix}{category}"
    existing = (str(PurePosixPath(path).parent) for path in task_paths)
    return f"{next((folder for folder in existing if folder.lower() == wanted.lower()), wanted)}/{task}"


def name_problems(paths: Iterable[str], accepted: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each path that would not work, with the cause. Those that are accepted already only take up their names."""
    spellings: dict[str, str] = {}
    for path in sorted(paths, key=lambda path: (path not in accepted, path)):
        parts = path.split("/")
        # A slash at the end tells a folder from a file of the same name.
        places = ["/".join(parts[:depth]) + "/" * (depth < len(parts)) for depth in range(1, len(parts) + 1)]
        twins = [
            twin for place in places if (twin := spellings.setdefault(place.strip("/").casefold(), place)) != place
        ]
        if path in accepted:
            continue
        if twins:
            yield path, f"macOS and Windows cannot tell its path from {twins[0]}"
        elif cause := next(filter(None, map(_problem_of, parts)), None):
            yield path, cause


def _problem_of(name: str) -> str | None:
    if forbidden := _FORBIDDEN.search(name):
        return f"Windows allows no {forbidden[0]!r} in a name"
    if name.endswith((".", " ")):
        return "Windows allows no name that ends in a dot or a space"
    if WINDOWS_DEVICE.fullmatch(name):
        return f"Windows reserves the name {name.partition('.')[0]}"
    if len(name.encode(errors="replace")) > _LONGEST_NAME_BYTES:
        return f"a name may have at most {_LONGEST_NAME_BYTES} bytes"
    return None
