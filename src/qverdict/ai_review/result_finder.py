"""Finds the task results that a command names."""

from collections.abc import Sequence
from pathlib import Path

from qverdict.ai_review.case import ResultIdentifiers
from qverdict.core.errors import Refusal
from qverdict.core.files import subfolders
from qverdict.core.layout import RESULT_FILE, TASK_RESULTS
from qverdict.core.targets import Target
from qverdict.core.wording import closest, listed, suggestion
from qverdict.records.task_result import TaskResult
from qverdict.results.result_files import ResultFiles
from qverdict.results.result_index import ResultHeading, ResultIndex
from qverdict.results.selection import latest_results
from qverdict.workspace.checkout import Workspace


class ResultFinder:
    """Finds task results by id, path or chip, and reads each folder once."""

    def __init__(self, workspace: Workspace, chip: str | None = None, task: str | None = None) -> None:
        self.workspace, self.task = workspace, task
        self.index = ResultIndex(ResultFiles(workspace))
        self.chip = self.index.files.chip_named(chip) if chip else None

    def named(self, names: Sequence[str | Path], tasks: Sequence[str] | None) -> list[TaskResult]:
        """The results that these names give.

        Each name is an id, a result's path or a chip. A whole chip is the latest results of these tasks.
        """
        known = self.index.files.chips()
        if not names and not self.chip and not (self.task and len(known) == 1):
            raise Refusal(f"Name a result by its id or folder, or a whole chip with --chip. {suggestion('', known)}")
        found: list[TaskResult] = []
        for name in names or [self.chip or known[0]]:
            if (not names or name in known) and isinstance(name, str):
                found += self._latest(name, self.task, tasks)
            else:
                found += self._at_path(Path(name), tasks) or [self._by_id(str(name))]
        return list({result.path: result for result in found}.values())

    def identified(self, source: ResultIdentifiers) -> TaskResult:
        chip, task = source.chip_id, source.task_name
        # Names from a snapshot are looked up among the folders, and never joined into a path.
        is_there = chip in self.index.files.chips() and task in self._tasks(chip)
        headings = self.index.headings(chip, task) if is_there else []
        result = next(iter(self.index.open(heading for heading in headings if heading.id == source.task_id)), None)
        if not result:
            near = closest(source.task_id, (heading.id for heading in headings), cutoff=0.8)
            raise Refusal(
                f"The result {source.task_id} is not in {TASK_RESULTS}/{chip}/{task}/: it is gone, or was never in "
                f"this workspace.{f' The nearest id is {near}.' if near else ''}"
            )
        if not Target.among(source.qid, [result.target]):
            raise Refusal(f"{result.path}: is a result of {result.target}, not of qid {source.qid}.")
        return result

    def _tasks(self, chip: str) -> list[str]:
        return [folder.name for folder in subfolders(self.workspace.root / TASK_RESULTS / chip)]

    def _latest(self, chip: str, task: str | None, tasks: Sequence[str] | None) -> list[TaskResult]:
        present = self._tasks(chip)
        if task and task not in present:
            raise Refusal(f"The chip {chip} has no {task} results. {suggestion(task, present)}")
        wanted = [task] if task else [name for name in present if tasks is None or name in tasks]
        found = [result for name in wanted for result in latest_results(self.index.load(chip, name)).values()]
        found.sort(key=lambda result: (result.task, result.target))
        if not found:
            raise Refusal(f"The chip {chip} has no results to review. Add some, or check `tasks` in [ai_review].")
        return found

    def _at_path(self, path: Path, tasks: Sequence[str] | None) -> list[TaskResult]:
        top = (self.workspace.root / TASK_RESULTS).resolve()
        places = ((base / path).resolve() for base in (Path.cwd(), self.workspace.root))
        place = next((place for place in places if place.is_relative_to(top) and place.exists()), None)
        match place.relative_to(top).parts if place else ():
            case [chip]:
                return self._latest(chip, self.task, tasks)
            case [chip, task]:
                return self._latest(chip, task, tasks)
            case [chip, task, folder, *_]:
                wanted = f"{TASK_RESULTS}/{chip}/{task}/{folder}"
                return self.index.open(each for each in self.index.headings(chip, task) if each.folder == wanted)
        return []

    def _by_id(self, name: str) -> TaskResult:
        headings: list[ResultHeading] = []
        problems = []
        for chip in [self.chip] if self.chip else self.index.files.chips():
            for task in (task for task in self._tasks(chip) if self.task in (None, task)):
                try:
                    headings += self.index.headings(chip, task)
                except Refusal as refusal:
                    problems.append(str(refusal))
        found = self.index.open(heading for heading in headings if heading.id == name)
        if len(found) > 1:
            raise Refusal(
                f"Several results have the id {name}: {listed(result.folder for result in found)}. "
                "Name the folder, or add --chip and --task."
            )
        if not found:
            cure = suggestion(name, [*self.index.files.chips(), *(heading.id for heading in headings)])
            unread = [f"It may be among the {RESULT_FILE} files that cannot be read:", *problems] if problems else []
            raise Refusal("\n".join([f"{TASK_RESULTS}/ has no result or chip {name}. {cure}", *unread]))
        return found[0]
