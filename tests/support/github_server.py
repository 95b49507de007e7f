"""A loopback GitHub, with a private repository, that pages, rate-limits and refuses as the real one does."""

import re
import subprocess
from datetime import UTC, datetime
from urllib.parse import parse_qs, unquote, urlencode, urlsplit

from support.lab import git
from support.model_server import LoopbackServer, Raw

REPOSITORY = "lab/knowledge"
WRITE_TOKEN, READ_TOKEN = "ghs_write", "ghs_read"
BOT = {"login": "github-actions[bot]", "type": "Bot"}
_LISTS = {"issues/1/comments": "comment", "pulls/1/reviews": "review", "pulls/1/comments": "review-comment"}

_SCOPES = ("actions", "contents", "pull-requests", "statuses")
_SCOPE_OF = {
    "actions/": "actions",
    "statuses/|commits/.*/statuses": "statuses",
    "issues/|pulls": "pull-requests",
}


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
        self.tokens = {WRITE_TOKEN: dict.fromkeys(_SCOPES, "write"), READ_TOKEN: dict.fromkeys(_SCOPES, "read")}
        self.is_merged = False
        self.statuses = {}  # by commit, newest first
        self.artifacts = {}  # by id
        self._next_id = 100

    def token_for(self, permissions):
        """A job's token, which has no scope that the job does not name."""
        token = f"ghs_{len(self.tokens)}"
        self.tokens[token] = permissions
        return token

    @property
    def gate(self):
        """The state that the pull request's checks show for the gate, if any."""
        statuses = self.statuses.get(self.head, [])
        return next((status["state"] for status in statuses if status["context"] == "qverdict/gate"), None)

    def upload(self, name, run):
        self._next_id += 1
        self.artifacts[self._next_id] = {"id": self._next_id, "name": name, "workflow_run": {"id": run}}

    def shown_to_a_reader(self, url, *, in_a_comment=False):
        """The file that a signed-in reader's browser gets. An image is fetched with their login only in this form."""
        found = re.fullmatch(rf"https://github\.invalid/{REPOSITORY}/blob/([^?]+)(\?raw=true)?", url)
        if not found or (in_a_comment and not found[2]):
            return None
        branch, _, path = unquote(found[1]).partition("/")
        return subprocess.run(["git", "show", f"{branch}:{path}"], cwd=self.remote, capture_output=True).stdout or None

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
            "merged": self.is_merged,
            "head": {"sha": self.head, "ref": "draft", "repo": {"full_name": self.head_repository}},
            "base": {"ref": self.trunk, "repo": {"full_name": REPOSITORY, "default_branch": self.trunk}},
        }

    def respond(self, method, path, headers, body):
        token = headers.get("Authorization", "").removeprefix("Bearer ")
        if self.refusals:
            return self.refusals.pop(0)
        if token not in self.tokens:
            return Raw({"message": "Bad credentials"}, 401)
        url = urlsplit(path)
        route = url.path.removeprefix(f"/repos/{REPOSITORY}/")
        scope = next((scope for start, scope in _SCOPE_OF.items() if re.match(start, route)), None)
        enough = ("read", "write") if method == "GET" else ("write",)
        if path == "/user" or (scope and self.tokens[token].get(scope) not in enough):
            return Raw({"message": "Resource not accessible by integration"}, 403)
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
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        if route == "pulls":
            items = [self.pull()] if self.head and not self.is_merged else []
        elif match := re.fullmatch(r"commits/(\w+)/statuses", route):
            items = self.statuses.get(match[1], [])
        elif route == "actions/artifacts":
            items = [found for found in self.artifacts.values() if query.get("name") in (None, found["name"])][::-1]
        else:
            kind = _LISTS[route]
            items = [post for post in self.posts.values() if post["kind"] == kind]
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        following = urlencode(query | {"page": page + 1})
        link = {"Link": f'<{self.address}{url.path}?{following}>; rel="next"'} if page * size < len(items) else {}
        shown = items[(page - 1) * size : page * size]
        return Raw({"total_count": len(items), "artifacts": shown} if "artifacts" in route else shown, headers=link)

    def _write(self, method, route, body):
        self.writes.append((method, route))
        if method == "DELETE":
            del self.artifacts[int(route.removeprefix("actions/artifacts/"))]
            return Raw(b"", 204)
        if route.startswith("statuses/"):
            text = body.get("description") or ""
            is_valid = body["state"] in ("error", "failure", "pending", "success") and len(text) <= 140
            if not is_valid or any(ord(character) > 0xFFFF for character in text):
                return Raw({"message": "Validation Failed"}, 422)
            self.statuses.setdefault(route.removeprefix("statuses/"), []).insert(0, body)
            return Raw(body, 201)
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
