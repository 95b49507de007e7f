"""Serves a built site to this machine alone."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from qverdict.errors import Refusal


def serve_folder(folder: Path, port: int, on_ready: Callable[[str], None]) -> None:
    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), partial(SimpleHTTPRequestHandler, directory=str(folder)))
    except OSError as error:
        raise Refusal(f"Port {port} cannot be used ({error.strerror}). Choose another with --port.") from error
    with server, suppress(KeyboardInterrupt):
        on_ready(f"http://127.0.0.1:{server.server_port}/")
        server.serve_forever()
