"""`qverdict programs run`, against a scripted model on loopback."""

import json
import os
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

from qverdict.core import limits
from qverdict.programs import harness, sandbox
from qverdict.programs.findings import Code
from qverdict.programs.task_sets import load_tasks
from support.lab import Lab
from support.model_server import Raw, completion

HEAD = 'OPENQASM 3.0;\ninclude "stdgates.inc";\n'
BELL = f"{HEAD}qubit[2] q;\nh q[0];\ncx q[0], q[1];"
SHIPPED = load_tasks(None).tasks


def fenced(program):
    return f"```qasm\n{program}\n```"


def task_asked(asked):
    return next(task for task in SHIPPED if asked.body["messages"][1]["content"].startswith(task.ask))


@pytest.fixture(scope="module")
def started_engine():
    with sandbox.Engine() as engine:
        yield engine


@pytest.fixture
def folder(tmp_path, server, started_engine, monkeypatch):
    """No workspace: an address needs none. Runs share one engine, since each takes seconds to start."""
    monkeypatch.setattr(harness, "Engine", lambda: nullcontext(started_engine))
    server.pages["/v1/models"] = {"data": [{"id": "coder-1"}]}
    (tmp_path / "here").mkdir()
    return Lab(tmp_path / "here", server)


def run(folder, *arguments, exit=0):
    report = folder.json("programs", "run", "--model", folder.server.url, "--out", "r.json", *arguments, exit=exit)
    assert report == json.loads(folder.read("r.json"))
    return report


def run_on(folder, replies, *arguments, tasks=None, exit=0):
    """Bell tasks, one for each reply unless told."""
    task = {"ask": "Bell.", "intents": [{"state": {"00": 1, "11": 1}}], "reference": BELL}
    folder.write("t.yaml", json.dumps({"tasks": [{"id": f"t{at}", **task} for at in range(tasks or len(replies))]}))
    waiting = iter(replies)
    folder.server.script = lambda asked: next(waiting)
    return run(folder, "--tasks", "t.yaml", *arguments, exit=exit)


def codes(report):
    return [" ".join(found["code"] for found in task["attempts"][-1]["diagnostics"]) for task in report["tasks"]]


def test_smoke_right(folder, server):
    server.script = lambda asked: f"Here it is:\n\n{fenced(task_asked(asked).job.qasm)}\n\nDone."
    report = run(folder)
    totals, count = report["totals"], len(SHIPPED)
    assert count >= 14
    assert (totals["tasks"], totals["reads"], totals["solved"], totals["levels"]["proof"]) == (count,) * 4
    assert (totals["input_tokens"], totals["output_tokens"]) == (500 * count, 20 * count)
    assert totals["scoring_seconds"] < 5
    assert (totals["joules_per_solved"], report["energy"]["reason"]) == (None, "no --energy-pid was given")
    assert len(server.calls) == count
    for asked in server.calls:
        assert (asked.body["model"], asked.body["temperature"]) == ("coder-1", 0)
        assert "Bit order" in asked.parts
        assert "qubit[" not in json.dumps(asked.body)


def test_smoke_wrong(folder, server):
    server.script = lambda asked: fenced(task_asked(asked).job.qasm.replace("] q;\n", "] q;\nry(0.1) q[0];\n", 1))
    report = run(folder)
    assert (report["totals"]["reads"], report["totals"]["solved"]) == (len(SHIPPED), 0)
    assert {task["level"] for task in report["tasks"]} == {"proof"}


def test_smoke_unreadable(folder):
    python = "```python\nopen('ran', 'w')\n```"
    two = f"{fenced(BELL)}\nor\n{fenced(BELL + 'z q;')}"
    replies = ["A Bell pair is entangled.", "", python, fenced("open('ran', 'w')"), two, completion(BELL, "length")]
    report = run_on(folder, replies)
    assert codes(report) == ["A001", "A001", "A001", "Q001", "A002", "A003"]
    assert (report["totals"]["reads"], report["totals"]["levels"]["refused"]) == (0, 6)
    assert not (folder.root / "ran").exists()


def test_smoke_right_after_repair(folder, server):
    typo, wrong = "Sure.\n" + fenced(BELL.replace("cx", "cnot")), fenced(BELL + "\nz q[0];")
    report = run_on(folder, [typo, wrong, BELL, BELL, wrong, wrong, wrong], "--repair", 2, tasks=3)
    assert [(task["solved"], len(task["attempts"])) for task in report["tasks"]] == [(True, 3), (True, 1), (False, 3)]
    totals = report["totals"]
    assert (totals["reads"], totals["solved"], totals["first_try"]) == (3, 2, {"reads": 2, "solved": 1})
    _, _, answered, repair = server.calls[1].body["messages"]
    assert answered == {"role": "assistant", "content": typo}
    assert "line 7: There is no gate `cnot`" in repair["content"]
    assert "[Q002]\n    cnot q[0], q[1];" in repair["content"]
    assert "[V002]" in server.calls[2].parts


def test_a_layer_is_scored_on_the_tasks_intent_and_never_on_its_own_claims(folder, server):
    honest = f"{fenced(BELL)}\n- sample shots=1024 seed=1\n- verdict state 00=1 11=1"
    idle = fenced(f"{HEAD}qubit[2] q;")
    boastful = f"{idle}\n- sample => 00=512 11=512\n- verdict state 00=1 11=1 => holds, proof\n- seal => sha256:0"
    modest = f"{idle}\n- sample\n- verdict state 00=1"
    report = run_on(folder, [honest, boastful, modest, fenced(BELL)], "--form", "LAYER")
    assert [task["solved"] for task in report["tasks"]] == [True, False, False, False]
    assert codes(report) == ["", "V002 L004 L003 L003 L003", "V002", "L002"]
    assert report["tasks"][1]["attempts"][0]["sample"] == {"00": 1024}
    assert "- sample shots=1024 seed=1\n" in server.calls[0].parts


def test_a_hostile_answer_is_refused_within_two_seconds_and_the_run_goes_on(folder):
    folder.write("mine.inc", "gate mine a { }")
    hostile = {
        "qubit[1000000000] q;": "R002",
        "qubit q; while (true) { h q; }": "R003",
        "qubit q; while (true) { }": "R003",
        f"qubit q; rx({'(' * 5000}1{')' * 5000}) q;": "R004",
        f"qubit q; {'if (true) {' * 1000}{'}' * 1000}": "R004",
        f"qubit q; {'if (true) ' * 1500} x q;": "R004",
        f"qubit q; rx({'-' * 9000}1) q;": "R004",
        f'include "{(folder.root / "mine.inc").as_posix()}"; qubit q; mine q;': "Q005",
        "qubit q;" + " x q;" * 5000: "R001",
    }
    report = run_on(folder, [*(fenced(HEAD + body) for body in hostile), BELL])
    assert codes(report) == [*hostile.values(), ""]
    assert max(task["attempts"][0]["scoring_seconds"] for task in report["tasks"]) < 2


SLOW = fenced(f"{HEAD}qubit[16] q; for int i in [0:7] {{ h q[i]; reset q[i]; }} for int i in [0:99] {{ h q; }}")


@pytest.mark.parametrize(
    ("lowered", "code"), [({"ENGINE_SECONDS": 0.3}, "R005"), ({"ENGINE_BYTES": 2**24, "ENGINE_SECONDS": 30}, "R006")]
)
def test_an_engine_over_its_time_or_memory_is_replaced(folder, monkeypatch, lowered, code):
    monkeypatch.setattr(harness, "Engine", sandbox.Engine)
    for name, value in lowered.items():
        monkeypatch.setattr(limits, name, value)
    assert codes(run_on(folder, [SLOW, BELL])) == [code, ""]


def test_an_engine_that_dies_costs_one_answer():
    task = SHIPPED[0].job
    with sandbox.Engine() as engine:
        engine._worker.ready().kill()
        assert engine.score(task.qasm, "program", task).diagnostics[0].code == "R008"
        assert engine.score(task.qasm, "program", task).solved


def test_answers_that_arrived_are_kept_when_the_server_fails(folder):
    replies = [BELL, Raw({"error": "bad request"}, 400), BELL, Raw({"error": "revoked"}, 401)]
    report = run_on(folder, replies, tasks=5, exit=1)
    assert [task["level"] for task in report["tasks"]] == ["proof", None, "proof", None, None]
    assert (report["totals"]["solved"], report["totals"]["unfinished"]) == (2, 3)
    assert "revoked" in report["tasks"][4]["error"]


def test_a_named_model_is_asked_at_temperature_0_and_its_text_stays_text(lab, server):
    lab.configure(temperature=0.9)
    server.script = lambda asked: fenced(f"{HEAD}qubit q; \x1b[2J")
    shown = lab.run("programs", "run", "--model", "lab", "--out", "r.json", "--energy-pid", os.getpid())
    assert {(asked.body["model"], asked.body["temperature"]) for asked in server.calls} == {("m", 0)}
    assert f"m: of {len(SHIPPED)} tasks, 0 read and 0 solved.\nNo joules per solved task: " in shown.stdout
    assert "\x1b" not in shown.output
    assert "writes no programs" in lab.refused("programs", "run", "--model", "baseline", "--out", "r.json")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--model", "http://203.0.113.7/v1"], "pass --allow-remote"),
        (["--model", "ftp://127.0.0.1/v1"], "not an HTTP address"),
        (["--model", "127.0.0.1:8080"], "a server's whole address"),
        (["--model", "big", "--model", "small"], "takes one"),
        (["--out", "notes.json"], "was not written by `qverdict programs run`"),
        (["--out", "notes.json/r.json"], "cannot be written"),
        (["--energy-pid", 2**30], "shows no process"),
        (["--tasks", "absent.yaml"], "absent.yaml: cannot be read"),
    ],
)
def test_a_bad_request_is_refused_before_the_model_is_asked(folder, server, arguments, cause):
    folder.git("init")
    folder.write("notes.json", '{"mine": true}')
    model = [] if "--model" in arguments else ["--model", server.url]
    assert cause in folder.refused("programs", "run", *model, "--out", "r.json", *arguments)
    assert folder.read("notes.json") == '{"mine": true}'


@pytest.mark.parametrize(
    ("listing", "cause"), [({"data": [{"id": "a"}, {"id": "b"}]}, "several models: a, b"), ([1], "names no model")]
)
def test_a_model_that_the_server_does_not_single_out_is_never_guessed(folder, server, listing, cause):
    server.pages["/v1/models"] = listing
    assert cause in folder.run("programs", "run", "--model", server.url, "--out", "r.json", exit=2).stderr


def test_a_server_that_answers_nothing_leaves_no_report(folder, server):
    server.script = lambda asked: Raw({"error": "no key"}, 401)
    assert "No task was answered" in folder.run("programs", "run", "--model", server.url, "-o", "r", exit=2).stderr
    assert not list(folder.root.iterdir())


@pytest.mark.parametrize("command", [["run", "--model", "x"], ["corpus"]])
def test_without_the_extra_the_install_line_is_printed(folder, monkeypatch, command):
    monkeypatch.setitem(sys.modules, "qiskit", None)
    assert 'pip install ".[programs]"' in folder.run("programs", *command, "--out", "r.json", exit=2).stderr


def test_the_manual_lists_every_code():
    manual = (Path(__file__).parents[2] / "docs/programs.md").read_text("utf-8")
    assert [code for code in Code if f"`{code}`" not in manual] == []
