"""`knowledge zip`: a task of the checkout, to hand to someone else."""

from qverdict.core.errors import Refusal
from qverdict.core.wording import listed
from qverdict.knowledge.archive import task_zip
from qverdict.knowledge.sources import fork_of, ignored_knowledge, working_tree
from qverdict.workspace.checkout import Workspace


def zip_to_hand_out(workspace: Workspace, task: str) -> tuple[bytes, list[str]]:
    """The zip, and a warning of the ignored files that it leaves out."""
    whole, ignored = working_tree(workspace).folder(task), ignored_knowledge(workspace)
    source = working_tree(workspace, without=ignored)
    left_out = [path for name in whole.files if (path := f"{whole.path}/{name}") in ignored]
    cause = f"Git ignores {listed(left_out)}, and a zip holds no such file. To include one, `git add --force` it."
    if task not in source.folders:
        raise Refusal(cause)
    data = task_zip(task, source.folders[task].files, fork_of(workspace, source.origin_of(task)))
    return data, [cause] if left_out else []
