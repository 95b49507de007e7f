"""The front page of a chip, and the page of each target."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from qverdict.core.targets import Target
from qverdict.site import addresses
from support.lab import plot
from support.mornings import BAD, GOOD, Chip
from support.pages import check_links


@pytest.fixture
def chip(lab):
    return Chip.of(lab, nights=0)


def built(lab, page="index.html"):
    lab.run("site", "build")
    return lab.read(f"_site/{page}")


def page_of(target, chip="chip"):
    return addresses.qubit(chip, Target.parse(target))


def test_the_front_page_leads_with_what_changed_and_every_link_leads_somewhere(chip, lab):
    chip.measure(1, [GOOD, BAD, BAD, GOOD])
    chip.judge()
    chip.measure(2, ["NO_SIGNAL", GOOD, BAD, GOOD])
    chip.judge()
    lab.add_result("0-1", plot(7), task="Check &CR", finished_at="2026-09-02")
    lab.add_result("qA1", plot(8), chip="older", finished_at="2025-01-01")
    front = built(lab)
    tiles = re.findall(r'<a class="qv-tile .*?</a>', front, re.DOTALL)
    assert [re.search(r"<b>(\w+)", tile)[1] for tile in tiles] == ["Q00", "Q01", "Q02"]
    assert all(words in tiles[0] for words in ("<img", "NO_SIGNAL", "Newly failing", "Run CheckRabi"))
    assert ("2 qubits need attention" in front, "Check &CR" in front) == (True, False)
    assert "<img" in lab.read(f"_site/{page_of('A1', 'older')}")
    check_links(lab.root / "_site")


def test_two_nights_compare_as_different_measurements(chip, lab):
    for night, statuses in enumerate([[GOOD, GOOD], [GOOD, BAD, GOOD]], 1):
        chip.measure(night, statuses)
        chip.judge()
    second, first = (run["id"] for run in lab.json("runs"))
    headline = "Not tested: the runs judged different measurements. The decision differs on 1 of 2 targets."
    assert lab.json("compare", first, second)["headline"] == headline
    page = built(lab, addresses.comparison(first, second))
    assert (headline in page, re.findall(r'class="qv-tile-name"><b>(\w+)', page)) == (True, ["Q01", "Q02"])

    one = lab.evaluate("--result", "CheckT1-n2-q0")["id"]
    assert "The runs have only 1 figure in common." in lab.json("compare", second, one)["headline"]
    mixed = lab.evaluate("--result", "CheckT1-n2-q0", "--result", "CheckT1-n1-q1")["id"]
    assert "in common. The decision changed on 0 of 1 figure." in lab.json("compare", second, mixed)["headline"]


def test_a_broken_topology_is_named_before_any_run(lab):
    lab.write("task_results/chip/topology.yaml", "qubits:\n\t0: {row: 0, col: 0}\n")
    assert "topology.yaml" in lab.json("site", "build", exit=1)["damaged"][0]
    assert "topology.yaml" in lab.read("_site/index.html")


def test_a_doubt_shows_on_the_qubits_last_night_with_the_way_to_settle_it(chip, lab):
    for night in (1, 2):
        chip.measure(night, [GOOD])
        chip.judge()
    lab.run("disagree", "latest", "Q0", "--category", "diagnosis")
    page = built(lab, page_of("0"))
    assert re.findall(r'<a class="qv-in-(\w+)"', page) == ["ok", "doubtful"]
    assert "qverdict label CheckT1-n2-q0 --status" in page


def test_a_page_follows_a_label_and_the_chips_age(chip, lab, monkeypatch):
    chip.measure(1, [GOOD])
    chip.judge()
    monkeypatch.setenv("SOURCE_DATE_EPOCH", str(int(datetime(2026, 9, 2, tzinfo=UTC).timestamp())))
    assert all(words in built(lab) for words in ("Nothing needs attention", 'qv-out-of-date" hidden'))
    monkeypatch.delenv("SOURCE_DATE_EPOCH")
    assert all(words in built(lab) for words in ("No failure is known", 'qv-out-of-date">'))
    lab.run("label", "CheckT1-n1-q0", "--status", BAD)
    assert "1 qubit needs attention" in built(lab)
    assert "by label" in lab.read(f"_site/{page_of('0')}")


def test_fitted_values_are_charted_in_one_unit_and_a_wild_one_flattens_nothing(chip, lab):
    values = [(61400, "ns"), ("50 ± 2", "μs"), (3e9, "μs"), (None, "μs"), (3, "GHz"), (40, "us")]
    for night, (value, unit) in enumerate(values, 1):
        chip.measure(night, [GOOD], output_parameters={"t1": {"value": value, "unit": unit}})
    page = built(lab, page_of("0"))
    assert re.findall(r"<title>2026-09-0(\d) 03:00: ([^,]+)", page) == [
        ("1", "61.4 us"),
        ("2", "50 us"),
        ("3", "3e+09 us"),
        ("6", "40 us"),
    ]
    assert ("between 40 and 61.4 us" in page, page.count("off the scale")) == (True, 1)


def test_a_result_that_git_ignores_is_on_no_built_page(chip, lab):
    chip.measure(1, [GOOD])
    lab.add_result("secret", plot(9), task="CheckHidden", output_parameters={"f": 4.321})
    lab.write(".gitignore", "task_results/chip/CheckHidden/\n")
    built(lab)
    assert "secret" not in lab.stored_text("_site/qubits") + lab.read("_site/index.html")
    assert len(list((lab.root / "_site/figures").rglob("*.png"))) <= 3
    assert plot(9) not in [path.read_bytes() for path in (lab.root / "_site").rglob("*.png")]


def test_a_fits_error_is_shown_beside_its_value(chip, lab):
    for night in (1, 2):
        chip.measure(night, [GOOD], output_parameters={"t1": {"value": 15.7, "error": 75.123, "unit": "μs"}})
    assert "15.7 ± 75 μs" in built(lab, page_of("0"))


def test_a_long_history_is_drawn_as_a_line_with_marks_for_its_failures_and_its_newest_values(lab):
    for night in range(100):
        when, status = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(night), BAD if night == 3 else GOOD
        fitted = {"t1": {"value": 50 + night % 7, "unit": "μs"}}
        lab.add_result(9, None, f"n{night}", finished_at=str(when), output_parameters=fitted, label={"status": status})
    page = built(lab, page_of("9"))
    assert len(re.search(r'<polyline [^>]* points="(.*?)"', page)[1].split()) == 100
    assert re.findall(r"<title>2026-(\S+) .*?, (\w+)</title>", page)[:2] == [("01-04", BAD), ("03-12", GOOD)]
