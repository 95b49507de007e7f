"""A program with its loops, calls and constants worked out: only what depends on a measurement is left open."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from qiskit.quantum_info import Operator

from qverdict.core.wording import counted
from qverdict.programs.engine.scalars import Scalar


@dataclass(frozen=True)
class RuntimeValue:
    """A value that is known only while the program runs."""

    compute: Callable[[int], Scalar]  # from all the bits, with bit n at place n
    reads: frozenset[int]


@dataclass(frozen=True)
class Gate:
    """A unitary on some qubits, perhaps under control of others."""

    operator: Operator
    targets: tuple[int, ...]  # none for a global phase
    controls: tuple[tuple[int, bool], ...] = ()  # a qubit, and the value on which the gate acts

    @property
    def qubits(self) -> list[int]:
        return [*(qubit for qubit, _ in self.controls), *self.targets]


@dataclass(frozen=True)
class Measure:
    """A measurement of one qubit, into a bit or into nothing."""

    qubit: int
    bit: int | None


@dataclass(frozen=True)
class Reset:
    """A reset of one qubit to zero."""

    qubit: int


@dataclass(frozen=True)
class StoreBits:
    """An assignment of a value to some bits."""

    bits: tuple[int, ...]
    value: RuntimeValue
    line: int | None


@dataclass(frozen=True)
class Choice:
    """An `if` whose condition depends on measured bits."""

    condition: RuntimeValue
    then: Sequence["Operation"]
    otherwise: Sequence["Operation"]
    line: int | None


Operation = Gate | Measure | Reset | StoreBits | Choice


@dataclass(frozen=True)
class Circuit:
    """A program's operations, in order."""

    qubits: int
    outcome_bits: tuple[int, ...]  # of the global registers that are measured into, in the order declared
    operations: Sequence[Operation]

    @cached_property
    def parts(self) -> tuple[list[Operation], list[Measure]]:
        """The body, and the final measurements: those whose qubit and bit the body has no later use for."""
        body: list[Operation] = []
        final: list[Measure] = []
        qubits: set[int] = set()
        bits: set[int] = set()
        for operation in reversed(self.operations):
            if isinstance(operation, Measure) and operation.qubit not in qubits and operation.bit not in bits:
                final.append(operation)
            else:
                body.append(operation)
                _note_use(operation, qubits, bits)
        return _without_idle_resets(body[::-1]), final[::-1]

    @property
    def summary(self) -> str:
        kinds = [type(operation) for operation in _flattened(self.operations)]
        sizes = {"qubit": self.qubits, "gate": kinds.count(Gate), "measurement": kinds.count(Measure)}
        return ", ".join(counted(size, noun) for noun, size in sizes.items())


def _flattened(operations: Sequence[Operation]) -> list[Operation]:
    flat: list[Operation] = []
    for operation in operations:
        flat += _flattened([*operation.then, *operation.otherwise]) if isinstance(operation, Choice) else [operation]
    return flat


def _note_use(operation: Operation, qubits: set[int], bits: set[int]) -> None:
    match operation:
        case Gate():
            qubits.update(operation.qubits)
        case Reset(qubit):
            qubits.add(qubit)
        case Measure(qubit, bit):
            qubits.add(qubit)
            bits.update([] if bit is None else [bit])
        case StoreBits():
            bits.update(operation.bits, operation.value.reads)
        case Choice():
            bits.update(operation.condition.reads)
            for inner in (*operation.then, *operation.otherwise):
                _note_use(inner, qubits, bits)


def _without_idle_resets(body: list[Operation]) -> list[Operation]:
    """Drops each reset of a qubit that nothing has used yet.

    Many programs open with `reset q;`, which changes nothing and must not stop them from being unitary.
    """
    kept: list[Operation] = []
    used: set[int] = set()
    for operation in body:
        if not isinstance(operation, Reset) or operation.qubit in used:
            kept.append(operation)
            _note_use(operation, used, set())
    return kept
