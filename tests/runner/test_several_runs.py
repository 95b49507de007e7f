"""One runner works any number of runs, of any tasks and models."""

from dataclasses import replace

import msgspec

from qverdict.history import History
from qverdict.questions.table import DIAGNOSIS
from qverdict.runner.plan_builder import PlanBuilder, RunOptions
from qverdict.runner.runs import Runner
from qverdict.runner.task_names import load_knowledge
from qverdict.workspace.checkout import Workspace
from support.lab import plot
from support.model_server import ModelServer
from support.planner import planning


def test_several_tasks_are_asked_and_committed_together(lab, server):
    lab.add_result(0, plot(9), task="CheckRabi")
    lab.configure('planner = "lab"')
    lab.commit()
    server.script = planning
    runs = Runner(History(Workspace(lab.root))).evaluate(["CheckT1", "CheckRabi"], RunOptions(prompt="copilot"))
    assert [(run.plan.task, len(run.planner_traces()), run.owed_answers()) for run in runs] == [
        ("CheckT1", 3, []),
        ("CheckRabi", 1, []),
    ]
    assert lab.git("log", "-1", "--format=%s").startswith("Record CheckT1, CheckRabi run ")


def test_each_run_is_asked_of_its_own_model(lab, server):
    with ModelServer() as other:
        entry = lab.read("qverdict.toml")
        lab.write("qverdict.toml", entry + entry.replace('"lab"', '"other"').replace(server.url, other.url))
        history = History(Workspace(lab.root))
        inputs, runs = load_knowledge(history.workspace, "CheckT1", None), []
        for options in (RunOptions(model=name) for name in ("lab", "other", "baseline")):
            settings = options.settings_in(history.workspace, for_draft=False)
            runs.append(PlanBuilder(history, "CheckT1", options).build(inputs, settings))
        Runner(history).work(runs)
        assert (len(server.calls), len(other.calls)) == (18, 18)
    assert [run["totals"]["complete"] for run in lab.json("runs")] == [3, 3, 3]


def test_a_plan_with_fewer_questions_is_asked_shown_and_verified_as_it_is(lab, server):
    history, options = History(Workspace(lab.root)), RunOptions()
    settings = options.settings_in(history.workspace, for_draft=False)
    run = PlanBuilder(history, "CheckT1", options).build(load_knowledge(history.workspace, "CheckT1", None), settings)
    plan = msgspec.structs.replace(run.plan, prompt_sets=[{DIAGNOSIS: run.plan.prompt_sets[0][DIAGNOSIS]}])
    Runner(history).work([replace(run, plan=plan, wanted=plan.answer_ids())])
    evaluation = lab.json("show", "latest")["evaluations"][0]
    assert [call.question for call in server.calls] == ["status"] * 3
    assert [evaluation[key] for key in ("state", "status", "fit", "missing")] == ["complete", "SUCCESS", None, []]
    lab.run("verify")
    assert lab.json("site", "build")["damaged"] == []
