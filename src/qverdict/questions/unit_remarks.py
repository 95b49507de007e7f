"""Finds the unit that an answer gives a bare number somewhere else: in a comment, in another key, or in its prose."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from qverdict.core import units
from qverdict.core.errors import Unreadable
from qverdict.core.numerals import plain_text
from qverdict.records.knowledge import Parameter

_ENTRY = re.compile(r"""["']([^"'\n]{1,80})["']\s*+:\s*+(?:"[^"\n]*+"|'[^'\n]*+'|[-+.\w]*+)""")
_COMMENT = re.compile(r"(?://|#).*")
_WORD = re.compile(
    r"(?P<denial>\b(?:not|from|than)(?: in)? )?(?:(?<![\w.])(?P<number>[0-9]{1,20}(?:\.[0-9]{1,20})?) ?)?"
    r"(?P<word>(?<![^\W\d])[^\W\d_][\w/]*+|[%°])",
    re.IGNORECASE,
)
_BEFORE_A_UNIT = re.compile(r"""(?:\b(?:in|to|units?(?: of| is| are)?)\b|^|[(\[:=#/}`])[ *_"'`]*+$""", re.IGNORECASE)
_OF_AN_AXIS = re.compile(r"axis|sweep|\b[xyz]\b")


def remarked_unit(
    parameter: Parameter, value: float, found: dict[str, Any], text: str, asked: Sequence[Parameter]
) -> str:
    """The unit of a bare value, where the answer gives one. Raises Unreadable where it leaves that in doubt."""
    wanted, names = parameter.unit, {other.name.lower() for other in asked}
    if not wanted:
        return ""
    others = {key.lower(): item for key, item in found.items() if isinstance(item, str) and key.lower() not in names}
    comments, prose = _remarks(plain_text(text), parameter.name.lower(), names)
    keyed = [item for key, item in others.items() if _is_unit_key(key, parameter, names) and _converts(item, wanted)]
    # Nearest first. Only what is said of this very value is sure enough to convert by.
    for given in (keyed, _units_of(value, comments, wanted), _bare_units(comments, wanted)):
        if given:
            return _the_one(given, parameter)
    remarks = [prose, *(item for key, item in others.items() if not _names_another(key, parameter, names))]
    if given := _units_of(value, remarks, wanted):
        return _the_one(given, parameter)
    bare = _bare_units(remarks, wanted)
    of_others = [other.unit for other in asked if other.unit and other.unit != wanted]
    doubts = [unit for unit in bare if not any(_is_same(unit, other) for other in of_others)]
    if doubts and not any(_is_same(unit, wanted) for unit in bare):
        raise Unreadable(f"it leaves in doubt whether {parameter.name} is in {wanted} or in {doubts[0]}")
    return ""


def _remarks(text: str, name: str, names: set[str]) -> tuple[list[str], str]:
    """The comments on a parameter's own line, and all that is on no parameter's line or outside the JSON."""
    comments, prose = [], []
    for line in text.replace("\\mu ", "μ").replace("\\mu", "μ").split("\n"):
        on_line, rest = {key.strip().lower() for key in _ENTRY.findall(line)} & names, _ENTRY.sub(":", line)
        if len(on_line) == 1 and (comment := _COMMENT.search(rest)):
            comments += [comment[0]] * (name in on_line)
            rest = rest[: comment.start()]
        prose.append(rest)
    return comments, "\n".join(prose)


def _is_unit_key(key: str, parameter: Parameter, names: set[str]) -> bool:
    """Whether a key, such as `time_unit`, can give this parameter's unit."""
    is_elsewhere = _names_another(key, parameter, names) or _OF_AN_AXIS.search(key.replace("_", " "))
    return "unit" in key and not is_elsewhere and not re.search("err|uncert|std", key)


def _names_another(key: str, parameter: Parameter, names: set[str]) -> bool:
    return re.sub(r"[\W_]*units?[\W_]*(of[\W_])?", "", key) in names - {parameter.name.lower()}


def _units_of(value: float, remarks: Iterable[str], wanted: str) -> list[str]:
    """The units in which the remarks repeat a value. One that they give converted is in the wanted unit."""
    given = []
    for match in (match for remark in remarks for match in _WORD.finditer(remark)):
        if match["number"] and (converted := _converted(float(match["number"]), match["word"], wanted)) is not None:
            if math.isclose(converted, abs(value)):
                given.append(wanted)
            elif float(match["number"]) == abs(value):
                given.append(match["word"])
    return given


def _bare_units(remarks: Iterable[str], wanted: str) -> list[str]:
    return [
        match["word"]
        for remark in remarks
        for match in _WORD.finditer(remark)
        if not (match["number"] or match["denial"])
        and _converts(match["word"], wanted)
        and _BEFORE_A_UNIT.search(remark[max(0, match.start() - 20) : match.start()])
        and (units.is_known(match["word"]) or re.match(r"\s*+(?:[)\]}.]|$)", remark[match.end() : match.end() + 9]))
    ]


def _the_one(given: list[str], parameter: Parameter) -> str:
    if rival := next((unit for unit in given if not _is_same(unit, given[0])), None):
        raise Unreadable(f"it gives {parameter.name} both in {given[0]} and in {rival}")
    return given[0]


def _converted(value: float, unit: str, into: str) -> float | None:
    # As words, these two are seldom a unit.
    return None if unit in ("second", "min", "a", "A") else units.convert(value, unit, into)


def _converts(unit: str, into: str) -> bool:
    return _converted(1, unit, into) is not None


def _is_same(unit: str, other: str) -> bool:
    return units.convert(1, unit, other) == 1
