import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.core.errors import Refusal
from qverdict.questions.context import describe_measurement
from qverdict.results.result_folders import parse_result
from support.lab import plot
from support.readers import MINIMAL


def context(**fields):
    return describe_measurement(parse_result(json.dumps({**MINIMAL, **fields}), "result.json"))


def test_the_latest_result_of_each_target_is_judged_and_the_unready_are_skipped(lab):
    lab.add_result(0, plot(11), id="tokyo", finished_at="2026-09-12T10:00:00+09:00")
    lab.add_result(0, plot(12), id="later", finished_at="2026/9/12 02:00:00Z")
    lab.add_result(1, plot(13), id="underway", status="Running")
    lab.add_result(3, None, figures=[])
    lab.add_result(4, None)
    lab.add_result(5, plot(14), status="failed")
    run = lab.evaluate()
    assert [e["result_id"] for e in run["evaluations"]] == ["later", "r2", "r5"]
    assert {skipped["target"]: skipped["reason"] for skipped in run["skipped"]} == {
        "1": "the result is still running",
        "3": "the result has no figure",
        "4": "its figure task_results/chip/CheckT1/r4/plot.png is missing",
    }
    assert [e["result_id"] for e in lab.evaluate("--result", "tokyo")["evaluations"]] == ["tokyo"]
    both = lab.evaluate("--result", "tokyo", "--result", "later")["evaluations"]
    assert [evaluation["name"] for evaluation in both] == ["tokyo", "later"]


def test_targets_are_narrowed_as_people_type_them(lab):
    lab.add_result("1-0", plot(3))
    assert [e["target"] for e in lab.evaluate("--target", "Q02", "--target", "q1-Q0")["evaluations"]] == ["2", "1-0"]
    assert [e["target"] for e in lab.evaluate("--exclude", "0,Q1")["evaluations"]] == ["2", "1-0"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["CheckT2"], "Did you mean CheckT1?"),
        (["CheckT1", "--target", "Q9"], "Choose from: Q00, Q01, Q02"),
        (["CheckT1", "--exclude", "Q9"], "no target Q9"),
        (["CheckT1", "--exclude", "0,1,2"], "Nothing is left"),
        (["CheckT1", "--result", "nope"], "no result nope"),
        (["CheckT1", "--chip", "chap"], "Did you mean chip?"),
        (["CheckT1", "--model", "lap"], "Did you mean lab?"),
    ],
)
def test_unknown_names_are_refused_with_the_choices(lab, arguments, expected):
    assert expected in lab.refused("evaluate", "--yes", *arguments)


def test_two_chips_need_a_choice(lab):
    lab.add_result(7, plot(3), chip="other")
    assert "--chip: chip, other" in lab.refused("evaluate", "CheckT1", "--yes")
    assert lab.evaluate("--chip", "other")["totals"]["targets"] == 1
    assert lab.evaluate("--result", "r7")["chip"] == "other"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('"r0",', '"r0",,', "result.json:1: is not valid JSON"),
        ('"target": "0", ', "", "`target` is missing"),
        ('"target": "0"', '"target": "left one"', "`target` must be a qubit"),
        ('"target": "0"', '"target": "0", "target": "1"', "`target` is given twice"),
        ('"label"', '"lable"', "Did you mean label?"),
        ('"status": "SUCCESS"', '"fit": "good"', "`fit` must be reliable"),
        ('"plot.png"', '"../r1/plot.png"', "outside the result's folder"),
        ('"chip": "chip"', '"chip": "other"', "unlike its folder"),
        ('"id": "r0"', '"id": "r1"', "the same `id`"),
        ('"id"', '"finished_at": "01/02/2026", "id"', "Write the year first"),
        ('"id"', '"deep": ' + "[" * 5000 + "]" * 5000 + ', "id"', "nested past the limit"),
        ('"id"', '"message": "\\ud800", "id"', "cannot be read"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_result_names_the_file_and_the_cause(lab, old, new, expected):
    lab.edit("task_results/chip/CheckT1/r0/result.json", old, new)
    message = lab.refused("evaluate", "CheckT1", "--yes")
    assert "r0/result.json" in message
    assert expected in message


def test_fitted_values_and_labels_never_reach_a_prompt(lab, server):
    outputs = {"t1": {"value": 105.31, "unit": "μs"}, "chi2": float("nan")}
    lab.add_result(
        0, plot(50), output_parameters=outputs, input_parameters={"f": 5.4321}, message="T1=105.3 us at 2 mK"
    )
    lab.evaluate("--examples", "in-context")
    sent = "".join(call.text for call in server.calls)
    assert "Task message: T1=[withheld] us at 2 mK" in sent
    assert not any(secret in sent for secret in ("105.3", "5.4321", "r0"))


@pytest.mark.parametrize(
    ("value", "value_type", "expected"),
    [
        ([2.0, 5.69897, 51], "np.logspace", "Sweep: x 100 to 500000 ns, 51 points log-spaced."),
        ([0, 401, 8], "range", "Sweep: x 0 to 400 ns in steps of 8 ns (51 points)."),
        ([-0.3, 0.05, 0.1], "np.arange", "Sweep: x -0.3 to 0 ns in steps of 0.1 ns (4 points)."),
        ([0, 1, 4], "np.linspace", "Sweep: x 0 to 1 ns in steps of 0.3333 ns (4 points)."),
        (["8", "2.0", "4"], "list", "Sweep: x 2 to 8 ns, 3 points."),
        ([8, 2, 4], "list", "Sweep: x 2 to 8 ns, 3 points."),
        ("150 * 1024", "int", "Settings: x 150 * 1024 ns."),
        (153600, "int", "Settings: x 153600 ns."),
    ],
)
def test_the_context_describes_the_sweep(value, value_type, expected):
    described = context(run_parameters={"x": {"value": value, "value_type": value_type, "unit": "ns"}, "s": "y" * 41})
    assert described.text == f"Task CheckT1 on qubit 4 (chip c), status completed.\n{expected}"
    assert (described.range_format == "(<min x>, <max x>) [ns]") == expected.startswith("Sweep")


@given(
    st.lists(st.floats() | st.integers(-(2**62), 2**62) | st.none(), max_size=4),
    st.sampled_from(["np.logspace", "np.linspace", "np.arange", "range", "list", None, []]),
)
def test_any_sweep_gives_a_context(value, value_type):
    assert context(run_parameters={"x": {"value": value, "value_type": value_type}}).text.startswith("Task CheckT1")


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["value", "status", "fit"]), inner),
    max_leaves=6,
)


@given(
    st.dictionaries(
        st.sampled_from([*MINIMAL, "status", "finished_at", "label", "output_parameters"]), JSON, max_size=2
    )
)
def test_any_result_is_read_or_refused_by_name(changes):
    try:
        outcome = parse_result(json.dumps({**MINIMAL, **changes}), "r/result.json").path
    except Refusal as refusal:
        outcome = str(refusal)
    assert outcome.startswith("r/result.json")
