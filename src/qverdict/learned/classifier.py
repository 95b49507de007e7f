"""From labelled features and fitted values to a status: ridge regression, a test of novelty, and fitted rules."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qverdict.core.vocabulary import SUCCESS
from qverdict.learned.fitted_rules import FittedRule, Values, find_rules
from qverdict.learned.image_model import Floats
from qverdict.records.knowledge import OTHER

# These were chosen on DEVELOPMENT in benchmarks/simulated_plots.py. With any change, raise teaching.py's version.
_RIDGE = 0.03
_NOISE = 0.1  # of the figures' variance
_USUAL_SPREAD, _WORTH_IN_FIGURES = 0.17, 15  # of log novelty, as believed before any figure is seen
_SPREADS_ALLOWED = 2.5
_SHARE_KEPT = 0.985
_TIMES_THE_STRANGEST, _TIMES_THE_USUAL = 1.25, 2  # a novelty beyond both is that of no status
_SHARE_MISTAKEN = 0.1


@dataclass(frozen=True)
class Classified:
    """A status, with what decided it."""

    status: str
    nearest: list[int]  # the lessons, the most alike first
    rule: FittedRule | None = None  # it holds, or else the status is OTHER since its value is lacking


class Classifier:
    """What some lessons teach."""

    def __init__(self, features: Floats, statuses: Sequence[str], values: Sequence[Values]) -> None:
        features = features.astype(float)
        self._centre, self._scale = features.mean(axis=0), (features.std(axis=0) + 1e-6) * features.shape[1] ** 0.5
        self._points = (features - self._centre) / self._scale
        self._rules = find_rules(statuses, values)
        self._unseen_rules = [rule for rule in self._rules if self._looks_good(rule, statuses, values)]
        looks = np.array([self._look_of(status, each) for status, each in zip(statuses, values, strict=True)])
        points, looks = self._points[looks != ""], looks[looks != ""]
        self._codes = np.unique(looks)
        kernel = points @ points.T + 1 + _RIDGE * np.eye(len(points))
        shares = np.linalg.solve(kernel, (looks[:, None] == self._codes).astype(float))
        self._slopes, self._offsets = points.T @ shares, shares.sum(axis=0)
        self._among_all, self._among_good = _Novelty(points), _Novelty(points[looks == SUCCESS])

    def classify(self, features: Floats, values: Values) -> Classified:
        point = (features - self._centre) / self._scale
        nearest = np.square(self._points - point).sum(axis=1).argsort(kind="stable").tolist()
        status = str(self._codes[(point @ self._slopes + self._offsets).argmax()])
        if self._among_all.is_strange(point):
            return Classified(OTHER, nearest)
        if status != SUCCESS:
            return Classified(status, nearest)
        for rule in (*self._unseen_rules, *self._rules):
            if rule.holds_for(values):
                return Classified(rule.status, nearest, rule)
        for rule in self._unseen_rules:
            if rule.name not in values:
                return Classified(OTHER, nearest, rule)
        return Classified(SUCCESS if self._among_good.is_usual(point) else OTHER, nearest)

    def _looks_good(self, rule: FittedRule, statuses: Sequence[str], values: Sequence[Values]) -> bool:
        """Whether the figures that a rule catches are mistaken for good ones, so that only their value tells."""
        caught = [at for at, status in enumerate(statuses) if status == rule.status and rule.holds_for(values[at])]
        distances = np.square(self._points).sum(axis=1) - 2 * self._points[caught] @ self._points.T
        distances[range(len(caught)), caught] = np.inf
        return sum(statuses[at] == SUCCESS for at in distances.argmin(axis=1)) >= _SHARE_MISTAKEN * len(caught)

    def _look_of(self, status: str, values: Values) -> str:
        """The status that a lesson teaches of looks. Empty where that depends on a value that it lacks."""
        rules = [rule for rule in self._unseen_rules if rule.status == status]
        if any(rule.holds_for(values) for rule in rules):
            return SUCCESS
        return status if all(rule.name in values for rule in rules) else ""


class _Novelty:
    """How much of a point no mix of some others explains: a Gaussian process's variance, on a log scale.

    A plain distance would not do, since it also counts the ways in which those others differ among themselves.
    """

    def __init__(self, points: Floats) -> None:
        self._centre = points.mean(axis=0) if len(points) else 0.0
        self._points = points - self._centre
        variance = float(np.square(self._points).sum()) / max(1, len(points)) + 1e-9
        self._constant, self._noise = 100 * variance, _NOISE * variance
        kernel = self._points @ self._points.T + self._constant + self._noise * np.eye(len(points))
        self._inverse = np.linalg.inv(kernel)
        self._own = -np.log(np.diag(self._inverse))  # of each point, without itself

    def is_usual(self, point: Floats) -> bool:
        """By medians, so that one wrong label does not let everything in."""
        if (count := len(self._own)) < 2:
            return False
        middle = np.median(self._own)
        seen = 1.48 * np.median(np.abs(self._own - middle))
        spread = np.sqrt((count * seen**2 + _WORTH_IN_FIGURES * _USUAL_SPREAD**2) / (count + _WORTH_IN_FIGURES))
        limit = max(middle + _SPREADS_ALLOWED * spread, np.quantile(self._own, _SHARE_KEPT, method="lower"))
        return bool(self._of(point) <= limit)

    def is_strange(self, point: Floats) -> bool:
        limit = max(self._own.max() + np.log(_TIMES_THE_STRANGEST), np.median(self._own) + np.log(_TIMES_THE_USUAL))
        return bool(self._of(point) > limit)

    def _of(self, point: Floats) -> float:
        offset = point - self._centre
        shared = self._points @ offset + self._constant
        return float(np.log(offset @ offset + self._constant + self._noise - shared @ self._inverse @ shared))
