"""The one comment that we keep on a pull request. It is useful without the site, and always fits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

from qverdict.analysis import tables
from qverdict.analysis.comparison import Comparison, Row
from qverdict.analysis.report import CAVEAT
from qverdict.evaluation.preview import Preview
from qverdict.markdown import escaped, fenced, table
from qverdict.reviews.commands import OWN_MARK, OWN_TITLE
from qverdict.targets import target_label
from qverdict.vocabulary import CATEGORIES
from qverdict.wording import counted

STICKY_MARK = f"{OWN_MARK}:report"
# GitHub allows 65,536 characters in a comment and 1 MiB in a summary. The rest is room for the reviews to grow.
COMMENT_BYTES = 56_000
SUMMARY_BYTES = 900_000
_REVIEWS = re.compile(r"<!-- reviews: ([0-9a-f ]*) -->.*?<!-- /reviews -->", re.DOTALL)
_MOST_ROWS = (2000, 300, 100, 30, 10, 3, 0)
_MOST_PICTURES = 12
_LONGEST_TEXT = 500


@dataclass(frozen=True)
class Places:
    objects: str  # the address of runs/objects/ on GitHub
    site: str | None
    job: str | None


@dataclass
class Findings:
    commit: str
    messages: list[str] = field(default_factory=list)  # our own Markdown
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    gate_failures: list[str] = field(default_factory=list)
    untested: list[str] = field(default_factory=list)
    previews: list[Preview] = field(default_factory=list)


def render(findings: Findings, places: Places, most_bytes: int) -> str:
    """Gives up rows, then detail, then whole blocks, until it fits."""
    opening = f"{STICKY_MARK} {findings.commit} -->\n## {OWN_TITLE}: commit {findings.commit[:8]}"
    closing = [reviews_section(findings.comparisons), _links(places), f"_{CAVEAT}_"]
    room = most_bytes - len("\n\n".join([opening, *closing]).encode()) - 200
    for most in _MOST_ROWS:
        blocks = _blocks(findings, places, most)
        if sum(len(block.encode()) + 2 for block in blocks) <= room:
            break
    kept = []
    for block in blocks:
        room -= len(block.encode()) + 2
        if room < 0:
            kept.append("_The rest does not fit here. `qverdict compare` shows it all._")
            break
        kept.append(block)
    return "\n\n".join(filter(None, [opening, *kept, *closing])) + "\n"


def reviews_section(comparisons: Sequence[Comparison]) -> str:
    """Names its runs, so that a later job can write it anew without the rest."""
    shown = comparisons[:40]
    lines = [
        f"- {escaped(c.task)}, run `{c.b}`: {tables.agreement(c.totals['b'])}. {_by_reviews(c)}".strip() for c in shown
    ]
    runs = " ".join(comparison.b for comparison in shown)
    return "\n".join([f"<!-- reviews: {runs} -->", "### Agreement", *lines, "", "<!-- /reviews -->"]) if shown else ""


def reviewed_runs(body: str) -> list[str]:
    return found[-1].split() if (found := _REVIEWS.findall(body[max(0, body.rfind("<!-- reviews: ")) :])) else []


def with_reviews(body: str, comparisons: Sequence[Comparison]) -> str:
    # The last such mark is ours: text from a draft, in a code block above it, could imitate one.
    start = body.rfind("<!-- reviews: ")
    return body[:start] + _REVIEWS.sub(lambda _: reviews_section(comparisons), body[start:], count=1)


def _by_reviews(comparison: Comparison) -> str:
    reviewed = comparison.by_label_source["reviews"]
    return f"On labels from reviews: {reviewed}." if reviewed.labelled else ""


def _blocks(findings: Findings, places: Places, most: int) -> list[str]:
    blocks = [*findings.messages]
    for title, texts in (
        ("❌ Not evaluated", findings.errors),
        ("❌ The gate fails", findings.gate_failures),
        ("⚠️ Warnings", findings.warnings),
        ("Not tested", findings.untested),
    ):
        if texts:
            shown = texts[: max(most, 3)]
            lines = [f"- {escaped(text[:_LONGEST_TEXT])}" for text in shown]
            blocks.append("\n".join([f"**{title}**", *lines, *_more(len(texts) - len(shown), "\n")]))
    for comparison in findings.comparisons:
        blocks += _comparison_blocks(comparison, places, most)
    for preview in findings.previews:
        facts = f"Statuses: {', '.join(preview.statuses)}. Parameters: {', '.join(preview.parameters) or 'any'}."
        blocks.append(
            f"### {escaped(preview.task)}\n\n{escaped(facts[:2000])} {counted(preview.example_count, 'example')}."
        )
        if most >= 10:
            prompts = [f"**{question}**\n\n{fenced(text[: 300 * most])}" for question, text in preview.prompts.items()]
            blocks.append(_folded("The six prompts", prompts))
    return blocks


def _comparison_blocks(comparison: Comparison, places: Places, most: int) -> list[str]:
    a, b = comparison.totals["a"], comparison.totals["b"]
    page = f" · [Open the comparison]({places.site}/compare/{comparison.a}-{comparison.b}.html)" if places.site else ""
    changed = [row for row in comparison.rows_by_importance() if row.difference not in ("same", "content")]
    blocks = [
        f"### {escaped(comparison.task)}\n\n**{escaped(comparison.headline)}**\n\n"
        f"Shared (A): run `{comparison.a}` · Draft (B): run `{comparison.b}` · "
        f"{a.asked + b.asked:,} calls asked, {a.reused + b.reused:,} reused{page}"
    ]
    if not most:
        return blocks
    if changed:
        rows = [_row(row, places, with_picture=at < _MOST_PICTURES) for at, row in enumerate(changed[:most])]
        header = "| Figure | Change | Shared | Draft | Label |\n|---|---|---|---|---|"
        blocks.append("\n".join([header, *rows, *_more(len(changed) - most, "\n")]))
    blocks += [
        escaped(tables.coverage(comparison)),
        *(f"> {escaped(note[:_LONGEST_TEXT])}" for note in comparison.notes),
    ]
    if most >= 10:
        details = [
            table(t.headings, t.rows) for t in (tables.settings_table(comparison), tables.totals_table(comparison))
        ]
        for diff in comparison.prompt_diffs[:6]:
            details += [f"**{escaped(tables.diff_title(diff))}**", fenced(tables.diff_excerpt(diff)[: 200 * most])]
        blocks.append(_folded("Settings, totals and the prompts' difference", details))
    judged = [row for row in changed or comparison.rows[:1] if row.b and len(row.b.missing) < 6][:most]
    if targets := [target_label(row.target) for row in judged]:
        blocks.append(
            f"To review, paste a line into a comment and keep the targets that you mean:\n\n"
            f"{fenced(f'/agree {comparison.b} ' + ' '.join(targets))}\n"
            f"{fenced(f'/disagree {comparison.b} {targets[0]} diagnosis')}\n"
            f"After the category ({', '.join(CATEGORIES)}) you can add `status=RIGHT_CODE` and a note."
        )
    return blocks


def _row(row: Row, places: Places, *, with_picture: bool) -> str:
    name = escaped(target_label(row.target))
    evaluation = row.b or row.a
    if evaluation and evaluation.figure.is_stored:
        url = f"{places.objects}/{quote(evaluation.figure.sent[:2])}/{quote(evaluation.figure.sent)}"
        name = f"[{name}]({url})" + (f'<br><img src="{url}?raw=true" width="240" alt="">' if with_picture else "")
    notes = f"<br>{escaped(row.b.notes[:200])}" if with_picture and row.b and row.b.notes else ""
    shared, draft = (escaped(tables.decision_text(side)[:200]) for side in (row.a, row.b))
    cells = (
        name,
        escaped(", ".join(tables.row_badges(row))),
        shared,
        draft + notes,
        escaped(tables.label_text(row.label)[:80]),
    )
    return f"| {' | '.join(cells)} |"


def _folded(title: str, blocks: Sequence[str]) -> str:
    return "\n\n".join([f"<details><summary>{title}</summary>", *blocks, "</details>"])


def _more(hidden: int, before: str) -> list[str]:
    return [f"{before}… and {hidden:,} more."] if hidden > 0 else []


def _links(places: Places) -> str:
    links = {"The site": places.site and f"{places.site}/index.html", "This job": places.job}
    return " · ".join(f"[{title}]({url})" for title, url in links.items() if url)
