import json
import threading

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from qverdict.core import limits
from qverdict.results.result_folders import result_folder
from support.lab import plot
from support.model_server import Raw
from support.qdash_server import CHIP, TOKEN, QDashServer

T1 = ("import", "qdash", "--chip", CHIP, "--task", "CheckT1")
FOLDER = f"task_results/{CHIP}/CheckT1"


@pytest.fixture
def qdash(monkeypatch):
    with QDashServer() as server:
        for name in ("PROJECT_ID", "CF_ACCESS_CLIENT_ID", "CF_ACCESS_CLIENT_SECRET"):
            monkeypatch.delenv(f"QDASH_{name}", raising=False)
        monkeypatch.setenv("QDASH_BASE_URL", f"{server.address}/api/")
        monkeypatch.setenv("QDASH_API_TOKEN", TOKEN)
        yield server


def states(imported):
    return {result["id"]: result["state"] for result in imported["results"]}


def leftovers(lab):
    return [path.name for path in lab.root.rglob("*.tmp")]


def test_latest_results_arrive_with_only_the_fields_we_use_and_can_be_evaluated(lab, qdash, monkeypatch):
    monkeypatch.setenv("QDASH_PROJECT_ID", "project-7")
    monkeypatch.setenv("QDASH_CF_ACCESS_CLIENT_ID", "access-id")
    monkeypatch.setenv("QDASH_CF_ACCESS_CLIENT_SECRET", "access-secret")
    qdash.add(4, day="2026-09-11")
    qdash.add(4, id="a", figures=[plot(5), plot(50, format="JPEG")], message=f"Logged in with {TOKEN}")
    qdash.add(5, id="b", status="failed", figures=[], input_parameters=None, output_parameters=None)
    qdash.add(6, id="c", status="running")
    head = lab.git("rev-parse", "HEAD")

    assert states(lab.json(*T1)) == {"a": "new", "b": "new", "c": "unfinished"}

    assert json.loads(lab.read(f"{FOLDER}/a/result.json")) == {
        "id": "a",
        "task": "CheckT1",
        "chip": CHIP,
        "target": "4",
        "figures": ["figure-1.png", "figure-2.jpg"],
        "judged_figure": "figure-1.png",
        "status": "completed",
        "finished_at": "2026-09-12T10:00:00+09:00",
        "message": "Logged in with [redacted]",
        "run_parameters": {"time_range": {"value": [0, 300, 51], "value_type": "np.linspace", "unit": "μs"}},
        "input_parameters": {"amplitude": 0.1, "unset": None},
        "output_parameters": {"t1": {"value": 61.2, "error": 0.4, "unit": "μs"}},
    }
    topology = yaml.safe_load(lab.read(f"task_results/{CHIP}/topology.yaml"))
    assert (topology["qubits"][1], topology["couplings"]) == ({"row": 0, "col": 1}, [[1, 0]])
    sent = {(h["X-Project-Id"], h["CF-Access-Client-Id"], h["CF-Access-Client-Secret"]) for _, _, h in qdash.asked}
    assert sent == {("project-7", "access-id", "access-secret")}
    assert lab.git("rev-parse", "HEAD") == head
    run = lab.evaluate("--chip", CHIP)
    assert ([e["result_id"] for e in run["evaluations"]], [s["target"] for s in run["skipped"]]) == (["a"], ["5"])
    assert lab.server.calls[0].images == [plot(50, format="JPEG"), plot(5)]


def test_a_day_named_results_and_couplings(lab, qdash):
    qdash.add(4, day="2026-09-10", id="oldest")
    qdash.add(4, day="2026-09-11", id="older")
    qdash.add(4, id="newest")
    qdash.add("0-1", task="CheckZX", id="forth")
    qdash.add("1-0", task="CheckZX", id="back")
    assert states(lab.json(*T1, "--date", "2026/9/11")) == {"older": "new"}
    named = lab.json(*T1, "--result", "oldest", "--result", "older", "--result", "oldest")
    assert states(named) == {"oldest": "new", "older": "present"}
    couplings = ("import", "qdash", "--chip", CHIP, "--task", "CheckZX")
    assert states(lab.json(*couplings, "--target", "Q1-Q0")) == {"back": "new"}
    assert [result["target"] for result in lab.json(*couplings)["results"]] == ["0-1", "1-0"]


def test_a_second_import_fetches_only_what_is_missing_and_keeps_labels(lab, qdash):
    qdash.add(0, id="a"), qdash.add(1, id="b")
    lab.run(*T1)
    for name in "ab":
        lab.edit(f"{FOLDER}/{name}/result.json", '"id":', '"label": {"status": "SHORT_T1"}, "id":')
    lab.write(f"task_results/{CHIP}/topology.yaml", "name: Mended by the lab\n")
    (lab.root / FOLDER / "a").rename(lab.root / FOLDER / "renamed")
    lab.commit()
    (lab.root / FOLDER / "b/figure-1.png").unlink()
    qdash.asked.clear()

    assert states(lab.json(*T1)) == {"a": "present", "b": "new"}
    assert sum(path.endswith("figure") for path, _, _ in qdash.asked) == 1
    assert lab.git("status", "--porcelain") == ""
    qdash.add(2, id="renamed")
    assert "holds another result" in lab.run(*T1, exit=1).stderr
    assert lab.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("figure", "cause"), [(None, "is missing on QDash"), (plot(9)[:-30], "is damaged"), (b"<html>", "is HTML")]
)
def test_a_bad_figure_is_named_and_leaves_no_half_result(lab, qdash, figure, cause):
    qdash.add(0, id="good")
    path = qdash.add(1, id="bad", figures=[plot(5), figure])["figure_path"][1]
    said = lab.run(*T1, exit=1).stderr
    assert f"Q01 (bad): the figure {path}" in said
    assert cause in said
    assert ([folder.name for folder in (lab.root / FOLDER).iterdir()], leftovers(lab)) == (["good"], [])
    qdash.figures[path] = plot(7)
    assert states(lab.json(*T1)) == {"good": "present", "bad": "new"}


def test_a_token_that_expires_midway_is_named_and_the_rest_can_be_fetched_later(lab, qdash):
    for qubit in range(40):
        qdash.add(qubit, id=f"r{qubit:02}")
    qdash.script = lambda path, query: query.get("path", "") > "/app/calib data/r09" and Raw({"detail": TOKEN}, 401)
    done = lab.run(*T1, exit=1)
    assert done.stderr.count("has expired") == 1
    assert TOKEN not in done.output + lab.stored_text(".")
    assert len(qdash.asked) < 30
    kept = list((lab.root / FOLDER).iterdir())
    assert all(len(list(folder.iterdir())) == 2 for folder in kept)
    assert not leftovers(lab)
    qdash.script = lambda path, query: None
    assert list(states(lab.json(*T1)).values()).count("new") == 40 - len(kept)


def test_figures_are_fetched_concurrently_and_a_busy_server_is_asked_again(lab, qdash):
    together, refused = threading.Barrier(8, timeout=20), set()

    def busy_at_first(path, query):
        if "path" in query and query["path"] not in refused:
            refused.add(query["path"])
            together.wait()
            return Raw(b"busy", 503, {"Retry-After": "0"})
        return None

    for qubit in range(8):
        qdash.add(qubit)
    qdash.script = busy_at_first
    assert set(states(lab.json(*T1)).values()) == {"new"}


def test_a_redirect_is_not_followed(lab, qdash):
    with QDashServer() as elsewhere:
        qdash.script = lambda path, query: Raw(b"", 307, {"Location": f"{elsewhere.address}/login?token={TOKEN}"})
        message = lab.refused(*T1)
    assert f"redirects to {elsewhere.address}/login." in message
    assert TOKEN not in message
    assert elsewhere.asked == []


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("API_TOKEN", "", "QDASH_API_TOKEN is not set"),
        ("API_TOKEN", "stale-secret", "wrong or has expired"),
        ("API_TOKEN", "line\nsecret", "holds characters"),
        ("BASE_URL", "", "QDASH_BASE_URL is not set"),
        ("BASE_URL", "127.0.0.1:5715", "must be an http"),
        ("BASE_URL", "http://me:secret@127.0.0.1", "no password"),
        ("BASE_URL", "{address}", "Set QDASH_BASE_URL to QDash's API"),
    ],
)
def test_a_wrong_setting_is_named_and_never_quoted(lab, qdash, monkeypatch, variable, value, cause):
    monkeypatch.setenv(f"QDASH_{variable}", value.format(address=qdash.address))
    message = lab.refused(*T1)
    assert cause in message
    assert "secret" not in message


def test_wrong_requests_and_wrong_replies_are_refused(lab, qdash, monkeypatch):
    qdash.add(4), qdash.add(4, task="CheckRabi", id="rabi")
    for arguments, cause in (
        (("--chip", "64q-b"), f"Did you mean {CHIP}?"),
        (("--chip", "../up"), "a chip's name holds"),
        (("--task", "CheckTl"), "Did you mean CheckT1?"),
        (("--date", "12/09/2026"), "year first"),
        (("--date", "20260101"), "no CheckT1 result of 64Q-a on 2026-01-01"),
        (("--result", ".."), "no result with this task id"),
        (("--result", "rabi"), "is of CheckRabi"),
        (("--target", "Q7"), "Choose from: Q04"),
    ):
        assert cause in lab.refused(*T1, *arguments)
    for reply, cause in ((Raw(b"<html>Sign in"), "other than JSON"), (Raw([1]), "unknown shape")):
        qdash.script = lambda path, query, reply=reply: reply
        assert cause in lab.refused(*T1)
    qdash.script = lambda path, query: None
    monkeypatch.setattr(limits, "QDASH_REPLY_BYTES", 200)
    assert "over the limit" in lab.refused(*T1)


def test_odd_ids_stay_inside_the_task_and_a_missing_topology_is_a_warning(lab, qdash):
    for qubit, id in enumerate(("../../up", "NUL", "nul", "A", "a")):
        qdash.add(qubit, id=id)
    qdash.topology_id = "unknown"
    assert "topology unknown was not imported" in lab.json(*T1)["warnings"][0]
    assert len({folder.name.lower() for folder in (lab.root / FOLDER).iterdir()}) == 5
    assert states(lab.json(*T1, "--result", "../../up")) == {"../../up": "present"}


@given(st.text(min_size=1), st.text(min_size=1))
def test_ids_get_folders_of_their_own_on_any_system(one, other):
    first, second = (result_folder("c", "T", id).removeprefix("task_results/c/T/") for id in (one, other))
    assert set(first) <= set("abcdefghijklmnopqrstuvwxyz0123456789_-")
    assert (first == second) == (one == other)


def test_the_test_server_and_our_requests_agree_with_qdashs_openapi(lab, qdash, data):
    qdash.add(4, id="a"), qdash.add("0-1")
    for arguments in ((), ("--date", "20260912"), ("--result", "a")):
        lab.run(*T1, *arguments)
    lab.refused(*T1, "--chip", "other"), lab.refused(*T1, "--task", "Other")
    api = json.loads((data / "qdash/openapi.json").read_text("utf-8"))
    assert len({route for route, _, _ in qdash.replies}) == 10
    for route, query, reply in qdash.replies:
        call = api["paths"][route]["get"]
        parameters = {p["name"]: p["required"] for p in call.get("parameters", []) if p["in"] == "query"}
        assert {name for name, is_required in parameters.items() if is_required} <= query.keys() <= parameters.keys()
        if isinstance(reply, dict):
            schema = call["responses"]["200"]["content"]["application/json"]["schema"]
            Draft202012Validator({**schema, "components": api["components"]}).validate(reply)
