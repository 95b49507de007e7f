"""Checkouts as labs and runners make them, and the merging of their stores."""

import io
import re
import shlex
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from PIL import Image

import qverdict
from qverdict.workspace.git import Git
from qverdict.workspace.workflow_files import workflow_texts
from support.lab import TASK_FILE, Lab, encoded, git, plot
from support.qdash_server import CHIP, TOKEN, QDashServer
from support.review_lab import block, stored_notes

READERS = (("chip",), ("scores",), ("results",), ("site", "build"))
DOCTOR = ("doctor", "--model", "baseline")
needs_lfs = pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")


def sent(server):
    return sorted((call.text, call.images) for call in server.take())


def draft(lab):
    with lab.branch():
        lab.edit(TASK_FILE, "ends early", "is over at once")


def tried(lab):
    lab.run("try", "draft", "--yes", "--examples", "in-context", "--fresh")
    return sent(lab.server), sorted(run["prompt"]["reference_version"] for run in lab.json("runs"))


def test_a_detached_clone_with_crlf_and_no_identity_sends_the_same_requests(lab, tmp_path):
    draft(lab)
    runner = lab.clone("runner", None, "-c", "core.autocrlf=true", "-c", "user.useConfigOnly=true")
    runner.git("switch", "--detach")
    assert b"\r\n" in (runner.root / TASK_FILE).read_bytes()
    expected = tried(lab)
    (tmp_path / "gitconfig").unlink()
    assert tried(runner) == expected
    runner.run("verify")


def test_a_shallow_clone_pushes_its_runs_and_says_how_to_try_an_older_draft(lab):
    draft(lab)
    lab.commit()
    remote = lab.publish()
    shallow = lab.clone("shallow", remote, "--depth", "1", "--no-single-branch")
    lab.evaluate("--push")
    shallow.evaluate("--push")
    assert len(lab.clone("reader", remote).json("runs")) == 2
    assert "git fetch --unshallow" in shallow.refused("try", "draft", "--yes")


def move_figures_to_lfs(lab):
    lab.git("lfs", "install", "--skip-repo")
    lab.git("lfs", "track", "*.png")
    lab.git("add", "--renormalize", ".")
    lab.commit()


def move_stored_figures_to_lfs(lab):
    """Those of a `runs_branch`."""
    objects = Lab(lab.root / "runs/objects")
    objects.git("lfs", "track", "*.png")
    objects.git("add", ".gitattributes")
    objects.git("add", "--renormalize", ".")
    objects.git("commit", "-m", "Keep figures in LFS")


@needs_lfs
def test_figures_in_git_lfs_are_read_stored_and_pushed(lab, server):
    draft(lab)
    plain = lab.clone("plain")
    lab.git("branch", "-D", "draft")
    move_figures_to_lfs(lab)
    draft(lab)
    remote = lab.publish()
    lab.git("lfs", "push", "--all", "origin")
    assert tried(lab) == tried(plain)
    lab.run("sync")
    stored = next(path for path in git(remote, "ls-tree", "-r", "--name-only", "main", "runs").split() if "png" in path)
    assert git(remote, "show", f"main:{stored}").startswith("version https://git-lfs")
    assert lab.git("status", "--porcelain") == ""
    lab.clone("reader", remote).run("verify")


@needs_lfs
def test_a_clone_without_its_lfs_files_names_the_cure(lab, monkeypatch):
    move_figures_to_lfs(lab)
    lab.evaluate()
    lab.run("agree", "latest", "Q0")
    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")
    pointers = lab.clone("pointers")
    for command in (("evaluate", "CheckT1", "--yes"), ("verify",), *READERS):
        assert pointers.run(*command, exit=2).stderr.count("git lfs pull") == 1
    with pytest.raises(qverdict.Refusal, match="git lfs pull"):
        qverdict.open_workspace(pointers.root).evaluate("CheckT1")
    assert pointers.run(*DOCTOR, exit=1).stdout.count("is a Git LFS pointer") == 2
    pointers.git("lfs", "pull")
    assert "pointer" not in pointers.run(*DOCTOR).stdout


def partial_clone(lab, remote):
    """With the manual's own patterns."""
    manual = (Path(__file__).parents[2] / "docs/storage.md").read_text("utf-8")
    git(remote, "config", "uploadpack.allowFilter", "true")
    clone = lab.clone("partial", remote, "--filter=blob:none", "--no-checkout")
    clone.git(*shlex.split(re.search(r"cd lab\ngit (sparse-checkout .*)", manual)[1]))
    clone.git("checkout", "main")
    return clone


@pytest.mark.parametrize("in_lfs", [False, pytest.param(True, marks=needs_lfs)])
def test_a_partial_clone_that_cannot_reach_its_remote_says_so_and_reports_nothing(lab, in_lfs):
    if in_lfs:
        move_figures_to_lfs(lab)
    lab.evaluate()
    lab.run("agree", "latest", "Q0")
    remote = lab.publish()
    if in_lfs:
        lab.git("lfs", "push", "--all", "origin")
    clone, away = partial_clone(lab, remote), remote.with_name("away")
    remote.rename(away)
    for command in (("evaluate", "CheckT1", "--yes"), ("verify",), *READERS):
        said = clone.run(*command, exit=2)
        assert (said.stdout, said.stderr.count("Check that `git fetch origin` works")) == ("", 1)
    assert "protected" not in clone.run("sync", exit=1).output
    away.rename(remote)
    assert (clone.json("scores"), clone.json("verify")["problems"]) == (lab.json("scores"), [])
    assert clone.json("chip")["cells"] == lab.json("chip")["cells"]


def test_an_answer_that_arrives_as_the_remote_goes_is_kept_and_not_paid_for_again(lab, server):
    server.script = lambda _: block()
    # It is sent converted, so the record has an image of it that the clone does not download.
    lab.add_result(5, encoded(Image.linear_gradient("L").convert("P")))
    lab.commit()
    lab.run("ai-review", "note", "r5")
    remote = lab.publish()
    clone = partial_clone(lab, remote)
    server.script = lambda _: remote.rename(remote.with_name("away")) and block()
    server.take()
    assert len(clone.json("ai-review", "note", "r5", "--fresh")["notes"]) == len(server.take()) == 1
    remote.with_name("away").rename(remote)
    assert len(stored_notes(clone)) == 2


@needs_lfs
def test_a_run_that_loses_the_remote_is_named_and_can_be_finished(lab, server):
    lab.configure(concurrency=1)
    move_figures_to_lfs(lab)
    run = lab.evaluate("--plan-only", "--questions", "status")["id"]
    remote = lab.publish()
    lab.git("lfs", "push", "--all", "origin")
    clone, away = partial_clone(lab, remote), remote.with_name("away")
    server.script = lambda _: remote.rename(away) and None
    assert f"qverdict retry {run}" in clone.run("retry", run, "--yes", exit=1).output
    server.script = lambda _: None
    away.rename(remote)
    assert clone.json("retry", run, "--yes")["totals"]["complete"] == len(server.calls) == 3


def test_a_night_that_is_added_in_a_sparse_clone_reaches_colleagues_whole(lab, tmp_path):
    remote = lab.publish()
    clone, figure = partial_clone(lab, remote), tmp_path / "Q7.png"
    figure.write_bytes(plot(33))
    next_step = clone.run("add", figure, "--task", "CheckT1", "--chip", "other").stdout.partition("Next: qverdict")[2]
    clone.git("add", "--sparse", "-A")
    clone.git("commit", "-m", "Add a night")
    clone.git("push")
    lab.git("pull", "origin", "main")
    assert lab.json(*next_step.splitlines()[0].split(), "--yes")["totals"]["complete"] == 1
    assert lab.evaluate("--chip", "chip")["skipped"] == []


def test_figures_that_a_plain_git_add_left_behind_are_named_and_can_be_added_again(lab, tmp_path):
    clone, figure = partial_clone(lab, lab.publish()), tmp_path / "Q7.png"
    figure.write_bytes(plot(33))
    add, cure = ("add", figure, "--task", "CheckT1"), "git add --sparse :/task_results"
    assert cure in clone.run(*add).stdout
    assert clone.json("sync")["warnings"] == []
    clone.git("add", "*result.json")
    clone.git("commit", "-m", "Add a night")
    clone.git("push")
    for command in (["sync"], DOCTOR):
        assert f"Q7.png is not in Git, though its result is. Run `{cure}`" in clone.run(*command).output

    lab.git("pull", "origin", "main")
    assert "add them again" in lab.refused("evaluate", "CheckT1", "--target", "7", "--yes")
    assert "was missing, and is there again" in lab.run(*add).stderr
    (put_back,) = lab.root.glob("task_results/*/*/q7*/*.png")
    assert put_back.read_bytes() == plot(33)
    put_back.unlink()
    qverdict.open_workspace(lab.root).add(figure, task="CheckT1")
    assert put_back.read_bytes() == plot(33)
    lab.write(".gitignore", "Q7.png\n")
    assert lab.json("sync")["warnings"] == []

    git(clone.root / "knowledge", *cure.split()[1:])
    assert clone.json("sync")["warnings"] == []
    clone.git("sparse-checkout", "disable")
    assert "sparse" not in clone.run(*add).stdout


def test_a_sparse_clone_does_not_take_qdashs_figures_for_lost(lab, monkeypatch):
    pull = ("import", "qdash", "--chip", CHIP, "--task", "CheckT1")
    with QDashServer() as qdash:
        monkeypatch.setenv("QDASH_BASE_URL", f"{qdash.address}/api/")
        monkeypatch.setenv("QDASH_API_TOKEN", TOKEN)
        qdash.add(4)
        lab.run(*pull)
        lab.commit()
        assert [result["state"] for result in partial_clone(lab, lab.publish()).json(*pull)["results"]] == ["present"]


@needs_lfs
def test_a_sparse_clone_gets_the_lfs_files_that_it_opens_or_says_that_the_server_lacks_them(lab, monkeypatch, tmp_path):
    move_figures_to_lfs(lab)
    remote = lab.publish()
    lab.git("lfs", "push", "--all", "origin")
    clone = partial_clone(lab, remote)
    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")
    (remote / "lfs").rename(tmp_path / "lost")
    assert "git lfs push --all origin" in clone.run("evaluate", "CheckT1", "--yes", exit=2).stderr
    lab.git("lfs", "push", "--all", "origin")
    assert clone.evaluate()["totals"]["complete"] == 3


@pytest.mark.parametrize("in_lfs", [False, pytest.param(True, marks=needs_lfs)])
def test_a_sparse_clone_leaves_out_the_figures_of_a_runs_branch_too(lab, in_lfs):
    lab.configure('runs_branch = "qverdict-runs"')
    lab.commit()
    if in_lfs:
        move_figures_to_lfs(lab)
    lab.evaluate("--target", "0")
    if in_lfs:
        move_stored_figures_to_lfs(lab)
    remote = lab.publish()
    if in_lfs:
        lab.git("lfs", "push", "--all", "origin")
    clone = partial_clone(lab, remote)
    assert clone.json("runs") == lab.json("runs")
    assert clone.evaluate("--push")["totals"]["complete"] == 3
    clone.run("agree", "latest", "Q1")
    clone.run("site", "build")
    clone.run("sync")
    assert (list(clone.root.glob("runs/**/*.png")), git(clone.root / "runs", "status", "--porcelain")) == ([], "")
    for reader in (clone, lab.clone("reader", remote)):
        assert reader.run("verify").stdout.startswith("2 runs")


def two_nights_in(lab, mode):
    """A palette figure is converted for the model, so the record holds an image that no result does."""
    for night in (1, 2):
        for qubit in range(3, 16):
            figure = encoded(Image.open(io.BytesIO(plot(30, 16 * night + qubit))).convert(mode))
            lab.add_result(qubit, figure, f"n{night}-q{qubit}", finished_at=f"2026-09-0{night}")
        lab.commit()
        lab.evaluate("--questions", "status")


def downloads(clone):
    return len(list(clone.root.glob(".git/objects/pack/*.promisor")))


@pytest.mark.parametrize("mode", ["RGB", "P"])
def test_a_sparse_clone_fetches_the_figures_of_earlier_nights_together_for_its_site(lab, monkeypatch, mode):
    # In a real lab the Label page, which fetches its own, does not reach an earlier night.
    monkeypatch.setattr("qverdict.site.label_pages.CONSIDERED", 2)
    two_nights_in(lab, mode)
    clone = partial_clone(lab, lab.publish())
    assert clone.json("site", "build")["damaged"] == []
    assert len(list(clone.root.glob("_site/figures/**/*.png"))) > 26
    assert downloads(clone) < 13


def test_a_damaged_figure_name_does_not_stop_the_site_in_a_whole_or_a_sparse_clone(lab):
    lab.evaluate()
    (plan,) = lab.root.glob("runs/**/run.json")
    text = plan.read_text("utf-8")
    name = re.search(r'"subjects".*?"sent":\s*"(.*?)"', text, re.DOTALL)[1]
    plan.write_text(text.replace(name, "plot.png"), "utf-8")
    lab.commit()
    for clone in (lab, partial_clone(lab, lab.publish())):
        built = clone.json("site", "build", exit=1)
        assert "which is no hash" in built["damaged"][0]
        assert Path(built["index"]).is_file()


def test_in_a_sparse_clone_doctor_downloads_nothing_and_verify_downloads_once(lab):
    two_nights_in(lab, "P")
    for name, text in workflow_texts().items():
        (lab.root / name).parent.mkdir(parents=True, exist_ok=True)
        (lab.root / name).write_text(text, "utf-8")
    lab.commit()
    clone = partial_clone(lab, lab.publish())
    before = downloads(clone)
    assert "GitHub" in clone.run(*DOCTOR).stdout
    assert downloads(clone) == before
    assert clone.run("verify").stdout.startswith("2 runs")
    assert downloads(clone) == before + 1


def test_a_figure_that_is_added_but_cannot_be_reviewed_offline_is_said_to_be_added(lab, tmp_path):
    remote, figure = lab.publish(), tmp_path / "Q7.png"
    clone = partial_clone(lab, remote)
    figure.write_bytes(plot(33))
    clone.run("add", figure, "--task", "CheckT1")
    clone.git("add", "--sparse", "-A")
    clone.git("commit", "-m", "Add a night")
    clone.git("push")
    clone.root.rename(tmp_path / "first")
    other = partial_clone(lab, remote)
    remote.rename(remote.with_name("away"))
    (tmp_path / "Q8.png").write_bytes(plot(34))
    said = other.run("add", figure, tmp_path / "Q8.png", "--task", "CheckT1", "--review", exit=1).stderr
    assert "Added 1 result to the chip chip, but reviewed none" in said


def test_sync_counts_how_far_behind_the_default_branch_is_when_runs_have_their_own(lab):
    lab.configure('runs_branch = "qverdict-runs"')
    lab.commit()
    lab.evaluate()
    colleague = lab.clone("colleague", lab.publish())
    colleague.commit("Theirs")
    lab.commit("Ours")
    lab.git("push", "origin", "main")
    assert "1 commit ahead of origin's and 1 behind" in colleague.run("sync").stdout


ACTIONS = {
    "evaluate": ("evaluate", "CheckT1", "--yes", "--target", "1"),
    "plan": ("evaluate", "CheckT1", "--plan-only", "--yes"),
    "retry": ("retry", "{run}", "--yes"),
    "agree": ("agree", "{run}", "Q0"),
    "disagree": ("disagree", "{run}", "Q0", "--category", "other"),
    "sync": ("sync",),
}


def records(lab):
    files = (path for path in (lab.root / "runs").rglob("*") if path.is_file() and path.name != ".git")
    return {(path.relative_to(lab.root), path.read_bytes()) for path in files}


@pytest.mark.parametrize("config", ["", 'runs_branch = "qverdict-runs"'])
@settings(max_examples=2, phases=[Phase.generate])
@given(st.lists(st.tuples(st.integers(0, 1), st.sampled_from(list(ACTIONS))), min_size=5, max_size=7, unique=True))
def test_whatever_two_clones_do_their_stores_merge_to_the_union(server, tmp_path, config, steps):
    first = Lab.create(Path(tempfile.mkdtemp(dir=tmp_path), "first"), server)
    first.configure(config)
    first.commit()
    remote = first.publish()
    run = first.evaluate("--plan-only")["id"]
    first.run("retry", run, "--shard", "1/2", "--yes", "--push")
    clones = [first, first.clone("second", remote)]
    written = set()
    for who, action in steps:
        clones[who].run(*(word.format(run=run) for word in ACTIONS[action]))
        written |= records(clones[who])
    for clone in (*clones, first):
        clone.run("sync")
    assert records(clones[0]) == records(clones[1]) == written
    assert clones[0].json("show", run) == clones[1].json("show", run)


@needs_lfs
def test_a_runs_branch_keeps_its_figures_in_lfs_too(lab):
    lab.configure('runs_branch = "qverdict-runs"')
    move_figures_to_lfs(lab)
    lab.evaluate("--target", "0")
    move_stored_figures_to_lfs(lab)
    remote = lab.publish()
    lab.git("lfs", "push", "--all", "origin")
    lab.evaluate("--push")
    stored = [path for path in git(remote, "ls-tree", "-r", "--name-only", "qverdict-runs").split() if "png" in path]
    assert {git(remote, "show", f"qverdict-runs:{path}")[:23] for path in stored} == {"version https://git-lfs"}
    assert lab.clone("reader", remote).json("verify")["problems"] == []


def test_the_current_branch_is_the_one_that_git_names(lab, tmp_path):
    lab.git("worktree", "add", "-b", "beside", tmp_path / "beside")
    here, beside = Git(lab.root), Git(tmp_path / "beside")
    assert (here.current_branch(), beside.current_branch()) == ("main", "beside")
    assert here.common_dir == beside.common_dir == (lab.root / ".git").resolve()
    lab.git("symbolic-ref", "refs/heads/master", "refs/heads/main")
    for command, branch in (
        (["switch", "--detach"], None),
        (["symbolic-ref", "HEAD", "refs/heads/master"], "main"),
        (["switch", "-c", "t1/μs"], "t1/μs"),
        (["pack-refs", "--all"], "t1/μs"),
        (["switch", "--orphan", "unborn"], "unborn"),
    ):
        lab.git(*command)
        assert here.current_branch() == branch
