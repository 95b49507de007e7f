"""A reply that is not whole, or is not to the whole prompt, is never an answer. One that is whole always is."""

import os
import re

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from support.lab import TASK_FILE
from support.model_server import GOOD_ANSWERS, Raw, completion
from support.review_lab import block

RESPONSES = {"provider": "openai", "api_style": "responses"}
PART = "Status: SUCCESS\nSuggested range: N/A\nNotes: The dec"


def chat(text, **choice):
    return Raw({"choices": [{"message": {"content": text}, **choice}]})


def message(text, **fields):
    return {"type": "message", "content": [{"type": "output_text", "text": text}], **fields}


NOT_WHOLE = {
    "error": ({}, chat(PART, finish_reason="error")),
    "an unknown word": ({}, chat(PART, finish_reason="insufficient_system_resource")),
    "null": ({}, chat(PART, finish_reason=None)),
    "no word and a loose end": ({}, chat("Status: SUCCESS\nSuggested ra")),
    "an error in the choice": ({}, chat(PART, finish_reason="stop", error={"code": 502})),
    "the service behind": ({}, chat(PART, finish_reason="stop", native_finish_reason="MAX_TOKENS")),
    "stop at the limit": ({"max_output_tokens": 20}, completion(PART)),
    "a tool call": ({}, completion(PART, "tool_calls", tool_calls=[{"function": {"name": "zoom"}}])),
    "an incomplete message": (RESPONSES, Raw({"output": [message(PART, status="incomplete")]})),
    "steered": (RESPONSES, Raw({"output": [message(PART)], "incomplete_details": {"reason": "steered"}})),
    "only commentary": (RESPONSES, Raw({"output": [message(PART, phase="commentary")]})),
    "paused": (
        {"provider": "anthropic"},
        Raw({"content": [{"type": "text", "text": PART}], "stop_reason": "pause_turn"}),
    ),
    "unloaded": ({"provider": "ollama"}, Raw({"message": {"content": PART}, "done_reason": "unload"})),
}


@pytest.mark.parametrize(("settings", "reply"), NOT_WHOLE.values(), ids=NOT_WHOLE)
def test_a_part_of_a_reply_is_missing_and_is_asked_again(lab, server, settings, reply):
    lab.configure(revision="1", **settings)
    server.pages["/api/show"] = {}
    server.script = lambda asked: reply
    assert len(lab.evaluate("--target", "0", exit=1)["evaluations"][0]["missing"]) == 6
    assert lab.evaluate("--target", "0", exit=1)["totals"]["reused"] == 0
    assert len(server.calls) == 12


@pytest.mark.parametrize("choice", [{}, *({"finish_reason": word} for word in (None, "eos_token", "STOP"))])
def test_a_whole_reply_is_read_whatever_its_server_calls_the_end(lab, server, choice):
    server.script = lambda asked: chat(GOOD_ANSWERS[asked.question], **choice)
    assert lab.evaluate("--target", "0")["totals"]["complete"] == 1


def test_a_broken_reply_passes_no_review_and_counts_against_no_program(lab, server):
    server.script = lambda asked: completion(block(), "error")
    note = lab.json("ai-review", "note", "r0")["notes"][0]
    assert (note["decision"], "broke off" in note["problem"]) == ("REVIEW", True)
    lab.write("tasks.yaml", "tasks:\n- {id: t, ask: Do nothing., reference: 'qubit q;', intents: [{state: {0: 1}}]}\n")
    server.script = lambda asked: completion("```qasm\nqubit q;\n```", "error")
    report = lab.json("programs", "run", "--model", "lab", "--tasks", "tasks.yaml", "--out", "report.json", exit=1)
    assert (report["totals"]["solved"], report["totals"]["unfinished"]) == (0, 1)


def test_commentary_is_set_apart_from_the_answer(lab, server):
    lab.configure(**RESPONSES)
    answer = 'Status: NO_SIGNAL\nClassification: Apparatus issue\nAssessment: No fit\n\n{"t1": 1}'
    server.script = lambda asked: Raw({"output": [message("Status: SUCCESS", phase="commentary"), message(answer)]})
    evaluation = lab.json("evaluate", "CheckT1", "--yes", "--target", "0")["evaluations"][0]
    assert (evaluation["status"], evaluation["significance"]) == ("NO_SIGNAL", answer)
    assert lab.stored_text().count('"reasoning":"Status: SUCCESS"') == 6


class Counting:
    """Counts four characters a token and 256 an image. It may leave out a cached start, and cut to a window."""

    def __init__(self, *, has_cache=False, window=None, image=256, least=1):
        self.has_cache, self.window, self.image, self.least, self.seen = has_cache, window, image, least, [""]

    def __call__(self, asked):
        prompt = ""
        for content in (turn["content"] for turn in asked.body["messages"]):
            parts = [{"text": content}] if isinstance(content, str) else content
            prompt += "".join(part.get("text", "####" * self.image) for part in parts)
        cached = max(len(os.path.commonprefix([prompt, seen])) for seen in self.seen) if self.has_cache else 0  # noqa: RUF071
        self.seen.append(prompt)
        count = min(max(self.least, (len(prompt) - cached) // 4), self.window or len(prompt))
        is_review = asked.body["messages"][0]["role"] == "system"
        text = "Blue" if "colour" in prompt else block() if is_review else GOOD_ANSWERS[asked.question]
        return completion(text, usage={"prompt_tokens": count})


def lengthen(lab, characters):
    lab.edit(TASK_FILE, "Measures the lifetime.", "Some more words. " * (characters // 17))


@pytest.mark.parametrize(("least", "has_vocabulary"), [(1, False), (300, False), (1, True)])
def test_a_server_that_counts_only_uncached_tokens_is_read_every_time(lab, server, least, has_vocabulary):
    if has_vocabulary:
        tokenizer = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
        tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        lab.write("words.json", tokenizer.to_str())
    # One at a time, or a cached reply may overtake the one whose count explains it, and cost a recount.
    lab.configure(concurrency=1, **({"tokenizer": "words.json"} if has_vocabulary else {}))
    lengthen(lab, 7000)
    server.script = Counting(has_cache=True, least=least)
    first = lab.evaluate("--target", "0", "--repeats", "2")
    assert first["evaluations"][0]["warnings"] == []
    assert has_vocabulary or len(server.calls) == 12
    assert lab.evaluate("--target", "0")["totals"]["complete"] == 1
    for _ in range(2):
        assert lab.json("ai-review", "note", "r0", "--fresh")["notes"][0]["decision"] == "PASS"
        assert "sees images" in lab.run("doctor").stdout


@pytest.mark.parametrize("spare", [0, 1])
def test_the_call_that_checks_a_low_count_is_within_max_calls(lab, server, spare):
    lab.configure(concurrency=1)
    lengthen(lab, 34_000)
    lab.commit()
    with lab.branch():
        lab.edit(TASK_FILE, "check the drive", "check the readout")
    server.script = Counting(window=2050)
    trial = ("try", "draft", "--yes", "--target", "0", "--max-calls")
    planned = int(re.search(r"would take (\d+) calls", lab.refused(*trial, 1))[1])
    said = lab.run(*trial, planned + spare, exit=1)
    if spare:
        assert len(server.calls) == planned + 1
    else:
        assert len(server.calls) <= planned
        assert "Raise --max-calls" in said.stdout + said.stderr


def test_cached_tokens_that_are_told_apart_are_added(lab, server):
    lengthen(lab, 7000)
    usage = {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 2000}}
    server.script = lambda asked: completion(GOOD_ANSWERS[asked.question], usage=usage)
    assert (lab.evaluate("--target", "0")["totals"]["input_tokens"], len(server.calls)) == (6 * 2100, 6)


@pytest.mark.parametrize(("characters", "window"), [(34_000, 2050), (14_000, 2048), (7000, 200)])
def test_a_cut_prompt_is_missing_until_the_window_is_larger(lab, server, characters, window):
    lengthen(lab, characters)
    server.script = Counting(window=window)
    run = lab.evaluate("--target", "0", exit=1)
    assert (run["totals"]["prompts_cut"], run["advice"].startswith("Once the window is larger")) == (5, True)
    assert "cut the prompt" in lab.json("ai-review", "note", "r0")["notes"][0]["problem"]
    server.take()
    server.script = Counting()
    assert (lab.json("retry", "latest", "--yes")["totals"]["complete"], len(server.calls)) == (1, 5)


@pytest.mark.parametrize("refuses", [False, True])
def test_a_trial_whose_prompts_were_cut_opens_with_that(lab, server, refuses):
    with lab.branch():
        lengthen(lab, 34_000)
    cutting, overflow = Counting(window=2048), Raw({"error": {"type": "exceed_context_size_error"}}, 400)
    server.script = lambda asked: overflow if refuses and len(asked.text) > 9000 else cutting(asked)
    said = lab.run("try", "draft", "--yes", "--target", "0", exit=1).stdout
    assert said.strip().startswith("Not tested. The server cut, or had no room for, 5 prompts of B")
    assert not any(words in said for words in ("decision changed", "retry"))
    server.script = Counting()
    lab.run("try", "draft", "--yes", "--target", "0")


def test_a_count_with_no_room_for_the_image_is_flagged_and_doctor_names_the_cause(lab, server):
    server.script = Counting(image=0)
    assert "too few tokens to hold an image" in lab.evaluate("--target", "0")["evaluations"][0]["warnings"][0]
    assert "drops images" in lab.run("doctor", exit=1).stdout
    server.script = Counting(image=64)
    assert lab.evaluate("--target", "0")["evaluations"][0]["warnings"] == []
    server.script = lambda asked: completion(block(), usage={"prompt_tokens": 12})
    assert "too few tokens to hold an image" in lab.run("ai-review", "note", "r0").stdout
