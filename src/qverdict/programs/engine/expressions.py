"""Expressions. Each is worked out as it is read, unless it depends on a measurement."""

import math
from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from openqasm3 import ast

from qverdict.core import limits
from qverdict.programs.engine import operators
from qverdict.programs.engine.circuit import Choice, RuntimeValue
from qverdict.programs.engine.circuit_builder import CircuitBuilder
from qverdict.programs.engine.scalars import (
    BOOL,
    DURATION,
    FLOAT,
    FLOAT_LAYOUTS,
    INT,
    MACHINE_WIDTH,
    STRETCH,
    UINT,
    Scalar,
    ScalarType,
    TypeName,
    exact,
    rounded,
)
from qverdict.programs.engine.unsupported import not_run
from qverdict.programs.engine.values import (
    ArrayShape,
    Bits,
    Qubits,
    Value,
    apply,
    as_measured,
    cast,
    depends_on_bits,
    gather,
    known,
    whole_number,
)
from qverdict.programs.findings import Code, Fault

_CONSTANTS = {"pi": math.pi, "π": math.pi, "tau": math.tau, "τ": math.tau, "euler": math.e, "ℇ": math.e}
_PER_SECOND = {"ns": 10**9, "us": 10**6, "ms": 10**3, "s": 1}
_SIZED_TYPES: dict[type, TypeName] = {
    ast.BitType: "bit",
    ast.IntType: "int",
    ast.UintType: "uint",
    ast.FloatType: "float",
    ast.AngleType: "angle",
}
_PLAIN_TYPES: dict[type, ScalarType] = {ast.BoolType: BOOL, ast.DurationType: DURATION, ast.StretchType: STRETCH}
_SEVERAL_DIMENSIONS = "arrays of several dimensions"


@dataclass
class Variable:
    """A name's present value and its type."""

    value: Value
    type: ScalarType | ArrayShape | None = None  # None where it cannot be assigned to
    choices: int = 0  # how many conditions on bits enclose its declaration


class Expressions:
    """Works out expressions over the names in scope."""

    def __init__(self, version: int, builder: CircuitBuilder, call: Callable[[str, list[Value]], Value]) -> None:
        self.scope = ChainMap({name: Variable(Scalar(FLOAT, value)) for name, value in _CONSTANTS.items()})
        self._version, self._builder, self._call = version, builder, call

    def variable(self, name: str) -> Variable:
        if name.startswith("$"):
            raise not_run("physical qubits", "Declare the qubits, as in `qubit[2] q;`.")
        if name not in self.scope:
            raise Fault(Code.UNKNOWN_NAME, f"`{name}` is not declared.")
        return self.scope[name]

    def value(self, node: ast.QASMNode) -> Value:
        found = self.reference(node)
        return self._builder.read(found) if isinstance(found, Bits) else found

    def reference(self, node: ast.QASMNode) -> Value:
        """Like `value`, but bits stay bits that can be written to, even while what they hold is known."""
        match node:
            case ast.Identifier():
                return self.variable(node.name).value
            case ast.ArrayLiteral() | ast.DiscreteSet():
                return tuple(known(self.value(item)) for item in node.values)
            case ast.UnaryExpression():
                return apply(partial(operators.unary, node.op.name), self.value(node.expression))
            case ast.BinaryExpression() if node.op.name in ("&&", "||"):
                return self._logical(node)
            case ast.BinaryExpression():
                return self.combined(node.op.name, node.lhs, node.rhs)
            case ast.FunctionCall():
                return self._call(node.name.name, self._in_order(node.arguments))
            case ast.Cast():
                return cast(self.value(node.argument), self.type_of(node.type))
            case ast.IndexExpression():
                return self._indexed(self.reference(node.collection), node.index)
            case ast.IndexedIdentifier():
                found = self.reference(node.name)
                for index in node.indices:
                    found = self._indexed(found, index)
                return found
            case ast.Concatenation():
                return _joined(self.reference(node.lhs), self.reference(node.rhs))
            case ast.SizeOf():
                return self._size_of(node)
            case ast.DurationOf():
                return Scalar(STRETCH, Fraction(0))
        return _literal(node)

    def combined(self, sign: str, lhs: ast.QASMNode, rhs: ast.QASMNode) -> Value:
        left, right = self._in_order([lhs, rhs])
        # Version 2 has only real numbers. In version 3, 1/2 is 0.
        if self._version == 2 and sign in ("/", "**"):
            left = cast(left, FLOAT)
        return apply(partial(operators.binary, sign), left, right)

    def qubits(self, node: ast.QASMNode) -> tuple[int, ...]:
        found = self.value(node)
        if not isinstance(found, Qubits):
            raise Fault(Code.MISUSE, "A qubit is needed here.")
        return found.places

    def condition(self, node: ast.Expression) -> Value:
        return cast(self.value(node), BOOL)

    def size(self, node: ast.Expression | None) -> int:
        size = 1 if node is None else whole_number(self.value(node))
        if size < 1:
            raise Fault(Code.MISUSE, "A size must be 1 or more.")
        return size

    def check_duration(self, node: ast.Expression | None) -> None:
        """Time is not simulated, but the length of a delay, a box or a gate must be one."""
        if node is not None:
            length = known(self.value(node))
            if not length.type.is_time or (length.type != STRETCH and length.value < 0):
                raise Fault(Code.MISUSE, "A duration of 0 or more is needed here, such as 100ns.")

    def type_of(self, node: ast.ClassicalType) -> ScalarType | ArrayShape:
        if not isinstance(node, ast.ArrayType):
            return self.scalar_type(node)
        if len(node.dimensions) > 1:
            raise not_run(_SEVERAL_DIMENSIONS)
        return ArrayShape(self.scalar_type(node.base_type), self.size(node.dimensions[0]))

    def scalar_type(self, node: ast.ClassicalType) -> ScalarType:
        if type(node) in _PLAIN_TYPES:
            return _PLAIN_TYPES[type(node)]
        if not isinstance(node, ast.BitType | ast.IntType | ast.UintType | ast.FloatType | ast.AngleType):
            raise not_run(node)
        name = _SIZED_TYPES[type(node)]
        width = self.size(node.size) if node.size or name == "bit" else MACHINE_WIDTH
        if name == "float" and width not in FLOAT_LAYOUTS:
            raise not_run("floats of other widths than 16, 32 and 64", "Use `float`.")
        if width > limits.BITS:
            raise Fault(Code.TOO_WIDE, f"This type has {width:,} bits, over the limit of {limits.BITS}.")
        return ScalarType(name, width)

    def series(self, node: ast.QASMNode) -> Iterable[Value]:
        """What a loop runs over."""
        if isinstance(node, ast.RangeDefinition):
            return map(_integer, self._range(node))
        match found := self.reference(node):
            case tuple():
                return found
            case Bits():
                return (self._builder.read(Bits((place,))) for place in found.places)
            case Scalar(ScalarType("bit", width), value):
                return [Scalar(ScalarType("bit", 1), value >> at & 1) for at in range(width)]
            case RuntimeValue():
                raise not_run("loops over an expression of measured bits", "Assign it to bits first.")
        raise Fault(Code.MISUSE, "A loop runs over a range such as [0:3], a set, an array or bits.")

    def _range(self, node: ast.RangeDefinition, length: int | None = None) -> range:
        """A range takes in its end, and in an index it may leave its ends out."""
        step = 1 if node.step is None else whole_number(self.value(node.step))
        if step == 0 or (length is None and None in (node.start, node.end)):
            raise Fault(Code.MISUSE, "A range needs a start, an end and a step that is not 0.")
        defaults = (0, -1) if step > 0 else (-1, 0)
        start, end = (
            default if given is None else whole_number(self.value(given))
            for given, default in zip((node.start, node.end), defaults, strict=True)
        )
        if length is not None:
            start, end = _place(start, length), _place(end, length)
        return range(start, end + (1 if step > 0 else -1), step)

    def _in_order(self, nodes: Sequence[ast.QASMNode]) -> list[Value]:
        found = [(self.value(node), len(self._builder.writes)) for node in nodes]
        for value, writes_before in found:
            self._check_unwritten(value, writes_before)
        return [value for value, _ in found]

    def _check_unwritten(self, value: Value, writes_before: int) -> None:
        """Measured bits are read only once the whole expression is, so a later call must not write to them."""
        if depends_on_bits(value) and as_measured(value).reads.intersection(self._builder.writes[writes_before:]):
            raise not_run("calls that write to bits which the same expression has read", "Split the expression.")

    def _logical(self, node: ast.BinaryExpression) -> Value:
        """As in C, the right side is worked out only if the left does not decide."""
        left, deciding = self.condition(node.lhs), node.op.name == "||"
        if isinstance(left, Scalar):
            return left if left.value == deciding else self.condition(node.rhs)
        first, writes_before = as_measured(left), len(self._builder.writes)
        with self._builder.undecided() as calls:
            right = as_measured(self.condition(node.rhs))
        self._check_unwritten(first, writes_before)
        if calls:
            then, otherwise = ([], calls) if deciding else (calls, [])
            self._builder.add([Choice(first, then, otherwise, self._builder.line)])
        return RuntimeValue(
            lambda bits: found if (found := first.compute(bits)).value == deciding else right.compute(bits),
            first.reads | right.reads,
        )

    def _size_of(self, node: ast.SizeOf) -> Scalar:
        array = self.value(node.target)
        if not isinstance(array, tuple) or (node.index and whole_number(self.value(node.index))):
            raise Fault(Code.MISUSE, "`sizeof` takes an array, and its dimension 0.")
        return Scalar(UINT, len(array))

    def _indexed(self, collection: Value, index: ast.IndexElement) -> Value:
        parts = [index] if isinstance(index, ast.DiscreteSet) else index
        if len(parts) != 1:
            raise Fault(Code.MISUSE, "Give one index, a range such as [0:2], or a set such as [{0, 2}].")
        match collection:
            case Qubits(places) | Bits(places):
                return type(collection)(tuple(places[at] for at in self._places(parts[0], len(places))))
            case tuple():
                chosen = tuple(collection[at] for at in self._places(parts[0], len(collection)))
                return chosen[0] if isinstance(parts[0], ast.Expression) else chosen
            case Scalar(ScalarType("bit" | "int" | "uint" | "angle", width), value):
                wanted = self._places(parts[0], width)
                return Scalar(ScalarType("bit", len(wanted)), gather(value, wanted))
            case RuntimeValue():
                raise not_run("indexes into an expression of measured bits", "Assign it to bits first.")
        raise Fault(Code.MISUSE, "Only a register, an array, an integer or an angle has an index.")

    def _places(self, node: ast.QASMNode, length: int) -> Sequence[int]:
        if isinstance(node, ast.RangeDefinition):
            if not (places := self._range(node, length)):
                raise Fault(Code.MISUSE, "This range is empty.")
            return places
        found = self.value(node)
        return [_place(whole_number(at), length) for at in (found if isinstance(found, tuple) else [found])]


def _literal(node: ast.QASMNode) -> Scalar:
    match node:
        case ast.IntegerLiteral():
            return _integer(node.value)
        case ast.FloatLiteral():
            return rounded(FLOAT, node.value)
        case ast.BooleanLiteral():
            return Scalar(BOOL, int(node.value))
        case ast.BitstringLiteral():
            return Scalar(ScalarType("bit", node.width), node.value)
        case ast.DurationLiteral() if node.unit.name == "dt":
            return Scalar(ScalarType("dt"), operators.as_written(node.value))
        case ast.DurationLiteral():
            return Scalar(DURATION, operators.as_written(node.value) / _PER_SECOND[node.unit.name])
    raise not_run(node)


def _integer(whole: int) -> Scalar:
    """As in C, a number too large for an `int` gets a wider type that is still signed."""
    return exact(INT if whole.bit_length() < MACHINE_WIDTH else ScalarType("int", limits.BITS + 1), whole)


def _place(index: int, length: int) -> int:
    if not -length <= index < length:
        raise Fault(Code.MISUSE, f"The index {index} is outside 0 to {length - 1}.")
    return index % length


def _joined(left: Value, right: Value) -> Value:
    if not (isinstance(left, Qubits | Bits) and isinstance(right, Qubits | Bits) and type(left) is type(right)):
        raise not_run("`++` on anything but two registers of qubits, or two of bits")
    if set(left.places) & set(right.places):
        raise Fault(Code.MISUSE, "A register cannot be joined to a part of itself.")
    return type(left)(left.places + right.places)
