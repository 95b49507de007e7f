"""The Label page: what it offers, and how its labels reach the record."""

import json
import random
import re
import shutil

import httpx
from PIL import Image, ImageDraw
from playwright.sync_api import expect

from qverdict.site import label_pages
from qverdict.verdicts.comment_syntax import commands_in, parse_labelling
from support.lab import TASK_FILE, encoded, plot
from support.pages import check_links
from support.reviewer import built, is_saved, labels_of, save_file, served

KINDS = {"SUCCESS": (35, 55), "SUBOPTIMAL": (4, 8), "NO_SIGNAL": (900, 2000)}


def page_of(lab, task="CheckT1"):
    lab.run("site", "build")
    return next(lab.root.glob(f"_site/label/{task}-*")).read_text("utf-8")


def groups_in(text):
    sections = re.findall(r'<section class="qv-group".*?<span>(.*?)</span>(.*?)</section>', text, re.DOTALL)
    return [(title, set(re.findall(r'aria-label="Enlarge (.*?)"', tiles))) for title, tiles in sections]


def tile(page, result):
    return page.get_by_role("checkbox", name=re.compile(f", {result}$"))


def test_sixty_figures_of_a_task_without_knowledge_take_under_thirty_actions(page, lab):
    chance = random.Random(1)
    truth = {f"n{number}": chance.choice(["SUCCESS", *KINDS]) for number in range(60)}
    for number, (name, status) in enumerate(truth.items()):
        lab.add_result(number, plot(chance.uniform(*KINDS[status]), number), id=name, task="New")
    page.goto(built(lab, "label/New-*"))
    actions = 0
    for _, group in groups_in(page_of(lab, "New")):
        (status,) = {truth[name] for name in group}
        page.keyboard.press("g")
        page.keyboard.press(str([*KINDS].index(status) + 1))
        actions += 2
    expect(page.locator("#qv-dock")).to_contain_text("60 of 60 labelled")
    file = save_file(page, lab)
    assert actions + 4 < 30

    assert "Recorded 0 verdicts and 60 labels by Ada Å." in lab.run("import", "verdicts", file).stdout
    assert truth.items() <= labels_of(lab).items()
    head = lab.git("rev-parse", "HEAD")
    assert "60 already there" in lab.run("import", "verdicts", file).stdout
    assert lab.git("rev-parse", "HEAD") == head
    lab.run("verify")


def test_under_serve_labels_are_saved_as_given_and_only_from_its_own_pages(page, lab):
    for qubit in range(3, 7):
        lab.add_result(qubit, plot(40, qubit))
    lab.write(".gitignore", "r6/\n")
    with served(lab) as address:
        page.goto(f"{address}/label/index.html")
        page.get_by_role("link", name="CheckT1").click()
        boxes = page.get_by_role("checkbox")
        boxes.nth(0).click()
        boxes.nth(3).click(modifiers=["Shift"])
        page.keyboard.press("3")
        tile(page, "r2").click()
        page.get_by_role("button", name="SUCCESS").click()
        is_saved(page)
        assert list(labels_of(lab).values()) == ["SUCCESS"] * 3 + ["NO_SIGNAL"] * 4
        page.reload()
        expect(page.locator("#qv-dock")).to_contain_text("7 of 7 labelled")
        with page.expect_request("**/api/choices") as undoing:
            page.get_by_role("button", name="Undo").click()
        is_saved(page)
        assert labels_of(lab)["r2"] == "SHORT_T1"

        review = undoing.value.post_data_json
        review["choices"][0] |= {"id": "00000000", "retracted": False}
        own = {"Origin": address, "X-Qverdict-Token": httpx.get(f"{address}/api/session").json()["token"]}
        for name, wrong in (("Origin", "null"), ("Origin", None), ("X-Qverdict-Token", "x"), ("Host", "lab.invalid")):
            headers = {key: value for key, value in (own | {name: wrong}).items() if value}
            assert httpx.post(f"{address}/api/choices", json=review, headers=headers).status_code == 403
        assert labels_of(lab)["r2"] == "SHORT_T1"
        assert httpx.post(f"{address}/api/choices", content="[", headers=own).status_code == 400
        assert httpx.post(f"{address}/api/choices", json=review, headers=own, timeout=60).json()["labels"] == 1
        assert httpx.get(address).headers["X-Frame-Options"] == "DENY"

        lab.add_result(2, plot(7))
        page.keyboard.press("3")
        expect(page.locator("#qv-said")).to_contain_text("has another figure", timeout=60_000)
        expect(page.locator("#qv-open-basket")).to_have_text("Some were not saved")
    assert labels_of(lab)["r2"] is None
    assert "Left out: 1 result that Git ignores" in (text := page_of(lab))
    assert "r6" not in text
    assert "r3/" in lab.stored_text("runs/labels")
    assert "r6/" not in lab.stored_text("runs/labels")
    lab.run("share", *lab.json("sync")["held"])
    assert "r6/" in lab.stored_text("runs/labels")


def test_an_undo_after_a_rebuild_shows_the_label_that_the_record_goes_back_to(page, lab):
    page.goto(built(lab, "label/CheckT1-*"))
    for key in "31":
        tile(page, "r2").click()
        page.keyboard.press(key)
        lab.run("import", "verdicts", save_file(page, lab))
    page.goto(built(lab, "label/CheckT1-*"))
    for status in ("NO_SIGNAL", "SHORT_T1"):
        page.keyboard.press("u")
        expect(page.locator(".qv-pick", has=tile(page, "r2"))).to_have_attribute("data-label", status)
        lab.run("import", "verdicts", save_file(page, lab))
        assert labels_of(lab)["r2"] == status


def test_labels_that_the_task_has_lost_come_first_and_good_figures_crowd_out_none(lab, monkeypatch):
    monkeypatch.setattr(label_pages, "OFFERED", 3)
    lab.run("label", "r0", "--status", "NO_SIGNAL")
    for qubit in range(3, 7):
        lab.add_result(qubit, plot(40, qubit), label={"status": "SUCCESS"}, finished_at=f"2026-02-0{qubit}T00:00:00Z")
    lab.edit(TASK_FILE, "- No signal", "- Flat")
    lab.commit()
    assert groups_in(page_of(lab)) == [
        ("NO_SIGNAL, which CheckT1 does not have", {"r0"}),
        ("SUCCESS", {"r6"}),
        ("SHORT_T1", {"r2"}),
    ]


def test_it_offers_first_what_teaches_most_and_shows_no_answer(lab, server):
    scribble = Image.new("RGB", (120, 80), "white")
    ImageDraw.Draw(scribble).ellipse((20, 10, 100, 70), outline="black", width=5)
    for qubit, figure in enumerate([plot(45, 1), encoded(scribble), plot(46, 2), plot(47, 3), plot(48, 4)], 3):
        lab.add_result(qubit, figure)
    before = page_of(lab)
    assert groups_in(before)[0] == ("Unlike any labelled", {"r4"})
    server.script = lambda asked: "Status: NO_SIGNAL" if asked.about(6, "status") else None
    lab.evaluate()
    assert page_of(lab) == before

    lab.evaluate("--model", "baseline", "--exclude", "4")
    lab.run("agree", "latest", "7")
    lab.run("disagree", "latest", "7", "--category", "diagnosis", "--reviewer", "Other")
    assert groups_in(page_of(lab))[:3] == [
        ("Reviewers disagree", {"r7"}),
        ("Judges disagree", {"r6"}),
        ("Unlike any labelled", {"r4"}),
    ]
    check_links(lab.root / "_site")


def test_a_task_with_a_fault_hides_no_other_and_names_stay_text(lab):
    hostile = "</script><script>alert(1)"
    lab.add_result(0, plot(9), task="Broken")
    lab.write("task_results/chip/Broken/r0/result.json", "{")
    lab.write(
        "task_results/chip/CheckT1/r0/result.json",
        lab.read("task_results/chip/CheckT1/r0/result.json").replace('"r0"', json.dumps(hostile)),
    )
    lab.add_result(8, b"not a figure")
    assert hostile not in page_of(lab)
    assert "is not valid JSON" in page_of(lab, "Broken")
    shutil.rmtree(lab.root / "task_results")
    lab.run("site", "build")
    assert "There are no figures yet" in lab.read("_site/label/index.html")


def test_its_comment_names_any_result(page, lab):
    name = "night 2, μ%41"
    lab.add_result(3, plot(9), id=name)
    page.goto(built(lab, "label/CheckT1-*"))
    page.keyboard.type("g2b")
    (command,) = commands_in(page.get_by_label("Text to copy").input_value())
    labelling = parse_labelling(command)
    lab.run("label", *labelling.names, "--status", labelling.status)
    assert labels_of(lab)[name] == "SHORT_T1"
