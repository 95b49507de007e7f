"""On a made-up copy in QCalEval's schema. None of the benchmark's own data is here."""

import base64
import json
import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.qcaleval.scoring_rules import (
    IN_CONTEXT,
    STATUSES,
    read_entry_answer,
    score_entry_answer,
    score_field,
    status_in,
)
from qverdict.questions.table import QUESTIONS
from qverdict.records.run import AnswerKey, FieldTolerance
from support.lab import plot
from support.model_server import Raw
from support.qcaleval_copy import IMAGES, SAID, TOLERANCES, row, write_parquet

FOLDER = "task_results/qcaleval/QCalEval"


@pytest.fixture
def copy(tmp_path, server):
    folder = tmp_path / "QCalEval"
    write_parquet(folder / "data/test-00000-of-00001.parquet", [row("fringes"), row("jumps")])
    fewshot = {"source_id": "fringes", "image_ids": ["jumps0", "fringes0", "fringes0", "jumps1", "fringes0"]}
    prompts = {3: "Like <image> is\n<image> |fringes 3", 5: "<image>|fringes 5", 6: "<image>or<image>|fringes 6"}
    write_parquet(
        folder / "fewshot-00000-of-00001.parquet", [fewshot | {f"q{n}_prompt": p for n, p in prompts.items()}]
    )
    family = {"q6_status_mapping": {"fringes_type": "", "jumps_type": ""}, "q5_scoring": TOLERANCES}
    (folder / "experiment_config.json").write_text(json.dumps({"made_up": family}))
    server.script = lambda asked: SAID.get(asked.text.rpartition("|")[2], "Some prose.")
    return folder


def evaluate(lab, *options, exit=0):
    return lab.json("evaluate", "QCalEval", "--yes", *options, exit=exit)


def test_its_prompts_are_sent_unchanged_and_its_rules_score_the_answers(lab, copy):
    imported = lab.json("import", "qcaleval", copy)
    assert (imported["written"], imported["in_context"], imported["warnings"]) == (2, 1, [])
    run = evaluate(lab)

    sent = {call.text: call for call in lab.server.take()}
    assert sent.keys() == {row(name)[f"q{number}_prompt"] for name in IMAGES for number in range(1, 7)}
    for text, call in sent.items():
        assert call.images == IMAGES[text.split("|")[1].split()[0]]
        assert call.parts[-1]["type"] == "text"
    assert run["qcaleval"] == {
        "mode": "zeroshot",
        "mean": 84.4,
        "questions": {"Q2": 50, "Q4": 100, "Q5": 87.5, "Q6": 100},
        "entries": {
            "fringes": {"Q2": 100, "Q4": 100, "Q5": 75, "Q6": 100},
            "jumps": {"Q2": 0, "Q4": 100, "Q5": 100, "Q6": 100},
        },
    }
    assert [(e["state"], e["status"], e["outcome"], e["warnings"]) for e in run["evaluations"]] == [
        ("complete", "SAMPLING_TOO_COARSE", "suboptimal", []),
        ("complete", "EVENT", None, []),
    ]
    assert run["notes"] == []
    assert "84.4 of 100, over Q2, Q4, Q5, Q6 only" in lab.run("show", "latest").stdout
    assert lab.json("export", "latest")[0]["qcaleval_q5"] == 75
    assert "as typed" in lab.run("preview", "QCalEval", "--target", "jumps").stdout
    assert "--target" in lab.refused("preview", "QCalEval")

    lab.run("retry", "latest", "--yes")
    assert lab.server.calls == []
    shutil.rmtree(lab.root / FOLDER)
    assert lab.json("show", "latest")["qcaleval"] == run["qcaleval"]


def test_the_export_holds_raw_answers_and_errors_as_the_judge_reads_them(lab, copy):
    lab.run("import", "qcaleval", copy)
    answer = lab.server.script
    lab.server.script = lambda asked: Raw({"error": "no"}, 400) if "jumps 6" in asked.text else answer(asked)
    assert evaluate(lab, exit=1)["qcaleval"]["questions"]["Q6"] == 50
    lab.run("export", "latest", "--format", "qcaleval", "--out", "results.json")
    exported = json.loads((lab.root / "results.json").read_text("ascii"))
    fringes, jumps = exported.pop("results")
    assert exported == {"mode": "zeroshot", "model": "lab", "model_id": "m"}
    assert (fringes["id"], fringes["experiment_type"], fringes["error"]) == ("fringes", "fringes_type", None)
    assert tuple(fringes["responses"]) == tuple(QUESTIONS)
    assert fringes["responses"]["calibration_diagnosis"] == {"answer": SAID["fringes 6"], "error": None}
    assert jumps["responses"]["calibration_diagnosis"] == {"answer": None, "error": "HTTP 400: no"}


def test_in_context_prompts_take_their_images_in_order_even_from_another_clone(lab, copy):
    lab.run("import", "qcaleval", copy)
    assert "in-context prompts" in lab.refused("evaluate", "QCalEval", "--examples", "in-context", "--target", "jumps")
    evaluate(lab, "--examples", "in-context", "--plan-only")
    clone = lab.clone("runner")
    run = clone.json("retry", "latest", "--yes")
    sent = {call.text[-1]: call for call in lab.server.calls}
    assert [part.get("text") for part in sent["3"].parts] == ["Like", None, "is", None, "|fringes 3"]
    own, others = IMAGES["fringes"], IMAGES["jumps"]
    assert [sent[number].images for number in "356"] == [[others[0], *own], own, [others[1], *own]]
    assert (run["qcaleval"]["questions"], run["skipped"][0]["result_id"]) == ({"Q5": 75, "Q6": 100}, "jumps")
    clone.run("verify")
    exported = clone.json("export", "latest", "--format", "qcaleval")
    assert (exported["mode"], tuple(exported["results"][0]["responses"])) == ("icl", IN_CONTEXT)


def test_a_second_import_changes_nothing_and_keeps_a_labs_label(lab, copy):
    lab.run("import", "qcaleval", copy)
    assert "NVIDIA, CC BY 4.0" in lab.read(f"{FOLDER}/jumps/result.json")
    lab.edit(f"{FOLDER}/jumps/result.json", "EVENT", "STABLE")
    lab.commit()
    again = lab.json("import", "qcaleval", copy / "data/test-00000-of-00001.parquet")
    assert (again["written"], lab.git("status", "--porcelain")) == (0, "")
    assert "labels of jumps differ" in again["warnings"][0]


def test_json_lines_need_no_extra(lab, copy, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert ".[parquet]" in lab.refused("import", "qcaleval", copy)
    (tmp_path / "plot.png").write_bytes(plot(3))
    images = ["plot.png", {"bytes": base64.b64encode(plot(4)).decode()}]
    (tmp_path / "test.jsonl").write_text(json.dumps({**row("fringes"), "images": images}) + "\n\n", "utf-8-sig")
    assert "tolerances are from `q5_scoring`" in lab.json("import", "qcaleval", tmp_path)["warnings"][0]
    assert evaluate(lab)["qcaleval"]["questions"]["Q5"] == 100
    assert lab.server.calls[0].images == [plot(3), plot(4)]


def test_a_broken_copy_is_refused_whole(lab, copy):
    table = copy / "data/test-00000-of-00001.parquet"
    for change, cause in (
        ({"q4_prompt": None}, "q4_prompt"),
        ({"images": [{"bytes": b"%PDF", "path": None}]}, "image 1: is a PDF"),
        ({"images": [{"bytes": None, "path": "../../gitconfig"}]}, "Mend `images`"),
        ({"id": "fringes"}, "has the id fringes too"),
    ):
        write_parquet(table, [row("fringes"), row("jumps") | change])
        message = lab.refused("import", "qcaleval", copy)
        assert "row 2" in message
        assert cause in message
    table.write_text("version https://git-lfs.github.com/spec/v1")
    assert "git lfs pull" in lab.refused("import", "qcaleval", copy)
    assert "holds no test" in lab.refused("import", "qcaleval", "knowledge")
    lab.add_result(0, plot(9), task="QCalEval")
    assert "qcaleval.json: is missing" in lab.refused("evaluate", "QCalEval", "--yes")


@pytest.mark.parametrize(
    ("kind", "said", "right", "score"),
    [
        *(("abs", said, 10, score) for said, score in ((11, 1), ("12", 0.5), (12.1, 0), (None, 0), ("10 ns", 0))),
        *(
            ("pct", said, right, score)
            for said, right, score in ((20, 10, 1), (-10, 10, 0.5), (0.009, 0, 1), (1, 0, 0))
        ),
        *(("abs", said, "Unreliable", score) for said, score in ((None, 1), ("NONE", 1), ("unknown", 0), (3, 0))),
        *(("bool", said, True, score) for said, score in ((1, 1), ("TRUE", 1), ("1", 0), ("yes", 0), (False, 0))),
        ("enum", " Left", "left", 1),
        ("int_count", [5, 9], [5, 7, 9], 0.5),
        ("count_float", 5, [5, 7], 0.5),
        ("int_count", [], [], 1),
        ("coord_list", [0, 2], [0, 0], 0.75),
        ("coord_list", [0], [0, 0], 0),
        ("array_int_match", [10, 11, 50], [10, 30], 0.4),
        ("array_int_match", [], [], 1),
        ("array_float_match", [2, 6], [1, 2, 3, 4], 0.25),
        ("array_float_match", [7], [], 1),
        ("unknown", 1, 1, 0),
    ],
)
def test_each_kind_of_tolerance(kind, said, right, score):
    assert score_field(said, right, FieldTolerance(kind, 1, 2)) == score


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("**Status:** Damped, not NO_SIGNAL", "DAMPED"),
        ("stable\nIt is not TELEGRAPHIC.", "STABLE"),
        ("No success: it is off_resonance.", "OFF_RESONANCE"),
        ("Status: SHORT_T1", None),
    ],
)
def test_a_status_is_found_as_the_judge_finds_it(text, status):
    assert status_in(text) == status
    assert len(set(STATUSES)) == 41


PIECES = ["Status:", "Assessment:", "**", "```", "\n", " ", "{", "}", "[", "]", '"f":', "NaN", "1e999", "2", "EVENT"]
KINDS = ["abs", "pct", "bool", "enum", "int_count", "coord_list", "array_int_match", "array_float_match"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), st.sampled_from(KINDS))
def test_any_answer_is_read_and_gets_a_score(text, kind):
    key = AnswerKey(
        experiment_type="t",
        classification="a",
        assessment="no fit",
        status="EVENT",
        parameters={"f": [2, 0]},
        tolerances={"f": FieldTolerance(kind, 1, 2)},
    )
    for answer in (f"x{text}", f'{{"f": {text}}}'):
        for question in QUESTIONS:
            assert read_entry_answer(question, answer) is not None
            assert 0 <= score_entry_answer(question, answer, key) <= 100


def test_a_template_draft_is_not_tried_on_it(lab, server, copy):
    lab.run("import", "qcaleval", copy)
    lab.commit()
    server.script = lambda asked: None
    with lab.branch():
        lab.write("prompts/fit_reliability.j2", "{{ figure }} Is it sound? Assessment: <one option>")
    assert [outcome["task"] for outcome in lab.json("try", "draft", "--yes")] == ["CheckT1"]
    server.take()
    (named,) = lab.json("try", "draft", "--yes", "--task", "QCalEval")
    assert named["headline"] == "Not tested: QCalEval is asked with its own prompts, which no draft changes."
    assert (named["b"], server.calls, {run["task"] for run in lab.json("runs")}) == (None, [], {"CheckT1"})
