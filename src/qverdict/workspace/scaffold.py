"""`init`: the files that a new workspace starts with, and bringing its workflows up to date."""

import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from qverdict.core.errors import Refusal
from qverdict.core.files import write_whole
from qverdict.core.hashing import content_name
from qverdict.core.layout import CONFIG_FILE, KNOWLEDGE, TASK_FILE_NAMES, TASK_RESULTS
from qverdict.core.wording import listed
from qverdict.workspace.checkout import DEFAULT_BRANCH_SETTING, TRUNK_NAMES, Workspace, find_default_branch
from qverdict.workspace.git import Git
from qverdict.workspace.workflow_files import (
    GATE_STATUS,
    UPDATE_CURE,
    WHEELS,
    WORKFLOWS,
    updates_for,
    wheels_in,
    workflow_texts,
)

_STARTERS = Path(__file__).with_name("starters")
_STARTER_OF = {
    CONFIG_FILE: "qverdict.toml",
    "mkdocs.yml": "mkdocs.yml",
    f"{KNOWLEDGE}/README.md": "knowledge.md",
    f"{TASK_RESULTS}/README.md": "task_results.md",
}


@dataclass(frozen=True)
class NewWorkspace:
    """What `init` made, and what it left as it was."""

    root: str
    created: list[str]
    kept: list[str]
    warnings: list[str]
    updated: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)


def init(folder: Path) -> NewWorkspace:
    """Overwrites nothing and commits nothing."""
    if folder.exists() and not folder.is_dir():
        raise Refusal(f"{folder} is a file. Name a folder for the workspace.")
    folder.mkdir(parents=True, exist_ok=True)
    root = _repository_of(folder.resolve())
    if in_the_way := [name for name in (KNOWLEDGE, TASK_RESULTS) if (root / name).is_file()]:
        raise Refusal(f"{root / in_the_way[0]} is a file, and the workspace needs a folder of that name. Rename it.")
    misplaced = misplaced_warning(root)
    result = NewWorkspace(str(root), created=[], kept=[], warnings=[misplaced] if misplaced else [])
    for name, starter in _STARTER_OF.items():
        _create(result, name, (_STARTERS / starter).read_bytes())
    _add_workflows(result)
    _remember_the_trunk(Git(root))
    return result


def update(folder: Path) -> NewWorkspace:
    """Replaces the workflows and their copy of qverdict with this version's. Commits nothing, and loses no edit."""
    workspace = Workspace.around(folder)
    root = workspace.root
    result = NewWorkspace(str(root), created=[], kept=[], warnings=[])
    evaluating = root / WORKFLOWS / "qverdict-evaluate.yml"
    if evaluating.is_file() and b"statuses: write" not in evaluating.read_bytes():
        result.warnings.append(
            f"A failed gate now fails the status {GATE_STATUS}, and no longer the job. "
            f"If a branch rule requires the check `evaluate`, have it require {GATE_STATUS}."
        )
    updates = updates_for(root, workspace.config)
    for name, data in updates.items():
        path = root / name
        is_there = path.is_file()
        if is_there and name.startswith(WORKFLOWS) and not workspace.git.is_committed(name):
            old = path.read_bytes()
            copy = workspace.local_folder / "replaced" / content_name(old, ".yml")
            write_whole(copy, old)
            result.warnings.append(f"{name} was not committed as it was, so a copy is kept in {copy}.")
        if data is None:
            path.unlink()
            result.removed.append(name)
        else:
            write_whole(path, data)
            (result.updated if is_there else result.created).append(name)
    result.kept.extend(name for name in (*workflow_texts(), *wheels_in(root)) if name not in updates)
    return result


def _create(result: NewWorkspace, name: str, data: bytes) -> None:
    path = Path(result.root, name)
    if path.exists() or path.is_symlink():
        result.kept.append(name)
    else:
        write_whole(path, data)
        result.created.append(name)


def _add_workflows(result: NewWorkspace) -> None:
    root = Path(result.root)
    try:
        config = Workspace(root).config
    except Refusal as refusal:
        config = None
        result.warnings.append(str(refusal))
    there = [name for name in (*workflow_texts(), *wheels_in(root)) if (root / name).exists()]
    result.kept.extend(there)
    updates = updates_for(root, config)
    has_a_wheel = bool(wheels_in(root))
    for name, data in updates.items():
        if data and name not in there and not (has_a_wheel and name.startswith(WHEELS)):
            _create(result, name, data)
    if others := [name for name in there if name in updates]:
        result.warnings.append(f"This qverdict would write {listed(others)} otherwise. {UPDATE_CURE}")


def _remember_the_trunk(git: Git) -> None:
    """A trunk with an unusual name is known only while it is the one branch."""
    default = find_default_branch(git)
    is_the_only_one = len(git.branches()) <= 1 and not git.may_lack_branches()
    if default.known_by == "guess" and is_the_only_one and default.name not in (*TRUNK_NAMES, "HEAD"):
        git.set_setting(DEFAULT_BRANCH_SETTING, default.name)


def _repository_of(folder: Path) -> Path:
    """A folder that some repository tracks belongs to it. Any other gets a repository of its own."""
    git = Git(folder)
    if (folder / ".git").exists():
        return folder
    if git.tracks_any_file() and (top := git.top_folder()):
        return top
    git.create()
    return folder


_TASK_HEADING = re.compile(rb"^#+ *Expected (plot|result)", re.IGNORECASE | re.MULTILINE)


def misplaced_warning(root: Path) -> str | None:
    """A warning about tasks outside knowledge/.

    QDash keeps its categories at the top of a folder, where a workspace does not look for them.
    """
    files = (file for name in TASK_FILE_NAMES for file in root.glob(f"[!.]*/*/{name}") if file.is_file())
    tops = {file.parents[1].name for file in files if _TASK_HEADING.search(file.read_bytes())} - {KNOWLEDGE}
    if not tops:
        return None
    command = shlex.join(["git", "mv", *sorted(tops), f"{KNOWLEDGE}/"])
    return f"Tasks are read only from {KNOWLEDGE}/. Move these there, and commit: {command}"
