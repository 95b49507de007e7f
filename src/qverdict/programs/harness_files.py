"""The JSON files that the harness writes. Each says what kind it is, and only a file of that kind is ever replaced."""

import os
from pathlib import Path
from typing import ClassVar, TypeVar

import msgspec

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import json_file_bytes, read_bytes, write_whole
from qverdict.core.validation import decode_versioned

HARNESS_FORMAT = 1


class HarnessFile(msgspec.Struct, kw_only=True, tag_field="kind"):
    """The base of each JSON file that the harness writes."""

    made_by: ClassVar[str]
    format: int = HARNESS_FORMAT


class _Heading(msgspec.Struct):
    kind: str = ""


D = TypeVar("D", bound=HarnessFile)


def check_writable(path: Path, kind: type[HarnessFile]) -> None:
    """Refuses an output path before the work, so that none is wasted."""
    if path.exists() and not (path.is_file() and (not path.stat().st_size or _is_replaceable(path, kind))):
        raise Refusal(f"{path} exists and was not written by `{kind.made_by}`. Name another file with --out.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise Refusal(f"{path} cannot be written: {folder} is not a folder that you can write to. Change --out.")


def write_harness_file(path: Path, document: HarnessFile) -> None:
    write_whole(path, json_file_bytes(document))


def read_harness_file(path: Path, kind: type[D]) -> D:
    content = _content(path)
    cure = f"Make it with `{kind.made_by}`."
    if not _is_of_kind(content, kind):
        raise Refusal(f"{path}: is not a whole {kind.__name__.lower()} in UTF-8 JSON. {cure}")
    try:
        return decode_versioned(content, kind, HARNESS_FORMAT, str(path))
    except ValueError as error:
        raise Refusal(f"{path}: is damaged ({error}). {cure}") from error


def _is_replaceable(path: Path, kind: type[HarnessFile]) -> bool:
    if path.stat().st_size > limits.HARNESS_FILE_BYTES:
        raise Refusal(
            f"{path} exists, and is over the limit of {limits.megabytes(limits.HARNESS_FILE_BYTES)} for a file that "
            "is replaced. Remove it, or name another file with --out."
        )
    return _is_of_kind(_content(path), kind)


def _content(path: Path) -> bytes:
    return read_bytes(path, str(path), limits.HARNESS_FILE_BYTES).removeprefix(b"\xef\xbb\xbf")


def _is_of_kind(content: bytes, kind: type[HarnessFile]) -> bool:
    try:
        return msgspec.json.decode(content, type=_Heading).kind == kind.__struct_config__.tag
    except (ValueError, RecursionError):
        return False
