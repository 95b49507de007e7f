"""Runs that are finished through batch files, with no server."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.core.errors import Refusal
from qverdict.models.batch_files import read_results
from qverdict.models.exchange import CallFailed
from support.nights import Nights


def planned(lab, *more):
    return lab.evaluate("--plan-only", *more)["id"]


def exported(lab, run, name="requests.jsonl", *more):
    files = lab.json("batch", "export", run, "--out", lab.root.parent / name, *more)["files"]
    return [json.loads(line) for file in files for line in lab.read(file).splitlines()]


def results_of(lab, requests):
    """As the scripted model would answer, without its server."""
    replies = [lab.server.respond("POST", request["url"], {}, request["body"]) for request in requests]
    lab.server.take()
    return [
        {
            "custom_id": request["custom_id"],
            "response": {"status_code": reply.status, "body": reply.body},
            "error": None,
        }
        for request, reply in zip(requests, replies, strict=True)
    ]


def saved(lab, results, name="results.jsonl", ending="\n"):
    lab.write(f"../{name}", "".join(json.dumps(result) + ending for result in results))
    return lab.root.parent / name


def test_a_batch_asks_and_gives_what_a_live_run_does(lab, server):
    live = lab.evaluate()
    sent = sorted(json.dumps(call.body, sort_keys=True) for call in server.take())
    run = planned(lab)
    requests = exported(lab, run)
    assert sorted(json.dumps(request["body"], sort_keys=True) for request in requests) == sent
    assert {(request["method"], request["url"]) for request in requests} == {("POST", "/v1/chat/completions")}

    results = results_of(lab, requests)
    results[0]["response"] = results[0]["response"]["body"]
    results += results[:5]
    random.Random(1).shuffle(results)
    file = saved(lab, results, ending="\r\n\r\n")
    lab.write(file, "\ufeff" + lab.read(file))
    assert lab.json("batch", "import", run, file)["recorded"] == 18
    shown = lab.json("show", run)
    assert (shown["state"], shown["evaluations"], server.calls) == ("completed", live["evaluations"], [])
    assert shown["totals"]["seconds"] == 0 < live["totals"]["seconds"]

    head = lab.git("rev-parse", "HEAD")
    assert lab.json("batch", "import", run, file)["already_had"] == 18
    assert (lab.git("rev-parse", "HEAD"), exported(lab, run, "none.jsonl")) == (head, [])
    lab.run("verify")


def test_planning_and_exporting_need_neither_a_server_nor_a_key(lab):
    lab.configure(base_url="http://127.0.0.1:9/v1", api_key_env="LAB_API_KEY", provider="openai", api_style="responses")
    assert {request["url"] for request in exported(lab, planned(lab))} == {"/v1/responses"}


def test_what_failed_or_was_cut_short_is_exported_again_and_foreign_lines_are_named(lab):
    other, run = planned(lab), planned(lab)
    requests = exported(lab, run)
    results = results_of(lab, requests)
    results[0] |= {"response": None, "error": {"code": "batch_expired", "message": "Out of time."}}
    results[1]["response"] = {"status_code": 400, "body": {"error": {"message": "Bad image."}}}
    results[2]["response"]["body"]["choices"][0]["finish_reason"] = "length"
    results[3]["custom_id"] = results[3]["custom_id"][:-12] + "0" * 12
    foreign = results_of(lab, exported(lab, other, "other.jsonl"))[:1]
    file = saved(lab, foreign + results)
    lab.write(file, lab.read(file)[:-40])
    said = lab.run("batch", "import", run, file, exit=1).stderr
    for words in ("Out of time.", "HTTP 400: Bad image.", "cut off", ":19: is cut short", "Still to ask: 5 requests"):
        assert words in said
    assert all(line["custom_id"] in said for line in (foreign[0], results[3]))
    assert lab.json("batch", "import", run, file, exit=1)["recorded"] == 0

    again = exported(lab, run, "again.jsonl")
    assert again == [*requests[:4], requests[-1]]
    lab.run("batch", "import", run, file, saved(lab, results_of(lab, again), "second.jsonl"), exit=1)
    assert lab.json("show", run)["state"] == "completed"
    assert f"batch import {other}" in lab.refused("batch", "import", run, saved(lab, foreign))
    assert "holds requests" in lab.refused("batch", "import", run, lab.root.parent / "requests.jsonl")


def test_files_are_split_at_their_size_and_never_replaced(lab):
    run = planned(lab)
    whole = exported(lab, run)
    assert exported(lab, run, "part.jsonl", "--megabytes", "0.01") == whole
    sizes = [path.stat().st_size for path in lab.root.parent.glob("part-*.jsonl")]
    assert (len(sizes) > 2, max(sizes) <= 10_000) == (True, True)
    assert "already exists" in lab.refused("batch", "export", run, "--out", "../requests.jsonl")
    assert "part-1.jsonl already exists" in lab.refused("batch", "export", run, "--out", "../part.jsonl")
    assert "no size" in lab.refused("batch", "export", run, "--out", "x.jsonl", "--megabytes", "nan")
    assert "Raise --megabytes" in lab.refused("batch", "export", run, "--out", "x.jsonl", "--megabytes", "0.001")
    lab.evaluate("--plan-only", "--model", "baseline")
    assert "Batch files are for" in lab.refused("batch", "export", "latest", "--out", "x.jsonl")


def test_stored_answers_are_not_exported(lab):
    lab.configure(revision="r1")
    lab.evaluate("--questions", "status")
    run = planned(lab)
    requests = exported(lab, run)
    lab.run("batch", "import", run, saved(lab, results_of(lab, requests)))
    assert (len(requests), exported(lab, planned(lab), "none.jsonl")) == (15, [])
    assert [run["state"] for run in lab.json("runs")] == ["completed"] * 3


@pytest.mark.parametrize(("side", "exit"), [("shared", 0), ("draft", 1)])
def test_a_trial_takes_two_batches(lab, side, exit):
    nights = Nights.of(lab, nights=1)
    getattr(nights, side)["n1-q4"] = "SUCCESS"
    with lab.branch():
        nights.edit()
    (outcome,) = lab.json("try", "draft", "--plan-only", "--yes")
    assert (outcome["gate"]["passes"], lab.server.calls) == (False, [])
    first = exported(lab, outcome["b"])
    assert lab.json("batch", "import", outcome["b"], saved(lab, results_of(lab, first)), exit=1)["owed"] == 6
    second = exported(lab, outcome["a"], "second.jsonl")
    done = lab.json("batch", "import", outcome["a"], saved(lab, results_of(lab, second)), exit=exit)
    (comparison,) = done["comparisons"]
    assert (len(first), len(second), done["owed"]) == (32, 6, 0)
    assert (comparison["fixed"], comparison["broke"]) == (1 - exit, exit)


anything = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["body", "error", "message", "status_code"]), inner, max_size=3)
    ),
)


@given(st.lists(st.fixed_dictionaries({"custom_id": anything, "response": anything, "error": anything}), max_size=3))
def test_any_line_is_a_result_or_is_named(tmp_path_factory, lines):
    file, problems = tmp_path_factory.getbasetemp() / "any.jsonl", []
    file.write_text("\n".join(map(json.dumps, lines)))
    try:
        results = list(read_results(file, problems))
    except Refusal:
        pytest.fail("only a file of requests is refused")
    assert len(results) + len(problems) == len(lines)
    for result in results:
        try:
            assert isinstance(result.completion(), dict)
        except CallFailed as failure:
            assert len(str(failure)) < 500  # noqa: PT017


def test_results_of_some_megabytes_are_read_though_the_last_line_ends_inside_a_character(tmp_path):
    line = json.dumps({"custom_id": "a", "response": {"body": "μ" * 1000}}, ensure_ascii=False).encode() + b"\n"
    (path := tmp_path / "results.jsonl").write_bytes(line * 1500 + line[: line.index("μ".encode()) + 1])
    problems = []
    assert len(list(read_results(path, problems))) == 1500
    assert problems == [f"{path}:1501: is cut short, or is no result with a `custom_id`."]
    path.write_text(line.decode(), "utf-16")
    with pytest.raises(Refusal, match="is UTF-16"):
        list(read_results(path, problems))


def test_a_run_has_no_score_until_it_is_asked(lab):
    run = planned(lab)
    lab.run("site", "build")
    assert "Status right" not in lab.run("show", run).stdout
    assert "Nothing has been asked yet, so there is no score" in lab.read(f"_site/runs/{run}.html")
    assert "Status right" in lab.run("retry", run, "--yes").stdout
