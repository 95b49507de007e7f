"""The reports that the Python API returns. They add a display to the plain ones, and no field."""

import dataclasses
from collections.abc import Callable
from typing import Any

from msgspec.structs import asdict, replace

from qverdict.notebook.cell_output import render
from qverdict.records.task_result import Figure
from qverdict.reports.chip_report import ChipReport
from qverdict.reports.comparison import Comparison
from qverdict.reports.evaluation import Evaluation
from qverdict.reports.run_report import Report
from qverdict.runner.trial import Trial
from qverdict.views.tables import decision_text

ImageOf = Callable[[Figure], bytes]  # may raise Refusal


class DisplayedEvaluation(Evaluation, frozen=True, kw_only=True, dict=True):
    """An evaluation that can get its figure. A copy cannot, and displays the rest."""

    @classmethod
    def of(cls, evaluation: Evaluation, image_of: ImageOf) -> "DisplayedEvaluation":
        displayed = cls(**asdict(evaluation))
        vars(displayed)["image_of"] = image_of
        return displayed

    def _repr_html_(self) -> str:
        return render("evaluation", self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(f"<Evaluation of {self.title}: {decision_text(self)}>")


class DisplayedReport(Report, frozen=True, kw_only=True):
    """A report that displays as its totals and a row for each figure."""

    @classmethod
    def of(cls, report: Report, image_of: ImageOf) -> "DisplayedReport":
        evaluations = [DisplayedEvaluation.of(evaluation, image_of) for evaluation in report.evaluations]
        return cls(**asdict(replace(report, evaluations=evaluations)))

    def _repr_html_(self) -> str:
        return render("report", self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(f"<Run {self.id}: {self.task} on {self.chip}, {self.settings.model}, {self.state}>")


class DisplayedComparison(Comparison, frozen=True, kw_only=True):
    """A comparison that displays as its answer and the figures whose decision changed."""

    @classmethod
    def of(cls, comparison: Comparison, image_of: ImageOf) -> "DisplayedComparison":
        rows = [
            replace(
                row,
                a=row.a and DisplayedEvaluation.of(row.a, image_of),
                b=row.b and DisplayedEvaluation.of(row.b, image_of),
            )
            for row in comparison.rows
        ]
        return cls(**asdict(replace(comparison, rows=rows)))

    def _repr_html_(self) -> str:
        return render("comparison", self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(f"<Comparison of {self.a} and {self.b}: {self.headline}>")


class DisplayedChip(ChipReport, frozen=True, kw_only=True):
    """A chip's report that displays as its headline and a table for each group."""

    @classmethod
    def of(cls, report: ChipReport) -> "DisplayedChip":
        return cls(**asdict(report))

    def _repr_html_(self) -> str:
        return render("chip", self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(f"<{self.summary}>")


@dataclasses.dataclass(frozen=True)
class DisplayedTrial(Trial):
    """A trial that displays as its answer and each comparison."""

    @classmethod
    def of(cls, trial: Trial, image_of: ImageOf) -> "DisplayedTrial":
        outcomes = [DisplayedComparison.of(o, image_of) if isinstance(o, Comparison) else o for o in trial.outcomes]
        return cls(**vars(dataclasses.replace(trial, outcomes=[*outcomes])))

    def _repr_html_(self) -> str:
        return render("trial", self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(f"<Trial: {self.headline}>")
