"""The cache of parsed results never gives an answer that the files do not."""

import os
import shutil

import pytest

from qverdict.results import result_index
from qverdict.results.result_files import ResultFiles
from qverdict.results.result_folders import read_result
from qverdict.workspace.checkout import Workspace
from support.lab import plot

TASK = "task_results/chip/CheckT1"


@pytest.fixture
def parsed(lab, monkeypatch):
    """The files that are parsed from now on, with the cache warm and every file counted as settled."""
    monkeypatch.setattr("qverdict.core.files.SETTLING_SECONDS", 0)
    loaded(lab)
    paths, parse = [], result_index.parse_result
    monkeypatch.setattr(result_index, "parse_result", lambda text, path: paths.append(path) or parse(text, path))
    return paths


def loaded(lab):
    files = ResultFiles(Workspace(lab.root))
    results = result_index.load_results(files, "chip", "CheckT1")
    from_the_files = [read_result(files, f"{folder}/result.json") for folder in files.folders("chip", "CheckT1")]
    assert repr(results) == repr(from_the_files)
    return {result.id: result for result in results}


def test_only_a_new_result_is_parsed_and_only_once(lab, parsed):
    values = {"t1": {"value": [61.0, 1], "unit": "μs"}, "shots": 2**62, "lost": float("nan")}
    lab.add_result(
        "qA1", plot(9), finished_at="2026-09-12T10:00+09:00", output_parameters=values, run_parameters=values
    )
    assert list(loaded(lab)) == list(loaded(lab)) == ["r0", "r1", "r2", "rqA1"]
    assert parsed == [f"{TASK}/rqA1/result.json"]


def test_a_hand_edit_shows_even_with_the_size_and_time_kept(lab, parsed):
    path = lab.root / TASK / "r0/result.json"
    before = path.stat()
    lab.edit(path, '"target": "0"', '"target": "7"')
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert loaded(lab)["r0"].target.key == "7"


def test_a_file_that_was_just_written_is_not_cached(lab, parsed, monkeypatch):
    monkeypatch.setattr("qverdict.core.files.SETTLING_SECONDS", 3600)
    lab.add_result(5, plot(9))
    assert loaded(lab) == loaded(lab)
    assert parsed.count(f"{TASK}/r5/result.json") == 2


def test_a_branch_switch_and_a_pull_show(lab, parsed):
    with lab.branch():
        lab.edit(f"{TASK}/r0/result.json", "SUCCESS", "NO_SIGNAL")
        shutil.rmtree(lab.root / TASK / "r1")
        assert loaded(lab)["r0"].label.status == "NO_SIGNAL"
    assert (loaded(lab)["r0"].label.status, len(loaded(lab))) == ("SUCCESS", 3)
    colleague = lab.clone("colleague")
    colleague.edit(f"{TASK}/r2/result.json", "SHORT_T1", "SUCCESS")
    colleague.commit()
    lab.git("pull", colleague.root, "main")
    assert loaded(lab)["r2"].label.status == "SUCCESS"


def test_moved_folders_and_renamed_figures_show(lab, parsed):
    task = lab.root / TASK
    for old, new in (("r0", "aside"), ("r1", "r0"), ("aside", "r1"), ("r2/plot.png", "r2/Plot.PNG")):
        (task / old).rename(task / new)
    results = loaded(lab)
    assert (results["r0"].folder, results["r2"].figures) == (f"{TASK}/r1", [f"{TASK}/r2/Plot.PNG"])


def test_a_broken_result_is_refused_each_time_and_until_it_is_mended(lab, parsed):
    shutil.copytree(lab.root / TASK / "r0", lab.root / TASK / "copy")
    for _ in range(2):
        assert "has the same `id`" in lab.refused("evaluate", "CheckT1")
    shutil.rmtree(lab.root / TASK / "copy")
    assert len(loaded(lab)) == 3


@pytest.mark.parametrize("content", [b"", b"[[1]]", b'[["cut', None])
def test_the_cache_can_be_damaged_or_deleted(lab, parsed, content):
    (cache,) = lab.root.glob(".git/qverdict/results-*/*")
    cache.unlink() if content is None else cache.write_bytes(content)
    assert len(loaded(lab)) == len(loaded(lab)) == len(parsed) == 3
