"""A lab changes its mind: it moves a threshold, rewords a title or adds a status, in the open."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.core.errors import Refusal
from qverdict.verdicts.comment_syntax import commands_in, parse_labelling
from support.lab import TASK_FILE, judgments_in, plot
from support.nights import Nights, rows_with

MOVED = ["n1-q1", "n2-q1", "n1-q2"]


@pytest.fixture
def nights(lab):
    return Nights.of(lab, 2)


def label_of(lab, name):
    return next(result["label"] for result in lab.json("results") if result["id"] == name)


def test_a_threshold_moves_by_relabelling_and_never_by_agreeing(nights):
    lab = nights.lab
    nights.add(1, 2, labelled=False)
    lab.commit()
    lab.evaluate("--result", "n1-q2")
    lab.run("agree", "latest", "Q2")
    with lab.branch():
        lab.edit(TASK_FILE, "<20 μs", "<35 μs")
    nights.is_draft, nights.draft = lambda asked: "<35" in asked.text, dict.fromkeys(MOVED, "SHORT_T1")
    first = nights.tried(exit=1)
    assert first["broke"] == 3

    lab.run("agree", first["b"], *MOVED)
    assert nights.tried(exit=1)["broke"] == 3
    assert "`qverdict label` changes that" in lab.run("show", first["b"], "n1-q2").stdout
    lab.run("agree", first["b"], *MOVED, "--reviewer", "another")
    assert nights.tried(exit=1)["broke"] == 3

    lab.git("switch", "draft")
    lab.run("label", *MOVED, "--status", "short t1", "--note", "under 35")
    last = nights.tried()
    assert (last["fixed"], last["broke"], rows_with(last, "label_was")) == (3, 0, MOVED)
    assert "since its first trial: n1-q1 from SUCCESS to SHORT_T1, n2-q1" in " ".join(last["evidence"])

    lab.git("switch", "main")
    lab.git("merge", "draft")
    with lab.branch():
        lab.edit(TASK_FILE, "is flat", "is level")
    assert rows_with(nights.tried(), "label_was") == []


def test_the_last_label_stands_until_result_json_is_changed(nights):
    lab = nights.lab
    lab.run("label", "n1-q1", "--status", "NO_SIGNAL", "--reviewer", "one")
    lab.run("label", "chip/n1-q1", "--status", "OTHER", "--reviewer", "two")
    assert label_of(lab.clone("clone"), "n1-q1") == {"status": "OTHER", "source": "label by two"}
    nights.add(1, 1, status="SHORT_T1")
    assert label_of(lab, "n1-q1") == {"status": "SHORT_T1"}
    lab.run("verify")


def test_a_label_follows_its_figure_to_another_result(lab):
    lab.add_result(7, plot(9), "old")
    lab.run("label", "old", "--status", "SHORT_T1")
    (lab.root / "task_results/chip/CheckT1/old/result.json").unlink()
    (lab.root / "task_results/chip/CheckT1/old/plot.png").unlink()
    lab.add_result(7, plot(9), "new")
    assert "new" in [evaluation["result_id"] for evaluation in lab.evaluate("--labelled")["evaluations"]]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["r0", "r77", "--status", "SUCCESS"], "There is no result r77"),
        (["r0", "--status", "SUCESS"], "Did you mean SUCCESS?"),
        (["r1", "--status", "SUCCESS"], "Choose one: chip/CheckT1/r1, chip/Other/r1"),
        (["bare", "--status", "SUCCESS"], "its figure"),
        (["r0", "--status", "SUCCESS", "--note", "x" * 4001], "over the limit"),
    ],
)
def test_a_mistaken_label_records_nothing(lab, arguments, expected):
    lab.add_result(1, plot(3), task="Other")
    lab.add_result(5, None, "bare")
    assert expected in lab.refused("label", *arguments)


def rename(nights, declared):
    nights.lab.edit(TASK_FILE, "- Short T1", "- Fast decay")
    nights.lab.edit(TASK_FILE, "next_actions:", f"{declared}\nnext_actions:")
    nights.is_draft = lambda asked: "FAST_DECAY" in asked.text
    nights.draft = {name: "FAST_DECAY" for name, status in nights.labels.items() if status == "SHORT_T1"}


def test_labels_follow_a_declared_rename_before_and_after_the_merge(nights, server):
    lab = nights.lab
    nights.add(1, 0, labelled=False)
    lab.commit()
    before = lab.evaluate("--result", "n1-q0")["id"]
    lab.run("agree", before, "Q0")
    with lab.branch():
        rename(nights, "")
    assert "renamed_statuses: {OLD: NEW}" in lab.run("try", "draft", "--yes", exit=1).stdout
    with lab.branch():
        lab.edit(TASK_FILE, "next_actions:", "renamed_statuses: {Short T1: FAST_DECAY}\nnext_actions:")
    server.take()
    comparison = nights.tried()
    assert (comparison["broke"], comparison["scores"]["a"]["status"]["rate"], len(server.calls)) == (0, 1, 64)
    lab.run("agree", comparison["b"], "n1-q0", "--reviewer", "another")
    assert label_of(lab, "n1-q0")["status"] == "SHORT_T1"

    lab.git("merge", "draft")
    assert [label_of(lab, name)["status"] for name in ("n1-q0", "n2-q0")] == ["FAST_DECAY"] * 2
    assert lab.evaluate("--labelled", "--questions", "status")["score"]["status"]["right"] == 32
    assert lab.json("show", before)["score"]["status"]["right"] == 1


def test_merging_two_statuses_is_no_rename(nights):
    with nights.lab.branch():
        nights.lab.edit(TASK_FILE, "- No signal — the trace is flat; check the drive.\n", "")
        nights.lab.edit(TASK_FILE, "next_actions:", "renamed_statuses: {NO_SIGNAL: SHORT_T1}\nnext_actions:")
    assert "makes one status of SHORT_T1 and NO_SIGNAL" in nights.lab.refused("try", "draft", "--yes")


def test_a_relabel_takes_the_old_outcome_with_it_and_shows_even_if_it_came_first(nights, server):
    lab = nights.lab
    nights.add(1, 1, outcome="expected", parameters={"t1": 50})
    lab.commit()
    lab.run("label", "n1-q1", "--status", "SHORT_T1")
    with lab.branch():
        lab.edit(TASK_FILE, "Measures the lifetime.", "Measures the lifetime, which is very early under 35 μs.")
    nights.draft = {"n1-q1": "SHORT_T1"}
    server.script = lambda a: "Anomalous" if a.question == "outcome" and nights.is_draft(a) else nights.answer(a)
    comparison = nights.tried("--target", "n1-q1")
    assert (comparison["fixed"], comparison["broke"], comparison["rows"][0]["label_was"]) == (1, 0, "SUCCESS")
    assert comparison["scores"]["b"]["parameters"]["total"] == 1


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ("{SHORT_T1: SUCCESS}", "whose meaning is fixed"),
        ("{SUCCESS: FAST_DECAY}", "whose meaning is fixed"),
        ("{NO_SIGNAL: FAST_DECAY}", "which is still a status"),
        ("{SHORT_T1: FAST_DEKAY}", "Did you mean FAST_DECAY?"),
        ("{A: B, B: A}", "which is no status"),
        ("[SHORT_T1]", "must map each old code"),
    ],
)
def test_a_rename_is_no_way_round_the_gate(nights, declared, expected):
    with nights.lab.branch():
        rename(nights, f"renamed_statuses: {declared}")
    assert expected in nights.lab.refused("try", "draft", "--yes")


def test_a_new_status_is_right_for_other_and_for_a_figure_that_is_given_it(nights):
    lab = nights.lab
    for qubit in (1, 2):
        nights.add(1, qubit, status="OTHER")
    lab.commit()
    with lab.branch():
        lab.edit(TASK_FILE, "- No signal", "- Beating — two frequencies mix; wait.\n- No signal")
    nights.is_draft, nights.shared = lambda asked: "BEATING" in asked.text, {"n1-q1": "SUCCESS", "n1-q4": "SHORT_T1"}
    nights.draft = dict.fromkeys(["n1-q1", "n1-q2", "n1-q4", "n1-q8"], "BEATING")
    comparison = nights.tried(exit=1)
    assert (comparison["fixed"], comparison["broke"]) == (1, 2)
    lab.run("label", "n1-q4", "n1-q8", "--status", "BEATING")
    after = lab.json("compare", comparison["a"], comparison["b"])
    assert (after["fixed"], after["broke"], after["scores"]["b"]["status"]["rate"]) == (3, 0, 1)


def test_a_target_with_several_results_is_asked_for_by_id(nights):
    lab = nights.lab
    lab.evaluate("--labelled", "--questions", "status", "--exclude", "n1-q3")
    for command in ("agree", "show"):
        assert "2 results of Q4. Name one by its id: n1-q4, n2-q4" in lab.refused(command, "latest", "Q4")
    lab.run("agree", "latest", "Q3", "n1-q4")
    agreed = [e["result_id"] for e in lab.json("show", "latest")["evaluations"] if e["verdict"]]
    assert agreed == ["n2-q3", "n1-q4"]
    assert lab.json("show", "latest", "n2-q4")["evaluations"][0]["finished_at"] == "2026-09-02T00:00:00Z"


def test_a_comment_tells_results_from_runs_and_from_its_note():
    ((run, judgment),) = judgments_in("/agree abc1 and n1-q4, Q5 looks right", ["abc1", "n1-q4"])
    assert (run, judgment.names, judgment.note) == (None, ("abc1", "n1-q4", "Q05"), "looks right")
    with pytest.raises(Refusal, match="n1-q44 is no target or result"):
        judgments_in("/agree n1-q4 n1-q44", ["n1-q4"])


@pytest.mark.parametrize(
    "line", ["/label a1 b2 SHORT_T1", "/Label: `a1`, b2 as SHORT_T1.", "/label a1 and b2 status=SHORT_T1 — under 35 μs"]
)
def test_a_label_command_as_people_type_it(line):
    labelling = parse_labelling(*commands_in(line))
    assert (labelling.names, labelling.status) == (("a1", "b2"), "SHORT_T1")


@given(st.text("ab1 ,-—=`:\n", max_size=30))
def test_any_label_command_is_read_or_refused(text):
    for command in commands_in(f"/label {text}"):
        with suppress(Refusal):
            assert parse_labelling(command).names
