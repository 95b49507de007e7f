"""One runner works any number of runs, of any tasks and models."""

from qverdict.history import History
from qverdict.runner.plan_builder import RunOptions
from qverdict.runner.runs import Runner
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
        runs = lab.evaluate("--model", "lab", "--model", "other", "--model", "baseline", "--model", "lab")
        assert (len(server.calls), len(other.calls)) == (18, 18)
    assert [(run["settings"]["model"], run["totals"]["complete"]) for run in runs] == [
        ("lab", 3),
        ("other", 3),
        ("baseline", 3),
    ]


def test_a_plan_with_fewer_questions_is_asked_shown_and_verified_as_it_is(lab, server):
    lab.add_result(0, plot(50), label={"status": "SUCCESS", "fit": "reliable"})
    run = lab.evaluate("--questions", "Status")
    evaluation = run["evaluations"][0]
    assert [call.question for call in server.calls] == ["status"] * 3
    assert [evaluation[key] for key in ("state", "status", "fit", "missing")] == ["complete", "SUCCESS", None, []]
    assert run["score"]["fit"]["total"] == 0
    assert (lab.json("retry", "latest", "--yes")["totals"]["asked"], len(server.calls)) == (3, 3)
    lab.run("verify")
    assert lab.json("site", "build")["damaged"] == []
    assert lab.evaluate("--questions", "fit_reliability,outcome")["score"]["status"]["total"] == 0
    assert "Did you mean status?" in lab.refused("evaluate", "CheckT1", "--questions", "stats")
