"""Writes what the editor is shown: task.md, and the judge's mistakes by what it confused with what."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from qverdict.core.units import is_number
from qverdict.core.vocabulary import SUCCESS
from qverdict.improving.editor_replies import MOST_DOUBTS
from qverdict.improving.edits import TaskFile
from qverdict.improving.rounds import Brief, Climb, Ruling
from qverdict.records.run import Subject
from qverdict.records.search import as_diff
from qverdict.records.task_result import Figure

_TEMPLATE = Path(__file__).with_name("editor_prompt.j2")
_FIGURE_MARK = "\0"
_LONGEST_REMARK, _MOST_OTHER_NOTES, _MOST_VALUES = 500, 12, 8
# So that the calls of one round differ in more than their figures, even at temperature 0.
_ANGLES = (
    "Deal with every group of mistakes that has a clear cause.",
    "Look for the line that the reviewers draw between the confused statuses, and put each threshold exactly there.",
    "Make the smallest edit that removes the costliest mistakes.",
    "Start from the reviewers' notes, and say which status wins where two could apply.",
)


@dataclass(frozen=True)
class StudiedFigure:
    """A figure that the editor may be shown, with what reviewers wrote of it."""

    subject: Subject
    label: str
    notes: list[str]


@dataclass(frozen=True)
class EditorPrompt:
    """One prompt of the editor, and whose figures and notes are in it."""

    parts: list[str | Figure]
    numbered: list[str]  # the figures' keys, from Figure 1 on
    quoted: list[str]  # the keys of the others whose notes it has


def editor_prompt(
    file: TaskFile, figures: Mapping[str, StudiedFigure], climb: Climb, brief: Brief, rejected: str | None
) -> EditorPrompt:
    """`rejected` is what was wrong with the reply to the same brief."""
    parent, rulings = brief.parent, brief.parent.rulings
    titled = {_title(*confused, len(keys)): keys for confused, keys in climb.mistakes(parent).items()}
    titled["Judged rightly, for comparison"] = [key for key in brief.shown if rulings[key].is_right]
    groups, numbered, quoted = [], list[str](), list[str]()
    for title, keys in titled.items():
        shown = [key for key in brief.shown if key in keys]
        noted = {_remark(note): key for key in keys if key not in shown for note in figures[key].notes}
        notes = list(noted)[:_MOST_OTHER_NOTES]
        cases = [
            {"number": number, "label": figures[key].label, "lines": list(_lines(figures[key], rulings[key]))}
            for number, key in enumerate(shown, len(numbered) + 1)
        ]
        groups += [{"title": title, "cases": cases, "other_notes": notes}] if keys else []
        numbered += shown
        quoted += map(noted.__getitem__, notes)

    text, reference = parent.proposal.text.rstrip("\n"), file.load(parent.proposal.text).knowledge.reference
    template = jinja2.Template(_TEMPLATE.read_text("utf-8"), trim_blocks=True, undefined=jinja2.StrictUndefined)
    rendered = template.render(
        task=file.shared.knowledge.task,
        total=len(figures),
        right=climb.standing(parent).right,
        text=text,
        fence="`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`{3,}", text))]),
        guidance=reference.guidance,
        statuses=reference.statuses,
        ranges=list(_fitted_ranges([figure for key, figure in figures.items() if key not in climb.doubted])),
        groups=groups,
        earlier=[
            {
                "standing": climb.standing(v),
                "diff": as_diff(*file.changed_lines(v.proposal.text)),
                "is_parent": v is parent,
            }
            for v in climb.versions[1:]
            if v.rulings
        ],
        angle=_ANGLES[brief.turn % len(_ANGLES)],
        rejected=rejected and _remark(rejected),
        most_doubts=MOST_DOUBTS,
        figure=_FIGURE_MARK,
    )
    first, *texts = rendered.split(_FIGURE_MARK)
    rest = (part for key, after in zip(numbered, texts, strict=True) for part in (figures[key].subject.figure, after))
    return EditorPrompt([first, *rest], numbered, quoted)


def least_exchange(file: TaskFile, figure: Figure) -> list[str | Figure]:
    """About what the editor's window must hold: the instructions, task.md, one figure, and task.md as its reply."""
    return [_TEMPLATE.read_text("utf-8"), file.text, figure, file.text]


def _title(label: str, said: str, count: int) -> str:
    return f"Labelled {label}, judged {said}: {count} in all" + (" (false accepts)" if said == SUCCESS else "")


def _lines(figure: StudiedFigure, ruling: Ruling) -> Iterator[str]:
    yield f"Measured: {_remark(figure.subject.context)}"
    if fitted := list(figure.subject.fitted.items())[:_MOST_VALUES]:
        yield f"Fitted: {_remark('; '.join(f'{name} {value}' for name, value in fitted))}"
    yield f"The judge said {ruling.status}. {_remark(ruling.reason)}".strip()
    yield from (f"A reviewer wrote: {_remark(note)}" for note in figure.notes)


def _fitted_ranges(figures: Sequence[StudiedFigure]) -> Iterator[str]:
    """Where a lab's threshold lies shows better in all of the numbers than in a few figures."""
    values: dict[tuple[str, str], dict[str, list[float]]] = {}
    for figure in figures:
        for name, quantity in figure.subject.fitted.items():
            if is_number(quantity.value):
                values.setdefault((name, quantity.unit), {}).setdefault(figure.label, []).append(quantity.value)
    for (name, unit), by_label in list(values.items())[:_MOST_VALUES]:
        spans = "; ".join(f"{label} {min(found):.5g} to {max(found):.5g}" for label, found in by_label.items())
        yield _remark(f"{name}{f' ({unit})' if unit else ''}: {spans}")


def _remark(text: str) -> str:
    """Someone's words on one line, so that they cannot pass for a part of the prompt."""
    return " ".join(text.replace(_FIGURE_MARK, "").split())[:_LONGEST_REMARK]
