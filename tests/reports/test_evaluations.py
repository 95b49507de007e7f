"""What an evaluation makes of units, errors, contradictions, labels and verdicts."""

import json
import re

import pytest

from support.lab import TASK_FILE, plot


def checks(lab, server, description, pairs):
    """The check of `t1` for each pair of a model's answer and a fitted value."""
    lab.edit(TASK_FILE, "lifetime (μs)", description)
    for qubit, (_, fitted) in enumerate(pairs):
        lab.add_result(qubit, plot(9 + qubit), output_parameters={"t1": fitted}, label={"parameters": {"t1": fitted}})
    answers = {qubit: json.dumps({"t1": said}) for qubit, (said, _) in enumerate(pairs)}
    server.script = lambda asked: next((text for q, text in answers.items() if asked.about(q, "parameters")), None)
    run = lab.evaluate()
    found = [e["parameter_checks"][0] for e in run["evaluations"][: len(pairs)]]
    assert run["score"]["parameters"]["right"] == sum(bool(check["matches_fitted"]) for check in found)
    return found


@pytest.mark.parametrize(
    ("description", "fitted", "right", "wrong"),
    [
        ("power (dBm)", {"value": -30, "unit": "dBm"}, ["-30 dBm", "−30dBm", "1 μW"], ["-40 dBm", "30 mW"]),
        ("phase (rad)", 0.5, ["0.5 rad", "28.6°"], ["0.5 deg", {"value": 0.5, "unit": "deg"}]),
        ("the phase", {"value": 0.5, "unit": "rad"}, [0.5, "28.6 deg"], ["0.5 deg"]),
        ("the lifetime", {"value": 50, "units": "us"}, ["5×10⁴ ns"], ["50 ns"]),
    ],
)
def test_a_unit_is_never_dropped(lab, server, description, fitted, right, wrong):
    found = checks(lab, server, description, [(said, fitted) for said in right + wrong])
    assert [check["matches_fitted"] for check in found] == [True] * len(right) + [False] * len(wrong)


def test_a_labs_own_unit_is_kept(lab, server):
    fitted = {"value": 3, "unit": "photons"}
    found = checks(lab, server, "population (a.u.)", [("3 photons", fitted), ("3 counts", fitted)])
    assert [(check["extracted"]["unit"], check["matches_fitted"]) for check in found] == [
        ("photons", True),
        ("counts", None),
    ]


def test_a_fitted_value_matches_however_its_error_is_written(lab, server):
    values = [[61400, 900], ["61400", "±900"], [61400, None], [61400, -800, 900], [61400, [60000, 62000]]]
    values += ["61400 ± 900", "(6.14+/-0.09)e+04", "61400(900)", "61400 ± 2%", {"nominal_value": 61400, "std_dev": 900}]
    spellings = [{"value": value, "unit": "ns"} for value in values]
    spellings += [[61.4, 0.9], [61400, 900, "ns"], "61.4 ± 0.9 µs", {"mean": 6.14e-5, "std": 9e-7, "unit": "s"}]
    found = checks(lab, server, "lifetime (μs)", [(said, fitted) for said in (61.5, 0.9) for fitted in spellings])
    assert [check["matches_fitted"] for check in found] == [True] * len(spellings) + [False] * len(spellings)


def test_a_mismatch_shows_the_digits_that_differ(lab, server):
    lab.configure("tolerance = 0")
    checks(lab, server, "frequency (GHz)", [(10.3521004, 10.3521001)])
    assert "read as 10.3521004 GHz, but the lab's fit gives 10.3521001" in lab.run("show", "latest").stdout


def test_contradicting_answers_are_flagged_and_come_first(lab, server):
    cases = [
        ("SUCCESS", "Expected behavior", "Reliable", False),
        ("SUCCESS", "Expected behavior", "No fit", False),
        ("SUCCESS", "Expected behavior", "Unreliable", True),
        ("SUCCESS", "Suboptimal parameters", "Reliable", True),
        ("SHORT_T1", "Expected behavior", "Reliable", False),
        ("NO_SIGNAL", "Expected behavior", "No fit", True),
        ("NO_SIGNAL", "Anomalous behavior", "Reliable", True),
        ("SHORT_T1", "Apparatus issue", "Reliable", True),
    ]
    answers = {}
    for qubit, (status, outcome, fit, _) in enumerate(cases):
        lab.add_result(qubit, plot(9 + qubit))
        answers[qubit] = {
            "status": f"Status: {status}",
            "outcome": f"Classification: {outcome}",
            "fit": f"Assessment: {fit}",
        }
    server.script = lambda asked: next(
        (said[q] for n, said in answers.items() for q in said if asked.about(n, q)), None
    )
    run = lab.evaluate()
    assert [bool(e["contradictions"]) for e in run["evaluations"]] == [case[-1] for case in cases]
    assert [e["next_action"]["action"] for e in run["evaluations"][:4]] == ["continue"] * 2 + ["request_human"] * 2
    assert "the status is SUCCESS, but the fit is unreliable" in lab.run("show", "latest").stdout
    lab.run("site", "build")
    page = lab.read(f"_site/runs/{run['id']}.html")
    assert re.findall(r' id="t-(\d)"', page) == list("23456701")
    assert page.count(": SUCCESS, answers contradict") == 2


@pytest.mark.parametrize("typed", ["SUCESS", "good", "成功"])
def test_a_label_that_is_no_status_is_named_and_not_scored(lab, typed):
    folder = lab.add_result(0, plot(50), label={"status": typed, "fit": "reliable"})
    run = lab.evaluate()
    assert (run["score"]["false_accepts"], run["score"]["status"]["total"], run["score"]["fit"]["total"]) == (
        ["2"],
        2,
        1,
    )
    [warning] = run["evaluations"][0]["warnings"]
    assert f"{typed.upper()} is no status of CheckT1" in warning
    assert f"{folder}/result.json" in warning
    lab.edit(f"{folder}/result.json", '"fit"', '"new_status": true, "fit"')
    assert lab.json("show", "latest")["score"]["false_accepts"] == ["0", "2"]


def test_a_status_that_was_imported_as_new_is_scored_and_a_typo_is_not_spread(lab):
    lab.add_result(1, plot(40), label={"status": "SUCESS"})
    lab.write("a.csv", "target,status\n0,Beating\n")
    lab.run("import", "labels", "a.csv", "--new-status", "BEATING")
    assert lab.evaluate()["score"]["false_accepts"] == ["0", "2"]
    lab.write("a.csv", "target,status\n2,Beating\n0,SUCESS\n")
    assert lab.refused("import", "labels", "a.csv").startswith("Error: a.csv:3: `SUCESS` is not a status")


@pytest.mark.parametrize("reviewer", ["Test", "Another"])
@pytest.mark.parametrize("category", ["parameter-extraction", "recommendation", "other"])
def test_a_disagree_that_is_not_about_the_status_leaves_its_label(lab, category, reviewer):
    lab.add_result(3, plot(30))
    lab.evaluate()
    lab.run("agree", "latest", "3")
    lab.run("disagree", "latest", "3", "--category", category, "--reviewer", reviewer)
    found = lab.json("show", "latest")["evaluations"][3]
    assert (found["label"]["status"], found["disputed"], found["verdict"]["agree"]) == ("SUCCESS", False, False)


def test_a_disagree_on_the_diagnosis_takes_back_an_agree_but_not_a_correction(lab):
    lab.add_result(3, plot(30))
    lab.evaluate()
    lab.run("agree", "latest", "3", "0")
    lab.run("disagree", "latest", "2", "--category", "diagnosis", "--status", "SHORT_T1")
    lab.run("disagree", "latest", "2", "3", "--category", "diagnosis")
    assert [e["reviewed_status"] for e in lab.json("show", "latest")["evaluations"]] == [
        "SUCCESS",
        None,
        "SHORT_T1",
        None,
    ]
    assert "33% agreement (3 reviewed, 1 agreed)" in lab.run("show", "latest").stdout
