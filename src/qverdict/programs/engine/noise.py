"""The channels that follow each gate in a noisy run."""

from functools import lru_cache
from itertools import pairwise
from math import sqrt

import numpy as np
from qiskit.quantum_info import Kraus, SuperOp, pauli_basis

from qverdict.programs.jobs import Noise


def channels_after(qubits: list[int], noise: Noise) -> list[tuple[SuperOp, list[int]]]:
    if len(qubits) == 1:
        channels = [(_depolarizing(noise.depolarizing_1q, 1), qubits)]
    else:
        channels = [(_depolarizing(noise.depolarizing_2q, 2), list(pair)) for pair in pairwise(qubits)]
    if noise.amplitude_damping or noise.dephasing:
        channels += [(_relaxation(noise.amplitude_damping, noise.dephasing), [qubit]) for qubit in qubits]
    return channels


@lru_cache
def _depolarizing(chance: float, qubits: int) -> SuperOp:
    """With this chance, the qubits become maximally mixed."""
    paulis = pauli_basis(qubits).to_matrix()
    kept = sqrt(1 - chance) * np.eye(2**qubits)
    return SuperOp(Kraus([kept, *(sqrt(chance / len(paulis)) * pauli for pauli in paulis)]))


@lru_cache
def _relaxation(decay: float, flip: float) -> SuperOp:
    damping = Kraus([np.diag([1, sqrt(1 - decay)]), np.array([[0, sqrt(decay)], [0, 0]])])
    dephasing = Kraus([sqrt(1 - flip) * np.eye(2), sqrt(flip) * np.diag([1, -1])])
    return SuperOp(damping).compose(dephasing)
