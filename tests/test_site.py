import html
import re
from pathlib import Path
from urllib.parse import unquote

import httpx
import pytest

from lab import TASK_FILE, Lab
from model_server import GOOD_ANSWERS

PROJECT = Path(__file__).parents[1]
HOSTILE = "<script>alert(1)</script></details> |0⟩ <Z> {{ 7*7 }} QVERDICTTITLE"


def check_links(site):
    """Every link and every resource is a file of the site, or an anchor in one."""
    pages = {page: page.read_text("utf-8") for page in site.resolve().rglob("*.html")}
    for page, text in pages.items():
        for tag, link in re.findall(r'<(\w+)[^>]*? (?:href|src)="([^"]*)"', text):
            if tag == "a" and link.startswith("http"):
                continue
            path, _, anchor = unquote(html.unescape(link)).partition("#")
            target = (page.parent / path.partition("?")[0]).resolve() if path else page
            assert target.is_file(), f"{page.name} links to {link}"
            assert not anchor or f'id="{anchor}"' in pages[target], f"{page.name} links to {link}"


def test_the_site_shows_runs_evaluations_and_the_exact_prompts(lab, server):
    run = lab.evaluate("--examples", "in-context")["id"]
    lab.run("site", "build")
    check_links(lab.root / "_site")
    assert f"runs/{run}.html" in lab.read("_site/index.html")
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
    assert "<script>alert" not in lab.stored_text("_site")
    for folder in ("runs", "prompts", "compare"):
        assert HOSTILE in html.unescape(lab.stored_text(f"_site/{folder}"))


def test_a_workspace_overrides_one_template(lab):
    run = lab.evaluate()["id"]
    lab.write("site_templates/run.html", "Ours: {{ report.task }}")
    lab.run("site", "build")
    assert "Ours: CheckT1" in lab.read(f"_site/runs/{run}.html")
    assert run in lab.read("_site/index.html")
    lab.write("site_templates/run.html", "\n{% if %}")
    assert "site_templates/run.html:2" in lab.run("site", "build", exit=2).stderr


@pytest.mark.parametrize("out", [".", "knowledge", "qverdict.toml"])
def test_only_a_folder_that_a_build_made_is_emptied(lab, out):
    assert "did not make" in lab.refused("site", "build", "--out", out)
    lab.run("site", "build", "--out", "../public")
    lab.write("../public/old/stale.html", "")
    lab.run("site", "build", "--out", "../public")
    assert not (lab.root / "../public/old").exists()


def test_serve_answers_on_loopback(lab):
    run = lab.evaluate()["id"]
    with lab.start("site", "serve", "--port", "0") as process:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
            assert run in httpx.get(address).text
        finally:
            process.kill()


def test_the_demo_needs_no_model_and_shows_a_drafts_true_result(tmp_path):
    demo = Lab(tmp_path).json("demo")
    lab = Lab(Path(demo["workspace"]))
    b, a, *others = lab.json("runs")
    assert len({run["task"] for run in others}) == 8
    assert all(run["totals"]["complete"] == run["totals"]["targets"] >= 16 for run in others)
    comparison = lab.json("compare", a["id"], b["id"])
    assert comparison["fixed"] > comparison["broke"]
    assert comparison["headline"] in html.unescape(lab.read(f"_site/compare/{a['id']}-{b['id']}.html"))
    assert "demo-reviewer (scripted) agrees" in lab.read(f"_site/runs/{b['id']}.html")
    check_links(lab.root / "_site")
    assert lab.git("status", "--porcelain") == ""
    assert "already exists" in Lab(tmp_path).run("demo", exit=2).stderr

    lab.git("switch", demo["draft"])
    for task in lab.json("knowledge", "check", "--strict"):
        examples = lab.json("knowledge", "show", task["task"])["examples"]
        assert [example["status"] for example in examples] == task["statuses"]


def test_the_sample_is_small():
    files = [path for name in ("knowledge", "task_results", "runs") for path in (PROJECT / name).rglob("*")]
    assert 0 < sum(path.stat().st_size for path in files if path.is_file()) < 8_000_000
