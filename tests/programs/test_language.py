"""What a program means, held to the OpenQASM 3 specification."""

import ctypes
import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import qasm3
from qiskit.quantum_info import Operator

from qverdict.programs.engine.gates import LIBRARIES, product
from qverdict.programs.engine.simulation import simulate
from qverdict.programs.engine.statements import read_circuit
from qverdict.programs.engine.worker import run_job
from qverdict.programs.findings import Fault
from qverdict.programs.jobs import Intent, Job, Noise, Sampling

HEAD = 'OPENQASM 3.0; include "stdgates.inc"; qubit[2] q;\n'


def outcomes(body, noise=None):
    return simulate(read_circuit(HEAD + body), noise).distribution


def holds(test, statements):
    return outcomes(f"{statements} if ({test}) x q[0];") == {"01": 1}


def fault(body):
    with pytest.raises(Fault) as raised:
        outcomes(body)
    return raised.value


def unitary(body, head=HEAD):
    circuit = read_circuit(head + body)
    return product(circuit.parts[0], range(circuit.qubits))


CLAIMS = r"""
floor(1.5) / 2 == 0.5 && ceiling(0.5) / 2 == 0.5 && sqrt(1) / 2 == 0.5 && mod(7, 4) / 2 == 1
float sum; for float f in {1, 3} sum += f / 2; ⇒ sum == 2
float sum; for float f in [1:3] sum += f / 2; ⇒ sum == 3
int sum; for uint[2] i in {5, 6} sum += i; ⇒ sum == 3
int sum; for int i in [0:2] { i *= 2; sum += i; } ⇒ sum == 6
int n; for bit b in "110" n = 2 * n + b; ⇒ n == 3
def f() -> float { return 1; } def g() -> int { return 2.5; } def k() -> uint[2] { return 7; } ⇒ f() / g() * k() == 1.5
const bit[2] b = "10"; ⇒ b[-1] == 1 && b[-2] == 0 && ~b == "01" && b << 1 == "00"
uint[4] n = 9; ⇒ n[-1] && n[0:1] == "01" && n[{3, 1}] == "01" && ~n == 6 && n << 1 == 2 && n >> 3 == 1
int[4] n = -2; ⇒ n[-1] && !n[0] && bit[4](n) == "1110" && uint[4](n) == 14 && int[4]("1110") == n && n >> 1 == -1
uint[6] n = 37; ⇒ popcount(n) == 3 && rotl(n, 3) == 44 && rotr(n, -3) == 44 && rotr(n, 1) == 50 && rotl(n, 6) == n
bit[3] c = "011"; ⇒ ~(c & "001") == "110" && c << 2 == "100" && rotl(c, 2) == "101" && ~c[2]
-7 / 2 == -3 && 7 / -2 == -3 && -7 % 3 == -1 && 7 % -3 == 1 && mod(-7, 3) == -1 && mod(-7.5, 2) == -1.5
9007199254740993 / 1 == 9007199254740993 && 9007199254740993 / 1 != 9007199254740992
uint n = 3; ⇒ n - 4 == 18446744073709551615 && !(-1 < n) && (-1) ** n == -1 && -(2 ** n) == -8 && 2 ** -1 == 0.5
uint[100] n = 1; n <<= 99; ⇒ n[99] && n > 18446744073709551615
uint[4] n = 15; n += 1; int[4] m = 7; m += 1; ⇒ n == 0 && m == -8
int(-2.9) == -2 && int(true) + true == 2 && bool(0.1) && float(1) / 2 == 0.5 && int("11") == 3
float[32] f = 0.1; ⇒ f != 0.1 && f == float[32](0.1) && float[32](16777217) == 16777216 && 1e30 / 1e29 > 9.9
angle[2] a = 1; ⇒ a == pi / 2 && float(a) == pi / 2 && bit[2](a) == "01" && angle[2]("11") == -a
angle[4] a = 7 * (pi / 8); angle[4] b = pi / 8; ⇒ a + b == pi && b - a == 5 * pi / 4 && a / 2 == 3 * b && a / b == 7
angle a = 3 * pi / 2; ⇒ 2 * a == pi && 2 * a < a && float(a + a) == pi && float(-a / 2) == pi / 4
angle[4] a = 9 * (pi / 8); ⇒ a << 2 == pi / 2 && a >> 2 == pi / 4 && a[-1] && a[0:1] == "01" && ~a == 6 * pi / 8
bit[8](angle[8](tau * (127. / 512.))) == "01000000" && angle[32](float[32](pi)) == pi
angle[2] a = pi / 2; angle[4] b = pi / 8; ⇒ bit[4](a + b) == "0101" && sin(a) == 1 && a * 0.5 == pi / 4
100ns > 10ns && 1000ns == 1us && 1ms == 1000µs && 1s == 1000000 μs && 500ns / 1us == 0.5 && 20dt / 10dt == 2
duration d; d += 10dt; d *= 3; ⇒ -d < d / 2 && d == 30dt
stretch s; delay[2 * s + durationof({ x q; }) - 3dt] q; box[1us] { x[20ns] q[1]; x q[1]; } ⇒ true
array[uint[2], 3] a = {1, 2, 7}; ⇒ sizeof(a) == 3 && sizeof(a[1:2], 0) == 2 && a[-1] == 3 && a[1][-1]
array[int, 1] a = {1}; int i = 1; ⇒ !(i < 1 && a[i] == 1)
def flip(qubit r) -> bool { x r; return true; } ⇒ !(false && flip(q[1])) && (true || flip(q[1]))
bit[2] a; bit b; let both = a ++ b; both = "101"; ⇒ a == "01" && b
bit[2] c = "10"; int n = int(c); c[0] = 1; ⇒ n == 2 && uint[2](c) == 3
uint[2](3) + 1 == 4
uint(0) - 1 > 0
-7 / 2 == -3 && -7 % 2 == -1
floor(1.5) / 2 == 0.5
angle[2](-1.5) == 3 * pi / 2
0.1us + 0.2us == 300ns
true || 1 / 0
""".strip().splitlines()


@pytest.mark.parametrize("claim", CLAIMS, ids=lambda c: c[:40])
def test_a_value_is_the_specifications(claim):
    statements, _, test = claim.rpartition("⇒")
    assert (holds(test, statements), holds(f"!({test})", statements)) == (True, False)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('const bit[2] b = "10"; if (b[2]) x q;', "outside 0 to 1"),
        ("uint[4] n; if (n[-5]) x q;", "outside 0 to 3"),
        ('bit[2] c = "101";', "`bit[3]` cannot become one of type `bit[2]`"),
        ("bit[2] c = measure q; bit d = c;", "cannot become"),
        ("bit[2] c = 4;", "too large"),
        ("bit[2] c = 1.0;", "cannot become"),
        ('int n = int[2]("101");', "cannot become"),
        ("int n = int(angle(1));", "cannot become"),
        ("uint n = -1.5;", "below zero"),
        ("int n = 9223372036854775807 + 1;", "too large"),
        ("float[16] f = 1e9;", "too large"),
        ("rx(100ns) q;", "`duration` cannot become"),
        ("duration d = 5;", "cannot become"),
        ("if (1ns + 1 > 0) x q;", "`+` does not work on `duration` and `int`"),
        ("delay[100] q;", "A duration"),
        ("delay[-1ns] q;", "A duration"),
        ("rx(log(8, 2)) q;", "`log` takes 1 argument"),
        ("rx(popcount(-1)) q;", "does not work"),
        ("rx(1.5 & 1) q;", "does not work"),
        ("rx(1 << -1) q;", "no value"),
        ("angle a; while (a < 2 * pi) a += pi;", "no order"),
        ("for int i in {0.5} x q[i];", "cannot run over"),
        ("array[int, 3] a = {1, 2};", "length 3"),
        ("let r = q ++ q[0];", "part of itself"),
        ("gate g a { } gate g a { x a; }", "already defined"),
        ("gate g a, a { }", "same name"),
        ("bit[2] c = measure q; if (1 / int(c)) x q;", "divides by zero"),
    ],
    ids=lambda value: value[:30],
)
def test_a_program_with_no_meaning_is_refused_at_its_line(body, words):
    found = fault(f"{body}\nx q;")
    assert (found.code, found.line) == ("Q003", 2)
    assert words in str(found)


def test_the_cure_for_a_float_index_works():
    assert "Put it in `int(…)`" in str(fault("x q[floor(1.5)];"))
    assert outcomes("x q[int(floor(1.5))];") == {"10": 1}


NOT_SUPPORTED = {
    "`input`": "input float a;",
    "`switch`": "switch (1) { case 1 { x q; } }",
    "`extern`": "extern f(int) -> int;",
    "`nop`": "nop q;",
    "`pow` as a function": "rx(pow(2, 3)) q;",
    "`in` as a test": "if (1 in {0, 3}) x q;",
    "Complex numbers": "complex z = 1im;",
    "Floats of other widths than 16, 32 and 64": "float[128] a;",
    "Physical qubits": "x $0;",
    "Pulse definitions": "defcal x $0 { }",
    "Uninitialised arrays": "array[int, 2] a;",
    "Arrays of several dimensions": "array[int, 1, 2] a = {{1, 2}};",
    "Arrays as arguments": "def f(readonly array[int, 1] a) { } array[int, 1] b = {1}; f(b);",
    "Assignments to a part of an array, an integer or an angle": "uint[4] n; n[0] = 1;",
    "`let` on anything but qubits, or bits that are not `const`": "int n; let m = n;",
    "`++` on anything but two registers": "array[int, 1] a = {1}; let b = a ++ a;",
    "Measurements into anything but bits": "bool b = measure q[0];",
    "Indexes into an expression of measured bits": "bit[2] c = measure q; if ((~c)[0]) x q;",
    "Loops over an expression of measured bits": "bit[2] c = measure q; for bit b in ~c { }",
    "Calls in the index of an assignment": "def f(qubit r) -> int { x r; return 0; } bit[2] c; c[f(q[0])] = 1;",
    "Calls that write to bits which the same expression has read": (
        "bit c = measure q[0]; def f() -> bit { c = 0; return c; } c ^= f();"
    ),
    "How long a `stretch` or a `durationof` is, or a `dt` in seconds": "if (durationof({ x q; }) > 10ns) x q;",
}


@pytest.mark.parametrize(("part", "example"), NOT_SUPPORTED.items(), ids=lambda value: value[:20])
def test_what_is_not_supported_is_refused_by_its_name(part, example):
    found = fault(example)
    assert (found.code, found.line) == ("Q004", 2)
    assert part.lower() in str(found).lower()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("x q[0]; bit[2] c = measure q; if (c << 2 == 0 && ~(c | c) == 2 && c[-2]) c = rotl(c, 1);", {"10": 1}),
        ("x q[0]; bit c = measure q[0]; bit d; if (c) d = 1;", {"11": 1}),
        ("x q[1]; bit[2] c = measure q; bit odd; for bit b in c odd ^= b;", {"110": 1}),
        ("bit[2] c = measure q; if (c != 0 && 4 / int(c) == 2) c = 1;", {"00": 1}),
        ('bit[2] c = measure q; c = "10"; rx(c[1] * pi) q[0]; c[0] = measure q[0];', {"11": 1}),
        (
            "def flip(qubit r) -> bool { x r; return true; }"
            "h q[0]; bit[2] c; c[0] = measure q[0]; c[0] || flip(q[1]); c[1] = measure q[1];",
            {"01": 0.5, "10": 0.5},
        ),
    ],
)
def test_measured_bits_follow_the_same_rules(body, expected):
    assert outcomes(body) == pytest.approx(expected)


def test_an_end_that_a_measurement_decides_is_refused():
    assert fault("def stop() -> bool { end; } bit c = measure q[0]; c && stop(); x q;").code == "Q004"


def test_two_readings_of_one_qubit_are_misread_apart():
    found = outcomes("bit[2] c; c[0] = measure q[0]; c[1] = measure q[0];", Noise(readout=0.1))
    assert found == pytest.approx({"00": 0.81, "01": 0.09, "10": 0.09, "11": 0.01})


def test_bits_that_are_never_measured_leave_a_program_unitary():
    program = f'{HEAD}bit[2] secret = "10"; for int i in [0:1] if (secret[i]) x q[i];'
    assert run_job(Job(qasm=program, sample=Sampling(), intents=(Intent(equals=f"{HEAD}x q[1];"),))).solved


@pytest.mark.parametrize("name", sorted(LIBRARIES["stdgates.inc"].keys() - {"CX"}))
def test_a_standard_gate_has_the_phase_that_its_definition_gives_it(name):
    """Qiskit ships the specification's file, which builds each gate from `U` and `gphase`. Its `CX` is a known slip."""
    definitions = (Path(qasm3.__file__).parents[1] / "qasm/libs/stdgates.inc").read_text("utf-8")
    needed = [line for line in definitions.splitlines() if re.match(rf"gate ({name}|p)\b", line)]
    gate = LIBRARIES["stdgates.inc"][name]
    angles = ", ".join(map(str, (0.7, -1.9, 2.3, 0.4)[: gate.parameters]))
    call = f"{name}({angles}) {', '.join(f'r[{at}]' for at in range(gate.qubits))};"
    head = 'include "stdgates.inc"; qubit[3] r;'
    assert unitary(call, head) == unitary("".join(needed) + call, head)


def test_the_phase_of_u_shows_under_control():
    assert unitary("ctrl @ U(pi, 0, pi) q[0], q[1];") == unitary("cx q[0], q[1]; s q[0];")
    assert unitary("ctrl @ pow(0.5) @ gphase(pi) q[0];") == unitary("s q[0];")
    assert unitary("pow(0.5) @ inv @ z q[0];") == unitary("s q[0];")
    assert unitary('qubit r; gate x a { } include "stdgates.inc"; x r;', "") == Operator(np.eye(2))


C_TYPES = {"int[8]": ctypes.c_int8, "uint[8]": ctypes.c_uint8, "int[16]": ctypes.c_int16, "uint": ctypes.c_uint64}


@given(
    kinds=st.tuples(*[st.sampled_from(sorted(C_TYPES))] * 3),
    numbers=st.tuples(*[st.integers(-40_000, 40_000)] * 2),
    sign=st.sampled_from("+-*/%&|^"),
)
def test_integer_arithmetic_is_that_of_c(kinds, numbers, sign):
    common = ctypes.c_uint64 if "uint" in kinds[:2] else ctypes.c_int64
    a, b = (common(C_TYPES[kind](number).value).value for kind, number in zip(kinds, numbers, strict=False))
    program = f"{kinds[0]} a = {numbers[0]}; {kinds[1]} b = {numbers[1]}; {kinds[2]} c = a {sign} b;"
    if sign in "/%" and not b:
        assert fault(program).code == "Q003"
        return
    quotient = int(Fraction(a, b or 1))
    results = {
        "+": a + b,
        "-": a - b,
        "*": a * b,
        "/": quotient,
        "%": a - b * quotient,
        "&": a & b,
        "|": a | b,
        "^": a ^ b,
    }
    assert holds(f"c == {C_TYPES[kinds[2]](results[sign]).value}", program)


ATOMS = ["0", "3", "-2", "1.5", "1e300", "true", '"10"', "a", "u", "c", "c[0]", "list", "q", "2ns", "3dt", "w"]
SIGNS = ["+", "-", "*", "/", "%", "**", "<<", ">>", "&", "<", "==", "&&"]
SHAPES = ["-{}", "~{}", "!{}", "{}[-1]", "{}[0:1]", "sizeof({})", "rotl({}, 1)", "popcount({})", "floor({})"]
CASTS = ["int", "uint[2]", "float[16]", "angle[2]", "bit[2]", "bool", "duration"]
EXPRESSIONS = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(SIGNS), inner)
        | st.builds(lambda shape, operand: f"({shape.format(operand)})", st.sampled_from(SHAPES), inner)
        | st.builds("{}({})".format, st.sampled_from(CASTS), inner)
    ),
    max_leaves=3,
)


@given(EXPRESSIONS)
def test_any_expression_has_a_value_or_a_diagnostic(expression):
    names = "angle[2] a = pi; uint u = 2; array[int, 1] list = {1}; stretch w; x q; bit[2] c = measure q;"
    program = f"{HEAD}{names}\nif ({expression}) x q;"
    score = run_job(Job(qasm=program, sample=Sampling(), intents=(Intent(distribution={"11": "1"}),)))
    assert score.solved or [(found.code, found.line) for found in score.diagnostics] in ([("Q003", 3)], [("Q004", 3)])
