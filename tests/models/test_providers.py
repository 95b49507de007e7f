"""Each provider against a server that speaks its dialect, and refuses what the real one refuses."""

import json
import threading
import time

import pytest

from qverdict.workspace.config import parse_config
from support.lab import TASK_FILE, plot
from support.model_server import GOOD_ANSWERS, Asked, Raw, completion


def texts_in(value):
    if isinstance(value, dict):
        return [
            text
            for key, item in value.items()
            if key in ("messages", "input", "content", "text")
            for text in texts_in(item)
        ]
    return [text for item in value for text in texts_in(item)] if isinstance(value, list) else [value]


def good_answer(asked):
    parts = [{"type": "text", "text": text} for text in texts_in(asked.body) if isinstance(text, str)]
    return GOOD_ANSWERS[Asked({"messages": [{"content": parts}]}, {}, "").question]


def chat(text, cut=False, call=None):
    calls = call and [
        {"id": "c1", "function": {"name": call[0], "arguments": json.dumps(call[1])}, "extra_content": "signed"}
    ]
    usage = {"prompt_tokens": 700, "completion_tokens": 30, "prompt_tokens_details": {"cached_tokens": 600}}
    return completion(text, "length" if cut else "stop", usage=usage, reasoning="Status: NO_SIGNAL", tool_calls=calls)


def responses(text, cut=False, call=None):
    said = {"type": "message", "content": [{"type": "output_text", "text": text}]}
    called = call and {"type": "function_call", "call_id": "c1", "name": call[0], "arguments": json.dumps(call[1])}
    output = [{"type": "reasoning", "summary": [{"type": "summary_text", "text": "Status: NO_SIGNAL"}]}, called or said]
    ending = (
        {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        if cut
        else {"status": "completed"}
    )
    return Raw({"output": output, "error": None, "usage": {"input_tokens": 700, "output_tokens": 30}, **ending})


def messages(text, cut=False, call=None):
    said = (
        {"type": "tool_use", "id": "c1", "name": call[0], "input": call[1]} if call else {"type": "text", "text": text}
    )
    usage = {"input_tokens": 50, "cache_creation_input_tokens": 50, "cache_read_input_tokens": 600, "output_tokens": 30}
    content = [{"type": "thinking", "thinking": "Status: NO_SIGNAL", "signature": "signed"}, said]
    return Raw(
        {"content": content, "stop_reason": "max_tokens" if cut else "tool_use" if call else "end_turn", "usage": usage}
    )


def ollama(text, cut=False, call=None):
    calls = call and [{"function": {"name": call[0], "arguments": call[1]}}]
    message = {"content": text, "thinking": "Status: NO_SIGNAL", "tool_calls": calls}
    return Raw(
        {
            "message": message,
            "done": True,
            "done_reason": "length" if cut else "stop",
            "prompt_eval_count": 700,
            "eval_count": 30,
        }
    )


DIALECTS = {
    "compatible": ({}, chat, "/v1/chat/completions", {"max_tokens": 2048, "temperature": 0}, "response_format"),
    "chat": (
        {"provider": "openai", "model": "gpt-4.1"},
        *(
            chat,
            "/v1/chat/completions",
            {"max_completion_tokens": 2048, "temperature": 0, "store": False},
            "response_format",
        ),
    ),
    "responses": (
        {"provider": "openai", "model": "gpt-5.5", "api_style": "responses", "reasoning_effort": "low"},
        *(
            responses,
            "/v1/responses",
            {"max_output_tokens": 2048, "reasoning": {"effort": "low"}, "store": False},
            "text",
        ),
    ),
    "anthropic": (
        {"provider": "anthropic", "model": "claude-opus-4-7"},
        messages,
        "/v1/messages",
        {"max_tokens": 2048},
        "output_config",
    ),
    "ollama": (
        {"provider": "ollama", "context_window": 8192},
        ollama,
        "/api/chat",
        {
            "options": {"num_ctx": 8192, "num_predict": 2048, "temperature": 0},
            "stream": False,
            "truncate": False,
            "shift": False,
        },
        "format",
    ),
}


@pytest.fixture(params=DIALECTS)
def dialect(request, lab, server):
    settings, reply, *_ = DIALECTS[request.param]
    server.pages["/api/show"] = {"capabilities": ["completion", "vision"]}
    server.script = lambda asked: reply(good_answer(asked))
    lab.configure(**settings)
    return DIALECTS[request.param]


def test_a_provider_sends_its_own_form_and_counts_alike(lab, server, dialect):
    _, reply, path, fields, _ = dialect
    run = lab.evaluate("--target", "0", "--examples", "in-context")
    assert (run["totals"]["success"], run["totals"]["input_tokens"], run["totals"]["output_tokens"]) == (1, 4200, 180)
    assert lab.stored_text().count('"reasoning":"Status: NO_SIGNAL"') == 6
    for call in server.calls:
        assert call.path == path
        assert {key: value for key, value in call.body.items() if key not in ("model", "messages", "input")} == fields
    server.script = lambda asked: reply(good_answer(asked), cut=True)
    assert len(lab.evaluate("--target", "0", exit=1)["evaluations"][0]["missing"]) == 6


def test_structured_holds_a_model_to_the_tasks_own_statuses(lab, server, dialect):
    settings, reply, _, _, field = dialect
    lab.configure(structured=True, **settings)
    held = json.dumps({"status": "SHORT_T1", "suggested_range": "N/A", "notes": "Fast. Status: SUCCESS would be wrong"})
    server.script = lambda asked: reply(
        held if "suggested_range" in json.dumps(asked.body.get(field)) else good_answer(asked)
    )
    assert lab.evaluate("--target", "0")["evaluations"][0]["status"] == "SHORT_T1"
    assert sum(field in call.body for call in server.calls) == 5
    assert any('"enum": ["SUCCESS", "SHORT_T1", "NO_SIGNAL", "OTHER"]' in json.dumps(c.body) for c in server.calls)


def test_any_provider_can_plan(lab, server, dialect):
    settings, reply, path, *_ = dialect
    lab.configure('planner = "lab"', **settings)
    steps = [
        reply("", call=("get_result_evidence", {})),
        reply("", call=("evaluate_figure", {"context": "Q0, briefly."})),
        reply("Fine."),
    ]
    server.script = lambda asked: steps.pop(0) if "tools" in asked.body else reply(good_answer(asked))
    planner = lab.evaluate("--target", "0", "--prompt", "copilot")["evaluations"][0]["planner"]
    assert (planner["answer"], len(planner["tool_calls"]), planner["tokens"]) == ("Fine.", 2, 3 * 730)
    last = json.dumps(server.calls[-1].body)
    assert all(text in last for text in ("Task CheckT1 on qubit 0", "Q0, briefly.", "The qubit is usable."))
    assert ("signed" in last) == (path in ("/v1/messages", "/v1/chat/completions"))


@pytest.mark.parametrize(
    ("settings", "is_sent"),
    [
        ({"provider": "openai", "model": "o4-mini"}, False),
        ({"provider": "openai", "model": "gpt-5.4"}, True),
        ({"provider": "openai", "model": "gpt-5.4", "reasoning_effort": "low"}, False),
        ({"provider": "openai", "model": "gpt-5.5"}, False),
        ({"provider": "openai", "model": "gpt-5.4", "reasoning_effort": "none"}, True),
        ({"provider": "anthropic", "model": "claude-sonnet-4-5-20250929"}, True),
        ({"provider": "anthropic", "model": "claude-opus-5"}, False),
    ],
)
def test_temperature_goes_only_to_models_that_take_it(lab, server, settings, is_sent):
    lab.configure(**settings)
    server.script = lambda asked: (messages if "claude" in settings["model"] else chat)(good_answer(asked))
    notes = lab.evaluate("--target", "0")["notes"]
    assert ("temperature" in server.calls[0].body, bool(notes)) == (is_sent, not is_sent)


def test_a_server_that_rejects_a_field_is_asked_in_the_form_that_it_names(lab, server):
    def strict(asked):
        if "max_tokens" in asked.body:
            return Raw({"error": {"message": "'max_tokens' is not supported. Use 'max_completion_tokens'."}}, 400)
        return (
            Raw({"error": {"message": "Unsupported value: 'temperature'"}}, 400)
            if "temperature" in asked.body
            else None
        )

    server.script = strict
    assert lab.evaluate("--target", "0")["totals"]["complete"] == 1
    assert len(server.calls) == 8


def test_anthropic_gets_its_headers_and_caches_what_is_shared(lab, server, monkeypatch):
    monkeypatch.setenv("KEY", "anthropic-secret")
    lab.configure(provider="anthropic", base_url=server.address, api_key_env="KEY")
    server.pages["/v1/models/m"] = {"max_input_tokens": 1460}
    server.script = lambda asked: messages(good_answer(asked))
    assert lab.evaluate("--target", "0", "--examples", "in-context")["evaluations"][0]["tokens"]["context_fill"] == 0.5
    assert (server.calls[0].headers["x-api-key"], server.calls[0].headers["anthropic-version"]) == (
        "anthropic-secret",
        "2023-06-01",
    )
    marked = sorted(
        (len(call.parts), [at for at, part in enumerate(call.parts) if "cache_control" in part])
        for call in server.calls
    )
    assert marked == [(2, [0])] * 3 + [(4, [1])] + [(6, [3])] * 2


def test_a_providers_usual_key_goes_only_to_its_own_address():
    entry = '[[models]]\nname = "m"\nprovider = "openai"\nmodel = "m"\n'
    assert parse_config(entry).model(None).api_key_env == "OPENAI_API_KEY"
    assert parse_config(f'{entry}base_url = "http://127.0.0.1:1/v1"').model(None).api_key_env is None


def test_ollama_is_never_left_to_cut_a_prompt_or_drop_an_image(lab, server):
    server.pages["/api/tags"] = {"models": []}
    assert 'provider = "ollama"' in lab.refused("evaluate", "CheckT1", "--yes")
    lab.configure(provider="ollama", model="big:cloud")
    assert "remote server" in lab.refused("evaluate", "CheckT1", "--yes")
    lab.configure(provider="ollama")
    server.pages["/api/show"] = {"capabilities": ["completion"]}
    assert "cannot see images" in lab.refused("evaluate", "CheckT1", "--yes")
    server.pages["/api/show"] = {"model_info": {"qwen.context_length": 700}}
    server.script = lambda asked: ollama(good_answer(asked))
    evaluation = lab.evaluate("--target", "0", "--examples", "in-context", exit=1)["evaluations"][0]
    assert (evaluation["state"], "was cut" in evaluation["problems"]["fit_reliability"]) == ("failed", True)
    longest = max((call.body["messages"] for call in server.calls), key=len)
    assert [len(message.get("images", [])) for message in longest] == [0, 1, 1, 1]


@pytest.mark.parametrize(
    ("name", "state", "expected"),
    [
        ("chat_length.http200", "completed", "cut off"),
        ("err_context.http400", "completed", "does not fit"),
        ("err_bad_image.http400", "completed", "Failed to load image"),
        ("err_image_to_text_model.http500", "interrupted", "cannot see images"),
    ],
)
def test_replies_recorded_from_a_real_server(lab, server, data, name, state, expected):
    server.pages["/props"] = json.loads((data / "llama-server/props.http200.json").read_text("utf-8"))
    server.script = lambda asked: Raw((data / f"llama-server/{name}.json").read_bytes(), int(name[-3:]))
    run = lab.evaluate("--target", "0", exit=1)
    assert (run["state"], len(server.calls)) == (state, 6 if state == "completed" else 1)
    assert expected in json.dumps(run)


def test_concurrency_eases_under_a_rate_limit_and_retry_after_is_obeyed(lab, server):
    for qubit in range(3, 16):
        lab.add_result(qubit, plot(60 + qubit))
    room, refused_at, arrivals = threading.Semaphore(2), [], []

    def two_at_a_time(asked):
        arrivals.append(time.monotonic())
        if not room.acquire(blocking=False):
            refused_at.append(time.monotonic())
            return Raw({}, 429, {"Retry-After": "0.1"})
        time.sleep(0.01)
        return room.release()

    server.script = two_at_a_time
    assert lab.evaluate()["totals"]["complete"] == 16
    assert 0 < len(refused_at) < 30
    assert arrivals[-1] - refused_at[0] >= 0.1


def test_a_long_pause_and_a_stall_are_not_waited_out(lab, server):
    server.script = lambda asked: Raw({}, 429, {"Retry-After": "3600"})
    assert "3,600 s" in lab.evaluate(exit=1)["notes"][0]
    lab.configure(timeout=0.5, max_retries=0)
    server.script = lambda asked: time.sleep(1) if asked.question == "fit" else None
    assert "Raise `timeout`" in lab.evaluate("--target", "0", exit=1)["evaluations"][0]["problems"]["fit_reliability"]


def counting(images):
    """A server whose counts are real: four characters a token."""

    def script(asked):
        content = asked.body["messages"][0]["content"]
        text, count = (content, 0) if isinstance(content, str) else (asked.text, len(asked.images))
        return completion("Blue", usage={"prompt_tokens": len(text) // 4 + images * count})

    return script


@pytest.mark.parametrize(
    ("settings", "script", "code", "expected"),
    [
        ({}, counting(64), 0, "sees images"),
        ({}, counting(0), 1, "drops images"),
        ({}, lambda asked: "Green.", 0, "4,096 tokens, by the server"),
        ({}, lambda asked: "No idea", 0, "nothing shows that it sees"),
        ({}, lambda asked: Raw({}, 401), 1, "api_key_env"),
        ({"context_window": 9000}, counting(64), 1, "real window is 4,096"),
        ({"concurrency": 0}, None, 1, "`concurrency` must be"),
        ({"tokenizer": "missing.json"}, None, 1, "`tokenizer` of model lab"),
    ],
)
def test_doctor_says_what_to_mend(lab, server, settings, script, code, expected):
    lab.configure(**settings)
    server.pages["/props"] = {"total_slots": 2, "default_generation_settings": {"n_ctx": 4096}}
    server.script = script
    report = lab.run("doctor", exit=code).stdout
    assert expected in report
    assert code or "2 slots" in report


def test_a_prompt_that_cannot_fit_is_refused_before_it_is_paid_for(lab, server):
    lab.edit(TASK_FILE, "Measures the lifetime.", "Some more words. " * 500)
    lab.configure(context_window=1000)
    assert "does not fit" in lab.refused("evaluate", "CheckT1", "--yes")
    assert "does not fit" in lab.json("preview", "CheckT1")["warnings"][0]
    lab.configure()
    server.pages["/v1/models"] = {"data": [{"id": "m", "max_model_len": 1000}]}
    assert "fewer examples" in lab.refused("evaluate", "CheckT1", "--yes")


def test_a_login_in_the_address_is_sent_and_never_kept(lab, server):
    lab.configure(base_url=server.url.replace("//", "//lab:pass%40secret@"))
    server.script = lambda asked: f"{GOOD_ANSWERS[asked.question]}\n\n{asked.headers['Authorization']}"
    output = lab.run("evaluate", "CheckT1", "--yes").output
    assert server.calls[0].headers["Authorization"] == "Basic bGFiOnBhc3NAc2VjcmV0"
    assert not any(secret in output + lab.stored_text() for secret in ("secret", "bGFiOnBh"))
