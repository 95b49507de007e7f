"""The list of runs, its charts, and search, in Chromium."""

from playwright.sync_api import expect

from qverdict.core.targets import Target
from support.lab import plot


def url(lab, path):
    return (lab.root / "_site" / path).as_uri()


def test_only_ticks_that_show_count_and_they_outlive_going_back(page, lab):
    first, second = lab.evaluate()["id"], lab.evaluate()["id"]
    other = lab.evaluate("--model", "baseline")["id"]
    lab.run("site", "build")
    page.goto(url(lab, "runs.html"))
    compare = page.get_by_role("button", name="Compare")
    for run in (first, other):
        page.get_by_label(f"Compare run {run}").check()
    page.locator("[name=model]").select_option("lab")
    expect(compare).to_be_disabled()
    page.locator("[name=model]").select_option("")
    page.get_by_role("button", name="Started").click()
    page.get_by_label(f"Compare run {second}").check()

    for _ in range(2):
        compare.click()
        page.wait_for_url(url(lab, f"compare/{first}-{second}.html"))
        page.go_back()
        ticked = page.locator("#qv-runs tr:has(:checked)")
        assert ticked.evaluate_all("rows => rows.map(row => row.dataset.run)") == [first, second]


def test_over_time_has_a_line_for_each_model_and_follows_the_filters(page, lab):
    ours = [lab.evaluate()["id"]]
    baseline = lab.evaluate("--model", "baseline")["id"]
    unstarted = lab.evaluate("--plan-only", "--fresh")["id"]
    ours.append(lab.evaluate()["id"])
    lab.run("site", "build")
    page.goto(url(lab, "runs.html"))

    def drawn(kind):
        return page.locator(f".qv-charts {kind}[data-runs]:not([hidden])").evaluate_all(
            "a => a.map(e => e.dataset.runs)"
        )

    assert (drawn("a"), drawn("path")) == ([*ours, baseline], [" ".join(ours)])
    expect(page.locator(f"[data-run='{unstarted}']")).not_to_contain_text("0 of")
    expect(page.locator(".qv-charts svg")).to_contain_text(lab.json("show", ours[0])["created_at"][:10])
    page.locator("[name=model]").select_option("baseline")
    assert (drawn("a"), drawn("path")) == ([baseline], [])
    expect(page.locator("[data-legend]:visible")).to_have_text(["● baseline"])
    page.locator(".qv-charts a:visible").click()
    page.wait_for_url(url(lab, f"runs/{baseline}.html"))


def test_a_target_is_found_by_every_spelling(page, lab):
    spellings = {
        "4": ["Q04", "q4", "4", "004", "qubit 4", "Qubit_4", "Ｑ０４"],
        "0-1": ["Q0-Q1", "Q00-Q01", "0-1", "q0 – q1"],
        "qA1": ["qA1", "a1", "QA1"],
        "B4": ["B4", "b4", "qB4"],
        "qA1-B4": ["A1-qB4"],
        "plot:allxy": ["plot:allxy"],
    }
    lab.evaluate()
    for number, target in enumerate([*spellings, "40"]):
        lab.add_result(target, plot(9, number), id=f"s{number}", task="Other")
    lab.commit()
    run = lab.json("evaluate", "Other", "--yes")["id"]
    lab.run("site", "build")
    page.goto(url(lab, "search/index.html"))
    found = page.locator("#qv-entries p:visible a")
    for key, typed_as in spellings.items():
        for typed in typed_as:
            assert Target.parse(typed) == Target(key)
            page.get_by_role("searchbox").fill(typed)
            couplings = ["qA1-B4"] if key in ("qA1", "B4") else []
            assert found.all_text_contents()[:-1] == [Target(key).label, *couplings], typed
            assert found.last.get_attribute("href") == f"../runs/{run}.html#t-{key}"
    page.get_by_role("searchbox").fill("Q04 CheckT1")
    expect(found).to_have_count(0)
    page.get_by_role("searchbox").fill("Q04")
    found.first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Q04 of chip")
