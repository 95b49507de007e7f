import html
import re
import shutil
import time
from pathlib import Path

import httpx
import pytest

from support.lab import TASK_FILE, Lab, plot
from support.model_server import GOOD_ANSWERS
from support.pages import check_links

PROJECT = Path(__file__).parents[2]
HOSTILE = "<script>alert(1)</script></details> |0⟩ <Z> {{ 7*7 }} QVERDICTTITLE"


def test_the_site_shows_runs_evaluations_and_the_exact_prompts(lab, server):
    run = lab.evaluate("--examples", "in-context")["id"]
    lab.run("site", "build")
    check_links(lab.root / "_site")
    assert f"runs/{run}.html" in lab.read("_site/runs.html")
    page = lab.read(f"_site/runs/{run}.html")
    assert all(
        text in page for text in ("one decay", "The qubit is usable.", "SUCCESS", "500 tokens", "supporting evidence")
    )
    prompts = html.unescape(lab.stored_text("_site/prompts"))
    assert all(part["text"] in prompts for call in server.calls for part in call.parts if part["type"] == "text")
    assert all(answer in prompts for answer in GOOD_ANSWERS.values())
    assert lab.git("status", "--porcelain") == ""


def test_text_from_models_and_knowledge_stays_text(lab, server):
    with lab.branch():
        lab.edit(TASK_FILE, "ends early", HOSTILE)
    server.script = lambda asked: f"{GOOD_ANSWERS[asked.question]} {HOSTILE}"
    lab.run("try", "draft", "--yes")
    lab.run("site", "build")
    assert not any(b"<script>alert" in path.read_bytes() for path in lab.root.glob("_site/**/*.*"))
    for folder in ("runs", "prompts", "compare", "results", "knowledge"):
        assert HOSTILE in html.unescape(lab.stored_text(f"_site/{folder}"))


def test_a_workspace_overrides_one_template(lab):
    run = lab.evaluate()["id"]
    lab.write("site_templates/run.html", "Ours: {{ report.task }}")
    lab.run("site", "build")
    assert "Ours: CheckT1" in lab.read(f"_site/runs/{run}.html")
    assert run in lab.read("_site/runs.html")
    lab.write("site_templates/run.html", "\n{% if %}")
    assert "site_templates/run.html:2" in lab.run("site", "build", exit=2).stderr


@pytest.mark.parametrize("out", [".", "knowledge", "qverdict.toml"])
def test_only_a_folder_that_a_build_made_is_emptied(lab, out):
    assert "did not make" in lab.refused("site", "build", "--out", out)
    lab.run("site", "build", "--out", "../public")
    lab.write("../public/old/stale.html", "")
    lab.run("site", "build", "--out", "../public")
    assert not (lab.root / "../public/old").exists()


def test_serve_answers_on_loopback_and_rebuilds_on_change(lab):
    run = lab.evaluate()["id"]
    with lab.start("site", "serve", "--port", "0") as process:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
            assert run in httpx.get(f"{address}runs.html").text
            assert httpx.get(address, headers={"Host": "elsewhere.invalid"}).status_code == 403
            later, deadline = lab.evaluate()["id"], time.monotonic() + 60
            while later not in httpx.get(f"{address}runs.html").text:
                assert time.monotonic() < deadline
                time.sleep(0.2)
        finally:
            process.kill()


def test_the_demo_needs_no_model_and_shows_a_drafts_true_result(tmp_path):
    done = Lab(tmp_path).run("demo", ".demo")
    assert "the demo uses the baseline" in done.stderr
    printed = " ".join(done.stdout.split())
    readme = (PROJECT / "README.md").read_text("utf-8")
    shown, _, address = re.search(r"```text\n(.*?)```", readme, re.DOTALL)[1].partition("…")
    assert printed.startswith(" ".join(shown.split()))
    assert printed.endswith(address.strip())

    lab = Lab(tmp_path / ".demo")
    runs = lab.json("runs", "--all")
    t1_runs = [lab.json("show", run["id"]) for run in runs if run["task"] == "CheckT1"]
    judged = {(run["evaluations"][0]["result_id"], run["settings"]["model"]) for run in t1_runs}
    nights = ["t1-q00", *(f"t1-q00-202612{day}" for day in (15, 16, 17, 18))]
    assert judged == {(night, "baseline") for night in nights[:4]} | {(night, "claude") for night in nights[3:]}
    assert all(score["labelled"] >= 15 for score in lab.json("scores"))
    assert all(run["totals"]["complete"] == run["totals"]["targets"] >= 15 for run in runs)
    front = html.unescape(lab.read("_site/index.html"))
    assert all(words in front for words in ("Claude, answering many requests", "T1 ≈ 8.05 μs", "13 fixed", "simulated"))
    [page] = (lab.root / "_site/knowledge").glob("draft-*.html")
    assert "How the search went" in lab.read(page)
    assert "edited since" not in lab.read(page)
    check_links(lab.root / "_site")
    assert lab.git("status", "--porcelain") == ""
    assert "already exists" in Lab(tmp_path).run("demo", ".demo", exit=2).stderr

    edited, tried = re.search(r"Last edited (.*?) UTC. Tried (.*?) UTC", lab.read("_site/index.html")).groups()
    assert edited <= tried

    lab.git("switch", "state-t1ef-limits")
    for task in lab.json("knowledge", "check", "--strict"):
        examples = lab.json("knowledge", "show", task["task"])["examples"]
        assert [*(example["status"] for example in examples), "OTHER"] == task["statuses"]


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_an_incremental_build_equals_a_cold_one(lab, server, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1800000000")
    lab.configure(revision="1")
    lab.commit()
    first = lab.evaluate()["id"]
    other = lab.clone("other")

    def try_a_draft():
        with lab.branch():
            lab.edit(TASK_FILE, "ends early", "ends very early")
        lab.run("try", "draft", "--yes")

    def pull():
        other.run("disagree", first, "1", "--category", "other", "--status", "NO_SIGNAL")
        other.evaluate("--target", "0")
        lab.git("pull", "--no-rebase", "--no-edit", other.root)

    changes = [
        lambda: None,
        lambda: lab.evaluate("--plan-only", "--fresh"),
        lambda: lab.run("retry", "latest", "--yes"),
        try_a_draft,
        lambda: lab.run("agree", first, "0"),
        pull,
        lambda: lab.add_result(2, plot(5), label={"status": "NO_SIGNAL"}),
        lambda: lab.add_result(0, plot(7), "later", finished_at="2027-01-14"),
        lambda: (lab.root / "task_results/chip/CheckT1/later").rename(lab.root / "task_results/chip/CheckT1/moved"),
        lambda: lab.run("label", "later", "--status", "SHORT_T1"),
        lambda: lab.write(".gitignore", "moved/"),
        lambda: lab.write("task_results/chip/topology.yaml", "qubits: {0: {row: 0, col: 0}, 1: {row: 2, col: 1}}"),
        lambda: lab.edit(TASK_FILE, "Ask a colleague", "Ask a friend"),
        # The note is held until the edit that it read is committed.
        lambda: (lab.run("ai-review", "note", "r0"), lab.commit()),
        lambda: shutil.rmtree(next(lab.root.glob(f"runs/*/*/*{first}"))),
        lambda: lab.git("branch", "-D", "draft"),
        lambda: lab.write("site_templates/result.html", "{{ lines | length }}"),
    ]
    server.script = lambda asked: "Decision: PASS" if len(asked.body["messages"]) > 1 else None
    before = None
    for number, change in enumerate(changes):
        change()
        lab.run("site", "build")
        lab.run("site", "build", "--out", f"../cold{number}")
        incremental, cold = contents(lab.root / "_site"), contents(lab.root.parent / f"cold{number}")
        assert [name for name in incremental | cold if incremental.get(name) != cold.get(name)] == [], number
        assert incremental != before
        check_links(lab.root / "_site")
        before = incremental
    assert [name for name, data in cold.items() if data and b"2027-01-15 08:00 UTC" in data] == ["assets/as-of.css"]


def test_a_small_site_keeps_drafts_and_reviewed_runs_and_says_what_it_left_out(lab):
    lab.configure("site_megabytes = 3", revision="1")
    lab.commit()
    with lab.branch():
        lab.edit(TASK_FILE, "ends early", "ends very early")
    (tried,) = lab.json("try", "draft", "--yes")
    reviewed, forgotten = lab.evaluate()["id"], lab.evaluate()["id"]
    lab.run("agree", reviewed, "0")
    latest = [lab.evaluate()["id"] for _ in range(60)][-1]
    built = lab.json("site", "build")
    kept = {path.stem for path in lab.root.glob("_site/runs/*")}
    assert (kept >= {tried["a"], tried["b"], reviewed, latest}, forgotten in kept) == (True, False)
    assert sum(len(data) for data in contents(lab.root / "_site").values() if data) == built["size"] < 3 * 2**20
    assert f"{64 - len(kept)} older runs left out" in lab.read("_site/runs.html")
    check_links(lab.root / "_site")

    lab.configure(revision="1")
    lab.evaluate("--plan-only")
    lab.run("site", "build")
    page = re.search(r'href="\.\./(results/\w+\.html)">r0', lab.read(f"_site/runs/{latest}.html"))[1]
    assert "on its way" in lab.read(f"_site/{page}")
    listed = []
    while page:
        text = lab.read(f"_site/{page}")
        listed += re.findall(r'href="\.\./runs/(\w+)\.html', text)
        page = (re.findall(r'href="\.\./([^"]+)">Older', text) or [None])[0]
    assert listed == [run["id"] for run in lab.json("runs", "--all")]


def test_knowledge_shows_formulas_and_diagrams_and_no_markup_of_its_own(lab):
    gantt = "```mermaid\ngantt\n  section Drive\n  π <b> :d1, 0, 20ms\n  wait :done, d2, after d1, 60ms\n```"
    formula = r"$e^{-t/T_1}$ and $\text{<img src=x>}\href{javascript:alert(1)}{x}$ and $\frac{$"
    links = "![far](http://elsewhere.invalid/a.png) [other](../Other/task.md) ![own](examples/1-good.png) <i>raw</i>"
    lab.edit(TASK_FILE, "Ask a colleague.", f"{gantt}\n\n{formula}\n\n{links}")
    lab.run("site", "build")
    page = lab.stored_text("_site/knowledge")
    assert all(text in page for text in ("<msup>", "π &lt;b&gt;", "margin-left:25.0%;width:75.0%", 'alt="own"'))
    assert not any(text in page for text in ("<img src=x", "javascript:", "elsewhere.invalid", "<i>raw"))
    check_links(lab.root / "_site")


def test_the_sample_is_small():
    files = [path for name in ("knowledge", "task_results", "runs") for path in (PROJECT / name).rglob("*")]
    assert 0 < sum(path.stat().st_size for path in files if path.is_file()) < 20_000_000
