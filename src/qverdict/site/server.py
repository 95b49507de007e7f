"""Serves a site to this machine alone, keeps it up to date, and saves the choices that its own pages send."""

import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import msgspec

from qverdict.core import limits
from qverdict.core.errors import NotFetched, Refusal, Unfinished
from qverdict.history import History
from qverdict.site.build import BuiltSite, build_site
from qverdict.site.desk import ReviewDesk
from qverdict.workspace.checkout import Workspace

_SERVED_FOLDER = "qverdict/served-site"
_SECONDS_BEFORE_COMMITTING = 10


class _Handler(SimpleHTTPRequestHandler):
    def __init__(self, *arguments: Any, desk: ReviewDesk, directory: str) -> None:
        self._desk = desk
        super().__init__(*arguments, directory=directory)

    def parse_request(self) -> bool:
        if not super().parse_request():
            return False
        # A web page could otherwise read the site, by pointing a name of its own at this machine.
        if self.headers.get("Host", "").partition(":")[0] not in ("127.0.0.1", "localhost"):
            self.send_error(403, "Open this site as 127.0.0.1 or localhost")
            return False
        return True

    def do_GET(self) -> None:
        # The token is JSON, which a browser lets only this site's pages read. A script could be loaded by any page.
        if self.path == "/api/session":
            return self._reply(200, self._desk.session())
        return super().do_GET()

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if self.path != "/api/choices":
            return self._reply(404, {"error": "Choices go to /api/choices."})
        if not self._is_from_own_page():
            return self._reply(403, {"error": "Only this server's own pages may save choices."})
        if not (length.isdecimal() and len(length) < 10 and int(length) <= limits.REVIEW_BYTES):
            return self._reply(413, {"error": f"A request may have {limits.megabytes(limits.REVIEW_BYTES)}."})
        try:
            return self._reply(200, self._desk.take(self.rfile.read(int(length))))
        except (Refusal, NotFetched, OSError) as error:
            return self._reply(400, {"error": str(error)})

    def _is_from_own_page(self) -> bool:
        token = self.headers.get("X-Qverdict-Token", "").encode(errors="replace")
        is_own_origin = self.headers.get("Origin") == f"http://{self.headers['Host']}"
        return is_own_origin and secrets.compare_digest(token, self._desk.token.encode())

    def _reply(self, status: int, value: object) -> None:
        body = msgspec.json.encode(value)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def end_headers(self) -> None:
        # Another site may neither frame a page, to borrow a reviewer's clicks, nor load a file.
        self.send_header("X-Frame-Options", "DENY")
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def log_message(self, *_: Any, **__: Any) -> None:
        """Requests would bury the messages that matter."""


def serve_site(
    workspace: Workspace, out: Path | None, port: int, on_ready: Callable[[str], None], say: Callable[[str], None]
) -> None:
    """`out` is kept as `site build` would leave it. What is served has the held runs too, so it stays inside .git."""
    root, folder = workspace.root, workspace.git.git_dir / _SERVED_FOLDER

    def build() -> BuiltSite:
        if out:
            build_site(History(Workspace(root)), out)
        return build_site(History(Workspace(root)), folder, is_served=True)

    say("Building the site. Each new figure takes a moment, once.")
    first, desk = build(), ReviewDesk(root)
    for line in first.messages():
        say(line)
    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), partial(_Handler, desk=desk, directory=str(folder)))
    except OSError as error:
        raise Refusal(f"Port {port} cannot be used ({error.strerror}). Choose another with --port.") from error
    with server, suppress(KeyboardInterrupt):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        on_ready(f"http://127.0.0.1:{server.server_port}/")
        said = set(first.damaged)
        pause = 1.0
        while True:
            # A build with nothing to do is cheap, so it is also how changes are found.
            time.sleep(pause)
            started = time.monotonic()
            try:
                desk.commit(after_pause=_SECONDS_BEFORE_COMMITTING)
                problems = set(build().damaged)
            except (Refusal, NotFetched, Unfinished, OSError) as error:
                problems = {str(error)}
            for problem in sorted(problems - said):
                say(f"Error: {problem}")
            said, pause = problems, min(10.0, max(1.0, 4 * (time.monotonic() - started)))
    desk.commit()
