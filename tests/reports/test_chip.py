"""The morning: `evaluate --all` pays only for what is new, and `chip` tells news about a qubit from all else."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest

import qverdict
from support.lab import TASK_FILE, plot, shared_runs
from support.model_server import Raw
from support.mornings import BAD, GOOD, MORNING, Chip


@pytest.fixture
def chip(lab):
    return Chip.of(lab, nights=0)


@pytest.mark.parametrize("revision", [None, "r1"])
def test_each_new_result_costs_one_call_and_an_old_one_none(chip, lab, revision):
    lab.configure(revision=revision)
    chip.measure(1, [GOOD] * 3)
    chip.measure(1, [GOOD] * 2, task="CheckRabi")
    assert chip.judge() == 5
    assert (lab.json(*MORNING), lab.server.take(), len(lab.json("runs"))) == ([], [], 2)
    chip.measure(2, [None, GOOD])
    (run,) = lab.json(*MORNING)
    assert ([e["result_id"] for e in run["evaluations"]], len(lab.server.take())) == (["CheckT1-n2-q1"], 1)

    assert "not asked before" in lab.run("evaluate", "--all", "--yes").output
    assert (len(lab.server.take()), chip.judge()) == (5 * 5, 0)
    lab.edit(TASK_FILE, "ends early", "ends soon")
    lab.commit()
    assert (chip.judge(), chip.judge(), chip.judge("--fresh")) == (3, 0, 5)
    lab.configure(revision=revision, temperature=0.5)
    assert chip.judge() == 5


def test_only_a_missing_answer_or_a_replaced_figure_is_asked_again(chip, lab):
    chip.measure(1, [GOOD] * 3)
    chip.shared["CheckT1-n1-q1"] = lambda asked: Raw({"error": "busy"}, 400)
    assert chip.judge(exit=1) == 3
    chip.shared.clear()
    lab.write("task_results/chip/CheckT1/CheckT1-n1-q2/plot.png", plot(3))
    assert chip.cells("change", "reason")[1:] == [
        ("not_judged", "The model gave no status that could be used."),
        ("not_judged", "Its figure was replaced after it was judged."),
    ]
    assert (chip.judge(), chip.cells("change")) == (2, ["ok"] * 3)


@pytest.mark.parametrize("trouble", ["record", "figure", "knowledge", "prompt", "server"])
def test_one_tasks_trouble_does_not_stop_the_others(chip, lab, trouble):
    chip.measure(1, [GOOD] * 60, task="CheckA")
    chip.measure(1, [GOOD, BAD])
    folder = "task_results/chip/CheckA/CheckA-n1-q0"
    knowledge = lab.read(TASK_FILE).replace("CheckT1", "CheckA")
    if trouble == "record":
        lab.write(f"{folder}/result.json", "{")
    elif trouble == "figure":
        lab.write(f"{folder}/plot.png", b"not a picture")
    elif trouble == "knowledge":
        lab.write("knowledge/one_qubit_coarse/CheckA/task.md", knowledge.replace("name: CheckA", "name: [CheckA"))
    elif trouble == "prompt":
        lab.configure(context_window=4000, max_output_tokens=200)
        long = knowledge.replace("Measures the lifetime.", "Measures the lifetime of a qubit. " * 1500)
        lab.write("knowledge/one_qubit_coarse/CheckA/task.md", long)
    else:
        chip.shared |= {name: lambda asked: Raw({"error": "bad"}, 400) for name in chip.labels if "CheckA" in name}
    lab.commit()
    assert "CheckA" in lab.run(*MORNING, exit=1).stderr
    report = lab.json("chip", exit=1 if trouble in ("record", "knowledge") else 0)
    assert [cell["status"] for cell in report["cells"] if cell["task"] == "CheckT1"] == [GOOD, BAD]
    assert sum(cell["status"] == GOOD for cell in report["cells"]) == (60 if trouble == "figure" else 1)


def test_each_change_since_the_measurement_before(chip, lab):
    chip.measure(1, [GOOD, GOOD, BAD, BAD, BAD, GOOD])
    chip.judge()
    chip.measure(4, [GOOD, BAD, "NO_SIGNAL", GOOD, None, None, BAD])
    chip.judge()
    chip.measure(4, [None] * 5 + [BAD])
    assert chip.cells("change", "status", "stale") == [
        ("ok", GOOD, False),
        ("new_failure", BAD, False),
        ("still_failing", "NO_SIGNAL", False),
        ("recovered", GOOD, False),
        ("new_failure", BAD, True),
        ("not_judged", None, False),
        ("new_failure", BAD, False),
    ]
    text = lab.run("chip").stdout
    assert "chip: 4 qubits need attention. Out of date: nothing was measured since 2026-09-04 03:00" in text
    assert all(words in text for words in ("Q01  !", "Run CheckRabi", "Failing since 2026-09-01", "Stale (1)"))
    lab.configure("stale_days = 3")
    assert not any(chip.cells("stale"))


def test_last_years_archive_changes_nothing(chip):
    chip.measure(5, [BAD], finished_at=(datetime.now(UTC) - timedelta(hours=3)).isoformat())
    chip.judge()
    chip.measure(1, [GOOD])
    assert (chip.judge(), chip.cells("status", "stale")) == (0, [(BAD, False)])
    assert "1 qubit needs attention. Last measured" in (text := chip.lab.run("chip").stdout)
    assert "3 hours ago" in text


def test_a_wrong_clock_neither_freshens_the_chip_nor_makes_the_rest_stale(chip, lab):
    chip.measure(1, [GOOD])
    chip.measure(2, [None, GOOD], finished_at="2099-01-01")
    report = lab.json("chip")
    assert (report["stale"], chip.cells("stale")) == (True, [False, False])
    assert "CheckT1-n2-q1" in report["notes"][-1]


def test_a_person_overrides_the_model(chip, lab):
    chip.measure(1, [GOOD] * 4)
    chip.judge()
    chip.measure(2, [GOOD, BAD, GOOD, GOOD])
    chip.judge()
    lab.run("label", "CheckT1-n2-q0", "--status", "NO_SIGNAL")
    lab.run("disagree", "latest", "Q1", "--category", "diagnosis", "--status", GOOD)
    lab.run("disagree", "latest", "Q2", "--category", "diagnosis")
    chip.measure(3, [None, None, None, GOOD], label={"status": BAD})
    assert chip.cells("status", "change", "decided_by") == [
        ("NO_SIGNAL", "new_failure", "label"),
        (GOOD, "ok", "label"),
        (GOOD, "ok", "model"),
        (BAD, "new_failure", "label"),
    ]
    assert chip.cells("reason")[0] == "Labelled by Test; the model said SUCCESS."
    assert chip.cells("doubts")[2] == ["Test disagrees with the model."]
    assert chip.cells("next_action")[0] == {"action": "run_task", "task": "CheckRabi"}


def test_drafts_never_feed_it_and_a_merged_one_is_a_change_of_judge(chip, lab):
    chip.measure(1, [GOOD, BAD, GOOD])
    lab.commit()
    chip.judge()
    chip.draft = {"CheckT1-n1-q0": BAD}
    chip.shared = {"CheckT1-n1-q2": BAD}
    with lab.branch():
        chip.edit()
    before = lab.json("chip")["cells"]
    lab.run("try", "draft", "--yes", exit=1)
    chip.judge("--draft", "draft")
    assert lab.json("chip")["cells"] == before

    lab.git("merge", "draft")
    assert chip.judge() == 0
    assert chip.cells("status", "change") == [(BAD, "judge_changed"), (BAD, "new_failure"), (GOOD, "ok")]
    chip.measure(2, [BAD, GOOD, BAD])
    chip.judge()
    assert chip.cells("change") == ["still_failing", "recovered", "new_failure"]


def test_a_change_across_two_judges_is_news_only_once_one_has_seen_both(chip, lab):
    chip.measure(1, [GOOD, GOOD])
    chip.judge()
    lab.configure(model="other")
    chip.measure(2, [BAD, BAD])
    chip.judge()
    assert chip.cells("change") == ["judge_changed"] * 2
    assert "2 qubits need attention" in lab.run("chip").stdout
    lab.evaluate("--result", "CheckT1-n1-q0")
    assert chip.cells("change") == ["new_failure", "judge_changed"]


def test_an_edit_that_the_status_question_never_sees_is_no_change_of_judge(chip, lab):
    chip.measure(1, [GOOD])
    chip.judge()
    lab.edit(TASK_FILE, "t1: lifetime (μs)", "t1: the lifetime (μs)")
    lab.commit()
    chip.measure(2, [BAD])
    chip.judge()
    assert chip.cells("change") == ["new_failure"]


@pytest.mark.parametrize("what", ["knowledge", "model"])
def test_going_back_to_an_earlier_judge_brings_its_statuses_back_for_nothing(chip, lab, what):
    chip.measure(1, [GOOD, GOOD])
    lab.commit()
    chip.judge()
    chip.edit() if what == "knowledge" else lab.configure(model="other")
    lab.commit()
    mistake = lab.git("rev-parse", "HEAD")
    chip.draft = chip.shared = {"CheckT1-n1-q0": BAD}
    assert (chip.judge(), chip.cells("status")) == (2, [BAD, GOOD])
    lab.git("revert", "--no-edit", mistake)
    assert (chip.judge(), chip.cells("status", "change")) == (0, [(GOOD, "ok")] * 2)
    assert (lab.json(*MORNING), len(set(chip.cells("run")))) == ([], 1)


def test_two_models_that_differ_settle_in_one_morning(chip, lab):
    chip.measure(1, [GOOD])
    config = lab.read("qverdict.toml")
    lab.write("qverdict.toml", config + config.replace('"lab"', '"big"').replace('"m"', '"large"'))
    chip.shared["CheckT1-n1-q0"] = lambda asked: f"Status: {BAD if asked.body['model'] == 'large' else GOOD}"
    both = (*MORNING, "--model", "lab", "--model", "big")
    assert [len(lab.json(*both)), len(lab.json(*both))] == [2, 0]


def test_a_new_fault_stays_news_when_another_judge_renames_it(chip, lab):
    for night, status in enumerate([GOOD, BAD], 1):
        chip.measure(night, [status])
        chip.judge()
    lab.configure(model="other")
    chip.shared["CheckT1-n2-q0"] = "NO_SIGNAL"
    chip.judge()
    assert chip.cells("status", "change") == [("NO_SIGNAL", "new_failure")]


def test_one_models_corrected_mistake_is_not_held_against_another(chip, lab):
    chip.measure(1, [GOOD])
    chip.judge()
    lab.run("label", "CheckT1-n1-q0", "--status", BAD)
    lab.configure(model="other")
    chip.measure(2, [GOOD])
    chip.judge()
    assert chip.cells("change", "doubts") == [("recovered", [])]


def test_a_model_that_repeats_a_corrected_mistake_is_doubted(chip, lab):
    chip.measure(1, [GOOD, BAD])
    chip.judge()
    for qubit in (0, 1):
        lab.run("label", f"CheckT1-n1-q{qubit}", "--status", BAD)
    chip.measure(2, [GOOD, GOOD])
    chip.judge()
    doubt = "The model called the previous measurement SUCCESS, but its label says otherwise."
    assert chip.cells("change", "doubts") == [("recovered", [doubt]), ("recovered", [])]
    assert "1 qubit needs attention" in lab.run("chip").stdout


def test_older_news_has_its_date_and_a_stale_doubt_needs_nobody(chip, lab):
    chip.measure(1, [GOOD])
    chip.judge()
    lab.run("disagree", "latest", "Q0", "--category", "diagnosis")
    chip.measure(4, [None, BAD])
    chip.measure(5, [None, None, BAD])
    chip.judge()
    assert chip.cells("news")[1:] == ["No earlier status. Measured 2026-09-04.", "No earlier status."]
    assert "2 qubits need attention" in lab.run("chip").stdout


def test_a_posted_report_shares_the_runs_that_were_made_on_a_branch(chip, lab):
    chip.measure(1, [BAD])
    lab.commit()
    with lab.branch():
        chip.judge()
    assert "1 qubit needs attention" in lab.run("chip", "--markdown").stdout
    assert len(shared_runs(lab.root)) == 1


def test_a_note_that_several_tasks_share_is_given_once(chip, lab):
    for task in ("CheckA", "CheckB"):
        chip.measure(1, [GOOD], task=task)
    chip.shared |= dict.fromkeys(chip.labels, lambda asked: Raw({"error": "bad"}, 400))
    assert "Note on CheckA, CheckB: 1 answer missing" in lab.run(*MORNING, exit=1).stderr


def test_python_gets_the_same_report(chip, lab):
    opened = qverdict.open_workspace(lab.root)
    with pytest.raises(qverdict.Refusal, match="has no results"):
        opened.chip()
    chip.measure(2, [GOOD, BAD])
    chip.shared["CheckT1-n2-q1"] = f"Status: {BAD}\nNotes: Under <20 & falling."
    chip.judge()
    lab.add_result(0, plot(9), chip="older", finished_at="2026-01-01")
    report = opened.chip()
    assert msgspec.json.decode(msgspec.json.encode(report.cells)) == lab.json("chip", "chip")["cells"]
    assert (list(map(str, report.needing_attention)), opened.chip("older").headline) == (
        ["Q01"],
        "Nothing is judged yet.",
    )
    assert all(words in report._repr_html_() for words in ("1 qubit needs attention", "Under &lt;20 &amp; falling"))


def test_markdown_keeps_text_as_text_and_ignored_results_at_home(chip, lab):
    chip.measure(1, [BAD, BAD])
    chip.shared["CheckT1-n1-q0"] = f"Status: {BAD}\nSuggested range: N/A\nNotes: Ask @bob | [now](x)"
    chip.judge()
    lab.add_result("secret", plot(9), task="CheckHidden")
    lab.write(".gitignore", "task_results/chip/CheckHidden/\n")
    text = lab.run("chip", "--markdown").stdout
    assert "Ask @\u2060bob \\| \\[now\\](x)" in text
    assert ("secret" in text, "secret" in lab.run("chip").stdout) == (False, True)


def test_several_chips_none_and_a_wrong_name(chip, lab):
    assert "has no results" in lab.refused("chip")
    chip.measure(1, [GOOD])
    lab.add_result("qA1", plot(9), chip="newer", finished_at="2026-10-01")
    assert [report["chip"] for report in lab.json("chip")] == ["newer", "chip"]
    assert lab.json("chip", "NEWER")["cells"][0]["target"] == "qA1"
    assert "Did you mean newer?" in lab.refused("chip", "newr")
