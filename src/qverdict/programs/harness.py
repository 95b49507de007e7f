"""Asks a model each task, has the engine score each answer, and sends diagnostics back for repair."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from msgspec.structs import asdict, replace

from qverdict import __version__
from qverdict.errors import Refusal
from qverdict.models.exchange import CallFailed, CannotContinue, Model, Request, Turn
from qverdict.models.providers import open_model
from qverdict.programs import prompts
from qverdict.programs.diagnostics import Code, Diagnostic
from qverdict.programs.documents import check_writable, write_document
from qverdict.programs.energy.meter import Meter
from qverdict.programs.jobs import Form
from qverdict.programs.report import Attempt, Report, Settings, TaskResult, add_up
from qverdict.programs.sandbox import Engine
from qverdict.programs.scores import refused
from qverdict.programs.serving import choose_model
from qverdict.programs.tasks import Task, check_references, load_tasks

_CUT_OFF = "The answer was cut off at the limit on output tokens. Write less."


@dataclass(frozen=True)
class Options:
    model: str
    out: Path
    tasks: Path | None = None
    form: Form = "program"
    repair: int = 0
    energy_pid: int | None = None
    allow_remote: bool = False


def run_tasks(options: Options, on_result: Callable[[TaskResult], None]) -> Report:
    """One request at a time, so that each answer's time and energy are its own. Writes the report."""
    started_at = datetime.now(UTC)
    task_set = load_tasks(options.tasks)
    check_writable(options.out, Report)
    config = choose_model(options.model, Path.cwd(), allow_remote=options.allow_remote)
    with closing(open_model(config)) as model, closing(Meter(options.energy_pid)) as meter, Engine() as engine:
        engine.wait_until_ready()
        if options.tasks:
            check_references(task_set, engine)
        asker = _Asker(options, model, engine, meter)
        results = []
        for task in task_set.tasks:
            results.append(asker.result(task))
            if not asker.stopped_by:
                on_result(results[-1])
        energy = meter.result()
    if asker.stopped_by and not any(result.attempts for result in results):
        raise Refusal(f"No task was answered: {asker.stopped_by}")

    totals = add_up(results, energy)
    if energy.joules is not None and not totals.solved:
        energy = replace(energy, reason="; ".join(filter(None, ["no task was solved", energy.reason])))
    report = Report(
        started_at=started_at,
        versions={"qverdict": __version__, "qiskit": version("qiskit")},
        settings=Settings(
            model=config.model,
            endpoint=config.endpoint,
            max_output_tokens=config.max_output_tokens,
            task_set=task_set.name,
            task_set_sha256=task_set.sha256,
            form=options.form,
            repair=options.repair,
            system_prompt=prompts.SYSTEM,
        ),
        totals=totals,
        energy=energy,
        tasks=results,
    )
    write_document(options.out, report)
    return report


@dataclass
class _Asker:
    options: Options
    model: Model
    engine: Engine
    meter: Meter
    stopped_by: str | None = None

    def result(self, task: Task) -> TaskResult:
        attempts: list[Attempt] = []
        turns = [Turn("user", [prompts.question(task, self.options.form)])]
        try:
            while not self.stopped_by and len(attempts) <= self.options.repair:
                attempts.append(last := self._attempt(task, turns))
                if last.solved:
                    break
                turns = [
                    *turns,
                    # Some servers refuse an empty turn.
                    Turn("assistant", [last.answer if last.answer.strip() else "(no answer)"]),
                    Turn("user", [prompts.repair_request(last.answer, last.diagnostics)]),
                ]
        except (CannotContinue, Refusal) as error:
            self.stopped_by = str(error)
        except KeyboardInterrupt:
            self.stopped_by = "the run was interrupted."
        except CallFailed as error:
            return TaskResult.of(task.id, attempts, str(error))
        return TaskResult.of(task.id, attempts, self.stopped_by)

    def _attempt(self, task: Task, turns: list[Turn]) -> Attempt:
        with self.meter.measuring():
            asked = time.monotonic()
            reply = self.model.ask(Request(turns, system=prompts.SYSTEM))
            model_seconds = time.monotonic() - asked
        self.engine.wait_until_ready()
        scoring = time.monotonic()
        if reply.cut_off:
            score = refused(Diagnostic(Code.CUT_OFF, reply.text.count("\n") + 1, _CUT_OFF))
        else:
            score = self.engine.score(reply.text, self.options.form, task.job)
        return Attempt(
            **asdict(score),
            prompt=turns[-1].text,
            answer=reply.text,
            served_model=reply.served_model,
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            model_seconds=round(model_seconds, 3),
            scoring_seconds=round(time.monotonic() - scoring, 3),
        )
