import asyncio
import re
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest

import qverdict
from support.lab import TASK_FILE


def test_the_api_works_inside_a_running_event_loop(lab, capsys):
    with lab.branch("draft"):
        lab.edit(TASK_FILE, "the decay ends early", "it is over at once")
    lab.server.script = lambda asked: "Status: SHORT_T1" if asked.about(2) and "at once" in asked.text else None
    steps = []

    async def cell():
        opened = qverdict.open_workspace(lab.root / "knowledge")
        before = opened.evaluate("CheckT1", progress=lambda *step: steps.append(step))
        after = opened.evaluate("CheckT1", draft="draft", targets=[1, "Q02"])
        return opened, before, after

    opened, before, after = asyncio.run(cell())
    assert steps[-1] == (18, 18)
    assert [run.id for run in opened.runs()] == [after.id, before.id] == [run["id"] for run in lab.json("runs")]
    assert (opened.runs("CheckRabi"), len(opened.runs(limit=1))) == ([], 1)
    assert opened.compare(before, "latest").fixed == 1
    assert [row["status"] for row in opened.rows(before, after)] == ["SUCCESS"] * 4 + ["SHORT_T1"]
    assert opened.rows() == lab.json("export", "latest")
    assert lab.git("status", "--porcelain") == ""
    assert capsys.readouterr() == ("", "")


def test_an_open_workspace_sees_later_edits_and_can_retry(lab):
    opened = qverdict.open_workspace(lab.root)
    lab.server.script = lambda asked: "Perhaps." if asked.question == "status" else None
    run = opened.evaluate("CheckT1", targets=0)
    assert run.totals.unfinished == 1
    lab.server.script = lambda asked: None
    assert opened.retry(run).score.status.right == 1
    lab.edit("task_results/chip/CheckT1/r0/result.json", "SUCCESS", "NO_SIGNAL")
    assert opened.run(run).score.false_accepts == ["0"]


def test_mistakes_raise_a_refusal_that_names_the_cure(lab, tmp_path):
    opened = qverdict.open_workspace(lab.root)
    for call, cure in (
        (lambda: qverdict.open_workspace(tmp_path), "qverdict init"),
        (lambda: qverdict.open_workspace(lab.root / "typo"), "is not a folder"),
        (lambda: opened.evaluate("CheckTl"), "Did you mean CheckT1"),
        (lambda: opened.evaluate("CheckT1", examples="few-shot"), "in-context"),
        (lambda: opened.evaluate("CheckT1", repeats=0), "from 1 to"),
    ):
        with pytest.raises(qverdict.Refusal, match=cure):
            call()
    assert lab.server.calls == []


def test_the_manuals_example_runs(lab, capsys):
    manual = (Path(__file__).parents[1] / "docs/python.md").read_text("utf-8")
    with chdir(lab.root):
        exec(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[0], {})
    assert "Q02 SUCCESS SHORT_T1" in capsys.readouterr().out


def test_importing_the_package_loads_nothing_else():
    code = "import sys, qverdict; print([name for name in sys.modules if name.startswith(('qverdict.', 'git'))])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "[]"
    assert all(getattr(qverdict, name).__name__ == name for name in qverdict.__all__)
    assert not hasattr(qverdict, "History")
