"""What a change did to one figure. A difference counts only if it repeats, and a missing answer is no evidence."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

Effect = Literal["fixed", "broke"]


@dataclass(frozen=True)
class Marks:
    """A yes or no for each answer to one question on both sides: the first, then any rechecks. None is missing."""

    a: Sequence[bool | None]
    b: Sequence[bool | None]

    @property
    def first_answers_differ(self) -> bool:
        return {self.a[0], self.b[0]} == {True, False}

    def filled(self, *, a: bool, b: bool) -> "Marks":
        """With these in place of the missing ones."""
        return Marks([a if mark is None else mark for mark in self.a], [b if mark is None else mark for mark in self.b])


class RowEffect(msgspec.Struct, frozen=True):
    """The changes to one figure that repeated."""

    by_field: dict[str, Effect]  # the status, outcome, fit and each parameter, where labelled
    is_newly_accepted: bool

    @property
    def is_any(self) -> bool:
        return bool(self.by_field) or self.is_newly_accepted

    @property
    def overall(self) -> Effect | None:
        """A figure that broke in any way has broken."""
        effects = self.by_field.values()
        return "broke" if "broke" in effects else next(iter(effects), None)


@dataclass(frozen=True)
class FigureMarks:
    """All of one figure's marks."""

    are_right: Mapping[str, Marks]  # by field
    are_accepted: Marks | None  # None for a figure that is known to be good

    @property
    def could_be_fixed(self) -> bool:
        return any(marks.first_answers_differ and marks.b[0] for marks in self.are_right.values())

    @property
    def is_accepted_at_first(self) -> bool:
        """Whether B's first answer accepts it, and A's does not."""
        return bool(self.are_accepted and self.are_accepted.first_answers_differ and self.are_accepted.b[0])

    def at_worst(self, is_lacking: Callable[[str], bool]) -> "FigureMarks":
        """With what would most harm B in place of the missing answers of these fields."""
        are_right = {f: m.filled(a=True, b=False) if is_lacking(f) else m for f, m in self.are_right.items()}
        accepted = self.are_accepted
        return FigureMarks(
            are_right, accepted.filled(a=False, b=True) if accepted and is_lacking("status") else accepted
        )

    def effect(self, *, may_be_fixed: bool) -> RowEffect:
        effects = {field: effect for field, marks in self.are_right.items() if (effect := _effect(marks))}
        is_newly_accepted = bool(self.are_accepted and _is_newly_accepted(self.are_accepted))
        if is_newly_accepted and "status" in self.are_right and self.are_right["status"].a[0]:
            effects["status"] = "broke"
        kept = {field: effect for field, effect in effects.items() if may_be_fixed or effect == "broke"}
        return RowEffect(kept, is_newly_accepted)


def _effect(are_right: Marks) -> Effect | None:
    """Every answer of one side must be right, and every answer of the other wrong."""
    sides = set(are_right.a), set(are_right.b)
    if sides == ({True}, {False}):
        return "broke"
    return "fixed" if sides == ({False}, {True}) else None


def _is_newly_accepted(are_accepted: Marks) -> bool:
    """B must accept every time. A may waver once in its rechecks, or its own noise would hide the worst fault."""
    first, *rechecks = are_accepted.a
    return set(are_accepted.b) == {True} and first is False and sum(mark is not False for mark in rechecks) <= 1
