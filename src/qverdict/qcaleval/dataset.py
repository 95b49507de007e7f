"""`import qcaleval`: turns a local copy of the data set, in Parquet or JSON, into task results."""

import posixpath
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import msgspec

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import json_file_bytes, read_text
from qverdict.core.layout import RESULT_FILE
from qverdict.core.targets import Target
from qverdict.core.validation import NonEmptyText
from qverdict.core.wording import counted, listed
from qverdict.qcaleval import CREDIT, QCALEVAL_CHIP, QCALEVAL_TASK
from qverdict.qcaleval.entries import ENTRY_FILE, BenchmarkEntry, EntryImage
from qverdict.qcaleval.scoring_rules import (
    FITS,
    IN_CONTEXT,
    OUTCOMES,
    assessment_in,
    classification_in,
    json_in,
    status_in,
)
from qverdict.qcaleval.splits import SplitSize, image_bytes, read_rows
from qverdict.questions.table import QUESTIONS
from qverdict.records.run import AnswerKey, FieldTolerance
from qverdict.records.task_result import Label, TaskResult
from qverdict.results.result_files import ResultFiles
from qverdict.results.result_folders import encode_result, figure_name, result_folder, staged
from qverdict.results.result_index import load_results
from qverdict.workspace.checkout import Workspace

EXPERIMENTS_FILE = "experiment_config.json"
_TABLE_SUFFIXES = (".parquet", ".jsonl", ".json")


class ExperimentFamily(msgspec.Struct):
    """The statuses and tolerances of one kind of experiment in QCalEval's configuration."""

    q6_status_mapping: dict[str, Any] = {}
    q5_scoring: dict[str, FieldTolerance] = {}


@dataclass(frozen=True)
class DatasetCopy:
    """The files of a local copy of QCalEval."""

    test: list[Path]
    fewshot: list[Path]
    config: Path | None


def find_copy(path: Path) -> DatasetCopy:
    """Finds the data set's files. `path` is the data set's folder, or the file of its test split."""
    if not path.exists():
        raise Refusal(f"{path}: does not exist. Name the folder that holds your copy of QCalEval.")
    top = path if path.is_dir() else path.parent
    # Hugging Face keeps splits in data/, and the other files above it.
    folders = [top, top / "data", *([top.resolve().parent] if top.resolve().name == "data" else [])]
    files = [file for folder in folders for file in sorted(folder.glob("*")) if file.is_file()]

    def split(name: str) -> list[Path]:
        """The files of a split, in one format only, so that a converted copy is not read twice."""
        named = [file for file in files if file.name.lower().startswith(name)]
        found = ([file for file in named if file.suffix.lower() == suffix] for suffix in _TABLE_SUFFIXES)
        return next(filter(None, found), [])

    test = split("test") if path.is_dir() else [path]
    if not test:
        held = f", only {listed(file.name for file in files)}" if files else ""
        raise Refusal(f"{path}: holds no test*.parquet or test*.jsonl{held}. Name the file of the test split.")
    return DatasetCopy(test, split("fewshot"), next((file for file in files if file.name == EXPERIMENTS_FILE), None))


def tolerances_by_type(config: Path) -> dict[str, dict[str, FieldTolerance]]:
    try:
        families = msgspec.json.decode(read_text(config, str(config)), type=dict[str, ExperimentFamily])
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{config}: is not QCalEval's configuration ({error}). Download it again.") from error
    return {kind: family.q5_scoring for family in families.values() for kind in family.q6_status_mapping}


class _Row(msgspec.Struct, kw_only=True):
    id: NonEmptyText
    experiment_type: str
    images: Annotated[list[str | dict[str, Any]], msgspec.Meta(min_length=1)]
    image_ids: list[str] = []
    q1_prompt: NonEmptyText
    q2_prompt: NonEmptyText
    q3_prompt: NonEmptyText
    q4_prompt: NonEmptyText
    q5_prompt: NonEmptyText
    q6_prompt: NonEmptyText
    q2_answer: str
    q4_answer: str
    q5_answer: str
    q6_answer: str
    q5_scoring: Any = None


class _FewshotRow(msgspec.Struct):
    source_id: str
    image_ids: list[str]
    q3_prompt: str
    q5_prompt: str
    q6_prompt: str


@dataclass
class _Checked:
    folder: str
    figures: list[str]
    image_ids: dict[str, EntryImage]
    entry: BenchmarkEntry

    @property
    def label(self) -> Label:
        key = self.entry.key
        outcome, fit = OUTCOMES.get(key.classification or ""), FITS.get(key.assessment or "")
        return Label(status=key.status, outcome=outcome, fit=fit, source=CREDIT)


@dataclass
class ImportedBenchmark:
    """What `import qcaleval` did."""

    task: str = QCALEVAL_TASK
    chip: str = QCALEVAL_CHIP
    credit: str = CREDIT
    entries: int = 0
    written: int = 0  # new, or changed since the last import
    in_context: int = 0
    warnings: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return (
            f"Imported {counted(self.written, 'result')} of {self.credit}; "
            f"{self.entries - self.written:,} already there. {self.in_context:,} with in-context prompts.\n"
            f"Next: qverdict evaluate {self.task}"
        )


def import_qcaleval(workspace: Workspace, path: Path) -> ImportedBenchmark:
    """Reads the copy twice, so that it is checked whole before a file is written, and is never all in memory."""
    copy, imported = find_copy(path), ImportedBenchmark()
    present = {result.id: result for result in load_results(ResultFiles(workspace), QCALEVAL_CHIP, QCALEVAL_TASK)}
    checked = _check_entries(copy, present, imported.warnings)
    _add_in_context(copy, checked, imported.warnings)
    texts = {name: _text_files(name, entry, present.get(name)) for name, entry in checked.items()}

    for row, table, where in read_rows(copy.test, _Row):
        entry = checked[row.id]
        images = zip(entry.figures, (image_bytes(cell, table, where) for cell in row.images), strict=True)
        imported.entries += 1
        imported.written += _write_changed(workspace.root, entry.folder, chain(images, texts[row.id].items()))
        imported.in_context += bool(entry.entry.in_context)
    if kept := [n for n, entry in checked.items() if n in present and present[n].label not in (None, entry.label)]:
        imported.warnings.append(
            f"The labels of {listed(kept)} differ from the benchmark's, and were kept. Its score uses its own."
        )
    return imported


def _check_entries(copy: DatasetCopy, present: dict[str, TaskResult], warnings: list[str]) -> dict[str, _Checked]:
    configured = tolerances_by_type(copy.config) if copy.config else None
    checked: dict[str, _Checked] = {}
    targets = set()
    # A parsed answer can be far larger than its text, and tolerances are stored with every entry.
    text, stored = _text_size(), _text_size()
    images = SplitSize(limits.QCALEVAL_IMAGES, f"{limits.QCALEVAL_IMAGES:,} images")
    image_size = SplitSize.of_bytes(limits.QCALEVAL_SPLIT_BYTES, "of images")
    for row, table, where in read_rows(copy.test, _Row):
        _count_text(msgspec.structs.replace(row, images=[]), text, where)
        images.add(len(row.images), where)
        if Target.of_plot(row.id) in targets:
            raise Refusal(f"{where}: an earlier row has the id {row.id[:200]} too. Keep one.")
        targets.add(Target.of_plot(row.id))
        folder = present[row.id].folder if row.id in present else result_folder(QCALEVAL_CHIP, QCALEVAL_TASK, row.id)
        figures = []
        for number, cell in enumerate(row.images, 1):
            data = image_bytes(cell, table, where)
            image_size.add(len(data), where)
            figures.append(figure_name(number, data, f"{where}: image {number}"))
        shown = [EntryImage(posixpath.basename(folder), name) for name in figures]
        tolerances = _column_tolerances(row, where) if configured is None else configured.get(row.experiment_type, {})
        prompts = {question: getattr(row, f"q{number}_prompt") for number, question in enumerate(QUESTIONS, 1)}
        entry = BenchmarkEntry(prompts=prompts, key=_answer_key(row, tolerances))
        stored.add(len(_entry_file(entry, where)), where)
        checked[row.id] = _Checked(folder, figures, dict(zip(row.image_ids, shown, strict=False)), entry)
    if not checked:
        raise Refusal(f"{copy.test[0]}: has no rows. Download it again.")
    if configured is None:
        warnings.append(f"There is no {EXPERIMENTS_FILE}, which the judge reads, so tolerances are from `q5_scoring`.")
    warnings += [
        f"By the benchmark's rules, no answer can score on {question} of {listed(names)}."
        for question in ("Q2", "Q4", "Q5", "Q6")
        if (names := [name for name, entry in checked.items() if not _can_score(entry.entry.key)[question]])
    ]
    return checked


def _text_size() -> SplitSize:
    return SplitSize.of_bytes(limits.QCALEVAL_TEXT_BYTES, "of text")


def _count_text(row: msgspec.Struct, total: SplitSize, where: str) -> None:
    try:
        size = _characters(msgspec.structs.astuple(row))
    except RecursionError as error:
        raise Refusal(f"{where}: `q5_scoring` is nested too deeply. Remove that column.") from error
    _check_entry_size(size, where)
    total.add(size, where)


def _characters(value: object) -> int:
    """Counted in place, since encoding a long text would take several times its size."""
    if isinstance(value, dict | list | tuple):
        return 1 + sum(map(_characters, value.items() if isinstance(value, dict) else value))
    return 1 + len(value) if isinstance(value, str | bytes) else 1


def _check_entry_size(size: int, where: str) -> None:
    if size > limits.TEXT_FILE_BYTES:
        raise Refusal(f"{where}: its text is over the limit of {limits.megabytes(limits.TEXT_FILE_BYTES)}. Shorten it.")


def _can_score(key: AnswerKey) -> dict[str, object]:
    fields = key.parameters.keys() & key.tolerances.keys()
    return {"Q2": key.classification, "Q4": key.assessment, "Q5": fields, "Q6": key.status}


def _answer_key(row: _Row, tolerances: dict[str, FieldTolerance]) -> AnswerKey:
    parameters = json_in(row.q5_answer)
    return AnswerKey(
        experiment_type=row.experiment_type,
        classification=classification_in(row.q2_answer),
        assessment=assessment_in(row.q4_answer),
        status=status_in(row.q6_answer),
        parameters=parameters if isinstance(parameters, dict) else {},
        tolerances=tolerances,
    )


def _column_tolerances(row: _Row, where: str) -> dict[str, FieldTolerance]:
    cell = row.q5_scoring or {}
    try:
        return msgspec.convert(msgspec.json.decode(cell) if isinstance(cell, str) else cell, dict[str, FieldTolerance])
    except (ValueError, RecursionError) as error:
        raise Refusal(
            f"{where}: `q5_scoring` cannot be read ({error}). Put {EXPERIMENTS_FILE} beside the file."
        ) from error


def _add_in_context(copy: DatasetCopy, checked: dict[str, _Checked], warnings: list[str]) -> None:
    anywhere = {name: shown for entry in checked.values() for name, shown in entry.image_ids.items()}
    unusable, text = [], _text_size()
    for row, _, where in read_rows(copy.fewshot, _FewshotRow):
        _count_text(row, text, where)
        entry = checked.get(row.source_id)
        prompts = entry and _in_context_prompts(row, ChainMap(entry.image_ids, anywhere))
        judged = entry and EntryImage(posixpath.basename(entry.folder), entry.figures[-1])
        if entry and prompts and all(judged in parts for parts in prompts.values()):
            entry.entry = msgspec.structs.replace(entry.entry, in_context=prompts)
        else:
            unusable.append(row.source_id)
    if unusable:
        warnings.append(f"The in-context prompts of {listed(unusable)} do not match the test split's images: left out.")


def _in_context_prompts(row: _FewshotRow, images: Mapping[str, EntryImage]) -> dict[str, list[str | EntryImage]] | None:
    """A few-shot row's prompts. Each `<image>` takes the next id, counting on across the three prompts."""
    ids, prompts = iter(row.image_ids), {}
    for question, text in zip(IN_CONTEXT, (row.q3_prompt, row.q5_prompt, row.q6_prompt), strict=True):
        parts: list[str | EntryImage] = []
        for position, piece in enumerate(text.split("<image>")):
            if position:
                if not (image := images.get(next(ids, ""))):
                    return None
                parts.append(image)
            parts += [piece.strip()] if piece.strip() else []
        prompts[question] = parts
    return prompts


def _entry_file(entry: BenchmarkEntry, where: str) -> bytes:
    try:
        data = json_file_bytes(entry)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{where}: its `q5_answer` cannot be stored ({error}). Mend it.") from error
    _check_entry_size(len(data), where)
    return data


def _text_files(name: str, checked: _Checked, present: TaskResult | None) -> dict[str, bytes]:
    where = f"The entry {name[:200]}"
    files = {ENTRY_FILE: _entry_file(checked.entry, where)}
    # The lab may have added to a result.json, so it stays unless the entry now has other figures.
    if not present or present.figures != [f"{checked.folder}/{figure}" for figure in checked.figures]:
        record = {
            "id": name,
            "task": QCALEVAL_TASK,
            "chip": QCALEVAL_CHIP,
            "target": Target.of_plot(name).key,
            "figures": checked.figures,
        }
        files[RESULT_FILE] = encode_result({**record, "label": (present and present.label) or checked.label}, where)
    return files


def _write_changed(root: Path, folder: str, files: Iterator[tuple[str, bytes]]) -> bool:
    """Holds one file in memory at a time. Returns whether any was new or had changed."""
    changed = ((name, data) for name, data in files if not _holds(root / folder / name, data))
    if not (first := next(changed, None)):
        return False
    with staged(root, folder) as scratch:
        for name, data in chain([first], changed):
            (scratch / name).write_bytes(data)
    return True


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.read_bytes() == data
