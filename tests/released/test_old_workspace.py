"""A workspace that the released version made and worked in goes on under this one."""

import csv
import json
import shutil
import threading

from PIL.PngImagePlugin import PngInfo

from support.lab import TASK_FILE, TASK_TEXT, Lab, plot
from support.pages import check_links
from support.release import ReleasedLab, differences
from support.review_lab import block

BAD = plot(5)


def answer(asked):
    """The model accepts the short decay unless the knowledge says `too early`."""
    if asked.body["messages"][0]["role"] == "system":
        return block()
    is_caught = asked.question == "status" and "too early" in asked.text and asked.about(2)
    return "Status: SHORT_T1\nSuggested range: N/A\nNotes: It ends early." if is_caught else None


def set_up(old):
    old.run("init")
    shutil.rmtree(old.root / "knowledge", ignore_errors=True)
    old.configure(revision="1", concurrency=1)
    old.write(TASK_FILE, TASK_TEXT)
    old.add_example("1-good", "SUCCESS", plot(45), parameters="{t1: 45}")
    tags = PngInfo()
    tags.add_text("Software", "a plotting library")
    for name, figure in {"Q00": plot(50, pnginfo=tags), "Q01": plot(40), "Q02": BAD}.items():
        old.write(f"../plots/{name}.png", figure)
    added = old.json("add", "../plots", "--task", "CheckT1", "--chip", "chip")["results"]
    old.write("../labels.csv", "target,status,t1\nQ00,SUCCESS,50\n")
    old.run("import", "labels", "../labels.csv", "--task", "CheckT1")
    old.commit()
    return [result["id"] for result in added]


def killed_run(old):
    """Seven answers have arrived, and are only in the journal."""
    server, stalled, release = old.server, threading.Event(), threading.Event()
    server.take()

    def stall_after_seven(asked):
        if len(server.calls) > 7:
            stalled.set()
            release.wait(60)

    server.script = stall_after_seven
    with old.start("evaluate", "CheckT1", "--fresh", "--yes") as process:
        assert stalled.wait(60)
        process.kill()
    release.set()
    server.script = answer
    return old.json("show", "latest")["id"]


def work_in(old):
    """Returns the ids of its runs by kind."""
    results = set_up(old)
    runs = {"shared": old.evaluate()["id"], "in context": old.evaluate("--examples", "in-context")["id"]}
    old.run("agree", runs["shared"], "Q01")
    old.run("disagree", runs["shared"], "Q02", "--category", "diagnosis", "--status", "SHORT_T1", "--note", "10 µs")

    old.edit(TASK_FILE, "ends early", "ends too early")
    old.run("knowledge", "zip", "CheckT1", "--out", "../draft.zip")
    old.git("restore", TASK_FILE)
    runs["zip"] = old.json("try", "../draft.zip", "--yes")[0]["b"]

    old.run("ai-review", "note", results[0])
    names = ("--task-name", "CheckT1", "--chip-id", "chip", "--qid", "0", "--task-id", results[0])
    old.run("ai-review", "capture", *names, "--output", "../snapshot.json")
    old.run("ai-review", "run", "--snapshot", "../snapshot.json", "--output-dir", "../before")
    runs["killed"] = killed_run(old)
    return runs


def facts(lab, runs):
    lab.run("export", runs["shared"], "--format", "csv", "--out", "../rows.csv")
    rows = list(csv.DictReader(lab.read("../rows.csv").removeprefix("\ufeff").splitlines(keepends=True)))
    (lab.root / "../rows.csv").unlink()
    shown = {kind: lab.json("show", run) for kind, run in runs.items()}
    return {
        "show": shown,
        "runs": lab.json("runs"),
        "compare": lab.json("compare", runs["shared"], runs["zip"]),
        "csv": rows,
    }


def test_this_version_opens_it_with_the_same_facts_and_carries_on(tmp_path, server, release):
    (tmp_path / "lab").mkdir()
    lab, server.script = Lab(tmp_path / "lab", server), answer
    old = ReleasedLab(lab, release)
    runs = work_in(old)
    before, stored = (
        facts(old, runs),
        {path: path.read_bytes() for path in lab.root.glob("runs/*/**/*.*") if path.is_file()},
    )
    assert {json.loads(data)["format"] for path, data in stored.items() if path.suffix == ".json"} == {1}

    changed = differences(before, facts(lab, runs))

    # Only the wording of a comparison has changed.
    assert {place for place, _, _ in changed} <= {".compare.headline", ".compare.notes"}
    assert lab.json("verify")["problems"] == []
    labels = {result["target"]: result["label"]["status"] for result in lab.json("results")}
    assert labels == {"0": "SUCCESS", "1": "SUCCESS", "2": "SHORT_T1"}
    assert not any(result["is_new"] for result in lab.json("add", "../plots", "--task", "CheckT1")["results"])
    lab.run("draft", "zip", runs["zip"], "--out", "../back.zip")
    assert (tmp_path / "back.zip").read_bytes() == (tmp_path / "draft.zip").read_bytes()

    server.take()
    assert lab.json("retry", runs["killed"], "--yes")["state"] == "completed"
    assert len(server.take()) == 18 - 7

    new = lab.evaluate("--draft", "../draft.zip")["id"]
    comparison = lab.json("compare", runs["shared"], new)
    assert (comparison["fixed"], comparison["broke"], len(comparison["rows"])) == (1, 0, 3)

    lab.run("ai-review", "run", "--snapshot", "../snapshot.json", "--output-dir", "../after")
    lab.run("ai-review", "diff", "../before", "../after")
    lab.run("init", "--update")
    lab.run("sync")
    lab.run("site", "build")
    check_links(lab.root / "_site")
    assert "One clean decay." in lab.stored_text("_site/results")
    assert lab.json("verify")["problems"] == []
    assert {path: path.read_bytes() for path in stored} == stored
