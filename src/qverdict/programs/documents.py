"""The JSON files that the harness writes. Each says what kind it is, and only a file of that kind is ever replaced."""

import os
from pathlib import Path
from typing import ClassVar, TypeVar

import msgspec

from qverdict.errors import Refusal
from qverdict.files import read_bytes, write_whole
from qverdict.programs import limits

FORMAT = 1


class Document(msgspec.Struct, kw_only=True, tag_field="kind"):
    made_by: ClassVar[str]
    format: int = FORMAT


class _Heading(msgspec.Struct):
    kind: str = ""
    format: int = 0


D = TypeVar("D", bound=Document)


def check_writable(path: Path, kind: type[Document]) -> None:
    """Before the work, so that none is wasted."""
    if path.exists() and not (path.is_file() and (not path.stat().st_size or _is_of_kind(_content(path), kind))):
        raise Refusal(f"{path} exists and was not written by `{kind.made_by}`. Name another file with --out.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise Refusal(f"{path} cannot be written: {folder} is not a folder that you can write to. Change --out.")


def write_document(path: Path, document: Document) -> None:
    write_whole(path, msgspec.json.format(msgspec.json.encode(document)) + b"\n")


def read_document(path: Path, kind: type[D]) -> D:
    content = _content(path)
    cure = f"Make it with `{kind.made_by}`."
    if not _is_of_kind(content, kind):
        raise Refusal(f"{path}: is not a whole {kind.__name__.lower()} in UTF-8 JSON. {cure}")
    if (found := msgspec.json.decode(content, type=_Heading).format) != FORMAT:
        raise Refusal(f"{path}: has format {found}, and this qverdict reads format {FORMAT}. {cure}")
    try:
        return msgspec.json.decode(content, type=kind)
    except ValueError as error:
        raise Refusal(f"{path}: is damaged ({error}). {cure}") from error


def _content(path: Path) -> bytes:
    return read_bytes(path, str(path), limits.FILE_BYTES).removeprefix(b"\xef\xbb\xbf")


def _is_of_kind(content: bytes, kind: type[Document]) -> bool:
    try:
        return msgspec.json.decode(content, type=_Heading).kind == kind.__struct_config__.tag
    except (ValueError, RecursionError):
        return False
