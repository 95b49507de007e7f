"""The engine, called directly: its reader, its simulator and its verdicts."""

import math
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator, Statevector
from scipy.linalg import expm

from qverdict.programs.engine.gates import LIBRARIES, product
from qverdict.programs.engine.simulation import simulate
from qverdict.programs.engine.statements import read_circuit
from qverdict.programs.engine.worker import run_job
from qverdict.programs.jobs import Job, Noise, Sampling, build_intent
from qverdict.programs.task_sets import load_tasks

HEAD = 'OPENQASM 3.0;\ninclude "stdgates.inc";\n'
TASKS = {task.id: task for task in load_tasks(None).tasks}
NEAR_MISSES = {
    "plus": ("h q[0];", "x q[0];\nh q[0];"),
    "biased-coin": ("pi / 3", "pi / 3 + 0.001"),
    "bell": ("c = measure", "z q[0];\nc = measure"),
    "singlet": ("x q;", "x q[1];"),
    "ghz": ("cx q[1], q[2];", "h q[2];"),
    "w": ("2 * arccos(1 / sqrt(3))", "1.9"),
    "half-adder": ("ccx q[0], q[1], q[2];\ncx q[0], q[1];", "cx q[0], q[1];\nccx q[0], q[1], q[2];"),
    "phase-kickback": ("@ t", "@ tdg"),
    "bernstein-vazirani": ("cx q[2]", "cx q[0]"),
    "grover": ("x q[0];", "x q[1];"),
    "qft": ("swap q[0], q[2];", ""),
    "phase-estimation": ("cp(-pi / 2)", "cp(pi / 2)"),
    "teleportation": ("if (c[0]) z q[2];", ""),
    "ramsey": ("rz(pi / 3)", "rz(-pi / 3)"),
    "pulse-train": ("[1:5]", "[0:5]"),
    "zx90": ("rz(pi / 2)", "rz(-pi / 2)"),
}


def scored(body, head=HEAD, noise=None, **intent):
    intents = (build_intent(intent or {"state": {"0": "1"}}, "test"),)
    return run_job(Job(qasm=head + body, noise=noise, sample=Sampling(), intents=intents))


def unitary(program):
    circuit = read_circuit(program)
    return product(circuit.parts[0], range(circuit.qubits))


def outcomes(body, noise=None):
    return simulate(read_circuit(HEAD + body), noise).distribution


@pytest.mark.parametrize("name", TASKS)
def test_every_reference_is_proved_and_a_near_miss_is_disproved(name):
    job = TASKS[name].job
    score = run_job(job)
    assert (score.solved, score.level, score.diagnostics) == (True, "proof", [])
    assert sum(score.sample.values()) == job.sample.shots
    miss = run_job(replace(job, qasm=job.qasm.replace(*NEAR_MISSES[name])))
    assert (miss.solved, miss.level, {found.code for found in miss.diagnostics}) == (False, "proof", {"V002"})


def test_the_programs_to_equal_are_what_their_questions_define():
    fourier = np.exp(2j * np.pi * np.outer(range(8), range(8)) / 8) / math.sqrt(8)
    cross_resonance = expm(-1j * np.pi / 4 * Operator.from_label("XZ").data)
    adder = np.eye(8)[:, [a | (a ^ b) << 1 | (z ^ a & b) << 2 for z in (0, 1) for b in (0, 1) for a in (0, 1)]]
    search = (np.full((4, 4), 0.5) - np.eye(4)) @ np.diag([1, 1, -1, 1]) @ Operator.from_label("HH").data
    for name, matrix in {"qft": fourier, "zx90": cross_resonance, "half-adder": adder, "grover": search}.items():
        assert unitary(TASKS[name].job.intents[0].equals).equiv(Operator(matrix)), name


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("language", [qasm2, qasm3], ids=["2", "3"])
def test_a_circuit_that_qiskit_writes_reads_back_as_the_same_unitary(language, seed):
    circuit = random_circuit(3, 4, max_operands=3, seed=seed)
    program = language.dumps(circuit)
    assert unitary(program).equiv(Operator(circuit))
    found = simulate(read_circuit(program)).distribution
    for outcome, chance in Statevector(circuit).probabilities_dict().items():
        assert found.get(outcome, 0) == pytest.approx(chance, abs=1e-9)


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_library_gate_can_be_called(library):
    for name, gate in LIBRARIES[library].items():
        angles = f"({', '.join(['1'] * gate.parameters)})" if gate.parameters else ""
        qubits = ", ".join(f"q[{at}]" for at in range(gate.qubits))
        assert unitary(f'include "{library}"; qubit[5] q; {name}{angles} {qubits};').is_unitary(), name


def test_modifiers_agree_with_qiskits():
    inner = QuantumCircuit(2, global_phase=0.3)
    inner.ry(0.7, 0)
    inner.cx(0, 1)
    expected = QuantumCircuit(4)
    expected.append(inner.to_gate().inverse().control(2, ctrl_state="01", annotated=True), [3, 0, 2, 1])
    program = "gate g(t) a, b { gphase(0.3); ry(t) a; cx a, b; } qubit[4] q;"
    assert unitary(f"{HEAD}{program} ctrl @ negctrl @ inv @ g(0.7) q[3], q[0], q[2], q[1];") == Operator(expected)


@pytest.mark.parametrize(
    ("body", "same_as"),
    [
        ("const int n = 3; for int i in [0:n - 2] { cx q[i], q[i + 1]; }", "cx q[0], q[1]; cx q[1], q[2];"),
        ("for int i in [2:-2:0] x q[i]; for uint j in {1} { h q[j]; }", "x q[{0, 2}]; h q[-2];"),
        ("int i = 0; while (true) { i += 1; if (i == 1) continue; if (i > 2) break; x q[i]; }", "x q[2];"),
        ("def turn(float a, qubit[2] r) -> float { cx r[0], r[1]; return a / 2; } rz(turn(1, q[1:2])) q[0];",
         "cx q[1], q[2]; rz(0.5) q[0];"),
        ("let r = q[2] ++ q[:0]; cx r[0], r[1];", "cx q[2], q[0];"),
        ("pow(0.5) @ z q[0]; pow(-2) @ t q[1]; ctrl @ pow(0.5) @ x q[0], q[2];",
         "s q[0]; sdg q[1]; ctrl @ sx q[0], q[2];"),
        ("rx(1 / 2) q[0]; ry(-2 ** 2 + 7 / 2) q[1]; rz(1.0 / 2) q[2];", "ry(-1) q[1]; p(0.5) q[2];"),
        ("array[float, 2] a = {0.1, 0.2}; rx(a[1]) q[0]; uint[2] n = 6; if (n[1] && n == 2) x q[1];",
         "rx(0.2) q[0]; x q[1];"),
        ("reset q; barrier q; box { delay[10ns] q; h q[0]; } bit[3] c = measure q; end; x q;", "h q[0];"),
        ("cx q[0], q[1:2]; // ((((((((((((((((((((((((", "cx q[0], q[1]; cx q[0], q[2];"),
    ],
)  # fmt: skip
def test_the_language_that_models_write_is_read(body, same_as):
    score = scored(f"qubit[3] q; {body}", equals=f"{HEAD}qubit[3] q; {same_as}")
    assert (score.solved, score.diagnostics) == (True, [])


def test_openqasm_2_has_real_division_powers_and_conditions():
    head = 'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[2]; creg a[1]; creg b[1];'
    body = "ry(pi * 2^2 * (1/8)) q[0]; measure q[0] -> a[0]; if (a == 0) x q[1]; measure q[1] -> b[0];"
    assert scored(body, head, distribution={"01": "1/2", "10": "1/2"}).solved


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("h q[0] x q[1];", "Q001", "`x` was not expected"),
        ("h q[0]  // no end", "Q001", "lacks its `;`"),
        ("h q[0]; ⟩", "Q001", "not OpenQASM"),
        ("cnot q[0], q[1];", "Q002", "no gate `cnot`"),
        ("h r;", "Q002", "`r` is not declared"),
        ("gate g a { g a; } g q[0];", "Q002", "no gate `g`"),
        ("h q[2];", "Q003", "outside 0 to 1"),
        ("cx q[0], q[0];", "Q003", "same qubit twice"),
        ("rx q[0];", "Q003", "takes 1 parameter and 1 qubit"),
        ("rx(1 / 0) q[0];", "Q003", "no value"),
        ("rx(9 ** 9 ** 9) q[0];", "Q003", "no value"),
        ("rx(1e999) q[0];", "Q003", "too large"),
        ("pow(1000000000000) @ rx(0.3) q[0];", "Q003", "power is too large"),
        ("bit c; c = measure q;", "Q003", "exactly 2 bits"),
        ("const int n = 1; n = 2;", "Q003", "cannot be assigned"),
        ("bit c = measure q[0]; rx(c * pi) q[1];", "Q004", "depends on bits"),
        ("int n; bit c = measure q[0]; if (c) n = 1;", "Q004", "only bits"),
        ("input float angle_in;", "Q004", "does not run"),
        ('include "mine.inc";', "Q005", "No file"),
        ('include "//share/stdgates.inc";', "Q005", "No file"),
        ("gate g a { end; } g q;", "Q003", "cannot leave a gate"),
        ("qubit[15] more;", "R002", "17 qubits"),
        ("bit[100000000000] c;", "R002", "bits"),
        ("for int i in [0:1000000000000] {}", "R003", "10,000 steps"),
        ("bit c; while (!c) { h q[0]; c = measure q[0]; }", "R003", "may never end"),
        ("gate g0 a { x a; }" + "".join(f"gate g{n + 1} a {{ g{n} a; g{n} a; }}" for n in range(18)) + "g18 q;",
         "R003", "has not ended"),
        ("def f() { f(); } f();", "R004", "levels deep"),
    ],
    ids=lambda value: value[:30],
)  # fmt: skip
def test_a_wrong_program_is_refused_with_a_code_and_its_line(line, code, words):
    score = scored(f"qubit[2] q;\n{line}\nx q[0];")
    [found] = score.diagnostics
    assert (score.reads, score.level, found.code, found.line) == (False, "refused", code, 4)
    assert words in found.message


def test_a_missing_include_is_named_as_the_cure():
    assert 'Add `include "stdgates.inc";`' in scored("qubit q; h q;", head="").diagnostics[0].message


def test_only_a_final_measurement_leaves_a_state_intent_standing():
    plus = {"state": {"00": "1", "01": "1"}}
    assert scored("qubit[2] q; bit[2] c; h q[0]; c[0] = measure q[0]; id q[1]; measure q;", **plus).solved
    collapsed = scored("qubit[2] q; bit c; h q[0]; c = measure q[0]; id q[0];", **plus)
    assert (collapsed.solved, collapsed.verdicts[0].fidelity) == (False, 0.5)


def test_an_angle_to_four_places_passes():
    assert scored("qubit q; bit c; ry(1.0472) q; c = measure q;", distribution={"0": "3/4", "1": "1/4"}).solved


def test_outcomes_follow_the_bits_and_not_the_qubits():
    body = 'qubit[3] q; bit[2] secret = "01"; bit[2] a; bit b; if (secret[0]) x q[2];'
    assert outcomes(f"{body} a[0] = measure q[2]; b = measure q[0];") == {"001": 1}
    assert outcomes("def read(qubit r) -> bit { return measure r; } qubit q; x q; bit c = read(q);") == {"1": 1}


@pytest.mark.parametrize(
    ("body", "intent", "level", "code"),
    [
        ("qubit[2] q;", {"state": {"0": "1"}}, "executed", "V001"),
        ("qubit q; bit c;", {"distribution": {"0": "1"}}, "executed", "V001"),
        ("qubit q; h q; reset q;", {"equals": "qubit q;"}, "executed", "V001"),
        ("qubit q; for int i in [0:9] { h q; measure q; }", {}, "parsed", "R007"),
        ("qubit[9] q; t q[8];", {"equals": "qubit[9] q;"}, "proof", "V002"),
    ],
)
def test_the_level_says_how_far_checking_went(body, intent, level, code):
    score = scored(body, **intent)
    assert (score.reads, score.solved, score.level, score.diagnostics[0].code) == (True, False, level, code)


def test_equality_too_wide_to_prove_is_evidence():
    score = scored("qubit[9] q; h q; z q; h q;", equals=f"{HEAD}qubit[9] q; x q;")
    assert (score.solved, score.level) == (True, "evidence")


@pytest.mark.parametrize(
    ("gates", "noise", "expected"),
    [
        ("x q[0];", Noise(depolarizing_1q=0.2), {"01": 0.9, "00": 0.1}),
        ("cx q[0], q[1];", Noise(depolarizing_2q=0.2), {"00": 0.85, "01": 0.05, "10": 0.05, "11": 0.05}),
        ("x q[0];", Noise(amplitude_damping=0.3), {"01": 0.7, "00": 0.3}),
        ("h q[0]; h q[0];", Noise(dephasing=0.1), {"00": 0.9, "01": 0.1}),
        ("x q[1];", Noise(readout=0.1), {"10": 0.81, "00": 0.09, "11": 0.09, "01": 0.01}),
    ],
)
@pytest.mark.parametrize("after", ["", "x q;"], ids=["final", "mid-circuit"])
def test_each_noise_gives_its_closed_form(gates, noise, expected, after):
    assert outcomes(f"qubit[2] q; bit[2] c; {gates} c = measure q; {after}", noise) == pytest.approx(expected)


def test_the_widest_program_allowed_is_quick():
    started = time.process_time()
    score = scored("qubit[16] q; h q[0]; cx q[0], q[1:15];", state={"0" * 16: "1", "1" * 16: "1"})
    assert score.solved
    assert time.process_time() - started < 1


WORDS = """qubit bit int const gate def for in while if else measure reset return break ctrl pow inv let end
q c i h cx rx gphase pi sin 0 1 -1 2.5 1im true 3ns $0 [ ] ( ) { } ; , : = += -> @ / ** << ~ ++ "01" q[0] c[1]"""
PIECES = [*WORDS.split(), "h q;", "c = measure q;", "\n"]


@settings(max_examples=200)
@given(
    name=st.sampled_from(sorted(TASKS)),
    edits=st.lists(st.tuples(st.integers(0, 99), st.sampled_from(PIECES)), max_size=2),
)
def test_any_edit_of_a_program_is_scored_or_given_a_line(name, edits):
    words = TASKS[name].job.qasm.replace("(", "( ").replace("[", "[ ").replace("]", " ]").split(" ")
    for at, piece in edits:
        words[at % len(words)] = piece
    program = " ".join(words)
    score = run_job(replace(TASKS[name].job, qasm=program))
    assert score.solved != bool(score.diagnostics)
    assert all(1 <= found.line <= program.count("\n") + 1 for found in score.diagnostics)
