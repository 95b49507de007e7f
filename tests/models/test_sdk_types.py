"""Every form of request, against the types in each service's own SDK. The replies are held to them too."""

import json
from pkgutil import resolve_name

import ollama
import pytest

from qverdict.models.caller import Caller
from qverdict.models.exchange import Image, Request, Tool, Turn
from qverdict.records.model_config import ModelConfig
from support.lab import plot
from support.model_server import Raw
from support.sdk_types import misfits

# By name, since importing them takes every worker seconds.
CHAT_TYPES = (
    "openai.types.chat:ChatCompletion",
    "openai.types.chat.completion_create_params:CompletionCreateParamsNonStreaming",
)
RESPONSE_TYPES = (
    "openai.types.responses:Response",
    "openai.types.responses.response_create_params:ResponseCreateParamsNonStreaming",
)
MESSAGE_TYPES = ("anthropic.types:Message", "anthropic.types.message_create_params:MessageCreateParamsNonStreaming")
SCHEMA = {"type": "object", "properties": {"context": {"type": "string"}}, "required": ["context"]}
ARGUMENTS = {"context": "Q0"}
CHAT = {
    "id": "1",
    "object": "chat.completion",
    "created": 1,
    "model": "m",
    "choices": [
        {
            "index": 0,
            "finish_reason": "tool_calls",
            "message": {
                "role": "assistant",
                "content": None,
                "tool_calls": [
                    {"id": "c1", "type": "function", "function": {"name": "look", "arguments": json.dumps(ARGUMENTS)}}
                ],
            },
        }
    ],
}
RESPONSE = {
    "id": "1",
    "object": "response",
    "created_at": 1,
    "model": "m",
    "status": "completed",
    "parallel_tool_calls": True,
    "tool_choice": "auto",
    "tools": [],
    "output": [
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed", "status": None},
        {
            "type": "message",
            "id": "msg_1",
            "role": "assistant",
            "status": "completed",
            "phase": "commentary",
            "content": [{"type": "output_text", "text": "I will look.", "annotations": []}],
        },
        {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "look", "arguments": json.dumps(ARGUMENTS)},
    ],
}
MESSAGE = {
    "id": "1",
    "type": "message",
    "role": "assistant",
    "model": "m",
    "stop_reason": "tool_use",
    "usage": {"input_tokens": 700, "output_tokens": 30},
    "content": [
        {"type": "thinking", "thinking": "Look first.", "signature": "sealed"},
        {"type": "tool_use", "id": "c1", "name": "look", "input": ARGUMENTS},
    ],
}
OLLAMA = {
    "model": "m",
    "done": True,
    "done_reason": "stop",
    "message": {
        "role": "assistant",
        "content": "",
        "tool_calls": [{"function": {"name": "look", "arguments": ARGUMENTS}}],
    },
}
EFFORTS = [None, "none", "low"]


def requests_to(server, tmp_path, reply, **settings):
    """Figures between texts, with a schema; then two turns of a tool loop."""
    server.pages["/api/show"] = {}
    server.script = lambda asked: Raw(reply)
    model = Caller(ModelConfig(name="m", base_url=server.url, **settings), tmp_path)
    model.connect()
    figure, tools = Image("a.png", plot(9)), [Tool("look", "Looks.", SCHEMA)]
    model.ask(Request([Turn("user", ["Before.", figure, "Between.", figure])], system="Judge.", schema=SCHEMA))
    turns = [Turn("user", ["Plan."])]
    first = model.ask(Request(turns, system="Plan.", tools=tools))
    turns += [
        Turn("assistant", [first.text], first.tool_calls, first.echo),
        Turn("tool", ["A decay."], first.tool_calls),
    ]
    model.ask(Request(turns, system="Plan.", tools=tools))
    model.close()
    return [call.body for call in server.take()]


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize(
    ("settings", "reply", "reply_type", "request_type"),
    [
        ({"provider": "openai-compatible", "model": "m"}, CHAT, *CHAT_TYPES),
        ({"provider": "openai", "model": "gpt-5.4"}, CHAT, *CHAT_TYPES),
        (
            {"provider": "openai", "model": "gpt-5.4", "api_style": "responses"},
            *(RESPONSE, *RESPONSE_TYPES),
        ),
        ({"provider": "anthropic", "model": "claude-opus-5"}, MESSAGE, *MESSAGE_TYPES),
    ],
    ids=["compatible", "chat", "responses", "anthropic"],
)
def test_requests_have_the_sdks_types(server, tmp_path, settings, reply, reply_type, request_type, effort):
    resolve_name(reply_type).model_validate(reply)
    bodies = requests_to(server, tmp_path, reply, reasoning_effort=effort, **settings)
    assert [misfits(body, resolve_name(request_type)) for body in bodies] == [[], [], []]
    assert ("sealed" in json.dumps(bodies[-1])) == (reply is not CHAT)
    spoilt = bodies[0] | {"max_token": 1, "model": 5}
    assert misfits(spoilt, resolve_name(request_type))[1:] == ["request.max_token is unknown"]


def test_reasoning_goes_back_in_its_place_unless_it_is_only_an_id_that_was_never_stored(server, tmp_path):
    settings = {"provider": "openai", "model": "gpt-5.5", "api_style": "responses"}
    items = requests_to(server, tmp_path, RESPONSE, **settings)[-1]["input"][1:]
    assert [item["type"] for item in items] == ["reasoning", "message", "function_call", "function_call_output"]
    assert items[1]["phase"] == "commentary"
    bare = RESPONSE | {"output": [{"type": "reasoning", "id": "rs_1", "summary": []}, RESPONSE["output"][2]]}
    assert not any("id" in item for item in requests_to(server, tmp_path, bare, **settings)[-1]["input"])


def test_openrouter_gets_its_reasoning_back_with_the_call(server, tmp_path):
    (choice,) = CHAT["choices"]
    details = [{"type": "reasoning.encrypted", "id": "c1", "data": "sealed"}]
    reply = CHAT | {"choices": [choice | {"message": choice["message"] | {"reasoning_details": details}}]}
    said = requests_to(server, tmp_path, reply, provider="openai-compatible", model="m")[-1]["messages"][-2]
    assert (said["reasoning_details"], said["tool_calls"]) == (details, choice["message"]["tool_calls"])


@pytest.mark.parametrize("effort", EFFORTS)
def test_requests_to_ollama_have_its_clients_types(server, tmp_path, effort):
    ollama.ChatResponse.model_validate(OLLAMA)
    extra = {"options": {"top_p": 0.9}}
    for body in requests_to(
        server, tmp_path, OLLAMA, provider="ollama", model="m", reasoning_effort=effort, extra_body=extra
    ):
        # The server has these two switches, and its Python client does not.
        assert body.keys() - ollama._types.ChatRequest.model_fields.keys() == {"truncate", "shift"}
        ollama._types.ChatRequest.model_validate(body)
        assert ollama.Options(**body["options"]).model_dump(exclude_none=True) == body["options"]
        assert body["options"].keys() == {"num_ctx", "num_predict", "temperature", "top_p"}
        for message in body["messages"]:
            images = [{"value": image} for image in message.get("images", [])]
            assert message.keys() <= ollama.Message.model_fields.keys()
            ollama.Message.model_validate(message | {"images": images})
