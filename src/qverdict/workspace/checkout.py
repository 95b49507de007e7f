"""A workspace: the checkout of the Git repository that holds qverdict.toml."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from qverdict.core.errors import Refusal
from qverdict.core.files import read_text
from qverdict.core.layout import CONFIG_FILE, RUNS
from qverdict.workspace.config import Config, parse_config
from qverdict.workspace.git import Git
from qverdict.workspace.knowledge_folder import KnowledgeFolder

DEFAULT_BRANCH_SETTING = "qverdict.defaultBranch"
TRUNK_NAMES = ("main", "master", "develop", "trunk")


@dataclass(frozen=True)
class DefaultBranch:
    """The branch that holds the shared knowledge."""

    name: str
    commit: str | None  # None before the first commit
    known_by: Literal["setting", "remote", "name", "guess"] = "setting"


class Workspace:
    """A lab's repository, with its settings."""

    def __init__(self, root: Path, standing_for: DefaultBranch | None = None) -> None:
        """`standing_for` makes this checkout count as the default branch, whatever it is called."""
        if not (root / ".git").exists():
            raise Refusal(f"{root} holds {CONFIG_FILE} but is not the top of a Git repository. Run `git init` there.")
        self.root = root
        self._standing_for = standing_for
        self.git = Git(root)
        self.config: Config = parse_config(read_text(root / CONFIG_FILE, CONFIG_FILE))
        self.knowledge_folder = KnowledgeFolder(root, self.git, self.config.knowledge_folder)

    @classmethod
    def around(cls, folder: Path) -> "Workspace":
        start = folder.resolve()
        for candidate in (start, *start.parents):
            if (candidate / CONFIG_FILE).is_file():
                return cls(candidate)
        raise Refusal(f"There is no {CONFIG_FILE} in {start} or above it. Run `qverdict init` to make a workspace.")

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    @cached_property
    def local_folder(self) -> Path:
        """The folder for what is never committed. It is inside .git, and all worktrees share it."""
        return self.git.common_dir / "qverdict"

    @cached_property
    def default_branch(self) -> DefaultBranch:
        return self._standing_for or find_default_branch(self.git)

    def branch_name(self) -> str | None:
        """The checked-out branch, or None on a detached HEAD."""
        return self._standing_for.name if self._standing_for else self.git.current_branch()


def find_default_branch(git: Git) -> DefaultBranch:
    """The branch that Git's settings name, else origin/HEAD, else one with a trunk's name, else the current one."""
    tips, chosen = git.branch_tips(), git.setting(DEFAULT_BRANCH_SETTING)
    known = tips.remote | tips.local

    trunks = [name for name in TRUNK_NAMES if name in known]
    # A lab may have set qverdict up on `develop`, and not merged that into `main`.
    trunks.sort(key=lambda name: len(trunks) > 1 and not git.has_file(known[name], CONFIG_FILE))
    name = next((name for name in (chosen, tips.remote_default, *trunks) if name and name in known), None)
    if not name:
        return DefaultBranch(git.current_branch() or "HEAD", git.commit_of("HEAD"), "guess")
    local, remote = tips.local.get(name), tips.remote.get(name)
    # Someone who works on branches may not have pulled their local copy for months.
    is_behind = local and remote and git.current_branch() != name and _has_nothing_newer(git, local, remote)
    commit = remote if is_behind else known[name]
    if name == chosen:
        return DefaultBranch(name, commit, "setting")
    return DefaultBranch(name, commit, "remote" if name == tips.remote_default else "name")


def _has_nothing_newer(git: Git, local: str, remote: str) -> bool:
    """Whether a local branch lacks some of the remote one's commits, and has none of its own but records."""
    if local == remote or git.is_ancestor(remote, local) or not git.merge_base(local, remote):
        return False
    return all(path.startswith(f"{RUNS}/") for path in git.paths_changed_on_branch(remote, local))
