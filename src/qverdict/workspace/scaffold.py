"""`init`: the files that a new workspace starts with, and bringing its workflows up to date."""

from dataclasses import dataclass, field
from pathlib import Path

from qverdict.core.errors import Refusal
from qverdict.core.files import write_whole
from qverdict.core.hashing import content_name
from qverdict.core.layout import CONFIG_FILE, KNOWLEDGE, TASK_RESULTS
from qverdict.core.wording import listed
from qverdict.workspace.checkout import DEFAULT_BRANCH_SETTING, TRUNK_NAMES, Workspace, find_default_branch
from qverdict.workspace.config import Config
from qverdict.workspace.git import Git
from qverdict.workspace.knowledge_folder import TOP, folders_with_tasks, misplaced_warning
from qverdict.workspace.workflow_files import (
    GATE_STATUS,
    UPDATE_CURE,
    WHEELS,
    WORKFLOWS,
    updates_for,
    wheels_in,
    workflow_texts,
)

_STARTERS = Path(__file__).with_name("starters")
_OWN_PROMPTS = (
    "qverdict asks QDash's six questions in its own words, so its answers can differ from QDash's. "
    "To judge with QDash's wording, put that in prompts/: docs/importing.md in the manual shows how."
)
_SCHEDULED = (
    "The new workflow qverdict-morning asks the model about each day's new results, with one call for each. "
    f'To stop that, set `morning = ""` under [github] in {CONFIG_FILE}, and update again.'
)


@dataclass(frozen=True)
class NewWorkspace:
    """What `init` made, and what it left as it was."""

    root: str
    created: list[str]
    kept: list[str]
    warnings: list[str]
    updated: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def init(folder: Path) -> NewWorkspace:
    """Overwrites nothing and commits nothing."""
    if folder.exists() and not folder.is_dir():
        raise Refusal(f"{folder} is a file. Name a folder for the workspace.")
    folder.mkdir(parents=True, exist_ok=True)
    root = _repository_of(folder.resolve())
    if in_the_way := [name for name in (KNOWLEDGE, TASK_RESULTS) if (root / name).is_file()]:
        raise Refusal(f"{root / in_the_way[0]} is a file, and the workspace needs a folder of that name. Rename it.")
    result = NewWorkspace(str(root), created=[], kept=[], warnings=[])
    _create(result, CONFIG_FILE, _starter_config(root))
    _create(result, "mkdocs.yml", (_STARTERS / "mkdocs.yml").read_bytes())
    try:
        config = Workspace(root).config
    except Refusal as refusal:
        config = Config()
        result.warnings.append(str(refusal))
    if config.knowledge_folder == KNOWLEDGE:
        _create(result, f"{KNOWLEDGE}/README.md", (_STARTERS / "knowledge.md").read_bytes())
    elif CONFIG_FILE in result.created:
        result.notes.append(f"The tasks stay where they are: {CONFIG_FILE} names their folder. {_OWN_PROMPTS}")
    result.warnings.extend(filter(None, [misplaced_warning(root, config.knowledge_folder)]))
    _create(result, f"{TASK_RESULTS}/README.md", (_STARTERS / "task_results.md").read_bytes())
    _add_workflows(result, config)
    _remember_the_trunk(Git(root))
    return result


def update(folder: Path) -> NewWorkspace:
    """Replaces the workflows and their copy of qverdict with this version's. Commits nothing, and loses no edit."""
    workspace = Workspace.around(folder)
    root = workspace.root
    result = NewWorkspace(str(root), created=[], kept=[], warnings=[])
    evaluating = root / WORKFLOWS / "qverdict-evaluate.yml"
    if evaluating.is_file() and b"statuses: write" not in evaluating.read_bytes():
        result.warnings.append(
            f"A failed gate now fails the status {GATE_STATUS}, and no longer the job. "
            f"If a branch rule requires the check `evaluate`, have it require {GATE_STATUS}."
        )
        result.warnings.append("Once this is merged, delete the repository variable QVERDICT_SOURCE: it is not needed.")
    updates = updates_for(root, workspace.config)
    for name, data in updates.items():
        path = root / name
        is_there = path.is_file()
        if is_there and name.startswith(WORKFLOWS) and not workspace.git.is_committed(name):
            old = path.read_bytes()
            copy = workspace.local_folder / "replaced" / content_name(old, ".yml")
            write_whole(copy, old)
            result.warnings.append(f"{name} was not committed as it was, so a copy is kept in {copy}.")
        if data is None:
            path.unlink()
            result.removed.append(name)
        else:
            write_whole(path, data)
            (result.updated if is_there else result.created).append(name)
    if f"{WORKFLOWS}/qverdict-morning.yml" in result.created and workspace.config.github.schedule:
        result.notes.append(_SCHEDULED)
    result.kept.extend(name for name in (*workflow_texts(), *wheels_in(root)) if name not in updates)
    return result


def _create(result: NewWorkspace, name: str, data: bytes) -> None:
    path = Path(result.root, name)
    if path.exists() or path.is_symlink():
        result.kept.append(name)
    else:
        write_whole(path, data)
        result.created.append(name)


def _starter_config(root: Path) -> bytes:
    """It names the folder of any tasks that are there already, so that another tool still finds them."""
    comment, _, rest = (_STARTERS / CONFIG_FILE).read_text("utf-8").partition("\n")
    found = folders_with_tasks(root)
    chosen = KNOWLEDGE if KNOWLEDGE in found and TOP not in found else next(iter(found), KNOWLEDGE)
    setting = [] if chosen == KNOWLEDGE else [f'knowledge_folder = "{chosen}"   # holds <category>/<Task>/']
    return "\n".join([comment, *setting, rest]).encode()


def _add_workflows(result: NewWorkspace, config: Config) -> None:
    root = Path(result.root)
    there = [name for name in (*workflow_texts(), *wheels_in(root)) if (root / name).exists()]
    result.kept.extend(there)
    updates = updates_for(root, config)
    has_a_wheel = bool(wheels_in(root))
    for name, data in updates.items():
        if data and name not in there and not (has_a_wheel and name.startswith(WHEELS)):
            _create(result, name, data)
    if others := [name for name in there if name in updates]:
        result.warnings.append(f"This qverdict would write {listed(others)} otherwise. {UPDATE_CURE}")


def _remember_the_trunk(git: Git) -> None:
    """A trunk with an unusual name is known only while it is the one branch."""
    default = find_default_branch(git)
    is_the_only_one = len(git.branches()) <= 1 and not git.may_lack_branches()
    if default.known_by == "guess" and is_the_only_one and default.name not in (*TRUNK_NAMES, "HEAD"):
        git.set_setting(DEFAULT_BRANCH_SETTING, default.name)


def _repository_of(folder: Path) -> Path:
    """A folder that some repository tracks belongs to it. Any other gets a repository of its own."""
    git = Git(folder)
    if (folder / ".git").exists():
        return folder
    if git.tracks_any_file() and (top := git.top_folder()):
        return top
    git.create()
    return folder
