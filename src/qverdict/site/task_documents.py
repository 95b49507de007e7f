"""The Markdown files of one task as they are written, and where on the site their links lead."""

import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from markupsafe import Markup

from qverdict.core.errors import Refusal
from qverdict.core.layout import TASK_FILE_NAMES
from qverdict.knowledge.documents import split_front_matter, with_plain_spaces
from qverdict.knowledge.task_folders import TaskFolder, portable, task_file_in
from qverdict.knowledge.task_loader import read_document
from qverdict.site import addresses
from qverdict.site.prose import render_prose
from qverdict.site.renderer import Renderer
from qverdict.site.shown_tasks import picture_url


@dataclass(frozen=True)
class ShownDocument:
    """One file, or why it cannot be shown."""

    path: str
    anchor: str
    title: str = ""
    front_matter: dict[str, Any] = field(default_factory=dict)
    prose: Markup = field(default_factory=Markup)
    error: str | None = None

    @property
    def facts(self) -> list[tuple[str, str]]:
        return [(name, _in_words(value)) for name, value in self.front_matter.items()]


class TaskDocuments:
    """Renders the files of a task's folder. `tasks` are those that have a page."""

    def __init__(self, renderer: Renderer, folder: TaskFolder, tasks: Collection[str]) -> None:
        self._renderer, self._folder, self._tasks = renderer, folder, tasks
        # Links are typed on systems where capitals do not matter.
        self._paths = {path.casefold(): path for path in folder.files}

    def shown(self) -> list[ShownDocument]:
        """The task file first, then the files beside it such as review.md, then the cases and examples."""
        main = task_file_in(self._folder.listing)
        paths = [path for path in self._folder.files if path.lower().endswith(".md")]
        return [self._shown(path) for path in sorted(paths, key=lambda path: (path != main, "/" in path, path))]

    def _shown(self, path: str) -> ShownDocument:
        try:
            document = read_document(self._folder, path)
            _, markdown = split_front_matter(with_plain_spaces(self._folder.files[path].decode()), document.path)
        except Refusal as refusal:
            return ShownDocument(path, _anchor(path), error=str(refusal))
        prose = render_prose(markdown, _anchor(path), partial(self._image, path), partial(self._link, path))
        title = document.title.text if document.title else ""
        return ShownDocument(path, _anchor(path), title, document.front_matter.values, prose)

    def _own_file(self, written_in: str, link: str) -> str | None:
        place = self._folder.path
        path = posixpath.normpath(posixpath.join("/", place, posixpath.dirname(written_in), _spelled(link)))
        return self._paths.get(path.removeprefix(f"/{place}/").casefold())

    def _image(self, written_in: str, link: str) -> str | None:
        path = self._own_file(written_in, link)
        return picture_url(self._renderer, self._folder.files[path], path) if path else None

    def _link(self, written_in: str, link: str) -> str | None:
        if (path := self._own_file(written_in, link)) and path.lower().endswith(".md"):
            return f"#{_anchor(path)}"
        if path:
            return self._image(written_in, link)
        # Only the task's name counts, since a link outlives a move to another category.
        parts = [part for part in _spelled(link).split("/") if part and part.lower() not in TASK_FILE_NAMES]
        task = next((name for part in reversed(parts) if (name := part.removesuffix(".md")) in self._tasks), None)
        return f"../{addresses.task(task)}" if task else None


def _spelled(link: str) -> str:
    return portable(link).replace("\\", "/")


def _anchor(path: str) -> str:
    return "file-" + re.sub(r"\W", "-", path)


def _in_words(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}: {_in_words(part)}" for name, part in value.items())
    return ", ".join(map(_in_words, value)) if isinstance(value, list) else str(value)
