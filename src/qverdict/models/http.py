"""HTTP to a model server: keys, retries and size limits."""

import os
import posixpath
import random
import re
import ssl
import threading
import time
from base64 import b64encode
from collections.abc import Mapping
from contextlib import closing
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx
import msgspec

from qverdict import __version__, limits
from qverdict.config import CONFIG_FILE, ModelConfig
from qverdict.errors import Refusal
from qverdict.models.exchange import CallFailed, CannotContinue
from qverdict.models.failures import TryAgain, failure_of, quoted, unreachable
from qverdict.models.remote import check_is_allowed
from qverdict.models.throttle import Throttle
from qverdict.wording import redacted

_CONNECT_SECONDS = 10.0
_LONGEST_WAIT = 120.0
_PATIENCE_WHEN_BUSY = 4
# Shorter values, such as vLLM's "EMPTY", are placeholders and would blank out ordinary words.
_SHORTEST_SECRET = 6
_Sender = httpx.HTTPTransport | httpx.Client


class Connection:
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
        """A bare transport is a third cheaper, and knows no proxy, which would carry a lab's traffic out of the lab."""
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
            body = bytearray()
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > limits.REPLY_BYTES:
                    raise CallFailed(f"the reply is over the limit of {limits.megabytes(limits.REPLY_BYTES)}.")
                # httpx times each read, so a reply that trickles would never time out.
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("the reply is too slow")
            return response, bytes(body)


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
    """Loading the certificates is slow, and plain HTTP never uses them."""
    return httpx.create_ssl_context() if load_certificates else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
