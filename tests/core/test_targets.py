"""How targets are typed, ordered and printed. Reading them from paths is tested with `add`."""

import html
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from qverdict.core.targets import Target
from support.github_server import REPOSITORY, WRITE_TOKEN, GitHub
from support.lab import TASK_FILE, encoded, plot


def test_qubits_come_by_number_and_name_then_couplings_then_plots():
    typed = ["plot:allxy", "Q10-Q2", "B10", "qA1 – qA2", "q10", "2-10", "qB2", "Q02", "a1", "2-3"]
    labels = [str(target) for target in sorted(map(Target.parse, typed))]
    assert labels == ["Q02", "Q10", "a1", "qB2", "B10", "Q02-Q03", "Q02-Q10", "Q10-Q02", "qA1-qA2", "plot:allxy"]


@given(st.text("qQAb10_- :\n.", max_size=10))
def test_a_target_reads_back_from_its_key_and_its_label(typed):
    if target := Target.parse(typed):
        assert Target.parse(target.key).key == Target.parse(target.label).key == target.key
        assert Target.parse(typed.swapcase()) == target


@pytest.fixture
def named(lab):
    lab.git("rm", "-rq", "task_results")
    for number, name in enumerate(("B10", "B2", "D1", "qA1", "qA1-B2", "A")):
        lab.add_result(name, plot(20 + number), f"r{number}")
    lab.write(
        "task_results/chip/topology.yaml",
        "qubits: {a1: {row: 0, col: 0}, B2: {row: 0, col: 1}}\ncouplings: [[qA1, b2]]",
    )
    lab.commit()
    return lab


def test_a_labs_names_work_in_options_prompts_sheets_and_maps(named, server):
    named.add_result("a1", plot(60), "older", finished_at="2020-01-01")
    named.add_result("qA1", plot(23), "r3", finished_at="2026-01-01")
    run = named.evaluate("--exclude", "qd1")
    assert [e["target"] for e in run["evaluations"]] == ["A", "qA1", "B2", "B10", "qA1-B2"]
    assert all(any(words in call.text for call in server.calls) for words in ("on qubit qA1 ", "on coupling qA1-B2 "))
    named.run("agree", "latest", "A1", "a1-b2")
    named.write("../labels.csv", "target,status\nb10,NO_SIGNAL\n")
    named.run("import", "labels", "../labels.csv", "--task", "CheckT1")
    labels = {result["id"]: result["label"]["status"] for result in named.json("results") if result["label"]}
    assert labels == {"r3": "SUCCESS", "r0": "NO_SIGNAL", "r4": "SUCCESS"}
    assert named.json("export", "latest")[1]["finished_at"] == "2026-01-01T00:00:00+00:00"
    named.run("site", "build")
    page = html.unescape(named.read(f"_site/runs/{run['id']}.html"))
    assert all(f'href="#t-{key}"' in page and f'id="t-{key}"' in page for key in ("qA1", "qA1-B2", "B10"))
    assert '<path d="M26 26L122 26"/>' in page
    assert "2026-01-01 00:00" in page


def test_a_stored_plot_is_still_found_without_its_prefix(lab):
    lab.add_result("plot:qA1", plot(9), "stored")
    assert [e["target"] for e in lab.evaluate("--target", "qA1")["evaluations"]] == ["plot:qA1"]
    lab.run("agree", "latest", "qA1")


def test_a_name_in_a_comment_is_neither_a_run_nor_the_start_of_a_note(named, monkeypatch):
    with GitHub(named.publish()) as github:
        for name, value in {"API_URL": github.address, "REPOSITORY": REPOSITORY, "TOKEN": WRITE_TOKEN}.items():
            monkeypatch.setenv(f"GITHUB_{name}", value)
        with named.branch():
            named.edit(TASK_FILE, "ends early", "ends very early")
        github.push(named)
        named.run("github", "evaluate", "--pr", "1")
        github.comment("bob", "/agree D1 b2 a clean decay\n\n/agree B10 B11")
        (mistake,) = named.json("github", "reviews", "--pr", "1")["mistakes"]
    assert "B11 is no target or result" in mistake
    notes = {e["target"]: e["verdict"]["note"] for e in named.json("show", "latest")["evaluations"] if e["verdict"]}
    assert notes == {"B2": "a clean decay", "D1": "a clean decay"}


def test_each_panel_of_one_figure_is_judged_and_labelled_by_itself(lab, server):
    lab.git("rm", "-rq", "task_results")
    for name in ("qA1", "qA2"):
        lab.add_result(name, plot(9), name, panel=name, label={"status": "SUCCESS"})
    run = lab.evaluate("--labelled", "--questions", "status")
    assert [e["panel"] for e in run["evaluations"]] == ["qA1", "qA2"]
    assert sorted(call.text.partition("Judge only the panel titled ")[2][:5] for call in server.calls) == [
        '"qA1"',
        '"qA2"',
    ]


def test_a_large_figure_is_scaled_for_the_model_and_kept_whole_for_people(lab, server):
    large = encoded(Image.open(io.BytesIO(plot(9))).resize((3475, 2163)))
    lab.add_result(0, large)
    lab.configure(revision="1")

    def sizes():
        return {Image.open(io.BytesIO(image)).size for call in server.take() for image in call.images}

    run = lab.evaluate()
    assert sizes() == {(1723, 1073), (120, 80)}
    assert (run["evaluations"][0]["figure"]["width"], json.dumps(lab.json("verify")["problems"])) == (3475, "[]")
    lab.run("site", "build")
    assert large in [path.read_bytes() for path in lab.root.glob("_site/figures/*/*")]
    lab.configure(revision="1", max_image_pixels=8_000_000)
    lab.evaluate()
    assert sizes() == {(3475, 2163)}
