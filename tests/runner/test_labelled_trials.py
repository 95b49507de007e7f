"""What a trial asks, and what it makes of the answers."""

import re

import pytest

import qverdict
from support.lab import TASK_FILE, plot
from support.model_server import Raw, completion
from support.nights import Nights, in_turn, rows_with

SHORT = [f"n{night}-q{qubit}" for night in (1, 2, 3, 4) for qubit in (0, 4, 8, 12)]


@pytest.fixture
def nights(lab):
    made = Nights.of(lab)
    with lab.branch():
        made.edit()
    return made


def test_four_nights_give_one_comparison_from_one_command(nights, server):
    nights.shared = dict.fromkeys(SHORT[:13], "SUCCESS")
    comparison = nights.tried()
    assert [comparison[key] for key in ("finding", "labelled", "fixed", "broke")] == ["better", 64, 13, 0]
    assert comparison["p_value"] == pytest.approx(2 / 2**13)
    assert comparison["accuracy"]["change"] == 13 / 64
    assert comparison["accuracy"]["interval"] == pytest.approx((0.097, 0.297), abs=0.001)
    assert len(server.calls) == 2 * 64 + 6 * 13
    assert {call.question for call in server.calls} == {"status"}

    lab, held_out = nights.lab, rows_with(comparison, "held_out")
    assert held_out == [result["id"] for result in lab.clone("other").json("results") if result["held_out"]]
    assert 12 < len(held_out) == comparison["held_out"]["labelled"] < 32
    assert comparison["held_out"]["fixed"] == len({*held_out} & {*SHORT[:13]})

    a, b = comparison["a"], comparison["b"]
    assert lab.json("compare", a, b) == comparison
    lab.run("site", "build")
    lab.run("verify")
    for text in (
        lab.run("compare", a, b).stdout,
        lab.run("compare", a, b, "--markdown").stdout,
        lab.read(f"_site/compare/{a}-{b}.html"),
    ):
        places = [
            text.index(words)
            for words in ("Better.", "The gate passes.", "+20 points", "4 distinct targets", "Held out:")
        ]
        assert places == sorted(places)
    listings = [lab.run("compare", a, b, *more).stdout for more in ([], ["--all"])]
    assert [len(re.findall(r"^Q\d\d \(n", listing, re.MULTILINE)) for listing in listings] == [13, 64]


def test_an_edit_to_one_failure_costs_one_call_a_figure_and_shows_the_stored_answers(nights, server):
    nights.lab.configure(revision="1")
    nights.lab.evaluate("--labelled")
    server.take()
    nights.draft = {"n1-q1": "NO_SIGNAL", "n1-q0": "SHORT_T1"}
    comparison = nights.tried(exit=1)
    assert len(server.take()) == 64 + 6
    assert {(row["b"]["fit"], row["b"]["state"]) for row in comparison["rows"]} == {("reliable", "complete")}
    nights.tried(exit=1)
    assert len(server.take()) == 0


def test_an_edit_to_a_parameter_asks_the_status_once_for_both_sides(lab, server):
    with lab.branch():
        lab.edit(TASK_FILE, "lifetime (μs)", "the lifetime (μs)")
    (comparison,) = lab.json("try", "draft", "--yes")
    assert sorted(call.question for call in server.calls) == ["parameters"] * 6 + ["status"] * 3
    row = comparison["rows"][0]
    assert (row["a"]["status"], row["b"]["fit"], row["b"]["missing"], row["difference"]) == (
        "SUCCESS",
        None,
        [],
        "same",
    )


def test_the_trial_spans_chips_and_takes_the_latest_unlabelled_results(nights):
    nights.add(5, 0, chip="other")
    nights.add(6, 0, chip="other", labelled=False)
    nights.add(7, 0, chip="other", labelled=False)
    nights.lab.add_result(1, nights.figures["n1-q1"], "again", chip="other", label={"status": "SUCCESS"})
    comparison = nights.tried()
    assert (comparison["labelled"], comparison["unlabelled"]) == (65, 1)
    assert {"n5-q0", "n7-q0"} == {row["result_id"] for row in comparison["rows"] if row["b"]["chip"] == "other"}
    assert nights.lab.json("site", "build")["damaged"] == []


@pytest.mark.parametrize(
    ("shared", "draft", "expected", "code"),
    [
        (["SHORT_T1"], ["SUCCESS", "SHORT_T1"], "unstable_accept", 0),
        (["SHORT_T1"], ["SUCCESS", "SUCCESS", "SUCCESS", "SHORT_T1"], "unstable_accept", 0),
        (["SHORT_T1", "SUCCESS", "SHORT_T1"], ["SUCCESS"], "new_false_accept", 1),
        (["SHORT_T1", "SUCCESS"], ["SUCCESS"], "unstable_accept", 0),
        (["SHORT_T1"], ["NO_SIGNAL", "OTHER"], "effect", 1),
        (["NO_SIGNAL", "SHORT_T1"], ["SHORT_T1"], "unstable", 0),
    ],
)
def test_a_difference_counts_only_if_it_repeats(nights, shared, draft, expected, code):
    nights.lab.configure(concurrency=1)
    nights.shared, nights.draft = {"n1-q0": in_turn(*shared)}, {"n1-q0": in_turn(*draft)}
    comparison = nights.tried("--target", "0", exit=code)
    assert rows_with(comparison, expected) == ["n1-q0"]
    assert (comparison["unstable"], comparison["fixed"], comparison["broke"]) == (1 - code, 0, code)
    assert ("Please look at n1-q0" in " ".join(comparison["evidence"])) == (expected == "unstable_accept")
    assert len(comparison["rows"][0]["b"]["rechecks"]["status"]) == 3


def test_weights_that_changed_under_one_revision_earn_the_draft_nothing(nights):
    nights.lab.configure(revision="1")
    nights.shared = dict.fromkeys(SHORT[:3], "SUCCESS")
    nights.lab.evaluate("--labelled", "--questions", "status")
    nights.shared = {}
    comparison = nights.tried()
    assert (comparison["fixed"], comparison["unstable"], comparison["finding"]) == (0, 3, "no_difference")
    assert "change its `revision`" in comparison["notes"][0]


def test_replies_that_were_cut_off_on_the_shared_side_are_no_fixes(nights):
    nights.shared = dict.fromkeys(SHORT[:6], completion("Status: SH", finish_reason="length"))
    comparison = nights.tried()
    assert (comparison["fixed"], comparison["finding"], comparison["scores"]["a"]["status"]["rate"]) == (
        0,
        "no_difference",
        1,
    )
    assert comparison["headline"].startswith("No difference shown. Answers are missing about 6 figures")


def test_an_outage_breaks_nothing_fails_the_gate_and_is_mended_by_its_cure(nights, server):
    lab, down = nights.lab, [*SHORT[:7], *(f"n1-q{qubit}" for qubit in (1, 2, 3, 5, 6, 7, 9))]
    nights.shared, nights.draft = {"n1-q0": "SUCCESS"}, dict.fromkeys(down, Raw({}, 400))
    comparison = nights.tried(exit=1)
    assert (comparison["broke"], comparison["finding"], len(server.take())) == (0, "not_tested", 2 * 64 + 14)
    (failure,) = comparison["gate"]["failures"]
    nights.draft = {}
    retry, compare = (command.split()[1:] for command in re.findall("`(.*?)`", failure["cure"]))
    lab.run(*retry, "--yes")
    after = lab.json(*compare)
    assert (after["gate"]["passes"], after["fixed"], len(server.calls)) == (True, 1, 14 + 6)


@pytest.mark.parametrize(("lost", "fixes", "code"), [("n1-q1", 1, 0), ("n1-q1", 0, 1), ("n1-q4", 3, 1)])
def test_a_missing_answer_fails_only_if_the_worst_in_its_place_would(nights, lost, fixes, code):
    nights.shared, nights.draft = dict.fromkeys(SHORT[4 : 4 + fixes], "SUCCESS"), {lost: "I cannot say."}
    nights.tried(exit=code)


def test_a_second_try_fills_a_gap_and_a_missing_recheck_confirms_nothing(nights):
    nights.lab.configure(concurrency=1)
    nights.shared = {"n1-q0": in_turn("SUCCESS", "SUCCESS", "no idea")}
    nights.draft = {"n2-q0": in_turn("no idea", "SHORT_T1")}
    comparison = nights.tried("--target", "0")
    assert (comparison["fixed"], comparison["unstable"], rows_with(comparison, "lacks_answers")) == (0, 0, ["n1-q0"])


def test_the_summary_gives_the_most_that_it_can_cost_and_max_calls_holds(nights, server):
    lab = nights.lab
    lab.configure(input_price=1, output_price=2)
    nights.accept(*SHORT)
    assert "This would take 128 calls, and 100 are allowed" in lab.refused("try", "draft", "--yes", "--max-calls", 100)
    said = lab.run("try", "draft", "--yes", "--max-calls", 140, exit=1)
    assert "at most 140 calls, which cost at most about" in said.stderr
    assert len(server.take()) == 140
    assert all(text in said.stdout for text in ("Answers are missing about 16 figures", "Raise --max-calls"))
    assert "at most 1,024 calls" in lab.run("try", "draft", "--yes", exit=1).stderr


def test_too_little_evidence_says_which_labels_would_help(nights):
    nights.shared = dict.fromkeys(SHORT[:3], "SUCCESS")
    comparison = nights.tried()
    assert (comparison["finding"], comparison["labels_needed"]) == ("no_difference", {"SHORT_T1": 16})
    assert "about 16 more of SHORT_T1" in comparison["evidence"][-1]


def test_several_tasks_get_one_answer_and_then_the_worst_first(lab, server):
    for task in ("Alpha", "Zeta"):
        lab.add_result(0, plot(3), task=task, label={"status": "NO_SIGNAL"})
    lab.commit()
    with lab.branch():
        lab.write("prompts/calibration_diagnosis.j2", "{{ figure }} Be kind to {{ task }}. Status:")
    server.script = lambda asked: "SUCCESS" if "kind to Zeta" in asked.text else "NO_SIGNAL"
    lines = lab.run("try", "draft", "--yes", exit=1).stdout.strip().splitlines()
    assert lines[0].startswith("Worse. It is worse on Zeta. Over 3 tasks: The decision changed on 1 of 5 figures.")
    assert lines[1] == "The gate fails."
    assert [line for line in lines if line.startswith("==")] == ["== Zeta ==", "== Alpha ==", "== CheckT1 =="]
    lab.run("site", "build")
    (page,) = lab.root.glob("_site/knowledge/draft-*.html")
    assert lines[0] in page.read_text()
    assert lines[0] in lab.read("_site/index.html")
    assert "<code>qverdict label</code>" in page.read_text()
    assert (
        "also reaches CheckT1, Zeta, which --task left out"
        in lab.run("try", "draft", "--yes", "--task", "Alpha").stdout
    )


def test_held_out_figures_say_how_many_drafts_were_scored_on_them(nights):
    assert [nights.tried()["held_out"]["drafts_tried"] for _ in range(2)] == [1, 1]
    with nights.lab.branch():
        nights.lab.edit(TASK_FILE, "is flat", "is level")
    assert nights.tried()["held_out"]["drafts_tried"] == 2


def test_python_tries_a_draft_as_the_command_does(nights, server):
    nights.accept("n1-q0")
    lab = qverdict.open_workspace(nights.lab.root)
    trial = lab.try_draft("draft")
    assert (trial.finding, trial.has_passed, trial.comparisons[0].broke) == ("worse", False, 1)
    assert trial.headline == nights.tried(exit=1)["headline"]
    nights.edit()
    assert not lab.try_draft(".").has_passed
    assert lab.evaluate("CheckT1", labelled=True, questions="status").totals.asked == 64
