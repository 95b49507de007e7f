"""The files of figures that a user names, with one file for each plot."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from qverdict.core.errors import Refusal
from qverdict.core.wording import listed
from qverdict.drawing.saved_figures import DRAWN_SUFFIXES
from qverdict.figures import IMAGE_SUFFIXES

# Of one plot in several formats, the first is taken.
FIGURE_SUFFIXES = (*IMAGE_SUFFIXES, *DRAWN_SUFFIXES)
FORMATS = "PNG, JPEG, WebP, SVG, PDF or Plotly"
# Files of one name that were saved further apart are of two measurements.
_SAVED_TOGETHER_SECONDS = 600


@dataclass(frozen=True)
class FigureFile:
    """A file that may hold figures."""

    path: Path  # as it was typed
    relative: Path  # from the folder that was named
    own_path: Path  # in full, less the folders that hold the workspace too, whose names say nothing of one figure
    is_named: bool  # else it was found in a folder
    twins: tuple[Path, ...]  # the same plot in other formats

    @property
    def is_image(self) -> bool:
        return self.path.suffix.lower() in IMAGE_SUFFIXES


def find_figure_files(paths: Sequence[Path], root: Path) -> tuple[list[FigureFile], list[Path]]:
    """The files that may be figures, and the others that the folders hold."""
    found: dict[Path, FigureFile] = {}
    others: list[Path] = []
    by_stem = cache(_figures_by_stem)
    for path in paths:
        is_folder = path.is_dir()
        files = list(_visible_under(path)) if is_folder else [path]
        figures = [file for file in files if not is_folder or file.suffix.lower() in FIGURE_SUFFIXES]
        if not figures:
            raise no_figure_in([path], files)
        others += sorted({*files} - {*figures})
        for file in figures:
            relative = file.relative_to(path if is_folder else path.parent)
            twins = tuple(other for other in by_stem(file.parent).get(file.stem, []) if _are_twins(file, other))
            found[file] = FigureFile(file, relative, _own_path(file, root), not is_folder, twins)
    return [
        file for file in found.values() if not any(_wins(twin, file) for twin in file.twins if twin in found)
    ], others


def no_figure_in(paths: Sequence[Path], others: Sequence[Path]) -> Refusal:
    held = f", only {listed(others)}" if others else ""
    return Refusal(f"{listed(paths)}: holds no {FORMATS} figure{held}. Export the plots as PNG.")


def _visible_under(folder: Path) -> Iterator[Path]:
    for file in sorted(folder.rglob("*")):
        if file.is_file() and not any(part.startswith((".", "__MACOSX")) for part in file.relative_to(folder).parts):
            yield file


def _figures_by_stem(folder: Path) -> dict[str, list[Path]]:
    by_stem: dict[str, list[Path]] = {}
    for file in sorted(folder.glob("*")):
        if file.suffix.lower() in FIGURE_SUFFIXES:
            by_stem.setdefault(file.stem, []).append(file)
    return by_stem


def _are_twins(file: Path, other: Path) -> bool:
    suffixes = {file.suffix.lower(), other.suffix.lower()}
    if len(suffixes) < 2 or suffixes <= {*IMAGE_SUFFIXES} or not suffixes <= {*FIGURE_SUFFIXES}:
        return False
    if not (file.is_file() and other.is_file()):
        return False
    return abs(file.stat().st_mtime - other.stat().st_mtime) <= _SAVED_TOGETHER_SECONDS


def _wins(twin: Path, file: FigureFile) -> bool:
    return FIGURE_SUFFIXES.index(twin.suffix.lower()) < FIGURE_SUFFIXES.index(file.path.suffix.lower())


def _own_path(file: Path, root: Path) -> Path:
    # A link to a folder, or to a file, has a name of its own, which is the one that the user sees.
    whole = Path(os.path.abspath(file))  # noqa: PTH100
    shared = next((folder for folder in whole.parents if _holds(folder, root)), None)
    return whole.relative_to(shared or whole.anchor)


@cache
def _holds(folder: Path, root: Path) -> bool:
    return root.is_relative_to(folder.resolve())
