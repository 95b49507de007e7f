"""How hosted services ask for patience, refuse one request, and make a client wait for its answer."""

import pytest

from qverdict.models.connection import Connection, Throttle
from support.model_server import GOOD_ANSWERS, Raw, completion

ONE_CALL = ("--target", "0", "--questions", "status")


@pytest.fixture
def waits(monkeypatch):
    """The pauses that were taken. They take no time."""
    taken = []
    monkeypatch.setattr(Connection, "_is_closed_during", lambda _, seconds: taken.append(seconds))
    monkeypatch.setattr(Throttle, "ease", lambda *_: None)
    return taken


def gemini_limit(delay, quota="GenerateRequestsPerMinutePerProjectPerModel"):
    details = [
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota}]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
    ]
    message = "You exceeded your current quota, please check your plan and billing details."
    return Raw([{"error": {"code": 429, "message": message, "status": "RESOURCE_EXHAUSTED", "details": details}}], 429)


def openrouter_error(code, message, status=None, headers=None, **metadata):
    return Raw({"error": {"code": code, "message": message, "metadata": metadata}}, status or code, headers or {})


@pytest.mark.parametrize("status", [429, 503, 529])
def test_a_server_that_is_busy_for_a_minute_and_names_no_wait_is_waited_out(lab, server, waits, status):
    server.script = lambda asked: Raw({"error": {"message": "busy"}}, status) if sum(waits) < 65 else None
    assert lab.evaluate(*ONE_CALL)["totals"]["complete"] == 1
    assert 0.5 <= waits[0] < waits[1] < waits[2] < max(waits) <= 10


def test_one_that_stays_busy_stops_the_run_for_a_retry(lab, server, waits):
    lab.configure(concurrency=1)
    server.script = lambda asked: Raw({"error": {"message": "Loading model"}}, 503)
    run = lab.evaluate(exit=1)
    assert (run["state"], len(server.calls), "has been busy" in run["notes"][0]) == ("interrupted", 13, True)
    server.script = lambda asked: None
    assert lab.json("retry", "latest", "--yes")["totals"]["complete"] == 3


@pytest.mark.parametrize(
    ("refusal", "wait"),
    [
        (gemini_limit("37s"), 37),
        (gemini_limit("1.5s"), 1.5),
        (openrouter_error(402, "in_flight_budget_exhausted: credit balance is held", headers={"Retry-After": "9"}), 9),
    ],
)
def test_the_wait_that_a_service_names_is_taken(lab, server, waits, refusal, wait):
    server.script = lambda asked: None if waits else refusal
    assert (lab.evaluate(*ONE_CALL)["totals"]["complete"], waits) == (1, [wait])


@pytest.mark.parametrize(
    ("refusal", "state", "cause"),
    [
        (gemini_limit("41s", "GenerateRequestsPerDayPerProjectPerModel"), "interrupted", "today's quota"),
        (openrouter_error(402, "Insufficient credits"), "interrupted", "no credit"),
        (openrouter_error(402, "Insufficient credits", status=200), "interrupted", "no credit"),
        (
            openrouter_error(403, "Budget limit exceeded", limit_source="openrouter_key_limit"),
            "interrupted",
            "no credit",
        ),
        (openrouter_error(403, "Forbidden"), "interrupted", "api_key_env"),
        (openrouter_error(403, "Input was flagged", reasons=["x"], flagged_input="…"), "completed", "withheld"),
        (openrouter_error(403, "Request blocked: prompt injection patterns detected"), "completed", "withheld"),
        (openrouter_error(403, "SAFETY", error_type="content_policy_violation"), "completed", "withheld"),
        (
            openrouter_error(400, "Provider returned error", raw='{"error": {"message": "max_tokens is too large"}}'),
            "interrupted",
            "Change `max_output_tokens`",
        ),
        (Raw({"error": "the input length exceeds the context length"}, 400), "completed", "does not fit"),
        (Raw({"error": "the prompt is longer than the context length"}, 400), "completed", "does not fit"),
    ],
)
def test_a_refusal_stops_the_run_only_if_it_holds_for_every_request(lab, server, waits, refusal, state, cause):
    server.script = lambda asked: refusal if asked.about(1) else None
    run = lab.evaluate("--questions", "status", exit=1)
    assert (run["state"], cause in str(run), waits) == (state, True, [])


class Polled(dict):
    """The pages of a server whose one status page gives these replies in turn, and then the last for ever."""

    def __init__(self, *replies):
        super().__init__({"/v1/status/req-1": None})
        self.replies = list(replies)

    def __getitem__(self, _):
        return self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]


def test_an_answer_that_is_not_ready_is_polled_for_and_never_asked_for_twice(lab, server, waits):
    pending = Raw(b"", 202, {"NVCF-REQID": "req-1"})
    server.script = lambda asked: pending
    server.pages = Polled(pending, Raw({}, 502), Raw(b"{", claimed_length=9), completion(GOOD_ANSWERS["status"]))
    assert (lab.evaluate(*ONE_CALL)["totals"]["complete"], len(server.take()), len(waits)) == (1, 1, 4)

    lab.configure(timeout=0.5)
    server.pages = Polled(pending)
    assert ("Raise `timeout`" in str(lab.evaluate(*ONE_CALL, exit=1)), len(server.take())) == (True, 1)

    server.pages = {}
    assert "no longer knows" in str(lab.evaluate(*ONE_CALL, exit=1))
