"""What the learned judge learns from, and how it did on that."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from qverdict.core.targets import Target
from qverdict.core.vocabulary import SUCCESS
from qverdict.core.wording import counted
from qverdict.records.knowledge import Knowledge
from qverdict.records.task_result import Figure, Quantity

ENOUGH_OF_A_STATUS = 15
_FEWEST_GOOD, _FEWEST_GOOD_ALONE = 3, 10


class Lesson(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A figure with its label: of a task result, or of an example."""

    id: str  # the result's or the example's
    target: str = ""  # an example has none, and no result_path
    result_path: str = ""
    status: str
    figure: Figure
    fitted: dict[str, Quantity] = {}

    @property
    def title(self) -> str:
        return f"{self.id} of {Target(self.target).label}" if self.target else f"the example {self.id}"


class CrossValidation(msgspec.Struct, frozen=True, kw_only=True):
    """How the judge did on its own lessons, each judged without it and its near-copies."""

    labelled: int
    right: int
    bad: int
    false_accepts: int
    good_flagged: int

    def __str__(self) -> str:
        return (
            f"Cross-validated on the {counted(self.labelled, 'figure')} that it learned from, it gets {self.right} "
            f"right ({self.right / self.labelled:.0%}), accepts {self.false_accepts} of {self.bad} bad ones, and "
            f"flags {self.good_flagged} of {self.labelled - self.bad} good ones."
        )


def with_examples(lessons: Sequence[Lesson], knowledge: Knowledge) -> list[Lesson]:
    """The lessons from results, then one for each labelled example that is not among them."""
    known = {(lesson.figure.pixels, lesson.status) for lesson in lessons}
    examples = (Lesson(id=e.id, status=str(e.status), figure=e.figures[-1]) for e in knowledge.labelled_examples)
    return [*lessons, *(example for example in examples if (example.figure.pixels, example.status) not in known)]


def labels_lacking(lessons: Sequence[Lesson]) -> str | None:
    """What must be labelled before the judge can answer at all. It has to know how far good figures differ."""
    good = sum(lesson.status == SUCCESS for lesson in lessons)
    has_bad = good < len(lessons)
    if good >= (_FEWEST_GOOD if has_bad else _FEWEST_GOOD_ALONE):
        return None
    more_good = f"{counted(_FEWEST_GOOD - good, 'more good figure')} as {SUCCESS}"
    if has_bad:
        return more_good
    if good < _FEWEST_GOOD:
        return f"{more_good}, and one figure of each failure that you see"
    return f"one figure of each failure that you see, or {counted(_FEWEST_GOOD_ALONE - good, 'more good figure')}"


def labels_wanted(lessons: Sequence[Lesson], codes: Sequence[str]) -> dict[str, int]:
    """How many more labels each of these statuses needs, for the judge to be at its best."""
    counts = Counter(lesson.status for lesson in lessons)
    return {code: ENOUGH_OF_A_STATUS - counts[code] for code in codes if counts[code] < ENOUGH_OF_A_STATUS}
