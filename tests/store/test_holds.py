"""Only what the lab meant to share is shared."""

import subprocess

import pytest

from qverdict.core import limits
from support.lab import TASK, TASK_FILE, plot, shared_runs
from support.review_lab import block

SECRET = "unpublished-idea"


def has_anywhere(repository, content):
    command = ["git", "cat-file", "--batch-all-objects", "--batch"]
    everything = subprocess.run(command, cwd=repository, capture_output=True, check=True).stdout
    return (content if isinstance(content, bytes) else content.encode()) in everything


def ignored_notes(lab):
    lab.write(".git/info/exclude", "private-*\n")
    lab.write(f"{TASK}/private-notes.md", SECRET)
    return "private-notes.md (ignored by Git)", SECRET, ()


def ignored_figure(lab):
    lab.write(".git/info/exclude", "private-*\n")
    lab.add_result(7, plot(77), name="private-plot.png")
    return "private-plot.png (ignored by Git)", plot(77), ()


def ignored_result(lab):
    lab.write(".git/info/exclude", "r7/\n")
    lab.add_result(7, plot(77), message=SECRET)
    return "r7/result.json (ignored by Git)", SECRET, ()


def uncommitted_edit(lab):
    lab.edit(TASK_FILE, "ends early", SECRET)
    return "task.md (not committed)", SECRET, ()


def staged_template(lab):
    lab.write("prompts/fit_reliability.j2", f"{SECRET} Assessment: <one>")
    lab.git("add", "prompts")
    return "prompts/fit_reliability.j2 (not committed)", SECRET, ()


def uploaded_zip(lab):
    lab.edit(TASK_FILE, "ends early", SECRET)
    lab.run("knowledge", "zip", "CheckT1", "--out", "../draft.zip")
    lab.git("restore", TASK_FILE)
    return "task.md (not committed)", SECRET, ("--draft", "../draft.zip")


@pytest.mark.parametrize(
    "private", [ignored_notes, ignored_figure, ignored_result, uncommitted_edit, staged_template, uploaded_zip]
)
def test_a_private_file_is_not_shared_until_its_run_is_named(lab, private):
    remote = lab.publish()
    named, secret, options = private(lab)
    said = lab.run("evaluate", "CheckT1", "--yes", "--push", *options).stderr
    run = lab.json("show", "latest")["id"]
    assert named in said
    assert f"qverdict share {run}" in said
    lab.git("reset", "--hard")
    lab.git("clean", "-fdx")
    other = lab.evaluate("--push")["id"]
    assert lab.json("sync")["held"] == [run]
    lab.git("push", "--all", "origin")
    lab.git("push", "--mirror", "origin")
    assert (shared_runs(remote), has_anywhere(remote, secret)) == ({other}, False)
    built = lab.json("site", "build")
    expected = (1, [run], []) if "ignored" in named else (2, [], [run])
    assert (built["runs"], list(built["held"]), built["not_committed"]) == expected

    assert named in lab.run("share", run, "--push").stdout
    assert (shared_runs(remote), has_anywhere(remote, secret)) == ({run, other}, True)
    assert lab.json("site", "build")["runs"] == 2
    lab.clone("fresh", remote).run("verify")


@pytest.mark.parametrize("private", [ignored_notes, ignored_figure, uncommitted_edit, staged_template])
def test_committing_the_file_on_any_branch_shares_the_run_for_good(lab, private):
    private(lab)
    run = lab.evaluate()["id"]
    with lab.branch():
        lab.git("add", "--force", "--all")
    lab.run("runs")
    lab.git("branch", "-D", "draft")
    assert (shared_runs(lab.root), lab.json("sync")["held"]) == ({run}, [])


def test_committing_another_edit_does_not_share_the_discarded_one(lab):
    uncommitted_edit(lab)
    lab.evaluate()
    lab.edit(TASK_FILE, SECRET, "ends soon")
    lab.commit()
    lab.run("sync")
    assert shared_runs(lab.root) == set()


def test_results_that_are_only_not_committed_yet_are_shared(lab):
    lab.add_result(7, plot(77))
    assert shared_runs(lab.root) == set()
    run = lab.evaluate()["id"]
    assert shared_runs(lab.root) == {run}


def test_a_lab_that_keeps_its_results_out_of_git_can_say_so_once(lab):
    ignored_result(lab)
    lab.configure('share_ignored = ["task_results/chip"]')
    run = lab.evaluate()["id"]
    assert shared_runs(lab.root) == {run}


@pytest.mark.parametrize(("private", "is_shared"), [(uncommitted_edit, True), (ignored_figure, False)])
def test_a_verdict_waits_only_for_a_private_figure(lab, private, is_shared):
    private(lab)
    lab.evaluate()
    lab.run("agree", "latest", "Q0")
    assert bool(lab.git("ls-files", "runs/verdicts")) == is_shared


@pytest.mark.parametrize("private", [ignored_figure, uncommitted_edit])
def test_an_ai_review_note_is_held_in_the_same_way(lab, server, private):
    remote = lab.publish()
    named, secret, _ = private(lab)
    server.script = lambda asked: block()
    noted = lab.json("ai-review", "note", "r7" if private is ignored_figure else "r0", "--push")
    assert (named in noted["warnings"][-1], has_anywhere(remote, secret)) == (True, False)
    lab.run("share", noted["notes"][0]["id"], "--push")
    assert has_anywhere(remote, secret)


def test_the_summary_names_a_figure_that_is_too_large_to_keep(lab, monkeypatch):
    monkeypatch.setattr(limits, "STORED_FIGURE_BYTES", 10)
    summary = lab.run("evaluate", "CheckT1", "--yes", "--target", "0").stderr
    assert "Not kept   task_results/chip/CheckT1/r0/plot.png: over 0 MB, so the run stores only a hash" in summary
