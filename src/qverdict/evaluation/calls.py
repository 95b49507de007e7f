"""The distinct requests that a command needs answered, and which of them are answered already."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from qverdict.evaluation.planning import NewRun
from qverdict.evaluation.reuse import EarlierAnswers, StoredReply, what_changed
from qverdict.models.exchange import Model
from qverdict.models.tokens.estimating import Estimate, Estimator
from qverdict.store.records import Plan, Shard, Slot, Subject, request_keys
from qverdict.store.runs import Store


@dataclass(frozen=True, eq=False)
class Job:
    """What a command does for one run."""

    plan: Plan
    model: Model
    estimator: Estimator
    shard: Shard
    wanted: list[Slot]
    new: NewRun | None = None  # None for a run that is stored already
    planner: Model | None = None


@dataclass(frozen=True, slots=True)
class Use:
    job: Job
    subject: Subject
    question: str
    repeat: int

    def estimate(self) -> Estimate:
        return self.job.estimator.estimate(self.job.plan.prompt_pieces(self.subject, self.question))


@dataclass(slots=True)
class Call:
    key: str
    uses: list[Use]  # the first pays, and the others reuse
    stored: StoredReply | None = None
    why_asked: str = ""


def gather_calls(store: Store, jobs: Sequence[Job]) -> list[Call]:
    calls: dict[tuple[str, int, str], Call] = {}
    for job in jobs:
        plan, settings = job.plan, job.plan.settings
        # The baseline's answer depends on examples that are in no request.
        private_to = plan.id if settings.fresh or settings.model.is_baseline else ""
        own, seen = [], Counter[str]()
        subjects = {subject.target: subject for subject in plan.subjects}
        for (target, question, repeat), key in zip(job.wanted, request_keys(plan, job.wanted), strict=True):
            # Within one run, every target gets answers of its own.
            seen[key] += 1
            call = calls.setdefault((key, seen[key], private_to), Call(key, []))
            own += [] if call.uses else [call]
            call.uses.append(Use(job, subjects[target], question, repeat))

        earlier = EarlierAnswers(store, plan, [call.key for call in own])
        other_side = next((other.plan for other in jobs if other.plan.id == plan.compared_with), None)
        counterparts = {subject.target: subject for subject in other_side.subjects} if other_side else {}
        for call in own:
            use = call.uses[0]
            call.stored = earlier.replies.get(call.key)
            if call.stored:
                continue
            if other_side and not private_to:
                call.why_asked = what_changed(
                    other_side, counterparts[use.subject.target], plan, use.subject, use.question
                )
            else:
                call.why_asked = earlier.why_missing(call.key, use.subject, use.question, use.repeat)
    return list(calls.values())
