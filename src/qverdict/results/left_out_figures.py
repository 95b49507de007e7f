"""The figures that a sparse checkout leaves out of results' folders. They are fetched when a command opens them."""

import os
import posixpath
import threading
from collections.abc import Iterable
from functools import lru_cache

from qverdict.core.layout import RESULT_FILE
from qverdict.workspace.git import Git, TreeEntry

# Each fetch writes Git's index.
_ONE_FETCH = threading.Lock()


class LeftOutFigures:
    """In a whole checkout there are none."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._wanted: dict[str, set[str]] = {}  # by the folder of their task
        self._of_task = lru_cache(maxsize=4)(self._list)

    def in_folder(self, folder: str) -> list[TreeEntry]:
        if not self._git.is_sparse:
            return []
        return self._of_task(posixpath.dirname(folder), self._git.index_stamp()).get(folder, [])

    def fetch(self, folders: Iterable[str]) -> None:
        """Puts these results' figures on the disk at once, with any of their tasks' that a commit took off again."""
        if not self._git.is_sparse:
            return
        with _ONE_FETCH:
            tasks = set()
            for folder in folders:
                tasks.add(task := posixpath.dirname(folder))
                self._wanted.setdefault(task, set()).add(folder)
            entries = (entry for task in tasks for folder in self._wanted[task] for entry in self.in_folder(folder))
            self._git.check_out([entry for entry in entries if not os.path.lexists(self._git.folder / entry.path)])

    def _list(self, task_folder: str, _index_stamp: str) -> dict[str, list[TreeEntry]]:
        by_folder: dict[str, list[TreeEntry]] = {}
        for entry in self._git.left_out(task_folder):
            name, _, inside = entry.path.removeprefix(f"{task_folder}/").partition("/")
            if inside != RESULT_FILE:
                by_folder.setdefault(f"{task_folder}/{name}", []).append(entry)
        return by_folder
