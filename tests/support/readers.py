"""Calls of the readers of answers and knowledge, for tests that need no workspace."""

from qverdict.core.errors import Unreadable
from qverdict.knowledge.documents import parse_document
from qverdict.knowledge.reference import derive_reference
from qverdict.questions.table import DIAGNOSIS, FIT, OUTCOME, read_answer
from qverdict.records.knowledge import Parameter, Reference, Status

CODES = ["SUCCESS", "SHORT_T1", "NO_SIGNAL", "NO_SIGNAL_AT_ALL"]


REFERENCE = Reference(
    "",
    [Status(code, "") for code in CODES],
    [Parameter("t1", "float", "lifetime (μs)"), Parameter("flat", "true | false", "bool")],
)


KEYS = {DIAGNOSIS: "status", OUTCOME: "classification", FIT: "assessment"}


def read(question, text):
    try:
        value = read_answer(question, text, REFERENCE)
    except Unreadable:
        return None
    return value[KEYS[question]] if question in KEYS else value


def reference(text):
    return derive_reference("CheckT1", parse_document(text, "task.md"))


MINIMAL = {"id": "r", "task": "CheckT1", "chip": "c", "target": "4", "figures": []}
