"""Runs a circuit exactly, with or without noise, by following every result that its measurements can give."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from math import sqrt

import numpy as np
from qiskit.quantum_info import DensityMatrix, Kraus, Operator, Statevector, SuperOp, pauli_basis

from qverdict.core import limits
from qverdict.programs.engine.circuit import Choice, Circuit, Gate, Measure, Operation, Reset, RuntimeValue, StoreBits
from qverdict.programs.engine.gates import full_operator
from qverdict.programs.engine.values import gather, scatter
from qverdict.programs.findings import Code, Fault
from qverdict.programs.jobs import Noise, Sampling

_IMPOSSIBLE = 1e-15
_KEEP = [Operator(np.diag([1, 0])), Operator(np.diag([0, 1]))]
_CLEAR = [_KEEP[0], Operator(np.array([[0, 1], [0, 0]]))]


@dataclass(frozen=True)
class Branch:
    """One way that the measurements went. The state is not normalised: its weight is the history's probability."""

    bits: int
    state: Statevector | DensityMatrix


@dataclass(frozen=True)
class Simulation:
    """The exact outcome of running a circuit."""

    histories: list[Branch]  # as they are before the final measurements
    distribution: dict[str, float]


def simulate(circuit: Circuit, noise: Noise | None = None) -> Simulation:
    if noise and circuit.qubits > limits.MATRIX_QUBITS:
        raise Fault(Code.TOO_LARGE_TO_RUN, f"A run with noise takes at most {limits.MATRIX_QUBITS} qubits.")
    start = (DensityMatrix if noise else Statevector).from_int(0, (2,) * circuit.qubits)
    body, final = circuit.parts
    histories = evolve([Branch(0, start)], body, noise)
    outcome_bits = circuit.outcome_bits
    if not outcome_bits:
        outcome_bits = tuple(range(circuit.qubits))
        final = [Measure(qubit, qubit) for qubit in outcome_bits]
    return Simulation(histories, _distribution(histories, final, outcome_bits, noise))


def evolve(histories: list[Branch], operations: Sequence[Operation], noise: Noise | None = None) -> list[Branch]:
    for operation in operations:
        histories = [after for history in histories for after in _step(history, operation, noise)]
        if noise and not isinstance(operation, Gate):
            histories = _merged(histories)
        if len(histories) > limits.HISTORIES:
            raise Fault(
                Code.TOO_LARGE_TO_RUN,
                f"The measurements and resets before the end can go more than {limits.HISTORIES} ways.",
            )
    return histories


def sample(distribution: dict[str, float], sampling: Sampling) -> dict[str, int]:
    """Draws shots with Python's generator and rounded weights, so that a seed gives the same counts anywhere."""
    outcomes = sorted(distribution)
    bounds = [round(bound, 12) for bound in accumulate(distribution[outcome] for outcome in outcomes)]
    generator = random.Random(sampling.seed)
    draws = np.searchsorted(bounds, [generator.random() * bounds[-1] for _ in range(sampling.shots)], side="right")
    return {outcomes[at]: count for at, count in sorted(Counter(draws.tolist()).items())}


def _step(history: Branch, operation: Operation, noise: Noise | None) -> list[Branch]:
    bits, state = history.bits, history.state
    match operation:
        case Gate():
            if not operation.qubits:
                return [history]
            state = state.evolve(full_operator(operation), operation.qubits)
            for channel, qubits in channels_after(operation.qubits, noise) if noise else []:
                state = state.evolve(channel, qubits)
            return [Branch(bits, state)]
        case Reset(qubit):
            return _possible([Branch(bits, state.evolve(clear, [qubit])) for clear in _CLEAR])
        case Measure(qubit, bit):
            places = () if bit is None else (bit,)
            misread = noise.readout if noise else 0
            return _possible(
                [
                    Branch(scatter(bits, places, value ^ flipped), state.evolve(keep, [qubit]) * chance)
                    for value, keep in enumerate(_KEEP)
                    for flipped, chance in enumerate((1 - misread, misread))
                    if chance
                ]
            )
        case StoreBits():
            return [Branch(scatter(bits, operation.bits, _computed(operation.value, bits, operation.line)), state)]
        case Choice():
            holds = _computed(operation.condition, bits, operation.line)
            return evolve([history], operation.then if holds else operation.otherwise, noise)


def _computed(value: RuntimeValue, bits: int, line: int | None) -> int:
    try:
        return int(value.compute(bits).value)
    except Fault as fault:
        fault.line = line
        raise


def _possible(histories: list[Branch]) -> list[Branch]:
    return [history for history in histories if history.state.probabilities().sum() > _IMPOSSIBLE]


def _merged(histories: list[Branch]) -> list[Branch]:
    """Adds up the density matrices of the branches that left the same bits."""
    states: dict[int, DensityMatrix] = {}
    for history in histories:
        states[history.bits] = states[history.bits] + history.state if history.bits in states else history.state
    return [Branch(bits, state) for bits, state in states.items()]


def _distribution(
    histories: list[Branch], final: list[Measure], outcome_bits: tuple[int, ...], noise: Noise | None
) -> dict[str, float]:
    sources = {measure.bit: measure.qubit for measure in final if measure.bit in outcome_bits}
    if misread := noise.readout if noise else 0:
        # Each reading of a qubit can be misread by itself, so all but the last are followed one by one.
        last = {qubit: bit for bit, qubit in sources.items()}
        earlier_readings = [Measure(qubit, bit) for bit, qubit in sources.items() if last[qubit] != bit]
        histories, sources = evolve(histories, earlier_readings, noise), {bit: qubit for qubit, bit in last.items()}
    qubits = sorted(set(sources.values()))
    # The places of the outcome that each measured qubit fills.
    masks = [sum(1 << at for at, bit in enumerate(outcome_bits) if sources.get(bit) == qubit) for qubit in qubits]
    filled = [0]
    for mask in masks:
        filled += [earlier | mask for earlier in filled]
    chances: dict[int, float] = defaultdict(float)
    for history in histories:
        kept = gather(history.bits, outcome_bits) & ~sum(masks)
        found = history.state.probabilities(qubits) if qubits else history.state.probabilities().sum(keepdims=True)
        for axis in range(len(qubits) if misread else 0):
            found = (1 - misread) * found + misread * found[np.arange(len(found)) ^ 1 << axis]
        for at in np.flatnonzero(found > _IMPOSSIBLE):
            chances[kept | filled[at]] += float(found[at])
    return {format(outcome, f"0{len(outcome_bits)}b"): chance for outcome, chance in chances.items()}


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
    """The channel that makes the qubits maximally mixed with this chance."""
    paulis = pauli_basis(qubits).to_matrix()
    kept = sqrt(1 - chance) * np.eye(2**qubits)
    return SuperOp(Kraus([kept, *(sqrt(chance / len(paulis)) * pauli for pauli in paulis)]))


@lru_cache
def _relaxation(decay: float, flip: float) -> SuperOp:
    damping = Kraus([np.diag([1, sqrt(1 - decay)]), np.array([[0, sqrt(decay)], [0, 0]])])
    dephasing = Kraus([sqrt(1 - flip) * np.eye(2), sqrt(flip) * np.diag([1, -1])])
    return SuperOp(damping).compose(dephasing)
