"""Where a workspace keeps its tasks: in one folder, or at the top, as QDash's knowledge repository does."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from qverdict.core import limits
from qverdict.core.files import size_of, subfolders
from qverdict.core.layout import CONFIG_FILE, FOLDER_NAME, KNOWLEDGE, NOT_KNOWLEDGE, TASK_FILE_NAMES
from qverdict.workspace.git import Git

TOP = "."
_TASK_HEADING = re.compile(rb"^#+ *(Expected (plot|result)|What it measures)", re.IGNORECASE | re.MULTILINE)
_DEEPEST_ROOT = 2


class KnowledgeFolder:
    """The folder that `knowledge_folder` names.

    At the top, tasks share the repository with other things. So there only `<category>/<Task>/` is read, as QDash
    reads it, and knowledge/, which older branches may have.
    """

    def __init__(self, root: Path, git: Git, setting: str) -> None:
        self._root, self._git = root, git
        self.name = PurePosixPath(setting).as_posix()
        self.is_top = self.name == TOP
        self.prefix = "" if self.is_top else f"{self.name}/"

    def __str__(self) -> str:
        return "the top folder" if self.is_top else self.prefix

    def folders_here(self, root: Path | None = None) -> list[str]:
        """The folders that hold the tasks of this checkout, or of another."""
        if not self.is_top:
            return [self.name]
        return sorted({KNOWLEDGE, *(folder.name for folder in _categories_in(root or self._root, is_top=True))})

    def folders_at(self, *commits: str | None) -> list[str]:
        """The folders that may hold the tasks of these commits."""
        if not self.is_top:
            return [self.name]
        names = {name for commit in set(commits) if commit for name in self._git.top_folders(commit)}
        return sorted({KNOWLEDGE, *filter(_may_be_a_category, names)})

    def folders_anywhere(self) -> list[str]:
        """The folders that may hold tasks, here or on any branch."""
        tips = self._git.branches().values() if self.is_top else ()
        return sorted({*self.folders_here(), *self.folders_at(*tips)})


def is_a_task_file(name: str, size: int, read: Callable[[], bytes]) -> bool:
    """Whether a file makes its folder a task. An index.md may as well be a page of some manual."""
    if name.lower() not in TASK_FILE_NAMES:
        return False
    return name.lower() == TASK_FILE_NAMES[0] or size > limits.TEXT_FILE_BYTES or bool(_TASK_HEADING.search(read()))


def folders_with_tasks(root: Path) -> list[str]:
    """Each folder near the top that has `<category>/<Task>/` in it, as a value for `knowledge_folder`."""
    found, level = [], [root]
    for _ in range(_DEEPEST_ROOT + 1):
        holding = [folder for folder in level if any(_categories_in(folder, is_top=folder == root))]
        found += [folder.relative_to(root).as_posix() for folder in holding]
        level = [inner for folder in level for inner in subfolders(folder) if _is_worth_a_look(inner, root)]
    return found


def misplaced_warning(root: Path, setting: str) -> str | None:
    """A warning about tasks that the setting does not reach, where it reaches none or the top would reach all."""
    name, found = PurePosixPath(setting).as_posix(), folders_with_tasks(root)
    others = [folder for folder in found if name != folder and not folder.startswith(f"{name}/")]
    if name == TOP or not others or (name in found and (name, others[0]) != (KNOWLEDGE, TOP)):
        return None
    return (
        f"Tasks are read only from {name}/. To read those of {others[0]}/ where they are, "
        f'put `knowledge_folder = "{others[0]}"` at the top of {CONFIG_FILE}.'
    )


def _categories_in(folder: Path, *, is_top: bool) -> Iterator[Path]:
    for category in subfolders(folder):
        is_allowed = not is_top or (_may_be_a_category(category.name) and category.name != KNOWLEDGE)
        is_readable = not category.is_symlink() and os.access(category, os.R_OK | os.X_OK)
        if is_allowed and is_readable and any(map(_is_a_task, subfolders(category))):
            yield category


def _is_a_task(folder: Path) -> bool:
    try:
        files = (file for file in folder.iterdir() if file.name.lower() in TASK_FILE_NAMES and file.is_file())
        return any(is_a_task_file(file.name, size_of(file), file.read_bytes) for file in files)
    except PermissionError:
        return False


def _may_be_a_category(name: str) -> bool:
    return name.lower() not in NOT_KNOWLEDGE and not name.startswith(".")


def _is_worth_a_look(folder: Path, root: Path) -> bool:
    """Not our own folders, nor an environment, nor another checkout."""
    is_foreign = folder.name == "node_modules" or any(os.path.lexists(folder / mark) for mark in ("pyvenv.cfg", ".git"))
    can_be_named = re.fullmatch(FOLDER_NAME, folder.name) and os.access(folder, os.R_OK | os.X_OK)
    return (
        bool(can_be_named)
        and not (is_foreign or folder.is_symlink())
        and (folder.parent != root or _may_be_a_category(folder.name))
    )
