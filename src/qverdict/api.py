"""What `import qverdict` offers. It takes the same paths as the commands, and prints nothing."""

import os
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Literal, get_args

from qverdict import limits
from qverdict.ai_review.notes import Noted, review_results
from qverdict.ai_review.settings import ModelChoice
from qverdict.analysis.comparison import Comparison
from qverdict.analysis.evaluation import Evaluation
from qverdict.analysis.report import Report
from qverdict.analysis.rows import Row, rows_of
from qverdict.errors import Refusal, Unfinished, refuse_if_any
from qverdict.evaluation.requests import Options, prepare_evaluation, prepare_retry
from qverdict.evaluation.work import Work
from qverdict.history import History
from qverdict.store.records import Shard
from qverdict.task_results.selection import Selection
from qverdict.vocabulary import ExampleMode
from qverdict.workspace import Workspace

__all__ = ["Comparison", "Evaluation", "Lab", "Refusal", "Report", "Unfinished", "open_workspace"]

Names = str | int | Iterable[str | int]
Progress = Callable[[int, int], None]


def open_workspace(folder: str | os.PathLike[str] = ".") -> "Lab":
    """The workspace that holds this folder. Raises Refusal if there is none."""
    path = Path(folder).expanduser()
    if not path.is_dir():
        raise Refusal(f"{path}: is not a folder. Name a workspace, or a folder inside one.")
    return Lab(Workspace.around(path).root)


class Lab:
    """An open workspace. Each call reads its files afresh, so one can be kept while a notebook is open.

    A run is given as a Report, an id, a unique prefix or "latest". Calls block, and use no event loop.
    """

    def __init__(self, root: Path) -> None:
        self.root = root

    def __repr__(self) -> str:
        return f"Lab({str(self.root)!r})"

    def evaluate(
        self,
        task: str,
        *,
        chip: str | None = None,
        targets: Names = (),
        exclude: Names = (),
        results: Names = (),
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
        """`qverdict evaluate --yes`: asks the six questions, and commits the run.

        `progress` gets the calls done and the calls in all. An interrupt keeps what has arrived, and gives a
        cancelled run. Answers that are still owed are counted in the report's `totals.unfinished`.
        """
        if examples not in get_args(ExampleMode):
            raise Refusal(f"examples={examples!r}: choose 'zero-shot' or 'in-context'.")
        if prompt not in ("fixed", "copilot"):
            raise Refusal(f"prompt={prompt!r}: choose 'fixed' or 'copilot'.")
        if not isinstance(repeats, int) or not 1 <= repeats <= limits.REPEATS:
            raise Refusal(f"repeats={repeats!r}: choose a whole number from 1 to {limits.REPEATS}.")
        options = Options(
            Selection(chip, _names(targets), _names(exclude), _names(results)),
            model=model,
            prompt=prompt,
            examples=examples,
            repeats=repeats,
            fresh=fresh,
            allow_remote=allow_remote,
            push=push,
        )
        work = prepare_evaluation(self._history(), task, os.fspath(draft) if draft else None, options)
        return self._carry_out(work, progress)

    def retry(
        self, run: Report | str, *, allow_remote: bool = False, push: bool = False, progress: Progress | None = None
    ) -> Report:
        """`qverdict retry --yes`: asks what is missing, failed, cut off or unreadable."""
        work = prepare_retry(self._history(), _id(run), Shard(), allow_remote=allow_remote, push=push)
        return self._carry_out(work, progress)

    def runs(self, task: str | None = None, *, limit: int | None = None) -> list[Report]:
        """Newest first. Raises Refusal if a run that it passes is damaged."""
        history = self._history()
        chosen = islice((run for run in history.runs() if task in (None, run.plan.task)), limit)
        reports = [history.report(run) for run in chosen]
        refuse_if_any(history.damaged)
        return reports

    def run(self, run: Report | str = "latest") -> Report:
        """One run, scored on today's labels."""
        history = self._history()
        return history.report(history.load(_id(run)))

    def compare(self, a: Report | str, b: Report | str) -> Comparison:
        """What differs between two runs of one task, and whether `b` did better."""
        return self._history().compare_by_name(_id(a), _id(b))

    def rows(self, *runs: Report | str) -> list[Row]:
        """One flat dict for each target of these runs, or of the latest: what `pandas.DataFrame` takes."""
        return [row for run in runs or ["latest"] for row in rows_of(self.run(run))]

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
    ) -> Noted:
        """`qverdict ai-review note`: commits a review note on each result. Failed calls are listed in `.failed`."""
        choice = ModelChoice(entry=model, allow_remote=allow_remote)
        return review_results(
            Workspace(self.root), _names(results), chip=chip, task=task, model=choice, fresh=fresh, push=push
        )

    def _history(self) -> History:
        return History(Workspace(self.root))

    def _carry_out(self, work: Work, progress: Progress | None) -> Report:
        work.connect()
        work.carry_out(progress) if progress else work.carry_out()
        work.push_if_asked()
        return self.run(work.plans[0].id)


def _id(run: Report | str) -> str:
    return run.id if isinstance(run, Report) else run


def _names(names: Names) -> tuple[str, ...]:
    return tuple(map(str, names)) if isinstance(names, Iterable) and not isinstance(names, str) else (str(names),)
