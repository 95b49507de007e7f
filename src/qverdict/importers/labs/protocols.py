"""Which task a framework's protocol is."""

import re
from collections.abc import Mapping

from qverdict.core import limits
from qverdict.core.hashing import sha256
from qverdict.core.layout import WINDOWS_DEVICE


def protocol_key(name: str) -> str:
    """Alike for `05_T1`, `5a_t1` and `T1`: a lab renumbers its nodes as it adds some."""
    return re.sub(r"^[0-9]+[a-z]?_(?=.)", "", _spelling(name))


def task_of(protocol: str, chosen: Mapping[str, str], usual: Mapping[str, str]) -> str:
    """By the lab's table, where a name with its number comes before one without; by the usual one; else its own."""
    by_spelling = {_spelling(name): task for name, task in chosen.items()}
    key = protocol_key(protocol)
    return by_spelling.get(_spelling(protocol)) or by_spelling.get(key) or usual.get(key) or _own_name(protocol)


def _spelling(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def _own_name(protocol: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_]+", "_", protocol)
    if protocol.isascii() and len(name) <= limits.TASK_NAME_CHARACTERS and not WINDOWS_DEVICE.fullmatch(name):
        return name
    # Two protocols must not become one task by what is cut from their names.
    return f"{name[: limits.TASK_NAME_CHARACTERS - 7].strip('_')}_{sha256(protocol.encode())[:6]}".lstrip("_")
