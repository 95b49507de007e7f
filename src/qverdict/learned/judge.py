"""The learned judge: a status and a reason for each figure, never from a lesson that shows that same plot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from qverdict.core.vocabulary import SUCCESS
from qverdict.learned.classifier import Classified, Classifier
from qverdict.learned.copy_finder import CopyFinder
from qverdict.learned.feature_cache import ReadFigure, model_features, thumbnail_features
from qverdict.learned.fitted_rules import FittedValues, Values
from qverdict.records.knowledge import OTHER
from qverdict.records.lesson import CrossValidation, Lesson
from qverdict.records.task_result import Figure, Quantity

# Up to this many lessons, each is left out alone. Beyond, that would be slow and gain little.
_MOST_LEFT_OUT_ALONE, _FOLDS = 100, 10
_NAMED = 3
_BATCH = 16


class Measured(NamedTuple):
    """What the judge sees of a result."""

    figure: Figure
    fitted: dict[str, Quantity]


@dataclass(frozen=True)
class Opinion:
    """The judge's answer about one figure."""

    status: str
    reason: str


class LearnedJudge:
    """Judges by some lessons, of which `labels_lacking` finds enough."""

    def __init__(
        self, lessons: Sequence[Lesson], read: ReadFigure, local_folder: Path, tick: Callable[[], None] = lambda: None
    ) -> None:
        """`tick` is called now and then during slow work, and may raise to stop it."""
        self._read, self._folder, self._tick = read, local_folder, tick
        self._look_at([lesson.figure for lesson in lessons])
        self._finder = CopyFinder([lesson.figure for lesson in lessons], read, local_folder)
        self._groups = self._finder.groups()
        # Copies would make good figures seem to differ less than they do, so only the first teaches.
        first_places = {(self._groups[at], lesson.status): at for at, lesson in reversed(list(enumerate(lessons)))}
        self._places, self._lessons = sorted(first_places.values()), lessons
        self._features = model_features([lesson.figure for lesson in lessons], read, local_folder)
        self._fitted = FittedValues([lesson.fitted for lesson in lessons])
        self._values = [self._fitted.of(lesson.fitted) for lesson in lessons]

    def judge(self, results: Sequence[Measured]) -> list[Opinion]:
        self._look_at([result.figure for result in results])
        by_folds: dict[frozenset[int], list[int]] = {}
        for at, result in enumerate(results):
            by_folds.setdefault(frozenset(map(self._fold_of, self._finder.copies_of(result.figure))), []).append(at)
            self._tick()
        features = model_features([result.figure for result in results], self._read, self._folder)
        opinions = {}
        # On small matrices more threads only wait for each other.
        with threadpool_limits(1, "blas"):
            for left_out, judged in by_folds.items():
                places = [at for at in self._places if self._fold_of(at) not in left_out]
                classifier = self._taught_by(places)
                for at in judged:
                    values = self._fitted.of(results[at].fitted)
                    found = classifier.classify(features[at], values) if classifier else Classified(OTHER, [])
                    opinions[at] = Opinion(found.status, self._reason(found, places, values))
                self._tick()
        return [opinions[at] for at in range(len(results))]

    def judge_and_validate(self, results: Sequence[Measured]) -> tuple[list[Opinion], CrossValidation]:
        lessons = [self._lessons[at] for at in self._places]
        opinions = self.judge([*results, *(Measured(lesson.figure, lesson.fitted) for lesson in lessons)])
        pairs = [(lesson.status, said.status) for lesson, said in zip(lessons, opinions[len(results) :], strict=True)]
        return opinions[: len(results)], CrossValidation(
            labelled=len(pairs),
            right=sum(label == said for label, said in pairs),
            bad=sum(label != SUCCESS for label, _ in pairs),
            false_accepts=sum(label != SUCCESS == said for label, said in pairs),
            good_flagged=sum(label == SUCCESS != said for label, said in pairs),
        )

    def _look_at(self, figures: Sequence[Figure]) -> None:
        """Fills the caches."""
        for start in range(0, len(figures), _BATCH):
            for kind in (model_features, thumbnail_features):
                kind(figures[start : start + _BATCH], self._read, self._folder)
            self._tick()

    def _fold_of(self, place: int) -> int:
        """By the figure, so that one more lesson moves no other."""
        group = self._groups[place]
        is_alone = len(self._places) <= _MOST_LEFT_OUT_ALONE
        return group if is_alone else int(self._lessons[group].figure.pixels, 16) % _FOLDS

    def _taught_by(self, places: list[int]) -> Classifier | None:
        statuses = [self._lessons[at].status for at in places]
        return Classifier(self._features[places], statuses, [self._values[at] for at in places]) if places else None

    def _reason(self, found: Classified, places: list[int], values: Values) -> str:
        if not (alike := [self._lessons[places[at]] for at in found.nearest]):
            return "Every labelled figure is a copy of this one."
        named = _named(alike)
        if (rule := found.rule) and rule.name in values:
            unit = f" {self._fitted.units[rule.name]}".rstrip()
            return (
                f"{rule.name} is {values[rule.name]:.6g}{unit}, and what is {'over' if rule.side > 0 else 'under'} "
                f"about {rule.threshold:.4g}{unit} is labelled {rule.status}. Most like {named}."
            )
        if rule:
            return f"It has no fitted {rule.name}, which alone tells {rule.status} from good. Most like {named}."
        if found.status == OTHER and alike[0].status != OTHER:
            return f"Unlike the labelled figures of any one status. The nearest are {named}."
        if alike[0].status == found.status or not (own := [one for one in alike if one.status == found.status]):
            return f"Most like {named}."
        return f"It has the marks of {found.status}, like {_named(own)}, but is nearest to {_named(alike[:1])}."


def _named(lessons: Sequence[Lesson]) -> str:
    return ", ".join(f"{lesson.title} ({lesson.status})" for lesson in lessons[:_NAMED])
