"""`add`: the target that a path names, and a lab's own pattern."""

import json
import shutil
from datetime import datetime
from pathlib import PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.core.errors import Refusal
from qverdict.core.targets import Target
from qverdict.results.adding.name_patterns import NamePattern
from qverdict.results.adding.target_names import TargetFinder
from support.lab import plot, target_in


def added(lab, names, *options, task="CheckT1"):
    """What `add` prints for a new folder of these figures."""
    shutil.rmtree(lab.root.parent / "plots", ignore_errors=True)
    for name in names:
        lab.write(f"../plots/{name}", plot(30, mark=sum(name.encode())))
    return lab.json("add", "../plots", "--chip", "new", *(["--task", task] if task else []), *options)


def targets(printed):
    return {result["figure"].removeprefix("../plots/"): result["target"] for result in printed["results"]}


@pytest.mark.parametrize(
    ("path", "expected", "is_guess"),
    [
        ("T1_qA1", "qA1", False),
        ("q1A", "q1A", False),
        ("T1_Q12B_fit", "Q12B", False),
        ("q5b", "q5b", True),
        ("rabi_qubit_B4", "B4", False),
        ("cz_qA1_qA2", "qA1-qA2", False),
        ("T1_B4", "B4", True),
        ("T1_q5_S21", "5", False),
        ("T1Q5", "5", False),
        ("q5 (1)", "5", False),
        ("q5_2", "5", False),
        ("q5_2048shots", "5", False),
        ("T1_ｑ５", "5", False),
        ("q3/q4/fit", "4", False),
        ("q3/T1_q4", "4", False),
        ("q3/2026-09-12/figs/T1", "3", False),
        ("20260912-101530-357-70a986-T1 experiment q5/analysis/figs_mpl/T1_decay", "5", False),
        ("chip_A1/T1", None, False),
        ("2026/T1", None, False),
        ("qubit_5.1GHz", None, False),
        ("T2_S21_f01_X90", None, False),
        ("seq5_freq2", None, False),
        ("q1_vs_q2_vs_q3", None, False),
    ],
)
def test_the_nearest_part_of_a_path_names_the_target(path, expected, is_guess):
    *folders, stem = path.split("/")
    named = TargetFinder().in_path(stem, folders)
    assert (named and named.target.key, bool(named and named.is_guess)) == (expected, is_guess)


@given(
    st.from_regex(r"q[A-D][1-9][0-9]?|q[1-9][0-9]?[A-F]?", fullmatch=True),
    st.sampled_from(["{}", "T1_{}", "{}_T1_fit", "2026-09-12 {} rabi", "T2 echo-{}.v2"]),
)
def test_a_marked_name_is_found_whole_wherever_it_stands(name, form):
    assert target_in(form.format(name)) == Target.parse(name)


def test_a_number_after_a_qubit_is_a_second_file_among_single_qubits(lab):
    printed = added(lab, ["plot_q7.png", "plot_q8.png", "T1_q8-2.png", "plot_q7-1.png"], task="Lifetime")
    assert targets(printed) == {"plot_q7.png": "7", "plot_q7-1.png": "7", "plot_q8.png": "8", "T1_q8-2.png": "8"}
    assert [warning for warning in printed["warnings"] if "T1_q8-2.png (Q08)" in warning and "a guess" in warning]
    assert targets(added(lab, ["T1_q9-3.png"])) == {"T1_q9-3.png": "9"}


def test_it_is_a_coupling_in_a_task_of_two_qubits(lab):
    printed = added(lab, ["q8-2.png", "q0-1.png"], task="CheckCrossResonance")
    assert (sorted(targets(printed).values()), printed["warnings"]) == (["0-1", "8-2"], [])


def test_qubits_that_differ_by_a_letter_are_both_judged(lab):
    added(lab, ["q1A.png", "q1B.png", "q1.png", "qA1.png"])
    assert {e["target"] for e in lab.evaluate("--chip", "new")["evaluations"]} == {"1", "q1A", "q1B", "qA1"}


def test_a_guess_is_named_with_a_cure_that_works_and_a_known_name_is_no_guess(lab):
    printed = added(lab, ["T1_B4_D2x.png"])
    assert "(B4) is a guess" in printed["warnings"][0]
    shutil.rmtree(lab.root / printed["results"][0]["folder"])
    assert targets(added(lab, ["T1_B4_D2x.png"], "--target", "D2x")) == {"T1_B4_D2x.png": "D2x"}
    again = added(lab, ["rabi_d2X.png"], task="CheckRabi")
    assert (targets(again), again["warnings"]) == ({"rabi_d2X.png": "D2x"}, [])


def test_a_figure_that_was_read_as_another_target_is_not_added_twice(lab):
    first = added(lab, ["T1_q8-2.png"], "--target", "8-2")["results"][0]
    again = added(lab, ["T1_q8-2.png"])
    assert (again["results"][0]["is_new"], f"delete {first['folder']}" in again["warnings"][0]) == (False, True)


def test_a_pattern_gives_the_task_the_target_and_the_date(lab):
    names = ["03.09.26/checkt1_alice_1.png", "03.09.26/Rabi_bob_1.png", "notes.png"]
    printed = added(lab, names, "--pattern", "{date:%d.%m.%y}/{task}_{target}_*", task=None)
    records = [json.loads(lab.read(f"{result['folder']}/result.json")) for result in printed["results"]]
    assert sorted((r["task"], r["target"]) for r in records) == [("CheckT1", "alice"), ("Rabi", "bob")]
    assert {datetime.fromisoformat(r["finished_at"]).astimezone().date().isoformat() for r in records} == {"2026-09-03"}
    assert printed["warnings"] == ["Not matched by the pattern, so not added: ../plots/notes.png."]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ((), "Name the kind of experiment with --task"),
        (("--pattern", "{task}_{qubit}"), "there is no field {qubit}"),
        (("--pattern", "{task}_{target"), "a brace without its pair"),
        (("--pattern", "{task}_{task}"), "has {task} twice"),
        (("--pattern", "{task}_{date:%d}"), "needs a year, a month and a day"),
        (("--pattern", "runs/{task}"), "matches the end of none"),
        (("--pattern", "{task}_q5_{date}"), "its order is not certain"),
    ],
)
def test_a_pattern_that_cannot_work_is_refused(lab, options, expected):
    lab.write("../plots/T1_q5_09-10-2026.png", plot(30))
    assert expected in lab.refused("add", "../plots", *options)


_PIECES = ["{task}", "{target}", "{date}", "{time}", "{date:%y%m%d}", "*", "_", "/", "{", "(", "\\", "."]


@given(
    st.lists(st.sampled_from(_PIECES), max_size=6),
    st.lists(st.sampled_from(["T1", "q5", "260912", "2026-09-12", "9999", "_", "/", "-", "é"]), max_size=7),
)
def test_any_pattern_reads_its_fields_or_is_refused(pieces, parts):
    try:
        pattern = NamePattern("".join(pieces))
        facts = pattern.read(PurePosixPath(f"{''.join(parts)}x.png"))
    except Refusal:
        return
    if facts:
        found = [bool(facts.task), bool(facts.target), bool(facts.measured)]
        assert found == [field in pattern.fields for field in ("task", "target", "date")]


def test_a_name_that_another_new_file_gives_for_certain_is_no_guess(lab):
    results = added(lab, ["T1_qB2.png", "again_B2.png", "T1_B10.png"])["results"]
    assert sorted((r["target"], r["is_target_guessed"]) for r in results) == [("B10", True), *[("qB2", False)] * 2]
