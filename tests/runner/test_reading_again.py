"""Stored replies meet today's reader, whatever an earlier one made of them."""

import json

import pytest

from qverdict.records.abridging import fill_in
from qverdict.records.encoding import decode_record, encode_record
from qverdict.records.run import Attempt
from support.model_server import ModelServer
from support.planner import planning

DECLINED = {"problem": "the model declined"}


def as_stored_earlier(lab, question, reply, **outcome):
    """Gives each stored answer to a question the form in which an earlier version would have left it."""
    for path in lab.root.glob("runs/*/*/*/attempts/*.json"):
        attempt = json.loads(encode_record(fill_in(decode_record(path.read_bytes(), Attempt, path.name))))
        for answer in (answer for answer in attempt["answers"] if answer["question"] == question):
            del answer["value"]
            answer |= {"reply": {"served_model": "weights-1", **reply}, **outcome}
        path.write_text(json.dumps(attempt))
    lab.git("commit", "-a", "--amend", "--no-edit")


@pytest.mark.parametrize(
    "text", ["I'm sorry to say so.\nStatus: NO_SIGNAL", "<|channel>thought\nStatus: SUCCESS<channel|>Status: NO_SIGNAL"]
)
@pytest.mark.parametrize("prompt", ["fixed", "copilot"])
def test_retry_reads_a_stored_reply_again_with_no_server(lab, text, prompt):
    with ModelServer() as gone:
        gone.script = planning
        lab.configure('planner = "lab"', base_url=gone.url)
        lab.evaluate("--prompt", prompt)
    as_stored_earlier(lab, "calibration_diagnosis", {"text": text, "input_tokens": 500}, **DECLINED)
    done = lab.run("retry", "latest", "--yes", "--json")
    run = json.loads(done.stdout)
    assert "0 to ask, 3 reused" in done.stderr
    assert [evaluation["status"] for evaluation in run["evaluations"]] == ["NO_SIGNAL"] * 3
    assert (run["totals"]["asked"], run["totals"]["reused"], run["totals"]["input_tokens"]) == (18, 0, 9000)
    lab.run("verify")
    lab.run("site", "build")


def test_what_can_be_read_again_is_kept_though_the_rest_needs_a_server_that_is_down(lab):
    with ModelServer() as gone:
        gone.script = lambda asked: "?" if asked.question == "fit" else None
        lab.configure(base_url=gone.url)
        lab.evaluate("--target", "0", exit=1)
    as_stored_earlier(lab, "calibration_diagnosis", {"text": "The status is **NO_SIGNAL**."}, **DECLINED)
    done = lab.run("retry", "latest", "--yes", exit=1)
    assert "1 to ask" in done.stderr
    assert all(words in done.stdout for words in ("NO_SIGNAL", "cannot be reached"))
    assert "start a new one" in lab.refused("retry", "latest", "--yes")


def test_a_later_run_reuses_a_reply_that_can_be_read_now(lab, server):
    lab.configure(revision="1")
    lab.evaluate("--target", "0")
    as_stored_earlier(lab, "calibration_diagnosis", {"text": "Sorry. Status: NO_SIGNAL<turn|>"}, **DECLINED)
    assert (lab.evaluate("--target", "0")["evaluations"][0]["status"], len(server.calls)) == ("NO_SIGNAL", 6)


@pytest.mark.parametrize(
    "reply",
    [
        {"text": "<|channel>thought\nThe qubit may be fine."},
        {"text": "The qubit is fine.", "output_tokens": 2048},
        {"text": "The qubit is usable, but"},
        {"text": '```json\n{"verdict": "fine'},
    ],
)
def test_a_part_of_a_reply_that_was_stored_as_an_answer_is_not_reused(lab, server, reply):
    lab.configure(revision="1")
    lab.evaluate("--target", "0")
    as_stored_earlier(lab, "experimental_significance", reply, value=reply["text"])
    server.take()
    assert (
        "1 to ask (1: no readable earlier answer), 5 reused"
        in lab.run("evaluate", "CheckT1", "--yes", "--target", "0").stderr
    )
    assert [call.question for call in server.calls] == ["significance"]
