"""The one path from a case to its review: the [ai_review] settings, the guards that need no model, and the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import msgspec

from qverdict.ai_review.block import read_block, render_block, unreadable_block
from qverdict.ai_review.case import Case
from qverdict.ai_review.guards import MISSING_F01, lacks_f01
from qverdict.ai_review.review_prompt import ReviewPrompt, build_review_prompt, user_message
from qverdict.ai_review.review_settings import ModelChoice, choose_review_model, read_review_settings
from qverdict.core.errors import Refusal, Unreadable
from qverdict.core.hashing import sha256_of_json
from qverdict.core.layout import CONFIG_FILE
from qverdict.core.progress import Progress
from qverdict.models.caller import Caller, until_stopped
from qverdict.models.exchange import BadSetting, CallFailed, CannotContinue, SpoiltReply
from qverdict.models.scheduler import unchained
from qverdict.models.tokens.estimates import Estimate, Estimator
from qverdict.models.wholeness import as_if_new, check_is_whole
from qverdict.records.note import ReviewFields
from qverdict.records.run import Reply
from qverdict.reports.image_counts import NO_ROOM_FOR_THE_FIGURE
from qverdict.workspace.checkout import Workspace

T = TypeVar("T")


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
        parts = [part if isinstance(part, str) else [self.model.name_as_sent(part.figure)] for part in prompt.parts]
        return sha256_of_json([self.model.answering_settings(), prompt.system, parts])[:32]

    def expect(self, case: Case, prompt: ReviewPrompt) -> None:
        """Announces a review that needs the model. Refuses a model that cannot be used, or a prompt that cannot fit."""
        if self.model.is_built_in:
            raise Refusal(
                f"{self.model.built_in_name.capitalize()} reads no text, so it cannot write a review. "
                f"Add a model to {CONFIG_FILE} and name it "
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
