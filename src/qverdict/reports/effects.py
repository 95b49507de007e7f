"""What a change did to one figure. A difference counts only if it repeats, and a missing answer is no evidence."""

from collections.abc import Mapping, Sequence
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
    """The changes to one figure that held."""

    by_field: dict[str, Effect]  # the status, outcome, fit and each parameter, where labelled
    is_newly_accepted: bool

    @property
    def overall(self) -> Effect | None:
        """A figure that broke in any way has broken."""
        effects = self.by_field.values()
        return "broke" if "broke" in effects else next(iter(effects), None)


def row_effect(are_right: Mapping[str, Marks], are_accepted: Marks | None, *, may_be_fixed: bool) -> RowEffect:
    """`are_accepted` is for a figure that is not known to be good."""
    effects = {field: effect for field, marks in are_right.items() if (effect := _effect(marks))}
    is_newly_accepted = bool(are_accepted and _is_newly_accepted(are_accepted))
    if is_newly_accepted and "status" in are_right and are_right["status"].a[0]:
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
