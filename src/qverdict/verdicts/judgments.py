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
from qverdict.records.verdict import Verdict
from qverdict.reports.consensus import answers_seen, readable_values
from qverdict.verdicts.comment_syntax import Judgment

VerdictEvent = tuple[Plan, Subject, Verdict]


def record_judgment(
    history: History, run_name: str, judgment: Judgment, reviewer: str | None, *, push: bool
) -> list[Verdict]:
    reviewer = (reviewer or history.workspace.git.user_name() or "").strip()
    if not reviewer:
        raise Refusal("A verdict needs a reviewer, and Git has no user.name. Pass --reviewer NAME.")
    run = history.load(run_name)
    answers = run.current_answers()
    values = {target.key: readable_values(answers, target.key) for target in judgment.targets}
    events = events_for(history, run.plan, values, judgment, reviewer=reviewer, at=datetime.now(UTC))
    history.store.branch.check_can_record(and_push=push)
    targets = listed(judgment.targets)
    history.verdicts.add(events)
    history.store.commit_records(f"Record a verdict on {targets} of run {run.plan.id}")
    if push:
        history.store.push()
    return [verdict for _, _, verdict in events]


def events_for(
    history: History, plan: Plan, values: Mapping[str, Mapping[str, Any]], judgment: Judgment, **facts: Any
) -> list[VerdictEvent]:
    """One verdict for each target of a judgment.

    `values` are each target's readable answers. One wrong target refuses them all.
    """
    subjects = {subject.target: subject for subject in plan.subjects}
    for target in judgment.targets:
        if target.key not in subjects:
            known = listed(map(Target, subjects))
            raise Refusal(f"Run {plan.id} has no evaluation of {target}. Choose from: {known}.")
        if not values.get(target.key):
            raise Refusal(f"Run {plan.id} has no answer about {target} to judge. Retry the run first.")
    if len(judgment.note or "") > limits.NOTE_CHARACTERS:
        raise Refusal(f"The note is over the limit of {limits.NOTE_CHARACTERS:,} characters. Shorten it.")
    status = judgment.status and _known_status(history, plan, judgment.status)
    facts |= {"agree": judgment.agree, "category": judgment.category, "status": status, "note": judgment.note}
    return [
        (plan, subjects[key], Verdict(run=plan.id, target=key, saw=answers_seen(values[key]), **facts))
        for key in (target.key for target in judgment.targets)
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
