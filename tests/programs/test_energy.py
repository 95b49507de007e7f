"""Energy, from a RAPL tree laid out here and from a stand-in for NVIDIA's driver."""

import json
import os
import sys
import time
from types import SimpleNamespace

import psutil
import pynvml
import pytest

from qverdict.programs import energy
from qverdict.programs.energy import EnergyMeter
from qverdict.programs.task_sets import load_tasks
from support.lab import Lab

RANGE = 262_143_328_850


class Tree:
    def __init__(self, root):
        self.root = root
        self.zones = {"intel-rapl:0": "package-0", "intel-rapl:1": "package-1", "intel-rapl:0:0": "core"}
        self.zones |= {"intel-rapl:2": "psys", "intel-rapl-mmio:0": "package-0"}
        for zone, name in self.zones.items():
            (root / zone).mkdir(parents=True)
            for file, value in {"name": name, "max_energy_range_uj": RANGE, "energy_uj": RANGE - 10**6}.items():
                (root / zone / file).write_text(f"{value}\n")

    def spend(self, joules):
        """In every zone."""
        for zone in self.zones:
            counter, next_value = self.root / zone / "energy_uj", self.root / zone / "next"
            next_value.write_text(f"{(int(counter.read_text()) + joules * 10**6) % RANGE}\n")
            next_value.replace(counter)


@pytest.fixture(autouse=True)
def no_counters(monkeypatch, tmp_path):
    def no_driver():
        raise pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)

    monkeypatch.setattr(energy, "POWERCAP", tmp_path / "powercap")
    monkeypatch.setattr(pynvml, "nvmlInit", no_driver)


@pytest.fixture
def tree(tmp_path):
    if sys.platform == "win32":
        pytest.skip("a zone's name holds a colon")
    return Tree(tmp_path / "powercap")


@pytest.fixture
def work(monkeypatch):
    """Each call is a second of this process's time, and four of the machine's."""
    done = []
    monkeypatch.setattr(psutil.Process, "children", lambda self, recursive: [])
    monkeypatch.setattr(psutil, "cpu_times", lambda: SimpleNamespace(user=3 * len(done), system=len(done), idle=99))
    real = psutil.Process.cpu_times
    monkeypatch.setattr(
        psutil.Process, "cpu_times", lambda self: (len(done), 0) if self.pid == os.getpid() else real(self)
    )
    return lambda: done.append(1)


def measured(action):
    counting = EnergyMeter(os.getpid())
    with counting.measuring():
        action()
    return counting.result()


def test_only_packages_are_added_up_and_a_wrap_is_no_loss(tree):
    packages = energy.RaplPackages(tree.root)
    tree.spend(5)
    assert int((tree.root / "intel-rapl:0/energy_uj").read_text()) == 4 * 10**6
    assert packages.take_joules() == 10
    tree.spend(7)
    assert packages.take_joules() == 14


def test_a_run_reports_the_servers_share_per_solved_task(tree, work, tmp_path, server):
    plus = load_tasks(None).tasks[0]

    def answer(asked):
        tree.spend(6)
        work()
        return plus.job.qasm if asked.parts.startswith(plus.ask) else "No."

    server.script, server.pages["/v1/models"] = answer, {"data": [{"id": "m"}]}
    shown = Lab(tmp_path).run("programs", "run", "--model", server.url, "--energy-pid", os.getpid(), "--out", "r.json")
    report = json.loads((tmp_path / "r.json").read_text("utf-8"))
    assert report["totals"]["joules_per_solved"] == pytest.approx(report["totals"]["tasks"] * 2 * 6 / 4, abs=3)
    assert report["energy"]["method"].startswith("RAPL")
    assert "J per solved task, by RAPL" in shown.stdout


def test_energy_between_answers_is_left_out(tree, work):
    counting = EnergyMeter(os.getpid())
    for _ in range(2):
        tree.spend(1000)
        work()
        with counting.measuring():
            tree.spend(2)
            work()
    assert counting.result().joules == 2


def test_a_long_answer_is_sampled_so_that_no_wrap_is_missed(tree, monkeypatch):
    monkeypatch.setattr(energy, "_SAMPLE_SECONDS", 0.01)
    taken = []
    monkeypatch.setattr(energy.Rapl, "take", lambda self: taken.append(1) or (1, 1))

    def wait_for_samples():
        deadline = time.monotonic() + 10
        while len(taken) < 5 and time.monotonic() < deadline:
            time.sleep(0.01)

    assert measured(wait_for_samples).joules >= 4


def test_with_no_counter_there_is_a_reason_and_no_figure(work):
    energy = measured(work)
    assert (energy.joules, energy.method) == (None, None)
    assert "holds no RAPL counter" in energy.reason
    assert "NVML cannot be read" in energy.reason


def test_a_counter_that_stands_still_or_fails_gives_no_figure(tree, work):
    still, idle = measured(work), measured(lambda: tree.spend(3))
    failed = measured((tree.root / "intel-rapl:1/energy_uj").unlink)
    assert (still.joules, idle.joules, failed.joules) == (None, None, None)
    assert "the RAPL counter did not move" in still.reason
    assert "RAPL saw no work by the process" in idle.reason
    assert "energy_uj cannot be read" in failed.reason


def test_each_gpu_is_shared_out_by_utilisation(monkeypatch):
    ours, other = os.getpid(), 1
    use = [{ours: 5}, {ours: 20, other: 60}, {other: 90}]
    spent = []

    def processes(device, since=None):
        return [SimpleNamespace(pid=pid, smUtil=percent) for pid, percent in use[device].items()]

    for name, function in {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetCount": lambda: len(use),
        "nvmlDeviceGetHandleByIndex": lambda index: index,
        "nvmlDeviceGetTotalEnergyConsumption": lambda device: 7_000 + sum(spent),
        "nvmlDeviceGetComputeRunningProcesses": processes,
        "nvmlDeviceGetProcessUtilization": processes,
    }.items():
        monkeypatch.setattr(pynvml, name, function)
    energy = measured(lambda: spent.append(100_000))
    assert (energy.joules, energy.method[:4]) == (100 + 25 + 0, "NVML")
