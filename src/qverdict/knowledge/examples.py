"""Reads a task's examples/ and cases/."""

import math
import posixpath
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import PurePosixPath
from typing import Any, get_args

import msgspec

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.hashing import sha256
from qverdict.core.image_metadata import without_metadata
from qverdict.core.vocabulary import Fit, Outcome, as_code, is_no_range
from qverdict.core.wording import closest, suggestion
from qverdict.figures import IMAGE_SUFFIXES, Picture, prepare
from qverdict.knowledge.documents import Block, Document, key_and_value
from qverdict.records.knowledge import Example, Reference, StatusNames
from qverdict.records.task_result import Figure

_LABEL_KEYS = ("status", "outcome", "fit", "fit_quality", "suggested_range", "parameters", "title")
_OTHER_KEYS = ("type", "profile", "verdict", "date", "chip", "chip_id", "qid", "source", "severity")
_OUTCOMES: dict[str, Outcome] = {outcome: outcome for outcome in get_args(Outcome)}
_FITS: dict[str, Fit] = {fit: fit for fit in get_args(Fit)}
_FIT_OF_QUALITY: dict[str, Fit] = {"good": "reliable", "marginal": "unreliable", "poor": "unreliable"}
_SENT_AS_THEY_ARE: dict[tuple[str, str], Figure] = {}  # by the file's hash and path


@dataclass(frozen=True)
class _Label:
    value: Any
    line: int


def is_example_file(path: str) -> bool:
    return bool(re.fullmatch(r"(examples|cases)/(?!readme\.md)[^/]+\.md", path.lower()))


def read_example(
    document: Document, path: str, files: Mapping[str, bytes], reference: Reference, names: StatusNames
) -> tuple[Example, list[Picture]] | None:
    """Reads one example. Gives None, and a warning on the document, for one that cannot be used."""
    labels, diagnosis = _labels_and_diagnosis(document)
    is_case = path.lower().startswith("cases/")
    status = None
    # A case's `status` is a ticket state such as `resolved`.
    if (label := labels.get("status")) and not is_case:
        status = names.offered_as(as_code(str(label.value)))
        if status not in reference.codes:
            cure = suggestion(status, reference.codes)
            document.warn(label.line, f"{label.value} is not a status of this task, so the example is dropped. {cure}")
            return None
    pictures = linked_pictures(document, path, files)
    if not pictures:
        document.warn(1, "the example has no figure and is dropped. Add one as `![plot](figures/name.png)`.")
        return None
    if "outcome" not in labels and not is_case:
        document.warn(1, f"the example has no `outcome`. Add one of: {', '.join(_OUTCOMES)}.")

    stem = PurePosixPath(path).stem
    text = {key: str(label.value) for key, label in labels.items()}
    example = Example(
        id=stem,
        title=text.get("title") or (document.title.text if document.title else stem),
        figures=[picture.figure for picture in pictures],
        diagnosis=diagnosis,
        status=status,
        outcome=_choice(document, labels, "outcome", _OUTCOMES),
        fit=_choice(document, labels, "fit", _FITS) or _choice(document, labels, "fit_quality", _FIT_OF_QUALITY),
        suggested_range=None if is_no_range(text.get("suggested_range", "")) else text["suggested_range"],
        parameters=_parameters(document, labels.get("parameters"), reference),
    )
    return example, pictures


def _labels_and_diagnosis(document: Document) -> tuple[dict[str, _Label], str]:
    front_matter = document.front_matter
    labels = {key: _Label(value, front_matter.line_of(key)) for key, value in front_matter.values.items()}
    for key, label in labels.items():
        if key not in _LABEL_KEYS + _OTHER_KEYS and (meant := closest(key, _LABEL_KEYS)):
            document.warn(label.line, f"the key `{key}` is unknown and is not read. Did you mean {meant}?")
    prose: dict[str, list[Block]] = {}
    heading = ""
    for block in document.blocks:
        key, value = key_and_value(block.text)
        key = as_code(key).lower()
        if block.kind == "heading":
            heading = key
        elif block.kind == "bullet" and key in _LABEL_KEYS + _OTHER_KEYS and key not in labels:
            labels[key] = _Label(value, block.line)
        elif block.is_text:
            prose.setdefault(heading, []).append(block)
    if "diagnosis" in prose and (others := [blocks[0] for key, blocks in prose.items() if key != "diagnosis"]):
        document.leave_out(others[0].line, "the text outside Diagnosis")
    diagnosis = [block.text for block in prose.get("diagnosis") or chain(*prose.values())]
    return {key: label for key, label in labels.items() if label.value}, " ".join(diagnosis)


def linked_pictures(document: Document, path: str, files: Mapping[str, bytes]) -> list[Picture]:
    images = {name.casefold(): name for name in files if name.lower().endswith(IMAGE_SUFFIXES)}
    folder, stem = posixpath.dirname(path), PurePosixPath(path).stem

    def find(link: str) -> str | None:
        spelled = unicodedata.normalize("NFC", link).replace("\\", "/")
        return images.get(posixpath.normpath(posixpath.join(folder, spelled)).casefold())

    links = [(block.text, block.line) for block in document.blocks if block.kind == "image"]
    same_stem = (f"{place}{stem}{suffix}" for place in ("", "figures/") for suffix in IMAGE_SUFFIXES)
    pictures = []
    for link, line in links or [(link, 1) for link in same_stem if find(link)][:1]:
        if not (name := find(link)):
            document.warn(line, f"the figure {link} is not an image in the task's folder. Add it, or mend the link.")
            continue
        try:
            pictures.append(knowledge_picture(files[name], name))
        except Refusal as refusal:
            document.warn(line, str(refusal))
        check_pixels([picture.figure for picture in pictures], document.path)
    return pictures


def knowledge_picture(data: bytes, path: str) -> Picture:
    """An image of a task's folder. One command opens it for several versions and pages, and decodes it once."""
    key = (sha256(data), path)
    if figure := _SENT_AS_THEY_ARE.get(key):
        return Picture(figure, without_metadata(data))
    picture = prepare(data, path)
    if not picture.is_converted:
        _SENT_AS_THEY_ARE[key] = picture.figure
    return picture


def check_pixels(figures: Sequence[Figure], shown_as: str) -> None:
    if sum(figure.width * figure.height for figure in figures) > limits.TASK_PIXELS:
        raise Refusal(
            f"{shown_as}: its figures are over the limit of {limits.TASK_PIXELS // 10**6} million pixels in all. "
            "Save them at a lower resolution, or keep fewer."
        )


def _choice(document: Document, labels: Mapping[str, _Label], key: str, options: Mapping[str, Any]) -> Any:
    if not (label := labels.get(key)):
        return None
    word = as_code(str(label.value)).lower()
    if word not in options:
        document.warn(label.line, f"`{key}: {label.value}` is unknown and is dropped. {suggestion(word, options)}")
    return options.get(word)


def _parameters(document: Document, label: _Label | None, reference: Reference) -> dict[str, Any]:
    if not label:
        return {}
    if isinstance(label.value, dict):
        return {name: _typed(value, name in reference.booleans) for name, value in label.value.items()}
    try:
        return msgspec.json.decode(str(label.value), type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        document.warn(label.line, "`parameters` is dropped. Write it as `name: value` lines, or as a JSON object.")
        return {}


def _typed(value: Any, is_boolean: bool) -> Any:
    if isinstance(value, list):
        return [_typed(item, is_boolean) for item in value]
    if not isinstance(value, str):
        return value
    word = value.lower()
    if word in ("true", "false") or (is_boolean and word in ("yes", "no")):
        return word in ("true", "yes")
    try:
        number = float(re.sub(r"^[+-]?\.(?=nan$|inf$)", "", word))
    except ValueError:
        return value
    if not math.isfinite(number):
        return None
    return int(number) if re.fullmatch(r"[+-]?[0-9]{1,15}", word) else number
