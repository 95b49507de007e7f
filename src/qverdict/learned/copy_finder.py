"""Finds a figure's near-copies among many, without comparing its pixels with them all."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from qverdict.learned.feature_cache import ReadFigure, model_features, thumbnail_features
from qverdict.learned.image_model import Floats
from qverdict.near_copies import NearCopies
from qverdict.records.task_result import Figure


class CopyFinder:
    """Tries the figures that are nearest by thumbnail, and by the image model's features, until one is no copy."""

    def __init__(
        self, figures: Sequence[Figure], read: ReadFigure, local_folder: Path, *, uses_weights: bool = True
    ) -> None:
        """Without the image model, it tries a few more by thumbnail."""
        kinds = (thumbnail_features, model_features) if uses_weights else (thumbnail_features,)
        self._most_misses = 1 if uses_weights else 3
        self._figures, self._read, self._folder = figures, read, local_folder
        self._kinds = [(kind, _ranker(kind(figures, read, local_folder))) for kind in kinds]
        self._near_copies = NearCopies(read, local_folder)

    def copies_of(self, figure: Figure) -> set[int]:
        """Their places. The figure's own is among them."""
        found = {at for at, other in enumerate(self._figures) if other.pixels == figure.pixels}
        for kind, nearest_first in self._kinds:
            misses = 0
            for at in nearest_first(kind([figure], self._read, self._folder)[0]):
                if at in found or self._near_copies.are(figure, self._figures[at]):
                    found.add(at)
                elif (misses := misses + 1) == self._most_misses:
                    break
        return found

    def groups(self) -> list[int]:
        """For each figure, the first place among it, its copies and theirs."""
        groups = list(range(len(self._figures)))
        for figure in self._figures:
            if len(joined := {groups[at] for at in self.copies_of(figure)}) > 1:
                groups = [min(joined) if group in joined else group for group in groups]
        return groups


def _ranker(rows: Floats) -> Callable[[Floats], list[int]]:
    """A function that orders the rows' places by their distance from some features."""
    # In single precision, the distances of near-copies would be lost in the subtraction.
    known = rows.astype(np.float64)
    squares = np.square(known).sum(axis=1)

    def nearest_first(features: Floats) -> list[int]:
        products = np.einsum("ij,j", known, features.astype(np.float64))
        places: list[int] = (squares - 2 * products).argsort(kind="stable").tolist()
        return places

    return nearest_first
