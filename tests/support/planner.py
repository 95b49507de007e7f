"""A scripted planner for Copilot."""

import json

from support.model_server import completion


def calling(name, **arguments):
    return completion(None, tool_calls=[{"id": "c", "function": {"name": name, "arguments": json.dumps(arguments)}}])


def planning(asked):
    if "tools" not in asked.body:
        return None
    results = [message["content"] for message in asked.body["messages"] if message["role"] == "tool"]
    if not results:
        return calling("get_result_evidence")
    if "technical_description" in results[-1]:
        return "It is <b>fine</b>."
    return calling("evaluate_figure", context=f"In short: {results[0]}")
