"""Figures' features, worked out once each and kept outside the record. The folder can be deleted at any time."""

import io
import logging
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter
from threadpoolctl import threadpool_limits

from qverdict.core.files import write_whole
from qverdict.core.wording import counted
from qverdict.figures import how_many_at_once
from qverdict.learned.image_model import Floats, ImageModel
from qverdict.learned.weights import read_weights, weights_path
from qverdict.records.task_result import Figure

ReadFigure = Callable[[Figure], bytes]  # the bytes of the image that models get

_log = logging.getLogger(__name__)
_MODEL_FOLDER = "features/dinov2-small-2"
_FEWEST_TO_ANNOUNCE = 20  # about two seconds
_THUMBNAIL_SIZE = (48, 32)
_MOST_THREADS = 8


def model_features(figures: Sequence[Figure], read: ReadFigure, local_folder: Path) -> Floats:
    """A row for each figure. The weights are read only if one is new."""
    return _cached(figures, read, local_folder / _MODEL_FOLDER, lambda: _image_model(weights_path()).features)


def announce_new_figures(task: str, figures: Sequence[Figure], local_folder: Path) -> None:
    """Logs why there will be a wait, if many of these have no features from the image model yet."""
    new = {figure.sent for figure in figures if not _file_of(figure, local_folder / _MODEL_FOLDER).exists()}
    if len(new) >= _FEWEST_TO_ANNOUNCE:
        _log.info("The image model is studying %s of %s, once for this clone.", counted(len(new), "new figure"), task)


def thumbnail_features(figures: Sequence[Figure], read: ReadFigure, local_folder: Path) -> Floats:
    return _cached(figures, read, local_folder / "features/thumbnail-1", lambda: _thumbnail)


@cache
def _image_model(path: Path) -> ImageModel:
    return ImageModel(read_weights(path))


def _thumbnail(image: Image.Image) -> Floats:
    small = image.convert("L").resize(_THUMBNAIL_SIZE, Image.Resampling.BOX).filter(ImageFilter.GaussianBlur(1))
    levels: Floats = np.asarray(small, np.float32).ravel()
    # The half level keeps a figure whose marks vanish at this size from having no direction.
    return levels - np.float32(round(levels.mean()) + 0.5)


def _file_of(figure: Figure, folder: Path) -> Path:
    return folder / f"{figure.sent}.npy"


def _cached(
    figures: Sequence[Figure], read: ReadFigure, folder: Path, open_maker: Callable[[], Callable[[Image.Image], Floats]]
) -> Floats:
    known: dict[str, Floats] = {}
    for figure in figures:
        with suppress(OSError, ValueError, EOFError):
            known[figure.sent] = np.load(_file_of(figure, folder))
    if new := {figure.sent: figure for figure in figures if figure.sent not in known}:
        make, one_reader = open_maker(), threading.Lock()

        def work_out(figure: Figure) -> Floats:
            with one_reader:
                data = read(figure)
            with Image.open(io.BytesIO(data)) as image:
                features, saved = make(image), io.BytesIO()
            np.save(saved, features)
            with suppress(OSError):
                write_whole(_file_of(figure, folder), saved.getvalue())
            return features

        decoded_sizes = (4 * figure.width * figure.height for figure in new.values())
        threads = how_many_at_once(decoded_sizes, min(_MOST_THREADS, os.cpu_count() or 1))
        # A figure to each core is quicker than every core on one figure, and its sums come out the same each time.
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
            known |= zip(new, pool.map(work_out, new.values()), strict=True)
    return np.array([known[figure.sent] for figure in figures])
