"""What the HTTP clients share: reading a reply within limits, and the pause that a server asks for."""

import re
import socket
import threading
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

# A client must offer no packing that `read_capped` cannot undo.
ACCEPT_GZIP = {"Accept-Encoding": "gzip"}
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class ReplyTooLarge(Exception):
    """A reply that is longer than its reader allows."""


def read_capped(response: httpx.Response, most_bytes: int) -> bytes:
    """The body of a streamed response. It is unpacked here, since httpx would do that with no limit."""
    received = bytearray()
    for chunk in response.iter_raw():
        received += chunk
        if len(received) > most_bytes:
            raise ReplyTooLarge
    body = bytes(received)
    for encoding in response.headers.get_list("content-encoding", split_commas=True):
        if body and encoding.lower() in ("gzip", "x-gzip", "deflate"):
            body = _unpacked(body, most_bytes)
    return body


def _unpacked(packed: bytes, most_bytes: int) -> bytes:
    unpacker = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        body = unpacker.decompress(packed, most_bytes + 1)
    except zlib.error as error:
        raise httpx.DecodingError(str(error)) from error
    if len(body) > most_bytes:
        raise ReplyTooLarge
    if not unpacker.eof:
        raise httpx.DecodingError("the packed reply ends early")
    return body


class Watchdog:
    """A time limit on whole requests, for a sender that makes one at a time.

    httpx times each read, so headers or a body that trickle would never time out.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._deadline: float | None = None  # of the request in flight
        self._socket: socket.socket | None = None
        self._is_late = False
        self._lock, self._closed = threading.Lock(), threading.Event()
        # One thread for all requests: a timer for each would add a third to their cost.
        threading.Thread(target=self._watch, daemon=True).start()

    def trace(self, event: str, info: Mapping[str, Any]) -> None:
        """The `trace` extension of each request, which shows the socket."""
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = info["return_value"].get_extra_info("socket")
            if self._is_late:
                self._hang_up()

    @contextmanager
    def timing(self) -> Iterator[None]:
        """Raises httpx.ReadTimeout once the block has had its time."""
        self._is_late, self._deadline = False, time.monotonic() + self.seconds
        try:
            yield
        except (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError, httpx.DecodingError):
            if not self._is_late:
                raise
        finally:
            with self._lock:
                self._deadline = None
        if self._is_late:
            raise httpx.ReadTimeout("the reply is too slow")

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        # A request that starts during a wait is never due before that wait ends.
        wait = self.seconds
        while not self._closed.wait(wait):
            with self._lock:
                wait = self._deadline - time.monotonic() if self._deadline else self.seconds
                if wait <= 0:
                    self._is_late, wait = True, self.seconds
                    self._hang_up()

    def _hang_up(self) -> None:
        if self._socket:
            # Not TLS's own `shutdown`, which would take its state from under the thread that reads.
            with suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a server asks a client to wait, whether it gives a number or a date."""
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", headers.get(name, "")):
            return float(headers[name]) * scale
    try:
        return max(0.0, (parsedate_to_datetime(headers["retry-after"]) - datetime.now(UTC)).total_seconds())
    except (KeyError, TypeError, ValueError):
        return None
