"""Turns a judgment into verdict events, each bound to the answers that the reviewer saw."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.targets import Target
from qverdict.core.vocabulary import as_code
from qverdict.core.wording import listed, suggestion
from qverdict.history import History
from qverdict.records.knowledge import OTHER
from qverdict.records.run import Plan, Subject
from qverdict.records.subject_names import SubjectNames
from qverdict.records.verdict import Verdict
from qverdict.reports.consensus import answers_seen, readable_values
from qverdict.verdicts.comment_syntax import Judgment
from qverdict.workspace.checkout import Workspace

VerdictEvent = tuple[Plan, Subject, Verdict]


def record_judgment(
    history: History, run_name: str, judgment: Judgment, reviewer: str | None, *, push: bool
) -> list[VerdictEvent]:
    reviewer = reviewer_of(history.workspace, reviewer)
    run = history.load(run_name)
    answers = run.current_answers()
    values = {subject.key: readable_values(answers, subject.key) for subject in run.plan.subjects}
    events = events_for(history, run.plan, values, judgment, reviewer=reviewer, at=datetime.now(UTC))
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


def events_for(
    history: History, plan: Plan, values: Mapping[str, Mapping[str, Any]], judgment: Judgment, **facts: Any
) -> list[VerdictEvent]:
    """One verdict for each evaluation that a judgment names.

    `values` are each subject's readable answers. One wrong name refuses them all.
    """
    names = SubjectNames(plan.id, plan.subjects)
    subjects = {subject.key: subject for subject in map(names.find, judgment.names)}
    for key, subject in subjects.items():
        if not values.get(key):
            raise Refusal(f"Run {plan.id} has no answer about {names.name_of(subject)} to judge. Retry the run first.")
    check_note(judgment.note)
    status = judgment.status and _known_status(history, plan, judgment.status)
    facts |= {"agree": judgment.agree, "category": judgment.category, "status": status, "note": judgment.note}
    facts |= {"run": plan.id, "renamed": plan.knowledge.renamed}
    return [
        (plan, subject, Verdict(target=key, figure=plan.judged(subject), saw=answers_seen(values[key]), **facts))
        for key, subject in subjects.items()
    ]


def _known_status(history: History, plan: Plan, typed: str) -> str:
    """The status that a reviewer typed.

    A draft may have removed the status that was right, so the other side's count too. So does OTHER, which the runs of
    older versions did not offer.
    """
    code, codes = as_code(typed), list(dict.fromkeys([*plan.knowledge.reference.codes, OTHER]))
    if code not in codes and plan.compared_with and (other := history.store.folder_by_id(plan.compared_with)):
        codes = list(dict.fromkeys(codes + history.store.plan(other).knowledge.reference.codes))
    if code not in codes:
        raise Refusal(f"{typed[:40]} is not a status of {plan.task}. {suggestion(code, codes)}")
    return code
