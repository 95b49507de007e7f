"""What holds for every framework: importing again, damage, chips and the table of protocols."""

import json
import re
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qverdict.core.errors import Refusal
from qverdict.drawing import extra
from qverdict.importers.labs import qibocal_reports
from qverdict.importers.labs.data_folders import FRAMEWORKS
from qverdict.importers.labs.protocols import task_of
from qverdict.results.portable_names import task_folder_name
from support.lab import plot
from support.lab_folders import analysis, imported, node, report, workflow

FIRST = {"qualibrate": node, "quantify": analysis, "laboneq": workflow, "qibocal": report}
SECOND = {
    "qualibrate": lambda root: node(root, 2),
    "quantify": lambda root: analysis(root, tuid="20260912-111500-357-70a986"),
    "laboneq": lambda root: workflow(root, name="20260912T111500-lifetime-measurement"),
    "qibocal": lambda root: report(root, name="second", started="2026-09-12 08:10:00+00:00"),
}
every_framework = pytest.mark.parametrize("framework", FIRST)


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(qibocal_reports, "draw_plotly", lambda *_: [plot(20)])
    return tmp_path / "data"


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


@every_framework
def test_a_clone_takes_only_what_is_new_and_opens_nothing_that_it_has(lab, source, framework):
    folder = FIRST[framework](source)
    count = len(imported(lab, framework, source))
    lab.commit()
    moved = source.rename(source.with_name("moved"))
    for file in files_in(moved / folder.relative_to(source)):
        if file.name not in ("meta.json", "history.json"):
            file.write_text("unreadable")
    SECOND[framework](moved)

    again = lab.clone("clone").json("import", framework, moved, moved)

    assert (len(again["results"]), again["present"], again["failed"]) == (count, count, [])


@every_framework
def test_an_experiment_with_any_file_cut_short_is_named_and_comes_in_when_whole(lab, source, framework):
    folder, other = FIRST[framework](source), SECOND[framework](source)
    for number, file in enumerate(files_in(folder)):
        whole = file.read_bytes()
        file.write_bytes(whole[: len(whole) // 3 if file.suffix != ".npy" else 150])
        run = lab.json("import", framework, source, exit=1)
        file.write_bytes(whole)
        assert [(left["source"], file.name in left["problem"]) for left in run["failed"]] == [(str(folder), True)]
        assert {result["source"] for result in run["results"]} == ({str(other)} if number == 0 else set())

    assert {result["source"] for result in lab.json("import", framework, source)["results"]} == {str(folder)}


@pytest.mark.parametrize(
    ("framework", "last"),
    [
        ("qualibrate", "node.json"),
        ("quantify", "analysis_T1Analysis/quantities_of_interest.json"),
        ("laboneq", "log.jsonl"),
        ("qibocal", "index.html"),
        ("qibocal", "data/t1-0/results.json"),
    ],
)
def test_an_experiment_that_is_still_running_waits(lab, source, framework, last):
    file = FIRST[framework](source) / last
    whole = file.read_bytes()
    file.write_bytes(whole[: whole.rindex(b'{"event": "end"')]) if framework == "laboneq" else file.unlink()

    early = lab.run("import", framework, source)
    file.write_bytes(whole)

    assert early.stderr.startswith(f"Skipped: {source}")
    assert "Imported 0 results" in early.stdout
    assert imported(lab, framework, source)


def test_an_import_that_stopped_between_two_results_is_finished_and_labels_stay(lab, source):
    workflow(source)
    first, second = (lab.root / result["folder"] for result in lab.json("import", "laboneq", source)["results"])
    lab.edit(first / "result.json", '"status"', '"label": {"status": "SUCCESS"}, "status"')
    for file in second.iterdir():
        file.unlink()

    assert [result["id"] for result in imported(lab, "laboneq", source)] == [second.name]
    assert "SUCCESS" in lab.read(first / "result.json")


def test_an_archive_does_not_replace_the_latest_result(lab, source):
    node(source / "new", 7, day="2026-09-12")
    node(source / "archive", 900, day="2025-01-01")
    (latest,), _ = imported(lab, "qualibrate", source / "new"), imported(lab, "qualibrate", source / "archive")

    assert [each["result_id"] for each in lab.evaluate("--target", "qA1")["evaluations"]] == [latest["id"]]


def test_one_experiment_is_known_under_any_name_or_path(lab, source):
    folder = node(source)
    shutil.copytree(folder, source / "kept" / "good one")
    (source / "loop").symlink_to(source)

    assert len(imported(lab, "qualibrate", source)) == 1
    assert imported(lab, "qualibrate", folder / ".." / folder.name, source / "kept") == []


def test_a_new_chip_does_not_get_the_results_of_the_last(lab, source):
    workflow(source)
    imported(lab, "laboneq", source, "--chip", "old")
    assert "on the chip old" in lab.json("import", "laboneq", source, "--chip", "new")["warnings"][0]

    log = workflow(source.with_name("other fridge")) / "log.jsonl"
    log.write_text(log.read_text().replace("03.5", "03.6"))
    assert len(imported(lab, "laboneq", log.parent, "--chip", "new")) == 2
    assert "--chip" in lab.refused("import", "laboneq", source)


def test_the_table_of_protocols(lab, source):
    node(source, 1, "05_T1")
    node(source, 2, "04b_power_rabi")
    node(source, 3, "12_Power_Rabi")
    node(source, 4, "07_iq_blobs")
    lab.configure('[protocols]\nT1 = "Lifetime"\npower-rabi = "Amp"\n12_power_rabi = "Fine"\n07_iq_blob = "Blobs"')

    run = lab.json("import", "qualibrate", source)

    assert [result["task"] for result in run["results"]] == ["Lifetime", "Amp", "Fine", "07_iq_blobs"]
    assert ["Did you mean 07_iq_blobs?" in warning for warning in run["warnings"]] == [True]

    lab.edit("qverdict.toml", "07_iq_blob ", "iq_blobs ")
    assert "task_results/chip/07_iq_blobs holds" in lab.json("import", "qualibrate", source)["warnings"][0]
    shutil.rmtree(lab.root / "task_results/chip/07_iq_blobs")
    assert [result["task"] for result in imported(lab, "qualibrate", source)] == ["Blobs"]

    lab.edit("qverdict.toml", '"Blobs"', '"../Blobs"')
    assert "`protocols` must be" in lab.refused("import", "qualibrate", source)


@pytest.mark.parametrize("is_link", [True, False])
def test_no_image_from_outside_an_experiment_comes_in(lab, source, is_link):
    folder = node(source, figures={}, data={"figure": "./figure.png" if is_link else "./../../private.png"})
    (source / "private.png").write_bytes(plot(3))
    (folder / "figure.png").symlink_to(source / "private.png")

    run = lab.json("import", "qualibrate", source, exit=1)

    assert (run["results"], "not a file inside" in run["failed"][0]["problem"]) == ([], True)


def test_the_wrong_folder_or_framework_is_refused(lab, source):
    assert "is not a folder" in lab.refused("import", "quantify", source)
    node(source)
    assert "run `qverdict import qualibrate`" in lab.refused("import", "quantify", source)


def test_a_missing_extra_prints_its_install_command_once(lab, tmp_path, monkeypatch):
    report(tmp_path / "data")
    SECOND["qibocal"](tmp_path / "data")
    monkeypatch.setattr(extra, "find_spec", lambda module: module == "pip")

    assert lab.refused("import", "qibocal", tmp_path / "data").count("pip install") == 1


@given(st.text(min_size=1, max_size=90))
def test_any_protocol_has_a_task_name(tmp_path, protocol):
    task = task_of(protocol, {}, {})
    assert task_folder_name(tmp_path, "chip", task) == task


def places_in(document):
    keys = document if isinstance(document, dict) else range(len(document)) if isinstance(document, list) else ()
    return [place for key in keys for place in [(document, key), *places_in(document[key])]]


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.just(10**400),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@every_framework
def test_any_value_in_any_place_is_read_or_refused(source, framework):
    folder = FIRST[framework](source)
    saved = {file: file.read_text() for file in files_in(folder) if file.suffix in (".json", ".jsonl")}

    @settings(max_examples=60)
    @given(st.data(), ANY_JSON)
    def check(data, value):
        file = data.draw(st.sampled_from(list(saved)))
        lines = [json.loads(line) for line in saved[file].splitlines()]
        places = places_in(lines)
        holder, key = places[data.draw(st.integers(0, len(places) - 1))]
        holder[key] = value
        file.write_text("\n".join(map(json.dumps, lines)))
        try:
            for experiment in FRAMEWORKS[framework].experiments_in(folder) or ():
                for measurement in experiment.read():
                    json.dumps([measurement.fitted, measurement.settings], allow_nan=False)
                    assert measurement.finished_at.tzinfo
        except Refusal:
            pass
        finally:
            file.write_text(saved[file])

    check()


def test_a_fit_is_stored_whole_and_shown_to_seven_digits_with_its_panel_named(lab, source):
    node(source, fits={"qA1": {"t1": 7715.998017410186}, "qA2": {"t1": 12345.67891}})

    first, _ = imported(lab, "qualibrate", source, "--chip", "new")
    warnings = [each["warnings"] for each in lab.evaluate("--chip", "new")["evaluations"]]
    lab.run("site", "build")

    assert first["output_parameters"]["t1"]["value"] == 7.715998017410186
    assert [text.partition(" gives ")[2] for (text,) in warnings] == ["7.715998 μs.", "12.34567891 μs."]
    pages = {path: re.sub("<[^>]*>", "", path.read_text("utf-8")) for path in (lab.root / "_site").rglob("*.html")}
    assert [path.name for path, text in pages.items() if "7.7159980" in text] == []
    (page,) = (text for path, text in pages.items() if path.match("qubits/new-a1-*"))
    assert ("7.715998 μs" in page, "only the panel qA1" in page) == (True, True)
