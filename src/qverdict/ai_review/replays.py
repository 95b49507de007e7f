"""`ai-review run`: reviews snapshots again, with today's message, model and code, into a folder of reports."""

import re
import threading
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from qverdict.ai_review.case import Case, CaseBuilder
from qverdict.ai_review.result_finder import ResultFinder
from qverdict.ai_review.review_settings import ModelChoice
from qverdict.ai_review.reviewer import Review, Reviewer
from qverdict.ai_review.snapshot import (
    check_case_size,
    check_keys,
    parse_json_object,
    pictures_of,
    read_snapshot,
    snapshot_fields,
)
from qverdict.core import limits
from qverdict.core.errors import Refusal, refuse_if_any
from qverdict.core.files import json_file_bytes, read_bytes, write_whole
from qverdict.core.hashing import sha256
from qverdict.core.progress import Progress, ignore_progress
from qverdict.core.validation import build, check_format, expects
from qverdict.core.wording import listed
from qverdict.knowledge.drafts import open_draft
from qverdict.knowledge.sources import working_tree
from qverdict.records.model_config import ModelConfig
from qverdict.workspace.checkout import Workspace

REPORT_FILE = "report.json"
# The report is written first and removed last, since it shows whose the other two are.
OUTPUT_FILES = (REPORT_FILE, "context.json", "result.md")
_FORMAT = 1
_ASSESSMENTS = {"PASS": "good", "FAIL": "bad"}
_BASE64 = re.compile(rb'(?<=[",])[A-Za-z0-9+/]{4096,}+=*')
# A review holds its images several times over, so those with more than this are made one at a time.
_MANY_IMAGE_BYTES = 8 * limits.MB
_Object = Annotated[dict[str, Any], expects("an object, as `ai-review run` writes it")]


@dataclass(frozen=True, kw_only=True)
class ReplayOptions:
    """What a user chooses for a replay."""

    mode: Literal["frozen", "rebuild"] = "frozen"
    draft: str | None = None
    use_snapshot_message: bool = False
    model: ModelChoice = field(default_factory=ModelChoice)


@dataclass
class ReplayedSnapshot:
    """One snapshot of a replay, with its decision once there is one."""

    name: str
    snapshot: str
    folder: str
    decision: str | None = None  # None where no answer arrived
    markdown: str | None = None
    problem: str | None = None


@dataclass
class Replay:
    """What `ai-review run` did."""

    output_dir: str
    mode: str
    model: str
    snapshots: list[ReplayedSnapshot]
    warnings: list[str] = field(default_factory=list)


def replay(
    workspace: Workspace, snapshots: Path, output: Path, options: ReplayOptions, progress: Progress = ignore_progress
) -> Replay:
    """Reviews a snapshot, or a folder of them. Every snapshot is checked before any is sent."""
    if options.draft and options.mode != "rebuild":
        raise Refusal("A frozen replay reads no knowledge, so --draft would change nothing. Add --mode rebuild.")
    entries = [
        ReplayedSnapshot(name, str(path), str(output / name)) for name, path in _snapshot_files(snapshots).items()
    ]
    with closing(Reviewer(workspace, options.model)) as reviewer:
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
        self._finder = ResultFinder(workspace)
        self._draft = open_draft(workspace, options.draft) if options.draft else None
        self._turn = threading.Lock()
        self._builder = None
        if options.mode == "rebuild":
            knowledge = self._draft.source if self._draft else working_tree(workspace)
            self._builder = CaseBuilder(self._finder.index, knowledge, reviewer.settings.max_expected_images)

    def check(self, entries: list[ReplayedSnapshot]) -> list[str]:
        """Connects to the model if it is needed, and returns the warnings."""
        problems, warnings, tasks = [], [], set()
        for entry in entries:
            try:
                check_can_write(Path(entry.folder))
                case, message = self._load(entry)
                check_case_size(case, message, entry.snapshot)
                if prompt := self._reviewer.prompt_for(case, message):
                    self._reviewer.expect(case, prompt)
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
        self._reviewer.connect()
        return list(dict.fromkeys(warnings))

    def replay(self, entry: ReplayedSnapshot) -> None:
        with ExitStack() as turn:
            turn.enter_context(self._turn)
            # The snapshot is read again, so that memory does not grow with the folder.
            case, message = self._load(entry)
            if sum(len(picture.sent_bytes) for picture in pictures_of(case)) <= _MANY_IMAGE_BYTES:
                turn.close()
            self._review(entry, case, message)

    def _review(self, entry: ReplayedSnapshot, case: Case, message: str) -> None:
        review = self._reviewer.review(case, message)
        how: dict[str, str] = {"mode": self._options.mode}
        if self._draft:
            how["draft"] = self._draft.name
        write_report(Path(entry.folder), case, review, self._reviewer.model, message, how)
        entry.decision, entry.markdown, entry.problem = review.fields.decision, review.markdown, review.problem

    def _load(self, entry: ReplayedSnapshot) -> tuple[Case, str]:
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
    """The snapshots at a path, by the name of the folder that each one's replay goes in."""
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


class ReplayReport(msgspec.Struct, frozen=True, kw_only=True):
    """What is read back from report.json. QDash writes only the keys that have no default, and the images."""

    mode: Annotated[str, expects("frozen or rebuild")]
    source: _Object
    selected_model: _Object
    user_message: Annotated[str, expects("text")]
    context: _Object
    markdown: Annotated[str, expects("text")]
    image_base64: Annotated[str, expects("text")] = ""
    further_images_base64: Annotated[list[str], expects("a list of texts")] = []
    expected_images: Annotated[list[Any], expects("a list")] = []
    decision: Annotated[str | None, expects("text")] = None
    system_prompt: Annotated[str | None, expects("text")] = None


def write_report(
    folder: Path, case: Case, review: Review, model: ModelConfig, message: str, how: dict[str, str]
) -> None:
    report = {
        "format": _FORMAT,
        "run_at": datetime.now(UTC),
        **how,
        "decision": review.fields.decision,
        "assessment": _ASSESSMENTS.get(review.fields.decision, "warning"),
        "fields": review.fields,
        "guard": review.guard,
        "problem": review.problem,
        "markdown": review.markdown,
        "reply": review.reply,
        "system_prompt": review.prompt.system if review.prompt else None,
        **snapshot_fields(case, model, message),
    }
    contents = (json_file_bytes(report), json_file_bytes(case.context), review.markdown.encode())
    for name, data in zip(OUTPUT_FILES, contents, strict=True):
        write_whole(folder / name, data)


def read_report(folder: Path) -> ReplayReport:
    """Each large image is read as its hash, which is enough to tell two apart."""
    path = folder / REPORT_FILE
    data = _BASE64.sub(lambda image: sha256(image[0]).encode(), read_bytes(path, str(path), limits.REPLAY_REPORT_BYTES))
    if len(data) > limits.REPLAY_TEXT_BYTES:
        raise Refusal(
            f"{path}: is over the limit of {limits.megabytes(limits.REPLAY_TEXT_BYTES)} without its images. "
            "Run the replay again, into another --output-dir."
        )
    table = parse_json_object(data, path, limits.REPLAY_VALUES)
    if isinstance(version := table.get("format"), int):
        check_format(version, _FORMAT, str(path))
    report = build(ReplayReport, {key: table[key] for key in ReplayReport.__struct_fields__ if key in table}, str(path))
    check_keys(report.context, f"{path}: context")
    return report


def report_folders(top: Path) -> dict[str, Path]:
    """The folders of a replay, by snapshot name. That name is `.` in the replay of a single one."""
    return {path.parent.relative_to(top).as_posix(): path.parent for path in sorted(top.rglob(REPORT_FILE))}


def check_can_write(folder: Path) -> None:
    existing = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not existing.is_dir():
        raise Refusal(f"{existing} is a file, where the replay needs a folder. Name another --output-dir.")
    if present := [name for name in OUTPUT_FILES if (folder / name).exists()]:
        try:
            read_report(folder)
        except Refusal as refusal:
            raise Refusal(
                f"{folder / present[0]} exists, and is not from a replay. Move it, or name another --output-dir."
            ) from refusal


def clear(folder: Path) -> None:
    """Empties a snapshot's output folder.

    An earlier replay's answer must not pass for one that this replay failed to get.
    """
    for name in reversed(OUTPUT_FILES):
        (folder / name).unlink(missing_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
