"""The engine's process. It reads a line of JSON for each answer, and writes a line with its score."""

import os
import sys
from contextlib import suppress

import msgspec
import psutil
from msgspec.structs import replace

from qverdict.core import limits
from qverdict.programs import layer
from qverdict.programs.engine.intents import judge
from qverdict.programs.engine.simulation import sample, simulate
from qverdict.programs.engine.statements import read_circuit
from qverdict.programs.findings import Code, Diagnostic, Fault, ProgramScore, refused, weakest
from qverdict.programs.jobs import Form, Intent, Job, Noise, Sampling
from qverdict.programs.layer import find_program
from qverdict.programs.sandbox import OUT_OF_MEMORY, ScoringOrder

_WARM_UP = 'OPENQASM 3.0; include "stdgates.inc"; qubit[2] q; bit[2] c; pow(0.5) @ rx(pi / 2) q[0]; c = measure q;'


def score_answer(answer: str, form: Form, task: Job) -> ProgramScore:
    """Scores an answer's text.

    Only the program is taken from the answer. The run and the intents are the task's, whatever a layer asks for.
    """
    try:
        written = layer.read_layer(answer) if form == "layer" else None
        program = written.program if written else find_program(answer)
    except Fault as fault:
        return refused(fault.diagnostic())
    job = replace(task, qasm=program.text)
    score = run_job(job, program.lines_before)
    if written and score.verdicts:
        own = score if written.job == job else run_job(written.job)
        return replace(score, diagnostics=[*score.diagnostics, *_warnings(written, own)])
    return score


def run_job(job: Job, lines_before: int = 0) -> ProgramScore:
    try:
        circuit = read_circuit(job.qasm)
    except Fault as fault:
        return refused(fault.diagnostic(lines_before))
    try:
        ideal = simulate(circuit)
        noisy = simulate(circuit, job.noise) if job.noise else None
    except Fault as fault:
        return ProgramScore(
            reads=True, level="parsed", circuit=circuit.summary, diagnostics=[fault.diagnostic(lines_before)]
        )
    verdicts = [judge(intent, circuit, ideal, noisy) for intent in job.intents]
    failures = [
        Diagnostic(
            Code.WRONG_SHAPE if found.level == "executed" else Code.INTENT_FAILS, lines_before + 1, found.statement
        )
        for found in verdicts
        if not found.holds
    ]
    score = ProgramScore(
        reads=True,
        level=weakest(verdicts),
        solved=not failures,
        diagnostics=failures,
        circuit=circuit.summary,
        sample=sample((noisy or ideal).distribution, job.sample),
        verdicts=verdicts,
    )
    return replace(score, seal=layer.seal(job, score))


def _warnings(written: layer.Layer, own: ProgramScore) -> list[Diagnostic]:
    """The places where the layer's own calls fail, or do not give what it claims."""
    asked = [call for call in written.calls if call.name == "verdict"]
    if not own.verdicts:
        cause = f"The layer's own request cannot be run. {own.diagnostics[0].message}"
        return [Diagnostic(Code.OWN_VERDICT_FAILS, asked[0].line, cause)]
    warnings = [
        Diagnostic(Code.OWN_VERDICT_FAILS, call.line, f"The layer's own verdict fails. {verdict.statement}")
        for call, verdict in zip(asked, own.verdicts, strict=True)
        if not verdict.holds
    ]
    results = layer.call_results(own)
    for call in written.calls:
        result = results[call.name].pop(0) if call.name in results else None
        if call.claim not in (None, result):
            cause = f"`{call.name}` does not give what is claimed. Leave results to the engine."
            warnings.append(Diagnostic(Code.FALSE_CLAIM, call.line, cause))
    return warnings


def serve() -> None:
    # Qiskit imports much on first use, which must count against no answer's time or memory.
    run_job(Job(qasm=_WARM_UP, noise=Noise(dephasing=0.1), sample=Sampling(), intents=(Intent(equals=_WARM_UP),)))
    _cap_memory()
    _send(os.getpid())
    for line in sys.stdin.buffer:
        _send(_score(msgspec.json.decode(line, type=ScoringOrder)))


def _score(order: ScoringOrder) -> ProgramScore:
    try:
        return score_answer(order.answer, order.form, order.task)
    except MemoryError:
        return refused(OUT_OF_MEMORY)
    except Exception as error:  # whatever one answer does to a library, the next is still scored
        return refused(Fault(Code.ENGINE_STOPPED, f"The engine failed on this answer: {error!r}").diagnostic())


def _cap_memory() -> None:
    """Caps this process's memory. Only Linux enforces this. Everywhere, the sandbox also watches from outside."""
    if sys.platform == "linux":
        import resource

        cap = psutil.Process().memory_info().vms + limits.ENGINE_BYTES
        with suppress(ValueError):  # a lower cap is already in force
            resource.setrlimit(resource.RLIMIT_AS, (cap, cap))


def _send(message: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(message) + b"\n")
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve()
