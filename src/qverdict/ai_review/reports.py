"""A replay's output folder. Only files that a replay wrote are ever replaced."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec

from qverdict import limits
from qverdict.ai_review.case import Case
from qverdict.ai_review.reviewer import Review
from qverdict.ai_review.snapshot import as_json, described, read_json_object
from qverdict.config import ModelConfig
from qverdict.errors import Refusal
from qverdict.files import write_whole
from qverdict.validation import build, expects

REPORT_FILE = "report.json"
# The report is written first and removed last, since it shows whose the other two are.
OUTPUT_FILES = (REPORT_FILE, "context.json", "result.md")

_FORMAT = 1
_ASSESSMENTS = {"PASS": "good", "FAIL": "bad"}

_Object = Annotated[dict[str, Any], expects("an object, as `ai-review run` writes it")]


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """What is read back from report.json. QDash writes only the keys that have no default, and the images."""

    mode: Annotated[str, expects("frozen or rebuild")]
    source: _Object
    selected_model: _Object
    user_message: Annotated[str, expects("text")]
    context: _Object
    markdown: Annotated[str, expects("text")]
    image_base64: Annotated[str, expects("text")] = ""
    further_images_base64: Annotated[list[str], expects("a list of texts")] = []
    expected_images: Annotated[list[Any], expects("a list")] = []
    decision: Annotated[str | None, expects("text")] = None
    system_prompt: Annotated[str | None, expects("text")] = None


def write_report(
    folder: Path, case: Case, review: Review, model: ModelConfig, message: str, how: dict[str, str]
) -> None:
    report = {
        "format": _FORMAT,
        "run_at": datetime.now(UTC),
        **how,
        "decision": review.fields.decision,
        "assessment": _ASSESSMENTS.get(review.fields.decision, "warning"),
        "fields": review.fields,
        "guard": review.guard,
        "problem": review.problem,
        "markdown": review.markdown,
        "reply": review.reply,
        "system_prompt": review.prompt.system if review.prompt else None,
        **described(case, model, message),
    }
    contents = (as_json(report), as_json(case.context), review.markdown.encode())
    for name, data in zip(OUTPUT_FILES, contents, strict=True):
        write_whole(folder / name, data)


def read_report(folder: Path) -> Report:
    path = folder / REPORT_FILE
    table = read_json_object(path, limits.REPLAY_REPORT_BYTES)
    if isinstance(version := table.get("format"), int) and version > _FORMAT:
        raise Refusal(f"{path}: was written by a newer qverdict (format {version}). Upgrade qverdict.")
    return build(Report, {key: table[key] for key in Report.__struct_fields__ if key in table}, str(path))


def report_folders(top: Path) -> dict[str, Path]:
    """By the snapshot's name, which is `.` in the replay of a single one."""
    return {path.parent.relative_to(top).as_posix(): path.parent for path in sorted(top.rglob(REPORT_FILE))}


def check_can_write(folder: Path) -> None:
    existing = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not existing.is_dir():
        raise Refusal(f"{existing} is a file, where the replay needs a folder. Name another --output-dir.")
    if present := [name for name in OUTPUT_FILES if (folder / name).exists()]:
        try:
            read_report(folder)
        except Refusal as refusal:
            raise Refusal(
                f"{folder / present[0]} exists, and is not from a replay. Move it, or name another --output-dir."
            ) from refusal


def clear(folder: Path) -> None:
    """An earlier replay's answer must not pass for one that this replay failed to get."""
    for name in reversed(OUTPUT_FILES):
        (folder / name).unlink(missing_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
