"""The manual is true: its commands run, its links lead somewhere, and its generated pages are current."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import click
import pytest

from qverdict.cli import main
from qverdict.importers.labs import qibocal_reports
from support.lab import TASK_FILE, TASK_TEXT, Lab, plot
from support.lab_folders import analysis, node, report, workflow
from support.pages import check_links
from support.qcaleval_copy import row, write_parquet
from support.qdash_server import CHIP, TOKEN, QDashServer
from support.review_lab import block

PROJECT = Path(__file__).parents[2]
PAGES = {path.relative_to(PROJECT).as_posix(): path.read_text("utf-8") for path in sorted(PROJECT.glob("docs/*.md"))}
PAGES["README.md"] = (PROJECT / "README.md").read_text("utf-8")
# .ci/run does the like of the first four. The last needs llama.cpp's vocabularies.
NOT_RUN = ("make ", "pip install ", "python3 -m venv ", "source ", "qverdict programs tokens ")
SAVED_BY = {"qualibrate": node, "quantify": analysis, "laboneq": workflow, "qibocal": report}
OLDER_TASK = "# CheckOld\n\nMeasures.\n\n## Expected result\n\nA decay.\n\n- good_visual: one decay\n"


def commands_in(text):
    lines = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.DOTALL | re.MULTILINE)).replace("\\\n", "").splitlines()
    return [part.strip() for line in lines for part in line.partition(" #")[0].split("&&") if part.strip()]


def resolved(words):
    """The command that the first words name, and the other words."""
    command = main
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        command, words = command.commands[words[0]], words[1:]
    return command, words


@pytest.fixture
def reader(lab, server, tmp_path):
    """Has the chip, results, branch and files that the manual's examples name."""
    shutil.rmtree(lab.root / "task_results")
    for qubit in (0, 4, 5, 7):
        lab.add_result(qubit, plot(10 + qubit), id=f"t1-q{qubit:02}", chip=CHIP)
    entry = lab.read("qverdict.toml")
    lab.write("qverdict.toml", "".join(entry.replace('"lab"', f'"{name}"') for name in ("lab", "first", "second")))
    lab.write("td-characterization/CheckOld/index.md", OLDER_TASK)
    lab.write("t1.csv", re.search(r"```text\n(target,.*?)```", PAGES["docs/importing.md"], re.DOTALL)[1])
    for place in ("Q04.png", "../plots/Q04.png"):
        lab.write(place, plot(33))
    (lab.root / "benchmarks/programs").mkdir(parents=True)
    write_parquet(tmp_path / "data/QCalEval/test.parquet", [row("fringes")])
    lab.commit()
    with lab.branch("t1-window"):
        lab.edit(TASK_FILE, "ends early", "ends too early")

    def answer(asked):
        if asked.body["messages"][0]["role"] == "system":
            return block()
        return "Green." if "kept" in asked.text or "colour" in asked.text else None

    server.script = answer
    server.pages["/v1/models"] = {"data": [{"id": "m"}]}
    lab.evaluate()
    lab.publish()
    return lab


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if commands_in(text)])
def test_a_pages_commands_run_in_order(page, reader, server, tmp_path, monkeypatch, request):
    lab = reader
    if "--model learned" in " ".join(commands_in(PAGES[page])):
        request.getfixturevalue("weights")
    if page == "docs/importing.md":
        lab.write("qverdict.toml", f'knowledge_folder = "."\n{lab.read("qverdict.toml")}')
    if page == "README.md":
        for qubit, lifetime in enumerate((5, 40, 45)):
            lab.write(f"../plots/Q0{qubit}.png", plot(lifetime))
    if page == "docs/python.md":
        (lab.root / "t1.csv").unlink()
    if page == "docs/scores.md":
        lab.run("label", "t1-q04", "--status", "SHORT_T1")
    if page == "docs/loop.md":
        lab.git("rm", "-rq", "knowledge")
    if save := SAVED_BY.get(Path(page).stem):
        save(tmp_path / "data" / Path(page).stem)
        monkeypatch.setattr(qibocal_reports, "draw_plotly", lambda *_: [plot(20)])
    with QDashServer() as qdash:
        qdash.add(9)
        stand_ins = {
            "http://127.0.0.1:8080/v1": server.url,
            "https://qdash.example.org": qdash.address,
            "TOKEN=...": f"TOKEN={TOKEN}",
            "~/": f"{tmp_path.as_posix()}/",
        }
        for line in commands_in(PAGES[page]):
            for shown, real in stand_ins.items():
                line = line.replace(shown, real)
            match shlex.split(line):
                case _ if line.startswith(NOT_RUN):
                    pass
                case ["qverdict", "site", "serve"]:  # its Label page has tests of its own
                    for result in lab.json("results"):
                        lab.run("label", result["id"], "--status", "OTHER" if result["target"] == "0" else "SUCCESS")
                case ["qverdict", *words]:
                    asks_first = any(parameter.name == "yes" for parameter in resolved(words)[0].params)
                    lab.run(*words, *["--yes"] * asks_first)
                case ["git", *words]:
                    lab.git(*words)
                case ["cd", folder]:
                    lab = Lab((lab.root / folder).resolve(), server)
                case ["mkdir", "-p", folder]:
                    (lab.root / folder).mkdir(parents=True, exist_ok=True)
                case ["export", *settings]:
                    for setting in settings:
                        monkeypatch.setenv(*setting.split("="))
                case ["$EDITOR", "qverdict.toml"]:
                    # The first entry alone: the others name servers that are not this test's.
                    entry = re.search(r"^# \[\[models]]\n(# .*\n)+", lab.read("qverdict.toml"), re.M)[0]
                    model = re.sub(r"^# ", "", entry, flags=re.M).replace("http://127.0.0.1:8080/v1", server.url)
                    assert re.findall(r'base_url = "(.*)"', model) == [server.url]
                    lab.edit("qverdict.toml", entry, model)
                case ["$EDITOR", path]:
                    is_written = (lab.root / path).exists() and "Short T1" in lab.read(path)
                    lab.edit(path, "ends", "plainly ends") if is_written else lab.write(path, TASK_TEXT)
                case _:
                    pytest.fail(f"Teach this test to run `{line}`")
    monkeypatch.chdir(lab.root)
    for code in re.findall(r"^```python\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE):
        exec(code, {})


@pytest.mark.parametrize("page", PAGES)
def test_every_command_and_option_that_a_page_names_exists(page):
    for line in re.findall(r"`(qverdict [^`]+)`", PAGES[page]) + commands_in(PAGES[page]):
        if line.startswith("qverdict "):
            command, words = resolved(line.split()[1:])
            flags = {flag for parameter in command.params for flag in parameter.opts}
            assert set(re.findall(r"--[a-z-]+", " ".join(words))) <= flags, line
    assert not re.search(r"pip install\W+qverdict", PAGES[page])


@pytest.mark.parametrize("tool", ["commands", "schemas"])
def test_generated_files_are_current(tool):
    for name, text in runpy.run_path(str(PROJECT / f"tools/{tool}.py"))["files"]().items():
        assert (PROJECT / name).read_text("utf-8") == text, f"{name} is stale. Run `make docs`."


def test_the_manual_is_a_tab_of_the_site_with_no_dead_link(lab):
    shutil.copytree(PROJECT / "docs", lab.root / "docs")
    shutil.copy(PROJECT / "mkdocs.yml", lab.root)
    lab.run("site", "build")
    check_links(lab.root / "_site")
    assert re.search(r'href="docs/loop.html" class="md-tabs__link">\s*Manual', lab.read("_site/index.html"))
    for page in PAGES.keys() - {"README.md"}:
        assert f'href="{Path(page).stem}.html"' in lab.read("_site/docs/loop.html"), f"mkdocs.yml lacks {page}"
        assert f"]({page}) |" in PAGES["README.md"], f"the README's table lacks {page}"
    for page, anchor in re.findall(r"\]\((docs/[\w-]+)\.md#?([^)]*)\)", PAGES["README.md"]):
        assert f'id="{anchor}' in lab.read(f"_site/{page}.html")
