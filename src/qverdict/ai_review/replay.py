"""Reviews snapshots again, with today's message, model and code. Nothing is committed."""

from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from qverdict import limits
from qverdict.ai_review.case import Case
from qverdict.ai_review.context import CaseBuilder
from qverdict.ai_review.finding import Finder
from qverdict.ai_review.reports import OUTPUT_FILES, check_can_write, clear, report_folders, write_report
from qverdict.ai_review.reviewer import Reviewer
from qverdict.ai_review.settings import ModelChoice
from qverdict.ai_review.snapshot import read_snapshot
from qverdict.errors import Refusal, listed, refuse_if_any
from qverdict.evaluation.asking import Progress
from qverdict.knowledge.drafts import open_draft
from qverdict.knowledge.sources import working_tree
from qverdict.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class ReplayOptions:
    mode: Literal["frozen", "rebuild"] = "frozen"
    draft: str | None = None
    use_snapshot_message: bool = False
    model: ModelChoice = field(default_factory=ModelChoice)


@dataclass
class Replayed:
    name: str
    snapshot: str
    folder: str
    decision: str | None = None  # None where no answer arrived
    markdown: str | None = None
    problem: str | None = None


@dataclass
class Replay:
    output_dir: str
    mode: str
    model: str
    snapshots: list[Replayed]
    warnings: list[str] = field(default_factory=list)


def replay(
    workspace: Workspace, snapshots: Path, output: Path, options: ReplayOptions, progress: Progress | None = None
) -> Replay:
    """`snapshots` is a file or a folder. Every snapshot is checked before any is sent."""
    if options.draft and options.mode != "rebuild":
        raise Refusal("A frozen replay reads no knowledge, so --draft would change nothing. Add --mode rebuild.")
    entries = [Replayed(name, str(path), str(output / name)) for name, path in _snapshot_files(snapshots).items()]
    with closing(Reviewer(workspace.config, options.model)) as reviewer:
        replayer = _Replayer(workspace, reviewer, options)
        outcome = Replay(str(output), options.mode, reviewer.model.title, entries, replayer.check(entries))
        if snapshots.is_dir() and (others := sorted(report_folders(output).keys() - {e.name for e in entries})):
            outcome.warnings.append(f"{output} also holds earlier replays, which stay as they are: {listed(others)}.")
        for entry in entries:
            clear(Path(entry.folder))
        for at, cause in reviewer.each(entries, replayer.replay, progress).items():
            entries[at].problem = cause
    return outcome


class _Replayer:
    def __init__(self, workspace: Workspace, reviewer: Reviewer, options: ReplayOptions) -> None:
        self._reviewer, self._options = reviewer, options
        self._finder = Finder(workspace)
        self._draft = open_draft(workspace, options.draft) if options.draft else None
        self._builder = None
        if options.mode == "rebuild":
            knowledge = self._draft.source if self._draft else working_tree(workspace)
            self._builder = CaseBuilder(workspace, knowledge, reviewer.settings.max_expected_images)

    def check(self, entries: list[Replayed]) -> list[str]:
        """Connects to the model if it is needed, and returns the warnings."""
        problems, warnings, tasks, needs_model = [], [], set(), False
        for entry in entries:
            try:
                check_can_write(Path(entry.folder))
                case, message = self._load(entry)
                needs_model |= self._reviewer.prompt_for(case, message) is not None
                warnings += case.warnings
                tasks.add(case.source.task_name)
            except Refusal as refusal:
                problems.append(str(refusal))
        refuse_if_any(list(dict.fromkeys(problems)))
        if draft := self._draft:
            if draft.only_tasks and not tasks & set(draft.only_tasks):
                draft.check_holds(min(tasks))
            warnings += draft.notes
            if not tasks & set(draft.changed_tasks):
                warnings.append(f"{draft.name} does not change the knowledge of {listed(sorted(tasks))}.")
        if needs_model:
            self._reviewer.connect()
        return list(dict.fromkeys(warnings))

    def replay(self, entry: Replayed) -> None:
        # The snapshot is read again, so that memory does not grow with the folder.
        case, message = self._load(entry)
        review = self._reviewer.review(case, message)
        how: dict[str, str] = {"mode": self._options.mode}
        if self._draft:
            how["draft"] = self._draft.name
        write_report(Path(entry.folder), case, review, self._reviewer.model, message, how)
        entry.decision, entry.markdown, entry.problem = review.fields.decision, review.markdown, review.problem

    def _load(self, entry: Replayed) -> tuple[Case, str]:
        snapshot = read_snapshot(Path(entry.snapshot))
        message = snapshot.user_message if self._options.use_snapshot_message else self._reviewer.message
        if not message.strip():
            raise Refusal(f"{entry.snapshot}: has no `user_message`. Leave out --use-snapshot-message.")
        if not self._builder:
            return snapshot.case, message
        try:
            result = self._finder.identified(snapshot.case.source)
        except Refusal as refusal:
            raise Refusal(
                f"{entry.snapshot}: cannot be rebuilt. {refusal} Restore or import it, or use --mode frozen."
            ) from refusal
        return self._builder.case_of(result), message


def _snapshot_files(path: Path) -> dict[str, Path]:
    """By the name of the folder that each one's replay goes in."""
    if not path.is_dir():
        return {".": path}
    files: dict[str, Path] = {}
    taken: dict[str, Path] = {}
    for file in path.rglob("*.[jJ][sS][oO][nN]"):
        relative = file.relative_to(path)
        # An earlier replay may have been written among the snapshots.
        if file.name in OUTPUT_FILES or any(part.startswith((".", "__MACOSX")) for part in relative.parts):
            continue
        name = relative.with_suffix("").as_posix()
        if (twin := taken.setdefault(name.casefold(), file)) != file:
            raise Refusal(f"{twin} and {file} differ only in letter case, so their replays could collide. Rename one.")
        files[name] = file
        if len(files) > limits.SNAPSHOTS:
            raise Refusal(f"{path}: holds more than the limit of {limits.SNAPSHOTS:,} snapshots. Name a part of it.")
    if not files:
        raise Refusal(f"{path}: holds no .json snapshot. Make one with `qverdict ai-review capture`.")
    return dict(sorted(files.items()))
