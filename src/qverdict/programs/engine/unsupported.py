"""The parts of OpenQASM that the engine does not run, by name."""

from openqasm3 import ast

from qverdict.programs.findings import Code, Fault

COMPLEX_NUMBERS = "complex numbers"

# By the name of the parser's class, since its older versions lack some.
_PARTS = {
    "IODeclaration": "`input`",
    "SwitchStatement": "`switch`",
    "ExternDeclaration": "`extern`",
    "QuantumNop": "`nop`",
    "ComplexType": COMPLEX_NUMBERS,
    "ImaginaryLiteral": COMPLEX_NUMBERS,
    "ArrayReferenceType": "arrays as arguments",
    "CalibrationGrammarDeclaration": "pulse definitions",
    "CalibrationStatement": "pulse definitions",
    "CalibrationDefinition": "pulse definitions",
    "QuantumCallExpression": "measurements by a pulse definition",
    "QuantumMeasurement": "measurements into anything but bits",
}


def not_run(part: str | ast.QASMNode, cure: str = "", line: int | None = None) -> Fault:
    name = part if isinstance(part, str) else _PARTS.get(type(part).__name__, type(part).__name__)
    return Fault(Code.UNSUPPORTED, f"The engine does not run {name}. {cure}".rstrip(), line)
