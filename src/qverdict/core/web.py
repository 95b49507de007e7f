"""What the HTTP clients share: reading a reply within limits, and the pause that a server asks for."""

import re
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx


class ReplyTooLarge(Exception):
    """A reply that is longer than its reader allows."""


def read_capped(response: httpx.Response, most_bytes: int, deadline: float | None = None) -> bytes:
    """The body of a streamed response. `deadline` is on the clock of `time.monotonic`."""
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > most_bytes:
            raise ReplyTooLarge
        # httpx times each read, so a reply that trickles would never time out.
        if deadline is not None and time.monotonic() > deadline:
            raise httpx.ReadTimeout("the reply is too slow")
    return bytes(body)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a server asks a client to wait, whether it gives a number or a date."""
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", headers.get(name, "")):
            return float(headers[name]) * scale
    try:
        return max(0.0, (parsedate_to_datetime(headers["retry-after"]) - datetime.now(UTC)).total_seconds())
    except (KeyError, TypeError, ValueError):
        return None
