"""The whole loop, rehearsed with the workflows' own steps."""

import html
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from qverdict.workspace.workflow_files import workflow_texts
from support.actions import Actions
from support.github_server import GitHub
from support.lab import TASK_FILE, Lab, git, plot

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the workflows run on Linux")


@pytest.fixture
def actions(lab, tmp_path, request):
    lab.configure(getattr(request, "param", ""), revision="1")
    lab.run("init")
    lab.commit()
    with GitHub(lab.publish()) as github:
        yield Actions(github, tmp_path)


def test_this_repositorys_workflows_are_those_that_init_writes():
    for name, text in workflow_texts().items():
        assert (Path(__file__).parents[2] / name).read_text("utf-8") == text


@pytest.mark.parametrize("actions", ["", 'runs_branch = "qverdict-runs"'], indirect=True)
def test_a_pull_request_from_opening_to_merge(lab, server, actions):
    github = actions.github
    server.script = lambda asked: "SHORT_T1" if asked.about(2, "status") and "very" in asked.text else None

    with lab.branch():
        lab.edit(TASK_FILE, "ends early", "ends too early")
    github.push(lab)
    assert actions.trigger("pull_request") == {"evaluate": "success", "site": "success"}, actions.log
    assert (len(server.take()), github.dispatched) == (6, [("qverdict-site.yml", "main")])

    with lab.branch():
        lab.edit(TASK_FILE, "too early", "very early")
    github.push(lab)
    actions.trigger("pull_request")
    assert len(server.take()) == 3 + 6
    assert all(text in github.sticky for text in (github.head[:8], "1 fixed and 0 broke", "9 calls asked, 3 reused"))
    assert "1 fixed and 0 broke" in actions.summaries[-1]
    assert git(github.remote, "rev-parse", "draft") == github.head
    (picture,) = re.findall(r'<img src="([^"]+)"', github.sticky)
    assert github.shown_to_a_reader(picture, in_a_comment=True) == plot(5)

    command = re.search(r"^/agree (\w+) Q02$", github.sticky, re.MULTILINE)
    agreement = github.comment("bob", f"{command[0]}, Q0")
    objection = github.comment("alice", f"/disagree {command[1]} Q1 diagnosis status=NO_SIGNAL it is flat", "review")
    assert actions.trigger("issue_comment", "created") == {"reviews": "success", "site": "success"}, actions.log
    assert ("67% agreement (3 reviewed, 2 agreed)" in github.sticky, github.reactions) == (True, [agreement])

    github.edit(agreement, command[0])
    del github.posts[objection]
    actions.trigger("issue_comment", "edited")
    assert "100% agreement (1 reviewed, 1 agreed)" in github.sticky
    assert len(github.ours) == 1

    lab.git("pull", "origin", "main")
    lab.git("merge", "--squash", "draft")
    lab.commit("Merge the draft")
    lab.git("push", "origin", "main", ":draft")
    assert actions.trigger("push") == {"build": "success"}, actions.log
    site = Lab(actions.artifacts["qverdict-site"])
    page = html.unescape(site.read(f"runs/{command[1]}.html"))
    assert all(text in page for text in ("bob agrees", "alice disagrees", "it is flat", "retracted", "100% agreement"))
    assert "1 fixed and 0 broke" in site.stored_text("compare")

    reader = lab.clone("reader", github.remote)
    assert reader.evaluate("--questions", "status")["totals"]["asked"] == 0
    reader.run("verify")


def test_a_fork_is_only_checked_until_a_maintainer_names_its_commit(lab, server, actions):
    github = actions.github
    github.author, github.head_repository = "stranger", "stranger/knowledge"
    actions.vars["QVERDICT_SOURCE"] = "."
    with lab.branch():
        lab.edit(TASK_FILE, "ends early", "ends very early")
    github.push(lab)
    assert actions.trigger("pull_request") == {"check-fork": "success"}, actions.log
    assert all(text in actions.summaries[0] for text in (f"/evaluate {github.head}", "ends very early"))
    assert (server.calls, github.ours) == ([], [])

    github.comment("bob", f"/evaluate {github.head}")
    results = actions.trigger("issue_comment", "created", body=f"/evaluate {github.head}")
    assert (results["evaluate"], len(server.calls)) == ("success", 6), actions.log
    assert github.gate == "success"
    assert re.findall(r"pip installs (\S+?)(?:/|$)", actions.log, re.MULTILINE) == [".github", ".", "."]


def test_a_matrix_spreads_one_run(lab, server, actions):
    inputs = {"task": "CheckT1", "chip": "", "shards": "4"}
    results = actions.trigger("workflow_dispatch", inputs=inputs, only="qverdict-chip.yml")
    assert results == {"plan": "success", "shard": "success", "site": "success"}, actions.log
    (run,) = lab.clone("reader", actions.github.remote).json("runs")
    assert (run["state"], run["totals"]["complete"], len(server.calls)) == ("completed", 3, 18)


def test_the_morning_judges_what_is_new_and_reports_on_the_chip(lab, server, actions):
    assert actions.trigger("schedule") == {"morning": "success", "site": "success"}, actions.log
    assert (len(server.take()), "## chip: 1 qubit needs attention." in actions.summaries[-1]) == (3, True)
    assert actions.trigger("schedule") == {"morning": "success"}, actions.log
    assert server.take() == []


@pytest.mark.parametrize("actions", ["", 'runs_branch = "qverdict-runs"'], indirect=True)
def test_a_runner_that_keeps_its_checkout_asks_the_workflows_model_about_each_night(lab, server, actions):
    lab.edit("qverdict.toml", "[[models]]", '[[models]]\nname = "first"\nprovider = "baseline"\n[[models]]')
    lab.write("qverdict.toml", lab.read("qverdict.toml") + '[github]\nmodel = "lab"\n')
    actions.vars["QVERDICT_RUNNER"] = "ours"
    for qubit, new in ((7, 4), (8, 1)):
        lab.add_result(qubit, plot(30, mark=qubit))
        lab.commit()
        lab.git("pull", "--rebase", "origin", "main")
        lab.git("push", "origin", "main")
        assert actions.trigger("schedule") == {"morning": "success", "site": "success"}, actions.log
        assert len(server.take()) == new
    assert len(lab.clone("reader", actions.github.remote).json("runs")) == 2


def test_a_morning_with_no_model_only_reports(lab, actions):
    lab.write("qverdict.toml", "")
    lab.commit()
    lab.git("push", "origin", "main")
    assert actions.trigger("schedule") == {"morning": "success"}, actions.log
    assert ("Name a model" in actions.log, "## chip" in actions.summaries[-1]) == (True, True)


def test_a_morning_with_no_results_passes_and_nothing_is_asked_where_that_is_forbidden(lab, server, actions):
    lab.git("rm", "-r", "task_results/chip")
    lab.configure("github = { ask_model = false }")
    lab.commit()
    lab.git("push", "origin", "main")
    assert actions.trigger("schedule") == {"morning": "success"}, actions.log
    results = actions.trigger("workflow_dispatch", inputs={"task": "CheckT1"}, only="qverdict-improve.yml")
    assert (results, "`ask_model` is false" in actions.log, server.calls) == ({"improve": "failure"}, True, [])


def spread_one_task(actions):
    inputs = {"task": "CheckT1", "chip": "", "shards": "1"}
    results = actions.trigger("workflow_dispatch", inputs=inputs, only="qverdict-chip.yml")
    assert results["shard"] == "success", actions.log


def fetched(work):
    return set(git(work, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split())


def test_a_job_fetches_no_archived_night_and_only_the_task_that_it_works_on(lab, server, actions):
    lab.add_result(0, plot(21), "old", finished_at="2026-09-01")
    lab.add_result(0, plot(22), "other", task="CheckOther")
    lab.commit()
    with lab.branch():
        lab.edit(TASK_FILE, "ends early", "ends too early")
    lab.evaluate("--result", "old")
    lab.run("evaluate", "CheckOther", "--yes")
    old, other = (
        lab.git("rev-parse", f"HEAD:task_results/chip/{at}/plot.png") for at in ("CheckT1/old", "CheckOther/other")
    )
    lab.add_result(0, plot(23), "new", finished_at="2026-09-02", label={"status": "SUCCESS"})
    lab.commit()
    lab.git("push", "origin", "main")
    assert len(lab.json("archive", "--before", "2026-09-02", "--yes")["results"]) == 1
    lab.git("push", "origin", "main")
    actions.github.push(lab)
    actions.vars["QVERDICT_RUNNER"] = "ours"

    spread_one_task(actions)
    assert not {old, other} & fetched(actions.checkouts[-1])
    assert actions.trigger("pull_request")["evaluate"] == "success", actions.log
    assert (actions.checkouts[-1] / "task_results/chip/CheckOther/other/result.json").exists()
    assert actions.trigger("push") == {"build": "success"}, actions.log
    assert not any(old in fetched(work) for work in actions.checkouts)


def test_the_morning_and_a_pull_request_fetch_only_the_figures_that_they_open(lab, server, actions):
    for day in (1, 2):
        for qubit in range(3, 9):
            lab.add_result(qubit, plot(30, 16 * day + qubit), f"d{day}-q{qubit}", finished_at=f"2026-09-0{day}")
    lab.add_result(0, plot(22), "other", task="CheckOther")
    lab.commit()
    lab.git("push", "origin", "main")

    def figures_fetched():
        listing = lab.git("ls-tree", "-r", "--format=%(objectname) %(path)", "main", "task_results").splitlines()
        here = fetched(actions.checkouts[-1])
        return {line.split("/")[3] for line in listing if line.endswith(".png") and line.split()[0] in here}

    def requests():
        return len(list(actions.checkouts[-1].glob(".git/objects/pack/*.promisor")))

    labelled, last_night = {"r0", "r1", "r2"}, {f"d2-q{qubit}" for qubit in range(3, 9)}
    assert actions.trigger("schedule")["morning"] == "success", actions.log
    assert (len(server.take()), figures_fetched()) == (10, labelled | last_night | {"other"})
    # The commit, the checkout's files, and then each task's figures.
    assert requests() == 4

    lab.git("pull", "origin", "main")
    with lab.branch():
        lab.edit(TASK_FILE, "ends early", "ends too early")
        lab.add_result(9, plot(33), "added")
    actions.github.push(lab)
    assert actions.trigger("pull_request")["evaluate"] == "success", actions.log
    assert figures_fetched() == labelled | last_night
    assert any(plot(33) in asked.images for asked in server.take())


@pytest.mark.parametrize("actions", ["", 'runs_branch = "qverdict-runs"'], indirect=True)
def test_the_morning_fetches_no_figure_of_an_earlier_run(lab, actions):
    lab.add_result(7, plot(21), "old", finished_at="2026-09-01")
    lab.add_result(7, plot(22), "new", finished_at="2026-09-02")
    lab.commit()
    lab.git("push", "origin", "main")
    lab.evaluate("--result", "old", "--push")
    assert actions.trigger("schedule")["morning"] == "success", actions.log
    assert lab.git("rev-parse", "HEAD:task_results/chip/CheckT1/old/plot.png") not in fetched(actions.checkouts[-1])


def test_figures_that_cannot_be_fetched_are_not_taken_to_be_missing(lab, actions):
    job = lab.clone("job", actions.github.remote, "--filter=blob:none", "--no-checkout")
    job.git("sparse-checkout", "set", "--no-cone", "/*", "!/task_results/**/*.png")
    job.git("checkout", "main")
    actions.github.remote.rename(away := lab.root.parent / "away.git")
    assert "origin did not give one" in job.refused("evaluate", "CheckT1", "--labelled", "--yes")
    away.rename(actions.github.remote)
    assert job.evaluate("--labelled")["totals"]["complete"] == 3
    assert (job.git("status", "--porcelain"), list(job.root.glob("task_results/**/*.png"))) == ("", [])


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_with_figures_in_lfs_as_the_manual_has_it_a_job_downloads_only_its_own(lab, server, actions):
    lab.add_result(0, plot(22), "other", task="CheckOther")
    lab.add_result(0, plot(21), "old", finished_at="2026-09-01")
    lab.add_result(0, plot(23), "new", finished_at="2026-09-02", label={"status": "SUCCESS"})
    lab.commit()
    manual = (Path(__file__).parents[2] / "docs/storage.md").read_text("utf-8")
    for line in re.search(r"```text\n(git lfs install.*?)```", manual, re.DOTALL)[1].splitlines():
        lab.git(*shlex.split(line)[1:])
    run = lab.evaluate("--result", "old")["id"]
    lab.git("push", "origin", "main")
    assert lab.json("archive", "--before", "2026-09-02", "--yes")["runs"] == [run]
    lab.git("push", "origin", "main")

    spread_one_task(actions)
    downloaded = {path.read_bytes() for path in actions.checkouts[-1].glob(".git/lfs/objects/*/*/*")}
    assert (plot(23) in downloaded, {plot(21), plot(22)} & downloaded) == (True, set())

    reader = lab.clone("reader", actions.github.remote, "--filter=blob:none")
    reader.run("archive", "--restore", "2026-09-01")
    assert (reader.root / "task_results/chip/CheckT1/old/plot.png").read_bytes() == plot(21)
    assert reader.json("verify")["runs"] == 2
