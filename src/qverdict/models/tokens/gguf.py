"""Reads the metadata at the head of a GGUF file. The weights after it are never touched."""

import mmap
import struct
from pathlib import Path
from typing import Any

from qverdict.errors import Refusal

MAGIC = b"GGUF"

_VERSIONS = (2, 3)
_STRING, _ARRAY = 8, 9
_NUMBER_FORMATS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_LENGTH = struct.Struct("<Q")


class _Cursor:
    def __init__(self, data: mmap.mmap) -> None:
        self._data, self._at = data, len(MAGIC)

    def numbers(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{layout}", self._data, self._at)
        self._at += struct.calcsize(f"<{layout}")
        return values

    def strings(self, count: int) -> list[str]:
        # A vocabulary is most of a million strings, so this loop keeps to local names.
        data, at, size, length_at = self._data, self._at, len(self._data), _LENGTH.unpack_from
        found = []
        for _ in range(count):
            start = at + _LENGTH.size
            at = start + length_at(data, at)[0]
            if at > size:
                raise ValueError("a string runs past the end of the file")
            found.append(data[start:at].decode())
        self._at = at
        return found

    def values(self, kind: int, count: int) -> list[Any]:
        if kind == _STRING:
            return self.strings(count)
        if kind == _ARRAY:
            return [self.values(*self.numbers("IQ")) for _ in range(count)]
        return list(self.numbers(f"{count}{_NUMBER_FORMATS[kind]}"))


def read_metadata(path: Path) -> dict[str, Any]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        cursor = _Cursor(data)
        try:
            version, _tensors, entries = cursor.numbers("IQQ")
            if version not in _VERSIONS:
                raise Refusal(f"{path}: is not a little-endian GGUF file of version 2 or 3. Convert the model again.")
            metadata = {}
            for _ in range(entries):
                [key], [kind] = cursor.strings(1), cursor.numbers("I")
                [metadata[key]] = cursor.values(kind, 1)
        except (struct.error, ValueError, KeyError, OverflowError, RecursionError) as error:
            raise Refusal(f"{path}: its GGUF metadata is cut short or damaged. Download the file again.") from error
    return metadata
