"""A run in progress, the distinct calls that some runs need, and which of those are answered already."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from qverdict.history import History
from qverdict.questions.prompts import question_of
from qverdict.questions.table import QUESTIONS
from qverdict.records.encoding import DamagedRecord
from qverdict.records.model_config import ModelConfig
from qverdict.records.prompt import example_figures
from qverdict.records.run import WHOLE_RUN, Answer, AnswerId, Plan, Reply, Shard, StoredRun, Subject, request_keys
from qverdict.records.task_result import Figure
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
    content_of: Callable[[str], bytes]  # the bytes of each object that the plan names
    is_new: bool
    unread: Sequence[Answer] = ()  # its own answers whose replies could not be read when they came, oldest first

    @property
    def raised_limit(self) -> int | None:
        """Today's `max_output_tokens`, if it is not the plan's."""
        return self.model.output_limit_over(self.plan.settings.model)

    @classmethod
    def resume(cls, history: History, run: StoredRun, shard: Shard, *, allow_remote: bool) -> "RunInProgress":
        """A stored run with its own model, knowledge and figures, whatever has changed since."""
        plan, entries = run.plan, history.workspace.config.models
        history.store.check_is_free(plan, shard)

        def reached_today(recorded: ModelConfig) -> ModelConfig:
            at_server = [entry for entry in entries if entry.endpoint == recorded.endpoint]
            at_server.sort(key=lambda entry: (entry.model != recorded.model, entry.name != recorded.name))
            model = recorded.reached_as(at_server[0]) if at_server else recorded.as_recorded()
            return model.allowing_remote(allow_remote)

        return cls(
            plan=plan,
            model=reached_today(plan.settings.model),
            planner=reached_today(plan.settings.planner) if plan.settings.planner else None,
            shard=shard,
            wanted=run.owed_answers(shard),
            content_of=history.store.objects.read,
            is_new=False,
            unread=[answer for part in run.attempts for answer in part.answers if answer.problem and answer.reply],
        )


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
        return AnswerId(self.subject.target, self.question, self.repeat)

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
    why_asked: str = ""

    @property
    def payer(self) -> WantedAnswer:
        """The answer whose run pays for the call. The others reuse its reply."""
        return self.answers[0]


# Whether a stored reply, to a request with this raised limit, gives an answer today.
CanRead = Callable[[WantedAnswer, Reply, int | None], bool]


def gather_calls(store: Store, runs: Sequence[RunInProgress], can_read: CanRead) -> list[Call]:
    calls: dict[tuple[str, int, str], Call] = {}
    read_again = []
    plans = {run.plan.id: run.plan for run in runs}
    for run in runs:
        plan = run.plan
        # The baseline's answer depends on examples that are in no request, and a planner has yet to write its prompts.
        shares_calls = not (plan.settings.fresh or plan.settings.model.is_baseline or plan.settings.planner)
        subjects = {subject.target: subject for subject in plan.subjects}
        wanted = {name: WantedAnswer(run, subjects[name.target], name.question, name.repeat) for name in run.wanted}
        for old in run.unread:
            if old.reply and old.id in wanted and can_read(wanted[old.id], old.reply, old.max_output_tokens):
                stored = StoredReply(old.reply, old.reused_from or plan.id)
                read_again.append(Call(old.key, [wanted.pop(old.id)], old.max_output_tokens, stored, True))
        paid_here, times_seen = [], Counter[str]()
        for answer, key in zip(wanted.values(), request_keys(plan, list(wanted), run.raised_limit), strict=True):
            # Within one run, every target gets answers of its own.
            times_seen[key] += 1
            place = (key, times_seen[key], "" if shares_calls else plan.id)
            call = calls.setdefault(place, Call(key, [], run.raised_limit))
            if not call.answers:
                paid_here.append(call)
            call.answers.append(answer)
        other_side = plans.get(plan.compared_with or "") if shares_calls else None
        _look_for_stored(EarlierAnswers(store, plan, paid_here, can_read), paid_here, other_side)
    return [*read_again, *calls.values()]


def _look_for_stored(earlier: "EarlierAnswers", calls: list[Call], other_side: Plan | None) -> None:
    """Gives each call a stored reply, or else the reason why it has none."""
    counterparts = {subject.target: subject for subject in other_side.subjects} if other_side else {}
    for call in calls:
        call.stored = earlier.replies.get(call.key)
        if call.stored:
            continue
        plan, subject, question = call.payer.run.plan, call.payer.subject, call.payer.question
        if call.raised_limit:
            call.why_asked = f"missing, and now with `max_output_tokens` at {call.raised_limit}"
        elif other_side:
            call.why_asked = what_changed(other_side, counterparts[subject.target], plan, subject, question)
        else:
            call.why_asked = earlier.why_missing(call.key, subject, question, call.payer.repeat)


def asks_the_same(a: Plan, b: Plan) -> bool:
    """Whether one run's answers are, request for request, the other's."""
    if (a.task, a.chip, [s.result_id for s in a.subjects]) != (b.task, b.chip, [s.result_id for s in b.subjects]):
        return False
    if a.settings.model.is_baseline and a.knowledge.labelled_examples != b.knowledge.labelled_examples:
        return False
    return request_keys(a, a.answer_ids()) == request_keys(b, b.answer_ids())


class EarlierAnswers:
    """The readable replies that earlier runs got to a plan's requests. None are taken without a pinned revision."""

    def __init__(self, store: Store, plan: Plan, calls: Sequence[Call], can_read: CanRead) -> None:
        self._plan, self._can_read = plan, can_read
        self._figures = {subject.figure.sent for subject in plan.subjects}
        self.replies: dict[str, StoredReply] = {}
        self._unreadable: set[str] = set()
        self._last_judged: dict[str, tuple[Plan, Subject]] = {}
        self._judged_by_others: set[str] = set()
        if plan.settings.model.revision and not self._reason_for_all():
            self._search(store, {call.key: call for call in calls})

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

    def _search(self, store: Store, wanted: dict[str, Call]) -> None:
        for folder in store.folders():
            if not wanted:
                return
            if store.is_of_task(folder, self._plan.task):
                with suppress(DamagedRecord):
                    self._search_run(store, folder, wanted)

    def _search_run(self, store: Store, folder: RunFolder, wanted: dict[str, Call]) -> None:
        earlier, model = store.plan(folder), self._plan.settings.model
        shared = [subject for subject in earlier.subjects if subject.figure.sent in self._figures]
        settings = model.answering_settings()
        is_alike = earlier.settings.model.answering_settings() == settings
        if not is_alike:
            self._judged_by_others.update(subject.figure.sent for subject in shared)
        # A retry may have raised either run's limit to the other's.
        may_match = earlier.settings.model.with_output_limit(model.max_output_tokens).answering_settings() == settings
        if not (shared and may_match and (attempts := store.attempts(folder))):
            return
        for subject in shared if is_alike else ():
            self._last_judged.setdefault(subject.figure.sent, (earlier, subject))
        answers = [answer for attempt in attempts for answer in attempt.answers if answer.key in wanted]
        # What stands in that run comes first.
        for answer in sorted(answers, key=lambda answer: bool(answer.problem)):
            if not (call := wanted.get(answer.key)):
                continue
            newest = next(iter(self.replies.values()), None)
            if not (answer.reply and self._can_read(call.payer, answer.reply, call.raised_limit)):
                self._unreadable.add(answer.key)
            # Answers from before the server changed its model are not mixed with those from after.
            elif not newest or newest.reply.served_model == answer.reply.served_model:
                self.replies[answer.key] = StoredReply(answer.reply, answer.reused_from or earlier.id)
                del wanted[answer.key]


def what_changed(a: Plan, of_a: Subject, b: Plan, of_b: Subject, question: str) -> str:
    def template(plan: Plan) -> list[str]:
        return [text for name, text in plan.templates.items() if question_of(name) == question]

    def examples(plan: Plan, subject: Subject) -> object:
        shown = example_figures({question: plan.prompt_sets[subject.prompt_set][question]})
        return shown and plan.knowledge.examples

    old, new = a.knowledge.reference, b.knowledge.reference
    if a.prompt(of_a, question) == b.prompt(of_b, question):
        return "no readable earlier answer"
    changed = {part for part in QUESTIONS[question].depends_on if getattr(old, part) != getattr(new, part)}
    causes = {
        "changed template": template(a) != template(b),
        "changed background": "background" in changed,
        "changed criteria": "statuses" in changed or "guidance" in changed,
        "changed parameters": "parameters" in changed,
        "changed examples": examples(a, of_a) != examples(b, of_b),
        "changed context": of_a.context != of_b.context,
    }
    return next((cause for cause, holds in causes.items() if holds), "changed prompt")
