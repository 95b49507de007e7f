"""qverdict's own cost, against a server that answers at once."""

import os
import shutil
import subprocess
import sys
from functools import partial

from benchmarks import PROJECT
from benchmarks.lab_figures import LARGE, USUAL
from benchmarks.labs import new_lab, peer_job
from benchmarks.measuring import PEERS, QVERDICT, heading, measure, row, size_of
from benchmarks.server import serving
from qverdict.learned.weights import FOLDER_VARIABLE

INSPECT = PROJECT / ".venv/inspect/bin"


def _start_again(lab, commit):
    """So that each run is a first one, with every figure still to check and to store."""
    lab.git("reset", "--hard", commit)
    lab.git("update-ref", "-d", "refs/qverdict/record")
    lab.git("reflog", "expire", "--expire=now", "--all")
    lab.git("gc", "--quiet", "--prune=now")
    shutil.rmtree(lab.root / ".git/qverdict", ignore_errors=True)


def run(scratch):
    os.environ[FOLDER_VARIABLE] = str(scratch / "no-weights")  # no peer gives a second opinion
    if not (INSPECT / "inspect").exists():
        subprocess.run([sys.executable, "-m", "venv", INSPECT.parent], check=True)
        subprocess.run([INSPECT / "pip", "install", "--quiet", "inspect-ai", "openai"], check=True)
    print("Inspect AI", subprocess.check_output([INSPECT / "inspect", "--version"], text=True))
    heading("Figures", "Tool", "Wall", "CPU", "Peak memory", "Its wall ÷ ours", "Its CPU ÷ ours")
    with serving() as server:
        for count, size, times in ((64, USUAL, 5), (640, USUAL, 3), (32, LARGE, 1)):
            lab = new_lab(scratch / f"lab{count}", server, count, size)
            job, undo = peer_job(lab), partial(_start_again, lab, lab.git("rev-parse", "HEAD"))
            ours = measure(QVERDICT, "evaluate", "CheckT1", "--yes", cwd=lab.root, times=times, before=undo)
            assert server.take()[0] == 6 * count * times
            figures = f"{count} large" if size == LARGE else count
            row(figures, "qverdict", *ours.cells(), "", "")
            peers = {
                "baseline script": ([sys.executable, PEERS / "baseline.py", job], times),
                "`http.client` floor": ([sys.executable, PEERS / "floor.py", job], times),
                "Inspect AI": ([INSPECT / "python", PEERS / "with_inspect.py", job, scratch / f"logs{count}"], 1),
            }
            for name, (command, repeats) in peers.items():
                cost = measure(*command, cwd=scratch, times=repeats)
                assert server.take()[0] == 6 * count * repeats
                row(figures, name, *cost.cells(), f"{cost.wall / ours.wall:.2f}", f"{cost.cpu / ours.cpu:.2f}")
            if count == 64:
                before = size_of(lab.root / "runs")
                lab.evaluate()
                server.take()
                stored, logged = size_of(lab.root / "runs") - before, size_of(scratch / "logs64")
            shutil.rmtree(lab.root)

    ours, theirs = (measure(program, "--help", cwd=scratch, times=5) for program in (QVERDICT, INSPECT / "inspect"))
    heading("Measure", "qverdict", "Inspect AI", "Ratio")
    row(
        "Disk for one more run of the same 64",
        f"{stored / 1e6:.2f} MB",
        f"{logged / 1e6:.1f} MB",
        f"{logged / stored:.0f}",
    )
    row("`--help`", f"{ours.cpu:.2f} s", f"{theirs.cpu:.2f} s", f"{theirs.cpu / ours.cpu:.0f}")
