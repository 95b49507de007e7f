"""A task result: one measurement of one target, with its figures, fitted values and label."""

import json
import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any

import msgspec

from qverdict.core import limits
from qverdict.core.hashing import sha256_of_json
from qverdict.core.layout import RESULT_FILE
from qverdict.core.numerals import all_digits, read_measured
from qverdict.core.targets import Target
from qverdict.core.units import convert, is_number, is_unit_like
from qverdict.core.validation import expects
from qverdict.core.vocabulary import Fit, Outcome

UNFINISHED = ("scheduled", "pending", "running")
_VALUE_KEYS = ("value", "nominal_value", "nominal", "val", "mean", "estimate")
ParameterTable = Annotated[dict[str, Any], expects('an object, such as {"t1": {"value": 105.3, "unit": "μs"}}')]


class Figure(msgspec.Struct, frozen=True, omit_defaults=True):
    """A checked image file, named by its hashes."""

    path: str
    size: int
    source: str  # content name of the file
    sent: str  # content name of the image that models get; the same, unless it had metadata or was converted
    width: int
    height: int
    pixels: str  # alike for two files that show the same picture
    is_clean: bool = False  # `sent` is known to have no metadata and not to be blank; early runs did not check

    @property
    def is_stored(self) -> bool:
        return self.size <= limits.STORED_FIGURE_BYTES

    def shows_the_same_as(self, other: "Figure") -> bool:
        """A transparent figure is hashed on white, but sent and promoted on the paper that shows it."""
        return self.pixels == other.pixels or self.sent == other.sent


def is_held_out(pixels: str) -> bool:
    """Whether a figure is in the third that no editor sees. Its hash decides, so every clone agrees for good."""
    return int(pixels, 16) % 3 == 0


def chip_of(result_path: str) -> str:
    return result_path.split("/")[1]


class JudgedFigure(msgspec.Struct, frozen=True, kw_only=True):
    """What verdicts and labels are about: one picture of one target, in whichever run."""

    task: str
    target: str
    pixels: str
    result_path: str  # where it was when it was judged

    @property
    def key(self) -> str:
        return sha256_of_json([self.task, chip_of(self.result_path), Target(self.target).identity, self.pixels])[:16]


class Label(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The right answer for a task result. Any part may be unknown."""

    status: Annotated[str | None, expects('a status code, such as "SUCCESS"')] = None
    new_status: Annotated[bool, expects("true, for a status that a draft will add")] = False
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
        if not isinstance(entry, dict):
            return cls(_unquoted(entry))
        given = {str(key).strip().lower(): value for key, value in entry.items()}
        value = next((given[key] for key in _VALUE_KEYS if key in given), None)
        return cls(_unquoted(value), str(given.get("unit") or given.get("units") or ""))

    def without_error(self) -> "Quantity":
        """The one number of a value that is written with its error or unit, such as `[61400, 900]` or `61.4(9) μs`.

        Any other value stays as it is. Call it only where one number is expected: a pair can be two values too.
        """
        match self.value:
            case str() if measured := read_measured(self.value):
                # In `61.4 ± 2%`, of a value in μs, the percent is the error's.
                is_relative_error = measured[1] == "%" and self.unit and convert(1, "%", self.unit) is None
                return Quantity(measured[0], self.unit if is_relative_error else measured[1] or self.unit)
            case dict() if (inner := Quantity.of(self.value)).value is not None:
                return Quantity(inner.value, inner.unit or self.unit).without_error()
            case [*numbers, str(unit)] if numbers and is_unit_like(unit):
                return Quantity(numbers, unit).without_error()
            case [value, *errors] if _are_errors(errors, value):
                return Quantity(value, self.unit).without_error()
        return self

    def rounded(self) -> "Quantity":
        """For people. A fit's long output keeps seven digits, which is a kilohertz of a qubit's frequency."""
        if isinstance(self.value, float) and float(f"{self.value:.10g}") != self.value:
            return Quantity(float(f"{self.value:.7g}"), self.unit)
        return self

    def __str__(self) -> str:
        if self.value is None:
            return "undetermined"
        text = all_digits(self.value) if isinstance(self.value, float) else self.value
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
    figures: list[str]  # the judged one last
    message: str
    run_parameters: dict[str, Any]
    fitted: dict[str, Quantity]
    label: Label | None
    listed_figures: tuple[str, ...] = ()  # in result.json's order, where it names the judged one
    original_name: str = ""  # of a figure that `add` had to rename
    panel: str = ""  # the title of the target's own panel, where the judged figure shows other targets too
    fit_errors: dict[str, float] = field(default_factory=dict)  # in the values' units. Only people see them

    @property
    def fitted_texts(self) -> dict[str, str]:
        """For people, each with its error where the lab gave one."""
        texts = {name: str(quantity.rounded()) for name, quantity in self.fitted.items()}
        for name, error in self.fit_errors.items():
            value, unit = self.fitted[name].rounded().value, self.fitted[name].unit
            if is_number(value):
                texts[name] = str(Quantity(f"{Quantity(value)} ± {Quantity(float(f'{error:.2g}'))}", unit))
        return texts

    @property
    def path(self) -> str:
        return f"{self.folder}/{RESULT_FILE}"

    def judged(self, figure: Figure) -> JudgedFigure:
        return JudgedFigure(task=self.task, target=self.target.key, pixels=figure.pixels, result_path=self.path)

    @property
    def shown_figures(self) -> list[str]:
        """The figures that a prompt shows. The last is judged, and those before it are references."""
        return self.figures[-limits.FIGURES_PER_RESULT :]


def _are_errors(errors: list[Any], value: Any) -> bool:
    """Whether what follows a value in a list can be its error: one, one for each side, or an interval round it."""
    match errors:
        case [] | [None]:
            return True
        case [[low, high]] | [low, high]:
            are_numbers = all(map(is_number, (low, high, value)))
            return are_numbers and (low <= value <= high or max(abs(low), abs(high)) < abs(value))
        case [str(error)]:
            return bool(read_measured(error.lstrip("±+/- ")))
        case [error]:
            return is_number(error) and error >= 0
    return False


def _unquoted(value: Any) -> Any:
    """A value with its quoted numbers as numbers, since some exporters write every number as text."""
    if isinstance(value, list):
        return [_unquoted(item) for item in value]
    if isinstance(value, str) and value.lower().lstrip("+-") in ("nan", "inf", "infinity"):
        return None
    is_numeral = isinstance(value, str) and re.fullmatch(
        r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?", value
    )
    return json.loads(value) if is_numeral else value


class SkippedResult(msgspec.Struct, frozen=True):
    """A result that a run left out, and why."""

    target: str
    result_id: str
    reason: str
