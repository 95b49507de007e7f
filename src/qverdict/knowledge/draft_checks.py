"""Refuses to try a draft where the trusted side cannot be told from it."""

from qverdict.core.errors import Refusal
from qverdict.knowledge.drafts import Draft
from qverdict.workspace.checkout import DEFAULT_BRANCH_SETTING, TRUNK_NAMES, Workspace
from qverdict.workspace.git import REMOTE, branch_named_by


def check_is_apart_from_trusted_side(workspace: Workspace, draft: Draft) -> None:
    git, default = workspace.git, workspace.default_branch
    if not (draft.commit or draft.is_the_checkout):
        return
    cure = f"Name the branch that holds the shared knowledge: `git config {DEFAULT_BRANCH_SETTING} NAME`."
    if git.may_lack_branches():
        fetch = f"`git remote set-branches {REMOTE} '*'` and `git fetch {REMOTE}`"
        cure = f"This clone may lack the default branch: run {fetch}. {cure}"
    is_certain = default.known_by == "setting" or default.name in TRUNK_NAMES
    is_checked_out = workspace.branch_name() == default.name or default.known_by == "guess"
    is_empty = not (draft.changed_tasks or draft.changes_templates)

    if draft.commit and branch_named_by(draft.name) == default.name and is_empty and is_certain:
        raise Refusal(f"{default.name} is the default branch, so it is no draft. Name another, or `.` for your edits.")
    if not is_certain:
        # A guess is good enough for a lab's only branch, and origin/HEAD for a clone that has them all.
        is_one_of_several = len(git.branches()) > 1 and default.known_by == "guess"
        may_be_the_draft = draft.is_the_checkout and is_checked_out and (is_one_of_several or git.may_lack_branches())
        if may_be_the_draft or (is_empty and (draft.commit == default.commit or draft.is_the_checkout)):
            raise Refusal(f"The draft cannot be told from the shared knowledge: both are on {default.name}. {cure}")
    if default.known_by == "name" and (rival := _nearer_trunk(workspace, draft)):
        raise Refusal(
            f"{draft.name} was started from {rival}, which may be the default branch, or {default.name}. {cure}"
        )


def _nearer_trunk(workspace: Workspace, draft: Draft) -> str | None:
    """Another branch with a trunk's name, which has more of the draft's history than the default branch has."""
    git, default = workspace.git, workspace.default_branch
    name, commit = (draft.name, draft.commit) if draft.commit else (git.current_branch() or "", "HEAD")
    for rival, tip in git.branches().items():
        if rival in TRUNK_NAMES and rival not in (default.name, branch_named_by(name)):
            fork = git.merge_base(tip, commit)
            if fork and not git.is_ancestor(fork, str(default.commit)):
                return rival
    return None
