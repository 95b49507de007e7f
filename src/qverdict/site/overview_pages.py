"""The pages about all runs at once: the list, the charts, the any-two comparison and search."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from qverdict.runner.previews import CheckedTask
from qverdict.site import addresses
from qverdict.site.renderer import Renderer
from qverdict.site.result_pages import NoteSummary
from qverdict.site.run_pages import ListedPair, ListedRun
from qverdict.site.tried_drafts import OpenDraft

# Each is a tab, made from site_templates/<name>.html.
OVERVIEW_TABS = {
    "Compare": "compare",
}
_CHARTED_RUNS = 40


@dataclass(frozen=True)
class Chart:
    """One task's scores over its runs."""

    task: str
    runs: list[ListedRun]  # oldest first

    def points(self, measure: str) -> list[tuple[float, float, ListedRun]]:
        """Across and up, each from 0 to 1."""
        steps = len(self.runs) - 1
        values = ((at, getattr(run, measure), run) for at, run in enumerate(self.runs))
        return [(at / steps if steps else 0.5, value, run) for at, value, run in values if value is not None]


def write_overview(
    renderer: Renderer,
    runs: Sequence[ListedRun],
    pairs: Sequence[ListedPair],
    tasks: Sequence[CheckedTask],
    drafts: Sequence[OpenDraft],
    noted: Sequence[NoteSummary],
    left_out: dict[str, int],
) -> None:

    scored: dict[str, list[ListedRun]] = {}
    for run in reversed(runs):
        if run.accuracy is not None or run.agreement is not None:
            scored.setdefault(run.task, []).append(run)
    renderer.page(
        addresses.RUNS,
        "Runs",
        "runs.html",
        runs=runs,
        charts=[Chart(task, scored[task][-_CHARTED_RUNS:]) for task in sorted(scored)],
        noted=noted,
        left_out=left_out,
    )
    titles = {run.id: f"{run.created_at:%Y-%m-%d %H:%M} · {run.chip} · {run.model} · {run.origin}" for run in runs}
    for title, name in OVERVIEW_TABS.items():
        renderer.page(f"{name}/index.html", title, f"{name}.html", runs=runs, titles=titles, pairs=pairs, tasks=tasks)

    entries = [("Task", task.task, task.category or "", addresses.task(task.task)) for task in tasks]
    without_knowledge = sorted({run.task for run in runs} - {task.task for task in tasks})
    entries += [
        ("Task", task, "no knowledge yet", f"{addresses.RUNS}?task={quote(task)}") for task in without_knowledge
    ]
    entries += [
        ("Status", code, task.task, f"{addresses.task(task.task)}#statuses") for task in tasks for code in task.statuses
    ]
    entries += [("Draft", d.branch.name, ", ".join(d.branch.tasks), addresses.draft(d.branch.name)) for d in drafts]
    entries += [("Note", n.title, f"AI review: {n.decision}", addresses.result(n.result_path)) for n in noted]
    for run in runs:
        found = ", ".join(f"{count} {status}" for status, count in run.statuses.items())
        entries.append(("Run", f"{run.task} {run.id}", f"{titles[run.id]} · {found}", addresses.run(run.id)))
    renderer.page("search/index.html", "Search", "search.html", entries=entries)
