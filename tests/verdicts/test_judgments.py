import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.lab import TASK_FILE, git, plot


@pytest.fixture
def unlabelled(lab):
    for qubit, lifetime in enumerate((50, 40, 5)):
        lab.add_result(qubit, plot(lifetime))
    lab.commit()
    lab.evaluate()
    return lab


def disagree(lab, target, *options):
    lab.run("disagree", "latest", target, "--category", "diagnosis", *options)


def evaluation(lab, target):
    return lab.json("show", "latest", target)["evaluations"][0]


def test_the_most_recent_current_verdict_counts_and_the_history_is_kept(unlabelled):
    lab = unlabelled
    lab.run("agree", "latest", "Q00,1", "2", "--reviewer", "Ann")
    assert len(lab.git("show", "--name-only", "--format=").splitlines()) == 3
    disagree(lab, "2", "--reviewer", "ann", "--status", "short t1", "--note", "Too fast")
    totals = lab.json("show", "latest")["totals"]
    assert (totals["reviewed"], totals["agreement_rate"]) == (3, 2 / 3)
    last = evaluation(lab, "2")
    assert (
        last["verdict"].items()
        >= {"agree": False, "reviewer": "ann", "category": "diagnosis", "note": "Too fast"}.items()
    )
    assert [verdict["standing"] for verdict in last["verdicts"]] == ["current", "superseded"]
    assert (last["label"]["status"], evaluation(lab, "0")["label"]["status"]) == ("SHORT_T1", "SUCCESS")
    assert "should be SHORT_T1" in lab.run("show", "latest", "2").stdout


@pytest.mark.parametrize(
    ("options", "label"),
    [((), None), (("--status", "SHORT_T1"), None), (("--status", "SUCCESS", "--category", "other"), "SUCCESS")],
)
def test_reviewers_in_conflict_leave_it_disputed(unlabelled, options, label):
    unlabelled.run("agree", "latest", "2")
    disagree(unlabelled, "2", "--reviewer", "Other", *options)
    found = evaluation(unlabelled, "2")
    assert (found["reviewed_status"], found["disputed"], found["verdict"]["reviewer"]) == (label, not label, "Other")


def test_reviews_label_the_next_edit_and_are_reported_apart(unlabelled, server):
    lab = unlabelled
    lab.add_result(0, plot(50), label={"status": "SUCCESS"})
    lab.commit()
    disagree(lab, "0", "--status", "NO_SIGNAL")
    disagree(lab, "2", "--status", "SHORT_T1")
    with lab.branch():
        lab.edit(TASK_FILE, "ends early", "ends very early")
    server.script = lambda asked: "SHORT_T1" if asked.about(2, "status") and "very" in asked.text else None
    (comparison,) = lab.json("try", "draft", "--yes")
    assert comparison["by_label_source"] == {
        "results": {"labelled": 1, "fixed": 0, "broke": 0},
        "reviews": {"labelled": 1, "fixed": 1, "broke": 0},
    }
    assert (comparison["fixed"], comparison["totals"]["b"]["reviewed"]) == (1, 0)
    assert "result.json says SUCCESS" in evaluation(lab, "0")["warnings"][0]


def test_a_verdict_is_bound_to_the_answer_that_was_seen(lab, server):
    server.script = lambda asked: "?" if asked.question == "status" else None
    lab.evaluate(exit=1)
    lab.run("agree", "latest", "0")
    server.script = lambda asked: None
    assert lab.json("retry", "latest", "--yes")["totals"]["reviewed"] == 0
    found = evaluation(lab, "0")
    assert (found["verdicts"][0]["standing"], found["reviewed_status"]) == ("outdated", None)


def test_a_wrong_verdict_writes_nothing(lab):
    lab.evaluate("--plan-only")
    assert "no answer" in lab.refused("agree", "latest", "0")
    lab.evaluate()
    assert "no evaluation of Q09" in lab.refused("agree", "latest", "0", "9")
    assert "Did you mean SHORT_T1?" in lab.refused(
        "disagree", "latest", "0", "--category", "other", "--status", "SHORT"
    )
    assert "--category" in lab.refused("disagree", "latest", "0")


def test_a_reviewed_mistake_becomes_the_next_proposal(unlabelled, server):
    lab = unlabelled
    assert "No review" in lab.refused("knowledge", "promote", "latest", "2")
    note = "- status: *fast* <!-- ![x](y.png) $5"
    disagree(lab, "2", "--status", "SHORT_T1", "--note", note)
    lab.run("agree", "latest", "0")
    branch = lab.json("knowledge", "promote", "latest", "Q02")["branch"]
    lab.run("knowledge", "promote", "latest", "0", "--branch", branch)
    assert "already the example" in lab.refused("knowledge", "promote", "latest", "0", "--branch", branch)

    shown = lab.json("knowledge", "show", "CheckT1", "--draft", branch)
    agreed, corrected = shown["examples"][:2]
    assert (corrected["status"], corrected["diagnosis"], corrected["parameters"]) == ("SHORT_T1", note, {})
    assert (agreed["status"], agreed["parameters"], shown["warnings"]) == ("SUCCESS", {"t1": 50.0}, [])
    (comparison,) = lab.json("try", branch, "--examples", "in-context", "--yes")
    assert comparison["excluded"] == 2
    assert any(call.about(1, "status") and plot(5) in call.images for call in server.calls)
    assert (lab.git("branch", "--show-current"), lab.git("status", "--porcelain")) == ("main", "")


@pytest.mark.parametrize("top", ["", 'runs_branch = "qverdict-runs"'])
def test_eight_clones_evaluate_review_and_push_at_once(lab, top):
    lab.configure(top)
    lab.commit()
    remote = lab.publish()
    git(remote, "config", "receive.denyNonFastForwards", "true")
    first = lab.evaluate("--push")["id"]
    clones = [lab.clone(f"clone{number}", remote, "--depth", "1") for number in range(8)]

    def work(clone):
        errors = ""
        for command in (["evaluate", "CheckT1", "--yes"], ["agree", first, "0", "--reviewer", clone.root.name]):
            process = clone.start(*command, "--push")
            stderr = process.communicate(timeout=240)[1]
            errors += stderr if process.returncode else ""
        return errors

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, clones)) == [""] * 8
    assert len(lab.json("sync")["received"]) == 8
    assert len(lab.json("show", first)["evaluations"][0]["verdicts"]) == 8
    assert lab.json("verify")["problems"] == []


def test_sync_exchanges_runs_around_unpushed_and_unfinished_work(lab):
    remote = lab.publish()
    other = lab.clone("other", remote)
    other.evaluate("--push")
    lab.write("private.txt", "not yet")
    lab.commit("Private work")
    lab.write("staged.txt", "x")
    lab.git("add", "staged.txt")
    lab.write(".git/index.lock", "")
    lab.run("evaluate", "CheckT1", "--yes", exit=1)
    (lab.root / ".git/index.lock").unlink()
    for _ in range(2):
        lab.run("sync")
        other.run("sync")
    assert len(lab.json("runs")) == len(other.json("runs")) == 2
    assert lab.git("status", "--porcelain") == "A  staged.txt"
    assert git(remote, "ls-tree", "--name-only", "main").split() == [
        "knowledge",
        "qverdict.toml",
        "runs",
        "task_results",
    ]


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("pattern", ["objects/*/*.png", "*/*/*/run.json", "*/*/*/attempts/*", "verdicts/*/*/*"])
@pytest.mark.parametrize(
    "damage", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes() + b" ")]
)
def test_verify_names_a_missing_or_altered_file(unlabelled, pattern, damage, committed):
    lab = unlabelled
    lab.run("agree", "latest", "0")
    path = next(lab.root.glob(f"runs/{pattern}"))
    damage(path)
    if committed:
        lab.commit()
    (problem,) = lab.json("verify", exit=1)["problems"]
    assert path.name in problem
    lab.git("checkout", "HEAD~1" if committed else "HEAD", "--", "runs")
    lab.commit()
    lab.run("verify")


def test_verify_needs_no_history_to_see_altered_prompts_and_accepts_a_removed_run(unlabelled):
    lab = unlabelled
    plan = next(lab.root.glob("runs/*/*/*/run.json"))
    lab.edit(plan, "Describe what", "Say what")
    lab.commit()
    assert "not to the prompts" in lab.clone("shallow", None, "--depth", "1").run("verify", exit=1).stdout
    shutil.rmtree(plan.parent)
    lab.commit()
    lab.run("verify")


def test_one_panel_of_a_figure_is_not_promoted(lab):
    lab.add_result(3, plot(33), panel="q3")
    lab.commit()
    lab.evaluate()
    lab.run("agree", "latest", "3")
    assert "Q03 is one panel" in lab.refused("knowledge", "promote", "latest", "3", "--branch", "more")
    assert not lab.git("branch", "--list", "more")
