"""The built-in gates, with Qiskit's matrices, and the modifiers on any gate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from qiskit import qasm2, qasm3
from qiskit.circuit.library import CXGate, GlobalPhaseGate, IGate, UGate
from qiskit.quantum_info import Operator

from qverdict.programs import limits
from qverdict.programs.diagnostics import Code, Fault
from qverdict.programs.engine.circuit import Gate


@dataclass(frozen=True)
class Definition:
    parameters: int
    qubits: int
    expand: Callable[[Sequence[float], Sequence[int]], list[Gate]]


def _from_qiskit(constructor: Callable[..., Any], parameters: int, qubits: int) -> Definition:
    return Definition(parameters, qubits, lambda angles, on: [Gate(Operator(constructor(*angles)), tuple(on))])


def _library(entries: Sequence[Any]) -> dict[str, Definition]:
    return {entry.name: _from_qiskit(entry.constructor, entry.num_params, entry.num_qubits) for entry in entries}


BUILT_IN = {
    "U": _from_qiskit(UGate, 3, 1),
    "CX": _from_qiskit(CXGate, 0, 2),
    "gphase": _from_qiskit(GlobalPhaseGate, 1, 0),
}
# These two are tables in memory. No file is ever opened for an `include`.
LIBRARIES = {
    "stdgates.inc": _library(qasm3.STDGATES_INC_GATES),
    "qelib1.inc": _library([entry for entry in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if entry.name != "delay"])
    | {"u0": _from_qiskit(lambda _cycles: IGate(), 1, 1)},
}


def controlled(gates: list[Gate], qubits: Sequence[int], value: bool) -> list[Gate]:
    added = tuple((qubit, value) for qubit in qubits)
    return [replace(gate, controls=added + gate.controls) for gate in gates]


def inverted(gates: list[Gate]) -> list[Gate]:
    return [replace(gate, operator=gate.operator.adjoint()) for gate in reversed(gates)]


def powered(gates: list[Gate], exponent: float) -> list[Gate]:
    qubits = sorted({qubit for gate in gates for qubit in gate.qubits})
    check_width(len(qubits))
    power = product(gates, qubits).power(int(exponent) if exponent == int(exponent) else exponent)
    # Rounding grows with the exponent, and a matrix that is not unitary could pass for any other.
    if not power.is_unitary(atol=1e-9, rtol=0):
        raise Fault(Code.MISUSE, "This power is too large to work out exactly.")
    return [Gate(power, tuple(qubits))]


def check_width(qubits: int) -> None:
    if qubits > limits.MATRIX_QUBITS:
        raise Fault(Code.TOO_WIDE, f"One gate acts on {qubits} qubits, over the limit of {limits.MATRIX_QUBITS}.")


def full_operator(gate: Gate) -> Operator:
    """Over `gate.qubits`, with the first as the least significant, as Qiskit orders them."""
    if not gate.controls:
        return gate.operator
    span = 2 ** len(gate.controls)
    active = sum(value << at for at, (_, value) in enumerate(gate.controls))
    matrix = np.eye(span * len(gate.operator.data), dtype=complex)
    matrix[active::span, active::span] = gate.operator.data
    return Operator(matrix)


def product(gates: Sequence[Gate], qubits: Sequence[int]) -> Operator:
    total = Operator(np.eye(2 ** len(qubits)))
    for gate in gates:
        if gate.qubits:
            total = total.compose(full_operator(gate), [qubits.index(qubit) for qubit in gate.qubits])
        else:
            total = total * gate.operator.data[0, 0]
    return total
