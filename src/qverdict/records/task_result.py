"""A task result: one measurement of one target, with its figures, fitted values and label."""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

import msgspec

from qverdict.core import limits
from qverdict.core.layout import RESULT_FILE
from qverdict.core.targets import Target
from qverdict.core.validation import expects
from qverdict.core.vocabulary import Fit, Outcome

UNFINISHED = ("scheduled", "pending", "running")
ParameterTable = Annotated[dict[str, Any], expects('an object, such as {"t1": {"value": 105.3, "unit": "μs"}}')]


class Figure(msgspec.Struct, frozen=True):
    """A checked image file, named by its hashes."""

    path: str
    size: int
    source: str  # content name of the file
    sent: str  # content name of the image that models get; the same, unless it had to be converted
    width: int
    height: int
    pixels: str  # alike for two files that show the same picture

    @property
    def is_stored(self) -> bool:
        return self.size <= limits.STORED_FIGURE_BYTES


class Label(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The right answer for a task result. Any part may be unknown."""

    status: Annotated[str | None, expects('a status code, such as "SUCCESS"')] = None
    outcome: Annotated[Outcome | None, expects("expected, suboptimal, anomalous or apparatus")] = None
    fit: Annotated[Fit | None, expects("reliable, unreliable or no_fit")] = None
    parameters: ParameterTable = {}
    source: Annotated[str | None, expects("text that says where the label came from")] = None


class Quantity(msgspec.Struct, frozen=True, omit_defaults=True):
    """A value with its unit."""

    value: Any
    unit: str = ""

    @classmethod
    def of(cls, entry: Any) -> "Quantity":
        """Reads a bare value, or `{"value": …, "unit": …}`."""
        if isinstance(entry, dict):
            return cls(_unquoted(entry.get("value")), str(entry.get("unit") or ""))
        return cls(_unquoted(entry))

    def __str__(self) -> str:
        if self.value is None:
            return "undetermined"
        text = f"{self.value:.6g}" if isinstance(self.value, float) else self.value
        shown = text if isinstance(text, str) else msgspec.json.encode(text).decode()
        return shown if self.unit in ("", "a.u.") else f"{shown} {self.unit}"


@dataclass(frozen=True, slots=True)
class TaskResult:
    """One measurement of one target, as its result.json gives it."""

    id: str
    task: str
    chip: str
    target: Target
    status: str
    finished_at: datetime | None
    folder: str  # from the top of the workspace, like the figures
    figures: list[str]
    message: str
    run_parameters: dict[str, Any]
    fitted: dict[str, Quantity]
    label: Label | None

    @property
    def path(self) -> str:
        return f"{self.folder}/{RESULT_FILE}"

    @property
    def shown_figures(self) -> list[str]:
        """The figures that a prompt shows. The last is judged, and those before it are references."""
        return self.figures[-limits.FIGURES_PER_RESULT :]


def _unquoted(value: Any) -> Any:
    """A value with its quoted numbers as numbers, since some exporters write every number as text."""
    if isinstance(value, list):
        return [_unquoted(item) for item in value]
    if isinstance(value, str) and value.lower().lstrip("+-") in ("nan", "inf", "infinity"):
        return None
    is_number = isinstance(value, str) and re.fullmatch(
        r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?", value
    )
    return json.loads(value) if is_number else value


class SkippedResult(msgspec.Struct, frozen=True):
    """A result that a run left out, and why."""

    target: str
    result_id: str
    reason: str
