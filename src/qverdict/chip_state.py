"""A chip's state: each target's measurements over time, with the statuses that labels and the shared runs give them."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from typing import NamedTuple, Protocol

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.layout import TASK_RESULTS
from qverdict.core.targets import Target
from qverdict.core.vocabulary import SUCCESS
from qverdict.core.wording import counted, listed
from qverdict.history import History
from qverdict.judged_results import EarlierJudgment, judged_results
from qverdict.labelled_set import KnownResult, TaskResults
from qverdict.questionnaires import questionnaire_of
from qverdict.records.knowledge import NextAction, StatusNames
from qverdict.records.model_config import ModelConfig
from qverdict.records.run import Subject
from qverdict.records.task_result import TaskResult
from qverdict.reports.chip_news import GivenStatus, News, RatedResult, basis_of_news, news_of
from qverdict.reports.chip_report import Cell, ChipReport
from qverdict.reports.evaluation import Evaluation, SecondOpinion
from qverdict.results.result_index import ResultHeading
from qverdict.results.selection import reason_to_skip, recency
from qverdict.second_opinions import second_opinions, unknown_image_model_tasks
from qverdict.store.record_paths import RunFolder

# A time without a zone can be this far ahead of UTC's. One beyond it is a wrong clock's.
_CLOCK_SLACK = timedelta(days=1)
_ONLY_A_DRAFT = "Only a draft has judged it."
_ONE_NIGHT = timedelta(hours=18)
_LOOK = NextAction("request_human", note="Look at the figure, and label it.")


class _Answered(NamedTuple):
    model: ModelConfig
    subject: Subject
    evaluation: Evaluation


class TaskReport(msgspec.Struct, frozen=True):
    """One task's part of a chip's report."""

    cells: list[Cell]
    models: list[str]
    notes: list[str]


class TaskOnChip(Protocol):
    """What a chip's report needs of a task: its `TaskState`, or what the site remembers of that."""

    def times_from(self, moment: datetime) -> dict[str, datetime]:
        """When its results were measured, by path, from the last one before a moment on."""

    def report(self, newest: datetime | None, stale_days: float) -> TaskReport:
        """`newest` is the time of the chip's newest result."""


# From a chip and a task.
OpenTask = Callable[[str, str], TaskOnChip]


class TaskState:
    """One task on one chip."""

    def __init__(self, history: History, chip: str, task: str, *, with_ignored: bool) -> None:
        self._history, self.task, self._with_ignored = history, task, with_ignored
        self.results = TaskResults.as_shared(history, task, chip)
        self._names = StatusNames.of(self.results.knowledge)
        self._judged = judged_results(history.store, task)
        self._answered_in = cache(self._read_run)
        self._notes: list[str] = []
        self._model_of_run: dict[str, str] = {}  # for the runs that a cell has read
        self._headings = self.results.headings
        if not with_ignored:
            shared = {result.folder for result in self.results.not_ignored(self.results.every)}
            self._headings = [heading for heading in self._headings if heading.folder in shared]
        by_target, target_of = dict[Target, list[ResultHeading]](), cache(Target)
        for heading in sorted(self._headings, key=recency):
            by_target.setdefault(target_of(heading.target), []).append(heading)
        self._by_target = dict(sorted(by_target.items()))
        latest = self.results.index.open(headings[-1] for headings in by_target.values())
        opened = [*self.results.with_any_evidence, *self.results.known(latest)]
        self.known = {known.result.path: known for known in opened}

    def measurements(self, target: Target) -> list[RatedResult]:
        """Oldest first."""
        return list(map(self._measurement, self.results.index.open(self._by_target[target])))

    def results_behind_the_news(self) -> list[TaskResult]:
        return [each.result for target in self._by_target for each in basis_of_news(self.measurements(target))]

    def times_from(self, moment: datetime) -> dict[str, datetime]:
        times = {heading.path: heading.finished_at for heading in self._headings if heading.finished_at}
        start = max((time for time in times.values() if time <= moment), default=moment)
        return {path: time for path, time in times.items() if time >= start}

    def report(self, newest: datetime | None, stale_days: float) -> TaskReport:
        cells = self._cells(newest, stale_days)
        models = {self._model_of_run[cell.run] for cell in cells if cell.run and cell.decided_by == "model"}
        return TaskReport(cells, sorted(models), self._notes)

    def _recent(self, target: Target) -> list[RatedResult]:
        """The measurements that bear on the news: the latest, and those back to the last good one before it."""
        recent = []
        for heading in reversed(self._by_target[target]):
            recent.append(self._measurement(*self.results.index.open([heading])))
            if len(recent) > 1 and recent[-1].is_good:
                break
        return recent[::-1]

    def _cells(self, newest: datetime | None, stale_days: float) -> list[Cell]:
        recent = {target: self._recent(target) for target in self._by_target}
        latest = {target: each[-1] for target, each in recent.items()}
        news = {target: news_of(each) for target, each in recent.items()}
        lags = {t: newest - m.result.finished_at for t, m in latest.items() if newest and m.result.finished_at}
        stale = {target for target, lag in lags.items() if lag > timedelta(stale_days)}
        to_check = {t: self._to_check(m, news[t]) for t, m in latest.items() if t not in stale}
        opinions = self._opinions({target: found for target, found in to_check.items() if found})
        cells = []
        for target, measurement in latest.items():
            its_news, opinion = news[target], opinions.get(target)
            if opinion and to_check[target] is not measurement:
                if (opinion.status == SUCCESS) == measurement.is_good:
                    its_news = News("judge_changed", its_news.was)
                opinion = None
            cells.append(self._cell(measurement, its_news, opinion, lags.get(target), is_stale=target in stale))
        return cells

    def _cell(
        self, latest: RatedResult, news: News, opinion: SecondOpinion | None, lag: timedelta | None, *, is_stale: bool
    ) -> Cell:
        result, evaluation = latest.result, self._answered(latest).evaluation if latest.given else None
        by_model = None if latest.label else evaluation
        disputes = list(_disputes(by_model, news, opinion)) if by_model else []
        is_earlier = lag and lag > _ONE_NIGHT and news.change in ("new_failure", "recovered")
        return Cell(
            target=result.target.key,
            task=self.task,
            result_id=result.id,
            result_path=result.path,
            finished_at=result.finished_at,
            status=latest.status,
            stale=is_stale,
            change=news.change,
            decided_by="label" if latest.label else "model" if by_model else None,
            was=news.was,
            news=_in_words(news) + (f" Measured {result.finished_at:%Y-%m-%d}." if is_earlier else ""),
            reason=self._reason(latest, self.known[result.path], evaluation),
            next_action=_LOOK if disputes and latest.is_good else self._next_action(latest, by_model),
            doubts=disputes + (_faults(by_model) if by_model else []),
            second_opinion=opinion,
            run=latest.given[-1].run if latest.given else None,
        )

    def _to_check(self, latest: RatedResult, news: News) -> RatedResult | None:
        """What the learned judge is asked about: another model's latest, or the one before its own latest.

        Labels make it another judge by the day, so a change that it reports may be one in what it was taught.
        """
        if latest.label or not latest.given:
            return None
        if not self._answered(latest).model.is_learned:
            return latest
        if not (before := news.previous) or before.label:
            return None
        return before if {given.judge for given in before.given} == {latest.given[-1].judge} else None

    def _opinions(self, asked: dict[Target, RatedResult]) -> dict[Target, SecondOpinion | None]:
        judged = [(self._answered(each).subject, each.status) for each in asked.values()]
        try:
            found = second_opinions(self._history, self.task, judged, with_ignored=self._with_ignored)
        except Refusal as refusal:
            self._notes.append(f"There is no second opinion. {refusal}")
            return {}
        return dict(zip(asked, found, strict=True))

    def _answered(self, measurement: RatedResult) -> _Answered:
        """In the newest shared run that gave it a status."""
        path = measurement.result.path
        folder = next(judged.run for judged in self._judged[path] if judged.run.id == measurement.given[-1].run)
        return self._answered_in(folder)[path]

    def _measurement(self, result: TaskResult) -> RatedResult:
        known = self.known.get(result.path)
        given = [
            GivenStatus(judged.run.id, judged.model, judged.judge, self._names.offered_as(judged.status))
            for judged in self._of_todays_figure(result)
            if judged.is_shared and judged.status
        ]
        return RatedResult(result, known.status if known else None, given)

    def _of_todays_figure(self, result: TaskResult) -> list[EarlierJudgment]:
        """Only the latest and the labelled figures are opened. An older one is taken to be the one last judged."""
        judged, known = self._judged.get(result.path, []), self.known.get(result.path)
        return [each for each in judged if not (known and known.figure) or each.is_of_file(known.figure.source)]

    def _read_run(self, folder: RunFolder) -> dict[str, _Answered]:
        run = self._history.store.load(folder)
        model = run.plan.settings.model
        self._model_of_run[folder.id] = model.lasting_title
        evaluations = self._history.report(run, check_figures=False).evaluations
        pairs = zip(run.plan.subjects, evaluations, strict=True)
        return {subject.result_path: _Answered(model, subject, found) for subject, found in pairs}

    def _reason(self, latest: RatedResult, known: KnownResult, evaluation: Evaluation | None) -> str | None:
        if not latest.status:
            return self._why_not_judged(known)
        if evaluation and latest.given[-1].status == latest.status:
            return evaluation.notes or evaluation.outcome_reason
        source = known.settled.label and known.settled.label.source
        said = f"; the model said {latest.given[-1].status}" if latest.given else ""
        by = "" if not source else source.removeprefix("label") if source.startswith("label by ") else f" ({source})"
        return f"Labelled{by}{said}."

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


def _chip_report(history: History, chip: str, open_task: OpenTask) -> ChipReport:
    """A task that cannot be read is named, and hides no other."""
    now, days = history.as_of or datetime.now(UTC), history.trusted.config.stale_days
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    tasks, times, problems = [], dict[str, datetime](), []
    for name, chips in sorted(history.trusted.files.chips_by_task().items()):
        if chip in chips and questionnaire_of(name).uses_knowledge:
            try:
                times |= (task := open_task(chip, name)).times_from(midnight)
                tasks.append(task)
            except Refusal as refusal:
                problems.append(f"{name} is left out: {refusal}")
    ahead = [path for path, time in times.items() if time > now + _CLOCK_SLACK]
    newest = max((time for time in times.values() if time <= now + _CLOCK_SLACK), default=None)
    age = max(0.0, (now - newest) / timedelta(days=1)) if newest else None
    parts = [task.report(newest, days) for task in tasks]
    cells = [cell for part in parts for cell in part.cells]
    return ChipReport(
        chip=chip,
        newest=newest,
        age_days=None if age is None else round(age, 3),
        stale=age is not None and age > days,
        stale_days=days,
        models=sorted({model for part in parts for model in part.models}),
        cells=sorted(cells, key=lambda cell: (Target(cell.target).sort_key, cell.task)),
        notes=[
            *_notes(cells, ahead),
            *unknown_image_model_tasks(history),
            *dict.fromkeys(note for part in parts for note in part.notes),
        ],
        problems=problems,
    )


def reports_of_chips(history: History, chips: Iterable[str], open_task: OpenTask) -> list[ChipReport]:
    """Of those that have results, the one measured last first."""
    reports = [report for chip in chips if (report := _chip_report(history, chip, open_task)).cells or report.problems]
    return sorted(reports, key=lambda report: (report.age_days is None, report.age_days))


def chip_reports(history: History, typed_chip: str | None = None, *, with_ignored: bool = True) -> list[ChipReport]:
    """Of the named chip, or else of every chip. It refuses where there is none."""
    if not with_ignored:
        # A store that leaves runs out is only for reading, so the caller's is left as it is.
        history = History(history.workspace)
        history.store.leave_out_held()
    files = history.trusted.files
    chips = [files.chip_named(typed_chip)] if typed_chip else files.chips()
    open_task = partial(TaskState, history, with_ignored=with_ignored)
    if not (reports := reports_of_chips(history, chips, open_task)):
        shared = "" if with_ignored else " that Git does not ignore"
        raise Refusal(
            f"{TASK_RESULTS}/ has no results{shared}. Bring some in with `qverdict add` or `qverdict import`."
        )
    return reports


def _in_words(news: News) -> str:
    match news.change:
        case "judge_changed" if news.is_same_figure:
            return f"An earlier run called the same figure {news.was}. The judgment changed, not the measurement."
        case "judge_changed":
            return f"Was {news.was} under other knowledge, labels or model, so this may be no news about the qubit."
        case "still_failing" if news.failing_since:
            return f"Failing since {news.failing_since:%Y-%m-%d}."
        case "ok":
            return ""
    return f"Was {news.was}." if news.was else "" if news.change == "not_judged" else "No earlier status."


def _disputes(evaluation: Evaluation, news: News, opinion: SecondOpinion | None) -> Iterable[str]:
    """What speaks against the model's status."""
    if opinion:
        yield str(opinion)
    if evaluation.verdict and not evaluation.verdict.agree:
        yield f"{evaluation.verdict.reviewer} disagrees with the model."
    if news.overruled:
        yield f"The model called the previous measurement {news.overruled}, but its label says otherwise."


def _faults(evaluation: Evaluation) -> list[str]:
    """What is amiss in the model's own answers."""
    missing = f"The model left {counted(len(evaluation.missing), 'question')} without a usable answer."
    return [*evaluation.warnings, *([missing] if evaluation.missing else [])]


def _notes(cells: Sequence[Cell], ahead: Sequence[str]) -> Iterable[str]:
    if any(cell.change == "not_judged" for cell in cells):
        yield "`qverdict evaluate --all` judges what is new."
    if any(cell.reason == _ONLY_A_DRAFT for cell in cells):
        yield "Knowledge is a draft until it is committed on the default branch, and a draft does not count here."
    if ahead:
        yield f"Dated in the future, so they hide later results: {listed(ahead)}. Mend `finished_at`."
