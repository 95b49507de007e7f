"""Which of a task's labelled results the learned judge is taught by."""

from collections import Counter
from collections.abc import Sequence

from qverdict.core.hashing import sha256_of_json
from qverdict.labelled_set import TaskResults
from qverdict.learned.weights import REVISION
from qverdict.records.knowledge import OTHER
from qverdict.records.lesson import Lesson
from qverdict.results.selection import recency

WHY_NO_PANEL = "the learned judge cannot judge one panel of a figure"
# Raise it whenever the same lessons come to give other answers.
_JUDGE_VERSION = 2
_MOST_OF_A_STATUS = 200


def lessons_from(results: TaskResults) -> list[Lesson]:
    """The newest of each status. One that the knowledge does not offer yet is taught as OTHER."""
    lessons, counts = [], Counter[str]()
    for known in sorted(results.labelled(), key=lambda known: recency(known.result), reverse=True):
        result = known.result
        if not (known.status and known.figure) or result.panel:
            continue
        status = known.status if known.status in results.knowledge.reference.codes else OTHER
        counts[status] += 1
        if counts[status] <= _MOST_OF_A_STATUS:
            lessons.append(
                Lesson(
                    id=result.id,
                    target=result.target.key,
                    result_path=result.path,
                    status=status,
                    figure=known.figure,
                    fitted=result.fitted,
                )
            )
    return sorted(lessons, key=lambda lesson: lesson.result_path)


def revision_of(lessons: Sequence[Lesson]) -> str:
    """Changes with every label, so that answers from before it count as another model's. Examples are knowledge."""
    taught = [(lesson.id, lesson.figure.sent, lesson.status, lesson.fitted) for lesson in lessons]
    return sha256_of_json([_JUDGE_VERSION, REVISION, taught])[:10]
