"""What each framework's reader gives: experiments that are found by name, and the measurements in one."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from qverdict.core.errors import Refusal
from qverdict.core.targets import Target

# Gives a checked image, or None where the file turns out to hold no plot.
ImageLoader = Callable[[], bytes | None]


class NothingToJudge(Refusal):
    """An experiment that is sound, but is still running or has no figure. The next import looks at it again."""


@dataclass(frozen=True)
class View:
    """A figure as one target's result is to show it."""

    load: ImageLoader
    shows_others: bool = False


@dataclass(frozen=True, kw_only=True)
class SavedMeasurement:
    """What one protocol found for one target."""

    protocol: str
    finished_at: datetime
    views: Callable[[], Iterable[View]]  # the one worth judging first; called only for a new result
    target: Target | None = None
    title: str = ""  # the lab's name for the target; without a target, free text that may name one
    chip: str = ""
    has_failed: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)
    fitted: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Experiment:
    """What is imported whole or not at all."""

    key: str  # stays the same wherever the folder is copied
    folder: Path
    read: Callable[[], list[SavedMeasurement]]


@dataclass(frozen=True)
class Framework:
    """How one framework's folders are found, and what its protocols are."""

    name: str
    title: str
    looks_like: str  # completes "which is a folder …"
    # None for a folder that is not an experiment's, and so may have some inside.
    experiments_in: Callable[[Path], list[Experiment] | None]
    tasks: Mapping[str, str]  # by `protocol_key`
