"""`results`, `scores`, and a task's mistakes."""

import html
import re

import pytest

from support.lab import TASK_FILE, plot
from support.model_server import Raw
from support.nights import Nights
from support.pages import check_links

WRONG = [f"n{night}-q{qubit}" for night in (1, 2) for qubit in (0, 4, 8, 12)]


@pytest.fixture
def nights(lab):
    """`small` accepts every bad figure, and is ten times cheaper."""
    made = Nights.of(lab, 2)
    lab.configure(name="big", revision="1", input_price=10, output_price=100)
    big = lab.read("qverdict.toml")
    lab.configure(name="small", model="s", revision="1", input_price=1, output_price=10)
    lab.write("qverdict.toml", lab.read("qverdict.toml") + big)
    lab.commit()
    made.is_draft = lambda asked: asked.body["model"] == "s"
    made.draft = dict.fromkeys(WRONG, "Status: SUCCESS\nNotes: A <slow> decay.")
    return made


def evaluate_both(lab, *more, exit=0):
    return lab.evaluate("--labelled", "--model", "big", "--model", "small", *more, exit=exit)


def test_results_lists_what_the_workspace_has(lab):
    lab.add_result(3, plot(9), "late", chip="other", finished_at="2026-09-12", output_parameters={"t1": 9})
    lab.add_result(4, b"not an image", "broken", task="Other")
    lab.evaluate("--chip", "other")
    lab.run("disagree", "latest", "Q3", "--category", "diagnosis", "--status", "SHORT_T1")
    (late,) = lab.json("results", "CheckT1", "--chip", "OTHER")
    assert late | {"held_out": None} == {
        "id": "late",
        "task": "CheckT1",
        "chip": "other",
        "target": "3",
        "finished_at": "2026-09-12T00:00:00Z",
        "figures": ["task_results/other/CheckT1/late/plot.png"],
        "fitted": {"t1": {"value": 9, "unit": ""}},
        "label": {"status": "SHORT_T1", "source": "reviews"},
        "disputed": False,
        "held_out": None,
    }
    assert "5 results, 4 with a label" in lab.run("results").stdout
    assert "Did you mean CheckT1?" in lab.refused("results", "CheckT2")
    assert "has no chip" in lab.refused("results", "--chip", "absent")


def test_a_held_out_figure_that_becomes_an_example_is_held_out_no_longer(nights):
    lab = nights.lab
    name = next(result["id"] for result in lab.json("results") if result["held_out"])
    lab.add_example("3-promoted", nights.labels[name], nights.figures[name])
    lab.commit()
    assert name not in [result["id"] for result in lab.json("results") if result["held_out"]]


def test_models_are_ranked_with_what_their_answers_cost_when_they_were_asked(nights, server):
    lab = nights.lab
    big, small = evaluate_both(lab, "--questions", "status")
    assert (big["totals"]["cost"], small["totals"]["cost"]) == pytest.approx((32 * 0.007, 32 * 0.0007))
    first = lab.json("scores")
    assert [(s["model"], s["labelled"], s["accuracy"], s["false_accepts"]) for s in first] == [
        ("big", 32, 1, 0),
        ("small", 32, 0.75, 8),
    ]
    assert [score["cost_per_figure"] for score in first] == pytest.approx([0.007, 0.0007])
    assert all(score["seconds_per_figure"] > 0 for score in first)

    lab.edit("qverdict.toml", "input_price = 10", "input_price = 999")
    assert lab.evaluate("--labelled", "--model", "big")["totals"]["reused"] == 32
    assert lab.json("scores", "CheckT1") == first
    printed = lab.run("scores").stdout
    assert "75% (58–87%)" in printed
    assert all(score["title"] in printed.partition("Judged by")[2] for score in first)
    lab.run("site", "build")
    assert "75% (58–87%)" in lab.read("_site/models/index.html")


def test_only_the_figures_that_every_model_judged_are_scored(nights):
    lab = nights.lab
    nights.draft |= {"n1-q0": Raw({}, 400), "n1-q1": "no idea"}
    evaluate_both(lab, "--questions", "status", exit=1)
    assert [(s["labelled"], s["judged"], s["accuracy"]) for s in lab.json("scores")] == [(31, 32, 1), (31, 31, 23 / 31)]
    assert "small has not judged 1 labelled figure" in lab.run("scores").stderr
    assert [score["labelled"] for score in lab.json("scores", "--model", "big")] == [32]


def test_models_that_share_no_figure_get_one_note_and_no_row_until_its_command_is_run(nights):
    lab = nights.lab
    lab.evaluate("--questions", "status", "--result", "n1-q0")
    lab.evaluate("--questions", "status", "--result", "n1-q1", "--model", "baseline")
    lab.run("site", "build")
    said = lab.run("scores")
    assert (said.stdout, said.stderr.count("qverdict evaluate")) == ("", 1)
    assert "CheckT1 is not scored" in said.stderr
    assert "CheckT1 is not scored" in lab.read("_site/models/index.html")
    lab.run(*re.search("`qverdict (.*?)`", said.stderr)[1].split(), "--yes")
    scores = {score["model"]: (score["labelled"], score["examples"]) for score in lab.json("scores")}
    assert scores == {"small": (32, "zero-shot"), "baseline": (32, None)}


def test_a_draft_feeds_the_scores_only_once_it_is_merged(nights):
    lab = nights.lab
    lab.evaluate("--labelled", "--questions", "status")
    with lab.branch():
        nights.edit()
    nights.is_draft = lambda asked: "very early" not in asked.text
    nights.tried()
    assert [score["accuracy"] for score in lab.json("scores")] == [0.75]
    lab.git("merge", "draft")
    assert [score["accuracy"] for score in lab.json("scores")] == [1]
    lab.edit(TASK_FILE, "is flat", "is level")
    lab.commit()
    assert "not given under today's shared knowledge" in lab.run("scores").stderr


def test_all_evaluates_every_task_and_one_tasks_trouble_stops_no_other(nights):
    lab = nights.lab
    lab.add_result(0, plot(3), task="Labelled", label={"status": "SUCCESS"})
    lab.add_result(0, plot(4), task="Bare")
    lab.add_result(0, plot(5), task="Bare", chip="other")
    runs = lab.json("evaluate", "--all", "--labelled", "--questions", "status", "--yes")
    assert [(run["task"], run["totals"]["targets"]) for run in runs] == [("CheckT1", 32), ("Labelled", 1)]
    assert [score["task"] for score in lab.json("scores")] == ["CheckT1", "Labelled"]
    lab.add_result(0, b"broken", task="Labelled")
    said = lab.run("evaluate", "--all", "--questions", "status", "--yes", exit=1)
    assert (said.stdout.count("completed"), "Labelled is left out" in said.stderr) == (2, True)
    assert "No result of Bare has a label" in lab.refused("evaluate", "Bare", "--labelled")
    assert "Name a TASK, or pass --all" in lab.refused("evaluate", "CheckT1", "--all")


def test_mistakes_are_pooled_over_nights_and_held_out_figures_are_only_counted(nights):
    lab = nights.lab
    assert "evaluate CheckT1 --labelled" in lab.refused("show", "CheckT1")
    for night in (1, 2):
        lab.evaluate("--questions", "status", *(f"--result=n{night}-q{qubit}" for qubit in range(16)))
    held_out = {result["id"] for result in lab.json("results") if result["held_out"]} & {*WRONG}
    shown = sorted({*WRONG} - held_out)
    assert 0 < len(shown) < len(WRONG)
    lab.run("label", shown[0], "--status", "SHORT_T1", "--note", "over by 10 µs", "--reviewer", "a reviewer")

    mistakes = lab.json("show", "CheckT1")
    assert mistakes["confusion"] == {"SUCCESS": {"SUCCESS": 24}, "SHORT_T1": {"SUCCESS": 8}}
    assert (mistakes["cells"][0]["held_out"], sorted(f["result_id"] for f in mistakes["cells"][0]["figures"])) == (
        len(held_out),
        shown,
    )
    lab.run("site", "build")
    check_links(lab.root / "_site")
    (page,) = lab.root.glob("_site/knowledge/CheckT1-*.html")
    assert "<slow>" not in page.read_text()
    for text in (lab.run("show", "CheckT1").stdout, html.unescape(page.read_text())):
        assert all(words in text for words in (*shown, "A <slow> decay.", "a reviewer: over by 10 µs"))
        assert not any(name in text for name in held_out)

    lab.run("label", *WRONG, "--status", "SUCCESS")
    lab.run("site", "build")
    assert "32/32" in page.read_text()
