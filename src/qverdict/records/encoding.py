"""The one writer and the one reader of every record under runs/."""

from typing import TypeVar

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.validation import decode_versioned

# Format 2 only adds keys, so the same structs read format 1.
FORMAT = 2


class DamagedRecord(Refusal):
    """A file under runs/ that cannot be read as it was written."""


Record = TypeVar("Record", bound=msgspec.Struct)


def encode_record(record: msgspec.Struct) -> bytes:
    """JSON with a line for each key and for each object in a list: small, and still readable in a diff."""
    encode, lines = msgspec.json.encode, []
    for key, value in msgspec.json.decode(encode(record), type=dict[str, msgspec.Raw]).items():
        text = bytes(value)
        if text.startswith(b"[{"):
            text = b"[\n%s\n]" % b",\n".join(msgspec.json.decode(text, type=list[msgspec.Raw]))
        lines.append(b"%s: %s" % (encode(key), text))
    return b"{\n%s\n}\n" % b",\n".join(lines)


def decode_record(data: bytes, kind: type[Record], shown_as: str) -> Record:
    try:
        return decode_versioned(data, kind, FORMAT, shown_as)
    except Refusal as newer:
        raise DamagedRecord.of_file(shown_as, newer.problem) from newer
    except (ValueError, RecursionError) as error:
        raise DamagedRecord.of_file(shown_as, f"is damaged ({error}). Restore it from Git's history.") from error
