"""What is measured on each night, and what happens to the chip. Night 1 is its bring-up, when much is untuned."""

from sample import decays, house_rules, oscillations, spectra
from sample.experiment import Experiment
from sample.lattice import COUPLINGS, QUBITS, Qubits

NIGHTS = (1, 2, 3, 4, 5)
# In the order of a night, each with the nights on which it is run.
SCHEDULE = (
    (spectra.RESONATOR, (1, 3, 5)),
    (spectra.QUBIT, (1, 3, 5)),
    (oscillations.RABI, NIGHTS),
    (decays.T1, NIGHTS),
    (oscillations.RAMSEY, NIGHTS),
    (decays.T2_ECHO, NIGHTS),
    (decays.BENCHMARKING, (1, 2)),
    (oscillations.CROSS_RESONANCE, (1, 3, 5)),
    (house_rules.SECOND_LEVEL, (4, 5)),
)
# How often the task with house rules is run on each qubit on the day before the first night.
TUNING_ROUNDS = 15
LABELLED_ON_THE_LAST_NIGHT = ("CheckQubitSpectroscopy",)

# By qubit, the nights.
LEFT_OUT = {8: (5,)}
DRIVE_CUT = {11: (1, 2)}
READOUT_DEAD = {13: (5,)}

# By qubit and night, the relaxation that a two-level defect adds, per μs. It shortens T1, the echo and T2* together.
DEFECT_LOSS = {
    4: {2: 0.002, 3: 0.006, 4: 0.018, 5: 0.11},
    6: {2: 0.1, 3: 0.13, 4: 0.095, 5: 0.003},
    10: {2: 0.01, 3: 0.003},
    15: {2: 0.006, 3: 0.1, 4: 0.008},
}
# By qubit, per μs.
EXTRA_DEPHASING = {2: 0.06}
# By qubit, in GHz a night.
FREQUENCY_DRIFT = {3: -0.0009}

# The faults that show in one task only: its name, the target, the status and the nights.
FAULTS = (
    ("CheckResonatorSpectroscopy", (6,), "NONLINEAR_RESPONSE", (3,)),
    ("CheckRabi", (3,), "LOW_CONTRAST", (4,)),
    ("CheckRabi", (5,), "RAPID_DAMPING", (2,)),
    ("CheckT1", (9,), "NON_EXPONENTIAL_DECAY", (2, 3)),
    ("CheckT1", (1,), "WINDOW_TOO_SHORT", (2,)),
    ("CheckRamsey", (0,), "BEATING", (2, 3, 4, 5)),
    ("CheckT2Echo", (7,), "OSCILLATING_ECHO", (2, 3)),
    ("RandomizedBenchmarking", (5,), "COHERENT_ERRORS", (2,)),
    ("CheckT1EF", (6,), "SHORT_LIFETIME", (4,)),
    ("CheckT1EF", (4,), "SHORT_LIFETIME", (4, 5)),
    ("CheckT1EF", (10,), "HIGH_FLOOR", (5,)),
    ("CheckCrossResonance", (0, 1), "RAPID_DAMPING", (3, 5)),
)


def targets(experiment: Experiment, night: int) -> list[Qubits]:
    left_out = {qubit for qubit, nights in LEFT_OUT.items() if night in nights}
    if experiment is decays.BENCHMARKING and night > 1:
        # It has no gates to benchmark.
        left_out |= {qubit for qubit, nights in DRIVE_CUT.items() if night in nights}
    return [target for target in (COUPLINGS if experiment.is_coupling else QUBITS) if left_out.isdisjoint(target)]
