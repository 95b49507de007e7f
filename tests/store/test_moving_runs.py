"""A lab moves its runs to `runs_branch`, and no clone loses sight of one on the way."""

import re
import shlex
from pathlib import Path

import pytest

from support.lab import git, shared_runs

BRANCH = "qverdict-runs"


def run_ids(lab):
    return {run["id"] for run in lab.json("runs")}


def move(lab):
    """Follows the manual."""
    manual = (Path(__file__).parents[2] / "docs/record.md").read_text("utf-8")
    lab.configure(f'runs_branch = "{BRANCH}"')
    for line in re.search(r"```text\n(git commit qverdict.toml.*?)```", manual, re.DOTALL)[1].splitlines():
        program, *words = shlex.split(line, comments=True)
        (lab.git if program == "git" else lab.run)(*words)


@pytest.fixture
def remote(lab):
    made = lab.publish()
    lab.git("branch", "--set-upstream-to=origin/main")
    return made


@pytest.mark.parametrize("command", [("sync",), ("agree", "latest", "Q0", "--push")])
def test_a_colleague_with_an_unpushed_run_follows_the_move_before_pulling_it(lab, remote, command):
    shared = lab.evaluate("--push")["id"]
    colleague = lab.clone("colleague", remote)
    own = colleague.evaluate()["id"]
    move(lab)
    colleague.run(*command)
    assert run_ids(colleague) == shared_runs(remote, BRANCH) == {shared, own}
    assert "runs" not in git(remote, "ls-tree", "--name-only", "main")
    colleague.git("pull", "--no-rebase", "--no-edit")
    assert "run `git rm -r runs` and commit" in colleague.run("sync").stderr
    colleague.git("rm", "-r", "runs")
    colleague.git("commit", "-m", "Drop runs/")
    report = colleague.json("sync")
    assert (report["removed"], report["warnings"]) == ([], [])
    assert colleague.json("verify")["runs"] == lab.clone("fresh", remote).json("verify")["runs"] == 2


def test_a_run_that_was_removed_before_the_move_stays_removed(lab, remote):
    gone, kept = lab.evaluate()["id"], lab.evaluate()["id"]
    lab.git("branch", "old")
    lab.git("rm", "-r", next(lab.root.glob(f"runs/*/*/*{gone}")))
    lab.commit()
    move(lab)
    assert run_ids(lab) == shared_runs(remote, BRANCH) == {kept}


def test_a_fresh_clone_can_move_the_runs_in_one_commit(lab, remote):
    run = lab.evaluate("--push")["id"]
    fresh = lab.clone("fresh", remote)
    fresh.configure(f'runs_branch = "{BRANCH}"')
    fresh.git("rm", "-r", "runs")
    fresh.commit()
    fresh.run("sync")
    assert run_ids(fresh) == shared_runs(remote, BRANCH) == {run}
    fresh.run("verify")


def test_a_branch_from_before_the_move_records_to_the_new_place_and_hides_no_run(lab, remote):
    first = lab.evaluate()["id"]
    lab.git("branch", "old")
    move(lab)
    lab.run("runs")
    lab.git("switch", "old")
    second = lab.evaluate("--push")["id"]
    lab.git("switch", "main")
    assert run_ids(lab) == shared_runs(remote, BRANCH) == {first, second}
    assert shared_runs(remote) == set()
    lab.run("verify")


def test_a_setting_that_is_not_committed_is_named(lab, remote):
    lab.evaluate()
    lab.configure(f'runs_branch = "{BRANCH}"')
    assert "`runs_branch` is not committed on main" in lab.run("sync").stderr


def test_verify_passes_over_files_that_are_no_records_in_the_branchs_history(lab):
    lab.evaluate()
    lab.git("branch", BRANCH, lab.git("commit-tree", "HEAD:runs", "-p", "HEAD", "-m", "Split"))
    lab.configure(f'runs_branch = "{BRANCH}"')
    lab.git("rm", "-r", "runs")
    lab.commit()
    assert lab.json("verify")["runs"] == 1
