import gc
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import jinja2
import pytest
from hypothesis import HealthCheck, settings

# Containers often forbid bytecode beside the source. Each process that a test starts would then compile it all again.
if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
    sys.pycache_prefix = os.environ.setdefault(
        "PYTHONPYCACHEPREFIX", str(Path(__file__).parents[1] / ".bytecode_cache")
    )
    sys.dont_write_bytecode = False
# Each core has a worker already, and NumPy's spare threads would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# A shell's background job ignores Ctrl+C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
pytest.register_assert_rewrite("support")

from qverdict.learned.weights import FOLDER_VARIABLE, weights_path  # noqa: E402
from support.lab import Lab  # noqa: E402
from support.model_server import ModelServer  # noqa: E402

settings.register_profile(
    "quick", derandomize=True, max_examples=100, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

_GIT_CONFIG = """\
[user]
name = Test
email = test@example.invalid
[init]
defaultBranch = main
[maintenance]
auto = false
[receive]
autogc = false
"""
_IN_MEMORY = Path("/dev/shm")
# Taken before each test is cut off from the machine's settings.
_ENVIRONMENT, _FOLDER = dict(os.environ), weights_path().parent


def pytest_configure():
    """Tests make a great many small files, which memory takes and frees far sooner than a disk."""
    is_roomy = _IN_MEMORY.is_dir() and shutil.disk_usage(_IN_MEMORY).free > 4e9
    if is_roomy and not os.statvfs(_IN_MEMORY).f_flag & os.ST_NOEXEC:
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(_IN_MEMORY))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since a test often waits for a server, a timeout or a browser."""
    return (os.cpu_count() or 1) + 1


def pytest_collection_finish():
    """As in the `qverdict` process, the collector runs seldom. It also leaves alone all that the tests imported."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def templates_compiled_once():
    """Compiled templates are kept in the workspace, and each test has a new one."""
    compile_anew, compiled = jinja2.Environment.compile, {}

    def compile_once(environment, source, name=None, filename=None, **options):
        if options or not filename:
            return compile_anew(environment, source, name, filename, **options)
        key = source, name, filename, environment.autoescape, environment.sandboxed
        if key not in compiled:
            compiled[key] = compile_anew(environment, source, name, filename)
        return compiled[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jinja2.Environment, "compile", compile_once)
        yield


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No settings or weights of the machine's own, and no traffic or name look-up beyond loopback."""
    for name in list(os.environ):
        if name.startswith(("GIT_", "GITHUB_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    config = tmp_path / "gitconfig"
    config.write_text(_GIT_CONFIG)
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
