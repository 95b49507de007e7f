"""HTTP to a model server: keys, size limits, what each error means, retries, and easing off when it is busy."""

import os
import posixpath
import random
import re
import ssl
import threading
import time
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx
import msgspec

from qverdict import __version__
from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.layout import CONFIG_FILE
from qverdict.core.web import ReplyTooLarge, read_capped, retry_after
from qverdict.core.wording import redacted
from qverdict.models.exchange import CallFailed, CannotContinue, Rejected
from qverdict.models.remote import check_is_allowed
from qverdict.records.model_config import ModelConfig

_CONNECT_SECONDS = 10.0
_LONGEST_WAIT = 120.0
_PATIENCE_WHEN_BUSY = 4
# Shorter values, such as vLLM's "EMPTY", are placeholders and would blank out ordinary words.
_SHORTEST_SECRET = 6
_Sender = httpx.HTTPTransport | httpx.Client
Redact = Callable[[str], str]
_NO_CREDIT = re.compile(r"insufficient_quota|billing_not_active|credit.balance|spend_limit_exceeded")
_BAD_KEY = re.compile(r"API.key.(not.valid|invalid)", re.IGNORECASE)
_NO_VISION = re.compile(
    r"image input is not supported|not a multimodal model|not support (image|vision|multimodal)"
    r"|image_url is only supported|At most 0 image|missing data required for image",
    re.IGNORECASE,
)
_OVERFLOW = re.compile(
    r"exceed_context_size_error|maximum context length|context_length_exceeded|prompt is too long|exceeds the .*context"
)


class Connection:
    """The HTTP side of one served model. Creating it refuses a remote server or a missing key."""

    def __init__(self, model: ModelConfig, key_header: str = "Authorization", headers: Mapping[str, str] = {}) -> None:
        self.model = model
        self.is_in_lab = check_is_allowed(model)
        key = _read_key(model)
        self._headers = {"User-Agent": f"qverdict/{__version__}", "Content-Type": "application/json", **headers}
        if key:
            self._headers[key_header] = f"Bearer {key}" if key_header == "Authorization" else key
        url = urlsplit(model.base_url)
        login = b64encode(unquote(f"{url.username}:{url.password or ''}").encode()).decode() if url.username else ""
        if login:
            self._headers["Authorization"] = f"Basic {login}"
        in_url = [login, unquote(url.password or url.username or ""), url.query]
        in_url += [value for name, value in parse_qsl(url.query) if re.search("key|token|secret|sig|auth", name, re.I)]
        self._secrets = [secret for secret in (key, *in_url) if len(secret) >= _SHORTEST_SECRET]
        self._local = threading.local()
        self._senders: list[_Sender] = []
        self._throttle = Throttle(model.concurrency)
        self._closed = threading.Event()

    def url(self, path: str) -> httpx.URL:
        """A path that starts with `/` is from the server's root, and any other from `base_url`."""
        try:
            base = httpx.URL(self.model.base_url)
            return base.copy_with(path=posixpath.normpath(posixpath.join(base.path, path)))
        except (httpx.InvalidURL, UnicodeError) as error:
            raise Refusal(f"{CONFIG_FILE}: `base_url` of model {self.model.name} is not a valid address.") from error

    def probe(self, path: str, payload: dict[str, str] | None = None) -> Any:
        """The JSON at a path that only some servers have, else None. Refuses a server that is down."""
        try:
            with self._new_sender() as sender:
                response, body = self._exchange(
                    sender, self.url(path), msgspec.json.encode(payload) if payload else None, _CONNECT_SECONDS
                )
            return msgspec.json.decode(body) if response.is_success else None
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise Refusal(unreachable(error, self.model, self.redact)) from error
        except (httpx.HTTPError, CallFailed, ValueError, RecursionError):
            return None

    def post(self, url: httpx.URL, payload: object) -> dict[str, Any]:
        content = msgspec.json.encode(payload)
        retries = 0.0
        while True:
            try:
                with self._throttle.turn():
                    if self._closed.is_set():
                        raise CallFailed("the run was stopped.")
                    return self._post_once(url, content)
            except TryAgain as failure:
                backoff = 0.25 * 2**retries * random.uniform(0.75, 1.25)
                wait = backoff if failure.wait is None else failure.wait
                # Being told to slow down is no sign that the call cannot succeed.
                retries += 1 / _PATIENCE_WHEN_BUSY if failure.is_busy else 1
                if wait > _LONGEST_WAIT:
                    raise CannotContinue(
                        f"the server asks for a pause of {wait:,.0f} s ({failure.otherwise})."
                    ) from None
                if failure.is_busy:
                    self._throttle.ease(wait)
                if retries > self.model.max_retries or self._closed.wait(wait):
                    raise failure.otherwise from None

    def redact(self, text: str) -> str:
        return redacted(text, self._secrets)

    def close(self) -> None:
        self._closed.set()
        for sender in self._senders:
            sender.close()

    def _post_once(self, url: httpx.URL, content: bytes) -> dict[str, Any]:
        try:
            response, body = self._exchange(self._own_sender(), url, content, self.model.timeout)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise TryAgain(CannotContinue(unreachable(error, self.model, self.redact))) from error
        except httpx.TimeoutException as error:
            cause = f"no reply in {self.model.timeout:g} s. Raise `timeout`, or lower `concurrency`, in {CONFIG_FILE}."
            raise TryAgain(CallFailed(cause)) from error
        except httpx.HTTPError as error:
            raise TryAgain(CallFailed(f"the connection broke: {self.redact(str(error))}")) from error
        if response.is_success:
            try:
                reply = msgspec.json.decode(body, type=dict[str, Any])
            except (ValueError, RecursionError) as error:
                cause = f"the reply is not JSON: {quoted(body, self.redact)}. Check `base_url` in {CONFIG_FILE}."
                raise TryAgain(CallFailed(cause)) from error
            if not reply.get("error"):
                return reply
        raise failure_of(response, body, self.model, self.redact)

    def _own_sender(self) -> _Sender:
        """One for each thread: a shared pool costs more CPU than the requests do."""
        if not hasattr(self._local, "sender"):
            self._local.sender = self._new_sender()
            self._senders.append(self._local.sender)
        sender: _Sender = self._local.sender
        return sender

    def _new_sender(self) -> _Sender:
        """Opens a sender.

        A bare transport is a third cheaper, and knows no proxy, which would carry a lab's traffic out of the lab.
        """
        tls = _tls(load_certificates=self.model.endpoint.startswith("https"))
        return httpx.HTTPTransport(verify=tls) if self.is_in_lab else httpx.Client(verify=tls)

    def _exchange(
        self, sender: _Sender, url: httpx.URL, content: bytes | None, seconds: float
    ) -> tuple[httpx.Response, bytes]:
        deadline = time.monotonic() + seconds
        timeout = {"connect": _CONNECT_SECONDS, "read": seconds, "write": seconds, "pool": seconds}
        request = httpx.Request(
            "POST" if content else "GET", url, headers=self._headers, content=content, extensions={"timeout": timeout}
        )
        with closing(
            sender.send(request, stream=True) if isinstance(sender, httpx.Client) else sender.handle_request(request)
        ) as response:
            try:
                return response, read_capped(response, limits.REPLY_BYTES, deadline)
            except ReplyTooLarge:
                raise CallFailed(f"the reply is over the limit of {limits.megabytes(limits.REPLY_BYTES)}.") from None


def _read_key(model: ModelConfig) -> str:
    if not model.api_key_env:
        return ""
    key = os.environ.get(model.api_key_env, "").strip()
    if not key or not (key.isascii() and key.isprintable()):
        raise Refusal(
            f"The environment variable {model.api_key_env} "
            f"{'holds characters that no key has' if key else 'is not set'}. Set it to the key of model {model.name}, "
            f"or remove `api_key_env` from {CONFIG_FILE}."
        )
    return key


@cache
def _tls(*, load_certificates: bool) -> ssl.SSLContext:
    """The TLS settings. Loading the certificates is slow, and plain HTTP never uses them."""
    return httpx.create_ssl_context() if load_certificates else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class Throttle:
    """A limit on the calls in flight, which halves when the server is busy and then grows back."""

    def __init__(self, most: int) -> None:
        self._most, self._limit = most, float(most)
        self._in_flight = 0
        self._resume_at = 0.0
        self._changed = threading.Condition()

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._changed:
            while (pause := self._resume_at - time.monotonic()) > 0 or self._in_flight >= int(self._limit):
                self._changed.wait(pause if pause > 0 else None)
            self._in_flight += 1
        try:
            yield
            self._limit = min(self._most, self._limit + 0.25 / self._limit)
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def ease(self, seconds: float) -> None:
        """Every thread waits. The refusals of one burst halve the limit once."""
        with self._changed:
            now = time.monotonic()
            if now >= self._resume_at:
                self._limit = max(1.0, min(self._limit, self._in_flight + 1) / 2)
            self._resume_at = max(self._resume_at, now + seconds)


class TryAgain(Exception):
    """A failed request that may succeed later, with the failure to report if it never does."""

    def __init__(self, otherwise: CallFailed, wait: float | None = None, *, is_busy: bool = False) -> None:
        self.otherwise, self.wait, self.is_busy = otherwise, wait, is_busy


def failure_of(response: httpx.Response, body: bytes, model: ModelConfig, redact: Redact) -> Exception:
    status, text = response.status_code, body.decode(errors="replace")
    said, setting = f"HTTP {status}: {quoted(body, redact)}", f"of model {model.name} in {CONFIG_FILE}"
    if 300 <= status < 400:
        place = redact(response.headers.get("location", "another address").partition("?")[0])
        return CannotContinue(
            f"the server redirects to {place}. Redirects are not followed, since one could lead to a remote "
            f"server. Put the final address in `base_url` {setting}."
        )
    if status in (401, 403) or _BAD_KEY.search(text):
        return CannotContinue(f"the server refused the key ({said}). Check `api_key_env` {setting}.")
    if status == 402 or _NO_CREDIT.search(text):
        return CannotContinue(f"the account has no credit ({said}). Add some.")
    if status in (404, 405):
        return CannotContinue(f"the server has no such path or model ({said}). Check `base_url` and `model` {setting}.")
    if _NO_VISION.search(text):
        return CannotContinue(f"the model cannot see images ({said}). Serve a vision model.")
    if _OVERFLOW.search(text):
        return CallFailed(f"the prompt does not fit ({said}). Use zero-shot, fewer examples or a larger window.")
    should_retry = response.headers.get("x-should-retry")
    if should_retry == "true" or (should_retry != "false" and (status in (200, 408, 409, 429) or status >= 500)):
        return TryAgain(CallFailed(said), retry_after(response.headers), is_busy=status in (429, 529))
    return Rejected(said, quoted(body, redact))


def quoted(body: bytes, redact: Redact) -> str:
    try:
        found = msgspec.json.decode(body)
        # Gemini wraps its error in a list.
        found = found[0] if isinstance(found, list) else found
        found = found.get("error", found)
        text = str(found.get("message", found) if isinstance(found, dict) else found)
    except (ValueError, RecursionError, LookupError, AttributeError):
        text = body.decode(errors="replace")
    return " ".join(redact(text).split())[:300] or "(empty)"


def unreachable(error: Exception, model: ModelConfig, redact: Redact) -> str:
    return (
        f"The server of model {model.name}, {model.endpoint}, cannot be reached "
        f"({redact(str(error))}). Start it, or mend `base_url` in {CONFIG_FILE}."
    )
