"""`extra_body`, the advice that names it, and the entries of the starter config."""

import json
import re
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.core.errors import Refusal
from qverdict.models.thinking import how_to_think_less
from qverdict.records.model_config import ModelConfig
from qverdict.workspace.config import parse_config
from support.lab import Lab
from support.model_server import Raw, completion

ONE_CALL = ("--target", "0", "--questions", "status")


def configure(lab, line, **settings):
    lab.configure(**settings)
    lab.write("qverdict.toml", f"{lab.read('qverdict.toml')}{line}\n")


def test_extra_fields_are_sent_recorded_and_a_part_of_the_reuse_key(lab, server):
    def asked(line):
        configure(lab, line, revision="1")
        return lab.evaluate(*ONE_CALL)["totals"]["asked"]

    assert (asked(""), asked("extra_body = {}"), asked("extra_body = { top_p = 0.9, seed = 1 }")) == (1, 0, 1)
    assert (server.calls[-1].body["top_p"], server.calls[-1].body["max_tokens"]) == (0.9, 2048)
    assert asked("[models.extra_body]\nseed = 1\ntop_p = 0.9") == 0
    assert asked("extra_body = { top_p = 0.8, seed = 1 }") == 1
    runs = [run["id"] for run in lab.json("runs")]
    assert '"top_p":0.9' in lab.run("compare", runs[1], runs[0]).stdout


def test_a_batch_file_holds_the_very_request_that_would_be_sent(lab, server):
    configure(lab, "extra_body = { chat_template_kwargs = { enable_thinking = false } }")
    run = lab.evaluate(*ONE_CALL, "--plan-only")["id"]
    lab.run("batch", "export", run, "--out", "../requests.jsonl")
    lab.run("retry", run, "--yes")
    assert json.loads(lab.read("../requests.jsonl"))["body"] == server.calls[-1].body
    assert server.calls[-1].body["chat_template_kwargs"] == {"enable_thinking": False}


def test_the_line_that_turns_thinking_off_works_as_it_is_given(lab, server):
    def thinks_unless_told(asked):
        is_told = asked.body.get("chat_template_kwargs", {}).get("enable_thinking") is False
        return None if is_told else completion(None, "length", reasoning="Let me see")

    server.script = thinks_unless_told
    configure(lab, 'extra_body = { top_p = 0.9, stop = ["a\\"b"] }')
    (problem,) = lab.evaluate(*ONE_CALL, exit=1)["evaluations"][0]["problems"].values()
    configure(lab, re.search(r"`(extra_body = .*?)`", problem)[1])
    assert (lab.evaluate(*ONE_CALL)["totals"]["complete"], server.calls[-1].body["stop"]) == (1, ['a"b'])


@pytest.mark.parametrize(
    ("settings", "effort"),
    [
        ({"provider": "ollama", "model": "qwen3-vl"}, "none"),
        ({"provider": "anthropic", "model": "claude-opus-5"}, "none"),
        ({"provider": "anthropic", "model": "claude-opus-5-5"}, "low"),
        ({"provider": "anthropic", "model": "claude-fable-5"}, "low"),
        ({"provider": "anthropic", "model": "claude-haiku-5-5"}, "none"),
        ({"provider": "openai", "model": "gpt-5.5"}, "none"),
        ({"provider": "openai", "model": "gpt-6-luna"}, "none"),
        ({"provider": "openai", "model": "gpt-6.1-sol"}, "low"),
        ({"provider": "openai", "model": "gpt-6-astra"}, "low"),
        ({"base_url": "https://openrouter.ai/api/v1", "model": "google/gemini-3.1-pro-preview"}, "low"),
        ({"provider": "openai", "model": "gpt-5-mini"}, "minimal"),
        ({"provider": "openai", "model": "o4-mini"}, "low"),
        ({"base_url": "https://generativelanguage.googleapis.com/v1beta/openai", "model": "gemini-3.1-pro"}, "low"),
    ],
)
def test_each_service_is_given_its_own_line(settings, effort):
    settings = {"name": "m", "provider": "openai-compatible"} | settings
    assert f'`reasoning_effort = "{effort}"`' in how_to_think_less(ModelConfig(**settings))
    assert how_to_think_less(ModelConfig(**settings, reasoning_effort=effort)) is None


def test_a_field_that_the_server_rejects_stops_the_run_and_is_named(lab, server):
    configure(lab, "extra_body = { chat_template_kwargs = { enable_thinking = false } }", concurrency=1)
    server.script = lambda asked: Raw({"error": {"message": "Unknown parameter: 'chat_template_kwargs'."}}, 400)
    assert ("Change `extra_body`" in lab.evaluate(exit=1)["notes"][0], len(server.calls)) == (True, 1)


def test_an_option_that_ollama_rejects_as_a_fault_of_its_own_is_named_too(lab, server):
    configure(lab, 'extra_body = { options = { top_p = "0.9" } }', provider="ollama", concurrency=1)
    server.pages["/api/show"] = {}
    server.script = lambda asked: Raw({"error": 'option "top_p" must be of type float32'}, 500)
    assert ("Change `extra_body`" in lab.evaluate(exit=1)["notes"][0], len(server.calls)) == (True, 1)


@pytest.mark.parametrize(
    ("table", "provider", "cure"),
    [
        ("{ max_tokens = 9 }", "openai-compatible", "own `max_output_tokens`"),
        ("{ options = { num_ctx = 9 } }", "ollama", "own `context_window`"),
        ("{ top_p = 0.9 }", "ollama", "options = { top_p"),
        ("{ store = true }", "openai", "Remove it"),
        ("{ auth = { api_key = 'SecretValue' } }", "openai", "api_key_env"),
        ("{ top_p = nan }", "openai", "finite number"),
        ("{ since = [2026-01-01] }", "openai", "must be text"),
        ("'{\"top_p\": 1}'", "openai", "must be a table"),
    ],
)
def test_what_would_be_ignored_leak_or_upset_a_check_is_refused(lab, table, provider, cure):
    configure(lab, f"extra_body = {table}", provider=provider)
    message = lab.refused("runs")
    assert ("qverdict.toml" in message, cure in message, "SecretValue" in message) == (True, True, False)


_TEXT = st.text(st.characters(exclude_categories=["Cs", "Cc"]), max_size=4)
_VALUES = st.recursive(
    st.booleans() | st.integers(-(2**64), 2**64) | st.floats(allow_nan=False, allow_infinity=False) | _TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_TEXT, inner, max_size=2),
    max_leaves=4,
)


@given(st.dictionaries(_TEXT, _VALUES, max_size=2))
def test_the_advised_line_keeps_any_fields_and_is_read_back_or_refused_by_name(fields):
    advice = how_to_think_less(ModelConfig(name="m", provider="openai-compatible", extra_body=fields))
    line = advice[advice.index("`") + 1 : advice.rindex("`")]
    expected = fields | {"chat_template_kwargs": {"enable_thinking": False}}
    assert tomllib.loads(line) == {"extra_body": expected}
    try:
        found = parse_config(f'[[models]]\nname = "m"\nprovider = "openai"\nmodel = "m"\n{line}').model(None).extra_body
    except Refusal as refusal:
        found = "extra_body" in str(refusal) and expected
    assert found == expected


def test_every_starter_entry_is_ready_once_its_marks_are_removed(tmp_path):
    Lab(tmp_path).run("init", "new")
    text = Lab(tmp_path / "new").read("qverdict.toml")
    assert parse_config(text).models == []
    models = parse_config(re.sub(r"^# (?=\[\[|\w+ = )", "", text, flags=re.MULTILINE)).models
    assert {model.provider for model in models} == {"openai-compatible", "openai", "anthropic", "ollama"}
    assert all(model.allow_remote and model.api_key_env for model in models if model.base_url.startswith("https"))
    assert how_to_think_less(next(model for model in models if model.name == "ising-1")) is None
