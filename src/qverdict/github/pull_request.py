"""One pull request: its facts, its comments, who may command it, and what we write on it."""

from datetime import datetime
from functools import cached_property
from typing import Any, Literal
from urllib.parse import quote

import msgspec

from qverdict.github.github_client import GitHubClient, GitHubError
from qverdict.records.verdict import CommentSource
from qverdict.verdicts.comment_syntax import OWN_MARK
from qverdict.verdicts.reconciliation import Comment

_Kind = Literal["comment", "review", "review-comment"]
_LISTS: dict[_Kind, str] = {
    "comment": "issues/{}/comments",
    "review": "pulls/{}/reviews",
    "review-comment": "pulls/{}/comments",
}
_REACTIONS = {"comment": "issues/comments/{}/reactions", "review-comment": "pulls/comments/{}/reactions"}


class _User(msgspec.Struct):
    login: str
    type: str = "User"


class _Repository(msgspec.Struct):
    full_name: str = ""
    default_branch: str | None = None


class _Side(msgspec.Struct):
    sha: str = ""
    ref: str = ""
    repo: _Repository | None = None  # None for a fork that was deleted


class _Pull(msgspec.Struct):
    head: _Side
    base: _Side
    html_url: str = ""
    user: _User | None = None
    merged: bool = False


class _Listed(msgspec.Struct):
    number: int


class PostedComment(msgspec.Struct):
    """A comment or a review, as GitHub's API gives it."""

    id: int
    body: str | None = None
    user: _User | None = None
    html_url: str | None = None
    created_at: datetime | None = None
    submitted_at: datetime | None = None  # of a review, unless it is still pending
    updated_at: datetime | None = None


class _Permission(msgspec.Struct):
    permission: str


def open_pull_numbers(api: GitHubClient) -> list[int]:
    return [pull.number for pull in api.pages("pulls?state=open", list[_Listed])]


class PullRequest:
    """One pull request, read and written through the API."""

    def __init__(self, api: GitHubClient, number: int) -> None:
        self.api, self.number = api, number
        self._may_write: dict[str, bool] = {}
        pull = self._fetch()
        self.commit, self.branch = pull.head.sha, pull.head.ref
        self.url = pull.html_url or f"https://github.com/{api.repository}/pull/{number}"
        self.is_merged = pull.merged
        self.author = pull.user.login if pull.user else ""
        self.default_branch = pull.base.repo.default_branch if pull.base.repo else None
        home = (pull.base.repo and pull.base.repo.full_name) or api.repository
        self.is_fork = not pull.head.repo or pull.head.repo.full_name.lower() != home.lower()

    def has_moved_on(self) -> bool:
        return self._fetch().head.sha != self.commit

    def may_write(self, login: str) -> bool:
        """Whether a user has write permission. `author_association` would call some readers members."""
        if login not in self._may_write:
            try:
                found = self.api.call(
                    "GET", f"collaborators/{quote(login, safe='')}/permission", _Permission
                ).permission
            except GitHubError as error:
                if error.status != 404:
                    raise
                found = "none"
            self._may_write[login] = found in ("admin", "maintain", "write")
        return self._may_write[login]

    def comments(self) -> tuple[list[Comment], list[PostedComment]]:
        """People's comments and reviews, and our own comments."""
        theirs, ours = [], []
        for kind, path in _LISTS.items():
            for posted in self.api.pages(path.format(self.number), list[PostedComment]):
                written = posted.created_at or posted.submitted_at
                if kind == "comment" and self._is_ours(posted):
                    ours.append(posted)
                elif written and posted.body and not (posted.user and posted.user.type == "Bot"):
                    source = CommentSource(pull=self.number, kind=kind, id=posted.id, url=posted.html_url)
                    author = posted.user.login if posted.user else "ghost"
                    theirs.append(Comment(source, author, posted.body, written, posted.updated_at or written))
        return theirs, ours

    def own_comments(self) -> list[PostedComment]:
        return list(filter(self._is_ours, self.api.pages(_LISTS["comment"].format(self.number), list[PostedComment])))

    def read_again(self, posted: PostedComment) -> PostedComment:
        return self.api.call("GET", f"issues/comments/{posted.id}", PostedComment)

    def post(self, body: str) -> None:
        self.api.call("POST", _LISTS["comment"].format(self.number), dict[str, Any], {"body": body})

    def update(self, posted: PostedComment, body: str) -> None:
        if body != posted.body:
            self.api.call("PATCH", f"issues/comments/{posted.id}", dict[str, Any], {"body": body})

    def acknowledge(self, source: CommentSource) -> None:
        """GitHub's REST API has no reactions for the body of a review."""
        try:
            if path := _REACTIONS.get(source.kind):
                self.api.call("POST", path.format(source.id), dict[str, Any], {"content": "+1"})
        except GitHubError as error:
            # It was deleted meanwhile, which starts a job of its own.
            if error.status != 404:
                raise

    def _fetch(self) -> _Pull:
        return self.api.call("GET", f"pulls/{self.number}", _Pull)

    def _is_ours(self, posted: PostedComment) -> bool:
        """Whether we wrote a comment, by its mark and its author, since anyone can paste the mark."""
        if not posted.user or not (posted.body or "").startswith(OWN_MARK):
            return False
        return posted.user.login == self._own_login if self._own_login else posted.user.type == "Bot"

    @cached_property
    def _own_login(self) -> str | None:
        """The token's user, or None for the token of Actions or of an app, which may not ask."""
        try:
            return self.api.call("GET", "/user", _User).login
        except GitHubError as error:
            if error.status not in (401, 403, 404):
                raise
            return None
