"""Reads QDash's REST API. The token goes to the configured address and nowhere else."""

import os
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import date
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from qverdict import __version__
from qverdict.core import limits
from qverdict.core.errors import Refusal, refuse_if_any
from qverdict.core.json_size import check_value_count
from qverdict.core.targets import Target
from qverdict.core.web import ACCEPT_GZIP, ReplyTooLarge, read_capped, retry_after
from qverdict.core.wording import listed, redacted, suggestion

T = TypeVar("T")
CONCURRENCY = 8
_URL, _TOKEN, _PROJECT = "QDASH_BASE_URL", "QDASH_API_TOKEN", "QDASH_PROJECT_ID"
_ACCESS_ID, _ACCESS_SECRET = "QDASH_CF_ACCESS_CLIENT_ID", "QDASH_CF_ACCESS_CLIENT_SECRET"
_HEADERS = {_PROJECT: "X-Project-Id", _ACCESS_ID: "CF-Access-Client-Id", _ACCESS_SECRET: "CF-Access-Client-Secret"}
_URL_CURE = f"Set {_URL} to QDash's API, as in https://qdash.example.org/api or http://localhost:5715."
_SIZE_CURE = "Import the results that are of a usual size, with --result ID for each."
_RETRY_WAITS = (0.2, 0.8)
_LONGEST_WAIT = 30
_TIMEOUT = httpx.Timeout(120, connect=10)


class NotInQDash(Refusal):
    """Something that QDash answered 404 for."""


class QDashUnusable(Refusal):
    """A fault after which no request to QDash can succeed until the user mends something."""


class _OverTheLimit(Refusal):
    """A reply that was larger than this request allowed."""


def segment(name: str) -> str:
    """One step of a URL's path, even if it holds `/` or is `..`."""
    return quote(name, safe="", errors="replace").replace(".", "%2E")


class QDashClient:
    """A connection to QDash's API, set up from the environment. Several threads can share one."""

    def __init__(self) -> None:
        self._address = _base_url()
        self._one_large_figure = threading.Lock()
        token = _variable(_TOKEN)
        if not token:
            raise Refusal(f"The environment variable {_TOKEN} is not set. Set it to your QDash API token.")
        self._secrets = [secret for secret in (token, _variable(_ACCESS_SECRET)) if secret]
        headers = {header: value for name, header in _HEADERS.items() if (value := _variable(name))}
        headers |= {"Authorization": f"Bearer {token}", "User-Agent": f"qverdict/{__version__}", **ACCEPT_GZIP}
        try:
            # It follows no redirect.
            self._client = httpx.Client(base_url=self._address, headers=headers, timeout=_TIMEOUT)
        except (ValueError, ImportError, httpx.InvalidURL):
            raise Refusal(
                "The proxy in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY cannot be used. Name an HTTP one."
            ) from None

    def close(self) -> None:
        self._client.close()

    def json(self, path: str, kind: type[T]) -> T:
        """The reply about one result, chip or topology."""
        return self._decoded(path, self._get(path, {}, limits.QDASH_RESULT_BYTES), kind)

    def listing(self, path: str, kind: type[T], **query: str) -> T:
        """The reply that lists many."""
        body = self._get(path, query, limits.QDASH_REPLY_BYTES)
        check_value_count(body, limits.QDASH_REPLY_VALUES, f"QDash's reply to {path}", _SIZE_CURE)
        return self._decoded(path, body, kind)

    def _decoded(self, path: str, body: bytes, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(body, type=kind)
        except msgspec.ValidationError as error:
            raise Refusal(
                f"QDash's reply to {path} has an unknown shape ({self.redact(str(error))}). {_URL_CURE}"
            ) from error
        except (ValueError, RecursionError) as error:
            raise QDashUnusable(
                f"{self._address} answers {path} with something other than JSON. {_URL_CURE}"
            ) from error

    @contextmanager
    def figure(self, path: str) -> Iterator[bytes]:
        """A figure's bytes, for the length of the block. Only one thread at a time holds a large one."""
        get = partial(self._get, "/executions/figure", {"path": path})
        try:
            small = get(min(limits.FIGURE_BYTES, limits.FIGURE_BYTES_AT_ONCE // CONCURRENCY))
        except _OverTheLimit:
            small = None
        with self._one_large_figure if small is None else nullcontext():
            yield get(limits.FIGURE_BYTES) if small is None else small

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
                    raise QDashUnusable(f"QDash at {self._address} cannot be reached ({cause}). {_URL_CURE}") from None
            else:
                if response.is_success:
                    return body
                if wait is None or not (response.status_code == 429 or response.is_server_error):
                    break
                if (asked := retry_after(response.headers)) is not None:
                    wait = min(asked, _LONGEST_WAIT)
            time.sleep(wait)
        raise self._failure(path, response, body)

    def _get_once(self, path: str, query: Mapping[str, str], limit: int) -> tuple[httpx.Response, bytes]:
        with self._client.stream("GET", path, params=query) as response:
            try:
                return response, read_capped(response, limit)
            except ReplyTooLarge:
                raise _OverTheLimit(
                    f"QDash's reply to {path} is over the limit of {limits.megabytes(limit)}. {_SIZE_CURE}"
                ) from None

    def _failure(self, path: str, response: httpx.Response, body: bytes) -> Refusal:
        status = response.status_code
        words = self.redact(body.decode(errors="replace"))[:10_000].split()
        said = f"HTTP {status}: {' '.join(words)[:200] or '(empty)'}"
        access = f"Behind Cloudflare Access, set {_ACCESS_ID} and {_ACCESS_SECRET}."
        if 300 <= status < 400:
            place = self.redact(response.headers.get("location", "another address")).partition("?")[0]
            return QDashUnusable(
                f"{self._address} redirects to {place}. Redirects are not followed, since the token would go along. "
                f"Put the final address in {_URL}. {access}"
            )
        if status == 401:
            return QDashUnusable(
                f"QDash refused the token: it is wrong or has expired ({said}). Put a new one in {_TOKEN}."
            )
        if status == 403:
            return QDashUnusable(f"QDash denies access ({said}). Check {_TOKEN} and {_PROJECT}. {access}")
        if status == 404:
            return NotInQDash(f"{self._address} has no {path} ({said}). {_URL_CURE} Check {_PROJECT} too.")
        return Refusal(f"QDash failed to answer {path} ({said}). Run the command again, or see QDash's log.")


def _variable(name: str) -> str:
    value = os.environ.get(name, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise Refusal(f"The environment variable {name} holds characters that HTTP cannot carry. Set it again.")
    return value


def _base_url() -> str:
    """QDash's address. A wrong value is never quoted back: it may hold a password."""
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


class QDashChip(msgspec.Struct):
    """The fields of a QDash chip that are read."""

    chip_id: str
    topology_id: str | None = None


class QDashResult(msgspec.Struct):
    """An entry of a chip's listing, or the reply about one result."""

    task_id: str | None = None
    task_name: str | None = None
    chip_id: str | None = None
    qid: str | None = None
    status: str | None = None
    message: str | None = None
    start_at: str | None = None
    end_at: str | None = None
    figure_path: list[str] | None = None
    run_parameters: dict[str, Any] | None = None
    input_parameters: dict[str, Any] | None = None
    output_parameters: dict[str, Any] | None = None

    @property
    def target_key(self) -> str | None:
        """The key of its target, or None where QDash's `qid` is no qubit or coupling."""
        target = Target.unmistakable(self.qid or "")
        return target.key if target else None


class _Chips(msgspec.Struct):
    chips: list[QDashChip]


class _Task(msgspec.Struct):
    name: str


class _Tasks(msgspec.Struct):
    tasks: list[_Task]


class _Listing(msgspec.Struct):
    result: dict[str, QDashResult]


def parse_day(typed: str) -> date:
    """Reads --date. Year first is the only order that cannot be misread."""
    if match := re.fullmatch(r"(\d{4})(\d\d)(\d\d)|(\d{4})[/.-](\d\d?)[/.-](\d\d?)", typed.strip()):
        with suppress(ValueError):
            return date(*(int(number) for number in match.groups() if number))
    raise Refusal(f"--date {typed}: write a day with the year first, as in 2026-09-12.")


def find_chip(qdash: QDashClient, name: str) -> QDashChip:
    try:
        return qdash.json(f"/chips/{segment(name)}", QDashChip)
    except NotInQDash as error:
        known = [chip.chip_id for chip in qdash.listing("/chips", _Chips).chips]
        raise Refusal(
            f"QDash has no chip {name}. {suggestion(name, known)} For a chip of another project, set QDASH_PROJECT_ID."
        ) from error


def last_results(qdash: QDashClient, chip: str, task: str, day: date | None) -> list[QDashResult]:
    """The last result of each qubit and coupling: of all, or of one day."""
    view, query = ("history", {"date": f"{day:%Y%m%d}"}) if day else ("latest", {})
    results = []
    for kind in ("qubits", "couplings"):
        with suppress(NotInQDash):
            listing = qdash.listing(f"/task-results/{kind}/{view}", _Listing, chip_id=chip, task=task, **query).result
            if len(listing) > limits.TARGETS_PER_RUN:
                raise Refusal(
                    f"QDash lists {len(listing):,} {kind}, over the limit of {limits.TARGETS_PER_RUN:,}. {_SIZE_CURE}"
                )
            # A target with no result is listed too, with no id.
            results += [msgspec.structs.replace(found, qid=qid) for qid, found in listing.items() if found.task_id]
    if not results:
        known = [entry.name for entry in qdash.listing("/tasks", _Tasks).tasks]
        cure = f"Check --chip{' and --date' if day else ''}." if task in known else suggestion(task, known)
        raise Refusal(f"QDash has no {task} result of {chip}{f' on {day}' if day else ''}. {cure}")
    return results


def named_result(qdash: QDashClient, chip: str, task: str, result_id: str) -> QDashResult | str:
    """The result, or what is wrong with its name."""
    try:
        found = qdash.json(f"/tasks/{segment(result_id)}/result", QDashResult)
    except NotInQDash:
        return f"--result {result_id}: QDash has no result with this task id. Copy the id again."
    if (found.task_name, found.chip_id or chip) != (task, chip):
        return f"--result {result_id}: is of {found.task_name} on {found.chip_id or chip}. Mend --task or --chip."
    return msgspec.structs.replace(found, task_id=found.task_id or result_id)


def only_targets(results: Sequence[QDashResult], targets: Sequence[str]) -> list[QDashResult]:
    known = sorted(Target(result.target_key) for result in results if result.target_key)
    found = {typed: Target.among(typed, known) for typed in targets}
    unknown = [typed for typed, target in found.items() if not target]
    refuse_if_any([f"--target {typed}: QDash has no such result. Choose from: {listed(known)}." for typed in unknown])
    wanted = {target.key for target in found.values() if target}
    return [result for result in results if not wanted or result.target_key in wanted]
