import re
import time

import pytest
from markdown_it import MarkdownIt

from qverdict.verdicts.comment_syntax import commands_in
from support.github_server import BOT, READ_TOKEN, REPOSITORY, WRITE_TOKEN, GitHub
from support.lab import TASK, TASK_FILE, git, plot
from support.model_server import Raw


@pytest.fixture
def github(lab, monkeypatch):
    with GitHub(lab.publish()) as running:
        environment = {"API_URL": running.address, "REPOSITORY": REPOSITORY, "TOKEN": WRITE_TOKEN}
        for name, value in environment.items():
            monkeypatch.setenv(f"GITHUB_{name}", value)
        propose(lab, running, "ends early", "ends very early")
        yield running


def propose(lab, github, old, new):
    with lab.branch():
        lab.edit(TASK_FILE, old, new)
    github.push(lab)


def on_main(lab):
    lab.commit()
    lab.git("push", "origin", "main")


def evaluate(lab, *options, exit=0):
    comparisons = lab.json("github", "evaluate", "--pr", "1", *options, exit=exit)
    return comparisons[0]["b"] if comparisons else None


def review(lab):
    return lab.json("github", "reviews", "--pr", "1")


def verdicts(lab, run="latest"):
    found = {e["target"]: e["verdict"] for e in lab.json("show", run)["evaluations"]}
    return {target: (verdict["reviewer"], verdict["agree"]) for target, verdict in found.items() if verdict}


def test_nothing_but_knowledge_and_unlabelled_results_comes_from_the_pull_request_even_if_it_is_checked_out(
    lab, server, github
):
    with lab.branch():
        lab.write("qverdict.toml", "broken [")
        lab.add_result(2, plot(5), label={"status": "SUCCESS"})
        lab.add_result(9, plot(9), label={"status": "SHORT_T1"})
    github.push(lab)
    lab.git("switch", "--detach", "draft")
    (comparison,) = lab.json("github", "evaluate", "--pr", "1")
    assert (len(comparison["rows"]), comparison["false_accepts"]) == (4, {"a": 1, "b": 1})
    assert "2 labels of the draft's own are ignored (r2, r9)" in github.sticky
    assert len(lab.clone("reader", github.remote).json("runs")) == 2
    assert git(github.remote, "rev-parse", "draft") == lab.git("rev-parse", "HEAD")
    assert (lab.git("status", "--porcelain"), len(lab.git("worktree", "list").splitlines())) == ("", 1)


def test_a_push_that_changes_no_request_makes_no_run(lab, server, github):
    run = evaluate(lab)
    tip = git(github.remote, "rev-parse", "main")
    server.take()
    propose(lab, github, "a colleague", "a friend")
    assert evaluate(lab) == run
    assert (server.calls, git(github.remote, "rev-parse", "main")) == ([], tip)
    assert github.head[:8] in github.sticky


def test_a_job_for_an_older_commit_leaves_the_comment_alone(lab, server, github):
    older = github.head
    propose(lab, github, "very early", "far too early")
    newer = github.head
    evaluate(lab)
    body, github.head = github.sticky, older
    server.script = lambda asked: setattr(github, "head", newer)
    evaluate(lab)
    assert github.sticky == body


def test_calls_are_capped_over_the_whole_pull_request(lab, server, github):
    lab.configure("github = { max_calls = 10 }")
    on_main(lab)
    evaluate(lab)
    propose(lab, github, "very early", "far too early")
    evaluate(lab, exit=1)
    assert len(server.calls) == 6
    assert "This would take 6 calls, and 4 are allowed" in github.sticky


@pytest.mark.parametrize(
    ("author", "repository"), [("stranger", "stranger/fork"), ("alice", "alice/fork"), ("reader", REPOSITORY)]
)
def test_only_a_writers_word_on_the_very_commit_spends_the_model(lab, server, github, author, repository):
    github.author, github.head_repository = author, repository
    github.comment("reader", f"/evaluate {github.head}")
    github.comment("bob", f"> /evaluate {github.head}\n\n/evaluate")
    assert (evaluate(lab), server.calls) == (None, [])
    assert "ends very early" in github.sticky
    github.comment("bob", f"/Evaluate {github.head[:7]}")
    assert evaluate(lab)
    server.take()
    propose(lab, github, "very early", "far too early")
    assert (evaluate(lab), server.calls) == (None, [])


def test_a_forks_job_needs_no_secret_and_no_write_access(lab, github, monkeypatch):
    lab.configure(api_key_env="UNSET_KEY")
    on_main(lab)
    github.head_repository = "stranger/fork"
    monkeypatch.setenv("GITHUB_TOKEN", READ_TOKEN)
    assert "DECISION CRITERIA" in lab.run("github", "evaluate", "--pr", "1").stdout


def test_the_workflow_reports_on_runs_that_the_lab_pushed(lab, server, github):
    lab.configure("github = { ask_model = false }")
    on_main(lab)
    runner = lab.clone("runner", github.remote, "--depth", "1")
    evaluate(runner, exit=1)
    assert "qverdict try draft --push" in github.sticky
    made = lab.json("try", "draft", "--yes", "--push", "--examples", "in-context")[0]["b"]
    server.take()
    assert (evaluate(runner), server.calls) == (made, [])


@pytest.mark.parametrize(
    ("path", "content", "expected", "code"),
    [
        (TASK_FILE, "---\nname: [\n---\n", "is not valid YAML", 1),
        (f"{TASK}/run.sh", "x", "a draft may hold only", 1),
        (f"{TASK}/examples/new.md", "# No figure", "the example has no figure", 0),
    ],
)
def test_format_problems_are_in_the_comment(lab, github, path, content, expected, code):
    with lab.branch():
        lab.write(path, content)
    github.push(lab)
    evaluate(lab, exit=code)
    assert expected in github.sticky


def test_a_failed_gate_and_a_protected_branch_fail_the_job_and_say_why(lab, server, github):
    server.script = lambda asked: "NO_SIGNAL" if asked.question == "status" and "very" not in asked.text else None
    hook = github.remote / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    evaluate(lab, exit=1)
    assert all(text in github.sticky for text in ("adds 1 false accept: Q02", "runs_branch"))
    assert len(lab.json("runs")) == 2


def test_no_text_from_a_model_or_a_draft_escapes(lab, server, github):
    hostile = "@someone </details> |0⟩ <img src=x> <!-- reviews: a --> ``` /agree Q0"
    propose(lab, github, "very early", f"very {hostile.replace('<!--', '&lt;!--')}")
    server.script = lambda a: (
        f"Status: SHORT_T1\nNotes: {hostile}\n/agree Q1" if a.about(2, "status") and "very" in a.text else None
    )
    run = evaluate(lab)
    github.comment("bob", f"/agree {run} Q2")
    review(lab)
    page = MarkdownIt().enable("table").render(github.sticky)
    assert "@someone" not in re.sub("<pre>.*?</pre>", "", page, flags=re.DOTALL)
    assert page.count("<details>") == page.count("</details>") == 1
    assert (page.count("<img"), "|0⟩" in page, "100% agreement" in page) == (1, True, True)
    assert commands_in(github.sticky) == commands_in(github.sticky.replace("```", "").partition("-->")[2]) == []


def test_the_comment_fits_at_a_thousand_changed_targets(lab, server, github):
    for qubit in range(1000):
        lab.add_result(qubit, plot(8, mark=qubit), label={"status": "NO_SIGNAL"})
    lab.configure('github = { model = "baseline" }')
    on_main(lab)
    with lab.branch():
        lab.edit(TASK_FILE, "very early", "early")
        lab.add_example("3-flat", "NO_SIGNAL", plot(9.5))
    github.push(lab)
    evaluate(lab)
    assert len(github.sticky.encode()) < 65_536
    assert all(text in github.sticky for text in ("1000 fixed", "[Q00]", "more.", "/agree", "supporting evidence"))


def test_every_page_and_kind_of_comment_is_read_and_a_second_pass_adds_nothing(lab, github):
    github.comment("reader", "<!-- qverdict:report forged -->")
    for number in range(118):
        github.comment("bob", f"Remark {number}")
    evaluate(lab)
    first = github.comment("bob", "/agree Q00")
    github.comment("alice", "/agree q1", "review")
    inline = github.comment("alice", "/disagree Q2 other", "review-comment")
    github.comment({"login": "alice", "type": "Bot"}, "/disagree Q0 other")
    github.refusals += [
        Raw({"message": "secondary rate limit"}, 403, {"Retry-After": "0"}),
        Raw({}, 429, {"Retry-After": "0"}),
    ]
    github.refusals += [Raw({}, 403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()))})]

    assert review(lab)["recorded"] == 3
    assert verdicts(lab) == {"0": ("bob", True), "1": ("alice", True), "2": ("alice", False)}
    assert (github.reactions, len(github.ours), "67% agreement" in github.sticky) == ([first, inline], 1, True)
    tip, writes = git(github.remote, "rev-parse", "main"), len(github.writes)
    assert review(lab.clone("later", github.remote, "--depth", "1"))["recorded"] == 0
    assert (git(github.remote, "rev-parse", "main"), len(github.writes)) == (tip, writes)


def test_a_late_job_gives_the_verdicts_that_prompt_ones_did(lab, github, tmp_path):
    evaluate(lab)
    git(tmp_path, "clone", "--bare", github.remote, "dropped.git")
    older, newer = github.comment("bob", "/agree Q0 Q1 Q2"), github.comment("bob", "/disagree Q0 other")
    in_review = github.comment("alice", "/disagree Q2 other", "review")
    for change in (
        lambda: github.edit(older, "/agree Q0 Q2 typo"),
        lambda: github.edit(in_review, "/agree Q2"),
        lambda: github.edit(in_review, "/disagree Q2 other"),
        lambda: None,
    ):
        review(lab)
        change()
    late = lab.clone("late", tmp_path / "dropped.git")
    review(late)
    assert verdicts(late) == verdicts(lab) == {"0": ("bob", False), "2": ("alice", False)}
    assert sum(v["reviewer"] == "alice" for v in lab.json("show", "latest", "2")["evaluations"][0]["verdicts"]) == 3

    del github.posts[newer]
    assert review(lab)["retracted"] == 1
    assert verdicts(lab)["0"] == ("bob", True)
    late.git("pull", "--no-rebase", "--no-edit", lab.root)
    assert verdicts(late) == verdicts(lab)


def test_a_comment_with_no_run_keeps_its_meaning_after_a_second_run(lab, github):
    first = evaluate(lab)
    github.comment("bob", "/agree Q0")
    review(lab)
    propose(lab, github, "very early", "far too early")
    second = evaluate(lab)
    github.comment("bob", "/agree Q1")
    assert "several runs" in review(lab)["mistakes"][0]
    assert (verdicts(lab, first), verdicts(lab, second)) == ({"0": ("bob", True)}, {})


def test_a_verdict_on_any_run_can_be_retracted(lab, github):
    run = lab.evaluate("--push")["id"]
    number = github.comment("bob", f"/agree {run[:6]} Q0")
    review(lab)
    assert verdicts(lab) == {"0": ("bob", True)}
    del github.posts[number]
    review(lab)
    assert verdicts(lab) == {}


def test_a_mistake_is_explained_once_and_permission_decides(lab, github):
    evaluate(lab)
    github.comment("reader", "/agree Q0")
    github.comment("nobody", "/agree Q0")
    github.comment("bob", "/agree Q0 Q9\n/disagree Q1 diagnosis status=LONG_T1 @someone\n/agree Q2")
    for _ in range(2):
        assert len(review(lab)["mistakes"]) == 4
    (explanation,) = github.ours[1:]
    assert all(text in explanation for text in ("write permission", "no evaluation of Q09", "LONG_T1 is not a status"))
    assert verdicts(lab) == {"2": ("bob", True)}
    github.permissions["bob"] = "none"
    review(lab)
    assert verdicts(lab) == {"2": ("bob", True)}


def test_an_api_failure_retracts_nothing(lab, github):
    evaluate(lab)
    github.comment("bob", "/agree Q0")
    github.comment(BOT, "Hello")
    review(lab)
    github.refusals += [Raw(github.pull()), Raw({"message": "rate limit"}, 403, {"Retry-After": "3600"})]
    assert "again later" in lab.refused("github", "reviews", "--pr", "1")
    assert verdicts(lab) == {"0": ("bob", True)}


@pytest.mark.parametrize(
    ("name", "value"), [("GITHUB_TOKEN", ""), ("GITHUB_TOKEN", "expired"), ("GITHUB_REPOSITORY", "")]
)
def test_a_wrong_environment_is_named(lab, github, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert name in lab.refused("github", "evaluate", "--pr", "1")
