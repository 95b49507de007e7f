"""Times whole processes, and prints the figures as Markdown."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

QVERDICT = str(Path(sys.executable).with_name("qverdict"))
PEERS = Path(__file__).with_name("peers")

# A child's peak memory starts at its parent's, so a small process does the starting.
_LAUNCHER = """
import json, os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL).pid, 0)
wall, peak = time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(json.dumps([usage.ru_utime + usage.ru_stime, wall, peak]))
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True, order=True)
class Cost:
    cpu: float  # with its children's
    wall: float
    megabytes: float

    def cells(self):
        return f"{self.wall:.2f} s", f"{self.cpu:.2f} s", f"{self.megabytes:.0f} MB"


def measure(*command, cwd, times=1, before=lambda: None):
    """The run with the median CPU time. `before` is not timed."""
    costs = []
    for _ in range(times):
        before()
        done = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)], cwd=cwd, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stderr[-3000:]}")
        costs.append(Cost(*json.loads(done.stdout)))
    return sorted(costs)[times // 2]


def size_of(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())


def heading(*cells):
    print()
    row(*cells)
    print("|" + "---|" * len(cells))


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
