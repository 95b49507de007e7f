"""The headings that part a task file, in each generation of the format."""

import re
import unicodedata
from collections.abc import Iterable

INTRO = ""
EXPECTED, FAILURES, PARAMETERS, RECOVERY = "Expected plot", "Common failures", "Parameters to extract", "Recovery"
SECTIONS = {name.lower(): name for name in (EXPECTED, FAILURES, PARAMETERS, RECOVERY)}
# The July 2026 index.md.
_RENAMED = {
    "what it measures": INTRO,
    **dict.fromkeys(("expected result", "expected curve", "expected graph"), EXPECTED),
    **dict.fromkeys(("common failure patterns", "common failure modes"), FAILURES),
    "output parameters": PARAMETERS,
}
_FOR_PEOPLE = (
    "physical principle",
    "evaluation criteria",
    "input parameters",
    "run parameters",
    "tips for improvement",
    "tips",
    "analysis guide",
    "related context",
)
OLDER_SECTIONS = SECTIONS | _RENAMED


def heading_key(heading: str) -> str:
    """A heading's words, without a number, an emoji, an anchor or a translation in brackets."""
    words = re.split(r"[({]", unicodedata.normalize("NFKC", heading).lower())[0]
    return re.sub(r"^[\W\d_]+", "", words).rstrip(": *_#")


def are_older(headings: Iterable[str]) -> bool:
    keys = [heading_key(heading) for heading in headings]
    return sum(key in _RENAMED for key in keys) > sum(key in SECTIONS for key in keys)


def section_keys(headings: Iterable[str]) -> set[str]:
    """Every section that the generation with these headings has."""
    return {*OLDER_SECTIONS, *_FOR_PEOPLE} if are_older(headings) else set(SECTIONS)
