"""Knowledge that stays where QDash reads it: at the top of the repository, or in a folder of any name."""

import re
import shutil
from pathlib import Path

import pytest

import qverdict
from support.github_server import REPOSITORY, WRITE_TOKEN, GitHub
from support.lab import TASK_TEXT, Lab, plot, shared_runs
from support.model_server import completion


@pytest.fixture(params=[".", "docs/task-knowledge"])
def place(lab, request):
    """What the path of a category starts with, in a lab that has other pages beside its tasks."""
    prefix = "" if request.param == "." else f"{request.param}/"
    (lab.root / prefix).mkdir(parents=True, exist_ok=True)
    lab.git("mv", "knowledge/one_qubit_coarse", f"{prefix}one_qubit_coarse")
    lab.write("docs/intro/index.md", "# Not a task\n")
    lab.configure(f'knowledge_folder = "{request.param}"')
    lab.commit()
    return prefix


def test_init_reads_qdashs_own_knowledge_where_it_is_and_says_that_the_prompts_differ(tmp_path, data):
    for folder in (".", "docs/task-knowledge"):
        lab = Lab(tmp_path / folder.replace("/", "-").replace(".", "top"))
        shutil.copytree(data / "qdash/task-knowledge", lab.root / folder)
        lab.git("init")
        lab.commit()
        assert "in its own words" in lab.run("init").stdout
        assert f'\nknowledge_folder = "{folder}"' in lab.read("qverdict.toml")
        assert (lab.git("diff", "HEAD"), (lab.root / "knowledge").exists()) == ("", False)
        assert len(lab.json("knowledge", "list")) == 41


def test_drafts_of_every_form_are_tried_and_other_pages_are_no_draft(lab, server, place, monkeypatch):
    task = f"{place}one_qubit_coarse/CheckT1"
    lab.edit("docs/intro/index.md", "Not", "Still not")
    run = lab.evaluate("--examples", "in-context", "--questions", "status")
    assert (run["evaluations"][0]["reference_used"], len(server.take()[0].images)) == (True, 3)
    assert [(t["task"], t["category"]) for t in lab.json("knowledge", "list")] == [("CheckT1", "one_qubit_coarse")]
    with lab.branch("manual"):
        pass
    with lab.branch():
        lab.edit(f"{task}/task.md", "ends early", "ends very early")
        assert lab.json("try", ".", "--yes")[0]["task"] == "CheckT1"
        lab.run("knowledge", "zip", "CheckT1", "--out", "../CheckT1.zip")
        shutil.copytree(lab.root, lab.root.parent / "copy", ignore=shutil.ignore_patterns(".git"))
    assert lab.json("try", "../copy", "--yes")[0]["task"] == "CheckT1"
    lab.run("draft", "new", "zipped", "--from", "../CheckT1.zip")
    assert lab.git("diff", "--name-only", "main...zipped") == f"{task}/task.md"
    with lab.branch("more"):
        assert lab.json("knowledge", "new", "CheckT2", "--category", "td")["path"] == f"{place}td/CheckT2/task.md"
    assert [draft["name"] for draft in lab.json("draft", "list")] == ["draft", "more", "zipped"]

    with GitHub(lab.publish()) as github:
        for name, value in {"API_URL": github.address, "REPOSITORY": REPOSITORY, "TOKEN": WRITE_TOKEN}.items():
            monkeypatch.setenv(f"GITHUB_{name}", value)
        github.push(lab)
        assert lab.json("github", "evaluate", "--pr", "1")[0]["task"] == "CheckT1"


def test_improve_a_scripts_judgment_an_example_and_the_site_use_that_folder(lab, server, place):
    task, rule = f"{place}one_qubit_coarse/CheckT1", "ends before the middle"
    for qubit in range(3, 15):
        lab.add_result(qubit, plot(14, mark=qubit), label={"status": "SHORT_T1"})
    lab.commit()

    def answer(asked):
        if "You maintain the task knowledge" in asked.text:
            edit = f"Why: The lab's line.\n\n```markdown\n{TASK_TEXT.replace('ends early', rule)}```\n"
            return completion(edit, usage={"prompt_tokens": 3000, "completion_tokens": 200})
        return "SHORT_T1" if rule in asked.text and not (asked.about(0) or asked.about(1)) else None

    server.script = answer
    assert lab.json("improve", "CheckT1", "--yes", "--branch", "better")["branch"] == "better"
    assert lab.git("diff", "--name-only", "main...better") == f"{task}/task.md"
    qverdict.open_workspace(lab.root).judge(plot(33), task="CheckT1")
    assert any("ends early" in call.text for call in server.calls[-6:])

    lab.evaluate("--target", "0")
    lab.run("agree", "latest", "Q0")
    assert f" {task}/examples/" in lab.run("knowledge", "promote", "latest", "Q0").output
    lab.run("site", "build")
    (page,) = (lab.root / "_site/knowledge").glob("draft-better*.html")
    assert "middle" in page.read_text("utf-8")
    assert not (lab.root / "knowledge/one_qubit_coarse").exists()


def test_what_is_ignored_or_not_committed_is_held_back_there_too(lab, place):
    task = f"{place}one_qubit_coarse/CheckT1"
    shared = lab.evaluate("--questions", "status")["id"]
    lab.edit(f"{task}/task.md", "ends early", "ends very early")
    edited = lab.evaluate("--questions", "status")["id"]
    assert shared_runs(lab.root) == {shared}
    lab.write(".gitignore", "private.md\n")
    lab.commit()
    lab.write(f"{task}/private.md", "Unpublished.")
    assert "ignore" in lab.run("evaluate", "CheckT1", "--yes", "--questions", "status").output
    assert shared_runs(lab.root) == {shared, edited}


def test_a_branch_from_before_the_move_to_the_top_is_still_a_draft(lab):
    with lab.branch():
        lab.edit("knowledge/one_qubit_coarse/CheckT1/task.md", "ends early", "ends very early")
    lab.git("mv", "knowledge/one_qubit_coarse", ".")
    lab.configure('knowledge_folder = "./"')
    lab.commit()
    assert lab.json("try", "draft", "--yes")[0]["task"] == "CheckT1"
    assert "has another use" in lab.refused("knowledge", "new", "CheckT2", "--category", "runs")


@pytest.mark.parametrize("folder", ["..", "../other", "/srv/knowledge", "a/../..", "", ".git", "runs", "./Prompts/x"])
def test_the_folder_must_be_one_of_the_repositorys_own(lab, folder):
    lab.configure(f'knowledge_folder = "{folder}"')
    assert "`knowledge_folder`" in lab.refused("knowledge", "list")


def test_the_manuals_template_for_qdashs_wording_is_sent_as_it_is_written(lab, server):
    manual = (Path(__file__).parents[2] / "docs/importing.md").read_text("utf-8")
    path, template = re.search(r"`(prompts/\w+\.j2)`:\n\n```jinja\n(.*?)```", manual, re.DOTALL).groups()
    lab.write(path, template)
    lab.evaluate("--target", "0")
    (asked,) = (call for call in server.calls if call.question == "fit")
    assert [part["type"] for part in asked.parts] == ["text", "image_url", "text"]
    assert "Here goes QDash's question" in asked.text
