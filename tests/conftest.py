import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

from qverdict.learned.weights import FOLDER_VARIABLE, weights_path  # noqa: E402
from support.lab import Lab  # noqa: E402
from support.model_server import ModelServer  # noqa: E402

settings.register_profile(
    "quick", derandomize=True, max_examples=150, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

# Taken before each test is cut off from the machine's settings.
_ENVIRONMENT, _FOLDER = dict(os.environ), weights_path().parent


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No settings or weights of the machine's own, and no traffic or name look-up beyond loopback."""
    for name in list(os.environ):
        if name.startswith(("GIT_", "GITHUB_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    config = tmp_path / "gitconfig"
    config.write_text("[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "weights"))
    resolve, connect = socket.getaddrinfo, socket.socket.connect

    def numeric_only(host, port, family=0, type=0, proto=0, flags=0):
        return resolve(host, port, family, type, proto, flags | socket.AI_NUMERICHOST)

    def loopback_only(self, address):
        assert isinstance(address, str) or address[0] in ("127.0.0.1", "::1"), f"a test tried to reach {address}"
        return connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", numeric_only)
    monkeypatch.setattr(socket.socket, "connect", loopback_only)


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
def lab(tmp_path, server):
    """A committed workspace: CheckT1 with two examples, three results, and a loopback model."""
    made = Lab.create(tmp_path / "lab", server)
    made.commit("Start")
    return made


@pytest.fixture
def data():
    folder = os.environ.get("QVERDICT_TEST_DATA")
    if not folder:
        pytest.skip("QVERDICT_TEST_DATA does not name the folder of real data")
    return Path(folder)


@pytest.fixture(scope="session")
def weights_folder():
    """The machine's copy of the real weights, downloaded as a user would if there is none."""
    command = [sys.executable, "-m", "qverdict", "weights", "--yes"]
    done = subprocess.run(command, env=_ENVIRONMENT, capture_output=True, text=True)
    if "could not be downloaded" in done.stderr:
        pytest.skip(done.stderr.splitlines()[-1])
    assert done.returncode == 0, done.stderr
    return _FOLDER


@pytest.fixture
def weights(weights_folder, isolated, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(weights_folder))
