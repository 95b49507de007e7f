"""The one comment that we keep on a pull request. It is useful without the site, and always fits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

from qverdict.core.vocabulary import CATEGORIES
from qverdict.core.wording import counted, time_text
from qverdict.questions.table import QUESTIONS
from qverdict.records.run import Plan
from qverdict.reports.comparison import Comparison
from qverdict.reports.comparison_rows import ComparisonRow
from qverdict.reports.finding import FINDING_TITLES
from qverdict.reports.gate import GateResult
from qverdict.reports.run_report import CAVEAT
from qverdict.runner.previews import Preview
from qverdict.runner.trial import Trial
from qverdict.site import addresses
from qverdict.verdicts.comment_syntax import OWN_MARK, OWN_TITLE
from qverdict.views import tables
from qverdict.views.markdown import escaped, fenced, table

STICKY_MARK = f"{OWN_MARK}:report"
# GitHub allows 65,536 characters in a comment and 1 MiB in a summary. The rest is room for the reviews to grow.
COMMENT_BYTES = 56_000
SUMMARY_BYTES = 900_000
_REVIEWS_START, _REVIEWS_END = "<!-- reviews: ", "<!-- /reviews -->"
_GATE_START, _GATE_END = "<!-- gate -->\n", "\n<!-- /gate -->"
_FOLLOWS_VERDICTS = "<!-- the gate follows verdicts -->"
_JUDGED_AGAIN = "\n\n_That is on today's verdicts and labels. The headline and the tables are as the trial found them._"
_LONGEST_COMMENT = 65_536
_MOST_REVIEWED_RUNS = 40
_MOST_ROWS = (2000, 300, 100, 30, 10, 3, 0)
_MOST_PICTURES = 12
_LONGEST_TEXT = 1000


@dataclass(frozen=True)
class CommentLinks:
    """The addresses that the report comment links to."""

    objects: str  # the address of runs/objects/ on GitHub
    files: str  # that of the default branch's files
    site: str | None
    site_download: str
    job: str | None


@dataclass
class PullFindings:
    """Everything that the report comment says about one commit."""

    commit: str
    messages: list[str] = field(default_factory=list)  # our own Markdown
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    trial: Trial | None = None
    previews: list[Preview] = field(default_factory=list)

    @property
    def comparisons(self) -> list[Comparison]:
        return self.trial.comparisons if self.trial else []

    @property
    def gate_failures(self) -> list[str]:
        return list(map(str, self.trial.answer.gate.failures)) if self.trial else []

    @property
    def follows_verdicts(self) -> bool:
        """Whether the comparisons alone decide, so that judging them again gives the whole gate."""
        if self.errors or not (self.trial and self.comparisons):
            return False
        return all(outcome.gate.passes for outcome in self.trial.outcomes if not isinstance(outcome, Comparison))


def render_comment(findings: PullFindings, links: CommentLinks, most_bytes: int) -> str:
    """Gives up rows, then detail, then whole blocks, until it fits."""
    opening = _opening(findings.commit, follows_verdicts=findings.follows_verdicts)
    closing = [reviews_section(findings.comparisons), _footer(links), f"_{CAVEAT}_"]
    room = most_bytes - len("\n\n".join([opening, *closing]).encode()) - 200
    for most in _MOST_ROWS:
        blocks = _blocks(findings, links, most)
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


def _opening(commit: str, *, follows_verdicts: bool) -> str:
    lines = [f"{STICKY_MARK} {commit} -->", f"## {OWN_TITLE}: commit {commit[:8]}"]
    return "\n".join([*lines, _FOLLOWS_VERDICTS] if follows_verdicts else lines)


def gate_follows_verdicts(body: str, commit: str) -> bool:
    """Whether a comment is about this commit, and the runs that it reports on are all that its gate rests on."""
    return body.startswith(_opening(commit, follows_verdicts=True))


def with_gate(body: str, gate: GateResult) -> str:
    # The first such mark is ours: only escaped text comes before it.
    before, _, rest = body.partition(_GATE_START)
    old, is_there, after = rest.partition(_GATE_END)
    if not is_there or old in (_gate_text(gate, most) for most in _MOST_ROWS):
        return body
    bodies = (f"{before}{_GATE_START}{_gate_text(gate, most)}{_JUDGED_AGAIN}{_GATE_END}{after}" for most in _MOST_ROWS)
    return next((new for new in bodies if len(new) <= _LONGEST_COMMENT), body)


def _gate_text(gate: GateResult, most: int) -> str:
    return _listed("❌ The gate fails", list(map(str, gate.failures)), most) or f"✅ {gate.sentence}"


def reviews_section(comparisons: Sequence[Comparison]) -> str:
    """The lines on reviewers' agreement, between marks, so that a later job can write them anew without the rest."""
    ordered = sorted(comparisons, key=lambda comparison: (comparison.task, comparison.b))
    if not ordered:
        return ""
    lines = [
        f"- {escaped(c.task)}, run `{c.b}`: {tables.agreement(c.totals['b'])}. {_by_reviews(c)}".strip()
        for c in ordered[:_MOST_REVIEWED_RUNS]
    ]
    return "\n".join([_reviews_mark(c.b for c in ordered), "### Agreement", *lines, "", _REVIEWS_END])


def plans_in_reviews(body: str, candidates: Sequence[Plan]) -> list[Plan]:
    """Those of a pull request's draft runs that its comment reports on. Empty if it reports on any other."""
    section = body[body.rfind(_REVIEWS_START) :]
    plans = sorted((plan for plan in candidates if plan.id in section), key=lambda plan: (plan.task, plan.id))
    return plans if section.startswith(_reviews_mark(plan.id for plan in plans)) else []


def with_reviews(body: str, comparisons: Sequence[Comparison]) -> str:
    # The last such mark is ours: text from a draft, in a code block above it, could imitate one.
    before, _, section = body.rpartition(_REVIEWS_START)
    return before + reviews_section(comparisons) + section.partition(_REVIEWS_END)[2]


def _reviews_mark(runs: Iterable[str]) -> str:
    return f"{_REVIEWS_START}{' '.join(runs)} -->"


def _by_reviews(comparison: Comparison) -> str:
    """What verdicts and labels have come to, since they arrive after the rest of the comment is written."""
    reviewed, gate = comparison.by_label_source["reviews"], comparison.gate
    on_reviews = f"On labels from reviews: {reviewed}. " if reviewed.labelled else ""
    now = f"{FINDING_TITLES[comparison.finding].lower()}, and the gate {'passes' if gate and gate.passes else 'fails'}"
    return f"{on_reviews}With today's labels: {now}."


def _blocks(findings: PullFindings, links: CommentLinks, most: int) -> list[str]:
    trial, blocks = findings.trial, []
    outcomes = trial.outcomes if trial else []
    if trial and outcomes:
        blocks += [f"**{escaped(trial.headline)}**", f"{_GATE_START}{_gate_text(trial.answer.gate, most)}{_GATE_END}"]
        blocks += [_bullets(trial.answer.evidence)] if len(trial.by_task) > 1 and trial.answer.evidence else []
    blocks += findings.messages
    untested = [f"{outcome.task}. {outcome.headline}" for outcome in outcomes if not outcome.a]
    for title, texts in (
        ("❌ Not evaluated", findings.errors),
        ("⚠️ Warnings", findings.warnings),
        ("Not tested", untested if len(outcomes) > 1 else []),
    ):
        blocks += filter(None, [_listed(title, texts, most)])
    for comparison in findings.comparisons:
        blocks += _comparison_blocks(comparison, links, most, with_headline=len(outcomes) > 1)
    for preview in findings.previews:
        facts = f"Statuses: {', '.join(preview.statuses)}. Parameters: {', '.join(preview.parameters) or 'any'}."
        blocks.append(
            f"### {escaped(preview.task)}\n\n{escaped(facts[:2000])} {counted(preview.example_count, 'example')}."
        )
        if most >= 10:
            prompts = [f"**{question}**\n\n{fenced(text[: 300 * most])}" for question, text in preview.prompts.items()]
            blocks.append(_folded("The prompts", prompts))
    return blocks


def _listed(title: str, texts: Sequence[str], most: int) -> str:
    shown = texts[: max(most, 3)]
    return "\n".join([f"**{title}**", _bullets(shown), *_more(len(texts) - len(shown), "\n")]) if texts else ""


def _bullets(texts: Sequence[str]) -> str:
    return "\n".join(f"- {escaped(text[:_LONGEST_TEXT])}" for text in texts)


def _comparison_blocks(comparison: Comparison, links: CommentLinks, most: int, *, with_headline: bool) -> list[str]:
    a, b = comparison.totals["a"], comparison.totals["b"]
    address = addresses.comparison(comparison.a, comparison.b)
    page = f" · [Open the comparison]({links.site}/{address})" if links.site else ""
    changed = [row for row in comparison.rows_by_importance() if row.has_changed_decision]
    headline = f"**{escaped(comparison.headline)}**\n\n" if with_headline else ""
    blocks = [
        f"### {escaped(comparison.task)}, {comparison.examples}\n\n{headline}"
        f"Shared (A): run `{comparison.a}` · Draft (B): run `{comparison.b}` · "
        f"{a.asked + b.asked:,} calls asked, {a.reused + b.reused:,} reused{page}"
    ]
    if not most:
        return blocks
    if comparison.evidence:
        blocks.append(_bullets(comparison.evidence))
    if changed:
        rows = [_row(row, links, with_picture=at < _MOST_PICTURES) for at, row in enumerate(changed[:most])]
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
        for diff in comparison.prompt_diffs[: len(QUESTIONS)]:
            details += [f"**{escaped(tables.diff_title(diff))}**", fenced(tables.diff_excerpt(diff)[: 200 * most])]
        blocks.append(_folded("Settings, totals and the prompts' difference", details))
    judged = [row.b for row in changed or comparison.rows[:1] if row.b and row.b.has_answers][:most]
    # A retry can add to an incomplete evaluation, so its name says which answers were shown.
    if targets := [e.name if e.state == "complete" else f"{e.name}@{e.seen[:8]}" for e in judged]:
        blocks.append(
            f"To review, paste a line into a comment and keep the targets that you mean:\n\n"
            f"{fenced(f'/agree {comparison.b} ' + ' '.join(targets))}\n"
            f"{fenced(f'/disagree {comparison.b} {targets[0]} diagnosis')}\n"
            f"After the category ({', '.join(CATEGORIES)}) you can add `status=RIGHT_CODE` and a note. "
            "To change a label, write `/label`, the figures, and the status."
        )
    return blocks


def _row(row: ComparisonRow, links: CommentLinks, *, with_picture: bool) -> str:
    evaluation = row.evaluation
    name = escaped(evaluation.title)
    figure = evaluation.figure
    if figure.is_stored:
        url = f"{links.objects}/{quote(figure.sent[:2])}/{quote(figure.sent)}"
        # Only this form is fetched with the reader's own login, and so shows in a private repository.
        name = f"[{name}]({url})" + (f'<br><img src="{url}?raw=true" width="240" alt="">' if with_picture else "")
    else:
        name = f"[{name}]({links.files}/{quote(figure.path)})"
    if evaluation.finished_at:
        name += f"<br>{time_text(evaluation.finished_at)}"
    notes = f"<br>{escaped(row.b.notes[:200])}" if with_picture and row.b and row.b.notes else ""
    shared, draft = (escaped(tables.decision_text(side)[:200]) for side in (row.a, row.b))
    cells = (
        name,
        escaped(", ".join(tables.row_badges(row))),
        shared,
        draft + notes,
        escaped(tables.row_label_text(row)[:160]),
    )
    return f"| {' | '.join(cells)} |"


def _folded(title: str, blocks: Sequence[str]) -> str:
    return "\n\n".join([f"<details><summary>{title}</summary>", *blocks, "</details>"])


def _more(hidden: int, before: str) -> list[str]:
    return [f"{before}… and {hidden:,} more."] if hidden > 0 else []


def _footer(links: CommentLinks) -> str:
    site = {"The site": f"{links.site}/index.html"} if links.site else {"Download the site": links.site_download}
    by_title = {**site, "This job": links.job}
    return " · ".join(f"[{title}]({url})" for title, url in by_title.items() if url)
