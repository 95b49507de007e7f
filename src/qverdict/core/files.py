"""Reading the files that users type, and writing files whole."""

import os
import re
import secrets
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from qverdict.core import limits
from qverdict.core.errors import Refusal

SETTLING_SECONDS = 2.5  # FAT's clock ticks every two


def read_bytes(path: Path, shown_as: str, limit: int) -> bytes:
    try:
        check_size(path.stat().st_size, shown_as, limit)
        return path.read_bytes()
    except OSError as error:
        raise unreadable(shown_as, error) from error


def unreadable(shown_as: str, error: OSError) -> Refusal:
    return Refusal.of_file(shown_as, f"cannot be read ({error.strerror}). Check its path and permissions.")


def check_size(size: int, shown_as: str, limit: int) -> None:
    if size > limit:
        most = limits.megabytes(limit)
        found = f"{size:,} bytes" if limits.megabytes(size) == most else limits.megabytes(size)
        raise Refusal(f"{shown_as}: is {found}, over the limit of {most}. Make it smaller.")


def decode_text(data: bytes, shown_as: str) -> str:
    """UTF-8 text with no byte-order mark and with Unix line ends, so that every editor's copy hashes alike."""
    if len(data) > limits.TEXT_FILE_BYTES:
        raise Refusal(f"{shown_as}: is over the limit of {limits.megabytes(limits.TEXT_FILE_BYTES)}. Shorten it.")
    try:
        return re.sub(r"\r\n?", "\n", data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Refusal(f"{shown_as}:{line}: is not UTF-8 text. Save the file with the UTF-8 encoding.") from error


def legible(name: str) -> str:
    """A name from the file system or from Git, with `?` for each byte that is not UTF-8."""
    return re.sub("[\ud800-\udfff]", "?", name)


def check_name_is_text(path: str) -> None:
    """A zip from Windows, unpacked elsewhere, leaves names in its own code page, which no record can hold."""
    if (shown := legible(path)) != path:
        raise Refusal(f"{shown}: its name is not UTF-8. Rename the file.")


def read_text(path: Path, shown_as: str) -> str:
    return decode_text(read_bytes(path, shown_as, limits.TEXT_FILE_BYTES), shown_as)


def write_whole(path: Path, data: bytes, *, durably: bool = False) -> None:
    """Write beside the path and rename, so that no reader and no crash ever sees half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with unfinished.open("wb") as file:
            file.write(data)
            if durably:
                file.flush()
                os.fsync(file.fileno())
        unfinished.replace(path)
    except BaseException:
        unfinished.unlink(missing_ok=True)
        raise


def subfolders(folder: Path) -> list[Path]:
    return [folder / name for name in subfolder_names(folder)]


def subfolder_names(folder: Path) -> list[str]:
    if not folder.is_dir():
        return []
    with os.scandir(folder) as entries:
        return sorted(entry.name for entry in entries if entry.is_dir() and entry.name[0] != ".")


def size_of(path: Path) -> int:
    """A file's size, or 0 where reading it will fail and say why."""
    try:
        return path.stat().st_size
    except OSError:
        return 0


def stamp(path: Path | str, *, only_if_settled: bool = False) -> str:
    """Changes when the file does. For disposable caches only.

    A file is not settled while a second edit could still fall in the same tick of the file system's clock.
    """
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ""
    if only_if_settled:
        now = time.time()
        if abs(now - status.st_ctime) < SETTLING_SECONDS or abs(now - status.st_mtime) < SETTLING_SECONDS:
            return ""
    return f"{status.st_mtime_ns}.{status.st_ctime_ns}.{status.st_size}.{status.st_ino}"


def stamps_under(folder: Path | str) -> list[tuple[bytes, str]]:
    stamps = []
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir():
                stamps.append((os.fsencode(entry.path), stamp(entry.path)))
            elif entry.name != "__pycache__":
                stamps += stamps_under(entry.path)
    return sorted(stamps)


def bundled(name: str) -> Path:
    """A top-level folder of this project that the wheel ships; in a source checkout, the folder itself."""
    package = Path(__file__).parents[1]
    in_wheel = package / "_bundled" / name
    return in_wheel if in_wheel.is_dir() else package.parents[1] / name


def json_file_bytes(document: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"
