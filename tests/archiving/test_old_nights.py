"""`archive` takes old unlabelled nights out of the checkout, and nothing that anything rests on."""

import random
import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.core.archive_lists import Archived, archive_list, parse_archive_list
from qverdict.importers.labs import qibocal_reports
from support.lab import TASK_FILE, git, plot, shared_runs
from support.lab_folders import analysis, imported, node, report, workflow
from support.mornings import BAD, GOOD, Chip
from support.qdash_server import CHIP, TOKEN, QDashServer

ARCHIVE = ("archive", "--before", "2026-09-30", "--yes")
RESULTS = "task_results/chip/CheckT1"
BRANCH = "qverdict-runs"


def measure(lab, nights=3, top=""):
    """Two qubits, judged each night. Returns the runs, oldest first."""
    lab.configure(top, revision="1")
    chip = Chip.of(lab, nights=0)
    for night in range(1, nights + 1):
        chip.measure(night, [GOOD, GOOD])
        lab.commit()
        chip.judge()
    return run_ids(lab)


def run_ids(lab):
    return [run["id"] for run in reversed(lab.json("runs"))]


def result_ids(lab):
    return sorted(result["id"].removeprefix("CheckT1-") for result in lab.json("results"))


def files(lab):
    return lab.git("ls-tree", "-r", "HEAD")


def push(lab, done):
    lab.git(*done["push"].split()[1:])


def is_sound(lab):
    return lab.json("verify")["problems"] == [] and lab.git("status", "--porcelain") == ""


def test_a_dry_run_changes_nothing_and_restoring_gives_every_file_back(lab):
    first, second, third = measure(lab)
    before, refs, shown = files(lab), lab.git("for-each-ref"), lab.json("show", first)
    planned = lab.json(*ARCHIVE, "--dry-run")
    assert "Pass --yes" in lab.refused(*ARCHIVE[:-1])
    assert "still to come" in lab.refused("archive", "--before", "2926-09-30", "--yes")
    assert (lab.git("for-each-ref"), planned["is_done"]) == (refs, False)

    lab.write("notes.txt", "staged work")
    lab.git("add", "notes.txt")
    assert lab.json(*ARCHIVE) == planned | {"is_done": True}
    assert lab.git("status", "--porcelain") == "A  notes.txt"
    lab.git("rm", "-qf", "notes.txt")
    assert (planned["runs"], planned["results_kept"]) == ([second, first], {"the latest of a target": 2})
    assert (run_ids(lab), result_ids(lab)) == ([third], ["n3-q0", "n3-q1"])
    assert len(list(lab.root.glob("runs/objects/*/*.png"))) == 4  # with the two examples
    assert lab.git("diff", "--name-only", "refs/qverdict/record", "HEAD:runs") == "archived.txt"
    assert is_sound(lab)
    assert f"archive --restore {first}" in lab.refused("show", first)
    assert "archive --restore" in lab.refused("label", "CheckT1-n1-q0", "--status", GOOD)
    assert "from 2026-09-01 to 2026-09-02" in lab.refused("archive", "--restore", "2026-08")

    assert lab.json("archive", "--restore", "2026-09-01")["runs"] == [first]
    assert (lab.json("show", first), result_ids(lab)) == (shown, ["n1-q0", "n1-q1", "n3-q0", "n3-q1"])
    assert is_sound(lab)
    lab.run("archive", "--restore", "all")
    assert files(lab) == before


def test_reverting_the_commit_is_a_way_back_too(lab):
    runs, before = measure(lab, 2), files(lab)
    lab.run(*ARCHIVE)
    lab.git("revert", "--no-edit", "HEAD")
    assert (run_ids(lab), files(lab)) == (runs, before)
    assert is_sound(lab)


def test_labels_verdicts_examples_and_the_chip_are_as_they_were(lab):
    runs = measure(lab, 6)
    lab.run("agree", runs[0], "Q1")
    lab.run("knowledge", "promote", runs[0], "Q1")
    lab.run("label", "CheckT1-n2-q0", "--status", BAD)
    lab.write("labels.csv", "result,outcome\nCheckT1-n3-q0,expected\n")
    lab.run("import", "labels", "labels.csv")
    lab.commit()
    lab.write(f"{RESULTS}/CheckT1-n4-q0/raw.csv", "not committed")

    def facts():
        labelled = [result for result in lab.json("results") if result["label"]]
        cells = [
            (cell["result_id"], cell["status"], cell["news"], cell["doubts"]) for cell in lab.json("chip")["cells"]
        ]
        return labelled, cells, lab.json("scores"), lab.json("show", runs[0])

    before = facts()
    assert lab.json(*ARCHIVE)["runs"] == [runs[3]]
    assert result_ids(lab) == ["n1-q1", "n2-q0", "n3-q0", "n4-q0", "n5-q0", "n6-q0", "n6-q1"]
    assert facts() == before
    assert lab.json("verify")["problems"] == []
    lab.run("site", "build")

    # Once a newer run holds the answers about the labelled figures, only the verdict keeps a night.
    lab.run("evaluate", "CheckT1", "--labelled", "--questions", "status", "--yes")
    accuracy = lab.json("scores")[0]["accuracy"]
    assert lab.json(*ARCHIVE)["runs"] == [runs[2], runs[1]]
    assert [score["accuracy"] for score in lab.json("scores")] == [accuracy]


@pytest.mark.parametrize("seed", range(3))
def test_the_chip_tells_the_same_news_whatever_came_before(lab, seed):
    rng, chip = random.Random(seed), Chip.of(lab, nights=0)
    for night in range(1, 7):
        chip.measure(night, [GOOD, BAD, *(rng.choice([GOOD, BAD]) for _ in range(6))])
        lab.commit()
        chip.judge()
    lab.run("label", "CheckT1-n1-q0", "--status", BAD)
    before = lab.json("chip")["cells"]
    assert len(lab.json(*ARCHIVE)["results"]) >= 16
    assert lab.json("chip")["cells"] == before


def test_a_trial_and_what_is_not_pushed_stay(lab):
    measure(lab, 1)
    with lab.branch():
        lab.edit(TASK_FILE, "ends early", "ends very early")
    lab.run("try", "draft", "--yes")
    lab.publish()
    chip = Chip(lab)
    for night in (2, 3):
        chip.figures = dict.fromkeys(range(10 * night))
        chip.measure(night, [GOOD, BAD])
        lab.commit()
        chip.judge()
    done = lab.json(*ARCHIVE)
    assert (done["results"], len(done["runs"])) == ([], 1)
    assert done["results_kept"]["not committed, or not pushed"] == 2
    assert done["runs_kept"]["of a draft, a trial or a benchmark"] == 2
    lab.git("switch", "draft")
    assert "Switch to main" in lab.refused(*ARCHIVE)


@pytest.mark.parametrize("top", ["", f'runs_branch = "{BRANCH}"'])
def test_no_clone_brings_an_archived_night_back(lab, top):
    *old, latest = measure(lab, top=top)
    lab.git("branch", "old-draft")
    remote, tree = lab.publish(), BRANCH if top else "main:runs"
    colleague, shallow = lab.clone("colleague", remote), lab.clone("shallow", remote, "--depth", "1")
    for clone in (colleague, shallow):
        clone.run("sync")
    own = colleague.evaluate("--model", "baseline")["id"]

    done = lab.json(*ARCHIVE)
    lab.run("sync")
    assert (run_ids(lab), shared_runs(remote, tree)) == ([latest], {*old, latest})
    assert run_ids(lab.clone("early", remote)) == [*old, latest]
    push(lab, done)
    fresh = lab.clone("fresh", remote, "--depth", "1", "--no-single-branch")
    for clone in (colleague, shallow, fresh, lab):
        assert clone.json("sync")["gathered_from"] == []
        clone.git("pull", "--ff-only", "origin", "main")
        assert (run_ids(clone), result_ids(clone)) == ([latest, own], ["n3-q0", "n3-q1"])
        assert is_sound(clone)
    assert shared_runs(remote, tree) == {latest, own}
    assert not set(old) & shared_runs(colleague.root, "refs/qverdict/record")

    push(fresh, fresh.json("archive", "--restore", "2026-09"))
    colleague.run("sync")
    colleague.git("pull", "--ff-only", "origin", "main")
    assert (run_ids(colleague), len(result_ids(colleague))) == ([*old, latest, own], 6)
    assert is_sound(colleague)


def test_sync_says_how_to_share_an_archive_that_a_push_to_the_runs_branch_has_overtaken(lab):
    *_, latest = measure(lab, top=f'runs_branch = "{BRANCH}"')
    remote = lab.publish()
    colleague = lab.clone("colleague", remote)
    lab.run(*ARCHIVE)
    lab.git("push", "origin", "main")
    theirs = colleague.evaluate("--model", "baseline", "--push")["id"]
    steps = re.search(f"Your {BRANCH} is .* run `git (.*)` and then `git (.*)` in runs/", lab.run("sync").stdout)
    for step in steps.groups():
        git(lab.root / "runs", *step.split())
    assert "Your" not in lab.run("sync").stdout
    assert run_ids(lab) == run_ids(lab.clone("fresh", remote)) == [latest, theirs]


def test_sync_ends_with_the_steps_that_share_what_it_has_restored(lab):
    first, *_ = measure(lab)
    remote = lab.publish()
    colleague = lab.clone("colleague", remote)
    lab.run(*ARCHIVE)
    colleague.run("agree", first, "Q0")
    colleague.run("sync")
    colleague.add_result(0, plot(30, 999), "one-more")
    colleague.commit()
    colleague.git("push", "origin", "main")
    *_, restored, last = lab.run("sync").stdout.splitlines()
    assert restored.startswith("Restored from the archive")
    for step in re.findall("`git (.*?)`", f"{restored} {last}"):
        lab.git(*step.split())
    assert "Your" not in lab.run("sync").stdout
    assert first in run_ids(lab.clone("fresh", remote))


def test_a_label_from_a_sheet_outlasts_its_conflict_with_an_archive(lab):
    measure(lab)
    colleague = lab.clone("colleague", lab.publish())
    colleague.write("labels.csv", "result,outcome\nCheckT1-n1-q0,expected\n")
    colleague.run("import", "labels", "labels.csv")
    colleague.commit()
    push(lab, lab.json(*ARCHIVE))
    with pytest.raises(AssertionError):
        colleague.git("pull", "--no-rebase", "origin", "main")
    colleague.commit("Merge")
    colleague.run("sync")
    assert colleague.evaluate("--labelled")["totals"]["complete"] == 1


def test_sync_restores_what_a_colleague_has_built_on_meanwhile(lab):
    first, second, third, fourth, latest = measure(lab, 5)
    unfinished = lab.evaluate("--result", "CheckT1-n4-q0", "--plan-only")["id"]
    lab.run("cancel", unfinished)
    colleague = lab.clone("colleague", lab.publish())
    colleague.run("agree", first, "Q0")
    colleague.run("label", "CheckT1-n2-q1", "--status", GOOD)
    own = colleague.evaluate("--result", "CheckT1-n3-q0", "--model", "baseline")["id"]
    colleague.run("retry", unfinished, "--yes")
    done = lab.json(*ARCHIVE)
    assert set(done["runs"]) == {first, second, third, fourth, unfinished}
    push(lab, done)

    colleague.run("sync")
    colleague.git("pull", "--no-rebase", "origin", "main")
    colleague.run("sync")
    colleague.git("push", "origin", "main")
    lab.run("sync")
    for clone in (colleague, lab):
        assert run_ids(clone) == [first, latest, unfinished, own]
        assert {r["id"] for r in clone.json("results") if r["label"]} == {"CheckT1-n1-q0", "CheckT1-n2-q1"}
        assert clone.json("show", unfinished)["state"] == "completed"
        assert is_sound(clone)


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_a_restore_that_cannot_download_its_figures_changes_nothing(lab):
    lab.git("lfs", "install", "--skip-repo")
    lab.git("lfs", "track", "*.png")
    lab.git("add", "--renormalize", ".")
    lab.commit()
    measure(lab)
    before, remote = files(lab), lab.publish()
    lab.git("lfs", "push", "--all", "origin")
    push(lab, lab.json(*ARCHIVE))
    clone = lab.clone("clone", remote)
    away = remote.rename(remote.with_name("away"))
    assert "origin did not give one" in clone.refused("archive", "--restore", "all")
    assert is_sound(clone)
    away.rename(remote)
    clone.run("archive", "--restore", "all")
    assert (files(clone), is_sound(clone)) == (before, True)


def test_a_squash_of_the_archive_is_no_rollback_and_survives_the_move_to_a_runs_branch(lab):
    first, latest = measure(lab, 2)
    lab.git("reset", "--soft", lab.git("rev-list", "--max-parents=0", "HEAD"))
    lab.commit("Results and runs in one commit")
    lab.run(*ARCHIVE)
    lab.git("commit", "--amend", "-m", "Squashed")
    lab.configure(f'runs_branch = "{BRANCH}"', revision="1")
    lab.commit()
    lab.run("sync")
    lab.git("rm", "-rq", "runs")
    lab.git("commit", "-m", "Drop the runs that have moved")
    assert (lab.json("sync")["restored"], run_ids(lab)) == ([], [latest])
    lab.run("archive", "--restore", first)
    assert run_ids(lab) == [first, latest]
    assert is_sound(lab)


def archive_all_but_later_ones(lab):
    """Gives each target a later result, and archives the rest. Returns what is left."""
    for result in lab.json("results"):
        place = {key: result[key] for key in ("task", "chip")}
        lab.add_result(result["target"], plot(9), f"later-{result['target']}", finished_at="2026-10-01", **place)
    lab.commit()
    assert lab.json(*ARCHIVE)["results"]
    return lab.json("results")


@pytest.mark.parametrize(
    ("framework", "write"), [("qualibrate", node), ("quantify", analysis), ("laboneq", workflow), ("qibocal", report)]
)
def test_importing_a_frameworks_folder_again_brings_nothing_back(lab, tmp_path, monkeypatch, framework, write):
    monkeypatch.setattr(qibocal_reports, "draw_plotly", lambda *_: [plot(20)])
    write(tmp_path / "data")
    imported(lab, framework, tmp_path / "data", "--chip", "chip")
    left = archive_all_but_later_ones(lab)
    for chip in ("chip", "next-chip"):
        assert lab.json("import", framework, tmp_path / "data", "--chip", chip)["results"] == []
    assert lab.json("results") == left


def test_adding_a_folder_or_importing_from_qdash_again_brings_nothing_back(lab, tmp_path, monkeypatch):
    (tmp_path / "plots").mkdir()
    (tmp_path / "plots/2026-09-01_T1_q7.png").write_bytes(plot(33))
    with QDashServer() as qdash:
        monkeypatch.setenv("QDASH_BASE_URL", f"{qdash.address}/api/")
        monkeypatch.setenv("QDASH_API_TOKEN", TOKEN)
        qdash.add(4, id="An-Id", day="2026-09-11")
        add = ("add", tmp_path / "plots", "--task", "CheckT1", "--chip", "chip")
        pull = ("import", "qdash", "--chip", CHIP, "--task", "CheckT1")
        lab.run(*add), lab.run(*pull)
        left = archive_all_but_later_ones(lab)
        assert [(r["is_new"], r["is_archived"]) for r in lab.json(*add, "--review")["results"]] == [(False, True)]
        assert [result["state"] for result in lab.json(*pull)["results"]] == ["present"]
    assert lab.json("results") == left
    assert lab.git("status", "--porcelain") == ""


_NAMES = st.text(st.characters(exclude_categories=["Cc", "Cs"]), min_size=1)
_TIMES = st.datetimes().map(lambda time: f"{time.isoformat()}+09:00")


@given(st.lists(st.builds(Archived, _TIMES, _NAMES, _NAMES | st.just(""))), st.binary(max_size=20))
def test_a_list_is_read_back_with_any_line_ends_and_among_other_lines(entries, junk):
    written = archive_list(entries)
    for data in (written, b"\xef\xbb\xbf" + written.replace(b"\n", b"\r\n"), b"<<<<<<< HEAD\n" + written + junk):
        assert parse_archive_list(data) == sorted(set(entries))
