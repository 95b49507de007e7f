"""A case in one JSON file, in QDash's format."""

import base64
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec

from qverdict.ai_review.briefing import ExpectedImage
from qverdict.ai_review.case import Case, CaseBuilder, CaseContext, ResultIdentifiers
from qverdict.ai_review.result_finder import ResultFinder
from qverdict.ai_review.reviewer import ModelChoice, Reviewer
from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import json_file_bytes, read_bytes, write_whole
from qverdict.core.validation import build, check_format, expects, parse_json
from qverdict.figures import Picture, prepare
from qverdict.knowledge.sources import working_tree
from qverdict.records.model_config import ModelConfig
from qverdict.workspace.checkout import Workspace

_VERSION = 1

_Object = Annotated[dict[str, Any], expects("an object, as `ai-review capture` writes it")]


class _ExpectedImage(msgspec.Struct, kw_only=True):
    alt_text: Annotated[str, expects("text")] = "expected result"
    base64_data: Annotated[str, expects("an image in base64")]


class _SnapshotFile(msgspec.Struct, kw_only=True):
    """`selected_model` is never read, so a snapshot cannot choose a server, a key or a permission."""

    source: _Object
    context: _Object
    user_message: Annotated[str, expects("text")] = ""
    image_base64: Annotated[str, expects("an image in base64, or null")] = ""
    further_images_base64: Annotated[list[str], expects("a list of images in base64")] = []
    expected_images: Annotated[list[Any], expects("a list of objects with `alt_text` and `base64_data`")] = []
    figure_paths: Annotated[list[str], expects("a list of paths")] = []


@dataclass(frozen=True)
class Snapshot:
    """A case as a file holds it, with the message that it was captured with."""

    case: Case
    user_message: str


def capture(workspace: Workspace, source: ResultIdentifiers, output: Path, choice: ModelChoice) -> list[str]:
    """Writes the snapshot, asks no model, and returns the warnings."""
    reviewer = Reviewer(workspace, choice)
    try:
        result = ResultFinder(workspace).identified(source)
    except Refusal as refusal:
        raise Refusal(f"{refusal} Check the four identifiers against the result's result.json.") from refusal
    case = CaseBuilder(workspace, working_tree(workspace), reviewer.settings.max_expected_images).case_of(result)
    if output.exists() and not _is_snapshot_of(output, case.source):
        raise Refusal(f"{output} exists, and is no snapshot of this result. Remove it, or name another --output.")
    head = {"snapshot_version": _VERSION, "captured_at": datetime.now(UTC)}
    data = json_file_bytes(
        head | snapshot_fields(case, reviewer.model, reviewer.message) | {"figure_paths": _paths(case)}
    )
    if len(data) > limits.SNAPSHOT_BYTES:
        raise Refusal(
            f"{result.path}: its snapshot would be over the limit of {limits.megabytes(limits.SNAPSHOT_BYTES)}. "
            "Save the figures at a lower resolution."
        )
    write_whole(output, data)
    return case.warnings


def snapshot_fields(case: Case, model: ModelConfig, message: str) -> dict[str, Any]:
    """What a snapshot and a replay's report share."""
    images = [_encoded(picture) for picture in case.pictures]
    settings = ("api_style", "max_output_tokens", "temperature", "reasoning_effort")
    return {
        "source": case.source,
        "selected_model": {"provider": model.provider, "name": model.model or model.name}
        | {name: getattr(model, name) for name in settings},
        "user_message": message,
        "context": case.context,
        "image_base64": images[0] if images else None,
        "further_images_base64": images[1:],
        "expected_images": [
            _ExpectedImage(alt_text=i.alt_text, base64_data=_encoded(i.picture)) for i in case.expected
        ],
    }


def read_json_object(path: Path, most_bytes: int) -> dict[str, Any]:
    try:
        table = parse_json(read_bytes(path, str(path), most_bytes).decode("utf-8-sig"), str(path))
    except UnicodeDecodeError as error:
        raise Refusal(f"{path}: is not UTF-8 text. Name the JSON file, saved with the UTF-8 encoding.") from error
    if not isinstance(table, dict):
        raise Refusal(f"{path}: holds no JSON object, so `ai-review` did not write it. Name a file that it wrote.")
    return {key.strip().lower(): value for key, value in table.items()}


def read_snapshot(path: Path) -> Snapshot:
    try:
        table = read_json_object(path, limits.SNAPSHOT_BYTES)
    except Refusal as refusal:
        raise Refusal(f"{refusal} If the snapshot is broken, capture it again.") from refusal
    return parse_snapshot(table, str(path))


def parse_snapshot(table: dict[str, Any], path: str) -> Snapshot:
    _check_version(table.get("snapshot_version"), path)
    file = build(_SnapshotFile, table, path, allow_extra_keys=True)
    source = build(ResultIdentifiers, _with_text_ids(file.source), f"{path}: source", allow_extra_keys=True)
    context = build(CaseContext, _with_text_ids(file.context), f"{path}: context", allow_extra_keys=True)
    images = [("image_base64", file.image_base64)] if file.image_base64 else []
    images += [(f"further_images_base64[{at}]", text) for at, text in enumerate(file.further_images_base64)]
    if len(images) + len(file.expected_images) > limits.SNAPSHOT_IMAGES:
        raise Refusal(
            f"{path}: holds more than the limit of {limits.SNAPSHOT_IMAGES} images. Remove some `expected_images`."
        )
    expected = []
    for at, entry in enumerate(file.expected_images):
        where = f"{path}: expected_images[{at}]"
        image = build(_ExpectedImage, entry, where, allow_extra_keys=True)
        expected.append(ExpectedImage(image.alt_text, _decoded(image.base64_data, where)))
    pictures = [_decoded(text, f"{path}: {key}") for key, text in images]
    warnings = []
    if len(pictures) < max(1, len(file.figure_paths)):
        warnings.append(f"{path}: holds {'only the first' if pictures else 'none'} of the result's figures.")
    return Snapshot(Case(source, context, pictures, expected, warnings), file.user_message)


def _check_version(version: object, path: str) -> None:
    if version is None:
        raise Refusal(f"{path}: has no `snapshot_version`, so it is no snapshot. Make one with `ai-review capture`.")
    if isinstance(version, int):
        check_format(version, _VERSION, path)
    if version not in (_VERSION, str(_VERSION)):
        raise Refusal(f"{path}: `snapshot_version` must be {_VERSION}. Capture the snapshot again.")


def _is_snapshot_of(path: Path, source: ResultIdentifiers) -> bool:
    try:
        return read_snapshot(path).case.source == source
    except Refusal:
        return False


def _with_text_ids(table: dict[str, Any]) -> dict[str, Any]:
    ids = ResultIdentifiers.__struct_fields__
    return table | {key: str(v).strip() for key, v in table.items() if key.lower() in ids and type(v) in (int, str)}


def _paths(case: Case) -> list[str]:
    return [picture.figure.path for picture in case.pictures]


def _encoded(picture: Picture) -> str:
    return base64.b64encode(picture.sent_bytes).decode()


def _decoded(text: str, where: str) -> Picture:
    try:
        return prepare(base64.b64decode(text.rpartition(";base64,")[2]), where)
    except ValueError as error:
        raise Refusal(f"{where}: is not base64 ({error}), so the snapshot is broken. Capture it again.") from error
