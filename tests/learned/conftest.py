import os
import subprocess
import sys

import pytest

from qverdict.learned.weights import FOLDER_VARIABLE, weights_path

# Taken before each test is cut off from the machine's settings.
_ENVIRONMENT, _FOLDER = dict(os.environ), weights_path().parent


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
