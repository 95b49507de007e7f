"""What changed between two replays."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal

import msgspec

from qverdict.ai_review.block import read_block
from qverdict.ai_review.replays import REPORT_FILE, ReplayReport, read_report, report_folders
from qverdict.core import limits
from qverdict.core.errors import Refusal, Unreadable
from qverdict.core.hashing import sha256_of_json
from qverdict.core.wording import counted

SnapshotDifferenceKind = Literal["same", "decision", "text", "inputs", "only_a", "only_b"]


@dataclass(frozen=True)
class PartChange:
    """The lines that differ in one part of two replays of a snapshot."""

    part: str  # such as `markdown`, `user_message` or `context.qubit_params`
    lines: list[str]  # each starts with `-` for A or `+` for B


@dataclass(frozen=True)
class SnapshotDifference:
    """How two replays of one snapshot differ."""

    name: str
    difference: SnapshotDifferenceKind
    decision_a: str | None
    decision_b: str | None
    changes: list[PartChange] = field(default_factory=list)


@dataclass(frozen=True)
class ReplayDifference:
    """How two replays differ, snapshot by snapshot."""

    a: str
    b: str
    rows: list[SnapshotDifference]


def compare_replays(a: Path, b: Path) -> ReplayDifference:
    of_a, of_b = _replays(a), _replays(b)
    if len(of_a) == len(of_b) == 1 and "." in of_a | of_b:
        name = next((name for name in (*of_a, *of_b) if name != "."), ".")
        of_a, of_b = {name: of_a.popitem()[1]}, {name: of_b.popitem()[1]}
    return ReplayDifference(
        str(a), str(b), [_row(name, of_a.get(name), of_b.get(name)) for name in sorted(of_a | of_b)]
    )


def _replays(top: Path) -> dict[str, Path]:
    if not (found := report_folders(top)):
        raise Refusal(f"{top}: holds no {REPORT_FILE}. Name the --output-dir of an `ai-review run`.")
    return found


def _row(name: str, folder_a: Path | None, folder_b: Path | None) -> SnapshotDifference:
    a, b = (read_report(folder) if folder else None for folder in (folder_a, folder_b))
    decisions = _decision(a), _decision(b)
    if name == "." and (either := b or a):
        name = str(either.source.get("task_id", name))
    if not a or not b:
        return SnapshotDifference(name, "only_a" if a else "only_b", *decisions)
    parts_a, parts_b = dict(_parts(a)), dict(_parts(b))
    changes = [
        PartChange(part, lines)
        for part in parts_a | parts_b
        if (lines := _changed_lines(parts_a.get(part), parts_b.get(part)))
    ]
    # The system prompt repeats the context, so it is news only where the context is the same.
    if a.system_prompt and b.system_prompt and a.context == b.context and a.system_prompt != b.system_prompt:
        changes.append(PartChange("system_prompt", _changed_lines(a.system_prompt, b.system_prompt)))
    if decisions[0] != decisions[1]:
        return SnapshotDifference(name, "decision", *decisions, changes)
    if a.markdown != b.markdown:
        return SnapshotDifference(name, "text", *decisions, changes)
    return SnapshotDifference(name, "inputs" if changes else "same", *decisions, changes)


def _decision(report: ReplayReport | None) -> str | None:
    if not report:
        return None
    try:
        return report.decision or read_block(report.markdown).decision
    except Unreadable:
        return "REVIEW"


def _parts(report: ReplayReport) -> Iterator[tuple[str, Any]]:
    for name in ("markdown", "source", "selected_model", "user_message"):
        yield name, getattr(report, name)
    yield from ((f"context.{key}", value) for key, value in report.context.items())
    figures = [*filter(None, [report.image_base64]), *report.further_images_base64]
    for name, images in (("figures", figures), ("expected_images", report.expected_images)):
        yield name, "\n".join(f"image {sha256_of_json(image)[:12]}" for image in images)


def _changed_lines(a: Any, b: Any) -> list[str]:
    old, new, changed = _lines(a), _lines(b), []
    for kind, old_start, old_end, new_start, new_end in _edits(old, new):
        if kind != "equal":
            changed += _marked("-", old[old_start:old_end]) + _marked("+", new[new_start:new_end])
    return changed


def _marked(mark: str, lines: list[str]) -> list[str]:
    hidden = len(lines) - limits.REPLAY_MATCHED_LINES
    shown = lines if hidden <= 0 else [*lines[: limits.REPLAY_MATCHED_LINES], f"… and {counted(hidden, 'more line')}"]
    return [f"{mark} {line}" for line in shown]


def _edits(old: list[str], new: list[str]) -> Sequence[tuple[str, int, int, int, int]]:
    """Matching lines can take cubic time, so a long text is changed as a whole, from its first change to its last."""
    if max(len(old), len(new)) <= limits.REPLAY_MATCHED_LINES:
        return SequenceMatcher(None, old, new).get_opcodes()
    start = _alike_at_start(old, new)
    end = _alike_at_start(old[start:][::-1], new[start:][::-1])
    return [("replace", start, len(old) - end, start, len(new) - end)]


def _alike_at_start(old: list[str], new: list[str]) -> int:
    return sum(takewhile(bool, map(operator.eq, old, new)))


def _lines(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [f"{key}: {_compact(item)}" for key, item in sorted(value.items())]
    if isinstance(value, str):
        return value.splitlines()
    return [_compact(item) for item in (value if isinstance(value, list) else [value]) if item is not None]


def _compact(value: Any) -> str:
    return msgspec.json.encode(value, order="sorted").decode()
