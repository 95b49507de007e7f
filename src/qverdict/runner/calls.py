"""The distinct calls that some runs need."""

from collections.abc import Callable
from dataclasses import dataclass

from qverdict.core.targets import Target
from qverdict.questions.table import QUESTIONS
from qverdict.records.run import AnswerId, Reply, Subject
from qverdict.records.task_result import Figure
from qverdict.runner.in_progress import RunInProgress


@dataclass(frozen=True)
class StoredReply:
    """A reply that is paid for already."""

    reply: Reply
    run: str  # the run that paid for it


@dataclass(frozen=True, slots=True)
class WantedAnswer:
    """One answer that one run needs."""

    run: RunInProgress
    subject: Subject
    question: str
    repeat: int

    @property
    def id(self) -> AnswerId:
        return AnswerId(self.subject.key, self.question, self.repeat)

    @property
    def prompt_title(self) -> str:
        return f"The {QUESTIONS[self.question].title} prompt of {Target(self.subject.target)}"

    def prompt(self) -> list[str | Figure]:
        return self.run.plan.prompt(self.subject, self.question)

    def prompt_pieces(self) -> list[str | Figure]:
        return self.run.plan.prompt_pieces(self.subject, self.question)


@dataclass(slots=True)
class Call:
    """One request to a model, and every answer that its reply gives."""

    key: str
    answers: list[WantedAnswer]
    raised_limit: int | None  # its `max_output_tokens`, where that is not the plan's
    stored: StoredReply | None = None
    is_read_again: bool = False  # the stored reply is the run's own
    is_optional: bool = False  # it is shown if it is stored, and never asked
    why_asked: str = ""

    @property
    def payer(self) -> WantedAnswer:
        """The answer whose run pays for the call. The others reuse its reply."""
        return self.answers[0]


# Whether a stored reply, to a request with this raised limit, gives an answer today.
CanRead = Callable[[WantedAnswer, Reply, int | None], bool]
