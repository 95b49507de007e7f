"""The learned judge on 64 new figures with 200 labels, beside PyTorch. It needs the weights."""

import shutil
import subprocess
import sys

from benchmarks import PROJECT
from benchmarks.measuring import QVERDICT, heading, measure, row
from benchmarks.other_plots import OTHER_KINDS
from benchmarks.simulated_plots import statuses_of
from qverdict.learned.weights import weights_path
from support.lab import Lab

TORCH = PROJECT / ".venv/torch/bin"
PEER = PROJECT / "benchmarks/peers/with_torch.py"


def taught_lab(root):
    """The features of its 200 labelled figures are cached, and those of its 64 newest are not."""
    root.mkdir()
    lab, task = Lab(root, None), OTHER_KINDS[0]
    lab.git("init")
    lab.write("qverdict.toml", "")
    labels = [(status, seed) for status in statuses_of(task) for seed in range(100 if status == "SUCCESS" else 25)]
    for at, (status, seed) in enumerate(labels):
        lab.add_result(at % 64, task.plot(status, 1000 + seed), id=f"old{at}", label={"status": status})
    lab.commit()
    lab.evaluate("--model", "learned", "--labelled")
    for qubit in range(64):
        lab.add_result(qubit, task.plot("SUCCESS", qubit), id=f"new{qubit}", finished_at="2027-01-01")
    lab.commit()
    return lab


def run(scratch):
    if not TORCH.exists():
        subprocess.run([sys.executable, "-m", "venv", TORCH.parent], check=True)
        subprocess.run([TORCH / "pip", "install", "--quiet", "torch", "transformers", "pillow"], check=True)
    lab, copy = taught_lab(scratch / "lab"), scratch / "copy"

    def afresh():
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(lab.root, copy)

    evaluate = (QVERDICT, "evaluate", "CheckT1", "--model", "learned", "--yes")
    peer = (TORCH / "python", PEER, weights_path().parent)
    new = sorted(lab.root.glob("task_results/*/*/new*/*.png"))
    heading("64 new figures, 200 labels", "Wall", "CPU", "Peak memory")
    row("`evaluate --model learned`", *measure(*evaluate, cwd=copy, before=afresh).cells())
    row("The same again", *measure(*evaluate, cwd=copy).cells())
    row("PyTorch, the features alone", *measure(*peer, *new, cwd=scratch).cells())
    row("The same on one thread", *measure("env", "OMP_NUM_THREADS=1", *peer, *new, cwd=scratch).cells())
    row("PyTorch, with no figure", *measure(*peer, cwd=scratch).cells())
