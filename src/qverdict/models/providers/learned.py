"""The learned judge as a model. It answers the status question alone, and reads no prompt."""

from collections.abc import Callable

import msgspec

from qverdict.core.errors import Refusal
from qverdict.learned.weights import check_weights
from qverdict.models.exchange import CannotContinue, Request, ServerFacts, Teaching
from qverdict.records.model_config import ModelConfig
from qverdict.records.run import Reply


class Learned:
    """The built-in judge that learns from labels. It judges a whole run at once, and then hands out the answers."""

    def __init__(self, config: ModelConfig, teaching: Teaching | None) -> None:
        self.config, self._teaching = config, teaching
        self._replies: dict[str, Reply] = {}

    def connect(self, *, needs_vision: bool = True) -> ServerFacts:
        if not self._teaching:
            raise Refusal("The learned judge only gives a task's figures a status. Choose a model with --model.")
        check_weights()
        return ServerFacts()

    def study(self, tick: Callable[[], None]) -> None:
        from qverdict.learned.judge import LearnedJudge, Measured

        teaching = self._teaching
        assert teaching
        try:
            judge = LearnedJudge(teaching.lessons, teaching.read, teaching.local_folder, tick)
            results = [Measured(subject.figure, subject.fitted) for subject in teaching.subjects]
            opinions, validation = (
                judge.judge_and_validate(results) if teaching.is_validated else (judge.judge(results), None)
            )
        except Refusal as refusal:
            raise CannotContinue(str(refusal)) from refusal
        for subject, opinion in zip(teaching.subjects, opinions, strict=True):
            text = msgspec.json.encode({"status": opinion.status, "notes": opinion.reason}).decode()
            self._replies[subject.key] = Reply(text=text, served_model="learned", cross_validation=validation)

    def ask(self, request: Request) -> Reply:
        return self._replies[request.subject_key]

    def close(self) -> None:
        pass
