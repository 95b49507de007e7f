"""Finds the replies that earlier runs paid for, and says why a request has none."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

from qverdict.questions.prompts import question_of
from qverdict.questions.table import QUESTIONS
from qverdict.records.encoding import DamagedRecord
from qverdict.records.prompt import example_figures
from qverdict.records.run import Plan, StoredRun, Subject, request_keys
from qverdict.reports.image_counts import image_warning
from qverdict.runner.calls import Call, CanRead, StoredReply, WantedAnswer
from qverdict.runner.in_progress import RunInProgress
from qverdict.store.record_paths import RunFolder
from qverdict.store.run_files import Store
from qverdict.store.run_index import short_figure_names


def gather_calls(store: Store, runs: Sequence[RunInProgress], can_read: CanRead) -> list[Call]:
    """The distinct calls that some runs need, each with its stored reply if it has one."""
    calls: dict[tuple[str, int, str], Call] = {}
    read_again = []
    plans = {run.plan.id: run.plan for run in runs}
    for run in runs:
        plan = run.plan
        shares_calls = not _why_not_shared(run)
        optional = set(run.optional) if shares_calls and plan.settings.model.revision else set()
        subjects = {subject.key: subject for subject in plan.subjects}
        names = [*run.wanted, *(name for name in run.optional if name in optional)]
        wanted = {name: WantedAnswer(run, subjects[name.subject], name.question, name.repeat) for name in names}
        for old in run.unread:
            if old.reply and old.id in wanted and can_read(wanted[old.id], old.reply, old.max_output_tokens):
                stored = StoredReply(old.reply, old.reused_from or plan.id)
                read_again.append(Call(old.key, [wanted.pop(old.id)], old.max_output_tokens, stored, True))
        paid_here, times_seen = [], Counter[str]()
        for answer, key in zip(wanted.values(), request_keys(plan, list(wanted), run.raised_limit), strict=True):
            # Within one run, every subject gets answers of its own.
            times_seen[key] += 1
            place = (key, times_seen[key], "" if shares_calls else plan.id)
            call = calls.setdefault(place, Call(key, [], run.raised_limit, is_optional=True))
            if not call.answers:
                paid_here.append(call)
            call.answers.append(answer)
            call.is_optional = call.is_optional and answer.id in optional
        other_side = plans.get(plan.compared_with or "") if shares_calls else None
        _look_for_stored(EarlierAnswers(store, run, paid_here, can_read), paid_here, other_side)
    return [*read_again, *(call for call in calls.values() if call.stored or not call.is_optional)]


def _why_not_shared(run: RunInProgress) -> str | None:
    """Why no other run's reply will do, even to the same request."""
    settings = run.plan.settings
    # Its answer depends on examples that are in no request.
    if settings.model.is_built_in:
        return f"{settings.model.built_in_name} costs nothing"
    if settings.planner:
        return "the planner writes each prompt"
    if run.is_recheck:
        return "to see whether a changed decision repeats"
    return "--fresh" if settings.fresh else None


def _look_for_stored(earlier: "EarlierAnswers", calls: list[Call], other_side: Plan | None) -> None:
    """Gives each call a stored reply, or else the reason why it has none."""
    counterparts = {subject.key: subject for subject in other_side.subjects} if other_side else {}
    for call in calls:
        call.stored = earlier.replies.get(call.key)
        if call.stored or call.is_optional:
            continue
        plan, subject, question = call.payer.run.plan, call.payer.subject, call.payer.question
        if call.raised_limit:
            call.why_asked = f"missing, and now with `max_output_tokens` at {call.raised_limit}"
        elif other_side:
            call.why_asked = what_changed(other_side, counterparts[subject.key], plan, subject, question)
        else:
            call.why_asked = earlier.why_missing(call.key, subject, question, call.payer.repeat)


def asks_the_same(a: Plan, b: Plan) -> bool:
    """Whether one run's answers are, request for request, the other's."""
    if (a.task, [s.result_path for s in a.subjects]) != (b.task, [s.result_path for s in b.subjects]):
        return False
    if a.knowledge.renamed != b.knowledge.renamed or bool(a.trial) != bool(b.trial):
        return False
    if a.settings.model.is_built_in and a.knowledge.labelled_examples != b.knowledge.labelled_examples:
        return False
    return request_keys(a, a.answer_ids()) == request_keys(b, b.answer_ids())


class EarlierAnswers:
    """The readable replies that earlier runs got to a plan's requests.

    Without a pinned revision, they are taken only from the runs that the run itself names.
    """

    def __init__(self, store: Store, run: RunInProgress, calls: Sequence[Call], can_read: CanRead) -> None:
        plan = run.plan
        self._plan, self._can_read = plan, can_read
        is_pinned = bool(plan.settings.model.revision)
        unpinned = None if is_pinned or run.is_independent else "no `revision` is set for the model"
        self._reason_for_all = _why_not_shared(run) or unpinned
        self._figures = {subject.figure.sent for subject in plan.subjects}
        self.replies: dict[str, StoredReply] = {}
        self._unreadable: set[str] = set()
        self._last_judged: dict[str, tuple[Plan, Subject]] = {}
        self._judged_by_others: set[str] = set()
        if not self._reason_for_all:
            names = short_figure_names(plan)
            alike = (folder for folder, heading in store.runs_of(plan.task) if heading.may_have_judged(names))
            folders = alike if is_pinned else run.earlier_runs
            self._search(store, folders, {call.key: call for call in calls})

    def why_missing(self, key: str, subject: Subject, question: str, repeat: int) -> str:
        if self._reason_for_all:
            return self._reason_for_all
        if key in self._unreadable:
            return "no readable earlier answer"
        if subject.figure.sent not in self._last_judged:
            return "changed model settings" if subject.figure.sent in self._judged_by_others else "new figure"
        earlier, earlier_subject = self._last_judged[subject.figure.sent]
        if repeat >= earlier.settings.repeats:
            return "new repeat"
        return what_changed(earlier, earlier_subject, self._plan, subject, question)

    def _search(self, store: Store, folders: Iterable[RunFolder], wanted: dict[str, Call]) -> None:
        for folder in folders:
            if not wanted:
                return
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
        subjects = {subject.key: subject for subject in earlier.subjects}
        standing = StoredRun(earlier, attempts).current_answers() if answers else {}
        # What stands in that run comes first.
        for answer in sorted(answers, key=lambda answer: bool(answer.problem)):
            if not (call := wanted.get(answer.key)):
                continue
            newest = next(iter(self.replies.values()), None)
            # A server that dropped the figure may have been mended since.
            is_doubted = answer.reply and image_warning(earlier, subjects[answer.subject], standing)
            if is_doubted or not (answer.reply and self._can_read(call.payer, answer.reply, call.raised_limit)):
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
        return "no readable earlier answer" if question in a.questions else "not asked before"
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
