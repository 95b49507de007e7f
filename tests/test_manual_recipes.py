"""CONTRIBUTING.md's recipes, each one new file and one line, carried out on a copy of the source."""

import re
import shutil
from pathlib import Path

from lab import plot
from model_server import GOOD_ANSWERS, LoopbackServer, Raw
from test_site import check_links

PROJECT = Path(__file__).parents[1]
RECIPE = r"Write `([^`]+)`.*?```\w+\n(.*?)```\n\nIn `([^`]+)`, under `([^`]+)`, add:\n\n```text\n([^\n]+)\n```"


class PlainServer(LoopbackServer):
    def respond(self, method, path, headers, body):
        return Raw({"text": GOOD_ANSWERS["status"]}) if path == "/ask" and body["images"] else Raw({}, 404)


def test_a_provider_an_importer_and_a_page_are_added_as_described(lab, tmp_path, monkeypatch):
    copy = tmp_path / "copy"
    for folder in ("src", "site_templates"):
        shutil.copytree(PROJECT / folder, copy / folder)
    recipes = re.findall(RECIPE, (PROJECT / "CONTRIBUTING.md").read_text("utf-8"), re.DOTALL)
    assert len(recipes) == 3
    for new_file, content, edited, place, line in recipes:
        (copy / new_file).write_text(content, "utf-8")
        before, after = (copy / edited).read_text("utf-8").split(f"\n{place}\n")
        (copy / edited).write_text(f"{before}\n{place}\n{line}\n{after}", "utf-8")
    monkeypatch.setenv("PYTHONPATH", str(copy / "src"))

    def run(*arguments):
        with lab.start(*arguments) as process:
            return "".join(process.communicate(timeout=60))

    lab.write("../scans/CheckRabi/Q03.png", plot(3))
    assert "Imported CheckRabi." in run("import", "scans", "../scans")
    with PlainServer() as plain:
        lab.configure(provider="plain", base_url=plain.address)
        assert re.search(r"Q03 +\w+ +SUCCESS", run("evaluate", "CheckRabi", "--yes"))
    assert "Built 1 run" in run("site", "build")
    assert 'href="chips/index.html"' in lab.read("_site/index.html")
    assert re.search(r"chip: <a [^>]+>1 run<", lab.read("_site/chips/index.html"))
    check_links(lab.root / "_site")
