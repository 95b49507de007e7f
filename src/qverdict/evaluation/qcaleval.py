"""Puts QCalEval's own prompts in the place of ours."""

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import msgspec

from qverdict.errors import Refusal
from qverdict.evaluation.preview import Preview
from qverdict.figures import Figure
from qverdict.knowledge.records import Knowledge, Reference, Status
from qverdict.protocol.qcaleval import STATUSES
from qverdict.protocol.questions import QUESTIONS
from qverdict.protocol.slots import ExampleFigure, FigureSlot, Prompt, PromptSet
from qverdict.store.records import Plan
from qverdict.task_results.qcaleval import CREDIT, ENTRY_FILE, TASK, Entry, Shown, read_entry
from qverdict.task_results.records import TaskResult
from qverdict.task_results.selection import NothingSelected, Skipped
from qverdict.vocabulary import ExampleMode

OpenFigures = Callable[[TaskResult], list[Figure] | str]  # the figures, or what is wrong with them

_NO_IN_CONTEXT = "it has no in-context prompts"


def with_own_prompts(plan: Plan, root: Path, results: Sequence[TaskResult], open_figures: OpenFigures) -> Plan:
    """A plan of any other task comes back as it is."""
    if plan.task != TASK:
        return plan
    if plan.settings.prompt != "fixed":
        raise Refusal(f"{TASK} is asked with its own prompts, unchanged. Use --prompt fixed.")
    folder, mode = posixpath.dirname(results[0].folder), plan.settings.examples
    opened = {figure.path: figure for subject in plan.subjects for figure in subject.figures}

    @cache
    def figure_at(path: str) -> Figure:
        found = [opened[path]] if path in opened else open_figures(replace(results[0], folder=folder, figures=[path]))
        if isinstance(found, str):
            raise Refusal(f"{path}: is in a prompt, but cannot be used. Run `qverdict import qcaleval` again.")
        return found[0]

    def slot(part: str | Shown, result: TaskResult) -> str | FigureSlot | ExampleFigure:
        if isinstance(part, str):
            return part
        path = f"{folder}/{part.folder}/{part.file}"
        if path in result.figures:
            return FigureSlot(result.figures.index(path))
        return ExampleFigure(part.folder, figure_at(path))

    subjects, skipped, prompt_sets = [], list(plan.skipped), list[PromptSet]()
    for subject, result in zip(plan.subjects, results, strict=True):
        entry = read_entry(root, result)
        if mode == "in-context" and not entry.in_context:
            skipped.append(Skipped(result.target, result.id, _NO_IN_CONTEXT))
            continue
        prompts: dict[str, Prompt] = {
            question: [slot(part, result) for part in parts]
            for question, parts in _prompts(entry, result, mode).items()
        }
        if prompts not in prompt_sets:
            prompt_sets.append(prompts)
        own = {"context": "", "prompt_set": prompt_sets.index(prompts), "qcaleval": entry.key, "warnings": []}
        subjects.append(msgspec.structs.replace(subject, figures=list(map(figure_at, result.figures)), **own))
    if not subjects:
        raise NothingSelected(
            f"No chosen entry of {TASK} has in-context prompts. Import a copy that has its fewshot file, or use "
            "--examples zero-shot."
        )
    statuses = [Status(code, "as each entry's own prompt says") for code in STATUSES]
    knowledge = Knowledge(task=TASK, folder=folder, reference=Reference(f"The prompts of {CREDIT}.", statuses, []))
    return msgspec.structs.replace(
        plan, knowledge=knowledge, templates={}, prompt_sets=prompt_sets, subjects=subjects, skipped=skipped
    )


def with_own_preview(preview: Preview, root: Path, result: TaskResult | None, mode: ExampleMode) -> Preview:
    if preview.task != TASK:
        return preview
    if not result:
        raise Refusal(f"Each entry of {TASK} has its own prompts. Name one with --target ID.")
    prompts = _prompts(read_entry(root, result), result, mode)
    texts = {
        question: "\n\n".join(
            part if isinstance(part, str) else f"[figure {part.folder}/{part.file}]" for part in parts
        )
        for question, parts in prompts.items()
    }
    shown = {part.folder for parts in prompts.values() for part in parts if isinstance(part, Shown)}
    examples = len(shown) - 1
    return msgspec.structs.replace(
        preview, statuses=STATUSES, example_count=examples, examples_used=examples, prompts=texts
    )


def _prompts(entry: Entry, result: TaskResult, mode: ExampleMode) -> dict[str, list[str | Shown]]:
    images = [
        Shown(posixpath.basename(result.folder), path.removeprefix(f"{result.folder}/")) for path in result.figures
    ]
    prompts: dict[str, list[str | Shown]] = {question: [*images, text] for question, text in entry.prompts.items()}
    prompts |= entry.in_context if mode == "in-context" else {}
    if prompts.keys() != set(QUESTIONS) or not all(images[-1] in parts for parts in prompts.values()):
        raise Refusal(
            f"{result.folder}/{ENTRY_FILE}: does not hold six prompts that show the figure. "
            "Run `qverdict import qcaleval` again."
        )
    return prompts
