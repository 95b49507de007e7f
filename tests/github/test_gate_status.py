"""The gate as a commit status, which verdicts turn."""

import re

import pytest

from support.github_server import REPOSITORY, WRITE_TOKEN, GitHub
from support.lab import TASK_FILE, TASK_TEXT, git, plot
from support.model_server import Raw


@pytest.fixture
def github(lab, server, monkeypatch):
    """A pull request that newly accepts the unlabelled Q07."""
    lab.add_result(7, plot(30))
    lab.commit()
    server.script = lambda asked: "SHORT_T1" if asked.about(7, "status") and "very" not in asked.text else None
    with lab.branch():
        lab.edit(TASK_FILE, "ends early", "ends very early")
    with GitHub(lab.publish()) as running:
        for name, value in {"API_URL": running.address, "REPOSITORY": REPOSITORY, "TOKEN": WRITE_TOKEN}.items():
            monkeypatch.setenv(f"GITHUB_{name}", value)
        running.push(lab)
        yield running


def evaluate(lab, *options, exit):
    return lab.run("github", "evaluate", "--pr", "1", *options, exit=exit)


def review(lab):
    lab.run("github", "reviews", "--pr", "1")


def test_confirming_a_newly_accepted_figure_turns_the_status_green_until_that_is_taken_back(lab, github):
    evaluate(lab, "--gate-as-status", exit=0)
    failed, pending = github.statuses[github.head]
    assert (failed["state"], pending["state"]) == ("failure", "pending")
    assert failed["description"] == "The gate fails: the draft newly accepts 1 unlabelled figure: Q07"

    comment = github.comment("bob", re.search(r"^/agree .*", github.sticky, re.MULTILINE)[0])
    review(lab)
    assert (github.gate, "❌" in github.sticky, "✅ The gate passes." in github.sticky) == ("success", False, True)
    writes = len(github.writes)
    review(lab)
    assert len(github.writes) == writes

    del github.posts[comment]
    review(lab)
    assert (github.gate, "❌ The gate fails" in github.sticky, "✅" in github.sticky) == ("failure", True, False)


def test_a_verdict_from_the_command_line_turns_it_too(lab, github):
    command = re.search(r"run `qverdict (agree .*?)`", evaluate(lab, exit=1).stderr)[1]
    lab.run(*command.split(), "--push")
    assert lab.clone("runner", github.remote).json("github", "gates") == [1]
    assert github.gate == "success"


def test_a_merged_pull_request_keeps_its_report_and_its_status(lab, github):
    evaluate(lab, exit=1)
    lab.git("merge", "draft")
    lab.git("push", "origin", "main")
    github.is_merged, writes = True, len(github.writes)
    evaluate(lab, exit=0)
    assert (len(github.writes), github.gate, "newly accepts" in github.sticky) == (writes, "failure", True)


def test_the_lab_can_try_a_forks_commit_by_the_line_that_the_job_gives(lab, github, server):
    lab.configure("github = { ask_model = false }")
    lab.commit()
    lab.git("push", "origin", "main")
    github.author, github.head_repository = "stranger", "stranger/knowledge"
    git(github.remote, "branch", "-D", "draft")
    github.comment("bob", f"/evaluate {github.head}")
    fetch, attempt = re.search(r"run `git (.*?) && qverdict (.*?)`", evaluate(lab, exit=1).stderr).groups()
    inside = lab.clone("inside", github.remote)
    inside.git(*fetch.split())
    inside.run(*attempt.split(), "--yes", exit=1)
    server.take()
    evaluate(lab, "--gate-as-status", exit=0)
    assert (github.gate, server.calls) == ("failure", [])


def test_no_verdict_passes_what_was_not_tried(lab, github):
    evaluate(lab, exit=1)
    with lab.branch():
        lab.write(
            "knowledge/more/CheckT2/task.md",
            TASK_TEXT.replace("CheckT1", "CheckT2").replace("one_qubit_coarse", "more"),
        )
    github.push(lab)
    github.comment("bob", "/agree Q7")
    review(lab)
    assert github.gate is None

    evaluate(lab, exit=1)
    review(lab)
    assert (github.gate, "not tested" in github.statuses[github.head][0]["description"]) == ("failure", True)


def test_a_pull_request_that_cannot_be_evaluated_fails_the_job_and_the_status(lab, github):
    with lab.branch():
        lab.write(f"knowledge/one_qubit_coarse/CheckT1/{'🐛' * 50}.sh", "x")
    github.push(lab)
    evaluate(lab, "--gate-as-status", exit=1)
    assert github.gate == "error"


def test_a_strangers_commit_waits_and_one_with_no_knowledge_passes(lab, github):
    github.author = "stranger"
    evaluate(lab, exit=0)
    assert (github.gate, f"/evaluate {github.head}" in github.statuses[github.head][0]["description"]) == (
        "pending",
        True,
    )
    with lab.branch("notes"):
        lab.write("NOTES.md", "Cool down on Monday.")
    github.push(lab, "notes")
    evaluate(lab, exit=0)
    assert github.gate == "success"


def test_a_job_that_may_not_post_a_status_still_fails_by_the_gate(lab, github):
    del github.tokens[WRITE_TOKEN]["statuses"]
    assert "qverdict init --update" in evaluate(lab, "--gate-as-status", exit=1).stderr
    github.comment("bob", "/agree Q7")
    review(lab)
    assert (github.gate, "✅ The gate passes." in github.sticky) == (None, True)


def test_only_sites_from_before_this_runs_own_are_deleted(lab, github, monkeypatch):
    for run in range(1, 121):
        github.upload("coverage" if run == 3 else "qverdict-site", run)
    monkeypatch.setenv("GITHUB_RUN_ID", "119")
    github.refusals.append(Raw({}, 429, {"Retry-After": "0"}))
    lab.run("github", "prune")
    assert [artifact["workflow_run"]["id"] for artifact in github.artifacts.values()] == [3, 119, 120]
    monkeypatch.setenv("GITHUB_RUN_ID", "500")
    lab.run("github", "prune")
    assert [artifact["workflow_run"]["id"] for artifact in github.artifacts.values()] == [3, 120]
