"""The one writer and the one reader of every record under runs/."""

from typing import TypeVar

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.validation import decode_versioned

FORMAT = 1


class DamagedRecord(Refusal):
    """A file under runs/ that cannot be read as it was written."""


Record = TypeVar("Record", bound=msgspec.Struct)


def encode_record(record: msgspec.Struct) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record), indent=1) + b"\n"


def decode_record(data: bytes, kind: type[Record], shown_as: str) -> Record:
    try:
        return decode_versioned(data, kind, FORMAT, shown_as)
    except Refusal as newer:
        raise DamagedRecord.of_file(shown_as, newer.problem) from newer
    except (ValueError, RecursionError) as error:
        raise DamagedRecord.of_file(shown_as, f"is damaged ({error}). Restore it from Git's history.") from error
