"""Runs the engine in a process of its own, which is stopped if an answer takes too much time or memory."""

import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from typing import IO, Self, cast

import msgspec
import psutil

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.limits import megabytes
from qverdict.programs import INSTALL
from qverdict.programs.findings import Code, Diagnostic, ProgramScore, refused
from qverdict.programs.jobs import Form, Job

OUT_OF_MEMORY = Diagnostic(Code.OUT_OF_MEMORY, 1, f"The answer needs over {megabytes(limits.ENGINE_BYTES)} to check.")
_OUT_OF_TIME = Diagnostic(Code.OUT_OF_TIME, 1, f"The answer needs over {limits.ENGINE_SECONDS} s to check.")
_STOPPED = Diagnostic(Code.ENGINE_STOPPED, 1, "The engine stopped on this answer.")
_POLL_SECONDS = 0.02
_START_SECONDS = 300
# The limit is on processor time, so that a busy machine changes no score. This one is for a worker that hangs.
_PATIENCE_SECONDS = 60
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"), "1")


class ScoringOrder(msgspec.Struct):
    """One answer that the engine's process is sent to score."""

    answer: str
    form: Form
    task: Job


class _Worker:
    def __init__(self) -> None:
        # The parser prints what it cannot read, and that is a model's text.
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        # -P keeps the user's folder off the import path.
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", "qverdict.programs.engine.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=os.environ | _ONE_THREAD,
        )
        self._input, self._output = cast(IO[bytes], self._child.stdin), cast(IO[bytes], self._child.stdout)
        self._lines: queue.Queue[bytes] = queue.Queue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        self._process: psutil.Process | None = None
        self._most_bytes = 0

    def ready(self) -> psutil.Process:
        if self._process is None:
            try:
                # On Windows the child is only a launcher, so the worker gives its own id.
                self._process = psutil.Process(int(self._lines.get(timeout=_START_SECONDS)))
            except (ValueError, queue.Empty) as error:
                self._errors.seek(0)
                cause = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise Refusal(f"The engine did not start ({cause or 'no reason given'}). {INSTALL}") from error
            self._most_bytes = self._process.memory_info().rss + limits.ENGINE_BYTES
        return self._process

    def score(self, order: ScoringOrder) -> ProgramScore | Diagnostic:
        """A diagnostic means that this worker is of no more use."""
        process = self.ready()
        try:
            most_seconds = _processor_seconds(process) + limits.ENGINE_SECONDS
            deadline = time.monotonic() + _PATIENCE_SECONDS
            self._input.write(msgspec.json.encode(order) + b"\n")
            self._input.flush()
            while _processor_seconds(process) < most_seconds and time.monotonic() < deadline:
                with suppress(queue.Empty):
                    return msgspec.json.decode(self._lines.get(timeout=_POLL_SECONDS), type=ProgramScore)
                if process.memory_info().rss > self._most_bytes:
                    return OUT_OF_MEMORY
        except (OSError, psutil.Error, msgspec.DecodeError):
            return _STOPPED
        return _OUT_OF_TIME

    def stop(self) -> None:
        self._child.kill()
        self._child.wait()
        with suppress(OSError):
            self._input.close()
        self._reader.join()
        self._output.close()
        self._errors.close()

    def _read(self) -> None:
        for line in self._output:
            self._lines.put(line)
        self._lines.put(b"")


class Engine:
    """The engine's process, which is started again whenever an answer has made it stop."""

    def __enter__(self) -> Self:
        self._worker = _Worker()
        return self

    def __exit__(self, *_: object) -> None:
        self._worker.stop()

    def wait_until_ready(self) -> None:
        self._worker.ready()

    def score(self, answer: str, form: Form, task: Job) -> ProgramScore:
        outcome = self._worker.score(ScoringOrder(answer, form, task))
        if isinstance(outcome, ProgramScore):
            return outcome
        self._worker.stop()
        self._worker = _Worker()
        return refused(outcome)


def _processor_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system
