"""Which questionnaire each task has. This is the ordinary path's only tie to a benchmark."""

from qverdict.qcaleval import QCALEVAL_TASK
from qverdict.qcaleval.entries import QCalEvalQuestionnaire
from qverdict.questions.questionnaire import KnowledgeQuestionnaire, Questionnaire

_BENCHMARKS: dict[str, type[Questionnaire]] = {QCALEVAL_TASK: QCalEvalQuestionnaire}


def questionnaire_of(task: str) -> type[Questionnaire]:
    return _BENCHMARKS.get(task, KnowledgeQuestionnaire)
