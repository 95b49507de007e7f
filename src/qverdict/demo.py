"""`demo`: the whole loop on the simulated sample chip, with the baseline."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from qverdict import scaffold
from qverdict.errors import Refusal
from qverdict.evaluation.requests import Options, prepare_evaluation
from qverdict.evaluation.trial import prepare_trial
from qverdict.files import bundled
from qverdict.history import History
from qverdict.reviews.comments import Comment, reconcile
from qverdict.site.build import build_site
from qverdict.store.records import Plan
from qverdict.store.verdicts import CommentSource
from qverdict.targets import target_label
from qverdict.task_results.selection import chips_by_task
from qverdict.vocabulary import SUCCESS
from qverdict.workspace import KNOWLEDGE, TASK_RESULTS, Workspace

_DRAFT = "add-short-t1-example"
# The shared knowledge starts without this example, and the draft adds it.
_DRAFTED_FILES = (
    f"{KNOWLEDGE}/one_qubit_coarse/CheckT1/examples/2-short-t1.md",
    f"{KNOWLEDGE}/one_qubit_coarse/CheckT1/examples/figures/2-short-t1.png",
)


@dataclass(frozen=True)
class Demo:
    workspace: str
    index: str
    draft: str
    headline: str


def run_demo(folder: Path, say: Callable[[str], None]) -> Demo:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise Refusal(f"{folder} already exists. Name a new folder for the demo, or remove that one.")
    history = History(_sample_workspace(folder))
    options = Options(model="baseline")
    for task in chips_by_task(history.workspace):
        work = prepare_evaluation(history, task, None, options)
        work.carry_out()
        status = history.report(history.load(work.plans[0].id)).score.status
        say(f"{task}: the baseline gets {status.right} of {status.total} simulated figures right")
    trial = prepare_trial(history, _DRAFT, None, options)
    if trial.work:
        trial.work.carry_out()
        _review_by_script(history, trial.work.plans[-1])
    headline = " ".join(outcome.headline for outcome in trial.outcomes(history))
    return Demo(str(history.workspace.root), build_site(history, None).index, _DRAFT, headline)


def _review_by_script(history: History, plan: Plan) -> None:
    """A comment that agrees wherever the simulation's truth does, through the parser that reads real ones."""
    report = history.report(history.load(plan.id))
    right = [e for e in report.evaluations if e.status != SUCCESS and e.label and e.label.status == e.status]
    body = f"/agree {plan.id} {', '.join(target_label(e.target) for e in right)} matches the simulation"
    now = datetime.now(UTC)
    comment = Comment(CommentSource(pull=0, kind="comment", id=1, scripted=True), "demo-reviewer", body, now, now)
    events = reconcile(history, 0, [], [comment], lambda _: True).events
    history.store.commit_records(history.verdicts.add(events), "Record the demo's scripted verdicts")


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
    git.commit_files(git.paths("ls-files", "--others"), "Start from the simulated sample\n")
    proposal = git.commit_tree(git.tree_with("HEAD", drafted), ["HEAD"], "Add an example of a short T1\n")
    git.run("branch", _DRAFT, proposal, env=git.identity)
    return workspace
