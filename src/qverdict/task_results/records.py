"""result.json, as labs write it."""

import json
import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

import msgspec

from qverdict import limits
from qverdict.errors import Refusal
from qverdict.targets import parse_target
from qverdict.validation import build, expects
from qverdict.vocabulary import Fit, Outcome, as_code

RESULT_FILE = "result.json"
UNFINISHED = ("scheduled", "pending", "running")

_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
_Parameters = Annotated[dict[str, Any], expects('an object, such as {"t1": {"value": 105.3, "unit": "μs"}}')]


class Label(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    status: Annotated[str | None, expects('a status code, such as "SUCCESS"')] = None
    outcome: Annotated[Outcome | None, expects("expected, suboptimal, anomalous or apparatus")] = None
    fit: Annotated[Fit | None, expects("reliable, unreliable or no_fit")] = None
    parameters: _Parameters = {}
    source: Annotated[str | None, expects("text that says where the label came from")] = None


class Quantity(msgspec.Struct, frozen=True, omit_defaults=True):
    value: Any
    unit: str = ""

    @classmethod
    def of(cls, entry: Any) -> "Quantity":
        """From a bare value, or from `{"value": …, "unit": …}`."""
        if isinstance(entry, dict):
            return cls(_unquoted(entry.get("value")), str(entry.get("unit") or ""))
        return cls(_unquoted(entry))

    def __str__(self) -> str:
        if self.value is None:
            return "undetermined"
        text = f"{self.value:.6g}" if isinstance(self.value, float) else self.value
        shown = text if isinstance(text, str) else msgspec.json.encode(text).decode()
        return shown if self.unit in ("", "a.u.") else f"{shown} {self.unit}"


class _ResultFile(msgspec.Struct, kw_only=True):
    id: Annotated[_Name, expects("text that names this result")]
    task: Annotated[_Name, expects('the task\'s name, such as "CheckT1"')]
    chip: Annotated[_Name, expects("the chip's name")]
    target: Annotated[_Name, expects('a qubit such as "4", or a coupling such as "0-1"')]
    figures: Annotated[list[_Name], expects('a list of the image files beside it, such as ["t1.png"]')]
    status: Annotated[
        Literal["scheduled", "pending", "running", "completed", "failed", "skipped", "cancelled"],
        expects("one of completed, failed, running, pending, scheduled, skipped and cancelled"),
    ] = "completed"
    finished_at: Annotated[str, expects('a time such as "2026-09-12T10:00:00+09:00"')] = ""
    message: Annotated[str, expects("text")] = ""
    run_parameters: _Parameters = {}
    input_parameters: _Parameters = {}
    output_parameters: _Parameters = {}
    label: Annotated[dict[str, Any], expects('an object, such as {"status": "SUCCESS"}')] = {}


@dataclass(frozen=True, slots=True)
class TaskResult:
    id: str
    task: str
    chip: str
    target: str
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


def parse_result(text: str, path: str) -> TaskResult:
    table = parse_json(text, path)
    if isinstance(table, dict):
        table = {key: _forgiving(key.lower(), value) for key, value in table.items()}
    file = build(_ResultFile, table, path, allow_extra_keys=True)
    target = parse_target(file.target)
    if not target:
        raise Refusal(f'{path}: `target` must be a qubit such as "4", or a coupling such as "0-1".')
    folder = str(PurePosixPath(path).parent)
    names = [PurePosixPath(name.replace("\\", "/")) for name in file.figures]
    if outside := [str(name) for name in names if name.is_absolute() or ".." in name.parts or "\0" in str(name)]:
        raise Refusal(f"{path}: the figure {outside[0]} is outside the result's folder. Copy it beside {RESULT_FILE}.")
    return TaskResult(
        id=file.id,
        task=file.task,
        chip=file.chip,
        target=target,
        status=file.status,
        finished_at=_parse_time(file.finished_at, path),
        folder=folder,
        figures=[f"{folder}/{name}" for name in names],
        message=file.message,
        run_parameters=file.run_parameters,
        fitted={name: Quantity.of(entry) for name, entry in file.output_parameters.items()},
        label=_parse_label(file.label, path),
    )


def parse_json(text: str, path: str) -> Any:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for key, value in pairs:
            if table.setdefault(key, value) is not value:
                raise Refusal(f"{path}: `{key}` is given twice. Keep one.")
        return table

    # Python writes NaN for a failed fit, which only Python's own parser accepts.
    try:
        return _checked(json.loads(text, object_pairs_hook=once_each), 0)
    except json.JSONDecodeError as error:
        raise Refusal(
            f"{path}:{error.lineno}: is not valid JSON ({error.msg}). "
            "Use double quotes, and no comments or final commas."
        ) from error
    except RecursionError as error:
        raise Refusal(f"{path}: is nested past the limit of {limits.NESTING} levels. Flatten it.") from error
    except ValueError as error:
        raise Refusal(f"{path}: holds a number or a character that cannot be read ({error}). Remove it.") from error


def _checked(value: Any, depth: int) -> Any:
    """The value with NaN and infinities as None, and with no text that could not be written out again."""
    if depth > limits.NESTING:
        raise RecursionError
    match value:
        case dict():
            return {_checked(key, depth): _checked(item, depth + 1) for key, item in value.items()}
        case list():
            return [_checked(item, depth + 1) for item in value]
        case str():
            value.encode()
        case float() if not math.isfinite(value):
            return None
        case int() if abs(value) >= 2**63:
            raise ValueError("an integer is too large")
    return value


def _unquoted(value: Any) -> Any:
    """Some exporters write every number as text."""
    if isinstance(value, list):
        return [_unquoted(item) for item in value]
    if isinstance(value, str) and value.lower().lstrip("+-") in ("nan", "inf", "infinity"):
        return None
    is_number = isinstance(value, str) and re.fullmatch(
        r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?", value
    )
    return json.loads(value) if is_number else value


def _forgiving(key: str, value: Any) -> Any:
    if key in ("id", "chip", "target") and type(value) is int:
        return str(value)
    if not isinstance(value, str):
        return value
    if key == "figures":
        return [value]
    return value.strip().lower() if key == "status" else value.strip()


def _parse_time(text: str, path: str) -> datetime | None:
    if not text:
        return None
    # Year first is the only order that cannot be misread.
    iso = re.sub(r"^(\d{4})[/.-](\d\d?)[/.-](\d\d?)(?!\d)", lambda m: f"{m[1]}-{m[2]:0>2}-{m[3]:0>2}", text.upper())
    try:
        moment = datetime.fromisoformat(iso)
    except ValueError as error:
        raise Refusal(
            f'{path}: `finished_at` is "{text}". Write the year first, as in "2026-09-12T10:00:00+09:00".'
        ) from error
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _parse_label(table: dict[str, Any], path: str) -> Label | None:
    spelled = {}
    for key, value in table.items():
        if isinstance(value, str) and key.lower() in ("status", "outcome", "fit"):
            code = as_code(value) or value.strip()
            value = (code if key.lower() == "status" else code.lower()) or None
        spelled[key] = value
    return build(Label, spelled, f"{path}: label", allow_extra_keys=True) if table else None
