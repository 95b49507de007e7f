"""A lab's workspace, built night by night with qverdict's own commands. Its figures and answers are simulated."""

import io
import json
import random
import shutil
from datetime import date, timedelta

import h5py
import numpy as np

from benchmarks import PROJECT
from benchmarks.lab_figures import figure, stand_in
from qverdict.core.files import write_whole
from support.lab import Lab
from support.lab_folders import ufloat

QUBITS, CHIP = 64, "chip"
TASKS = ["CheckT1", *(f"CheckDecay{number}" for number in range(1, 20))]
_FIRST_NIGHT = date(2026, 9, 1)
_DRAFTS_IN_30_NIGHTS = 100


def task_file(task):
    return f"knowledge/one_qubit_coarse/{task}/task.md"


class NightlyLab(Lab):
    """Each night measures 20 tasks on 64 qubits, into a Quantify data folder beside the workspace."""

    @classmethod
    def opened(cls, root, server):
        """The one that is there, else a new one."""
        lab = cls(root, server)
        if not root.exists():
            root.mkdir(parents=True)
            lab.git("init")
            # Figures do not shrink, and trying would take much of the time of building.
            lab.git("config", "core.looseCompression", "0")
            for task in TASKS:
                shutil.copytree((PROJECT / task_file("CheckT1")).parent, (root / task_file(task)).parent)
                lab.edit(task_file(task), "CheckT1", task)
            places = "".join(f"  {qubit}: {{row: {qubit // 8}, col: {qubit % 8}}}\n" for qubit in range(QUBITS))
            lab.write(f"task_results/{CHIP}/topology.yaml", f"qubits:\n{places}")
        protocols = ", ".join(f'{task}Analysis = "{task}"' for task in TASKS)
        lab.configure(f"protocols = {{{protocols}}}", revision="1")
        if lab.git("status", "--porcelain", "qverdict.toml"):
            lab.commit("Set up")
        return lab

    @property
    def data(self):
        return self.root.with_name("data")

    @property
    def nights(self):
        return len(list(self.data.glob("2*")))

    def live_until(self, nights):
        while self.nights < nights:
            self.live_a_night(figure if nights - self.nights <= 2 else stand_in)

    def live_a_night(self, draw):
        self.run("import", "quantify", self.measure(draw))
        self.commit("Add a night")
        # Most mornings ask only for the status.
        questions = "status" if self.nights % 10 else "all"
        self.work(self.json("evaluate", "--all", "--questions", questions, "--yes"))

    def measure(self, draw=figure):
        """Saves one more night, and gives its folder."""
        night, dataset = self.nights, _dataset()
        day, rng = f"{_FIRST_NIGHT + timedelta(night):%Y%m%d}", random.Random(night)
        for at, task in enumerate(TASKS):
            for qubit in range(QUBITS):
                number = (night * len(TASKS) + at) * QUBITS + qubit
                folder = self.data / day / f"{day}-01{at:02}00-{qubit:03}-{number:06x}-{task} q{qubit}"
                fitted = {"fit_success": True, "T1": ufloat(rng.gauss(5e-5, 4e-6), 9e-7), "offset": rng.gauss(0, 0.01)}
                write_whole(folder / "dataset.hdf5", dataset)
                write_whole(folder / f"analysis_{task}Analysis/figs_mpl/fit.png", draw(number))
                (folder / f"analysis_{task}Analysis/quantities_of_interest.json").write_text(json.dumps(fitted))
        return self.data / day

    def work(self, runs):
        """The day after these runs: 40 verdicts, 20 labels, three or four drafts, and a trial of one."""
        night = self.nights
        rng = random.Random(night)
        for run in rng.sample(runs, 4):
            self.run("agree", run["id"], *rng.sample(range(QUBITS), 10))
        judged = [evaluation["result_id"] for run in runs for evaluation in run["evaluations"]]
        self.run("label", *rng.sample(judged, 20), "--status", "SUCCESS")
        for number in range(*(_DRAFTS_IN_30_NIGHTS * each // 30 for each in (night - 1, night))):
            self.draft(f"draft-{number}", TASKS[number % len(TASKS)])
        self.run("try", f"draft-{number}", "--yes")

    def draft(self, name, task):
        with self.branch(name):
            self.edit(task_file(task), "is clean but", f"is clean ({name}) but")


def _dataset():
    saved = io.BytesIO()
    with h5py.File(saved, "w") as dataset:
        dataset["x0"] = np.linspace(0, 3e-4, 151)
        dataset["x0"].attrs.update(units="s", long_name="Delay")
    return saved.getvalue()
