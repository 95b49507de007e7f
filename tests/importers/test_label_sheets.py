"""Label sheets as people, labelling tools and Excel make them."""

import zipfile
from datetime import date

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.importers.label_columns import header_score
from qverdict.importers.sheet import read_sheet
from support.lab import TASK_FILE, plot


def imported(lab, text, *options, name="a.csv"):
    if text:
        lab.write(name, text)
    return lab.json("import", "labels", name, *options)["results"]


def statuses(lab, text, *options):
    return {result["target"]: result["label"]["status"] for result in imported(lab, text, *options)}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize(
    ("heading", "cell", "expected"),
    [
        ("t1", "10⁵", 100000),
        ("t1", "1.5×10⁻³ s", {"value": 0.0015, "unit": "s"}),
        ("t1", "2 x 10^3", 2000),
        ("t1", "６１．４", 61.4),
        ("t1", "61.4 ± 0.9 us", {"value": 61.4, "unit": "us"}),
        ("t1", "(6.14 ± 0.09)e4 ns", {"value": 61400, "unit": "ns"}),
        ("t1", "61.4(9)", 61.4),
        ("T1 (US)", "61", {"value": 61, "unit": "US"}),
        ("T₁ / ms", "61", {"value": 61, "unit": "ms"}),
        ("T1 in ns", "61", {"value": 61, "unit": "ns"}),
        ("t1_ns,t1_error", "61,2", {"value": 61, "unit": "ns"}),
        ("t1,unit", "61,ns", {"value": 61, "unit": "ns"}),
        ("t1,T1 unit", "61,ns", {"value": 61, "unit": "ns"}),
    ],
)
def test_a_number_keeps_its_power_and_its_unit(lab, heading, cell, expected):
    assert imported(lab, f"target,{heading}\n0,{cell}\n")[0]["label"]["parameters"] == {"t1": expected}


def test_a_cell_that_is_no_plain_number_is_refused(lab):
    lab.edit(TASK_FILE, "lifetime (μs)", "lifetime")
    cells = ["2³", "1½", "5-6", "<5", "6.1 ± 0.2 × 10⁴", "5 or 6", "10^"]
    lab.write("a.csv", "target,t1\n" + "".join(f"0,{cell}\n" for cell in cells))
    assert lab.refused("import", "labels", "a.csv").count("which is not a number") == len(cells)


@pytest.mark.parametrize(
    "text",
    [
        "id,target,status,annotator,created_at\n1,0,NO_SIGNAL,3,2026-09-12\n2,1,SHORT_T1,3,2026-09-12\n",
        "task,id,qubit,status,label\n7,recA1,0,done,NO_SIGNAL\n8,recB2,1,done,SHORT_T1\n",
        'task_id,qubit,status,choices\n7,0,completed,"[""NO_SIGNAL""]"\n8,1,completed,[SHORT_T1]\n',
        "id,status\nr0,NO_SIGNAL\nr1,SHORT_T1\n",
        "Name,T1 labels\nfile,label\nr0/plot.png,NO_SIGNAL\nC:\\lab\\Q01\\plot.png,SHORT_T1\n",
        "target,file,status\n0,raw_0.h5,NO_SIGNAL\n1,raw_1.h5,SHORT_T1\n",
    ],
)
def test_a_tools_own_columns_are_passed_over(lab, text):
    assert statuses(lab, text) == {"0": "NO_SIGNAL", "1": "SHORT_T1"}


def test_a_sheet_keyed_by_file_name_labels_that_very_figure(lab, tmp_path):
    long = f"q7 {'long ' * 12}.png"
    names = [
        "2026-09-09_T1_q5.png",
        "2026-09-12_T1_q5.png",
        "décay q6.png",
        long,
        "2026-09-09/q8.png",
        "2026-09-12/q8.png",
    ]
    for lifetime, name in enumerate(names, 10):
        lab.write(tmp_path / "plots" / name, plot(lifetime))
    added = lab.json("add", tmp_path / "plots", "--task", "CheckT1")["results"]
    ids = {result["figure"].removeprefix(f"{tmp_path}/plots/"): result["id"] for result in added}
    for cell, name in (
        ("/data/upload/1/8f3a2b1c-2026-09-09_T1_q5.png", names[0]),
        ("2026-09-09_t1_Q5", names[0]),
        ("2026-09-12_T1_q5_png.rf.0a1b2c.jpg", names[1]),
        ("https://files.invalid/de%CC%81cay%20q6.png?signed=1", names[2]),
        (long, long),
        ("/data/local-files/?d=plots/2026-09-09/q8.png", names[4]),
    ):
        sheet = f"annotation_id,annotator,choice,id,image,lead_time\n1,1,Short T1,31,{cell},2.5\n"
        assert [(r["id"], r["label"]["status"]) for r in imported(lab, sheet)] == [(ids[name], "SHORT_T1")], cell
    for row, cause in (
        ("q8.png", "has 2 results"),
        ("2026-09-10_T1_q5.png", "no figure"),
        ("Q09/plot.png", "no figure"),
    ):
        lab.write("a.csv", f"filename,status\n{row},SUCCESS\n")
        assert cause in lab.refused("import", "labels", "a.csv")


def test_a_workbook_is_read_as_it_is_shown(lab):
    lab.edit(TASK_FILE, "- t1: lifetime (μs)", "- t1: lifetime (μs)\n- contrast: height (%)\n- flat: true or false")
    rows = [
        ["T1, night 3"],
        [],
        ["Qubit", "Status", "T1", "Contrast (%)"],
        [0, "success", 1.234, 0.995],
        ["Q01", None, "2,5", 80],
    ]
    book = workbook(
        lab.root / "a.xlsx",
        Notes=[["Measured by the night shift"]],
        Labels=[*rows, [2.0, None, 61, None, "check again"]],
        Old=rows,
    )
    book["Labels"]["D4"].number_format, book["Labels"]["C6"].number_format = "0.0%", '0 "ns"'
    book["Labels"]["XFD9000"].number_format = "0.0"
    book.save(lab.root / "a.xlsx")
    assert "Choose one with --sheet" in lab.refused("import", "labels", "a.xlsx")
    assert [r["label"]["parameters"] for r in imported(lab, None, "--sheet", "Labels", name="a.xlsx")] == [
        {"t1": 1.234, "contrast": {"value": 99.5, "unit": "%"}},
        {"t1": 2.5, "contrast": {"value": 80, "unit": "%"}},
        {"t1": {"value": 61, "unit": "ns"}},
    ]
    book["Old"].sheet_state = "hidden"
    book["Labels"]["A5"] = date(2026, 1, 2)
    book.save(lab.root / "a.xlsx")
    assert "a.xlsx:5: the target `2026-01-02 00:00:00` is a date" in lab.refused("import", "labels", "a.xlsx")
    lab.write("a.xlsx", "target,status\n")
    assert "is no .xlsx workbook" in lab.refused("import", "labels", "a.xlsx")


@pytest.fixture(scope="module")
def small_workbook(tmp_path_factory):
    path = tmp_path_factory.mktemp("workbook") / "a.xlsx"
    workbook(path, Labels=[["target", "t1"], [0, 1.5]])
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@given(st.data())
def test_a_damaged_workbook_is_read_or_refused(small_workbook, tmp_path, data):
    name = data.draw(st.sampled_from(sorted(name for name in small_workbook if "theme" not in name)))
    at, noise = (
        data.draw(st.integers(0, len(small_workbook[name]))),
        data.draw(st.sampled_from([b"", b"9", b"x", b"<"])),
    )
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as archive:
        for other, content in small_workbook.items():
            archive.writestr(other, content[:at] + noise + content[at + 1 :] if other == name else content)
    try:
        sheet = read_sheet(tmp_path / "a.xlsx", "utf-8", header_score)
    except Refusal as refusal:
        assert "a.xlsx" in str(refusal)  # noqa: PT017
    else:
        assert sheet is None or len(sheet.rows) <= 1


def test_a_sheet_past_a_limit_is_refused_by_its_name(lab, monkeypatch):
    lab.write("a.csv", "target,status,note\n" + "0,SUCCESS\n" * 4)
    for limit, value, cause in (("ROWS", 3, "3 rows"), ("CELLS", 10, "10 cells"), ("COLUMNS", 2, "2 columns")):
        with monkeypatch.context() as lowered:
            lowered.setattr(limits, f"LABELS_{limit}", value)
            assert f"over the limit of {cause}" in lab.refused("import", "labels", "a.csv")
    with zipfile.ZipFile(lab.root / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(21 * limits.MB))
    assert "unpacks to 21 MB, over the limit of 20 MB" in lab.refused("import", "labels", "a.xlsx")
