"""A stored run: its plan, fixed before the first call, and the attempts that add answers to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

import msgspec

from qverdict.core.hashing import sha256_of_json
from qverdict.core.vocabulary import ExampleMode
from qverdict.records.encoding import FORMAT
from qverdict.records.knowledge import Knowledge, Origin
from qverdict.records.lesson import CrossValidation, Lesson
from qverdict.records.model_config import ModelConfig
from qverdict.records.prompt import FigurePlaceholder, PromptSet, example_figures, fill
from qverdict.records.task_result import Figure, JudgedFigure, Label, Quantity, SkippedResult, chip_of

Ending = Literal["running", "finished", "cancelled", "interrupted"]
# What must change before asking again can help: the context window, or a setting that is fixed for the run.
Obstacle = Literal["window", "setting"]
_FEWEST_TOKENS = 64


class FieldTolerance(msgspec.Struct, frozen=True):
    """How near a benchmark's parameter must be to its right value, for full and for half marks."""

    type: str
    tol_full: float | None = None
    tol_half: float | None = None


class AnswerKey(msgspec.Struct, frozen=True, kw_only=True):
    """The right answers of a benchmark's entry: all that scoring it takes."""

    experiment_type: str
    classification: str | None
    assessment: str | None
    status: str | None
    parameters: dict[str, Any]
    tolerances: dict[str, FieldTolerance]


class AnswerId(NamedTuple):
    """The name of one answer of a run."""

    subject: str  # its key
    question: str
    repeat: int


class RunSettings(msgspec.Struct, frozen=True, kw_only=True):
    """How a run asks its questions."""

    model: ModelConfig
    prompt: Literal["fixed", "copilot"] = "fixed"
    planner: ModelConfig | None = None
    examples: ExampleMode = "zero-shot"
    repeats: int = 1
    fresh: bool = False


class Subject(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One task result, as the run read it."""

    target: str
    own_key: str = msgspec.field(default="", name="key")  # where the run has several results of the target
    result_id: str
    result_path: str
    finished_at: datetime | None = None
    figures: list[Figure]  # the last is judged
    panel: str = ""  # the only part of it that is, where it shows several targets
    context: str
    prompt_set: int
    fitted: dict[str, Quantity] = {}
    label: Label | None = None
    answer_key: AnswerKey | None = msgspec.field(default=None, name="qcaleval")
    warnings: list[str] = []

    @property
    def key(self) -> str:
        """What answers and verdicts know it by, within its run."""
        return self.own_key or self.target

    @property
    def chip(self) -> str:
        return chip_of(self.result_path)

    @property
    def figure(self) -> Figure:
        return self.figures[-1]


class Shard(msgspec.Struct, frozen=True):
    """Every Nth target of a run, so that several machines can share it."""

    index: int = 1
    count: int = 1

    def holds(self, position: int) -> bool:
        return position % self.count == self.index - 1


WHOLE_RUN = Shard()


class UntestedPart(msgspec.Struct, frozen=True):
    """A task that a draft changes, and for which its trial made no run."""

    task: str
    why: str
    cure: str | None = None  # None where the edit reaches no model, and so needs no test


class TrialFacts(msgspec.Struct, frozen=True, kw_only=True):
    """What the draft's run records of the trial that it is a side of."""

    rechecks: int  # how often a changed decision is asked afresh on each side; they follow the run's repeats
    drafts_tried: int  # on this task, this one included
    times_tried_before: int = 0  # this very edit, with answers of their own
    labelled_left_out: int  # by the user's options
    first_labels: dict[str, str]  # each figure's status when this draft was first tried on it; empty for none
    # The whole trial, so that its one answer can be given again.
    parts: list[tuple[str, ExampleMode]] = []  # each task and mode that has a pair of runs
    untested: list[UntestedPart] = []
    passed_over: list[str] = []  # the tasks that --task left out


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    """The content of run.json. It is written before the first call, and is enough to finish the run anywhere."""

    format: int = FORMAT
    id: str
    created_at: datetime
    qverdict: str
    task: str
    chip: str  # or several, with commas
    settings: RunSettings
    required: list[str] = msgspec.field(default=[], name="questions")  # format 1 has none, and requires all
    compared_with: str | None = None  # on a draft's run from `try`: the run of the other side
    trial: TrialFacts | None = None
    origin: Origin
    knowledge: Knowledge
    templates: dict[str, str]
    prompt_sets: list[PromptSet]
    subjects: list[Subject]
    skipped: list[SkippedResult]
    lessons: list[Lesson] = []  # the labelled results that the learned judge learns from, beside the examples

    @property
    def questions(self) -> list[str]:
        """The ids of the questions that this run requires about each subject, in order."""
        return self.required or self.all_questions

    @property
    def all_questions(self) -> list[str]:
        """Those that it has prompts for."""
        return list(self.prompt_sets[0]) if self.prompt_sets else []

    @property
    def knowledge_version(self) -> str:
        """Changes with everything in the knowledge and the templates that can reach a model."""
        return version_of(self.knowledge, self.templates)

    def judged(self, subject: Subject) -> JudgedFigure:
        pixels, path = subject.figure.pixels, subject.result_path
        return JudgedFigure(task=self.task, target=subject.target, pixels=pixels, result_path=path)

    def prompt(self, subject: Subject, question: str) -> list[str | Figure]:
        return fill(self.prompt_sets[subject.prompt_set][question], subject.context, subject.figures)

    def answer_ids(self, shard: Shard = WHOLE_RUN) -> list[AnswerId]:
        """Every answer that the run requires, in the order of asking."""
        questions = self.questions
        return [
            AnswerId(subject.key, question, repeat)
            for position, subject in enumerate(self.subjects)
            if shard.holds(position)
            for repeat in range(self.settings.repeats)
            for question in questions
        ]

    def with_contexts(self, contexts: Mapping[str, str | None]) -> "Plan":
        """The plan with these subjects' contexts replaced, as Copilot's planner does."""
        subjects = [msgspec.structs.replace(s, context=contexts.get(s.key) or s.context) for s in self.subjects]
        return msgspec.structs.replace(self, subjects=subjects)

    def prompt_pieces(self, subject: Subject, question: str) -> list[str | Figure]:
        """The prompt, with its text left in the pieces that targets share."""
        prompt = self.prompt_sets[subject.prompt_set][question]
        return [piece for part in prompt for piece in fill([part], subject.context, subject.figures)]

    def is_consistent(self) -> bool:
        """Whether every subject has every question's prompt, and the figures that fill it."""
        if not self.prompt_sets or any(list(prompts) != self.all_questions for prompts in self.prompt_sets):
            return False
        if not self.questions or not {*self.questions} <= {*self.all_questions}:
            return False
        needed = [_figures_needed(prompts) for prompts in self.prompt_sets]
        return all(
            0 <= subject.prompt_set < len(needed) and len(subject.figures) >= needed[subject.prompt_set]
            for subject in self.subjects
        )

    def stored_figures(self) -> list[Figure]:
        """The figures that are kept under runs/objects/.

        An example is always stored, whatever its size, as a part of the knowledge.
        """
        of_examples = [figure for example in self.knowledge.examples for figure in example.figures]
        of_examples += [part.figure for prompts in self.prompt_sets for part in example_figures(prompts)]
        of_results = (figure for figures in self.figures_by_result().values() for figure in figures)
        return [figure for figure in of_results if figure.is_stored] + of_examples

    def figures_by_result(self) -> dict[str, list[Figure]]:
        """The path of each result that the run read, with the figures that it read of it."""
        read = {lesson.result_path: [lesson.figure] for lesson in self.lessons}
        for subject in self.subjects:
            others = (figure for figure in read.get(subject.result_path, []) if figure not in subject.figures)
            read[subject.result_path] = [*others, *subject.figures]
        return read

    def sources_of_sent(self) -> dict[str, str]:
        """The file of each sent image that need not be stored, if it is only that file less its metadata.

        A draft's run has none, since a pull request's comment links to its images. Nor has an example's figure.
        """
        if self.origin.kind == "draft":
            return {}
        of_examples = {figure.sent for example in self.knowledge.examples for figure in example.figures}
        of_examples |= {part.figure.sent for prompts in self.prompt_sets for part in example_figures(prompts)}
        sources = {figure.source for figure in self.stored_figures()}
        return {f.sent: f.source for f in self.stored_figures() if f.sent not in sources and f.sent not in of_examples}

    def object_names(self) -> list[str]:
        """Every file that the run read or sent."""
        names = [name for figure in self.stored_figures() for name in (figure.source, figure.sent)]
        return sorted({*names, *self.knowledge.files.values(), *filter(None, [self.origin.zip])})


def version_of(knowledge: Knowledge, templates: Mapping[str, str]) -> str:
    return sha256_of_json([knowledge.version, templates])[:12]


def request_keys(plan: Plan, answer_ids: Sequence[AnswerId], max_output_tokens: int | None = None) -> list[str]:
    """A hash of each exact request: all that can change its answer, and nothing else."""
    settings = plan.settings.model
    model = sha256_of_json(settings.with_output_limit(max_output_tokens).answering_settings())
    subjects = {subject.key: subject for subject in plan.subjects}
    keys = []
    for subject, question, repeat in answer_ids:
        prompt = plan.prompt(subjects[subject], question)
        parts = [part if isinstance(part, str) else {"image": settings.name_as_sent(part)} for part in prompt]
        if settings.is_learned:
            # It reads these, though no prompt need hold them.
            parts.append(sha256_of_json([plan.knowledge.labelled_examples, subjects[subject].fitted]))
        keys.append(sha256_of_json({"scheme": 1, "model": model, "parts": parts, "repeat": repeat})[:32])
    return keys


def _figures_needed(prompts: PromptSet) -> int:
    parts = (part for prompt in prompts.values() for part in prompt)
    return max((part.index + 1 for part in parts if isinstance(part, FigurePlaceholder)), default=1)


class ToolCall(msgspec.Struct, frozen=True):
    """A model's call of a tool."""

    id: str
    name: str
    arguments: str  # JSON, as the model wrote it


class Reply(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a model answered, and what its server said of that."""

    text: str
    reasoning: str | None = None
    tool_calls: list[ToolCall] = []
    cut_off: bool = False
    ending: str | None = None  # the server's word for why the model stopped
    is_broken: bool = False  # cut off by a fault of the server's, not by a limit
    is_prompt_cut: bool = False
    served_model: str | None = None
    input_tokens: int | None = None
    is_prompt_whole: bool = False  # though the count is low, as where it leaves out what the server had cached
    recounted_tokens: int | None = None  # the input of one more call, where it took one to tell
    output_tokens: int | None = None
    at_default_temperature: bool = False  # the model takes no other
    cross_validation: CrossValidation | None = None  # what the learned judge says of itself
    echo: Any = None  # with tool calls: what the provider wants back in the next request

    @property
    def paid_input_tokens(self) -> int:
        return (self.input_tokens or 0) + (self.recounted_tokens or 0)

    def cost_at(self, model: ModelConfig) -> float | None:
        """None where the model has no prices, or the server gave no counts."""
        is_counted = self.input_tokens is not None or model.is_built_in
        return model.cost_of(self.paid_input_tokens, self.output_tokens or 0) if is_counted else None

    @property
    def counts_next_to_nothing(self) -> bool:
        """Whether the server counted fewer tokens than any image takes, and than any cut would leave."""
        return 0 < (self.input_tokens or 0) < _FEWEST_TOKENS


class Answer(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The outcome of one question about one subject: a reply and its value, or the problem."""

    subject: str = msgspec.field(name="target")  # its key
    question: str
    repeat: int = 0
    key: str  # of the exact request
    max_output_tokens: int | None = None  # where a retry raised the plan's
    seconds: float = 0.0
    reused_from: str | None = None
    reply: Reply | None = None  # None where the call failed
    value: Any = None
    tail: tuple[str, int] | None = None  # only in a file: the value's last key, and where in the reply its text starts
    problem: str | None = None  # why there is no value
    obstacle: Obstacle | None = None

    @property
    def id(self) -> AnswerId:
        return AnswerId(self.subject, self.question, self.repeat)


def have_their_keys(plan: Plan, answers: Sequence[Answer]) -> bool:
    """Whether each answer is to the plan's request, under the limit that it says it was asked with."""
    for limit in {answer.max_output_tokens for answer in answers}:
        alike = [answer for answer in answers if answer.max_output_tokens == limit]
        if request_keys(plan, [answer.id for answer in alike], limit) != [answer.key for answer in alike]:
            return False
    return True


class ToolUse(msgspec.Struct, frozen=True):
    """A tool that the planner called."""

    name: str
    arguments: str


class PlannerTrace(msgspec.Struct, frozen=True, kw_only=True, tag="planning"):
    """What the planner has done for one subject. A later record carries on from an earlier one."""

    subject: str = msgspec.field(name="target")  # its key
    max_output_tokens: int | None = None  # where a retry raised the plan's
    served_model: str | None = None
    tool_calls: list[ToolUse] = []
    context: str | None = None  # what it passed to the evaluation model
    answer: str | None = None
    problem: str | None = None
    obstacle: Obstacle | None = None
    seconds: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0


class UsualReply(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the replies of one file have, unless they say otherwise."""

    ending: str | None = None
    served_model: str | None = None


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
    usual: UsualReply | None = None  # only in a file, whose answers are then abridged
    plannings: list[PlannerTrace] = []
    answers: list[Answer] = []


@dataclass(frozen=True)
class StoredRun:
    """A plan with all of its attempts."""

    plan: Plan
    attempts: list[Attempt]  # oldest first

    @classmethod
    def of(cls, plan: Plan, attempts: list[Attempt]) -> "StoredRun":
        """Joins a run's records. Via Copilot, the plan takes the planner's contexts, and so gives what was sent."""
        if not plan.settings.planner:
            return cls(plan, attempts)
        traces = cls(plan, attempts).planner_traces()
        plan = plan.with_contexts({key: trace.context for key, trace in traces.items()})
        output_limits = {answer.max_output_tokens for attempt in attempts for answer in attempt.answers}
        keys = {key for limit in output_limits for key in request_keys(plan, plan.answer_ids(), limit)}
        # Two clones can plan one target at once. The answers to the later context do not count.
        kept = [
            msgspec.structs.replace(attempt, answers=[answer for answer in attempt.answers if answer.key in keys])
            for attempt in attempts
        ]
        return cls(plan, kept)

    def planner_traces(self) -> dict[str, PlannerTrace]:
        """What the planner has done, by the subject's key. The first context that was given stands."""
        current: dict[str, PlannerTrace] = {}
        for trace in (trace for attempt in self.attempts for trace in attempt.plannings):
            if trace.subject not in current or current[trace.subject].context in (None, trace.context):
                current[trace.subject] = trace
        return current

    def current_answers(self) -> dict[AnswerId, Answer]:
        """The answers that count: the first readable one, else the latest reply, else the latest failure."""
        current: dict[AnswerId, Answer] = {}
        for attempt in self.attempts:
            for answer in attempt.answers:
                earlier = current.setdefault(answer_id := answer.id, answer)
                if earlier.problem and (answer.reply or not earlier.reply):
                    current[answer_id] = answer
        return current

    def owed_answers(self, shard: Shard = WHOLE_RUN) -> list[AnswerId]:
        """The required answers that the run lacks."""
        return self.lacking(self.plan.answer_ids(shard))

    def lacking(self, answer_ids: Sequence[AnswerId]) -> list[AnswerId]:
        readable = {answer.id for attempt in self.attempts for answer in attempt.answers if not answer.problem}
        return [answer_id for answer_id in answer_ids if answer_id not in readable]
