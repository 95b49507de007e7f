"""The site in Chromium, opened from disk."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect

from qverdict.records.verdict import PullLink
from qverdict.reports.difference import DifferenceKeys, difference, paired
from qverdict.results.topology import parse_topology
from qverdict.site.chip_map import lay_out
from qverdict.store.pull_links import add_link
from qverdict.store.run_files import Store
from qverdict.verdicts.comment_syntax import Judgment
from qverdict.verdicts.seen_marks import MarkedName
from qverdict.workspace.checkout import Workspace
from support.lab import TASK_FILE, judgments_in, plot, targets_of
from support.reviewer import save_file

AXE = Path(__file__).parents[2] / ".venv/js/node_modules/axe-core/axe.min.js"
JOIN_CASES = json.loads(Path(__file__).with_name("join_cases.json").read_text())


def keys(figure, decisions=(), content=(), is_complete=True, target="0", result="r"):
    values = (target, result, figure, list(decisions), list(content), is_complete)
    return dict(zip(DifferenceKeys.__struct_fields__, values, strict=True))


CASES = [{**case, **{side: case[side] and keys(*case[side]) for side in "ab"}} for case in JOIN_CASES["differences"]]
NOTE = 'it\'s `flat <pre> "$(x)"\n\n/agree Q1 &lt; <br> <!-- ⚖️ qverdict status=SUCCESS'


@pytest.fixture
def site(lab, server):
    """A baseline run, a run of another task, and both sides of a draft."""
    lab.write(
        "task_results/chip/topology.yaml", "qubits: {0: {row: 0, col: 0}, 1: {row: 0, col: 1}, 2: {row: 1, col: 0}}"
    )
    lab.add_result(0, plot(3), task="Other")
    lab.commit()
    lab.baseline = lab.evaluate("--model", "baseline", "--exclude", "1")["id"]
    lab.run("evaluate", "Other", "--yes")
    with lab.branch():
        lab.edit(TASK_FILE, "ends early", "ends very early")
    hostile = "Status: SHORT_T1\nNotes: <img src=x onerror=alert(1)></script>"
    server.script = lambda asked: hostile if asked.about(2, "status") and "very" in asked.text else None
    (tried,) = lab.json("try", "draft", "--yes")
    lab.a, lab.b = tried["a"], tried["b"]
    lab.run("disagree", lab.a, "2", "--category", "diagnosis", "--note", "Too fast")
    lab.run("site", "build")
    lab.url = lambda path: (lab.root / "_site" / path).as_uri()
    return lab


def test_runs_are_filtered_sorted_ticked_and_compared(page, site):
    page.goto(site.url("runs.html"))
    rows = page.locator("#qv-runs tbody tr:visible")
    page.get_by_role("button", name="Task").click()
    expect(rows.last).to_contain_text("Other")
    page.locator("[name=task]").select_option("CheckT1")
    page.reload()
    expect(rows).to_have_count(3)
    page.get_by_label(f"Compare run {site.baseline}").check()
    expect(page.get_by_role("button", name="Compare")).to_be_disabled()
    page.get_by_label(f"Compare run {site.b}").check()
    page.get_by_role("button", name="Compare").click()

    expect(page.locator("#qv-rows > details")).to_have_count(3)
    expected = site.json("compare", site.baseline, site.b)
    for row in expected["rows"]:
        kind = row["effect"] or row["difference"]
        expect(page.locator(f".qv-map [data-target='{row['target']}']")).to_have_class(f"qv-is-{kind}")
    assert page.locator(".qv-differs th").all_text_contents() == [f"{key} ≠" for key in expected["settings_differ"]]
    expect(page.locator("#qv-diffs ins")).to_have_text("very ")
    page.locator(".qv-map [data-target='2']").click()
    expect(page.locator("#t-2")).to_contain_text("<img src=x onerror=alert(1)></script>")

    page.locator("[name=a]").select_option(site.a)
    expect(page.locator(".qv-rows > details:visible")).to_have_count(1)
    expect(page.locator(".qv-headline")).to_contain_text("1 fixed")


def test_python_and_the_browser_join_alike(page, site):
    page.goto(site.url("compare/index.html"))
    for case in CASES:
        assert list(difference(*(case[side] and DifferenceKeys(**case[side]) for side in "ab"))) == case["gives"]
        assert page.evaluate("({a, b}) => qverdict.difference(a, b)", case) == case["gives"]
    for case in JOIN_CASES["pairs"]:
        a, b = ([keys(figure, target=target, result=result) for target, result, figure in case[side]] for side in "ab")
        in_python = paired(*([DifferenceKeys(**one) for one in side] for side in (a, b)))
        assert list(map(list, in_python)) == page.evaluate("([a, b]) => qverdict.paired(a, b)", [a, b]) == case["gives"]
    for a, b in [("a b c", "a x c d"), ("", "μs"), ("same", "same"), ("w " * 3000, "v " * 3000)]:
        spans = page.evaluate("([a, b]) => qverdict.wordDiff(a, b)", [a, b])
        assert ["".join(text for kind, text in spans if kind != left_out) for left_out in ("added", "removed")] == [
            a,
            b,
        ]


def review_by_keyboard(page, site):
    page.goto(site.url(f"runs/{site.b}.html"))
    assert page.locator("#qv-targets section").first.get_attribute("id") == "t-2"
    page.keyboard.press("j")
    page.keyboard.press("e")
    expect(page.locator(".qv-enlarged img")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator(".qv-enlarged")).to_have_count(0)
    page.keyboard.press("d")
    page.get_by_label("Right status").select_option("NO_SIGNAL")
    page.get_by_label("Note").fill(NOTE)
    page.keyboard.press("Control+Enter")
    page.keyboard.press("a")
    page.reload()
    expect(page.locator("#qv-dock")).to_contain_text("2 of 3 reviewed")
    page.locator("#t-1").get_by_role("button", name="Agree", exact=True).click()
    return page.get_by_role("button", name="Basket (3)")


def test_the_basket_gives_a_comment_that_the_real_parser_reads(page, site):
    url = "https://github.invalid/lab/knowledge/pull/7"
    add_link(Store(Workspace(site.root)), PullLink(pull=7, url=url, run=site.b, role="draft"))
    site.run("site", "build")
    review_by_keyboard(page, site).click()
    said = judgments_in(page.get_by_label("Text to copy").input_value())
    assert [(run, replace(one, names=tuple(MarkedName.of(n).name for n in one.names))) for run, one in said] == [
        (site.b, Judgment(False, targets_of("2"), "diagnosis", "NO_SIGNAL", NOTE)),
        (site.b, Judgment(True, targets_of("0", "1"))),
    ]
    assert page.locator("#qv-basket a").get_attribute("href").startswith(url)


def test_without_a_pull_request_the_basket_gives_a_file_to_import(page, site):
    expect(review_by_keyboard(page, site)).to_be_visible()
    site.run("import", "verdicts", save_file(page, site))
    run = site.json("show", site.b)
    assert (run["totals"]["reviewed"], run["evaluations"][2]["verdict"]["note"]) == (3, NOTE)


def test_search_finds_tasks_runs_and_statuses(page, site):
    page.goto(site.url(f"runs/{site.a}.html"))
    page.get_by_role("searchbox").fill("no signal")
    page.keyboard.press("Enter")
    found = page.locator("#qv-entries p:visible")
    expect(found).to_have_count(1)
    for words, kind in ((site.b[:8], "Run"), ("one_qubit", "Task")):
        page.get_by_role("searchbox").fill(words)
        expect(found.locator(".qv-badge")).to_have_text([kind])
    found.get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("CheckT1")


def test_pages_are_read_without_javascript(page, site):
    plain = page.context.browser.new_page(java_script_enabled=False)
    plain.goto(site.url("runs.html"))
    plain.locator(f"[data-run='{site.a}'] a").click()
    expect(plain.get_by_text("Too fast")).to_be_visible()
    expect(plain.get_by_role("button", name="Agree")).to_have_count(0)
    plain.goto(site.url(f"compare/{site.a}-{site.b}.html"))
    plain.get_by_label("Only changed decisions").check()
    expect(plain.locator(".qv-rows details[id]:visible")).to_have_count(1)


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 375)])
def test_every_kind_of_page_fits_the_screen_and_has_no_serious_accessibility_fault(page, site, scheme, width):
    if not AXE.is_file():
        pytest.skip("`make lint-js` installs axe-core")
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    patterns = [
        f"runs/{site.a}*",
        f"prompts/{site.b}*",
        f"compare/{site.a}-*",
        "results/*",
        "label/Check*",
        "label/index*",
        "knowledge/Check*",
        "knowledge/draft*",
    ]
    paths = [next((site.root / "_site").glob(pattern)).as_uri() for pattern in patterns]
    paths += [site.url(f"{folder}index.html") for folder in ("", "knowledge/", "search/")]
    paths.append(site.url("runs.html"))
    faults = []
    for url in [*paths, f"{site.url('compare/index.html')}?a={site.baseline}&b={site.b}"]:
        page.goto(url)
        page.add_script_tag(path=AXE)
        violations = page.evaluate("axe.run({preload: false, resultTypes: ['violations']}).then(all => all.violations)")
        faults += [(url, v["id"], v["nodes"][0]["html"]) for v in violations if v["impact"] in ("serious", "critical")]
        if page.evaluate("document.documentElement.scrollWidth") > width:
            faults.append((url, "wider than the screen"))
    assert faults == []


@pytest.mark.parametrize("name", ["heavy-hex-27", "linear-16", "square-lattice-mux-1024"])
def test_real_topologies_give_every_target_a_place_of_its_own(data, name):
    topology = parse_topology((data / f"qdash/topologies/{name}.yaml").read_text("utf-8"), name)
    directed = [f"{a.key}-{b.key}" for pair in topology.couplings for a, b in (pair, pair[::-1])]
    targets = [*(qubit.key for qubit in topology.positions), *directed, "5000", "plot:allxy"]
    chip = lay_out(targets, topology)
    assert sorted(node.target for node in chip.nodes) == sorted(targets)
    assert len({(node.x, node.y) for node in chip.nodes}) == len(targets)
    assert all(0 < node.x < chip.width and 0 < node.y < chip.height for node in chip.nodes)
