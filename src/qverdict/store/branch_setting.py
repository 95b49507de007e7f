"""`runs_branch` as commits set it. A lab moves its runs once, and every clone and older branch must follow."""

from contextlib import suppress

from qverdict.core.errors import Refusal
from qverdict.core.files import decode_text
from qverdict.core.layout import CONFIG_FILE
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.config import parse_config
from qverdict.workspace.git import FILE_MODE, REMOTE, Git, TreeEntry


def runs_branch_at(git: Git, commit: str | None) -> str | None:
    if commit and (blob := git.object_at(f"{commit}:{CONFIG_FILE}")):
        with suppress(Refusal):
            return parse_config(decode_text(git.read(TreeEntry(FILE_MODE, blob, CONFIG_FILE)), CONFIG_FILE)).runs_branch
    return None


def runs_branch_in_force(workspace: Workspace) -> str | None:
    """The checkout's setting, else one that the default branch has gained since this checkout left it."""
    if workspace.config.runs_branch:
        return workspace.config.runs_branch
    git = workspace.git
    for tip in filter(None, default_tips(workspace)):
        if (name := runs_branch_at(git, tip)) and not runs_branch_at(git, git.merge_base(tip, "HEAD")):
            return name
    return None


def default_tips(workspace: Workspace) -> tuple[str | None, str | None]:
    """The default branch's commit here, and as last fetched."""
    git, name = workspace.git, workspace.default_branch.name
    return git.object_at(f"refs/heads/{name}"), git.object_at(f"refs/remotes/{REMOTE}/{name}")
