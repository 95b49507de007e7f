import socket

import pytest

from qverdict.core.errors import Refusal
from qverdict.models.remote import check_is_allowed
from qverdict.records.model_config import ModelConfig
from support.lab import TASK, plot
from support.model_server import Raw


def model_at(host, **settings):
    return ModelConfig(name="m", provider="openai-compatible", base_url=f"http://{host}/v1", **settings)


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]", "10.1.2.3", "172.31.0.1", "192.168.1.9:80", "[fd00::1]"])
def test_the_guard_allows_this_machine_and_private_networks(host):
    assert check_is_allowed(model_at(host))


@pytest.mark.parametrize(
    "host", ["203.0.113.5", "172.32.0.1", "[2001:db8::1]", "[::ffff:203.0.113.5]", "127.0.0.1@203.0.113.5"]
)
def test_the_guard_refuses_other_addresses_unless_allowed(host):
    with pytest.raises(Refusal, match="--allow-remote"):
        check_is_allowed(model_at(host))
    assert not check_is_allowed(model_at(host, allow_remote=True))


def test_a_name_is_remote_if_any_of_its_addresses_is(lab, monkeypatch):
    found = [(0, 0, 0, "", (address, 0)) for address in ("10.0.0.1", "203.0.113.5")]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found)
    lab.configure(base_url="http://models.invalid/v1")
    assert "is remote" in lab.refused("evaluate", "CheckT1", "--yes")
    # A plan opens no connection, and its permission does not outlast the command.
    assert lab.evaluate("--allow-remote", "--plan-only")["state"] == "pending"
    assert "is remote" in lab.refused("retry", "latest", "--yes")


def test_a_redirect_is_never_followed(lab, server):
    server.script = lambda asked: Raw({}, 307, {"Location": f"{server.address}/elsewhere"})
    assert "redirects" in lab.evaluate(exit=1)["notes"][0]
    assert {call.path for call in server.calls} == {"/v1/chat/completions"}


def test_a_proxy_in_the_environment_does_not_get_lab_traffic(lab, server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", server.address)
    lab.evaluate()
    assert {call.path for call in server.calls} == {"/v1/chat/completions"}


def test_a_server_that_is_down_is_an_error_and_never_a_fallback(lab):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        lab.configure(base_url=f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
        assert "Start it, or mend `base_url`" in lab.refused("evaluate", "CheckT1", "--yes")


def test_a_server_without_vision_is_refused_before_any_call(lab, server):
    server.pages["/props"] = {"total_slots": 1, "modalities": {"vision": False}}
    assert "--mmproj" in lab.refused("evaluate", "CheckT1", "--yes")


@pytest.mark.parametrize("status", [408, 429, 500, 503])
def test_a_passing_failure_is_retried(lab, server, status):
    server.script = lambda asked: Raw({}, status, {"Retry-After": "0.01"}) if len(server.calls) < 3 else None
    assert lab.evaluate("--target", "0")["totals"]["complete"] == 1
    assert len(server.calls) == 8


def test_a_target_with_no_reply_at_all_has_failed(lab, server):
    server.script = lambda asked: Raw({}, 500, {"retry-after-ms": "1"}) if asked.images == [plot(5)] else None
    run = lab.evaluate(exit=1)
    assert (run["state"], [e["state"] for e in run["evaluations"]]) == ("completed", ["complete", "complete", "failed"])
    assert len(server.calls) == 12 + 6 * 4


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Raw({"error": {"message": "bad key"}}, 401), "api_key_env"),
        (Raw({"error": {"message": "no model"}}, 404), "`model`"),
        (Raw({"error": {"type": "insufficient_quota"}}, 429), "no credit"),
        (Raw({"error": {"message": "image input is not supported"}}, 500), "cannot see images"),
    ],
)
def test_what_no_retry_can_cure_stops_the_run_at_once(lab, server, reply, cause):
    lab.configure(concurrency=1)
    server.script = lambda asked: reply
    run = lab.evaluate(exit=1)
    assert (run["state"], len(server.calls)) == ("interrupted", 1)
    assert cause in run["notes"][0]


def test_a_key_reaches_the_server_and_nothing_else(lab, server, monkeypatch):
    lab.configure(api_key_env="LAB_KEY", base_url=f"{server.url}?key=query-secret-77")
    assert "LAB_KEY is not set" in lab.refused("evaluate", "CheckT1", "--yes")
    monkeypatch.setenv("LAB_KEY", "header-secret-42\n")

    def echo(asked):
        echoed = f"{asked.headers['Authorization']} {asked.path}"
        return Raw({"error": echoed}, 400) if asked.question == "fit" else echoed

    server.script = echo
    output = lab.run("evaluate", "CheckT1", "--yes", exit=1).output
    lab.run("site", "build")
    assert server.calls[0].headers["Authorization"] == "Bearer header-secret-42"
    assert server.calls[0].path.endswith("?key=query-secret-77")
    assert "-secret-" not in output + lab.stored_text() + lab.stored_text("_site") + lab.git("log")


def test_the_baseline_copies_the_nearest_example_and_invents_nothing(lab, server):
    run = lab.evaluate("--model", "baseline")
    assert [(e["status"], e["outcome"]) for e in run["evaluations"]] == [("SUCCESS", "expected")] * 2 + [
        ("SHORT_T1", "anomalous")
    ]
    assert all(e["parameters"] == {"t1": None} and e["state"] == "complete" for e in run["evaluations"])
    assert "2-short" in run["evaluations"][2]["reading"]
    assert "baseline" in run["notes"][0]
    assert not server.calls


def test_the_baseline_never_matches_a_figure_with_itself(lab):
    lab.add_result(2, plot(6, compress_level=0), label={"status": "SHORT_T1"})
    run = lab.evaluate("--model", "baseline")
    assert run["evaluations"][2]["status"] == "SUCCESS"
    assert (run["totals"]["labelled"], run["totals"]["excluded"]) == (2, 1)


def test_the_baseline_refuses_a_task_without_examples(lab):
    lab.git("rm", "-r", f"{TASK}/examples")
    assert "no labelled example" in lab.refused("evaluate", "CheckT1", "--yes", "--model", "baseline")
