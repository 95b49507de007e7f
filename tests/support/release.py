"""The released version, taken from this repository's history, and a workspace that it drives."""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from support.lab import Lab

RELEASED = "63d51d7"  # 0.1.0
PROJECT = Path(__file__).parents[2]


def unpack_release(folder):
    command = ["git", "-c", "safe.directory=*", "archive", RELEASED]
    done = subprocess.run(command, cwd=PROJECT, capture_output=True)
    if done.returncode:
        pytest.skip(f"this clone lacks the released commit {RELEASED}; `git fetch --unshallow` gets it")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder, **({"filter": "data"} if hasattr(tarfile, "data_filter") else {}))
    return folder


class ReleasedLab(Lab):
    """Each command is a process of the released version."""

    def __init__(self, lab, release):
        super().__init__(lab.root, lab.server)
        self._environment = os.environ | {"PYTHONPATH": str(release / "src")}

    def start(self, *arguments):
        command = [sys.executable, "-m", "qverdict", *map(str, arguments)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.root, env=self._environment, encoding="utf-8", **pipes)

    def run(self, *arguments, exit=0):
        with self.start(*arguments) as process:
            done = subprocess.CompletedProcess(arguments, 0, *process.communicate(timeout=120))
        assert process.returncode == exit, done.stderr
        return done


def differences(old, new, place=""):
    """Each fact of an old JSON document that a new one lacks or gives otherwise. New keys are no difference."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [each for key in old for each in differences(old[key], new.get(key, "no key"), f"{place}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [each for one, other in zip(old, new, strict=True) for each in differences(one, other, place)]
    return [] if old == new else [(place, old, new)]
