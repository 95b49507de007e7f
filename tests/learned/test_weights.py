"""Getting the weights, from a hub on loopback."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import qverdict
from qverdict.core.errors import Refusal
from qverdict.learned.weights import REVISION, weights_path
from support.lab import plot


@pytest.fixture
def hub(monkeypatch, tmp_path):
    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.paths.append(self.path)
            self.send_response(200 if server.content else 404)
            self.send_header("X-Repo-Commit", REVISION)
            self.send_header("ETag", hashlib.sha256(server.content).hexdigest())
            self.send_header("Content-Length", str(len(server.content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(server.content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.content = [], b""
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        yield server
        server.shutdown()


def said(lab, *arguments):
    """In a process of its own, since the hub's client reads its settings once."""
    process = lab.start(*arguments)
    return process.communicate()[1], process.returncode


def test_nothing_is_downloaded_without_a_yes(lab, hub):
    message, code = said(lab, "weights")
    assert (code, hub.paths) == (2, [])
    assert "88 MB" in message
    assert "--yes" in message


def test_a_script_is_told_how_to_get_them(lab):
    with pytest.raises(Refusal, match="`qverdict weights`"):
        qverdict.open_workspace(lab.root).evaluate("CheckT1", model="learned")
    with pytest.raises(Refusal, match="`qverdict weights`"):
        qverdict.open_workspace(lab.root).judge(plot(33), task="CheckT1", model="learned")


def test_where_the_hub_fails_a_copied_file_will_do(lab, hub, weights_folder):
    message, code = said(lab, "evaluate", "CheckT1", "--model", "learned", "--yes")
    assert code == 2
    assert f"/facebook/dinov2-small/resolve/{REVISION}/model.safetensors" in hub.paths
    assert f"copy it to {weights_path()}" in message
    assert lab.json("runs") == []

    weights_path().parent.mkdir(exist_ok=True)
    weights_path().write_bytes((weights_folder / "model.safetensors").read_bytes())
    assert lab.json("weights") == {"path": str(weights_path())}


def test_other_weights_are_refused_and_cost_a_model_only_its_second_opinion(lab, hub):
    hub.content = b"other weights"
    message, code = said(lab, "weights", "--yes")
    assert code == 2
    assert f"{weights_path()}: is damaged, or is another model's" in message
    assert "is damaged" in lab.refused("evaluate", "CheckT1", "--model", "learned", "--yes")
    assert "There is no second opinion" in lab.evaluate()["notes"][-1]
