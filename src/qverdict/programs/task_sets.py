"""A task set: what a model is asked, and what its program must do."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec

from qverdict.core import limits
from qverdict.core.errors import Refusal, refuse_if_any
from qverdict.core.files import read_text
from qverdict.core.hashing import sha256_of_json
from qverdict.core.typed_yaml import parse_table
from qverdict.core.validation import build, check_format, expects
from qverdict.programs.findings import ProgramScore
from qverdict.programs.jobs import Job, Sampling, build_intent, build_noise, tidy_program
from qverdict.programs.layer import fenced_program
from qverdict.programs.sandbox import Engine

SHIPPED = Path(__file__).with_name("tasks.yaml")
_FORMAT = 1


class _TypedSet(msgspec.Struct, kw_only=True):
    format: Annotated[int, expects(f"the number {_FORMAT}", ge=1, le=_FORMAT)] = _FORMAT
    tasks: Annotated[list[Any], expects("a list of tasks, each starting with `- id:`", min_length=1)]


class _TypedRun(Sampling, frozen=True):
    noise: Annotated[dict[str, Any] | None, expects("probabilities by name, as in {readout: 0.02}")] = None


class _TypedTask(msgspec.Struct, kw_only=True):
    id: Annotated[str, expects("a short name of letters, digits and hyphens", pattern=r"^\w[\w.-]{0,63}\Z")]
    ask: Annotated[str, expects("the text that the model is asked", pattern=r"\S")]
    intents: Annotated[
        list[Any],
        expects(
            f"a list of 1 to {limits.INTENTS} intents, such as `- state: {{00: 1, 11: 1}}`",
            min_length=1,
            max_length=limits.INTENTS,
        ),
    ]
    run: Annotated[dict[str, Any], expects("keys and values, as in {shots: 1024, seed: 1}")] = {}
    reference: Annotated[str, expects("an OpenQASM program that meets the intents, after `reference: |`")]


@dataclass(frozen=True)
class ProgramTask:
    """One thing that a model is asked to program."""

    id: str
    ask: str
    job: Job  # its program is the reference


@dataclass(frozen=True)
class TaskSet:
    """The tasks of one file."""

    name: str
    tasks: list[ProgramTask]

    @property
    def sha256(self) -> str:
        return sha256_of_json(self.tasks)


def load_tasks(path: Path | None) -> TaskSet:
    where = str(path or SHIPPED)
    table = parse_table(read_text(path or SHIPPED, where), where).values
    if re.fullmatch("[0-9]{1,9}", str(table.get("format"))):
        check_format(int(table["format"]), _FORMAT, where)
    tasks: dict[str, ProgramTask] = {}
    problems = []
    for number, entry in enumerate(build(_TypedSet, table, where).tasks, 1):
        name = entry.get("id") if isinstance(entry, dict) else None
        place = f"{where}, task {number}" + (f" ({name[:64]})" if isinstance(name, str) else "")
        try:
            task = _task(entry, place)
            if tasks.setdefault(task.id.lower(), task) is not task:
                raise Refusal(f"{place}: this `id` is used twice. Give each task its own.")
        except Refusal as refusal:
            problems.append(str(refusal))
    refuse_if_any(problems)
    return TaskSet(where if path else "shipped", list(tasks.values()))


def check_references(task_set: TaskSet, engine: Engine) -> list[ProgramScore]:
    """A task that its own reference fails may have no answer, and would count against every model."""
    scores = [engine.score(fenced_program(task.job.qasm), "program", task.job) for task in task_set.tasks]
    refuse_if_any(
        [
            f"{task_set.name}, task {task.id}: line {max(1, found.line - 1)} of `reference`: {found.message} "
            f"[{found.code}] Mend the reference or the intent."
            for task, score in zip(task_set.tasks, scores, strict=True)
            for found in score.diagnostics
        ]
    )
    return scores


def _task(entry: object, where: str) -> ProgramTask:
    typed = build(_TypedTask, entry, where)
    run = build(_TypedRun, typed.run, f"{where}, `run`")
    job = Job(
        qasm=tidy_program(typed.reference),
        noise=build_noise(run.noise or {}, f"{where}, `noise`"),
        sample=Sampling(run.shots, run.seed),
        intents=tuple(build_intent(intent, f"{where}, intent {at}") for at, intent in enumerate(typed.intents, 1)),
    )
    return ProgramTask(typed.id, typed.ask.strip(), job)
