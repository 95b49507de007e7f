"""The one path from planned runs to committed answers. `evaluate`, `retry` and `try` all take it."""

import signal
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from qverdict.config import CONFIG_FILE, ModelConfig
from qverdict.errors import Refusal
from qverdict.evaluation.asking import Asker, Progress
from qverdict.evaluation.calls import Job, gather_calls
from qverdict.evaluation.planning import NewRun
from qverdict.models.baseline import Exemplar
from qverdict.models.exchange import CannotContinue, Image, Server
from qverdict.models.providers import open_model
from qverdict.protocol.answers import answers_like
from qverdict.store.journal import Journal
from qverdict.store.records import Ending, Plan, Shard
from qverdict.store.runs import Store


@dataclass(frozen=True)
class RunSummary:
    plan: Plan
    targets: list[str]
    asked: int
    reused: int
    why_asked: dict[str, int]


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


def jobs_for(runs: Sequence[NewRun], model: ModelConfig) -> list[Job]:
    models = [open_model(model, partial(baseline_exemplars, run.plan, run.content_of)) for run in runs]
    return [
        Job(run.plan, opened, Shard(), run.plan.slots(Shard()), run) for run, opened in zip(runs, models, strict=True)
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
        self.plans = [job.plan for job in jobs]

    def summary(self) -> list[RunSummary]:
        summaries = []
        for job in self._jobs:
            uses = [(call, use) for call in self._calls for use in call.uses if use.job is job]
            why_asked = Counter(call.why_asked for call, use in uses if use is call.uses[0] and not call.stored)
            targets = {use.subject.target for _, use in uses}
            in_order = [subject.target for subject in job.plan.subjects if subject.target in targets]
            summaries.append(
                RunSummary(job.plan, in_order, why_asked.total(), len(uses) - why_asked.total(), why_asked)
            )
        return summaries

    def connect(self) -> None:
        """Refuses a server that is down. One that no call needs is left alone."""
        if live := next((call for call in self._calls if not call.stored), None):
            self._server = live.uses[0].job.model.connect()

    def carry_out(self, progress: Progress = lambda done, total: None) -> None:
        """Whatever stops it, the answers that arrived are committed."""
        self._create_runs()
        journals: dict[Job, Journal] = {}
        ending: Ending = "interrupted"
        cause = None
        try:
            for job in dict.fromkeys(use.job for call in self._calls for use in call.uses):
                window = job.plan.settings.model.context_window or self._server.context_window
                journals[job] = self._store.begin_attempt(job.plan, job.shard, window)
            Asker(self._store, journals, self._server, progress).answer(self._calls)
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

    def _create_runs(self) -> None:
        for job in self._jobs:
            if job.new:
                self._store.create(job.plan, job.new.content_of)
