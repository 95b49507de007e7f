"""qverdict's own cost, against a server that answers at once."""

import shutil
import subprocess
import sys
from functools import partial

from benchmarks import PROJECT
from benchmarks.labs import new_lab, peer_job
from benchmarks.measuring import QVERDICT, heading, measure, row, size_of
from benchmarks.server import serving

PEERS = PROJECT / "benchmarks/peers"
INSPECT = PROJECT / ".venv/inspect/bin"


def run(scratch):
    if not (INSPECT / "inspect").exists():
        subprocess.run([sys.executable, "-m", "venv", INSPECT.parent], check=True)
        subprocess.run([INSPECT / "pip", "install", "--quiet", "inspect-ai", "openai"], check=True)
    print("Inspect AI", subprocess.check_output([INSPECT / "inspect", "--version"], text=True))
    heading("Figures", "Tool", "Wall", "CPU", "Peak memory", "Its wall ÷ ours", "Our CPU ÷ its")
    with serving() as server:
        for count, times in ((64, 5), (640, 3), (6400, 1)):
            lab = new_lab(scratch / f"lab{count}", server, count)
            job, start = peer_job(lab), lab.git("rev-parse", "HEAD")
            # Each time is a first run, which has every figure still to store.
            undo = partial(lab.git, "reset", "--hard", start)
            ours = measure(QVERDICT, "evaluate", "CheckT1", "--yes", cwd=lab.root, times=times, before=undo)
            assert server.take()[0] == 6 * count * times
            row(count, "qverdict", *ours.cells(), "", "")
            peers = {
                "baseline script": ([sys.executable, PEERS / "baseline.py", job], times),
                "`http.client` floor": ([sys.executable, PEERS / "floor.py", job], times),
                "Inspect AI": ([INSPECT / "python", PEERS / "with_inspect.py", job, scratch / f"logs{count}"], 1),
            }
            for name, (command, repeats) in peers.items() if count < 6400 else ():
                cost = measure(*command, cwd=scratch, times=repeats)
                assert server.take()[0] == 6 * count * repeats
                row(count, name, *cost.cells(), f"{cost.wall / ours.wall:.1f}", f"{ours.cpu / cost.cpu:.2f}")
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
    row("`--help`", f"{ours.wall:.2f} s", f"{theirs.wall:.2f} s", f"{theirs.wall / ours.wall:.0f}")
