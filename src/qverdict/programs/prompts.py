"""What the model is sent. No prompt holds an intent or a reference."""

from qverdict.programs.answers import answer_lines
from qverdict.programs.diagnostics import Diagnostic
from qverdict.programs.jobs import Form
from qverdict.programs.layer import request_lines
from qverdict.programs.tasks import Task

SYSTEM = """\
You write quantum programs in OpenQASM 3. Begin with `OPENQASM 3.0;` and `include "stdgates.inc";`. Declare exactly \
the qubits and bits that the task needs; qubits start in |0⟩. Write angles as exact expressions, and mind that \
dividing two integers rounds towards zero."""
_BIT_ORDER = "Bit order: in a ket or an outcome, the rightmost digit is q[0] or c[0], the least significant."
_PROGRAM = "Answer with the program alone, in one ```qasm block."
_LAYER = """\
Answer with the program in one ```qasm block. Under it, write these calls, one a line:

{calls}

Then add a line for each thing that your program should do, in one of these shapes, with your own values:

- verdict distribution 01=1/5 10=4/5
- verdict state 01=3 10=-4i
- verdict equals target

A state's amplitudes need not be normalised. `equals target` needs a second program, in a ```qasm target block. \
Write no results and no other list: the engine computes the results."""
_QUOTED_CHARACTERS = 120


def question(task: Task, form: Form) -> str:
    shape = _LAYER.format(calls="\n".join(request_lines(task.job))) if form == "layer" else _PROGRAM
    return "\n\n".join([task.ask, _BIT_ORDER, shape])


def repair_request(answer: str, diagnostics: list[Diagnostic]) -> str:
    """Each line is quoted, since a model cannot be relied on to count."""
    lines = dict(enumerate(answer_lines(answer), 1))
    found = [f"{found}\n    {lines.get(found.line, '').strip()[:_QUOTED_CHARACTERS]}".rstrip() for found in diagnostics]
    return "\n\n".join(["The engine found:", "\n".join(found), "Give the whole answer again, corrected."])
