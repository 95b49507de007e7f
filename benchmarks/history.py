"""A year of history against a week of it."""

import os
import random
import re
import sys
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from benchmarks.labs import TASK_FILE, add_results, new_lab
from benchmarks.measuring import QVERDICT, heading, measure, row, size_of
from benchmarks.server import serving
from qverdict.core.files import write_whole
from qverdict.history import History
from qverdict.records.encoding import encode_record
from qverdict.reports.consensus import readable_values
from qverdict.store.run_files import new_run_id
from qverdict.verdicts.comment_syntax import Judgment
from qverdict.verdicts.judgments import events_for
from qverdict.workspace.checkout import Workspace
from support.github_server import REPOSITORY, WRITE_TOKEN, GitHub

_RUNS_PER_BATCH, _VERDICTS_PER_RUN = 25, 10
_TASKS = ("CheckT1", "CheckT2Echo", "CheckRamsey", "CheckRabi")
# MkDocs would take most of an hour over all pages. Outside the navigation its time is linear in them.
_MKDOCS_SAMPLE = 20


def _lab_with(runs, root, server):
    """Each batch of 64 new figures is evaluated for real once; its other runs are copies of that one, reviewed."""
    lab = new_lab(root, server, 0, revision="1", top="site_megabytes = 5000")
    rng, moment = random.Random(1), datetime.now(UTC) - timedelta(days=366)
    for batch in range(-(-runs // _RUNS_PER_BATCH)):
        task = _TASKS[batch % len(_TASKS)]
        add_results(lab, range(64 * batch, 64 * batch + 64), batch, task)
        history = History(Workspace(root))
        lab.run("evaluate", task, "--yes")
        real = history.load("latest")
        lab.git("rm", "-rq", root / "runs" / history.store.folder_of(real.plan).path)
        values = {
            subject.target: readable_values(real.current_answers(), subject.target) for subject in real.plan.subjects
        }
        for _ in range(min(runs, _RUNS_PER_BATCH)):
            moment += timedelta(days=365) / 1000
            plan = replace(real.plan, id=new_run_id(), created_at=moment)
            folder = history.store.folder_of(plan)
            history.store.files.add(folder.plan_path, encode_record(plan))
            history.store.files.add(f"{folder.attempts_path}/a.json", encode_record(real.attempts[0]))
            judgment = Judgment(True, tuple(rng.sample(sorted(values), _VERDICTS_PER_RUN)))
            history.verdicts.add(events_for(history, plan, values, judgment, reviewer="bench", at=moment))
        lab.commit()
        history.store.commit_records("Record a batch of runs")
    lab.git("gc", "--quiet")
    return lab


def _daily_work(lab):
    def timed(*arguments, before=lambda: None):
        return measure(QVERDICT, *arguments, cwd=lab.root, times=3, before=before)

    remote = lab.publish()
    costs = {"Cold site build": measure(QVERDICT, "site", "build", cwd=lab.root)}
    costs["Site rebuild after one more run"] = timed("site", "build", before=lab.evaluate)
    newer, older, *_ = (run["id"] for run in lab.json("runs"))
    costs |= {"`runs`": timed("runs"), "`show`": timed("show", older), "`compare`": timed("compare", older, newer)}
    edits = iter(range(100))

    def edit():
        with lab.branch():
            lab.edit(TASK_FILE, "is clean", f"is clean {next(edits)}")

    costs["`try`, with its look-up of old answers"] = timed("try", "draft", "--yes", before=edit)
    costs["`sync` of one more run"] = timed("sync", before=lab.evaluate)
    with GitHub(remote) as github:
        os.environ.update(GITHUB_API_URL=github.address, GITHUB_REPOSITORY=REPOSITORY, GITHUB_TOKEN=WRITE_TOKEN)
        github.push(lab)
        lab.run("github", "evaluate", "--pr", "1")
        costs["`github reviews`"] = timed(
            "github", "reviews", "--pr", "1", before=lambda: github.comment("bob", "/agree Q1")
        )
    clone = lab.root.with_name("ci")
    command = ("git", "clone", "--quiet", "--depth", "1", remote.as_uri(), clone)
    costs["A shallow clone, as in CI"] = measure(*command, cwd=lab.root)
    return costs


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


def run(scratch):
    costs = []
    with serving() as server:
        for runs in (10, 1000):
            (scratch / str(runs)).mkdir()
            lab = _lab_with(runs, scratch / str(runs) / "lab", server)
            costs.append(_daily_work(lab))
    heading("Work", "At 10 runs", "At 1,000", "CPU", "Peak memory", "Ratio")
    for name, large in costs[1].items():
        row(name, f"{costs[0][name].wall:.2f} s", *large.cells(), f"{large.wall / costs[0][name].wall:.1f}")

    site, cold = lab.root / "_site", costs[1]["Cold site build"]
    count, sampled = _plain_mkdocs(site, scratch / "mkdocs")
    whole = sampled.wall * _MKDOCS_SAMPLE
    print(f"\nThe site: {count:,} pages, {size_of(site) / 1e6:,.0f} MB.")
    print(
        f"MkDocs on one page in {_MKDOCS_SAMPLE}: {', '.join(sampled.cells())}; so {whole:.0f} s for all, "
        f"{whole / cold.wall:.1f} times ours."
    )
    widest = max(len(folders) + len(files) for _, folders, files in os.walk(lab.root / "runs"))
    packed, checked_out = size_of(scratch / "1000/remote.git"), size_of(lab.root / "runs")
    print(
        f"The repository: {packed / 1e6:.0f} MB packed; runs/ is {checked_out / 1e6:.0f} MB, its widest folder "
        f"{widest} entries."
    )
