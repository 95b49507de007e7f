"""Builds the site. A page whose inputs have not changed since the last build is left as it is."""

import os
import posixpath
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from filelock import FileLock

import qverdict
from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import stamps_under
from qverdict.core.progress import Progress, ignore_progress
from qverdict.core.wording import counted, listed, time_text
from qverdict.history import History
from qverdict.site import addresses
from qverdict.site.catalogue import choose_runs, images_sent_in, read_catalogue, results_judged_in
from qverdict.site.chip_pages import ChipPages
from qverdict.site.draft_pages import DraftPages
from qverdict.site.frame import Frames, build_frames, frame_inputs
from qverdict.site.knowledge_pages import KnowledgePages
from qverdict.site.label_pages import write_label_pages
from qverdict.site.overview_pages import OVERVIEW_TABS, write_overview
from qverdict.site.renderer import Renderer, template_folders
from qverdict.site.result_pages import read_noted, write_result_pages
from qverdict.site.review_facts import workspace_script
from qverdict.site.run_pages import RunPages
from qverdict.site.score_pages import write_score_pages
from qverdict.site.search_page import HeldTargets, write_search
from qverdict.site.site_folder import SiteFolder
from qverdict.site.task_stamps import TaskStamps

DEFAULT_FOLDER = "_site"
_TABS = {
    "Chip": "index.html",
    "Label": addresses.LABELS,
    "Runs": addresses.RUNS,
    **{title: f"{name}/index.html" for title, name in OVERVIEW_TABS.items()},
    "Models": addresses.MODELS,
    "Knowledge": "knowledge/index.html",
}


@dataclass(frozen=True)
class BuiltSite:
    """What `site build` did."""

    index: str
    runs: int
    left_out: int
    size: int
    damaged: list[str]
    held: dict[str, str] = field(default_factory=dict)  # each run or note that is left out, with the cause and cure
    not_committed: list[str] = field(default_factory=list)  # those that are on it, and show an uncommitted edit

    def messages(self) -> list[str]:
        lines = [f"Error: {damage}" for damage in self.damaged]
        lines += [f"Warning: not on the site: {hold}" for hold in self.held.values()]
        if self.not_committed:
            lines.append(f"Warning: the site shows knowledge that is not committed, in {listed(self.not_committed)}.")
        if self.left_out:
            lines.append(f"Left out {counted(self.left_out, 'older run')}, to stay under `site_megabytes`.")
        return lines


def build_site(
    history: History, out: Path | None, progress: Progress = ignore_progress, *, is_served: bool = False
) -> BuiltSite:
    workspace = history.workspace
    history = History(workspace)
    held = [] if is_served else history.store.leave_out_held()
    folder = out.resolve() if out else workspace.root / DEFAULT_FOLDER
    limit = workspace.config.site_megabytes * limits.MB
    budget, build = 0.9 * limit, partial(_build, history, folder, progress, is_served=is_served)
    with FileLock(workspace.local_folder / "site.lock"):
        # Which runs fit is first a guess, and then measured.
        while (built := build(budget)).size > limit and built.runs > 2 and budget > limit / 100:
            budget *= 0.9 * limit / built.size
    left_out = {hold.id: str(hold) for hold in held if hold.has_ignored_files}
    return replace(built, held=left_out, not_committed=[hold.id for hold in held if hold.id not in left_out])


def _build(history: History, folder: Path, progress: Progress, budget: float, *, is_served: bool) -> BuiltSite:
    workspace, as_of = history.workspace, _build_time()
    history.as_of = as_of
    root, trusted = workspace.root, history.trusted
    setup = [
        [stamps_under(place) for place in (*template_folders(root), Path(qverdict.__file__).parent)],
        frame_inputs(root),
        (trusted.config.tolerance, trusted.config.tolerances, trusted.config.gate, trusted.stamp()),
    ]
    site = SiteFolder(folder, workspace.local_folder / "site", setup)
    renderer = Renderer(
        root, history.store, site, site.unit("frames", (), Frames, partial(build_frames, root, _TABS, site))
    )
    site.unit("assets", (), type(None), renderer.copy_assets)
    script = workspace_script(workspace, is_served=is_served)
    site.unit("workspace", script, type(None), partial(site.write, "assets/workspace.js", script))
    # In one file, so that a build which changes nothing else changes no page. A style sheet needs no JavaScript.
    site.write("assets/as-of.css", f'.qv-as-of::after {{ content: "{time_text(as_of)} UTC"; }}\n'.encode())

    catalogue = read_catalogue(history, renderer)
    knowledge, draft_pages = KnowledgePages(workspace, renderer), DraftPages(workspace, renderer, history.store)
    stamps = TaskStamps(history, catalogue, knowledge.source, is_served=is_served)
    budget -= write_label_pages(history, renderer, stamps, knowledge.source, budget / 4)
    noted, notes_left_out = read_noted(history.store, renderer, budget / 4)
    budget -= sum(item.weight for item in noted)
    cards = choose_runs(catalogue, {branch.name for branch in draft_pages.branches}, budget)
    judged = results_judged_in(catalogue, cards)
    trusted.files.fetch(map(posixpath.dirname, judged))
    history.store.objects.fetch(images_sent_in(catalogue, cards))
    run_pages = RunPages(history, renderer, catalogue, cards, is_served=is_served)
    runs, pairs = run_pages.write(knowledge.tasks, progress)
    write_result_pages(history, renderer, catalogue, cards, run_pages, noted)
    pooled = write_score_pages(history, renderer, catalogue, run_pages, stamps)
    drafts = draft_pages.write(runs, pairs, trusted.config.gate)
    tasks = knowledge.write(runs, drafts, pooled)
    left_out = len(catalogue.cards) - len(cards)
    facts = (runs, pairs, tasks, noted, {"run": left_out, "review note": notes_left_out})
    site.unit("overview", facts, type(None), partial(write_overview, renderer, *facts))
    chip_pages = ChipPages(history, renderer, stamps, judged, is_served=is_served)
    searched = (runs, tasks, drafts, noted, HeldTargets.of(catalogue, cards, chip_pages.reports))
    site.unit("search", searched, type(None), partial(write_search, renderer, *searched))
    chip_pages.write_targets()
    chip_pages.write_chips(open_drafts=drafts, damaged=sorted(renderer.damaged))
    return BuiltSite(str(folder / "index.html"), len(cards), left_out, site.finish(), sorted(renderer.damaged))


def _build_time() -> datetime:
    epoch = os.environ.get("SOURCE_DATE_EPOCH")
    try:
        return datetime.fromtimestamp(int(epoch), UTC) if epoch else datetime.now(UTC)
    except (ValueError, OverflowError, OSError) as error:
        raise Refusal("SOURCE_DATE_EPOCH must be a whole number of seconds since 1970. Mend or unset it.") from error
