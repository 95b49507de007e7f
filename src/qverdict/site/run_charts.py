"""How each task's judges have scored over time, laid out for drawing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Literal

from qverdict.core.wording import time_text
from qverdict.site.listed_runs import ListedRun

ScoreKind = Literal["agreement", "accuracy"]
_MEASURES: tuple[ScoreKind, ...] = ("agreement", "accuracy")
_MOST_RUNS_IN_A_SERIES = 60


@dataclass(frozen=True)
class ScoreMark:
    """One score of one run."""

    run: ListedRun
    measure: ScoreKind
    across: float  # from 0 to 1, as the value is
    value: float


@dataclass(frozen=True)
class ScoreSeries:
    """The runs of one task by one judge on one chip, which alone may share a line."""

    name: str
    colour: int  # the same in every chart
    marks: list[ScoreMark]

    def segments(self) -> Iterator[tuple[ScoreMark, ScoreMark]]:
        """A draft's run is a side road, and on no line."""
        for measure in _MEASURES:
            yield from pairwise(m for m in self.marks if m.measure == measure and m.run.origin.kind == "shared")


@dataclass(frozen=True)
class ScoreChart:
    """One task's series, over a stretch of time."""

    task: str
    dates: list[tuple[float, str]]  # how far across, and the text
    series: list[ScoreSeries]


def score_charts(runs: Sequence[ListedRun]) -> list[ScoreChart]:
    """`runs` are the newest first."""
    scored = [run for run in reversed(runs) if run.accuracy is not None or run.agreement is not None]
    has_several_chips = len({run.chip for run in scored}) > 1
    by_task: dict[str, dict[str, list[ListedRun]]] = {}
    colours: dict[str, int] = {}
    for run in scored:
        name = f"{run.judge} on {run.chip}" if has_several_chips else run.judge
        colours.setdefault(name, len(colours))
        by_task.setdefault(run.task, {}).setdefault(name, []).append(run)
    return [_chart(task, by_task[task], colours) for task in sorted(by_task)]


def _chart(task: str, every: dict[str, list[ListedRun]], colours: dict[str, int]) -> ScoreChart:
    shown = {name: runs[-_MOST_RUNS_IN_A_SERIES:] for name, runs in every.items()}
    start, end = min(runs[0].created_at for runs in shown.values()), max(runs[-1].created_at for runs in shown.values())

    def marks(runs: list[ListedRun]) -> list[ScoreMark]:
        return [
            ScoreMark(run, measure, (run.created_at - start) / (end - start) if end > start else 0.5, value)
            for measure in _MEASURES
            for run in runs
            if (value := getattr(run, measure)) is not None
        ]

    series = [ScoreSeries(name, colours[name], marks(runs)) for name, runs in shown.items()]
    return ScoreChart(task, _dates(start, end), series)


def _dates(start: datetime, end: datetime) -> list[tuple[float, str]]:
    if end - start >= timedelta(days=2):
        return [(across, f"{start + across * (end - start):%Y-%m-%d}") for across in (0, 0.5, 1)]
    first, last = (time_text(moment) for moment in (start, end))
    return [(0.5, first)] if first == last else [(0, first), (1, last)]
