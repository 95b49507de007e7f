"""Reads QDash's REST API. The token goes to the configured address and nowhere else."""

import os
import time
from collections.abc import Mapping
from typing import TypeVar
from urllib.parse import quote

import httpx
import msgspec

from qverdict import __version__, limits
from qverdict.errors import Refusal
from qverdict.wording import redacted

T = TypeVar("T")

CONCURRENCY = 8
_URL, _TOKEN, _PROJECT = "QDASH_BASE_URL", "QDASH_API_TOKEN", "QDASH_PROJECT_ID"
_ACCESS_ID, _ACCESS_SECRET = "QDASH_CF_ACCESS_CLIENT_ID", "QDASH_CF_ACCESS_CLIENT_SECRET"
_HEADERS = {_PROJECT: "X-Project-Id", _ACCESS_ID: "CF-Access-Client-Id", _ACCESS_SECRET: "CF-Access-Client-Secret"}
_URL_CURE = f"Set {_URL} to QDash's API, as in https://qdash.example.org/api or http://localhost:5715."
_RETRY_WAITS = (0.2, 0.8)
_LONGEST_WAIT = 30
_TIMEOUT = httpx.Timeout(120, connect=10)


class NotFound(Refusal):
    pass


class Unusable(Refusal):
    """No further request can succeed until the user mends something."""


def segment(name: str) -> str:
    """One step of a URL's path, even if it holds `/` or is `..`."""
    return quote(name, safe="", errors="replace").replace(".", "%2E")


class QDash:
    """Safe to use from several threads."""

    def __init__(self) -> None:
        self._address = _base_url()
        token = _variable(_TOKEN)
        if not token:
            raise Refusal(f"The environment variable {_TOKEN} is not set. Set it to your QDash API token.")
        self._secrets = [secret for secret in (token, _variable(_ACCESS_SECRET)) if secret]
        headers = {header: value for name, header in _HEADERS.items() if (value := _variable(name))}
        headers |= {"Authorization": f"Bearer {token}", "User-Agent": f"qverdict/{__version__}"}
        try:
            # It follows no redirect.
            self._client = httpx.Client(base_url=self._address, headers=headers, timeout=_TIMEOUT)
        except (ValueError, ImportError, httpx.InvalidURL):
            raise Refusal(
                "The proxy in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY cannot be used. Name an HTTP one."
            ) from None

    def close(self) -> None:
        self._client.close()

    def json(self, path: str, kind: type[T], **query: str) -> T:
        body = self._get(path, query, limits.QDASH_REPLY_BYTES)
        try:
            return msgspec.json.decode(body, type=kind)
        except msgspec.ValidationError as error:
            raise Refusal(
                f"QDash's reply to {path} has an unknown shape ({self.redact(str(error))}). {_URL_CURE}"
            ) from error
        except (ValueError, RecursionError) as error:
            raise Unusable(f"{self._address} answers {path} with something other than JSON. {_URL_CURE}") from error

    def figure(self, path: str) -> bytes:
        return self._get("/executions/figure", {"path": path}, limits.FIGURE_BYTES)

    def redact(self, text: str) -> str:
        return redacted(text, self._secrets)

    def _get(self, path: str, query: Mapping[str, str], limit: int) -> bytes:
        for wait in (*_RETRY_WAITS, None):
            try:
                response, body = self._get_once(path, query, limit)
            except httpx.HTTPError as error:
                cause = self.redact(str(error)) or type(error).__name__
                if wait is None and isinstance(error, httpx.RemoteProtocolError | httpx.DecodingError):
                    raise Refusal(f"QDash's reply to {path} broke off ({cause}). Run the command again.") from None
                if wait is None:
                    raise Unusable(f"QDash at {self._address} cannot be reached ({cause}). {_URL_CURE}") from None
            else:
                if response.is_success:
                    return body
                if wait is None or not (response.status_code == 429 or response.is_server_error):
                    break
                asked = response.headers.get("retry-after", "")
                wait = min(float(asked), _LONGEST_WAIT) if asked.isdecimal() else wait
            time.sleep(wait)
        raise self._failure(path, response, body)

    def _get_once(self, path: str, query: Mapping[str, str], limit: int) -> tuple[httpx.Response, bytes]:
        with self._client.stream("GET", path, params=query) as response:
            chunks, size = [], 0
            for chunk in response.iter_bytes():
                chunks.append(chunk)
                size += len(chunk)
                if size > limit:
                    raise Refusal(f"QDash's reply to {path} is over the limit of {limits.megabytes(limit)}.")
            return response, b"".join(chunks)

    def _failure(self, path: str, response: httpx.Response, body: bytes) -> Refusal:
        status = response.status_code
        said = f"HTTP {status}: {' '.join(self.redact(body.decode(errors='replace')).split())[:200] or '(empty)'}"
        access = f"Behind Cloudflare Access, set {_ACCESS_ID} and {_ACCESS_SECRET}."
        if 300 <= status < 400:
            place = self.redact(response.headers.get("location", "another address")).partition("?")[0]
            return Unusable(
                f"{self._address} redirects to {place}. Redirects are not followed, since the token would go along. "
                f"Put the final address in {_URL}. {access}"
            )
        if status == 401:
            return Unusable(f"QDash refused the token: it is wrong or has expired ({said}). Put a new one in {_TOKEN}.")
        if status == 403:
            return Unusable(f"QDash denies access ({said}). Check {_TOKEN} and {_PROJECT}. {access}")
        if status == 404:
            return NotFound(f"{self._address} has no {path} ({said}). {_URL_CURE} Check {_PROJECT} too.")
        return Refusal(f"QDash failed to answer {path} ({said}). Run the command again, or see QDash's log.")


def _variable(name: str) -> str:
    value = os.environ.get(name, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise Refusal(f"The environment variable {name} holds characters that HTTP cannot carry. Set it again.")
    return value


def _base_url() -> str:
    """A wrong value is never quoted back: it may hold a password."""
    text = _variable(_URL)
    if not text:
        raise Refusal(f"The environment variable {_URL} is not set. {_URL_CURE}")
    try:
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and not (url.userinfo or url.query or url.fragment):
            return text.rstrip("/")
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise Refusal(f"{_URL} must be an http or https address with no password and no `?`. {_URL_CURE}")
