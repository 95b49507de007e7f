"""Decides which pages there are, and writes them."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from qverdict.analysis.comparison import Side
from qverdict.analysis.report import Report
from qverdict.history import History
from qverdict.site.folder import SiteFolder
from qverdict.site.frame import build_frames
from qverdict.site.rendering import Renderer
from qverdict.store.records import DamagedRecord, StoredRun

DEFAULT_FOLDER = "_site"
_TARGETS_PER_PROMPT_PAGE = 16


@dataclass(frozen=True)
class Built:
    index: str
    runs: int
    damaged: list[str]


def build_site(history: History, out: Path | None) -> Built:
    root = history.workspace.root
    site = SiteFolder(out.resolve() if out else root / DEFAULT_FOLDER)
    renderer = Renderer(root, history.store, site, build_frames(root, {"Runs": "index.html"}, site))
    reports: list[Report] = []
    comparisons = []
    for run in history.runs():
        side = history.side(run)
        compared = _write_comparison(renderer, history, side)
        comparisons += [compared] if compared else []
        _write_run(renderer, run, side.report, compared)
        reports.append(msgspec.structs.replace(side.report, evaluations=[]))
    damaged = [*history.damaged, *renderer.damaged.values()]
    renderer.page("index.html", "Runs", "runs.html", reports=reports, comparisons=comparisons, damaged=damaged)
    site.remove_the_rest()
    return Built(str(site.path / "index.html"), len(reports), damaged)


@dataclass(frozen=True)
class _ComparisonLink:
    path: str
    title: str
    headline: str


def _write_comparison(renderer: Renderer, history: History, b: Side) -> _ComparisonLink | None:
    folder = history.store.folder_by_id(b.plan.compared_with) if b.plan.compared_with else None
    try:
        a = folder and history.side(history.store.load(folder))
    except DamagedRecord:
        return None
    if not a:
        return None
    comparison = history.compare(a, b)
    link = _ComparisonLink(
        f"compare/{a.plan.id}-{b.plan.id}.html", f"{b.plan.task}, {b.plan.origin}", comparison.headline
    )
    renderer.page(link.path, link.title, "comparison.html", comparison=comparison)
    return link


def _write_run(renderer: Renderer, run: StoredRun, report: Report, compared: _ComparisonLink | None) -> None:
    plan, size = run.plan, _TARGETS_PER_PROMPT_PAGE
    prompt_pages = {subject.target: f"{plan.id}-{at // size + 1}.html" for at, subject in enumerate(plan.subjects)}
    title = f"{plan.task} on {plan.chip}"
    renderer.page(
        f"runs/{plan.id}.html",
        title,
        "run.html",
        report=report,
        plan=plan,
        prompt_pages=prompt_pages,
        compared=compared,
    )
    answers = run.current_answers()
    for at in range(0, len(plan.subjects), size):
        subjects = plan.subjects[at : at + size]
        path = f"prompts/{prompt_pages[subjects[0].target]}"
        renderer.page(path, f"Prompts: {title}", "prompts.html", plan=plan, subjects=subjects, answers=answers)
