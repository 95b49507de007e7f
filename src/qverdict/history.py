"""Hands stored runs and today's labels to `analysis`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from qverdict.analysis.comparison import Comparison, Side, compare
from qverdict.analysis.evaluator import Today
from qverdict.analysis.report import Report, report
from qverdict.errors import Refusal
from qverdict.git import REMOTE
from qverdict.store.records import DamagedRecord, Plan, StoredRun, Subject
from qverdict.store.runs import RunFolder, Store
from qverdict.store.verdicts import VerdictShelf
from qverdict.task_results.labels import TrustedLabels
from qverdict.workspace import Workspace


def branch_of(plan: Plan) -> str | None:
    """The draft branch that a run read, however its name was typed."""
    origin = plan.origin
    is_of_a_branch = origin.kind == "draft" and origin.commit
    return re.sub(rf"^(refs/)?(heads/|(remotes/)?{REMOTE}/)", "", origin.name) if is_of_a_branch else None


class History:
    def __init__(self, workspace: Workspace) -> None:
        self.as_of: datetime | None = None  # else the clock
        self.workspace = workspace
        self.store = Store(workspace)
        self.labels = TrustedLabels(workspace)
        self.verdicts = VerdictShelf(self.store)
        self.damaged: list[str] = []

    def runs(self) -> Iterator[StoredRun]:
        """Newest first. A run that cannot be read is noted in `damaged`, and hides no other."""
        for folder in self.store.folders():
            try:
                yield self.store.load(folder)
            except DamagedRecord as damage:
                self.damaged.append(str(damage))

    def plans(self, folders: Iterable[RunFolder]) -> Iterator[Plan]:
        """Those that can be read."""
        for folder in folders:
            with suppress(DamagedRecord):
                yield self.store.plan(folder)

    def latest_runs_of(self, branches: Sequence[str]) -> dict[str, list[Plan]]:
        """For each draft branch, its newest run of each task."""
        latest: dict[str, dict[str, Plan]] = {branch: {} for branch in branches}
        for plan in self.plans(self.store.folders()) if branches else ():
            if (name := branch_of(plan)) in latest:
                latest[name].setdefault(plan.task, plan)
        return {branch: list(plans.values()) for branch, plans in latest.items()}

    def load(self, name: str) -> StoredRun:
        return self.store.load(self.store.find(name))

    def report(self, run: StoredRun, *, check_figures: bool = True) -> Report:
        subjects = run.plan.subjects
        today = Today(
            labels={s.target: self.labels.of_figure(s.result_path, s.figure, s.label) for s in subjects},
            figure_warnings={s.target: self._changed_sources(s) for s in subjects} if check_figures else {},
            verdicts={s.target: self.verdicts.of_figure(run.plan, s) for s in subjects},
            now=self.as_of or datetime.now(UTC),
            tolerance=self.workspace.config.tolerance_of,
        )
        return report(run, today)

    def side(self, run: StoredRun) -> Side:
        return Side(run.plan, self.report(run))

    def compare(self, a: Side, b: Side) -> Comparison:
        return compare(a, b, self.workspace.config.tolerance_of)

    def compare_by_name(self, a: str, b: str) -> Comparison:
        return self.compare(self.side(self.load(a)), self.side(self.load(b)))

    def _changed_sources(self, subject: Subject) -> list[str]:
        warnings = []
        for figure in subject.figures:
            try:
                if not figure.is_stored:
                    self.store.objects.unstored_source(figure)
            except Refusal as refusal:
                warnings.append(str(refusal))
        return warnings
