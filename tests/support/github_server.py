"""A loopback GitHub that pages, rate-limits and refuses as the real one does."""

import re
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

from support.lab import git
from support.model_server import LoopbackServer, Raw

REPOSITORY = "lab/knowledge"
WRITE_TOKEN, READ_TOKEN = "ghs_write", "ghs_read"
BOT = {"login": "github-actions[bot]", "type": "Bot"}
_LISTS = {"issues/1/comments": "comment", "pulls/1/reviews": "review", "pulls/1/comments": "review-comment"}


def now():
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


class GitHub(LoopbackServer):
    """It holds one pull request, number 1."""

    trunk = "main"

    def __init__(self, remote):
        self.remote = remote
        self.author, self.head_repository, self.head = "alice", REPOSITORY, None
        self.permissions = {"alice": "write", "bob": "admin", "reader": "read"}
        self.posts = {}
        self.reactions, self.writes, self.dispatched = [], [], []
        self.refusals = []  # replies to the next requests
        self._next_id = 100

    def push(self, lab, branch="draft"):
        """Opens the pull request, or moves its head. A fork's commits are only under refs/pull."""
        own = [f"+{branch}:refs/heads/{branch}"] if self.head_repository == REPOSITORY else []
        lab.git("push", self.remote, f"+{branch}:refs/pull/1/head", *own)
        self.head = git(self.remote, "rev-parse", "refs/pull/1/head")

    def comment(self, user, body, kind="comment"):
        self._next_id += 1
        times = {"submitted_at": now()} if kind == "review" else {"created_at": now(), "updated_at": now()}
        user = user if isinstance(user, dict) else {"login": user, "type": "User"}
        url = f"https://github.invalid/{REPOSITORY}/pull/1#{self._next_id}"
        self.posts[self._next_id] = {
            "id": self._next_id,
            "kind": kind,
            "user": user,
            "body": body,
            "html_url": url,
            **times,
        }
        return self._next_id

    def edit(self, number, body):
        self.posts[number] |= {"body": body} | ({"updated_at": now()} if "updated_at" in self.posts[number] else {})

    @property
    def ours(self):
        return [post["body"] for post in self.posts.values() if post["user"] == BOT]

    @property
    def sticky(self):
        (body,) = (body for body in self.ours if body.startswith("<!-- qverdict:report"))
        return body

    def pull(self):
        return {
            "number": 1,
            "html_url": f"https://github.invalid/{REPOSITORY}/pull/1",
            "user": {"login": self.author},
            "head": {"sha": self.head, "ref": "draft", "repo": {"full_name": self.head_repository}},
            "base": {"ref": self.trunk, "repo": {"full_name": REPOSITORY, "default_branch": self.trunk}},
        }

    def respond(self, method, path, headers, body):
        token = headers.get("Authorization", "").removeprefix("Bearer ")
        if self.refusals:
            return self.refusals.pop(0)
        if token not in (WRITE_TOKEN, READ_TOKEN):
            return Raw({"message": "Bad credentials"}, 401)
        if path == "/user" or (method != "GET" and token == READ_TOKEN):
            return Raw({"message": "Resource not accessible by integration"}, 403)
        url = urlsplit(path)
        route = url.path.removeprefix(f"/repos/{REPOSITORY}/")
        try:
            return self._read(route, url) if method == "GET" else self._write(method, route, body)
        except (KeyError, TypeError):
            return Raw({"message": "Not Found"}, 404)

    def _read(self, route, url):
        if route == "pulls/1":
            return Raw(self.pull())
        if match := re.fullmatch(r"collaborators/(.+)/permission", route):
            return Raw({"permission": self.permissions[match[1]]})
        if match := re.fullmatch(r"issues/comments/(\d+)", route):
            return Raw(self.posts[int(match[1])])
        query = {name: int(values[0]) for name, values in parse_qs(url.query).items()}
        size, page = min(query.get("per_page", 30), 100), query.get("page", 1)
        kind = _LISTS[route]
        posts = [post for post in self.posts.values() if post["kind"] == kind]
        link = {"Link": f'<{self.address}{url.path}?per_page={size}&page={page + 1}>; rel="next"'}
        return Raw(posts[(page - 1) * size : page * size], headers=link if page * size < len(posts) else {})

    def _write(self, method, route, body):
        self.writes.append((method, route))
        if len(body.get("body", "")) > 65_536:
            return Raw({"message": "Validation Failed"}, 422)
        if route.endswith("/dispatches"):
            self.dispatched.append((route.split("/")[2], body["ref"]))
            return Raw(b"", 204)
        if route == "issues/1/comments":
            return Raw(self.posts[self.comment(BOT, body["body"])], 201)
        kind, number, reaction = re.fullmatch(r"(issues|pulls)/comments/(\d+)(/reactions)?", route).group(1, 2, 3)
        assert self.posts[int(number)]["kind"] == {"issues": "comment", "pulls": "review-comment"}[kind]
        self.reactions.append(int(number)) if reaction else self.edit(int(number), body["body"])
        return Raw({"id": int(number)})
