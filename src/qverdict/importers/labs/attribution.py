"""Says which of an experiment's figures show which of its targets, by their names."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from qverdict.core.targets import Target
from qverdict.results.adding.target_names import TargetFinder

_PART_OF_A_QUBIT = re.compile(r"[._](?:resonator|xy|z)$")
_PAIR = re.compile(r"(?:coupler_)?([qQ][A-Za-z]?[0-9]+)_([qQ][A-Za-z]?[0-9]+)")


@dataclass
class TargetFigures:
    """The names of one target's figures, each list in the order in which they were given."""

    title: str  # the lab's name for the target, if the experiment has one
    target: Target | None
    own: list[str] = field(default_factory=list)
    shared: list[str] = field(default_factory=list)  # with the other targets


def target_named(name: str) -> Target:
    """The target of a lab's name for a qubit, a part of one or a pair."""
    if pair := _PAIR.fullmatch(name):
        name = f"{pair[1]}-{pair[2]}"
    return Target.parse(_PART_OF_A_QUBIT.sub("", name)) or Target.of_plot(name[:60] or "_")


def attribute(names: Iterable[str], figures: Sequence[str]) -> list[TargetFigures]:
    """A figure that names a target is its own, and any other is of all that the experiment lists."""
    listed: dict[Target, TargetFigures] = {}
    for name in names:
        listed.setdefault(target := target_named(name), TargetFigures(name, target))
    finder, found, unnamed = TargetFinder(listed), dict(listed), []
    for figure in figures:
        if owner := _owner(figure, listed, finder) or _owner_in_a_set(figure, figures, listed):
            found.setdefault(owner, TargetFigures(owner.key, owner)).own.append(figure)
        else:
            unnamed.append(figure)
    for each in listed.values():
        if len(found) == 1:
            each.own = list(figures)
        else:
            each.shared = unnamed
    return [*found.values(), *([TargetFigures("", None, unnamed)] if unnamed and not listed else [])]


def _owner(figure: str, listed: dict[Target, TargetFigures], finder: TargetFinder) -> Target | None:
    named = finder.in_path(figure)
    if named and not named.is_guess and named.target.is_coupling:
        return named.target
    # The longest, since `q1` is also in `q1-2` and `q1_b`.
    spelled = [
        each.title for each in listed.values() if re.search(rf"(?<![^\W_]){re.escape(each.title)}(?![^\W_])", figure)
    ]
    longest = max(spelled, key=len, default="")
    if longest and all(title in longest for title in spelled) and not (named and longest.isdecimal()):
        return target_named(longest)
    return named.target if named and not named.is_guess else None


def _owner_in_a_set(figure: str, figures: Sequence[str], listed: dict[Target, TargetFigures]) -> Target | None:
    """Of a set with one figure for each target. `Delayq0` says whose it is, and `fig_0` does not."""
    if len(listed) < 2:
        return None
    for target, each in listed.items():
        start = figure.removesuffix(each.title)
        if start != figure and all(start + other.title in figures for other in listed.values()):
            return target
    alike = [other for other in figures if re.sub("[0-9]+", "", other) == re.sub("[0-9]+", "", figure)]
    return Target.of_plot(figure[:60]) if len(alike) == len(listed) else None
