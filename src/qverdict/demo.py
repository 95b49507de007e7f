"""`demo`: the simulated sample chip with a real model's stored answers, and its earlier nights judged live."""

import json
import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from qverdict.core.errors import Refusal
from qverdict.core.files import bundled
from qverdict.core.layout import CONFIG_FILE, KNOWLEDGE, RESULT_FILE, RUNS, TASK_RESULTS, TOPOLOGY_FILE
from qverdict.core.vocabulary import SUCCESS
from qverdict.history import History
from qverdict.improving.commit_message import commit_message
from qverdict.knowledge.draft_branches import commit_apart
from qverdict.learned.weights import check_weights, download_weights
from qverdict.records.model_config import BASELINE, LEARNED
from qverdict.records.run import Plan
from qverdict.reports.run_report import Report
from qverdict.runner.plan_builder import RunOptions
from qverdict.runner.runs import Runner, Supervisor
from qverdict.site.build import build_site
from qverdict.store.search_files import searches_of
from qverdict.workspace import scaffold
from qverdict.workspace.checkout import Workspace

_NEVER = Supervisor().allow_download
_CHIP = "simulated-16Q"
_IMPROVED_TASK = "CheckT1EF"
# The image model takes a fifth of a second for each figure, which is minutes for the whole sample.
_LEARNED_TASK = "CheckRamsey"


@dataclass(frozen=True)
class DemoResult:
    """Where the demo put its workspace and site, and what its draft showed."""

    workspace: str
    index: str
    draft: str
    headline: str


def run_demo(folder: Path, say: Callable[[str], None], ask: Callable[[str], None] = _NEVER) -> DemoResult:
    """`ask` is given the question before a download, and raises Refusal for a no."""
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise Refusal(f"{folder} already exists. Name a new folder for the demo, or remove that one.")
    root, best_judge = _start_workspace(folder), _best_judge(say, ask)
    stored = [run.plan for run in History(Workspace(root)).runs()]
    nights = _sample_nights()
    for day, by_task in sorted(nights.items()):
        _add_night(root, day, [path for paths in by_task.values() for path in paths])
        # The last night has no labels yet, so a later run would take the place of the stored answers on the chip.
        if day != max(nights) and (tasks := sorted(by_task.keys() - {_IMPROVED_TASK})):
            say(f"{day}: {_summary(_judge_live(root, tasks, best_judge))}")
    say(f"The last nights and the draft have stored answers, from {stored[0].settings.model.model}.")
    draft, proof = _open_improved_draft(History(Workspace(root)), stored)
    history = History(Workspace(root))
    comparison = history.compare_by_name(str(proof.compared_with), proof.id)
    return DemoResult(str(root), build_site(history, None).index, draft, comparison.headline)


def _best_judge(say: Callable[[str], None], ask: Callable[[str], None]) -> str:
    try:
        download_weights(ask)
        check_weights()
    except Refusal as refusal:
        say(f"{refusal}\nWithout the learned judge's weights, the demo uses the baseline.")
        return BASELINE.name
    say(f"The learned judge judges {_LEARNED_TASK}, from the labels so far, and the baseline the rest.")
    return LEARNED.name


def _start_workspace(folder: Path) -> Path:
    """A committed workspace with the sample's knowledge, chip and runs, and no result yet."""
    root = Path(scaffold.init(folder).root)
    for name in (KNOWLEDGE, RUNS):
        shutil.copytree(bundled(name), root / name, dirs_exist_ok=True, copy_function=shutil.copyfile)
    (root / TASK_RESULTS / _CHIP).mkdir()
    shutil.copyfile(bundled(TASK_RESULTS) / _CHIP / TOPOLOGY_FILE, root / TASK_RESULTS / _CHIP / TOPOLOGY_FILE)
    (root / "mkdocs.yml").write_text('site_name: "qverdict demo: simulated data"\n', "utf-8")
    settings = f'image_model_tasks = ["{_LEARNED_TASK}"]  # without this line, every task gets second opinions\n'
    (root / CONFIG_FILE).write_text(settings + (root / CONFIG_FILE).read_text("utf-8"), "utf-8")
    git = Workspace(root).git
    git.commit_files([CONFIG_FILE, *git.untracked()], "Start from the simulated sample\n")
    return root


def _sample_nights() -> dict[date, dict[str, list[str]]]:
    """The paths of the sample's results, by date and task."""
    nights: dict[date, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path in bundled(TASK_RESULTS).glob(f"{_CHIP}/*/*/{RESULT_FILE}"):
        result = json.loads(path.read_bytes())
        day = datetime.fromisoformat(result["finished_at"]).date()
        nights[day][result["task"]].append(path.relative_to(bundled(TASK_RESULTS).parent).as_posix())
    return nights


def _add_night(root: Path, day: date, paths: Sequence[str]) -> None:
    """Results arrive a night at a time, so that no judge sees a later night's labels."""
    for folder in (Path(path).parent for path in paths):
        shutil.copytree(bundled(TASK_RESULTS).parent / folder, root / folder, copy_function=shutil.copyfile)
    git = Workspace(root).git
    git.commit_files(git.untracked(TASK_RESULTS), f"Add the simulated results of {day}\n")


def _judge_live(root: Path, tasks: Sequence[str], best_judge: str) -> list[Report]:
    history, reports = History(Workspace(root)), list[Report]()
    for task in tasks:
        options = RunOptions(models=(best_judge if task == _LEARNED_TASK else BASELINE.name,))
        reports += map(history.report, Runner(history).evaluate([task], options))
    return reports


def _summary(reports: Sequence[Report]) -> str:
    evaluations = [evaluation for report in reports for evaluation in report.evaluations]
    flagged = sum(evaluation.status != SUCCESS for evaluation in evaluations)
    right = sum(report.score.status.right for report in reports)
    labelled = sum(report.score.status.total for report in reports)
    return f"judged {len(evaluations)} simulated figures and flagged {flagged}; right on {right} of {labelled} labelled"


def _open_improved_draft(history: History, stored: Sequence[Plan]) -> tuple[str, Plan]:
    """Makes the branch that the stored search ended in, from the files that its proof read. Gives both."""
    workspace, (search,) = history.workspace, searches_of(history.store, _IMPROVED_TASK)
    proof = next(plan for plan in stored if plan.origin.commit == search.commit)
    read, knowledge = history.store.objects.read, proof.knowledge
    files = {f"{knowledge.folder}/{path}": read(name) for path, name in knowledge.files.items()}
    commit = commit_apart(workspace, "HEAD", files, commit_message(search), search.created_at)
    workspace.git.set_branch(str(search.branch), commit)
    return str(search.branch), proof
