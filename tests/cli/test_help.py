"""What the command line itself tells a new user."""

import os
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from qverdict.cli import main
from support.lab import TASK_TEXT, Lab, plot

CONTEXTS = list(runpy.run_path(str(Path(__file__).parents[2] / "tools/commands.py"))["contexts"]())


def test_every_command_has_help_with_an_example_that_parses(tmp_path):
    for context in CONTEXTS:
        assert "Example: " in Lab(tmp_path).run(*context.command_path.split()[1:], "--help").stdout
        assert all(option.help for option in context.command.params if isinstance(option, click.Option))
        example = context.command.epilog.removeprefix("Example: ").removeprefix('eval "$(').removesuffix(')"')
        assert example.startswith(context.command_path)
        command, words = main, shlex.split(example)[1:]
        while isinstance(command, click.Group):
            command, words = command.commands[words[0]], words[1:]
        command.make_context(command.name, words)


def test_help_loads_no_library_but_click():
    code = "import sys; from qverdict.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    heavy = {"PIL", "git", "httpx", "jinja2", "markdown_it", "mkdocs", "msgspec", "rich", "tokenizers", "yaml"}
    assert not heavy & set(loaded.splitlines()[-1].split())


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("evaluate ChekT1", "CheckT1"),
        ("preview checkt1", "CheckT1"),
        ("knowledge check CheckTl", "CheckT1"),
        ("evaluate CheckT1 --model lba", "lab"),
        ("doctor --model basline", "baseline"),
    ],
)
def test_a_near_miss_in_a_task_or_model_gets_a_suggestion(lab, typed, meant):
    assert f"Did you mean {meant}?" in lab.refused(*typed.split())


def test_a_near_miss_in_a_run_gets_a_suggestion(lab):
    run = lab.evaluate()["id"]
    assert f"Did you mean {run}?" in lab.refused("show", f"x{run[1:]}")
    assert "Did you mean latest?" in lab.refused("compare", run, "lastest")


def test_add_warns_once_of_a_new_task_that_looks_like_a_slip(lab):
    lab.write("Q9.png", plot(9))
    said = [lab.run("add", "Q9.png", "--task", task).stderr for task in ("ChekT1", "ChekT1", "CheckT1", "CheckRabi")]
    assert ["Did you mean CheckT1?" in text for text in said] == [True, False, False, False]


def test_tasks_outside_knowledge_are_pointed_out_with_the_setting_that_reads_them(tmp_path):
    lab = Lab(tmp_path / "from-qdash")
    lab.write("time domain/CheckT1/index.md", TASK_TEXT)
    lab.write("docs/intro/index.md", "# Not a task\n")
    lab.write("qverdict.toml", "")
    lab.git("init")
    lab.commit()
    cure = 'knowledge_folder = "."'
    for command in ("init", "doctor", "knowledge list", "knowledge convert"):
        assert cure in lab.run(*command.split()).output
    lab.write("qverdict.toml", cure)
    assert "CheckT1" in lab.run("knowledge", "list").stdout
    assert "knowledge_folder" not in lab.run("doctor").output


def completed(folder, line, monkeypatch):
    monkeypatch.chdir(folder)
    asked = {"_QVERDICT_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    result = CliRunner().invoke(main, prog_name="qverdict", env=asked, catch_exceptions=False)
    return [item.removeprefix("plain,") for item in result.stdout.split()]


def test_the_names_in_a_workspace_complete(lab, tmp_path, monkeypatch):
    run = lab.evaluate()["id"]
    for line, expected in {
        "qverdict evaluate Ch": ["CheckT1"],
        "qverdict evaluate CheckT1 --model ": ["lab", "baseline", "learned"],
        "qverdict add --chip ": ["chip"],
        "qverdict compare latest ": ["latest", run],
        "qverdict try ma": ["main"],
        "qverdict try Check": ["file,Check"],
        "qverdict ai-review diff re": ["file,re"],
    }.items():
        assert completed(lab.root, line, monkeypatch) == expected
    assert completed(tmp_path, "qverdict show ", monkeypatch) == []


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("bash"), reason="needs Bash 4.4 or later")
def test_completion_works_in_bash(lab):
    script = """
        eval "$(qverdict completion bash)"
        COMP_WORDS=(qverdict preview Ch) COMP_CWORD=2
        $(complete -p qverdict | grep -o '_qverdict[a-z_]*') qverdict
        echo "${COMPREPLY[@]}"
    """
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script], cwd=lab.root, env=os.environ | path, capture_output=True, text=True)
    assert done.stdout == "CheckT1\n", done.stderr
