"""The list of drafts is cached, and follows every move of a branch or of the trunk."""

from qverdict.knowledge import draft_branches
from qverdict.workspace.git import Git
from support.lab import TASK_FILE


def listed(lab):
    return {branch["name"]: branch["tasks"] for branch in lab.json("draft", "list")}


def test_a_draft_is_read_again_only_when_it_or_the_shared_knowledge_has_changed(lab, monkeypatch):
    read, original = [], draft_branches.has_unmerged_edits
    monkeypatch.setattr(draft_branches, "has_unmerged_edits", lambda *given: read.append(1) or original(*given))
    with lab.branch():
        lab.edit(TASK_FILE, "flat", "level")
    assert listed(lab) == {"draft": ["CheckT1"]}
    lab.evaluate()
    assert (listed(lab), len(read)) == ({"draft": ["CheckT1"]}, 1)

    lab.git("merge", "--squash", "draft")
    lab.commit()
    assert listed(lab) == {}
    lab.git("reset", "--hard", "HEAD~1")
    assert listed(lab) == {"draft": ["CheckT1"]}
    with lab.branch():
        lab.edit(TASK_FILE, "level", "flat")
    assert listed(lab) == {}


def test_forks_found_together_are_those_that_git_finds_one_by_one(lab):
    for name in ("plain", "updated", "merged"):
        with lab.branch(name):
            lab.write(name, name)
        lab.commit(f"After {name}")
    lab.git("merge", "merged")
    with lab.branch("updated"):
        lab.git("merge", "main")
    git = Git(lab.root)
    unrelated = lab.git("commit-tree", "-m", "Apart", "HEAD^{tree}")
    commits, trunk = [*git.branches().values(), unrelated], git.commit_of("main")
    assert git.merge_bases(trunk, commits) == {commit: git.merge_base(trunk, commit) for commit in commits}
