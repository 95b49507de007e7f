"""qcaleval.json: the prompts and right answers that an entry of QCalEval keeps beside its result.json."""

from pathlib import Path
from typing import Any

import msgspec

from qverdict.errors import Refusal
from qverdict.files import read_text
from qverdict.task_results.records import TaskResult

TASK = "QCalEval"
CHIP = "qcaleval"
ENTRY_FILE = "qcaleval.json"
CREDIT = "QCalEval (nvidia/QCalEval), by NVIDIA, CC BY 4.0"
FORMAT = 1


class Tolerance(msgspec.Struct, frozen=True):
    type: str
    tol_full: float | None = None
    tol_half: float | None = None


class AnswerKey(msgspec.Struct, frozen=True, kw_only=True):
    """All that scoring an entry takes. A run records it."""

    experiment_type: str
    classification: str | None
    assessment: str | None
    status: str | None
    parameters: dict[str, Any]
    tolerances: dict[str, Tolerance]


class Shown(msgspec.Struct, frozen=True):
    """An image in a prompt: a file in the folder of this entry, or of another."""

    folder: str
    file: str


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    credit: str = CREDIT
    prompts: dict[str, str]  # by question
    in_context: dict[str, list[str | Shown]] = {}
    key: AnswerKey


class _Versioned(msgspec.Struct):
    format: int


def read_entry(root: Path, result: TaskResult) -> Entry:
    path = f"{result.folder}/{ENTRY_FILE}"
    cure = f"Results of the task {TASK} are made by `qverdict import qcaleval`."
    if not (root / path).is_file():
        raise Refusal(f"{path}: is missing. {cure}")
    text = read_text(root / path, path)
    try:
        if msgspec.json.decode(text, type=_Versioned).format > FORMAT:
            raise Refusal(f"{path}: was written by a newer qverdict. Upgrade qverdict.")
        return msgspec.json.decode(text, type=Entry)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{path}: is damaged ({error}). {cure} Run it again.") from error
