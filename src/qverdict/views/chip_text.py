"""A chip's report as text: a grid and lists for the terminal, and Markdown to post."""

from collections.abc import Iterator, Sequence

from qverdict.core.targets import Target
from qverdict.core.wording import counted, listed, time_text
from qverdict.reports.chip_report import GROUP_TITLES, Cell, ChipReport, Group
from qverdict.reports.run_report import CAVEAT
from qverdict.views import markdown
from qverdict.views.reasons import one_line
from qverdict.views.tables import TextTable

SIGNS: dict[Group, str] = {
    "new_failure": "!",
    "flagged": "≠",
    "still_failing": "✕",
    "judge_changed": "~",
    "doubtful": "?",
    "recovered": "↑",
    "not_judged": "○",
    "stale": "…",
    "ok": "✓",
}
_REASON_CHARACTERS = 160
# So that a post stays under GitHub's 65,536 characters, whatever the chip's size.
_POSTED_ROWS, _POSTED_CELLS = 25, 3000


def tally(report: ChipReport) -> str:
    return ", ".join(f"{len(cells):,} {GROUP_TITLES[group].lower()}" for group, cells in report.groups.items()) + "."


def legend(report: ChipReport) -> str:
    return "   ".join(f"{SIGNS[group]} {GROUP_TITLES[group].lower()}" for group in report.groups)


def by_target(cells: Sequence[Cell]) -> dict[Target, dict[str, Cell]]:
    """Each target's cells, by task."""
    rows: dict[Target, dict[str, Cell]] = {}
    for cell in cells:
        rows.setdefault(Target(cell.target), {})[cell.task] = cell
    return dict(sorted(rows.items()))


def grid_lines(report: ChipReport) -> Iterator[str]:
    """Task names stand on steps above their columns, so that twenty tasks fit in a terminal."""
    rows, tasks = by_target(report.cells), report.tasks
    width = max((len(target.label) for target in rows), default=0) + 2
    for at, task in enumerate(tasks):
        yield " " * width + "│ " * at + task
    for target, cells in rows.items():
        yield (
            target.label.ljust(width) + " ".join(SIGNS[cells[t].group] if t in cells else " " for t in tasks)
        ).rstrip()


def listed_groups(report: ChipReport) -> Iterator[tuple[str, TextTable]]:
    """A titled table for each group but the good one."""
    for group, cells in report.groups.items():
        title = f"{GROUP_TITLES[group]} ({len(cells):,})"
        if group in ("stale", "not_judged"):
            yield title, TextTable(("Task", "Targets", "Measured", "Note"), list(rows_by_task(cells)))
        elif group != "ok":
            yield title, TextTable(("Target", "Task", "Status", "Next", "Note"), list(map(_row, cells)))


def chip_markdown(report: ChipReport) -> str:
    text = markdown.escaped
    freshness = f"**{text(report.freshness)}**" if report.stale else text(report.freshness)
    blocks = [f"## {text(report.chip)}: {text(report.headline)}", freshness]
    blocks += [f"> **Error:** {text(problem[:1000])}" for problem in report.problems[:10]]
    if report.cells:
        blocks.append(text(f"{tally(report)} {report.credit}"))
    for title, table in listed_groups(report):
        blocks += [f"### {title}", markdown.table(table.headings, table.rows[:_POSTED_ROWS])]
        if (more := len(table.rows) - _POSTED_ROWS) > 0:
            blocks.append(f"And {counted(more, 'more row')}.")
    rows, tasks = by_target(report.cells), report.tasks
    if 0 < len(rows) * (len(tasks) + 3) <= _POSTED_CELLS:
        grid = [[t.label, *(SIGNS[cells[k].group] if k in cells else "" for k in tasks)] for t, cells in rows.items()]
        signs = markdown.table(["Target", *tasks], grid)
        blocks.append(
            f"<details><summary>Every target and task</summary>\n\n{signs}\n\n{text(legend(report))}\n\n</details>"
        )
    return "\n\n".join([*blocks, f"_{CAVEAT}_"])


def _row(cell: Cell) -> tuple[str, ...]:
    status = f"{cell.status} (label)" if cell.decided_by == "label" else str(cell.status)
    return cell.title, cell.task, status, _cut(str(cell.next_action)), " ".join(filter(None, remarks(cell)))


def remarks(cell: Cell) -> tuple[str, str, str]:
    """Its news, its reason and its first doubt, each short. Any may be empty."""
    reason = one_line(cell.reason) if cell.is_failing or cell.decided_by == "label" else ""
    return cell.news, reason, _cut(cell.doubts[0]) if cell.doubts else ""


def rows_by_task(cells: Sequence[Cell]) -> Iterator[tuple[str, ...]]:
    """A whole task is often stale or not judged, and then takes one row."""
    alike: dict[tuple[str, str], list[Cell]] = {}
    for cell in cells:
        alike.setdefault((cell.task, f"Last status {cell.status}." if cell.status else str(cell.reason)), []).append(
            cell
        )
    for (task, note), its_cells in alike.items():
        last = max(filter(None, (cell.finished_at for cell in its_cells)), default=None)
        yield task, listed(sorted(Target(cell.target) for cell in its_cells)), time_text(last), _cut(note)


def _cut(text: str) -> str:
    text = " ".join(text.split())
    if len(text) <= _REASON_CHARACTERS:
        return text
    start = text[: _REASON_CHARACTERS - 1]
    sentences = start[: start.rfind(". ") + 1]
    return sentences if len(sentences) > _REASON_CHARACTERS / 3 else f"{start.rstrip()}…"
