"""The one path from planned runs to committed answers. `evaluate`, `retry` and `try` all take it."""

import signal
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from qverdict.config import CONFIG_FILE
from qverdict.errors import Refusal
from qverdict.evaluation.asking import Asker, Progress
from qverdict.evaluation.budget import Budget, check_fits
from qverdict.evaluation.calls import Job, gather_calls
from qverdict.evaluation.planner import ask_via_planner
from qverdict.models.baseline import Exemplar
from qverdict.models.exchange import CannotContinue, Image, Server
from qverdict.protocol.answers import answers_like
from qverdict.protocol.questions import TITLES
from qverdict.store.journal import Journal
from qverdict.store.records import Ending, Plan
from qverdict.store.runs import Store
from qverdict.targets import target_label


@dataclass(frozen=True)
class RunSummary:
    plan: Plan
    targets: list[str]
    asked: int
    reused: int
    why_asked: dict[str, int]
    budget: Budget | None


def baseline_exemplars(plan: Plan, content_of: Callable[[str], bytes]) -> list[Exemplar]:
    knowledge = plan.knowledge
    if not knowledge.labelled_examples:
        raise Refusal(
            f"The baseline copies labels from examples, and {plan.task} ({plan.origin}) has no labelled example. "
            f"Add a model to {CONFIG_FILE}, or an example with a `status` and a figure to the task's examples/."
        )
    return [
        Exemplar(Image(name := example.figures[-1].sent, content_of(name)), answers_like(example, knowledge.reference))
        for example in knowledge.labelled_examples
    ]


@contextmanager
def stoppable() -> Iterator[None]:
    """Makes SIGTERM, with which GitHub Actions cancels, act as Ctrl-C. A second signal cannot cut the commit short."""
    stops = (signal.SIGINT, signal.SIGTERM)

    def cancel(*_: object) -> None:
        for number in stops:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    previous = {number: signal.signal(number, cancel) for number in stops}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class Work:
    """Making one changes nothing, and refuses whatever can be known to fail."""

    def __init__(self, store: Store, jobs: Sequence[Job], *, push: bool) -> None:
        store.branch.check_can_commit(and_push=push)
        self._store, self._jobs, self._push = store, jobs, push
        self._calls = gather_calls(store, jobs)
        self._server = Server()
        self._live = [(call.uses[0], call.uses[0].estimate()) for call in self._calls if not call.stored]
        self._check_fits()
        self.plans = [job.plan for job in jobs]

    def summary(self) -> list[RunSummary]:
        summaries = []
        for job in self._jobs:
            uses = [(call, use) for call in self._calls for use in call.uses if use.job is job]
            why_asked = Counter(call.why_asked for call, use in uses if use is call.uses[0] and not call.stored)
            targets = {use.subject.target for _, use in uses}
            in_order = [subject.target for subject in job.plan.subjects if subject.target in targets]
            estimates = [estimate for use, estimate in self._live if use.job is job]
            is_paid = estimates and not job.model.config.is_baseline
            budget = Budget.of(job.model.config, job.estimator.method, estimates) if is_paid else None
            summaries.append(
                RunSummary(job.plan, in_order, len(estimates), len(uses) - len(estimates), why_asked, budget)
            )
        return summaries

    def connect(self) -> None:
        """Refuses a server that is down. One that no call needs is left alone."""
        if self._live:
            job = self._live[0][0].job
            self._server = job.model.connect()
            self._check_fits()
            if job.planner:
                job.planner.connect(needs_vision=False)

    def carry_out(self, progress: Progress = lambda done, total: None) -> None:
        """Whatever stops it, the answers that arrived are committed."""
        self._create_runs()
        journals: dict[str, Journal] = {}
        ending: Ending = "interrupted"
        cause = None
        try:
            for job in dict.fromkeys(use.job for call in self._calls for use in call.uses):
                journals[job.plan.id] = self._store.begin_attempt(job.plan, job.shard, self._window(job))
            self._drop_what_was_answered_meanwhile()
            asker = Asker(self._store, journals, self._server, progress)
            if self._calls and (job := self._jobs[0]).planner:
                ask_via_planner(self._store, job, job.planner, journals[job.plan.id], asker)
            else:
                asker.answer(self._calls)
            ending = "finished"
        except KeyboardInterrupt:
            ending = "cancelled"
        except (CannotContinue, OSError) as error:
            cause = str(error)
        finally:
            for journal in journals.values():
                journal.end(ending, cause)
            self.close()
        self._store.commit(self.plans)

    def commit_plans(self) -> None:
        self._create_runs()
        self._store.commit(self.plans)

    def push_if_asked(self) -> None:
        if self._push:
            self._store.push()

    def close(self) -> None:
        for job in self._jobs:
            job.model.close()
            if job.planner:
                job.planner.close()

    def _drop_what_was_answered_meanwhile(self) -> None:
        """Another process may have done the work while this one waited for a yes."""
        for job in (job for job in self._jobs if not job.new):
            owed = set(self._store.load(self._store.folder_of(job.plan)).unfinished_slots(job.shard))
            job.wanted[:] = [slot for slot in job.wanted if slot in owed]
            for call in self._calls:
                call.uses = [
                    u for u in call.uses if u.job is not job or (u.subject.target, u.question, u.repeat) in owed
                ]
        self._calls = [call for call in self._calls if call.uses]

    def _window(self, job: Job) -> int | None:
        return job.plan.settings.model.context_window or self._server.context_window

    def _check_fits(self) -> None:
        if self._live and not self._live[0][0].job.model.config.is_baseline:
            use, estimate = max(self._live, key=lambda live: live[1].least)
            prompt = f"The {TITLES[use.question]} prompt of {target_label(use.subject.target)}"
            for window in (self._window(use.job), self._server.context_window):
                check_fits(use.job.model.config, window, estimate.least, prompt)

    def _create_runs(self) -> None:
        for job in self._jobs:
            if job.new:
                self._store.create(job.plan, job.new.content_of)
