"""A run that a command works on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from qverdict.history import History
from qverdict.records.model_config import ModelConfig
from qverdict.records.run import WHOLE_RUN, Answer, AnswerId, Plan, Shard, StoredRun
from qverdict.records.task_result import Figure
from qverdict.store.journal import Notepad
from qverdict.store.record_paths import RunFolder
from qverdict.store.run_files import Store


@dataclass(frozen=True, eq=False, kw_only=True)
class RunInProgress:
    """A run that this command works on: a new one, or a stored one that is owed answers."""

    plan: Plan
    # The plan's models, with today's key, permission and pace, and any more room that they have been given.
    model: ModelConfig
    planner: ModelConfig | None
    shard: Shard = WHOLE_RUN
    wanted: list[AnswerId]
    optional: Sequence[AnswerId] = ()  # taken only where an earlier run has them
    earlier_runs: Sequence[RunFolder] = ()  # whose replies are taken even where the model has no `revision`
    is_independent: bool = False  # its trouble is not to stop the runs of other tasks
    is_recheck: bool = False  # the wanted answers are to be asked afresh
    content_of: Callable[[str], bytes]  # the bytes of each object that the plan names
    is_new: bool
    notepad: Notepad | None = None  # takes its answers, if nothing of it is to be stored
    unread: Sequence[Answer] = ()  # its own answers whose replies could not be read when they came, oldest first

    @property
    def raised_limit(self) -> int | None:
        """Today's `max_output_tokens`, if it is not the plan's."""
        return self.model.output_limit_over(self.plan.settings.model)

    def sent_image(self, store: Store, figure: Figure) -> bytes:
        return self.content_of(figure.sent) if self.notepad else store.objects.sent_image(figure)

    @classmethod
    def resume(cls, history: History, run: StoredRun, shard: Shard, *, allow_remote: bool) -> "RunInProgress":
        """A stored run with its own model, knowledge and figures, whatever has changed since."""
        plan, planner = run.plan, run.plan.settings.planner
        history.store.check_is_free(plan, shard)
        return cls(
            plan=plan,
            model=reached_today(history, plan.settings.model).allowing_remote(allow_remote),
            planner=reached_today(history, planner).allowing_remote(allow_remote) if planner else None,
            shard=shard,
            wanted=run.owed_answers(shard),
            content_of=history.store.objects.read,
            is_new=False,
            unread=[answer for part in run.attempts for answer in part.answers if answer.problem and answer.reply],
        )


def reached_today(history: History, recorded: ModelConfig) -> ModelConfig:
    """A run's model, with the key, the permission and the room that today's entry for its server gives."""
    at_server = [entry for entry in history.workspace.config.models if entry.endpoint == recorded.endpoint]
    at_server.sort(key=lambda entry: (entry.model != recorded.model, entry.name != recorded.name))
    return recorded.reached_as(at_server[0]) if at_server else recorded.as_recorded()
