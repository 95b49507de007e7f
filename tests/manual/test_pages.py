"""The manual is true: its commands print what it shows, its names and links exist, its generated pages are current."""

import csv
import json
import re
import runpy
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import click
import pytest
from mkdocs.commands.build import build
from mkdocs.config import load_config

from qverdict import demo
from qverdict.cli import main
from qverdict.importers.labs import qibocal_reports
from support.lab import TASK_FILE, Lab, plot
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


def steps_in(text):
    """Each command of a page, with the output that a `console` block shows under it."""
    for kind, lines in re.findall(r"^```(sh|console)\n(.*?)^```", text.replace("\\\n", ""), re.DOTALL | re.MULTILINE):
        for step in lines.splitlines() if kind == "sh" else re.split(r"^\$ ", lines, flags=re.MULTILINE)[1:]:
            line, _, shown = step.partition("\n")
            yield from ((part.strip(), shown) for part in line.partition(" #")[0].split("&&") if part.strip())


def commands_in(text):
    return [line for line, _ in steps_in(text)]


def check_output(shown, printed):
    """They are the same but for spacing. `…` stands for a cut, such as an id or a time."""
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("…"))
    assert not shown or re.fullmatch(pattern, " ".join(printed.split())), f"The manual shows\n{shown}\nfor\n{printed}"


def section(page, title):
    return PAGES[f"docs/{page}.md"].split(f"\n## {title}\n")[1].partition("\n## ")[0]


def add_figures_that_the_draft_fixes(lab, server):
    short = range(20, 28)
    for qubit in short:
        lab.add_result(qubit, plot(qubit - 6, mark=qubit), chip=CHIP, label={"status": "SHORT_T1"})
        lab.add_result(qubit + 10, plot(qubit + 40, mark=qubit), chip=CHIP, label={"status": "SUCCESS"})
    lab.commit()
    server.script = lambda asked: (
        "Status: SHORT_T1" if "too early" in asked.text and any(asked.about(q, "status") for q in short) else None
    )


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
def test_a_pages_commands_run_in_order_and_print_what_it_shows(page, reader, server, tmp_path, monkeypatch, request):
    lab = reader
    if "--model learned" in " ".join(commands_in(PAGES[page])):
        request.getfixturevalue("weights")
    if page == "docs/importing.md":
        lab.write("qverdict.toml", f'knowledge_folder = "."\n{lab.read("qverdict.toml")}')
    if page in ("README.md", "docs/importing.md"):
        for qubit, lifetime in enumerate((5, 40, 45)):
            lab.write(f"../plots/Q0{qubit}.png", plot(lifetime))
    if page == "docs/python.md":
        (lab.root / "t1.csv").unlink()
    if page in ("docs/comparing.md", "docs/models.md"):
        add_figures_that_the_draft_fixes(lab, server)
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
        for line, shown in steps_in(PAGES[page]):
            for named, real in stand_ins.items():
                line = line.replace(named, real)
            printed = ""
            match shlex.split(line):
                case ["make", "demo"] if page == "docs/loop.md":
                    # The tutorial reads only the stored runs. The rest is slow, and tests/site checks it.
                    monkeypatch.setattr(demo, "Runner", lambda _: SimpleNamespace(evaluate=lambda *_: []))
                    monkeypatch.setattr(demo, "build_site", lambda *_: SimpleNamespace(index=tmp_path))
                    lab = Lab(tmp_path)
                    lab.run("demo", ".demo")
                case _ if line.startswith(NOT_RUN):
                    pass
                case ["qverdict", "site", "serve"]:  # its Label page has tests of its own
                    for result in lab.json("results"):
                        lab.run("label", result["id"], "--status", "OTHER" if result["target"] == "0" else "SUCCESS")
                case ["qverdict", *words]:
                    asks_first = any(parameter.name == "yes" for parameter in resolved(words)[0].params)
                    printed = lab.run(*words, *["--yes"] * asks_first).stdout
                case ["git", *words]:
                    printed = lab.git(*words)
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
                case _:
                    pytest.fail(f"Teach this test to run `{line}`")
            check_output(shown, printed)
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


@pytest.mark.parametrize("shown", ["8 fixed", "Better. … 9 fixed …", "… 8 fixed … Better. …", "Better. 8 fixed. So."])
def test_output_that_was_not_printed_is_caught(shown):
    check_output("Better.\n… fixed …", "Better.  8 fixed.")
    with pytest.raises(AssertionError):
        check_output(shown, "Better.  8 fixed.")


def test_the_csv_has_the_columns_that_the_manual_names(lab):
    lab.add_result(3, plot(30), output_parameters={"t1": {"value": 30, "unit": "μs"}})
    lab.evaluate()
    columns = next(csv.reader(lab.run("export", "latest", "--format", "csv").stdout.lstrip("\ufeff").splitlines()))
    named = set(re.findall(r"`(\w+)`(?!`)", section("python", "CSV").replace("<name>", "t1")))
    assert {"status", "fitted_t1"} <= named <= set(columns)


def test_the_json_has_the_keys_that_the_manual_names(reader):
    rows = re.findall(r"^\| `(.*?)` \| (.*) \|$", section("evaluating", "In a script"), re.MULTILINE)
    assert rows
    for command, keys in rows:
        document = reader.json(*command.split(), *["--yes"] * command.startswith("try"))
        for path in re.findall(r"`(.*?)`", keys):
            outer, is_list, inner = path.rpartition("[].")
            found = document[outer] if outer else document
            assert inner in (found[0] if is_list else found), f"`{command} --json` has no {path}"


def test_the_settings_that_the_manual_shows_are_taken(lab):
    entry = lab.read("qverdict.toml")
    for settings in re.findall(r"^```toml\n(.*?)^```", "\n".join(PAGES.values()), re.DOTALL | re.MULTILINE):
        parts = (entry, settings) if settings.startswith(("[", "extra_body")) else (settings, entry)
        lab.write("qverdict.toml", settings if "[[models]]" in settings else "".join(parts))
        lab.run("knowledge", "list")
    schema = json.loads((PROJECT / "docs/schemas/config.json").read_text("utf-8"))
    keys = {key for part in schema["$defs"].values() for key in part.get("properties", ())}
    assert {"timeout"} < set(re.findall(r"^[|-] `(\w+)`", PAGES["docs/models.md"], re.MULTILINE)) <= keys


@pytest.mark.parametrize("tool", ["commands", "schemas"])
def test_generated_files_are_current(tool):
    for name, text in runpy.run_path(str(PROJECT / f"tools/{tool}.py"))["files"]().items():
        assert (PROJECT / name).read_text("utf-8") == text, f"{name} is stale. Run `make docs`."


def test_the_manual_is_a_tab_of_the_site_with_no_dead_link(lab):
    shutil.copytree(PROJECT / "docs", lab.root / "docs")
    shutil.copy(PROJECT / "mkdocs.yml", lab.root)
    lab.run("site", "build")
    check_links(lab.root / "_site")
    assert re.search(r'href="docs/index.html" class="md-tabs__link">\s*Manual', lab.read("_site/index.html"))
    for page in PAGES.keys() - {"README.md", "docs/index.md"}:
        assert f"]({Path(page).name})" in PAGES["docs/index.md"], f"the contents lack {page}"
    for page, anchor in re.findall(r"\]\((docs/[\w-]+)\.md#?([^)]*)\)", PAGES["README.md"]):
        assert f'id="{anchor}' in lab.read(f"_site/{page}.html")


def test_mkdocs_builds_the_manual_with_no_warning_and_every_picture_is_used(tmp_path, caplog):
    caplog.set_level("WARNING", "mkdocs")
    build(load_config(str(PROJECT / "mkdocs.yml"), site_dir=str(tmp_path / "manual"), strict=True))
    assert not caplog.messages
    used = set(re.findall(r"images/(\w+\.png)\)", "".join(PAGES.values())))
    assert used == {picture.name for picture in PROJECT.glob("docs/images/*.png")}
