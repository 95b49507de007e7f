"""Writes tests/stored/format-N/, once for each format. Its figures are drawn, and its answers and verdicts scripted."""

import json
import shutil
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from qverdict.history import History
from qverdict.records.encoding import FORMAT
from qverdict.records.verdict import CommentSource, PullLink
from qverdict.store.pull_links import add_link
from qverdict.verdicts.reconciliation import Comment, reconcile
from qverdict.workspace.checkout import Workspace
from support.lab import TASK_FILE, Lab, plot
from support.model_server import ModelServer, Raw
from support.planner import planning
from support.qcaleval_copy import SAID, row, write_parquet
from support.review_lab import block

PULL = "https://github.invalid/lab/knowledge/pull/1"


def make_runs(lab, server):
    """Returns each kind's run id."""
    shutil.rmtree(lab.root / "task_results")
    lab.add_result(0, plot(50), label={"status": "SUCCESS"}, output_parameters={"t1": {"value": 50, "unit": "μs"}})
    lab.configure('planner = "lab"', revision="1")
    lab.commit()
    lab.git("branch", "-M", "main")
    runs = {"model": lab.evaluate("--examples", "in-context"), "baseline": lab.evaluate("--model", "baseline")}

    lab.edit(TASK_FILE, "ends early", "ends very early")
    lab.run("knowledge", "zip", "CheckT1")
    lab.git("restore", TASK_FILE)
    runs["draft from a zip"] = lab.evaluate("--draft", "CheckT1.zip", "--examples", "in-context")

    lab.add_result(0, plot(5), "later", finished_at="2026-09-12", label={"status": "SHORT_T1"})
    lab.commit()
    with lab.branch():
        lab.edit(TASK_FILE, "ends early", "ends too early")
    server.script = lambda asked: "SHORT_T1" if "too early" in asked.text and plot(5) in asked.images else None
    (trial,) = lab.json("try", "draft", "--yes")
    runs |= {"trial, shared": {"id": trial["a"]}, "trial, draft": {"id": trial["b"]}}
    lab.run("label", "later", "--status", "SHORT_T1", "--reviewer", "script")
    shutil.rmtree(lab.root / "task_results/chip/CheckT1/later")

    server.script = planning
    runs["via Copilot"] = lab.evaluate("--prompt", "copilot")

    write_parquet(lab.root / "made-up/test.parquet", [row("fringes")])
    lab.run("import", "qcaleval", "made-up")
    server.script = lambda asked: SAID.get(asked.text.rpartition("|")[2], "Some prose.")
    runs["QCalEval"] = lab.json("evaluate", "QCalEval", "--yes")

    server.script = lambda asked: Raw({"error": "scripted"}, 400) if asked.question == "fit" else None
    runs["incomplete"] = lab.evaluate("--fresh", exit=1)
    lab.evaluate("--fresh", "--plan-only")
    runs["cancelled"] = lab.json("cancel", "latest")

    server.script = lambda asked: block()
    lab.run("ai-review", "note", "r0")
    return {kind: run["id"] for kind, run in runs.items()}


def review(lab, runs):
    reasons = ("--category", "diagnosis", "--status", "SHORT_T1", "--note", "scripted")
    lab.run("disagree", runs["model"], "Q0", *reasons, "--reviewer", "script")
    history, now, draft = History(Workspace(lab.root)), datetime.now(UTC), runs["draft from a zip"]
    source = CommentSource(pull=1, kind="comment", id=1, url=f"{PULL}#issuecomment-1", scripted=True)
    comments = [Comment(source, "script", f"/agree {draft} Q0", now, now)]
    history.verdicts.add(reconcile(history, 1, [], comments, lambda _: True).events)
    add_link(history.store, PullLink(pull=1, url=PULL, run=draft, role="draft", paid=True))
    history.store.commit_records("Record a scripted review")


def essentials(run):
    """What every later version must still read from a run."""
    fields = ("target", "state", "status", "outcome", "fit", "parameters", "missing")
    return {
        **{key: run[key] for key in ("id", "task", "state")},
        "settings": {key: run["settings"][key] for key in ("model", "prompt", "examples", "knowledge")},
        "qcaleval": run["qcaleval"] and run["qcaleval"]["mean"],
        "evaluations": [
            {key: e[key] for key in fields} | {"agree": e["verdict"] and e["verdict"]["agree"]}
            for e in run["evaluations"]
        ],
    }


if __name__ == "__main__":
    folder = Path(__file__).parents[1] / "stored" / f"format-{FORMAT}"
    if folder.exists():
        raise SystemExit(f"{folder} is there already, and must stay as it was written.")
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as running:
        made = Lab.create(Path(scratch, "lab"), running)
        ids = make_runs(made, running)
        made.run("share", ids["draft from a zip"])
        review(made, ids)
        shutil.copytree(made.root / "runs", folder / "runs")
        expected = {kind: essentials(made.json("show", run)) for kind, run in ids.items()}
    (folder / "expected.json").write_bytes(json.dumps(expected, indent=1).encode() + b"\n")
