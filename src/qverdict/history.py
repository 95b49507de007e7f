"""A workspace's past: its stored runs, joined with today's labels and verdicts into reports and comparisons."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from qverdict.core.errors import Refusal
from qverdict.questionnaires import questionnaire_of
from qverdict.records.encoding import DamagedRecord
from qverdict.records.run import Plan, StoredRun, Subject
from qverdict.reports.comparison import Comparison, ReportedRun, compare
from qverdict.reports.evaluation import GroundTruth
from qverdict.reports.run_report import Report, build_report
from qverdict.results.trusted_labels import TrustedLabels
from qverdict.store.record_paths import RunFolder
from qverdict.store.run_files import Store
from qverdict.store.verdict_files import VerdictFiles
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.git import branch_named_by


def branch_of(plan: Plan) -> str | None:
    """The draft branch that a run read, however its name was typed."""
    origin = plan.origin
    is_of_a_branch = origin.kind == "draft" and origin.commit
    return branch_named_by(origin.name) if is_of_a_branch else None


class History:
    """The stored runs of a workspace, as reports and comparisons on today's labels."""

    def __init__(self, workspace: Workspace) -> None:
        self.as_of: datetime | None = None  # else the clock
        self.workspace = workspace
        self.store = Store(workspace)
        self.labels = TrustedLabels(workspace)
        self.verdicts = VerdictFiles(self.store)
        self.damaged: list[str] = []

    def runs(self) -> Iterator[StoredRun]:
        """Every run, newest first. One that cannot be read is noted in `damaged`, and hides no other."""
        for folder in self.store.folders():
            try:
                yield self.store.load(folder)
            except DamagedRecord as damage:
                self.damaged.append(str(damage))

    def plans(self, folders: Iterable[RunFolder]) -> Iterator[Plan]:
        """The plans in these folders that can be read."""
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
        truth = GroundTruth(
            labels={s.target: self.labels.of_figure(s.result_path, s.figure, s.label) for s in subjects},
            figure_warnings={s.target: self._changed_sources(s) for s in subjects} if check_figures else {},
            verdicts={s.target: self.verdicts.of_figure(run.plan, s) for s in subjects},
            now=self.as_of or datetime.now(UTC),
            tolerance=self.workspace.config.tolerance_of,
        )
        return build_report(run, truth, questionnaire_of(run.plan.task))

    def reported(self, run: StoredRun) -> ReportedRun:
        return ReportedRun(run.plan, self.report(run))

    def compare(self, a: ReportedRun, b: ReportedRun) -> Comparison:
        return compare(a, b, self.workspace.config.tolerance_of)

    def compare_by_name(self, a: str, b: str) -> Comparison:
        return self.compare(self.reported(self.load(a)), self.reported(self.load(b)))

    def _changed_sources(self, subject: Subject) -> list[str]:
        warnings = []
        for figure in subject.figures:
            try:
                if not figure.is_stored:
                    self.store.objects.unstored_source(figure)
            except Refusal as refusal:
                warnings.append(str(refusal))
        return warnings
