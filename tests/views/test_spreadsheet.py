import csv
import io
import json

from hypothesis import given
from hypothesis import strategies as st

from qverdict.views.spreadsheet import as_csv
from support.lab import plot


def table(data, separator=","):
    assert data.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline=""), delimiter=separator))


def test_a_run_becomes_one_row_for_each_target_with_text_kept_as_text(lab):
    lab.add_result("1-2", plot(20), id="007", output_parameters={"t1": {"value": 0.05, "unit": "ms"}})
    hostile = {
        "significance": '=HYPERLINK("x"), 寿命\n- long',
        "parameters": '{"t1": -1.5}',
        "status": "Status: SHORT_T1\nSuggested range: 1-2\nNotes: @SUM(1);+2",
    }
    lab.server.script = lambda asked: hostile.get(asked.question)
    run = lab.evaluate()
    lab.run("export", "latest", "--format", "csv", "--out", "t1.csv")
    data = (lab.root / "t1.csv").read_bytes()
    assert data == lab.run("export", run["id"]).stdout_bytes
    rows = table(data)
    assert [(row["target"], row["label_status"]) for row in rows[2:]] == [("Q02", "SHORT_T1"), ("Q01-Q02", "")]
    expected = {
        "run": run["id"],
        "result_id": "'007",
        "status": "SHORT_T1",
        "success": "FALSE",
        "verdict_agree": "",
        "parameter_t1": "-1.5",
        "parameter_t1_unit": "μs",
        "fitted_t1": "0.05",
        "fitted_t1_unit": "ms",
        "significance": '\'=HYPERLINK("x"), 寿命\n• long',
        "suggested_range": "'1-2",
        "notes": "'@SUM(1);'+2",
    }
    assert {key: rows[3][key].removeprefix("'" * (key == "run")) for key in expected} == expected
    assert table(lab.run("export", "latest", "--decimal-comma").stdout_bytes, ";")[0]["parameter_t1"] == "-1,5"
    assert lab.json("export", "latest")[3]["notes"] == "@SUM(1);+2"


def test_a_verdict_fills_its_columns(lab):
    lab.evaluate()
    lab.run("disagree", "latest", "Q2", "--category", "diagnosis", "--status", "SHORT_T1", "--note", "=too fast")
    row = table(lab.run("export", "latest").stdout_bytes)[2]
    verdict = [row[f"verdict_{key}"] for key in ("agree", "category", "status", "note")]
    assert verdict == ["FALSE", "diagnosis", "SHORT_T1", "'=too fast"]


def test_an_export_overwrites_nothing_and_says_what_is_unanswered(lab):
    lab.run("evaluate", "CheckT1", "--plan-only", "--yes")
    assert "lacks 18 answers" in lab.run("export", "latest", "--out", "t1.csv").stderr
    assert {row["state"] for row in table((lab.root / "t1.csv").read_bytes())} == {"pending"}
    lab.write("t1.csv", "my edits")
    assert "already exists" in lab.refused("export", "latest", "--out", "t1.csv")
    assert "Export a run of QCalEval" in lab.refused("export", "latest", "--format", "qcaleval")
    assert json.loads(lab.run("export", "latest", "--json").stdout)[0]["status"] is None


@given(st.text('=+-@＝ ,;"\t\r\n\0a1', max_size=12), st.booleans(), st.sampled_from(",;"))
def test_no_text_starts_a_cell_as_a_formula_whichever_separator_is_expected(text, decimal_comma, expected):
    data = as_csv([{"first": text, "number": 1, f"x{text}": text}], decimal_comma=decimal_comma)
    lines = csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""), delimiter=expected)
    assert not [cell for line in lines for cell in line if cell.lstrip(" ").startswith(tuple("=+-@＝"))]


def test_a_long_answer_fits_a_cell():
    cell = table(as_csv([{"notes": "𝜏" * 40_000}]))[0]["notes"]
    assert cell.endswith("𝜏…")
    assert len(cell.encode("utf-16-le")) // 2 <= 32_767
