"""What an expression can stand for: a known value, one that waits for a measurement, a register or an array."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from qverdict.programs.engine.circuit import RuntimeValue
from qverdict.programs.engine.scalars import FLOAT, Scalar, ScalarType, converted
from qverdict.programs.findings import Code, Fault


@dataclass(frozen=True)
class Qubits:
    """A qubit or a register of them, by their places in the circuit."""

    places: tuple[int, ...]


@dataclass(frozen=True)
class Bits:
    """A bit or a register of them, by their places in the circuit."""

    places: tuple[int, ...]

    @property
    def type(self) -> ScalarType:
        return ScalarType("bit", len(self.places))


@dataclass(frozen=True)
class ArrayShape:
    """The type of an array of one dimension."""

    item: ScalarType
    length: int


Value = Scalar | RuntimeValue | Qubits | Bits | tuple[Scalar, ...] | None


def depends_on_bits(value: Value) -> bool:
    return isinstance(value, Bits | RuntimeValue)


def apply(function: Callable[..., Scalar], *operands: Value) -> Scalar | RuntimeValue:
    """Applies a function: now, if every operand is known, and otherwise when the program runs."""
    if not any(map(depends_on_bits, operands)):
        return _checked(function, [known(operand) for operand in operands])
    late = [as_measured(operand) for operand in operands]
    return RuntimeValue(
        lambda bits: _checked(function, [operand.compute(bits) for operand in late]),
        frozenset().union(*(operand.reads for operand in late)),
    )


def cast(value: Value, kind: ScalarType | ArrayShape) -> Value:
    if isinstance(kind, ArrayShape):
        if not isinstance(value, tuple) or len(value) != kind.length:
            raise Fault(Code.MISUSE, f"An array of length {kind.length} is needed here.")
        return tuple(converted(item, kind.item) for item in value)
    if isinstance(value, Bits):
        # The widths are known, so a wrong one is refused before the program runs.
        converted(Scalar(value.type, 0), kind)
        if value.type == kind:
            return value
    return apply(lambda given: converted(given, kind), value)


def as_measured(value: Value) -> RuntimeValue:
    if isinstance(value, RuntimeValue):
        return value
    if isinstance(value, Bits):
        return RuntimeValue(lambda bits: Scalar(value.type, gather(bits, value.places)), frozenset(value.places))
    constant = known(value)
    return RuntimeValue(lambda _: constant, frozenset())


def gather(bits: int, places: Sequence[int]) -> int:
    return sum((bits >> place & 1) << at for at, place in enumerate(places))


def scatter(bits: int, places: Sequence[int], value: int) -> int:
    for at, place in enumerate(places):
        bits = bits & ~(1 << place) | (value >> at & 1) << place
    return bits


def known(value: Value) -> Scalar:
    if depends_on_bits(value):
        raise Fault(
            Code.UNSUPPORTED, "This value depends on bits that were measured, which only an `if` or another bit may do."
        )
    if not isinstance(value, Scalar):
        raise Fault(Code.MISUSE, "A number is needed here.")
    return value


def real_number(value: Value) -> float:
    return float(converted(known(value), FLOAT).value)


def whole_number(value: Value) -> int:
    found = known(value)
    if not found.type.is_whole:
        cure = " Put it in `int(…)`." if found.type.name == "float" else ""
        raise Fault(Code.MISUSE, f"A whole number is needed here, and this has the type `{found.type}`.{cure}")
    return int(found.value)


def _checked(function: Callable[..., Scalar], operands: list[Scalar]) -> Scalar:
    try:
        return function(*operands)
    except ZeroDivisionError as error:
        raise Fault(Code.MISUSE, "This expression has no value (it divides by zero).") from error
    except (OverflowError, ValueError) as error:
        raise Fault(Code.MISUSE, f"This expression has no value ({error}).") from error
