"""The learned judge through the command line, with the real weights."""

import io
import re
import shutil
from dataclasses import replace

import pytest
from PIL import Image, ImageDraw

import qverdict
from qverdict.learned import feature_cache
from qverdict.learned.classifier import Classifier
from support.lab import TASK, TASK_FILE, encoded, plot

LEARNED = ("--model", "learned")


@pytest.fixture(scope="session")
def kept_features(tmp_path_factory):
    return tmp_path_factory.mktemp("features")


@pytest.fixture
def taught(lab, weights, kept_features):
    """Six good and four short decays are labelled, and one of each is not."""
    for qubit, lifetime in ((3, 42), (4, 47), (5, 52), (6, 55), (7, 4), (8, 7), (9, 8)):
        lab.add_result(qubit, plot(lifetime), label={"status": "SUCCESS" if lifetime > 20 else "SHORT_T1"})
    lab.add_result(10, plot(48))
    lab.add_result(11, plot(5.5))
    lab.commit()
    # Shared between tests, since each new figure costs a part of a second.
    cache = lab.root / ".git/qverdict/features"
    shutil.copytree(kept_features, cache)
    yield lab
    shutil.copytree(cache, kept_features, dirs_exist_ok=True)


def by_target(report):
    return {evaluation["target"]: evaluation for evaluation in report["evaluations"]}


def stripes():
    image = Image.new("RGB", (120, 80), "black")
    for x in range(0, 120, 12):
        ImageDraw.Draw(image).rectangle((x, 0, x + 5, 80), "red")
    return encoded(image)


def test_it_judges_names_look_alikes_and_says_how_far_to_trust_it(taught):
    taught.add_result(12, stripes())
    taught.add_result(13, plot(46), panel="Q13")
    report = taught.evaluate(*LEARNED)

    found = by_target(report)
    assert [found[target]["status"] for target in ("10", "11", "12")] == ["SUCCESS", "SHORT_T1", "OTHER"]
    assert "r4 of Q04 (SUCCESS)" in found["10"]["notes"]
    assert (found["10"]["outcome"], found["10"]["missing"], found["10"]["state"]) == (None, [], "complete")
    assert "one panel" in report["skipped"][0]["reason"]
    assert (report["cross_validation"]["labelled"], report["cross_validation"]["false_accepts"]) == (12, 0)
    notes = " ".join(report["notes"])
    assert "reads no prose" in notes
    assert "label 8 more of SUCCESS, 10 more of SHORT_T1, 15 more of NO_SIGNAL" in notes
    assert not taught.server.calls
    assert "features" not in taught.git("ls-files")
    taught.run("verify")


def test_it_is_never_scored_on_what_it_learned_from_or_on_a_near_copy(taught):
    smaller = encoded(Image.open(io.BytesIO(stripes())).resize((108, 72), Image.Resampling.LANCZOS))
    taught.add_result(12, stripes(), label={"status": "NO_SIGNAL"})
    taught.add_result(13, smaller, label={"status": "NO_SIGNAL"})
    taught.commit()
    found = by_target(taught.evaluate(*LEARNED, "--labelled"))
    assert [found[target]["status"] for target in ("12", "13")] == ["OTHER", "OTHER"]
    assert not any(f"r{target} of" in evaluation["notes"] for target, evaluation in found.items())
    assert "NO_SIGNAL" not in found["12"]["notes"] + found["13"]["notes"]

    [score] = taught.json("scores")
    assert score["accuracy"] == sum(e["status"] == e["label"]["status"] for e in found.values()) / 12 < 1
    assert "cross-validated" in taught.run("scores").stderr


def test_a_run_holds_its_lessons_and_a_new_label_makes_another_judge(taught, monkeypatch):
    first = taught.evaluate(*LEARNED, "--labelled")
    planned = taught.evaluate(*LEARNED, "--plan-only", "--target", "11")
    assert planned["model_title"] == first["model_title"]
    for result in ("r2", "r7", "r8", "r9"):
        taught.run("label", result, "--status", "NO_SIGNAL")

    relabelled = taught.evaluate(*LEARNED, "--target", "11")
    assert by_target(relabelled)["11"]["status"] == "NO_SIGNAL"
    assert relabelled["model_title"] != first["model_title"]
    assert "model" in taught.json("compare", first["id"], relabelled["id"])["settings_differ"]
    assert taught.json("scores")[0]["labelled"] == 10
    assert "The labels of CheckT1 have changed since learned" in taught.run("scores").stderr

    shutil.rmtree(taught.root / "task_results")
    monkeypatch.setattr(feature_cache, "_image_model", lambda _: pytest.fail("a figure was embedded twice"))
    assert by_target(taught.json("retry", planned["id"], "--yes"))["11"]["status"] == "SHORT_T1"


def test_it_learns_a_rule_from_fitted_values_with_no_knowledge(taught):
    taught.git("rm", "-r", "knowledge", "task_results")
    for qubit, (lifetime, t1) in enumerate(zip(range(40, 56), [60, 9, 21, 19, 45, 12, 30, 5] * 2, strict=True)):
        label, fitted = {"status": "SUCCESS" if t1 > 20 else "ANOMALOUS"}, {"t1": {"value": t1, "unit": "μs"}}
        taught.add_result(qubit, plot(lifetime, mark=qubit), label=label, output_parameters=fitted)
    for qubit, t1 in ((20, 18e-6), (21, 23e-6)):
        taught.add_result(qubit, plot(47.5, mark=qubit - 15), output_parameters={"t1": {"value": t1, "unit": "s"}})
    taught.commit()
    found = by_target(taught.evaluate(*LEARNED))
    assert (found["20"]["status"], found["21"]["status"]) == ("ANOMALOUS", "SUCCESS")
    assert "t1 is 18 μs, and what is under about 20 μs is labelled ANOMALOUS" in found["20"]["notes"]


def test_a_script_judges_one_figure_and_stores_nothing(taught, monkeypatch):
    # One evaluation has no place for the score, so a loop must not pay for it.
    monkeypatch.delattr("qverdict.learned.judge.LearnedJudge.judge_and_validate")
    judged = qverdict.open_workspace(taught.root).judge(plot(6.5), task="CheckT1", model="learned")
    assert (judged.status, taught.json("runs")) == ("SHORT_T1", [])


def test_a_run_that_learned_from_an_ignored_result_is_not_shared(taught):
    taught.write(".gitignore", "task_results/private/\n")
    taught.add_result(0, plot(43), id="secret", chip="private", label={"status": "SUCCESS"})
    taught.commit()
    taught.evaluate(*LEARNED, "--chip", "chip")
    assert not taught.git("ls-files", "runs/*.json")


def test_a_draft_of_prose_is_not_tested_and_one_of_examples_is(taught):
    with taught.branch("prose"):
        taught.edit(TASK_FILE, "one slow decay", "one smooth decay")
    assert "the learned judge reads no prose" in taught.run("try", "prose", *LEARNED, "--yes", exit=1).stdout
    with taught.branch("example"):
        taught.add_example("3-flat", "NO_SIGNAL", stripes())
    [comparison] = taught.json("try", "example", *LEARNED, "--yes")
    assert (comparison["labelled"], comparison["settings_differ"]) == (10, ["knowledge"])


def test_it_is_a_second_opinion_on_a_model(taught, monkeypatch, tmp_path):
    found = by_target(report := taught.evaluate("--questions", "status"))
    assert found["10"]["second_opinion"] is None
    assert found["11"]["second_opinion"]["status"] == "SHORT_T1"
    assert "Second opinion, Q11: The learned judge says SHORT_T1. Most like" in taught.run("show", "latest").stdout
    taught.run("site", "build")
    page = taught.read(address := f"_site/runs/{report['id']}.html")
    assert "The learned judge says SHORT_T1. Most like" in page
    assert page.rindex('id="t-11"') < page.rindex('id="t-10"')
    to_label = next(taught.root.glob("_site/label/CheckT1-*")).read_text("utf-8")
    assert to_label.index("Judges disagree") < to_label.index("Enlarge r11") < to_label.index("Enlarge r10")

    monkeypatch.setenv("QVERDICT_WEIGHTS", str(tmp_path / "none"))
    assert by_target(taught.json("show", "latest"))["11"]["second_opinion"] is None
    taught.run("site", "build")
    assert "The learned judge says" not in taught.read(address) + taught.read("_site/index.html")


def test_the_image_model_looks_unasked_only_at_the_tasks_that_are_listed(taught):
    def features():
        return list(taught.root.glob(".git/qverdict/features/dinov2*/*"))

    def opinion_on_the_site():
        taught.run("site", "build")
        return "The learned judge says" in taught.read("_site/index.html")

    taught.configure('image_model_tasks = ["CheckRabi"]')
    for path in features():
        path.unlink()
    assert by_target(taught.evaluate("--questions", "status"))["11"]["second_opinion"] is None
    assert (opinion_on_the_site(), features()) == (False, [])
    taught.configure('image_model_tasks = ["CheckRabi", "checkt1"]')
    assert opinion_on_the_site()
    for said in (taught.run("chip"), taught.run("doctor", "--model", "baseline")):
        assert re.findall(r"names (\w+), which has no results", said.output) == ["CheckRabi"]


def test_a_wait_for_the_image_model_is_explained_once(taught, monkeypatch):
    monkeypatch.setattr("qverdict.learned.feature_cache._FEWEST_TO_ANNOUNCE", 2)
    judged = by_target(taught.evaluate("--questions", "status"))
    for command in (("chip", "--json"), ("show", "latest"), ("site", "build")):
        for target in ("10", "11"):
            (features,) = taught.root.glob(f".git/qverdict/features/dinov2*/{judged[target]['figure']['sent']}.npy")
            features.unlink()
        assert "The image model is studying 2 new figures of CheckT1" in taught.run(*command).stderr
        assert "is studying" not in taught.run(*command).stderr


def test_a_second_opinion_moves_a_figure_up_the_chip(taught):
    taught.server.script = lambda asked: "Status: NO_SIGNAL\nNotes: Flat." if asked.about(10) else None
    taught.add_result(12, plot(46), label={"status": "NO_SIGNAL"})
    taught.evaluate("--questions", "status")
    cells = {cell["target"]: cell for cell in taught.json("chip")["cells"]}
    opinions = {key: cell["second_opinion"]["status"] for key, cell in cells.items() if cell["second_opinion"]}
    assert opinions == {"10": "SUCCESS", "11": "SHORT_T1"}
    assert (cells["11"]["status"], cells["11"]["next_action"]["action"]) == ("SUCCESS", "request_human")
    taught.run("site", "build")
    for text in (taught.run("chip").stdout, taught.run("chip", "--markdown").stdout, taught.read("_site/index.html")):
        failing, _, flagged = text.replace("\\", "").partition("Flagged by the learned judge")
        assert failing.index("The learned judge says SUCCESS") < failing.index("Labelled")
        assert "The learned judge says SHORT_T1. Most like" in flagged

    taught.run("label", "r11", "--status", "SUCCESS")
    taught.run("site", "build")
    assert "Flagged" not in taught.run("chip").stdout + taught.read("_site/index.html")


def test_a_posted_opinion_names_no_ignored_result(taught):
    taught.add_result(1, plot(5.2), id="secret", chip="private", label={"status": "SHORT_T1"})
    taught.write(".gitignore", "task_results/private/\n")
    taught.evaluate("--questions", "status", "--chip", "chip")
    assert "secret" in taught.run("chip", "chip").stdout
    posted = taught.run("chip", "--markdown").stdout
    assert ("The learned judge says" in posted, "secret" in posted) == (True, False)


def test_an_opinion_on_a_built_site_names_no_ignored_result(taught):
    def pages_that_name_it():
        taught.run("site", "build")
        assert "The learned judge says" in taught.read(f"_site/runs/{run}.html")
        pages = taught.root.glob("_site/**/*.html")
        return [page.parent.name for page in pages if "r-private" in page.read_text("utf-8")]

    taught.add_result(1, plot(5.2), id="r-private", chip="private", label={"status": "SHORT_T1"})
    run = taught.evaluate("--questions", "status", "--chip", "chip")["id"]
    assert "runs" in pages_that_name_it()
    taught.write(".gitignore", "task_results/private/\n")
    assert pages_that_name_it() == []


def test_what_new_labels_taught_it_is_no_news_about_a_qubit(taught):
    def morning():
        taught.json("evaluate", "--all", *LEARNED, "--yes")
        return next((c["status"], c["change"]) for c in taught.json("chip")["cells"] if c["target"] == "11")

    assert morning() == ("SHORT_T1", "new_failure")
    taught.run("label", "r2", "r7", "r8", "r9", "--status", "SUCCESS")
    taught.add_result(11, plot(6.5), id="later", finished_at="2026-01-02T00:00:00Z")
    assert morning() == ("SUCCESS", "judge_changed")
    assert taught.json("chip")["models"] == ["the learned judge"]
    taught.run("site", "build")
    assert "revision" not in taught.read("_site/runs.html")


def test_the_morning_run_judges_again_only_after_a_new_label(taught):
    every = ("evaluate", "--all", *LEARNED, "--yes")
    assert [len(taught.json(*every)), len(taught.json(*every))] == [1, 0]
    taught.run("label", "r11", "--status", "SHORT_T1")
    assert len(taught.json(*every)[0]["evaluations"]) == 12
    taught.add_result(10, plot(6.5), id="later", finished_at="2026-01-02T00:00:00Z")
    taught.run("label", "r0", "--status", "OTHER")
    taught.json(*every)
    [cell] = (cell for cell in taught.json("chip")["cells"] if cell["target"] == "10")
    assert cell["change"] == "new_failure"


def test_a_reason_names_figures_of_its_own_status_where_another_is_nearest(taught, monkeypatch):
    classify = Classifier.classify
    monkeypatch.setattr(Classifier, "classify", lambda *given: replace(classify(*given), status="SHORT_T1"))
    notes = by_target(taught.evaluate(*LEARNED, "--target", "10"))["10"]["notes"]
    assert re.findall(r"\((\w+)\)", notes) == ["SHORT_T1"] * 3 + ["SUCCESS"]


def test_with_no_model_and_no_knowledge_the_default_judge_shows_the_way(lab):
    lab.write("qverdict.toml", "")
    lab.git("rm", "-r", "knowledge")
    lab.commit()
    assert "To judge by your own labels, pass --model learned" in lab.refused("evaluate", "--all", "--yes")


def test_with_too_few_labels_it_says_what_to_label_before_any_download(lab):
    lab.git("rm", "-r", f"{TASK}/examples")
    lab.add_result(3, plot(42))
    lab.commit()
    assert "Label 1 more good figure as SUCCESS" in lab.refused("evaluate", "CheckT1", *LEARNED, "--yes")
    lab.run("label", "r3", "--status", "SUCCESS")
    lab.evaluate(*LEARNED, "--plan-only")
