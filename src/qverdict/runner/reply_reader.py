"""Reads a reply, new or stored, as the answer that a run wants."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from qverdict.core.errors import Unreadable
from qverdict.models.caller import Caller
from qverdict.models.wholeness import as_if_new, check_is_whole
from qverdict.questionnaires import questionnaire_of
from qverdict.records.run import Reply
from qverdict.runner.calls import WantedAnswer


class Reading(NamedTuple):
    """A reply's value, or else why it has none."""

    value: Any = None
    problem: str | None = None


class ReplyReader:
    """Holds every reply to today's rules, whatever was made of it when it came."""

    def __init__(self, callers: Mapping[str, Caller]) -> None:
        """`callers` are by run id. None needs to be connected."""
        self._callers = callers

    def read(self, wanted: WantedAnswer, reply: Reply, raised_limit: int | None) -> Reading:
        plan = wanted.run.plan
        model = wanted.run.model.with_output_limit(raised_limit or plan.settings.model.max_output_tokens)
        try:
            check_is_whole(reply, model)
            return Reading(questionnaire_of(plan.task).read(wanted.question, reply.text, plan.knowledge.reference))
        except Unreadable as doubt:
            return Reading(problem=str(doubt))

    def can_read(self, wanted: WantedAnswer, stored: Reply, raised_limit: int | None) -> bool:
        estimate = self._callers[wanted.run.plan.id].estimator.estimate(wanted.prompt_pieces())
        return not self.read(wanted, as_if_new(stored, estimate), raised_limit).problem
