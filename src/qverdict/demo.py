"""`demo`: the whole loop on the simulated sample chip, night by night."""

import json
import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from pathlib import Path

from qverdict.core.errors import Refusal
from qverdict.core.files import bundled
from qverdict.core.layout import KNOWLEDGE, RESULT_FILE, TASK_RESULTS, TOPOLOGY_FILE
from qverdict.core.vocabulary import SUCCESS
from qverdict.history import History
from qverdict.knowledge.drafts import open_draft
from qverdict.learned.weights import check_weights, download_weights
from qverdict.records.model_config import BASELINE, LEARNED
from qverdict.records.verdict import CommentSource
from qverdict.reports.run_report import Report
from qverdict.runner.plan_builder import RunOptions
from qverdict.runner.runs import Runner, Supervisor
from qverdict.runner.trial import try_draft
from qverdict.site.build import build_site
from qverdict.verdicts.reconciliation import Comment, reconcile
from qverdict.workspace import scaffold
from qverdict.workspace.checkout import Workspace

_NEVER = Supervisor().allow_download
_CHIP = "simulated-16Q"
_DRAFT = "add-short-t1-example"
# The shared knowledge starts without this example, and the draft adds it.
_DRAFTED_EXAMPLE = (
    "one_qubit_coarse/CheckT1/examples/2-short-t1.md",
    "one_qubit_coarse/CheckT1/examples/figures/2-short-t1.png",
)


@dataclass(frozen=True)
class DemoResult:
    """Where the demo put its workspace and site, and what its draft showed."""

    workspace: str
    index: str
    draft: str
    headline: str


@dataclass
class _Night:
    """The sample's results of one date."""

    tasks: set[str] = field(default_factory=set)
    folders: list[Path] = field(default_factory=list)


def run_demo(folder: Path, say: Callable[[str], None], ask: Callable[[str], None] = _NEVER) -> DemoResult:
    """`ask` is given the question before a download, and raises Refusal for a no."""
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise Refusal(f"{folder} already exists. Name a new folder for the demo, or remove that one.")
    root, options = _start_workspace(folder), RunOptions(models=(_best_judge(say, ask),))
    for day, night in sorted(_sample_nights().items()):
        _add_night(root, day, night)
        history = History(Workspace(root))
        runs = Runner(history).evaluate(sorted(night.tasks), options)
        say(f"{day}: {_summary([history.report(run) for run in runs])}")
    _propose_draft(root)
    history = History(Workspace(root))
    # The labels have taught the learned judge all that one more example could.
    by_examples = RunOptions(models=(BASELINE.name,))
    (comparison,) = try_draft(history, open_draft(history.workspace, _DRAFT), by_examples).comparisons
    _review_by_script(history, comparison.b)
    return DemoResult(str(root), build_site(history, None).index, _DRAFT, comparison.headline)


def _best_judge(say: Callable[[str], None], ask: Callable[[str], None]) -> str:
    try:
        download_weights(ask)
        check_weights()
    except Refusal as refusal:
        say(f"{refusal}\nWithout the learned judge's weights, the demo uses the baseline.")
        return BASELINE.name
    say("The learned judge judges each night, from the labels so far. The draft is tried with the baseline.")
    return LEARNED.name


def _start_workspace(folder: Path) -> Path:
    """A committed workspace with the sample's knowledge and chip, and no result yet."""
    root = Path(scaffold.init(folder).root)
    shutil.copytree(bundled(KNOWLEDGE), root / KNOWLEDGE, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for path in _DRAFTED_EXAMPLE:
        (root / KNOWLEDGE / path).unlink()
    (root / TASK_RESULTS / _CHIP).mkdir()
    shutil.copyfile(bundled(TASK_RESULTS) / _CHIP / TOPOLOGY_FILE, root / TASK_RESULTS / _CHIP / TOPOLOGY_FILE)
    (root / "mkdocs.yml").write_text('site_name: "qverdict demo: simulated data"\n', "utf-8")
    git = Workspace(root).git
    git.commit_files(git.untracked(), "Start from the simulated sample\n")
    return root


def _sample_nights() -> dict[date, _Night]:
    nights: dict[date, _Night] = defaultdict(_Night)
    for path in bundled(TASK_RESULTS).glob(f"{_CHIP}/*/*/{RESULT_FILE}"):
        result = json.loads(path.read_bytes())
        night = nights[datetime.fromisoformat(result["finished_at"]).date()]
        night.tasks.add(result["task"])
        night.folders.append(path.parent)
    return nights


def _add_night(root: Path, day: date, night: _Night) -> None:
    """Results arrive a night at a time, so that no judge sees a later night's labels."""
    for folder in night.folders:
        copy = root / TASK_RESULTS / folder.relative_to(bundled(TASK_RESULTS))
        shutil.copytree(folder, copy, copy_function=shutil.copyfile)
    git = Workspace(root).git
    git.commit_files(git.untracked(TASK_RESULTS), f"Add the simulated results of {day}\n")


def _summary(reports: Sequence[Report]) -> str:
    evaluations = [evaluation for report in reports for evaluation in report.evaluations]
    flagged = sum(evaluation.status != SUCCESS for evaluation in evaluations)
    right = sum(report.score.status.right for report in reports)
    labelled = sum(report.score.status.total for report in reports)
    return f"judged {len(evaluations)} simulated figures and flagged {flagged}; right on {right} of {labelled} labelled"


def _propose_draft(root: Path) -> None:
    git = Workspace(root).git
    files = [
        git.store_file(f"{KNOWLEDGE}/{path}", (bundled(KNOWLEDGE) / path).read_bytes()) for path in _DRAFTED_EXAMPLE
    ]
    git.set_branch(_DRAFT, git.commit_tree(git.tree_with("HEAD", files), ["HEAD"], "Add an example of a short T1\n"))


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
