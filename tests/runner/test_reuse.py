from collections import Counter
from itertools import cycle

import pytest

from support.lab import TASK, TASK_FILE, plot
from support.model_server import ModelServer, completion

WITH_BACKGROUND = {"outcome", "significance", "fit", "parameters", "status"}


@pytest.fixture
def pinned(lab):
    lab.configure(revision="1")
    lab.commit()
    return lab


@pytest.mark.parametrize(("revision", "calls_per_figure"), [("1", 1), (None, 2)])
def test_the_cost_of_editing_one_failure_in_a_fresh_clone(lab, server, revision, calls_per_figure):
    lab.configure(revision=revision)
    lab.commit()
    first = lab.evaluate()["id"]
    with lab.branch():
        lab.edit(TASK_FILE, "ends early", "ends very early")
    server.take()
    clone = lab.clone("fresh")
    summary = clone.run("try", "draft", "--yes").stderr
    assert len(server.calls) == 3 * calls_per_figure
    assert f"3 to ask (3: changed criteria), {15 if revision else 0} reused" in summary
    assert ("no `revision`" in summary) == (revision is None)
    b = clone.json("runs")[0]
    assert (b["totals"]["asked"], b["totals"]["reused"]) == (3, 15 if revision else 0)
    assert set(clone.json("show", "latest")["evaluations"][0]["reused_from"].values()) == (
        {first} if revision else set()
    )


@pytest.mark.parametrize(
    ("path", "old", "new", "zero_shot", "in_context"),
    [
        ("task.md", "Measures", "Finds", WITH_BACKGROUND, WITH_BACKGROUND),
        ("task.md", "against delay", "over delay", WITH_BACKGROUND, WITH_BACKGROUND),
        ("task.md", "is flat", "is level", {"status"}, {"status"}),
        ("task.md", "check the drive", "check the cable", {"status"}, {"status"}),
        ("task.md", "t1: lifetime", "t1: decay time", {"parameters"}, {"parameters"}),
        ("task.md", "a colleague", "a friend", set(), set()),
        ("task.md", "task: CheckRabi", "task: CheckQubit", set(), set()),
        ("examples/2-short.md", "About", "On", set(), {"significance"}),
        ("examples/2-short.md", "SHORT_T1", "NO_SIGNAL", set(), {"status"}),
        ("examples/1-good.md", "t1: 45", "t1: 46", set(), {"parameters"}),
    ],
)
def test_each_section_reaches_only_its_own_questions(pinned, server, path, old, new, zero_shot, in_context):
    for mode, expected in (("zero-shot", zero_shot), ("in-context", in_context)):
        pinned.git("checkout", "--", "knowledge")
        pinned.configure(revision=mode)
        pinned.evaluate("--target", "0", "--examples", mode)
        server.take()
        pinned.edit(f"{TASK}/{path}", old, new)
        pinned.evaluate("--target", "0", "--examples", mode)
        assert {call.question for call in server.take()} == expected


@pytest.mark.parametrize(
    ("change", "calls"),
    [
        ({"model": "other"}, 6),
        ({"revision": "2"}, 6),
        ({"revision": None}, 6),
        ({"temperature": 0.5}, 6),
        ({"max_output_tokens": 99}, 6),
        ({"api_key_env": "PATH", "name": "renamed", "concurrency": 2, "timeout": 9}, 0),
    ],
)
def test_only_settings_that_can_change_an_answer_miss(pinned, server, change, calls):
    pinned.evaluate("--target", "0")
    server.take()
    pinned.configure(**{"revision": "1", **change})
    assert pinned.evaluate("--target", "0")["totals"]["reused"] == 6 - calls
    assert len(server.calls) == calls


def test_another_server_a_new_figure_and_fresh_all_miss(pinned):
    pinned.evaluate()
    assert pinned.evaluate("--fresh")["totals"]["asked"] == 18
    pinned.add_result(0, plot(51))
    assert "6 to ask (6: new figure), 12 reused" in pinned.run("evaluate", "CheckT1", "--yes").stderr
    with ModelServer() as other:
        pinned.configure(revision="1", base_url=other.url)
        pinned.evaluate()
        assert len(other.calls) == 18


def test_repeats_show_flips_and_are_reused_one_by_one(pinned, server):
    pinned.configure(revision="1", concurrency=1)
    answers = cycle(["SUCCESS", "NO_SIGNAL", "SUCCESS"])
    server.script = lambda asked: next(answers) if asked.question == "status" else None
    for calls in (3, 0):
        run = pinned.evaluate("--target", "0", "--repeats", "3")
        assert Counter(call.question for call in server.take())["status"] == calls
        assert run["totals"]["flipped"] == {"status": 1, "outcome": 0, "fit": 0}
        assert (run["evaluations"][0]["status"], run["evaluations"][0]["flipped"]) == ("SUCCESS", ["status"])


def test_a_cut_off_answer_is_never_reused(pinned, server):
    server.script = lambda asked: completion("Assessment: Reliable", "length") if asked.question == "fit" else None
    pinned.evaluate(exit=1)
    server.take()
    server.script = lambda asked: None
    pinned.evaluate()
    assert [call.question for call in server.calls] == ["fit"] * 3


def test_new_weights_behind_a_pinned_name_are_asked_again_on_both_sides(pinned, server):
    pinned.evaluate()
    with pinned.branch():
        pinned.edit(TASK_FILE, "ends early", "ends very early")
    server.take()
    server.served_model = "weights-2"
    pinned.run("try", "draft", "--yes")
    assert len(server.calls) == 3 * 2
    assert all(run["notes"] == [] for run in pinned.json("runs"))
