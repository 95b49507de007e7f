"""From the text of an answer to its score."""

from msgspec.structs import replace

from qverdict.programs import layer
from qverdict.programs.answers import find_program
from qverdict.programs.diagnostics import Code, Diagnostic, Fault
from qverdict.programs.engine.judging import judge
from qverdict.programs.engine.lowering import read_circuit
from qverdict.programs.engine.simulation import sample, simulate
from qverdict.programs.jobs import Form, Job
from qverdict.programs.scores import Score, refused, weakest


def score_answer(answer: str, form: Form, task: Job) -> Score:
    """Only the program is taken from the answer. The run and the intents are the task's, whatever a layer asks for."""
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


def run_job(job: Job, lines_before: int = 0) -> Score:
    try:
        circuit = read_circuit(job.qasm)
    except Fault as fault:
        return refused(fault.diagnostic(lines_before))
    try:
        ideal = simulate(circuit)
        noisy = simulate(circuit, job.noise) if job.noise else None
    except Fault as fault:
        return Score(reads=True, level="parsed", circuit=circuit.summary, diagnostics=[fault.diagnostic(lines_before)])
    verdicts = [judge(intent, circuit, ideal, noisy) for intent in job.intents]
    failures = [
        Diagnostic(
            Code.WRONG_SHAPE if found.level == "executed" else Code.INTENT_FAILS, lines_before + 1, found.statement
        )
        for found in verdicts
        if not found.holds
    ]
    score = Score(
        reads=True,
        level=weakest(verdicts),
        solved=not failures,
        diagnostics=failures,
        circuit=circuit.summary,
        sample=sample((noisy or ideal).distribution, job.sample),
        verdicts=verdicts,
    )
    return replace(score, seal=layer.seal(job, score))


def _warnings(written: layer.Layer, own: Score) -> list[Diagnostic]:
    """Where the layer's own calls fail, or do not give what it claims."""
    asked = [call for call in written.calls if call.name == "verdict"]
    if not own.verdicts:
        cause = f"The layer's own request cannot be run. {own.diagnostics[0].message}"
        return [Diagnostic(Code.OWN_VERDICT_FAILS, asked[0].line, cause)]
    warnings = [
        Diagnostic(Code.OWN_VERDICT_FAILS, call.line, f"The layer's own verdict fails. {verdict.statement}")
        for call, verdict in zip(asked, own.verdicts, strict=True)
        if not verdict.holds
    ]
    results = layer.results(own)
    for call in written.calls:
        result = results[call.name].pop(0) if call.name in results else None
        if call.claim not in (None, result):
            cause = f"`{call.name}` does not give what is claimed. Leave results to the engine."
            warnings.append(Diagnostic(Code.FALSE_CLAIM, call.line, cause))
    return warnings
