"""A comparison as GitHub Markdown. No text from a model or a draft can break its layout or mention anyone."""

import re
from collections.abc import Sequence

from qverdict.reports.comparison import Comparison
from qverdict.reports.run_report import CAVEAT
from qverdict.views import tables

_PUNCTUATION = re.compile(r"[\\`*\[\]<>|~&$!]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
# GitHub finds mentions, references and addresses after it has rendered the Markdown, so only a joiner stops them.
_LINKABLE = re.compile(r"(?<=[@#])(?=\w)|(?<=:)(?=//)|(?<=www)(?=\.)|(?<=GH-)(?=[0-9])", re.IGNORECASE)


def escaped(text: str) -> str:
    return _LINKABLE.sub("\u2060", _PUNCTUATION.sub(r"\\\g<0>", " ".join(text.split())))


def fenced(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(map(escaped, row))} |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(headings), *lines[1:]])


def comparison_markdown(comparison: Comparison) -> str:
    blocks = [
        f"### {escaped(comparison.task)}: `{comparison.a}` (A) against `{comparison.b}` (B)",
        f"**{escaped(comparison.headline)}**",
        *map(escaped, tables.verdict_lines(comparison)),
        escaped(tables.coverage(comparison)),
        *(f"> {escaped(note)}" for note in comparison.notes),
        *(table(found.headings, found.rows) for found in tables.comparison_tables(comparison)),
    ]
    for diff in comparison.prompt_diffs:
        blocks += [f"#### {escaped(tables.diff_title(diff))}", fenced(tables.diff_excerpt(diff))]
    return "\n\n".join([*blocks, f"_{CAVEAT}_"])
