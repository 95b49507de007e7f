"""A real server. Set QVERDICT_LLAMA to the command that starts llama-server with a vision model, without its port."""

import json
import os
import shlex
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from urllib.request import urlopen

from benchmarks.labs import new_lab, peer_job
from benchmarks.measuring import PEERS, heading, measure, row

_FIGURES, _CAP = 3, 64


@contextmanager
def _started(port):
    """Afresh for each measurement, so that none inherits a cache. Gives the prompt tokens that it has computed."""
    command = [*shlex.split(os.environ["QVERDICT_LLAMA"]), "--host", "127.0.0.1", "--port", str(port), "--metrics"]

    def computed():
        with urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
            return next(
                int(float(line.split()[1])) for line in reply if line.startswith(b"llamacpp:prompt_tokens_total")
            )

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health") as reply:
                    if json.load(reply):
                        break
                time.sleep(0.2)
            yield computed
        finally:
            process.kill()


def run(scratch):
    if "QVERDICT_LLAMA" not in os.environ:
        sys.exit(__doc__)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    lab = new_lab(scratch / "lab", SimpleNamespace(url=f"http://127.0.0.1:{port}/v1"), _FIGURES, max_output_tokens=_CAP)
    # A small model's answers are often unreadable, which the Python API does not count as a failure.
    ours = [
        sys.executable,
        "-c",
        "import qverdict, sys; qverdict.open_workspace().evaluate('CheckT1', examples=sys.argv[1])",
    ]
    heading(f"{_FIGURES} figures", "Wall", "Prompt tokens that the server computed", "Prompt tokens sent")
    for name, command in (
        ("Eight requests at once", [sys.executable, PEERS / "baseline.py", peer_job(lab, max_tokens=_CAP)]),
        ("qverdict, zero-shot", [*ours, "zero-shot"]),
        ("qverdict, in-context", [*ours, "in-context"]),
    ):
        with _started(port) as computed:
            cost = measure(*command, cwd=lab.root)
            sent = [f"{run['totals']['input_tokens']:,}" for run in lab.json("runs")] or [""]
            row(name, f"{cost.wall:.0f} s", f"{computed():,}", sent[0])
