"""What `import qverdict` offers. It takes the same paths as the commands, and prints nothing."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import cache, wraps
from itertools import islice
from pathlib import Path
from typing import Any, Literal, ParamSpec, TypeVar, get_args

import msgspec

from qverdict.ai_review.notes import NoteBatch, review_results
from qverdict.ai_review.review_settings import ModelChoice
from qverdict.chip_state import chip_reports
from qverdict.core import limits
from qverdict.core.errors import NotFetched, Refusal, Unfinished, refuse_if_any
from qverdict.core.progress import Progress, ignore_progress
from qverdict.core.vocabulary import ExampleMode
from qverdict.history import History
from qverdict.improving.improvement import Improvement, ImproveOptions, improve
from qverdict.knowledge.drafts import open_draft
from qverdict.knowledge.sources import working_tree
from qverdict.notebook.displayed import (
    DisplayedChip,
    DisplayedComparison,
    DisplayedEvaluation,
    DisplayedReport,
    DisplayedTrial,
    ImageOf,
)
from qverdict.questions.table import questions_named
from qverdict.records.run import StoredRun
from qverdict.records.task_result import chip_of
from qverdict.reports.chip_report import ChipReport
from qverdict.reports.comparison import Comparison
from qverdict.reports.evaluation import Evaluation
from qverdict.reports.run_report import Report
from qverdict.results.adding.given_results import GivenResult
from qverdict.results.adding.loose_figures import AddedResult
from qverdict.results.selection import Selection
from qverdict.runner.asker import CallAllowance
from qverdict.runner.plan_builder import RunOptions
from qverdict.runner.runs import Runner, reporting_on
from qverdict.runner.task_names import check_task_exists
from qverdict.runner.trial import Trial, TrialSupervisor, try_draft
from qverdict.runner.unstored_runs import UnstoredRunner
from qverdict.store.run_files import Store
from qverdict.views.spreadsheet import FlatRow, rows_of
from qverdict.workspace.checkout import Workspace

__all__ = ["Comparison", "Evaluation", "Lab", "Refusal", "Report", "Trial", "Unfinished", "open_workspace"]

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
Names = str | int | Iterable[str | int]


def open_workspace(folder: str | os.PathLike[str] = ".") -> "Lab":
    """The workspace that holds this folder. Raises Refusal if there is none."""
    path = Path(folder).expanduser()
    if not path.is_dir():
        raise Refusal(f"{path}: is not a folder. Name a workspace, or a folder inside one.")
    return Lab(Workspace.around(path).root)


def _refusing(method: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Makes a file that the clone lacks a Refusal, which is what callers are told to expect."""

    @wraps(method)
    def call(*positional: _Arguments.args, **named: _Arguments.kwargs) -> _Result:
        try:
            return method(*positional, **named)
        except NotFetched as error:
            raise Refusal(str(error)) from error

    return call


class Lab:
    """An open workspace. Each call reads its files afresh, so one can be kept while a notebook is open.

    A run is given as a Report, an id, a unique prefix or "latest". Calls block, and use no event loop.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self._unstored = UnstoredRunner()

    def __reduce__(self) -> tuple[object, ...]:
        """Another process gets the folder, and not what this one holds open."""
        return type(self), (self.root,)

    def __repr__(self) -> str:
        return f"Lab({str(self.root)!r})"

    @_refusing
    def judge(
        self,
        figure: object,
        *,
        task: str,
        target: str | int | None = None,
        chip: str | None = None,
        sweep: Mapping[str, object] | None = None,
        fitted: Mapping[str, object] | None = None,
        finished_at: datetime | None = None,
        questions: str | Iterable[str] = (),
        model: str | None = None,
        examples: ExampleMode = "zero-shot",
        allow_remote: bool = False,
        store: bool = False,
    ) -> Evaluation:
        """Judges a matplotlib or Plotly figure, a Pillow image, bytes or a path. See `.status` and `.next_action`.

        `sweep` is like `{"delay": (delays, "μs")}`, and `fitted` like `{"t1": (61.4, "μs")}`. Nothing is stored unless
        `store` is set, which does `add` and then `evaluate`. With no answer the status is None: see `.problems`.
        """
        workspace = Workspace(self.root)
        options = _options(Selection(), model, examples, questions, allow_remote=allow_remote)
        given = GivenResult.of(figure, task, chip, target, sweep, fitted, finished_at)
        if store:
            report = self._add_and_evaluate(workspace, given, options)
        else:
            result, picture = given.in_memory(workspace)
            report = self._unstored.run(workspace, result, picture, options)
        (evaluation,) = report.evaluations
        if evaluation.state != "complete":
            evaluation = msgspec.structs.replace(evaluation, warnings=[*report.notes, *evaluation.warnings])
        return DisplayedEvaluation.of(evaluation, self._image_reader() if store else lambda _: picture.sent_bytes)

    @_refusing
    def add(
        self,
        figure: object,
        *,
        task: str,
        target: str | int | None = None,
        chip: str | None = None,
        sweep: Mapping[str, object] | None = None,
        fitted: Mapping[str, object] | None = None,
        finished_at: datetime | None = None,
    ) -> AddedResult:
        """`qverdict add`, for one figure in any form that `judge` takes. It commits nothing."""
        return GivenResult.of(figure, task, chip, target, sweep, fitted, finished_at).store(Workspace(self.root))

    @_refusing
    def evaluate(
        self,
        task: str,
        *,
        chip: str | None = None,
        targets: Names = (),
        exclude: Names = (),
        results: Names = (),
        labelled: bool = False,
        questions: str | Iterable[str] = (),
        model: str | None = None,
        prompt: Literal["fixed", "copilot"] = "fixed",
        examples: ExampleMode = "zero-shot",
        draft: str | os.PathLike[str] | None = None,
        repeats: int = 1,
        fresh: bool = False,
        allow_remote: bool = False,
        push: bool = False,
        progress: Progress | None = None,
    ) -> Report:
        """`qverdict evaluate --yes`: asks the questions, and commits the run.

        `progress` gets the calls done and the calls in all. An interrupt keeps what has arrived, and gives a
        cancelled run. Answers that are still owed are counted in the report's `totals.unfinished`.
        """
        if prompt not in ("fixed", "copilot"):
            raise Refusal(f"prompt={prompt!r}: choose 'fixed' or 'copilot'.")
        if not isinstance(repeats, int) or not 1 <= repeats <= limits.REPEATS:
            raise Refusal(f"repeats={repeats!r}: choose a whole number from 1 to {limits.REPEATS}.")
        selection = Selection(chip, _names(targets), _names(exclude), _names(results), labelled)
        options = _options(selection, model, examples, questions, prompt=prompt, repeats=repeats)
        options = replace(options, fresh=fresh, allow_remote=allow_remote)
        runner = Runner(self._history(), _Watcher(progress), push=push)
        (run,) = runner.evaluate([task], options, os.fspath(draft) if draft else None)
        return self._displayed(self._report_on_committed(run))

    @_refusing
    def try_draft(
        self,
        source: str | os.PathLike[str],
        *,
        task: str | None = None,
        chip: str | None = None,
        model: str | None = None,
        examples: ExampleMode = "zero-shot",
        questions: str | Iterable[str] = (),
        max_calls: int | None = None,
        fresh: bool = False,
        allow_remote: bool = False,
        push: bool = False,
        progress: Progress | None = None,
    ) -> Trial:
        """`qverdict try --yes`: tries a Git ref, a folder or a zip. See `.headline`, `.has_passed` and `.comparisons`.

        A path is taken from the workspace's top, so "." is its uncommitted edits.
        """
        history = self._history()
        options = _options(Selection(chip), model, examples, questions, fresh=fresh, allow_remote=allow_remote)
        draft = open_draft(history.workspace, os.fspath(source), self.root)
        trial = try_draft(history, draft, options, _Watcher(progress, max_calls), only_task=task, push=push)
        return DisplayedTrial.of(trial, self._image_reader())

    @_refusing
    def improve(self, task: str, **options: Any) -> Improvement:
        """`qverdict improve --yes`, with its options as keywords, like `max_calls`. See `.headline` and `.branch`."""
        return improve(self._history(), task, ImproveOptions(**options))

    @_refusing
    def retry(
        self, run: Report | str, *, allow_remote: bool = False, push: bool = False, progress: Progress | None = None
    ) -> Report:
        """`qverdict retry --yes`: asks what is missing, failed, cut off or unreadable."""
        runner = Runner(self._history(), _Watcher(progress), push=push)
        return self._displayed(self._report_on_committed(runner.retry(_id(run), allow_remote=allow_remote)))

    @_refusing
    def chip(self, name: str | None = None) -> ChipReport:
        """`qverdict chip`, of this chip or the one measured last. See `.headline`, `.needing_attention` and `.cells`.

        A task that cannot be read is left out, and named in `.problems`.
        """
        return DisplayedChip.of(chip_reports(self._history(), name)[0])

    @_refusing
    def runs(self, task: str | None = None, *, limit: int | None = None) -> list[Report]:
        """The runs' reports, newest first. Raises Refusal if a run that it passes is damaged."""
        history = self._history()
        chosen = islice((run for run in history.runs() if task in (None, run.plan.task)), limit)
        reports = [self._displayed(history.report(run)) for run in chosen]
        refuse_if_any(history.damaged)
        return reports

    @_refusing
    def run(self, run: Report | str = "latest") -> Report:
        """One run, scored on today's labels."""
        history = self._history()
        return self._displayed(history.report(history.load(_id(run))))

    @_refusing
    def compare(self, a: Report | str, b: Report | str) -> Comparison:
        """What differs between two runs of one task, and whether `b` did better."""
        return DisplayedComparison.of(self._history().compare_by_name(_id(a), _id(b)), self._image_reader())

    def rows(self, *runs: Report | str) -> list[FlatRow]:
        """One flat dict for each target of these runs, or of the latest: what `pandas.DataFrame` takes."""
        return [row for run in runs or ["latest"] for row in rows_of(self.run(run))]

    @_refusing
    def review(
        self,
        results: Names = (),
        *,
        chip: str | None = None,
        task: str | None = None,
        model: str | None = None,
        fresh: bool = False,
        allow_remote: bool = False,
        push: bool = False,
    ) -> NoteBatch:
        """`qverdict ai-review note`: commits a review note on each result. Failed calls are listed in `.failed`."""
        choice = ModelChoice(entry=model, allow_remote=allow_remote)
        return review_results(
            Workspace(self.root), _names(results), chip=chip, task=task, model=choice, fresh=fresh, push=push
        )

    def _history(self) -> History:
        return History(Workspace(self.root))

    def _add_and_evaluate(self, workspace: Workspace, given: GivenResult, options: RunOptions) -> Report:
        check_task_exists(workspace, working_tree(workspace), given.task)
        options.model_in(workspace)
        added, history = given.store(workspace), History(workspace)
        selection = Selection(chip_of(added.folder), results=(added.id,))
        try:
            (run,) = Runner(history).evaluate([added.task], replace(options, selection=selection))
        except (Refusal, NotFetched) as refusal:
            raise Unfinished(f"The figure is kept in {added.folder}, but was not judged. {refusal}") from refusal
        report = self._report_on_committed(run)
        # What has arrived is committed, and a script's loop over figures must end too.
        if report.state == "cancelled":
            raise KeyboardInterrupt
        return report

    def _report_on_committed(self, run: StoredRun) -> Report:
        with reporting_on([run.plan]):
            return self._history().report(run)

    def _displayed(self, report: Report) -> Report:
        return DisplayedReport.of(report, self._image_reader())

    def _image_reader(self) -> ImageOf:
        """Opens the record only when a figure is displayed."""
        root = self.root
        store = cache(lambda: Store(Workspace(root)))
        return lambda figure: store().objects.sent_image(figure)


class _Watcher(TrialSupervisor):
    def __init__(self, progress: Progress | None, max_calls: int | None = None) -> None:
        self._progress, self._max_calls = progress or ignore_progress, max_calls

    def allowance(self) -> CallAllowance:
        return CallAllowance(self._max_calls, "Raise `max_calls`.")

    @contextmanager
    def watching(self) -> Iterator[Progress]:
        yield self._progress


def _options(
    selection: Selection, model: str | None, examples: ExampleMode, questions: str | Iterable[str], **others: Any
) -> RunOptions:
    if examples not in get_args(ExampleMode):
        raise Refusal(f"examples={examples!r}: choose 'zero-shot' or 'in-context'.")
    asked = questions_named(questions.split(",") if isinstance(questions, str) else list(questions))
    return RunOptions(selection, (model,) if model else (), tuple(asked), examples=examples, **others)


def _id(run: Report | str) -> str:
    return run.id if isinstance(run, Report) else run


def _names(names: Names) -> tuple[str, ...]:
    return tuple(map(str, names)) if isinstance(names, Iterable) and not isinstance(names, str) else (str(names),)
