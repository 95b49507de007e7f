"""A cache of facts that never change, kept as one line of JSON each. Its file can be deleted at any time."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

T = TypeVar("T")


class LineCache(Generic[T]):
    """Values by key. Threads and processes may add to it at once, since each line is one append."""

    def __init__(self, path: Path, kind: type[T]) -> None:
        self._path = path
        try:
            self._values = dict(msgspec.json.Decoder(tuple[str, kind]).decode_lines(path.read_bytes()))  # type: ignore[valid-type]
        except (OSError, ValueError):
            self._values = {}
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.unlink()

    def get(self, key: str, find: Callable[[], T | None]) -> T | None:
        """The value of a key. `find` gives one that is not known yet, or None if there is none today."""
        if key not in self._values and (value := find()) is not None:
            self.add(key, value)
        return self.find(key)

    def find(self, key: str) -> T | None:
        return self._values.get(key)

    def add(self, key: str, value: T) -> None:
        if key not in self._values:
            self._values[key] = value
            with suppress(OSError), self._path.open("ab") as file:
                file.write(msgspec.json.encode((key, value)) + b"\n")
