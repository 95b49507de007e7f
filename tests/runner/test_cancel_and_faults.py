import sys
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest

from qverdict.history import History
from qverdict.runner.runs import Runner, Supervisor
from qverdict.workspace.checkout import Workspace


def test_cancel_stops_a_run_in_another_process_and_keeps_what_arrived(lab, server):
    lab.configure(concurrency=1)
    lab.commit()
    stalled, release = threading.Event(), threading.Event()
    server.script = lambda asked: None if len(server.calls) <= 7 else stalled.set() or (release.wait(60) and None)
    with lab.start("evaluate", "CheckT1", "--yes") as process:
        assert stalled.wait(60)
        run = lab.json("cancel", "latest")
        process.communicate(timeout=30)
    release.set()
    assert [evaluation["state"] for evaluation in run["evaluations"]] == ["complete", "cancelled", "cancelled"]
    assert (process.returncode, run["state"], lab.git("status", "--porcelain")) == (1, "cancelled", "")
    server.take()
    lab.run("retry", "latest", "--yes")
    assert len(server.calls) == 11


def test_cancel_ends_a_plan_and_leaves_a_finished_run_alone(lab):
    lab.evaluate("--plan-only")
    lab.run("cancel", "latest")
    assert lab.clone("other").json("show", "latest")["state"] == "cancelled"
    lab.evaluate()
    head = lab.git("rev-parse", "HEAD")
    assert (lab.json("cancel", "latest")["state"], lab.git("rev-parse", "HEAD")) == ("completed", head)


@pytest.mark.parametrize(("minutes", "state"), [(29, "pending"), (31, "interrupted")])
def test_no_progress_for_half_an_hour_shows_as_interrupted(lab, minutes, state):
    lab.evaluate("--plan-only")
    lab.run("retry", "latest", "--shard", "1/3", "--yes")
    history = History(Workspace(lab.root))
    history.as_of = datetime.now(UTC) + timedelta(minutes=minutes)
    report = history.report(history.load("latest"))
    assert (report.state, [evaluation.state for evaluation in report.evaluations]) == (
        state,
        ["complete", state, state],
    )


def test_several_runs_at_once_in_one_workspace(lab, server):
    server.script = lambda asked: time.sleep(0.02)
    processes = [lab.start("evaluate", "CheckT1", "--yes") for _ in range(3)]
    errors = [process.communicate(timeout=120)[1] for process in processes]
    assert [process.returncode for process in processes] == [0] * 3, errors
    assert [run["totals"]["complete"] for run in lab.clone("other").json("runs")] == [3] * 3
    assert lab.git("status", "--porcelain") == ""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and signals")
@pytest.mark.parametrize("seed", range(6))
def test_a_run_survives_faults(lab, seed):
    from support.faults import survive

    is_started = survive(lab, seed) is not None
    assert [run["state"] for run in lab.json("runs")] == ["completed"] * is_started


def test_a_retry_that_waited_for_its_yes_does_not_ask_what_another_has_answered(lab, server):
    lab.evaluate("--plan-only")

    class Hesitant(Supervisor):
        def confirm(self, costs):
            lab.run("retry", "latest", "--shard", "1/2", "--yes")

    Runner(History(Workspace(lab.root)), Hesitant()).retry("latest")
    assert (len(server.calls), lab.json("show", "latest")["totals"]["complete"]) == (18, 3)
