"""HTTP to a model server: keys, limits of size and time, retries, and easing off when it is busy."""

import os
import posixpath
import random
import re
import ssl
import threading
import time
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx
import msgspec

from qverdict import __version__
from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.layout import CONFIG_FILE
from qverdict.core.web import ACCEPT_GZIP, ReplyTooLarge, Watchdog, read_capped
from qverdict.core.wording import redacted
from qverdict.models.exchange import CallFailed, CannotContinue
from qverdict.models.remote import check_is_allowed
from qverdict.models.server_errors import TryAgain, failure_of, quoted, unreachable
from qverdict.records.model_config import ModelConfig

_CONNECT_SECONDS = 10.0
_LONGEST_WAIT = 120.0
# As the official clients back off. With the default retries, a busy server is given over a minute, as rate limits need.
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.5, 8.0
_PATIENCE_WHEN_BUSY = 4
_LONGEST_STANDSTILL = 60.0
# Shorter values, such as vLLM's "EMPTY", are placeholders and would blank out ordinary words.
_SHORTEST_SECRET = 6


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
        self._answered = 0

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
            with closing(self._new_sender(min(self.model.timeout, _CONNECT_SECONDS))) as sender:
                response, body = sender.exchange(self.url(path), msgspec.json.encode(payload) if payload else None)
            return msgspec.json.decode(body) if response.is_success else None
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise Refusal(unreachable(error, self.model, self.redact)) from error
        except (httpx.HTTPError, CallFailed, ValueError, RecursionError):
            return None

    def post(self, url: httpx.URL, payload: object) -> dict[str, Any]:
        content = msgspec.json.encode(payload)
        retries, waited, answered_before = 0.0, 0.0, self._answered
        backoffs = _backoffs()
        while True:
            try:
                with self._throttle.turn():
                    if self._closed.is_set():
                        raise CallFailed("the run was stopped.")
                    reply = self._post_once(url, content)
            except TryAgain as failure:
                wait = next(backoffs) if failure.wait is None else failure.wait
                # Being told to slow down is no sign that the call cannot succeed.
                retries += 1 / _PATIENCE_WHEN_BUSY if failure.is_busy else 1
                if wait > _LONGEST_WAIT:
                    raise CannotContinue(
                        f"the server asks for a pause of {wait:,.0f} s ({failure.otherwise}). Go on after that."
                    ) from None
                is_over = retries > self.model.max_retries
                # Every other call would wait as long, and fail as well.
                if is_over and failure.is_busy and waited > _LONGEST_STANDSTILL and self._answered == answered_before:
                    raise CannotContinue(
                        f"the server has been busy for {waited:,.0f} s ({failure.otherwise}). "
                        f"Go on later, or raise `max_retries` in {CONFIG_FILE}."
                    ) from None
                if failure.is_busy:
                    self._throttle.ease(wait)
                if is_over or self._is_closed_during(wait):
                    raise failure.otherwise from None
                waited += wait
            else:
                self._answered += 1
                return reply

    def redact(self, text: str) -> str:
        return redacted(text, self._secrets)

    def close(self) -> None:
        self._closed.set()
        for sender in self._senders:
            sender.close()

    def _is_closed_during(self, seconds: float) -> bool:
        return self._closed.wait(seconds)

    def _post_once(self, url: httpx.URL, content: bytes) -> dict[str, Any]:
        deadline = time.monotonic() + self.model.timeout
        try:
            response, body = self._own_sender().exchange(url, content)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise TryAgain(CannotContinue(unreachable(error, self.model, self.redact))) from error
        except httpx.TimeoutException as error:
            raise TryAgain(self._timed_out()) from error
        except httpx.HTTPError as error:
            raise TryAgain(CallFailed(f"the connection broke: {self.redact(str(error))}")) from error
        if response.status_code == 202 and re.fullmatch(r"[\w-]+", ticket := response.headers.get("NVCF-REQID", "")):
            response, body = self._polled(ticket, deadline)
        if response.is_success:
            try:
                reply = msgspec.json.decode(body, type=dict[str, Any])
            except (ValueError, RecursionError) as error:
                cause = (
                    f"the reply is not JSON: {quoted(body, self.redact)}. If all are so, mend `base_url` for a new run."
                )
                raise TryAgain(CallFailed(cause)) from error
            if not reply.get("error"):
                return reply
        raise failure_of(response, body, self.model, self.redact)

    def _polled(self, ticket: str, deadline: float) -> tuple[httpx.Response, bytes]:
        """The reply to a request that NVIDIA's service is still working on. Sending it again would pay twice."""
        backoffs = _backoffs()
        while (left := deadline - time.monotonic()) > 0 and not self._is_closed_during(min(left, next(backoffs) / 4)):
            with suppress(httpx.HTTPError):
                response, body = self._own_sender().exchange(self.url(f"status/{ticket}"), None)
                if response.status_code == 404:
                    raise CallFailed("the server took the request, and no longer knows it. Ask again.")
                if response.status_code not in (202, 408, 429, 502, 503, 504):
                    return response, body
        raise self._timed_out()

    def _timed_out(self) -> CallFailed:
        seconds = self.model.timeout
        return CallFailed(f"no reply in {seconds:g} s. Raise `timeout`, or lower `concurrency`, in {CONFIG_FILE}.")

    def _own_sender(self) -> "_Sender":
        """One for each thread: a shared pool costs more CPU than the requests do."""
        if not hasattr(self._local, "sender"):
            self._local.sender = self._new_sender(self.model.timeout)
            self._senders.append(self._local.sender)
        sender: _Sender = self._local.sender
        return sender

    def _new_sender(self, seconds: float) -> "_Sender":
        return _Sender(self.model, self._headers, seconds, is_in_lab=self.is_in_lab)


class _Sender:
    """One kept connection, which makes one request at a time."""

    def __init__(self, model: ModelConfig, headers: Mapping[str, str], seconds: float, *, is_in_lab: bool) -> None:
        self._headers, self._watchdog = {**headers, **ACCEPT_GZIP}, Watchdog(seconds)
        tls = _tls(load_certificates=model.endpoint.startswith("https"))
        # A bare transport is a third cheaper, and knows no proxy, which would carry a lab's traffic out of the lab.
        self._http = httpx.HTTPTransport(verify=tls) if is_in_lab else httpx.Client(verify=tls)

    def exchange(self, url: httpx.URL, content: bytes | None) -> tuple[httpx.Response, bytes]:
        seconds = self._watchdog.seconds
        timeout = {"connect": _CONNECT_SECONDS, "read": seconds, "write": seconds, "pool": seconds}
        extensions = {"timeout": timeout, "trace": self._watchdog.trace}
        method = "POST" if content else "GET"
        request = httpx.Request(method, url, headers=self._headers, content=content, extensions=extensions)
        try:
            with self._watchdog.timing(), closing(self._send(request)) as response:
                return response, read_capped(response, limits.REPLY_BYTES)
        except ReplyTooLarge:
            raise CallFailed(f"the reply is over the limit of {limits.megabytes(limits.REPLY_BYTES)}.") from None

    def close(self) -> None:
        self._watchdog.close()
        self._http.close()

    def _send(self, request: httpx.Request) -> httpx.Response:
        if isinstance(self._http, httpx.Client):
            return self._http.send(request, stream=True)
        return self._http.handle_request(request)


def _backoffs() -> Iterator[float]:
    seconds = _FIRST_BACKOFF
    while True:
        yield seconds * random.uniform(1, 1.25)
        seconds = min(2 * seconds, _LONGEST_BACKOFF)


def _read_key(model: ModelConfig) -> str:
    if not model.api_key_env:
        return ""
    key = os.environ.get(model.api_key_env, "").strip()
    if not key or not (key.isascii() and key.isprintable()):
        in_actions = " On GitHub, add a repository secret of that name; `qverdict init --update` has it passed on."
        raise Refusal(
            f"The environment variable {model.api_key_env} "
            f"{'holds characters that no key has' if key else 'is not set'}. Set it to the key of model {model.name}, "
            f"or remove `api_key_env` from {CONFIG_FILE}.{in_actions if os.environ.get('GITHUB_ACTIONS') else ''}"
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
