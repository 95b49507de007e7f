"""The results that a labels sheet may name, and how a row names one: by its id, its figure's file or its target."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from urllib.parse import unquote

from qverdict.core.numerals import plain_text
from qverdict.core.targets import Target
from qverdict.core.vocabulary import as_code
from qverdict.core.wording import listed, suggestion
from qverdict.importers.label_cells import read_target
from qverdict.knowledge.sources import working_tree
from qverdict.records.task_result import TaskResult
from qverdict.results.adding.figure_files import FIGURE_SUFFIXES
from qverdict.results.adding.measurement_time import UnclearDate, time_in_path
from qverdict.results.adding.target_names import TargetFinder
from qverdict.results.portable_names import folded, portable_file_name
from qverdict.results.result_files import ResultFiles
from qverdict.results.result_index import load_results
from qverdict.results.selection import latest_results
from qverdict.workspace.checkout import Workspace

# Label Studio puts eight digits before the name of an upload, and Roboflow a hash after it.
_ADDED_BY_TOOLS = re.compile(r"^[0-9a-f]{8}-|_(png|jpe?g|webp)\.rf\.\w+$")


class LabelledTask:
    """The results of one task on one chip, and what their labels may say. A row that names none is a ValueError."""

    def __init__(self, workspace: Workspace, chip: str, task: str, new_statuses: Sequence[str], latest: bool) -> None:
        self._among, self._takes_latest = f"the {task} results of {chip}", latest
        results = load_results(ResultFiles(workspace), chip, task)
        self.results = {result.id: result for result in results}
        self._by_target: dict[Target, list[TaskResult]] = defaultdict(list)
        self._by_file: dict[str, dict[str, TaskResult]] = defaultdict(dict)
        for result in results:
            self._by_target[result.target].append(result)
            for path in filter(None, (*result.figures, result.original_name)):
                self._by_file[_stem(path)][result.id] = result
        self._finder = TargetFinder(self._by_target, chip)
        reference = working_tree(workspace).load(task).knowledge.reference
        self.known_statuses = reference.codes
        coming = (r.label.status for r in results if r.label and r.label.status and r.label.new_status)
        self.statuses = list(dict.fromkeys([*reference.codes, *coming, *map(as_code, new_statuses)]))
        self.units = {name: value.without_error().unit for result in results for name, value in result.fitted.items()}
        self.units |= {p.name: p.unit or self.units.get(p.name, "") for p in reference.parameters}
        self.booleans = reference.booleans

    def result(self, result_id: str, file: str, typed_target: str) -> TaskResult:
        if _is_image(typed_target):
            file, typed_target = typed_target, ""
        if _is_image(result_id) and result_id not in self.results:
            file, result_id = result_id, ""
        target = read_target(typed_target, self._by_target) if typed_target else None
        if result_id:
            if result_id not in self.results:
                cure = suggestion(result_id, self.results)
                raise ValueError(f"there is no result `{result_id}` in {self._among}. {cure}")
            return self._one_of([self.results[result_id]], result_id, target)
        if of_file := self._of_file(file):
            return self._one_of(of_file, file, target)
        if target:
            if target not in self._by_target:
                known = listed(sorted(self._by_target))
                typed = target.name if target.is_plot else target.label
                raise ValueError(f"there is no target `{typed}` in {self._among}. Choose from: {known}.")
            return self._one_of(self._by_target[target], str(target), target)
        if file:
            raise ValueError(
                f"no figure in {self._among} is called `{file}`. Add it with `qverdict add`, or name its result in a "
                "`result` column."
            )
        raise ValueError("the row has a label, but no target and no result. Fill in one.")

    def _of_file(self, cell: str) -> list[TaskResult]:
        """The results with a figure of this name. Where labs call every figure alike, its folders tell them apart."""
        for text in (cell, unquote(cell).partition("?d=")[2] or unquote(cell.partition("?")[0])):
            path = PurePosixPath(text.replace("\\", "/"))
            stem = _stem(str(path))
            if found := self._by_file.get(stem) or self._by_file.get(_ADDED_BY_TOOLS.sub("", stem)):
                return _narrowed(list(found.values()), path, self._finder)
        return []

    def _one_of(self, results: list[TaskResult], named: str, target: Target | None) -> TaskResult:
        fitting = [result for result in results if target in (None, result.target)]
        if not fitting:
            raise ValueError(f"{named} is a result of {results[0].target}. Mend the target or the id.")
        latest = latest_results(fitting)
        if len(fitting) > 1 and not (self._takes_latest and len(latest) == 1):
            raise ValueError(
                f"{named} has {len(fitting)} results ({listed(result.id for result in fitting)}). "
                f"Name one in a `result` column{', or pass --latest' if len(latest) == 1 else ''}."
            )
        return next(iter(latest.values()))


def _is_image(cell: str) -> bool:
    return cell.lower().endswith(FIGURE_SUFFIXES)


def _stem(path: str) -> str:
    """A figure's name as both the sheet and the workspace have it. Tools drop or change the suffix."""
    name = PurePosixPath(path)
    return folded(portable_file_name(plain_text(name.stem if _is_image(path) else name.name)))


def _narrowed(results: list[TaskResult], path: PurePosixPath, finder: TargetFinder) -> list[TaskResult]:
    if in_its_folder := [result for result in results if PurePosixPath(result.folder).name in path.parts]:
        return in_its_folder
    own = finder.in_path(path.stem)
    if (by_path := finder.in_path(path.stem, path.parent.parts)) and by_path != own:
        of_target = [result for result in results if result.target in (by_path.target, by_path.or_coupling)]
        # A folder further up may be no qubit's at all.
        is_certain = not by_path.is_guess and by_path == finder.in_path("", [path.parent.name])
        results = of_target or ([] if is_certain else results)
    with suppress(UnclearDate):
        if named := time_in_path(path):
            at_that_time = [result for result in results if result.finished_at == named]
            on_that_day = [r for r in results if r.finished_at and r.finished_at.astimezone().date() == named.date()]
            return at_that_time or on_that_day or results
    return results
