"""An entry of QCalEval: the prompts and right answers in its qcaleval.json, and the questionnaire that asks them."""

import posixpath
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.files import read_text
from qverdict.core.validation import decode_versioned
from qverdict.qcaleval import CREDIT, QCALEVAL_TASK
from qverdict.qcaleval.scoring_rules import STATUSES, read_entry_answer, score_run
from qverdict.questions.questionnaire import BenchmarkScore, OpenFigure, PromptSample, Questionnaire, ResultPrompts
from qverdict.questions.table import QUESTIONS
from qverdict.records.knowledge import Knowledge, Reference, Status
from qverdict.records.prompt import CaptionedImage, ExampleFigure, FigurePlaceholder, PromptSet
from qverdict.records.run import Answer, AnswerId, AnswerKey, Plan
from qverdict.records.task_result import TaskResult

ENTRY_FILE = "qcaleval.json"
ENTRY_FORMAT = 1
_IMPORT_AGAIN = "Run `qverdict import qcaleval` again."


class EntryImage(msgspec.Struct, frozen=True):
    """An image in a prompt: a file in the folder of this entry, or of another."""

    folder: str
    file: str


class BenchmarkEntry(msgspec.Struct, frozen=True, kw_only=True):
    """The content of qcaleval.json."""

    format: int = ENTRY_FORMAT
    credit: str = CREDIT
    prompts: dict[str, str]  # by question
    in_context: dict[str, list[str | EntryImage]] = {}
    key: AnswerKey


def read_entry(root: Path, result: TaskResult) -> BenchmarkEntry:
    path = f"{result.folder}/{ENTRY_FILE}"
    cure = f"Results of the task {QCALEVAL_TASK} are made by `qverdict import qcaleval`."
    if not (root / path).is_file():
        raise Refusal(f"{path}: is missing. {cure}")
    text = read_text(root / path, path)
    try:
        return decode_versioned(text, BenchmarkEntry, ENTRY_FORMAT, path)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{path}: is damaged ({error}). {cure} Run it again.") from error


class QCalEvalQuestionnaire(Questionnaire):
    """The questionnaire of the task QCalEval. The workspace's knowledge and templates play no part."""

    uses_knowledge = False

    def as_recorded(self, results: Sequence[TaskResult]) -> tuple[Knowledge, dict[str, str]]:
        statuses = [Status(code, "as each entry's own prompt says") for code in STATUSES]
        reference = Reference(f"The prompts of {CREDIT}.", statuses, [])
        return Knowledge(task=QCALEVAL_TASK, folder=posixpath.dirname(results[0].folder), reference=reference), {}

    def prompts_for(self, result: TaskResult, open_figure: OpenFigure) -> ResultPrompts | str:
        entry = read_entry(self._root, result)
        if self._mode == "in-context" and not entry.in_context:
            return "it has no in-context prompts"
        prompts: PromptSet = {
            question: [part if isinstance(part, str) else _placed(part, result, open_figure) for part in parts]
            for question, parts in self._own_prompts(entry, result).items()
        }
        return ResultPrompts(prompts=prompts, answer_key=entry.key)

    def why_all_skipped(self) -> str:
        return (
            f"No chosen entry of {QCALEVAL_TASK} has in-context prompts. Import a copy that has its fewshot file, or "
            "use --examples zero-shot."
        )

    def sample(self, result: TaskResult | None) -> PromptSample:
        if not result:
            raise Refusal(f"Each entry of {QCALEVAL_TASK} has its own prompts. Name one with --target ID.")
        prompts = self._own_prompts(read_entry(self._root, result), result)
        entries_shown = {part.folder for parts in prompts.values() for part in parts if isinstance(part, EntryImage)}
        return PromptSample(
            prompts={question: _in_paragraphs(parts) for question, parts in prompts.items()},
            statuses=STATUSES,
            example_count=len(entries_shown) - 1,
            examples_used=len(entries_shown) - 1,
        )

    @staticmethod
    def figures_of(result: TaskResult) -> list[str]:
        return result.figures

    @staticmethod
    def read(question: str, text: str, reference: Reference) -> Any:
        return read_entry_answer(question, text)

    @staticmethod
    def score(plan: Plan, answers: Mapping[AnswerId, Answer]) -> BenchmarkScore | None:
        return score_run(plan, answers)

    def _own_prompts(self, entry: BenchmarkEntry, result: TaskResult) -> dict[str, list[str | EntryImage]]:
        folder = posixpath.basename(result.folder)
        images = [EntryImage(folder, path.removeprefix(f"{result.folder}/")) for path in result.figures]
        prompts: dict[str, list[str | EntryImage]] = {q: [*images, text] for q, text in entry.prompts.items()}
        if self._mode == "in-context":
            prompts |= entry.in_context
        if prompts.keys() != QUESTIONS.keys() or not all(images[-1] in parts for parts in prompts.values()):
            raise Refusal(
                f"{result.folder}/{ENTRY_FILE}: does not hold six prompts that show the figure. {_IMPORT_AGAIN}"
            )
        return {question: prompts[question] for question in QUESTIONS}


def _placed(image: EntryImage, result: TaskResult, open_figure: OpenFigure) -> FigurePlaceholder | ExampleFigure:
    path = f"{posixpath.dirname(result.folder)}/{image.folder}/{image.file}"
    if path in result.figures:
        return FigurePlaceholder(result.figures.index(path))
    try:
        return ExampleFigure(image.folder, open_figure(path))
    except Refusal as refusal:
        raise Refusal(f"{path}: is in a prompt, but cannot be used. {_IMPORT_AGAIN}") from refusal


def _in_paragraphs(parts: Sequence[str | EntryImage]) -> list[str | CaptionedImage]:
    pieces: list[str | CaptionedImage] = []
    for part in parts:
        if pieces:
            pieces.append("\n\n")
        pieces.append(part if isinstance(part, str) else CaptionedImage(f"[figure {part.folder}/{part.file}]"))
    return pieces
