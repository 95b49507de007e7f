"""Variables and expressions. Bits change while a circuit runs; any other variable is worked out as it is read."""

import math
import operator
from collections import ChainMap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from openqasm3 import ast

from qverdict.programs.engine import values
from qverdict.programs.engine.circuit_builder import CircuitBuilder
from qverdict.programs.engine.values import Bits, Qubits, Value, apply, number, whole_number
from qverdict.programs.findings import Code, Fault


@dataclass
class Variable:
    """A name's present value and its type."""

    value: Value
    type: ast.ClassicalType | None = None  # None where it cannot be assigned to
    choices: int = 0  # how many conditions on bits enclose its declaration


def unsupported(node: object) -> Fault:
    return Fault(Code.UNSUPPORTED, f"The engine does not run this part of OpenQASM ({type(node).__name__}).")


class Expressions:
    """Works out expressions over the names in scope."""

    def __init__(self, version: int, call: Callable[[str, list[Value]], Value]) -> None:
        self.scope = ChainMap({name: Variable(value) for name, value in values.CONSTANTS.items()})
        self._call = call
        # Version 2 has only real numbers. In version 3, 1/2 is 0.
        self.binary = values.BINARY | ({"/": operator.truediv} if version == 2 else {})

    def variable(self, name: str) -> Variable:
        if name not in self.scope:
            raise Fault(Code.UNKNOWN_NAME, f"`{name}` is not declared.")
        return self.scope[name]

    def value(self, node: ast.QASMNode) -> Value:
        match node:
            case ast.Identifier():
                return self.variable(node.name).value
            case ast.IntegerLiteral() | ast.FloatLiteral() | ast.BooleanLiteral() | ast.BitstringLiteral():
                return apply(lambda literal: literal, node.value)
            case ast.DurationLiteral():
                return 0.0  # time is not simulated
            case ast.ArrayLiteral() | ast.DiscreteSet():
                return tuple(number(self.value(item)) for item in node.values)
            case ast.UnaryExpression():
                operand = self.value(node.expression)
                if node.op.name == "~" and isinstance(operand, Bits):
                    return apply(operator.xor, operand, 2 ** len(operand.places) - 1)
                return apply(values.UNARY[node.op.name], operand)
            case ast.BinaryExpression():
                return apply(self.binary[node.op.name], self.value(node.lhs), self.value(node.rhs))
            case ast.FunctionCall():
                return self._call(node.name.name, [self.value(argument) for argument in node.arguments])
            case ast.Cast():
                return self.converted(self.value(node.argument), node.type)
            case ast.IndexExpression():
                return self._indexed(self.value(node.collection), node.index)
            case ast.IndexedIdentifier():
                found = self.value(node.name)
                for index in node.indices:
                    found = self._indexed(found, index)
                return found
            case ast.Concatenation():
                return Qubits(self.qubits(node.lhs) + self.qubits(node.rhs))
        raise unsupported(node)

    def qubits(self, node: ast.QASMNode) -> tuple[int, ...]:
        found = self.value(node)
        if not isinstance(found, Qubits):
            raise Fault(Code.MISUSE, "A qubit is needed here.")
        return found.places

    def size(self, node: ast.Expression | None) -> int:
        size = 1 if node is None else whole_number(self.value(node))
        if size < 1:
            raise Fault(Code.MISUSE, "A size must be 1 or more.")
        return size

    def series(self, node: ast.QASMNode, length: int | None = None) -> Sequence[Any]:
        """What a loop or an index runs over. A range takes in its end, and in an index it may leave its ends out."""
        if not isinstance(node, ast.RangeDefinition):
            found = self.value(node)
            if isinstance(found, tuple):
                return found
            if length is None:
                raise Fault(Code.UNSUPPORTED, "A loop runs over a range such as [0:3], a set or an array.")
            return [found]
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

    def converted(self, value: Value, kind: ast.ClassicalType) -> Value:
        match kind:
            case ast.IntType() | ast.UintType() | ast.BitType():
                span = 2 ** min(self.size(kind.size) if kind.size or isinstance(kind, ast.BitType) else 64, 64)
                lowest = -span // 2 if isinstance(kind, ast.IntType) else 0
                return apply(lambda found: (int(found) - lowest) % span + lowest, value)
            case ast.FloatType() | ast.DurationType() | ast.StretchType():
                return apply(float, value)
            case ast.AngleType():
                return apply(operator.mod, value, math.tau)
            case ast.BoolType():
                return apply(bool, value)
            case ast.ArrayType() if isinstance(value, tuple):
                return tuple(number(self.converted(item, kind.base_type)) for item in value)
        raise unsupported(kind)

    def _indexed(self, collection: Value, index: ast.IndexElement) -> Value:
        parts = [index] if isinstance(index, ast.DiscreteSet) else index
        if len(parts) != 1:
            raise Fault(Code.MISUSE, "Give one index, a range such as [0:2], or a set such as [{0, 2}].")
        if isinstance(collection, int):
            return collection >> _place(whole_number(self.value(parts[0])), 64) & 1
        if not isinstance(collection, Qubits | Bits | tuple):
            raise Fault(Code.MISUSE, "Only a register, an array or an integer has an index.")
        items: Sequence[Any] = collection if isinstance(collection, tuple) else collection.places
        chosen = tuple(items[_place(whole_number(at), len(items))] for at in self.series(parts[0], len(items)))
        if not chosen:
            raise Fault(Code.MISUSE, "This range is empty.")
        if isinstance(collection, tuple):
            return chosen[0] if isinstance(parts[0], ast.Expression) else chosen
        return type(collection)(chosen)


def _place(index: int, length: int) -> int:
    if not -length <= index < length:
        raise Fault(Code.MISUSE, f"The index {index} is outside 0 to {length - 1}.")
    return index % length


class Variables:
    """Carries out declarations and assignments."""

    def __init__(self, expressions: Expressions, builder: CircuitBuilder) -> None:
        self._expressions, self._builder = expressions, builder
        self.choices = 0  # how many conditions on bits enclose the present statement

    def declare(self, name: ast.Identifier, variable: Variable) -> None:
        if name.name in self._expressions.scope.maps[0]:
            raise Fault(Code.MISUSE, f"`{name.name}` is already declared.")
        self._expressions.scope[name.name] = variable

    def declare_classical(self, name: ast.Identifier, kind: ast.ClassicalType, initial: ast.QASMNode | None) -> None:
        expressions = self._expressions
        if not isinstance(kind, ast.BitType):
            self.declare(name, self._variable(0 if initial is None else expressions.value(initial), kind))
            return
        bits = self._builder.new_bits(expressions.size(kind.size), is_global=len(expressions.scope.maps) == 1)
        if isinstance(initial, ast.QuantumMeasurement):
            self._builder.measure(expressions.qubits(initial.qubit), bits)
        elif initial is not None and (value := expressions.value(initial)) != 0:
            self._builder.store(bits, value)
        self.declare(name, Variable(bits))

    def _variable(self, value: Value, kind: ast.ClassicalType) -> Variable:
        converted = self._expressions.converted(value, kind)
        return Variable(converted if isinstance(converted, tuple) else number(converted), kind, self.choices)

    def assign(self, node: ast.ClassicalAssignment) -> None:
        expressions = self._expressions
        target, value = expressions.value(node.lvalue), expressions.value(node.rvalue)
        if node.op.name != "=":
            value = apply(expressions.binary[node.op.name[:-1]], target, value)
        if isinstance(target, Bits):
            self._builder.store(target, value)
            return
        if not isinstance(node.lvalue, ast.Identifier):
            raise Fault(Code.UNSUPPORTED, "Only bits can be assigned to by index.")
        variable = expressions.variable(node.lvalue.name)
        if variable.type is None:
            raise Fault(Code.MISUSE, f"`{node.lvalue.name}` cannot be assigned to.")
        if variable.choices < self.choices:
            raise Fault(Code.UNSUPPORTED, "Under a condition on bits, only bits can be assigned to.")
        variable.value = self._variable(value, variable.type).value

    def argument(self, formal: ast.ClassicalArgument | ast.QuantumArgument, value: Value) -> Variable:
        if isinstance(formal, ast.QuantumArgument):
            if not isinstance(value, Qubits) or len(value.places) != self._expressions.size(formal.size):
                raise Fault(Code.MISUSE, f"`{formal.name.name}` needs as many qubits as it declares.")
            return Variable(value)
        if not isinstance(formal.type, ast.BitType):
            return self._variable(value, formal.type)
        self._builder.store(copy := self._builder.new_bits(self._expressions.size(formal.type.size)), value)
        return Variable(copy)
