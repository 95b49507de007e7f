"""The simulated chip from night to night: each target's true parameters, and the status that they lead to."""

from collections import defaultdict

import numpy as np

from sample import story
from sample.experiment import HEALTHY, Experiment, Physics
from sample.lattice import Qubits

# From one night to the next, as a share of the value.
_SCATTER = {
    "t1": 0.05,
    "t2_echo": 0.05,
    "t2_star": 0.06,
    "error_per_clifford": 0.08,
    "rabi_frequency": 0.004,
    "ramsey_frequency": 0.02,
    "zx_rate": 0.01,
    "qubit_frequency": 2e-5,
    "resonator_frequency": 3e-6,
}
# By task: the parameter, the limit in μs that its task.md states, and the status under that limit.
_LIMITS = {
    "CheckT1": ("t1", 20, "SHORT_T1"),
    "CheckT2Echo": ("t2_echo", 20, "SHORT_T2"),
    "CheckRamsey": ("t2_star", 5, "FAST_DEPHASING"),
}


class Device:
    """A chip whose parameters are drawn as it is first measured, and carry over from then on."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._first: dict[Qubits, Physics] = defaultdict(dict)

    def physics(self, target: Qubits, night: int) -> Physics:
        if night == 1:
            return self._first[target]
        rng = np.random.default_rng([self._seed, night, len(target), *target])
        tonight = {name: value * rng.normal(1, _SCATTER.get(name, 0)) for name, value in self._tuned(target).items()}
        if len(target) == 1:
            _disturb(tonight, target[0], night)
        return tonight

    def statuses(self, experiment: Experiment, night: int, rng: np.random.Generator) -> dict[Qubits, str]:
        if night == 1:
            return _bring_up(experiment, rng)
        return {target: self._status(experiment, target, night) for target in story.targets(experiment, night)}

    def _tuned(self, target: Qubits) -> Physics:
        """The first night's parameters, with healthy ones in place of those that a fault had spoilt."""
        rng = np.random.default_rng([self._seed, 0, len(target), *target])
        tuned = dict(self._first[target])
        for name, (low, high) in HEALTHY.items():
            if name in tuned and not low <= tuned[name] <= high:
                tuned[name] = rng.uniform(low, high)
        return tuned

    def _status(self, experiment: Experiment, target: Qubits, night: int) -> str:
        if silent := _silent_status(experiment, target, night):
            return silent
        for task, faulty, status, nights in story.FAULTS:
            if (task, faulty) == (experiment.task, target) and night in nights:
                return status
        if experiment.task in _LIMITS:
            parameter, limit, status = _LIMITS[experiment.task]
            if self.physics(target, night)[parameter] < limit:
                return status
        return "SUCCESS"


def _disturb(physics: Physics, qubit: int, night: int) -> None:
    loss = story.DEFECT_LOSS.get(qubit, {}).get(night, 0)
    decoherence = loss / 2 + story.EXTRA_DEPHASING.get(qubit, 0)
    physics["t1"] = 1 / (1 / physics["t1"] + loss)
    physics["t2_echo"] = min(1 / (1 / physics["t2_echo"] + decoherence), 2 * physics["t1"])
    physics["t2_star"] = min(1 / (1 / physics["t2_star"] + decoherence), physics["t2_echo"])
    physics["qubit_frequency"] += story.FREQUENCY_DRIFT.get(qubit, 0) * (night - 1)


def _silent_status(experiment: Experiment, target: Qubits, night: int) -> str | None:
    """The task's status for seeing nothing, if a dead line leaves nothing to see."""
    # Of a coupling, only the target qubit is read.
    if night in story.READOUT_DEAD.get(target[-1], ()):
        silent = {"NO_SIGNAL", "NO_PEAK", "NO_DIP"}
    elif any(night in story.DRIVE_CUT.get(qubit, ()) for qubit in target):
        silent = {"NO_SIGNAL", "NO_PEAK"}
    else:
        return None
    return next((status for status in experiment.modes if status in silent), None)


def _bring_up(experiment: Experiment, rng: np.random.Generator) -> dict[Qubits, str]:
    """Every failure at least once, and a little over half of the chip good."""
    silent = {target: _silent_status(experiment, target, 1) for target in story.targets(experiment, 1)}
    free = list(silent.values()).count(None)
    bad = (3 * [status for status in list(experiment.modes)[1:] if status not in silent.values()])[: free * 2 // 5]
    drawn = iter(rng.permutation(bad + ["SUCCESS"] * (free - len(bad))))
    return {target: status or str(next(drawn)) for target, status in silent.items()}
