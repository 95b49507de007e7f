"""Names of chips, tasks and files that Git can check out on Linux, macOS and Windows alike."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import subfolders
from qverdict.core.hashing import sha256
from qverdict.core.layout import TASK_RESULTS, WINDOWS_DEVICE

# Windows allows a path 260 characters. With these, one in a workspace has at most 207.
LONGEST_FILE_NAME = 48
_LONGEST_STEM = 32


def folded(name: str) -> str:
    """Equal for two names that macOS or Windows takes for one."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())


def as_spelled_in(name: str, known: Iterable[str]) -> str | None:
    """The known name that this one is, however its letters are cased and its accents composed."""
    alike = [other for other in known if folded(other) == folded(name)]
    return name if name in alike else next(iter(alike), None)


def chip_folder_name(root: Path, typed: str) -> str:
    """The name under which a chip's results are kept: that of its folder, if it has one."""
    if known := _existing(root / TASK_RESULTS, typed):
        return known
    chip = unicodedata.normalize("NFC", typed)
    if not re.fullmatch(r"\w([\w .+#-]*\w)?", chip):
        raise Refusal(f"--chip {chip}: a chip's name holds letters, digits, spaces, `.`, `-` and `_`, as in 64Q-a.")
    return _checked("chip", chip, limits.CHIP_NAME_CHARACTERS)


def task_folder_name(root: Path, chip: str, typed: str) -> str:
    """The name under which a task's results on this chip are kept."""
    if not re.fullmatch(r"[A-Za-z0-9_]+", typed):
        raise Refusal(f"--task {typed}: a task's name holds only letters, digits and `_`, as in CheckT1.")
    return _existing(root / TASK_RESULTS / chip, typed) or _checked("task", typed, limits.TASK_NAME_CHARACTERS)


def respelling_warnings(*typed_and_used: tuple[str | None, str]) -> list[str]:
    return [
        f"{typed} is kept as {used}, which is here already: macOS and Windows take the two for one folder."
        for typed, used in typed_and_used
        if typed and unicodedata.normalize("NFC", typed) != used
    ]


def portable_file_name(name: str) -> str:
    """Git on macOS composes accents, so the record must too."""
    name = re.sub(r'[<>:"\\|?*\0-\x1f]', "_", unicodedata.normalize("NFC", name))
    return f"_{name}" if WINDOWS_DEVICE.fullmatch(name) else name


def portable_stem(name: str) -> str:
    """The start of a folder's name, to which a hash will be added."""
    return portable_file_name(name.lstrip("."))[:_LONGEST_STEM]


def folder_name_of_id(result_id: str) -> str:
    """A name of its own for any id. It is in lower case only, since macOS and Windows take `A` and `a` for one."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,79}", result_id) and not WINDOWS_DEVICE.fullmatch(result_id):
        return result_id
    return f"{re.sub(r'[^a-z0-9]+', '_', result_id.lower())[:60]}-{sha256(result_id.encode())[:8]}"


def _existing(parent: Path, typed: str) -> str | None:
    return as_spelled_in(typed, (folder.name for folder in subfolders(parent)))


def _checked(what: str, name: str, longest: int) -> str:
    if len(name) > longest:
        raise Refusal(
            f"--{what} {name}: is over the limit of {longest} characters, which keeps paths short enough for Windows. "
            "Shorten it."
        )
    if WINDOWS_DEVICE.fullmatch(name):
        raise Refusal(f"--{what} {name}: Windows keeps this name for a device. Choose another, such as {what}_{name}.")
    return name
