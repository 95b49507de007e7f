"""Declarations and assignments. Bits live in the circuit; any other variable is worked out as the program is read."""

from fractions import Fraction

from openqasm3 import ast

from qverdict.programs.engine.circuit_builder import CircuitBuilder
from qverdict.programs.engine.expressions import Expressions, Variable
from qverdict.programs.engine.scalars import Scalar, ScalarType
from qverdict.programs.engine.unsupported import not_run
from qverdict.programs.engine.values import ArrayShape, Bits, Qubits, Value, cast, depends_on_bits, known
from qverdict.programs.findings import Code, Fault


class Variables:
    """Carries out declarations and assignments."""

    def __init__(self, expressions: Expressions, builder: CircuitBuilder) -> None:
        self._expressions, self._builder = expressions, builder

    def declare(self, name: ast.Identifier, variable: Variable) -> None:
        if name.name in self._expressions.scope.maps[0]:
            raise Fault(Code.MISUSE, f"`{name.name}` is already declared.")
        self._expressions.scope[name.name] = variable

    def declare_alias(self, node: ast.AliasStatement) -> None:
        register = self._expressions.reference(node.value)
        if not isinstance(register, Qubits | Bits):
            raise not_run("`let` on anything but qubits, or bits that are not `const`", "Declare a variable.")
        self.declare(node.target, Variable(register))

    def declare_constant(self, node: ast.ConstantDeclaration) -> None:
        kind = self._expressions.scalar_type(node.type)
        self.declare(node.identifier, Variable(known(cast(self._expressions.value(node.init_expression), kind))))

    def declare_classical(self, name: ast.Identifier, node: ast.ClassicalType, initial: ast.QASMNode | None) -> None:
        expressions, kind = self._expressions, self._expressions.type_of(node)
        if isinstance(kind, ArrayShape) or kind.name != "bit":
            self.declare(name, self._variable(_zero(kind) if initial is None else expressions.value(initial), kind))
            return
        bits = self._builder.new_bits(kind.width, is_global=len(expressions.scope.maps) == 1)
        if isinstance(initial, ast.QuantumMeasurement):
            self._builder.measure(expressions.qubits(initial.qubit), bits)
        elif initial is not None and (value := cast(expressions.value(initial), kind)) != _zero(kind):
            self._builder.store(bits, value)
        self.declare(name, Variable(bits))

    def assign(self, node: ast.ClassicalAssignment) -> None:
        expressions, sign = self._expressions, node.op.name.removesuffix("=")
        # An index may hold a call, which must not be made twice.
        with self._builder.undecided() as effects:
            target = expressions.reference(node.lvalue)
        if effects:
            raise not_run("calls in the index of an assignment", "Put the index in a variable first.")
        value = expressions.combined(sign, node.lvalue, node.rvalue) if sign else expressions.value(node.rvalue)
        if isinstance(target, Bits):
            self._builder.store(target, value)
            return
        name = node.lvalue if isinstance(node.lvalue, ast.Identifier) else node.lvalue.name
        variable = expressions.variable(name.name)
        if variable.type is None:
            raise Fault(Code.MISUSE, f"`{name.name}` cannot be assigned to.")
        if name is not node.lvalue:
            raise not_run("assignments to a part of an array, an integer or an angle", "Assign to the whole of it.")
        if variable.choices < self._builder.choices:
            raise Fault(Code.UNSUPPORTED, "Under a condition on measured bits, only bits can be assigned to.")
        variable.value = self._variable(value, variable.type).value

    def argument(self, formal: ast.ClassicalArgument | ast.QuantumArgument, value: Value) -> Variable:
        if isinstance(formal, ast.QuantumArgument):
            if not isinstance(value, Qubits) or len(value.places) != self._expressions.size(formal.size):
                raise Fault(Code.MISUSE, f"`{formal.name.name}` needs as many qubits as it declares.")
            return Variable(value)
        kind = self._expressions.scalar_type(formal.type)
        return self._copy(value, kind) if kind.name == "bit" else self._variable(value, kind)

    def loop_variable(self, value: Value, kind: ScalarType) -> Variable:
        if kind.is_whole and isinstance(value, Scalar) and not value.type.is_whole:
            raise Fault(Code.MISUSE, f"A loop of type `{kind}` cannot run over values of type `{value.type}`.")
        return self._copy(value, kind) if kind.name == "bit" and depends_on_bits(value) else self._variable(value, kind)

    def _copy(self, value: Value, kind: ScalarType) -> Variable:
        self._builder.store(bits := self._builder.new_bits(kind.width), value)
        return Variable(bits)

    def _variable(self, value: Value, kind: ScalarType | ArrayShape) -> Variable:
        held = cast(value, kind)
        return Variable(held if isinstance(held, tuple) else known(held), kind, self._builder.choices)


def _zero(kind: ScalarType | ArrayShape) -> Scalar:
    if isinstance(kind, ArrayShape):
        raise not_run("uninitialised arrays", "Give the values, as in `= {1, 2}`.")
    return Scalar(kind, Fraction(0) if kind.is_time else 0.0 if kind.name == "float" else 0)
