import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.core.errors import Refusal
from qverdict.core.targets import Target
from qverdict.workspace.config import parse_config
from support.lab import Lab, plot, target_in


def test_two_commands_after_init_give_a_first_evaluation(tmp_path, server):
    Lab(tmp_path).run("init", "new")
    lab = Lab(tmp_path / "new", server)
    lab.configure()
    for name, lifetime in (("Q04.png", 9), ("t1_q12 (final).PNG", 20), ("Q0-Q1.png", 30), ("ré sumé.png", 40)):
        lab.write(f"../plots/{name}", plot(lifetime))
    lab.write("../plots/notes.txt", "not a figure")

    assert "notes.txt" in lab.run("add", "../plots", "--task", "Novel").stderr
    run = lab.json("evaluate", "Novel", "--yes")

    assert [e["target"] for e in run["evaluations"]] == ["4", "12", "0-1", "plot:ré_sumé"]
    assert run["totals"]["complete"] == 4
    assert not any(e["reference_used"] for e in run["evaluations"])
    assert "- ANOMALOUS:" in next(call.text for call in server.calls if call.question == "status")
    assert not any("sum" in call.text for call in server.calls)
    assert not any(result["is_new"] for result in lab.json("add", "../plots", "--task", "Novel")["results"])


def test_init_overwrites_nothing_and_finds_the_top_of_a_repository(lab):
    lab.write("mkdocs.yml", "site_name: Mine\n")
    config = lab.read("qverdict.toml")
    result = Lab(lab.root / "knowledge").json("init")
    assert result["kept"] == ["qverdict.toml", "mkdocs.yml"]
    assert (lab.read("qverdict.toml"), lab.read("mkdocs.yml")) == (config, "site_name: Mine\n")
    assert not (lab.root / "knowledge/.git").exists()


def test_commands_run_anywhere_inside_a_workspace_and_nowhere_else(lab, tmp_path):
    assert Lab(lab.root / "task_results/chip").evaluate()["totals"]["complete"] == 3
    assert "qverdict init" in Lab(tmp_path).run("runs", exit=2).stderr


def test_a_figure_added_later_is_the_latest(lab):
    lab.write("../Q1.png", plot(77))
    added = lab.json("add", "../Q1.png", "--task", "CheckT1")["results"][0]
    assert lab.evaluate("--target", "q01")["evaluations"][0]["result_id"] == added["id"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"%PDF-1.7", "is a PDF"),
        (b"\n<!DOCTYPE html>", "is HTML"),
        (plot(9)[:200], "is damaged"),
        (b"", "is damaged"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
    ids=["pdf", "html", "cut", "empty", "lfs"],
)
def test_one_bad_figure_stops_add_and_evaluate_before_anything_happens(lab, content, cause):
    lab.write("plots/Q7.png", plot(3))
    lab.write("plots/Q8.png", content)
    message = lab.refused("add", "plots", "--task", "CheckT1")
    assert "Q8.png" in message
    assert cause in message
    lab.add_result(9, content)
    message = lab.refused("evaluate", "CheckT1", "--yes")
    assert all(part in message for part in ("r9/plot.png", cause, "--exclude Q09"))


@pytest.mark.parametrize(
    "option", [("--task", "../up"), ("--task", "T", "--chip", ".."), ("--task", "T", "--target", "../x")]
)
def test_add_refuses_names_that_are_paths(lab, option):
    lab.write("Q7.png", plot(3))
    assert option[-2] in lab.refused("add", "Q7.png", *option)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"temprature": 0}, "unknown key `temprature`. Did you mean temperature?"),
        ({"concurrency": 0}, "`concurrency` must be a whole number from 1 to 256"),
        ({"provider": "opnai"}, '`provider` must be "openai-compatible", "openai"'),
        ({"base_url": "localhost:8080"}, "`base_url` must be the server's address"),
        ({"base_url": "http://127.0.0.1:port"}, "`base_url` must be the server's address"),
        ({"model": None}, "`model` is missing"),
        ({"name": None}, "`name` is missing"),
        ({"name": "baseline"}, "belongs to the built-in baseline"),
        ({"runs_branch": "runs"}, "Move it above the first [[models]]"),
        ({"api_key_env": "hf_SecretValue123"}, "`api_key_env` must be the name of an environment variable"),
        ({"api_key": "hf_SecretValue123"}, "Did you mean api_key_env?"),
        ({"top": "a." * 20_000}, "over the limit of 20,000 characters"),
        ({"top": "x = "}, "line 1"),
        ({"top": 'planner = "lap"'}, "Did you mean lab?"),
    ],
)
def test_a_config_mistake_names_the_key_and_the_cure(lab, settings, expected):
    lab.configure(**settings)
    message = lab.refused("runs")
    assert "qverdict.toml" in message
    assert expected in message
    assert "SecretValue" not in message


def test_files_saved_on_windows_give_the_same_requests(lab, server):
    lab.evaluate("--examples", "in-context")
    clean = sorted(json.dumps(call.body) for call in server.take())
    for pattern in ("*.toml", "knowledge/**/*.md", "task_results/**/*.json"):
        for path in lab.root.glob(pattern):
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    lab.evaluate("--examples", "in-context")
    assert sorted(json.dumps(call.body) for call in server.take()) == clean
    assert len({run["prompt"]["reference_version"] for run in lab.json("runs")}) == 1


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("Q04", "4"),
        ("CheckT1_Q004_0", "4"),
        ("qubit 7", "7"),
        ("cr_Q1-Q0", "1-0"),
        ("Q0_Q1", "0-1"),
        ("q0-1", "0-1"),
        ("12", "12"),
        ("Q04-2026-09-12", "4"),
        ("Q04-20us", "4"),
        ("Ｑ０４", "4"),
        ("freq4", None),
        ("20260912", None),
        ("Q1_vs_Q2", None),
    ],
)
def test_targets_come_from_file_names(name, target):
    assert target_in(name) == (target and Target(target))


@given(st.lists(st.integers(0, 9999), min_size=1, max_size=2, unique=True))
def test_a_target_survives_being_shown_and_typed(qubits):
    target = "-".join(map(str, qubits))
    assert Target.parse(Target(target).label) == target_in(Target(target).label.lower()) == Target(target)


@given(
    st.lists(st.sampled_from(["[[models]]", "[models]", 'name="a"', "name=1", 'provider="baseline"', "gate=[]", "x"]))
)
def test_any_config_is_read_or_refused(lines):
    try:
        assert parse_config("\n".join(lines)).model(None).is_baseline
    except Refusal as refusal:
        message = str(refusal)
    else:
        return
    assert message.startswith("qverdict.toml")
