"""The records under runs/, and their one reader and one writer. docs/formats.md describes them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from qverdict.config import ModelConfig
from qverdict.errors import Refusal
from qverdict.figures import Figure
from qverdict.hashing import sha256_of_json
from qverdict.knowledge.records import Knowledge, Origin
from qverdict.models.exchange import Reply
from qverdict.protocol.questions import QUESTIONS
from qverdict.protocol.slots import FigureSlot, PromptSet, example_figures, fill
from qverdict.task_results.qcaleval import AnswerKey
from qverdict.task_results.records import Label, Quantity
from qverdict.task_results.selection import Skipped
from qverdict.vocabulary import ExampleMode

FORMAT = 1

Slot = tuple[str, str, int]  # target, question, repeat
Ending = Literal["running", "finished", "cancelled", "interrupted"]


class DamagedRecord(Refusal):
    pass


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    model: ModelConfig
    prompt: Literal["fixed", "copilot"] = "fixed"
    planner: ModelConfig | None = None
    examples: ExampleMode = "zero-shot"
    repeats: int = 1
    fresh: bool = False


class Subject(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One task result, as the run read it."""

    target: str
    result_id: str
    result_path: str
    figures: list[Figure]  # the last is judged
    context: str
    prompt_set: int
    fitted: dict[str, Quantity] = {}
    label: Label | None = None
    qcaleval: AnswerKey | None = None
    warnings: list[str] = []

    @property
    def figure(self) -> Figure:
        return self.figures[-1]


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    """run.json: written before the first call, and enough to finish the run anywhere."""

    format: int = FORMAT
    id: str
    created_at: datetime
    qverdict: str
    task: str
    chip: str
    settings: Settings
    compared_with: str | None = None  # on a draft's run from `try`: the run of the other side
    origin: Origin
    knowledge: Knowledge
    templates: dict[str, str]
    prompt_sets: list[PromptSet]
    subjects: list[Subject]
    skipped: list[Skipped]

    def prompt(self, subject: Subject, question: str) -> list[str | Figure]:
        return fill(self.prompt_sets[subject.prompt_set][question], subject.context, subject.figures)

    def slots(self, shard: "Shard") -> list[Slot]:
        """In the order of asking."""
        targets = [subject.target for position, subject in enumerate(self.subjects) if shard.holds(position)]
        repeats = range(self.settings.repeats)
        return [(target, question, repeat) for target in targets for repeat in repeats for question in QUESTIONS]

    def with_contexts(self, plannings: Iterable["Planning"]) -> "Plan":
        contexts = {planning.target: planning.context for planning in plannings}
        subjects = [msgspec.structs.replace(s, context=contexts.get(s.target) or s.context) for s in self.subjects]
        return msgspec.structs.replace(self, subjects=subjects)

    def prompt_pieces(self, subject: Subject, question: str) -> list[str | Figure]:
        """The prompt, with its text left in the pieces that targets share."""
        prompt = self.prompt_sets[subject.prompt_set][question]
        return [piece for part in prompt for piece in fill([part], subject.context, subject.figures)]

    def is_consistent(self) -> bool:
        """Whether every prompt can be filled."""
        figures_needed = [
            max(
                (part.index + 1 for prompt in prompts.values() for part in prompt if isinstance(part, FigureSlot)),
                default=1,
            )
            for prompts in self.prompt_sets
        ]
        return all(prompts.keys() == set(QUESTIONS) for prompts in self.prompt_sets) and all(
            0 <= subject.prompt_set < len(figures_needed) and len(subject.figures) >= figures_needed[subject.prompt_set]
            for subject in self.subjects
        )

    def stored_figures(self) -> list[Figure]:
        """An example is always stored, whatever its size, as a part of the knowledge."""
        of_examples = [figure for example in self.knowledge.examples for figure in example.figures]
        of_examples += [part.figure for prompts in self.prompt_sets for part in example_figures(prompts)]
        return [figure for subject in self.subjects for figure in subject.figures if figure.is_stored] + of_examples

    def object_names(self) -> list[str]:
        names = [name for figure in self.stored_figures() for name in (figure.source, figure.sent)]
        return sorted({*names, *self.knowledge.files.values(), *filter(None, [self.origin.zip])})


class Answer(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    target: str
    question: str
    repeat: int = 0
    key: str  # of the exact request
    seconds: float = 0.0
    reused_from: str | None = None
    reply: Reply | None = None  # None where the call failed
    value: Any = None
    problem: str | None = None  # why there is no value

    @property
    def slot(self) -> Slot:
        return self.target, self.question, self.repeat


class ToolUse(msgspec.Struct, frozen=True):
    name: str
    arguments: str


class Planning(msgspec.Struct, frozen=True, kw_only=True, tag="planning"):
    """What the planner has done for one target. A later record carries on from an earlier one."""

    target: str
    served_model: str | None = None
    tool_calls: list[ToolUse] = []
    context: str | None = None  # what it passed to the evaluation model
    answer: str | None = None
    problem: str | None = None
    seconds: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0


class Shard(msgspec.Struct, frozen=True):
    index: int = 1
    count: int = 1

    def holds(self, position: int) -> bool:
        return position % self.count == self.index - 1


class Attempt(msgspec.Struct, frozen=True, kw_only=True):
    """What one command added to a run. A long one is filed in several parts."""

    format: int = FORMAT
    id: str
    started_at: datetime
    ended_at: datetime
    ending: Ending
    cause: str | None = None  # of an interruption
    shard: Shard
    context_window: int | None
    plannings: list[Planning] = []
    answers: list[Answer] = []


@dataclass(frozen=True)
class StoredRun:
    plan: Plan
    attempts: list[Attempt]  # oldest first

    @classmethod
    def of(cls, plan: Plan, attempts: list[Attempt]) -> "StoredRun":
        """Via Copilot, each subject's context becomes the planner's, so that the plan gives what was really sent."""
        if not plan.settings.planner:
            return cls(plan, attempts)
        plan = plan.with_contexts(cls(plan, attempts).plannings().values())
        keys = set(request_keys(plan, plan.slots(Shard())))
        # Two clones can plan one target at once. The answers to the later context do not count.
        return cls(
            plan, [msgspec.structs.replace(a, answers=[x for x in a.answers if x.key in keys]) for a in attempts]
        )

    def plannings(self) -> dict[str, Planning]:
        """By target. The first context that was given stands."""
        current: dict[str, Planning] = {}
        for planning in (planning for attempt in self.attempts for planning in attempt.plannings):
            if planning.target not in current or current[planning.target].context in (None, planning.context):
                current[planning.target] = planning
        return current

    def current_answers(self) -> dict[Slot, Answer]:
        """The first readable answer stands for good. Until there is one: the latest reply, else the latest failure."""
        current: dict[Slot, Answer] = {}
        for attempt in self.attempts:
            for answer in attempt.answers:
                earlier = current.get(answer.slot)
                if not earlier or (earlier.problem and (answer.reply or not earlier.reply)):
                    current[answer.slot] = answer
        return current

    def unfinished_slots(self, shard: Shard) -> list[Slot]:
        """What `retry` asks."""
        readable = {answer.slot for attempt in self.attempts for answer in attempt.answers if not answer.problem}
        return [slot for slot in self.plan.slots(shard) if slot not in readable]


def request_keys(plan: Plan, slots: Sequence[Slot]) -> list[str]:
    """A hash of each exact request: all that can change its answer, and nothing else."""
    model = sha256_of_json(plan.settings.model.answering_settings())
    subjects = {subject.target: subject for subject in plan.subjects}
    keys = []
    for target, question, repeat in slots:
        prompt = plan.prompt(subjects[target], question)
        parts = [part if isinstance(part, str) else {"image": part.sent} for part in prompt]
        keys.append(sha256_of_json({"scheme": 1, "model": model, "parts": parts, "repeat": repeat})[:32])
    return keys


class _Versioned(msgspec.Struct):
    format: int


Record = TypeVar("Record", bound=msgspec.Struct)


def encode_record(record: msgspec.Struct) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record), indent=1) + b"\n"


def decode_record(data: bytes, kind: type[Record], shown_as: str) -> Record:
    try:
        version = msgspec.json.decode(data, type=_Versioned).format
        if version > FORMAT:
            raise DamagedRecord(
                f"{shown_as}: was written by a newer qverdict (format {version}; this one reads {FORMAT}). "
                "Upgrade qverdict."
            )
        return msgspec.json.decode(data, type=kind)
    except (ValueError, RecursionError) as error:
        raise DamagedRecord(f"{shown_as}: is damaged ({error}). Restore it from Git's history.") from error


def read_record(path: Path, kind: type[Record], shown_as: str) -> Record:
    try:
        return decode_record(path.read_bytes(), kind, shown_as)
    except OSError as error:
        raise DamagedRecord(f"{shown_as}: cannot be read ({error.strerror}). Restore it from Git's history.") from error
