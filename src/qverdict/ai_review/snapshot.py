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
from qverdict.ai_review.review_settings import ModelChoice
from qverdict.ai_review.reviewer import Reviewer
from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import json_file_bytes, read_bytes, write_whole
from qverdict.core.json_size import check_value_count
from qverdict.core.validation import S, build, check_format, expects, parse_json
from qverdict.figures import Picture, prepare
from qverdict.knowledge.sources import working_tree
from qverdict.records.model_config import ModelConfig
from qverdict.workspace.checkout import Workspace

_VERSION = 1
_LOWER_RESOLUTION = "Save the figures at a lower resolution."
_LESS_TEXT = "Keep raw data out of the parameters."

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
    finder = ResultFinder(workspace)
    try:
        result = finder.identified(source)
    except Refusal as refusal:
        raise Refusal(f"{refusal} Check the four identifiers against the result's result.json.") from refusal
    case = CaseBuilder(finder.index, working_tree(workspace), reviewer.settings.max_expected_images).case_of(result)
    if output.exists() and not _is_snapshot_of(output, case.source):
        raise Refusal(f"{output} exists, and is no snapshot of this result. Remove it, or name another --output.")
    check_case_size(case, reviewer.message, result.path)
    head = {"snapshot_version": _VERSION, "captured_at": datetime.now(UTC)}
    data = json_file_bytes(
        head | snapshot_fields(case, reviewer.model, reviewer.message) | {"figure_paths": _paths(case)}
    )
    if len(data) > limits.SNAPSHOT_BYTES:
        raise Refusal(
            f"{result.path}: its snapshot would be over the limit of {limits.megabytes(limits.SNAPSHOT_BYTES)}. "
            f"{_LOWER_RESOLUTION}"
        )
    check_value_count(data, limits.SNAPSHOT_VALUES, f"The snapshot of {result.path}", _LESS_TEXT)
    write_whole(output, data)
    return case.warnings


def check_case_size(case: Case, message: str, shown_as: str) -> None:
    """Refuses a case too large for a snapshot, and so for a report that can be read back."""
    _check_images(pictures_of(case), shown_as)
    texts = json_file_bytes([message, case.context, [image.alt_text for image in case.expected]])
    if len(texts) > limits.SNAPSHOT_TEXT_BYTES:
        most = limits.megabytes(limits.SNAPSHOT_TEXT_BYTES)
        raise Refusal(f"{shown_as}: its context and message are over a snapshot's limit of {most}. {_LESS_TEXT}")
    check_value_count(texts, limits.SNAPSHOT_VALUES, shown_as, _LESS_TEXT)


def pictures_of(case: Case) -> list[Picture]:
    return [*case.pictures, *(image.picture for image in case.expected)]


def _check_images(pictures: list[Picture], shown_as: str) -> None:
    pixels = sum(picture.figure.width * picture.figure.height for picture in pictures)
    as_base64 = sum(len(picture.sent_bytes) for picture in pictures) * 4 // 3
    if pixels > limits.SNAPSHOT_PIXELS or as_base64 > limits.SNAPSHOT_BYTES:
        raise Refusal(
            f"{shown_as}: its images are over a snapshot's limit of {limits.megabytes(limits.SNAPSHOT_BYTES)} or "
            f"{limits.SNAPSHOT_PIXELS // 10**6} million pixels in all. {_LOWER_RESOLUTION}"
        )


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


def parse_json_object(data: bytes, path: Path, most_values: int) -> dict[str, Any]:
    check_value_count(data, most_values, str(path), _LESS_TEXT)
    try:
        table = parse_json(data.decode("utf-8-sig"), str(path))
    except UnicodeDecodeError as error:
        raise Refusal(f"{path}: is not UTF-8 text. Name the JSON file, saved with the UTF-8 encoding.") from error
    if not isinstance(table, dict):
        raise Refusal(f"{path}: holds no JSON object, so `ai-review` did not write it. Name a file that it wrote.")
    check_keys(table, str(path))
    return {key.strip().lower(): value for key, value in table.items()}


def read_snapshot(path: Path) -> Snapshot:
    try:
        table = parse_json_object(read_bytes(path, str(path), limits.SNAPSHOT_BYTES), path, limits.SNAPSHOT_VALUES)
    except Refusal as refusal:
        raise Refusal(f"{refusal} If the snapshot is broken, capture it again.") from refusal
    return parse_snapshot(table, str(path))


def parse_snapshot(table: dict[str, Any], path: str) -> Snapshot:
    _check_version(table.get("snapshot_version"), path)
    file = _built(_SnapshotFile, table, path)
    source = _built(ResultIdentifiers, _with_text_ids(file.source), f"{path}: source")
    context = _built(CaseContext, _with_text_ids(file.context), f"{path}: context")
    images = [("image_base64", file.image_base64)] if file.image_base64 else []
    images += [(f"further_images_base64[{at}]", text) for at, text in enumerate(file.further_images_base64)]
    if len(images) + len(file.expected_images) > limits.SNAPSHOT_IMAGES:
        raise Refusal(
            f"{path}: holds more than the limit of {limits.SNAPSHOT_IMAGES} images. Remove some `expected_images`."
        )
    so_far: list[Picture] = []

    def decoded(text: str, where: str) -> Picture:
        so_far.append(_decoded(text, where))
        _check_images(so_far, path)
        return so_far[-1]

    expected = []
    for at, entry in enumerate(file.expected_images):
        where = f"{path}: expected_images[{at}]"
        image = _built(_ExpectedImage, entry, where)
        expected.append(ExpectedImage(image.alt_text, decoded(image.base64_data, where)))
    pictures = [decoded(text, f"{path}: {key}") for key, text in images]
    warnings = []
    if len(pictures) < max(1, len(file.figure_paths)):
        warnings.append(f"{path}: holds {'only the first' if pictures else 'none'} of the result's figures.")
    return Snapshot(Case(source, context, pictures, expected, warnings), file.user_message)


def check_keys(table: dict[str, Any], where: str) -> None:
    """Each key is compared with others, to find a typo or a change, which is slow for many or long ones."""
    if len(table) > limits.SNAPSHOT_KEYS or any(len(key) > limits.SNAPSHOT_KEY_CHARACTERS for key in table):
        raise Refusal(
            f"{where}: is over the limit of {limits.SNAPSHOT_KEYS} keys, of {limits.SNAPSHOT_KEY_CHARACTERS} "
            "characters each. Remove those that `ai-review` did not write."
        )


def _built(kind: type[S], table: object, where: str) -> S:
    if isinstance(table, dict):
        check_keys(table, where)
    return build(kind, table, where, allow_extra_keys=True)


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
