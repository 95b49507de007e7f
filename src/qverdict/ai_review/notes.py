"""`ai-review note`: reviews task results, and commits a note on each."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from qverdict import __version__
from qverdict.ai_review.case import Case, CaseBuilder
from qverdict.ai_review.guards import lacks_f01, why_not_reviewed
from qverdict.ai_review.result_finder import ResultFinder
from qverdict.ai_review.review_settings import ModelChoice
from qverdict.ai_review.reviewer import Review, Reviewer
from qverdict.core import limits
from qverdict.core.errors import Refusal, refuse_if_any
from qverdict.core.files import read_bytes
from qverdict.core.hashing import is_content_of
from qverdict.core.progress import Progress, ignore_progress
from qverdict.knowledge.sources import working_tree
from qverdict.records.note import Note
from qverdict.records.task_result import Figure, TaskResult
from qverdict.results.result_index import ResultIndex
from qverdict.results.selection import reason_to_skip
from qverdict.store.holds import PrivateFile
from qverdict.store.note_files import add_note, commit_notes, new_note_id, notes_of
from qverdict.store.run_files import Store
from qverdict.workspace.checkout import Workspace


@dataclass(frozen=True)
class UnnotedResult:
    """A result that got no note, and why."""

    chip: str
    task: str
    target: str
    result_id: str
    reason: str

    @classmethod
    def of(cls, result: TaskResult, reason: str) -> "UnnotedResult":
        return cls(result.chip, result.task, result.target.key, result.id, reason)


@dataclass
class NoteBatch:
    """What `ai-review note` did for each result."""

    notes: list[Note] = field(default_factory=list)  # one for each reviewed result
    kept: list[str] = field(default_factory=list)  # the ids of those that were there already
    skipped: list[UnnotedResult] = field(default_factory=list)
    failed: list[UnnotedResult] = field(default_factory=list)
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
    progress: Progress = ignore_progress,
) -> NoteBatch:
    """Attach a note to each result, named by id or path, or with none named to the latest results of a chip.

    A result that has a readable note from the same request keeps it, unless `fresh` is set.
    """
    with closing(Reviewer(workspace, model or ModelChoice())) as reviewer:
        finder = ResultFinder(workspace, chip, task)
        chosen = finder.named(results, reviewer.settings.tasks)
        production = _Production(finder.index, reviewer)
        production.store.branch.check_can_record(and_push=push)
        wanted = production.prepare(chosen, fresh=fresh)
        failures = reviewer.each(wanted, production.attach_note, progress)
    noted, standing = production.noted, dict(production.standing)
    noted.failed += [UnnotedResult.of(wanted[at], cause) for at, cause in failures.items()]
    noted.notes = [standing[result.path] for result in chosen if result.path in standing]
    # Earlier notes too: a command that was killed leaves its own on disk.
    if on_disk := [note for r in chosen for note in notes_of(production.store, r.chip, r.task, r.id)]:
        commit_notes(production.store, on_disk)
        holds = production.store.holds.standing()
        noted.warnings += [str(holds[note.id]) for note in noted.notes if note.id in holds]
        if push:
            production.store.push()
    return noted


class _Production:
    def __init__(self, index: ResultIndex, reviewer: Reviewer) -> None:
        workspace = index.files.workspace
        self._workspace, self._files, self._reviewer = workspace, index.files, reviewer
        self._knowledge = working_tree(workspace)
        self._private: dict[str, list[PrivateFile]] = {}  # by the result's path
        self._figures: dict[str, list[Figure]] = {}
        self._context_files: dict[str, list[str]] = {}
        self._builder = CaseBuilder(index, self._knowledge, reviewer.settings.max_expected_images)
        self.store = Store(workspace)
        self.noted = NoteBatch()
        self.standing: dict[str, Note] = {}  # by the result's path
        self._read_again: dict[str, Review] = {}  # likewise: from stored replies that can be read now

    def prepare(self, results: list[TaskResult], *, fresh: bool) -> list[TaskResult]:
        """The results that need a note. Whatever can be refused is refused here, before anything is written."""
        reviewer, noted = self._reviewer, self.noted
        wanted = []
        for result in results:
            try:
                case = self._case_or_reason_to_skip(result)
                if isinstance(case, str):
                    noted.skipped.append(UnnotedResult.of(result, case))
                    continue
                prompt = reviewer.prompt_for(case, reviewer.message)
            except Refusal as refusal:
                noted.failed.append(UnnotedResult.of(result, str(refusal)))
                continue
            noted.warnings += [warning for warning in case.warnings if warning not in noted.warnings]
            newest = next(iter(notes_of(self.store, result.chip, result.task, result.id)), None)
            same = newest if newest and not fresh and newest.key == reviewer.key_of(case, prompt) else None
            again = reviewer.read_again(prompt, same.reply) if prompt and same and same.reply else None
            if same and not same.problem and (again or same.guard):
                self.standing[result.path] = same
                noted.kept.append(same.id)
                continue
            wanted.append(result)
            self._figures[result.path] = [picture.figure for picture in case.pictures]
            self._context_files[result.path] = case.context_files if prompt else []
            if again:
                self._read_again[result.path] = again
            elif prompt:
                reviewer.expect(case, prompt)
        if not wanted and not self.standing:
            refuse_if_any(list(dict.fromkeys(failure.reason for failure in noted.failed)))
        reviewer.connect()
        self._find_private_files(wanted)
        return wanted

    def attach_note(self, result: TaskResult) -> None:
        # The case is built again, so that memory does not grow with the chip.
        case, reviewer = self._builder.case_of(result), self._reviewer
        contents = self._contents(case)
        review = self._read_again.get(result.path) or reviewer.review(case, reviewer.message)
        note = Note(
            id=new_note_id(),
            created_at=datetime.now(UTC),
            qverdict=__version__,
            chip=result.chip,
            task=result.task,
            target=result.target.key,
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
        add_note(self.store, note, contents, self._private[result.path])
        self.standing[result.path] = note

    def _find_private_files(self, results: list[TaskResult]) -> None:
        holds, folders = self.store.holds, self._knowledge.folders
        of_task: dict[str, list[PrivateFile]] = {}
        for task in {result.task for result in results} & folders.keys():
            if self._knowledge.origin_of(task).kind == "draft":
                of_task[task] = holds.uncommitted(
                    {f"{folders[task].path}/{p}": d for p, d in folders[task].files.items()}
                )
        others: dict[str, list[Figure]] = {path: [] for paths in self._context_files.values() for path in paths}
        ignored = {file.path: file for file in holds.ignored_results(others | self._figures)}
        for result in results:
            read = (*result.figures, result.path, *self._context_files[result.path])
            own = [ignored[path] for path in read if path in ignored]
            self._private[result.path] = own + of_task.get(result.task, [])

    def _case_or_reason_to_skip(self, result: TaskResult) -> Case | str:
        settings = self._reviewer.settings
        if reason := why_not_reviewed(result, settings):
            return reason
        reason = reason_to_skip(self._files, result)
        # A fit that failed may leave no figure, and the guard needs none.
        if reason and (result.figures or result.status not in ("completed", "failed")):
            return reason
        case = self._builder.case_of(result)
        return reason if reason and not lacks_f01(case, settings) else case

    def _contents(self, case: Case) -> dict[str, bytes]:
        """The bytes that a note stores. They are read before the call, so that nothing can lose its answer."""
        pictures = [*case.pictures, *(image.picture for image in case.expected)]
        contents = {picture.figure.sent: picture.sent_bytes for picture in pictures}
        for figure in (picture.figure for picture in case.pictures):
            if figure.is_stored and figure.source not in contents:
                data = read_bytes(self._workspace.root / figure.path, figure.path, limits.FIGURE_BYTES)
                if not is_content_of(figure.source, data):
                    raise Refusal(f"{figure.path}: changed while it was being read. Run the command again.")
                contents[figure.source] = data
        return contents
