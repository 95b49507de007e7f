"""There is one record, whichever branch is checked out, and everyday Git loses none of it."""

import random
import shutil
import subprocess
from pathlib import Path

import pytest

from support.lab import TASK_FILE, Lab, git, shared_runs
from support.review_lab import block

FORMAT_1 = Path(__file__).parents[1] / "stored/format-1/runs"
RUNS_BRANCH = 'runs_branch = "qverdict-runs"'


def run_ids(lab):
    return {run["id"] for run in lab.json("runs", "--all")}


def reviewers(lab, run):
    return [e["verdict"]["reviewer"] for e in lab.json("show", run)["evaluations"] if e["verdict"]]


def start_draft(lab):
    lab.git("switch", "-c", "draft")
    lab.edit(TASK_FILE, "ends early", "ends very early")
    lab.commit()


def second_worktree(lab, *options):
    lab.git("worktree", "add", *options, lab.root.with_name("second"))
    return Lab(lab.root.with_name("second"), lab.server)


def test_a_rejected_draft_leaves_its_runs_and_verdicts_and_never_held_them(lab):
    before = lab.evaluate()["id"]
    start_draft(lab)
    tip = lab.git("rev-parse", "HEAD")
    (comparison,) = lab.json("try", "draft", "--yes")
    lab.run("agree", comparison["b"], "Q0")
    assert (lab.git("rev-parse", "HEAD"), lab.git("status", "--porcelain")) == (tip, "")
    lab.git("switch", "main")
    lab.git("branch", "-D", "draft")
    lab.git("reflog", "expire", "--expire=now", "--all")
    lab.git("gc", "--prune=now")
    assert run_ids(lab) == shared_runs(lab.root) == {before, comparison["a"], comparison["b"]}
    assert reviewers(lab.clone("fresh"), comparison["b"]) == ["Test"]


def test_what_main_gains_is_seen_on_an_older_branch(lab):
    lab.git("branch", "old")
    run = lab.evaluate()["id"]
    lab.run("agree", run, "Q0")
    lab.git("switch", "old")
    assert not (lab.root / "runs").exists()
    assert reviewers(lab, run) == ["Test"]
    assert lab.json("site", "build")["runs"] == lab.json("verify")["runs"] == 1


def test_reverting_a_squash_merge_reverts_only_the_knowledge(lab):
    start_draft(lab)
    (comparison,) = lab.json("try", "draft", "--yes")
    lab.run("agree", comparison["b"], "Q0")
    lab.git("switch", "main")
    lab.git("merge", "--squash", "draft")
    lab.git("commit", "-m", "Squashed")
    squashed = lab.git("rev-parse", "HEAD")
    lab.evaluate()
    lab.git("revert", "--no-edit", squashed)
    fresh = lab.clone("fresh")
    assert (fresh.json("verify")["runs"], reviewers(fresh, comparison["b"])) == (3, ["Test"])


@pytest.mark.parametrize("upheaval", [("clean", "-ffdx"), ("stash", "--all"), ("switch", "--detach", "HEAD~1")])
def test_git_during_a_run_costs_no_answer(lab, server, upheaval):
    lab.configure(concurrency=1)
    lab.commit()
    lab.evaluate("--plan-only")

    def meanwhile(asked):
        if len(server.calls) == 3:
            lab.git(*upheaval)

    server.script = meanwhile
    assert lab.evaluate()["totals"]["complete"] == 3
    assert (len(server.calls), lab.json("verify")["runs"]) == (18, 2)


def test_a_run_survives_a_commit_that_cannot_be_signed_and_a_hard_reset(lab, server):
    lab.git("config", "commit.gpgSign", "true")
    lab.git("config", "gpg.program", "false")
    assert "qverdict retry" in lab.run("evaluate", "CheckT1", "--yes", exit=1).stderr
    assert lab.git("status", "--porcelain") == ""
    lab.git("reset", "--hard")
    assert "kept, but not committed" in lab.run("runs").stderr
    lab.git("config", "commit.gpgSign", "false")
    run = lab.json("retry", "latest")
    assert (run["totals"]["complete"], len(server.calls), shared_runs(lab.root)) == (3, 18, {run["id"]})


def test_a_reset_of_a_runs_commit_removes_nothing(lab):
    run = lab.evaluate()["id"]
    lab.git("reset", "--hard", "HEAD~1")
    assert run_ids(lab) == shared_runs(lab.root) == {run}
    lab.clone("fresh").run("verify")


@pytest.mark.parametrize("top", ["", RUNS_BRANCH])
def test_a_second_worktree_reads_and_pushes_all_and_moves_no_checked_out_branch(lab, top):
    lab.configure(top)
    lab.commit()
    remote = lab.publish()
    first = lab.evaluate()["id"]
    lab.write("staged", "mine")
    lab.git("add", "staged")
    other, branch = second_worktree(lab, "-b", "side"), "qverdict-runs" if top else "main"
    tips = lab.git("rev-parse", "main", "side", branch)
    second = other.evaluate("--push")["id"]
    assert run_ids(other) == shared_runs(remote, branch if top else "main:runs") == {first, second}
    assert lab.git("rev-parse", "main", "side", branch) == tips
    assert run_ids(lab) == {first, second}
    assert (lab.git("rev-parse", branch), lab.git("status", "--porcelain")) == (
        git(remote, "rev-parse", branch),
        "A  staged",
    )


def test_a_push_from_a_draft_goes_to_the_default_branch_and_takes_no_edit_along(lab):
    remote = lab.publish()
    start_draft(lab)
    lab.run("try", "draft", "--yes", "--push")
    assert (len(shared_runs(remote)), git(remote, "branch", "--list", "draft")) == (2, "")
    assert "very early" not in git(remote, "show", f"main:{TASK_FILE}")
    assert lab.git("rev-parse", "main") == git(remote, "rev-parse", "main")


def test_a_run_in_the_middle_of_a_rebase_outlives_its_abort(lab):
    with lab.branch():
        lab.write("a", "theirs")
    lab.write("a", "ours")
    lab.commit()
    subprocess.run(["git", "rebase", "draft"], cwd=lab.root, capture_output=True)
    tip, run = lab.git("rev-parse", "main"), lab.evaluate()["id"]
    lab.run("sync")
    assert lab.git("rev-parse", "main") == tip
    lab.git("rebase", "--abort")
    assert run_ids(lab) == shared_runs(lab.root) == {run}


def test_a_submodule_keeps_its_runs_through_an_update(lab, tmp_path):
    outer = tmp_path / "outer"
    git(tmp_path, "init", outer)
    git(outer, "-c", "protocol.file.allow=always", "submodule", "add", lab.root, "lab")
    git(outer, "commit", "-m", "Add the lab")
    inner = Lab(outer / "lab", lab.server)
    inner.git("switch", "--detach")
    run = inner.evaluate()["id"]
    git(outer, "submodule", "update", "--force")
    assert (run_ids(inner), git(outer, "status", "--porcelain")) == ({run}, "")


@pytest.mark.parametrize("options", [(), ("--depth", "1")], ids=["whole", "shallow"])
def test_a_run_that_was_removed_in_a_commit_stays_removed_everywhere(lab, options):
    remote = lab.publish()
    author = lab.clone("author", remote, *options)
    gone, kept = author.evaluate("--push")["id"], author.evaluate("--push")["id"]
    author.git("branch", "old")
    lab.run("sync")
    lab.git("rm", "-r", next(lab.root.glob(f"runs/*/*/*{gone}")))
    lab.commit()
    lab.commit()
    lab.git("push", "origin", "main")
    author.git("fetch", *options)
    author.git("reset", "--hard", "origin/main")
    new = author.evaluate("--push")["id"]
    author.git("switch", "old")
    author.run("sync")
    assert run_ids(author) == shared_runs(remote) == {kept, new}


def test_figures_that_a_removed_run_shared_come_back_for_the_others(lab):
    lab.evaluate()
    first_commit, kept = lab.git("rev-parse", "HEAD"), lab.evaluate()["id"]
    lab.git("revert", "--no-edit", first_commit)
    fresh = lab.clone("fresh")
    assert "`qverdict sync` puts it back" in fresh.run("verify", exit=1).stdout
    assert fresh.json("site", "build")["damaged"] == []
    assert (fresh.json("verify")["runs"], shared_runs(fresh.root)) == (1, {kept})


def test_doctor_names_the_runs_that_format_1_left_on_a_branch_and_sync_gathers_them(lab):
    lab.write("qverdict.toml", "")
    lab.commit()
    remote = lab.publish()
    with lab.branch():
        shutil.copytree(FORMAT_1, lab.root / "runs")
    left = shared_runs(lab.root, "draft:runs")
    warning = next(f["text"] for f in lab.json("doctor") if f["subject"] == "Record")
    assert all(name in warning for name in ("draft", "qverdict sync", *left))
    report = lab.json("sync")
    assert (report["gathered_from"], set(report["received"]), len(left)) == (["draft"], left, 7)
    lab.git("branch", "-D", "draft")
    # One of them read a zip that was never committed.
    lab.run("share", *report["held"], "--push")
    assert shared_runs(remote) == left
    assert git(remote, "ls-tree", "-r", "--name-only", "main:runs").count("\n") + 1 == sum(
        path.is_file() for path in FORMAT_1.rglob("*")
    )


def test_notes_made_on_a_branch_reach_main(lab, server):
    server.script = lambda asked: block()
    start_draft(lab)
    lab.run("ai-review", "note", "r0")
    lab.git("switch", "main")
    lab.git("branch", "-D", "draft")
    lab.run("sync")
    assert lab.clone("fresh").json("verify")["files"] >= 2
    assert "runs/notes/" in lab.git("ls-files", "runs")


class Day:
    """Random work in two worktrees of one clone, and all that it has paid for or been told."""

    def __init__(self, lab, seed):
        self.rng, self.places = random.Random(seed), [lab, second_worktree(lab, "-b", "side")]
        self.runs, self.verdicts, self.edits = [], set(), 0

    def step(self):
        lab = self.rng.choice(self.places)
        self.rng.choices([self.record, self.use_git], [2, 3])[0](lab)

    def record(self, lab):
        match self.rng.choice(["evaluate", "evaluate", "agree", "runs", "sync"]) if self.runs else "evaluate":
            case "evaluate":
                self.runs.append(lab.evaluate("--target", "0", *self.rng.choice([(), ("--push",)]))["id"])
            case "agree":
                run, reviewer = self.rng.choice(self.runs), f"reviewer{len(self.verdicts)}"
                lab.run("agree", run, "Q0", "--reviewer", reviewer)
                self.verdicts.add((run, reviewer))
            case command:
                lab.run(command)

    def use_git(self, lab):
        self.edits += 1
        other = self.rng.choice(["main", "side", "a", "b"])
        own_commit = lab.git("log", "-1", "--format=%H", "--grep=^Work") or "HEAD^{tree}"
        for command in self.rng.choice(
            [
                [["switch", other]],
                [["switch", "-C", self.rng.choice("ab")]],
                [["switch", "--detach"]],
                [["stash", "--all"]],
                [["clean", "-ffdx"]],
                [["rebase", other], ["rebase", "--abort"]],
                [["merge", "--squash", other], ["commit", "-m", "Squash"], ["reset", "--merge"]],
                [["revert", "--no-edit", own_commit], ["revert", "--abort"]],
                [["branch", "-D", self.rng.choice("ab")]],
                [["reset", "--hard", self.rng.choice(["start", "origin/main"])]],
                [["edit"], ["commit", "-a", "-m", "Work"]],
            ]
        ):
            if command == ["edit"]:
                lab.write("work.txt", str(self.edits))
            else:
                # People also type what Git refuses.
                subprocess.run(["git", *command], cwd=lab.root, capture_output=True)

    def found_in(self, lab):
        shown = [lab.json("show", run) for run in self.runs]
        assert all(run["totals"]["complete"] == 1 for run in shown)
        return {(run["id"], v["reviewer"]) for run in shown for v in run["evaluations"][0]["verdicts"]}


@pytest.mark.parametrize(("seed", "top"), [(1, ""), (2, ""), (3, ""), (4, RUNS_BRANCH)])
def test_everyday_git_loses_no_paid_answer_and_no_verdict(lab, server, seed, top):
    lab.configure(top)
    lab.write("work.txt", "0")
    lab.commit()
    lab.git("tag", "start")
    remote, day = lab.publish(), Day(lab, seed)
    for _ in range(40):
        day.step()
    lab.git("reflog", "expire", "--expire=now", "--all")
    lab.git("gc", "--prune=now")
    assert day.found_in(day.places[0]) == day.found_in(day.places[1]) == day.verdicts
    lab.run("sync")
    fresh = lab.clone("fresh", remote)
    assert day.found_in(fresh) == day.verdicts
    assert (fresh.json("verify")["runs"], len(server.calls)) == (len(day.runs), 6 * len(day.runs))
