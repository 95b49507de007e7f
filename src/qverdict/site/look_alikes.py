"""Orders figures by how much a label would teach, and puts those that look alike together."""

import math
from collections.abc import Sequence

import numpy as np

from qverdict.learned.image_model import Floats


def distances(some: Floats, others: Floats) -> Floats:
    """Between rows of length 1."""
    apart: Floats = np.sqrt(np.maximum(2 - 2 * some @ others.T, 0))
    return apart


def most_novel(vectors: Floats, known: Floats, count: int) -> list[int]:
    """Rows in turn, each the one that is least like those that are known or were taken before it."""
    apart = distances(vectors, vectors)
    nearest = distances(vectors, known).min(axis=1) if len(known) else np.full(len(vectors), np.inf)
    taken: list[int] = []
    for _ in range(min(count, len(vectors))):
        taken.append(row := int(nearest.argmax()))
        nearest = np.minimum(nearest, apart[row])
        nearest[row] = -1
    return taken


def grouped(vectors: Floats, rows: Sequence[int]) -> list[list[int]]:
    """These rows in groups, by Ward's method, with each next to those that it is most like."""
    if not rows:
        return []
    apart = distances(vectors[list(rows)], vectors[list(rows)])
    groups = {at: [at] for at in range(len(rows))}
    sizes, cost = np.ones(len(rows)), apart.astype(float) ** 2
    np.fill_diagonal(cost, np.inf)
    while len(groups) > math.ceil(math.sqrt(len(rows))):
        one, other = divmod(int(cost.argmin()), len(rows))
        groups[one] = _joined(groups[one], groups.pop(other), apart)
        merged = (sizes + sizes[one]) * cost[one] + (sizes + sizes[other]) * cost[other] - sizes * cost[one, other]
        cost[one] = cost[:, one] = merged / (sizes + sizes[one] + sizes[other])
        cost[other] = cost[:, other] = np.inf
        sizes[one] += sizes[other]
    return [[rows[at] for at in group] for group in groups.values()]


def _joined(one: list[int], other: list[int], apart: Floats) -> list[int]:
    """End to end, whichever way round puts the likest ends together."""
    ways = [(left, right) for left in (one, one[::-1]) for right in (other, other[::-1])]
    left, right = min(ways, key=lambda way: apart[way[0][-1], way[1][0]])
    return left + right
