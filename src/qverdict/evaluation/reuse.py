"""Finds answers to the very same request in earlier runs, and says why the other requests have none."""

from collections.abc import Collection
from dataclasses import dataclass

from qverdict.models.exchange import Reply
from qverdict.protocol import questions
from qverdict.protocol.slots import example_figures
from qverdict.protocol.templates import question_of
from qverdict.store.records import DamagedRecord, Plan, Shard, Subject, request_keys
from qverdict.store.runs import Store


@dataclass(frozen=True)
class StoredReply:
    reply: Reply
    run: str  # the run that paid for it


def asks_the_same(a: Plan, b: Plan) -> bool:
    """Whether one run's answers are, request for request, the other's."""
    if (a.task, a.chip, [s.result_id for s in a.subjects]) != (b.task, b.chip, [s.result_id for s in b.subjects]):
        return False
    if a.settings.model.is_baseline and a.knowledge.labelled_examples != b.knowledge.labelled_examples:
        return False
    return request_keys(a, a.slots(Shard())) == request_keys(b, b.slots(Shard()))


class EarlierAnswers:
    """Readable answers only, and only from a model with a pinned revision: a bare name can point at new weights."""

    def __init__(self, store: Store, plan: Plan, keys: Collection[str]) -> None:
        self._plan = plan
        self.replies: dict[str, StoredReply] = {}
        self._unreadable: set[str] = set()
        self._last_judged: dict[str, tuple[Plan, Subject]] = {}
        self._judged_by_others: set[str] = set()
        if plan.settings.model.revision and not self._reason_for_all():
            self._search(store, set(keys))

    def why_missing(self, key: str, subject: Subject, question: str, repeat: int) -> str:
        if reason := self._reason_for_all():
            return reason
        if key in self._unreadable:
            return "no readable earlier answer"
        if subject.figure.sent not in self._last_judged:
            return "changed model settings" if subject.figure.sent in self._judged_by_others else "new figure"
        earlier, earlier_subject = self._last_judged[subject.figure.sent]
        if repeat >= earlier.settings.repeats:
            return "new repeat"
        return what_changed(earlier, earlier_subject, self._plan, subject, question)

    def _reason_for_all(self) -> str | None:
        settings = self._plan.settings
        if settings.model.is_baseline:
            return "the baseline costs nothing"
        if settings.planner:
            return "the planner writes each prompt"
        if settings.fresh:
            return "--fresh"
        return None if settings.model.revision else "no `revision` is set for the model"

    def _search(self, store: Store, wanted: set[str]) -> None:
        figures = {subject.figure.sent for subject in self._plan.subjects}
        settings = self._plan.settings.model.answering_settings()
        for folder in store.folders():
            if not wanted:
                return
            try:
                if not store.may_be_of(folder, self._plan.task):
                    continue
                earlier = store.plan(folder)
                shared = [subject for subject in earlier.subjects if subject.figure.sent in figures]
                if earlier.settings.model.answering_settings() != settings:
                    self._judged_by_others.update(subject.figure.sent for subject in shared)
                    continue
                attempts = store.attempts(folder) if shared else []
            except DamagedRecord:
                continue
            for subject in shared if attempts else ():
                self._last_judged.setdefault(subject.figure.sent, (earlier, subject))
            for answer in (answer for attempt in attempts for answer in attempt.answers if answer.key in wanted):
                newest = next(iter(self.replies.values()), None)
                if answer.problem or not answer.reply:
                    self._unreadable.add(answer.key)
                # Answers from before the server changed its model are not mixed with those from after.
                elif not newest or newest.reply.served_model == answer.reply.served_model:
                    self.replies[answer.key] = StoredReply(answer.reply, answer.reused_from or earlier.id)
                    wanted.remove(answer.key)


def what_changed(a: Plan, of_a: Subject, b: Plan, of_b: Subject, question: str) -> str:
    def template(plan: Plan) -> list[str]:
        return [text for name, text in plan.templates.items() if question_of(name) == question]

    def examples(plan: Plan, subject: Subject) -> object:
        shown = example_figures({question: plan.prompt_sets[subject.prompt_set][question]})
        return shown and plan.knowledge.examples

    old, new = a.knowledge.reference, b.knowledge.reference
    if a.prompt(of_a, question) == b.prompt(of_b, question):
        return "no readable earlier answer"
    causes = {
        "changed template": template(a) != template(b),
        "changed background": old.background != new.background,
        "changed criteria": question == questions.DIAGNOSIS and old.statuses != new.statuses,
        "changed parameters": question == questions.PARAMETERS and old.parameters != new.parameters,
        "changed examples": examples(a, of_a) != examples(b, of_b),
        "changed context": of_a.context != of_b.context,
    }
    return next((cause for cause, holds in causes.items() if holds), "changed prompt")
