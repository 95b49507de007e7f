"""`add`: the time of a measurement, and names that work on every system."""

import json
import os
import sys
from datetime import UTC, datetime
from pathlib import PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.results.adding.measurement_time import time_in_path
from qverdict.results.portable_names import folded
from support.lab import plot

ADD = ("--task", "CheckT1", "--chip", "new")


def saved(lab, name, lifetime, modified="2026-10-01T12:00:00"):
    path = lab.root.parent / "plots" / name
    lab.write(path, plot(lifetime))
    os.utime(path, (datetime.fromisoformat(modified).timestamp(),) * 2)
    return path


def judged(lab, chip="new"):
    return [PurePosixPath(e["figure"]["path"]).name for e in lab.evaluate("--chip", chip)["evaluations"]]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("2026-09-12_T1_q5.png", "2026-09-12"),
        ("T1_q5_2026_9_12.png", "2026-09-12"),
        ("q5_20260912.png", "2026-09-12"),
        ("20260912101500_q5.png", "2026-09-12T10:15"),
        ("20260912T101530Z-q5.png", "2026-09-12T10:15:30+00:00"),
        ("20260912-101530-357-70a986-T1 q5/figs/T1.png", "2026-09-12T10:15:30"),
        ("Screenshot 2026-09-12 at 1.15.30\u202fPM.png", "2026-09-12T13:15:30"),
        ("2026-09-12_10h15_q5.png", "2026-09-12T10:15"),
        ("2026-09-12_2048shots.png", "2026-09-12"),
        ("2026-09-12_5.12GHz.png", "2026-09-12"),
        ("2026-09-12_9999.png", "2026-09-12"),
        ("2026/09/12/q5.png", "2026-09-12"),
        ("2026-01-01 cooldown/2026.09.12/q5.png", "2026-09-12"),
        ("２０２６年９月１２日.png", "2026-09-12"),
        ("q5_12Sep2026.png", "2026-09-12"),
        ("q5 September 12, 2026.png", "2026-09-12"),
        ("q5_25.09.2026.png", "2026-09-25"),
        ("q5_09-25-2026.png", "2026-09-25"),
        ("q5_2026-13-45.png", None),
        ("q5_5.20120304GHz.png", None),
        ("q5_4201203040.png", None),
    ],
)
def test_the_time_in_a_path(path, expected):
    assert time_in_path(PurePosixPath(path)) == (expected and datetime.fromisoformat(expected).astimezone())


@given(
    st.datetimes(datetime(1990, 1, 1), datetime(2099, 1, 1), timezones=st.just(UTC)),  # noqa: DTZ001
    st.sampled_from(["%Y-%m-%d_%H-%M-%SZ", "%Y%m%dT%H%M%SZ", "%Y/%m/%d/%H%M%SZ"]),
    st.sampled_from(["{}_T1_q5.png", "T1_q5_{}.png", "data/{}/q5.png"]),
)
def test_a_time_is_found_wherever_it_stands(moment, form, path):
    assert time_in_path(PurePosixPath(path.format(moment.strftime(form)))) == moment.replace(microsecond=0)


def test_the_latest_is_the_last_measured_and_not_the_last_added(lab):
    lab.run("add", saved(lab, "2026-09-12_T1_q5.png", 12), *ADD)
    older = lab.json("add", saved(lab, "2026-09-09_T1_q5.png", 9, "2026-11-01T12:00:00"), *ADD)
    assert "A newer figure has the same target" in older["warnings"][0]
    lab.run("add", saved(lab, "new_q6.png", 20, "2026-09-12T12:00:00"), *ADD)
    lab.run("add", saved(lab, "old_q6.png", 21, "2025-09-12T12:00:00"), *ADD)
    lab.run("add", saved(lab, "2026-09-12_evening_q7.png", 22, "2026-09-12T20:00:00"), *ADD)
    lab.run("add", saved(lab, "2026-09-12_morning_q7.png", 23, "2026-09-12T08:00:00"), *ADD)
    for lifetime in (24, 25, 26):
        lab.run("add", saved(lab, f"tie{lifetime}_q8.png", lifetime), *ADD)
    assert judged(lab) == ["2026-09-12_T1_q5.png", "new_q6.png", "2026-09-12_evening_q7.png", "tie26_q8.png"]


def test_a_date_that_reads_two_ways_is_named_and_is_never_the_day_of_copying(lab):
    added = lab.json("add", saved(lab, "09-10-2026_q5.png", 12, "2026-12-24T12:00:00"), *ADD)
    assert "could have the day or the month first" in added["warnings"][0]
    stored = json.loads(lab.read(f"{added['results'][0]['folder']}/result.json"))["finished_at"]
    assert datetime.fromisoformat(stored) == datetime.fromisoformat("2026-10-09").astimezone()


@pytest.mark.parametrize(("first", "second"), [("64Q-a", "64q-A"), ("Zu\u0308rich", "ZÜRICH")])
def test_two_spellings_of_a_chip_or_a_task_share_one_folder(lab, first, second):
    one = lab.json("add", saved(lab, "q1.png", 11), "--task", "CheckT1", "--chip", first)
    other = lab.json("add", saved(lab, "q2.png", 12), "--task", "checkt1", "--chip", second)
    assert (other["chip"], other["task"]) == (one["chip"], "CheckT1")
    assert judged(lab, second) == judged(lab, first) == ["q1.png", "q2.png"]


@pytest.mark.parametrize(("option", "name"), [("--chip", "aux"), ("--chip", "COM1.b"), ("--task", "NUL")])
def test_a_name_that_windows_keeps_is_refused_with_one_that_works(lab, option, name):
    figure = saved(lab, "q1.png", 11)
    message = lab.refused("add", figure, *ADD, option, name)
    lab.run("add", figure, *ADD, option, message.split()[-1].rstrip("."))
    assert "over the limit" in lab.refused("add", figure, *ADD, option, "x" * 61)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file system that takes any name")
def test_every_path_is_short_and_distinct_on_macos_and_windows(lab):
    names = ["x" * 88 + ".png", "測" * 80 + ".png", "y" * 240 + ".png", "aux.png", "con.v2.png", "allxy.png"]
    for lifetime, name in enumerate(names, 10):
        folder = saved(lab, name, lifetime).parent
    saved(lab, "AllXY.png", 15)
    lab.run("add", folder, *ADD)
    assert not any(result["is_new"] for result in lab.json("add", folder, *ADD)["results"])
    paths = [path.relative_to(lab.root) for path in (lab.root / "task_results/new").rglob("*")]
    assert max(len(str(path)) for path in paths) < 120
    assert len({folded(str(path)) for path in paths}) == len(paths)
    assert not [path for path in paths if path.name.partition(".")[0] in ("aux", "con")]
    assert len(judged(lab)) == len(names)


def test_a_record_typed_on_macos_finds_its_figure_anywhere(lab):
    folder = lab.add_result(3, None, name="De\u0301cay.PNG", chip="chip")
    lab.edit(f"{folder}/result.json", '"chip": "chip"', '"chip": "Chip"')
    lab.write(f"{folder}/décay.png", plot(33))
    assert lab.evaluate()["totals"]["complete"] == 4
