import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from qverdict.reports.prompt_diff import word_diff
from qverdict.reports.score import mcnemar_p, wilson_interval
from qverdict.views.markdown import escaped
from support.lab import TASK, TASK_FILE, plot
from support.model_server import Raw

MARK = "very early"


@pytest.fixture
def drafted(lab):
    with lab.branch():
        lab.edit(TASK_FILE, "ends early", f"ends {MARK}")
    return lab


def script_statuses(server, shared, draft):
    def script(asked):
        statuses = draft if MARK in asked.text else shared
        return next((status for qubit, status in enumerate(statuses) if asked.about(qubit, "status")), None)

    server.script = script


def tried(lab, *arguments, exit=0):
    return lab.json("try", "draft", "--yes", *arguments, exit=exit)[0]


@pytest.mark.parametrize(
    ("shared", "draft", "fixed", "broke", "accepts", "code"),
    [
        (["SUCCESS", "SUCCESS", "SUCCESS"], ["SUCCESS", "SUCCESS", "SHORT_T1"], 1, 0, (1, 0), 0),
        (["SUCCESS", "NO_SIGNAL", "SHORT_T1"], ["NO_SIGNAL", "SUCCESS", "SHORT_T1"], 1, 1, (0, 0), 0),
        (["SUCCESS", "SUCCESS", "SHORT_T1"], ["NO_SIGNAL", "SUCCESS", "SHORT_T1"], 0, 1, (0, 0), 1),
        (["NO_SIGNAL", "NO_SIGNAL", "NO_SIGNAL"], ["SUCCESS", "SUCCESS", "SUCCESS"], 2, 0, (0, 1), 1),
        (["SUCCESS", "SUCCESS", "SHORT_T1"], ["SUCCESS", "SUCCESS", "no idea"], 0, 0, (0, 0), 1),
        (["SUCCESS", "SUCCESS", Raw({}, 400)], ["SUCCESS", "SUCCESS", "SHORT_T1"], 0, 0, (0, 0), 0),
    ],
    ids=["fixes", "even", "breaks", "adds-false-accept", "fails-to-answer", "outage-is-no-fix"],
)
def test_try_scores_a_draft_and_gates_on_it(drafted, server, shared, draft, fixed, broke, accepts, code):
    script_statuses(server, shared, draft)
    comparison = tried(drafted, exit=code)
    assert (comparison["labelled"], comparison["fixed"], comparison["broke"]) == (3, fixed, broke)
    assert tuple(comparison["false_accepts"].values()) == accepts
    assert comparison["settings_differ"] == ["knowledge"]
    assert "too few to tell" in comparison["headline"]
    assert drafted.json("compare", comparison["a"], comparison["b"]) == comparison


@pytest.mark.parametrize(
    ("gate", "code"), [("[]", 0), ('["net-broke"]', 0), ('["any-broke"]', 1), ('["false-accepts"]', 1)]
)
def test_a_setting_changes_the_gate(drafted, server, gate, code):
    drafted.configure(f"gate = {gate}")
    script_statuses(server, ["NO_SIGNAL", "SUCCESS", "SHORT_T1"], ["SUCCESS"] * 3)
    assert ("Gate failed" in drafted.run("try", "draft", "--yes", exit=code).stderr) == bool(code)


def test_six_discordant_pairs_get_a_p_value(drafted, server):
    for qubit in range(6):
        drafted.add_result(qubit, plot(20 + qubit), label={"status": "short t1"})
    script_statuses(server, ["SUCCESS"] * 6, ["SHORT_T1"] * 6)
    comparison = tried(drafted)
    assert comparison["p_value"] == 0.03125
    assert "too few" not in comparison["headline"]
    assert comparison["scores"]["a"]["confusion"] == {"SHORT_T1": {"SUCCESS": 6}}


def test_every_kind_of_difference(lab, server):
    for qubit in range(3, 7):
        lab.add_result(qubit, plot(20 + qubit), label={"status": "SHORT_T1"})
    a = lab.evaluate("--exclude", "5")["id"]
    lab.add_result(6, plot(33), id="newer", finished_at="2026-01-01", label={"status": "SHORT_T1"})
    changes = {
        (1, "significance"): "Other words.",
        (2, "fit"): "Unreliable",
        (3, "outcome"): "?",
        (6, "status"): "SHORT_T1",
    }
    server.script = lambda asked: next((text for where, text in changes.items() if asked.about(*where)), None)
    b = lab.evaluate("--exclude", "4", exit=1)["id"]

    comparison = lab.json("compare", a, b)
    assert [(row["difference"], row["different_results"]) for row in comparison["rows"]] == [
        *(("same", False), ("content", False), ("decision", False), ("not_comparable", False)),
        *(("only_a", False), ("only_b", False), ("decision", True)),
    ]
    assert (comparison["fixed"], comparison["labelled"], comparison["unpaired"]) == (0, 4, 3)
    assert (comparison["settings_differ"], comparison["incomplete"]) == ([], {"a": 0, "b": 1})
    assert len(lab.json("compare", a, b, "--only-differences")["rows"]) == 6
    assert "different results" in lab.run("compare", a, b).stdout


def test_runs_of_two_tasks_are_not_compared(lab):
    lab.add_result(0, plot(3), task="Other")
    a, b = lab.evaluate()["id"], lab.json("evaluate", "Other", "--yes")["id"]
    assert "two runs of one task" in lab.refused("compare", a, b)


def test_without_labels_there_is_no_p_and_labels_added_later_count(drafted):
    for qubit, lifetime in enumerate((50, 40, 5)):
        drafted.add_result(qubit, plot(lifetime))
    comparison = tried(drafted)
    assert (comparison["labelled"], comparison["unlabelled"], comparison["p_value"]) == (0, 3, None)
    drafted.add_result(0, plot(50), label={"status": "SUCCESS"})
    drafted.add_result(1, plot(41), label={"status": "SUCCESS"})
    assert drafted.json("compare", comparison["a"], comparison["b"])["labelled"] == 1


@pytest.mark.parametrize("checked_out", ["main", "draft"])
def test_a_draft_cannot_edit_its_own_labels(drafted, server, checked_out):
    with drafted.branch():
        drafted.add_result(2, plot(5), label={"status": "SUCCESS"})
    drafted.git("switch", checked_out)
    script_statuses(server, ["SUCCESS", "SUCCESS", "SHORT_T1"], ["SUCCESS"] * 3)
    comparison = tried(drafted, exit=1)
    assert (comparison["fixed"], comparison["broke"], comparison["false_accepts"]["b"]) == (0, 1, 1)


def test_a_figure_that_a_draft_makes_an_example_is_scored_on_neither_side(drafted, server):
    with drafted.branch():
        drafted.add_example("0-leak", "SHORT_T1", plot(5, compress_level=0))
    script_statuses(server, ["SUCCESS"] * 3, ["SUCCESS", "SUCCESS", "SHORT_T1"])
    comparison = tried(drafted, "--examples", "in-context")
    assert (comparison["labelled"], comparison["excluded"], comparison["fixed"]) == (2, 1, 0)
    diff = next(diff for diff in comparison["prompt_diffs"] if diff["question"] == "calibration_diagnosis")
    assert [figure["path"] for figure in diff["figures_only_b"]] == ["examples/0-leak.png"]


def test_a_label_that_the_draft_no_longer_offers_is_named(lab):
    with lab.branch():
        lab.edit(TASK_FILE, "- Short T1", "- Lossy")
    assert "does not offer the labelled status SHORT_T1" in lab.run("try", "draft", "--yes").stdout


def test_parameters_are_scored_in_the_right_unit(lab, server):
    lab.add_result(0, plot(50), label={"parameters": {"t1": 52}})
    lab.add_result(1, plot(40), label={"parameters": {"t1": {"value": 0.049, "unit": "ms"}}})
    lab.add_result(2, plot(5), label={"parameters": {"t1": 5}})
    lab.commit()
    with lab.branch():
        lab.edit(TASK_FILE, "lifetime (μs)", "lifetime (ns)")
    server.script = lambda asked: '{"t1": 50000}' if "(ns)" in asked.text else None
    comparison = tried(lab)
    assert [side["parameters"]["right"] for side in comparison["scores"].values()] == [2, 2]
    lab.configure("tolerances = { t1 = 0.03 }")
    assert lab.json("compare", comparison["a"], comparison["b"])["scores"]["b"]["parameters"]["right"] == 1


def test_the_prompt_diff_is_word_by_word_in_every_view(drafted):
    assert "the decay ends {+very +}early" in drafted.run("try", "draft", "--yes").stdout
    b, a = (run["id"] for run in drafted.json("runs"))
    assert "{+very +}" in drafted.run("compare", a, b, "--markdown").stdout
    drafted.run("site", "build")
    assert "<ins>very </ins>" in drafted.read(f"_site/compare/{a}-{b}.html")


def test_try_finds_the_drafts_tasks_against_the_merge_base(drafted):
    for task in ("Added", "Later"):
        drafted.add_result(0, plot(3), task=task)
    drafted.write("knowledge/cw/Later/task.md", "# Later\n\nOnly on main.")
    drafted.edit(TASK_FILE, "is flat", "is level")
    drafted.commit()
    with drafted.branch():
        drafted.write("knowledge/cw/Added/task.md", "# Added\n\nNew.")
        drafted.write("knowledge/cw/Unmeasured/task.md", "# Unmeasured")
    outcomes = drafted.json("try", "draft", "--yes", exit=1)
    assert [(o["task"], bool(o["a"])) for o in outcomes] == [("Unmeasured", False), ("Added", True), ("CheckT1", True)]
    assert [o["gate"]["passes"] for o in outcomes] == [False, True, True]
    assert [span["text"] for span in outcomes[2]["prompt_diffs"][0]["spans"] if span["kind"] != "same"] == ["very "]
    assert "does not change Later" in drafted.refused("try", "draft", "--task", "Later", "--yes")


def test_a_changed_template_reaches_all_tasks(lab):
    lab.add_result(0, plot(3), task="Other")
    lab.commit()
    with lab.branch():
        lab.write("prompts/fit_reliability.j2", "{{ figure }} Assessment:")
    assert [outcome["task"] for outcome in lab.json("try", "draft", "--yes")] == ["CheckT1", "Other"]


def test_uncommitted_edits_are_tried_as_the_folder(lab):
    lab.edit(TASK_FILE, "ends early", f"ends {MARK}")
    assert lab.json("try", ".", "--yes")[0]["settings_differ"] == ["knowledge"]


@pytest.mark.parametrize(
    ("path", "old", "new", "model", "expected"),
    [
        ("task.md", "colleague", "friend", "lab", "the edit reaches no prompt."),
        ("task.md", "ends early", "ends soon", "baseline", "the baseline reads no prose"),
        ("task.md", "colleague", "colleague", "lab", "changes no task"),
    ],
)
def test_an_edit_that_cannot_matter_is_said_to_be_untested(lab, server, path, old, new, model, expected):
    with lab.branch():
        lab.edit(f"{TASK}/{path}", old, new)
    output = lab.run("try", "draft", "--yes", "--model", model, exit=int(model == "baseline")).stdout
    assert expected in output
    assert "0 fixed" not in output
    assert (server.calls, lab.json("runs")) == ([], [])


@given(st.integers(0, 1500), st.integers(0, 1500))
def test_the_statistics_agree_with_scipy(one, other):
    if one + other == 0:
        assert mcnemar_p(0, 0) == 1
        return
    from scipy.stats import binomtest

    test = binomtest(one, one + other)
    assert mcnemar_p(one, other) == pytest.approx(test.pvalue, rel=1e-9, abs=1e-290)
    assert wilson_interval(one, one + other) == pytest.approx(tuple(test.proportion_ci(method="wilson")))


@given(*[st.text("ab \n.μ", max_size=30)] * 2)
def test_a_word_diff_loses_nothing(a, b):
    spans = word_diff(a, b)
    assert "".join(span.text for span in spans if span.kind != "added") == a
    assert "".join(span.text for span in spans if span.kind != "removed") == b


@given(
    st.lists(
        st.sampled_from(
            ["<Z>", "</details>", "|0⟩", "```", "@someone", "#1", "[a](b)", "*", "_", "\\", "&lt;", "\n", "x"]
        )
    )
)
def test_any_text_stays_text_in_a_markdown_table(pieces):
    text = "".join(pieces)
    tokens = MarkdownIt().enable("table").parse(f"| a |\n|---|\n| {escaped(text)} |")
    cell = [token for token in tokens if token.type == "inline"][1]
    assert {child.type for child in cell.children} <= {"text"}
    assert "".join(child.content for child in cell.children).replace("\u2060", "") == " ".join(text.split())
    assert "@someone" not in cell.content
