"""A run's contact sheet and map, its prompts, and its results' pages."""

import html
import re

import pytest
from playwright.sync_api import expect

from qverdict.site import addresses
from qverdict.views.reasons import one_line
from support.lab import TASK_FILE, plot
from support.model_server import GOOD_ANSWERS, completion
from support.pages import check_links
from support.review_lab import block

LONG = "The decay is over within approx. 4.5 μs of the pulse. " + "It would be prudent to measure again. " * 40


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (LONG, "The decay is over within approx. 4.5 μs of the pulse."),
        ("Fine.\nThe **fit** follows `t1` as 2**3 predicts. More.", "Fine. The fit follows t1 as 2**3 predicts."),
        ("word " * 99, "word " * 31 + "word…"),
        ("減" * 300, "減" * 159 + "…"),
        (None, ""),
    ],
)
def test_a_reason_is_one_line(text, line):
    assert one_line(text) == line


def test_a_run_opens_on_its_figures_and_only_a_sure_success_gets_a_tick(page, lab, server):
    lab.configure(context_window=8000)
    for qubit in range(3, 7):
        lab.add_result(qubit, plot(30, mark=qubit))
    lab.commit()
    replies = {
        (2, "status"): f"Status: SHORT_T1\nNotes: {LONG}",
        (3, "fit"): "Who knows?",
        (4, "status"): completion(GOOD_ANSWERS["status"], usage={"prompt_tokens": 7500, "completion_tokens": 20}),
    }
    server.script = lambda asked: next((reply for about, reply in replies.items() if asked.about(*about)), None)
    run = lab.evaluate(exit=1)["id"]
    lab.run("disagree", run, "5", "--category", "diagnosis", "--status", "NO_SIGNAL")
    lab.run("disagree", run, "1", "--category", "diagnosis")
    lab.run("site", "build")
    plain = page.context.browser.new_page(java_script_enabled=False, viewport={"width": 1280, "height": 720})
    plain.goto((lab.root / f"_site/runs/{run}.html").as_uri())

    names = plain.locator(".qv-tile:visible b")
    expect(names).to_have_text(["Q05", "Q03", "Q02", "Q01", "Q04", "Q00", "Q06"])
    expect(plain.locator(".qv-tile").first).to_be_in_viewport(ratio=1)
    expect(plain.locator(".qv-map a")).to_have_text(["✓", "?", "A", "?", "?", "!", "✓"])
    text = plain.locator("article").inner_text()
    assert ("prudent" in text, "`" in text, "4.5 μs of the pulse" in text) == (False, False, True)
    plain.get_by_role("radio", name="Need attention").check()
    expect(names).to_have_count(5)
    plain.get_by_role("radio", name="SHORT_T1").check()
    expect(names).to_have_text(["Q02"])
    for _ in range(2):
        plain.keyboard.press("Tab")
    expect(plain.locator(".qv-map a").first).to_be_focused()
    plain.locator("#t-2").get_by_text("All that the model said").click()
    expect(plain.get_by_text("prudent")).to_be_visible()


def test_wide_things_fit_a_desktop_and_a_phone(page, lab, server):
    failures = [f"Quite a long failure {letter}" for letter in "abcdefgh"]
    codes = [name.upper().replace(" ", "_") for name in failures]
    lab.edit(TASK_FILE, "- No signal", "".join(f"- {name} — bad; retry.\n" for name in failures) + "- No signal")
    places = ", ".join(f"{n}: {{row: {n // 8}, col: {n % 8}}}" for n in range(64))
    lab.write("task_results/chip/topology.yaml", f"qubits: {{{places}}}")
    for number, code in enumerate(codes):
        lab.add_result(f"{8 * number + 6}-{8 * number + 7}", plot(9, mark=number), label={"status": code})
    lab.commit()
    said = iter(codes * 9)
    server.script = lambda asked: next(said)
    a, b = (lab.evaluate("--questions", "status")["id"] for _ in "ab")
    lab.run("site", "build")
    for width in (1280, 375):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto((lab.root / f"_site/compare/{a}-{b}.html").as_uri())
        page.locator("details").evaluate_all("all => all.forEach(fold => { fold.open = true })")
        edges = page.locator(".qv-map, .qv-a-and-b, .qv-confusion").evaluate_all(
            "all => all.map(one => one.getBoundingClientRect().right)"
        )
        assert len(edges) == 5
        assert max(edges) <= width
    page.locator(".qv-sides .qv-figure").first.click()
    assert page.locator(".qv-enlarged img").bounding_box()["width"] > 2 * 375
    page.get_by_role("button", name="Close").click()
    expect(page.locator(".qv-enlarged")).to_have_count(0)


def result_page(lab, qubit):
    return html.unescape(lab.read(f"_site/{addresses.result(f'task_results/chip/CheckT1/r{qubit}/result.json')}"))


def figures_on(lab, text):
    return [(lab.root / "_site" / name).read_bytes() for name in re.findall(r'<img src="\.\./([^"]+)"', text)]


def test_a_results_page_says_which_figure_each_evaluation_is_about(lab, server):
    folder = lab.add_result(1, plot(40), figures=[*(f"{n}.png" for n in range(5)), "plot.png"])
    for number in range(5):
        lab.write(f"{folder}/{number}.png", plot(10 + number))
    lab.commit()
    server.script = lambda asked: "Who knows?" if asked.about(1, "fit") else None
    run = lab.evaluate(exit=1)["id"]
    lab.add_result(0, plot(7), label={"status": "SHORT_T1"})
    lab.write(".gitignore", "secret.png")
    lab.add_result(2, plot(8), name="secret.png")
    lab.run("site", "build")

    replaced = result_page(lab, 0)
    assert figures_on(lab, replaced) == [plot(7), plot(50)]
    assert ("<dd>SHORT_T1</dd>" in replaced, replaced.count("about an earlier figure")) == (True, 1)
    assert lab.read(f"_site/runs/{run}.html").count("has been replaced since") == 2
    assert figures_on(lab, result_page(lab, 1)) == [plot(40), *map(plot, range(10, 15))]
    assert "Missing fit:" in result_page(lab, 1)
    assert "has been replaced since" in result_page(lab, 2)
    assert plot(8) not in [path.read_bytes() for path in lab.root.glob("_site/figures/*/*")]

    lab.configure('share_ignored = ["task_results"]')
    lab.evaluate("--target", "0")
    lab.run("site", "build")
    assert figures_on(lab, result_page(lab, 0)) == [plot(7), plot(50)]
    assert figures_on(lab, result_page(lab, 2)) == [plot(8), plot(5)]
    check_links(lab.root / "_site")


def test_a_result_with_no_run_shows_its_label_and_every_note(lab, server):
    server.script = lambda asked: block(reason=f"Reason {len(server.calls)}.")
    for _ in range(21):
        lab.run("ai-review", "note", "r2", "--fresh")
    lab.run("site", "build")
    assert all(text in result_page(lab, 2) for text in ("<dd>SHORT_T1</dd>", "Reason 1.", "Reason 21."))
    lab.add_result(2, plot(5), label={"status": "NO_SIGNAL"})
    lab.run("site", "build")
    assert "<dd>NO_SIGNAL</dd>" in result_page(lab, 2)


def test_each_page_of_prompts_leads_to_the_next(lab):
    for qubit in range(3, 33):
        lab.add_result(qubit, plot(30, mark=qubit))
    lab.commit()
    run = lab.evaluate("--plan-only")["id"]
    lab.run("site", "build")
    address, seen = addresses.prompts(run, 0), []
    while address:
        text = lab.read(f"_site/{address}")
        seen += re.findall(r'<section id="t-(\d+)"', text)
        address = (re.findall(r'href="\.\./([^"]+)" rel="next"', text) or [None])[0]
    assert seen == list(map(str, range(33)))
