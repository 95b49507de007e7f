import json

import pytest

from support.lab import plot
from support.model_server import Raw
from support.planner import calling, planning


@pytest.fixture
def copilot(lab, server):
    lab.configure('planner = "chat"')
    planner = (
        f'[[models]]\nname = "chat"\nprovider = "openai-compatible"\nbase_url = "{server.url}"\nmodel = "talker"\n'
    )
    lab.write("qverdict.toml", lab.read("qverdict.toml") + planner)
    server.script = planning
    return lambda *options, exit=0: lab.evaluate("--prompt", "copilot", *options, exit=exit)


def test_a_planned_run_is_recorded_shown_and_compared_with_a_fixed_one(lab, server, copilot):
    lab.add_result(0, plot(50), output_parameters={"t1": 51.234})
    fixed, run = lab.evaluate(), copilot()
    planner = run["evaluations"][0]["planner"]
    assert (run["settings"]["prompt"], run["totals"]["complete"], planner["model"]) == ("copilot", 3, "chat (talker)")
    assert [call["name"] for call in planner["tool_calls"]] == ["get_result_evidence", "evaluate_figure"]
    assert sum("Experiment context: In short: Task" in json.dumps(call.body) for call in server.calls) == 15
    assert not any("51.234" in json.dumps(call.body) for call in server.calls)

    comparison = lab.json("compare", fixed["id"], run["id"])
    assert comparison["settings_differ"] == ["prompt"]
    assert ["In short" in span["text"] for span in comparison["prompt_diffs"][0]["spans"]] == [False, True, False]
    lab.run("verify")
    lab.run("site", "build")
    assert "It is &lt;b&gt;fine" in lab.read(f"_site/runs/{run['id']}.html")
    assert "In short: Task" in lab.read(f"_site/prompts/{run['id']}-1.html")


@pytest.mark.parametrize(
    ("reply", "calls", "cause"),
    [
        ("Status: SUCCESS", 1, "never called"),
        (calling("get_result_evidence"), 6, "stopped after 6 turns"),
        (calling("evaluate_figure", context=""), 6, "stopped after 6 turns"),
        (Raw({}, 400), 1, "call failed"),
    ],
)
def test_a_planner_that_never_calls_the_tool_gives_a_failed_evaluation(lab, server, copilot, reply, calls, cause):
    server.script = lambda asked: reply
    evaluation = copilot("--target", "0", exit=1)["evaluations"][0]
    assert (evaluation["state"], evaluation["status"], len(server.calls)) == ("failed", None, calls)
    assert cause in evaluation["problems"]["calibration_diagnosis"]
    server.script = planning
    assert lab.json("retry", "latest", "--yes")["totals"]["complete"] == 1


def test_retry_keeps_the_planners_context_and_a_second_call_costs_nothing(lab, server, copilot):
    def insistent(asked):
        if "tools" in asked.body:
            return calling("evaluate_figure", context=f"Version {len(server.calls)}")
        return "?" if asked.question == "fit" else None

    server.script = insistent
    copilot("--target", "0", exit=1)
    assert sum("tools" not in call.body for call in server.take()) == 6
    server.script = planning
    assert lab.json("retry", "latest", "--yes")["evaluations"][0]["planner"]["answer"] == "It is <b>fine</b>."
    assert [(call.question, "Version 1" in call.text) for call in server.calls if "tools" not in call.body] == [
        ("fit", True)
    ]


def test_copilot_needs_a_planner(lab):
    assert 'planner = "NAME"' in lab.refused("evaluate", "CheckT1", "--yes", "--prompt", "copilot")
