"""Holds a circuit to an intent. Each kind of intent comes down to a fidelity, taken without noise."""

import numpy as np
from qiskit.quantum_info import Statevector, hellinger_fidelity, random_statevector, state_fidelity

from qverdict.core import limits
from qverdict.core.wording import counted
from qverdict.programs.engine.circuit import Circuit, Gate, StoreBits
from qverdict.programs.engine.gates import product
from qverdict.programs.engine.simulation import Branch, Simulation, evolve
from qverdict.programs.engine.statements import read_circuit
from qverdict.programs.findings import Fault, IntentCheck, Level
from qverdict.programs.jobs import Intent

# An angle that is right to four decimal places passes. One that is off by 0.001 does not.
_TOLERANCE = 1e-8
_TRIAL_STATES = 3


def judge(intent: Intent, circuit: Circuit, ideal: Simulation, noisy: Simulation | None) -> IntentCheck:
    if intent.equals:
        return _judge_equality(intent.equals, circuit)
    if intent.distribution and not circuit.outcome_bits:
        return _unchecked(intent.kind, "The program measures nothing into bits.")
    width, noun = (len(circuit.outcome_bits), "bit") if intent.distribution else (circuit.qubits, "qubit")
    if width != intent.width:
        return _unchecked(intent.kind, f"The program has {counted(width, noun)}, and the intent {intent.width}.")
    fidelity_of = _distribution_fidelity if intent.distribution else _state_fidelity
    under_noise = round(fidelity_of(intent, noisy), 9) if noisy else None
    return _decided(intent.kind, fidelity_of(intent, ideal), "proof", under_noise)


def _distribution_fidelity(intent: Intent, simulation: Simulation) -> float:
    wanted = {outcome: chance.real for outcome, chance in intent.numbers().items()}
    return float(hellinger_fidelity(wanted, simulation.distribution))


def _state_fidelity(intent: Intent, simulation: Simulation) -> float:
    amplitudes = np.zeros(2**intent.width, dtype=complex)
    for bits, amplitude in intent.numbers().items():
        amplitudes[int(bits, 2)] = amplitude
    wanted = Statevector(amplitudes / np.linalg.norm(amplitudes))
    overlap = sum(state_fidelity(wanted, history.state, validate=False) for history in simulation.histories)
    return float(overlap / sum(history.state.probabilities().sum() for history in simulation.histories))


def _judge_equality(program: str, circuit: Circuit) -> IntentCheck:
    try:
        target = read_circuit(program)
    except Fault as fault:
        return _unchecked("equals", f"The program to equal does not read: its {fault.diagnostic()}")
    ours, theirs = _gates(circuit), _gates(target)
    if ours is None or theirs is None:
        whose = "The program" if ours is None else "The program to equal"
        return _unchecked("equals", f"{whose} is not unitary: it measures, resets or branches before its end.")
    if circuit.qubits != target.qubits:
        return _unchecked(
            "equals", f"The program has {counted(circuit.qubits, 'qubit')}, and the intent {target.qubits}."
        )
    if circuit.qubits <= limits.MATRIX_QUBITS:
        matrices = [product(gates, range(circuit.qubits)).data for gates in (ours, theirs)]
        return _decided("equals", _overlap(*matrices), "proof")
    fidelities = []
    for seed in range(_TRIAL_STATES):
        start = [Branch(0, random_statevector((2,) * circuit.qubits, seed=seed))]
        fidelities.append(_overlap(*(evolve(start, gates)[0].state.data for gates in (ours, theirs))))
    # One state on which they differ settles it. A few on which they agree do not.
    return _decided("equals", min(fidelities), "evidence" if min(fidelities) >= 1 - _TOLERANCE else "proof")


def _gates(circuit: Circuit) -> list[Gate] | None:
    body = [operation for operation in circuit.parts[0] if not isinstance(operation, StoreBits)]
    gates = [operation for operation in body if isinstance(operation, Gate)]
    return gates if len(gates) == len(body) else None


def _overlap(left: np.ndarray, right: np.ndarray) -> float:
    """The fidelity of two arrays: 1 just where they are equal up to a global phase."""
    return float(abs(np.vdot(left, right)) ** 2 / (np.vdot(left, left) * np.vdot(right, right)).real)


def _decided(kind: str, fidelity: float, level: Level, under_noise: float | None = None) -> IntentCheck:
    holds = fidelity >= 1 - _TOLERANCE
    subject = {"distribution": "outcome distribution", "state": "state prepared", "equals": "unitary"}[kind]
    statement = f"The {subject} is {'the' if holds else 'not the'} one intended"
    if level == "evidence":
        statement += f", on {_TRIAL_STATES} random states"
    statement += "." if holds else f": its fidelity is {fidelity:.9f}."
    return IntentCheck(kind, level, holds, statement, round(fidelity, 9), under_noise)


def _unchecked(kind: str, statement: str) -> IntentCheck:
    return IntentCheck(kind, "executed", False, statement)
