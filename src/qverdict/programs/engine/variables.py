"""Declarations and assignments. Bits change while a circuit runs; any other variable is worked out as it is read."""

from openqasm3 import ast

from qverdict.programs.diagnostics import Code, Fault
from qverdict.programs.engine.builder import Builder
from qverdict.programs.engine.expressions import Expressions, Variable
from qverdict.programs.engine.values import Bits, Qubits, Value, apply, number


class Variables:
    def __init__(self, expressions: Expressions, builder: Builder) -> None:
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
