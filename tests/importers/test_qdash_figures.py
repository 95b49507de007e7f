"""Which of a QDash result's figures is judged, and replies of great size."""

import base64
import json

import pytest

from qverdict.core import limits
from support.lab import plot
from support.model_server import Raw
from support.qdash_server import CHIP, TOKEN, QDashServer

T1 = ("import", "qdash", "--chip", CHIP, "--task", "CheckT1")
FIGURES = [plot(lifetime) for lifetime in (11, 12, 13, 14, 15)]


@pytest.fixture
def qdash(monkeypatch):
    with QDashServer() as server:
        monkeypatch.setenv("QDASH_BASE_URL", f"{server.address}/api")
        monkeypatch.setenv("QDASH_API_TOKEN", TOKEN)
        yield server


@pytest.mark.parametrize("count", [1, 2, 5])
def test_the_first_figure_is_judged_and_leads_a_snapshot(lab, server, qdash, count):
    qdash.add(4, id="a", figures=FIGURES[:count])
    lab.run(*T1)
    assert lab.evaluate("--chip", CHIP)["evaluations"][0]["figure"]["path"].endswith("figure-1.png")
    assert {call.images[-1] for call in server.calls} == {FIGURES[0]}
    names = ("--task-name", "CheckT1", "--chip-id", CHIP, "--qid", "4", "--task-id", "a")
    lab.run("ai-review", "capture", *names, "--output", "a.json")
    assert base64.b64decode(json.loads(lab.read("a.json"))["image_base64"]) == FIGURES[0]


def test_importing_again_upgrades_earlier_results_of_any_day_and_keeps_their_labels(lab, server, qdash):
    folder = lab.add_result(
        4, FIGURES[0], id="old", chip=CHIP, name="figure-1.png", figures=["figure-1.png", "figure-2.png"]
    )
    lab.write(f"{folder}/figure-2.png", FIGURES[1])
    before = lab.evaluate("--chip", CHIP)
    assert "run `qverdict import qdash` again" in before["evaluations"][0]["warnings"][0]
    lab.write("a.csv", "result,status\nold,SHORT_T1\n")
    lab.run("import", "labels", "a.csv", "--chip", CHIP)
    qdash.add(5)

    assert lab.json(*T1)["upgraded"] == ["old"]

    after = lab.evaluate("--chip", CHIP)["evaluations"][0]
    assert (after["figure"]["path"], after["warnings"]) == (f"{folder}/figure-1.png", [])
    assert after["label"] == lab.json("show", before["id"])["evaluations"][0]["label"]
    assert after["label"]["status"] == "SHORT_T1"
    lab.edit(f"{folder}/result.json", '"judged_figure": "figure-1.png"', '"judged_figure": "figure-2.png"')
    assert lab.json(*T1)["upgraded"] == []
    lab.edit(f"{folder}/result.json", '"judged_figure": "figure-2.png"', '"judged_figure": "figure-3.png"')
    assert "`judged_figure` must be one of the `figures`" in lab.refused("evaluate", "CheckT1", "--chip", CHIP, "--yes")


def test_a_large_figure_still_arrives(lab, qdash, monkeypatch):
    monkeypatch.setattr(limits, "FIGURE_BYTES_AT_ONCE", 80)
    qdash.add(4, id="a", figures=FIGURES[:1])
    lab.run(*T1)
    assert (lab.root / f"task_results/{CHIP}/CheckT1/a/figure-1.png").read_bytes() == FIGURES[0]


def test_a_list_of_too_many_values_is_refused_with_a_way_round_it(lab, qdash, monkeypatch):
    monkeypatch.setattr(limits, "QDASH_REPLY_VALUES", 500)
    qdash.add(4, id="a"), qdash.add(5, id="b", output_parameters={"trace": [[]] * 500})
    assert "the limit of 500 JSON values" in lab.refused(*T1)
    lab.run(*T1, "--result", "a")
    qdash.script = lambda path, query: "latest" in path and Raw({"result": {str(n): {} for n in range(3)}})
    monkeypatch.setattr(limits, "TARGETS_PER_RUN", 2)
    assert "3 qubits, over the limit of 2" in lab.refused(*T1)
