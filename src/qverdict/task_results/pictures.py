"""Opens the figures of a task result."""

from pathlib import Path

from qverdict import limits
from qverdict.errors import Refusal
from qverdict.figures import Picture, prepare
from qverdict.files import read_bytes
from qverdict.task_results.records import TaskResult


def open_pictures(root: Path, result: TaskResult) -> list[Picture]:
    """The last one is judged, and those before it are shown as references."""
    pictures = []
    for path in result.figures[-limits.FIGURES_PER_RESULT :]:
        # A link could put any image on this machine into a commit.
        if not (root / path).resolve().is_relative_to((root / result.folder).resolve()):
            raise Refusal(f"{path}: is a link to a file outside the result's folder. Put the image itself there.")
        pictures.append(prepare(read_bytes(root / path, path, limits.FIGURE_BYTES), path))
    return pictures
