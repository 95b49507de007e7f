"""Turns a judgment into verdict events, each bound to the answers that the reviewer saw."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.targets import Target
from qverdict.core.vocabulary import as_code
from qverdict.core.wording import listed, suggestion
from qverdict.history import History
from qverdict.records.knowledge import OTHER
from qverdict.records.run import Plan, StoredRun, Subject
from qverdict.records.subject_names import SubjectNames
from qverdict.records.verdict import AnswersSeen, Verdict
from qverdict.reports.consensus import all_ever_seen, answers_seen, readable_values
from qverdict.reports.labelling import AGAINST_THE_STATUS
from qverdict.verdicts.comment_syntax import Judgment
from qverdict.verdicts.seen_marks import MarkedName
from qverdict.workspace.checkout import Workspace

VerdictEvent = tuple[Plan, Subject, Verdict]


def record_judgment(
    history: History, run_name: str, judgment: Judgment, reviewer: str | None, *, push: bool
) -> list[VerdictEvent]:
    reviewer = reviewer_of(history.workspace, reviewer)
    run = history.load(run_name)
    answers = run.current_answers()
    values = {subject.key: readable_values(answers, subject.key) for subject in run.plan.subjects}
    events = events_for(history, run, values, judgment, reviewer=reviewer, at=datetime.now(UTC))
    names = SubjectNames(run.plan.id, run.plan.subjects)
    for _, subject, verdict in events:
        check_is_consistent(verdict, names.name_of(subject))
    history.store.branch.check_can_record(and_push=push)
    history.verdicts.add(events)
    targets = listed(Target(subject.target) for _, subject, _ in events)
    history.store.commit_records(f"Record a verdict on {targets} of run {run.plan.id}")
    if push:
        history.store.push()
    return events


def reviewer_of(workspace: Workspace, typed: str | None) -> str:
    if not (reviewer := (typed or workspace.git.user_name() or "").strip()):
        raise Refusal("This needs a reviewer, and Git has no user.name. Pass --reviewer NAME.")
    return reviewer


def check_note(note: str | None) -> None:
    if len(note or "") > limits.NOTE_CHARACTERS:
        raise Refusal(f"The note is over the limit of {limits.NOTE_CHARACTERS:,} characters. Shorten it.")


def check_is_consistent(verdict: Verdict, name: str) -> None:
    """Such a Disagree would confirm the very status that it denies."""
    if verdict.category in AGAINST_THE_STATUS and verdict.status and verdict.status == verdict.saw.status:
        raise Refusal(
            f"{verdict.status} is the model's own status for {name}, which a Disagree on {verdict.category} denies. "
            "Give the right status. If the status is right, choose a category such as `other`."
        )


def events_for(
    history: History, run: StoredRun, values: Mapping[str, Mapping[str, Any]], judgment: Judgment, **facts: Any
) -> list[VerdictEvent]:
    """One verdict for each evaluation that a judgment names. One wrong name refuses them all.

    `values` are each subject's readable answers, for a name with no mark to say what was seen.
    """
    plan, events = run.plan, {}
    names = SubjectNames(plan.id, plan.subjects)
    for word in judgment.names:
        marked = MarkedName(word) if names.has(word) else MarkedName.of(word)
        subject = names.find(marked.name)
        if not values.get(subject.key):
            raise Refusal(f"Run {plan.id} has no answer about {names.name_of(subject)} to judge. Retry the run first.")
        if marked.seen:
            saw = marked_among(all_ever_seen(run, subject.key), marked.seen, marked.name, plan)
        else:
            saw = answers_seen(values[subject.key])
        verdict = verdict_on(history, plan, subject, saw, judgment, choice=marked.choice, **facts)
        events[subject.key] = (plan, subject, verdict)
    return list(events.values())


def marked_among(states: Sequence[AnswersSeen], seen: str, name: str, plan: Plan) -> AnswersSeen:
    if found := next((state for state in states if state.answers.startswith(seen)), None):
        return found
    raise Refusal(
        f"The answers that were seen about {name} are not among those of run {plan.id} here. "
        "Fetch them with `qverdict sync`, or review it again on a new build of the site."
    )


def verdict_on(
    history: History, plan: Plan, subject: Subject, saw: AnswersSeen, judgment: Judgment, **facts: Any
) -> Verdict:
    check_note(judgment.note)
    return Verdict(
        run=plan.id,
        target=subject.key,
        figure=plan.judged(subject),
        renamed=plan.knowledge.renamed,
        agree=judgment.agree,
        category=judgment.category,
        status=judgment.status and _known_status(history, plan, judgment.status),
        note=judgment.note,
        saw=saw,
        **facts,
    )


def _known_status(history: History, plan: Plan, typed: str) -> str:
    """The status that a reviewer typed.

    A draft may have removed the status that was right, so the other side's count too. So does OTHER, which the runs of
    older versions did not offer.
    """
    code, codes = as_code(typed), list(dict.fromkeys([*plan.knowledge.reference.codes, OTHER]))
    if code not in codes and (shared := history.store.shared_side_of(plan)):
        codes = list(dict.fromkeys(codes + shared.knowledge.reference.codes))
    if code not in codes:
        raise Refusal(f"{typed[:40]} is not a status of {plan.task}. {suggestion(code, codes)}")
    return code
