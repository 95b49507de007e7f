"""How alike figures look, by the image model or by thumbnails."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from qverdict.learned.feature_cache import ReadFigure, model_features, thumbnail_features
from qverdict.learned.image_model import Floats
from qverdict.records.task_result import Figure


def unit_vectors(figures: Sequence[Figure], read: ReadFigure, local_folder: Path, *, uses_weights: bool) -> Floats:
    """A row of length 1 for each figure. The larger the dot product of two rows, the more alike the figures.

    They are the pretrained model's, at a seventh of a CPU second for a new figure, or else a thumbnail's. `read` gives
    the image that models get, and is called only for a figure that is not in the cache under `local_folder`.
    """
    if not figures:
        return np.zeros((0, 0))
    features = (model_features if uses_weights else thumbnail_features)(figures, read, local_folder)
    vectors: Floats = features / np.linalg.norm(features, axis=1, keepdims=True)
    return vectors
