"""Walks a program's statements, and builds its circuit.

Qiskit's own importer has no constants, functions such as `arccos`, subroutines or `q[i]` in a loop. Models write all
of these, and would lose tasks to the reader rather than to their physics.
"""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from openqasm3 import ast

from qverdict.core import limits
from qverdict.core.wording import counted
from qverdict.programs.engine import gates
from qverdict.programs.engine.circuit import Choice, Circuit, Gate, Reset
from qverdict.programs.engine.circuit_builder import CircuitBuilder
from qverdict.programs.engine.expressions import Expressions, Variable
from qverdict.programs.engine.gates import expand_call
from qverdict.programs.engine.operators import FUNCTIONS
from qverdict.programs.engine.scalars import FLOAT, Scalar
from qverdict.programs.engine.syntax import TOO_DEEP, parse
from qverdict.programs.engine.unsupported import COMPLEX_NUMBERS, not_run
from qverdict.programs.engine.values import Qubits, Value, apply, as_measured, cast
from qverdict.programs.engine.variables import Variables
from qverdict.programs.findings import Code, Fault


class _Jump(Exception):
    """A `break`, `continue`, `return` or `end`, on its way to the statement that takes it."""

    def __init__(self, node: ast.Statement, value: Value = None) -> None:
        self.node, self.value = node, value


def read_circuit(text: str) -> Circuit:
    try:
        tree, version = parse(text)
        return _Lowering(version).circuit(tree)
    except RecursionError as error:
        raise Fault(Code.TOO_DEEP, TOO_DEEP) from error


class _Lowering:
    def __init__(self, version: int) -> None:
        self._builder = CircuitBuilder()
        self._expressions = Expressions(version, self._builder, self._call)
        self._variables = Variables(self._expressions, self._builder)
        self._globals = self._expressions.scope
        self._gates = dict(gates.BUILT_IN)
        self._subroutines: dict[str, ast.SubroutineDefinition] = {}
        self._defined = {"U"}  # gates and subroutines, which can be defined only once
        self._depth = 0

    def circuit(self, tree: ast.Program) -> Circuit:
        try:
            self._run(tree.statements)
        except _Jump as jump:
            if not isinstance(jump.node, ast.EndStatement):
                raise Fault(Code.MISUSE, "This jump has nowhere to go.", _line(jump.node)) from jump
            if self._builder.choices:
                raise _undecided(jump) from jump
        return self._builder.circuit()

    def _run(self, statements: Sequence[ast.Statement | ast.Pragma]) -> None:
        outer_line = self._builder.line
        for statement in statements:
            self._builder.line = _line(statement)
            try:
                self._builder.step()
                self._statement(statement)
            except Fault as fault:
                fault.line = fault.line or _line(statement)
                raise
            finally:
                self._builder.line = outer_line

    def _statement(self, node: ast.Statement | ast.Pragma) -> None:
        expressions, builder, variables = self._expressions, self._builder, self._variables
        match node:
            case ast.QuantumGate() if node.name.name in self._subroutines and not node.modifiers:
                raise Fault(Code.MISUSE, f"`{node.name.name}` is a subroutine. Put its qubits inside the brackets.")
            case ast.QuantumGate() | ast.QuantumPhase():
                builder.add(expand_call(node, self._gates, expressions))
            case ast.QuantumMeasurementStatement():
                if not isinstance(node.measure, ast.QuantumMeasurement):
                    raise not_run(node.measure)
                target = expressions.reference(node.target) if node.target else None
                builder.measure(expressions.qubits(node.measure.qubit), target)
            case ast.QuantumReset():
                builder.add([Reset(qubit) for qubit in expressions.qubits(node.qubits)])
            case ast.QuantumBarrier() | ast.DelayInstruction():
                expressions.check_duration(node.duration if isinstance(node, ast.DelayInstruction) else None)
                for operand in node.qubits:
                    expressions.qubits(operand)
            case ast.Include():
                self._include(node.filename)
            case ast.QuantumGateDefinition():
                self._define(node.name, [*node.arguments, *node.qubits])
                expand = partial(self._expand, node, dict(self._gates))
                self._gates[node.name.name] = gates.GateDefinition(len(node.arguments), len(node.qubits), expand)
            case ast.SubroutineDefinition():
                self._define(node.name, [formal.name for formal in node.arguments])
                self._subroutines[node.name.name] = node
            case ast.QubitDeclaration():
                variables.declare(node.qubit, Variable(builder.new_qubits(expressions.size(node.size))))
            case ast.AliasStatement():
                variables.declare_alias(node)
            case ast.ConstantDeclaration():
                variables.declare_constant(node)
            case ast.ClassicalDeclaration():
                variables.declare_classical(node.identifier, node.type, node.init_expression)
            case ast.IODeclaration() if node.io_identifier.name == "output":
                variables.declare_classical(node.identifier, node.type, None)
            case ast.ClassicalAssignment():
                variables.assign(node)
            case ast.ExpressionStatement():
                expressions.value(node.expression)
            case ast.Pragma():
                pass
            case _:
                self._control_flow(node)

    def _include(self, file: str) -> None:
        if file not in gates.LIBRARIES:
            raise Fault(Code.INCLUDE, 'No file is included, other than "stdgates.inc" and "qelib1.inc".')
        self._gates |= {name: gate for name, gate in gates.LIBRARIES[file].items() if name not in self._defined}

    def _define(self, name: ast.Identifier, parameters: list[ast.Identifier]) -> None:
        if name.name in self._defined:
            raise Fault(Code.MISUSE, f"`{name.name}` is already defined.")
        if len({parameter.name for parameter in parameters}) < len(parameters):
            raise Fault(Code.MISUSE, f"Two parameters of `{name.name}` have the same name.")
        self._defined.add(name.name)

    def _control_flow(self, node: ast.Statement) -> None:
        match node:
            case ast.CompoundStatement():
                self._block(node.statements)
            case ast.Box():
                self._expressions.check_duration(node.duration)
                self._block(node.body)
            case ast.BranchingStatement():
                self._branch(node)
            case ast.ForInLoop():
                self._loop(node.block, self._rounds_of(node))
            case ast.WhileLoop():
                self._loop(node.block, self._rounds_while(node.while_condition))
            case ast.BreakStatement() | ast.ContinueStatement() | ast.EndStatement():
                raise _Jump(node)
            case ast.ReturnStatement():
                if not isinstance(node.expression, ast.QuantumMeasurement):
                    raise _Jump(node, self._expressions.value(node.expression) if node.expression else None)
                qubits = self._expressions.qubits(node.expression.qubit)
                self._builder.measure(qubits, bits := self._builder.new_bits(len(qubits)))
                raise _Jump(node, bits)
            case _:
                raise not_run(node)

    @contextmanager
    def _scope(self, scope: ChainMap[str, Variable]) -> Iterator[None]:
        if self._depth >= limits.NESTING:
            raise Fault(Code.TOO_DEEP, TOO_DEEP)
        outer, self._expressions.scope = self._expressions.scope, scope
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
            self._expressions.scope = outer

    def _block(self, statements: Sequence[ast.Statement], names: dict[str, Variable] | None = None) -> None:
        with self._scope(self._expressions.scope.new_child(names)):
            self._run(statements)

    def _branch(self, node: ast.BranchingStatement) -> None:
        condition = self._expressions.condition(node.condition)
        if isinstance(condition, Scalar):
            self._block(node.if_block if condition.value else node.else_block)
            return
        try:
            with self._builder.undecided() as then:
                self._block(node.if_block)
            with self._builder.undecided() as otherwise:
                self._block(node.else_block)
        except _Jump as jump:
            raise _undecided(jump) from jump
        self._builder.add([Choice(as_measured(condition), then, otherwise, _line(node))])

    def _rounds_of(self, node: ast.ForInLoop) -> Iterator[dict[str, Variable]]:
        kind = self._expressions.scalar_type(node.type)
        for value in self._expressions.series(node.set_declaration):
            yield {node.identifier.name: self._variables.loop_variable(value, kind)}

    def _rounds_while(self, condition: ast.Expression) -> Iterator[dict[str, Variable]]:
        while isinstance(holds := self._expressions.condition(condition), Scalar):
            if not holds.value:
                return
            yield {}
        raise Fault(Code.TOO_MANY_STEPS, "A `while` on measured bits may never end. Use a `for` loop round an `if`.")

    def _loop(self, body: Sequence[ast.Statement], rounds: Iterator[dict[str, Variable]]) -> None:
        for names in rounds:
            self._builder.step()
            try:
                self._block(body, names)
            except _Jump as jump:
                if isinstance(jump.node, ast.BreakStatement):
                    return
                if not isinstance(jump.node, ast.ContinueStatement):
                    raise

    def _expand(
        self,
        node: ast.QuantumGateDefinition,
        known: dict[str, gates.GateDefinition],
        angles: Sequence[float],
        qubits: Sequence[int],
    ) -> list[Gate]:
        """A body sees the gates that were known where it was defined, so it cannot call itself."""
        given: list[Value] = [*(Scalar(FLOAT, angle) for angle in angles), *(Qubits((qubit,)) for qubit in qubits)]
        names = {name.name: Variable(value) for name, value in zip([*node.arguments, *node.qubits], given, strict=True)}
        outer, self._gates = self._gates, known
        with self._scope(self._globals.new_child(names)), self._builder.apart(added_again=True) as body:
            try:
                self._run(node.body)
            except _Jump as jump:
                raise Fault(Code.MISUSE, "A jump cannot leave a gate.", _line(jump.node)) from jump
        self._gates = outer
        found = [operation for operation in body if isinstance(operation, Gate)]
        if len(found) < len(body):
            raise Fault(Code.MISUSE, f"The gate `{node.name.name}` may hold only gates.")
        return found

    def _call(self, name: str, arguments: list[Value]) -> Value:
        if name in self._subroutines:
            return self._call_subroutine(self._subroutines[name], arguments)
        if name in ("real", "imag"):
            raise not_run(COMPLEX_NUMBERS)
        if name not in FUNCTIONS:
            raise Fault(Code.UNKNOWN_NAME, f"There is no function `{name}`.")
        count, function = FUNCTIONS[name]
        _check_count(name, arguments, count)
        return apply(function, *arguments)

    def _call_subroutine(self, node: ast.SubroutineDefinition, arguments: list[Value]) -> Value:
        _check_count(node.name.name, arguments, len(node.arguments))
        returns = self._expressions.scalar_type(node.return_type) if node.return_type else None
        names = {
            formal.name.name: self._variables.argument(formal, value)
            for formal, value in zip(node.arguments, arguments, strict=True)
        }
        try:
            with self._scope(self._globals.new_child(names)):
                self._run(node.body)
        except _Jump as jump:
            if not isinstance(jump.node, ast.ReturnStatement):
                raise
            return cast(jump.value, returns) if returns else jump.value
        return None


def _undecided(jump: _Jump) -> Fault:
    return Fault(Code.UNSUPPORTED, "A jump cannot depend on measured bits.", _line(jump.node))


def _check_count(name: str, arguments: list[Value], count: int) -> None:
    if len(arguments) != count:
        raise Fault(Code.MISUSE, f"`{name}` takes {counted(count, 'argument')}.")


def _line(node: ast.QASMNode) -> int | None:
    return node.span.start_line if node.span else None
