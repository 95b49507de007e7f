"""CONTRIBUTING.md's recipes, each one new file and a few lines, carried out on a copy of the source."""

import re
import shutil
from pathlib import Path

from support.lab import plot
from support.model_server import GOOD_ANSWERS, LoopbackServer, Raw
from support.pages import check_links

PROJECT = Path(__file__).parents[2]
NEW_FILE = r"Write `([^`]+)`.*?```\w+\n(.*?)```"
ADDITION = r"In `([^`]+)`, under `([^`]+)`, add:\n\n```text\n(.*?)```"


class PlainServer(LoopbackServer):
    def respond(self, method, path, headers, body):
        return Raw({"text": GOOD_ANSWERS["status"]}) if path == "/ask" and body["images"] else Raw({}, 404)


def test_a_provider_an_importer_and_a_page_are_added_as_described(lab, tmp_path, monkeypatch):
    copy = tmp_path / "copy"
    for folder in ("src", "site_templates"):
        shutil.copytree(PROJECT / folder, copy / folder)
    guide = (PROJECT / "CONTRIBUTING.md").read_text("utf-8")
    new_files = re.findall(NEW_FILE, guide, re.DOTALL)
    assert len(new_files) == 3
    for new_file, content in new_files:
        (copy / new_file).write_text(content, "utf-8")
    for edited, place, lines in re.findall(ADDITION, guide, re.DOTALL):
        before, after = (copy / edited).read_text("utf-8").split(f"\n{place}\n")
        (copy / edited).write_text(f"{before}\n{place}\n{lines}{after}", "utf-8")
    monkeypatch.setenv("PYTHONPATH", str(copy / "src"))

    def run(*arguments):
        with lab.start(*arguments) as process:
            return "".join(process.communicate(timeout=60))

    lab.write("../scans/CheckRabi/Q03.png", plot(3))
    assert "Imported CheckRabi." in run("import", "scans", "../scans")
    with PlainServer() as plain:
        lab.configure(provider="plain", base_url=plain.address)
        assert re.search(r"Q03 .* SUCCESS", run("evaluate", "CheckRabi", "--yes"))
    assert "Built 1 run" in run("site", "build")
    assert 'href="chips/index.html"' in lab.read("_site/index.html")
    assert re.search(r"chip: <a [^>]+>1 run<", lab.read("_site/chips/index.html"))
    check_links(lab.root / "_site")
