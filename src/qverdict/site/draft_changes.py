"""What a draft changes, file by file, as its page shows it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from qverdict.core.errors import Refusal
from qverdict.core.files import decode_text
from qverdict.knowledge.drafts import Draft
from qverdict.knowledge.task_folders import ListedFile, TaskFolder, is_knowledge, is_same_file
from qverdict.questions.prompts import Templates, question_of
from qverdict.questions.table import QUESTIONS
from qverdict.reports.prompt_diff import Span, word_diff

_LINES_AROUND = 3


@dataclass(frozen=True)
class FileChange:
    """How a draft changes one file, or a task's whole folder."""

    subject: str  # a task, or a question
    path: str
    kind: Literal["added", "edited", "removed", "moved"]
    note: str = ""
    spans: list[Span] = field(default_factory=list)
    pictures: dict[str, bytes] = field(default_factory=dict)  # "Before" and "After"


def changes_of(draft: Draft) -> Iterator[FileChange]:
    yield from _template_changes(draft)
    for task in draft.changed_tasks:
        old, new = draft.base.folders.get(task), draft.source.folders.get(task)
        if new:
            yield from _task_changes(old, new)
        elif old:
            note = f"The whole task goes. A figure of {task} is then judged with no knowledge of it."
            yield FileChange(task, old.path, "removed", note)


def _template_changes(draft: Draft) -> Iterator[FileChange]:
    """Against the built-in template, wherever one side has none of its own."""
    if not draft.changes_templates:
        return
    sides = draft.base.templates, draft.source.templates
    old, new = map(Templates, sides)
    old_files, new_files = ({question_of(name): name for name in side} for side in sides)
    for question, asked in QUESTIONS.items():
        before, after = old_files.get(question), new_files.get(question)
        if before != after or old.text_of(question) != new.text_of(question):
            note = "" if before and after else f"It {'replaces' if after else 'goes back to'} the built-in wording."
            spans = _around_changes(word_diff(old.text_of(question), new.text_of(question)))
            kind = _kind(before, after)
            yield FileChange(f"The {asked.title} question", f"prompts/{after or before}", kind, note, spans)


def _task_changes(old: TaskFolder | None, new: TaskFolder) -> Iterator[FileChange]:
    if old and old.path != new.path:
        yield FileChange(new.name, new.path, "moved", f"It was in {old.path}.")
    old_files = old.listing if old else {}
    for path in sorted(old_files | new.listing, key=lambda path: (path.count("/"), path)):
        before, after = old_files.get(path), new.listing.get(path)
        if before and after and is_same_file(path, before, after):
            continue
        kind = _kind(before, after)
        if path.lower().endswith(".md"):
            spans = _around_changes(word_diff(_text(before, path), _text(after, path)))
            yield FileChange(new.name, path, kind, spans=spans)
        else:
            sides = {"Before": before, "After": after}
            pictures = {side: file.read() for side, file in sides.items() if file and is_knowledge(path, file)}
            yield FileChange(new.name, path, kind, pictures=pictures)


def _kind(before: object, after: object) -> Literal["added", "edited", "removed"]:
    return "edited" if before and after else "added" if after else "removed"


def _text(file: ListedFile | None, path: str) -> str:
    # A draft may be the mending of a shared file that is not text.
    with suppress(Refusal):
        return decode_text(file.read(), path) if file else ""
    return ""


def _around_changes(spans: list[Span]) -> list[Span]:
    """Leaves out the unchanged lines that are far from any change."""
    shortened = []
    for at, span in enumerate(spans):
        lines = span.text.split("\n")
        head, tail = lines[: _LINES_AROUND + 1] if at else [], lines[-_LINES_AROUND - 1 :] if spans[at + 1 :] else []
        is_long = span.kind == "same" and len(lines) > len(head) + len(tail) + 2
        shortened.append(Span("same", "\n".join([*head, "⋯", *tail])) if is_long else span)
    return shortened
