"""Serves a site to this machine alone, and keeps it up to date."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from qverdict.core.errors import Refusal
from qverdict.history import History
from qverdict.site.build import BuiltSite, build_site
from qverdict.workspace.checkout import Workspace

_SERVED_FOLDER = "qverdict/served-site"


class _Handler(SimpleHTTPRequestHandler):
    def parse_request(self) -> bool:
        if not super().parse_request():
            return False
        # A web page could otherwise read the site, by pointing a name of its own at this machine.
        if self.headers.get("Host", "").partition(":")[0] not in ("127.0.0.1", "localhost"):
            self.send_error(403, "Open this site as 127.0.0.1 or localhost")
            return False
        return True

    def end_headers(self) -> None:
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
        return build_site(History(Workspace(root)), folder, with_held=True)

    first = build()
    for line in first.messages():
        say(line)
    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), partial(_Handler, directory=str(folder)))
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
                problems = set(build().damaged)
            except (Refusal, OSError) as error:
                problems = {str(error)}
            for problem in sorted(problems - said):
                say(f"Error: {problem}")
            said, pause = problems, min(10.0, max(1.0, 4 * (time.monotonic() - started)))
