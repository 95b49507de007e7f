"""Production: reviews task results, and commits a note on each."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from qverdict import __version__, limits
from qverdict.ai_review.case import Case
from qverdict.ai_review.context import CaseBuilder
from qverdict.ai_review.finding import Finder
from qverdict.ai_review.guards import lacks_f01, why_not_reviewed
from qverdict.ai_review.reviewer import Reviewer
from qverdict.ai_review.settings import ModelChoice
from qverdict.errors import Refusal, refuse_if_any
from qverdict.evaluation.asking import Progress
from qverdict.files import read_bytes
from qverdict.hashing import is_content_of
from qverdict.knowledge.sources import working_tree
from qverdict.store.notes import Note, add_note, commit_notes, new_note_id, notes_of
from qverdict.store.runs import Store
from qverdict.task_results.records import TaskResult
from qverdict.task_results.selection import reason_to_skip
from qverdict.workspace import Workspace


@dataclass(frozen=True)
class WithoutNote:
    chip: str
    task: str
    target: str
    result_id: str
    reason: str

    @classmethod
    def of(cls, result: TaskResult, reason: str) -> "WithoutNote":
        return cls(result.chip, result.task, result.target, result.id, reason)


@dataclass
class Noted:
    notes: list[Note] = field(default_factory=list)  # one for each reviewed result
    kept: list[str] = field(default_factory=list)  # the ids of those that were there already
    skipped: list[WithoutNote] = field(default_factory=list)
    failed: list[WithoutNote] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def review_results(
    workspace: Workspace,
    results: Sequence[str | Path] = (),
    *,
    chip: str | None = None,
    task: str | None = None,
    model: ModelChoice | None = None,
    fresh: bool = False,
    push: bool = False,
    progress: Progress | None = None,
) -> Noted:
    """Attach a note to each result, named by id or path, or with none named to the latest results of a chip.

    A result that has a readable note from the same request keeps it, unless `fresh` is set.
    """
    with closing(Reviewer(workspace.config, model or ModelChoice())) as reviewer:
        chosen = Finder(workspace, chip, task).named(results, reviewer.settings.tasks)
        production = _Production(workspace, reviewer)
        production.store.branch.check_can_commit(and_push=push)
        wanted = production.prepare(chosen, fresh=fresh)
        failures = reviewer.each(wanted, production.attach_note, progress)
    noted, standing = production.noted, dict(production.standing)
    noted.failed += [WithoutNote.of(wanted[at], cause) for at, cause in failures.items()]
    noted.notes = [standing[result.path] for result in chosen if result.path in standing]
    # Earlier notes too: a command that was killed leaves its own on disk.
    if on_disk := [note for r in chosen for note in notes_of(production.store, r.chip, r.task, r.id)]:
        commit_notes(production.store, on_disk)
        if push:
            production.store.push()
    return noted


class _Production:
    def __init__(self, workspace: Workspace, reviewer: Reviewer) -> None:
        self._workspace, self._reviewer = workspace, reviewer
        self._builder = CaseBuilder(workspace, working_tree(workspace), reviewer.settings.max_expected_images)
        self.store = Store(workspace)
        self.noted = Noted()
        self.standing: dict[str, Note] = {}  # by the result's path

    def prepare(self, results: list[TaskResult], *, fresh: bool) -> list[TaskResult]:
        """Those that need a note. Whatever can be refused is refused here, before anything is written."""
        reviewer, noted = self._reviewer, self.noted
        wanted, needs_model = [], False
        for result in results:
            try:
                case = self._case_or_reason_to_skip(result)
                if isinstance(case, str):
                    noted.skipped.append(WithoutNote.of(result, case))
                    continue
                prompt = reviewer.prompt_for(case, reviewer.message)
            except Refusal as refusal:
                noted.failed.append(WithoutNote.of(result, str(refusal)))
                continue
            noted.warnings += [warning for warning in case.warnings if warning not in noted.warnings]
            newest = next(iter(notes_of(self.store, result.chip, result.task, result.id)), None)
            if newest and not fresh and not newest.problem and newest.key == reviewer.key_of(case, prompt):
                self.standing[result.path] = newest
                noted.kept.append(newest.id)
            else:
                wanted.append(result)
                needs_model = needs_model or prompt is not None
        if not wanted and not self.standing:
            refuse_if_any(list(dict.fromkeys(failure.reason for failure in noted.failed)))
        if needs_model:
            reviewer.connect()
        if wanted:
            self.store.branch.attach()
        return wanted

    def attach_note(self, result: TaskResult) -> None:
        # The case is built again, so that memory does not grow with the chip.
        case, reviewer = self._builder.case_of(result), self._reviewer
        contents = self._contents(case)
        review = reviewer.review(case, reviewer.message)
        note = Note(
            id=new_note_id(),
            created_at=datetime.now(UTC),
            qverdict=__version__,
            chip=result.chip,
            task=result.task,
            target=result.target,
            result_id=result.id,
            result_path=result.path,
            figures=[picture.figure for picture in case.pictures],
            key=reviewer.key_of(case, review.prompt),
            model=None if review.guard else reviewer.model.as_recorded(),
            guard=review.guard,
            fields=review.fields,
            problem=review.problem,
            markdown=review.markdown,
            reply=review.reply,
            system=review.prompt.system if review.prompt else None,
            prompt=review.prompt.as_recorded() if review.prompt else [],
        )
        add_note(self.store, note, contents)
        self.standing[result.path] = note

    def _case_or_reason_to_skip(self, result: TaskResult) -> Case | str:
        settings = self._reviewer.settings
        if reason := why_not_reviewed(result, settings):
            return reason
        reason = reason_to_skip(self._workspace, result)
        # A fit that failed may leave no figure, and the guard needs none.
        if reason and (result.figures or result.status not in ("completed", "failed")):
            return reason
        case = self._builder.case_of(result)
        return reason if reason and not lacks_f01(case, settings) else case

    def _contents(self, case: Case) -> dict[str, bytes]:
        """Read before the call, so that nothing can keep its answer from being stored."""
        pictures = [*case.pictures, *(image.picture for image in case.expected)]
        contents = {picture.figure.sent: picture.sent_bytes for picture in pictures}
        for figure in (picture.figure for picture in case.pictures):
            if figure.is_stored and figure.source not in contents:
                data = read_bytes(self._workspace.root / figure.path, figure.path, limits.FIGURE_BYTES)
                if not is_content_of(figure.source, data):
                    raise Refusal(f"{figure.path}: changed while it was being read. Run the command again.")
                contents[figure.source] = data
        return contents
