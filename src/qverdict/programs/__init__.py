"""The program harness: a model writes OpenQASM, and an engine scores it against an intent."""

from importlib.util import find_spec

from qverdict.core.errors import Refusal

INSTALL = 'In the clone of qverdict, run: pip install ".[programs]"'


def require_engine() -> None:
    if not all(map(find_spec, ("qiskit", "openqasm3", "antlr4", "psutil", "pynvml"))):
        raise Refusal(f"This command needs the `programs` extra, which brings Qiskit. {INSTALL}")
