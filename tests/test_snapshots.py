"""The text that people and models read, whole. `pytest --snapshot-update` accepts a change."""

import re

import pytest

from support.github_server import REPOSITORY, WRITE_TOKEN, GitHub
from support.lab import TASK_FILE


def steady(text, lab):
    """Without what differs between two runs of a test."""
    text = text.replace(lab.server.address.rpartition(":")[2], "PORT")
    text = re.sub(r"objects/../[0-9a-f]{64}", "objects/HASH", text)
    text = re.sub(r"\b[0-9a-f]{8,40}\b", "ID", text)
    text = re.sub(r"[0-9.]+ s\b", "0 s", text)
    return re.sub(r"  +", "  ", text)


@pytest.fixture
def drafted(lab, server):
    """A draft that fixes the one short T1."""
    with lab.branch():
        lab.edit(TASK_FILE, "ends early", "ends very early")
    server.script = lambda asked: "Status: SHORT_T1" if asked.about(2) and "very early" in asked.text else None
    return lab


@pytest.mark.parametrize("mode", ["zero-shot", "in-context"])
def test_prompts(lab, snapshot, mode):
    assert lab.run("preview", "CheckT1", "--examples", mode, "--target", "Q2").stdout == snapshot


def test_the_request_summary_and_a_runs_tables(lab, snapshot):
    assert steady(lab.run("evaluate", "CheckT1", "--yes").output, lab) == snapshot(name="run")
    assert steady(lab.run("show", "latest", "Q2").stdout, lab) == snapshot(name="evaluation")


def test_a_comparisons_tables(drafted, snapshot):
    assert steady(drafted.run("try", "draft", "--yes").stdout, drafted) == snapshot(name="terminal")
    b, a = (run["id"] for run in drafted.json("runs"))
    assert steady(drafted.run("compare", a, b, "--markdown").stdout, drafted) == snapshot(name="markdown")


def test_the_pull_requests_comments(drafted, snapshot, monkeypatch):
    with GitHub(drafted.publish()) as github:
        for name, value in {"API_URL": github.address, "REPOSITORY": REPOSITORY, "TOKEN": WRITE_TOKEN}.items():
            monkeypatch.setenv(f"GITHUB_{name}", value)
        github.push(drafted)
        drafted.run("github", "evaluate", "--pr", "1")
        github.comment("alice", "/agree Q2\n/agree Q9")
        drafted.run("github", "reviews", "--pr", "1")
        report, explanation = (steady(body, drafted) for body in github.ours)
    assert report == snapshot(name="report")
    assert explanation == snapshot(name="explanation")
