"""The errors that users are meant to read. Anything else is a bug, and keeps its traceback."""

from collections.abc import Sequence
from typing import Self

_MOST_PROBLEMS = 12


class Refusal(Exception):
    """A request that cannot be carried out. The message names the file or setting, the cause and the cure."""

    # Set where one file is at fault.
    path: str | None = None
    problem: str = ""

    @classmethod
    def of_file(cls, path: str, problem: str) -> Self:
        refusal = cls(f"{path}: {problem}")
        refusal.path, refusal.problem = path, problem
        return refusal


class Unfinished(Exception):
    """A failure that came after work was done and kept, such as a push that was refused."""


class NotFetched(Exception):
    """A file that is sound, but not in this clone.

    It is no Refusal, since those are passed over as one damaged file, and a report without the file would be wrong.
    """


def refuse_if_any(problems: Sequence[str]) -> None:
    """Raises one Refusal with every problem, so that they can be mended in one pass."""
    if not problems:
        return
    lines = list(problems[:_MOST_PROBLEMS])
    if len(problems) > _MOST_PROBLEMS:
        lines.append(f"… and {len(problems) - _MOST_PROBLEMS} more.")
    raise Refusal("\n".join(lines))


class Unreadable(Exception):
    """An answer that cannot be read with certainty. A wrong reading is far worse than a missing one."""
