"""The one path from a case to its review: the [ai_review] settings, the guards that need no model, and the model."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import urlsplit

import msgspec

from qverdict.ai_review.block import read_block, render_block, unreadable_block
from qverdict.ai_review.case import Case
from qverdict.ai_review.review_prompt import ReviewPrompt, Thresholds, build_review_prompt, user_message
from qverdict.core.errors import Refusal, Unreadable
from qverdict.core.hashing import sha256_of_json
from qverdict.core.layout import CONFIG_FILE
from qverdict.core.targets import Target
from qverdict.core.validation import build, expects
from qverdict.models.caller import Caller, Progress, until_stopped
from qverdict.models.exchange import BadSetting, CallFailed, CannotContinue, SpoiltReply
from qverdict.models.scheduler import unchained
from qverdict.models.tokens.estimates import Estimate, Estimator
from qverdict.models.wholeness import as_if_new, check_is_whole
from qverdict.records.model_config import ModelConfig
from qverdict.records.note import ReviewFields
from qverdict.records.run import Reply
from qverdict.records.task_result import Quantity, TaskResult
from qverdict.reports.image_counts import NO_ROOM_FOR_THE_FIGURE
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.config import Config, parse_model

WHERE = f"{CONFIG_FILE}, [ai_review]"
DEFAULT_MESSAGE = (
    "Decide whether the fitted values of this result can go into the chip's calibration as they stand. "
    "Let small blemishes through with a note. Send the result to a person whenever the figure does not plainly "
    "bear out a value that later steps depend on."
)
Guard = Literal["missing-f01", "mux-copy"]
T = TypeVar("T")


class ReviewSettings(msgspec.Struct, frozen=True, kw_only=True):
    """The [ai_review] table of qverdict.toml."""

    tasks: Annotated[list[str] | None, expects('a list of tasks, such as ["CheckT1"]')] = None
    message: Annotated[str, expects("text in quotes", pattern=r"\S")] = DEFAULT_MESSAGE
    guards: Annotated[tuple[Guard, ...], expects('a list of any of "missing-f01" and "mux-copy"')] = (
        "missing-f01",
        "mux-copy",
    )
    f01_parameters: Annotated[tuple[str, ...], expects('a list of names, such as ["f01"]', min_length=1)] = (
        "coarse_qubit_frequency",
        "coarse_qubit_frequency_ghz",
        "f01_frequency",
        "f01_frequency_ghz",
        "qubit_frequency",
    )
    model: Annotated[str | None, expects("the name of one of the [[models]], in quotes")] = None
    max_output_tokens: Annotated[
        Annotated[int, msgspec.Meta(ge=1)] | None, expects("a whole number of tokens, such as 2048")
    ] = None
    max_expected_images: Annotated[int, expects("a whole number from 0 to 6", ge=0, le=6)] = 2
    scoring: Annotated[dict[str, Any], expects("thresholds by name, as in { t1 = { good = 50, bad = 20 } }")] = {}


def read_review_settings(config: Config) -> ReviewSettings:
    settings = build(ReviewSettings, config.ai_review, WHERE)
    scoring = {name: build(Thresholds, entry, f"{WHERE} scoring.{name}") for name, entry in settings.scoring.items()}
    return msgspec.structs.replace(settings, scoring=scoring)


@dataclass(frozen=True, kw_only=True)
class ModelChoice:
    """An entry of [[models]], and what to change in it for one command."""

    entry: str | None = None
    allow_remote: bool = False
    provider: str | None = None
    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    api_style: str | None = None
    reasoning_effort: str | None = None
    temperature: float | None = None
    max_output_tokens: int | None = None


def choose_review_model(config: Config, settings: ReviewSettings, choice: ModelChoice) -> ModelConfig:
    model = config.model(choice.entry or settings.model)
    if settings.max_output_tokens:
        model = msgspec.structs.replace(model, max_output_tokens=settings.max_output_tokens)
    changes = {k: v for k, v in asdict(choice).items() if v is not None and k not in ("entry", "allow_remote")}
    if changes:
        model = _changed(model, changes)
    return model.allowing_remote(choice.allow_remote)


def _changed(model: ModelConfig, changes: dict[str, Any]) -> ModelConfig:
    table = msgspec.structs.asdict(model)
    if model.is_baseline and changes.keys() & {"provider", "base_url", "model"}:
        table |= {"name": "override", "provider": "openai-compatible"}
    where = f"The options that override model {model.name}"
    changed = parse_model(table | changes, where, [])
    if urlsplit(changed.endpoint)[:2] != urlsplit(model.endpoint)[:2]:
        # A key and a permission were given for one server, and do not pass to another.
        changed = msgspec.structs.replace(changed, api_key_env=changes.get("api_key_env"), allow_remote=False)
    if (changed.endpoint, changed.model) != (model.endpoint, model.model):
        changed = msgspec.structs.replace(changed, revision=None, context_window=None)
    if changed.model != model.model:
        changed = msgspec.structs.replace(changed, tokenizer=None, image_tokens=None)
    return changed


@dataclass(frozen=True)
class Review:
    """The decision on one case, with the prompt and the reply that gave it."""

    fields: ReviewFields
    guard: str | None = None
    prompt: ReviewPrompt | None = None  # None, like the reply, where a guard decided
    reply: Reply | None = None
    problem: str | None = None  # why the reply could not be read

    @property
    def markdown(self) -> str:
        return render_block(self.fields)


class Reviewer:
    """Reviews cases: by a guard where one applies, else by the model."""

    def __init__(self, workspace: Workspace, choice: ModelChoice) -> None:
        self.settings = read_review_settings(workspace.config)
        self.model = choose_review_model(workspace.config, self.settings, choice)
        self.message = user_message(self.settings.message)
        self._root, self._choice = workspace.root, choice
        self._caller: Caller | None = None  # until a review needs a model
        self._sizes: list[int] = []  # of each expected case's figures

    def prompt_for(self, case: Case, message: str) -> ReviewPrompt | None:
        """The prompt of a case, or None where a guard decides."""
        return None if lacks_f01(case, self.settings) else build_review_prompt(case, message, self.settings.scoring)

    def key_of(self, case: Case, prompt: ReviewPrompt | None) -> str:
        """A hash that is alike for two reviews that ask the same model the same thing."""
        if not prompt:
            return sha256_of_json([MISSING_F01, [picture.figure.sent for picture in case.pictures]])[:32]
        parts = [part if isinstance(part, str) else [part.figure.sent] for part in prompt.parts]
        return sha256_of_json([self.model.answering_settings(), prompt.system, parts])[:32]

    def expect(self, case: Case, prompt: ReviewPrompt) -> None:
        """Announces a review that needs the model. Refuses a model that cannot be used, or a prompt that cannot fit."""
        if self.model.is_baseline:
            raise Refusal(
                f"The baseline reads no text, so it cannot write a review. Add a model to {CONFIG_FILE} and name it "
                "with --model, or pass --base-url and --model-name."
            )
        self._sizes.append(sum(picture.figure.size for picture in case.pictures))
        self._caller = self._caller or Caller(self.model, self._root)
        self._caller.expect(
            self._estimate(prompt), f"The review of {case.source.task_id}", "Shorten the task's knowledge"
        )

    def connect(self) -> None:
        """Makes the provider's checks, if any review needs the model."""
        if self._caller:
            self._caller.connect()

    def close(self) -> None:
        if self._caller:
            self._caller.close()

    def review(self, case: Case, message: str) -> Review:
        """Reviews one case. Raises CallFailed where no answer arrives."""
        if not (prompt := self.prompt_for(case, message)):
            return Review(MISSING_F01, guard="missing-f01")
        if not self._caller:
            raise CallFailed("it changed while it was being read. Run the command again.")
        try:
            reply = self._caller.ask(prompt.request(), self._estimate(prompt))
        except SpoiltReply as spoilt:
            reply = spoilt.reply
        except BadSetting as fault:
            if place := self._overridden_by(fault.setting):
                raise BadSetting(f"{fault} Here it is set by {place}, so change that.", fault.setting) from fault
            raise
        return self._read(prompt, reply)

    def read_again(self, prompt: ReviewPrompt, stored: Reply) -> Review | None:
        """The review that a stored reply to this prompt gives today, if it gives one. It needs no server."""
        review = self._read(prompt, as_if_new(stored, self._estimate(prompt)))
        return None if review.problem else review

    @cached_property
    def _estimator(self) -> Estimator:
        return self._caller.estimator if self._caller else Estimator(self.model, self._root)

    def _estimate(self, prompt: ReviewPrompt) -> Estimate:
        return self._estimator.estimate([prompt.system, *prompt.as_recorded()])

    def _read(self, prompt: ReviewPrompt, reply: Reply) -> Review:
        try:
            check_is_whole(reply, self.model, self._overridden_by("max_output_tokens") or "`max_output_tokens`")
            fields = read_block(reply.text)
        except Unreadable as doubt:
            return Review(unreadable_block(str(doubt)), prompt=prompt, reply=reply, problem=str(doubt))
        has_figures = not all(isinstance(part, str) for part in prompt.parts)
        if has_figures and reply.counts_next_to_nothing and not reply.is_prompt_whole:
            note = f"{fields.optional_note or ''} (From qverdict: {NO_ROOM_FOR_THE_FIGURE.replace('`', '')})"
            fields = msgspec.structs.replace(fields, optional_note=note.strip())
        return Review(fields, prompt=prompt, reply=reply)

    def _overridden_by(self, setting: str) -> str | None:
        """Where a setting of the model comes from, if not from its entry."""
        if getattr(self._choice, setting, None) is not None:
            return "--model-name" if setting == "model" else f"--{setting.replace('_', '-')}"
        if setting == "max_output_tokens" and self.settings.max_output_tokens:
            return "`max_output_tokens` under [ai_review]"
        return None

    def each(self, items: Sequence[T], do: Callable[[T], None], progress: Progress) -> dict[int, str]:
        """Does several items at once. Returns why each item that is not done is not, by its position."""
        ended: dict[int, str | None] = {}

        def attempt(at: int) -> None:
            try:
                do(items[at])
                ended[at] = None
            except CannotContinue:
                raise
            except (CallFailed, Refusal) as failure:
                ended[at] = str(failure)

        positions = range(len(items))
        with until_stopped() as stop:
            if self._caller:
                self._caller.work_through(
                    unchained(positions), attempt, lambda: progress(len(ended), len(items)), self._sizes
                )
            else:
                for at in positions:
                    attempt(at)
        stopped = stop.cause or "the command was cancelled"
        return {at: cause for at in positions if (cause := ended.get(at, stopped))}


MISSING_F01 = ReviewFields(
    decision="FAIL",
    label_suggestion="NO_SIGNAL",
    needs_review="all output parameters",
    primary_reason="The analysis reported no f01, so there is no qubit frequency to accept.",
    suggested_labels="no_signal",
    recommended_action="Check the drive and the readout, then measure again over a wider range.",
    optional_note="The missing-f01 guard decided this; no model was asked.",
)
_MUX_SIZE = 4


def lacks_f01(case: Case, settings: ReviewSettings) -> bool:
    """Whether the missing-f01 guard decides a case.

    A bare figure was never fitted, so its lack of a value says nothing about the signal.
    """
    applies = "missing-f01" in settings.guards and case.source.task_name == "CheckQubitSpectroscopy"
    outputs = case.context.output_parameters
    f01 = next((outputs[name] for name in settings.f01_parameters if name in outputs), None)
    return applies and not case.context.figure_only and Quantity.of(f01).value is None


def why_not_reviewed(result: TaskResult, settings: ReviewSettings) -> str | None:
    """Why `ai-review note` passes over a result, if it does. A replay passes over none."""
    if settings.tasks is not None and result.task not in settings.tasks:
        return f"{result.task} is not among the `tasks` of [ai_review]"
    if "mux-copy" in settings.guards and result.task == "CheckResonatorSpectroscopy" and result.target.is_qubit:
        (qubit,) = result.target.qubits
        if place := qubit % _MUX_SIZE:
            return f"the mux-copy guard takes it for a copy of {Target.of_qubits(qubit - place)}'s result"
    return None
