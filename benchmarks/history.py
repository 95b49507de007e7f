"""A lab's thirtieth day against its first. The older workspace is built once, and kept in QVERDICT_BENCH_LAB."""

import itertools
import os
import re
import sys
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks import PROJECT
from benchmarks.lab_figures import figure
from benchmarks.labs import peer_job
from benchmarks.measuring import PEERS, QVERDICT, heading, measure, row, size_of
from benchmarks.nights import QUBITS, TASKS, NightlyLab
from benchmarks.server import serving
from qverdict.core.files import write_whole
from qverdict.learned.weights import FOLDER_VARIABLE

_NIGHTS = 30
_TASK = TASKS[0]
# Outside the navigation, MkDocs' time is linear in the pages, so one in this many is built.
_MKDOCS_SAMPLE = 5


def morning(lab):
    """One more night, from its data folder to the site."""
    lab.run("site", "build")
    lab.measure()
    costs = {"`import`": measure(QVERDICT, "import", "quantify", lab.data, cwd=lab.root)}
    lab.commit("Add a night")
    for name, arguments in (
        ("`evaluate --all`", ("evaluate", "--all", "--questions", "all", "--yes")),
        ("`site build`", ("site", "build")),
    ):
        costs[name] = measure(QVERDICT, *arguments, cwd=lab.root)
    figures = [str(path) for path in max(lab.data.iterdir()).rglob("*.png")]
    return costs, measure(sys.executable, PEERS / "floor.py", peer_job(lab, figures=figures), cwd=lab.root)


def daily_work(lab):
    """Each piece of work by its name, with a function that gives its command and does what must come before."""
    older, newer = (lab.evaluate()["id"] for _ in range(2))
    results, qubits = (each["result_id"] for each in lab.json("show", newer)["evaluations"]), iter(range(QUBITS))
    numbers = itertools.count(10**6 + 100 * int(lab.git("rev-list", "--count", "HEAD")))

    def command(*arguments):
        return lambda: [QVERDICT, *arguments]

    def python(call):
        return lambda: [sys.executable, "-c", f"import qverdict; lab = qverdict.open_workspace(); {call(new_plot())}"]

    def new_plot():
        path = lab.root.with_name("T1_Q0.png")
        path.write_bytes(figure(next(numbers)))
        return path

    def new_draft():
        lab.draft(name := f"timed-{next(numbers)}", _TASK)
        return name

    def site_after_a_verdict():
        lab.run("site", "build")
        lab.run("agree", newer, next(qubits))
        return [QVERDICT, "site", "build"]

    def batch_import():
        run = lab.evaluate("--fresh", "--plan-only")["id"]
        requests, answers = (lab.root.with_name(name) for name in ("requests.jsonl", "answers.jsonl"))
        requests.unlink(missing_ok=True)
        lab.run("batch", "export", run, "--out", requests)
        answers.write_text(lab.server.answer_batch(requests.read_text("utf-8")), "utf-8")
        return [QVERDICT, "batch", "import", run, answers]

    return {
        "`site build` after one verdict": site_after_a_verdict,
        "`evaluate`, asking afresh": command("evaluate", _TASK, "--fresh", "--yes"),
        "`evaluate --all`, with nothing new": command("evaluate", "--all", "--yes"),
        "`try`": lambda: [QVERDICT, "try", new_draft(), "--yes"],
        "`preview`": command("preview", _TASK, "--target", "0"),
        "`agree`": lambda: [QVERDICT, "agree", newer, next(qubits)],
        "`label`": lambda: [QVERDICT, "label", next(results), "--status", "SUCCESS"],
        "`runs`": command("runs"),
        "`show`": command("show", newer),
        "`compare`": command("compare", older, newer),
        "`chip`": command("chip"),
        "`results`, one task": command("results", _TASK),
        "`scores`": command("scores"),
        "`draft list`": command("draft", "list"),
        "`import`, with nothing new": command("import", "quantify", lab.data),
        "`ai-review note`": lambda: [QVERDICT, "ai-review", "note", next(results)],
        "`add --review`": lambda: [QVERDICT, "add", new_plot(), "--task", _TASK, "--review"],
        "`batch import`": batch_import,
        "`lab.judge`": python(lambda plot: f"lab.judge({str(plot)!r}, task={_TASK!r}, target=0)"),
        "`lab.add`": python(lambda plot: f"lab.add({str(plot)!r}, task={_TASK!r}, target=0)"),
        "`lab.rows`": python(lambda _: f"lab.rows({newer!r})"),
    }


def _day_of(lab):
    steps, floor = morning(lab)
    lab.work([lab.json("show", run["id"]) for run in lab.json("runs")[:4]])
    costs = {name: median(prepare, lab) for name, prepare in daily_work(lab).items()}
    # The timed figures are dated today, and would hide the next night's.
    lab.git("clean", "-fd", "task_results")
    lab.git("branch", "-D", *lab.git("branch", "--list", "timed-*").split())
    return steps, floor, costs


def median(prepare, lab):
    return sorted(measure(*prepare(), cwd=lab.root) for _ in range(3))[1]


def _port_of(root):
    """A kept workspace must find its server where it was, or its stored answers would be another model's."""
    settings = root / "qverdict.toml"
    return urlsplit(tomllib.loads(settings.read_text())["models"][0]["base_url"]).port if settings.exists() else 0


def print_site(lab):
    site, built = lab.root / "_site", lab.json("site", "build")
    sizes = {folder.name: size_of(folder) for folder in site.iterdir() if folder.is_dir()}
    of_runs = sum(sizes[name] for name in ("runs", "prompts", "results", "digests", "compare"))
    print(
        f"\nThe site holds {built['runs']} runs in {built['size'] / 1e6:,.0f} MB. Figures aside, a run takes "
        f"{of_runs / built['runs'] / 1e6:.2f} MB, and the qubits' pages {sizes['qubits'] / 1e6:.1f} MB in all."
    )


def _plain_mkdocs(site, scratch):
    """The same pages' bodies, as Markdown files. No navigation and no search, which is MkDocs at its quickest."""
    pages = sorted(site.glob("*/*.html"))
    for page in pages[::_MKDOCS_SAMPLE]:
        body = re.search(r"<article[^>]*>(.*)</article>", page.read_text("utf-8"), re.DOTALL)[1]
        write_whole(scratch / "docs" / page.relative_to(site).with_suffix(".md"), body.encode())
    write_whole(scratch / "docs/index.md", b"# Runs\n")
    settings = "site_name: x\nnav: [index.md]\nplugins: []\ntheme: {name: material, font: false}\n"
    write_whole(scratch / "mkdocs.yml", settings.encode())
    return len(pages), measure(sys.executable, "-m", "mkdocs", "build", "--quiet", cwd=scratch)


def print_cold_build(lab, scratch):
    cold = measure(QVERDICT, "site", "build", "--out", scratch / "cold", cwd=lab.root)
    pages, sampled = _plain_mkdocs(scratch / "cold", scratch / "mkdocs")
    whole = sampled.cpu * _MKDOCS_SAMPLE
    print(f"\nA cold build of {pages:,} pages: {cold.cpu:.0f} s. MkDocs, scaled: {whole / cold.cpu:.1f} times that.")


def run(scratch):
    # With weights, each new figure is embedded for a second opinion. The `judges` suite times that.
    os.environ[FOLDER_VARIABLE] = str(scratch / "no-weights")
    kept = Path(os.environ.get("QVERDICT_BENCH_LAB", PROJECT / ".venv/bench")) / "lab"
    with serving(port=_port_of(kept)) as server:
        young, old = (NightlyLab.opened(root, server) for root in (scratch / "lab", kept))
        old.live_until(_NIGHTS - 1)
        (first, first_floor, small), (last, last_floor, large) = _day_of(young), _day_of(old)
        heading("A morning, CPU", "Day 1", f"Day {old.nights}", "Peak memory")
        for name, cost in last.items():
            row(name, f"{first[name].cpu:.1f} s", f"{cost.cpu:.1f} s", f"{cost.megabytes:.0f} MB")
        days = ((first, first_floor), (last, last_floor))
        row("All ÷ the floor", *(f"{sum(c.cpu for c in costs.values()) / floor.cpu:.0f}" for costs, floor in days), "")
        heading("Work, CPU", "Day 1", f"Day {old.nights}", "Ratio", "Peak memory")
        for name, cost in large.items():
            ratio = f"{cost.cpu / small[name].cpu:.1f}"
            row(name, f"{small[name].cpu:.2f} s", f"{cost.cpu:.2f} s", ratio, f"{cost.megabytes:.0f} MB")
        print_cold_build(young, scratch)
        print_site(young)
        print_site(old)
