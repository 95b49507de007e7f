"""A chip's state: each target's measurements over time, with the statuses that labels and the shared runs give them."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache

from qverdict.core.errors import Refusal
from qverdict.core.layout import TASK_RESULTS
from qverdict.core.targets import Target
from qverdict.core.wording import counted, listed, suggestion
from qverdict.history import History
from qverdict.judged_results import EarlierJudgment, judged_results
from qverdict.labelled_set import KnownResult, TaskResults
from qverdict.questionnaires import questionnaire_of
from qverdict.records.knowledge import NextAction, StatusNames
from qverdict.records.task_result import TaskResult
from qverdict.reports.changes import GivenStatus, News, RatedResult, news_of
from qverdict.reports.chip_report import Cell, ChipReport
from qverdict.reports.evaluation import Evaluation
from qverdict.results.portable_names import as_spelled_in
from qverdict.results.selection import reason_to_skip, recency
from qverdict.store.record_paths import RunFolder

# A time without a zone can be this far ahead of UTC's. One beyond it is a wrong clock's.
_CLOCK_SLACK = timedelta(days=1)
_ONLY_A_DRAFT = "Only a draft has judged it."


class TaskState:
    """One task on one chip."""

    def __init__(self, history: History, chip: str, task: str, *, with_ignored: bool) -> None:
        self._history, self.task = history, task
        self.results = TaskResults.as_shared(history, task, chip)
        self._names = StatusNames.of(self.results.knowledge)
        self._judged = judged_results(history.store, task)
        self._evaluations_in = cache(self._evaluate)
        self.model_of_run: dict[str, str] = {}  # for the runs that a cell has read
        by_target: dict[Target, list[TaskResult]] = {}
        for result in sorted(self.results.every if with_ignored else self._shared_results(), key=recency):
            by_target.setdefault(result.target, []).append(result)
        opened = [*self.results.with_any_evidence, *self.results.known([each[-1] for each in by_target.values()])]
        self.known = {known.result.path: known for known in opened}
        self.measurements = {target: list(map(self._measurement, by_target[target])) for target in sorted(by_target)}

    def cell(self, target: Target, newest: datetime | None, stale_days: float) -> Cell:
        """`newest` is the time of the chip's newest result."""
        latest, news = self.measurements[target][-1], news_of(self.measurements[target])
        result, known = latest.result, self.known[latest.result.path]
        evaluation = self.evaluation_of(latest)
        by_model = None if latest.label else evaluation
        return Cell(
            target=result.target.key,
            task=self.task,
            result_id=result.id,
            result_path=result.path,
            finished_at=result.finished_at,
            status=latest.status,
            stale=bool(newest and result.finished_at and newest - result.finished_at > timedelta(stale_days)),
            change=news.change,
            decided_by="label" if latest.label else "model" if by_model else None,
            was=news.was,
            news=_in_words(news),
            reason=self._reason(latest, known, evaluation),
            next_action=self._next_action(latest, by_model),
            doubts=_doubts(by_model) if by_model else [],
            run=latest.given[-1].run if latest.given else None,
        )

    def evaluation_of(self, measurement: RatedResult) -> Evaluation | None:
        """In the newest shared run that gave it a status."""
        path = measurement.result.path
        if not measurement.given:
            return None
        folder = next(judged.run for judged in self._judged[path] if judged.run.id == measurement.given[-1].run)
        return self._evaluations_in(folder)[path]

    def _shared_results(self) -> list[TaskResult]:
        files = {result.path: (result.path, *result.figures) for result in self.results.every}
        ignored = self._history.store.holds.ignored_among(path for paths in files.values() for path in paths)
        return [result for result in self.results.every if ignored.isdisjoint(files[result.path])]

    def _measurement(self, result: TaskResult) -> RatedResult:
        known = self.known.get(result.path)
        given = [
            GivenStatus(judged.run.id, judged.judge, self._names.offered_as(judged.status))
            for judged in self._of_todays_figure(result)
            if judged.is_shared and judged.status
        ]
        return RatedResult(result, known.status if known else None, given)

    def _of_todays_figure(self, result: TaskResult) -> list[EarlierJudgment]:
        """Only the latest and the labelled figures are opened. An older one is taken to be the one last judged."""
        judged, known = self._judged.get(result.path, []), self.known.get(result.path)
        return [each for each in judged if not (known and known.figure) or each.is_of_file(known.figure.source)]

    def _evaluate(self, folder: RunFolder) -> dict[str, Evaluation]:
        run = self._history.store.load(folder)
        self.model_of_run[folder.id] = run.plan.settings.model.title
        evaluations = self._history.report(run, check_figures=False).evaluations
        return {subject.result_path: found for subject, found in zip(run.plan.subjects, evaluations, strict=True)}

    def _reason(self, latest: RatedResult, known: KnownResult, evaluation: Evaluation | None) -> str | None:
        if not latest.status:
            return self._why_not_judged(known)
        if evaluation and latest.given[-1].status == latest.status:
            return evaluation.notes or evaluation.outcome_reason
        source = known.settled.label and known.settled.label.source
        said = f"; the model said {latest.given[-1].status}" if latest.given else ""
        return f"Labelled{f' ({source})' if source else ''}{said}."

    def _why_not_judged(self, known: KnownResult) -> str:
        result, judged = known.result, self._of_todays_figure(known.result)
        if why := reason_to_skip(self.results.files, result):
            return f"{why[0].upper()}{why[1:]}."
        if not known.figure:
            return "Its figure cannot be opened."
        if any(each.is_shared for each in judged):
            return "The model gave no status that could be used."
        if judged:
            return _ONLY_A_DRAFT
        return (
            "Its figure was replaced after it was judged." if result.path in self._judged else "No run has judged it."
        )

    def _next_action(self, latest: RatedResult, by_model: Evaluation | None) -> NextAction | None:
        """From today's knowledge, since a lab may have changed what it does about a status."""
        if by_model and by_model.contradictions:
            return by_model.next_action
        actions = self.results.knowledge.next_actions
        usual = NextAction("continue" if latest.is_good else "request_human")
        return actions.get(latest.status, usual) if latest.status else None


class ChipState:
    """The tasks of one chip. One that cannot be read is named, and hides no other."""

    def __init__(self, history: History, chip: str, *, with_ignored: bool = True) -> None:
        self._history, self.chip = history, chip
        self.tasks: dict[str, TaskState] = {}
        self._problems: list[str] = []
        for task, chips in sorted(history.trusted.files.chips_by_task().items()):
            if chip in chips and questionnaire_of(task).uses_knowledge:
                try:
                    self.tasks[task] = TaskState(history, chip, task, with_ignored=with_ignored)
                except Refusal as refusal:
                    self._problems.append(f"{task} is left out: {refusal}")
        self.report = self._report()

    def _report(self) -> ChipReport:
        now, days = self._history.as_of or datetime.now(UTC), self._history.trusted.config.stale_days
        results = [m.result for task in self.tasks.values() for each in task.measurements.values() for m in each]
        times = {result.path: result.finished_at for result in results if result.finished_at}
        ahead = [path for path, time in times.items() if time > now + _CLOCK_SLACK]
        newest = max((time for time in times.values() if time <= now + _CLOCK_SLACK), default=None)
        age = max(0.0, (now - newest) / timedelta(days=1)) if newest else None
        cells = [task.cell(target, newest, days) for task in self.tasks.values() for target in task.measurements]
        return ChipReport(
            chip=self.chip,
            newest=newest,
            age_days=None if age is None else round(age, 3),
            stale=age is not None and age > days,
            stale_days=days,
            models=sorted({self.tasks[c.task].model_of_run[c.run] for c in cells if c.run and c.decided_by == "model"}),
            cells=sorted(cells, key=lambda cell: (Target(cell.target), cell.task)),
            notes=list(_notes(cells, ahead)),
            problems=self._problems,
        )


def chip_states(history: History, typed_chip: str | None = None, *, with_ignored: bool = True) -> list[ChipState]:
    """The named chip, or else every chip that has results, the one measured last first."""
    chips = history.trusted.files.chips()
    if typed_chip and not (chip := as_spelled_in(typed_chip, chips)):
        raise Refusal(f"{TASK_RESULTS}/ has no chip {typed_chip}. {suggestion(typed_chip, chips)}")
    states = [ChipState(history, name, with_ignored=with_ignored) for name in ([str(chip)] if typed_chip else chips)]
    states = [state for state in states if state.report.cells or state.report.problems]
    return sorted(states, key=lambda state: (state.report.age_days is None, state.report.age_days))


def _in_words(news: News) -> str:
    match news.change:
        case "judge_changed" if news.is_same_figure:
            return f"The same figure was {news.was} before. The judge changed, not the measurement."
        case "judge_changed":
            return f"Was {news.was} under other knowledge or another model, so this may be no news about the qubit."
        case "still_failing" if news.failing_since:
            return f"Failing since {news.failing_since:%Y-%m-%d}."
        case "ok":
            return ""
    return f"Was {news.was}." if news.was else "" if news.change == "not_judged" else "No earlier status."


def _doubts(evaluation: Evaluation) -> list[str]:
    doubts = list(evaluation.warnings)
    if evaluation.missing:
        doubts.append(f"The model left {counted(len(evaluation.missing), 'question')} without a usable answer.")
    if evaluation.verdict and not evaluation.verdict.agree:
        doubts.append(f"{evaluation.verdict.reviewer} disagrees with the model.")
    return doubts


def _notes(cells: Sequence[Cell], ahead: Sequence[str]) -> Iterable[str]:
    if any(cell.change == "not_judged" for cell in cells):
        yield "`qverdict evaluate --all` judges what is new."
    if any(cell.reason == _ONLY_A_DRAFT for cell in cells):
        yield "Knowledge is a draft until it is committed on the default branch, and a draft does not count here."
    if ahead:
        yield f"Dated in the future, so they hide later results: {listed(ahead)}. Mend `finished_at`."
