"""Reviewing a run in Chromium never records what the reviewer did not mean."""

import pytest
from playwright.sync_api import expect

from support.lab import plot
from support.reviewer import built, is_saved, save_file, served

LONG_NOTE = "first line\nand a second, " + "μ" * 3900


@pytest.fixture
def run(lab, server):
    """Six unlabelled figures, all accepted, but for Q05, which has no status."""
    for qubit in range(6):
        lab.add_result(qubit, plot(40, qubit))
    lab.commit()
    server.script = lambda asked: "?" if asked.about(5, "status") else None
    run_id = lab.evaluate(exit=1)["id"]
    server.script = lambda asked: None
    return run_id


def button(page, qubit, name):
    return page.locator(f"#t-{qubit} [data-choice={name}]")


def chosen(page):
    pressed = "all => all.map(button => [button.closest('section').dataset.target, button.dataset.choice])"
    return dict(page.locator("[data-choice][aria-pressed=true]").evaluate_all(pressed))


def verdicts(lab, run):
    return {e["name"]: e["verdict"] for e in lab.json("show", run)["evaluations"] if e["verdict"]}


def test_a_note_is_kept_whole_and_never_runs_as_keys(page, lab, run):
    page.goto(built(lab, f"runs/{run}.html"))
    note, keys = page.get_by_label("Note"), page.keyboard
    button(page, 0, "disagree").click()
    page.get_by_label("Right status").select_option("NO_SIGNAL")
    keys.type("\nflat\nand a dud")
    expect(note).to_have_value("flat\nand a dud")
    page.locator("#t-0 .qv-facts").first.click()
    keys.type("aa")
    button(page, 0, "disagree").click()
    button(page, 1, "disagree").click()
    expect(note).to_have_value("")
    page.reload()
    button(page, 0, "disagree").click()
    expect(note).to_have_value("flat\nand a dud")

    note.fill("")
    keys.insert_text(LONG_NOTE + "x" * 100)
    keys.press("Control+Enter")
    assert (chosen(page), note.evaluate("note => note.validationMessage")[-12:]) == ({}, "Take out 25.")
    note.fill(LONG_NOTE)
    keys.press("Control+Enter")
    keys.type("so a bad day")
    assert chosen(page) == {"Q00": "disagree"}
    lab.run("import", "verdicts", save_file(page, lab))
    found = verdicts(lab, run)["Q00"]
    assert (found["note"], found["status"], found["reviewer"]) == (LONG_NOTE, "NO_SIGNAL", "Ada Å")


def test_keys_act_only_on_the_card_that_is_marked_and_can_be_undone(page, lab, run):
    page.goto(built(lab, f"runs/{run}.html") + "#t-0")
    keys, marked = page.keyboard, page.locator(".qv-current")
    keys.press("a")
    expect(marked).to_have_id("t-1")
    keys.press("u")
    expect(marked).to_have_id("t-0")
    assert chosen(page) == {}

    keys.press("d")
    page.get_by_label("Note").fill("mine")
    keys.press("Control+Enter")
    for leave in (page.reload, lambda: page.evaluate("scrollBy(0, 250)"), lambda: page.evaluate("scrollBy(0, -150)")):
        leave()
        keys.press("a")
        expect(page.locator("#qv-said")).to_contain_text("The keys now act on")
        assert chosen(page) == {"Q00": "disagree"}
    page.locator("#t-2 a").last.focus()
    keys.press("Tab")
    expect(marked).to_have_id("t-3")
    page.locator("a[href='#t-0']").first.click()
    expect(marked).to_have_id("t-0")
    keys.press("a")
    expect(page.locator("#qv-said")).to_contain_text("Q00 has a Disagree")

    button(page, 0, "agree").dblclick()
    assert chosen(page) == {"Q00": "agree"}
    page.get_by_role("button", name="Undo").click()
    button(page, 1, "agree").click()
    button(page, 1, "retract").click()
    lab.run("import", "verdicts", save_file(page, lab))
    assert {name: verdict["note"] for name, verdict in verdicts(lab, run).items()} == {"Q00": "mine"}
    assert len(list(lab.root.glob("runs/verdicts/*/*/*"))) == 1


def test_only_what_can_be_meant_is_offered_and_the_count_is_the_records(page, lab, run):
    lab.run("agree", run, 0, 1, 2, 3)
    page.goto(built(lab, f"runs/{run}.html") + "#t-5")
    expect(page.locator("#qv-dock")).to_contain_text("4 of 6 reviewed")
    expect(button(page, 5, "agree")).to_be_hidden()
    page.keyboard.press("a")
    expect(page.locator("#qv-said")).to_have_text("Q05 has no status to agree with.")

    button(page, 4, "disagree").click()
    expect(page.get_by_role("option", name="SUCCESS")).to_be_disabled()
    page.get_by_label("Category").select_option("parameter-extraction")
    page.get_by_label("Right status").select_option("SUCCESS")
    page.get_by_label("Category").select_option("diagnosis")
    page.get_by_role("button", name="Save").click()
    assert chosen(page) == {}


def test_a_second_file_undoes_no_correction_and_a_basket_is_one_workspaces(page, lab, run):
    url = built(lab, f"runs/{run}.html")
    page.goto(url)
    button(page, 0, "agree").click()
    button(page, 1, "agree").click()
    lab.run("import", "verdicts", save_file(page, lab))
    lab.run("disagree", run, 0, "--category", "diagnosis", "--status", "NO_SIGNAL", "--reviewer", "Ada Å")
    button(page, 1, "retract").click()
    button(page, 2, "agree").click()
    (taken,) = lab.json("import", "verdicts", save_file(page, lab))
    assert (taken["verdicts"], taken["retracted"], taken["already_there"]) == (1, 1, 1)
    assert {name: verdict["agree"] for name, verdict in verdicts(lab, run).items()} == {"Q00": False, "Q02": True}

    page.goto(built(lab, f"runs/{run}.html"))
    assert chosen(page) == {"Q00": "disagree", "Q02": "agree"}
    page.get_by_role("button", name="Basket (0)").click()
    expect(page.locator("#qv-basket")).to_contain_text("No choice is waiting")
    page.keyboard.press("Escape")
    button(page, 3, "agree").click()
    expect(page.get_by_role("button", name="Basket (1)")).to_be_visible()
    page.goto(built(lab.clone("other"), f"runs/{run}.html"))
    expect(page.get_by_role("button", name="Basket (0)")).to_be_visible()
    assert chosen(page) == {}


def test_under_serve_each_choice_is_saved_on_the_answers_that_were_seen(page, lab, run):
    with served(lab) as address:
        page.goto(f"{address}/runs/{run}.html")
        button(page, 0, "agree").click()
        button(page, 1, "agree").click()
        page.keyboard.press("u")
        is_saved(page)
        assert {name: verdict["reviewer"] for name, verdict in verdicts(lab, run).items()} == {"Q00": "Test"}
        lab.run("retry", run, "--yes")
        button(page, 5, "disagree").click()
        page.get_by_role("button", name="Save", exact=True).click()
        is_saved(page)
    assert [verdict["standing"] for verdict in lab.json("show", run)["evaluations"][5]["verdicts"]] == ["outdated"]
    assert "Test gave on the site" in lab.git("log", "-1", "--format=%s")
    assert lab.git("status", "--porcelain") == ""
