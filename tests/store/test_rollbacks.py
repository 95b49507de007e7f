"""A commit that rolls other work back takes no record with it, and one that means to remove a run does."""

import re
import shlex
import subprocess

import pytest

from support.lab import TASK, TASK_FILE, git, plot, shared_runs


def edit(lab):
    lab.edit(TASK_FILE, "ends early", "ends very early")


def add_example(lab):
    lab.add_example("3-flat", "NO_SIGNAL", plot(900))


def draft_that_carries_a_run(lab, change=edit):
    """A pushed draft, with commits of records that origin's main lacks. Gives the remote, a colleague and the run."""
    remote = lab.publish()
    run = lab.evaluate()["id"]
    lab.run("agree", run, "Q0")
    with lab.branch("t1"):
        change(lab)
    lab.git("push", "origin", "t1")
    return remote, lab.clone("colleague", remote), run


def squash(lab):
    lab.git("merge", "--squash", "origin/t1")
    lab.git("commit", "-m", "Squashed")
    return lab.git("rev-parse", "HEAD")


def revert(lab):
    lab.git("revert", "--no-edit", squash(lab))


def revert_a_merge(lab):
    lab.git("merge", "--no-ff", "--no-edit", "origin/t1")
    lab.git("revert", "--no-commit", "-m", "1", "HEAD")
    lab.commit("Back out")


def revert_after_another_edit(lab):
    squashed = squash(lab)
    lab.edit(TASK_FILE, "Ask a colleague.", "Ask anyone.")
    lab.commit()
    lab.git("revert", "--no-commit", squashed)
    lab.commit("Back out")


def revert_with_a_conflict(lab):
    squashed = squash(lab)
    lab.edit(TASK_FILE, "very early", "far too early")
    lab.commit()
    subprocess.run(["git", "revert", squashed], cwd=lab.root, capture_output=True)
    lab.git("checkout", "--ours", TASK_FILE)
    lab.edit(TASK_FILE, "far too early", "soon")
    lab.git("commit", "--all", "--no-edit")


def restore(lab):
    start = lab.git("rev-parse", "HEAD")
    lab.git("merge", "origin/t1")
    lab.git("restore", f"--source={start}", ".")
    lab.commit()


@pytest.mark.parametrize(
    ("change", "roll_back"),
    [
        *((edit, way) for way in (revert, revert_a_merge, revert_after_another_edit, revert_with_a_conflict, restore)),
        *((add_example, way) for way in (revert_after_another_edit, restore)),
    ],
)
def test_a_rollback_loses_no_run_and_no_verdict(lab, change, roll_back):
    remote, colleague, run = draft_that_carries_a_run(lab, change)
    roll_back(colleague)
    colleague.git("push", "origin", "main")
    assert shared_runs(remote) == set()
    fresh = lab.clone("fresh", remote)
    assert "`qverdict sync` puts it back" in fresh.run("verify", exit=1).stdout
    assert f"rolled back other work too: the run {run}" in fresh.run("sync").stdout
    assert (shared_runs(remote), fresh.json("sync")["restored"]) == ({run}, [])
    assert lab.json("sync")["restored"] == [run]
    for clone in (lab, lab.clone("later", remote)):
        assert clone.json("show", run)["evaluations"][0]["verdict"]["reviewer"] == "Test"
        clone.run("verify")


def remove(lab, run):
    lab.git("rm", "-r", next(lab.root.glob(f"runs/*/*/*{run}")))


@pytest.mark.parametrize(
    "besides",
    [
        lambda lab: lab.edit(TASK_FILE, "very early", "soon"),
        lambda lab: lab.git("rm", "-r", "task_results/chip/CheckT1/r0"),
        lambda lab: lab.git("rm", f"{TASK}/examples/1-good.png"),
        lambda lab: lab.write("README.md", "Mind what you push."),
    ],
)
def test_a_run_that_is_removed_beside_another_edit_stays_removed(lab, besides):
    remote, colleague, run = draft_that_carries_a_run(lab)
    squash(colleague)
    remove(colleague, run)
    besides(colleague)
    colleague.commit()
    colleague.git("push", "origin", "main")
    commit = colleague.git("rev-parse", "HEAD")
    assert f"Removed by commit {commit[:8]}: the run {run}." in lab.run("sync").stdout
    assert (lab.json("runs"), shared_runs(remote), lab.json("sync")["removed"]) == ([], set(), [])
    colleague.git("revert", "--no-edit", commit)
    assert [found["id"] for found in colleague.json("runs")] == [run]


def test_a_restored_run_can_be_removed_as_sync_advises(lab):
    remote, colleague, run = draft_that_carries_a_run(lab)
    revert(colleague)
    colleague.git("push", "origin", "main")
    assert "delete its folder in a commit of its own" in colleague.run("sync").stdout
    remove(colleague, run)
    colleague.commit()
    colleague.git("push", "origin", "main")
    assert (lab.json("sync")["removed"], shared_runs(remote)) == ([run], set())


def test_a_merge_does_not_make_one_rollback_of_a_removal_and_a_revert(lab):
    run = lab.evaluate()["id"]
    edit(lab)
    lab.commit()
    with lab.branch():
        lab.git("revert", "--no-edit", "HEAD")
        remove(lab, run)
    lab.git("merge", "--no-ff", "--no-edit", "draft")
    assert (lab.json("sync")["removed"], shared_runs(lab.root)) == ([run], set())


def test_sync_says_that_the_branch_has_diverged_and_its_advice_works(lab):
    remote = lab.publish()
    colleague = lab.clone("colleague", remote)
    edit(colleague)
    colleague.commit()
    colleague.git("push", "origin", "main")
    lab.write("mine.txt", "mine")
    lab.commit()
    lab.evaluate()
    said = lab.run("sync").stdout
    assert "Your main is 2 commits ahead of origin's and 2 behind" in said
    for command in re.findall("`git (.*?)`", said):
        lab.git(*shlex.split(command))
    assert lab.git("rev-parse", "main") == git(remote, "rev-parse", "main")
    assert lab.run("sync").stdout == "The record is in step with origin; 0 new runs.\n"
