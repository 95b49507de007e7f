"""Turns a local copy of QCalEval into task results that carry its prompts, labels and tolerances."""

import posixpath
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec

from qverdict.errors import Refusal, listed
from qverdict.files import decode_text
from qverdict.importers.folders import encode_result, figure_name, result_folder, staged
from qverdict.importers.qcaleval_files import CONFIG_FILE, Copy, find_copy, image_bytes, read_rows, tolerances_by_type
from qverdict.protocol.qcaleval import FITS, IN_CONTEXT, OUTCOMES, assessment_in, classification_in, json_in, status_in
from qverdict.protocol.questions import QUESTIONS
from qverdict.targets import plot_target
from qverdict.task_results.qcaleval import CHIP, CREDIT, ENTRY_FILE, TASK, AnswerKey, Entry, Shown, Tolerance
from qverdict.task_results.records import RESULT_FILE, Label, TaskResult
from qverdict.task_results.selection import load_results
from qverdict.wording import counted
from qverdict.workspace import Workspace

_Text = Annotated[str, msgspec.Meta(min_length=1)]


class _Row(msgspec.Struct, kw_only=True):
    id: _Text
    experiment_type: str
    images: Annotated[list[str | dict[str, Any]], msgspec.Meta(min_length=1)]
    image_ids: list[str] = []
    q1_prompt: _Text
    q2_prompt: _Text
    q3_prompt: _Text
    q4_prompt: _Text
    q5_prompt: _Text
    q6_prompt: _Text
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
    image_ids: dict[str, Shown]
    entry: Entry

    @property
    def label(self) -> Label:
        key = self.entry.key
        outcome, fit = OUTCOMES.get(key.classification or ""), FITS.get(key.assessment or "")
        return Label(status=key.status, outcome=outcome, fit=fit, source=CREDIT)


@dataclass
class ImportedBenchmark:
    task: str = TASK
    chip: str = CHIP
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
    present = {result.id: result for result in load_results(workspace, CHIP, TASK)}
    checked = _check_entries(copy, present, imported.warnings)
    _add_in_context(copy, checked, imported.warnings)
    texts = {name: _text_files(name, entry, present.get(name)) for name, entry in checked.items()}

    for row, table, where in read_rows(copy.test, _Row):
        entry = checked[row.id]
        files = dict(zip(entry.figures, (image_bytes(cell, table, where) for cell in row.images), strict=True))
        place = workspace.root / entry.folder
        changed = {n: data for n, data in (files | texts[row.id]).items() if not _holds(place / n, data)}
        if changed:
            with staged(workspace.root, entry.folder) as scratch:
                for name, data in changed.items():
                    (scratch / name).write_bytes(data)
        imported.entries += 1
        imported.written += bool(changed)
        imported.in_context += bool(entry.entry.in_context)
    if kept := [n for n, entry in checked.items() if n in present and present[n].label not in (None, entry.label)]:
        imported.warnings.append(
            f"The labels of {listed(kept)} differ from the benchmark's, and were kept. Its score uses its own."
        )
    return imported


def _check_entries(copy: Copy, present: dict[str, TaskResult], warnings: list[str]) -> dict[str, _Checked]:
    configured = tolerances_by_type(copy.config) if copy.config else None
    checked: dict[str, _Checked] = {}
    targets = set()
    for row, table, where in read_rows(copy.test, _Row):
        if plot_target(row.id) in targets:
            raise Refusal(f"{where}: an earlier row has the id {row.id} too. Keep one.")
        targets.add(plot_target(row.id))
        folder = present[row.id].folder if row.id in present else result_folder(CHIP, TASK, row.id)
        figures = [
            figure_name(number, image_bytes(cell, table, where), f"{where}: image {number}")
            for number, cell in enumerate(row.images, 1)
        ]
        shown = [Shown(posixpath.basename(folder), name) for name in figures]
        tolerances = _column_tolerances(row, where) if configured is None else configured.get(row.experiment_type, {})
        prompts = {question: getattr(row, f"q{number}_prompt") for number, question in enumerate(QUESTIONS, 1)}
        entry = Entry(prompts=prompts, key=_answer_key(row, tolerances))
        checked[row.id] = _Checked(folder, figures, dict(zip(row.image_ids, shown, strict=False)), entry)
    if not checked:
        raise Refusal(f"{copy.test[0]}: has no rows. Download it again.")
    if configured is None:
        warnings.append(f"There is no {CONFIG_FILE}, which the judge reads, so tolerances are from `q5_scoring`.")
    warnings += [
        f"By the benchmark's rules, no answer can score on {question} of {listed(names)}."
        for question in ("Q2", "Q4", "Q5", "Q6")
        if (names := [name for name, entry in checked.items() if not _can_score(entry.entry.key)[question]])
    ]
    return checked


def _can_score(key: AnswerKey) -> dict[str, object]:
    fields = key.parameters.keys() & key.tolerances.keys()
    return {"Q2": key.classification, "Q4": key.assessment, "Q5": fields, "Q6": key.status}


def _answer_key(row: _Row, tolerances: dict[str, Tolerance]) -> AnswerKey:
    parameters = json_in(row.q5_answer)
    return AnswerKey(
        experiment_type=row.experiment_type,
        classification=classification_in(row.q2_answer),
        assessment=assessment_in(row.q4_answer),
        status=status_in(row.q6_answer),
        parameters=parameters if isinstance(parameters, dict) else {},
        tolerances=tolerances,
    )


def _column_tolerances(row: _Row, where: str) -> dict[str, Tolerance]:
    cell = row.q5_scoring or {}
    try:
        return msgspec.convert(msgspec.json.decode(cell) if isinstance(cell, str) else cell, dict[str, Tolerance])
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{where}: `q5_scoring` cannot be read ({error}). Put {CONFIG_FILE} beside the file.") from error


def _add_in_context(copy: Copy, checked: dict[str, _Checked], warnings: list[str]) -> None:
    anywhere = {name: shown for entry in checked.values() for name, shown in entry.image_ids.items()}
    unusable = []
    for row, _, _ in read_rows(copy.fewshot, _FewshotRow):
        entry = checked.get(row.source_id)
        prompts = entry and _in_context_prompts(row, anywhere | entry.image_ids)
        judged = entry and Shown(posixpath.basename(entry.folder), entry.figures[-1])
        if entry and prompts and all(judged in parts for parts in prompts.values()):
            entry.entry = msgspec.structs.replace(entry.entry, in_context=prompts)
        else:
            unusable.append(row.source_id)
    if unusable:
        warnings.append(f"The in-context prompts of {listed(unusable)} do not match the test split's images: left out.")


def _in_context_prompts(row: _FewshotRow, images: dict[str, Shown]) -> dict[str, list[str | Shown]] | None:
    """Each `<image>` takes the next id, counting on across the three prompts."""
    ids, prompts = iter(row.image_ids), {}
    for question, text in zip(IN_CONTEXT, (row.q3_prompt, row.q5_prompt, row.q6_prompt), strict=True):
        parts: list[str | Shown] = []
        for position, piece in enumerate(text.split("<image>")):
            if position:
                if not (image := images.get(next(ids, ""))):
                    return None
                parts.append(image)
            parts += [piece.strip()] if piece.strip() else []
        prompts[question] = parts
    return prompts


def _text_files(name: str, checked: _Checked, present: TaskResult | None) -> dict[str, bytes]:
    where = f"The entry {name[:200]}"
    try:
        files = {ENTRY_FILE: msgspec.json.format(msgspec.json.encode(checked.entry)) + b"\n"}
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{where}: its `q5_answer` cannot be stored ({error}). Mend it.") from error
    decode_text(files[ENTRY_FILE], where)
    # The lab may have added to a result.json, so it stays unless the entry now has other figures.
    if not present or present.figures != [f"{checked.folder}/{figure}" for figure in checked.figures]:
        record = {"id": name, "task": TASK, "chip": CHIP, "target": plot_target(name), "figures": checked.figures}
        files[RESULT_FILE] = encode_result({**record, "label": (present and present.label) or checked.label}, where)
    return files


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.read_bytes() == data
