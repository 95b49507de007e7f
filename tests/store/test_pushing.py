import os
import shutil
import sys

import pytest

from support.lab import Lab, git, plot


def hook(folder, name):
    path = folder / "hooks" / name
    path.write_text("#!/bin/sh\necho protected branch >&2\nexit 1\n")
    path.chmod(0o755)


def test_a_commit_holds_only_the_run_and_leaves_staged_work_alone(lab):
    lab.write("staged.txt", "one")
    lab.write(".gitignore", "*.png\n")
    lab.git("add", "staged.txt")
    lab.write("staged.txt", "two")
    lab.write("runs/notes.txt", "mine")
    hook(lab.root / ".git", "pre-commit")
    lab.evaluate()
    committed = lab.git("show", "--name-only", "--format=").splitlines()
    assert all(path.startswith("runs/") for path in committed)
    assert sum(path.endswith(".png") for path in committed) == 5
    assert lab.git("status", "--porcelain").splitlines() == ["AM staged.txt", "?? .gitignore", "?? runs/notes.txt"]


def test_files_are_added_never_changed_and_figures_are_stored_once(lab, server):
    server.script = lambda asked: "?"
    lab.evaluate(exit=1)
    server.script = lambda asked: None
    lab.run("retry", "latest", "--yes")
    lab.evaluate()
    assert lab.git("log", "--diff-filter=MD", "--format=%h", "--", "runs") == ""
    assert len(lab.git("show", "--name-only", "--format=").splitlines()) == 2
    head = lab.git("rev-parse", "HEAD")
    lab.run("retry", "latest")
    assert lab.git("rev-parse", "HEAD") == head


def test_two_clones_that_retry_one_run_merge_without_conflict(lab):
    lab.evaluate("--plan-only")
    other = lab.clone("other")
    lab.run("retry", "latest", "--yes")
    other.run("retry", "latest", "--yes")
    other.evaluate()
    lab.git("pull", "--no-rebase", "--no-edit", other.root)
    assert [run["totals"]["complete"] for run in lab.json("runs")] == [3, 3]


@pytest.mark.skipif(sys.platform == "win32", reason="the filter is a POSIX command")
def test_a_clean_filter_gives_the_blob_that_git_add_would(lab):
    lab.git("config", "filter.wrap.clean", "base64")
    lab.write(".gitattributes", "*.png filter=wrap\n")
    stored = lab.evaluate()["evaluations"][0]["figure"]["source"]
    path = f"runs/objects/{stored[:2]}/{stored}"
    assert (
        lab.git("rev-parse", f"HEAD:{path}")
        == lab.git("hash-object", path)
        != lab.git("hash-object", "--no-filters", path)
    )


def test_a_clone_that_converts_line_ends_reads_its_runs(lab):
    lab.evaluate()
    windows = lab.clone("windows", None, "-c", "core.autocrlf=true")
    windows.run("draft", "zip", "latest")
    assert windows.evaluate()["settings"]["knowledge"] == "shared"
    assert len({run["prompt"]["reference_version"] for run in windows.json("runs")}) == 1


def test_no_git_identity_and_a_detached_head_are_no_obstacle(lab):
    lab.git("switch", "--detach")
    lab.git("config", "user.useConfigOnly", "true")
    os.unlink(os.environ["GIT_CONFIG_GLOBAL"])  # noqa: PTH108
    lab.evaluate()
    lab.run("sync")
    assert lab.git("log", "-1", "--format=%an", "main") == "qverdict"


def test_a_run_made_during_a_merge_is_committed_after_it(lab):
    with lab.branch():
        lab.write("a", "a")
    lab.git("merge", "--no-commit", "--no-ff", "draft")
    run = lab.evaluate()["id"]
    assert lab.git("status", "--porcelain") == "A  a"
    lab.git("merge", "--abort")
    assert lab.json("show", "latest")["id"] == run
    assert run in lab.git("ls-files", "runs")


def test_a_held_git_lock_loses_nothing(lab, server):
    lab.write(".git/index.lock", "")
    assert "qverdict retry" in lab.run("evaluate", "CheckT1", "--yes", exit=1).stderr
    (lab.root / ".git/index.lock").unlink()
    lab.run("retry", "latest")
    assert (len(server.calls), lab.git("status", "--porcelain")) == (18, "")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('"format": 2', '"format": 3, "subjects": 0', "newer qverdict"),
        ('"task"', "task", "is damaged"),
        ('"prompt_set":0', '"prompt_set":9', "was altered"),
    ],
)
def test_a_damaged_or_newer_run_is_named_and_hides_no_other(lab, old, new, expected):
    broken = lab.evaluate()["id"]
    good = lab.evaluate()["id"]
    lab.edit(next(lab.root.glob(f"runs/*/*/*{broken}/run.json")), old, new)
    assert expected in lab.refused("show", broken)
    assert [run["id"] for run in lab.json("runs", exit=1)] == [good]
    lab.run("site", "build", exit=1)
    assert expected in lab.read("_site/index.html")
    assert good in lab.read("_site/runs.html")


def test_nothing_is_pushed_unasked_and_a_push_carries_only_runs(lab):
    assert "needs a remote" in lab.refused("evaluate", "CheckT1", "--yes", "--push")
    remote = lab.publish()
    lab.evaluate()
    assert "runs" not in git(remote, "ls-tree", "--name-only", "main")
    lab.write("private.txt", "not yet")
    lab.commit("Private work")
    lab.evaluate("--push")
    assert "Private" not in git(remote, "log", "main")
    assert len(lab.clone("reader", remote).json("runs")) == 2
    lab.git("pull", "--no-rebase", "--no-edit", "origin", "main")
    assert lab.read("private.txt") == "not yet"


def test_a_refused_push_keeps_the_commit_and_names_the_cure(lab):
    remote = lab.publish()
    hook(remote, "pre-receive")
    assert "runs_branch" in lab.run("evaluate", "CheckT1", "--yes", "--push", exit=1).stderr
    assert lab.git("log", "-1", "--format=%s").startswith("Record CheckT1")
    (remote / "hooks/pre-receive").unlink()
    lab.run("sync")
    assert git(remote, "rev-parse", "main") == lab.git("rev-parse", "HEAD")


def test_runs_branch_leaves_the_users_branch_untouched(lab):
    lab.configure('runs_branch = "qverdict-runs"')
    lab.commit()
    head = lab.git("rev-parse", "HEAD")
    assert lab.json("runs") == []
    run = lab.evaluate()
    assert (lab.git("rev-parse", "HEAD"), lab.git("status", "--porcelain")) == (head, "")
    assert run["id"] in lab.git("log", "qverdict-runs")
    assert lab.clone("fresh").json("show", "latest") == run
    shutil.rmtree(lab.root / "runs")
    assert lab.json("show", "latest") == run


def test_a_workspace_with_runs_branch_can_be_moved_and_copied(lab):
    lab.configure('runs_branch = "qverdict-runs"')
    lab.evaluate()
    moved = Lab(lab.root.rename(lab.root.with_name("moved")), lab.server)
    moved.evaluate()
    copied = Lab(shutil.copytree(moved.root, lab.root), lab.server)
    copied.evaluate()
    assert [len(one.git("log", "--format=%h", "qverdict-runs").split()) for one in (moved, copied)] == [3, 4]


def test_runs_that_git_split_off_onto_their_own_branch_are_found(lab):
    run = lab.evaluate()
    lab.configure('runs_branch = "own"')
    assert lab.json("show", "latest") == run
    lab.git("branch", "own", lab.git("commit-tree", "HEAD:runs", "-m", "Split"))
    lab.git("rm", "-r", "runs")
    lab.commit()
    assert lab.json("show", "latest") == run


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_a_link_cannot_put_an_outside_image_into_a_run(lab, tmp_path):
    (tmp_path / "private.png").write_bytes(plot(3))
    (lab.root / lab.add_result(7, None) / "plot.png").symlink_to(tmp_path / "private.png")
    assert "is a link" in lab.refused("evaluate", "CheckT1", "--yes")
