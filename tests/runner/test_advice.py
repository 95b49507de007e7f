"""A stopped or unfinished run says why. Each test follows the advice that it gets."""

import pytest

from support.lab import TASK_FILE
from support.model_server import GOOD_ANSWERS, Raw, completion
from support.planner import planning
from support.review_lab import block


def needing(tokens, question="status"):
    def script(asked):
        is_cut = asked.question == question and asked.body["max_tokens"] < tokens
        return completion("Status: SUCC", "length") if is_cut else None

    return script


def error(message, status=400, **fields):
    return Raw({"error": {"message": message, **fields}}, status)


def test_retry_takes_a_raised_limit_and_the_record_says_so(lab, server):
    lab.configure(max_output_tokens=512, revision="1")
    server.script = needing(1000)
    assert "Raise `max_output_tokens` from 512" in lab.run("evaluate", "CheckT1", "--yes", exit=1).stdout
    server.take()
    lab.configure(max_output_tokens=4096, revision="1", temperature=1)
    assert (
        "3 to ask (3: missing, and now with `max_output_tokens` at 4096)" in lab.run("retry", "latest", "--yes").stderr
    )
    assert [(c.question, c.body["max_tokens"], c.body["temperature"]) for c in server.take()] == [
        ("status", 4096, 0)
    ] * 3
    assert "3 answers with `max_output_tokens` at 4096, where the run's own is 512" in lab.run("show", "latest").stdout
    lab.run("verify")

    # Each answer is reused for the request that it was really given to.
    lab.configure(max_output_tokens=4096, revision="1")
    assert lab.evaluate()["totals"]["reused"] == 3
    lab.configure(max_output_tokens=512, revision="1")
    assert lab.evaluate(exit=1)["totals"]["reused"] == 15


def test_verify_finds_an_answer_that_hides_its_raised_limit(lab, server):
    lab.configure(max_output_tokens=512)
    server.script = needing(1000)
    lab.evaluate("--target", "0", exit=1)
    lab.configure(max_output_tokens=4096)
    lab.run("retry", "latest", "--yes")
    path = next(path for path in lab.root.glob("runs/*/*/*/attempts/*") if ":4096," in path.read_text())
    lab.edit(path, ":4096,", ":null,")
    assert "not to the prompts" in lab.run("verify", exit=1).output


def test_a_limit_that_was_raised_too_far_can_be_lowered_again(lab, server):
    lab.configure(max_output_tokens=512)
    server.script = lambda a: error("max_tokens is too large") if a.body["max_tokens"] > 9000 else needing(1000)(a)
    lab.evaluate("--target", "0", exit=1)
    lab.configure(max_output_tokens=99999)
    run = lab.json("retry", "latest", "--yes", exit=1)
    assert (run["state"], "`max_output_tokens`" in run["notes"][0], "retry" in run["advice"]) == (
        "interrupted",
        True,
        True,
    )
    lab.configure(max_output_tokens=4096)
    lab.run("retry", "latest", "--yes")


def test_a_trial_names_why_answers_are_missing_and_both_sides_can_be_finished(lab, server):
    lab.configure(max_output_tokens=512)
    lab.commit()
    with lab.branch():
        lab.edit(TASK_FILE, "ends early", "ends very early")
    server.script = needing(1000)
    (comparison,) = lab.json("try", "draft", "--yes", exit=1)
    lab.configure(max_output_tokens=1000)
    for side, note in zip("ab", comparison["notes"], strict=True):
        assert all(words in note for words in ("Raise `max_output_tokens`", f"`qverdict retry {comparison[side]}`"))
        lab.run("retry", comparison[side], "--yes")
    assert lab.json("compare", comparison["a"], comparison["b"])["incomplete"] == {"a": 0, "b": 0}


def test_retry_gives_ollama_a_raised_window(lab, server):
    def ollama(asked):
        window = asked.body["options"]["num_ctx"]
        text = 'Status: SUCCESS\nClassification: Expected\nAssessment: Reliable\n\n{"t1": 1}'
        return Raw({"message": {"content": text}, "done_reason": "stop", "prompt_eval_count": min(window, 3000)})

    lab.configure(provider="ollama", context_window=2000)
    server.pages["/api/show"], server.script = {}, ollama
    assert "Raise `context_window`" in lab.run("evaluate", "CheckT1", "--yes", "--target", "0", exit=1).stdout
    lab.configure(provider="ollama", context_window=8000)
    assert lab.json("retry", "latest", "--yes")["prompt"]["context_window"] == 8000
    lab.run("verify")


def test_a_planner_and_its_judge_both_take_a_raised_limit(lab, server):
    def script(asked):
        if "tools" not in asked.body:
            return needing(2000)(asked)
        return completion("I will", "length") if asked.body["max_tokens"] < 1000 else planning(asked)

    server.script = script
    lab.configure('planner = "lab"', max_output_tokens=512)
    said = lab.run("evaluate", "CheckT1", "--yes", "--target", "0", "--prompt", "copilot", exit=1).stdout
    assert "6 answers missing: the planner's reply was cut off. Raise its `max_output_tokens`" in said
    for limit, missing in ((1000, 1), (2000, 0)):
        lab.configure('planner = "lab"', max_output_tokens=limit)
        assert lab.json("retry", "latest", "--yes", exit=missing)["totals"]["unfinished"] == missing
    lab.run("verify")


def test_a_review_names_the_limit_that_is_in_force(lab, server):
    server.script = lambda asked: completion(block(), "length" if asked.body["max_tokens"] < 1000 else "stop")
    lab.configure("[ai_review]\nmax_output_tokens = 512")
    assert "under [ai_review]" in lab.json("ai-review", "note", "r0")["notes"][0]["problem"]
    said = lab.json("ai-review", "note", "r0", "--max-output-tokens", "9")["notes"][0]["problem"]
    assert "Raise --max-output-tokens from 9" in said
    lab.configure("[ai_review]\nmax_output_tokens = 1000")
    assert lab.json("ai-review", "note", "r0")["notes"][0]["decision"] == "PASS"
    server.script = lambda asked: error("temperature must be at most 1")
    assert "set by --temperature" in lab.run("ai-review", "note", "r0", "--temperature", "2", exit=1).stderr


@pytest.mark.parametrize(
    ("setting", "value", "reply"),
    [
        ("temperature", 1.5, error("temperature: range: 0..1")),
        ("temperature", 1.5, error("Unsupported value: 'temperature' must be between 0 and 1")),
        ("temperature", 1.5, error("A temperature of 1.5 is not supported.")),
        ("temperature", 1.5, error("Expected a value <= 1.", param="temperature")),
        ("temperature", 1.5, error("temperature must be in [0, 1]", 500)),
        ("temperature", 1.5, Raw({"detail": [{"loc": ["body", "temperature"], "input": {"max_tokens": 9}}]}, 422)),
        ("max_output_tokens", 9000, error("'max_tokens' is too large: 9000. The maximum context length is 8192.")),
        ("reasoning_effort", "max", error("Invalid value: 'max'.", param="reasoning_effort")),
        ("structured", True, error("response_format of type json_schema is unavailable")),
        ("model", "typo", error("typo is not a valid model ID")),
        ("model", "typo", error("no such thing", 404)),
    ],
)
def test_a_rejected_setting_stops_the_run_at_once_and_is_named(lab, server, setting, value, reply):
    lab.configure(concurrency=1, **{setting: value})
    server.script = lambda asked: reply
    said = lab.run("evaluate", "CheckT1", "--yes", exit=1).stdout
    assert len(server.calls) == 1
    assert all(words in said for words in (f"`{setting}` of model lab", "HTTP", "interrupted", "start a new run"))
    assert not any(words in said for words in ("takes no temperature", "qverdict retry"))


@pytest.mark.parametrize(
    "command", [("ai-review", "note", "--chip", "chip"), ("programs", "run", "--model", "lab", "--out", "report.json")]
)
def test_a_rejected_setting_stops_reviews_and_programs_too(lab, server, command):
    lab.configure(concurrency=1, reasoning_effort="max")
    server.script = lambda asked: error("reasoning_effort must be low or high")
    assert "Change `reasoning_effort`" in lab.run(*command, exit=1 if "note" in command else 2).stderr
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    "message",
    [
        "Unsupported value: 'temperature' does not support 0 with this model. Only the default (1) value is supported.",
        "`temperature` may only be set to 1 when thinking is enabled.",
        "`temperature` is deprecated for this model.",
    ],
)
def test_a_model_that_takes_no_temperature_is_sent_none(lab, server, message):
    server.script = lambda asked: error(message) if "temperature" in asked.body else None
    assert "takes no temperature" in lab.evaluate("--target", "0")["notes"][0]


def test_a_run_that_is_stopped_in_a_later_repeat_says_so(lab, server):
    lab.configure(concurrency=1)
    server.script = lambda asked: Raw({}, 401) if len(server.calls) >= 7 else None
    run = lab.evaluate("--target", "0", "--repeats", "3", exit=1)
    assert (run["state"], run["totals"]["unfinished"], "refused the key" in run["notes"][0]) == (
        "interrupted",
        12,
        True,
    )
    server.script = lambda asked: completion(GOOD_ANSWERS["fit"], "length") if asked.question == "fit" else None
    assert "2 answers missing: the reply was cut off" in lab.run("retry", "latest", "--yes", exit=1).stdout
    server.script = lambda asked: Raw({}, 402)
    run = lab.json("retry", "latest", "--yes", exit=1)
    assert (run["state"], "no credit" in run["notes"][0]) == ("interrupted", True)
    server.script = lambda asked: None
    run = lab.json("retry", "latest", "--yes")
    assert (run["state"], run["notes"]) == ("completed", [])


def test_a_trial_that_was_stopped_opens_with_that(lab, server):
    with lab.branch():
        lab.edit(TASK_FILE, "ends early", "ends very early")
    server.script = lambda asked: Raw({}, 401)
    assert lab.json("try", "draft", "--yes", exit=1)[0]["headline"].startswith(
        "Not tested. Unfinished: A and B stopped early."
    )
