"""Walks a program's statements, and builds its circuit.

Qiskit's own importer has no constants, functions such as `arccos`, subroutines or `q[i]` in a loop. Models write all
of these, and would lose tasks to the reader rather than to their physics.
"""

import re
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from openqasm3 import ast, parser

from qverdict.core import limits
from qverdict.core.wording import counted
from qverdict.programs.engine import gates
from qverdict.programs.engine.circuit import Choice, Circuit, Gate, Reset, RuntimeValue
from qverdict.programs.engine.circuit_builder import CircuitBuilder
from qverdict.programs.engine.expressions import Expressions, Variable, Variables, unsupported
from qverdict.programs.engine.gates import expand_call
from qverdict.programs.engine.values import FUNCTIONS, Bits, Qubits, Value, apply, as_measured, number
from qverdict.programs.findings import Code, Fault

_STRING_OR_COMMENT = re.compile(r"(\"[^\"\n]*\"|'[^'\n]*')|//[^\n]*|/\*.*?\*/", re.DOTALL)
# An opening bracket, a closing one, or a run of signs, each of which nests the next.
_NESTING = re.compile(r"([(\[{])|([)\]}])|((?:[-~!]\s*)+)")
TOO_DEEP = f"The program nests more than {limits.NESTING} levels deep. Flatten it."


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
        self._expressions = Expressions(version, self._call)
        self._variables = Variables(self._expressions, self._builder)
        self._globals = self._expressions.scope
        self._gates = dict(gates.BUILT_IN)
        self._subroutines: dict[str, ast.SubroutineDefinition] = {}
        self._depth = 0

    def circuit(self, tree: ast.Program) -> Circuit:
        try:
            self._run(tree.statements)
        except _Jump as jump:
            if not isinstance(jump.node, ast.EndStatement):
                raise Fault(Code.MISUSE, "This jump has nowhere to go.", _line(jump.node)) from jump
        return self._builder.circuit()

    def _run(self, statements: Sequence[ast.Statement | ast.Pragma]) -> None:
        for statement in statements:
            try:
                self._builder.step()
                self._statement(statement)
            except Fault as fault:
                fault.line = fault.line or _line(statement)
                raise

    def _statement(self, node: ast.Statement | ast.Pragma) -> None:
        expressions, builder, variables = self._expressions, self._builder, self._variables
        match node:
            case ast.QuantumGate() if node.name.name in self._subroutines and not node.modifiers:
                raise Fault(Code.MISUSE, f"`{node.name.name}` is a subroutine. Put its qubits inside the brackets.")
            case ast.QuantumGate() | ast.QuantumPhase():
                builder.add(expand_call(node, self._gates, expressions))
            case ast.QuantumMeasurementStatement() if isinstance(node.measure, ast.QuantumMeasurement):
                target = expressions.value(node.target) if node.target else None
                builder.measure(expressions.qubits(node.measure.qubit), target)
            case ast.QuantumReset():
                builder.add([Reset(qubit) for qubit in expressions.qubits(node.qubits)])
            case ast.QuantumBarrier() | ast.DelayInstruction():
                for operand in node.qubits:
                    expressions.qubits(operand)
            case ast.Include():
                if node.filename not in gates.LIBRARIES:
                    raise Fault(Code.INCLUDE, 'No file is included, other than "stdgates.inc" and "qelib1.inc".')
                self._gates |= gates.LIBRARIES[node.filename]
            case ast.QuantumGateDefinition():
                expand = partial(self._expand, node, dict(self._gates))
                self._gates[node.name.name] = gates.GateDefinition(len(node.arguments), len(node.qubits), expand)
            case ast.SubroutineDefinition():
                self._subroutines[node.name.name] = node
            case ast.QubitDeclaration():
                variables.declare(node.qubit, Variable(builder.new_qubits(expressions.size(node.size))))
            case ast.AliasStatement():
                variables.declare(node.target, Variable(expressions.value(node.value)))
            case ast.ConstantDeclaration():
                value = expressions.converted(expressions.value(node.init_expression), node.type)
                variables.declare(node.identifier, Variable(value if isinstance(value, tuple) else number(value)))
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

    def _control_flow(self, node: ast.Statement) -> None:
        match node:
            case ast.CompoundStatement():
                self._block(node.statements)
            case ast.Box():
                self._block(node.body)
            case ast.BranchingStatement():
                self._branch(node)
            case ast.ForInLoop():
                values = self._expressions.series(node.set_declaration)
                self._loop(node.block, ({node.identifier.name: Variable(value)} for value in values))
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
                raise unsupported(node)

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
        condition = self._expressions.value(node.condition)
        if not isinstance(condition, Bits | RuntimeValue):
            self._block(node.if_block if number(condition) else node.else_block)
            return
        self._variables.choices += 1
        try:
            with self._builder.apart() as then:
                self._block(node.if_block)
            with self._builder.apart() as otherwise:
                self._block(node.else_block)
        except _Jump as jump:
            raise Fault(Code.UNSUPPORTED, "A jump cannot depend on bits.", _line(jump.node)) from jump
        self._variables.choices -= 1
        self._builder.add([Choice(as_measured(condition), then, otherwise)])

    def _rounds_while(self, condition: ast.Expression) -> Iterator[dict[str, Variable]]:
        while not isinstance(value := self._expressions.value(condition), Bits | RuntimeValue):
            if not number(value):
                return
            yield {}
        raise Fault(Code.TOO_MANY_STEPS, "A `while` on bits may never end. Use a `for` loop round an `if`.")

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
        given: list[Value] = [*angles, *(Qubits((qubit,)) for qubit in qubits)]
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
        if name not in self._subroutines:
            if name not in FUNCTIONS:
                raise Fault(Code.UNKNOWN_NAME, f"There is no function `{name}`.")
            return apply(FUNCTIONS[name], *arguments)
        node = self._subroutines[name]
        if len(arguments) != len(node.arguments):
            raise Fault(Code.MISUSE, f"`{name}` takes {counted(len(node.arguments), 'argument')}.")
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
            return jump.value
        return None


def _line(node: ast.QASMNode) -> int | None:
    return node.span.start_line if node.span else None


def parse(text: str) -> tuple[ast.Program, int]:
    """The tree and the language's major version. Version 3's grammar takes in version 2."""
    if len(text) > limits.PROGRAM_CHARACTERS:
        raise Fault(Code.TOO_LONG, f"The program is over the limit of {limits.PROGRAM_CHARACTERS:,} characters.")
    code = _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)
    if not code.strip():
        raise Fault(Code.NO_PROGRAM, "The program is empty.")
    _check_nesting(code)
    try:
        version = (parser.parse_version(code) or (3,))[0]
        if version not in (2, 3):
            raise Fault(Code.UNSUPPORTED, "Only OpenQASM 3 and 2 are read. Start with `OPENQASM 3.0;`.")
        if version == 2:
            # There `^` raises to a power, and binds as tightly as `**` does.
            code = code.replace("^", "**")
        return parser.parse(code, ignore_version=True), version
    except parser.QASM3ParsingError as error:
        raise _syntax_fault(error, code) from error
    except ValueError as error:
        raise Fault(Code.SYNTAX, "The program holds a number that cannot be read.") from error


def _check_nesting(code: str) -> None:
    """Refuses deep nests before parsing, which takes seconds on them."""
    depth = 0
    for found in _NESTING.finditer(code):
        depth = max(0, depth + bool(found[1]) - bool(found[2]))
        if max(depth, len(re.findall(r"\S", found[3] or ""))) > limits.NESTING:
            raise Fault(Code.TOO_DEEP, TOO_DEEP, code.count("\n", 0, found.start()) + 1)


def _syntax_fault(error: parser.QASM3ParsingError, code: str) -> Fault:
    # For a grammar error the parser says only "parse failed". The place is in the exception that it wraps.
    wrapped = error.__cause__.args[0] if error.__cause__ and error.__cause__.args else None
    token = getattr(wrapped, "offendingToken", None)
    if token is None:
        return Fault(Code.SYNTAX, f"This is not OpenQASM: {re.sub(r'^L[0-9:C]+ ', '', str(error))}.", error.line)
    before = code[: token.start].rstrip()
    line_before, is_end = before.count("\n") + 1, token.text == "<EOF>"
    if before and before[-1] not in ";{}" and (is_end or line_before < token.line):
        return Fault(Code.SYNTAX, "This is not OpenQASM: the statement is unfinished, or lacks its `;`.", line_before)
    found = "the end of the program" if is_end else f"`{token.text[:40]}`"
    return Fault(Code.SYNTAX, f"This is not OpenQASM: {found} was not expected.", token.line)
