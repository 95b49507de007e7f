"""GitHub's REST API: paging, rate limits and errors."""

import os
import re
import time
from collections.abc import Iterator
from typing import Any, Self, TypeVar

import httpx
import msgspec

from qverdict import __version__
from qverdict.core.errors import Refusal
from qverdict.core.web import retry_after
from qverdict.workspace.workflow_files import UPDATE_CURE

T = TypeVar("T")

_TRIES = 5
_LONGEST_WAIT = 900
_SECONDARY_LIMIT_WAIT = 60


class GitHubError(Refusal):
    """A request that GitHub refused or did not answer."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class GitHubClient:
    """A connection to GitHub's REST API, set up from the environment of an Actions job."""

    def __init__(self) -> None:
        self.repository = os.environ.get("GITHUB_REPOSITORY", "")
        token = os.environ.get("GITHUB_TOKEN", "").strip()
        if not re.fullmatch(r"[\w.-]+/[\w.-]+", self.repository):
            raise Refusal("GITHUB_REPOSITORY is not set. Set it to owner/name, as GitHub Actions does.")
        if not re.fullmatch(r"[!-~]+", token):
            raise Refusal(
                "GITHUB_TOKEN is not set. In the workflow step, add `GITHUB_TOKEN: ${{ github.token }}` to `env`."
            )
        self._client = httpx.Client(
            base_url=os.environ.get("GITHUB_API_URL") or "https://api.github.com",
            headers={
                "Authorization": f"Bearer {token}",
                "Accept": "application/vnd.github+json",
                "X-GitHub-Api-Version": "2022-11-28",
                "User-Agent": f"qverdict/{__version__}",
            },
            timeout=60,
            # A renamed repository redirects. httpx drops the token if that leads to another host.
            follow_redirects=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def call(self, method: str, path: str, kind: type[T], body: Any = None) -> T:
        """A path that does not start with `/` is under the repository."""
        return _decoded(self._send(method, self._url(path), body), kind)

    def pages(self, path: str, kind: type[list[T]]) -> Iterator[T]:
        for page in self.whole_pages(path, kind):
            yield from page

    def whole_pages(self, path: str, kind: type[T]) -> Iterator[T]:
        """For the lists that GitHub wraps in an object."""
        url: str | None = f"{self._url(path)}{'&' if '?' in path else '?'}per_page=100"
        while url:
            response = self._send("GET", url, None)
            yield _decoded(response, kind)
            url = response.links.get("next", {}).get("url")
            if url and httpx.URL(url).netloc not in (b"", self._client.base_url.netloc):
                raise GitHubError(
                    "GitHub's next page is on another host, where the token is not sent. Check GITHUB_API_URL."
                )

    def _url(self, path: str) -> str:
        return path if path.startswith("/") else f"/repos/{self.repository}/{path}"

    def _send(self, method: str, url: str, body: Any) -> httpx.Response:
        for tries in range(1, _TRIES + 1):
            # A POST that failed halfway may still have made its comment.
            backoff = 0.5 * 2**tries if method != "POST" else None
            try:
                response = self._client.request(method, url, json=body)
            except httpx.HTTPError as error:
                failure, wait = GitHubError(f"GitHub cannot be reached ({error}). Check GITHUB_API_URL."), backoff
            else:
                if response.is_success:
                    return response
                limited = _rate_limit_wait(response)
                failure = _failure(response, is_limited=limited is not None)
                wait = backoff if response.status_code >= 500 else limited
            if wait is None or wait > _LONGEST_WAIT or tries == _TRIES:
                break
            time.sleep(wait)
        raise failure


def _decoded(response: httpx.Response, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(response.content or b"null", type=kind)
    except msgspec.DecodeError as error:
        raise GitHubError(
            f"GitHub's reply to {response.url.path} cannot be read ({error}). Check GITHUB_API_URL."
        ) from error


def _rate_limit_wait(response: httpx.Response) -> float | None:
    if response.status_code not in (403, 429):
        return None
    headers = response.headers
    if (asked := retry_after(headers)) is not None:
        return asked
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return max(0.0, int(headers["x-ratelimit-reset"]) - time.time()) + 1
    return _SECONDARY_LIMIT_WAIT if response.status_code == 429 or "rate limit" in response.text.lower() else None


def _failure(response: httpx.Response, *, is_limited: bool) -> GitHubError:
    cures = {
        401: "Check GITHUB_TOKEN.",
        403: f"The job lacks a permission, as it always does on a fork's events. Otherwise: {UPDATE_CURE}",
        404: "Check --pr, GITHUB_REPOSITORY and the token's access.",
    }
    cure = "Run the job again later." if is_limited else cures.get(response.status_code, "Run the job again.")
    said = re.search(r'"message":\s*"([^"]{0,200})', response.text)
    request = f"{response.request.method} {response.url.path}"
    return GitHubError(
        f"GitHub refused {request} (HTTP {response.status_code}{f': {said[1]}' if said else ''}). {cure}",
        429 if is_limited else response.status_code,
    )
