"""The one path from a case to its review, which production and replay both take."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from qverdict.ai_review.block import read_block, render_block, unreadable_block
from qverdict.ai_review.case import Case
from qverdict.ai_review.guards import MISSING_F01, lacks_f01
from qverdict.ai_review.prompt import Prompt, build_prompt, user_message
from qverdict.ai_review.settings import ModelChoice, choose_model, read_settings
from qverdict.config import CONFIG_FILE, Config
from qverdict.errors import Refusal
from qverdict.evaluation.asking import Progress
from qverdict.evaluation.scheduling import Chain, work_through
from qverdict.hashing import sha256_of_json
from qverdict.models.exchange import CallFailed, CannotContinue, Model, Reply
from qverdict.models.providers import open_model
from qverdict.protocol.answers import check_is_whole
from qverdict.protocol.questions import Unreadable
from qverdict.store.notes import ReviewFields

T = TypeVar("T")


@dataclass(frozen=True)
class Review:
    fields: ReviewFields
    guard: str | None = None
    prompt: Prompt | None = None  # None, like the reply, where a guard decided
    reply: Reply | None = None
    problem: str | None = None  # why the reply could not be read

    @property
    def markdown(self) -> str:
        return render_block(self.fields)


class Reviewer:
    def __init__(self, config: Config, choice: ModelChoice) -> None:
        self.settings = read_settings(config)
        self.model = choose_model(config, self.settings, choice)
        self.message = user_message(self.settings.message)
        self._open: Model | None = None
        self._workers = self.model.concurrency

    def prompt_for(self, case: Case, message: str) -> Prompt | None:
        """None where a guard decides."""
        return None if lacks_f01(case, self.settings) else build_prompt(case, message, self.settings.scoring)

    def key_of(self, case: Case, prompt: Prompt | None) -> str:
        """Alike for two reviews that ask the same model the same thing."""
        if not prompt:
            return sha256_of_json([MISSING_F01, [picture.figure.sent for picture in case.pictures]])[:32]
        parts = [part if isinstance(part, str) else [part.figure.sent] for part in prompt.parts]
        return sha256_of_json([self.model.answering_settings(), prompt.system, parts])[:32]

    def connect(self) -> None:
        if self.model.is_baseline:
            raise Refusal(
                f"The baseline reads no text, so it cannot write a review. Add a model to {CONFIG_FILE} and name it "
                "with --model, or pass --base-url and --model-name."
            )
        self._open = open_model(self.model)
        self._workers = min(self._workers, self._open.connect().slots or self._workers)

    def close(self) -> None:
        if self._open:
            self._open.close()

    def review(self, case: Case, message: str) -> Review:
        """Raises CallFailed where no answer arrives."""
        if not (prompt := self.prompt_for(case, message)):
            return Review(MISSING_F01, guard="missing-f01")
        if not self._open:
            raise CallFailed("it changed while it was being read. Run the command again.")
        reply = self._open.ask(prompt.request())
        try:
            check_is_whole(reply, prompt.characters)
            return Review(read_block(reply.text), prompt=prompt, reply=reply)
        except Unreadable as doubt:
            return Review(unreadable_block(str(doubt)), prompt=prompt, reply=reply, problem=str(doubt))

    def each(self, items: Sequence[T], do: Callable[[T], None], progress: Progress | None) -> dict[int, str]:
        """Several at once. Returns why each item that is not done is not, by its position."""
        ended: dict[int, str | None] = {}

        def attempt(at: int) -> None:
            try:
                do(items[at])
                ended[at] = None
            except CannotContinue:
                raise
            except (CallFailed, Refusal) as failure:
                ended[at] = str(failure)

        chains = (Chain(deque([at]), False) for at in range(len(items)))
        stopped = "the command was cancelled"
        try:
            work_through(
                chains, self._workers, lambda: attempt, lambda: progress(len(ended), len(items)) if progress else None
            )
        except KeyboardInterrupt:
            pass
        except (CannotContinue, OSError) as failure:
            stopped = str(failure)
        return {at: cause for at in range(len(items)) if (cause := ended.get(at, stopped))}
