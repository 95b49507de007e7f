import json
import signal
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from qverdict.ai_review.briefing import read_briefing
from qverdict.knowledge.drafts import open_draft
from qverdict.knowledge.sources import working_tree
from qverdict.store.note_files import notes_of
from qverdict.store.run_files import Store
from qverdict.workspace.checkout import Workspace
from support.lab import TASK, TASK_FILE, encoded, plot
from support.model_server import Raw, completion
from support.review_lab import block, stored_notes, system_of

NOTE = ("ai-review", "note")
SPECTROSCOPY = "CheckQubitSpectroscopy"


@pytest.fixture(autouse=True)
def passing(server):
    server.script = lambda _: block()


def test_a_note_is_committed_alone_with_its_figure_and_no_key(lab, server, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "secret-key-1")
    lab.configure(api_key_env="LAB_KEY")
    figure = encoded(Image.linear_gradient("L").convert("P"))
    folder = lab.add_result(5, figure)
    lab.git("add", "qverdict.toml")
    assert "- Decision: `PASS`" in lab.run(*NOTE, folder).stdout

    assert lab.git("diff", "--cached", "--name-only") == "qverdict.toml"
    assert all(path.startswith("runs/") for path in lab.git("show", "--name-only", "--format=").splitlines())
    assert "secret-key-1" not in lab.stored_text()
    store = Store(Workspace(lab.clone("other").root))
    [note], [call] = notes_of(store, "chip", "CheckT1", "r5"), server.take()
    assert (note.target, note.decision, note.answer, note.model_title) == ("5", "PASS", block(), "lab (m)")
    assert store.objects.read(note.figures[0].source) == figure
    assert [store.objects.sent_image(part) for part in note.prompt if not isinstance(part, str)] == call.images
    assert notes_of(store, "chip", "CheckT1", "r0") == []


def test_a_chip_is_found_in_any_case(lab, server):
    server.script = lambda _: block()
    assert [note["target"] for note in lab.json(*NOTE, "r0", "--chip", "CHIP")["notes"]] == ["0"]
    assert "has no chip chop" in lab.run(*NOTE, "--chip", "chop", exit=2).stderr


def test_a_whole_chip_asks_only_for_what_is_missing(lab, server):
    lab.add_result(3, None, status="running")
    server.script = lambda call: Raw({"error": "no"}, 400) if "on qubit 1 " in system_of(call) else block()
    first = lab.json(*NOTE, "--chip", "chip", exit=1)
    assert [[n["target"] for n in first[key]] for key in ("notes", "failed", "skipped")] == [["0", "2"], ["1"], ["3"]]
    server.take()
    server.script = lambda _: block("FAIL")
    assert [note["is_new"] for note in lab.json(*NOTE, "chip")["notes"]] == [False, True, False]
    assert len(server.take()) == 1
    lab.run(*NOTE, "r0", "--fresh")
    assert [note.decision for note in notes_of(Store(Workspace(lab.root)), "chip", "CheckT1", "r0")] == ["FAIL", "PASS"]


def test_the_context_holds_what_the_knowledge_asks_for_and_nothing_later(lab, server):
    def add(target, id, day, task="CheckT1", **outputs):
        when = f"2026-09-{day:02}T10:00:00Z"
        label = {"status": "SECRET_LABEL"}
        lab.add_result(target, plot(day), id, task, finished_at=when, output_parameters=outputs, label=label)

    for day in (1, 2, 3, 9):
        add(0, f"day{day}", day, t1=100.5 + day)
    add(0, "now", 5, t1={"value": 55.5, "unit": "μs", "error": 3.7})
    add(0, "ramsey", 4, "CheckRamsey", qubit_frequency=4.412)
    add(1, "beside", 6, t1=71.5, qubit_frequency=4.6, other=12345)
    add(2, "far", 4, t1=72.5)
    add("1-0", "pair", 4, "CheckCR", zx_rate=2.25)
    places = "".join(f"  {qubit}: {{row: 0, col: {qubit}}}\n" for qubit in range(3))
    lab.write("task_results/chip/topology.yaml", f"qubits:\n{places}couplings: [[1, 0], [1, 2]]")
    lab.write(f"{TASK}/good.png", plot(60))
    lab.edit(TASK_FILE, "one slow decay.\n", "one slow decay.\n\n![A slow decay](good.png)\n")
    lab.edit(TASK_FILE, "a colleague.\n", "a colleague.\n\n### Evaluation criteria\n\nIs the floor level?\n")
    lab.run(*NOTE, "now")
    assert not any(text in system_of(server.calls[0]) for text in ("102.5", "71.5", "2.25"))

    asks = "- history(last_n=2)\n- neighbor_qubits(frequency, t1)\n- coupling(zx_rate)\n- weather()\n"
    lab.write(f"{TASK}/review.md", f"| Mind | the floor |\n\n## Related context\n\n{asks}")
    assert "review.md:8: `weather()` is not read" in lab.run(*NOTE, "now").stderr
    call = server.calls[1]
    for text in (
        "Short T1 (<20 μs) — the decay ends early",
        "Is the floor level?",
        "| Mind | the floor |",
        "2-short (SHORT_T1): About 2-short.",
        "- qubit_frequency: 4.412",
        "- t1: 55.5 μs (± 3.7)",
        "first\n- t1 103.5\n- t1 102.5\n\n",
        "- Q01: qubit_frequency 4.6; t1 71.5\n",
        "- Q01-Q00: zx_rate 2.25",
    ):
        assert text in system_of(call)
    for text in ("109.5", "72.5", "12345", "SECRET_LABEL", "Ask a colleague", "history(", "2026"):
        assert text not in system_of(call)
    assert call.images == [plot(60), plot(45), plot(5)]
    assert call.parts[0]["text"] == "[Reference: A slow decay]"


@pytest.mark.parametrize(
    "reply",
    [
        "Looks good to me.",
        completion(block(), finish_reason="length"),
        completion("", reasoning=block()),
        f"<think>{block()}</think>",
    ],
    ids=["prose", "cut off", "reasoning", "thinking"],
)
def test_an_answer_with_no_decision_becomes_review_and_is_asked_again(lab, server, reply):
    server.script = lambda _: reply
    [note] = lab.json(*NOTE, "r0")["notes"]
    assert (note["decision"], note["fields"]["suggested_labels"]) == ("REVIEW", "model_format_error")
    server.script = lambda _: block()
    assert lab.json(*NOTE, "r0")["notes"][0]["decision"] == "PASS"


def test_the_guards_decide_without_a_model_and_can_be_turned_off(lab, server):
    outputs = [{}, {"f01_frequency": {"value": float("nan")}}, {"f01_frequency": 0}, {"qubit_frequency": 5.1}]
    for qubit, fitted in enumerate(outputs):
        lab.add_result(qubit, plot(9), task=SPECTROSCOPY, output_parameters=fitted)
    lab.add_result(4, plot(9), task=SPECTROSCOPY)
    lab.add_result(5, None, task=SPECTROSCOPY, status="failed", figures=[])
    for qubit in (4, 5):
        lab.add_result(qubit, plot(9), task="CheckResonatorSpectroscopy")
    tasks = f'[ai_review]\ntasks = ["{SPECTROSCOPY}", "CheckResonatorSpectroscopy"]\n'
    lab.configure(tasks)
    done = lab.json(*NOTE, "chip")
    assert [note["decision"] for note in done["notes"]] == ["FAIL", "FAIL", "PASS", "PASS", "PASS", "FAIL", "PASS"]
    assert done["notes"][0]["model"] == "no model (the missing-f01 guard)"
    assert "copy of Q04" in done["skipped"][0]["reason"]
    assert len(server.take()) == 4
    assert "not among the `tasks`" in lab.json(*NOTE, "r0", "--task", "CheckT1")["skipped"][0]["reason"]

    lab.configure(tasks + "guards = []")
    assert [note["decision"] for note in lab.json(*NOTE, "chip")["notes"]] == ["PASS"] * 7


def test_the_settings_reach_the_request(lab, server):
    lab.configure(
        '[ai_review]\nmessage = "Be strict."\nmax_expected_images = 0\nmax_output_tokens = 99\n'
        'scoring.t1 = { good = 50, bad = 20, unit = "μs" }'
    )
    lab.run(*NOTE, "r0")
    [call] = server.calls
    assert call.parts[-1]["text"].startswith("Be strict.\n")
    assert (call.images, call.body["max_tokens"]) == ([plot(50)], 99)
    assert "- t1: good at 50 μs, bad at 20 μs, higher is better" in system_of(call)


def test_what_cannot_be_reviewed_is_refused_before_anything_changes(lab):
    lab.add_result(0, b"not an image", task="CheckRabi")
    assert "no result or chip r11. Did you mean r1?" in lab.refused(*NOTE, "r11")
    assert "Several results have the id r0" in lab.refused(*NOTE, "r0")
    assert "plot.png: is damaged" in lab.refused(*NOTE, "r0", "--task", "CheckRabi")
    assert "--chip" in lab.refused(*NOTE)
    assert "baseline reads no text" in lab.refused(*NOTE, "r1", "--model", "baseline")
    assert "needs a remote" in lab.refused(*NOTE, "r1", "--push")
    lab.configure('[ai_review]\nguard = ["mux-copy"]')
    assert "[ai_review]: unknown key `guard`. Did you mean guards?" in lab.refused(*NOTE, "r1")


def test_add_attaches_a_note_and_keeps_the_result_if_it_cannot(lab, server):
    lab.write("Q07.png", plot(33))
    add = ("add", "Q07.png", "--task", "CheckT1", "--review")
    assert "Added 1 result to the chip chip, but reviewed none" in lab.run(*add, "--model", "baseline", exit=1).stderr
    added = lab.json(*add)
    [note] = stored_notes(lab)
    assert note.result_id == added["results"][0]["id"] == added["review"]["notes"][0]["result_id"]
    lab.run(*NOTE, note.result_id, "--fresh")
    assert server.calls[0].body == server.calls[1].body


def test_two_clones_push_their_notes_to_the_runs_branch(lab):
    lab.configure('runs_branch = "notes"')
    lab.commit()
    remote = lab.publish()
    for clone in (lab, lab.clone("second", remote)):
        clone.run(*NOTE, "r0", "--fresh", "--push")
    assert len(stored_notes(lab.clone("third", remote))) == 2
    assert lab.git("ls-files", "runs") == ""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no signal that a process can catch")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_an_answer_that_arrived_outlives_the_command(lab, server, name):
    lab.configure(concurrency=1)
    stalled, released = threading.Event(), threading.Event()

    def second_stalls(_):
        if len(server.calls) == 2:
            stalled.set()
            released.wait(60)
        return block()

    server.script = second_stalls
    with lab.start(*NOTE, "chip") as process:
        assert stalled.wait(60)
        process.send_signal(getattr(signal, name))
        process.communicate()
    released.set()
    assert bool(lab.git("ls-files", "runs/notes")) == (name == "SIGTERM")
    assert [note["is_new"] for note in lab.json(*NOTE, "chip")["notes"]] == [False, True, True]
    assert lab.git("status", "--porcelain", "runs") == ""


def test_a_newer_note_is_named_as_newer(lab):
    lab.run(*NOTE, "r0")
    lab.write(lab.git("ls-files", "runs/notes"), json.dumps({"format": 99}))
    assert "was written by a newer qverdict" in lab.refused(*NOTE, "r0")


def test_a_line_of_related_context_is_either_read_or_warned_about(lab):
    pieces = ["history", "coupling", "neighbor_qubits", "(", ")", "last_n=", "7", "t1", ",", " "]
    workspace = Workspace(lab.root)

    @given(st.sampled_from(pieces[:3]), st.lists(st.sampled_from(pieces), max_size=3).map("".join))
    def check(name, arguments):
        lab.write(f"{TASK}/review.md", f"## Related context\n- {name}({arguments})\n")
        briefing = read_briefing("CheckT1", working_tree(workspace).folder("CheckT1"), 0)
        related = briefing.related
        assert bool(related.history or related.of_neighbours or related.of_couplings) != bool(briefing.warnings)

    check()


def test_every_real_task_gives_its_criteria_and_related_context(lab, data):
    draft = open_draft(Workspace(lab.root), str(data / "qdash/task-knowledge"))
    briefings = {task: read_briefing(task, draft.source.folder(task), 2) for task in draft.only_tasks}
    assert len(briefings) == 41
    assert all(each.related.history == 5 and "Evaluation criteria" in each.text for each in briefings.values())
    t1 = briefings["CheckT1"]
    assert (t1.related.of_neighbours, len(t1.expected)) == (["frequency", "t1"], 1)
    assert "## Known cases" in t1.text
