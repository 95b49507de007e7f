"""A workspace's past: its stored runs, joined with today's labels and verdicts into reports and comparisons."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property

import msgspec

from qverdict.core.errors import Refusal
from qverdict.near_copies import NearCopies
from qverdict.questionnaires import questionnaire_of
from qverdict.records.encoding import DamagedRecord
from qverdict.records.run import Plan, StoredRun, Subject
from qverdict.records.task_result import Figure, JudgedFigure, Label
from qverdict.reports.comparison import Comparison, ScoringRules, compare
from qverdict.reports.comparison_rows import OwnMarks, ReportedRun, RowBuilder
from qverdict.reports.evaluation import Evaluation
from qverdict.reports.evaluator import Evaluator, GroundTruth
from qverdict.reports.labelling import LabelEvidence
from qverdict.reports.run_report import Report, build_report
from qverdict.results.trusted_side import TrustedSide
from qverdict.store.label_files import LabelFiles
from qverdict.store.record_paths import RunFolder
from qverdict.store.run_files import Store
from qverdict.store.run_index import RunHeading
from qverdict.store.verdict_files import VerdictFiles
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.git import branch_named_by


def branch_of(run: Plan | RunHeading) -> str | None:
    """The draft branch that a run read, however its name was typed."""
    origin = run.origin
    is_of_a_branch = origin.kind == "draft" and origin.commit
    return branch_named_by(origin.name) if is_of_a_branch else None


class History:
    """The stored runs of a workspace, as reports and comparisons on today's labels."""

    def __init__(self, workspace: Workspace) -> None:
        self.as_of: datetime | None = None  # else the clock
        self.workspace = workspace
        self.store = Store(workspace)
        self.trusted = TrustedSide.of(workspace)
        self.verdicts = VerdictFiles(self.store, workspace.local_folder / "reviewed-figures.jsonl")
        self.labels = LabelFiles(self.store)
        self._damaged_runs: list[str] = []

    @property
    def damaged(self) -> list[str]:
        """What was wrong with each record that has been passed over."""
        return [*self._damaged_runs, *self.verdicts.damaged, *self.labels.damaged]

    def runs(self) -> Iterator[StoredRun]:
        """Every run, newest first. One that cannot be read is noted in `damaged`, and hides no other."""
        for folder in self.store.folders():
            try:
                yield self.store.load(folder)
            except DamagedRecord as damage:
                self._damaged_runs.append(str(damage))

    def plans(self, folders: Iterable[RunFolder]) -> Iterator[Plan]:
        """The plans in these folders that can be read."""
        for folder in folders:
            with suppress(DamagedRecord):
                yield self.store.plan(folder)

    def latest_runs_of(self, branches: Sequence[str]) -> dict[str, list[Plan]]:
        """For each draft branch, its newest run of each task."""
        latest: dict[str, dict[str, Plan]] = {branch: {} for branch in branches}
        for folder, heading in self.store.headings(lambda heading: branch_of(heading) in latest):
            if heading.task not in (of_branch := latest[str(branch_of(heading))]):
                of_branch |= {plan.task: plan for plan in self.plans([folder])}
        return {branch: list(plans.values()) for branch, plans in latest.items()}

    def load(self, name: str) -> StoredRun:
        return self.store.load(self.store.find(name))

    def evidence_on(self, figure: JudgedFigure, in_file: Label | None) -> LabelEvidence:
        return LabelEvidence(in_file, self.verdicts.of_figure(figure), self.labels.of_figure(figure))

    def report(self, run: StoredRun, *, check_figures: bool = True) -> Report:
        return build_report(run, self.truth_of(run.plan, check_figures=check_figures), questionnaire_of(run.plan.task))

    def report_without_labels(self, run: StoredRun) -> Report:
        """Enough for a run's state and its counts of answers. It opens no result."""
        nothing = {subject.key: LabelEvidence(None, [], []) for subject in run.plan.subjects}
        truth = GroundTruth(nothing, {}, self.trusted.config.tolerance_of, self.as_of or datetime.now(UTC))
        return build_report(run, truth, questionnaire_of(run.plan.task))

    def evaluations(self, run: StoredRun, positions: Sequence[int]) -> list[Evaluation]:
        """Of some of a run's subjects, without their warnings about figures. The others' results are not opened."""
        plan = msgspec.structs.replace(run.plan, subjects=[run.plan.subjects[at] for at in positions])
        evaluator = Evaluator(run, run.current_answers(), self.truth_of(plan, check_figures=False))
        return [evaluator.evaluate(at, subject) for at, subject in zip(positions, plan.subjects, strict=True)]

    def truth_of(self, plan: Plan, *, check_figures: bool = True) -> GroundTruth:
        def evidence(subject: Subject) -> LabelEvidence:
            in_file = self.trusted.label_of_figure(subject.result_path, subject.figure, subject.label)
            return self.evidence_on(plan.judged(subject), in_file)

        return GroundTruth(
            evidence={subject.key: evidence(subject) for subject in plan.subjects},
            figure_warnings={s.key: self._changed_sources(s) for s in plan.subjects} if check_figures else {},
            now=self.as_of or datetime.now(UTC),
            tolerance=self.trusted.config.tolerance_of,
        )

    def reported(self, run: StoredRun) -> ReportedRun:
        return ReportedRun(run.plan, self.report(run))

    def compare(self, a: ReportedRun, b: ReportedRun) -> Comparison:
        config = self.trusted.config
        return compare(a, b, ScoringRules(config.tolerance_of, config.gate, self._is_near_copy))

    def own_marks(self, side: ReportedRun, judged_elsewhere: Collection[str]) -> list[OwnMarks]:
        return RowBuilder(side, side, self.trusted.config.tolerance_of, self._is_near_copy).own_marks(judged_elsewhere)

    def compare_by_name(self, a: str, b: str) -> Comparison:
        return self.compare(self.reported(self.load(a)), self.reported(self.load(b)))

    @cached_property
    def _near_copies(self) -> NearCopies:
        return NearCopies(self.store.objects.sent_image, self.workspace.local_folder)

    def _is_near_copy(self, figure: Figure, example: Figure) -> bool:
        try:
            return self._near_copies.are(figure, example)
        except Refusal:
            # What cannot be checked earns the draft nothing.
            return True

    def _changed_sources(self, subject: Subject) -> list[str]:
        warnings = []
        for figure in subject.figures:
            try:
                if not figure.is_stored:
                    self.store.objects.unstored_source(figure)
            except Refusal as refusal:
                warnings.append(str(refusal))
        return warnings
