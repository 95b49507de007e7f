import base64
import copy
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from qverdict.ai_review.review_prompt import build_review_prompt
from qverdict.ai_review.review_settings import ModelChoice, ReviewSettings, choose_review_model
from qverdict.ai_review.snapshot import parse_snapshot
from qverdict.core.errors import Refusal
from qverdict.workspace.checkout import Workspace
from support.lab import TASK_FILE, encoded, plot
from support.model_server import ModelServer, Raw
from support.review_lab import block, capture, stored_notes, system_of


def run(output="out", snapshot="snapshot.json"):
    return "ai-review", "run", "--snapshot", snapshot, "--output-dir", output


@pytest.fixture(autouse=True)
def passing(server):
    server.script = lambda _: block()


def test_production_and_replay_send_the_same_request_and_render_the_same_markdown(lab, server):
    fitted = {"t1": {"value": 55.123456789, "unit": "μs", "error": 2}, "r2": float("nan")}
    sweep = {"time": {"value": [2.0, 5.0, 51], "value_type": "np.logspace", "unit": "ns"}}
    folder = lab.add_result(
        0, plot(50), figures=["raw.png", "plot.png"], output_parameters=fitted, run_parameters=sweep
    )
    lab.write(f"{folder}/raw.png", encoded(Image.linear_gradient("L").convert("LA")))
    lab.add_result(0, plot(9), id="r", output_parameters={"t1": 44})
    lab.edit(TASK_FILE, "## Recovery", "## Related context\n\n- history(last_n=5)\n\n## Recovery")
    server.script = lambda _: block("PASS_WITH_NOTE", reason="A <b>small</b> *bump*.")
    lab.run("ai-review", "note", "r0")
    head = lab.git("rev-parse", "HEAD")
    snapshot = capture(lab)
    printed = lab.run(*run(), "--print-markdown").stdout
    lab.run(*run("rebuilt"), "--mode", "rebuild")

    production, frozen, rebuilt = server.calls
    assert production.body == frozen.body == rebuilt.body
    assert (len(production.images), "- t1 44" in system_of(production)) == (3, True)
    report = json.loads(lab.read("out/report.json"))
    assert stored_notes(lab)[0].markdown == lab.read("out/result.md") == printed == report["markdown"]
    assert json.loads(lab.read("out/context.json")) == report["context"] == snapshot["context"]
    assert (report["mode"], report["decision"], report["assessment"]) == ("frozen", "PASS_WITH_NOTE", "warning")
    assert lab.git("rev-parse", "HEAD") == head


def test_frozen_takes_todays_message_and_rebuild_todays_knowledge_or_a_drafts(lab, server):
    with lab.branch():
        lab.edit(TASK_FILE, "the lifetime", "the drafted lifetime")
    stored = capture(lab)["user_message"]
    lab.edit(TASK_FILE, "the lifetime", "the edited lifetime")
    lab.configure('[ai_review]\nmessage = "Be strict."')
    for options in ([], ["--use-snapshot-message"], ["--mode", "rebuild"], ["--mode", "rebuild", "--draft", "draft"]):
        lab.run(*run(), *options)
    frozen, as_stored, rebuilt, drafted = server.calls
    assert frozen.parts[-1]["text"].startswith("Be strict.")
    assert as_stored.parts[-1]["text"] == stored
    assert "Measures the lifetime" in system_of(frozen)
    assert "the edited lifetime" in system_of(rebuilt)
    assert "the drafted lifetime" in system_of(drafted)
    assert "--mode rebuild" in lab.refused(*run(), "--draft", "draft")


def test_overrides_need_no_edit_and_a_key_stays_with_its_server(lab, server, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "secret-key-1")
    lab.configure(api_key_env="LAB_KEY", base_url=f"{server.url}?token=secret-key-2")
    assert capture(lab, "snapshot.json", 0, "CheckT1", "--model-name", "big")["selected_model"]["name"] == "big"
    lab.run(*run(), "--model-name", "small", "--max-output-tokens", "77", "--temperature", "0.5")
    [call] = server.take()
    assert [call.body[key] for key in ("model", "max_tokens", "temperature")] == ["small", 77, 0.5]
    assert call.headers["Authorization"] == "Bearer secret-key-1"
    assert "secret-key" not in lab.read("snapshot.json") + lab.stored_text("out")
    assert "`temperature` must be" in lab.refused(*run(), "--temperature", "nan")
    assert "`provider` must be" in lab.refused(*run(), "--model-provider", "nobody")
    assert "--allow-remote" in lab.refused(*run(), "--base-url", "http://model.invalid/v1")
    assert "sk-pasted" not in lab.refused(*run(), "--api-key-env", "sk-pasted")

    with ModelServer() as other:
        other.script = server.script
        lab.run(*run(), "--base-url", other.url)
        lab.write("qverdict.toml", "")
        lab.run(*run(), "--base-url", other.url, "--model-name", "m")
    assert ["Authorization" in call.headers for call in other.calls] == [False, False]


def test_a_permission_stays_with_its_server(lab):
    lab.configure(allow_remote=True)
    config, elsewhere = Workspace(lab.root).config, "http://127.0.0.1:1/v1"
    choices = ({"model": "other"}, {"base_url": elsewhere}, {"base_url": elsewhere, "allow_remote": True})
    assert [choose_review_model(config, ReviewSettings(), ModelChoice(**c)).allow_remote for c in choices] == [
        True,
        False,
        True,
    ]


def test_a_snapshot_chooses_no_model_server_or_key(lab, server, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "secret-key-1")
    with ModelServer() as other:
        chosen = {"name": "theirs", "base_url": other.url, "api_key_env": "LAB_KEY", "allow_remote": True}
        lab.write("snapshot.json", json.dumps(capture(lab) | {"selected_model": chosen}))
        lab.run(*run())
    [call] = server.calls
    assert (other.calls, call.body["model"], "Authorization" in call.headers) == ([], "m", False)


def test_a_snapshot_from_qdash_replays_as_it_is(lab, server, data):
    path = data / "qdash/snapshot.json"
    snapshot = json.loads(path.read_bytes())
    server.script = lambda _: json.dumps({"summary": "Fine.", "assessment": "good", "explanation": block()})
    assert lab.json(*run(snapshot=path), "--use-snapshot-message")["snapshots"][0]["decision"] == "PASS"
    [call] = server.calls
    assert call.parts[-1]["text"] == snapshot["user_message"]
    assert len(call.images) == 2
    for text in (snapshot["context"]["task_knowledge_prompt"], "t1: 105.3 μs", "51 points log-spaced"):
        assert text in system_of(call)
    assert "it is gone, or was never in this workspace" in lab.refused(*run(snapshot=path), "--mode", "rebuild")


def test_a_broken_or_newer_snapshot_or_a_lost_result_is_named(lab):
    good = capture(lab)
    for content, message in (
        (json.dumps(good)[:200], "is not valid JSON"),
        (json.dumps(good).encode("utf-16"), "is not UTF-8"),
        ([], "holds no JSON object"),
        ({"id": "r0"}, "has no `snapshot_version`"),
        ({"snapshot_version": 2}, "was written by a newer qverdict (format 2"),
        (good | {"context": {"qid": 0}}, "context: `task_knowledge_prompt` is missing"),
        (good | {"image_base64": "abcde"}, "image_base64: is not base64"),
        (good | {"image_base64": base64.b64encode(plot(5)[:90]).decode()}, "image_base64: is damaged"),
        (good | {"expected_images": good["expected_images"] * 16}, "limit of 16 images"),
    ):
        lab.write("bad.json", content if isinstance(content, str | bytes) else json.dumps(content))
        refusal = lab.refused(*run(snapshot="bad.json"))
        assert refusal.startswith("Error: bad.json")
        assert message in refusal
    lab.git("rm", "-r", "task_results/chip/CheckT1/r0")
    assert "r0 is not in task_results/chip/CheckT1/: it is gone" in lab.refused(*run(), "--mode", "rebuild")
    lab.write("snapshot.json", "\ufeff" + lab.read("snapshot.json").replace("\n", "\r\n"))
    assert lab.run(*run()).stdout == "out\n"


def test_no_file_of_the_users_is_replaced(lab):
    capture(lab)
    capture(lab)
    names = ("--task-name", "CheckT1", "--chip-id", "chip", "--task-id", "r1")
    for output in ("qverdict.toml", "snapshot.json"):
        assert "no snapshot of this result" in lab.refused(
            "ai-review", "capture", *names, "--qid", 1, "--output", output
        )
    assert "not of qid 2" in lab.refused("ai-review", "capture", *names, "--qid", 2, "--output", "new.json")
    lab.write("mine/result.md", "My notes")
    lab.write("out/keep.txt", "Mine")
    assert "result.md exists, and is not from a replay" in lab.refused(*run("mine"))
    assert "is a file" in lab.refused(*run("qverdict.toml/out"))
    lab.run(*run())
    assert (lab.read("mine/result.md"), lab.read("out/keep.txt")) == ("My notes", "Mine")


def test_a_failed_call_leaves_no_earlier_answer_in_its_place(lab, server):
    capture(lab)
    lab.run(*run())
    server.script = lambda _: Raw({"error": "bad key"}, 401)
    assert "No review of snapshot.json: the server refused the key" in lab.run(*run(), exit=1).stderr
    assert list((lab.root / "out").iterdir()) == []


def test_a_guard_decides_a_replay_too(lab, server):
    lab.add_result(0, plot(9), task="CheckQubitSpectroscopy", output_parameters={"f01_frequency": None})
    capture(lab, task="CheckQubitSpectroscopy")
    assert "`NO_SIGNAL`" in lab.run(*run(), "--print-markdown").stdout
    assert server.calls == []


def test_two_replays_of_a_folder_differ_in_decisions_text_and_context(lab, server):
    for qubit, name in enumerate(("good", "noisy", "more/short")):
        capture(lab, f"cases/{name}.json", qubit)
    lab.run(*run("a", "cases"))
    assert {row["difference"] for row in lab.json("ai-review", "diff", "a", "a")["rows"]} == {"same"}

    lab.edit(TASK_FILE, "ends early", "ends within 20 μs")
    lab.write("cases/new.json", lab.read("cases/good.json"))
    answers = {"on qubit 1 ": block(reason="Rather noisy."), "on qubit 2 ": block("FAIL")}
    server.script = lambda call: next((a for mark, a in answers.items() if mark in system_of(call)), block())
    lab.run(*run("b", "cases"), "--mode", "rebuild")
    rows = lab.json("ai-review", "diff", "a", "b")["rows"]
    assert [(row["name"], row["difference"], row["decision_b"]) for row in rows] == [
        ("good", "inputs", "PASS"),
        ("more/short", "decision", "FAIL"),
        ("new", "only_b", "PASS"),
        ("noisy", "text", "PASS"),
    ]
    text = lab.run("ai-review", "diff", "a", "b").stdout
    assert "+ - Primary reason: Rather noisy." in text
    assert text.count("ends within 20 μs") == 1
    assert "changed in 1 of 3 snapshots" in text
    assert "holds no report.json" in lab.refused("ai-review", "diff", "a", "cases")

    lab.write("cases/zz.json", "{")
    assert "zz.json" in lab.refused(*run("c", "cases"))


def test_any_value_anywhere_in_a_snapshot_is_refused_or_makes_a_prompt(lab):
    good = capture(lab)
    keys = st.sampled_from(["value", "unit", "error", "value_type", "output_parameters", "0-1", "t1"])
    leaves = st.none() | st.booleans() | st.integers(-9, 9) | st.floats(-1e300, 1e300) | st.text(max_size=4)
    values = st.recursive(
        leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner), max_leaves=5
    )
    places = [(None, key) for key in good] + [(part, key) for part in ("source", "context") for key in good[part]]

    @given(st.sampled_from(places), values)
    def check(place, value):
        table = copy.deepcopy(good)
        table.get(place[0], table)[place[1]] = value
        with suppress(Refusal):
            case = parse_snapshot(table, "snapshot.json").case
            assert case.context.task_knowledge_prompt in build_review_prompt(case, "Review it.", {}).system

    check()
