"""Gates: the built-in ones, their modifiers, and what a gate statement expands to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from openqasm3 import ast
from qiskit import qasm2, qasm3
from qiskit.circuit.library import CXGate, GlobalPhaseGate, IGate, UGate
from qiskit.quantum_info import Operator

from qverdict.core import limits
from qverdict.core.wording import counted
from qverdict.programs.engine.circuit import Gate
from qverdict.programs.engine.expressions import Expressions
from qverdict.programs.engine.values import real_number
from qverdict.programs.findings import Code, Fault

_CONTROLS = ("ctrl", "negctrl")


@dataclass(frozen=True)
class GateDefinition:
    """A gate's number of parameters and qubits, and what a call of it expands to."""

    parameters: int
    qubits: int
    expand: Callable[[Sequence[float], Sequence[int]], list[Gate]]


def _from_qiskit(constructor: Callable[..., Any], parameters: int, qubits: int) -> GateDefinition:
    return GateDefinition(parameters, qubits, lambda angles, on: [Gate(Operator(constructor(*angles)), tuple(on))])


def _library(entries: Sequence[Any]) -> dict[str, GateDefinition]:
    return {entry.name: _from_qiskit(entry.constructor, entry.num_params, entry.num_qubits) for entry in entries}


# Version 3 gives `U`, `u2` and `u3` other global phases than Qiskit does, which shows under `ctrl` and `pow`.
def _u(theta: float, phi: float, lam: float) -> Operator:
    return Operator(UGate(theta, phi, lam)) * np.exp(0.5j * theta)


def _u3(theta: float, phi: float, lam: float) -> Operator:
    return Operator(UGate(theta, phi, lam)) * np.exp(-0.5j * (phi + lam))


BUILT_IN = {
    "U": _from_qiskit(_u, 3, 1),
    "CX": _from_qiskit(CXGate, 0, 2),
    "gphase": _from_qiskit(GlobalPhaseGate, 1, 0),
}
# These two are tables in memory. No file is ever opened for an `include`.
LIBRARIES = {
    "stdgates.inc": _library(qasm3.STDGATES_INC_GATES)
    | {"u2": _from_qiskit(partial(_u3, np.pi / 2), 2, 1), "u3": _from_qiskit(_u3, 3, 1)},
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
    """A gate's matrix over `gate.qubits`, with the first as the least significant, as Qiskit orders them."""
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


def expand_call(
    node: ast.QuantumGate | ast.QuantumPhase, known: Mapping[str, GateDefinition], expressions: Expressions
) -> list[Gate]:
    is_phase = isinstance(node, ast.QuantumPhase)
    name, arguments = (
        (node.name.name, node.arguments) if isinstance(node, ast.QuantumGate) else ("gphase", [node.argument])
    )
    if name not in known:
        holders = [file for file, library in LIBRARIES.items() if name in library]
        cure = f'Add `include "{holders[0]}";`, or define it.' if holders else "Use a standard gate, or define it."
        raise Fault(Code.UNKNOWN_NAME, f"There is no gate `{name}`. {cure}")
    definition = known[name]
    expressions.check_duration(node.duration if isinstance(node, ast.QuantumGate) else None)
    angles = [real_number(expressions.value(argument)) for argument in arguments]
    modifiers = [(modifier.modifier.name, _amount(modifier, expressions)) for modifier in node.modifiers]
    controls = sum(int(amount) for kind, amount in modifiers if kind in _CONTROLS)
    # A phase may also name the qubits that it is global to.
    operands = [expressions.qubits(operand) for operand in node.qubits][: controls if is_phase else None]
    if (len(angles), len(operands)) != (definition.parameters, controls + definition.qubits):
        needs = f"{counted(definition.parameters, 'parameter')} and {counted(controls + definition.qubits, 'qubit')}"
        raise Fault(Code.MISUSE, f"`{name}` takes {needs} here, not {len(angles)} and {len(operands)}.")

    sizes = {len(operand) for operand in operands} - {1}
    if len(sizes) > 1:
        raise Fault(Code.MISUSE, f"The registers given to `{name}` differ in size.")
    expanded = []
    for at in range(max(sizes, default=1)):
        qubits = [operand[at % len(operand)] for operand in operands]
        _check_distinct(qubits, name)
        expanded += _modified(definition.expand(angles, qubits[controls:]), modifiers, qubits[:controls])
    for gate in expanded:
        _check_distinct(gate.qubits, name)
        check_width(len(gate.qubits))
    return expanded


def _amount(modifier: ast.QuantumGateModifier, expressions: Expressions) -> float:
    if modifier.modifier.name in _CONTROLS or modifier.argument is None:
        return expressions.size(modifier.argument)
    return real_number(expressions.value(modifier.argument))


def _modified(body: list[Gate], modifiers: list[tuple[str, float]], controls: list[int]) -> list[Gate]:
    """The modifier nearest to the gate applies first, and takes the last of the control qubits."""
    for kind, amount in reversed(modifiers):
        if kind in _CONTROLS:
            controls, taken = controls[: -int(amount)], controls[-int(amount) :]
            body = controlled(body, taken, kind == "ctrl")
        else:
            body = inverted(body) if kind == "inv" else powered(body, amount)
    return body


def _check_distinct(qubits: Sequence[int], name: str) -> None:
    if len(set(qubits)) < len(qubits):
        raise Fault(Code.MISUSE, f"`{name}` is given the same qubit twice.")
