"""A stamp for each task, which changes whenever anything does that its results' pages are made from."""

from functools import cache

from qverdict.core.files import stamp, stamps_under
from qverdict.core.hashing import sha256_of_json
from qverdict.core.layout import PROMPTS, TASK_RESULTS
from qverdict.history import History
from qverdict.knowledge.sources import KnowledgeSource
from qverdict.learned.weights import weights_path
from qverdict.second_opinions import uses_image_model
from qverdict.site.catalogue import Catalogue
from qverdict.store.verdict_files import figure_folder


class TaskStamps:
    """Covers a task's results, knowledge, runs, verdicts and labels. No file of them is opened."""

    def __init__(self, history: History, catalogue: Catalogue, source: KnowledgeSource, *, is_served: bool) -> None:
        """`source` is the checkout's knowledge."""
        self._history, self._catalogue, self._source = history, catalogue, source
        workspace, tip = history.workspace, history.workspace.default_branch.commit
        self._chips_by_task = history.trusted.files.chips_by_task()
        # The results' files that Git ignores. Only `site serve` shows those.
        self.private = set() if is_served else history.store.holds.ignored_among(workspace.git.untracked(TASK_RESULTS))
        shared = [workspace.git.object_at(f"{tip}:{f}") for f in (*workspace.knowledge_folder.folders_at(tip), PROMPTS)]
        self._of_all = (shared, is_served)
        self.of = cache(self._stamp)

    def _stamp(self, task: str) -> str:
        history, catalogue, root = self._history, self._catalogue, self._history.workspace.root
        folder, cards = self._source.folders.get(task), (c for c in catalogue.cards.values() if c.task == task)
        inputs = (
            self._of_all,
            uses_image_model(history, task) and stamp(weights_path()),
            [stamps_under(root / TASK_RESULTS / chip / task) for chip in self._chips_by_task.get(task, ())],
            # A link or a nested repository above the tasks is listed in place of its files.
            sorted(path for path in self.private if f"/{task}/" in path or path.count("/") < 3),
            folder and (stamps_under(root / folder.path), sorted(folder.listing)),
            [(catalogue.stamps[card.id], card.has_stalled(history.as_of)) for card in cards],
            [catalogue.verdict_stamps.get(figure_folder(figure)) for figure in history.verdicts.figures_of(task)],
            history.labels.of_task(task),
        )
        return sha256_of_json(inputs)
