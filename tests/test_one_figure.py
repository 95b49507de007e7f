"""`lab.judge` and `lab.add`, and what a notebook displays."""

import base64
import io
import json
import pickle
import re
import shutil
import subprocess
from contextlib import chdir
from datetime import UTC, datetime
from html import escape
from pathlib import Path

import msgspec
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import qverdict
from support.lab import TASK_FILE, encoded, plot
from support.model_server import Raw, completion

DELAYS = np.linspace(0, 100, 51)
MARKUP = '<img src=x onerror="alert(1)"> $a$'


@pytest.fixture
def opened(lab):
    return qverdict.open_workspace(lab.root)


def decay():
    figure = Figure((2, 1.5))
    figure.subplots().plot(DELAYS, np.exp(-DELAYS / 30))
    return figure


def every_file(lab):
    return {path: path.read_bytes() for path in lab.root.rglob("*") if path.is_file()}


def test_a_figure_is_judged_with_what_its_script_knows_and_nothing_is_stored(lab, opened, capsys):
    lab.server.script = lambda asked: "Status: NO_SIGNAL" if asked.question == "status" else None
    before = every_file(lab)
    evaluation = opened.judge(
        decay(), task="CheckT1", target="qA1", sweep={"delay": (DELAYS, "μs")}, fitted={"t1": (np.float32(0.25), "ms")}
    )
    assert (evaluation.status, evaluation.next_action.task, evaluation.state) == ("NO_SIGNAL", "CheckRabi", "complete")
    assert [(str(check.fitted), check.matches_fitted) for check in evaluation.parameter_checks] == [("0.25 ms", False)]
    told = "\n".join(call.text for call in lab.server.calls)
    assert ("on qubit qA1 " in told, "delay 0 to 100 μs, 51 points" in told, "0.25" in told) == (True, True, False)
    assert (every_file(lab), capsys.readouterr(), isinstance(evaluation, qverdict.Evaluation)) == (
        before,
        ("", ""),
        True,
    )


@pytest.mark.parametrize("examples", ["zero-shot", "in-context"])
def test_the_requests_are_those_of_evaluate(lab, opened, examples):
    facts = {"task": "CheckT1", "target": 7, "sweep": {"delay": (range(9), "ns"), "shots": 1024}}
    opened.judge(plot(33), examples=examples, **facts)
    of_judge = sorted(json.dumps(call.body) for call in lab.server.take())
    opened.evaluate("CheckT1", results=opened.add(plot(33), **facts).id, examples=examples)
    assert (len(of_judge), of_judge) == (6, sorted(json.dumps(call.body) for call in lab.server.take()))


def test_every_form_of_a_figure_sends_its_picture(lab, opened, tmp_path):
    (path := tmp_path / "T1_q4.png").write_bytes(plot(33))
    with Image.open(path) as image:
        forms = (path, str(path), plot(33), io.BytesIO(plot(33)), image, image.convert("CMYK"))
        judged = [opened.judge(form, task="CheckT1", questions="status") for form in forms]
    assert (len({e.figure.pixels for e in judged}), judged[0].target, len(lab.server.calls)) == (1, "4", len(forms))
    assert (judged[0].outcome, judged[0].missing) == (None, [])
    figure = decay()
    whole, of_axes = (opened.judge(each, task="CheckT1", questions="status") for each in (figure, figure.axes[0]))
    assert whole.figure.pixels == of_axes.figure.pixels


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_plotly_figure_is_drawn(lab, opened):
    from plotly import graph_objects

    figure = graph_objects.Figure(graph_objects.Scatter(y=DELAYS, line={"color": "#f00", "width": 9}))
    assert opened.judge(figure, task="CheckT1", questions="status").status == "SUCCESS"
    with Image.open(io.BytesIO(lab.server.calls[0].images[0])) as sent:
        assert (255, 0, 0) in {colour for _, colour in sent.convert("RGB").getcolors(2**24)}


def test_later_calls_run_no_git_and_still_see_every_edit(lab, opened, monkeypatch):
    opened.judge(plot(33), task="CheckT1")
    with monkeypatch.context() as patched:
        patched.setattr(subprocess.Popen, "__init__", lambda *_, **__: pytest.fail("a process was started"))
        lab.edit(TASK_FILE, "the decay ends early", "it is over at once")
        opened.judge(plot(34), task="CheckT1", questions="status")
    assert "over at once" in lab.server.calls[-1].text
    assert pickle.loads(pickle.dumps(opened)).root == opened.root
    lab.configure(model="other")
    opened.judge(plot(34), task="CheckT1", questions="status")
    assert lab.server.calls[-1].body["model"] == "other"
    assert opened.judge(plot(5), task="CheckT1", model="baseline").status == "SHORT_T1"


def test_a_doubtful_reply_or_a_stop_gives_no_status_and_says_why(lab, opened):
    lab.server.script = lambda asked: completion("Status: SUCCESS", "length")
    cut = opened.judge(plot(33), task="CheckT1", questions="status")
    assert (cut.status, cut.success, cut.next_action, len(cut.problems)) == (None, None, None, 1)
    lab.server.script = lambda asked: Raw({"error": {"message": "bad key"}}, 401)
    stopped = opened.judge(plot(33), task="CheckT1")
    assert (stopped.status, stopped.state, "401" in stopped.warnings[0]) == (None, "interrupted", True)


def test_an_interrupt_ends_the_script(opened, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("qverdict.models.scheduler.work_through", interrupt)
    for store in (False, True):
        with pytest.raises(KeyboardInterrupt):
            opened.judge(plot(33), task="CheckT1", store=store)


def test_mistakes_are_refused_before_any_call(lab, opened, monkeypatch):
    blank = encoded(Image.new("RGB", (40, 40), "white"))
    for figure, others, cure in (
        (DELAYS, {}, "Pass a matplotlib or Plotly figure"),
        (blank, {}, "is blank"),
        ("absent.png", {}, "absent.png: cannot be read"),
        (plot(33), {"task": "CheckTl"}, "Did you mean CheckT1"),
        (plot(33), {"target": "q 1 2"}, "a qubit such as 4"),
        (plot(33), {"sweep": DELAYS}, "Write it like sweep="),
        (plot(33), {"fitted": {"t1": object()}}, "Write it like fitted="),
        (plot(33), {"finished_at": "today"}, "pass a datetime"),
        (plot(33), {"questions": "stats"}, "Did you mean status"),
        (plot(33), {"model": "lag"}, "lab"),
    ):
        for store in (False, True):
            with pytest.raises(qverdict.Refusal, match=cure):
                opened.judge(figure, **{"task": "CheckT1", "store": store, **others})
    assert (lab.server.calls, lab.git("status", "--porcelain")) == ([], "")

    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("a connection was opened"))
    lab.configure(base_url="https://203.0.113.7/v1")
    with pytest.raises(qverdict.Refusal, match=r"allow.remote"):
        opened.judge(plot(33), task="CheckT1")


def test_add_stores_one_result_for_a_figure_and_takes_a_later_fit(lab, opened):
    measured = datetime(2026, 9, 12, 10, tzinfo=UTC)
    first = opened.add(decay(), task="CheckT1", target="B4", fitted={"t1": (61.4, 0.9, "μs")}, finished_at=measured)
    again = opened.add(decay(), task="CheckT1", target="b4", fitted={"t1": (30.0, "μs"), "offset": float("nan")})
    assert (first.is_new, again.is_new, again.id, again.finished_at) == (True, False, first.id, measured)
    (listed,) = (result for result in lab.json("results") if result["target"] == "B4")
    assert (listed["fitted"]["t1"], listed["fitted"]["offset"]["value"]) == ({"value": 30, "unit": "μs"}, None)
    assert len({opened.add(plot(lifetime), task="CheckT1").target for lifetime in (11, 12)}) == 2
    assert (lab.json("runs"), lab.server.calls) == ([], [])


def test_add_reads_a_path_as_the_command_does(lab, opened, tmp_path):
    lab.write("../q5/2026-09-12/fit.png", plot(33))
    added = opened.add(path := tmp_path / "q5/2026-09-12/fit.png", task="CheckT1")
    assert (added.target, added.finished_at.astimezone().day) == ("5", 12)
    assert [(r["id"], r["is_new"]) for r in lab.json("add", path, "--task", "CheckT1")["results"]] == [
        (added.id, False)
    ]


def test_store_keeps_the_result_and_its_run(lab, opened):
    evaluation = opened.judge(plot(33), task="CheckT1", target=9, store=True)
    (shown,) = lab.json("show", "latest")["evaluations"]
    assert (shown["result_id"], shown["status"], shown["target"]) == (evaluation.result_id, "SUCCESS", "9")
    assert len(images_in(evaluation)) == 1


def images_in(displayed):
    found = re.findall(r'<img src="data:image/png;base64,([^"]+)"', displayed._repr_html_())
    return [Image.open(io.BytesIO(base64.b64decode(each))).tobytes() for each in found]


def test_a_notebook_shows_figures_and_text_stays_text(lab, opened):
    def script(asked):
        if asked.question == "status":
            return f"Status: {'SHORT_T1' if asked.about(2) and 'at once' in asked.text else 'SUCCESS'}\nNotes: {MARKUP}"
        return None

    lab.server.script = script
    lab.configure(name=MARKUP)
    lab.commit()
    with lab.branch("draft"):
        lab.edit(TASK_FILE, "the decay ends early", "it is over at once")
    run, trial = opened.evaluate("CheckT1"), opened.try_draft("draft")
    (comparison,) = trial.comparisons
    judged, again = opened.judge(plot(5), task="CheckT1"), opened.compare(comparison.a, comparison.b)

    short = Image.open(io.BytesIO(plot(5))).tobytes()
    for displayed in (judged, run.evaluations[2], trial, comparison.only_differences(), again):
        assert images_in(displayed) == [short]
    assert (len(images_in(run)), escape(again.headline) in again._repr_html_()) == (3, True)
    for displayed in (judged, run):
        assert ("<img src=x" in displayed._repr_html_(), "&lt;img src=x" in displayed._repr_html_()) == (False, True)

    assert json.loads(msgspec.json.encode(run)) == lab.json("show", run.id)
    assert (pickle.loads(pickle.dumps(judged)), images_in(pickle.loads(pickle.dumps(run)))) == (judged, [])


def test_the_manuals_example_runs(lab, capsys):
    manual = (Path(__file__).parents[1] / "docs/python.md").read_text("utf-8")
    with chdir(lab.root):
        exec(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
    assert capsys.readouterr().out == "SUCCESS Continue.\n"
