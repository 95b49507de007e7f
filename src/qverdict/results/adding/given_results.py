"""One measurement that a script hands over, as a task result: stored, or only in memory."""

from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from qverdict.core.errors import Refusal
from qverdict.core.layout import RESULT_FILE, TASK_RESULTS
from qverdict.core.targets import HOW_TO_WRITE, Target
from qverdict.figures import Picture
from qverdict.records.task_result import TaskResult
from qverdict.results.adding.figure_files import find_figure_files
from qverdict.results.adding.file_readings import read_paths
from qverdict.results.adding.given_figures import GivenFigure
from qverdict.results.adding.given_values import given_parameters
from qverdict.results.adding.loose_figures import AddedResult
from qverdict.results.adding.name_patterns import PathFacts
from qverdict.results.adding.new_results import (
    DEFAULT_CHIP,
    NewFigure,
    TaskShelf,
    choose_chip,
    digest_of,
    record_of,
)
from qverdict.results.adding.target_names import TargetFinder, settled
from qverdict.results.archived_results import ARCHIVED
from qverdict.results.portable_names import task_folder_name
from qverdict.results.result_files import ResultFiles
from qverdict.results.result_folders import editing, encode_result, parse_result
from qverdict.workspace.checkout import Workspace


@dataclass(frozen=True)
class GivenResult:
    """A figure, and what its script says of it."""

    figure: GivenFigure
    task: str
    chip: str | None
    target: Target | None
    finished_at: datetime | None
    parameters: dict[str, Any]

    @classmethod
    def of(
        cls,
        figure: object,
        task: str,
        chip: str | None,
        target: str | int | None,
        sweep: object,
        fitted: object,
        finished_at: datetime | None,
    ) -> "GivenResult":
        parsed = None if target is None else Target.parse(str(target))
        if target is not None and not parsed:
            raise Refusal(f"target={target!r}: write {HOW_TO_WRITE}.")
        if not isinstance(finished_at, datetime | None):
            raise Refusal(f"finished_at={finished_at!r}: pass a datetime.")
        if finished_at:
            # As a plain datetime, which pandas' is not. One with no zone is this machine's.
            finished_at = datetime.fromtimestamp(finished_at.timestamp(), finished_at.tzinfo)
            finished_at = finished_at if finished_at.tzinfo else finished_at.astimezone()
        parameters = given_parameters(sweep, fitted)
        return cls(GivenFigure.of(figure), task, chip, parsed, finished_at, parameters)

    def in_memory(self, workspace: Workspace) -> tuple[TaskResult, Picture]:
        """The result that `store` would make, but for what only the chip's other results could tell."""
        chips = ResultFiles(workspace).chips()
        chip = choose_chip(workspace, self.chip) if self.chip or len(chips) == 1 else DEFAULT_CHIP
        new, picture = self._new_figure()
        if (
            (path := self.figure.path)
            and not self.target
            and (named := TargetFinder().in_path(path.stem, path.parts[:-1]))
        ):
            new = replace(new, target=settled(named, f"{self.task} {path.stem}", [], None).target)
        record = record_of(new, chip, self.task)
        text = encode_result(record, self.figure.shown_as).decode()
        return parse_result(text, f"{TASK_RESULTS}/{chip}/{self.task}/{record['id']}/{RESULT_FILE}"), picture

    def store(self, workspace: Workspace) -> AddedResult:
        """A figure that is there already stays one result, which takes the new sweep and fitted values."""
        chip = choose_chip(workspace, self.chip)
        task = task_folder_name(workspace.root, chip, self.task)
        (new, _), is_target_guessed, is_time_guessed = self._new_figure(), False, False
        if path := self.figure.path:
            files, _ = find_figure_files([path], workspace.root)
            (reading,) = read_paths(workspace, files, chip, PathFacts(task, self.target, self.finished_at))
            new = replace(new, target=reading.target, measured=reading.measured)
            is_target_guessed, is_time_guessed = reading.is_target_guessed, reading.time_source != "path"
        shelf = TaskShelf(workspace, chip, task)
        known = next((result for result in shelf.with_digest(new.digest) if result.target == new.target), None)
        is_archived = known is not None and known.status == ARCHIVED
        if known and self.parameters and not is_archived:
            encode_result(record_of(new, chip, task), self.figure.shown_as)
            with editing(workspace.root, known) as record:
                record |= self.parameters
        if known and shelf.lacks_its_figure(known):
            shelf.put_back(known, new)
        result = known or shelf.add(new)
        return AddedResult(
            id=result.id,
            task=task,
            target=result.target.key,
            figure=str(path or (new.name if is_archived else result.figures[-1])),
            is_archived=is_archived,
            folder=result.folder,
            is_new=not known,
            finished_at=result.finished_at,
            is_time_guessed=is_time_guessed and not known,
            is_target_guessed=is_target_guessed and not known,
        )

    def _new_figure(self) -> tuple[NewFigure, Picture]:
        (image, picture), digest = self.figure.checked(), digest_of(self.figure.data)
        suffix = Path(picture.figure.source).suffix
        new = NewFigure(
            name=self.figure.path.name if self.figure.path else f"figure{suffix}",
            digest=digest,
            suffix=suffix,
            read=lambda: image,
            # Each is a plot of its own, so that none hides another.
            target=self.target or Target.of_plot(digest),
            measured=self.finished_at or datetime.now().astimezone(),
            facts=self.parameters,
        )
        return new, picture
