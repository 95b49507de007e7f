"""Turns loose figures into task results."""

import re
import shutil
import tempfile
import unicodedata
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from qverdict.core import limits
from qverdict.core.errors import Refusal, refuse_if_any
from qverdict.core.files import check_name_is_text, json_file_bytes, read_bytes
from qverdict.core.layout import RESULT_FILE, TASK_RESULTS
from qverdict.core.targets import Target
from qverdict.core.wording import listed
from qverdict.figures import IMAGE_SUFFIXES, prepare
from qverdict.records.task_result import Figure
from qverdict.results.selection import chips
from qverdict.workspace.checkout import Workspace

_DEFAULT_CHIP = "default"
_LONGEST_NAME = 100


@dataclass(frozen=True)
class AddedResult:
    """The result that one figure became."""

    id: str
    target: str
    figure: str
    folder: str
    is_new: bool


@dataclass(frozen=True)
class AddedResults:
    """What `add` did."""

    task: str
    chip: str
    results: list[AddedResult] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def add_figures(
    workspace: Workspace, paths: Sequence[Path], task: str, chip: str | None, target: str | None
) -> AddedResults:
    """Checks every figure before it writes any. Adding a figure again changes nothing."""
    check_task_name(task)
    given = Target.parse(target) if target else None
    if target and not given:
        raise Refusal(f"--target {target}: write a qubit such as Q04, or a coupling such as Q0-Q1.")
    added = AddedResults(task, _choose_chip(workspace, chip))
    files = _image_files(paths, added.warnings)
    with ThreadPoolExecutor(4) as pool:
        checked = list(pool.map(_check, files))
    refuse_if_any([problem for problem in checked if isinstance(problem, str)])

    now = datetime.now(UTC)
    figures = {file: figure for file, figure in zip(files, checked, strict=True) if isinstance(figure, Figure)}
    # Of several figures of one target, the newest file becomes the latest result.
    for order, file in enumerate(sorted(files, key=lambda file: (file.stat().st_mtime, file))):
        finished_at = now + timedelta(microseconds=order)
        added.results.append(_write(workspace, added, given or files[file], file, figures[file], finished_at))

    latest = {result.target: result for result in added.results}
    if older := [result.figure for result in added.results if latest[result.target].id != result.id]:
        added.warnings.append(
            f"A newer figure has the same target as {listed(older)}. "
            "`evaluate` judges the newest; --result picks another."
        )
    if unnamed := [result.figure for result in added.results if Target(result.target).is_plot]:
        added.warnings.append(
            f"No qubit is named by {listed(unnamed)}, so the file name is the target. To name one, call the file "
            "Q04.png or Q0-Q1.png, or pass --target."
        )
    return added


def check_task_name(task: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_]{1,100}", task):
        raise Refusal(f"--task {task}: a task's name holds only letters, digits and `_`, as in CheckT1.")


def check_chip_name(chip: str) -> None:
    if not re.fullmatch(r"\w([\w .+#-]{0,98}\w)?", chip):
        raise Refusal(f"--chip {chip}: a chip's name holds letters, digits, spaces, `.`, `-` and `_`, as in 64Q-a.")


def _choose_chip(workspace: Workspace, chip: str | None) -> str:
    if chip:
        check_chip_name(chip)
        return chip
    known = chips(workspace)
    if len(known) > 1:
        raise Refusal(f"This workspace has several chips. Name one, or a new one, with --chip: {listed(known)}.")
    return known[0] if known else _DEFAULT_CHIP


def _image_files(paths: Sequence[Path], warnings: list[str]) -> dict[Path, Target]:
    """Each file with the target that its name, or else its folder's name, gives."""
    files: dict[Path, Target] = {}
    for path in paths:
        top = path if path.is_dir() else path.parent
        inside = [path]
        if path.is_dir():
            visible = [
                file
                for file in sorted(path.rglob("*"))
                if file.is_file()
                and not any(part.startswith((".", "__MACOSX")) for part in file.relative_to(path).parts)
            ]
            inside = [file for file in visible if file.suffix.lower() in IMAGE_SUFFIXES]
            others = listed(str(file) for file in visible if file.suffix.lower() not in IMAGE_SUFFIXES)
            if not inside:
                held = f", only {others}" if others else ""
                raise Refusal(f"{path}: holds no PNG, JPEG or WebP figure{held}. Export the plots as PNG.")
            if others:
                warnings.append(f"Not PNG, JPEG or WebP, so not added: {others}.")
        for file in inside:
            relative = file.relative_to(top)
            # A folder called 2026 or 0912 is a date, so a folder must say Q.
            by_folder = Target.in_name(f"_{relative.parent.name}")
            files[file] = Target.in_name(file.stem) or by_folder or Target.of_plot(str(relative.with_suffix("")))
    return files


def _check(file: Path) -> Figure | str:
    try:
        check_name_is_text(str(file))
        return prepare(read_bytes(file, str(file), limits.FIGURE_BYTES), str(file)).figure
    except Refusal as refusal:
        return str(refusal)


def _portable_name(file: Path, figure: Figure) -> str:
    """One that every system can check out. Git on macOS composes accents, so the record must too."""
    if file.suffix.lower() not in IMAGE_SUFFIXES or len(file.name) > _LONGEST_NAME:
        return f"figure{Path(figure.source).suffix}"
    return re.sub(r'[<>:"\\|?*\0-\x1f]', "_", unicodedata.normalize("NFC", file.name))


def _write(
    workspace: Workspace, added: AddedResults, target: Target, file: Path, figure: Figure, at: datetime
) -> AddedResult:
    name = target.name[:60].lstrip(".") if target.is_plot else f"q{target.name}"
    result_id = f"{name}-{figure.source[:10]}"
    folder = workspace.root / TASK_RESULTS / added.chip / added.task / result_id
    is_new = not (folder / RESULT_FILE).exists()
    if is_new:
        file_name = _portable_name(file, figure)
        record = {"id": result_id, "task": added.task, "chip": added.chip, "target": target.key}
        encoded = json_file_bytes({**record, "finished_at": at, "figures": [file_name]})
        folder.parent.mkdir(parents=True, exist_ok=True)
        # The folder appears whole or not at all.
        with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
            unfinished = Path(scratch, result_id)
            unfinished.mkdir()
            shutil.copyfile(file, unfinished / file_name)
            (unfinished / RESULT_FILE).write_bytes(encoded)
            unfinished.replace(folder)
    return AddedResult(result_id, target.key, str(file), workspace.relative(folder), is_new)
