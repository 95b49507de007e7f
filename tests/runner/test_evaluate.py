import io
import json
import random
import signal
import sys
import threading
import time

import pytest
from PIL import Image

from support.lab import TASK_FILE, encoded, plot
from support.model_server import GOOD_ANSWERS, Raw, completion


def test_a_run_has_the_documented_shape(lab, server):
    lab.configure(context_window=1000)
    lab.add_result(2, plot(5), output_parameters={"t1": {"value": 5000, "unit": "ns"}}, label={"status": "SHORT_T1"})
    server.script = lambda asked: "Status: NO_SIGNAL\nSuggested range: (0, 9)" if asked.about(2, "status") else None
    run = lab.evaluate()

    assert (run["task"], run["state"], run["skipped"]) == ("CheckT1", "completed", [])
    assert (
        run["settings"].items()
        >= {"model": "lab", "prompt": "fixed", "examples": "zero-shot", "knowledge": "shared"}.items()
    )
    totals = {
        "targets": 3,
        "complete": 3,
        "success": 2,
        "reviewed": 0,
        "agreement_rate": None,
        "asked": 18,
        "reused": 0,
    }
    assert run["totals"].items() >= totals.items()
    last = {
        "target": "2",
        "result_id": "r2",
        "state": "complete",
        "reading": {"plot_type": "scatter", "main_features": "one decay"},
        "outcome": "expected",
        "significance": "The qubit is usable.",
        "fit": "reliable",
        "parameters": {"t1": 50.0},
        "status": "NO_SIGNAL",
        "suggested_range": "(0, 9)",
        "success": False,
        "next_action": {"action": "run_task", "task": "CheckRabi"},
        "missing": [],
        "examples_used": 0,
        "warnings": [
            "The answers contradict each other: the status is NO_SIGNAL, but the outcome is expected.",
            "The answers contradict each other: the status is NO_SIGNAL, but the fit is reliable.",
            "t1 was read as 50 μs, but the lab's fit gives 5000 ns.",
        ],
        "tokens": {"largest_prompt": 500, "context_fill": 0.52, "near_limit": False},
        "verdict": None,
    }
    assert {key: run["evaluations"][2][key] for key in last} == last
    assert lab.json("show", run["id"][:5]) == lab.json("show", "latest") == run
    assert lab.json("runs") == [{key: value for key, value in run.items() if key != "evaluations"}]
    assert "Run CheckRabi." in lab.run("show", "latest", "Q02").stdout
    assert run["id"] in lab.run("runs").stdout
    assert "no run zzz" in lab.refused("show", "zzz")
    assert "Choose from: Q00" in lab.refused("show", "latest", "Q9")


def test_without_yes_or_a_terminal_it_shows_the_summary_and_refuses(lab):
    assert "--yes" in lab.refused("evaluate", "CheckT1")
    assert "18 to ask" in lab.run("evaluate", "CheckT1", exit=2).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("answer", "code", "calls"), [(b"y\n", 0, 18), (b"n\n", 2, 0)])
def test_at_a_terminal_it_asks_first(lab, server, answer, code, calls):
    import os
    import subprocess

    keyboard, terminal = os.openpty()
    os.write(keyboard, answer)
    command = [sys.executable, "-m", "qverdict", "evaluate", "CheckT1"]
    done = subprocess.run(command, cwd=lab.root, stdin=terminal, capture_output=True, text=True, timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert (done.returncode, len(server.calls), "Go ahead?" in done.stderr) == (code, calls, True)


def test_zero_shot_sends_the_figure_first_and_as_it_is(lab, server):
    lab.evaluate("--target", "0")
    assert sorted(call.question for call in server.calls) == sorted(GOOD_ANSWERS)
    for call in server.calls:
        assert [part["type"] for part in call.parts] == ["image_url", "text"]
        assert call.images == [plot(50)]
        assert (call.body["temperature"], call.body["max_tokens"], call.body["model"]) == (0, 2048, "m")
        assert ("Measures the lifetime" in call.text) == (call.question != "reading")
        assert ("SHORT_T1" in call.text) == (call.question == "status")
        assert "colleague" not in call.text


def test_in_context_puts_shared_examples_first_and_keeps_the_reply_format(lab, server):
    lab.add_example("3-again", "SUCCESS", plot(60))
    assert lab.evaluate("--examples", "in-context")["evaluations"][0]["examples_used"] == 2
    first, second = ({call.question: call for call in server.calls if call.about(qubit)} for qubit in (0, 1))
    assert first["status"].images == first["significance"].images == [plot(45), plot(6), plot(50)]
    assert first["parameters"].images == [plot(45), plot(50)]
    assert first["fit"].images == [plot(50)]
    assert [part["type"] for part in first["status"].parts] == ["text", "image_url"] * 3
    assert first["status"].parts[:4] == second["status"].parts[:4]
    assert all(text in first["parameters"].text for text in ('Extracted parameters: {"t1":45}', '{"t1": float}'))
    assert "Notes:" in first["status"].text


def test_preview_is_what_is_sent(lab, server):
    prompts = lab.json("preview", "CheckT1", "--target", "0")["prompts"]
    assert not server.calls
    lab.evaluate("--target", "0")
    assert sorted(prompts.values()) == sorted(f"[figure]\n\n{call.text}" for call in server.calls)


def test_of_several_figures_the_last_is_judged(lab, server):
    folder = lab.add_result(0, plot(50), figures=[*(f"{n}.png" for n in range(1, 5)), "plot.png"])
    for n in range(1, 5):
        lab.write(f"{folder}/{n}.png", plot(n))
    run = lab.evaluate("--target", "0")
    assert server.calls[0].images == [plot(2), plot(3), plot(4), plot(50)]
    assert [part["type"] for part in server.calls[0].parts] == ["text", "image_url"] * 4 + ["text"]
    assert "Only 4 of the result's 5" in run["evaluations"][0]["warnings"][0]


def test_a_workspace_overrides_a_template_and_knowledge_is_never_one(lab, server):
    lab.edit(TASK_FILE, "Measures the lifetime.", "{{ 7 * 7 }}")
    lab.write("prompts/fit_reliability.j2", "{{ background }} Assessment: please")
    lab.evaluate("--target", "0")
    call = next(call for call in server.calls if call.question == "fit")
    assert call.text.startswith("This is a CheckT1 experiment: {{ 7 * 7 }}")
    assert call.images == [plot(50)]


@pytest.mark.parametrize(
    ("name", "template", "expected"),
    [
        ("fit_reliability.j2", "{{ ''.__class__.__mro__ }}", "unsafe"),
        ("fit_reliability.j2", "{% include '/etc/passwd' %}", "the template fails"),
        ("fit_reliability.j2", "\n{% if %}", "fit_reliability.j2:2"),
        ("fit_reliability.j2", "{{ fitted }}", "'fitted' is undefined"),
        ("fit_reliability.j2", "{{ 'x' * 10**10 }}", "too large"),
        ("fit_reliability.j2", "{% for a in range(99999) %}{{ background }}{% endfor %}", "over the limit"),
        ("fit_reliabilty.j2", "text", "Did you mean fit_reliability?"),
    ],
)
def test_a_bad_template_is_refused(lab, name, template, expected):
    lab.write(f"prompts/{name}", template)
    assert expected in lab.refused("evaluate", "CheckT1", "--yes")
    assert expected in lab.run("knowledge", "check", exit=1).stdout


def black_dot_on_clear(mode):
    image = Image.new("RGBA", (200, 100), (0, 0, 0, 0))
    image.paste((0, 0, 0, 255), (0, 0, 20, 20))
    return image.convert(mode)


def sideways_photo():
    image, exif = Image.new("RGB", (200, 100), "white"), Image.Exif()
    image.paste("black", (0, 80, 20, 100))
    exif[0x0112] = 6
    return encoded(image, "JPEG", exif=exif)


def sixteen_bit():
    image = Image.new("I;16", (200, 100), 65535)
    image.paste(Image.new("I;16", (20, 20), 600))
    return encoded(image)


@pytest.mark.parametrize(
    ("figure", "size"),
    [
        *((encoded(black_dot_on_clear(mode)), (200, 100)) for mode in ("RGBA", "LA", "P")),
        (encoded(black_dot_on_clear("RGBA"), "WEBP", lossless=True), (200, 100)),
        (sixteen_bit(), (200, 100)),
        (sideways_photo(), (100, 200)),
    ],
    ids=["rgba", "la", "palette", "webp", "16-bit", "exif"],
)
def test_model_and_site_get_an_upright_opaque_image(lab, server, figure, size):
    lab.add_result(0, figure)
    lab.evaluate("--target", "0")
    sent = server.calls[0].images[0]
    image = Image.open(io.BytesIO(sent))
    assert (image.mode, image.size, image.format in ("PNG", "JPEG")) == ("RGB", size, True)
    assert max(image.getpixel((5, 5))) < 10
    assert min(image.getpixel((80, 80))) > 245
    lab.run("site", "build")
    assert sent in [path.read_bytes() for path in lab.root.glob("_site/figures/*/*")]


def test_a_figure_over_10_mb_is_kept_by_hash_and_warned_about_once_it_changes(lab):
    noise = Image.frombytes("RGB", (2000, 1800), random.Random(1).randbytes(2000 * 1800 * 3))
    folder = lab.add_result(0, encoded(noise, compress_level=0))
    assert lab.evaluate("--target", "0")["evaluations"][0]["warnings"] == []
    assert max(path.stat().st_size for path in lab.root.glob("runs/objects/*/*")) < 100_000
    lab.write(f"{folder}/plot.png", plot(9))
    assert "has changed" in lab.json("show", "latest")["evaluations"][0]["warnings"][0]
    lab.run("site", "build")
    assert "has changed" in lab.stored_text("_site/runs")
    assert plot(9) in [path.read_bytes() for path in lab.root.glob("_site/figures/*/*")]


@pytest.mark.parametrize(
    ("reply", "hint"),
    [
        (completion("Assessment: Reliable", "length"), "cut off"),
        (completion("", reasoning="probably Reliable"), "only thought"),
        (completion(None, "length", reasoning_content="Assessment: Reliable"), "max_output_tokens"),
        (completion(None, "content_filter"), "withheld"),
        (completion("It depends."), "no `Assessment:` line"),
        (Raw({"error": {"message": "oops"}}), "oops"),
        (Raw([{"error": {"message": "bad field"}}], 400), "HTTP 400: bad field"),
        (Raw(b"<html>gateway</html>"), "not JSON"),
        (Raw({"choices": []}), "unknown shape"),
        (Raw(b'{"choices', claimed_length=99), "connection broke"),
        (completion("x" * 3_000_000), "over the limit of 2 MB"),
    ],
    ids=range(11),
)
def test_a_bad_reply_is_a_missing_answer_and_retry_asks_only_that(lab, server, reply, hint):
    lab.configure(max_retries=0)
    server.script = lambda asked: reply if asked.about(1, "fit") else None
    run = lab.evaluate(exit=1)
    evaluation = run["evaluations"][1]
    assert (evaluation["state"], evaluation["fit"], evaluation["missing"]) == ("incomplete", None, ["fit_reliability"])
    assert hint in evaluation["problems"]["fit_reliability"]
    server.take()
    server.script = lambda asked: None
    assert lab.json("retry", run["id"], "--yes")["totals"]["complete"] == 3
    assert [call.about(1, "fit") for call in server.calls] == [True]


def test_a_model_that_sees_nothing_earns_nothing(lab, server):
    server.script = lambda asked: "Sorry, I cannot see the image."
    run = lab.evaluate(exit=1)
    assert [(len(e["missing"]), e["success"]) for e in run["evaluations"]] == [(6, None)] * 3
    assert (run["score"]["status"]["right"], run["score"]["status"]["total"]) == (0, 3)


def test_a_prompt_that_the_server_cut_is_no_judgment(lab, server):
    lab.edit(TASK_FILE, "Measures the lifetime.", "Some more words. " * 2000)
    server.script = lambda asked: completion(GOOD_ANSWERS[asked.question], usage={"prompt_tokens": 2050})
    evaluation = lab.evaluate("--target", "0", exit=1)["evaluations"][0]
    assert "cut the prompt" in evaluation["problems"]["calibration_diagnosis"]


def test_thinking_counted_only_in_the_total_is_output(lab, server):
    usage = {"prompt_tokens": 10, "completion_tokens": 20, "total_tokens": 130}
    server.script = lambda asked: completion(f"<think>hmm</think>{GOOD_ANSWERS[asked.question]}", usage=usage)
    assert lab.evaluate("--target", "0")["totals"]["output_tokens"] == 6 * 120
    assert '"reasoning":"hmm"' in lab.stored_text()


def test_retry_uses_the_runs_own_model_knowledge_and_figures(lab, server):
    server.script = lambda asked: "?" if asked.question == "status" else None
    lab.evaluate(exit=1)
    first = sorted(json.dumps(call.body) for call in server.take() if call.question == "status")
    server.script = lambda asked: None
    lab.git("rm", "-r", "knowledge", "task_results")
    lab.configure(name="other", model="newer", temperature=1)
    lab.commit()
    assert lab.clone("elsewhere").json("retry", "latest", "--yes")["totals"]["complete"] == 3
    assert sorted(json.dumps(call.body) for call in server.calls) == first


def test_a_plan_is_worked_off_in_shards(lab, server):
    assert (lab.evaluate("--plan-only")["state"], server.calls) == ("pending", [])
    states = [e["state"] for e in lab.json("retry", "latest", "--shard", "1/2", "--yes")["evaluations"]]
    assert states == ["complete", "pending", "complete"]
    assert lab.json("retry", "latest", "--shard", "2/2", "--yes")["state"] == "completed"
    assert len(server.calls) == 18
    assert "I from 1 to N" in lab.refused("retry", "latest", "--shard", "0/2")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("name", "code", "state"), [("SIGINT", 1, "cancelled"), ("SIGTERM", 1, "cancelled"), ("SIGKILL", -9, "interrupted")]
)
def test_answers_survive_a_stopped_process(lab, server, name, code, state):
    lab.configure(concurrency=1)
    lab.commit()
    stalled, release = threading.Event(), threading.Event()

    def stall_after_four(asked):
        if len(server.calls) > 4:
            stalled.set()
            release.wait(60)

    server.script = stall_after_four
    with lab.start("evaluate", "CheckT1", "--yes", "--exclude", "2") as process:
        assert stalled.wait(60)
        assert lab.json("show", "latest")["state"] == "running"
        assert "Another process" in lab.refused("retry", "latest", "--yes")
        process.send_signal(getattr(signal, name))
        process.communicate(timeout=30)
    release.set()
    assert (process.returncode, lab.json("show", "latest")["state"]) == (code, state)
    assert lab.git("status", "--porcelain") == ""
    server.take()
    assert lab.json("retry", "latest", "--yes")["totals"]["complete"] == 2
    assert len(server.calls) == 8
    assert lab.git("status", "--porcelain") == ""


def test_a_figure_is_sent_once_before_its_other_questions_and_figures_run_side_by_side(lab, server):
    events, all_started = [], threading.Barrier(3, timeout=30)

    def record(asked):
        events.append(("start", asked.images[0], asked.question))
        if asked.question == "reading":
            all_started.wait()
        events.append(("end", asked.images[0], asked.question))

    server.script = record
    lab.evaluate()
    for lifetime in (50, 40, 5):
        own = [(kind, question) for kind, image, question in events if image == plot(lifetime)]
        assert own[:2] == [("start", "reading"), ("end", "reading")]


def test_a_server_with_one_slot_gets_each_figures_questions_in_turn(lab, server):
    server.pages["/props"] = {"total_slots": 1, "default_generation_settings": {"n_ctx": 560}}
    server.script = lambda asked: time.sleep(0.005)
    tokens = lab.evaluate()["evaluations"][0]["tokens"]
    assert server.most_at_once == 1
    assert [call.images[0] for call in server.calls] == [plot(lifetime) for lifetime in (50, 40, 5) for _ in range(6)]
    assert (round(tokens["context_fill"], 2), tokens["near_limit"]) == (0.93, True)


def test_model_text_cannot_drive_the_terminal_or_a_workflow(lab, server):
    server.script = lambda asked: (
        "ok \x1b[2J [bold]x\n::error::no ##[group]" if asked.question == "significance" else None
    )
    lab.evaluate()
    shown = lab.run("show", "latest", "0").stdout
    assert "[bold]x" in shown
    assert not any(text in shown for text in ("\x1b", "\n::", "##["))
