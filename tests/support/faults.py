"""Runs under seeded faults. The tests take a few, and benchmarks/survival.py takes 200."""

import json
import random
import resource
import subprocess
import sys
import threading
import time

from qverdict.history import History
from qverdict.workspace.checkout import Workspace
from support.model_server import Raw

LOCAL_FAULTS = ("kill", "full disk", "git lock", "commit hook", "kill")


def survive(lab, seed):
    """One faulty `evaluate` and a sound `retry`. Returns how many answers the first left, or None if it left no run."""
    rng, server, fault = random.Random(seed), lab.server, LOCAL_FAULTS[seed % len(LOCAL_FAULTS)]
    lab.configure(timeout=0.5, max_retries=1, concurrency=rng.choice((1, 4, 8)))
    known = {run["id"] for run in lab.json("runs", "--all")}
    server.take()
    moment, arrived = rng.randrange(1, 22), threading.Event()

    def misbehave(asked):
        if len(server.calls) >= min(moment, 18):
            arrived.set()
        return rng.choices(
            [
                lambda: None,
                lambda: Raw({}, 429, {"Retry-After": "0.01"}),
                lambda: Raw({}, 500, {"Retry-After": "0"}),
                lambda: time.sleep(0.6),
                lambda: Raw(b'{"choices": [', claimed_length=500),
                lambda: Raw(b"<html>Bad gateway</html>"),
                _drop_connection,
            ],
            [24, 1, 1, 0.3, 1, 1, 1],
        )[0]()

    server.script = misbehave
    hook = lab.root / ".git/hooks/reference-transaction"
    if fault == "git lock":
        lab.write(".git/index.lock", "")
    if fault == "commit hook":
        lab.write(hook, "#!/bin/sh\nexit 1\n")
        hook.chmod(0o755)
    room = rng.randrange(3000, 14000) if fault == "full disk" else resource.RLIM_INFINITY
    limited = (
        f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, ({room}, {room})); import qverdict.__main__ as m; m.run()"
    )
    command = [sys.executable, "-B", "-c", limited, "evaluate", "CheckT1", "--yes"]
    with subprocess.Popen(command, cwd=lab.root, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        if fault == "kill":
            arrived.wait(30)
            # The last few moments fall in the filing and the commit.
            time.sleep(rng.uniform(0, 0.15 if moment >= 18 else 0.005))
            process.kill()
        errors = process.communicate(timeout=120)[1]
    assert "Traceback" not in errors, errors
    hook.unlink(missing_ok=True)
    # As the message says. A limit on file size also kills Git with its locks held, which a full disk does not.
    for lock in lab.root.glob(".git/*.lock") if fault != "kill" else ():
        lock.unlink()
    server.script = lambda asked: None
    lab.configure()

    new = [run["id"] for run in lab.json("runs", "--all") if run["id"] not in known]
    if not new:
        assert (process.returncode, server.calls) == (2, [])
        return None
    stored = sum(not answer.problem for answer in History(Workspace(lab.root)).load(new[0]).current_answers().values())
    time.sleep(0.05)
    server.take()
    assert lab.json("retry", new[0], "--yes")["totals"]["complete"] == 3
    assert len({json.dumps(call.body) for call in server.calls}) == len(server.calls) == 18 - stored
    lab.run("verify")
    assert ".json" not in lab.git("status", "--porcelain", "--untracked-files=all", "runs")
    return stored


def _drop_connection():
    raise ConnectionAbortedError
