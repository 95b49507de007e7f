"""The other commands and the largest pages, on a small input and on a large one."""

import csv
import os
import random
import shutil
import sys
import time

from PIL import Image
from playwright.sync_api import sync_playwright

from benchmarks.lab_figures import figure
from benchmarks.labs import TASK_FILE, new_lab
from benchmarks.measuring import QVERDICT, heading, measure, row
from benchmarks.server import serving
from support.github_server import REPOSITORY, WRITE_TOKEN, GitHub
from support.lab import encoded


def _on_a_chip(root, server, qubits):
    lab = new_lab(root, server, qubits, revision="1")
    side = int(qubits**0.5)
    places = "".join(f"  {qubit}: {{row: {qubit // side}, col: {qubit % side}}}\n" for qubit in range(qubits))
    lab.write("task_results/chip/topology.yaml", f"qubits:\n{places}")
    for qubit, data in enumerate(map(figure, range(qubits))):
        lab.write(f"../plots/Q{qubit}.png", data)
    with (root.parent / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [("result_id", "status"), *((f"t1-q{qubit}", "SHORT_T1") for qubit in range(qubits))]
        )
    lab.commit()
    first = lab.evaluate()["id"]
    with lab.branch():
        lab.edit(TASK_FILE, "is clean but", "is smooth but")
    api = "import qverdict; lab = qverdict.open_workspace(); lab.rows(lab.evaluate('CheckT1'))"
    commands = {
        "`try`": ["try", "draft", "--yes"],
        "`evaluate --model baseline`": ["evaluate", "CheckT1", "--model", "baseline", "--yes"],
        "`show --json`": ["show", first, "--json"],
        "`compare --markdown`": ["compare", first, "latest", "--markdown"],
        "`agree`, every target": ["agree", first, *map(str, range(qubits))],
        "`export`": ["export", first, "--format", "csv", "--out", "../run.csv"],
        "`verify`": ["verify"],
        "`site build`, four runs": ["site", "build"],
        "`add`": ["add", "../plots", "--task", "CheckRabi"],
        "`import labels`": ["import", "labels", "../labels.csv", "--task", "CheckT1"],
    }
    costs = {name: measure(QVERDICT, *arguments, cwd=root) for name, arguments in commands.items()}
    costs["Python: evaluate from reused answers, and rows"] = measure(sys.executable, "-c", api, cwd=root)
    second = next(root.glob(f"_site/compare/{first}-*")).stem.partition("-")[2]
    pages = {
        "A run": (f"runs/{first}.html", "#qv-dock:not([hidden])"),
        "A comparison": (f"compare/{first}-{second}.html", ".qv-rows"),
        # The other way round, since a pair that has a page of its own goes there.
        "Any two runs": (f"compare/index.html?a={second}&b={first}", "#qv-joined:not([hidden])"),
    }
    return costs, {
        name: _seconds_to_show(f"{(root / '_site').as_uri()}/{path}", ready) for name, (path, ready) in pages.items()
    }


def _seconds_to_show(url, ready):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        seconds = []
        for page in (browser.new_page() for _ in range(3)):
            started = time.perf_counter()
            page.goto(url)
            page.wait_for_function("ready => document.querySelector(ready)", arg=ready)
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            seconds.append(time.perf_counter() - started)
        return sorted(seconds)[1]


def _on_other_inputs(root, server, *, pixels, tasks, files, comments):
    lab = new_lab(root, server, 16, revision="1")
    for number in range(tasks):
        lab.write(f"knowledge/many/Task{number}/task.md", lab.read(TASK_FILE).replace("CheckT1", f"Task{number}"))
    lab.write("knowledge/many/Large/task.md", lab.read(TASK_FILE).replace("CheckT1", "Large"))
    for qubit in range(16):
        noise = Image.frombytes("RGB", (pixels, pixels), random.Random(qubit).randbytes(3 * pixels**2))
        lab.add_result(qubit, encoded(noise, compress_level=0), task="Large")
    lab.commit()
    with lab.branch():
        lab.edit(TASK_FILE, "is clean but", "is smooth but")
        for number, data in enumerate(map(figure, range(100, 100 + files // 2))):
            lab.add_example(f"x{number}", "SUCCESS", data)
    costs = {
        "`evaluate`, 16 figures of 30 KB or 8 MB": measure(QVERDICT, "evaluate", "Large", "--yes", cwd=root),
        "`knowledge check`, 15 or 510 tasks": measure(QVERDICT, "knowledge", "check", cwd=root),
        "`preview` among them": measure(QVERDICT, "preview", "CheckT1", cwd=root),
        "`try`, a draft of 15 or 199 files": measure(QVERDICT, "try", "draft", "--yes", cwd=root),
        "`draft list`": measure(QVERDICT, "draft", "list", cwd=root),
    }
    with GitHub(lab.publish()) as github:
        os.environ.update(GITHUB_API_URL=github.address, GITHUB_REPOSITORY=REPOSITORY, GITHUB_TOKEN=WRITE_TOKEN)
        github.push(lab)
        lab.run("github", "evaluate", "--pr", "1")
        for number in range(comments):
            github.comment("bob", f"/agree Q{number % 16}")
        costs["`github reviews`, 20 or 2,000 commands"] = measure(QVERDICT, "github", "reviews", "--pr", "1", cwd=root)
    return costs


def run(scratch):
    def place(name):
        (scratch / name).mkdir()
        return scratch / name / "lab"

    with serving() as server:
        (small, small_pages), (large, large_pages) = (_on_a_chip(place(f"chip{n}"), server, n) for n in (16, 1024))
        heading("Command", "16 qubits", "1,024 qubits", "CPU", "Peak memory")
        for name, cost in large.items():
            row(name, f"{small[name].wall:.2f} s", *cost.cells())
        heading("Page, until usable in Chromium", "16 qubits", "1,024 qubits")
        for name, seconds in large_pages.items():
            row(name, f"{small_pages[name]:.2f} s", f"{seconds:.2f} s")

        small = _on_other_inputs(place("small"), server, pixels=100, tasks=5, files=4, comments=20)
        large = _on_other_inputs(place("large"), server, pixels=1633, tasks=500, files=188, comments=2000)
        heading("Command", "Small", "Large", "CPU", "Peak memory")
        for name, cost in large.items():
            row(name, f"{small[name].wall:.2f} s", *cost.cells())
