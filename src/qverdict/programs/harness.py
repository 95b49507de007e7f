"""Asks a model each task, has the engine score each answer, and sends diagnostics back for repair."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from msgspec.structs import asdict, replace

from qverdict import __version__
from qverdict.core.errors import Refusal
from qverdict.models.caller import Caller, until_stopped
from qverdict.models.exchange import CallFailed, CannotContinue, Request, Turn
from qverdict.programs.energy import EnergyMeter
from qverdict.programs.findings import Code, Diagnostic, refused
from qverdict.programs.harness_files import check_writable, write_harness_file
from qverdict.programs.jobs import Form
from qverdict.programs.layer import answer_lines, request_lines
from qverdict.programs.model_option import open_program_model
from qverdict.programs.program_report import ProgramAttempt, ProgramReport, ProgramSettings, TaskOutcome, add_up
from qverdict.programs.sandbox import Engine
from qverdict.programs.task_sets import ProgramTask, check_references, load_tasks

_CUT_OFF = "The answer was cut off at the limit on output tokens. Write less."
_SYSTEM = """\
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


@dataclass(frozen=True)
class HarnessOptions:
    """What a user chooses for `programs run`."""

    model: str
    out: Path
    tasks: Path | None = None
    form: Form = "program"
    repair: int = 0
    energy_pid: int | None = None
    allow_remote: bool = False


def run_tasks(options: HarnessOptions, on_result: Callable[[TaskOutcome], None]) -> ProgramReport:
    """Asks every task, and writes the report. One request at a time, so that its time and energy are its own."""
    started_at = datetime.now(UTC)
    task_set = load_tasks(options.tasks)
    check_writable(options.out, ProgramReport)
    with (
        closing(open_program_model(options.model, Path.cwd(), allow_remote=options.allow_remote)) as caller,
        closing(EnergyMeter(options.energy_pid)) as meter,
        Engine() as engine,
    ):
        for task in task_set.tasks:
            prompt = [_SYSTEM, _question(task, options.form)]
            caller.expect(caller.estimator.estimate(prompt), f"The prompt of task {task.id}", "Shorten it")
        engine.wait_until_ready()
        if options.tasks:
            check_references(task_set, engine)
        outcomes = _Examiner(options, caller, engine, meter).outcomes(task_set.tasks, on_result)
        energy = meter.result()
    totals = add_up(outcomes, energy)
    if energy.joules is not None and not totals.solved:
        energy = replace(energy, reason="; ".join(filter(None, ["no task was solved", energy.reason])))
    report = ProgramReport(
        started_at=started_at,
        versions={"qverdict": __version__, "qiskit": version("qiskit")},
        settings=ProgramSettings(
            model=caller.config.model,
            endpoint=caller.config.endpoint,
            max_output_tokens=caller.config.max_output_tokens,
            task_set=task_set.name,
            task_set_sha256=task_set.sha256,
            form=options.form,
            repair=options.repair,
            system_prompt=_SYSTEM,
        ),
        totals=totals,
        energy=energy,
        tasks=outcomes,
    )
    write_harness_file(options.out, report)
    return report


@dataclass
class _Examiner:
    options: HarnessOptions
    caller: Caller
    engine: Engine
    meter: EnergyMeter

    def outcomes(self, tasks: Sequence[ProgramTask], on_result: Callable[[TaskOutcome], None]) -> list[TaskOutcome]:
        """One for each task, even if the work stops early. Refuses if that leaves no answer at all."""
        attempts: dict[str, list[ProgramAttempt]] = {task.id: [] for task in tasks}
        ended: dict[str, TaskOutcome] = {}
        with until_stopped() as stop:
            for task in tasks:
                error = self._try(task, attempts[task.id])
                ended[task.id] = TaskOutcome.of(task.id, attempts[task.id], error)
                on_result(ended[task.id])
        cause = "the run was interrupted." if stop.is_cancelled else stop.cause
        if stop.cause and "://" in self.options.model:
            cause = f"{cause} A bare address has no settings: give the model an entry, and pass its name."
        if cause and not any(attempts.values()):
            raise Refusal(f"No task was answered: {cause}")
        return [ended.get(task.id) or TaskOutcome.of(task.id, attempts[task.id], cause) for task in tasks]

    def _try(self, task: ProgramTask, attempts: list[ProgramAttempt]) -> str | None:
        """Adds attempts until one solves the task or the repairs run out. Returns why a call failed, if one did."""
        turns = [Turn("user", [_question(task, self.options.form)])]
        for _ in range(1 + self.options.repair):
            try:
                attempts.append(last := self._attempt(task, turns))
            except CannotContinue:
                raise
            except CallFailed as failure:
                return str(failure)
            except Refusal as refusal:
                # The engine could not be started again.
                raise CannotContinue(str(refusal)) from refusal
            if last.solved:
                break
            turns = [
                *turns,
                # Some servers refuse an empty turn.
                Turn("assistant", [last.answer if last.answer.strip() else "(no answer)"]),
                Turn("user", [_repair_request(last.answer, last.diagnostics)]),
            ]
        return None

    def _attempt(self, task: ProgramTask, turns: list[Turn]) -> ProgramAttempt:
        with self.meter.measuring():
            asked = time.monotonic()
            reply = self.caller.ask(Request(turns, system=_SYSTEM))
            model_seconds = time.monotonic() - asked
        self.engine.wait_until_ready()
        scoring = time.monotonic()
        if reply.cut_off:
            score = refused(Diagnostic(Code.CUT_OFF, reply.text.count("\n") + 1, _CUT_OFF))
        else:
            score = self.engine.score(reply.text, self.options.form, task.job)
        return ProgramAttempt(
            **asdict(score),
            prompt=turns[-1].text,
            answer=reply.text,
            served_model=reply.served_model,
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            model_seconds=round(model_seconds, 3),
            scoring_seconds=round(time.monotonic() - scoring, 3),
        )


def _question(task: ProgramTask, form: Form) -> str:
    shape = _LAYER.format(calls="\n".join(request_lines(task.job))) if form == "layer" else _PROGRAM
    return "\n\n".join([task.ask, _BIT_ORDER, shape])


def _repair_request(answer: str, diagnostics: list[Diagnostic]) -> str:
    """The message that asks for a corrected answer. Each line is quoted, since a model cannot be relied on to count."""
    lines = dict(enumerate(answer_lines(answer), 1))
    found = [f"{found}\n    {lines.get(found.line, '').strip()[:_QUOTED_CHARACTERS]}".rstrip() for found in diagnostics]
    return "\n\n".join(["The engine found:", "\n".join(found), "Give the whole answer again, corrected."])
