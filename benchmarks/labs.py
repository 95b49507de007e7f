"""Workspaces to measure in."""

import json
import shutil

from benchmarks import PROJECT
from benchmarks.lab_figures import USUAL, figure
from support.lab import Lab

TASK_FILE = "knowledge/one_qubit_coarse/CheckT1/task.md"


def new_lab(root, server, count, size=USUAL, **settings):
    root.mkdir()
    lab = Lab(root, server)
    lab.git("init")
    lab.configure(**settings)
    shutil.copytree(PROJECT / "knowledge", root / "knowledge")
    add_results(lab, count, size)
    lab.commit("Start")
    return lab


def add_results(lab, count, size):
    sweep = {"time_range": {"value": [0, 300, 51], "value_type": "np.linspace", "unit": "μs"}, "shots": 1024}
    for qubit in range(count):
        lab.add_result(
            qubit,
            figure(qubit, size),
            id=f"t1-q{qubit}",
            finished_at="2026-01-01",
            run_parameters=sweep,
            output_parameters={"t1": {"value": 50.5, "unit": "μs"}},
            label={"status": "SUCCESS"},
        )


def peer_job(lab, **settings):
    """A file that gives a peer the same figures, and the very prompts that qverdict sends for the first of them."""
    prompts = lab.json("preview", "CheckT1", "--target", "0")["prompts"].values()
    job = {
        "url": lab.server.url,
        "questions": [prompt.removeprefix("[figure]\n\n") for prompt in prompts],
        "figures": [str(path) for path in sorted(lab.root.glob("task_results/*/CheckT1/*/*.png"))],
        "max_tokens": 2048,
        **settings,
    }
    path = lab.root.with_suffix(".json")
    path.write_text(json.dumps(job))
    return path
