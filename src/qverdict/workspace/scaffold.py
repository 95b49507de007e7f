"""`init`: the files that a new workspace starts with."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import jinja2

from qverdict.core.errors import Refusal
from qverdict.core.layout import CONFIG_FILE, KNOWLEDGE, TASK_FILE_NAMES, TASK_RESULTS
from qverdict.workspace.checkout import DEFAULT_BRANCH_SETTING, TRUNK_NAMES, find_default_branch
from qverdict.workspace.git import Git

_STARTERS = Path(__file__).with_name("starters")
_STARTER_OF = {
    CONFIG_FILE: "qverdict.toml",
    "mkdocs.yml": "mkdocs.yml",
    f"{KNOWLEDGE}/README.md": "knowledge.md",
    f"{TASK_RESULTS}/README.md": "task_results.md",
}


@dataclass(frozen=True)
class NewWorkspace:
    """What `init` made, and what it left as it was."""

    root: str
    created: list[str]
    kept: list[str]
    warnings: list[str]


def init(folder: Path) -> NewWorkspace:
    """Overwrites nothing and commits nothing."""
    if folder.exists() and not folder.is_dir():
        raise Refusal(f"{folder} is a file. Name a folder for the workspace.")
    folder.mkdir(parents=True, exist_ok=True)
    root = _repository_of(folder.resolve())
    if in_the_way := [name for name in (KNOWLEDGE, TASK_RESULTS) if (root / name).is_file()]:
        raise Refusal(f"{root / in_the_way[0]} is a file, and the workspace needs a folder of that name. Rename it.")
    misplaced = misplaced_warning(root)
    result = NewWorkspace(str(root), created=[], kept=[], warnings=[misplaced] if misplaced else [])
    for name, text in starter_files().items():
        path = root / name
        if path.exists() or path.is_symlink():
            result.kept.append(name)
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        result.created.append(name)
    _remember_the_trunk(Git(root))
    return result


def _remember_the_trunk(git: Git) -> None:
    """A trunk with an unusual name is known only while it is the one branch."""
    default = find_default_branch(git)
    is_the_only_one = len(git.branches()) <= 1 and not git.may_lack_branches()
    if default.known_by == "guess" and is_the_only_one and default.name not in (*TRUNK_NAMES, "HEAD"):
        git.set_setting(DEFAULT_BRANCH_SETTING, default.name)


def starter_files() -> dict[str, str]:
    # Workflows use Jinja's own braces, so their shared steps are marked with brackets.
    workflows = jinja2.Environment(
        "[%", "%]", "[[", "]]", loader=jinja2.FileSystemLoader(_STARTERS / "workflows"), trim_blocks=True
    )
    files = {name: (_STARTERS / starter).read_text("utf-8") for name, starter in _STARTER_OF.items()}
    names = workflows.list_templates(["yml"])
    return files | {f".github/workflows/{name}": workflows.get_template(name).render() + "\n" for name in names}


def _repository_of(folder: Path) -> Path:
    """A folder that some repository tracks belongs to it. Any other gets a repository of its own."""
    git = Git(folder)
    if (folder / ".git").exists():
        return folder
    if git.tracks_any_file() and (top := git.top_folder()):
        return top
    git.create()
    return folder


_TASK_HEADING = re.compile(rb"^#+ *Expected (plot|result)", re.IGNORECASE | re.MULTILINE)


def misplaced_warning(root: Path) -> str | None:
    """A warning about tasks outside knowledge/.

    QDash keeps its categories at the top of a folder, where a workspace does not look for them.
    """
    files = (file for name in TASK_FILE_NAMES for file in root.glob(f"[!.]*/*/{name}") if file.is_file())
    tops = {file.parents[1].name for file in files if _TASK_HEADING.search(file.read_bytes())} - {KNOWLEDGE}
    if not tops:
        return None
    command = shlex.join(["git", "mv", *sorted(tops), f"{KNOWLEDGE}/"])
    return f"Tasks are read only from {KNOWLEDGE}/. Move these there, and commit: {command}"
