"""One task's knowledge as the model gets it, with its figures and its zip, for a task's page or a draft's."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.vocabulary import ExampleMode
from qverdict.knowledge.archive import task_zip
from qverdict.knowledge.examples import knowledge_picture
from qverdict.knowledge.sources import KnowledgeInputs, fork_of
from qverdict.knowledge.task_folders import TaskFolder
from qverdict.records.knowledge import Knowledge
from qverdict.runner.previews import Preview, preview_knowledge
from qverdict.site.renderer import Renderer
from qverdict.workspace.checkout import Workspace


@dataclass(frozen=True)
class ShownTask:
    """What the macros of knowledge_parts.html take."""

    knowledge: Knowledge
    is_shared: bool
    previews: dict[ExampleMode, Preview]
    example_urls: dict[str, str]  # by the figure's content name
    zip_url: str
    is_zip_too_large: bool  # to be read as a draft


def shown_task(workspace: Workspace, renderer: Renderer, loaded: KnowledgeInputs, folder: TaskFolder) -> ShownTask:
    sent = [figure.sent for example in loaded.knowledge.examples for figure in example.figures]
    zipped = task_zip(folder.name, folder.files, fork_of(workspace, loaded.origin))
    return ShownTask(
        loaded.knowledge,
        loaded.origin.kind == "shared",
        {mode: preview_knowledge(loaded, mode) for mode in ("zero-shot", "in-context")},
        {name: renderer.file_url("figures", loaded.contents[name], PurePosixPath(name).suffix) for name in sent},
        renderer.file_url("downloads", zipped, ".zip"),
        len(zipped) > limits.ZIP_BYTES,
    )


def picture_url(renderer: Renderer, data: bytes, path: str) -> str | None:
    """Adds an image of a task's folder to the site. None for a file that is no image."""
    try:
        picture = knowledge_picture(data, path)
    except Refusal:
        return None
    return renderer.file_url("figures", picture.sent_bytes, PurePosixPath(picture.figure.sent).suffix)
