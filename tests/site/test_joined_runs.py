"""Any two runs in the browser, held to `qverdict compare` by one set of cases."""

import io
import json
import re
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect

from qverdict.reports.prompt_diff import word_diff
from support.lab import TASK_FILE, encoded, plot

CASES = json.loads(Path(__file__).with_name("join_cases.json").read_text("utf-8"))


def open_pair(page, lab, a, b):
    page.goto(f"{(lab.root / '_site/compare/index.html').as_uri()}?a={a}&b={b}")


def run_the_cases(lab, server):
    """Gives the ids of A and B. A run lies between them, so Python renders no page for the two."""
    lab.git("rm", "-rq", "task_results")
    lab.write("task_results/chip/topology.yaml", "qubits: {0: {row: 0, col: 0}, 10: {row: 0, col: 1}}")
    twisted = {case.get("twist"): qubit for qubit, case in enumerate(CASES["figures"])}
    figures = {"example": plot(6), "near-copy": encoded(Image.open(io.BytesIO(plot(45))), "JPEG", quality=90)}
    also_labelled = {"outcome breaks": {"outcome": "expected"}, "parameter is fixed": {"parameters": {"t1": 70}}}
    for qubit, case in enumerate(CASES["figures"]):
        label = {"status": case["label"], **also_labelled.get(case.get("twist"), {})} if case["label"] else {}
        name = "plot.jpg" if case.get("twist") == "near-copy" else "plot.png"
        lab.add_result(qubit, figures.get(case.get("twist")) or plot(20, mark=qubit + 1), name=name, label=label)
    lab.commit()

    def evaluate(side, *options):
        def answer(asked):
            case = CASES["figures"][int(re.search(r"on qubit (\d+) ", asked.text)[1])]
            twists = {
                ("outcome breaks", "outcome"): "Anomalous behavior",
                ("parameter is fixed", "parameters"): '{"t1": 70}',
            }
            in_b = twists.get((case.get("twist"), asked.question)) if side == "b" else None
            return case[side] if asked.question == "status" else in_b

        server.script = answer
        absent = next(qubit for qubit, case in enumerate(CASES["figures"]) if not case[side])
        options += ("--exclude", absent, "--questions", "status,outcome,parameters")
        return lab.evaluate(*options, exit=int(side == "b"))["id"]

    a = evaluate("a")
    lab.evaluate("--target", "0", "--questions", "status")
    b = evaluate("b", "--examples", "in-context")
    lab.run("agree", b, twisted["reviewed"])
    lab.run("agree", a, twisted["disputed"], "--reviewer", "one")
    lab.run("agree", b, twisted["disputed"], "--reviewer", "other")
    lab.run("site", "build")
    return a, b


def kind_of(row):
    return "broke" if row["new_false_accept"] or row["newly_accepted"] else row["effect"] or row["difference"]


def test_the_browser_counts_as_compare_does(page, lab, server):
    a, b = run_the_cases(lab, server)
    assert [kind_of(row) for row in lab.json("compare", a, b)["rows"]] == [case["gives"] for case in CASES["figures"]]
    for pair in ((a, b), (b, a)):
        compared = lab.json("compare", *pair)
        open_pair(page, lab, *pair)
        right, accepts = [compared["scores"][side]["status"] for side in "ab"], compared["false_accepts"]
        expect(page.locator(".qv-stat")).to_have_text(
            [
                f"{compared['tally']['changed']} of {compared['tally']['figures']} decisions changed",
                f"{compared['fixed']} fixed",
                f"{compared['broke']} broke",
                f"{accepts['a']} → {accepts['b']} false accepts",
                f"{right[0]['right']} → {right[1]['right']} of {right[0]['total']} match their label",
            ]
        )
        marks = page.locator(".qv-map a").evaluate_all("all => all.map(a => [a.dataset.target, a.className])")
        assert dict(marks) == {row["target"]: f"qv-is-{kind_of(row)}" for row in compared["rows"]}
        shown = page.locator("#qv-joined").inner_text()
        assert f"Of {compared['labelled']} labelled" in shown
        assert len(compared["notes"]) == 2
        assert all(note.replace("`", "") in shown for note in compared["notes"])

    for case in CASES["diffs"]:
        assert [[span.kind, span.text] for span in word_diff(case["a"], case["b"])] == case["gives"]
        assert page.evaluate("({a, b}) => qverdict.wordDiff(a, b)", case) == case["gives"]


def test_a_rendered_pair_opens_its_page_and_one_that_marks_cannot_score_shows_no_number(page, lab, server):
    first = lab.evaluate("--questions", "status")["id"]
    with lab.branch():
        lab.edit(TASK_FILE, "- Short T1 (<20 μs)", "- Fast decay")
        lab.edit(TASK_FILE, "next_actions:", "renamed_statuses: {SHORT_T1: FAST_DECAY}\nnext_actions:")
    server.script = lambda asked: (
        ("FAST_DECAY" if "FAST_DECAY" in asked.text else "SHORT_T1") if asked.about(2, "status") else None
    )
    older = lab.evaluate("--questions", "status")["id"]
    (tried,) = lab.json("try", "draft", "--yes")
    lab.run("site", "build")

    open_pair(page, lab, first, older)
    expect(page).to_have_url(re.compile(f"{first}-{older}.html$"))
    for pair, why in (((tried["b"], tried["a"]), "wrong way round"), ((older, tried["b"]), "different statuses")):
        open_pair(page, lab, *pair)
        expect(page.locator("#qv-answer")).to_contain_text(why)
        expect(page.locator(".qv-stat, .qv-map .qv-is-decision")).to_have_count(0)
    page.locator("[name=a]").select_option(tried["a"])
    expect(page).to_have_url(re.compile(f"{tried['a']}-{tried['b']}.html$"))
    page.go_back()
    expect(page.locator("[name=a]")).to_have_value(older)


def test_two_nights_are_not_scored_as_two_judges(page, lab):
    first = lab.evaluate("--questions", "status")["id"]
    for qubit in range(3):
        lab.add_result(qubit, plot(30, mark=qubit + 1), id=f"later{qubit}", finished_at="2026-10-01")
    _, last = (lab.evaluate("--questions", "status")["id"] for _ in range(2))
    lab.run("site", "build")
    open_pair(page, lab, first, last)
    expect(page.locator("#qv-answer")).to_contain_text("They judged different measurements")
    expect(page.locator(".qv-stat")).to_have_count(0)
