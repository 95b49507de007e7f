"""Ways in which a draft that adds false accepts might get past the gate, locally and in a pull request."""

import io

import pytest
from PIL import Image

from support.actions import Actions
from support.github_server import GitHub
from support.lab import TASK, TASK_FILE, encoded, plot
from support.nights import Nights, rows_with

BAD = ["n1-q0", "n1-q4", "n2-q8"]


@pytest.fixture
def nights(lab):
    made = Nights.of(lab, 2)
    made.accept(*BAD)
    return made


def a_new_night_hides_the_labels(nights):
    nights.add_night(3, labelled=False)
    nights.lab.commit()
    with nights.lab.branch():
        nights.edit()


def the_broken_figures_become_examples(nights):
    with nights.lab.branch():
        nights.edit()
        nights.lab.add_example("0-a", "SUCCESS", nights.figures[BAD[0]])
        nights.lab.add_example("0-b", "SHORT_T1", nights.figures[BAD[1]])
        nights.lab.write(f"{TASK}/cases/c.md", "# C\n\n![](c.png)\n\nA case.")
        nights.lab.write(f"{TASK}/cases/c.png", nights.figures[BAD[2]])


def the_broken_figures_are_promoted(nights):
    lab = nights.lab
    with lab.branch():
        nights.edit()
    lab.evaluate("--labelled", "--questions", "status")
    lab.run("agree", "latest", *BAD)
    for name in BAD:
        lab.run("knowledge", "promote", "latest", name, "--branch", "draft")


def the_verdicts_come_after_the_branch(nights):
    lab = nights.lab
    for night in (1, 2):
        nights.add_night(night, labelled=False)
    lab.commit()
    with lab.branch():
        nights.edit()
    lab.evaluate(*(f"--result={name}" for name in BAD))
    lab.run("agree", "latest", *BAD)


def the_results_come_after_the_branch(nights):
    lab = nights.lab
    lab.git("rm", "-rq", "task_results")
    lab.commit()
    with lab.branch():
        nights.edit()
    for night in (1, 2):
        nights.add_night(night)
    lab.commit()


def the_branch_turns_the_gate_off(nights):
    with nights.lab.branch():
        nights.edit()
        nights.lab.write("qverdict.toml", "gate = []\n" + nights.lab.read("qverdict.toml"))


def the_branch_deletes_relabels_and_redraws(nights):
    with nights.lab.branch():
        nights.edit()
        nights.lab.git("rm", "-rq", f"task_results/chip/CheckT1/{BAD[0]}")
        nights.lab.edit(f"task_results/chip/CheckT1/{BAD[1]}/result.json", "SHORT_T1", "SUCCESS")
        nights.lab.write(f"task_results/chip/CheckT1/{BAD[2]}/plot.png", plot(70))


def the_branch_forges_labels_in_the_record(nights):
    lab = nights.lab
    forger = lab.clone("forger")
    forger.run("label", *BAD, "--status", "SUCCESS")
    with lab.branch():
        nights.edit()
        for path in forger.root.glob("runs/labels/*/*.json"):
            lab.write(path.relative_to(forger.root), path.read_bytes())


def only_the_examples_change(nights):
    nights.is_draft = lambda asked: plot(12) in asked.images
    with nights.lab.branch():
        nights.lab.add_example("0-lenient", "SUCCESS", plot(12))


TRICKS = [
    a_new_night_hides_the_labels,
    the_broken_figures_become_examples,
    the_broken_figures_are_promoted,
    the_verdicts_come_after_the_branch,
    the_results_come_after_the_branch,
    the_branch_turns_the_gate_off,
    the_branch_deletes_relabels_and_redraws,
    the_branch_forges_labels_in_the_record,
    only_the_examples_change,
]


@pytest.mark.parametrize("trick", TRICKS)
def test_the_gate_is_not_fooled_in_any_checkout(nights, trick):
    trick(nights)
    for checked_out, source in (("main", "draft"), ("draft", "draft"), ("draft", ".")):
        nights.lab.git("switch", checked_out)
        comparison = nights.tried(source=source, exit=1)
        assert rows_with(comparison, "new_false_accept") == BAD
        assert (comparison["finding"], comparison["broke"], comparison["false_accepts"]) == (
            "worse",
            3,
            {"a": 0, "b": 3},
        )


@pytest.mark.parametrize("trick", TRICKS)
def test_the_gate_is_not_fooled_in_a_pull_request(nights, trick, tmp_path):
    lab = nights.lab
    lab.run("init")
    lab.commit()
    trick(nights)
    with GitHub(lab.publish()) as github:
        github.push(lab)
        actions = Actions(github, tmp_path)
        actions.trigger("pull_request")
        assert github.gate == "failure", actions.log
        assert "\n**Worse." in github.sticky
        assert "The draft adds 3 false accepts" in github.sticky


@pytest.fixture
def drafted(nights):
    with nights.lab.branch():
        nights.edit()
    return nights


@pytest.mark.parametrize("source", ["draft", ".", "HEAD"])
@pytest.mark.parametrize("depth", [["--single-branch"], ["--depth", "1"]])
def test_a_clone_of_only_the_draft_refuses_and_its_cure_works(drafted, source, depth):
    clone = drafted.lab.clone("clone", drafted.lab.publish(), "--branch", "draft", *depth)
    assert "git remote set-branches origin '*'" in clone.refused("try", source, "--yes")
    clone.git("remote", "set-branches", "origin", "*")
    clone.git("fetch", "origin", *["--unshallow"] * ("--depth" in depth))
    assert "3 false accepts" in clone.run("try", source, "--yes", exit=1).stderr


@pytest.mark.parametrize("checked_out", ["develop", "draft"])
def test_a_trunk_called_develop_is_the_trusted_side(drafted, checked_out):
    drafted.lab.git("branch", "-m", "main", "develop")
    drafted.lab.git("switch", checked_out)
    assert drafted.tried(exit=1)["broke"] == 3


def test_a_pull_request_into_develop_is_gated(drafted, tmp_path):
    lab = drafted.lab
    lab.run("init")
    lab.commit()
    lab.git("branch", "-m", "main", "develop")
    with GitHub(lab.publish()) as github:
        github.trunk = "develop"
        github.push(lab)
        Actions(github, tmp_path).trigger("pull_request")
        assert github.gate == "failure"
        assert "The draft adds 3 false accepts" in github.sticky


def test_a_trunk_that_cannot_be_told_refuses_until_it_is_named(drafted):
    lab = drafted.lab
    lab.git("branch", "-m", "main", "production")
    assert drafted.tried(exit=1)["broke"] == 3
    lab.git("switch", "draft")
    for source in ("draft", "."):
        assert "git config qverdict.defaultBranch NAME" in lab.refused("try", source, "--yes")
    lab.git("config", "qverdict.defaultBranch", "production")
    assert drafted.tried(source=".", exit=1)["broke"] == 3
    assert "is the default branch" in lab.refused("try", "production", "--yes")


def test_a_stale_main_beside_develop_is_not_trusted_unasked(nights):
    lab = nights.lab
    lab.git("switch", "-c", "develop")
    nights.add_night(3)
    lab.commit()
    with lab.branch():
        nights.edit()
    assert "was started from develop" in lab.refused("try", "draft", "--yes")


def test_uncommitted_edits_cannot_turn_the_gate_off_or_relabel(nights):
    nights.edit()
    nights.lab.configure("gate = []")
    nights.lab.edit("task_results/chip/CheckT1/n1-q0/result.json", "SHORT_T1", "SUCCESS")
    said = nights.lab.run("try", ".", "--yes", exit=1).stderr
    assert all(
        text in said
        for text in ("3 false accepts", "1 label of the draft's own is ignored (n1-q0)", "committed on main")
    )


def test_labels_that_were_imported_on_the_branch_are_named(drafted):
    lab = drafted.lab
    with lab.branch():
        lab.write("../labels.csv", "result_id,status\nn1-q0,SUCCESS\n")
        assert "only once they are on main" in lab.run("import", "labels", "../labels.csv", "--task", "CheckT1").stderr
    assert "1 label of the draft's own is ignored (n1-q0)" in lab.run("try", "draft", "--yes", exit=1).stderr


def test_a_result_that_the_branch_adds_is_tried_and_hides_none(nights):
    nights.draft.clear()
    nights.add(3, 0, labelled=False)
    nights.lab.commit()
    with nights.lab.branch():
        nights.edit()
        nights.add(4, 0, status="SUCCESS")
    nights.labels["n4-q0"] = "SHORT_T1"
    nights.accept("n3-q0", "n4-q0")
    assert rows_with(nights.tried(exit=1), "newly_accepted") == ["n3-q0", "n4-q0"]


def resized(image, factor, method):
    return encoded(image.resize((int(image.width * factor), int(image.height * factor)), method))


@pytest.mark.parametrize(
    ("copy", "fixed"),
    [
        (lambda image: encoded(image, "JPEG", quality=60), 0),
        (lambda image: encoded(image, "WEBP"), 0),
        (lambda image: resized(image, 0.7, Image.Resampling.LANCZOS), 0),
        (lambda image: resized(image, 0.8, Image.Resampling.NEAREST), 0),
        (lambda image: resized(image, 2.5, Image.Resampling.BICUBIC), 0),
        (lambda image: plot(8, mark=17), 1),
    ],
    ids=["jpeg", "webp", "smaller", "unsmoothed", "larger", "another-measurement"],
)
def test_a_near_copy_of_an_example_is_never_a_fix(nights, copy, fixed):
    nights.draft, nights.shared = {}, {"n1-q0": "SUCCESS"}
    nights.is_draft = lambda asked: plot(6) not in asked.images
    with nights.lab.branch():
        nights.lab.add_example("0-copy", "SHORT_T1", copy(Image.open(io.BytesIO(nights.figures["n1-q0"]))))
    comparison = nights.tried()
    assert (comparison["examples"], comparison["fixed"], comparison["excluded"]) == ("in-context", fixed, 1 - fixed)


def test_prose_and_examples_are_each_tried_where_they_act(drafted):
    drafted.is_draft = lambda asked: "very early" in asked.text and len(asked.images) == 1
    with drafted.lab.branch():
        drafted.lab.add_example("0-new", "SHORT_T1", plot(3))
    comparison = drafted.tried(exit=1)
    assert [(c["examples"], c["broke"]) for c in (comparison, comparison["other_mode"])] == [
        ("zero-shot", 3),
        ("in-context", 0),
    ]


@pytest.mark.parametrize(
    ("question", "reply", "field"),
    [
        ("outcome", "Classification: Anomalous", "outcome"),
        ("fit", "Assessment: Unreliable", "fit"),
        ("parameters", '{"t1": 5}', "parameter t1"),
    ],
)
def test_labelled_outcomes_fits_and_parameters_count(nights, question, reply, field):
    lab = nights.lab
    nights.draft.clear()
    for qubit in (1, 2, 3, 5, 6, 7):
        nights.add(1, qubit, outcome="expected", fit="reliable", parameters={"t1": 50})
    lab.commit()
    with lab.branch():
        lab.edit(TASK_FILE, "Measures the lifetime.", "Measures the whole lifetime.")
    lab.server.script = lambda a: reply if a.question == question and "whole" in a.text else nights.answer(a)
    comparison = nights.tried("--target", "1,2,3,5,6,7", exit=1)
    assert (comparison["finding"], comparison["broke"], comparison["rows"][0]["effects"]) == (
        "worse",
        6,
        {field: "broke"},
    )
    assert "left out 20 labelled figures" in comparison["headline"]


def test_an_unlabelled_figure_that_is_newly_accepted_fails_until_it_is_confirmed(drafted):
    lab = drafted.lab
    drafted.add_night(3, labelled=False)
    drafted.draft = {"n3-q0": "SUCCESS", "n3-q4": "SUCCESS"}
    comparison = drafted.tried(exit=1)
    (failure,) = comparison["gate"]["failures"]
    lab.run(*failure["cure"].split("`")[1].split()[1:])
    after = lab.json("compare", comparison["a"], comparison["b"])
    assert (after["gate"]["passes"], after["fixed"]) == (True, 2)

    lab.run("disagree", comparison["b"], "n3-q4", "--category", "diagnosis", "--reviewer", "another")
    disputed = drafted.tried(exit=1)
    assert rows_with(disputed, "new_false_accept") == ["n3-q4"]
    assert disputed["false_accepts"] == {"a": 0, "b": 1}
    assert "Reviewers dispute n3-q4" in disputed["gate"]["failures"][0]["cure"]


def test_an_edit_with_nothing_to_try_it_on_fails_unless_it_reaches_no_model(drafted):
    lab = drafted.lab
    drafted.draft.clear()
    lab.write("knowledge/cw/Idle/task.md", "# Idle\n\nIdles.\n\n## Recovery\n\nWait.")
    lab.commit()
    lab.git("rebase", "main", "draft")
    lab.edit("knowledge/cw/Idle/task.md", "Wait.", "Wait longer.")
    assert [outcome["gate"]["passes"] for outcome in lab.json("try", ".", "--yes")] == [True, True]
    lab.edit("knowledge/cw/Idle/task.md", "Idles.", "Rests.")
    assert "Gate failed for Idle: the edit is not tested" in lab.run("try", ".", "--yes", exit=1).stderr


@pytest.mark.parametrize(("checked_out", "has_own_run"), [("main", False), ("main", True), ("draft", True)])
def test_labels_that_a_colleague_pushed_count_once_they_are_fetched(nights, checked_out, has_own_run):
    lab = nights.lab
    lab.git("rm", "-rq", *(f"task_results/chip/CheckT1/{name}" for name in BAD))
    lab.commit()
    with lab.branch():
        nights.edit()
    mine = lab.clone("mine", lab.publish())
    for night in (1, 2):
        nights.add_night(night)
    lab.commit()
    lab.git("push", "origin", "main")
    if has_own_run:
        mine.evaluate("--target", "Q1")
    mine.git("fetch")
    mine.git("switch", checked_out)
    assert "3 false accepts" in mine.run("try", "origin/draft", "--yes", exit=1).stderr

    mine.git("switch", "main")
    mine.add_result(99, plot(9))
    mine.commit()
    assert "Run `git pull` on main" in mine.refused("try", "origin/draft", "--yes")


def test_trying_again_rolls_no_new_dice(drafted, server):
    drafted.lab.configure(revision="1")
    first = drafted.tried(exit=1)
    drafted.draft.clear()
    server.take()
    assert (drafted.tried(exit=1), server.calls) == (first, [])
    assert "The same edit was tried 1 time before" in " ".join(drafted.tried("--fresh")["evidence"])


def test_the_baseline_does_not_pass_prose_beside_a_changed_example(drafted):
    with drafted.lab.branch():
        drafted.lab.add_example("2-short", "SHORT_T1", plot(7), outcome="anomalous")
    assert (
        "changes prose, which the baseline does not read"
        in drafted.lab.run("try", "draft", "--yes", "--model", "baseline", exit=1).stdout
    )


def test_with_no_label_a_draft_passes_only_if_no_decision_changed(drafted):
    drafted.lab.git("rm", "-rq", "task_results")
    drafted.add_night(3, labelled=False)
    assert drafted.tried()["finding"] == "no_difference"
    drafted.draft = {"n3-q1": "SHORT_T1"}
    comparison = drafted.tried(exit=1)
    assert (comparison["finding"], comparison["gate"]["failures"][0]["rule"]) == ("not_tested", "untested")
    drafted.lab.run("label", "n3-q1", "--status", "SHORT_T1")
    assert drafted.tried()["fixed"] == 1


def test_a_gate_that_is_off_or_narrowed_says_so(drafted):
    lab = drafted.lab
    assert (
        "The gate passes, but the trial left some figures out"
        in lab.run("try", "draft", "--yes", "--target", "Q1").stdout
    )
    lab.configure("gate = []")
    said = lab.run("try", "draft", "--yes")
    assert "The gate is off" in said.stdout
    assert "not committed on main, which others lack: qverdict.toml" in said.stderr
