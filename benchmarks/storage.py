"""What 30 nights of one task on 64 qubits take to store, and what is left after `archive`."""

import json
import random
import re
import subprocess
from datetime import date, timedelta

from benchmarks import PROJECT
from benchmarks.lab_figures import drawn
from benchmarks.labs import new_lab
from benchmarks.measuring import heading, row, size_of
from support.lab import git
from support.model_server import ModelServer

_NIGHTS, _QUBITS, _NIGHTS_KEPT = 30, 64, 7
_FIRST = date(2026, 9, 1)
_WORDS = re.findall(r"[a-z]+", " ".join(path.read_text("utf-8") for path in sorted(PROJECT.glob("knowledge/*/*/*.md"))))
_SWEEP = {"time_range": {"value": [0, 300, 51], "value_type": "np.linspace", "unit": "μs"}, "shots": 1024}


def _reply(asked, rng):
    """As long as a large model's. The words are drawn at random, so that Git packs them no better than real prose."""

    def prose(words):
        return f"{' '.join(rng.choices(_WORDS, k=words)).capitalize()}, at {rng.uniform(5, 99):.1f} μs."

    axis = {"label": "Delay (μs)", "scale": "linear", "range": [0, 300]}
    reading = {"plot_type": "scatter", "x_axis": axis, "y_axis": axis, "main_features": prose(50)}
    return {
        "reading": f"```json\n{json.dumps(reading, indent=2, ensure_ascii=False)}\n```",
        "outcome": f"Classification: Expected behavior\nReason: {prose(60)}",
        "significance": prose(150),
        "fit": f"Assessment: Reliable\nReason: {prose(50)}",
        "parameters": json.dumps({"t1": round(rng.uniform(5, 99), 1)}),
        "status": f"Status: SUCCESS\nSuggested range: N/A\nNotes: {prose(50)}",
    }[asked.question]


def _night(lab, night):
    for qubit in range(_QUBITS):
        lab.add_result(
            qubit,
            drawn(night * _QUBITS + qubit),
            id=f"n{night}-q{qubit}",
            finished_at=f"{_FIRST + timedelta(night)}T03:00",
            run_parameters=_SWEEP,
            output_parameters={"t1": {"value": 50.5 + qubit, "unit": "μs"}},
        )
    lab.commit("Add a night")
    lab.run("evaluate", "--all", "--yes")
    lab.server.take()


def _packed_figures(lab):
    objects = (line.partition(" ") for line in lab.git("rev-list", "--objects", "--all").splitlines())
    blobs = "\n".join(blob for blob, _, path in objects if path.endswith(".png"))
    command = ["git", "cat-file", "--batch-check=%(objectsize:disk)"]
    return sum(map(int, subprocess.check_output(command, input=blobs, cwd=lab.root, text=True).split()))


def _sizes(lab, scratch):
    git(lab.root, "gc", "--quiet")
    git(lab.root, "clone", "--quiet", "--bare", "--depth=1", lab.root.as_uri(), scratch)
    objects = size_of(lab.root / "runs/objects")
    return {
        "`task_results/`": size_of(lab.root / "task_results"),
        "Figures in `runs/`": objects,
        "JSON in `runs/`": size_of(lab.root / "runs") - objects,
        "Git, packed": size_of(lab.root / ".git/objects"),
        "Of that, all but the figures": size_of(lab.root / ".git/objects") - _packed_figures(lab),
        "A clone without history, packed": size_of(scratch / "objects"),
    }


def run(scratch):
    rng = random.Random(1)
    with ModelServer() as server:
        server.script = lambda asked: _reply(asked, rng)
        lab = new_lab(scratch / "lab", server, 0, revision="1")
        for night in range(_NIGHTS):
            _night(lab, night)
    whole = _sizes(lab, scratch / "whole")
    lab.run("archive", "--before", _FIRST + timedelta(_NIGHTS - _NIGHTS_KEPT), "--yes")
    rest = _sizes(lab, scratch / "rest")
    heading("Part", f"{_NIGHTS} nights", "A result", f"{_NIGHTS_KEPT} nights left after `archive`")
    for name, size in whole.items():
        row(name, f"{size / 1e6:.1f} MB", f"{size / _NIGHTS / _QUBITS / 1e3:.1f} KB", f"{rest[name] / 1e6:.1f} MB")
