"""From `init` to working workflows in a private repository, and keeping them up to date."""

import os
import re
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest

from qverdict.workspace.workflow_files import workflow_texts
from support.actions import Actions
from support.github_server import GitHub
from support.lab import TASK_FILE, plot

on_linux = pytest.mark.skipif(sys.platform == "win32", reason="the workflows run on Linux")
EVALUATE = ".github/workflows/qverdict-evaluate.yml"
MORNING = ".github/workflows/qverdict-morning.yml"


def about_github(lab):
    return " ".join(
        finding["text"] for finding in lab.json("doctor", "--model", "baseline") if finding["subject"] == "GitHub"
    )


@on_linux
def test_init_one_secret_and_a_push_give_an_evaluated_pull_request_on_a_runner_without_lfs(lab, server, tmp_path):
    lab.configure(api_key_env="OUR_KEY")
    lab.add_result(7, plot(30))
    lab.run("init")
    lab.commit()
    server.script = lambda asked: "SHORT_T1" if asked.about(7, "status") and "very" not in asked.text else None
    with lab.branch():
        lab.edit(TASK_FILE, "ends early", "ends very early")
    with GitHub(lab.publish()) as github:
        actions = Actions(github, tmp_path)
        actions.has_lfs, actions.secrets = False, {"OUR_KEY": "the-labs-secret"}
        github.push(lab)
        assert actions.trigger("pull_request") == {"evaluate": "success", "site": "success"}, actions.log
        assert (github.gate, server.calls[0].headers["Authorization"]) == ("failure", "Bearer the-labs-secret")

        github.comment("bob", "Is this one good?")
        assert actions.trigger("issue_comment", "created") == {"reviews": "success"}, actions.log

        lab.git("pull", "origin", "main")
        lab.run("label", "r7", "--status", "SUCCESS", "--push")
        github.upload("qverdict-site", 0)
        assert actions.trigger("push") == {"build": "success"}, actions.log
        assert (github.gate, len(github.artifacts)) == ("success", 1)

        lab.write(".gitattributes", "*.h5 filter=lfs diff=lfs merge=lfs -text\n")
        lab.commit()
        lab.git("push", "origin", "main")
        assert actions.trigger("issue_comment", "created")["reviews"] == "failure"
        assert "Install git-lfs on the runner" in actions.log


@on_linux
def test_a_lab_whose_variable_names_the_first_release_can_update_by_a_pull_request(lab, tmp_path):
    # That release has only these two commands under `github`, and no option beyond these.
    takes = '"github evaluate --pr 1" | "github reviews --pr 1"'
    lab.write("../release/qverdict.sh", f'#!/bin/sh\ncase "$*" in {takes}) ;; *) exit 2 ;; esac\n')
    with lab.branch():
        assert 'set `morning = ""`' in lab.run("init", "--update").stdout
    with GitHub(lab.publish()) as github:
        actions = Actions(github, tmp_path)
        actions.vars["QVERDICT_SOURCE"] = str(tmp_path / "release")
        github.push(lab)
        assert actions.trigger("pull_request")["evaluate"] == "success", actions.log
        lab.git("push", "origin", "draft:main")
        assert actions.trigger("push") == {"build": "success"}, actions.log
        assert "::warning::QVERDICT_SOURCE is too old" in actions.log


def test_pip_installs_the_wheel_and_it_works_apart_from_this_checkout(lab, tmp_path):
    (wheel,) = (name for name in lab.json("init")["created"] if name.endswith(".whl"))
    target = tmp_path / "installed"
    options = ["--quiet", "--no-deps", "--no-index", "--no-compile", "--disable-pip-version-check", "--target", target]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, lab.root / wheel], check=True)
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]
    (installed,) = metadata.distributions(path=[str(target)])
    assert installed.requires == project["dependencies"]
    assert installed.metadata["Requires-Python"] == project["requires-python"]
    assert {point.name: point.value for point in installed.entry_points} == project["scripts"]
    assert (target / "qverdict/_bundled/site_templates/run.html").is_file()

    command = [sys.executable, "-m", "qverdict", "init", tmp_path / "second"]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(target)}, check=True, capture_output=True)
    assert (tmp_path / "second" / wheel).read_bytes() == (lab.root / wheel).read_bytes()


def test_update_replaces_the_workflows_and_the_wheel_and_loses_no_edit(lab):
    lab.write(EVALUATE, "name: of an older version\n")
    lab.write(".github/qverdict/qverdict-0.0.1-py3-none-any.whl", "older")
    lab.write(".github/workflows/ours.yml", "name: ours\n")
    lab.commit()
    lab.write(EVALUATE, "name: edited\n")
    config = lab.read("qverdict.toml")
    assert "qverdict init --update" in lab.json("init")["warnings"][0]
    assert "qverdict init --update" in about_github(lab)

    done = lab.json("init", "--update")
    assert (done["updated"], len(done["removed"]), len(done["created"])) == ([EVALUATE], 1, 1)
    assert "have it require qverdict/gate" in done["warnings"][0]
    assert Path(re.search(r"kept in (.*)\.$", done["warnings"][-1])[1]).read_text() == "name: edited\n"
    assert (lab.read("qverdict.toml"), lab.read(".github/workflows/ours.yml")) == (config, "name: ours\n")
    assert "--update" not in about_github(lab)
    assert "up to date" in lab.run("init", "--update").stdout


def test_doctor_names_what_would_stop_the_workflows_and_its_cures_work(lab, monkeypatch):
    assert about_github(lab) == ""
    lab.git("rm", "-r", "--cached", "task_results")
    lab.git("commit", "-m", "Untrack")
    lab.write(".gitignore", "*.whl\n")
    lab.run("init")
    monkeypatch.setenv("OUR_KEY", "the-labs-secret")
    lab.configure(api_key_env="OUR_KEY")
    said = about_github(lab)
    assert all(text in said for text in ("--update", "Commit .github/", "has no results", "ask_model = false"))

    lab.run("init", "--update")
    lab.git(*re.search(r"`git (add --force .*?)`", said)[1].split())
    lab.commit()
    assert about_github(lab).endswith("under [github]. The workflows need the repository secret OUR_KEY.")
    lab.configure("github = { ask_model = false }", api_key_env="OUR_KEY")
    lab.run("init", "--update")
    assert about_github(lab) == "The workflows need no secret."
    assert "cron" not in lab.read(MORNING)
    lab.configure('github = { morning = "0 22 * * 0-4" }')
    lab.run("init", "--update")
    assert '- cron: "0 22 * * 0-4"' in lab.read(MORNING)

    lab.configure(base_url="https://203.0.113.5/v1")
    assert "set `allow_remote = true`" in about_github(lab)
    lab.configure('github = { model = "lap" }')
    assert "Did you mean lab?" in about_github(lab)


def test_the_workflows_pass_the_key_of_each_starter_entry(tmp_path, lab):
    lab.run("init", "../new")
    names = re.findall(r'api_key_env = "(\w+)"', (tmp_path / "new/qverdict.toml").read_text("utf-8"))
    assert names
    assert all(f"secrets.{name} " in workflow_texts()[EVALUATE] for name in names)
