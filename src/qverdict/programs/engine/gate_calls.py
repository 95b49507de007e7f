"""One gate statement to gates: its arguments, its modifiers, and its spread over whole registers."""

from collections.abc import Mapping, Sequence

from openqasm3 import ast

from qverdict.programs.diagnostics import Code, Fault
from qverdict.programs.engine import gates
from qverdict.programs.engine.circuit import Gate
from qverdict.programs.engine.expressions import Expressions
from qverdict.programs.engine.gates import Definition
from qverdict.programs.engine.values import number
from qverdict.wording import counted

_CONTROLS = ("ctrl", "negctrl")


def expand_call(
    node: ast.QuantumGate | ast.QuantumPhase, known: Mapping[str, Definition], expressions: Expressions
) -> list[Gate]:
    is_phase = isinstance(node, ast.QuantumPhase)
    name, arguments = (
        (node.name.name, node.arguments) if isinstance(node, ast.QuantumGate) else ("gphase", [node.argument])
    )
    if name not in known:
        holders = [file for file, library in gates.LIBRARIES.items() if name in library]
        cure = f'Add `include "{holders[0]}";`, or define it.' if holders else "Use a standard gate, or define it."
        raise Fault(Code.UNKNOWN_NAME, f"There is no gate `{name}`. {cure}")
    definition = known[name]
    angles = [float(number(expressions.value(argument))) for argument in arguments]
    modifiers = [(modifier.modifier.name, _amount(modifier, expressions)) for modifier in node.modifiers]
    controls = sum(int(amount) for kind, amount in modifiers if kind in _CONTROLS)
    # A phase may also name the qubits that it is global to.
    operands = [expressions.qubits(operand) for operand in (node.qubits[:controls] if is_phase else node.qubits)]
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
        gates.check_width(len(gate.qubits))
    return expanded


def _amount(modifier: ast.QuantumGateModifier, expressions: Expressions) -> float:
    if modifier.modifier.name in _CONTROLS or modifier.argument is None:
        return expressions.size(modifier.argument)
    return number(expressions.value(modifier.argument))


def _modified(body: list[Gate], modifiers: list[tuple[str, float]], controls: list[int]) -> list[Gate]:
    """The modifier nearest to the gate applies first, and takes the last of the control qubits."""
    for kind, amount in reversed(modifiers):
        if kind in _CONTROLS:
            controls, taken = controls[: -int(amount)], controls[-int(amount) :]
            body = gates.controlled(body, taken, kind == "ctrl")
        else:
            body = gates.inverted(body) if kind == "inv" else gates.powered(body, amount)
    return body


def _check_distinct(qubits: Sequence[int], name: str) -> None:
    if len(set(qubits)) < len(qubits):
        raise Fault(Code.MISUSE, f"`{name}` is given the same qubit twice.")
