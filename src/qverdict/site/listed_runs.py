"""What the pages that list runs know of each."""

from collections import Counter
from datetime import datetime

import msgspec

from qverdict.history import branch_of
from qverdict.records.knowledge import Origin
from qverdict.records.run import Plan
from qverdict.reports.run_report import Report, RunState, Totals
from qverdict.reports.score import NO_ANSWER, Accuracy


class ListedRun(msgspec.Struct, frozen=True, kw_only=True):
    """A run as other pages list it."""

    id: str
    task: str
    chip: str  # or several, with commas
    created_at: datetime
    state: RunState
    model: str
    model_name: str
    manner: str  # how the model was asked, where that is not the usual way
    origin: Origin
    branch: str | None
    knowledge_version: str
    totals: Totals
    status: Accuracy | None  # None while a labelled figure still waits for its status
    false_accepts: int
    statuses: dict[str, int]

    @classmethod
    def of(cls, plan: Plan, report: Report) -> "ListedRun":
        settings, score = report.settings, report.score
        ways = {"with examples": settings.examples == "in-context", "via Copilot": settings.prompt == "copilot"}
        is_waiting = NO_ANSWER in score.answers_given and (report.state != "completed" or report.totals.unfinished)
        return cls(
            id=plan.id,
            task=plan.task,
            chip=plan.chip,
            created_at=plan.created_at,
            state=report.state,
            model=plan.settings.model.lasting_title,
            model_name=settings.model,
            manner=", ".join(way for way, applies in ways.items() if applies),
            origin=plan.origin,
            branch=branch_of(plan),
            knowledge_version=plan.knowledge_version,
            totals=report.totals,
            status=None if is_waiting else score.status,
            false_accepts=len(score.false_accepts),
            statuses=Counter(evaluation.status for evaluation in report.evaluations if evaluation.status),
        )

    @property
    def chips(self) -> list[str]:
        return self.chip.split(", ")

    @property
    def accuracy(self) -> float | None:
        return self.status.rate if self.status else None

    @property
    def agreement(self) -> float | None:
        return self.totals.agreement_rate

    @property
    def judge(self) -> str:
        return f"{self.model}, {self.manner}" if self.manner else self.model

    @property
    def knowledge(self) -> str:
        """Which knowledge it read, by name."""
        if self.origin.kind == "shared":
            return "shared"
        return f"draft {self.branch}" if self.origin.source == "ref" else str(self.origin).replace(":", "", 1)
