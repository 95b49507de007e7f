"""The engine is an extra, which a plain install leaves out."""

from importlib.util import find_spec

from qverdict.errors import Refusal

INSTALL = 'In the clone of qverdict, run: pip install ".[programs]"'


def require_engine() -> None:
    if not all(map(find_spec, ("qiskit", "openqasm3", "antlr4", "psutil", "pynvml"))):
        raise Refusal(f"This command needs the `programs` extra, which brings Qiskit. {INSTALL}")
