"""What is pooled over each task's labelled set: the Models page, and the mistakes that a task's page shows."""

from functools import partial

import msgspec

from qverdict.core.errors import Refusal
from qverdict.history import History
from qverdict.reports.pooled import ModelScore, TaskMistakes
from qverdict.scoreboard import Scoreboard
from qverdict.site import addresses
from qverdict.site.catalogue import Catalogue
from qverdict.site.renderer import Renderer
from qverdict.site.run_pages import RunPages
from qverdict.site.task_stamps import TaskStamps


class PooledTask(msgspec.Struct, frozen=True):
    """One task's scores, and the mistakes of its usual model."""

    scores: list[ModelScore]
    mistakes: TaskMistakes | None
    runs_on_site: list[str]  # of those that the mistakes come from
    problem: str | None = None
    gaps: list[str] = []


def write_score_pages(
    history: History, renderer: Renderer, catalogue: Catalogue, runs: RunPages, stamps: TaskStamps
) -> dict[str, PooledTask]:
    """Writes the Models page, and gives what was pooled for each task that has runs."""
    workspace, unit = history.workspace, renderer.site.unit

    def pool(task: str) -> PooledTask:
        try:
            board = Scoreboard(history, task)
        except Refusal as refusal:
            renderer.site.redo_next_time()
            return PooledTask([], None, [], str(refusal))
        mistakes = board.mistakes() if board.models else None
        shown = {figure.run for cell in mistakes.cells for figure in cell.figures} if mistakes else set()
        return PooledTask(board.scores(), mistakes, sorted(shown & runs.stamps.keys()), gaps=board.gaps())

    on_site: dict[str, list[str | None]] = {}
    for card in catalogue.cards.values():
        on_site.setdefault(card.task, []).append(runs.stamps.get(card.id))
    setup = [model.name for model in workspace.config.models]
    pooled = {
        task: unit(f"pooled {task}", (stamps.of(task), on_site[task], setup), PooledTask, partial(pool, task))
        for task in sorted(on_site)
    }

    scores = {task: found.scores for task, found in pooled.items() if found.scores and found.scores[0].labelled}
    notes = (note for task in scores if (mistakes := pooled[task].mistakes) for note in mistakes.notes)
    unscored = [f"{task} is not scored: {found.problem}" for task, found in pooled.items() if found.problem]
    unscored += [gap for task, found in pooled.items() if task not in scores for gap in found.gaps]
    variables = {"scores": scores, "notes": list(dict.fromkeys(notes)), "unscored": unscored}
    unit(
        "models", variables, type(None), partial(renderer.page, addresses.MODELS, "Models", "models.html", **variables)
    )
    return pooled
