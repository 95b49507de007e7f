import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.importers.label_columns import header_score
from qverdict.importers.sheet import NumberReader, read_sheet
from support.lab import plot

CLEAN = "target,status,outcome,fit,t1\n0,SUCCESS,expected,reliable,50.5\n1,NO_SIGNAL,apparatus,no_fit,\n"
LABELS = {
    "r0": {
        "status": "SUCCESS",
        "outcome": "expected",
        "fit": "reliable",
        "parameters": {"t1": 50.5},
        "source": "a.csv",
    },
    "r1": {"status": "NO_SIGNAL", "outcome": "apparatus", "fit": "no_fit", "source": "a.csv"},
}
IMPORT = ("import", "labels", "a.csv")


def labels(lab, text, *options):
    lab.write("a.csv", text)
    return {result["id"]: result["label"] for result in lab.json(*IMPORT, *options)["results"]}


def stored(lab, name):
    return json.loads(lab.read(f"task_results/chip/CheckT1/{name}/result.json"))


def test_labels_score_earlier_runs_and_nothing_else_in_a_result_is_lost(lab):
    fitted = {"t1": {"value": float("nan"), "unit": "μs"}}
    lab.add_result(1, plot(40), output_parameters=fitted, fridge="B", Label={"parameters": {"t1": 3}, "by": "Kim"})
    lab.evaluate()
    lab.write("a.csv", CLEAN)
    assert "Labelled 2 results" in lab.run(*IMPORT).stdout
    assert stored(lab, "r0")["label"] == LABELS["r0"]
    assert stored(lab, "r1")["Label"] == {**LABELS["r1"], "parameters": {"t1": 3}, "by": "Kim"}
    assert (stored(lab, "r1")["fridge"], "NaN" in json.dumps(stored(lab, "r1"))) == ("B", True)
    assert lab.json("show", "latest")["score"]["false_accepts"] == ["1", "2"]
    lab.commit()
    assert "Labelled 0 results; 2 unchanged" in lab.run(*IMPORT).stdout
    assert lab.git("status", "--porcelain") == ""


def test_files_as_spreadsheets_save_them_give_the_same_labels(lab):
    for text in (
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        "sep=;\n" + CLEAN.replace(",", ";").replace("50.5", "50,5"),
        CLEAN.replace(",", "\t"),
        'T1 labels, 5" wafer,,\n,,,\n' + CLEAN.replace("\n", ",,\n,,,,\n") + "# checked twice\n" + CLEAN,
        " Qubit , Status ,Outcome,FIT,T1,Remark\n"
        'Q00, success ,Expected behavior,Reliable,"50,5","fine,\nreally"\n'
        "1.0,No signal,Apparatus issue,No fit,N/A\nQ02,,,,,not looked at\n",
    ):
        lab.git("checkout", "task_results")
        assert labels(lab, text) == LABELS, text
    assert labels(lab, CLEAN.encode("utf-16"), "--encoding", "utf-16") == LABELS


def test_units_couplings_and_several_tasks(lab):
    lab.add_result("1-2", plot(9), id="zx", task="CheckZX", output_parameters={"rate": {"value": 1, "unit": "MHz"}})
    text = "task,target,status,t1 (ms),rate,statsu\ncheckt1,2,,0.005,\nCheckZX,Q1-Q2,anomalous,,-800 kHz,x\n"
    assert labels(lab, text) == {
        "r2": {"status": "SHORT_T1", "parameters": {"t1": {"value": 0.005, "unit": "ms"}}, "source": "a.csv"},
        "zx": {"status": "ANOMALOUS", "parameters": {"rate": {"value": -800, "unit": "kHz"}}, "source": "a.csv"},
    }
    narrowed = lab.json(*IMPORT, "--task", "CheckZX")
    assert [result["id"] for result in narrowed["results"]] == ["zx"]
    assert "statsu" in narrowed["warnings"][0]
    lab.write("a.csv", CLEAN)
    assert "Pass --task" in lab.refused(*IMPORT)


def test_doubt_is_refused_by_line_and_nothing_is_written(lab, monkeypatch):
    for row, cause in (
        *(
            (f"{date},SUCCESS", "is a date")
            for date in ("2-Jan", "Jan-02", "1/2/2026", "2026-01-02", "46024", "1月2日")
        ),
        ("7,SUCCESS", "no target `Q07`"),
        (",SUCCESS", "no target and no result"),
        ("2,SHORT_TI", "Did you mean SHORT_T1?"),
        ("2,SUCCESS?", "not plainly one of"),
        ("2,SUCCESS,expectd", "Did you mean expected?"),
        ("0,SHORT_T1", "line 2 gives r0 another label"),
        ("2,SUCCESS,,,50,5", "more cells than the header"),
        ('2,SUCCESS,,,"1,234"', "--decimal"),
        ("2,SUCCESS,,,about 5", "not a number"),
        ("2,SUCCESS,,,5 GHz", "cannot be turned into μs"),
        ('2,"SUCCESS\n1,SUCCESS', "never ends"),
    ):
        lab.write("a.csv", f"{CLEAN.replace('50.5', '50')}{row}\n")
        message = lab.refused(*IMPORT)
        assert "a.csv:4: " in message, row
        assert cause in message, row
    for content, cause in (
        ("", "has no header"),
        ("target,staus\n0,SUCCESS\n", "did you mean status?"),
        ("qubit,target,status\n0,1,SUCCESS\n", "both give the target"),
        ("target;t1\n0;1.234\n", "could be 1.234 or 1234"),
        ("target,t1 (µs)\n0,5\n".encode("cp1252"), "--encoding"),
    ):
        lab.write("a.csv", content)
        assert cause in lab.refused(*IMPORT)
    assert "is a workbook" in lab.refused("import", "labels", "a.ods")
    monkeypatch.setattr(limits, "LABELS_BYTES", 5)
    assert "over the limit" in lab.refused(*IMPORT)
    assert lab.git("status", "--porcelain", "task_results") == ""


def test_options_settle_what_is_ambiguous(lab):
    assert labels(lab, "target;t1\n0;1.234\n", "--decimal", "comma")["r0"]["parameters"] == {"t1": 1234}
    assert labels(lab, "target;t1\n0;1,234\n1;2,5\n")["r0"]["parameters"] == {"t1": 1.234}
    assert labels(lab, "target,status\n0,Beating\n", "--new-status", "BEATING")["r0"]["status"] == "BEATING"
    lab.add_result(0, plot(30), id="later", finished_at="2026-09-12")
    assert "Q00 has 2 results" in lab.refused(*IMPORT)
    assert list(labels(lab, "target,status\n0,SUCCESS\n", "--latest")) == ["later"]
    assert list(labels(lab, "result,status\nr0,SUCCESS\n")) == ["r0"]


def test_an_exported_run_gives_its_label_columns_and_never_the_models_answers(lab):
    lab.evaluate()
    exported = lab.run("export", "latest").stdout
    found = labels(lab, exported.replace("SHORT_T1", "NO_SIGNAL"))
    assert (found["r1"], found["r2"]) == ({"status": "SUCCESS"}, {"status": "NO_SIGNAL", "source": "a.csv"})


@given(st.decimals(-(10**8), 10**8, places=4), st.sampled_from([".", ","]), st.sampled_from(["", " ", "other"]))
def test_a_number_reads_the_same_however_it_is_grouped(value, mark, grouping):
    grouping = {".": ",", ",": "."}[mark] if grouping == "other" else grouping
    cell = f"{value:,f}".translate({ord(","): grouping, ord("."): mark})
    assert NumberReader([cell], ";", None).read(cell) == (float(value), "")


@given(st.text("0123456789.,e+- '%", max_size=12))
def test_any_cell_is_a_finite_number_or_named_as_none(cell):
    try:
        number = NumberReader([cell], ",", None).read(cell)
    except ValueError as problem:
        number = None
        assert f"`{cell}`" in str(problem)  # noqa: PT017
    assert number is None or abs(number[0]) < float("inf")


@given(st.text('ab1,;"\r\n\0 ', max_size=40))
def test_any_text_under_a_header_is_rows_or_a_refusal(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(f"target,status\n{text}".encode())
    with suppress(Refusal):
        assert all(
            any(row.cells) and row.line > 1 for row in read_sheet(tmp_path / "a.csv", "utf-8", header_score).rows
        )
