"""`demo`: the whole loop on the simulated sample chip, with the baseline."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from qverdict.core.errors import Refusal
from qverdict.core.files import bundled
from qverdict.core.layout import KNOWLEDGE, TASK_RESULTS
from qverdict.core.vocabulary import SUCCESS
from qverdict.history import History
from qverdict.knowledge.drafts import open_draft
from qverdict.records.verdict import CommentSource
from qverdict.results.result_files import ResultFiles
from qverdict.runner.plan_builder import RunOptions
from qverdict.runner.runs import Runner
from qverdict.runner.trial import try_draft
from qverdict.site.build import build_site
from qverdict.verdicts.reconciliation import Comment, reconcile
from qverdict.workspace import scaffold
from qverdict.workspace.checkout import Workspace

_DRAFT = "add-short-t1-example"
# The shared knowledge starts without this example, and the draft adds it.
_DRAFTED_FILES = (
    f"{KNOWLEDGE}/one_qubit_coarse/CheckT1/examples/2-short-t1.md",
    f"{KNOWLEDGE}/one_qubit_coarse/CheckT1/examples/figures/2-short-t1.png",
)


@dataclass(frozen=True)
class DemoResult:
    """Where the demo put its workspace and site, and what its draft showed."""

    workspace: str
    index: str
    draft: str
    headline: str


def run_demo(folder: Path, say: Callable[[str], None]) -> DemoResult:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise Refusal(f"{folder} already exists. Name a new folder for the demo, or remove that one.")
    history = History(_sample_workspace(folder))
    options = RunOptions(models=("baseline",))
    for task in ResultFiles(history.workspace).chips_by_task():
        (run,) = Runner(history).evaluate([task], options)
        status = history.report(run).score.status
        say(f"{task}: the baseline gets {status.right} of {status.total} simulated figures right")
    (comparison,) = try_draft(history, open_draft(history.workspace, _DRAFT), options).comparisons
    _review_by_script(history, comparison.b)
    headline = comparison.headline
    return DemoResult(str(history.workspace.root), build_site(history, None).index, _DRAFT, headline)


def _review_by_script(history: History, run_id: str) -> None:
    """A comment that agrees wherever the simulation's truth does, through the parser that reads real ones."""
    report = history.report(history.load(run_id))
    right = [e for e in report.evaluations if e.status != SUCCESS and e.label and e.label.status == e.status]
    body = f"/agree {run_id} {', '.join(e.name for e in right)} matches the simulation"
    now = datetime.now(UTC)
    comment = Comment(CommentSource(pull=0, kind="comment", id=1, scripted=True), "demo-reviewer", body, now, now)
    events = reconcile(history, 0, [], [comment], lambda _: True).events
    history.verdicts.add(events)
    history.store.commit_records("Record the demo's scripted verdicts")


def _sample_workspace(folder: Path) -> Workspace:
    root = Path(scaffold.init(folder).root)
    for name in (KNOWLEDGE, TASK_RESULTS):
        shutil.copytree(bundled(name), root / name, dirs_exist_ok=True, copy_function=shutil.copyfile)
    (root / "mkdocs.yml").write_text('site_name: "qverdict demo: simulated data"\n', "utf-8")
    workspace = Workspace(root)
    git = workspace.git
    drafted = [git.store_file(path, (root / path).read_bytes()) for path in _DRAFTED_FILES]
    for path in _DRAFTED_FILES:
        (root / path).unlink()
    git.commit_files(git.untracked(), "Start from the simulated sample\n")
    proposal = git.commit_tree(git.tree_with("HEAD", drafted), ["HEAD"], "Add an example of a short T1\n")
    git.set_branch(_DRAFT, proposal)
    return workspace
