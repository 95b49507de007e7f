import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.models.chat_templates import split_reasoning
from support.model_server import GOOD_ANSWERS
from support.review_lab import block

THINKING = [
    "<|channel>thought\n{thought}\n<channel|>{answer}",
    "{thought}<channel|>{answer}<turn|>",
    "<|turn>model\n<|channel>thought\n{thought}<channel|>{answer}<channel|>",
    "<|channel|>analysis<|message|>{thought}<|end|><|start|>assistant<|channel|>final<|message|>{answer}<|return|>",
    "analysis{thought}assistantfinal{answer}",
    "<seed:think>{thought}</seed:think>{answer}<seed:eos>",
    "◁think▷{thought}◁/think▷{answer}",
    "[THINK]{thought}[/THINK]{answer}</s>",
    "<unused94>thought\n{thought}<unused95>{answer}<end_of_turn>",
    "<|START_THINKING|>{thought}<|END_THINKING|><|START_RESPONSE|>{answer}<|END_RESPONSE|>",
    "<|begin_of_thought|>{thought}<|end_of_thought|><|begin_of_solution|>{answer}<|end_of_solution|>",
    "<think>{thought}</think><answer>{answer}</answer>",
    "Here is my thought process:\n{thought}\nHere is my response:\n{answer}",
    "Here are my reasoning steps:\n{thought}[BEGIN FINAL RESPONSE]{answer}[END FINAL RESPONSE]",
    "{answer}<|im_end|>\n<|im_start|>user\n{thought}",
]
STRAY = ["<|im_end|>", "<|eot_id|>", "<|endoftext|>", "<｜end▁of▁sentence｜>", "<end_of_utterance>", "<eos>", "<turn|>"]


@given(st.sampled_from(THINKING), st.sampled_from(list(GOOD_ANSWERS.values())), st.lists(st.sampled_from(STRAY)))
def test_the_answer_is_what_is_left_of_any_template(form, answer, tokens):
    text, thought = split_reasoning(form.format(thought="Status: NO_SIGNAL?", answer=answer + "".join(tokens)))
    assert (text.strip(), "NO_SIGNAL?" in thought) == (answer, True)
    assert split_reasoning(text) == (text, "")


@pytest.mark.parametrize("form", ["{}</think>", "{}<channel|>", "thought\n{}", "<s>{}</s>", "{}\n<think>"])
def test_a_tag_that_closes_nothing_costs_no_answer(form):
    assert split_reasoning(form.format("Status: NO_SIGNAL"))[0].strip() == "Status: NO_SIGNAL"


@pytest.mark.parametrize(
    "content",
    [
        "<|channel>thought\nStatus: SUCCESS",
        "<|channel>thought\nStatus: SUCCESS<channel|><turn|>",
        "<|channel|>analysis<|message|>Status: SUCCESS<|end|>",
        "Let me look.\nStatus: SUCCESS</think>",
        "Status: SUCCESS\n<think>Or is it",
    ],
)
def test_thinking_that_leads_to_nothing_is_no_answer(content):
    text, thought = split_reasoning(content)
    assert (text, "SUCCESS" in thought) == ("", True)


def test_physics_is_not_taken_for_a_token():
    text = "<|S21|> and <|alpha|> fall, <0|psi> and <1|H|1> stay; time <s>, T1 <20 μs, <s>old</s> new."
    assert split_reasoning(text) == (text, "")


def test_a_reply_made_of_tags_is_split_at_once():
    started = time.process_time()
    split_reasoning("</think>" * 100_000 + " x" * 500_000 + " ")
    assert time.process_time() - started < 5


def test_every_use_of_a_model_gets_the_answer_alone(lab, server):
    def gemma(answer):
        return THINKING[2].format(thought="Status: SHORT_T1\nDecision: FAIL\n```qasm\nqubit wrong;\n```", answer=answer)

    server.script = lambda asked: gemma(GOOD_ANSWERS[asked.question])
    evaluation = lab.evaluate("--target", "0")["evaluations"][0]
    assert (evaluation["status"], evaluation["significance"]) == ("SUCCESS", GOOD_ANSWERS["significance"])
    server.script = lambda asked: gemma(block())
    assert lab.json("ai-review", "note", "r0")["notes"][0]["decision"] == "PASS"
    lab.write("tasks.yaml", "tasks:\n- {id: t, ask: Do nothing., reference: 'qubit q;', intents: [{state: {0: 1}}]}\n")
    server.script = lambda asked: gemma("```qasm\nOPENQASM 3.0;\nqubit q;\n```")
    report = lab.json("programs", "run", "--model", "lab", "--tasks", "tasks.yaml", "--out", "report.json")
    assert report["totals"]["solved"] == 1
