"""A scripted Chat Completions server on loopback, which remembers what it was asked."""

import base64
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

GOOD_ANSWERS = {
    "reading": '{"plot_type": "scatter", "main_features": "one decay"}',
    "outcome": "Classification: Expected behavior\nReason: It decays.",
    "significance": "The qubit is usable.",
    "fit": "Assessment: Reliable\nReason: It follows the points.",
    "parameters": '{"t1": 50.0}',
    "status": "Status: SUCCESS\nSuggested range: N/A\nNotes: Fine.",
}
_MARKS = {
    "status": "Status:",
    "reading": "plot_type",
    "outcome": "Classification:",
    "fit": "Assessment:",
    "significance": "Explain:",
    "parameters": "Extract",
}


@dataclass
class Raw:
    """A reply that is not a plain good answer."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    claimed_length: int | None = None


@dataclass
class Asked:
    body: dict
    headers: dict
    path: str

    @property
    def parts(self):
        return self.body["messages"][-1]["content"]

    @property
    def text(self):
        return "\n".join(part["text"] for part in self.parts if part["type"] == "text")

    @property
    def images(self):
        urls = [part["image_url"]["url"] for part in self.parts if part["type"] == "image_url"]
        return [base64.b64decode(url.partition(",")[2]) for url in urls]

    @property
    def question(self):
        return next(question for question, mark in _MARKS.items() if mark in self.text)

    def about(self, qubit, question=None):
        return f"on qubit {qubit} " in self.text and question in (None, self.question)


def completion(content, finish_reason="stop", model="weights-1", usage=None, **message):
    return Raw(
        {
            "model": model,
            "choices": [{"finish_reason": finish_reason, "message": {"content": content, **message}}],
            "usage": usage or {"prompt_tokens": 500, "completion_tokens": 20, "total_tokens": 520},
        }
    )


class LoopbackServer:
    """Serves `respond(method, path, headers, body) -> Raw`."""

    def __enter__(self):
        owner = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def serve(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                reply = owner.respond(self.command, self.path, dict(self.headers), json.loads(body or "null"))
                data = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
                self.send_response(reply.status)
                for name, value in {"Content-Length": reply.claimed_length or len(data), **reply.headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data)
                self.close_connection = bool(reply.claimed_length)

            do_GET = do_POST = do_PATCH = do_DELETE = serve  # noqa: N815

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 256

            def handle_error(self, request, client_address):
                """A client that was killed or gave up is a part of many tests."""

        self._server = Server(("127.0.0.1", 0), Handler)
        self.address = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class ModelServer(LoopbackServer):
    def __init__(self):
        self.calls = []
        self.pages = {}  # GET path -> JSON
        self.script = lambda asked: None  # text, a Raw, or None for a good answer
        self.served_model = "weights-1"
        self.most_at_once = self._at_once = 0
        self._lock = threading.Lock()

    @property
    def url(self):
        return f"{self.address}/v1"

    def take(self):
        """The calls since the last look."""
        calls, self.calls = self.calls, []
        return calls

    def respond(self, method, path, headers, body):
        if path in self.pages:
            page = self.pages[path]
            return page if isinstance(page, Raw) else Raw(page)
        if method == "GET":
            return Raw({"error": "not found"}, 404)
        asked = Asked(body, headers, path)
        with self._lock:
            self.calls.append(asked)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        reply = self.script(asked)
        with self._lock:
            self._at_once -= 1
        if isinstance(reply, Raw):
            return reply
        return completion(GOOD_ANSWERS[asked.question] if reply is None else reply, model=self.served_model)
