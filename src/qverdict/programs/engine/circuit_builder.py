"""The circuit under construction, and the limits on its growth."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

from qverdict.core import limits
from qverdict.core.wording import counted
from qverdict.programs.engine.circuit import Circuit, Measure, Operation, StoreBits
from qverdict.programs.engine.scalars import Scalar
from qverdict.programs.engine.values import Bits, Qubits, Value, as_measured, cast, gather, scatter
from qverdict.programs.findings import Code, Fault


class CircuitBuilder:
    """A circuit under construction, held to the limits on its size."""

    def __init__(self) -> None:
        self._qubits = self._bits = self._steps = self._size = 0
        self._registers: list[Bits] = []
        self._operations: list[Operation] = []
        self._measured_bits: set[int] = set()  # all that a measurement has ever reached
        self._unknown_bits: set[int] = set()  # those that depend on one now
        self._known_values = 0  # of the other bits, with bit n at place n
        self.writes: list[int] = []  # each bit that was written to, in order
        self.choices = 0  # how many conditions on measured bits enclose the present statement
        self.line: int | None = None  # of the present statement

    def circuit(self) -> Circuit:
        if not self._qubits:
            raise Fault(Code.MISUSE, "The program declares no qubit. Add a line such as `qubit[2] q;`.")
        # A register that no measurement reaches, such as an oracle's secret string, is no result.
        reached = [bits.places for bits in self._registers if self._measured_bits.intersection(bits.places)]
        return Circuit(self._qubits, tuple(chain(*reached)), self._operations)

    def step(self) -> None:
        self._steps += 1
        if self._steps > limits.STEPS:
            raise Fault(Code.TOO_MANY_STEPS, f"The program has not ended after {limits.STEPS:,} steps.")

    def add(self, operations: Sequence[Operation]) -> None:
        self._size += len(operations)
        if self._size > limits.OPERATIONS:
            raise Fault(Code.TOO_MANY_STEPS, f"The program has not ended after {limits.OPERATIONS:,} operations.")
        self._operations += operations

    @contextmanager
    def apart(self, *, added_again: bool = False) -> Iterator[list[Operation]]:
        """Collects what is added meanwhile, and keeps it out of the circuit."""
        outer, self._operations = self._operations, []
        yield self._operations
        if added_again:
            self._size -= len(self._operations)
        self._operations = outer

    @contextmanager
    def undecided(self) -> Iterator[list[Operation]]:
        """Collects what may or may not happen when the program runs, such as one side of an `if`."""
        self.choices += 1
        with self.apart() as operations:
            yield operations
        self.choices -= 1

    def new_qubits(self, size: int) -> Qubits:
        self._qubits = _grown(self._qubits, size, limits.QUBITS, "qubit")
        return Qubits(tuple(range(self._qubits - size, self._qubits)))

    def new_bits(self, size: int, *, is_global: bool = False) -> Bits:
        self._bits = _grown(self._bits, size, limits.BITS, "bit")
        bits = Bits(tuple(range(self._bits - size, self._bits)))
        if is_global:
            self._registers.append(bits)
        return bits

    def measure(self, qubits: tuple[int, ...], target: Value) -> None:
        if target is None:
            self.add([Measure(qubit, None) for qubit in qubits])
        elif isinstance(target, Bits) and len(target.places) == len(qubits):
            self.add([Measure(qubit, bit) for qubit, bit in zip(qubits, target.places, strict=True)])
            self._write_unknown(target)
        else:
            raise Fault(Code.MISUSE, f"This measurement needs exactly {counted(len(qubits), 'bit')} to write to.")

    def store(self, target: Bits, value: Value) -> None:
        source = cast(value, target.type)
        self.add([StoreBits(target.places, as_measured(source), self.line)])
        if self.choices or not isinstance(source, Scalar):
            self._write_unknown(target)
            return
        self.writes += target.places
        self._unknown_bits.difference_update(target.places)
        self._known_values = scatter(self._known_values, target.places, source.value)

    def read(self, bits: Bits) -> Scalar | Bits:
        """What the bits hold, unless that depends on a measurement."""
        if self._unknown_bits.intersection(bits.places):
            return bits
        return Scalar(bits.type, gather(self._known_values, bits.places))

    def _write_unknown(self, target: Bits) -> None:
        self.writes += target.places
        self._measured_bits.update(target.places)
        self._unknown_bits.update(target.places)


def _grown(count: int, more: int, limit: int, noun: str) -> int:
    if count + more > limit:
        raise Fault(Code.TOO_WIDE, f"The program declares {counted(count + more, noun)}, over the limit of {limit}.")
    return count + more
