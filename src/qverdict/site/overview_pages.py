"""The pages about all runs at once: the list with its charts, and the any-two comparison."""

from collections.abc import Sequence

from qverdict.core.wording import time_text
from qverdict.runner.previews import CheckedTask
from qverdict.site import addresses
from qverdict.site.listed_runs import ListedRun
from qverdict.site.renderer import Renderer
from qverdict.site.result_pages import NoteSummary
from qverdict.site.run_charts import score_charts
from qverdict.site.run_pages import ListedPair

# Each is a tab, made from site_templates/<name>.html.
OVERVIEW_TABS = {
    "Compare": "compare",
}


def write_overview(
    renderer: Renderer,
    runs: Sequence[ListedRun],
    pairs: Sequence[ListedPair],
    tasks: Sequence[CheckedTask],
    noted: Sequence[NoteSummary],
    left_out: dict[str, int],
) -> None:
    renderer.page(
        addresses.RUNS, "Runs", "runs.html", runs=runs, charts=score_charts(runs), noted=noted, left_out=left_out
    )
    titles = {run.id: f"{time_text(run.created_at)} · {run.chip} · {run.judge} · {run.knowledge}" for run in runs}
    for title, name in OVERVIEW_TABS.items():
        renderer.page(f"{name}/index.html", title, f"{name}.html", runs=runs, titles=titles, pairs=pairs, tasks=tasks)
