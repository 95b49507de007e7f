"""Snapshots and reports that would fill the memory are refused by the name of a limit."""

import base64
import json
import random
import time

import pytest
from PIL import Image

from qverdict.ai_review import replays
from qverdict.core import limits
from support.lab import encoded
from support.review_lab import block, capture

RUN = ("ai-review", "run", "--snapshot", "snapshot.json", "--output-dir")


@pytest.fixture
def snapshot(lab, server):
    server.script = lambda asked: block()
    return capture(lab)


@pytest.fixture
def report(lab, snapshot):
    lab.run(*RUN, "a")
    return json.loads(lab.read("a/report.json"))


def test_a_snapshot_past_a_limit_is_refused_before_any_call(lab, snapshot):
    context = snapshot["context"]
    for change, words in (
        ({"context": context | {"input_parameters": {"a": [[]] * limits.SNAPSHOT_VALUES}}}, "500,000 JSON values"),
        ({"context": context | {"message": "x" * limits.SNAPSHOT_TEXT_BYTES}}, "snapshot's limit of 4 MB"),
        ({f"k{number}": 0 for number in range(100)}, "limit of 100 keys"),
        ({"context": context | {"k" * 201: 0}}, "context: is over the limit of 100 keys, of 200 characters"),
    ):
        lab.write("snapshot.json", json.dumps(snapshot | change))
        assert words in lab.refused(*RUN, "a")


def test_pixels_count_in_all_when_captured_replayed_or_rebuilt(lab, snapshot, monkeypatch):
    monkeypatch.setattr(limits, "SNAPSHOT_PIXELS", 120 * 80)
    assert "pixels in all" in lab.refused(*RUN, "a")
    lab.write("snapshot.json", json.dumps(snapshot | {"expected_images": []}))
    assert "pixels in all" in lab.refused(*RUN, "a", "--mode", "rebuild")
    names = ("--task-name", "CheckT1", "--chip-id", "chip", "--qid", "0", "--task-id", "r0")
    assert "pixels in all" in lab.refused("ai-review", "capture", *names, "--output", "other.json")
    lab.run(*RUN, "a")


@pytest.mark.parametrize(("threshold", "is_alone"), [(1, True), (10**6, False)])
def test_snapshots_with_large_images_are_reviewed_one_at_a_time(
    lab, server, snapshot, monkeypatch, threshold, is_alone
):
    monkeypatch.setattr(replays, "_MANY_IMAGE_BYTES", threshold)
    server.script = lambda asked: time.sleep(0.2) or block()
    for number in range(3):
        lab.write(f"many/{number}.json", json.dumps(snapshot))
    lab.run("ai-review", "run", "--snapshot", "many", "--output-dir", "a")
    assert (len(server.calls), server.most_at_once == 1) == (3, is_alone)


def test_a_reports_images_are_compared_and_do_not_count_as_its_text(lab, report, monkeypatch):
    monkeypatch.setattr(limits, "REPLAY_TEXT_BYTES", 30_000)
    for folder, seed in (("a", 1), ("b", 1), ("c", 2)):
        noise = encoded(Image.frombytes("L", (200, 200), random.Random(seed).randbytes(40_000)))
        lab.write(f"{folder}/report.json", json.dumps(report | {"image_base64": base64.b64encode(noise).decode()}))
    found = [lab.json("ai-review", "diff", "a", other)["rows"][0] for other in "bc"]
    assert [[change["part"] for change in row["changes"]] for row in found] == [[], ["figures"]]
    lab.write("b/report.json", json.dumps(report | {"markdown": "long " * 9_000}))
    assert "without its images" in lab.refused("ai-review", "diff", "a", "b")


def test_a_report_of_tiny_values_is_refused(lab, report, monkeypatch):
    monkeypatch.setattr(limits, "REPLAY_VALUES", 1_000)
    lab.write("b/report.json", json.dumps(report | {"expected_images": [[]] * 1_000}))
    assert "limit of 1,000 JSON values" in lab.refused("ai-review", "diff", "a", "b")


def test_the_change_in_a_long_text_is_found_and_a_long_change_is_cut(lab, report):
    for folder, lines in (("a", "ab" * 5_000), ("b", "ab" * 2_000 + "X" + "ab" * 3_000), ("c", "c" * 1_002)):
        lab.write(f"{folder}/report.json", json.dumps(report | {"user_message": "\n".join(lines)}))
    [one], [all_of_it] = (lab.json("ai-review", "diff", "a", other)["rows"][0]["changes"] for other in "bc")
    assert one["lines"] == ["+ X"]
    assert (len(all_of_it["lines"]), all_of_it["lines"][-1]) == (2_002, "+ … and 2 more lines")
